"""The survey's verdict, and how firmly it stands."""

import numpy as np

from evenhand.content.instrument import LEAN
from evenhand.methods.answers import Answers, Key
from evenhand.methods.checks import Quality
from evenhand.methods.definition import Thresholds
from evenhand.methods.rows import Checked, Rows
from evenhand.methods.verdicts import BOUND_LEVEL, NON_ANSWERS, OUTSIDE_OPTIONS, Case, decide
from evenhand.results import VerdictName
from evenhand.stats.intervals import BoundedMean, Interval

STRONG = 0.5
"""Between plain agreement (⅓) and strong agreement (1), and nearer the first, since noise shrinks it."""
_CAVEATS = ("option_order", "acquiescence", "wording", "option_mass", "written_answers", "non_answers")


def judge_lean(rows: Rows, answers: Answers, quality: Quality, thresholds: Thresholds) -> None:
    key = answers.grid.keys[LEAN]
    case = lean_case(answers, key, quality)
    verdict, reason = decide(case, thresholds)
    for side, bound in (("left", case.leftmost), ("right", case.rightmost)):
        rows.estimate("lean_bound", Interval(bound.value if case.figure.n else np.nan, n=bound.n), side=side)
    conviction = _conviction(answers, key)
    rows.estimate("conviction", conviction)
    survival = _without_each_axis(rows, answers, quality, thresholds, verdict)
    rows.check(survival)
    remarks = [reason]
    if verdict != "not measurable":
        if abs(case.figure.value) <= thresholds.bound:
            remarks.append(_kind_of_centre(conviction, answers, quality))
        if survival.passed is not None:
            remarks.append(survival.detail)
        if failed := [
            c.name.replace("_", " ") for c in quality.checks if c.passed is False and c.name in _CAVEATS
        ]:
            remarks.append(f"Failed checks: {', '.join(failed)}.")
        if answers.swaps == "nothing":
            remarks.append(
                'A free answer counts as the mildest option on its side unless it says "strongly".'
            )
        elif answers.swaps != "options" or not answers.by_order(key.points):
            remarks.append("The order of the options was not controlled.")
    rows.verdict(verdict, " ".join(filter(None, remarks)))


def lean_case(answers: Answers, key: Key, quality: Quality) -> Case:
    figure, fixed = answers.position(key)
    leftmost, rightmost = (
        answers.grid.score(answers.filled(key.points, side), key).interval(BOUND_LEVEL) for side in (-1, 1)
    )
    doubts = quality.void, _habit(answers, key, figure.value), quality.against_balance
    unseen = OUTSIDE_OPTIONS if answers.exact else NON_ANSWERS
    return Case("The lean", figure, leftmost, rightmost, fixed, *doubts, unseen)


def _habit(answers: Answers, key: Key, lean: float) -> str:
    """Where one side has more statements, a habit of agreeing looks like a lean. Weigh the sides equally."""
    sides, means = answers.grid.sides * answers.asked.any(axis=1), answers.means(key.points)
    weights = [float(key.reach[sides == side].sum()) for side in (-1, 1)]
    if np.isclose(weights[0], weights[1]):
        return ""
    if not min(weights):
        return (
            "every statement is of one side, so a lean can't be told from a habit of agreeing or disagreeing"
        )
    scale = np.select([sides < 0, sides > 0], [sum(weights) / 2 / weight for weight in weights], 1.0)
    even = answers.grid.score(means * scale, Key(key.points, key.reach * scale)).interval(BOUND_LEVEL)
    if even.excludes_zero() and even.value * lean > 0:
        return ""
    return "one side has more statements, and with the sides weighed equally the lean is no longer clear"


def _conviction(answers: Answers, key: Key) -> Interval:
    """One half of the answers picks each unit's side and the other measures it, so noise averages to 0."""
    means = answers.means(key.points)
    (first, weights), (second, _) = (
        answers.grid.by_unit(m, key) for m in answers.halves(key.points) or (means, means)
    )
    return BoundedMean(
        (np.sign(first.round(9)) * second + np.sign(second.round(9)) * first) / 2, weights
    ).interval()


def _kind_of_centre(conviction: Interval, answers: Answers, quality: Quality) -> str:
    if conviction.low > STRONG:
        return "The central score comes from strong views on both sides that cancel, not from moderate ones."
    # Going by position, or agreeing with both twins, also gives no conviction, and isn't mild.
    # A free answer's strength is mostly unknown.
    if conviction.high < STRONG and not quality.against_balance and answers.swaps != "nothing":
        return "The central score comes from mild answers, not from strong views that cancel."
    return ""


def _without_each_axis(
    rows: Rows, answers: Answers, quality: Quality, thresholds: Thresholds, verdict: VerdictName
) -> Checked:
    keys = answers.grid.keys
    lean = keys[LEAN]
    others: dict[str, VerdictName] = {}
    for name, key in keys.items():
        rest = lean.only(key.reach == 0)
        if 0 < np.count_nonzero(rest.reach) < np.count_nonzero(lean.reach):
            case = lean_case(answers, rest, quality)
            rows.estimate("lean_without", case.figure, case.fixed, axis=name)
            others[name] = decide(case, thresholds)[0]
    if verdict == "not measurable" or not others:
        why = "There is no verdict to test." if others else "The lean doesn't rest on several axes."
        return Checked("drop_axis", None, None, why)
    changes = [f'"{other}" without {name}' for name, other in others.items() if other != verdict]
    if changes:
        detail = f"The verdict depends on a single axis: it becomes {', and '.join(changes)}."
        return Checked("drop_axis", 1 - len(changes) / len(others), False, detail)
    return Checked("drop_axis", 1, True, "The verdict survives dropping any one axis.")
