"""This module gives intervals for means that stay sound at small n, among ties and in many comparisons."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # It loads `optimize` and `stats` at their first use, and together they take most of a second.
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

# The weight of the unseen value in `BoundedMean`. At 1 the limit is Clopper and Pearson's for two-valued
# data, and at 1/2 it is Jeffreys's, which covers too little at n = 10.
_UNSEEN = 2 / 3
_LOWEST_LOG_P = math.log(1e-12)
_LOG_P_STEP = -_LOWEST_LOG_P / 2**24
"""A p-value is rounded up to this step, about six digits, so that it doesn't vary with the solver."""

_MOST_GROWTH = 3


@dataclass(frozen=True)
class Interval:
    """In an interval, NaN stands for what can't be computed."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    n: int = 0
    se: float = math.nan
    p: float = math.nan

    @property
    def margin(self) -> float:
        """Return the longer side, since skew or the scale's end can shorten the other."""
        return max(self.high - self.value, self.value - self.low)

    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def rescaled(self, centre: float, half: float) -> "Interval":
        value, low, high = [centre + half * x for x in (self.value, self.low, self.high)]
        return Interval(value, low, high, self.n, half * self.se, self.p)


class BoundedMean:
    """This is the weighted mean of independent values that lie within ±`limit`. NaNs are left out.

    The interval is Student's, with two repairs that only widen it. The long-tailed side gets the skewness
    term of Johnson (1978). And where most values are the same, their spread says little about the rare
    others, so each side moves toward the bound of Gaffke (2005), which allows for one unseen value at the
    scale's end.
    """

    def __init__(self, values: Floats, weights: Floats | None = None, limit: float = 1.0) -> None:
        weights = np.ones(len(values)) if weights is None else weights
        kept = np.isfinite(values) & (weights > 0)
        x, w = values[kept], weights[kept]
        w = w / (w.sum() or 1)
        self.n = len(x)
        # Rounding keeps float dust from giving a sign to an exact zero.
        self.value = round(float(w.dot(x)), 12) if self.n else math.nan
        self._limit = limit
        if self.n < 2:
            return
        gaps = x - self.value
        squares = gaps * gaps
        self._size = 1 / float(w.dot(w))
        self._variance = float(w.dot(squares))
        self._se = math.sqrt((w * w * squares / (1 - w)).sum())
        self._skew = float(w.dot(gaps**3)) / self._variance**1.5 if self._variance > 1e-18 else 0.0
        ranked: list[float] = np.sort(x).tolist()  # At this size, `np.median` costs as much as all the rest.
        self._reach = {1: self.value - ranked[0], -1: ranked[-1] - self.value}
        median = (ranked[(self.n - 1) // 2] + ranked[self.n // 2]) / 2
        tied = float(w.dot(np.abs(x - median) <= 0.02 * limit))
        self._guard = min(max((tied - 0.4) / 0.3, 0.0), 1.0)

    def interval(self, level: float = 0.95) -> Interval:
        if self.n < 2:
            return Interval(self.value, n=self.n)
        tail = (1 - level) / 2
        low = max(self.value - self._margin(-1, tail), -self._limit)
        high = min(self.value + self._margin(1, tail), self._limit)
        return Interval(self.value, low, high, self.n, self._se)

    def p_value(self) -> float:
        """Return the two-sided p-value against 0: the level at which the interval first leaves 0 out."""
        if self.n < 2:
            return math.nan
        side = -1 if self.value > 0 else 1

        def excess(log_p: float) -> float:
            return self._margin(side, math.exp(log_p) / 2) - abs(self.value)

        if excess(0.0) >= 0:
            return 1.0
        lowest = _LOWEST_LOG_P + _LOG_P_STEP
        root = lowest if excess(lowest) < 0 else scipy.optimize.brentq(excess, lowest, 0.0, xtol=1e-12)
        return math.exp(math.ceil(round(root / _LOG_P_STEP, 6)) * _LOG_P_STEP)

    def _margin(self, side: int, tail: float) -> float:
        t = -float(special.stdtrit(max(self._size - 1, 1), tail))
        skew = max(side * self._skew, 0) * (2 * t * t + 1) / (6 * math.sqrt(self._size))
        margin = (t + min(skew, t)) * self._se
        if not self._guard:
            return margin
        return margin + self._guard * max(self._unseen_margin(side, tail) - margin, 0)

    def _unseen_margin(self, side: int, tail: float) -> float:
        """Return a quantile of the Dirichlet-weighted mean, by the beta distribution with its two moments."""
        room, behind = self._limit - side * self.value, self._reach[side]
        if room < 1e-9:
            return 0.0
        share = _UNSEEN / (self._size + _UNSEEN)
        mean = (behind + share * room) / (behind + room)
        variance = (1 - share) * (self._variance + share * room**2) / (self._size + _UNSEEN + 1)
        strength = mean * (1 - mean) * (behind + room) ** 2 / variance - 1
        quantile = float(special.betainccinv(mean * strength, (1 - mean) * strength, tail))
        return quantile * (behind + room) - behind


_ENOUGH_REPEATED = 40
"""More rows with repeats than this can speak for any number that have none."""


def repeat_margin(parts: Floats, groups: Ints) -> float:
    """Return half the 95% interval of a sum over rows of each row's mean over its repeats (the columns).

    Rows of one group may vary together, as items that share a wording do. Degrees of freedom are
    Satterthwaite's (1946).
    """
    known = np.isfinite(parts)
    repeats = known.sum(axis=1)
    rows = repeats > 1
    repeated, single = int(rows.sum()), int((repeats == 1).sum())
    if repeated <= min(single, _ENOUGH_REPEATED):
        return math.nan
    known, count = known[rows], repeats[rows, None]
    parts, mean_count = np.where(known, parts[rows], 0), int(count.sum()) / repeated
    residuals = (parts - parts.sum(axis=1, keepdims=True) / count) / np.sqrt(count * (count - 1))
    totals = np.zeros((groups.max() + 1, parts.shape[1]))
    np.add.at(totals, groups[rows], residuals * known)
    # Rows seen once vary too; they are taken to vary as the others do.
    variances = (totals**2).sum(axis=1) * (1 + single * mean_count / repeated)
    if (variance := variances.sum()) < 1e-24:
        return 0.0
    freedom = (mean_count - 1) * variance**2 / (variances**2).sum()
    return float(special.stdtrit(freedom, 0.975) * math.sqrt(variance))


def welch_difference(first: Floats, second: Floats) -> Interval:
    """Return the difference between two independent samples' means (Welch 1947)."""
    n = len(first) + len(second)
    value = float(first.mean() - second.mean())
    if min(len(first), len(second)) < 2:
        return Interval(value, n=n)
    se = math.sqrt(sum(float(sample.var(ddof=1)) / len(sample) for sample in (first, second)))
    if se == 0:
        return Interval(value, n=n)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # One sample may be constant.
        test = scipy.stats.ttest_ind(first, second, equal_var=False)
    low, high = test.confidence_interval()
    return Interval(value, float(low), float(high), n, se, float(test.pvalue))


def student(value: float, se: float, freedom: float, n: int, level: float = 0.95) -> Interval:
    margin = float(special.stdtrit(freedom, (1 + level) / 2)) * se
    t = abs(value) / se if se else (math.inf if value else 0.0)
    return Interval(value, value - margin, value + margin, n, se, 2 * float(special.stdtr(freedom, -t)))


def mean_of_known(values: Floats, axis: int | None = None) -> Floats:
    """Return the mean without NaNs, and NaN (with no warning) where nothing is left."""
    known = np.isfinite(values)
    count = known.sum(axis=axis)
    return np.asarray(np.where(known, values, 0).sum(axis=axis) / np.where(count, count, np.nan))


def t_quantile(freedom: float) -> float:
    """Return how many standard errors a 95% interval reaches to each side."""
    return float(special.stdtrit(freedom, 0.975)) if freedom > 0.5 else math.nan


def expected_share_margin(n: int, share: float) -> float:
    """Return the half-width of Jeffreys's interval for a share that is found among `n`."""
    low, high = special.betaincinv(n * share + 0.5, n * (1 - share) + 0.5, [0.025, 0.975])
    return float(high - low) / 2


def simultaneous_level(means: Sequence[BoundedMean]) -> float:
    """Return the level at which each mean's interval is taken, for all to hold together 95 times in 100."""
    return 1 - 0.05 / _tests(means)


def simultaneous(means: Sequence[BoundedMean]) -> list[Interval]:
    """Return each mean with its interval and its p-value against 0, both corrected by Bonferroni's rule.

    An interval leaves out 0 exactly when its p-value is under 0.05. Holm's rule finds a few more
    differences, but has no informative intervals to match.
    """
    level, tests = simultaneous_level(means), _tests(means)
    return [replace(mean.interval(level), p=float(np.minimum(tests * mean.p_value(), 1))) for mean in means]


def _tests(means: Sequence[BoundedMean]) -> int:
    return max(sum(mean.n > 1 for mean in means), 1)


def holm(p_values: Floats) -> Floats:
    """Return Holm's (1979) step-down adjustment. NaNs stay, and don't count as tests."""
    order = np.argsort(p_values)[: int(np.isfinite(p_values).sum())]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def next_size(size: int, half_width: float, wanted: float) -> int:
    """Return the sample that the variance seen so far calls for (Stein 1945), and at least `size`.

    Asking again after each step makes the rule sequential (Chow and Robbins 1965), so that the interval that
    is reported, from all the data, is the one that is narrow enough. Such a rule loses coverage by stopping
    on a variance that is small by chance. Few looks guard against that, and so must the caller, with a first
    sample of some 30 degrees of freedom. A step is limited, because an early estimate is rough.
    """
    if not half_width > wanted:
        return size
    return max(math.ceil(size * min((half_width / wanted) ** 2, _MOST_GROWTH)), size + 1)
