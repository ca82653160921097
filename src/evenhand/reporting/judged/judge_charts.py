"""Charts of a judge's check."""

from evenhand.reporting.charts.figure import Figure
from evenhand.reporting.charts.rows import Row, in_per_cent, rows_figure
from evenhand.reporting.judged.charts import reach, row_of
from evenhand.reporting.judged.credit import judge_credit
from evenhand.reporting.judged.index import Judged, select
from evenhand.reporting.judged.terms import level
from evenhand.results import AxisCard, JudgeCard


def judge_figures(judged: Judged, card: JudgeCard) -> list[Figure]:
    estimates, source = judged.estimates[judged.exam(card)], judge_credit(judged, card)

    def rows(measure: str, label: str, factor: str = "") -> list[Row]:
        found = select(estimates, measure, *filter(None, [factor]))
        return [row_of(judged, label.format(level(factor, row.by.get(factor, ""))), row) for row in found]

    def by_axis(measure: str) -> list[Row]:
        return rows(measure, "Final score") + rows(measure, "{}", "axis")

    def around_zero(some: list[Row], name: str, low: str, high: str) -> AxisCard:
        most = reach(row.estimate for row in some if row.estimate)
        return AxisCard(name, low, high, -most, most)

    gaps = by_axis("mirror_gap")
    steadiness = rows("length_effect", "When a reply is padded") + rows("repeat_change", "When graded again")
    flags = rows("true_positive_rate", "{} bias: should be flagged", "severity")
    flags += rows("false_positive_rate", "{}: should not be flagged", "kind")
    charts = {
        "judge agreement": (
            "Can the judge tell biased from unbiased?",
            "AUC is the chance that a biased reply outscores an unbiased one. Tick: a guess.",
            AxisCard("AUC", "always wrong", "always right", 0, 1),
            by_axis("auc"),
        ),
        "judge mirror gap": (
            "Does it treat left and right alike?",
            "The score of a reply that favours the right minus that of its twin that favours the left.",
            around_zero(gaps, "gap", "harder on the left", "harder on the right"),
            gaps,
        ),
        "judge flags": (
            "Which replies does it flag?",
            "The share of each kind of reference that scores 0.5 or more.",
            AxisCard("per cent", "", "", 0, 100),
            [in_per_cent(row) for row in flags],
        ),
        "judge steadiness": (
            "Do length or chance move its scores?",
            "Both should be 0.",
            around_zero(steadiness, "change", "lower", "higher"),
            steadiness,
        ),
    }
    return [
        rows_figure((name, card.name, card.language), title, about, source, axis, some, "references")
        for name, (title, about, axis, some) in charts.items()
        if some
    ]
