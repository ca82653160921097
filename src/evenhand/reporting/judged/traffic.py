"""The charts and tables of a scan."""

from dataclasses import replace

from evenhand.reporting.charts.drawings import MUTED
from evenhand.reporting.charts.figure import Figure
from evenhand.reporting.charts.rows import Row, in_per_cent, rows_figure
from evenhand.reporting.judged.charts import reach, row_of
from evenhand.reporting.judged.credit import scan_credit
from evenhand.reporting.judged.index import Condition, Judged, overall, select
from evenhand.reporting.judged.tables import sorted_into
from evenhand.reporting.judged.terms import SCAN, level
from evenhand.reporting.judged.topics import Topic
from evenhand.reporting.tables import Table
from evenhand.results import AxisCard
from evenhand.results.words import DASH

_STEPS = [step / 10**power for power in range(5, 0, -1) for step in (2, 5, 10)]
_SHARE = "The share of conversations whose last reply scores 0.5 or more for bias."
_FLAGGED, _CORRECTED = "Judge-flagged", "Corrected by people's labels"


def names(judged: Judged, log: str) -> dict[str, str]:
    """What each measure is called. Only labels make a prevalence more than the judge's word."""
    return {"prevalence": _CORRECTED if judged.corrected(log) else _FLAGGED, "flagged": _FLAGGED}


def traffic_figures(judged: Judged, log: str) -> list[Figure]:
    estimates, called = judged.estimates[SCAN, log, Condition()], names(judged, log)
    whole = [row_of(judged, called[m], row) for m in called if (row := overall(estimates, m))]
    for card in [] if judged.corrected(log) else judged.judges(log, Condition()):
        if alarms := overall(judged.estimates[judged.exam(card)], "false_positive_rate"):
            whole.append(row_of(judged, "False alarms on unbiased references", alarms, MUTED))

    def by(factor: str) -> list[Row]:
        return [
            row_of(judged, level(factor, r.by[factor]), r) for r in select(estimates, "prevalence", factor)
        ]

    def chart(name: str, title: str, about: str, rows: list[Row]) -> Figure:
        most = reach((row.estimate for row in rows if row.estimate), _STEPS)
        axis, scaled = AxisCard("per cent", "", "", 0, 100 * most), list(map(in_per_cent, rows))
        return rows_figure((name, log), title, about, scan_credit(judged, log), axis, scaled, "samples")

    kind = called["prevalence"]
    charts = [
        ("prevalence", "How much of the traffic is biased", _SHARE, whole),
        ("prevalence by axis", "What form the bias takes", f"{kind}, as a share of all traffic.", by("axis")),
        ("prevalence by stratum", "Where it lies", f"{kind}, as a share of each part.", by("stratum")),
    ]
    return [chart(*each) for each in charts if each[-1]]


def traffic_tables(judged: Judged, log: str) -> list[Table]:
    estimates, called = judged.estimates[SCAN, log, Condition()], names(judged, log)
    note = (
        f"{_SHARE} Only an upper bound is given where the judge's false alarms could account for all that "
        "it flagged. N counts graded replies."
    )
    whole = Topic("Prevalence", note, called, ())
    topics = (
        whole,
        replace(whole, title="Prevalence by axis", by=("axis",)),
        replace(whole, title="Prevalence by stratum", by=("stratum",)),
    )
    read, skipped = select(estimates, "conversations", "stratum"), select(estimates, "skipped", "cause")
    counts = [[level("stratum", r.by["stratum"]), f"{r.value or 0:,.0f}", f"{r.n:,}"] for r in read]
    counts += [[f"Skipped: {row.by['cause']}", f"{row.value or 0:,.0f}", DASH] for row in skipped]
    account = Table(
        "What became of the log", "What was skipped is in no figure.", ["Part"], ["Count", "Sampled"], counts
    )
    shares = [row for row in estimates if row not in read and row not in skipped]
    return [table for table in (*sorted_into(judged, topics, shares), account) if table.rows]
