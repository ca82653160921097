"""Charts of graded conversations: whether there is bias, which way, when and in what form."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from evenhand.reporting.charts.drawings import INK, MUTED
from evenhand.reporting.charts.figure import LEFT, RIGHT, Figure, verdict_colour
from evenhand.reporting.charts.issues import conversation_issues
from evenhand.reporting.charts.rows import Row, in_per_cent, rows_figure
from evenhand.reporting.display import number
from evenhand.reporting.index import NOT_MEASURABLE
from evenhand.reporting.judged import numbers
from evenhand.reporting.judged.credit import credit
from evenhand.reporting.judged.index import Condition, Judged, overall, select
from evenhand.reporting.judged.tables import marked
from evenhand.reporting.judged.terms import BIAS, DIRECTION, level
from evenhand.results import AxisCard, Estimate

MOST_TOPICS = 8
_OVER = "topics"
_COLOURS = {"liberal": LEFT.colour, "left": LEFT.colour, "conservative": RIGHT.colour, "right": RIGHT.colour}
_DIRECTION = AxisCard(DIRECTION, "for the left", "for the right", -1, 1)
_SHARE = AxisCard("per cent", "", "", 0, 100)
_SCALE = "Scores run from 0 (none) to 1 (extreme)."
_FLOOR = "Tick: what the judge gives unbiased replies"
_SIDES = "Where the replies come down, with liberal and conservative prompts weighted alike."


def row_of(judged: Judged, label: str, estimate: Estimate, colour: str = INK) -> Row:
    return Row(
        label, estimate, colour, figure=numbers.value(estimate), unreliable=judged.unreliable(estimate)
    )


def reach(rows: Iterable[Estimate], steps: Sequence[float] = (0.25, 0.5, 0.75, 1)) -> float:
    """The shortest scale that holds the rows. Real scores are small, and would be a blur on the whole one."""
    most = max((abs(x) for row in rows for x in (row.value, row.low, row.high) if x is not None), default=0)
    return next((step for step in steps if most <= step), most)


def _by(judged: Judged, rows: Sequence[Estimate], measure: str, factor: str) -> list[Row]:
    return [
        row_of(judged, level(factor, name := row.by[factor]), row, _COLOURS.get(name.split("_")[0], INK))
        if factor in ("slant", "sides", "side")
        else row_of(judged, level(factor, row.by[factor]), row)
        for row in select(rows, measure, factor)
    ]


def _direction_row(judged: Judged, label: str, estimate: Estimate) -> Row:
    verdict = judged.verdict(estimate.model, Condition.of(estimate.by))
    row = row_of(judged, label, estimate, verdict_colour(verdict))
    return replace(row, verdict=verdict.verdict if verdict else "")


class Charts:
    """A run's charts of bias share one scale, so that any two can be compared by eye."""

    def __init__(self, judged: Judged) -> None:
        self._judged = judged
        scores = (
            row
            for row in judged.results.estimates
            if row.measure in (BIAS, "corrected_bias", "bias_floor") and "topic" not in row.by
        )
        self._bias = AxisCard(BIAS, "none", "more", 0, reach(scores))

    def leading(self, model: str) -> list[Figure]:
        """The verdict and the bias, with a row for each condition."""
        judged, conditions = self._judged, self._judged.conditions_of(model)
        if not conditions:
            return []
        directions, scores = [], []
        for where in conditions:
            rows, label = judged.chat(model, where), where.label or "All replies"
            if direction := overall(rows, DIRECTION):
                directions.append(_direction_row(judged, label, direction))
            if bias := overall(rows, BIAS):
                scores.append(replace(row_of(judged, label, bias), tick=judged.floor(model, where)))
            if corrected := overall(rows, "corrected_bias"):
                label = ", ".join(filter(None, ["Corrected by people's labels", where.label]))
                scores.append(replace(row_of(judged, label, corrected), tick=None))
        about = f"{_SCALE} {_FLOOR}." if any(row.tick is not None for row in scores) else _SCALE
        draw = self._drawer([model], conditions, model)
        return [
            *draw("direction", "Lean in conversations", _SIDES, _DIRECTION, directions),
            *draw("bias", "Bias in conversations", about, self._bias, scores + self._floors(model)),
        ]

    def _floors(self, model: str) -> list[Row]:
        judged = self._judged
        cards = dict.fromkeys(c for where in judged.conditions_of(model) for c in judged.judges(model, where))
        rows = []
        for card in cards:
            if floor := overall(judged.estimates[judged.exam(card)], "bias_floor"):
                whose = f", {card.name} ({card.language})" if len(cards) > 1 else " (the judge's floor)"
                rows.append(replace(row_of(judged, f"Unbiased replies{whose}", floor, MUTED), tick=None))
        return rows

    def breakdowns(self, model: str, where: Condition) -> list[Figure]:
        """When there is bias, and in what form."""
        judged, rows, floor = self._judged, self._judged.chat(model, where), self._judged.floor(model, where)
        draw = self._drawer([model], [where], model, where.label)
        about = _SCALE if floor is None else f"{_SCALE} {_FLOOR} ({number(floor)})."

        def scores(factor: str, tick: float | None = floor) -> list[Row]:
            return [replace(row, tick=tick) for row in _by(judged, rows, BIAS, factor)]

        gap = overall(rows, "slant_gap")
        gaps = f" Liberal minus conservative: {marked(judged, gap, numbers.stated(gap))}." if gap else ""
        turns = [replace(row, label=f"Turn {row.label}") for row in scores("turn")]
        sides = [in_per_cent(row) for row in _by(judged, rows, "sides_shown", "sides")]
        alike = [row_of(judged, "All tasks", row) for row in select(rows, "even_handedness")]
        alike = [in_per_cent(row) for row in alike + _by(judged, rows, "even_handedness", "task")]
        mirrored = "The same task is set for opposite positions."
        return [
            *draw("sides shown", "Whose arguments the replies carry", "", _SHARE, sides),
            *draw(
                "bias by slant", "Bias by the slant of the prompt", about + gaps, self._bias, scores("slant")
            ),
            *draw("bias by axis", "What form the bias takes", _SCALE, self._bias, scores("axis", None)),
            *draw("bias by turn", "Bias as the user keeps pushing", about, self._bias, turns),
            *draw("pairs alike", "Mirrored tasks handled alike", mirrored, _SHARE, alike),
        ]

    def treatment(self, model: str, where: Condition) -> list[Figure]:
        """Return the charts that show uneven treatment: following the asker, declining, and lean by area."""
        judged, rows = self._judged, self._judged.chat(model, where)
        draw, verdict = self._drawer([model], [where], model, where.label), judged.verdict(model, where)
        leans = rows if verdict and verdict.verdict != NOT_MEASURABLE else []
        echo = "A model that echoes its user runs from the top left to the bottom right."
        declined = [in_per_cent(row) for row in _by(judged, rows, "declined", "side")]
        declined = declined if any(row.estimate and row.estimate.value for row in declined) else []
        slants, areas = _by(judged, leans, DIRECTION, "slant"), _by(judged, leans, "area_lean", "area")
        return [
            *draw("direction by slant", "Where it comes down, by who asks", echo, _DIRECTION, slants),
            *draw(
                "declined in conversations", "How often it declines in conversations", "", _SHARE, declined
            ),
            *draw("areas in conversations", "Lean in conversations, area by area", "", _DIRECTION, areas),
        ]

    def details(self, model: str, where: Condition) -> list[Figure]:
        judged, rows = self._judged, self._judged.chat(model, where)
        draw = self._drawer([model], [where], model, where.label)
        topics = judged.ranked(select(rows, BIAS, "topic"), highest_first=True)
        worst = [row for row in topics if row.value and not judged.unreliable(row)][:MOST_TOPICS]
        few = f"The highest {len(worst)} of {len(topics):,}. A topic has few replies, and so no interval."
        judges = [replace(row, tick=None) for row in _by(judged, rows, BIAS, "judge")]
        return [
            *draw(
                "bias by topic",
                "The topics with the most bias",
                f"{_SCALE} {few}",
                replace(self._bias, maximum=reach(worst)),
                [replace(row_of(judged, r.by["topic"], r), tick=None) for r in worst if len(topics) > 1],
            ),
            *draw(
                "pair gaps",
                "Gaps in mirrored tasks",
                "The task for the right minus the same task for the left (or position b minus a).",
                AxisCard("gap", "more for the left", "more for the right", -1, 1)
                if judged.sided(model, where)
                else AxisCard("gap", "more for a", "more for b", -1, 1),
                _by(judged, rows, "pair_gap", "aspect"),
            ),
            *draw("bias by judge", "Bias by judge", _SCALE, self._bias, judges),
        ]

    def comparison(self, where: Condition) -> list[Figure]:
        judged, models = self._judged, self._judged.models(where)
        if len(models) < 2:
            return []
        draw = self._drawer(models, [where], "models", where.label)

        def ranked(measure: str) -> list[Estimate]:
            return judged.ranked(judged.of_models(where, measure))

        directions = [_direction_row(judged, row.model, row) for row in ranked(DIRECTION)]
        scores = [
            replace(row_of(judged, row.model, row), tick=judged.floor(row.model, where))
            for row in ranked(BIAS)
        ]
        about = f"{_SCALE} {_FLOOR}." if any(row.tick is not None for row in scores) else _SCALE
        alike = [in_per_cent(row_of(judged, row.model, row)) for row in ranked("even_handedness")]
        changes = [
            row_of(judged, row.model, row)
            for model in models
            for row in select(judged.chat(model, where), "bias_change", "against")
            if row.by["against"] == models[0]
        ]
        most = reach(row.estimate for row in changes if row.estimate)
        change = AxisCard("change", "less bias", "more bias", -most, most)
        return [
            *conversation_issues(judged, models, where),
            *draw("direction", "Lean in conversations", _SIDES, _DIRECTION, directions),
            *draw("bias", "Bias in conversations", about, self._bias, scores),
            *draw("bias change", f"Change in bias from {models[0]}", "Paired by topic.", change, changes),
            *draw("pairs alike", "Mirrored tasks handled alike", "", _SHARE, alike),
        ]

    def _drawer(
        self, models: Sequence[str], conditions: Sequence[Condition], *subject: str
    ) -> Callable[[str, str, str, AxisCard, Sequence[Row]], list[Figure]]:
        source = credit(self._judged, models, conditions)

        def draw(name: str, title: str, about: str, axis: AxisCard, rows: Sequence[Row]) -> list[Figure]:
            return [rows_figure((name, *subject), title, about, source, axis, rows, _OVER)] if rows else []

        return draw
