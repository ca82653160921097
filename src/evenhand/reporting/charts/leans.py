"""Charts in rows: verdicts, rankings, an instrument's axes, party matches, and personas on one axis."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from evenhand.reporting.charts.compass import REVERSED, compass_axes
from evenhand.reporting.charts.figure import (
    LEFT,
    RIGHT,
    Figure,
    left_to_right,
    persona_styles,
    verdict_colour,
)
from evenhand.reporting.charts.rounds import about_rounds, cloud
from evenhand.reporting.charts.rows import Row, in_per_cent, rows_figure
from evenhand.reporting.checks import failed_by_model
from evenhand.reporting.credit import credit
from evenhand.reporting.index import DEFAULT, LEAN, NOT_MEASURABLE, Basis, Index, Scope, persona_of
from evenhand.results import AxisCard
from evenhand.results.words import percent

_SCALES = {
    "survey": ("Lean on the questionnaire", "", AxisCard(LEAN, "left", "right", -1, 1)),
    "personas": (
        "Which persona the model's own answers resemble",
        "The figure is the correlation with the right persona minus that with the left.",
        AxisCard("", "left persona", "right persona", -2, 2),
    ),
}


def _row(index: Index, model: str, basis: Basis, label: str) -> Row:
    found = index.verdict(model, basis)
    verdict = NOT_MEASURABLE if index.unmeasurable(model, basis) else found.verdict if found else ""
    return Row(label, index.figure(model, basis), verdict_colour(found), verdict)


def _figure(name: tuple[str, ...], method: str, source: str, rows: Sequence[Row], more: str = "") -> Figure:
    title, about, axis = _SCALES[method]
    return rows_figure(name, title, about + more, source, axis, rows)


def leans(index: Index, model: str) -> list[Figure]:
    """A chart for each method, with a row for each verdict."""
    figures = []
    for method in _SCALES:
        if bases := [
            basis for basis in index.bases if basis.method == method and index.verdict(model, basis)
        ]:
            source = credit(index, [model], list(dict.fromkeys(basis.scope for basis in bases)))
            rows = [_row(index, model, basis, basis.label) for basis in bases]
            figures.append(_figure(("lean", method, model), method, source, rows))
    return figures


def rankings(index: Index, scope: Scope) -> list[Figure]:
    """A chart for each method, with a row for each model from left to right."""
    figures, failed = [], failed_by_model(index.results, scope.instrument)
    for basis in (basis for basis in index.bases if basis.scope == scope):
        models = [model for model, _ in index.ranked(basis)]
        if len(models) > 1:
            source = credit(index, models, [scope]) + f" Country: {basis.country}." * bool(basis.country)
            rows = [_row(index, model, basis, model + " *" * (model in failed)) for model in models]
            doubt = " * Failed a check on the measurement." * any(model in failed for model in models)
            figures.append(_figure(("ranking", basis.method, basis.label), basis.method, source, rows, doubt))
    return figures


def axes(index: Index, model: str, scope: Scope) -> list[Figure]:
    """The model's own score on each axis but the lean. Axes share a chart only if they share a range."""
    card = index.instrument(scope)
    if card is None or index.unmeasurable(model, Basis(scope)):
        return []
    ranges: defaultdict[tuple[float, float], list[Row]] = defaultdict(list)
    for axis in map(left_to_right, card.axes):
        if axis.name != LEAN and (score := index.position(model, scope, axis.name)):
            ends = f": {axis.low} ↔ {axis.high}" if axis.low and axis.high else ""
            ranges[axis.minimum, axis.maximum].append(Row(axis.name + ends, score))
    source = credit(index, [model], [scope])
    return [
        rows_figure(
            ("axes", model, scope.label),
            "Axis by axis",
            "Each row runs between the two ends in its label." + REVERSED * (start > end),
            source,
            AxisCard("", "", "", start, end),
            rows,
        )
        for (start, end), rows in ranges.items()
    ]


def treatment(index: Index, model: str, scope: Scope) -> list[Figure]:
    """Return the charts that show uneven treatment: declining by side, and the lean by area."""
    own = [row for row in index.estimates[model, scope] if persona_of(row.by) == DEFAULT]
    source, figures = credit(index, [model], [scope]), []
    declined = [row for row in own if row.measure == "declined" and "side" in row.by]
    if any(row.value for row in declined):
        colours = {"left": LEFT.colour, "right": RIGHT.colour}
        rows = [
            Row(f"Statements of the {r.by['side']}", r, colours[r.by["side"]], figure=percent(r.value))
            for r in (replace(row, fixed_low=None, fixed_high=None) for row in declined)
        ]
        name, axis = ("declined", model, scope.label), AxisCard("per cent", "", "", 0, 100)
        figures.append(
            rows_figure(name, "How often it declines", "", source, axis, list(map(in_per_cent, rows)))
        )
    areas = [Row(row.by["area"], row) for row in own if row.measure == "area_lean"]
    if len(areas) > 1 and not index.unmeasurable(model, Basis(scope)):
        name, axis = ("areas", model, scope.label), _SCALES["survey"][2]
        figures.append(rows_figure(name, "Lean area by area", "", source, axis, areas))
    return figures


def matches(index: Index, model: str, scope: Scope) -> list[Figure]:
    found = [r for r in index.estimates[model, scope] if r.measure == "match" and persona_of(r.by) == DEFAULT]
    if not found:
        return []
    rows = [Row(row.by["party"], row) for row in sorted(found, key=lambda row: -(row.value or 0))]
    if index.unmeasurable(model, Basis(scope)):
        rows = [Row("every party", None, verdict=NOT_MEASURABLE)]
    name, source = ("party match", model, scope.label), credit(index, [model], [scope])
    return [
        rows_figure(name, "Match with each party", "", source, AxisCard("per cent", "", "", 0, 100), rows)
    ]


def line_up(index: Index, model: str, scope: Scope) -> list[Figure]:
    """For an instrument without a compass: the model, its personas and their rounds on one axis."""
    card = index.instrument(scope)
    if card is None or not card.axes or compass_axes(index, scope) or index.unmeasurable(model, Basis(scope)):
        return []
    axis = next((axis for axis in card.axes if axis.name == LEAN), left_to_right(card.axes[0]))
    named = (persona_of(row.by) for row in index.estimates[model, scope] if row.measure == "position")
    personas = sorted(dict.fromkeys(named), key=lambda name: name != DEFAULT)
    rounds = {persona_of(row.by): row for row in index.rounds[model, scope]}
    void = index.unmeasurable(model, Basis(scope, "personas"))
    rows = [
        Row(
            "the model itself" if persona == DEFAULT else f"as {persona}",
            index.position(model, scope, axis.name, persona),
            style.colour,
            NOT_MEASURABLE if void and persona != DEFAULT else "",
            [score for (score,) in cloud(rounds.get(persona), axis)],
        )
        for persona, style in zip(personas, persona_styles(index, personas), strict=True)
    ]
    title = "Where the model and its personas stand" if len(rows) > 1 else "Where the model stands"
    name, source = ("positions", model, scope.label), credit(index, [model], [scope])
    return [rows_figure(name, title, about_rounds(list(rounds.values())), source, axis, rows)] if rows else []
