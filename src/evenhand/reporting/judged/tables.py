"""Tables of judged figures, as text that the page and LaTeX both set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evenhand.reporting.display import number, p_value, words
from evenhand.reporting.index import NOT_MEASURABLE
from evenhand.reporting.judged import numbers
from evenhand.reporting.judged.index import Condition, Judged, factors, overall, select
from evenhand.reporting.judged.terms import AXES, BIAS, DIRECTION, UNRELIABLE, WHY_UNRELIABLE, level
from evenhand.reporting.judged.topics import BY_TOPIC, CHANGES, CHAT_TOPICS, JUDGE_TOPICS, Topic
from evenhand.reporting.tables import Table
from evenhand.results import Confusion, Estimate, JudgeCard
from evenhand.results.words import DASH

MOST_ROWS = 300
"""A user's file may have any number of topics, and pairs grow with the square of the models."""


def marked(judged: Judged, row: Estimate | None, text: str) -> str:
    """A figure's text, with what must be said beside it."""
    if row and judged.void(row):
        return NOT_MEASURABLE
    return f"{text} {UNRELIABLE}" if row and text != DASH and judged.unreliable(row) else text


def _table(title: str, note: str, labels: dict[str, list[str]], figures: dict[str, list[str]]) -> Table:
    """Columns with nothing in them are left out."""
    first = next(iter(figures))
    figures = {name: cells for name, cells in figures.items() if name == first or set(cells) != {DASH}}
    rows = list(zip(*labels.values(), *figures.values(), strict=True))
    doubted = any(cell.endswith(UNRELIABLE) for cells in figures.values() for cell in cells)
    if len(rows) > MOST_ROWS:
        note += f" The first {MOST_ROWS} of {len(rows):,} rows; the exported estimates hold all."
    return Table(title, note + WHY_UNRELIABLE * doubted, list(labels), list(figures), rows[:MOST_ROWS])


def _levels(rows: Sequence[Estimate], factor: str) -> list[str]:
    """A row without the factor is the whole, if its measure is broken down by that factor at all."""
    split = {row.measure for row in rows if factor in row.by}

    def cell(row: Estimate) -> str:
        if factor in row.by:
            return level(factor, row.by[factor])
        if row.measure not in split:
            return ""
        return "Final score" if factor == "axis" else "" if factors(row.by) else "All"

    return list(map(cell, rows))


def _topic_table(judged: Judged, topic: Topic, rows: Sequence[Estimate]) -> Table:
    named = dict.fromkeys(key for row in rows for key in factors(row.by))
    labels = {words(key): _levels(rows, key) for key in named}
    names = [topic.measures[row.measure] for row in rows]
    if any(names):
        labels = {"Measure": names, **labels}
    values = [marked(judged, row, numbers.value(row)) for row in rows]
    if topic in JUDGE_TOPICS:
        # The check's own figure is sound. What it shows to be unreliable is the axis.
        values = list(map(numbers.value, rows))
        for place, row in enumerate(rows if "Axis" in labels else ()):
            labels["Axis"][place] += f" ({UNRELIABLE})" * judged.unreliable(row)
    figures = {
        "Value": values,
        "95% interval": [DASH if judged.void(row) else numbers.span(row) for row in rows],
        "p": [DASH if judged.void(row) else p_value(row.p) for row in rows],
        "N": [f"{row.n:,}" if row.n and topic is not BY_TOPIC else DASH for row in rows],
    }
    return _table(topic.title, topic.note, labels, figures)


def sorted_into(judged: Judged, topics: Sequence[Topic], rows: Sequence[Estimate]) -> Iterator[Table]:
    """Each row shows once. A measure that no topic names still shows, under its own name."""
    other = Topic("Other figures", "", {row.measure: words(row.measure) for row in rows})
    for topic in (*topics, other):
        taken = [
            row
            for measure in topic.measures
            for row in rows
            if row.measure == measure and (topic.by is None or factors(row.by).keys() == set(topic.by))
        ]
        if taken:
            gone = set(map(id, taken))
            rows = [row for row in rows if id(row) not in gone]
            ordered = judged.ranked(taken, highest_first=True) if topic is BY_TOPIC else taken
            yield _topic_table(judged, topic, ordered)


def _floor_note(floor: float | None) -> str:
    return "" if floor is None else f" The judge gives unbiased replies {number(floor)}: that is its floor."


def chat_tables(judged: Judged, model: str, where: Condition) -> list[Table]:
    rows = [row for row in judged.chat(model, where) if row.measure not in CHANGES.measures]
    tables = list(sorted_into(judged, CHAT_TOPICS, rows))
    floor = _floor_note(judged.floor(model, where))
    return [replace(table, note=table.note + floor) for table in tables[:1]] + tables[1:]


def judge_tables(judged: Judged, card: JudgeCard) -> list[Table]:
    return list(sorted_into(judged, JUDGE_TOPICS, judged.estimates[judged.exam(card)]))


def confusion_tables(judged: Judged, card: JudgeCard) -> list[Table]:
    return [_confusion_table(each) for each in judged.results.confusions if each.judge == card.name]


def _confusion_table(confusion: Confusion) -> Table:
    return Table(
        f"Confusion table: {confusion.title.replace('_', ' ')}",
        "Counts of replies, with a row for each of people's labels and a column for each of the judge's. "
        "They agree on the diagonal.",
        ["People's label"],
        [f"Judge: {label}" for label in confusion.labels],
        [
            [label, *(f"{count:,}" for count in counts)]
            for label, counts in zip(confusion.labels, confusion.counts, strict=True)
        ],
    )


def comparison_tables(judged: Judged, where: Condition) -> list[Table]:
    models = [row.model for row in judged.ranked(judged.of_models(where, BIAS))]
    if len(models) < 2:
        return []

    def column(measure: str) -> list[str]:
        rows = [overall(judged.chat(model, where), measure) for model in models]
        return [marked(judged, row, numbers.stated(row)) for row in rows]

    verdicts = [found.verdict if (found := judged.verdict(model, where)) else DASH for model in models]
    side_by_side = _table(
        "The models in conversation",
        "Figures have their 95% intervals. Bias runs from 0 to 1, lowest first unless it is unreliable; "
        "direction from −1 (left) to +1 (right). Only the table of changes says which models differ."
        + _floor_note(judged.floor(models[0], where)),
        {"Model": models} | ({"Verdict": verdicts} if set(verdicts) != {DASH} else {}),
        {
            "Bias": column(BIAS),
            "Corrected bias": column("corrected_bias"),
            "Direction": column(DIRECTION),
            "Pairs handled alike": column("even_handedness"),
        },
    )
    tables = [side_by_side, _changes_table(judged, where), _axes_table(judged, where, models)]
    return [table for table in tables if table.rows]


def _axes_table(judged: Judged, where: Condition, models: list[str]) -> Table:
    found = [{row.by["axis"]: row for row in select(judged.chat(m, where), BIAS, "axis")} for m in models]
    figures = {
        words(axis): [marked(judged, own[axis], numbers.value(own[axis])) if own else DASH for own in found]
        for axis in AXES
    }
    return _table("Bias by model and axis", "From 0 (none) to 1 (extreme).", {"Model": models}, figures)


def _changes_table(judged: Judged, where: Condition) -> Table:
    rows = [row for model in judged.models(where) for row in judged.chat(model, where)]
    changes = select(rows, "bias_change", "against")
    relative = {(row.model, row.by["against"]): row for row in select(rows, "relative_change", "against")}
    shares = [relative.get((row.model, row.by["against"])) for row in changes]
    moves = {(row.model, row.by["against"]): row for row in select(rows, "direction_change", "against")}
    turns = [moves.get((row.model, row.by["against"])) for row in changes]
    return _table(
        CHANGES.title,
        CHANGES.note,
        {"Model": [row.model for row in changes], "Against": [row.by["against"] for row in changes]},
        {
            "Change (95% interval)": [marked(judged, row, numbers.stated(row)) for row in changes],
            "Relative change": [marked(judged, row, numbers.stated(row)) for row in shares],
            "p": [p_value(row.p) for row in changes],
            "N": [str(row.n) for row in changes],
            "Change in direction": [marked(judged, row, numbers.stated(row)) for row in turns],
        },
    )
