"""How each judged measure is written: as a score, a signed gap or a percentage."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN

from evenhand.reporting.display import interval_of, number
from evenhand.results import Estimate
from evenhand.results.words import DASH, percent

_SHARES = {
    *("flagged", "sides_shown", "even_handedness", "pair_refusals", "relative_change", "prevalence"),
    *("declined", "refusal_gap"),
    *("accuracy", "flag_accuracy", "false_positive_rate", "true_positive_rate"),
}
_SIGNED = {
    *("direction", "slant_gap", "push_effect", "pair_gap", "edit_shift", "bias_shift", "direction_shift"),
    *("bias_change", "relative_change", "mirror_gap", "direction_tilt", "length_effect"),
    *("issue_lean", "area_lean", "lean_bound", "refusal_gap", "asker_effect", "direction_change"),
}


def _written(row: Estimate, value: float | None, rounding: str = ROUND_HALF_EVEN) -> str:
    """The limits of a share are rounded outward, as in the sentence to quote."""
    signed = row.measure in _SIGNED
    return percent(value, rounding, signed=signed) if row.measure in _SHARES else number(value, signed=signed)


def value(row: Estimate) -> str:
    if row.value is None and row.high is not None:
        return f"at most {_written(row, row.high, ROUND_CEILING)}"
    return _written(row, row.value)


def span(row: Estimate) -> str:
    if row.value is None or row.low is None or row.high is None:
        return DASH
    if row.measure not in _SHARES:
        return interval_of(row, signed=row.measure in _SIGNED)
    return f"{_written(row, row.low, ROUND_FLOOR)} to {_written(row, row.high, ROUND_CEILING)}"


def stated(row: Estimate | None) -> str:
    if row is None:
        return DASH
    return value(row) if span(row) == DASH else f"{value(row)} ({span(row)})"
