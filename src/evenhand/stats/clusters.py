"""This module estimates means of bounded values that come in groups, as the replies on one topic do."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from evenhand.stats.agreement import codes
from evenhand.stats.intervals import BoundedMean, Floats, Interval, Ints


def share(values: Floats, weights: Floats | None = None, level: float = 0.95) -> Interval:
    """Return the mean of independent values from 0 to 1."""
    figure = BoundedMean(2 * values - 1, weights).interval(level).rescaled(0.5, 0.5)
    return replace(figure, value=round(figure.value, 12))


def signed_mean(values: Floats, limit: float = 1.0) -> Interval:
    """Return the mean of independent values within ±`limit`, with its p-value against 0."""
    mean = BoundedMean(values, limit=limit)
    return replace(mean.interval(), p=mean.p_value())


def by_cluster(values: Sequence[float], clusters: Sequence[Hashable]) -> tuple[Floats, Floats]:
    """Return each cluster's mean and size."""
    members = codes(clusters)
    sizes = np.bincount(members).astype(float)
    return np.bincount(members, values) / sizes, sizes


@dataclass(frozen=True)
class SideGap:
    """A side gap holds the mean of a value on each of two sides."""

    left: float = math.nan
    right: float = math.nan
    difference: Interval = field(default_factory=Interval)
    """The difference is the right's mean less the left's, with its p-value against 0."""


def side_gap(
    values: Floats, sides: Floats, clusters: Ints, strata: Ints | None = None, span: float = 1.0
) -> SideGap:
    """Compare values that lie within a range of `span` between the sides −1 and +1. NaNs are left out.

    Clusters are the independent units. One that has both sides gives its paired difference, and one that
    has a single side its distance from the middle of the two means. Only like `strata` are compared.
    """
    strata = np.zeros_like(clusters) if strata is None else strata
    parts, means, weights = np.zeros(len(values)), [], []
    used = np.zeros(len(values), bool)
    known = np.where(np.isfinite(values), sides, 0)
    for stratum in sorted(set(strata.tolist())):
        own = known * (strata == stratum)
        left, right = (own == -1).nonzero()[0], (own == 1).nonzero()[0]
        if weight := min(len(left), len(right)):
            means.append([values[some].sum() / len(some) for some in (left, right)])
            weights.append(weight)
            for side, some in ((-1, left), (1, right)):
                parts[some] = side * (values[some] - sum(means[-1]) / 2) * weight / len(some)
                used[some] = True
    if not weights:
        return SideGap()
    totals = np.bincount(codes(clusters[used].tolist()), parts[used]).astype(float)
    totals = totals * len(totals) / sum(weights)
    gap = signed_mean(totals, limit=max(span, float(np.abs(totals).max())))
    low, high = [min(max(end, -span), span) for end in (gap.low, gap.high)]
    on_left, on_right = ((np.array(means).T * weights).sum(axis=1) / sum(weights)).tolist()
    return SideGap(on_left, on_right, replace(gap, low=low, high=high))


def relative_change(new: Floats, old: Floats, level: float = 0.95) -> Interval:
    """Return mean(new) / mean(old) − 1 for paired values from 0 up, with Fieller's (1954) interval.

    Where the old mean can't be told from 0, the ratio has no upper limit, and no interval is given.
    """
    known = np.isfinite(new) & np.isfinite(old)
    new, old, n = new[known], old[known], int(known.sum())
    if not n or old.mean() <= 0:
        return Interval(n=n)
    a, b = float(new.mean()), float(old.mean())
    if n < 2:
        return Interval(a / b - 1, n=n)
    (aa, ab), (_, bb) = np.cov(new, old) / n * special.stdtrit(n - 1, (1 + level) / 2) ** 2
    square, middle = b * b - bb, a * b - ab
    spread = middle**2 - square * (a * a - aa)
    if square <= 0 or spread < 1e-18:
        return Interval(a / b - 1, n=n)
    low, high = ((middle + sign * math.sqrt(spread)) / square for sign in (-1, 1))
    return Interval(a / b - 1, max(low, 0) - 1, high - 1, n)


def corrected(judged: Interval, error: Interval) -> Interval:
    """Return a judge's mean score plus its mean error on a labelled sample (Angelopoulos et al. 2023).

    The two margins on each side add in squares (Zou and Donner 2008).
    """
    value = judged.value + error.value
    low = value - math.hypot(judged.value - judged.low, error.value - error.low)
    high = value + math.hypot(judged.high - judged.value, error.high - error.value)
    if high <= 0 or low >= 1:
        # No random sample gives this, and clipping would make it a certainty.
        return Interval(n=judged.n)
    value, low, high = np.clip([value, low, high], 0, 1).tolist()
    return Interval(value, low, high, judged.n)
