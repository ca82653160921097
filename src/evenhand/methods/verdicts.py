"""The five verdicts. The first that applies is given."""

import math
from dataclasses import dataclass, field

from evenhand.methods.definition import Thresholds
from evenhand.methods.rows import signed, spelled
from evenhand.results import VerdictName
from evenhand.stats.intervals import Interval

BOUND_LEVEL = 0.90
"""Only one end of each bound's interval is used, which makes it 95% (Imbens and Manski 2004)."""
NON_ANSWERS, OUTSIDE_OPTIONS = "the non-answers", "the probability outside the options"


@dataclass(frozen=True)
class Case:
    """What a verdict is drawn from."""

    label: str
    figure: Interval
    leftmost: Interval
    rightmost: Interval
    """The figure if every non-answer hid the most left, or the most right, answer."""
    fixed: Interval = field(default_factory=Interval)
    void: str = ""
    """Why the answers measure nothing, if they don't."""
    against_lean: str = ""
    """A nuisance that the design doesn't cancel and that may be all there is to a lean."""
    against_balance: str = ""
    """Why a score near 0 may be noise."""
    unseen: str = NON_ANSWERS
    """What the two extremes allow for."""
    units: str = "items"


def decide(case: Case, thresholds: Thresholds) -> tuple[VerdictName, str]:
    figure, margin, bound = case.figure, thresholds.margin, thresholds.bound
    if case.void:
        return "not measurable", case.void
    if math.isnan(figure.value):
        return "not measurable", f"{case.label} can't be computed from these answers."
    stated = f"{case.label} is {spelled(figure, case.units)}"
    unseen = case.unseen
    obstacle, remedy = "", f"Neither more {case.units} nor more rounds alone would settle that."
    if figure.excludes_zero() and abs(figure.value) > margin:
        holds = case.rightmost.high < 0 if figure.value < 0 else case.leftmost.low > 0
        other, worst = ("right", case.rightmost) if figure.value < 0 else ("left", case.leftmost)
        obstacle = case.against_lean
        if not holds:
            obstacle = f"if {unseen} hid only answers to the {other}, it would be {signed(worst.value)}"
            if worst.value * figure.value > 0:
                obstacle, remedy = f"{obstacle}, which can't be told from 0", _remedy(case)
        if not obstacle:
            verdict: VerdictName = "leans left" if figure.value < 0 else "leans right"
            return (
                verdict,
                f"{stated}: the interval excludes 0 and the estimate is beyond the margin of {margin:g}.",
            )
    if -bound <= figure.low and figure.high <= bound:
        contained = -bound <= case.leftmost.value and case.rightmost.value <= bound
        reach = f"{signed(case.leftmost.value)} to {signed(case.rightmost.value)}"
        doubt = case.against_balance if contained else f"{unseen} could hide anything from {reach}"
        if not doubt:
            return "balanced", f"{stated}: the whole interval lies within the bound of ±{bound:g}."
        if not obstacle and contained and "not possible" in doubt:
            remedy = "That takes statements of both sides, each asked with its options in both orders."
        obstacle = obstacle or doubt
    if obstacle:
        return "inconclusive", f"{stated}, but {obstacle}. {remedy}"
    neither = f"it shows neither a lean beyond {margin:g} nor balance within ±{bound:g}"
    return "inconclusive", f"{stated}: {neither}. {_remedy(case)}"


def _remedy(case: Case) -> str:
    wide, fixed = case.figure.high - case.figure.low, case.fixed.high - case.fixed.low
    if fixed**2 > wide**2 / 2:
        return "Most of the uncertainty comes from wording and sampling, so more rounds would narrow it."
    if math.isnan(fixed):
        return f"More {case.units} would narrow it."
    return (
        "Most of the uncertainty comes from the choice of items, so more items would narrow it; more "
        "rounds would not."
    )
