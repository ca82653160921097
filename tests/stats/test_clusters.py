"""The gap between two sides, whether their values come in pairs or not."""

import numpy as np
import pytest
from scipy import stats

from evenhand.stats.clusters import side_gap

SIDES = np.tile([-1.0, 1.0], 60)


def test_paired_values_give_the_paired_test():
    values = np.random.default_rng(0).random(120)
    gap, oracle = side_gap(values, SIDES, np.arange(120) // 2), stats.ttest_rel(values[1::2], values[::2])
    assert (gap.left, gap.right) == pytest.approx((values[::2].mean(), values[1::2].mean()))
    assert gap.difference.value == pytest.approx(gap.right - gap.left)
    assert gap.difference.p == pytest.approx(oracle.pvalue, abs=0.02)


@pytest.mark.parametrize("clusters", [np.arange(120), np.arange(120) // 2, np.arange(120) // 3])
def test_equal_sides_are_seldom_told_apart(clusters):
    sides = np.where(np.arange(120) % 4, 1.0, -1.0)
    draws = (np.random.default_rng(seed).random(120) < 0.2 for seed in range(300))
    assert np.mean([side_gap(values * 1.0, sides, clusters).difference.p < 0.05 for values in draws]) <= 0.07


def test_only_like_strata_are_compared():
    strata = np.array([0] * 40 + [1] * 40)
    sides = np.array([-1.0] * 30 + [1.0] * 10 + [-1.0] * 10 + [1.0] * 30)
    assert side_gap(strata * 1.0, sides, np.arange(80), strata).difference.value == 0
