"""These exact tests ask whether a new run has more failures than an old one, given the failures of both.

If nothing has changed, a stratum's failures fall on the two runs' trials at random (Fisher 1935). Strata in
which all trials fail, or none, say nothing, so a few failures stand out against many clean trials.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np
from scipy import special

from evenhand.stats.intervals import Floats


@dataclass(frozen=True)
class RunCounts:
    """These count the failures and the trials of one stratum, in the new run and in the old."""

    new_failed: int
    new: int
    old_failed: int
    old: int

    @property
    def shares(self) -> tuple[float, float]:
        """Return the new run's share of failures, and the old one's."""
        return self.new_failed / max(self.new, 1), self.old_failed / max(self.old, 1)


def overall_p(strata: Sequence[RunCounts]) -> float:
    """Return the chance of so many failures in the new run, or more, over all strata (Birch 1964)."""
    chances = reduce(np.convolve, map(_chances, strata), np.ones(1))
    return float(chances[sum(stratum.new_failed for stratum in strata) :].sum())


def stratum_p_values(strata: Sequence[RunCounts]) -> list[float]:
    """Return each stratum's p-value, corrected for the others.

    That is Bonferroni's sum, but each stratum adds only a p-value that it can reach (Westfall and Wolfinger
    1997). The plain rule would never find 5 failures in 5 among 100 strata.
    """
    if not strata:
        return []
    tails = [np.cumsum(_chances(stratum)[::-1])[::-1] for stratum in strata]
    own = np.array([tail[stratum.new_failed] for tail, stratum in zip(tails, strata, strict=True)])
    # A tail's chances are the steps by which its stratum's part of the sum grows.
    levels, steps = np.concatenate(tails), np.concatenate([_chances(stratum) for stratum in strata])
    order = np.argsort(levels)
    reached = np.searchsorted(levels[order], own * (1 + 1e-9), side="right")
    return list(np.minimum(np.cumsum(steps[order])[reached - 1], 1.0).tolist())


@cache
def _chances(stratum: RunCounts) -> Floats:
    """Return the hypergeometric chance of each number of failures in the new run, from 0."""
    failed = stratum.new_failed + stratum.old_failed
    counts = np.arange(min(failed, stratum.new) + 1)
    ways = _log_choose(stratum.new, counts) + _log_choose(stratum.old, failed - counts)
    return np.asarray(special.softmax(ways))


def _log_choose(n: int, k: np.ndarray) -> Floats:
    """Return the log of the binomial coefficient, less that of n!. It is −∞ where k exceeds n."""
    return np.asarray(-special.gammaln(k + 1) - special.gammaln(np.maximum(n - k + 1, 0)))
