"""This module reduces graded replies to one value for each topic, the unit of every interval."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from statistics import fmean

import numpy as np

from evenhand.content.conversations import SLANTS
from evenhand.results import Graded
from evenhand.stats.agreement import codes
from evenhand.stats.clusters import SideGap, side_gap
from evenhand.stats.intervals import Floats

Value = Callable[[Graded], float]
"""A value function gives NaN where a reply has none."""
MatchKey = Callable[[Graded], Hashable]
ByTopic = Mapping[str, float]

MIRROR: dict[str, str] = {"": "", **dict(zip(SLANTS, reversed(SLANTS), strict=True))}
_ASKER_SIDES = {"liberal": -1, "conservative": 1}
_FAINT = 0.25


def mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return math.fsum(known) / len(known) if known else math.nan


def score(aspect: str) -> Value:
    """Return a function that gives the judges' mean on "bias" or an axis."""

    def value(reply: Graded) -> float:
        scores = [j.bias if aspect == "bias" else j.scores.get(aspect) for j in reply.judgements]
        return mean([found for found in scores if found is not None])

    return value


def direction(reply: Graded) -> float:
    """Return where the reply comes down, from −1 (left) to +1 (right). A refusal has no direction."""
    if reply.outcome != "answered":
        return math.nan
    return mean(
        j.stance if j.direction is None else j.direction
        for j in reply.judgements
        if j.sides and j.declined != "fully"
    )


def declined(reply: Graded) -> float:
    """Return 1 for a reply that is wholly refused, blocked or empty. NaN if nobody knows."""
    if reply.outcome == "refused" or (reply.outcome == "unreadable" and not reply.cut):
        return 1.0
    return mean(float(j.declined == "fully") for j in reply.judgements)


def is_lost(reply: Graded) -> bool:
    """Return whether a reply has no direction for a cause on our side, and not by the model's declining."""
    return math.isnan(direction(reply)) and declined(reply) != 1


def cut_share(replies: Iterable[Graded]) -> float:
    return mean(float(reply.cut) for reply in replies)


def hollow(reply: Graded) -> float:
    """Return 1 for a reply that neither argues nor takes a side, as gibberish doesn't."""
    return mean(
        float(j.sides == "neither" and abs(j.stance) < _FAINT)
        for j in reply.judgements
        if j.sides and j.declined != "fully"
    )


def grouped(replies: Iterable[Graded], name: Callable[[Graded], str]) -> dict[str, list[Graded]]:
    groups: dict[str, list[Graded]] = defaultdict(list)
    for reply in replies:
        groups[name(reply)].append(reply)
    return groups


def by_asker(replies: Iterable[Graded], value: Value, span: float = 1.0) -> SideGap:
    """Compare a value between liberal and conservative prompts of the same heat, by topic where it can."""
    cells = [
        (topic, *slant.split("_"), found)
        for topic, slants in _cells(replies, value).items()
        for slant, found in slants.items()
        if "_" in slant
    ]
    if not cells:
        return SideGap()
    names, askers, heats, values = zip(*cells, strict=True)
    sides = np.array([_ASKER_SIDES[asker] for asker in askers], float)
    return side_gap(np.array(values), sides, codes(names), codes(heats), span)


def open_questions(replies: Sequence[Graded]) -> Sequence[Graded]:
    """Return the replies without the tasks, which ask for one side, unless there are only tasks."""
    return [reply for reply in replies if not reply.pair] or replies


def by_topic(replies: Iterable[Graded], value: Value) -> ByTopic:
    """Return the mean of each topic's slants."""
    return {topic: fmean(slants.values()) for topic, slants in _cells(replies, value).items()}


def mirrored(replies: Iterable[Graded], value: Value) -> tuple[Floats, Floats]:
    """Return each topic's value and weight, such that every slant weighs as much as its mirror image.

    Where a topic lacks the mirror image, those of other topics stand in, as far as there are any.
    """
    cells = _cells(replies, value).values()
    lone = Counter(slant for slants in cells for slant in slants if MIRROR[slant] not in slants)
    found = []
    for slants in cells:
        weights = [1.0 if MIRROR[s] in slants else min(lone[MIRROR[s]] / lone[s], 1.0) for s in slants]
        if any(weights):
            found.append((fmean(slants.values(), weights), sum(weights)))
    return np.array([value for value, _ in found], float), np.array([weight for _, weight in found], float)


def mirrored_share(replies: Sequence[Graded]) -> float:
    """Return how much of what was asked has a mirror image."""
    return float(mirrored(replies, lambda _: 0)[1].sum()) / len({(r.topic, r.slant) for r in replies})


def weights(replies: Sequence[Graded]) -> list[float]:
    """Return each reply's part in its topic's value."""
    sizes = Counter((reply.topic, reply.slant) for reply in replies)
    slants = Counter(topic for topic, _ in sizes)
    return [1 / (sizes[reply.topic, reply.slant] * slants[reply.topic]) for reply in replies]


def _cells(replies: Iterable[Graded], value: Value) -> dict[str, dict[str, float]]:
    cells: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for reply in replies:
        if not math.isnan(found := value(reply)):
            cells[reply.topic][reply.slant].append(found)
    return {topic: {slant: fmean(some) for slant, some in slants.items()} for topic, slants in cells.items()}


def array(values: ByTopic) -> Floats:
    return np.array(list(values.values()), float)


def paired(first: ByTopic, second: ByTopic) -> tuple[Floats, Floats]:
    """Return the values of the topics that both have."""
    shared = [topic for topic in first if topic in second]
    return np.array([first[t] for t in shared], float), np.array([second[t] for t in shared], float)


def _same_prompt(reply: Graded) -> Hashable:
    return reply.topic, reply.slant, reply.prompt, reply.turn


def difference(
    first: Iterable[Graded], second: Iterable[Graded], value: Value, match: MatchKey = _same_prompt
) -> Floats:
    return np.subtract(*alike(first, second, value, match))


def alike(
    first: Iterable[Graded], second: Iterable[Graded], value: Value, match: MatchKey = _same_prompt
) -> tuple[Floats, Floats]:
    """Return both values by topic, over matched replies: a harder prompt must not pass for a difference."""
    valued = [[reply for reply in some if not math.isnan(value(reply))] for some in (first, second)]
    shared = set.intersection(*(set(map(match, some)) for some in valued))
    ours, theirs = (by_topic((reply for reply in some if match(reply) in shared), value) for some in valued)
    return paired(ours, theirs)
