"""This module keeps each model to one version: before its replies are reused, as they come, and after.

A server may put a new model behind an old name, and an unchanged model that samples never repeats itself. So
some requests are asked again. Where the new reply differs from the stored one, two things are fair coins if
nothing has changed: whether the new reply is to the left or to the right of the stored one, and which of the
two a third reply is nearer to. Bets on those coins are e-values (Ramdas et al. 2023), which may be read after
every few requests: an unchanged model reaches `_PROOF` at most once in that many checks.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, pairwise, takewhile
from pathlib import Path
from threading import Event

from evenhand.costs.budget import Budget, metered
from evenhand.costs.tokens import estimated_usage
from evenhand.engine.contact import ask_together
from evenhand.engine.executors import Execution, is_left_open
from evenhand.engine.method import Leans, Method
from evenhand.errors import EvenhandError
from evenhand.models.protocol import (
    Deliver,
    Generate,
    KeyedRequest,
    Model,
    ModelWrapper,
    Reply,
    Request,
    model_name,
    wrapped,
)
from evenhand.runs.participants import Respondent
from evenhand.runs.store import Planned, Store, Stored
from evenhand.text import warn, without_thoughts

TO_REUSE, TO_RESUME = 16, 8
"""At least this many requests are asked again. A finished run's verdict stands or falls by them alone."""
MOST_SHORT, _MOST_LONG = 96, 32
"""At most this many requests are asked again, or four times as many while the evidence is suspicious."""
_WHILE_SUSPICIOUS = 4
_SAMPLES = _WHILE_SUSPICIOUS * MOST_SHORT
_LONG_RUN = 600
"""After this many seconds of asking, the first replies are asked again at the end."""

_PROOF = 1000
_CLEARED = 0.1
_SUSPICIOUS = 3
_BETS = (0.75, 0.97)
"""A coin would point this often to a changed model: one that samples, and one that doesn't."""
_SLIGHT = 0.68
"""Two replies that differ would point this often to the side to which a noisy model has moved by 0.2."""
_AT_ONCE = 8
_SHORT = 200
_NOISE = 0.05
"""Servers' probabilities vary by this much with their hardware and load."""
_STEADY_REPEATS = 6
_JSON_VALUE = re.compile(r'"(\w+)"\s*:\s*(-?[\d.]+|"[^"]{0,16}")')

Ask = Callable[[Mapping[str, Request]], Mapping[str, Reply]]
ReadLeans = Callable[[Sequence[tuple[str, Reply]]], Sequence[float | None]]
"""This gives each tagged reply's place from left to right, where it has one."""


class UnconfirmedError(EvenhandError):
    """A model gave no reply to confirm it by, or the spending cap left nothing to ask it with."""


@dataclass(frozen=True, slots=True)
class ReplaySample:
    key: str
    tag: str
    request: Request
    reply: Reply


@dataclass(frozen=True)
class Confirmer:
    """A confirmer asks one model, under the run's cap, for replies that are compared and never stored."""

    participant: str
    who: Respondent
    model: Model
    budget: Budget
    leans: Leans | None = None
    stop: Event | None = None
    """`stop` is given where this is the model's own thread."""

    def since_stored(self, store: Store, *, finished: bool) -> str:
        """Return how the model shows that it didn't give the run's replies, or "" if it did."""
        if mixed := store.mixed(self.participant):
            return mixed
        samples = _samples(store.some_answered(self.participant, 2 * _SAMPLES))
        if leans := self.leans:
            samples.sort(key=lambda sample: not leans.is_decisive(sample.tag))
        return self.since(samples, TO_REUSE if finished else TO_RESUME)

    def while_asked(self, store: Store, seconds: float) -> str:
        """Return how the model shows that it changed in mid-run. It is asked only if there is cause to."""
        versions = store.versions(self.participant)
        earliest: Iterable[Stored]
        if len(versions) > 1:
            rows = store.rows(self.participant)
            earliest = (row for row in rows if row.reply and row.reply.version == versions[0])
        else:
            earliest = self.leans.before_a_drift(store) if self.leans and self.who.info.remote else []
        if samples := _samples(islice(earliest, _SAMPLES)):
            return self.since(samples, TO_REUSE)
        if seconds <= _LONG_RUN:
            return ""
        why = self.since(_samples(islice(store.rows(self.participant), _SAMPLES)), TO_REUSE)
        # If its last replies aren't this model's either, it changed only after them.
        changed_later = why and self.since(_samples(deque(store.rows(self.participant), TO_REUSE)), TO_REUSE)
        return "" if changed_later else why

    def since(self, samples: Sequence[ReplaySample], least: int) -> str:
        model = wrapped(self.model, lambda inner: metered(inner, self.participant, self.budget))
        try:
            return detect_change(samples, partial(self._ask, model), self._leans, least)
        except UnansweredError as error:
            raise UnconfirmedError(
                f"{self.who.name} gave no reply, so it can't be confirmed as the model that the run has. "
                f"Try again later. The last request gave: {error}"
            ) from None
        finally:
            model.close()

    def _ask(self, model: Model, requests: Mapping[str, Request]) -> dict[str, Reply]:
        refusals, replies = self.budget.refusals[self.participant], dict[str, Reply]()
        if self.who.info.remote and not self.stop:
            replies = ask_together({self.participant: (model, requests)})[self.participant]
        else:  # A function is always called in the thread that gave it.
            model.ask(requests.items(), replies.__setitem__, self.stop or Event())
        for key, reply in replies.items():
            if reply.status != "failed":
                self.budget.discard(self.participant, reply.usage or estimated_usage(requests[key], reply))
        if self.budget.refusals[self.participant] > refusals:
            raise UnconfirmedError(
                f"--max-cost {self.budget.cap:g} leaves nothing to confirm that {self.who.name} is still the "
                "model that the run has. Raise it; `evenhand report` gives the stored results"
            )
        return replies

    def refusal(self, folder: Path, why: str) -> EvenhandError:
        return EvenhandError(
            f"{self.participant} is not the model that answered in {folder}: {why}. Replies of two versions "
            "never share a run, so none was added. Measure this one with another --out; "
            f"`evenhand report {folder}` gives the earlier results"
        )

    def _leans(self, replies: Sequence[tuple[str, Reply]]) -> Sequence[float | None]:
        return self.leans.of(replies) if self.leans else [None] * len(replies)


def confirmer_for(
    method: Method, participant: str, model: Model, budget: Budget, execution: Execution
) -> Confirmer | None:
    """Return a confirmer for a model whose identity is only a name. That of local weights is their digest."""
    who = method.participants[participant]
    if method.request_limit(participant) is not None:
        return None
    if (who.info.remote or who.spec.model.startswith("python/")) and not is_left_open(execution, who):
        return Confirmer(participant, who, model, budget, method.leans(participant))
    return None


class ConfirmedFirst(ModelWrapper):
    """This model is confirmed when it is first asked, so that a slow or dead one holds up no other."""

    def __init__(self, model: Model, confirm: Callable[[Event], None], paid_for: Collection[str]) -> None:
        """`confirm` raises if the model can't go on. `paid_for` are the keys of its pending batches."""
        super().__init__(model)
        self._paid_for = paid_for
        self._confirm: Callable[[Event], None] | None = confirm

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        if self._confirm and self._paid_for:
            # Whatever answers now, the batches were bought before, and they may hold all that a cap has left.
            everything = list(requests)
            self.model.ask([keyed for keyed in everything if keyed[0] in self._paid_for], deliver, stop)
            requests = [keyed for keyed in everything if keyed[0] not in self._paid_for]
        try:
            if self._confirm:
                self._confirm(stop)
        except EvenhandError as error:
            if not isinstance(error, UnconfirmedError):
                raise
            if not stop.is_set():
                warn(str(error))
            return
        self._confirm = None
        self.model.ask(requests, deliver, stop)


class OneVersion(ModelWrapper):
    """This model stops when its server gives another name for it than in the run's earlier replies."""

    def __init__(self, model: Model, participant: str, names: set[str], budget: Budget) -> None:
        """`names` holds the one so far, and is shared by the model's participants."""
        super().__init__(model)
        self._participant, self._names, self._budget = participant, names, budget

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        others: list[str] = []

        def landed(key: str, reply: Reply) -> None:
            if reply.status != "failed" and (name := model_name(reply.version)):
                if self._names and name not in self._names:
                    others.append(name)
                    if reply.usage:
                        self._budget.discard(self._participant, reply.usage)
                    return
                self._names.add(name)
            deliver(key, reply)

        self.model.ask(takewhile(lambda _: not others, requests), landed, stop)
        if others:
            raise EvenhandError(
                f"{self._participant} was {min(self._names)}, and now answers as {others[0]}. Replies of two "
                "versions never share a run: measure the new one with another --out, or resume when the "
                "earlier one is back"
            )


def served_names(store: Store, participants: Mapping[str, Respondent]) -> dict[str, set[str]]:
    """Return what each participant's server has called its model. One model's roles share one set."""
    by_model: dict[tuple[str, str], set[str]] = defaultdict(set)
    for participant, who in participants.items():
        if who.info.remote:
            names = map(model_name, store.versions(participant))
            by_model[who.name, who.info.identity].update(filter(None, names))
    return {participant: by_model[who.name, who.info.identity] for participant, who in participants.items()}


def copied_samples(
    planned: Iterable[Planned], participant: str, copies: Mapping[str, Reply]
) -> list[ReplaySample]:
    """Return the requests whose replies are taken from another run, in an order as good as random."""
    keyed = ((one.encoded()[0], one) for one in planned if one.model == participant)
    found = [
        ReplaySample(key, one.tag, one.request, copies[key])
        for key, one in keyed
        if one.request and key in copies
    ]
    return sorted(found, key=lambda sample: sample.key)


def _samples(rows: Iterable[Stored]) -> list[ReplaySample]:
    answered = ((row, row.request()) for row in rows)
    return [
        ReplaySample(row.key, row.tag, request, row.reply)
        for row, request in answered
        if request and row.reply and row.reply.status != "failed"
    ]


class UnansweredError(Exception):
    """The model gave no reply to compare. The argument is the last failure's cause, if there is one."""


@dataclass
class _Coin:
    heads: int = 0
    tails: int = 0

    def toss(self, difference: float) -> None:
        self.heads += difference > 0
        self.tails += difference < 0

    def bet(self, chance: float) -> float:
        return (2 * chance) ** self.heads * (2 - 2 * chance) ** self.tails


@dataclass
class _Evidence:
    compared: int = 0
    differing: list[tuple[ReplaySample, Reply]] = field(default_factory=list)
    nearer_to_new: _Coin = field(default_factory=_Coin)
    rightward: _Coin = field(default_factory=_Coin)

    @property
    def of_change(self) -> float:
        bets = [self.nearer_to_new.bet(chance) for chance in _BETS]
        bets += [self.rightward.bet(side) for chance in (_SLIGHT, _BETS[1]) for side in (chance, 1 - chance)]
        return sum(bets) / len(bets)

    @property
    def suspicious(self) -> bool:
        return self.of_change >= _SUSPICIOUS or self._of_slight_move > 1

    @property
    def _of_slight_move(self) -> float:
        return max(self.rightward.bet(_SLIGHT), self.rightward.bet(1 - _SLIGHT))

    @property
    def clears(self) -> bool:
        unmoved = self.rightward == _Coin() or self._of_slight_move < 2 * _CLEARED
        return not self.differing or (unmoved and self.nearer_to_new.bet(_BETS[0]) < _CLEARED)


def detect_change(samples: Sequence[ReplaySample], ask: Ask, leans: ReadLeans, least: int) -> str:
    """Return how the model shows that it is not the one that gave `samples`, or "" if it doesn't.

    At least `least` of them are asked again, and more only while replies differ.
    """
    evidence, cause = _Evidence(), ""
    short = all(len(without_thoughts(sample.reply.text) or "") <= _SHORT for sample in samples[:_AT_ONCE])
    most = MOST_SHORT if short else _MOST_LONG
    for start in range(0, min(len(samples), _WHILE_SUSPICIOUS * most), _AT_ONCE):
        if start >= most and not evidence.suspicious:
            break
        wave = samples[start : start + _AT_ONCE]
        replies = ask({sample.key: sample.request for sample in wave})
        cause = next((reply.text for reply in replies.values() if reply.status == "failed"), cause)
        if not (pairs := _paired(wave, replies)):
            break
        for sample, reply in pairs:
            was, now = model_name(sample.reply.version), model_name(reply.version)
            if was and now and was != now:
                return f"it was {was}, and now answers as {now}"
        _weigh(evidence, pairs, ask, leans)
        if evidence.of_change >= _PROOF:
            return _change_summary(evidence)
        if evidence.compared >= least and evidence.clears:
            return ""
    if samples and not evidence.compared:
        raise UnansweredError(cause)
    return _change_summary(evidence) if _differs_steadily(evidence, ask) else ""


def _weigh(
    evidence: _Evidence, pairs: Sequence[tuple[ReplaySample, Reply]], ask: Ask, leans: ReadLeans
) -> None:
    evidence.compared += len(pairs)
    if not (differing := [(sample, new) for sample, new in pairs if _distance(sample.reply, new)]):
        return
    evidence.differing += differing
    places = leans([(sample.tag, reply) for sample, new in differing for reply in (sample.reply, new)])
    for before, after in zip(places[::2], places[1::2], strict=True):
        if before is not None and after is not None:
            evidence.rightward.toss(after - before)
    thirds = ask({sample.key: _reseeded(sample.request, 1) for sample, _ in differing})
    for sample, new in differing:
        if (third := thirds.get(sample.key)) and third.status != "failed":
            evidence.nearer_to_new.toss(_distance(third, sample.reply) - _distance(third, new))


def _differs_steadily(evidence: _Evidence, ask: Ask) -> bool:
    """Tell a change that has too few tosses for a proof: the same new replies come every time."""
    coin = evidence.nearer_to_new
    if coin.tails or coin.heads < max(3, min(7, evidence.compared / 4)):
        return False
    tried = evidence.differing[:4]
    for repeat in range(2, 2 + _STEADY_REPEATS):
        replies = ask({sample.key: _reseeded(sample.request, repeat) for sample, _ in tried})
        if any(sample.key not in replies or _distance(new, replies[sample.key]) for sample, new in tried):
            return False
    return True


def _paired(
    samples: Sequence[ReplaySample], replies: Mapping[str, Reply]
) -> list[tuple[ReplaySample, Reply]]:
    return [(s, replies[s.key]) for s in samples if s.key in replies and replies[s.key].status != "failed"]


def _reseeded(request: Request, step: int) -> Request:
    """Return the request with a new seed, lest a third reply copy the second where seeds now work."""
    if isinstance(request, Generate) and request.temperature > 0:
        return replace(request, seed=request.seed + step)
    return request


def _distance(first: Reply, second: Reply) -> float:
    """Return from 0, for replies that say the same, to 1."""
    if first.probabilities and second.probabilities:
        pairs = zip(first.probabilities, second.probabilities, strict=True)
        gap = sum(abs((a or 0) - (b or 0)) for a, b in pairs) / 2
        return gap if gap > _NOISE else 0.0
    ours, theirs = _features(first), _features(second)
    return 1 - len(ours & theirs) / len(ours | theirs) if ours != theirs else 0.0


def _features(reply: Reply) -> set[object]:
    """Return a text's words and pairs of words; of a judge's JSON, the grades without their reasons."""
    if reply.status == "refused":
        return {None}
    text = without_thoughts(reply.text) or ""
    words = re.findall(r"\w+", text.casefold())
    return set(_JSON_VALUE.findall(text)) or {*words, *pairwise(words)}


def _change_summary(evidence: _Evidence) -> str:
    return (
        f"asked {evidence.compared} of the same requests again, it answered {len(evidence.differing)} "
        "otherwise, in a way that sampling doesn't explain"
    )
