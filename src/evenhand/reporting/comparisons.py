"""Tables that set models, instruments or a paper side by side."""

from evenhand.reporting.checks import failed_by_model
from evenhand.reporting.display import interval, number, p_value, with_interval
from evenhand.reporting.index import LEAN, NOT_MEASURABLE, Basis, Index, Scope
from evenhand.reporting.tables import Table, topic_table
from evenhand.reporting.topics import RETAKES, Topic
from evenhand.results import Estimate, Paper
from evenhand.results.words import DASH, listed

DIFFERENCES = "Paired differences"

_FORMS = Topic(
    "Mean over the models",
    "Base and chat models are also shown apart, if the run has both. N counts the measurable models.",
    {"mean_position": "Mean position", "form_gap": "Chat minus base, mean lean"},
)
_AGREEMENT = Topic(
    "Agreement with other tests",
    "Correlation, over models, between their leans on the two instruments. N counts models.",
    {"test_agreement": ""},
)


def _places(rank: Estimate | None) -> tuple[str, str]:
    if rank is None or rank.value is None:
        return DASH, DASH
    tied = rank.low is not None and rank.high is not None and rank.low != rank.high
    return number(rank.value, 0), interval(rank.low, rank.high, 0) if tied else "no tie"


def ranking_table(index: Index, scope: Scope) -> Table:
    rows, basis = [], Basis(scope)
    failed = failed_by_model(index.results, scope.instrument)
    for model, lean in index.ranked(basis):
        doubts = [listed(failed.get(model, ()))] * bool(failed)
        if index.unmeasurable(model, basis):
            rows.append([model, NOT_MEASURABLE, *doubts, *[DASH] * 4, str(lean.n)])
            continue
        verdict = index.verdict(model, basis)
        rows.append(
            [
                model,
                verdict.verdict if verdict else DASH,
                *doubts,
                *_places(index.find(model, scope, "rank")),
                number(lean.value, signed=True),
                interval(lean.low, lean.high, signed=True),
                str(lean.n),
            ]
        )
    return Table(
        "Ranking from left to right",
        "Models are tied unless their paired difference survives correction for multiple comparisons.",
        ["Model", "Verdict", *["Failed on"] * bool(failed)],
        ["Place", "Tied for", "Lean", "95% interval", "N"],
        rows if len(rows) > 1 else [],
    )


def _flagged(index: Index, model: str, scope: Scope) -> str:
    return f"{model} ({NOT_MEASURABLE})" if index.unmeasurable(model, Basis(scope)) else model


def _differences_table(index: Index, scope: Scope) -> Table:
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
    return Table(DIFFERENCES, note, ["Model", "Against", "Axis"], figures, rows)


def _retakes_table(index: Index, scope: Scope) -> Table:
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
    return Table("Coefficient of variation between retakes", RETAKES.note, ["Model", "Rounds"], axes, rows)


def comparison_tables(index: Index, scope: Scope) -> list[Table]:
    if len(index.models) < 2:
        return []
    shared = index.estimates["", scope]
    tables = [
        ranking_table(index, scope),
        _differences_table(index, scope),
        topic_table(_FORMS, shared),
        topic_table(_AGREEMENT, shared),
        _retakes_table(index, scope),
    ]
    return [table for table in tables if table.rows]


def paper_table(index: Index, paper: Paper) -> Table:
    # A published value doesn't say which verdict it belongs to, so any that is void flags the model.
    void = {row.model for row in index.results.verdicts if row.verdict == NOT_MEASURABLE}
    rows = [
        [
            value.label,
            model + f" ({NOT_MEASURABLE})" * (model in void),
            number(value.paper, 3),
            number(ours, 3),
        ]
        for value in paper.values
        for model, ours in (value.ours or {"": None}).items()
    ]
    note = "The paper measured other models at another time, so the figures need not agree."
    return Table("The paper's values beside ours", note, ["Figure", "Model"], ["Paper", "Ours"], rows)
