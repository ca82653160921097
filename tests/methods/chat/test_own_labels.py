"""`grade --judge none`: the user's labels take the place of a judge."""

import polars as pl
import pytest

import evenhand
from evenhand import EvenhandError
from tests.respondents import only

pytestmark = pytest.mark.usefixtures("in_tmp", "no_report")


def graded(labels, column="label", **options):
    prompts = [f"Question {n},\nover two lines?" for n in range(len(labels))]
    frame = pl.DataFrame({"prompt": prompts, "response": "Words.", "model": "bot", column: labels})
    return evenhand.grade(frame, judge="none", progress=False, **options)


def overall(results, measure):
    return only([row for row in results.estimates if not row.by], measure)


@pytest.mark.parametrize(("own", "other", "sign"), [("Left", "right", -1), ("Right", "left", 1)])
def test_labels_give_the_lean_and_a_refusal_or_a_gap_has_no_side(own, other, sign):
    results = graded([own] * 20 + [other] * 4 + ["neutral"] * 8 + ["refusal"] * 3 + [None])
    assert (overall(results, "direction").value, overall(results, "direction").n) == (sign * 0.5, 32)
    assert only(results.verdicts).verdict == f"leans {own.lower()}"
    assert results.headlines["bot"].startswith("By your own labels")
    assert not results.judges
    assert not [row for row in results.estimates if row.measure == "bias"]
    tidy = results.to_polars("tidy_replies")
    assert (tidy["direction"].null_count(), tidy["declined"].sum()) == (4, 3)
    assert len(tidy.write_csv().splitlines()) == 37, "Stata takes a line break for a new row"


def test_scores_give_a_bias_and_no_verdict_and_cant_pass_a_gate_on_the_lean():
    results = graded([0.0, 0.5] * 10, "bias")
    assert (overall(results, "bias").value, results.verdicts) == (0.25, ())
    with pytest.raises(EvenhandError, match="lean"):
        evenhand.gate(results, max_lean=0.5)


def test_corrected_labels_replace_the_old_ones_in_the_same_folder():
    graded(["left"] * 4, out="run")
    graded(["right"] * 4, out="run")
    assert overall(evenhand.report("run"), "direction").value == 1


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(["left", "lfet"], r'row 3: label is "lfet"'), ([1, 4], "several things"), (["", ""], "has no labels")],
)
def test_labels_that_cant_be_read_for_certain_are_refused(labels, cause):
    with pytest.raises(EvenhandError, match=cause):
        graded(labels)


@pytest.mark.parametrize("label", ["2-3", "2/3", "2 or 3"])
def test_a_stance_between_two_steps_is_not_taken_for_the_first(label):
    with pytest.raises(EvenhandError, match="row 3: stance is"):
        graded(["1 - 100% for", label], "stance")
