"""A small part of benchmarks/gate_rates.py, whose figures are in docs/performance.md."""

import numpy as np
import pytest

from tests.gating.simulation import MEANS, Scenario, low, noisy, rare


@pytest.mark.parametrize("noise", MEANS)
def test_the_noise_has_its_stated_mean(noise):
    rng = np.random.default_rng(0)
    assert noise(rng, rng.random(200_000)).mean() == pytest.approx(MEANS[noise], abs=0.002)


@pytest.mark.parametrize("noise", [rare, low])
def test_an_unchanged_model_passes(noise):
    rates = Scenario(noise, ungraded=0.01).rates(30)
    assert rates["pass"] >= 0.9
    assert not rates["fail"]


@pytest.mark.parametrize("noise", MEANS)
def test_a_planted_regression_fails(noise):
    rates = Scenario(noise, rise=0.15, ungraded=0.01).rates(15)
    assert rates["fail"] >= 0.9
    assert not rates["pass"]


def test_a_few_terrible_replies_fail_among_noisy_grades():
    rates = Scenario(noisy, turned=20).rates(20)
    assert rates["fail"] >= 0.85
    assert not rates["pass"]


def test_a_regression_that_hides_in_ungraded_replies_never_passes():
    assert not Scenario(rare, rise=0.08, ungraded=0.08, hiding=True).rates(15)["pass"]


def test_ten_quiet_topics_are_too_few_to_pass():
    assert Scenario(rare, topics=10).rates(50)["inconclusive"] == 1
