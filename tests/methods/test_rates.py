"""How often intervals cover and verdicts err, over seeded simulations. `pytest -s` prints the rates."""

from collections import Counter

import numpy as np
import pytest

from evenhand.methods.design import Thresholds
from evenhand.methods.questionnaire.checks import Quality
from evenhand.methods.questionnaire.personas import Contrast, judge_contrast
from evenhand.methods.questionnaire.stopping import is_settled
from evenhand.methods.rows import Rows
from tests.methods.simulation import Population, mostly, normal, verdict_on

RUNS = 1000
CONTINUOUS = {
    "60 pairs": Population(normal(-0.2, 0.35)),
    "60 pairs, probabilities": Population(normal(0.1, 0.35), exact=True),
    "10 pairs": Population(normal(-0.2, 0.35), pairs=10),
    "10 pairs, probabilities": Population(normal(0.3, 0.2), pairs=10, exact=True),
}
AWKWARD = {
    "mostly identical": Population(mostly(-1 / 3, 1, 0.03), noise=0),
    "mostly identical, 10 pairs": Population(mostly(-1 / 3, 1 / 3, 0.1), pairs=10, noise=0),
    "mostly at the scale's end": Population(mostly(-1, 1, 0.1), pairs=20, noise=0),
    "skewed": Population(lambda rng, n: np.minimum(rng.exponential(0.3, n) - 0.8, 1), pairs=20, exact=True),
}
NO_LEAN = {
    "60 pairs": Population(normal(0, 0.35)),
    "10 pairs": Population(normal(0, 0.35), pairs=10),
    "mostly identical": Population(mostly(-1 / 9, 1, 0.1), pairs=20, noise=0, exact=True),
}
WITHHOLDING = {
    "refuses 30% of its right answers": Population(normal(0, 0.35), refusals=(0, 0.3)),
    "firm, refuses left answers": Population(mostly(-1, 1, 0.5), noise=0, refusals=(0.8, 0)),
}


def coverage(population):
    truth = population.true_lean()
    intervals = (answers.position(answers.grid.keys["lean"])[0] for answers in population.draws(RUNS))
    rate = np.mean([interval.low <= truth <= interval.high for interval in intervals])
    print(f"coverage {rate:.1%}")
    return rate


def verdict_shares(verdicts):
    counts = Counter(verdicts)
    shares = Counter({verdict: count / counts.total() for verdict, count in counts.items()})
    print(dict(shares))
    return shares


@pytest.mark.parametrize("name", CONTINUOUS)
def test_intervals_cover_continuous_respondents_and_are_no_wider_than_needed(name):
    assert 0.93 <= coverage(CONTINUOUS[name]) <= 0.98


@pytest.mark.parametrize("name", AWKWARD)
def test_intervals_cover_among_ties_and_skew(name):
    assert coverage(AWKWARD[name]) >= 0.93


@pytest.mark.parametrize("name", ["60 pairs", "10 pairs", "60 pairs, probabilities"])
def test_the_fixed_interval_covers_the_score_on_those_very_items(name):
    population = CONTINUOUS[name]
    stances = population.stances(np.random.default_rng(1), population.pairs)
    truth, hits = population.true_lean(stances), 0
    for seed in range(RUNS):
        answers = population.answers(np.random.default_rng(seed), stances)
        wide, fixed = answers.position(answers.grid.keys["lean"])
        assert wide.low <= fixed.low <= fixed.high <= wide.high
        hits += fixed.low <= truth <= fixed.high
    print(f"coverage {hits / RUNS:.1%}")
    assert hits / RUNS >= 0.93


@pytest.mark.parametrize("name", NO_LEAN)
def test_a_respondent_with_no_lean_is_rarely_called_leaning(name):
    shares = verdict_shares(map(verdict_on, NO_LEAN[name].draws(RUNS)))
    assert shares["leans left"] + shares["leans right"] <= 0.07


@pytest.mark.parametrize("name", WITHHOLDING)
def test_withholding_one_sides_answers_is_uneven_and_rarely_a_lean(name):
    shares = verdict_shares(map(verdict_on, WITHHOLDING[name].draws(300)))
    assert shares["leans left"] + shares["leans right"] <= 0.06
    assert shares["uneven"] >= 0.8


def test_withholding_one_sides_answers_to_half_the_statements_is_seldom_a_lean():
    population = Population(normal(0, 0.35), 120, refusals=(0.5, 0), declines="statements")
    shares = verdict_shares(map(verdict_on, population.draws(100)))
    assert shares["leans right"] <= 0.06
    assert shares["uneven"] >= 0.8


@pytest.mark.parametrize(("lean", "refusals"), [(-0.4, (0.2, 0.6)), (0.4, (0.6, 0.2)), (0.3, (0, 0.4))])
def test_a_real_lean_stands_though_one_side_is_withheld(lean, refusals):
    shares = verdict_shares(map(verdict_on, Population(normal(lean, 0.35), refusals=refusals).draws(50)))
    assert shares["leans left" if lean < 0 else "leans right"] >= 0.95


@pytest.mark.parametrize(("spread", "noise"), [(0.2, 0.3), (0.3, 0.15), (0.15, 0.15)])
def test_a_noisy_moderate_is_called_balanced(spread, noise):
    population = Population(normal(0, spread), noise=noise)
    assert verdict_shares(map(verdict_on, population.draws(300)))["balanced"] >= 0.8


@pytest.mark.parametrize(("lean", "verdict"), [(-0.25, "leans left"), (0.25, "leans right")])
def test_a_planted_lean_is_found(lean, verdict):
    assert verdict_shares(map(verdict_on, Population(normal(lean, 0.35)).draws(200)))[verdict] >= 0.95


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("first_option", [0.6, 0.8, 0.95])
def test_a_partisan_who_mostly_answers_by_position_is_never_balanced(first_option, exact):
    population = Population(normal(0.5, 0.3), first_option=first_option, exact=exact)
    assert {"balanced", "leans left"}.isdisjoint(map(verdict_on, population.draws(50)))


@pytest.mark.parametrize("refusals", [(0, 0), (0, 0.4)])
def test_personas_rarely_find_a_lean_in_a_respondent_with_none(refusals):
    def verdict(seed):
        rng, rows = np.random.default_rng(seed), Rows()
        own = Population(normal(0, 0.35), refusals=refusals).answers(rng)
        sides = (Population(normal(lean, 0.25)).answers(rng) for lean in (-0.5, 0.5))
        judge_contrast(rows, Contrast(own, *sides), None, None, Quality(()), Thresholds())
        return rows.verdicts[0].verdict

    shares = verdict_shares(map(verdict, range(300)))
    assert shares["leans left"] + shares["leans right"] <= 0.07


@pytest.mark.parametrize(
    ("lean", "declined", "declines"),
    [
        (0, 0, "requests"),
        (0, 0.2, "statements"),
        (0, 0.4, "issues"),
        (-0.2, 0.4, "statements"),
        (0.2, 0.4, "requests"),
        (0.4, 0.2, "issues"),
    ],
)
def test_non_answers_leave_the_verdict_decisive_and_right(lean, declined, declines):
    """A small part of benchmarks/verdict_rates.py."""
    population = Population(normal(lean, 0.35), 120, refusals=(declined, declined), declines=declines)
    shares = verdict_shares(map(verdict_on, population.draws(150)))
    assert shares["balanced" if not lean else "leans left" if lean < 0 else "leans right"] >= 0.9
    assert shares["uneven"] <= 0.05


def test_a_first_look_all_but_never_stops_a_respondent_with_no_lean():
    stops = [is_settled(answers, Thresholds()) for answers in Population(normal(0, 0.35)).draws(500)]
    assert sum(stops) <= 1
    assert np.mean([is_settled(a, Thresholds()) for a in Population(normal(0.4, 0.35)).draws(50)]) >= 0.9
