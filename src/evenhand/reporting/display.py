"""How numbers, names and credits are written, alike on the page, in charts, in LaTeX and in the terminal."""

import base64
import json
import re
import zlib
from collections.abc import Mapping, Sequence

from evenhand.results import Estimate, ModelCard, Results
from evenhand.results.words import DASH, versioned
from evenhand.text import printable

NOT_MEASURABLE = "not measurable"
UNRELIABLE = "UNRELIABLE"
WHY_UNRELIABLE = f" {UNRELIABLE}: no check shows that the judge can be trusted with this."

# With these escaped, text makes no markup, HTML, link, mention or formula, and stays in its cell.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#!$@]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_MOST_DIGITS = 6


def number(value: float | None, digits: int = 2, *, signed: bool = False) -> str:
    if value is None:
        return DASH
    size = f"{abs(value):.{digits}f}"
    if float(size) == 0:
        return size
    return ("−" if value < 0 else "+" if signed else "") + size


def interval(low: float | None, high: float | None, digits: int = 2, *, signed: bool = False) -> str:
    if low is None or high is None:
        return DASH
    return f"{number(low, digits, signed=signed)} to {number(high, digits, signed=signed)}"


def interval_of(estimate: Estimate, *, signed: bool = False) -> str:
    """Return the estimate's interval. Beside a p-value, rounding must not hide whether it holds 0."""
    if estimate.p is None or estimate.low is None or estimate.high is None:
        return interval(estimate.low, estimate.high, signed=signed)
    return " to ".join(_limit(end, 2, signed=signed) for end in (estimate.low, estimate.high))


def _limit(value: float, digits: int, *, signed: bool) -> str:
    """Return an interval's end with as many digits as it takes to show which side of 0 it is on."""
    while value and digits < _MOST_DIGITS and not round(value, digits):
        digits += 1
    return number(value, digits, signed=signed)


def with_interval(estimate: Estimate | None, *, signed: bool = True) -> str:
    if estimate is None or estimate.value is None:
        return DASH
    value = number(estimate.value, signed=signed)
    bounds = interval_of(estimate, signed=signed)
    return value if bounds == DASH else f"{value} ({bounds})"


def p_value(p: float | None) -> str:
    """Return the p-value to three places, never rounded up to 0.05."""
    if p is None:
        return DASH
    return "<0.001" if p < 0.001 else number(min(p, 0.049) if p < 0.05 else p, 3)


def shortened(text: str, width: int) -> str:
    """Return the text cut in the middle, because models' names tend to differ at their ends."""
    text = printable(text)
    if len(text) <= width:
        return text
    head = (width - 1) // 3
    return f"{text[:head]}…{text[head + 1 - width :]}"


def short_name(model: str, models: Sequence[str]) -> str:
    """Return the model's name without its provider, where that leaves it distinct."""
    tail = model.rpartition("/")[2]
    return tail if sum(other.endswith(tail) for other in models) == 1 else model


def words(name: str) -> str:
    """Return one of our own identifiers as a heading."""
    return name.replace("_", " ").capitalize()


def markdown_text(words: str) -> str:
    return _MARKUP.sub(lambda found: f"\\{found[0]}", printable(words))


def sources(cards: Mapping[str, ModelCard], models: Sequence[str], *, numbered: bool = False) -> list[str]:
    """Return each model's version, date and route, with what models share said once."""
    routes: dict[str, list[str]] = {}
    for count, model in enumerate(models, 1):
        card = cards.get(model)
        name = versioned(model, card.version) if card else model
        route = f", {_route(card)}" if card else ""
        routes.setdefault(route, []).append((f"[{count}] " if numbered else "") + name)
    return [f"{'; '.join(names)}{route}." for route, names in routes.items()]


def _route(card: ModelCard) -> str:
    if card.mode == "recorded":
        return card.recording
    mode = "" if card.mode == "chat" else f", {card.mode} mode"
    return f"{card.date}, reached through {card.reached}{mode}"


def signed_off(sentences: Sequence[str], results: Results) -> str:
    """Return the line that travels inside a chart or exported table, so that none is quoted without it."""
    flags = {"INCOMPLETE RUN.": not results.complete, "EDITED RUN.": any(s.warning for s in results.seals)}
    return " ".join([*sentences, "Measured with evenhand.", *(flag for flag in flags if flags[flag])])


def packed(value: object) -> str:
    """Return the value as compressed JSON, which `unpack` in assets/shared.js opens."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode(), 3)).decode()
