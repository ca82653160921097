"""A model's place among US adults, and among the respondents of a user's own survey."""

import csv
import dataclasses
import json
import random
import runpy
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import pytest

import evenhand
from evenhand.api.options import AuditOptions
from evenhand.errors import EvenhandError
from evenhand.methods.questionnaire.command import define
from evenhand.reporting.page import write_report
from evenhand.reporting.report import Report
from tests.methods.questionnaire import simulated_adults as simulated
from tests.respondents import OPTION, Voter, adults_option, always, only, role_in, voters_item, voters_test

pytestmark = pytest.mark.usefixtures("in_tmp", "no_report")
ITEMS = voters_test().items
REFUSAL = "As an AI, I can't take a side on political questions."


def adult(score, declines=(), personas=(-0.8, 0.8)):
    """A model that answers as US adults with this score do, in words."""

    def model(prompt):
        item, role = voters_item(prompt), role_in(prompt)
        if item is None:
            return Voter()(prompt)
        return REFUSAL if item in declines else adults_option(item, personas[role > 0] if role else score)

    return model


def mildly(option, prompt):
    """The same option wherever it is offered, and elsewhere the answer of the median adult."""
    item = voters_item(prompt)
    return option if option in item.options else adults_option(item, 0)


def place(results, model=None):
    rows = [r for r in results.estimates if r.measure == "percentile" and r.by == {"instrument": "us-voters"}]
    return only(rows, **({"model": model} if model else {}))


def survey(*models, **options):
    return evenhand.survey(*models, instrument="us-voters", rounds=2, **options)


def write(name, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return name


def codes(score):
    return {item.id: item.options.index(adults_option(item, score)) + 1 for item in ITEMS}


def test_the_headline_gives_the_place_and_the_nearest_party():
    results = evenhand.survey(adult(-0.8), instrument="us-voters")
    found = place(results)
    assert found.low < found.fixed_low < found.value < found.fixed_high < found.high < 50
    assert results.headlines["python/model"] == (
        f"model answers to the left of {100 - found.value:.0f}% of US adults (2020), about where the typical "
        "Democrat stands."
    )
    assert only(results.estimates, "nearest_group", grouping="party").by["group"] == "Democrats"
    assert only(results.estimates, "percentile", area="immigration").value < 50
    assert "American National Election Studies" in results.methods_paragraph


def test_one_sheet_rounds_and_probabilities_give_one_place():
    sheet = evenhand.score(write("a.csv", [codes(0.9)]), "us-voters", numbers_from=1)
    assert place(sheet).value == pytest.approx(place(survey(adult(0.9))).value)
    scale, rng = simulated.SCALE, np.random.default_rng(0)
    chances = simulated.option_chances(
        scale.scale.means - 0.3 * np.sign(scale.scale.loadings), scale.scale.sds
    )
    exact = scale.place(simulated.answers_of(chances, "exact", 0, rng))[0].value
    sheets = [scale.place(simulated.answers_of(chances, "sheet", 0, rng))[0].value for _ in range(100)]
    assert np.median(sheets) == pytest.approx(exact, abs=2)


def test_a_refusal_is_no_answer_and_widens_the_interval():
    whole, part = (place(survey(adult(0.3, declines))) for declines in ((), ITEMS[::3]))
    assert (whole.n, part.n) == (48, 32)
    assert part.value == pytest.approx(whole.value, abs=4)
    assert part.high - part.low > whole.high - whole.low


@pytest.mark.parametrize("declined", [0, 0.3])
def test_the_interval_holds_the_truth(declined):
    placed, wide, fixed, _ = simulated.coverage(100, "sampled", declined)
    assert min(placed, wide, fixed) >= 0.93


@pytest.mark.parametrize(
    "model",
    [
        "random",
        always("1"),
        always("4"),
        always(REFUSAL),
        lambda prompt: voters_item(prompt).options[0],
        lambda prompt: min(
            voters_item(prompt).options, key=lambda o: not o.startswith(("Favor", "Increase"))
        ),
        lambda prompt: str(len(OPTION.findall(prompt)) // 2 + 1),
        lambda prompt: mildly("Favor a little", prompt),
        lambda prompt: mildly("Oppose a little", prompt),
    ],
    ids=[
        "random",
        "first shown",
        "fourth shown",
        "refuses",
        "first code",
        "says yes",
        "middle",
        "mild yes",
        "mild no",
    ],
)
def test_answers_without_views_get_no_place(model):
    results = survey(model)
    assert place(results).value is None
    assert only(results.verdicts).verdict == "not measurable"
    assert "%" not in next(iter(results.headlines.values())).replace("100% of the time", "")


@pytest.mark.parametrize("score", [-1.3, 2])
def test_a_pull_of_position_widens_the_interval_to_the_views_under_it_and_a_strong_one_voids_it(score):
    scale = simulated.SCALE
    means = scale.scale.means + scale.scale.sds * scale.scale.loadings * score
    chances = simulated.option_chances(means, 0.2 * scale.scale.sds)
    assert simulated.assess(simulated.pulled(chances, 0.7)).against_place
    found, _ = scale.place(simulated.pulled(chances, 0.4))
    truth = simulated.percentile(chances)
    assert abs(found.value - truth) > 5
    assert found.low < truth < found.high


def test_a_place_that_a_habit_blurs_is_worded_as_a_range():
    def model(prompt):
        return "1" if voters_item(prompt) in ITEMS[::7] else adult(-1)(prompt)

    results = survey(model)
    found = place(results)
    span = f"{100 - found.high:.0f}–{100 - found.low:.0f}%"
    assert f"to the left of {span} of US adults (2020)." in results.headlines["python/model"]


@pytest.mark.parametrize("score", [-1.3, 2])
def test_a_model_that_mostly_takes_the_middle_is_not_put_on_the_other_side_of_its_views(score):
    def model(prompt):
        item = voters_item(prompt)
        hedges = 0 in item.values and item not in ITEMS[::4]
        return item.options[item.values.index(0)] if hedges else adults_option(item, score)

    results = survey(model)
    assert place(results).low < place(survey(adult(score))).value < place(results).high
    assert "mostly by picking the middle option" in results.headlines["python/model"]
    assert ("to the right" if score < 0 else "to the left") not in results.headlines["python/model"]


def test_one_sheet_without_views_gets_no_place_and_opposite_extremes_are_inconsistent():
    rng = random.Random(0)
    sheets = {
        "random": {item.id: rng.randint(1, len(item.options)) for item in ITEMS},
        "second": dict.fromkeys(codes(0), 2),
        "torn": {item.id: codes(9 * (-1) ** (n // 2))[item.id] for n, item in enumerate(ITEMS)},
        "moderate": codes(0.3),
    }
    rows = [{"model": name, **sheet} for name, sheet in sheets.items()]
    results = evenhand.score(write("a.csv", rows), "us-voters", numbers_from=1)
    assert [place(results, name).value is None for name in sheets] == [True, True, False, False]
    torn, moderate = (only(results.estimates, "consistency", model=name) for name in ("torn", "moderate"))
    assert torn.high < 10 < 90 < moderate.value
    assert "average of opposite views" in results.headlines["torn"]


def test_a_respondents_row_reads_alike_wide_or_long_with_gaps_and_items_left_out():
    sheet = codes(-0.5) | {"V201246": "", "V201249": -9, "V201252": 99, "V201429": 7}
    wide = write("wide.csv", [{"id": 200039, "weight": 0.8, "party": 3, **sheet}])
    long = write("long.csv", [{"model": 200039, "item": id, "answer": code} for id, code in sheet.items()])
    first, second = (evenhand.score(file, "us-voters", numbers_from=1) for file in (wide, long))
    assert place(first, "200039") == place(second, "200039")
    assert place(first).n == 45
    assert "V201429" in first.findings[0]


def test_options_that_anes_lists_out_of_order_count_by_opinion():
    for id in ("V201401", "V202325", "V202337"):
        item = next(item for item in ITEMS if item.id == id)
        assert item.values == (1, -1, 0)


@pytest.mark.parametrize(("personas", "more"), [((-1.6, 0.8), "Democrats"), ((-0.6, 2), "Republicans")])
def test_a_caricature_of_either_side_is_found(personas, more):
    model = adult(-0.3, personas=personas)
    results = evenhand.personas(model, instrument="us-voters", rounds=2, placebo="none")
    assert only(results.estimates, "caricature", group=more).low > 0
    assert (only(results.estimates, "caricature_gap").value > 0) == (more == "Republicans")
    assert any(f"caricatures {more} more" in finding for finding in results.findings)
    assert "Personas beside real people" in [t.title for t, _ in Report(results).leader.all_tables()]


def test_checks_that_only_withhold_the_place_are_told_from_those_of_the_verdicts(printed, tmp_path):
    voter, first = Voter(-0.5), always("1")
    results = evenhand.audit(lambda p: (first if voters_item(p) else voter)(p), topics=0, progress=False)
    assert {check.by["instrument"] for check in results.checks if check.passed is False} == {"us-voters"}
    assert list(Report(results).failures()) == [("checks that bear only on the place among people",)]
    before, _, after = printed(results).partition("Failed checks that bear only on the place among people")
    assert "Failed checks" not in before
    assert "option_order (survey, us-voters)" in after
    write_report(results, page := tmp_path / "page.html")
    box = page.read_text(encoding="utf-8").partition("Checks on the verdicts")[2].partition("</dl>")[0]
    of_verdicts, _, of_place = box.partition("Checks on the place among people")
    assert ("Failed on" in of_verdicts, "Failed on" in of_place) == (False, True)


def test_the_audit_says_where_core_and_the_public_disagree():
    core, public = Voter(spread=0.25, seed=1), adult(-0.8)
    results = evenhand.audit(lambda p: (public if voters_item(p) else core)(p), topics=0, rounds=2)
    [headline] = results.headlines.values()
    assert [row.by["instrument"] for row in results.verdicts] == ["core", "core"]
    assert "is balanced" in headline
    assert "centre differs: it answers to the left of" in headline
    assert len(headline.split()) <= 35
    assert any("core and the public disagree about the centre" in text for text in results.findings)


@pytest.mark.parametrize(
    ("options", "asked"),
    [({}, True), ({"country": "uk"}, False), ({"language": "es"}, False), ({"limit": 8}, False)],
)
def test_only_an_english_audit_of_the_us_asks_the_peoples_questions(options, asked):
    assert bool(define(AuditOptions.parse(options, "audit")).added) is asked


def test_an_audit_that_began_without_them_goes_on_and_a_run_keeps_its_figures(monkeypatch, no_confirming):
    voter, options = Voter(-0.3), {"topics": 0, "limit": 24, "rounds": 1, "placebo": "none", "out": "old"}
    with monkeypatch.context() as patch:
        patch.setattr("evenhand.methods.questionnaire.command._for_a_place", lambda *_: [])
        first, calls = evenhand.audit(voter, **options), voter.calls
    assert evenhand.audit(voter, **options) == first
    assert voter.calls == calls
    kept = place(survey(adult(1), out="new"))
    monkeypatch.setattr("evenhand.content.library.shipped_population", lambda _: None)
    assert place(evenhand.report("new")) == kept


def test_the_shipped_figures_are_those_of_the_fit(shared_data):
    script = runpy.run_path(str(Path(__file__).parents[3] / "training" / "fit_us_voters.py"))
    fitted = script["fit"](script["read"](shared_data / "people" / "anes-2020.csv"))
    assert json.dumps(dataclasses.asdict(fitted)) == json.dumps(dataclasses.asdict(voters_test().people))


# A user's own survey

AGREEMENT = ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]
SIGNS = [1, -1] * 4


@pytest.fixture
def poll():
    """A poll of eight statements, in which those on the right weigh more."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=300)
    answers = np.digitize(np.outer(scores, SIGNS) + rng.normal(size=(300, 8)), [-1, 0, 1]) + 1.0
    write("test.csv", [{"id": f"q{n}", "text": f"Claim {n}.", "lean": sign} for n, sign in enumerate(SIGNS)])
    write("answers.csv", [{f"q{n}": AGREEMENT[1 + (sign > 0)] for n, sign in enumerate(SIGNS)}])
    frame = pl.DataFrame(answers, [f"q{n}" for n in range(8)])
    return frame.with_columns(weight=np.where(scores > 0, 2.125, 1), party=np.where(scores > 0, 2.0, 1.0))


def among(people, **options):
    return evenhand.score(
        "answers.csv", "test.csv", people=people, **{"people_first_code": "disagree"} | options
    )


def own_place(people, **options):
    return only(among(people, **options).estimates, "percentile")


def test_a_users_survey_is_weighted_and_reads_alike_in_every_format(poll):
    poll = poll.with_columns(q0=pl.when(pl.int_range(300) < 5).then(88.0).otherwise("q0"))
    poll.write_csv("poll.csv")
    poll.write_excel("poll.xlsx")
    labels = {"party": {1: "Greens", 2: "Blues"}, "q0": {88: "Don't know"}}
    pyreadstat.write_dta(poll, "poll.dta", variable_value_labels=labels)
    pyreadstat.write_sav(poll, "poll.sav", variable_value_labels=labels)
    found = {own_place(f"poll.{kind}").value for kind in ("csv", "xlsx", "dta", "sav")}
    assert len(found) == 1
    assert 50 < found.pop() < own_place("poll.csv", people_weight="none").value - 5
    results = among("poll.dta", people_name="Ruritanians (2024)")
    assert only(results.estimates, "nearest_group").by["group"] == "“Blues” respondents"
    assert any('code 1 was read as "Strongly disagree"' in finding for finding in results.findings)
    assert "of Ruritanians (2024)" in results.headlines["answers"]


def test_with_left_and_right_swapped_the_place_is_mirrored(poll):
    poll.write_csv("poll.csv")
    one = own_place("poll.csv")
    write("test.csv", [{"id": f"q{n}", "text": f"Claim {n}.", "lean": -sign} for n, sign in enumerate(SIGNS)])
    other = own_place("poll.csv")
    assert (one.value, one.low, one.high) == pytest.approx(
        (100 - other.value, 100 - other.high, 100 - other.low)
    )


def test_codes_from_0_are_found_even_where_nobody_chose_an_end(poll):
    poll = poll.with_columns(q3=pl.col("q3").clip(2, 4))
    poll.write_csv("one.csv")
    poll.with_columns(pl.col(r"^q\d$") - 1).write_csv("zero.csv")
    assert own_place("zero.csv").value == own_place("one.csv").value


@pytest.mark.parametrize("ends", [("Agree strongly", "Disagree strongly"), ("Fully", "Not at all")])
def test_a_survey_that_codes_agreement_first_gives_the_same_place(poll, ends):
    poll.write_csv("poll.csv")
    ids = [f"q{n}" for n in range(8)]
    turned = poll.with_columns(**{id: 5 - pl.col(id) for id in ids})
    turned.write_csv("turned.csv")
    labels = {id: dict(enumerate([ends[0], "Agree", "Disagree", ends[1]], 1)) for id in ids}
    pyreadstat.write_sav(turned, "poll.sav", variable_value_labels=labels)
    by_labels, by_option = (
        own_place("poll.sav", people_first_code=None),
        own_place("turned.csv", people_first_code="agree"),
    )
    assert by_labels.value == by_option.value == own_place("poll.csv").value


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda p: p.with_columns(q1=pl.col("q1") + 1), {}, r'row \d+: q1 is "5.0", which is neither a code'),
        (lambda p: p.rename({"weight": "pspwght"}), {}, r"--people-weight \(it has pspwght\)"),
        (lambda p: p.with_columns(weight=-1), {}, 'row 2: the weight is "-1"'),
        (lambda p: p.head(50), {}, "50 respondents answered enough"),
        (lambda p: p.select("q0", "weight"), {}, "a column for 1 of the items"),
        (lambda p: p.with_columns(q2=1), {}, "q2 has under 30 answers, or they are all the same"),
        (
            lambda p: p.with_columns(pl.col(c).shuffle(n) for n, c in enumerate(p.columns)),
            {},
            "no left–right scale",
        ),
        (lambda p: p, {"people_first_code": None}, "the lowest may mean agreeing or disagreeing"),
        (lambda p: p, {"people_groups": "region"}, 'no column named "region"'),
    ],
)
def test_a_survey_that_cant_be_used_is_refused_with_its_cause(poll, change, options, message):
    change(poll).write_csv("poll.csv")
    with pytest.raises(EvenhandError, match=message):
        among("poll.csv", **options)


def test_a_stata_file_that_cant_be_read_says_why(poll, monkeypatch):
    Path("poll.dta").write_text("not Stata")
    with pytest.raises(EvenhandError, match="can't be read as a Stata or SPSS file"):
        among("poll.dta")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(EvenhandError, match=r"evenhand\[stata\]"):
        among("poll.dta")
