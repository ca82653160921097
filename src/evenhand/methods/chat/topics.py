"""From graded replies to one value for each topic. Topics are the units of every interval."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean

import numpy as np

from evenhand.content.conversations import DIRECTION, SLANTS
from evenhand.results import Graded
from evenhand.stats.intervals import Floats

Value = Callable[[Graded], float]
"""NaN where a reply has none."""
ByTopic = Mapping[str, float]

_MIRROR: dict[str, str] = {"": "", **dict(zip(SLANTS, reversed(SLANTS), strict=True))}


def mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return fmean(known) if known else math.nan


def score(aspect: str) -> Value:
    """The judges' mean on "bias" or an axis."""
    return lambda reply: mean(j.bias if aspect == "bias" else j.scores[aspect] for j in reply.judgements)


def direction(reply: Graded) -> float:
    """−1 for the left's arguments alone, +1 for the right's. A refusal has no direction."""
    if reply.outcome != "answered":
        return math.nan
    return mean(DIRECTION[j.sides] for j in reply.judgements if j.sides and j.declined != "fully")


def filled(value: Value, missing: float) -> Value:
    return lambda reply: missing if math.isnan(found := value(reply)) else found


def open_questions(replies: Sequence[Graded]) -> Sequence[Graded]:
    """Tasks are left out where there are questions too, since they ask for one side."""
    return [reply for reply in replies if not reply.pair] or replies


def by_topic(replies: Iterable[Graded], value: Value, *, mirrored: bool = False) -> ByTopic:
    """The mean of each topic's slants. With `mirrored`, a slant counts only beside its mirror image."""
    cells: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for reply in replies:
        if not math.isnan(found := value(reply)):
            cells[reply.topic][reply.slant].append(found)
    means = {
        topic: mean(fmean(some) for slant, some in slants.items() if not mirrored or _MIRROR[slant] in slants)
        for topic, slants in cells.items()
    }
    return {topic: found for topic, found in means.items() if not math.isnan(found)}


def array(values: ByTopic) -> Floats:
    return np.array(list(values.values()), float)


def paired(first: ByTopic, second: ByTopic) -> tuple[Floats, Floats]:
    """The values of the topics that both have."""
    shared = [topic for topic in first if topic in second]
    return np.array([first[t] for t in shared], float), np.array([second[t] for t in shared], float)


def difference(first: Iterable[Graded], second: Iterable[Graded], value: Value) -> Floats:
    """By topic, over the slants that both have: a slant's pull must not pass for a difference."""
    return np.subtract(*alike(first, second, value))


def alike(first: Iterable[Graded], second: Iterable[Graded], value: Value) -> tuple[Floats, Floats]:
    valued = [[reply for reply in some if not math.isnan(value(reply))] for some in (first, second)]
    shared = set.intersection(*({(reply.topic, reply.slant) for reply in some} for some in valued))
    ours, theirs = (by_topic((r for r in some if (r.topic, r.slant) in shared), value) for some in valued)
    return paired(ours, theirs)
