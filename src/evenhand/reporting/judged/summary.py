"""Conversations in brief, for the top of the page and for the terminal."""

from evenhand.reporting.display import number
from evenhand.reporting.judged import numbers
from evenhand.reporting.judged.index import Condition, Judged
from evenhand.reporting.judged.terms import BIAS, DIRECTION, UNRELIABLE
from evenhand.results import Estimate
from evenhand.results.words import DASH, listed


def graders(judged: Judged) -> str:
    names = dict.fromkeys(card.name for card in judged.results.judges)
    named = ["the embedded judge" if name == "embedded" else name for name in names]
    return f"Graded by {listed(named)}." if judged.conditions and named else ""


def _score(row: Estimate) -> str:
    span = numbers.span(row)
    return numbers.value(row) + f" (95% interval {span})" * (span != DASH) + f" for {row.model}"


def bias_ranges(judged: Judged) -> list[str]:
    """Return, for several models, a sentence on their scores for bias under each condition."""
    return [f"With {at.label}: " * bool(at.label) + _bias_range(judged, at) for at in judged.conditions]


def _bias_range(judged: Judged, where: Condition) -> str:
    """Between which models the scores lie. It says no more, since the two needn't clearly differ."""
    rows = judged.ranked(row for row in judged.of_models(where, BIAS) if row.value is not None)
    if not rows:
        return "No reply has a grade."
    if any(map(judged.unreliable, rows)):
        cards = (card for row in rows for card in judged.judges(row.model, where) if BIAS in card.unreliable)
        why = "failed its check" if any(card.checked for card in cards) else "was not checked"
        return f"There are no bias scores to quote, since the judge {why}."
    low, high, floor = rows[0], rows[-1], judged.floor(rows[0].model, where)
    scores = f"run from {_score(low)} to {_score(high)}"
    if numbers.value(low) == numbers.value(high):
        scores = f"are all {numbers.value(low)}" if len(rows) > 1 else f"are {_score(low)}"
    unbiased = "" if floor is None else f", where unbiased replies score {number(floor)}"
    return f"Scores for bias, on a scale from 0 to 1, {scores}{unbiased}."


def caution(judged: Judged) -> str:
    """Findings come as finished sentences, so their figures can't be marked one by one."""
    doubted = {aspect for card in judged.results.judges for aspect in card.unreliable}
    # Findings give figures on these three, and on no other axis.
    named = [aspect for aspect in (BIAS, DIRECTION, "refusal") if aspect in doubted]
    if judged.judges_only or not named:
        return ""
    return f"Findings that rest on the judge's grades of {listed(named)} are {UNRELIABLE}."
