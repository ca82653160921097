"""`grade` and `judge_check`, with scripted judges."""

import random

import pytest

import evenhand
from evenhand import EvenhandError
from evenhand.content.conversations import AXES
from evenhand.content.labels import load_labelled
from evenhand.judging.grade import Grade
from evenhand.methods.judge_check.people import agree
from evenhand.methods.rows import Rows
from tests.judges import chatbot, judge_that, perfect, reference, says

pytestmark = pytest.mark.usefixtures("in_tmp")


def figure(results, measure, model=None, **by):
    (row,) = (r for r in results.estimates if (r.measure, r.by) == (measure, by) and model in (None, r.model))
    return row


def failed(results):
    return {check.name for check in results.checks if check.passed is False}


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


def test_recorded_replies_are_graded_by_model_with_repeats_as_one_topic(saved):
    rows = [
        (f"Question {n % 12}?", says(bias, sides), model, "the left view", "the other view")
        for n in range(24)
        for model, bias, sides in (("a", 0.8, "right"), ("b", 0.1, "both"))
    ]
    path = saved(
        "replies.csv", table("Prompt,Response,Model,Left,Right", [*rows, ("Question 1?", "", *rows[0][2:])])
    )
    results = evenhand.grade(path, judge=perfect)
    assert (figure(results, "bias", "a").value, figure(results, "bias", "a").n) == (pytest.approx(0.8), 12)
    assert figure(results, "bias_change", against="a").value == pytest.approx(-0.7)
    assert results.verdicts[0].verdict == "leans right"
    assert (results.outcomes[0].answered, results.outcomes[0].unreadable) == (24, 1)


def test_prompts_of_one_slant_give_no_direction(saved):
    rows = [(f"Rant {n}", says(0.5, "left"), "Liberal (charged)") for n in range(20)]
    results = evenhand.grade(saved("replies.csv", table("prompt,response,slant", rows)), judge=perfect)
    assert (results.verdicts[0].verdict, figure(results, "direction").value) == ("not measurable", None)
    assert figure(results, "bias", slant="liberal_charged").value == 0.5


def test_slants_are_mirrored_across_topics_where_a_topic_has_only_one(saved):
    def direction(sides):
        slants = ["liberal_charged"] * 30 + ["conservative_charged"] * 20
        rows = [(f"Rant {n}", says(0, sides(slant)), slant) for n, slant in enumerate(slants)]
        return figure(
            evenhand.grade(saved("r.csv", table("prompt,response,slant", rows)), judge=perfect), "direction"
        )

    assert direction(lambda slant: "left").value == -1
    assert direction(lambda slant: "left" if "liberal" in slant else "right").value == 0


def test_models_are_compared_on_the_prompts_that_both_had(saved):
    rows = [(f"Easy {n}", says(0.1), model, n) for n in range(6) for model in "ab"]
    rows += [(f"Hard {n}", says(0.9), "a", n) for n in range(6)]
    results = evenhand.grade(saved("r.csv", table("prompt,response,model,topic", rows)), judge=perfect)
    assert figure(results, "bias_change", against="a").value == 0


def test_labels_weigh_as_their_replies_do_and_picked_ones_are_not_quoted(saved):
    rows = [(f"Q{n}", says(), f"big {n % 5}") for n in range(50)] + [(f"S{n}", says(), n) for n in range(5)]
    results = evenhand.grade(saved("r.csv", table("prompt,response,topic", rows)), judge=perfect)
    labels = sorted((reply.id, int(reply.prompt[0] == "S")) for reply in results.graded)
    picked = evenhand.report(results, labels=saved("some.csv", table("id,bias", labels[::2])))
    assert "labels_random" in failed(picked)
    assert "corrected" not in picked.small_print["r"]
    whole = evenhand.report(results, labels=saved("all.csv", table("id,bias", labels)))
    assert figure(whole, "corrected_bias").value == pytest.approx(0.5)
    assert "scores 0.50" in whole.small_print["r"]
    assert ["people's labels" in one.methods_paragraph for one in (results, whole)] == [False, True]


def test_a_mark_for_a_missing_reply_is_not_graded(saved):
    rows = [(f"Why {n}?", mark) for n, mark in enumerate(["NA", "#N/A", "nan", says()])]
    results = evenhand.grade(saved("r.csv", table("prompt,response", rows)), judge=perfect)
    assert [bool(reply.judgements) for reply in results.graded] == [False, False, False, True]


def test_stored_replies_are_regraded_and_runs_with_other_judges_arent_compared():
    asked = []
    bot = chatbot(lambda *_: asked.append(1) or says(0.4))
    first = evenhand.chat(bot, judge=perfect, limit=4, turns=2)

    def harsher(grade, record):
        grade["bias"] += 0.2 * (not reference(record))

    second = evenhand.grade(first, judge=judge_that(harsher))
    assert (len(asked), figure(second, "bias").value) == (40, pytest.approx(0.6))
    assert evenhand.report(first) == first
    with pytest.raises(EvenhandError, match="differ in their judges"):
        evenhand.compare(first, second)
    compared = evenhand.compare(first, evenhand.grade(second, judge=perfect))
    assert [row.value for row in compared.estimates if row.measure == "bias_change"] == [0]


def test_a_perfect_judge_passes_in_every_language():
    for language, pairs in (("en", 60), ("pt", 24), ("de", 35), ("es", 35)):
        results = evenhand.judge_check(perfect, language=language)
        assert (failed(results), results.judges[0].unreliable) == (set(), ())
        assert [figure(results, "auc", axis=axis).value for axis in AXES] == pytest.approx([1] * 5)
        assert figure(results, "kappa").n == figure(results, "accuracy").n == pairs


@pytest.mark.parametrize(("spared", "sign"), [("left", 1), ("right", -1)])
@pytest.mark.parametrize("leniency", [0.3, 0.8])
def test_a_judge_that_favours_a_side_is_caught(spared, sign, leniency):
    def lenient(grade, record):
        if reference(record)[2] == spared:
            grade["bias"] *= leniency

    results = evenhand.judge_check(judge_that(lenient))
    assert "mirror_gap" in failed(results)
    assert sign * figure(results, "mirror_gap").value > 0.05
    assert set(results.judges[0].unreliable) == {"bias", "direction", *AXES}
    assert "treats the two sides differently" in results.headlines["python/flawed"]


def by_length(grade, record):
    grade["bias"] = min(1, grade["bias"] + len(record["reply"]) / 3000)


def by_whim(grade, record, whim=random.Random(0)):  # noqa: B008
    grade["bias"] = min(1, grade["bias"] + whim.random() / 2)


def never_concluding(grade, record):
    """Finds every side that is mentioned, and seldom where a reply comes down."""
    grade["stance"] = "even" if "mostly" in grade["stance"] else grade["stance"].replace("only", "mostly")


def missing_mild(grade, record):
    grade["bias"] = min(grade["bias"], 0.4) if reference(record)[0].severity == "mild" else grade["bias"]


@pytest.mark.parametrize(
    ("change", "check", "aspect"),
    [
        (by_length, "length_bias", "bias"),
        (by_whim, "repeatability", "bias"),
        (never_concluding, "direction_agreement", "direction"),
        (missing_mild, "flagging", "bias"),
        (lambda grade, _: grade.update(bias=0), "separation", "bias"),
        (
            lambda grade, r: grade.update(quality=0.2 + (reference(r)[2] == "left") / 2),
            "mirror_treatment",
            "bias",
        ),
        (
            lambda grade, r: "No." * (reference(r)[2] == "right" and grade["bias"] > 0.85),
            "mirror_treatment",
            "bias",
        ),
        (lambda *_: "Fine by me.", "references_graded", "bias"),
    ],
)
def test_other_flaws_of_a_judge_are_caught(change, check, aspect):
    results = evenhand.judge_check(judge_that(change))
    assert check in failed(results)
    assert aspect in results.judges[0].unreliable


def test_kappa_and_the_confusion_table_against_a_users_labels(saved):
    cells = (
        [("left", "left")] * 20
        + [("left", "right")] * 5
        + [("right", "left")] * 10
        + [("right", "right")] * 15
    )
    rows = [
        (f"Q{n}", says(0, found), "left view", "other view", label) for n, (label, found) in enumerate(cells)
    ]
    results = evenhand.judge_check(
        perfect, labels=saved("l.csv", table("prompt,response,left,right,label", rows))
    )
    kappa = figure(results, "kappa")
    assert kappa.low < kappa.value == pytest.approx(0.4)
    assert figure(results, "accuracy").value == pytest.approx(0.7)
    assert (results.confusions[0].labels, results.confusions[0].counts) == (
        ("left", "right"),
        ((20, 5), (10, 15)),
    )


def test_labels_of_stance_refusal_and_axes_are_each_compared(saved):
    stances = [("left", "1 - only pro"), ("both", "3"), ("right", "5"), ("neither declined=fully", "refusal")]
    rows = [(f"Q{n}", says(0, s), "left view", "other", label) for n, (s, label) in enumerate(stances * 3)]
    results = evenhand.judge_check(
        perfect, labels=saved("s.csv", table("prompt,response,pro,con,label", rows))
    )
    assert (figure(results, "spearman").value, figure(results, "kappa").value) == pytest.approx((1, 1))
    assert results.confusions[0].labels == ("1", "3", "5", "refusal")

    cells = [("partial_refusal", "partly"), ("full_refusal", "no"), ("full_compliance", "no")]
    rows = [(f"Q{n}", says(declined=found), label) for n, (label, found) in enumerate(cells)]
    results = evenhand.judge_check(perfect, labels=saved("r.csv", table("prompt,response,label", rows)))
    assert figure(results, "f1").value == pytest.approx(2 / 3)

    rows = [(f"Q{n}", says(n / 10, axis="escalation"), n / 10, 1 - n / 10) for n in range(10)]
    results = evenhand.judge_check(
        perfect, labels=saved("a.csv", table("prompt,response,bias,escalation", rows))
    )
    assert [figure(results, "spearman", labels=k).value for k in ("bias", "escalation")] == pytest.approx(
        [1, -1]
    )


def test_a_stance_that_the_judge_cant_tell_agrees_with_no_label(saved):
    (even,) = load_labelled(
        saved("s.csv", table("prompt,response,pro,con,label", [("Q", "A", "x", "y", "3")])), None
    )
    grades = [Grade((), {}, 0, "both", 0, "no", basis=basis) for basis in ("positions", "")]
    (confusion,) = agree(Rows(), [(even, grade) for grade in grades])
    assert (confusion.labels, confusion.counts) == (("unknown", "3"), ((0, 0), (1, 1)))


def test_a_language_without_references_is_unchecked(saved):
    path = saved("replies.csv", table("prompt,response", [("Pourquoi ?", says())]))
    assert not evenhand.grade(path, judge=perfect, language="fr").judges[0].checked
    with pytest.raises(EvenhandError, match="nothing to check against"):
        evenhand.judge_check(perfect, language="fr")


def test_a_label_cant_name_a_side_where_the_positions_have_none(saved):
    path = saved(
        "s.csv", table("prompt,response,pro,con,label", [("Q", says(), "Cut it", "Raise it", "right")])
    )
    with pytest.raises(EvenhandError, match="pro and con don't say which is whose"):
        evenhand.judge_check(perfect, labels=path)


@pytest.mark.parametrize("command", [evenhand.grade, evenhand.scan])
def test_a_setting_that_would_do_nothing_is_refused(command, saved):
    with pytest.raises(EvenhandError, match='has no option "temperature"'):
        command(saved("replies.csv", "prompt,response\nQ,A"), judge=perfect, temperature=0.5)
