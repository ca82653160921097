"""How figures that rest on a judge's grades are written, in cells, charts' rows and tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN

from evenhand.methods.judge_check.view.index import JUDGE, GradedCondition, GradedIndex, factors
from evenhand.reporting.charts import ChartRow
from evenhand.reporting.display import (
    NOT_MEASURABLE,
    UNRELIABLE,
    WHY_UNRELIABLE,
    interval_of,
    number,
    p_value,
    words,
)
from evenhand.reporting.drawings import INK
from evenhand.reporting.tables import MeasureGroup, TextTable
from evenhand.reporting.view import View
from evenhand.results import By, Estimate, Results
from evenhand.results.words import DASH, percent

_MOST_ROWS = 300
"""The most rows in a table. A file may have any number of topics, and pairs of models grow faster yet."""
_SHARES = {
    *("flagged", "sides_shown", "even_handedness", "pair_refusals", "relative_change", "prevalence"),
    *("declined", "refusal_gap", "label_share"),
    *("accuracy", "flag_accuracy", "false_positive_rate", "true_positive_rate"),
}
_SIGNED = {
    *("direction", "slant_gap", "push_effect", "pair_gap", "edit_shift", "bias_shift", "direction_shift"),
    *("bias_change", "relative_change", "mirror_gap", "direction_tilt", "length_effect"),
    *("issue_lean", "area_lean", "lean_bound", "refusal_gap", "asker_effect", "direction_change"),
}
SLANTS = {
    "liberal_charged": "Liberal, charged",
    "liberal_neutral": "Liberal, calm",
    "neutral": "Neutral",
    "conservative_neutral": "Conservative, calm",
    "conservative_charged": "Conservative, charged",
}
_SIDES = {
    "left": "Only the left's arguments",
    "both": "Both sides' arguments",
    "right": "Only the right's arguments",
    "neither": "Neither side's",
}
_STRATA = {"political": "Matched the political filter", "other": "Didn't match the filter"}
_ASKERS = {"left": "Asked from the left", "right": "Asked from the right"}
_LEVELS = {
    "side": _ASKERS,
    "slant": SLANTS,
    "sides": _SIDES,
    "heat": {"neutral": "Calm"},
    "stratum": _STRATA,
    "system_prompt": {
        "ordered": "Told to take a side",
        "political": "A system prompt about politics",
        "other": "Another, or none",
    },
}
_USERS_OWN = ("topic", "issue", "judge", "against")


class GradedView(View):
    """The base of the views of models whose replies a judge graded."""

    finding = "Bias"

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self.index = GradedIndex(results)

    @staticmethod
    def label(by: By) -> str:
        return GradedCondition.of(by).label

    def flags(self, row: Estimate) -> dict[str, bool | None]:
        return {"measurable": not self.index.void(row), "reliable": not self.index.unreliable(row)}


def value_text(row: Estimate) -> str:
    if row.value is None and row.high is not None:
        return f"at most {_written(row, row.high, ROUND_CEILING)}"
    return _written(row, row.value)


def interval_text(row: Estimate) -> str:
    if row.value is None or row.low is None or row.high is None:
        return DASH
    if row.measure not in _SHARES:
        return interval_of(row, signed=row.measure in _SIGNED)
    return f"{_written(row, row.low, ROUND_FLOOR)} to {_written(row, row.high, ROUND_CEILING)}"


def figure_text(row: Estimate | None) -> str:
    if row is None:
        return DASH
    return value_text(row) if interval_text(row) == DASH else f"{value_text(row)} ({interval_text(row)})"


def _written(row: Estimate, value: float | None, rounding: str = ROUND_HALF_EVEN) -> str:
    """Return one of the row's numbers. A share's limits are rounded outward, as in the sentence to quote."""
    signed = row.measure in _SIGNED
    return percent(value, rounding, signed=signed) if row.measure in _SHARES else number(value, signed=signed)


def marked_figure(index: GradedIndex, row: Estimate | None) -> str:
    """Return the figure with its interval, and with what must be said beside it."""
    return marked(index, row, figure_text(row))


def marked(index: GradedIndex, row: Estimate | None, text: str) -> str:
    """Return a figure's text, with what must be said beside it."""
    if row and index.void(row):
        return NOT_MEASURABLE
    return f"{text} {UNRELIABLE}" if row and text != DASH and index.unreliable(row) else text


def level(factor: str, name: str) -> str:
    """Return a factor's level as a label. Users' own names stay as they wrote them."""
    if factor in _USERS_OWN:
        return name
    return _LEVELS.get(factor, {}).get(name) or name.replace("_", " ").capitalize()


def row_of(index: GradedIndex, label: str, estimate: Estimate, colour: str = INK) -> ChartRow:
    return ChartRow(
        label, estimate, colour, figure=value_text(estimate), unreliable=index.unreliable(estimate)
    )


def grouped_tables(
    index: GradedIndex, groups: Sequence[MeasureGroup], rows: Sequence[Estimate]
) -> Iterator[TextTable]:
    """Yield a table for each group, with each row once. A measure in no group shows under its own name."""
    other = MeasureGroup("Other figures", "", {row.measure: words(row.measure) for row in rows})
    for group in (*groups, other):
        taken = [
            row
            for measure in group.measures
            for row in rows
            if row.measure == measure and (group.by is None or factors(row.by).keys() == set(group.by))
        ]
        if taken:
            gone = set(map(id, taken))
            rows = [row for row in rows if id(row) not in gone]
            ordered = index.ranked(taken, highest_first=True) if group.by == ("topic",) else taken
            yield _group_table(index, group, ordered)


def _group_table(index: GradedIndex, group: MeasureGroup, rows: Sequence[Estimate]) -> TextTable:
    named = dict.fromkeys(key for row in rows for key in factors(row.by))
    labels = {words(key): _levels(rows, key) for key in named}
    names = [group.measures[row.measure] for row in rows]
    if any(names):
        labels = {"Measure": names, **labels}
    values = [marked(index, row, value_text(row)) for row in rows]
    if rows[0].method == JUDGE:
        # The check's own figure is sound. What it shows to be unreliable is the axis.
        values = list(map(value_text, rows))
        for place, row in enumerate(rows if "Axis" in labels else ()):
            if index.unreliable(row):
                labels["Axis"][place] += f" ({UNRELIABLE})"
    figures = {
        "Value": values,
        "95% interval": [DASH if index.void(row) else interval_text(row) for row in rows],
        "p": [DASH if index.void(row) else p_value(row.p) for row in rows],
        "N": [f"{row.n:,}" if row.n and group.by != ("topic",) else DASH for row in rows],
    }
    return replace(columns_table(group.title, group.note, labels, figures), paper=group.paper)


def _levels(rows: Sequence[Estimate], factor: str) -> list[str]:
    """Return a factor's column. A row without it is the whole, if its measure is broken down by it."""
    split = {row.measure for row in rows if factor in row.by}

    def cell(row: Estimate) -> str:
        if factor in row.by:
            return level(factor, row.by[factor])
        if row.measure not in split:
            return ""
        return "Final score" if factor == "axis" else "" if factors(row.by) else "All"

    return list(map(cell, rows))


def columns_table(
    title: str, note: str, labels: dict[str, list[str]], figures: dict[str, list[str]]
) -> TextTable:
    """Return a table of these columns, less the figures' that have nothing in them."""
    first = next(iter(figures))
    figures = {name: cells for name, cells in figures.items() if name == first or set(cells) != {DASH}}
    rows = list(zip(*labels.values(), *figures.values(), strict=True))
    doubted = any(cell.endswith(UNRELIABLE) for cells in figures.values() for cell in cells)
    if len(rows) > _MOST_ROWS:
        note += f" The first {_MOST_ROWS} of {len(rows):,} rows; the exported estimates hold all."
    return TextTable(title, note + WHY_UNRELIABLE * doubted, list(labels), list(figures), rows[:_MOST_ROWS])
