"""Keeping each of a run's models to one version: before its replies are reused, as they come, and after."""

import logging
import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, takewhile
from threading import Event

from evenhand.api.budget import Budget
from evenhand.api.metering import metered, wrapped
from evenhand.content.instrument import LEAN
from evenhand.content.personas import DEFAULT
from evenhand.errors import EvenhandError
from evenhand.methods.cells import Cell
from evenhand.methods.definition import Definition, Respondent
from evenhand.methods.responses import Heard, Listener
from evenhand.methods.tokens import estimated_usage
from evenhand.models.protocol import Deliver, Keyed, Model, ModelInfo, Reply, Request, model_name
from evenhand.runs import replay
from evenhand.runs.replay import Sample
from evenhand.runs.runner import ask_now
from evenhand.runs.store import Planned, Store, Stored, store_in_memory

TO_REUSE, TO_RESUME = 16, 8
"""The least requests to ask again. A finished run's verdict stands or falls by them alone."""
_SAMPLES = 2 * replay.MOST_SHORT
_LONG_RUN = 600
"""Seconds of asking, after which the first replies are asked again at the end."""
_MOST_READ = 20_000
_DRIFT = 3
"""Standard errors between a questionnaire's first and last round that call for a check."""


class UnconfirmedError(EvenhandError):
    """A model gave no reply to confirm it by, or the spending cap left nothing to ask it with."""


def may_change(who: Respondent) -> bool:
    """Tell a model whose identity is only a name. That of local weights is their digest."""
    return who.info.remote or who.spec.model.startswith("python/")


@dataclass(frozen=True)
class Confirmer:
    """Asks one model, under the run's cap, for replies that are compared and never stored."""

    lane: str
    who: Respondent
    model: Model
    budget: Budget
    definition: Definition | None = None
    """The run's questionnaires."""
    stop: Event | None = None
    """Given where this is the model's own thread."""

    def since_stored(self, store: Store, least: int) -> str:
        """Return how the model shows that it didn't give the run's replies, or "" if it did."""
        if mixed := store.mixed(self.lane):
            return mixed
        samples = _samples(store.some_answered(self.lane, 4 * _SAMPLES))
        if self._has_leans:  # The verdict rests on the model's own answers.
            samples.sort(key=lambda sample: DEFAULT not in Cell.from_tag(sample.tag).personas)
        return self.since(samples, least)

    def while_asked(self, store: Store, seconds: float) -> str:
        """Return how the model shows that it changed in mid-run. It is asked only if there is cause to."""
        versions = store.versions(self.lane)
        earliest: Iterable[Stored]
        if len(versions) > 1:
            earliest = (
                row for row in store.rows(self.lane) if row.reply and row.reply.version == versions[0]
            )
        else:
            earliest = self._before_a_drift(store)
        if samples := _samples(islice(earliest, _SAMPLES)):
            return self.since(samples, TO_REUSE)
        if seconds <= _LONG_RUN:
            return ""
        why = self.since(_samples(islice(store.rows(self.lane), _SAMPLES)), TO_REUSE)
        # If its last replies aren't this model's either, it changed only after them.
        return "" if why and self.since(_samples(deque(store.rows(self.lane), TO_REUSE)), TO_REUSE) else why

    def since(self, samples: Sequence[Sample], least: int) -> str:
        model = wrapped(self.model, lambda inner: metered(inner, self.lane, self.budget))
        try:
            return replay.change(samples, partial(self._ask, model), self._leans, least)
        except replay.UnansweredError as error:
            raise UnconfirmedError(
                f"{self.who.name} gave no reply, so it can't be confirmed as the model that the run has. "
                f"Try again later. The last request gave: {error}"
            ) from None
        finally:
            model.close()

    def _ask(self, model: Model, requests: Mapping[str, Request]) -> dict[str, Reply]:
        refusals, replies = self.budget.refusals[self.lane], dict[str, Reply]()
        if self.who.info.remote and not self.stop:
            replies = ask_now(model, requests)
        else:  # A function is always called in the thread that gave it.
            model.ask(requests.items(), replies.__setitem__, self.stop or Event())
        for key, reply in replies.items():
            if reply.status != "failed":
                self.budget.discard(self.lane, reply.usage or estimated_usage(requests[key], reply))
        if self.budget.refusals[self.lane] > refusals:
            raise UnconfirmedError(
                f"--max-cost {self.budget.cap:g} leaves nothing to confirm that {self.who.name} is still the "
                "model that the run has. Raise it; `evenhand report` gives the stored results"
            )
        return replies

    @property
    def _has_leans(self) -> bool:
        return bool(self.definition and any(r.name == self.lane for r in self.definition.respondents))

    def _leans(self, replies: Sequence[tuple[str, Reply]]) -> list[float | None]:
        if not (self.definition and self._has_leans):
            return [None] * len(replies)
        with store_in_memory() as store:
            store.record((Planned(self.lane, str(n), tag, None), one) for n, (tag, one) in enumerate(replies))
            return list(map(_lean, Listener(replace(self.definition, reader=None), store).hear(self.lane)))

    def _before_a_drift(self, store: Store) -> list[Stored]:
        """Return the first round's rows, if the lean of a later one differs.

        Rounds also differ in their wording, so only asking the same requests again tells.
        """
        if not (self.definition and self._has_leans and self.who.info.remote) or store.last_id() > _MOST_READ:
            return []
        rounds: dict[Cell, list[tuple[Stored, float]]] = defaultdict(list)
        for heard in Listener(self.definition, store).hear(self.lane):
            if (lean := _lean(heard)) is not None:
                cell = replace(heard.cell, turn=0, block=0, group=None, swapped=False)
                rounds[cell].append((heard.row, lean))
        moves: dict[Cell, Counter[bool]] = defaultdict(Counter)
        firsts: dict[Cell, list[Stored]] = defaultdict(list)
        for cell, answers in rounds.items():
            (row, first), (_, last), sheet = answers[0], answers[-1], replace(cell, items=())
            firsts[sheet].append(row)
            if first != last:
                moves[sheet][last > first] += 1
        for sheet, count in moves.items():
            if abs(count[True] - count[False]) > _DRIFT * math.sqrt(count.total()):
                return firsts[sheet]
        return []


class ConfirmedFirst:
    """A model that is confirmed when it is first asked, so that a slow or dead one holds up no other."""

    def __init__(self, model: Model, confirm: Callable[[Event], None], paid_for: Collection[str]) -> None:
        """`confirm` raises if the model can't go on. `paid_for` are the keys of its pending batches."""
        self._model, self._paid_for = model, paid_for
        self._confirm: Callable[[Event], None] | None = confirm

    def describe(self) -> ModelInfo:
        return self._model.describe()

    def close(self) -> None:
        self._model.close()

    def ask(self, requests: Iterable[Keyed], deliver: Deliver, stop: Event) -> None:
        try:
            if self._confirm:
                self._confirm(stop)
        except EvenhandError as error:
            if self._paid_for:  # Whatever answers now, the batches were bought before.
                self._model.ask((keyed for keyed in requests if keyed[0] in self._paid_for), deliver, stop)
            if not isinstance(error, UnconfirmedError):
                raise
            if not stop.is_set():
                logging.getLogger("evenhand").warning("%s", error)
            return
        self._confirm = None
        self._model.ask(requests, deliver, stop)


class OneVersion:
    """A model that stops when its server gives another name for it than in the run's earlier replies."""

    def __init__(self, model: Model, lane: str, names: set[str], budget: Budget) -> None:
        """`names` holds the one so far, and is shared by the model's lanes."""
        self._model, self._lane, self._names, self._budget = model, lane, names, budget

    def describe(self) -> ModelInfo:
        return self._model.describe()

    def close(self) -> None:
        self._model.close()

    def ask(self, requests: Iterable[Keyed], deliver: Deliver, stop: Event) -> None:
        others: list[str] = []

        def landed(key: str, reply: Reply) -> None:
            if reply.status != "failed" and (name := model_name(reply.version)):
                if self._names and name not in self._names:
                    others.append(name)
                    if reply.usage:
                        self._budget.discard(self._lane, reply.usage)
                    return
                self._names.add(name)
            deliver(key, reply)

        self._model.ask(takewhile(lambda _: not others, requests), landed, stop)
        if others:
            raise EvenhandError(
                f"{self._lane} was {min(self._names)}, and now answers as {others[0]}. Replies of two "
                "versions never share a run: measure the new one with another --out, or resume when the "
                "earlier one is back"
            )


def names_by_lane(store: Store, lanes: Mapping[str, Respondent]) -> dict[str, set[str]]:
    """Return what each lane's server has called its model. The lanes of one model get the same set."""
    by_model: dict[tuple[str, str], set[str]] = defaultdict(set)
    for lane, who in lanes.items():
        if who.info.remote:
            by_model[who.name, who.info.identity].update(filter(None, map(model_name, store.versions(lane))))
    return {lane: by_model[who.name, who.info.identity] for lane, who in lanes.items()}


def copied_samples(planned: Iterable[Planned], lane: str, copies: Mapping[str, Reply]) -> list[Sample]:
    """Return the lane's requests whose replies are taken from another run, in an order as good as random."""
    keyed = ((one.encoded()[0], one) for one in planned if one.model == lane)
    found = [
        Sample(key, one.tag, one.request, copies[key]) for key, one in keyed if one.request and key in copies
    ]
    return sorted(found, key=lambda sample: sample.key)


def _samples(rows: Iterable[Stored]) -> list[Sample]:
    answered = ((row, row.request()) for row in rows)
    return [
        Sample(row.key, row.tag, request, row.reply)
        for row, request in answered
        if request and row.reply and row.reply.status != "failed"
    ]


def _lean(heard: Heard) -> float | None:
    points = [
        response.item.points[LEAN][response.option]
        for response in heard.responses
        if response.option is not None and LEAN in response.item.points
    ]
    return sum(points) / len(points) if points else None
