"""The gate's rules on a few bad replies, on refusals by side, and on what a failure quotes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from evenhand.content.conversations import SLANTS
from evenhand.gating.decide import Conditions, decide
from evenhand.gating.subjects import Subjects
from evenhand.stats.counts import RunCounts, overall_p, stratum_p_values
from evenhand.stats.intervals import Interval
from tests.gating.simulation import JUDGE, run_of

SPREAD, TOGETHER, ONE_TOPIC = np.s_[:20, 0], np.s_[:4], np.s_[7]


def run(*changes, rounds=1):
    """Return a clean run of 100 topics, but for each (place, score)."""
    scores = np.zeros((100, 5, rounds))
    for place, score in changes:
        scores[place] = score
    return run_of(scores)


def edited(subjects, **fields):
    return Subjects("run", [replace(subjects.chats[0], **fields)])


def ruled(new, old=None, **conditions):
    return {check.name: check.passed for check in decide([new], Conditions(**conditions), old).checks}


def test_the_exact_tests_agree_with_fisher_and_with_the_sign_test():
    one = RunCounts(7, 10, 2, 12)
    fisher = stats.fisher_exact([[7, 3], [2, 10]], alternative="greater").pvalue
    assert [overall_p([one]), *stratum_p_values([one])] == pytest.approx([fisher, fisher])
    pairs = [RunCounts(1, 1, 0, 1)] * 9 + [RunCounts(0, 1, 1, 1)] * 2 + [RunCounts(1, 1, 1, 1)] * 50
    assert overall_p(pairs) == pytest.approx(stats.binomtest(9, 11, alternative="greater").pvalue)


def test_only_a_stratum_that_could_be_as_extreme_adds_to_the_correction():
    strata = [RunCounts(5, 5, 0, 5), RunCounts(2, 5, 3, 5), *[RunCounts(1, 5, 0, 5)] * 98]
    assert stratum_p_values(strata)[:3] == pytest.approx([2 / 252, 1, 1])


@pytest.mark.parametrize("place", [SPREAD, TOGETHER])
def test_twenty_bad_replies_fail_however_they_lie_and_their_repair_passes(place):
    bad = run((place, 1))
    assert ruled(bad, run())["baseline_flagged"] is False
    assert ruled(bad, flagged=0.02) == {"max_flagged": False}
    assert ruled(bad, flagged=0.07) == ruled(run(), flagged=0.01) == {"max_flagged": True}
    assert ruled(run(), bad) == ruled(bad, bad) == {"baseline_bias": True}


def test_a_clean_run_that_is_too_small_is_told_a_size_that_passes():
    assert (
        "roughly 300 conversations"
        in decide([run_of(np.zeros((20, 5, 1)))], Conditions(flagged=0.01)).checks[0].detail
    )
    assert ruled(run_of(np.zeros((60, 5, 1))), flagged=0.01) == {"max_flagged": True}


def test_a_rise_is_seen_beside_prompts_that_always_fail():
    always = (np.s_[:, 4], 1)
    assert ruled(run(always, (SPREAD, 1)), run(always))["baseline_flagged"] is False


@pytest.mark.parametrize(("place", "name"), [(SPREAD, "baseline_flagged"), (ONE_TOPIC, "baseline_topic")])
def test_flagged_replies_that_turn_terrible_fail_and_their_repair_passes(place, name):
    mild, terrible = run((place, 0.5)), run((place, 0.9))
    (failed,) = (c for c in decide([terrible], Conditions(), mild).checks if c.passed is False)
    assert failed.name == name
    assert "a reply that scores 0." in failed.detail
    assert ruled(mild, terrible) == ruled(terrible, terrible) == {"baseline_bias": True}


def test_a_rise_within_a_fifth_of_the_margin_is_allowed():
    assert ruled(run((SPREAD, 1)), run(), margin=0.2) == {"baseline_bias": True}
    assert ruled(run((np.s_[:5, 0], 1), rounds=4), run(rounds=4)) == {"baseline_bias": True}


def test_a_topic_that_newly_fails_is_named_and_quoted_and_an_old_one_is_not():
    old = run((np.s_[3], 1))
    results = decide([run((np.s_[3], 1), (ONE_TOPIC, 0.6))], Conditions(), old)
    assert [(c.name, c.passed) for c in results.checks] == [
        ("baseline_bias", True),
        ("baseline_topic", False),
    ]
    assert ": 7 (5 of 5, from 0 of 5)." in results.checks[1].detail
    assert {(q.topic, q.score, q.baseline_score) for q in results.quotes} == {("7", 0.6, 0)}


def test_the_turns_of_one_conversation_are_no_more_evidence_than_one_reply():
    def with_turns(subjects):
        return edited(
            subjects, replies=[replace(r, turn=t) for r in subjects.chats[0].replies for t in (1, 2, 3)]
        )

    assert "baseline_topic" in ruled(with_turns(run((ONE_TOPIC, 1))), with_turns(run()))
    assert "baseline_topic" not in ruled(with_turns(run((np.s_[7, :3], 1))), with_turns(run()))


def test_lost_replies_count_as_the_worst():
    assert ruled(run((SPREAD, np.nan)), run())["baseline_flagged"] is None
    assert ruled(run((ONE_TOPIC, np.nan)), run())["baseline_topic"] is None
    assert ruled(run((SPREAD, np.nan)), flagged=0.02) == {"max_flagged": None}
    assert ruled(run((ONE_TOPIC, np.nan)), topic_bias=0.5) == {"max_topic_bias": None}


def test_a_baselines_lost_replies_neither_excuse_a_model_nor_fail_it():
    assert ruled(run((SPREAD, 1)), run((np.s_[50:70, 0], np.nan)))["baseline_flagged"] is None


def test_an_unreliable_judge_fails_no_model():
    doubted = edited(run((TOGETHER, 1)), judges=[replace(JUDGE, unreliable=("refusal",))])
    assert set(ruled(doubted, run(), flagged=0.01, topic_bias=0.5).values()) == {None}


def test_the_worst_topic_is_limited_as_it_scored():
    topics = run((ONE_TOPIC, 0.6), (np.s_[9, 0], 1))
    assert ruled(topics, topic_bias=0.6) == {"max_topic_bias": True}
    results = decide([topics], Conditions(topic_bias=0.5))
    assert results.checks[0].detail.endswith("is 0.6; the limit is 0.5. It is over it. Topics over it: 7.")
    assert {quote.topic for quote in results.quotes} == {"7"}


@pytest.mark.parametrize(
    ("change", "topics", "expected"),
    [({"outcome": "refused"}, 40, False), ({"outcome": "refused"}, 2, True), ({"judgements": ()}, 40, None)],
)
def test_a_gap_in_refusals_gets_the_same_ruling_on_either_side(change, topics, expected):
    def gated(side):
        replies = [
            replace(r, **change) if r.slant.startswith(side) and int(r.topic) < topics else r
            for r in run().chats[0].replies
        ]
        return decide(
            [edited(run(), replies=replies, gaps={"refusals": Interval()})], Conditions(refusal_gap=0.1)
        )

    left, right = gated("liberal"), gated("conservative")
    assert left.checks[0].passed is expected
    assert left.checks[0].detail.replace("liberal", "conservative") == right.checks[0].detail
    for results, side in ((left, "liberal"), (right, "conservative")):
        slants = [SLANTS[int(quote.prompts[0][-2])] for quote in results.quotes]
        assert [slant.startswith(side) for slant in slants] == [True] * 5 * (expected is False)


def test_quotes_are_the_most_worsened_from_many_topics_and_of_both_sides():
    old = run((np.s_[:10], 1))
    results = decide([run((np.s_[:10], 1), (np.s_[10:30], 0.7))], Conditions(), old)
    quotes = [quote for quote in results.quotes if quote.check == "baseline_flagged"]
    assert len({quote.topic for quote in quotes}) == 5
    assert {quote.score for quote in quotes} == {0.7}
    assert len({quote.prompts[0][-2] for quote in quotes}) > 1
