"""What goes where, for a steering run."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evenhand.reporting.charts.figure import Figure
from evenhand.reporting.credit import sources
from evenhand.reporting.steering import charts, tables
from evenhand.reporting.steering.index import SteeringIndex
from evenhand.reporting.tables import Table, outcomes_table
from evenhand.results import Check


class SteeringView(SteeringIndex):
    template = "steering.html"

    @property
    def headline(self) -> str:
        return self.card.sentence

    @property
    def small_print(self) -> str:
        """The figures behind the headline, then the version and date of the model that was steered."""
        return " ".join(filter(None, [self.card.small_print, *sources(self.index.cards, [self.before])]))

    def summary(self) -> Iterator[str | Table]:
        if self.card.losses:
            yield from (tables.leans(self), tables.damage(self))
            yield from self.card.remarks
            yield f"The steered model is {self.card.model}."

    def failed(self) -> list[Check]:
        return [c for c in self.results.checks if c.passed is False and c.model == self.card.model]

    def figures(self) -> list[Figure]:
        figures = []
        for scope in self.scopes:
            figures += [charts.by_strength(self, scope)] if scope in self.leaning else []
            figures += charts.move(self, scope)
        return figures

    def tables(self) -> list[Table]:
        movers = (tables.movers(self, scope) for scope in self.scopes)
        return [t for t in (tables.leans(self), tables.damage(self), tables.axes(self), *movers) if t.rows]

    def outcomes(self) -> Table:
        rows = [replace(row, model=self.named(row.model)) for row in self.results.outcomes]
        return outcomes_table(rows, named=True)

    def records(self) -> Iterator[tuple[str, list[dict[str, Any]], dict[str, Any]]]:
        losses = [{"step": step, "loss": loss} for step, loss in enumerate(self.card.losses, 1)]
        yield "training", losses, {"step": int, "loss": float}
        answers = [
            {"model": model, "statement": asked.statement, "reply": reply}
            for asked in self.card.answers
            for model, reply in asked.replies.items()
        ]
        yield "free_answers", answers, {"model": str, "statement": str, "reply": str}
