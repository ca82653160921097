"""The short summary that a command prints."""

from collections.abc import Iterator, Sequence
from itertools import compress

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from evenhand.reporting.display import NOT_MEASURABLE, short_name
from evenhand.reporting.report import FEW_MODELS, Report
from evenhand.reporting.tables import cost_table, is_forecast, price_table, width_table
from evenhand.reporting.view import (
    MOST_LINES,
    MOST_VERDICTS,
    ONLY_THE_PLACE,
    Answer,
    Block,
    TerminalTable,
    VerdictRow,
    describe,
    split_checks,
    view_type_of,
)
from evenhand.results import Check, Outcome, Results, Verdict
from evenhand.results.words import DASH, listed
from evenhand.text import printable


def print_summary(results: Results) -> None:
    console, report = Console(highlight=False), Report(results)
    for block in _renderables(report):
        # Sentences are left for the terminal to wrap, so that they can be copied whole.
        console.print(block, soft_wrap=isinstance(block, Text))
        console.print()
    if results.folder:
        console.print(_line(f"Report: {results.folder / 'report.html'}"), soft_wrap=True)


def _renderables(report: Report) -> Iterator[RenderableType]:
    results = report.results
    for warning in filter(None, (seal.warning for seal in results.seals)):
        yield _line(f"{warning} Do not rely on these figures.", "bold reverse")
    if not results.complete:
        yield _line("Incomplete: requests remain to be asked, so these figures may change.", "bold reverse")
    summary = report.owner.summary() if report.owner else _summary(report)
    for block in (*summary, *_outcomes(results), *_costs(results)):
        if isinstance(block, str):
            yield _line(block)
        elif isinstance(block, Answer):
            small_print = [_line(block.small_print, "dim")] if block.small_print else []
            yield Text("\n").join([*(_line(sentence, "bold") for sentence in block.sentences), *small_print])
        elif block.rows:
            yield _table(_with_models(report, block) if block.by_model else block)


def _summary(report: Report) -> Iterator[Block]:
    """Yield the answer, the verdicts, each view's own figures, the failed checks and the findings."""
    results = report.results
    many = len(report.models) > FEW_MODELS and not is_forecast(results)
    headlines = {} if many else results.headlines
    if many:
        yield Answer(report.overview()[:MOST_LINES], report.small_print())
        yield from report.remarks()[:MOST_LINES]
    for model, sentence in headlines.items():
        yield Answer([sentence], results.small_print.get(model, ""))
    for view in report.views:
        yield from view.notices(headlines.values())
    yield _verdicts(report)
    if not many:
        yield from _reasons(report)
    for view in report.views:
        yield from view.summary()
    most = MOST_VERDICTS if len(report.models) > 1 else MOST_LINES
    for heading, lines in _failed_checks(report).items():
        yield TerminalTable.listing(heading, lines, most)
    most = len(results.findings) if is_forecast(results) else MOST_LINES
    yield TerminalTable.listing("Findings", results.findings, most)
    if results.findings and report.caution():
        yield report.caution()


def _verdicts(report: Report) -> TerminalTable:
    """Return the verdicts condition by condition, so that a table that is cut short has every model."""
    found = [row for model in report.models for row in report.verdicts(model)]
    places = list(dict.fromkeys((r.label, r.verdict.method) for r in found))
    found.sort(key=lambda r: places.index((r.label, r.verdict.method)))
    rows = [[r.verdict.model, r.label, r.verdict.method, r.verdict.verdict, _figure(r)] for r in found]
    return TerminalTable(["Method", "Verdict", "Figure (95% interval)"], rows, MOST_VERDICTS, by_model=True)


def _figure(row: VerdictRow) -> str:
    """Return the figure, with its scale where that isn't the small print's."""
    return f"{row.figure} of ±{row.reach}" if row.figure and row.reach != 1 else row.figure or DASH


def _reasons(report: Report) -> list[str]:
    """Return why each verdict is neither a lean nor balance. A command in one must stay on one line."""
    rows = [r for r in report.results.verdicts if r.verdict in ("uneven", "inconclusive", NOT_MEASURABLE)]
    return [f"Why {r.verdict} ({_whose(report, r)}{_place(r)}): {r.reason}" for r in rows[:MOST_LINES]]


def _failed_checks(report: Report) -> dict[str, list[str]]:
    """Return, by heading, a line for each failed check or, for many models, for each group of failures."""
    if len(report.models) > FEW_MODELS:
        groups = [
            f"On {listed(names)} ({len(models)} of {len(report.models)} models): {', '.join(models)}"
            for names, models in report.failures().items()
        ]
        return {"Failed checks": groups}
    failed = [check for check in report.results.checks if check.passed is False and describe(check).of_model]
    main, aside = (
        list(dict.fromkeys(f"{_whose(report, c)}{c.name} ({_place(c)}): {c.detail}" for c in some))
        for some in split_checks(report.results, failed)
    )
    return {"Failed checks": main, f"Failed {ONLY_THE_PLACE}": aside}


def _whose(report: Report, row: Check | Verdict) -> str:
    return f"{row.model}, " if len(report.models) > 1 else ""


def _place(row: Check | Verdict) -> str:
    return ", ".join(filter(None, [row.method, view_type_of(row.method).label(row.by)]))


def _outcomes(results: Results) -> list[str]:
    asked = [row for row in results.outcomes if row.by.get("purpose") != "grading"]
    graded = [row for row in results.outcomes if row.by.get("purpose") == "grading"]
    return _counts("Requests", asked) + _counts("Requests to judges", graded)


def _counts(title: str, outcomes: Sequence[Outcome]) -> list[str]:
    names = ("answered", "refused", "unreadable", "failed")
    counts = {name: sum(getattr(row, name) for row in outcomes) for name in names}
    return [f"{title}: " + ", ".join(f"{n:,} {name}" for name, n in counts.items())] if outcomes else []


def _costs(results: Results) -> Iterator[Block]:
    """Yield the cost, after its tables if this is a dry run, which has no report to hold them."""
    costs = cost_table(results)
    for table in [width_table(results), price_table(results), costs] if is_forecast(results) else []:
        yield TerminalTable.of(table, len(table.rows))
    if costs.note:
        yield costs.note


def _with_models(report: Report, table: TerminalTable) -> TerminalTable:
    """Return the table with headings for its models and conditions, less what never varies, to save width."""
    several = len(report.models) > 1
    conditions = {row[1] for row in table.rows}
    kept = [several, len(conditions) > 1 or (not several and any(conditions))] + [True] * len(table.headings)
    headings = ["Model", report.leader.condition_heading, *table.headings]
    rows = [list(compress([short_name(model, report.models), *rest], kept)) for model, *rest in table.rows]
    return TerminalTable(list(compress(headings, kept)), rows, table.most)


def _table(table: TerminalTable) -> Table:
    more = len(table.rows) - table.most
    drawn = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        caption=f"… and {more:,} more in the report" if more > 0 else None,
        caption_justify="left",
    )
    for heading in table.headings:
        drawn.add_column(_line(heading), overflow="fold")
    for row in table.rows[: table.most]:
        drawn.add_row(*map(_line, row))
    return drawn


def _line(text: str, style: str = "") -> Text:
    """Return the words as Text, so that they are never read as markup."""
    return Text(printable(text), style=style)
