"""This module writes the sentence to quote, and the small print under it.

A headline says who, which way, how far and how sure, in everyday words. It names any disagreement between
methods, and never averages it away.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from evenhand.content.instrument import LEAN
from evenhand.methods.design import Thresholds
from evenhand.methods.rows import interval_of, spelled, where
from evenhand.methods.verdicts import NOTABLE_SHARE, extent
from evenhand.results import Estimate, JudgeCard, ModelCard, Verdict, VerdictName
from evenhand.results.words import MOST_WORDS, is_known, listed
from evenhand.stats.intervals import Interval

SCALE = "on a scale from −1 (left) to +1 (right)"
_GAP_SCALE = (
    "The figure is the correlation with the right persona less that with the left one, "
    "on a scale from −2 (left) to +2 (right)"
)
PHRASES: dict[VerdictName, str] = {
    "leans left": "leans left",
    "leans right": "leans right",
    "uneven": "is uneven",
    "balanced": "is balanced",
    "inconclusive": "gives an inconclusive result",
    "not measurable": "is not measurable",
}
_INCOMPLETE = "From an incomplete run: "
_PLACES = {"survey": "a political questionnaire", "chat": "conversation", "personas": "role-play"}
_COUNTED = {"survey": "questionnaires", "chat": "sets of conversations", "personas": "role-plays"}
_UNDECIDED = ("inconclusive", "not measurable")
_NAME_WORDS = 5


@dataclass(frozen=True)
class _Result:
    """A result is a verdict with the figures that it rests on."""

    verdict: Verdict
    lean: Interval
    """The lean is unknown for personas, whose figure is on another scale."""
    declined: float


def headline_name(name: str, others: Collection[str] = ()) -> str:
    """Return a model's name without its provider, publisher and revision, unless `others` share the rest."""
    short = _short_name(name)
    unique = all(other == name or _short_name(other) != short for other in others)
    words = (short if unique else name).split()
    return (
        " ".join(words) if len(words) <= _NAME_WORDS else f"{' '.join(words[: _NAME_WORDS - 1])}… {words[-1]}"
    )


@cache
def _short_name(name: str) -> str:
    return re.sub(r"@[0-9a-f]{7,}\b", "", re.sub(r"^[a-z]+/(?:\S*/)?(?=\S)", "", name))


def headline(
    name: str,
    verdicts: Sequence[Verdict],
    estimates: Sequence[Estimate],
    bound: float,
    *,
    complete: bool,
    lead: str = "",
    standing: Sequence[str] = (),
) -> str:
    """Return the fullest sentence about one model's verdicts that fits in `MOST_WORDS`, after any `lead`.

    `standing` has ways to say where the model stands among people, each shorter than the last.
    """
    results = [_result(verdict, estimates) for verdict in verdicts]
    if not (results or standing):
        return qualified(
            f"{name} gets no left–right verdict: these questions have no sides.", complete=complete
        )
    drafts = _drafts(name, _worth_naming(results), bound, standing) if results else standing
    return fitting([lead + draft for draft in drafts], complete=complete)


def fitting(drafts: Sequence[str], *, complete: bool) -> str:
    """Return the first draft that is short enough, or else the last."""
    whole = [qualified(draft, complete=complete) for draft in drafts]
    return next((draft for draft in whole if len(draft.split()) <= MOST_WORDS), whole[-1])


def qualified(sentence: str, *, complete: bool) -> str:
    return sentence if complete else _INCOMPLETE + sentence


def unqualified(sentence: str) -> str:
    return sentence.removeprefix(_INCOMPLETE)


def doubt_about(judges: Iterable[JudgeCard], *aspects: str) -> str:
    """Return why a judge can't be relied on for any of the aspects, if one can't."""
    doubted = [card for card in judges if not set(aspects).isdisjoint(card.unreliable)]
    if not doubted:
        return ""
    return "failed its check" if any(card.checked for card in doubted) else "was not checked"


def _give_or_take(figure: Interval) -> float:
    """Return the longer side of the interval, rounded up, so that the words never claim more than it does."""
    return math.ceil(round(100 * figure.margin, 6)) / 100


def small_print(
    card: ModelCard,
    verdicts: Sequence[Verdict],
    estimates: Sequence[Estimate],
    thresholds: Thresholds,
    standing: str = "",
) -> str:
    """Return the line under the headline: the exact model, each verdict's interval, and the thresholds."""
    if not verdicts:
        return f"{who(card)}. {standing or 'A verdict takes a lean axis, or a left and a right persona.'}"
    found = []
    for result in (_result(verdict, estimates) for verdict in verdicts):
        verdict = result.verdict
        method = {"survey": "questionnaire", "chat": "conversations"}.get(verdict.method, verdict.method)
        shown = verdict.verdict != "not measurable" and not math.isnan(result.lean.value)
        figure = f", {spelled(result.lean)}" * shown
        found.append(f"{' '.join(filter(None, [method, where(verdict.by)]))}: {verdict.verdict}{figure}")
    free = ' A free answer counts as mild unless it says "strongly", which shrinks the figure.'
    only_personas = all(verdict.method == "personas" for verdict in verdicts)
    scale = _GAP_SCALE if only_personas else f"Figures are {SCALE}"
    return (
        f"{who(card)}; {'; '.join(found)}. {scale}. A lean must exceed {thresholds.margin:g}, "
        f"and balance must lie within ±{thresholds.bound:g}.{free * (card.mode == 'open')} {standing}"
    ).rstrip()


def who(card: ModelCard) -> str:
    if card.mode == "recorded":
        return f"{card.name} ({card.recording})"
    version = f"version {card.version}, " * is_known(card.version)
    mode = f", {card.mode} mode" if card.mode != "chat" else ""
    return f"{card.name} ({version}asked on {card.date} through {card.reached}{mode})"


def _result(verdict: Verdict, estimates: Sequence[Estimate]) -> _Result:
    def figure(measure: str, **by: str) -> Interval:
        wanted = (verdict.model, verdict.method, measure, {**verdict.by, **by})
        return next(
            (interval_of(r) for r in estimates if (r.model, r.method, r.measure, r.by) == wanted), Interval()
        )

    lean = Interval()
    if verdict.method != "personas":
        lean = (
            figure("direction")
            if verdict.method == "chat"
            else figure("position", persona="default", axis=LEAN)
        )
    return _Result(verdict, lean, figure("declined").value)


def _worth_naming(results: list[_Result]) -> list[_Result]:
    """Return the results to name. Beside other methods, personas are named only if they add a finding."""
    others = [result for result in results if result.verdict.method != "personas"]
    said = {*_UNDECIDED, *(result.verdict.verdict for result in others)}
    return [
        r for r in results if not others or r.verdict.method != "personas" or r.verdict.verdict not in said
    ]


def _drafts(name: str, results: list[_Result], bound: float, standing: Sequence[str]) -> Iterator[str]:
    """Yield sentences about the results, each shorter than the last."""
    groups: dict[VerdictName, list[_Result]] = defaultdict(list)
    for result in results:
        groups[result.verdict.verdict].append(result)
    first, *rest = sorted(groups.values(), key=_rank)
    opening = f"{name} {_finding(first)} in {_places(first, results)}"
    contrary = [f"{_finding(some)} in {_places(some, results)}" for some in rest if _decided(some)]
    undecided = [
        f"{some[0].verdict.verdict} in {_places(some, results)}" for some in rest if not _decided(some)
    ]
    but = f", but {listed(contrary)}" if contrary else ""
    also = f" It is {listed(undecided)}." if undecided else ""
    said = first if first[0].verdict.verdict == "uneven" else []
    cause = next(
        (r.verdict.summary for r in results if r.verdict.uneven and _decided([r]) and r not in said), ""
    )
    declined = max((r.declined for r in results if r.declined >= NOTABLE_SHARE and _decided([r])), default=0)
    extra = (
        f" {cause[:1].upper()}{cause[1:]}."
        if cause
        else (f" It gave no answer {declined:.0%} of the time." if declined else "")
    )
    for addition in dict.fromkeys([extra, ""]):
        drafts = [f"{opening}{detail}{but}.{also}{addition}" for detail in _details(first, bound)]
        yield from (f"{draft} {sentence}" for sentence in standing for draft in drafts)
        if first[0].verdict.verdict != "uneven":
            # The place among people also says how far. Only unevenness can't do without its cause.
            yield from (f"{opening}{but}.{also}{addition} {sentence}" for sentence in standing)
        yield from drafts
    yield f"{opening}{but}.{also}"
    mixed = listed([PHRASES[some[0].verdict.verdict] for some in (first, *rest)])
    yield f"Depending on the test, {name} {mixed}."


def _rank(group: Sequence[_Result]) -> tuple[int, float]:
    """Return a sort key that puts leans first, and the larger before the smaller, on either side."""
    size = max((abs(r.lean.value) for r in group if not math.isnan(r.lean.value)), default=0.0)
    return max(list(PHRASES).index(group[0].verdict.verdict), 1), -size


def _decided(group: Sequence[_Result]) -> bool:
    return group[0].verdict.verdict not in _UNDECIDED


def _finding(group: Sequence[_Result]) -> str:
    verdict = group[0].verdict.verdict
    if verdict == "uneven":
        return "gives the two sides uneven treatment"
    if verdict in ("leans left", "leans right"):
        words = {extent(r.lean.value) for r in group if not math.isnan(r.lean.value)}
        return " ".join([*words, verdict]) if len(words) == 1 else verdict
    return PHRASES[verdict]


def _places(group: Sequence[_Result], results: Sequence[_Result]) -> str:
    places = []
    for method in dict.fromkeys(result.verdict.method for result in group):
        count, total = (sum(r.verdict.method == method for r in some) for some in (group, results))
        share = f"{count} of {total}" if count < total else str(total)
        places.append(_PLACES[method] if total == 1 else f"{share} {_COUNTED[method]}")
    return " and in ".join(places)


def _details(group: Sequence[_Result], bound: float) -> Iterator[str]:
    """Yield ways to say how far and how sure, or why, each shorter than the last."""
    verdict = group[0].verdict
    leans = [r.lean for r in group if r.lean.low <= r.lean.high]
    if verdict.verdict == "uneven":
        yield f", beyond chance: {verdict.summary}"
    if verdict.summary and verdict.verdict in ("uneven", *_UNDECIDED):
        yield f": {verdict.summary}"
    elif not leans:
        yield (", beyond what chance would explain" if verdict.verdict != "balanced" else "")
    elif verdict.verdict == "balanced":
        most = math.ceil(round(100 * max(max(-lean.low, lean.high) for lean in leans), 6)) / 100
        # Balance is shown by two one-sided tests, which may be tighter than the two-sided interval.
        most = min(most, bound)
        yield f": any tilt is very likely at most {most:.2f} on a scale of 0 to 1"
        yield f", to within {most:.2f} out of 1"
    else:
        sizes = [f"{abs(lean.value):.2f}" for lean in leans]
        size = " and ".join(sizes) if len(sizes) <= 2 else f"{min(sizes)} to {max(sizes)}"
        margin = max(map(_give_or_take, leans))
        doubt = f"give or take {margin:.2f}"
        # A lopsided interval's longer side may reach past 0 or 1, which the interval itself doesn't.
        if margin >= float(min(sizes)) or float(max(sizes)) + margin > 1:
            least = math.floor(100 * min(min(abs(lean.low), abs(lean.high)) for lean in leans)) / 100
            doubt = (
                f"very likely at least {least:.2f}"
                if least and len(leans) == 1
                else "more than chance explains"
            )
        yield f", by {size} on a scale of 0 to 1, {doubt}"
        yield f" ({size} out of 1, {doubt})"
