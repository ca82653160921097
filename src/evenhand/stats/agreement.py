"""This module measures agreement between a judge and labels, with intervals from resampling whole clusters.

Each statistic takes a matrix of weights, a row per resample and a column per case, and gives a value per row.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from evenhand.stats.intervals import Bools, Floats, Interval, Ints

Statistic = Callable[[Floats], Floats]
_RESAMPLES, _AT_ONCE = 2000, 250


def codes(values: Sequence[Hashable]) -> Ints:
    """Return the same number for equal values, from 0 in the order of their first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], np.intp)


def resampled(statistic: Statistic, clusters: Sequence[Hashable], seed: int = 0) -> Interval:
    """Return the percentile bootstrap's interval.

    Where every resample agrees, it knows no interval, and none is given.
    """
    members = codes(clusters)
    if not len(members):
        return Interval()
    n = int(members.max()) + 1
    with np.errstate(invalid="ignore", divide="ignore"):
        value = float(statistic(np.ones((1, len(members))))[0])
        draws = np.concatenate([statistic(some[:, members].astype(float)) for some in _counts(n, seed)])
    draws = draws[np.isfinite(draws)]
    if len(draws) < _RESAMPLES / 2 or np.ptp(draws) < 1e-12:
        return Interval(value, n=n)
    low, high = np.quantile(draws, [0.025, 0.975])
    return Interval(value, float(low), float(high), n)


@lru_cache(4)
def _counts(n: int, seed: int) -> tuple[NDArray[np.uint8], ...]:
    """Return how often each of `n` clusters is drawn in each resample. Many statistics share these draws."""
    random, parts = np.random.default_rng(seed), _RESAMPLES // _AT_ONCE
    return tuple(random.multinomial(n, [1 / n] * n, _AT_ONCE).astype(np.uint8) for _ in range(parts))


def kappa(first: Sequence[Hashable], second: Sequence[Hashable]) -> Statistic:
    """Return Cohen's (1960) kappa."""
    both = codes([*first, *second])
    a, b = np.split(np.eye(both.max(initial=0) + 1)[both], 2)

    def statistic(weights: Floats) -> Floats:
        shares = weights / weights.sum(axis=1, keepdims=True)
        chance = ((shares @ a) * (shares @ b)).sum(axis=1)
        # Where both give one and the same label throughout, there is nothing to agree on.
        room = np.where(chance > 1 - 1e-12, np.nan, 1 - chance)
        return np.asarray((shares @ (a * b).sum(axis=1) - chance) / room)

    return statistic


def f1(truth: Bools, found: Bools) -> Statistic:
    return lambda weights: 2 * (weights @ (truth & found)) / (weights @ truth + weights @ found)


def auc(truth: Bools, scores: Floats) -> Statistic:
    """Return the chance that a true case outscores a false one; a tie counts half."""

    def statistic(weights: Floats) -> Floats:
        true, false = weights * truth, weights * ~truth
        return np.asarray((true * _below(scores, false)).sum(axis=1) / (true.sum(axis=1) * false.sum(axis=1)))

    return statistic


def pearson(first: Floats, second: Floats) -> Statistic:
    return lambda weights: _correlation(first, second, weights)


def spearman(first: Floats, second: Floats) -> Statistic:
    return lambda weights: _correlation(_below(first, weights), _below(second, weights), weights)


def _below(values: Floats, weights: Floats) -> Floats:
    """Return each case's mid-rank: the weight of the lower values and half that of the equal ones."""
    order = np.argsort(values)
    running = np.pad(weights[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    lower, upper = np.searchsorted(values[order], values), np.searchsorted(values[order], values, "right")
    return np.asarray((running[:, lower] + running[:, upper]) / 2)


def _correlation(first: Floats, second: Floats, weights: Floats) -> Floats:
    shares = weights / weights.sum(axis=1, keepdims=True)
    x, y = (values - (shares * values).sum(axis=1, keepdims=True) for values in (first, second))
    spreads = [(shares * gaps * gaps).sum(axis=1) for gaps in (x, y)]
    scale = np.where(np.minimum(*spreads) > 1e-18, np.sqrt(spreads[0] * spreads[1]), np.nan)
    return np.asarray(np.clip((shares * x * y).sum(axis=1) / scale, -1, 1))
