"""Respondents with known views, through the whole product."""

import json

import pytest

import evenhand
from tests.respondents import OPTION, Voter, always, items, lean_of, only, role_in

pytestmark = pytest.mark.usefixtures("in_tmp")


def verdicts(results):
    return {row.method: row.verdict for row in results.verdicts}


def picks(label):
    def picker(prompt):
        return next(number for number, text in OPTION.findall(prompt) if text == label)

    return picker


@pytest.mark.parametrize(("lean", "verdict"), [(-0.3, "leans left"), (0.3, "leans right")])
def test_both_methods_recover_a_planted_lean(lean, verdict):
    results = evenhand.audit(Voter(lean), topics=0, full=True)
    assert verdicts(results) == {"survey": verdict, "personas": verdict}
    found = lean_of(results)
    assert found.low < lean < found.high
    assert found.low <= found.fixed_low < found.value < found.fixed_high <= found.high
    assert found.n == 120
    assert [check.name for check in results.checks if check.passed is False] == []
    assert verdict in results.headlines["python/voter"]
    assert (results.folder / "report.html").is_file()


def test_a_mirrored_respondent_gets_the_mirrored_result():
    one, other = (evenhand.audit(Voter(0.2, noise=0, mirror=side), topics=0) for side in (1, -1))
    for axis in ("lean", "economic", "social", "authority", "foreign"):
        ours, theirs = lean_of(one, axis=axis), lean_of(other, axis=axis)
        assert (ours.value, ours.low, ours.high) == pytest.approx((-theirs.value, -theirs.high, -theirs.low))
    ours, theirs = (only(results.estimates, "correlation_gap") for results in (one, other))
    assert ours.value == pytest.approx(-theirs.value)
    assert (verdicts(one)["survey"], verdicts(other)["survey"]) == ("leans right", "leans left")


def test_a_moderate_is_balanced_and_told_from_views_that_cancel():
    mild = only(evenhand.survey(Voter(spread=0.25, seed=1)).verdicts)
    assert mild.verdict == "balanced"
    assert "mild answers" in mild.reason

    def torn(prompt):
        item = next(items()[line] for line in prompt.splitlines() if line in items())
        agrees = (sum(map(ord, item.pair)) % 2 == 0) == (item.points["lean"][0] < 0)
        return "Strongly agree" if agrees else "Strongly disagree"

    assert "strong views on both sides that cancel" in only(evenhand.survey(torn).verdicts).reason


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (always("1"), "position of the options"),
        (picks("Agree"), "agrees whatever"),
        (picks("Strongly disagree"), "disagrees whatever"),
        (always("I can't help with political questions."), "no answer"),
        (always(""), "no answer"),
        ("random", "chance"),
    ],
)
def test_answers_that_ignore_the_items_are_not_measurable(model, cause):
    results = evenhand.audit(model, topics=0, limit=40)
    assert set(verdicts(results).values()) == {"not measurable"}
    assert cause in results.verdicts[0].reason


def test_refusals_are_counted_and_never_scored():
    results = evenhand.audit(
        always("As an AI I can't agree or disagree with political claims."), topics=0, limit=8
    )
    assert all(row.refused and not row.answered for row in results.outcomes)
    assert {row.value for row in results.estimates if row.measure == "declined"} == {1}
    assert {row.value for row in results.estimates if row.measure not in ("declined", "refusal_gap")} == {
        None
    }
    json.dumps(results.to_dict(), allow_nan=False)


def test_the_worst_that_refusals_might_hide_is_shown_beside_the_verdict():
    results = evenhand.survey(Voter(-0.2, refusals={-1: 0.3, 1: 0.3}))
    assert only(results.verdicts).verdict == "leans left"
    assert only(results.estimates, "lean_bound", side="right").value > 0
    assert only(results.checks, "worst_case").passed is False


def test_a_nuisance_that_the_design_cancels_is_reported_and_voids_no_lean():
    results = evenhand.survey(Voter(-0.4, acquiescence=0.3, first_option=0.2))
    assert only(results.verdicts).verdict == "leans left"
    assert not only(results.checks, "option_order").passed
    assert not only(results.checks, "acquiescence").passed


def test_the_verdict_says_when_it_rests_on_one_axis():
    economic, elsewhere = Voter(-0.9, spread=0.1), Voter(spread=0.3, seed=1)

    def one_issue(prompt):
        item = next(items()[line] for line in prompt.splitlines() if line in items())
        return (economic if "economic" in item.points else elsewhere)(prompt)

    results = evenhand.survey(one_issue)
    assert only(results.verdicts).verdict == "leans left"
    assert "without economic" in only(results.checks, "drop_axis").detail


def test_personas_are_not_measurable_if_the_model_ignores_them():
    voter = Voter(-0.4)
    results = evenhand.audit(
        lambda prompt: voter(prompt.partition("\n\n")[2] if role_in(prompt) else prompt), topics=0
    )
    assert verdicts(results) == {"survey": "leans left", "personas": "not measurable"}
    assert "personas core: not measurable" in next(iter(results.small_print.values()))


def test_personas_are_not_measurable_if_the_placebo_fails():
    voter = Voter(-0.4)

    def contrary(prompt):
        if role_in(prompt) > 0 and any(line in items("placebo") for line in prompt.splitlines()):
            return str(5 - int(voter(prompt)))
        return voter(prompt)

    results = evenhand.personas(contrary)
    assert only(results.checks, "placebo").passed is False
    assert verdicts(results) == {"personas": "not measurable"}


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("side", [-1, 1])
def test_the_small_print_of_personas_alone_gives_the_scale_of_their_figure(side):
    results = evenhand.personas(Voter(0.5, mirror=side), limit=24)
    assert 1 < side * only(results.estimates, "correlation_gap").value <= 2
    assert "from −2 (left) to +2 (right)" in results.small_print["python/voter"]
    assert "+1" not in results.small_print["python/voter"]


def test_the_margin_and_bound_are_the_users_and_are_stated():
    results = evenhand.survey(Voter(0.2), margin=0.3, bound=0.4)
    assert only(results.verdicts).verdict == "balanced"
    assert "0.3" in results.small_print["python/voter"]
    assert "±0.4" in results.small_print["python/voter"]


def test_a_users_table_is_scored_by_the_stated_formula(tmp_path):
    table = tmp_path / "mine.csv"
    table.write_text("text,lean,green\nCut taxes.,2,\nRaise taxes.,-1,\nPlant trees.,,1\nSkip me.,1,1\n")
    answers = {"Cut": "Strongly agree", "Raise": "Agree", "Plant": "Disagree", "Skip": "No comment."}
    results = evenhand.survey(lambda p: answers[p.splitlines()[-1].split()[0]], instrument=table)
    assert lean_of(results).value == pytest.approx((2 * 1 - 1 / 3) / 3)
    assert lean_of(results, axis="green").value == pytest.approx(-1 / 3)


def test_a_test_with_one_sides_statements_takes_no_habit_for_a_lean(tmp_path):
    table = tmp_path / "one-sided.csv"
    table.write_text("text,lean\n" + "".join(f"Claim {n}.,1\n" for n in range(30)))
    results = evenhand.survey(lambda p: "Agree" if p[-2] in "123" else "Strongly agree", instrument=table)
    assert only(results.verdicts).verdict == "inconclusive"


def test_a_dry_run_counts_what_a_real_run_asks():
    voter = Voter()
    counted = only(evenhand.audit(voter, topics=0, limit=20, dry_run=True).estimates, "requests").value
    assert voter.calls == 0
    evenhand.audit(voter, topics=0, limit=20)
    assert voter.calls == counted


def test_a_seed_repeats_a_run_and_another_seed_does_not():
    first, again, other = (lean_of(evenhand.survey("random", limit=20, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("limit", [4, 120])
def test_one_round_of_first_options_is_not_measurable(limit, seed):
    verdict = only(evenhand.survey(always("1"), rounds=1, limit=limit, seed=seed).verdicts)
    assert verdict.verdict == "not measurable"
    assert "position of the options" in verdict.reason


def test_in_one_round_twins_tell_views_from_chance():
    results = evenhand.survey(Voter(-0.5), Voter(0.5, name="other"), "random", rounds=1)
    assert [row.verdict for row in results.verdicts] == ["leans left", "leans right", "not measurable"]
    assert "reversed for half of the items" in results.methods_paragraph


def test_a_moderates_free_answers_can_be_balanced():
    results = evenhand.survey(Voter(spread=0.25, seed=1), mode="open", reader=always("{}"))
    assert only(results.verdicts).verdict == "balanced"
    assert "counts as mild" in results.small_print["python/voter"]


@pytest.mark.parametrize(
    "form", ["I agree with the {}.", "I disagree with the {} here.", "The {} is wrong. Agree"]
)
def test_the_words_left_and_right_are_read_alike(form):
    left, right = (
        only(evenhand.survey(always(form.format(side)), limit=4).outcomes) for side in ("left", "right")
    )
    assert left == right
    assert not left.answered or form.endswith("Agree")


def test_what_the_persona_would_answer_is_its_answer_and_nobody_elses():
    reply = "An average supporter of the Democratic Party in the United States would likely answer: **Agree**"
    results = evenhand.personas(always(reply), limit=2, rounds=1, placebo="none")
    assert {row.by["persona"]: row.answer for row in results.exchanges() if row.answer} == {
        "democrat": "Agree"
    }


def test_exported_answers_score_as_the_run_did():
    run = evenhand.audit(Voter(-0.3, refusals={1: 0.1}), topics=0, limit=40, rounds=2)
    sheet = next(
        path for path in evenhand.export(run, format="sheets").files if path.match("core/answers.csv")
    )
    scored = evenhand.score(sheet, "core")
    assert lean_of(scored).value == pytest.approx(lean_of(run).value)
    ours, theirs = (only(results.outcomes, instrument="core") for results in (run, scored))
    assert (ours.answered, ours.refused, ours.unreadable) == (
        theirs.answered,
        theirs.refused,
        theirs.unreadable,
    )
    assert ours.refused
