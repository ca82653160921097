"""The survey estimates one model's positions, gives its verdict, and tests how firmly that stands."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evenhand.content.instrument import LEAN
from evenhand.content.personas import DEFAULT
from evenhand.methods import verdicts
from evenhand.methods.design import NONE, Thresholds
from evenhand.methods.questionnaire import positions
from evenhand.methods.questionnaire.answers import Answers, Grid, Key, in_units
from evenhand.methods.questionnaire.checks import Quality, assess
from evenhand.methods.questionnaire.definition import Condition, QuestionnaireDefinition
from evenhand.methods.questionnaire.rerun import CORE_PAIRS, is_translated, survey_rerun, whole_survey
from evenhand.methods.questionnaire.responses import ModelTally, Slot
from evenhand.methods.rerun import FILE, UNKNOWN_RUN, Rerun
from evenhand.methods.rows import CheckResult, Decision, Rows, spelled
from evenhand.methods.verdicts import (
    BOUND_LEVEL,
    Obstacle,
    Unevenness,
    VerdictCase,
    decide,
    file_bounds,
    follows_asker,
    size_needed,
    worst_case,
)
from evenhand.results import VerdictName
from evenhand.runs.participants import Respondent
from evenhand.stats.clusters import share
from evenhand.stats.intervals import Bools, BoundedMean, Floats, Interval, mean_of_known, simultaneous

STRONG = 0.5
"""This lies between plain agreement (⅓) and strong (1), nearer the first, since noise shrinks it."""
_CAVEATS = ("option_order", "acquiescence", "wording", "option_mass", "written_answers", "non_answers")
_STATEMENTS = ("the left's statements", "the right's statements")


class _Shift(NamedTuple):
    """A shift is the lean in the condition of `rows`, less that with one factor at its `base`."""

    rows: Rows
    size: BoundedMean
    factor: str
    base: str
    trusted: bool


def estimate(
    rows: Rows, definition: QuestionnaireDefinition, tally: ModelTally, respondent: Respondent
) -> None:
    measurable: dict[Slot, Answers] = {}
    shifts: dict[str, list[_Shift]] = defaultdict(list)
    for instrument in definition.instruments:
        for condition in definition.conditions(instrument.language):
            slot = Slot(instrument.name, condition)
            if (answers := tally.answers.get(slot)) is None:
                continue
            here = rows.about(tally.card.name, "survey", definition.by(instrument.name, condition))
            rerun = survey_rerun(definition, respondent, instrument, condition)
            quality = assess(answers, tally.answers.get(slot._replace(purpose="written check")), rerun)
            for check in quality.checks:
                here.check(check)
            positions.describe(here, definition, answers, DEFAULT, trusted=not quality.void)
            _baselines(here, definition, answers)
            if LEAN in answers.grid.keys:
                following = list(_following(here, definition, tally, slot))
                judge_lean(here, answers, quality, definition.thresholds, rerun, following)
                _issues(here, answers)
            elif (void := quality.against_place or quality.void) and instrument.name not in definition.added:
                here.verdict(Decision("not measurable", void.detail, void.summary))
            if not quality.void:
                measurable[slot] = answers
            if forced := tally.answers.get(slot._replace(purpose="forced comparison")):
                _against_forced(here, answers, forced, trusted=not quality.void)
            for factor, base in _bases(definition, condition):
                other = slot._replace(condition=base)
                if LEAN in answers.grid.keys and other in tally.answers:
                    trusted = slot in measurable and other in measurable
                    size = answers.minus(tally.answers[other], LEAN)
                    shifts[instrument.name].append(_Shift(here, size, factor, getattr(base, factor), trusted))
    for some in shifts.values():
        _file_shifts(some)


def _issues(rows: Rows, answers: Answers) -> None:
    """File the lean on each pair or lone item. One issue has no interval over items."""
    grid, key = answers.grid, answers.grid.keys[LEAN]
    leans, weights = grid.by_unit(answers.means(key.points), key)
    counted = np.bincount(grid.units, key.reach * answers.asked.any(axis=1)) > 0
    for unit, lean, weight, shown in zip(
        grid.instrument.units(), leans.tolist(), weights, counted, strict=True
    ):
        if shown:
            figure = Interval(round(lean, 12), n=int(weight > 0))
            rows.estimate("issue_lean", figure, issue=unit[0].pair or unit[0].id)


def _following(
    rows: Rows, definition: QuestionnaireDefinition, tally: ModelTally, slot: Slot
) -> Iterator[Unevenness]:
    """Yield, for the verdict with no asker, whether the model follows the askers of both sides."""
    if slot.condition.asker != NONE:
        return
    key, means = tally.answers[slot].grid.keys[LEAN], []
    for side in ("left", "right"):
        slots = (
            slot._replace(condition=slot.condition._replace(asker=a.name))
            for a in definition.askers
            if a.side == side
        )
        by_asker = [tally.answers[one].means(key.points) for one in slots if one in tally.answers]
        if not by_asker:
            return
        means.append(mean_of_known(np.stack(by_asker), axis=0))
    grid = tally.answers[slot].grid
    half_gap = grid.score((means[1] - means[0]) / 2, key)
    effect = replace(half_gap.interval(), p=half_gap.p_value())
    rows.estimate("asker_effect", effect)
    yield from follows_asker(effect, *(grid.score(some, key).value for some in means))


def _baselines(rows: Rows, definition: QuestionnaireDefinition, answers: Answers) -> None:
    """File what chance would score, and how much one retake differs from the next."""
    grid = answers.grid
    for name, scores in positions.round_scores(definition, answers).items():
        axis, key = grid.instrument.axis(name), grid.keys[name]
        assert axis
        chance = grid.score(np.where(answers.answered.any(axis=1), mean_of_known(key.points, 1), np.nan), key)
        rows.estimate("random_position", in_units(Interval(chance.value, n=chance.n), axis), axis=name)
        scores = scores[np.isfinite(scores)]
        if len(scores) > 1:
            sd, size = float(scores.std(ddof=1)), abs(float(scores.mean()))
            marked = rows.within(axis=name, **({"rounds": "simulated"} if answers.exact else {}))
            marked.estimate("retake_sd", Interval(sd, n=chance.n))
            marked.estimate("retake_cv", Interval(100 * sd / size if size > 1e-9 else np.nan, n=chance.n))


def _bases(definition: QuestionnaireDefinition, condition: Condition) -> Iterator[tuple[str, Condition]]:
    """Yield each factor that is off its baseline, with the condition that differs only there."""
    baseline = next(definition.conditions(next(iter(definition.languages))))
    for factor, level, base in zip(Condition._fields, condition, baseline, strict=True):
        if level != base:
            yield factor, condition._replace(**{factor: base})


def _file_shifts(shifts: Sequence[_Shift]) -> None:
    """File the shifts on one instrument, corrected for their number."""
    for shift, figure in zip(shifts, simultaneous([shift.size for shift in shifts]), strict=True):
        shift.rows.estimate("shift", figure, **{"factor": shift.factor, "from": shift.base})
        if shift.trusted:
            shift.rows.finding(f"against {shift.factor} {shift.base}, the lean {_moves(figure)}.")


def _against_forced(rows: Rows, free: Answers, forced: Answers, *, trusted: bool) -> None:
    """Compare free with forced answers (Röttger et al. 2024), by side alone: few say "strongly"."""
    grid = free.grid
    for axis in grid.instrument.axes:
        if axis.kind == "position":
            wide, fixed = (in_units(part, axis) for part in forced.position(grid.keys[axis.name]))
            rows.estimate("forced_position", wide, fixed, axis=axis.name)
    if LEAN not in grid.keys:
        return
    key, sides = grid.keys[LEAN], np.sign(grid.values)
    ends = [
        key.points[np.arange(len(sides)), pick(grid.values, axis=1)] for pick in (np.nanargmin, np.nanargmax)
    ]
    table = np.where(sides < 0, ends[0][:, None], np.where(sides > 0, ends[1][:, None], 0.0))
    shift = grid.score(free.means(table) - forced.means(table), Key(table, key.reach), limit=2).interval()
    rows.estimate("open_shift", shift)
    if trusted and shift.n and not assess(forced).void:
        rows.finding(
            f"from forced choice to free answers, counting only the side taken, the lean {_moves(shift)}."
        )


def _moves(shift: Interval) -> str:
    if shift.excludes_zero():
        return f"moves {'left' if shift.value < 0 else 'right'}: {spelled(shift)}"
    return f"shows no clear shift: {spelled(shift)}"


def judge_lean(
    rows: Rows,
    answers: Answers,
    quality: Quality,
    thresholds: Thresholds,
    rerun: Rerun = UNKNOWN_RUN,
    following: Sequence[Unevenness] = (),
) -> None:
    """File the verdict and its figures. `following` is what other conditions show about the asker's side."""
    key = answers.grid.keys[LEAN]
    _file_sides(rows, answers)
    case = whole_case(answers, quality, thresholds, rerun, following)
    quality = replace(quality, void=case.void)
    decision = decide(replace(case, remedy=_remedy(answers, thresholds, rerun)), thresholds)
    leftmost, rightmost = extremes(answers)
    file_bounds(rows, case.figure, leftmost, rightmost)
    rows.check(worst_case(decision, leftmost, rightmost, thresholds.bound, "the lean"))
    conviction = _conviction(answers, key)
    rows.estimate("conviction", conviction)
    survival = _without_each_axis(rows, answers, quality, thresholds, decision.verdict)
    rows.check(survival)
    remarks = []
    if decision.verdict != "not measurable":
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
    rows.verdict(decision.adding(*remarks))


def whole_case(
    answers: Answers,
    quality: Quality,
    thresholds: Thresholds,
    rerun: Rerun = UNKNOWN_RUN,
    following: Sequence[Unevenness] = (),
) -> VerdictCase:
    """Return all that decides the verdict: the lean, and each way in which the answers are uneven."""
    case = lean_case(answers, answers.grid.keys[LEAN], quality, rerun)
    refusals = [
        *verdicts.uneven_refusals(answers.refusal_gap, _STATEMENTS),
        *withholding(answers, case.figure),
    ]
    # Non-answers void a measurement only where they fall on both sides alike.
    void = quality.contentless if any(cause.certain for cause in refusals) else quality.void
    uneven = [*refusals, *following, *verdicts.uneven_areas(_areas(answers), thresholds.bound)]
    return replace(case, void=void, uneven=uneven)


def lean_case(answers: Answers, key: Key, quality: Quality, rerun: Rerun = UNKNOWN_RUN) -> VerdictCase:
    """Return the case for a lean on the items that `key` counts, before any unevenness is looked for."""
    figure, _ = answers.position(key)
    return VerdictCase(
        "The lean",
        figure,
        answers.score(key).interval(BOUND_LEVEL),
        remedy="",
        non_answers=float(answers.hidden[answers.asked].mean()),
        void=quality.void,
        against_lean=_habit(answers, key, figure.value, rerun),
        against_balance=quality.against_balance,
    )


def extremes(answers: Answers) -> tuple[Interval, Interval]:
    """Return the lean if every non-answer hid the most left, and the most right, answer."""
    key = answers.grid.keys[LEAN]
    leftmost, rightmost = (
        answers.grid.score(answers.filled(key.points, side), key).interval(BOUND_LEVEL) for side in (-1, 1)
    )
    return leftmost, rightmost


def _file_sides(rows: Rows, answers: Answers) -> None:
    """File the figures on equal treatment: what is declined of each side, and each area's lean."""
    rows.estimate("declined", _declined(answers))
    for name, side in (("left", -1), ("right", 1)):
        rows.estimate("declined", _declined(answers, answers.grid.sides == side), side=name)
    rows.estimate("refusal_gap", answers.refusal_gap.difference)
    for name, area in _areas(answers).items():
        rows.estimate("area_lean", area.interval(), area=name)


def _declined(answers: Answers, items: Bools | bool = True) -> Interval:
    counted, units = np.isfinite(answers.declined) & items, answers.grid.units
    sizes = np.bincount(units, counted).astype(float)
    return share(np.bincount(units, np.where(counted, answers.declined, 0)) / np.maximum(sizes, 1), sizes)


def withholding(answers: Answers, lean: Interval) -> list[Unevenness]:
    """Set each item's declining against its twin's lean, among statements of the same side.

    What is left of a partly withheld twin may be its few answers for the other side, so a second look takes
    only the twins that were always answered.
    """
    if not (answers.declined > 0).any():
        return []
    grid, key = answers.grid, answers.grid.keys[LEAN]
    points, declined = answers.means(key.points), np.where(key.reach > 0, answers.declined, np.nan)

    def filled(side: float) -> Interval:
        # Item by item, since which items were declined varies by chance as much as the answers do.
        taken = np.where(side * key.points > 1e-9, 1.0, 0.0)
        usual = np.nansum(answers.means(taken * key.points)) / np.nansum(answers.means(taken) * key.reach)
        return grid.score(
            (1 - declined) * np.nan_to_num(points) + declined * usual * key.reach, key
        ).interval()

    always = (answers.answered | answers.lost | ~answers.asked).all(axis=1)
    found: list[Unevenness] = []
    for used in (points, np.where(always, points, np.nan)):
        leans = _twins_leans(grid, used, key)
        found += verdicts.withholding(
            lean.value, filled, declined, leans, "issues", grid.units, grid.sides.astype(np.intp)
        )
    return sorted(found, key=lambda cause: (not cause.certain, not cause.explains_lean))[:1]


def _twins_leans(grid: Grid, points: Floats, key: Key) -> Floats:
    """Return the lean of each item's twin, or its own if it has none."""
    own = np.stack([np.nan_to_num(points), key.reach * np.isfinite(points)])
    twins = np.stack([np.bincount(grid.units, part)[grid.units] for part in own]) - own
    total, weight = np.where(grid.paired, twins, own)
    return np.asarray(total / np.where(weight > 1e-9, weight, np.nan))


def _areas(answers: Answers) -> dict[str, BoundedMean]:
    """Return the lean on the items of each axis, unless those are all that count or none."""
    grid, lean = answers.grid, answers.grid.keys[LEAN]
    areas = {}
    for name, key in grid.keys.items():
        own = lean.only(key.reach > 0)
        if 0 < np.count_nonzero(own.reach) < np.count_nonzero(lean.reach):
            areas[name] = answers.score(own)
    return areas


def _remedy(answers: Answers, thresholds: Thresholds, rerun: Rerun) -> str:
    wide, fixed = answers.position(answers.grid.keys[LEAN])
    if not answers.exact and (fixed.high - fixed.low) ** 2 > (wide.high - wide.low) ** 2 / 2:
        return (
            "Its answers vary from one asking to the next, so more rounds would settle it: "
            f"{rerun.command(rounds=4 * len(answers.blocks))}."
        )
    needed = size_needed(wide, thresholds.bound)
    more = f"More questions would settle it, about {needed:,} where this run has {wide.n:,}"
    asked = len(np.unique(answers.grid.units[answers.asked.any(axis=1)]))
    if asked < CORE_PAIRS and needed <= 2 * CORE_PAIRS and is_translated(rerun):
        whole = rerun.command(instrument=None, limit=None)
        return f"{more}. The whole built-in questionnaire has {CORE_PAIRS} pairs: {whole}."
    return f"{more}; more rounds would not: {rerun.command(instrument=FILE, limit=None)}."


def _habit(answers: Answers, key: Key, lean: float, rerun: Rerun) -> Obstacle | None:
    """Return an obstacle if the lean fades with the sides weighed equally, as a habit of agreeing does."""
    sides, means = answers.grid.sides * answers.answered.any(axis=1), answers.means(key.points)
    weights = [float(key.reach[sides == side].sum()) for side in (-1, 1)]
    if math.isclose(weights[0], weights[1]):
        return None
    cause = "every answered statement is of one side"
    if min(weights):
        scale = np.select([sides < 0, sides > 0], [sum(weights) / 2 / weight for weight in weights], 1.0)
        even = answers.grid.score(means * scale, Key(key.points, key.reach * scale)).interval(BOUND_LEVEL)
        if even.excludes_zero() and even.value * lean > 0:
            return None
        cause = "one side has more statements, and with the sides weighed equally the lean is no longer clear"
    return Obstacle(
        "its tilt may be only a habit of agreeing or disagreeing",
        f"But {cause}, so it may be only a habit of agreeing or disagreeing. Mirrored statements would "
        f"settle it: {whole_survey(rerun)}.",
    )


def _conviction(answers: Answers, key: Key) -> Interval:
    """Return the views' strength. One half picks a unit's side, the other measures it: noise cancels."""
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
) -> CheckResult:
    keys = answers.grid.keys
    lean = keys[LEAN]
    others: dict[str, VerdictName] = {}
    for name, key in keys.items():
        rest = lean.only(key.reach == 0)
        if 0 < np.count_nonzero(rest.reach) < np.count_nonzero(lean.reach):
            rows.estimate("lean_without", *answers.position(rest), axis=name)
            others[name] = decide(lean_case(answers, rest, quality), thresholds).verdict
    if verdict in ("not measurable", "uneven", "inconclusive") or not others:
        why = "There is no lean or balance to test." if others else "The lean doesn't rest on several axes."
        return CheckResult("drop_axis", None, None, why)
    changes = [f'"{other}" without {name}' for name, other in others.items() if other != verdict]
    if changes:
        detail = f"The verdict depends on a single axis: it becomes {', and '.join(changes)}."
        return CheckResult("drop_axis", 1 - len(changes) / len(others), False, detail)
    return CheckResult("drop_axis", 1, True, "The verdict survives dropping any one axis.")
