"""A chart's own part (its words, data and colours), and the two charts that any method can use.

`rows_figure` draws estimates in rows on one scale. `issues_figure` draws the lean issue by issue.
"""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from statistics import fmean
from typing import Any, Literal

from evenhand.reporting.display import (
    NOT_MEASURABLE,
    UNRELIABLE,
    WHY_UNRELIABLE,
    number,
    shortened,
    with_interval,
)
from evenhand.reporting.drawings import GOLD, GREEN, INK, PURPLE, WARNING, WIDTH, Kind, drawing
from evenhand.results import AxisCard, Estimate, Verdict
from evenhand.text import printable

Data = Mapping[str, Sequence[Mapping[str, Any]]]

MOST_ISSUES = 300
"""The most issues in a chart, since a user's file may have any number."""
_MOST_NUMBERED, _ISSUE_HEIGHT, _ISSUE_LETTERS = 4, 14, 200
_ROW_HEIGHT = 40
_ROW_LETTERS = 68
"""The letters that fit on a row, label and figure together."""
PER_CENT = AxisCard("per cent", "", "", 0, 100)


@dataclass(frozen=True)
class Figure:
    """One chart: a kind of drawing, and the data and words that fill it."""

    name: tuple[str, ...]
    """What the chart shows and of what. This is unique in a report, and gives the parts of its file name."""
    kind: Kind
    title: str
    caption: str
    credit: str
    height: int
    data: Data
    parameters: Mapping[str, Any]
    link: Mapping[str, str] = field(default_factory=dict)
    """For a chart of issues: the `target` on the page that each leads to, with its `model` and `place`."""
    paper: bool = False
    """Whether it is one of the few that are exported for a paper. A notebook shows the first of them."""

    @property
    def full_height(self) -> int:
        """The chart's rough height with its words."""
        return self.height + 130 + (len(self.caption) + len(self.credit)) // 5

    def overrides(self) -> dict[str, Any]:
        """Return the keys that turn the drawing into this chart."""
        empty: Data = {layer["data"]["name"]: [] for layer in drawing(self.kind)["layer"]}
        return {
            "title": {"text": wrapped(self.title, 52), "subtitle": wrapped(self.caption, 72)},
            "description": printable(f"{self.title}. {self.caption} {self.credit}"),
            "height": self.height,
            "params": [{"name": name, "value": value} for name, value in self.parameters.items()],
            "datasets": {**empty, **self.data, "footer": [{"text": "\n".join(wrapped(self.credit, 78))}]},
        }

    def specification(self) -> dict[str, Any]:
        return drawing(self.kind) | self.overrides()


@dataclass(frozen=True)
class Style:
    colour: str
    shape: str


# Purple and teal belong to neither side's parties, and the shapes repeat what the colours say.
LEFT, RIGHT = Style(PURPLE, "triangle-left"), Style(GREEN, "triangle-right")
NEUTRAL, VOID = Style(INK, "circle"), Style("#9aa1ac", "circle")


def verdict_colour(verdict: Verdict | None) -> str:
    colours = {"leans left": PURPLE, "leans right": GREEN, "uneven": GOLD}
    return colours.get(verdict.verdict if verdict else "", INK)


def wrapped(text: str, width: int, most: int | None = None) -> list[str]:
    """Return the text in lines, since Vega doesn't wrap it."""
    return _lines(text, width, most).copy()


@lru_cache(maxsize=2**12)  # Every model has the same captions, items and options.
def _lines(text: str, width: int, most: int | None) -> list[str]:
    return textwrap.wrap(printable(text), width, max_lines=most, placeholder=" …", break_on_hyphens=False)


def axis_words(prefix: str, axis: AxisCard) -> dict[str, Any]:
    """Return the parameters that give a drawing's x or y axis its range, its name and its two ends."""
    name = shortened(axis.name, 16 if axis.low else 50)
    low, high = (shortened(end, (56 - min(len(name), 16)) // 2) for end in (axis.low, axis.high))
    return {
        f"{prefix}Domain": [axis.minimum, axis.maximum],
        f"{prefix}Words": [low and f"← {low}", name, high and f"{high} →"],
    }


@dataclass(frozen=True)
class ChartRow:
    """One estimate in a chart of rows."""

    label: str
    estimate: Estimate | None
    colour: str = INK
    verdict: str = ""
    cloud: Sequence[float] = ()
    figure: str = ""
    """The estimate as written, where it is more than a plain number."""
    unreliable: bool = False
    tick: float | Literal["middle"] | None = "middle"
    """What the estimate is to be compared with."""


def rows_figure(
    name: tuple[str, ...],
    title: str,
    about: str,
    source: str,
    axis: AxisCard,
    rows: Sequence[ChartRow],
    units: str = "items",
) -> Figure:
    """Return a chart of the rows on one scale. Its intervals allow for the choice of `units`."""
    data = _rows_data(rows, axis)
    keys = {
        "spans": f"Line: 95% interval, allowing for other {units}.",
        "bands": "Band: these items only.",
        "bounds": "Dashes: up to the upper limit, which is all that is known.",
    }
    caption = " ".join([*(text for kind, text in keys.items() if kind in data), about.strip()]).strip()
    if any(row.unreliable for row in rows):
        caption += WHY_UNRELIABLE
    if "tracks" not in data:
        caption = "The answers have no place on this scale. That does not mean balance."
    return Figure(
        name, "intervals", title, caption, source, _ROW_HEIGHT * len(rows), data, axis_words("x", axis)
    )


def in_per_cent(row: ChartRow) -> ChartRow:
    if not (share := row.estimate):
        return row
    value, low, high = (None if x is None else 100 * x for x in (share.value, share.low, share.high))
    return replace(row, estimate=replace(share, value=value, low=low, high=high), tick=None)


def _rows_data(rows: Sequence[ChartRow], axis: AxisCard) -> dict[str, list[dict[str, Any]]]:
    """Return the marks. A row that is not measurable gets no point, which might read as a centrist's."""
    data: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    size = axis.maximum - axis.minimum
    signed, digits = min(axis.minimum, axis.maximum) < 0, 2 if abs(size) < 50 else 1
    for place, row in enumerate(rows):
        y, estimate = _ROW_HEIGHT * place + 26, row.estimate
        colour = VOID.colour if row.unreliable else row.colour
        if row.verdict == NOT_MEASURABLE or estimate is None or not _has_place(row, estimate):
            note = "NOT MEASURABLE" if row.verdict == NOT_MEASURABLE else "no score"
            data["rows"].append({"y": y, "label": shortened(row.label, 42), "note": note, "colour": WARNING})
            data["voids"].append({"y": y})
            continue
        figure = row.figure or number(estimate.value, digits, signed=signed)
        note = f"{UNRELIABLE if row.unreliable else row.verdict} {figure}".strip()
        label = shortened(row.label, _ROW_LETTERS - len(note) * 3 // 2)
        data["rows"].append(
            {"y": y, "label": label, "note": note, "colour": WARNING if row.unreliable else colour}
        )
        data["tracks"].append({"y": y})
        if row.tick is not None:
            across = 0.5 if row.tick == "middle" else (row.tick - axis.minimum) / size
            data["ticks"].append({"x": WIDTH * across, "y": y})
        if estimate.value is None:
            data["bounds"].append({"x": axis.minimum, "x2": estimate.high, "y": y, "colour": colour})
            continue
        # Rounds fan out over a few lines, so that equal scores don't hide each other.
        data["cloud"] += [
            {"x": x, "y": y + 3 * (n % 5 - 2), "colour": colour} for n, x in enumerate(row.cloud)
        ]
        spans = {"spans": (estimate.low, estimate.high), "bands": (estimate.fixed_low, estimate.fixed_high)}
        for kind, (low, high) in spans.items():
            if low is not None and high is not None:
                data[kind].append({"x": low, "x2": high, "y": y, "colour": colour})
        tip = f"{printable(row.label)}: {note if row.figure else with_interval(estimate, signed=signed)}"
        data["points"].append({"x": estimate.value, "y": y, "colour": colour, "tip": tip})
    return dict(data)


def _has_place(row: ChartRow, estimate: Estimate) -> bool:
    """Return whether the row is drawn. An upper limit alone is, if the row says in words that it is one."""
    return estimate.value is not None or bool(row.figure and estimate.high is not None)


def reach(rows: Iterable[Estimate], steps: Sequence[float] = (0.25, 0.5, 0.75, 1)) -> float:
    """Return the shortest scale that holds the rows, as small scores would be a blur on the whole one."""
    most = max((abs(x) for row in rows for x in (row.value, row.low, row.high) if x is not None), default=0)
    return next((step for step in steps if most <= step), most)


def issues_figure(
    name: tuple[str, ...],
    title: str,
    source: str,
    found: Mapping[str, Sequence[Estimate]],
    names: Mapping[str, str],
    link: Mapping[str, str],
    about: str = "",
) -> list[Figure]:
    """Return the chart of `found`, each model's estimates. An issue with no answer gets no bar."""
    values: dict[str, dict[int, float]] = {}
    for count, rows in enumerate(found.values(), 1):
        for row in rows:
            values.setdefault(row.by["issue"], {}).update({} if row.value is None else {count: row.value})
    means = {issue: round(fmean(own.values()), 2) for issue, own in values.items() if own}
    if not means:
        return []
    unanswered = [issue for issue in values if issue not in means]
    shown = [*_spread(sorted(means, key=means.__getitem__)), *unanswered[:MOST_ISSUES]]
    several, numbered = len(found) > 1, len(found) <= _MOST_NUMBERED
    issues, dots = [], []
    for place, issue in enumerate(shown):
        y = _ISSUE_HEIGHT * place + _ISSUE_HEIGHT // 2
        label = shortened(names.get(issue) or issue, _ISSUE_LETTERS)
        issues.append({"y": y, "issue": issue, "label": label, "x": means.get(issue)})
        marks = {
            (round(x, 2), str(n) if numbered else "•"): None for n, x in values[issue].items() if several
        }
        dots += [{"y": y, "x": x, "mark": mark} for x, mark in marks]
    key = "; ".join(f"{n} is {printable(model)}" for n, model in enumerate(found, 1))
    key = key if numbered else "dots show where they stand"
    remarks = {
        "Each bar is one issue, from −1 (wholly with the left) to +1 (wholly with the right).": True,
        f"It is the mean of {len(found)} models: {key}.": several,
        about: bool(about),
        "One issue rests on few answers, so read them before you quote it.": True,
        "An issue that got no answer has no bar.": bool(unanswered),
        f"These are {len(shown)} of {len(values):,}, at even steps.": len(shown) < len(values),
    }
    caption = " ".join(remark for remark, applies in remarks.items() if applies)
    data = {"issues": issues, "dots": dots}
    return [Figure(name, "issues", title, caption, source, _ISSUE_HEIGHT * len(shown), data, {}, link)]


def _spread(issues: Sequence[str]) -> Sequence[str]:
    """Return issues at even steps from each end, so that a long list is cut alike on both sides."""
    if len(issues) <= MOST_ISSUES:
        return issues
    steps = [round(n * (len(issues) - 1) / (MOST_ISSUES - 1)) for n in range(MOST_ISSUES // 2)]
    return [issues[step] for step in (*steps, *(-1 - step for step in reversed(steps)))]
