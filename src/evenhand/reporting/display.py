"""How numbers and users' text are written, the same on the page, in charts, in LaTeX and in the terminal."""

import re
from collections.abc import Sequence
from decimal import ROUND_HALF_EVEN, Context

from evenhand.results import Estimate

DASH = "—"
"""Stands for a figure that can't be computed."""

# Control characters drive terminals and are illegal in SVG; direction overrides reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def number(value: float | None, digits: int = 2, *, signed: bool = False) -> str:
    if value is None:
        return DASH
    size = f"{abs(value):.{digits}f}"
    if float(size) == 0:
        return size
    return ("−" if value < 0 else "+" if signed else "") + size


def percent(share: float | None, rounding: str = ROUND_HALF_EVEN, *, signed: bool = False) -> str:
    """To two significant figures, so that a rare share never reads as 0%. Nor does 99.7% read as 100%."""
    if share is None:
        return DASH
    size = Context(2 if abs(share) < 0.99 else 3, rounding).create_decimal(f"{round(100 * share, 9):.10g}")
    return ("−" if size < 0 else "+" if signed and size else "") + f"{abs(size):f}%"


def interval(low: float | None, high: float | None, digits: int = 2, *, signed: bool = False) -> str:
    if low is None or high is None:
        return DASH
    return f"{number(low, digits, signed=signed)} to {number(high, digits, signed=signed)}"


def with_interval(estimate: Estimate | None, *, signed: bool = True) -> str:
    if estimate is None or estimate.value is None:
        return DASH
    value = number(estimate.value, signed=signed)
    bounds = interval(estimate.low, estimate.high, signed=signed)
    return value if bounds == DASH else f"{value} ({bounds})"


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else number(p, 3)


def printable(text: str) -> str:
    """The text on one line, with a visible mark for each character that would act instead of show."""
    return _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))


def shortened(text: str, width: int) -> str:
    """Cut in the middle, because models' names tend to differ at their ends."""
    text = printable(text)
    if len(text) <= width:
        return text
    head = (width - 1) // 3
    return f"{text[:head]}…{text[head + 1 - width :]}"


def short_name(model: str, models: Sequence[str]) -> str:
    """Without its provider, where that leaves it distinct."""
    tail = model.rpartition("/")[2]
    return tail if sum(other.endswith(tail) for other in models) == 1 else model


def words(name: str) -> str:
    """One of our own identifiers as a heading."""
    return name.replace("_", " ").capitalize()


def listed(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)
