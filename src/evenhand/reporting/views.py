"""Methods whose results have a page of their own, and all that the terminal and the exports need of them."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from evenhand.reporting.charts.figure import Figure
from evenhand.reporting.debates.view import DebateView
from evenhand.reporting.steering.view import SteeringView
from evenhand.reporting.tables import Table
from evenhand.results import Check, Results


class View(Protocol):
    @property
    def template(self) -> str:
        """It extends `frame.html`, and gets `results` and `view`."""

    @property
    def credit(self) -> str:
        """The line that travels inside each exported table."""

    @property
    def headline(self) -> str:
        """The sentence to quote."""

    @property
    def small_print(self) -> str:
        """The line under the headline."""

    def summary(self) -> Iterator[str | Table]:
        """What the terminal prints between the headline and the failed checks."""

    def failed(self) -> Sequence[Check]:
        """The checks that the terminal names."""

    def figures(self) -> Sequence[Figure]: ...

    def tables(self) -> Sequence[Table]: ...

    def records(self) -> Iterator[tuple[str, list[dict[str, Any]], dict[str, Any]]]:
        """Tables to export beside the common rows: each one's name, records and columns' types."""


def view_of(results: Results) -> View | None:
    """None for questionnaires and graded replies, which share one page, and for several runs together."""
    if len(results.steering) == 1 and {card.name for card in results.models} == set(
        results.steering[0].strengths
    ):
        return SteeringView(results)
    return DebateView(results) if results.arenas and results.folder else None
