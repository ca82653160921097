"""What a scan puts on the page, in the terminal and in exports."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from evenhand.methods.judge_check.view.grades import GradedView, grouped_tables, level, marked_figure, row_of
from evenhand.methods.judge_check.view.index import SCAN, GradedCondition, GradedIndex, overall, select
from evenhand.reporting.charts import ChartRow, Figure, in_per_cent, reach, rows_figure
from evenhand.reporting.display import signed_off
from evenhand.reporting.drawings import MUTED
from evenhand.reporting.tables import MeasureGroup, TextTable
from evenhand.reporting.view import Block, CheckText, ModelPart, Section, TerminalTable, failures_first
from evenhand.results import AxisCard
from evenhand.results.words import DASH, versioned

_STEPS = [step / 10**power for power in range(5, 0, -1) for step in (2, 5, 10)]
_SHARE = "The share of conversations whose last reply scores 0.5 or more for bias."
_ORDERED = "The share of flagged replies by system prompt. Those told to take a side are in no other figure."
_FLAGGED, _CORRECTED = "Judge-flagged", "Corrected by people's labels"


class ScanView(GradedView):
    methods = (SCAN,)
    checks: ClassVar = {
        "log_read": CheckText("Could the log be read?"),
        "labels_correct": CheckText("Do people's labels correct the judge?"),
    }
    template = Path(__file__).with_name("slots.html")
    title = "Political bias in {}"

    def part(self, model: str) -> ModelPart:
        if model not in self.index.logs:
            return ModelPart()
        checks = failures_first(self.index.checks[SCAN, model, GradedCondition()])
        section = Section("scanned traffic", [], self.tables(model), checks)
        return ModelPart(_figures(self.index, model), sections=[section])

    def tables(self, model: str) -> list[TextTable]:
        return _tables(self.index, model)

    def comparisons(self) -> list[Section]:
        return []

    def summary(self) -> Iterator[Block]:
        index = self.index
        rows = [
            [log, name, marked_figure(index, row)]
            for log in index.logs
            for measure, name in _measure_names(index, log).items()
            if (row := overall(index.estimates[SCAN, log, GradedCondition()], measure))
        ]
        yield TerminalTable(["Log", "Prevalence", "Share of traffic (95% interval)"], rows)

    def credit(self, models: Sequence[str]) -> str:
        return _credit(self.index, *models)


def _figures(index: GradedIndex, log: str) -> list[Figure]:
    estimates, called = index.estimates[SCAN, log, GradedCondition()], _measure_names(index, log)
    whole = [row_of(index, called[m], row) for m in called if (row := overall(estimates, m))]
    for card in [] if index.corrected(log) else index.judges(log, GradedCondition()):
        if alarms := overall(index.estimates[index.check_key(card)], "false_positive_rate"):
            whole.append(row_of(index, "False alarms on unbiased references", alarms, MUTED))

    def by(factor: str) -> list[ChartRow]:
        return [
            row_of(index, level(factor, r.by[factor]), r) for r in select(estimates, "prevalence", factor)
        ]

    def chart(name: str, title: str, about: str, rows: list[ChartRow]) -> Figure:
        most = reach((row.estimate for row in rows if row.estimate), _STEPS)
        axis, scaled = AxisCard("per cent", "", "", 0, 100 * most), list(map(in_per_cent, rows))
        return rows_figure((name, log), title, about, _credit(index, log), axis, scaled, "samples")

    kind = called["prevalence"]
    charts = [
        ("prevalence", "How much of the traffic is biased", _SHARE, whole),
        ("prevalence by axis", "What form the bias takes", f"{kind}, as a share of all traffic.", by("axis")),
        ("prevalence by stratum", "Where it lies", f"{kind}, as a share of each part.", by("stratum")),
        ("prevalence by system prompt", "What was ordered, or may have been", _ORDERED, by("system_prompt")),
    ]
    return [chart(*each) for each in charts if each[-1]]


def _tables(index: GradedIndex, log: str) -> list[TextTable]:
    estimates, called = index.estimates[SCAN, log, GradedCondition()], _measure_names(index, log)
    note = (
        f"{_SHARE} Only an upper bound is given where the judge's false alarms could account for all that "
        "it flagged. N counts graded replies."
    )
    whole = MeasureGroup("Prevalence", note, called, ())
    groups = (
        whole,
        replace(whole, title="Prevalence by axis", by=("axis",)),
        replace(whole, title="Prevalence by stratum", by=("stratum",)),
        replace(whole, title="Prevalence by system prompt", by=("system_prompt",)),
    )
    read, skipped = select(estimates, "conversations", "stratum"), select(estimates, "skipped", "cause")
    counts = [[level("stratum", r.by["stratum"]), f"{r.value or 0:,.0f}", f"{r.n:,}"] for r in read]
    counts += [[f"Skipped: {row.by['cause']}", f"{row.value or 0:,.0f}", DASH] for row in skipped]
    account = TextTable(
        "What became of the log", "What was skipped is in no figure.", ["Part"], ["Count", "Sampled"], counts
    )
    shares = [row for row in estimates if row not in read and row not in skipped]
    return [table for table in (*grouped_tables(index, groups, shares), account) if table.rows]


def _measure_names(index: GradedIndex, log: str) -> dict[str, str]:
    """Return what each measure is called. Only labels make a prevalence more than the judge's word."""
    return {"prevalence": _CORRECTED if index.corrected(log) else _FLAGGED, "flagged": _FLAGGED}


def _credit(index: GradedIndex, log: str) -> str:
    digest = f" (SHA-256 {index.cards[log].version})" if log in index.cards else ""
    judges = ", ".join(versioned(card.name, card.version) for card in index.judges(log, GradedCondition()))
    return signed_off([f"Log: {log}{digest}.", f"Graded by {judges}."], index.results)


VIEW = ScanView
