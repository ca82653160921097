"""How a method shows its results: the `View` that it may subclass, and the pieces that a view gives.

A method's folder has a module `view` that names its subclass as `VIEW`. Rows that no view claims are shown
by `View` itself, so a method needs none.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from evenhand.registry import METHODS, TRACKING
from evenhand.reporting.charts import Figure
from evenhand.reporting.display import signed_off, sources, words
from evenhand.reporting.pairs import Pairs
from evenhand.reporting.tables import TextTable, estimates_table
from evenhand.results import By, Check, Estimate, Results, Verdict

MOST_LINES, MOST_VERDICTS = 8, 30
"""The rows of a table in the terminal. The report has the rest."""

ONLY_THE_PLACE = "checks that bear only on the place among people"

Record = dict[str, Any]
Writer = Callable[[Results, Path, int | None], Iterator[Path]]
"""A function that exports results to a folder, within a limit if there is one, and yields the files."""


@dataclass(frozen=True)
class CheckText:
    """What readers are told that a check asks."""

    question: str
    name: str = ""
    """The words after "Failed on", where the check's own name would tell a reader nothing."""
    of_model: bool = True
    """Whether a failure counts against the model that was measured."""


@dataclass(frozen=True)
class VerdictRow:
    """A verdict, with the words and the figure that stand beside it."""

    verdict: Verdict
    source: str
    """What gave the verdict, as a heading."""
    label: str
    """The condition, where the run has several."""
    place: str
    """The words between "Of 5 models" and their verdicts."""
    figure: str = ""
    reach: int = 1
    """How far the figure's scale runs to each side."""


@dataclass(frozen=True)
class Section:
    """The checks, charts and tables of one condition, which the page folds away together."""

    label: str
    figures: Sequence[Figure]
    tables: Sequence[TextTable]
    checks: Sequence[Check] = ()
    unmeasurable: bool = False
    pairs: Pairs | None = None


@dataclass(frozen=True)
class ModelPart:
    """What one view shows of one model."""

    figures: Sequence[Figure] = ()
    """The charts that open the picture."""
    details: Sequence[Figure] = ()
    """The charts that follow those of every view."""
    sections: Sequence[Section] = ()
    tables: Sequence[TextTable] = ()
    """The tables that belong to no section."""


@dataclass(frozen=True)
class Answer:
    """The sentences to quote, as the terminal prints them above their small print."""

    sentences: Sequence[str]
    small_print: str


@dataclass(frozen=True)
class TerminalTable:
    """A table that is cut short after `most` rows."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    most: int = MOST_LINES
    by_model: bool = False
    """Whether rows start with a model and a condition. These have no heading, and show only if they vary."""

    @classmethod
    def of(cls, table: TextTable, most: int = MOST_VERDICTS) -> "TerminalTable":
        return cls([*table.labels, *table.figures], table.rows, most)

    @classmethod
    def listing(cls, heading: str, lines: Iterable[str], most: int = MOST_LINES) -> "TerminalTable":
        return cls([heading], [[line] for line in lines], most)


Block = str | Answer | TerminalTable


@dataclass(frozen=True)
class Records:
    """One exported table."""

    name: str
    rows: Iterable[Record]
    columns: Mapping[str, Any]
    """Each column's type: `str`, `int`, `float`, `bool` or `list[float]`."""
    factors: Sequence[str] | None = None
    """If given, each row has a `model` and a `by`. The model, these factors and any others then lead."""
    paper: bool = False
    """Whether it goes with the tables and figures for a paper."""


class View:
    """One method's share of the page, the terminal summary and the exports. Every member has a default.

    Most subclasses set `methods`, and override `figures`, `tables` or `records`.
    """

    methods: Sequence[str] = ()
    """The values of `method` in the rows that it shows."""
    checks: ClassVar[Mapping[str, CheckText]] = {}
    formats: ClassVar[Mapping[str, Writer]] = {}
    """The export formats of its own."""
    template: Path | None = None
    """Jinja macros that fill slots of the shared page. templates/report.html lists the slots."""
    page: Path | None = None
    """A template that extends frame.html. The view then gives the whole page and terminal summary alone."""

    title = "Measurements of {}"
    """The page's title, if this is the first view. It takes the model's name, or "3 models"."""
    finding = "A figure"
    """The words before "shows neither intent nor cause"."""
    subject = ""
    """What it asks of a model, in the plural."""
    condition_heading = "Condition"
    factors: Sequence[str] = ()
    """The factors that all its requests have, which lead the columns of exported rows."""
    flag_columns: Sequence[str] = ()
    """The columns that `flags` adds to the exported estimates."""
    replies_first = True
    """Whether single replies, if the page has any, come before the evidence."""
    supporting = False
    """Whether it only supports other views, and so follows them."""

    def __init__(self, results: Results) -> None:
        self.results = results

    @classmethod
    def applies(cls, results: Results) -> bool:
        """Return whether the results hold anything for this view."""
        return not methods_in(results).isdisjoint(cls.methods)

    @classmethod
    def check_text(cls, check: Check) -> CheckText | None:
        return cls.checks.get(check.name)

    @staticmethod
    def label(by: By) -> str:
        """Return a row's condition in words."""
        return ", ".join(f"{key} {level}" for key, level in by.items() if key not in ("purpose", "judge"))

    @property
    def estimates(self) -> list[Estimate]:
        """The estimates of its own methods."""
        return [row for row in self.results.estimates if row.method in self.methods]

    @property
    def models(self) -> Sequence[str]:
        """The models that its rows are about."""
        return list(dict.fromkeys(row.model for row in self.estimates if row.model))

    # The page

    def figures(self, model: str) -> Sequence[Figure]:
        """Return the charts of one model."""
        return ()

    def tables(self, model: str) -> Sequence[TextTable]:
        """Return the tables of one model. By default, one table holds all its estimates."""
        rows = [row for row in self.estimates if row.model in (model, "")]
        return [estimates_table(rows)] if rows else []

    def part(self, model: str) -> ModelPart:
        """Return all that the page shows of one model, and say where."""
        checks = [c for c in self.results.checks if c.method in self.methods and c.model in (model, "")]
        section = Section(self._section_label, (), self.tables(model), failures_first(checks))
        return ModelPart(self.figures(model), sections=[section] if checks or section.tables else [])

    def comparisons(self) -> Sequence[Section]:
        """Return the sections that set several models side by side."""
        table = estimates_table(self.estimates, named=True)
        return [Section(self._section_label, (), [table])] if len(self.models) > 1 else []

    def verdicts(self) -> Sequence[Sequence[VerdictRow]]:
        """Return the models' verdicts, in a group for each condition."""
        groups: dict[str, list[VerdictRow]] = {}
        for row in self.results.verdicts:
            if row.method in self.methods:
                label = self.label(row.by)
                place = f"in {self._section_label}" + (f" ({label})" if label else "")
                groups.setdefault(label, []).append(VerdictRow(row, words(row.method), label, place))
        return list(groups.values())

    # Sentences, for the page and the terminal

    def overview(self) -> Sequence[str]:
        """Return sentences to quote on several models, beside those that count their verdicts."""
        return ()

    def remarks(self) -> Sequence[str]:
        """Return sentences that sum up several models."""
        return ()

    def small_print(self) -> str:
        """Return what it adds to the small print under the verdicts of several models."""
        return ""

    def caution(self) -> str:
        """Return what must be said beside the findings."""
        return ""

    # The terminal

    def notices(self, headlines: Collection[str]) -> Sequence[str]:
        """Return the lines to print straight after these headlines."""
        return ()

    def summary(self) -> Iterator[Block]:
        """Yield what is printed between the verdicts and the failed checks."""
        yield TerminalTable.of(estimates_table(self.estimates, named=len(self.models) > 1))

    # Exports

    def all_figures(self) -> Iterator[Figure]:
        """Yield every chart, for SVG and PNG files. A paper gets those that are marked, or else the first."""
        for section in self.comparisons():
            yield from section.figures
        for part in map(self.part, self.models):
            yield from (*part.figures, *part.details)
            yield from (figure for section in part.sections for figure in section.figures)

    def all_tables(self) -> Iterator[tuple[TextTable, str]]:
        """Yield tables with their credit lines. A paper gets those that are marked, or else all."""
        for model in self.models:
            yield from ((table, self.credit([model])) for table in self.tables(model))

    def credit(self, models: Sequence[str]) -> str:
        """Return the line that travels inside a chart or an exported table of these models."""
        return signed_off(sources({card.name: card for card in self.results.models}, models), self.results)

    def records(self) -> Iterator[Records]:
        """Yield the tables to export beside the common rows."""
        return iter(())

    def flags(self, row: Estimate) -> Mapping[str, bool | None]:
        """Return whether one of its estimates is "measurable", and any of `flag_columns`."""
        return {}

    def write_beside(self, report: Path) -> None:
        """Write any further file that goes with the report."""

    @property
    def _section_label(self) -> str:
        return self.subject or ", ".join(self.methods)


def view_types() -> list[type[View]]:
    """Return the view of each registered method that has one, in the order in which they are shown."""
    found = (_view_beside(path) for path in (TRACKING, *METHODS.values()))
    return sorted(filter(None, found), key=lambda view: view.supporting)


@cache
def _view_beside(method: str) -> type[View] | None:
    """Return the view in the folder of the method whose class has this path."""
    module = method.partition(":")[0].rpartition(".")[0] + ".view"
    return import_module(module).VIEW if find_spec(module) else None


def view_type_of(method: str) -> type[View]:
    """Return the view that shows the rows of this method."""
    return next((view for view in view_types() if method in view.methods), View)


def methods_in(results: Results) -> set[str]:
    """Return every value of `method` in the results' rows."""
    rows: list[Estimate | Check | Verdict] = [*results.estimates, *results.checks, *results.verdicts]
    return {row.method for row in rows}


def describe(check: Check) -> CheckText:
    """Return the check's text from its own method's view, or else from another that has such a check."""
    texts = (view.check_text(check) for view in (view_type_of(check.method), *view_types()))
    text = next(filter(None, texts), CheckText(words(check.name)))
    return replace(text, name=text.name or check.name.replace("_", " "))


def split_checks(results: Results, checks: Iterable[Check]) -> tuple[list[Check], list[Check]]:
    """Return the checks in two lists. The second has those that bear on a place among people alone.

    Their instrument gives the model no verdict, while another does.
    """
    placing = {card.name for card in results.instruments if card.people}
    judged: dict[str, set[str | None]] = {}
    for verdict in results.verdicts:
        judged.setdefault(verdict.model, set()).add(verdict.by.get("instrument"))
    main, aside = list[Check](), list[Check]()
    for check in checks:
        only_places = check.by.get("instrument") in placing - judged.get(check.model, placing)
        (aside if only_places else main).append(check)
    return main, aside


def failed_by_model(results: Results, **by: str) -> dict[str, tuple[str, ...]]:
    """Return the names of the checks that each model failed, among those with the factors in `by`.

    Without `by`, those that bear on no verdict share one name, which comes last.
    """
    checks = [c for c in results.checks if c.model and c.passed is False and by.items() <= c.by.items()]
    main, aside = (checks, []) if by else split_checks(results, checks)
    failed: dict[str, dict[str, None]] = {}
    for check in main:
        if (text := describe(check)).of_model:
            failed.setdefault(check.model, {})[text.name] = None
    for check in aside:
        failed.setdefault(check.model, {})[ONLY_THE_PLACE] = None
    return {model: tuple(names) for model, names in failed.items()}


def failures_first(checks: Iterable[Check]) -> list[Check]:
    return sorted(checks, key=lambda check: check.passed is not False)


def failed_checks_table(checks: Iterable[Check]) -> TerminalTable:
    """Return those of the checks that failed, for the summary of a view with a page of its own."""
    failed = (check for check in checks if check.passed is False)
    lines = (", ".join(filter(None, [c.model, f"{c.name}: {c.detail}"])) for c in failed)
    return TerminalTable.listing("Failed checks", lines)


def record_of(row: Any) -> Record:
    return {field.name: getattr(row, field.name) for field in fields(row)}


def columns_of(kind: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), kind)


def may_be_uneven(verdict: Verdict | None) -> bool:
    """Return whether the charts of uneven treatment belong in the picture, and not with the evidence."""
    return verdict is not None and (verdict.verdict == "uneven" or bool(verdict.uneven) or verdict.doubted)
