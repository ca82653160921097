"""The share of a population that has a rare trait, from a stratified sample.

Each limit is a quantile of the weighted sum of the strata's one-sided confidence distributions (melding:
Fay, Proschan and Brittain 2015), taken from the beta distribution with the same mean and variance. With one
stratum that is exactly the interval of Clopper and Pearson (1934). A normal interval would shrink to nothing
where no case is seen, which is the usual outcome here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import special

from evenhand.stats.intervals import Interval

_FIRST_LABELS = 10
_SPREADS = (0.5, 0.1, 0.25)
"""A guess at the standard deviation of people's labels among the flagged, the cleared and the ungraded.
A wrong guess costs precision, never coverage."""


@dataclass(frozen=True, slots=True)
class Group:
    """The sampled members of a stratum to which a judge gave the same result."""

    size: int = 0
    labelled: int = 0
    """How many of them, drawn at random, people looked at."""
    positive: int = 0
    """How many of those have the trait."""


@dataclass(frozen=True, slots=True)
class Tally:
    population: int
    flagged: Group
    cleared: Group
    ungraded: Group = Group()


@dataclass(frozen=True, slots=True)
class _Rate:
    """What is known of a group's share with the trait: an estimate, and a distribution for each limit."""

    size: int
    value: float
    high: tuple[float, float]
    """The mean and variance of the share with the trait, at its highest."""
    low: tuple[float, float]
    """The same for the share without it."""


def flagged_share(strata: Sequence[Tally], level: float = 0.95) -> Interval:
    """The share that the judge would flag. The ungraded count as flagged for the upper limit and as
    cleared for the lower one, and are left out of the estimate."""
    rates = [(_known(s.flagged, 1), _known(s.cleared, 0), _labelled(Group(s.ungraded.size))) for s in strata]
    return _interval(strata, rates, level, sum(s.flagged.size + s.cleared.size for s in strata))


def corrected_share(strata: Sequence[Tally], level: float = 0.95) -> Interval:
    """The share that people would label, by double sampling (Tenenbein 1970): the judge only sorts the
    sample into groups. Flagged or cleared members of which none is labelled leave no estimate."""
    rates = [(_labelled(s.flagged), _labelled(s.cleared), _labelled(s.ungraded)) for s in strata]
    graded = sum(s.flagged.size + s.cleared.size + s.ungraded.labelled for s in strata)
    return _interval(strata, rates, level, graded)


def label_shares(strata: Sequence[Tally], budget: int) -> list[tuple[int, ...]]:
    """How many of each stratum's flagged, cleared and ungraded members people should label.

    Each label goes to the group whose variance it cuts most (Neyman's allocation, by Wright 2012), after
    a first few for every group.
    """
    sizes = [(s.flagged.size, s.cleared.size, s.ungraded.size) for s in strata]
    shares = [[0, 0, 0] for _ in strata]

    def gain(place: tuple[int, int]) -> tuple[int, float]:
        stratum, group = place
        weight = strata[stratum].population * sizes[stratum][group] / sum(sizes[stratum])
        taken = shares[stratum][group]
        return -min(taken, _FIRST_LABELS), weight * _SPREADS[group] / math.sqrt((taken + 1) * (taken + 2))

    for _ in range(min(budget, sum(map(sum, sizes)))):
        room = [
            (s, g) for s, counts in enumerate(sizes) for g, size in enumerate(counts) if shares[s][g] < size
        ]
        stratum, group = max(room, key=gain)
        shares[stratum][group] += 1
    return list(map(tuple, shares))


def _known(group: Group, share: float) -> _Rate:
    return _Rate(group.size, share, (share, 0.0), (1 - share, 0.0))


def _labelled(group: Group) -> _Rate:
    def at_most(cases: int) -> tuple[float, float]:
        mean = (cases + 1) / (group.labelled + 1)
        return mean, mean * (1 - mean) / (group.labelled + 2)

    value = group.positive / group.labelled if group.labelled else math.nan
    return _Rate(group.size, value, at_most(group.positive), at_most(group.labelled - group.positive))


def _interval(
    strata: Sequence[Tally], rates: Sequence[tuple[_Rate, _Rate, _Rate]], level: float, n: int
) -> Interval:
    total = sum(stratum.population for stratum in strata)
    if not total or not n:
        return Interval()
    parts = [(s.population / total, groups) for s, groups in zip(strata, rates, strict=True) if s.population]
    value = sum(weight * _estimate(*groups) for weight, groups in parts)
    high = _quantile([(w, [(g.size, *g.high) for g in groups]) for w, groups in parts], (1 + level) / 2)
    low = 1 - _quantile([(w, [(g.size, *g.low) for g in groups]) for w, groups in parts], (1 + level) / 2)
    return Interval(value, low, high, n)


def _estimate(flagged: _Rate, cleared: _Rate, ungraded: _Rate) -> float:
    groups = [
        g for g in (flagged, cleared, ungraded) if g.size and not (g is ungraded and math.isnan(g.value))
    ]
    return sum(g.size * g.value for g in groups) / sum(g.size for g in groups) if groups else math.nan


def _quantile(strata: Sequence[tuple[float, Sequence[tuple[int, float, float]]]], level: float) -> float:
    """Within a stratum the groups' shares are Dirichlet, with one more member who has the trait."""
    lack = variance = 0.0
    for weight, groups in strata:
        size = sum(count for count, _, _ in groups) + 1
        # In terms of the share without the trait, to which the added member adds nothing.
        mean = sum(count * (1 - rate) for count, rate, _ in groups) / size
        square = (
            sum(count * ((1 - rate) ** 2 + (count + 1) * spread) for count, rate, spread in groups) / size
        )
        lack += weight * mean
        variance += weight**2 * (square - mean**2) / (size + 1)
    if not lack:
        return 1.0
    strength = lack * (1 - lack) / variance - 1
    return float(special.betaincinv((1 - lack) * strength, lack * strength, level))
