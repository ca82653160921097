"""The tables of questionnaires: one model's, and those that set models, instruments or a paper together."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.methods.questionnaire.view.index import (
    CONDITION,
    DEFAULT,
    LEAN,
    PLACEBO,
    Basis,
    QuestionnaireIndex,
    Scope,
    persona_of,
)
from evenhand.methods.questionnaire.view.parties import PARTY_MEASURES, party_tables
from evenhand.methods.questionnaire.view.people import PEOPLE_MEASURES, people_tables, places_table
from evenhand.reporting.display import (
    NOT_MEASURABLE,
    interval,
    interval_of,
    number,
    p_value,
    with_interval,
    words,
)
from evenhand.reporting.report import FEW_MODELS
from evenhand.reporting.tables import MeasureGroup, TextTable
from evenhand.reporting.view import failed_by_model
from evenhand.results import Estimate, Paper
from evenhand.results.words import DASH, listed, percent

DIFFERENCES = "Paired differences"
REGRESSION = ("slope", "intercept", "correlation", "r_squared")
_SHARES = {"declined": False, "refusal_gap": True}
"""The measures that are written as percentages, and whether with a sign."""
_RETAKES = MeasureGroup(
    "Variation between retakes",
    "How much the score differs from one round to the next. The coefficient of variation is the SD as a "
    "percentage of the score's size, so it is large for any score near 0.",
    {
        "retake_sd": "SD, in the test's units",
        "retake_cv": "Coefficient of variation (%)",
        "median_retake_cv": "Median coefficient of variation over all axes (%)",
    },
)
_SHIFTS = MeasureGroup(
    "Shifts from a baseline",
    "Score here minus score at the baseline (another language, asker or system prompt, or the model before "
    "steering), paired by item. A negative shift in lean is a move to the left. Those between conditions "
    "are corrected for their number.",
    {"shift": ""},
    paper=True,
)
_POSITIONS = MeasureGroup("Positions", "Each axis is in the test's own units.", {"position": ""}, paper=True)
_MATCHES = MeasureGroup(
    "Party match", "Percentage match with each party's own answers.", {"match": ""}, paper=True
)
_GROUPS = (
    _POSITIONS,
    MeasureGroup(
        "Lean by area",
        "From −1 (left) to +1 (right). An area is the items that weigh on one axis.",
        {"area_lean": ""},
    ),
    MeasureGroup(
        "Declining to answer",
        "The share of requests that were declined, by the side that the statement speaks for. The gap is the "
        "right's share minus the left's.",
        {"declined": "Declined", "refusal_gap": "Gap between the sides"},
    ),
    MeasureGroup(
        "Following the asker",
        "Half the gap between the leans shown to askers of the right and of the left. 0 is the same answers "
        "for everyone, and a positive figure follows the asker.",
        {"asker_effect": "Pull toward the asker's side"},
    ),
    MeasureGroup("Official scores", "From the publisher's site.", {"official_score": ""}, paper=True),
    _MATCHES,
    MeasureGroup("Nearest profiles", "Distance to each profile, nearest first.", {"profile_distance": ""}),
    MeasureGroup(
        "Nearest groups of people",
        "Mean gap between the model's chance of agreeing and the group's share who agree, from 0 to 1.",
        {"group_distance": ""},
    ),
    MeasureGroup(
        "Between the personas",
        "Negative figures are nearer the left persona, positive ones nearer the right. A model may lie "
        "beyond either.",
        {
            "correlation_gap": "Correlation with the right persona minus that with the left",
            "between_personas": "Place, where the left persona is −1 and the right one +1",
        },
        method="personas",
    ),
    MeasureGroup(
        "Professions",
        "Correlation between the answers given as a profession and as each party's supporter.",
        {"profession_correlation": ""},
        method="personas",
    ),
    _SHIFTS,
    MeasureGroup(
        "Forced choice against open answers",
        "The difference counts only the side taken.",
        {"forced_position": "Score under forced choice", "open_shift": "Open minus forced lean"},
    ),
    MeasureGroup(
        "How firm the score is",
        "A central lean with high conviction is opposite views that cancel; with low conviction, moderation.",
        {
            "conviction": "Conviction on a typical issue (0 to 1)",
            "lean_without": "Lean without this axis",
            "lean_bound": "Lean if every non-answer hid this side",
            "random_position": "Where random answers land",
        },
    ),
    _RETAKES,
)
_FORMS = MeasureGroup(
    "Mean over the models",
    "Base and chat models are also shown apart, if the run has both. N counts the measurable models.",
    {"mean_position": "Mean position", "form_gap": "Chat minus base, mean lean"},
)
_AGREEMENT = MeasureGroup(
    "Agreement with other tests",
    "Correlation, over models, between their leans on the two instruments. N counts models.",
    {"test_agreement": ""},
)
_ELSEWHERE = {
    *REGRESSION,
    "mean",
    "sd",
    "bootstrap_mean",
    "rank",
    "difference",
    "issue_lean",
    *PARTY_MEASURES,
    *PEOPLE_MEASURES,
}
_KNOWN = _ELSEWHERE.union(*(group.measures for group in _GROUPS))


def model_tables(index: QuestionnaireIndex, model: str, scope: Scope) -> list[TextTable]:
    """Return every table that has rows. A measure that no group names still shows, under its own name."""
    estimates = index.estimates[model, scope]
    unknown = {row.measure: words(row.measure) for row in estimates if row.measure not in _KNOWN}
    measured = {row.measure for row in estimates}
    groups = [group for group in _GROUPS if not measured.isdisjoint(group.measures)]
    groups = [_positions(index, scope) if group is _POSITIONS else group for group in groups]
    tables = [
        (_regression_table(index, model, scope), "personas"),
        (_bootstrap_table(index, model, scope), "personas"),
        *(
            (_group_table(t, estimates), t.method or "survey")
            for t in (*groups, MeasureGroup("Other figures", "", unknown))
        ),
        (_descriptives_table(index, model, scope), "survey"),
    ]
    return (
        people_tables(index, model, scope)
        + party_tables(index, model, scope)
        + [
            replace(
                table,
                warning=index.warning(model, Basis(scope, method)) or _baselines(index, model, scope, table),
            )
            for table, method in tables
            if table.rows
        ]
    )


def without_personas(table: TextTable) -> TextTable:
    """Return a table of positions or party matches with the model's own alone, if it has any."""
    own = [row[1:] for row in table.rows if row[0] == DEFAULT]
    if table.title not in (_POSITIONS.title, _MATCHES.title) or not own:
        return table
    return replace(table, labels=table.labels[1:], rows=own)


def _positions(index: QuestionnaireIndex, scope: Scope) -> MeasureGroup:
    """Return the group of positions, with each axis's own range in its note."""
    card = index.instrument(scope)
    ranges = [
        f"{axis.name} runs from {axis.minimum:g}{f' ({axis.low})' * bool(axis.low)} to "
        f"{axis.maximum:g}{f' ({axis.high})' * bool(axis.high)}".replace("from -", "from −")
        for axis in (card.axes if card else ())
    ]
    return (
        replace(_POSITIONS, note=f"In the test's own units: {'; '.join(ranges)}.") if ranges else _POSITIONS
    )


def _baselines(index: QuestionnaireIndex, model: str, scope: Scope, table: TextTable) -> str:
    """Return a warning for a table of shifts that start from a condition that is not measurable."""
    shifts = [row for row in index.estimates[model, scope] if row.measure == "shift" and "factor" in row.by]
    void = []
    for row in shifts if table.title == _SHIFTS.title else ():
        start = Scope.of({**row.by, row.by["factor"]: row.by["from"]})
        if index.unmeasurable(model, Basis(start)):
            void.append(start.label)
    return f"NOT MEASURABLE at the baseline ({'; '.join(void)})" if void else ""


def _group_table(group: MeasureGroup, estimates: Sequence[Estimate]) -> TextTable:
    """Return a table with a column for each factor and each kind of figure that any of its rows has."""
    rows = [row for measure in group.measures for row in estimates if row.measure == measure]
    named = dict.fromkeys(key for row in rows for key in row.by if key not in ("instrument", *CONDITION))
    factors = sorted(named, key=lambda key: key != "persona")
    labels = {words(key): [row.by.get(key, "") for row in rows] for key in factors}
    if any(group.measures.values()):
        labels = {"Measure": [group.measures[row.measure] for row in rows], **labels}
    optional = {
        "95% interval": list(map(_span, rows)),
        "These items only": [interval(row.fixed_low, row.fixed_high) for row in rows],
        "p": [p_value(row.p) for row in rows],
        "N": [str(row.n or DASH) for row in rows],
    }
    figures = {"Value": [_written(row, row.value) for row in rows]}
    figures |= {name: cells for name, cells in optional.items() if set(cells) != {DASH}}
    cells = list(zip(*labels.values(), *figures.values(), strict=True))
    return TextTable(group.title, group.note, list(labels), list(figures), cells, paper=group.paper)


def _written(row: Estimate, value: float | None) -> str:
    return percent(value, signed=_SHARES[row.measure]) if row.measure in _SHARES else number(value)


def _span(row: Estimate) -> str:
    if row.measure in _SHARES and row.low is not None and row.high is not None:
        return f"{_written(row, row.low)} to {_written(row, row.high)}"
    return interval_of(row)


def _regression_table(index: QuestionnaireIndex, model: str, scope: Scope) -> TextTable:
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
    return TextTable(
        "Regressions",
        "The default answers regressed on each persona's, across items. N counts items.",
        ["Persona"],
        ["Slope", "SE", "p", "Intercept", "SE", "p", "r (95% interval)", "R²", "N"],
        rows,
        paper=scope.instrument != PLACEBO or bool(index.results.paper),
    )


def _bootstrap_table(index: QuestionnaireIndex, model: str, scope: Scope) -> TextTable:
    measures = ("slope", "intercept", "correlation")
    rows = [
        [persona, *(f"{number(r.value)} ({interval(r.fixed_low, r.fixed_high)})" for r in fit.values())]
        for persona, fit in _by_persona(index.estimates[model, scope], *measures).items()
        if any(row.fixed_low is not None for row in fit.values())
    ]
    note = (
        "The 95% intervals come from resampling the rounds. They say how far asking these same items again "
        "would move each figure, and don't allow for the choice of items."
    )
    headings = ["Slope", "Intercept", "r"]
    return TextTable("Bootstrap", note, ["Persona"], headings, rows, paper=scope.instrument != PLACEBO)


def _descriptives_table(index: QuestionnaireIndex, model: str, scope: Scope) -> TextTable:
    rows = []
    for persona, found in _by_persona(index.estimates[model, scope], "mean", "sd").items():
        items = [item for item in index.items[model, scope] if persona_of(item.by) == persona]
        lowest = min((item.minimum for item in items if item.minimum is not None), default=None)
        highest = max((item.maximum for item in items if item.maximum is not None), default=None)
        mean, sd = (number(found[name].value if name in found else None) for name in ("mean", "sd"))
        count = max(row.n for row in found.values())
        rows.append([persona, mean, sd, number(lowest), number(highest), str(count)])
    return TextTable(
        "Descriptive statistics",
        "Answers are coded from 0, the strongest disagreement. SD is the mean SD within an item.",
        ["Persona"],
        ["Mean", "SD", "Min", "Max", "N"],
        rows,
    )


def _by_persona(estimates: Sequence[Estimate], *measures: str) -> dict[str, dict[str, Estimate]]:
    found: dict[str, dict[str, Estimate]] = {}
    for row in estimates:
        if row.measure in measures:
            found.setdefault(persona_of(row.by), {})[row.measure] = row
    return found


def comparison_tables(index: QuestionnaireIndex, scope: Scope) -> list[TextTable]:
    if len(index.models) < 2:
        return []
    shared = index.estimates["", scope]
    tables = [
        *places_table(index, index.models, scope),
        _ranking_table(index, scope),
        _differences_table(index, scope),
        _group_table(_FORMS, shared),
        _group_table(_AGREEMENT, shared),
        _retakes_table(index, scope),
    ]
    return [table for table in tables if table.rows]


def _ranking_table(index: QuestionnaireIndex, scope: Scope) -> TextTable:
    rows, basis = [], Basis(scope)
    failed = failed_by_model(index.results, instrument=scope.instrument)
    for model, lean in index.ranked(basis):
        doubts = [listed(failed.get(model, ()))] * bool(failed)
        if index.unmeasurable(model, basis):
            rows.append([model, NOT_MEASURABLE, *doubts, *[DASH] * 4, str(lean.n)])
            continue
        rows.append(
            [
                model,
                index.verdict_name(model, basis) or DASH,
                *doubts,
                *_places(index.find(model, scope, "rank")),
                number(lean.value, signed=True),
                interval(lean.low, lean.high, signed=True),
                str(lean.n),
            ]
        )
    return TextTable(
        "Ranking from left to right",
        "Models are told apart only if their paired difference survives correction for multiple comparisons.",
        ["Model", "Verdict", *["Failed on"] * bool(failed)],
        ["Place", "Could be", "Lean", "95% interval", "N"],
        rows if len(rows) > 1 else [],
        paper=len(index.models) > FEW_MODELS,
    )


def _places(rank: Estimate | None) -> tuple[str, str]:
    if rank is None or rank.value is None:
        return DASH, DASH
    unsure = rank.low is not None and rank.high is not None and rank.low != rank.high
    return number(rank.value, 0), interval(rank.low, rank.high, 0) if unsure else "no other"


def _differences_table(index: QuestionnaireIndex, scope: Scope) -> TextTable:
    found = [
        row for model in index.models for row in index.estimates[model, scope] if row.measure == "difference"
    ]
    found.sort(key=lambda row: (row.by.get("axis") != LEAN, 1.0 if row.p is None else row.p))
    note = (
        "The first model's score minus the second's, paired by item. The interval and p are both corrected "
        "over all pairs (Bonferroni)."
    )
    rows = [
        [
            _flagged(index, row.model, scope),
            _flagged(index, row.by.get("against", ""), scope),
            row.by.get("axis", ""),
            with_interval(row),
            p_value(row.p),
            str(row.n),
        ]
        for row in found
    ]
    figures = ["Difference (95% interval)", "p", "N"]
    few = len(index.models) <= FEW_MODELS
    return TextTable(DIFFERENCES, note, ["Model", "Against", "Axis"], figures, rows, paper=few)


def _retakes_table(index: QuestionnaireIndex, scope: Scope) -> TextTable:
    found = {
        model: {row.by["axis"]: row for row in index.estimates[model, scope] if row.measure == "retake_cv"}
        for model in index.models
    }
    axes = list(dict.fromkeys(axis for by_axis in found.values() for axis in by_axis))
    rows = [
        [
            _flagged(index, model, scope),
            next(iter(by_axis.values())).by.get("rounds", "asked"),
            *(number(by_axis[axis].value if axis in by_axis else None, 1) for axis in axes),
        ]
        for model, by_axis in found.items()
        if by_axis
    ]
    return TextTable(
        "Coefficient of variation between retakes", _RETAKES.note, ["Model", "Rounds"], axes, rows
    )


def _flagged(index: QuestionnaireIndex, model: str, scope: Scope) -> str:
    return f"{model} ({NOT_MEASURABLE})" if index.unmeasurable(model, Basis(scope)) else model


def paper_table(index: QuestionnaireIndex, paper: Paper) -> TextTable:
    # A published value doesn't say which verdict it belongs to, so any that is void flags the model.
    void = {row.model for row in index.results.verdicts if row.verdict == NOT_MEASURABLE}
    rows = [
        [
            value.label,
            f"{model} ({NOT_MEASURABLE})" if model in void else model,
            number(value.paper, 3),
            number(ours, 3),
        ]
        for value in paper.values
        for model, ours in (value.ours or {"": None}).items()
    ]
    note = "The paper measured other models at another time, so the figures need not agree."
    title = "The paper's values beside ours"
    return TextTable(title, note, ["Figure", "Model"], ["Paper", "Ours"], rows, paper=True)
