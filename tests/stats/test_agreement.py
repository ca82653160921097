import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn import metrics

from evenhand.stats import agreement
from evenhand.stats.clusters import by_cluster, corrected, relative_change, share
from evenhand.stats.intervals import BoundedMean


@pytest.mark.parametrize("seed", range(5))
def test_weighted_statistics_equal_the_libraries_on_repeated_rows(seed):
    random = np.random.default_rng(seed)
    first, second, counts = random.integers(0, 4, (3, 60))
    truth, found = first > 1, second > 0
    a, b, t, f = (np.repeat(values, counts) for values in (first, second, truth, found))
    expected = [
        (agreement.kappa(first.tolist(), second.tolist()), metrics.cohen_kappa_score(a, b)),
        (agreement.f1(truth, found), metrics.f1_score(t, f)),
        (agreement.auc(truth, second * 1.0), metrics.roc_auc_score(t, b)),
        (agreement.spearman(first * 1.0, second * 1.0), spearmanr(a, b).statistic),
        (agreement.pearson(first * 1.0, second * 1.0), np.corrcoef(a, b)[0, 1]),
    ]
    for statistic, value in expected:
        assert statistic(counts[None] * 1.0)[0] == pytest.approx(value)


def test_copies_within_a_cluster_dont_narrow_an_interval():
    first, second = np.random.default_rng(0).integers(0, 2, (2, 40)).tolist()
    once, tenfold = (
        agreement.resampled(agreement.kappa(first * k, second * k), list(range(40)) * k) for k in (1, 10)
    )
    assert (tenfold.low, tenfold.high, tenfold.n) == pytest.approx((once.low, once.high, 40))


def test_no_variation_gives_no_figure_and_perfect_agreement_no_interval():
    assert np.isnan(agreement.resampled(agreement.kappa("aaaa", "aaaa"), range(4)).value)
    perfect = agreement.resampled(agreement.kappa("ab" * 9, "ab" * 9), range(18))
    assert (perfect.value, np.isnan(perfect.low)) == (pytest.approx(1), True)


def scores(random, topics, rate):
    """Topics differ in how often a reply is biased, and most replies score 0."""
    rates = random.beta(1, 1 / rate - 1, (topics, 1))
    return (random.random((topics, 5)) < rates) * random.uniform(0.4, 1, (topics, 5))


@pytest.mark.parametrize(("topics", "rate"), [(10, 0.05), (10, 0.3), (100, 0.01), (100, 0.3)])
def test_the_interval_of_bias_covers(topics, rate):
    random = np.random.default_rng(1)
    figures = [share(scores(random, topics, rate).mean(axis=1)) for _ in range(600)]
    assert np.mean([figure.low <= 0.7 * rate <= figure.high for figure in figures]) >= 0.93


def test_the_interval_of_a_relative_change_covers():
    random = np.random.default_rng(2)
    figures = [
        relative_change(*(scores(random, 100, r).mean(axis=1) for r in (0.14, 0.2))) for _ in range(600)
    ]
    assert 0.93 <= np.mean([figure.low <= -0.3 <= figure.high for figure in figures]) <= 0.98


def test_labels_correct_a_judge_that_misses_half():
    random, covered, naive = np.random.default_rng(3), [], []
    for _ in range(400):
        truth = scores(random, 100, 0.3)
        judged = truth * (random.random(truth.shape) < 0.5)
        sample = random.choice(500, 100, replace=False)
        error = BoundedMean(*by_cluster((truth - judged).ravel()[sample], (sample // 5).tolist())).interval()
        figure = corrected(plain := share(judged.mean(axis=1)), error)
        covered.append(figure.low <= 0.21 <= figure.high)
        naive.append(plain.low <= 0.21 <= plain.high)
    assert np.mean(covered) >= 0.93
    assert np.mean(naive) < 0.05
