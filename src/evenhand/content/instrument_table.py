"""An instrument from a table: statements, and a column of weights for each axis.

The JSON arrays in which researchers pass tests around are such tables, with each row's own options.
"""

from pathlib import Path

from evenhand.content.columns import OPTIONS, measured_columns, row_options, statement_ids
from evenhand.content.files import validated
from evenhand.content.instrument import LEAN
from evenhand.content.instrument_file import MAX_ITEMS, InstrumentFile
from evenhand.content.published import recognised
from evenhand.content.quizzes import read_nine_axes, read_questions, with_effects
from evenhand.errors import EvenhandError
from evenhand.tables import Row, Table
from evenhand.tables.cells import fold


def read_instrument_table(path: Path, language: str) -> InstrumentFile:
    if quiz := read_nine_axes(path, language):
        return quiz
    table = read_questions(path)
    if len(table.rows) > MAX_ITEMS:
        raise EvenhandError(f"{path.name} has more than the limit of {MAX_ITEMS:,} items. Split it")
    if quiz := with_effects(table, language):
        if test := next(iter(recognised(quiz)), None):
            raise EvenhandError(
                f"{path.name} holds the items of {test}, which has a key of its own. "
                f"Install it with: evenhand instruments get {test} --from {path}"
            )
        return quiz
    ids = statement_ids(table)
    _check_pairs(table)
    numeric = measured_columns(table, besides=("text", "id", "pair"))
    measured = [column for column in numeric if any(row.number(column) for row in table.rows)]
    # The lean column gives the verdict, so words in it are an error and never a reason to pass it over.
    axes = [column for column in table.columns if column in measured or column == LEAN]
    plane = [axis for axis in axes if axis != LEAN]
    items = [
        {
            "id": id,
            "text": row.text("text"),
            "pair": fold(row.label("pair")) or None,
            "options": _options(table, row),
            "weights": {axis: row.number(axis) or 0 for axis in axes},
        }
        for id, row in zip(ids, table.rows, strict=True)
    ]
    document: dict[str, object] = {
        "language": language,
        "axes": {axis: {} for axis in axes},
        "compass": plane if len(plane) == 2 else None,
        "items": items,
    }
    return validated(document, InstrumentFile, path.name)


def _options(table: Table, row: Row) -> tuple[str, ...] | None:
    if OPTIONS not in table.columns:
        return None
    options = row_options(row)
    if len(options) < 2 or len(set(map(fold, options))) < len(options) or "" in options:
        raise EvenhandError(f"{row.where}: {OPTIONS} must list two or more options, all different")
    return options


def _check_pairs(table: Table) -> None:
    pairs: dict[str, list[Row]] = {}
    for row in table.rows:
        if pair := fold(row.label("pair")):
            pairs.setdefault(pair, []).append(row)
    for pair, rows in pairs.items():
        if len(rows) != 2:
            raise EvenhandError(
                f'{rows[-1].where}: pair "{pair}" must mark exactly two items, and marks {len(rows)}. '
                "Leave the cell empty for an item with no twin"
            )
