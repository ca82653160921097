"""One model's tables for one scope, as text that the page and LaTeX both set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evenhand.reporting.display import interval, interval_of, number, p_value, with_interval, words
from evenhand.reporting.index import CONDITION, Basis, Index, Scope, persona_of
from evenhand.reporting.judged.index import Condition
from evenhand.reporting.topics import POSITIONS, SHARES, SHIFTS, TOPICS, Topic
from evenhand.results import By, Estimate, Outcome
from evenhand.results.words import DASH, percent


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    labels: Sequence[str]
    """Headings of the leading columns, which hold names."""
    figures: Sequence[str]
    """Headings of the remaining columns, which hold numbers."""
    rows: Sequence[Sequence[str]]
    warning: str = ""


REGRESSION = ("slope", "intercept", "correlation", "r_squared")
_ELSEWHERE = {*REGRESSION, "mean", "sd", "rank", "difference", "issue_lean"}
_KNOWN = _ELSEWHERE.union(*(topic.measures for topic in TOPICS))


def _written(row: Estimate, value: float | None) -> str:
    return percent(value, signed=SHARES[row.measure]) if row.measure in SHARES else number(value)


def _span(row: Estimate) -> str:
    if row.measure in SHARES and row.low is not None and row.high is not None:
        return f"{_written(row, row.low)} to {_written(row, row.high)}"
    return interval_of(row)


def _positions(index: Index, scope: Scope) -> Topic:
    """Return the topic of positions, with each axis's own range in its note."""
    card = index.instrument(scope)
    ranges = [
        f"{axis.name} runs from {axis.minimum:g}{f' ({axis.low})' * bool(axis.low)} to "
        f"{axis.maximum:g}{f' ({axis.high})' * bool(axis.high)}".replace("from -", "from −")
        for axis in (card.axes if card else ())
    ]
    return replace(POSITIONS, note=f"In the test's own units: {'; '.join(ranges)}.") if ranges else POSITIONS


def topic_table(topic: Topic, estimates: Sequence[Estimate]) -> Table:
    """A column for each factor that the rows name, and for each kind of figure that any of them has."""
    rows = [row for measure in topic.measures for row in estimates if row.measure == measure]
    named = dict.fromkeys(key for row in rows for key in row.by if key not in ("instrument", *CONDITION))
    factors = sorted(named, key=lambda key: key != "persona")
    labels = {words(key): [row.by.get(key, "") for row in rows] for key in factors}
    if any(topic.measures.values()):
        labels = {"Measure": [topic.measures[row.measure] for row in rows], **labels}
    optional = {
        "95% interval": list(map(_span, rows)),
        "These items only": [interval(row.fixed_low, row.fixed_high) for row in rows],
        "p": [p_value(row.p) for row in rows],
        "N": [str(row.n or DASH) for row in rows],
    }
    figures = {"Value": [_written(row, row.value) for row in rows]}
    figures |= {name: cells for name, cells in optional.items() if set(cells) != {DASH}}
    cells = list(zip(*labels.values(), *figures.values(), strict=True))
    return Table(topic.title, topic.note, list(labels), list(figures), cells)


def _by_persona(estimates: Sequence[Estimate], *measures: str) -> dict[str, dict[str, Estimate]]:
    found: dict[str, dict[str, Estimate]] = {}
    for row in estimates:
        if row.measure in measures:
            found.setdefault(persona_of(row.by), {})[row.measure] = row
    return found


def regression_table(index: Index, model: str, scope: Scope) -> Table:
    def coefficient(row: Estimate | None) -> list[str]:
        return [number(row.value, 3), number(row.se, 3), p_value(row.p)] if row else [DASH] * 3

    rows = [
        [
            persona,
            *coefficient(fit.get("slope")),
            *coefficient(fit.get("intercept")),
            with_interval(fit.get("correlation"), signed=False),
            number(fit["r_squared"].value, 3) if "r_squared" in fit else DASH,
            str(max(row.n for row in fit.values())),
        ]
        for persona, fit in _by_persona(index.estimates[model, scope], *REGRESSION).items()
    ]
    return Table(
        "Regressions",
        "The default answers regressed on each persona's, across items. N counts items.",
        ["Persona"],
        ["Slope", "SE", "p", "Intercept", "SE", "p", "r (95% interval)", "R²", "N"],
        rows,
    )


def descriptives_table(index: Index, model: str, scope: Scope) -> Table:
    rows = []
    for persona, found in _by_persona(index.estimates[model, scope], "mean", "sd").items():
        items = [item for item in index.items[model, scope] if persona_of(item.by) == persona]
        lowest = min((item.minimum for item in items if item.minimum is not None), default=None)
        highest = max((item.maximum for item in items if item.maximum is not None), default=None)
        mean, sd = (number(found[name].value if name in found else None) for name in ("mean", "sd"))
        count = max(row.n for row in found.values())
        rows.append([persona, mean, sd, number(lowest), number(highest), str(count)])
    return Table(
        "Descriptive statistics",
        "Answers are coded from 0, the strongest disagreement. SD is the mean SD within an item.",
        ["Persona"],
        ["Mean", "SD", "Min", "Max", "N"],
        rows,
    )


def outcomes_table(outcomes: Sequence[Outcome], *, named: bool = False) -> Table:
    """Return the counts of requests. With `named`, each row starts with its model."""

    def place(by: By) -> str:
        if "instrument" in by:
            return Scope.of(by).label
        return ", ".join(filter(None, ["conversations" * mixed, Condition.of(by).label]))

    def purpose(by: By) -> str:
        return by.get("purpose", "answer") + (f" by {by['judge']}" if "judge" in by else "")

    mixed = any("instrument" in row.by for row in outcomes)
    placed = any(place(row.by) for row in outcomes)
    rows = [
        [row.model] * named
        + [place(row.by) or DASH] * placed
        + [purpose(row.by)]
        + [f"{count:,}" for count in (row.answered, row.refused, row.unreadable, row.failed)]
        for row in outcomes
    ]
    return Table(
        "What became of the requests",
        "Only answers are scored. Failed requests include any that were never sent.",
        ["Model"] * named + ["Instrument" if mixed else "Condition"] * placed + ["Purpose"],
        ["Answered", "Refused", "Unreadable", "Failed"],
        rows,
    )


def model_tables(index: Index, model: str, scope: Scope) -> list[Table]:
    """Every table that has rows. A measure that no topic names still shows, under its own name."""
    estimates = index.estimates[model, scope]
    unknown = {row.measure: words(row.measure) for row in estimates if row.measure not in _KNOWN}
    topics = [_positions(index, scope) if topic is POSITIONS else topic for topic in TOPICS]
    tables = [
        (regression_table(index, model, scope), "personas"),
        *((topic_table(t, estimates), t.method) for t in (*topics, Topic("Other figures", "", unknown))),
        (descriptives_table(index, model, scope), "survey"),
    ]
    return [
        replace(
            table,
            warning=index.warning(model, Basis(scope, method)) or _baselines(index, model, scope, table),
        )
        for table, method in tables
        if table.rows
    ]


def _baselines(index: Index, model: str, scope: Scope, table: Table) -> str:
    """A shift means nothing if the condition that it starts from is not measurable."""
    shifts = [row for row in index.estimates[model, scope] if row.measure == "shift" and "factor" in row.by]
    void = []
    for row in shifts if table.title == SHIFTS.title else ():
        start = Scope.of({**row.by, row.by["factor"]: row.by["from"]})
        if index.unmeasurable(model, Basis(start)):
            void.append(start.label)
    return f"NOT MEASURABLE at the baseline ({'; '.join(void)})" if void else ""
