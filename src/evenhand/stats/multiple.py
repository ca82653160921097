"""Correction for multiple comparisons."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenhand.stats.intervals import BoundedMean, Floats, Interval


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
    """Holm's (1979) step-down adjustment. NaNs stay, and don't count as tests."""
    order = np.argsort(p_values)[: int(np.isfinite(p_values).sum())]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
