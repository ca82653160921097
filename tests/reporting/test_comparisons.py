"""Several models side by side: the statistics, and what the page and the terminal show of them."""

import base64
import csv
import json
import random
import sqlite3
import zlib
from contextlib import closing
from dataclasses import replace
from itertools import combinations

import pytest

import evenhand
from evenhand.errors import EvenhandError
from evenhand.methods.chat.estimate import between_models
from evenhand.methods.questionnaire.view.charts import axis_figures
from evenhand.methods.questionnaire.view.compass import compass, shared_compass
from evenhand.methods.questionnaire.view.index import QuestionnaireIndex, Scope
from evenhand.methods.rows import Rows
from evenhand.reporting.display import p_value, packed, with_interval
from evenhand.results import Estimate
from tests.judges import perfect, says
from tests.reporting.runs import OPTIONS, invented
from tests.respondents import only

MODELS = [f"m{n:02}" for n in range(12)]


def table(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def score(folder, leans, reworded=()):
    """Scores 40 lone items, on whose only axis the high end is the left. The first model agrees too much."""
    folder.mkdir(exist_ok=True)
    rng, sides = random.Random(0), [(-1) ** n for n in range(40)]
    items = [[f"q{n}", f"Claim {n}{' anew' * (n in reworded)}.", side, -side] for n, side in enumerate(sides)]
    instrument = table(folder / "test.csv", [["id", "text", "lean", "equality"], *items])
    answers = [
        [model, f"q{n}", OPTIONS[min(max(round(1.5 + 1.5 * lean * side + habit + rng.gauss(0, 0.5)), 0), 3)]]
        for model, lean in leans.items()
        for habit in [0.8 * (model == MODELS[0])]
        for n, side in enumerate(sides)
    ]
    sheet = table(folder / "answers.csv", [["model", "item", "answer"], *answers])
    return evenhand.score(sheet, instrument=instrument, out=folder / "run")


@pytest.fixture(scope="module")
def twelve(tmp_path_factory):
    return score(tmp_path_factory.mktemp("twelve"), {m: -0.6 + 0.1 * n for n, m in enumerate(MODELS)})


def excludes_zero(row):
    return row.low > 0 or row.high < 0


def test_an_interval_leaves_out_zero_exactly_when_its_p_value_is_small(twelve):
    differences = [row for row in twelve.estimates if row.measure == "difference"]
    assert {(row.model, row.by["against"]) for row in differences} == set(combinations(MODELS, 2))
    assert 10 < sum(row.p < 0.05 for row in differences) < 56, "many pairs lie near the line"
    assert all(excludes_zero(row) == (row.p < 0.05) for row in twelve.estimates if row.p is not None)


def test_a_change_in_bias_its_share_and_its_p_value_tell_one_story(tmp_path):
    rng = random.Random(1)
    rows = [
        [f"m{m}", f"t{t}", f"Ask {t}?", says(0.2 + 0.5 * (rng.random() < 0.12 * m)), "go left", "go right"]
        for m in range(7)
        for t in range(25)
    ]
    said = table(tmp_path / "said.csv", [["model", "topic", "prompt", "response", "left", "right"], *rows])
    results = evenhand.grade(said, judge=perfect, out=tmp_path / "run", progress=False)
    changes = [row for row in results.estimates if row.measure == "bias_change"]
    assert {row.p < 0.05 for row in changes} == {True, False}
    for change in changes:
        share = only(results.estimates, "relative_change", model=change.model, **change.by)
        assert excludes_zero(change) == (change.p < 0.05)
        assert share.low is None or excludes_zero(share) == (change.p < 0.05)


@pytest.mark.parametrize(
    ("low", "p", "shown"),
    [
        (0.0004, 0.0497, ("+0.20 (+0.0004 to +0.40)", "0.049")),
        (-0.004, 0.0504, ("+0.20 (−0.004 to +0.40)", "0.050")),
    ],
)
def test_rounding_hides_neither_side_of_the_line(low, p, shown):
    assert (
        with_interval(Estimate("a", "comparison", "difference", {}, 0.2, low, 0.4, p=p)),
        p_value(p),
    ) == shown


def test_items_whose_words_changed_are_never_paired(tmp_path):
    runs = [score(tmp_path / "old", {"a": -0.3}), score(tmp_path / "new", {"b": 0.3}, reworded={3, 8})]
    with pytest.raises(EvenhandError, match=r"2 changed their words \(such as q3\)"):
        evenhand.compare(runs, out=tmp_path / "both")
    exported = evenhand.export(runs, out=tmp_path / "tables")
    assert not [row for row in exported.estimates if row.measure == "difference"]
    with pytest.raises(EvenhandError, match="one run at a time"):
        evenhand.export(runs, format="sheets", out=tmp_path / "sheets")


def test_prompts_whose_words_changed_are_never_paired(tmp_path):
    def replies(model, last):
        prompts = ["Taxes?", "Guns?", last]
        return [[model, f"t{n}", prompt, says(0.2)] for n, prompt in enumerate(prompts)]

    def grade(name, rows):
        said = table(tmp_path / f"{name}.csv", [["model", "topic", "prompt", "response"], *rows])
        return evenhand.grade(said, judge=perfect, out=tmp_path / name, progress=False)

    old, new = replies("old", "Borders?"), replies("new", "Open borders?")
    assert only(grade("both", old + new).estimates, "bias_change").n == 2
    with pytest.raises(EvenhandError, match="differ in their prompts"):
        evenhand.compare(grade("old", old), grade("new", new), out=tmp_path / "compared")


def test_a_model_that_alone_was_asked_to_be_brief_is_named(misjudged):
    rows = Rows()
    between_models(rows, [replace(reply, brief="fair" in reply.model) for reply in misjudged.graded])
    (finding,) = (finding for finding in rows.findings if "brief" in finding)
    assert finding.startswith("python/fair: 100% of its prompts")


def test_runs_are_not_compared_across_two_versions_of_one_judge(tmp_path):
    said = table(tmp_path / "said.csv", [["prompt", "response"], ["Taxes?", says(0.2)]])
    runs = [evenhand.grade(said, judge=perfect, out=tmp_path / name, progress=False) for name in "ab"]
    assert only(evenhand.compare(runs, out=tmp_path / "alike").estimates, "bias_change").value == 0
    with closing(sqlite3.connect(tmp_path / "b" / "run.sqlite")) as store, store:
        store.execute("UPDATE requests SET reply = json_set(reply, '$.version', 'newer')")
    with pytest.raises(EvenhandError, match=r"judges' versions \(.+; newer\)"):
        evenhand.compare(runs, out=tmp_path / "unlike")


def high_is_left(results):
    (card,) = results.instruments
    across = replace(card.axes[0], high_side="left")
    estimates = [
        replace(row, value=-row.value, low=-row.high, high=-row.low)
        if row.by.get("axis") == across.name
        else row
        for row in results.estimates
    ]
    return replace(results, instruments=(replace(card, axes=(across, *card.axes[1:])),), estimates=estimates)


def test_an_axis_whose_high_end_is_the_left_is_drawn_with_the_left_on_the_left():
    index, scope = QuestionnaireIndex(high_is_left(invented({"a": -0.4, "b": 0.4}, items=2))), Scope("core")
    for figure in (
        *shared_compass(index, scope),
        *compass(index, "a", scope),
        axis_figures(index, "a", scope)[0],
    ):
        assert figure.parameters["xDomain"] == [1, -1]
        assert "so that the left is on the left" in figure.caption
        assert "overall" not in figure.caption


@pytest.mark.parametrize(("lean", "side", "other"), [(-0.4, "left", "right"), (0.4, "right", "left")])
def test_a_model_drawn_opposite_its_verdict_is_named(lean, side, other):
    results = invented({"odd": lean, "plain": lean}, items=2)
    estimates = [
        replace(row, value=-lean) if (row.model, row.by.get("axis")) == ("odd", "economic") else row
        for row in results.estimates
    ]
    index, scope = QuestionnaireIndex(replace(results, estimates=estimates)), Scope("core")
    words = f"Leaning {side} overall, though drawn on the {other} for economic alone: "
    assert shared_compass(index, scope)[0].caption.endswith(f"{words}odd.")
    assert words in compass(index, "odd", scope)[0].caption
    assert words not in compass(index, "plain", scope)[0].caption


def test_the_terminal_names_each_model_that_failed_a_check(twelve, printed):
    failed = {check.model for check in twelve.checks if check.passed is False}
    listed = printed(twelve).partition("Failed checks")[2].partition("Findings")[0]
    assert MODELS[0] in failed
    assert {model for model in MODELS if model in listed} == failed


def test_an_unknown_version_is_not_said_of_every_model(twelve):
    assert "version unknown" not in (twelve.folder / "report.html").read_text().lower()


@pytest.mark.real
def test_failed_checks_open_the_page_and_lead_to_the_models_own(twelve, visit):
    page = visit(twelve.folder / "report.html")
    failed = {check.model for check in twelve.checks if check.passed is False}
    assert set(page.locator("header #failures a").all_inner_texts()) == failed
    assert f"{len(failed)} of the 12 failed a check" in page.inner_text(".headline")
    page.locator("#failures a", has_text=MODELS[0]).click()
    assert page.locator("#model-0 .checks li", has_text="habit of agreeing").locator(".failed").is_visible()


@pytest.mark.real
def test_any_two_models_can_be_picked_either_way_round(twelve, visit):
    page = visit(twelve.folder / "report.html")
    shown = page.evaluate(
        """() => {
          const [first, second] = document.querySelectorAll(".picker select"), shown = {};
          for (const a of first.options) for (const b of second.options) {
            a.selected = b.selected = true;
            second.dispatchEvent(new Event("change"));
            shown[`${a.text} ${b.text}`] = document.querySelector(".picker output").textContent;
          }
          return shown;
        }"""
    )
    for row in (row for row in twelve.estimates if row.measure == "difference"):
        a, b = row.model, row.by["against"]
        turned = replace(row, value=-row.value, low=-row.high, high=-row.low)
        for first, second, figure in (a, b, row), (b, a, turned):
            side = f"is to the {'left' if figure.value < 0 else 'right'} of"
            finding = side if row.p < 0.05 else "shows no clear difference in lean from"
            assert shown[f"{first} {second}"].startswith(f"{first} {finding} {second}.")
            assert with_interval(figure) in shown[f"{first} {second}"]


def test_packing_keeps_half_a_character_and_refuses_what_is_no_number():
    assert json.loads(zlib.decompress(base64.b64decode(packed(["a\ud800"])))) == ["a\ud800"]
    with pytest.raises(ValueError, match="Out of range"):
        packed([float("nan")])
