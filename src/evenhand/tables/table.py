"""This module defines a table once it is read: its limits, its rows, and each cell's text or number."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property

from evenhand.errors import EvenhandError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 50_000_000

_SPACES = re.compile("[\u00a0\u2007\u2009\u202f]")
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060"
_MINUS = str.maketrans("−–—‐‑", "-----")
# East Asian keyboards type full-width letters and digits. NFKC would also turn a footnote's 45¹ into 451.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_NUMBER = {
    mark: re.compile(
        rf"[+-]? ?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{grouping} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, grouping in (".,", ",.")
}

NO_VALUE = frozenset({"", "NA", "N/A", "n/a", "NULL", "null", "-", "–", "—"})
"""These are how R, databases and people mark an empty cell where a number or a label belongs."""

UNCOMPUTED = re.compile(r"#(?:REF!|DIV/0!|VALUE!|NAME\?|NUM!|NULL!|N/A)|=[\w(+-].*")
"""The pattern matches a spreadsheet's error, or a formula in place of its value."""

_WHOLE = re.compile(r"\d{1,15}[.,]0{1,2}|\d([.,]\d+)?E\+0\d")
_NEARLY_A_NUMBER = re.compile(r"\W*\d+([.,/]\d+)?\W*")


def is_missing(text: str) -> bool:
    """Return whether a cell for an answer holds only a mark for a missing one."""
    return text in NO_VALUE or text in ("nan", "NaN", "#N/A")


class Table:
    def __init__(
        self,
        source: str,
        names: Sequence[str],
        headings: Sequence[str],
        records: Iterable[tuple[int, tuple[str, ...]]],
        delimiter: str = "",
    ) -> None:
        self.source = source
        self.places = {name: place for place, name in enumerate(names) if name}
        self.columns = tuple(self.places)
        self.headings = {name: headings[place] for name, place in self.places.items()}
        """`headings` gives each column's heading as the user wrote it."""
        self.rows = tuple(Row(self, position, cells) for position, cells in records)
        self._delimiter = delimiter

    def read_as(self, column: str, name: str) -> None:
        """Give a column another name. Its heading stays as written."""
        renamed = {old: name if old == column else old for old in self.places if old != name or old == column}
        self.places = {new: self.places[old] for old, new in renamed.items()}
        self.headings = {new: self.headings[old] for old, new in renamed.items()}
        self.columns = tuple(self.places)

    def reshaped(
        self, names: Sequence[str], headings: Sequence[str], records: Iterable[tuple[int, tuple[str, ...]]]
    ) -> "Table":
        """Return another table made of this file's cells."""
        return Table(self.source, names, headings, records, self._delimiter)

    def numeric(self, column: str) -> bool:
        """Return whether the column is meant to hold numbers.

        Cells like (1), 1/2 and #REF! speak for that, so that they are refused by row and don't make the whole
        column pass for notes.
        """
        filled = [cell for row in self.rows if (cell := row.text(column)) not in NO_VALUE]
        sure = sum(bool(readings(cell) or UNCOMPUTED.fullmatch(cell)) for cell in filled)
        nearly = sum(not readings(cell) for cell in filled if _NEARLY_A_NUMBER.fullmatch(cell))
        return sure > 0 and 2 * (sure + nearly) >= len(filled)

    @cached_property
    def decimal_mark(self) -> str | None:
        """Return the mark that this table's unambiguous numbers use, if they agree."""
        cells = {cell for row in self.rows for cell in row.cells if len(cell) < 30}
        marks = {next(iter(found)) for found in map(readings, cells) if len(found) == 1}
        if not marks and self._delimiter != ";":
            return "."
        return marks.pop() if len(marks) == 1 else None


class Row:
    __slots__ = ("_table", "cells", "position")

    def __init__(self, table: Table, position: int, cells: tuple[str, ...]) -> None:
        self._table = table
        self.position = position
        """The position is the row's number as a spreadsheet shows it, titles and empty rows counted."""
        self.cells = cells

    @property
    def where(self) -> str:
        return f"{self._table.source} row {self.position}"

    def text(self, column: str) -> str:
        place = self._table.places.get(column)
        return "" if place is None or place >= len(self.cells) else self.cells[place]

    def label(self, column: str) -> str:
        """Return the cell as an id: a spreadsheet's 1.0 is 1, and NA is empty."""
        text = self.text(column)
        if _WHOLE.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
            return str(int(number))
        return "" if text in NO_VALUE else text

    def is_number(self, column: str) -> bool:
        return bool(readings(self.text(column)))

    def number(self, column: str) -> float | None:
        """Return the cell's number, or None if it is empty. "45%" is 0.45."""
        text = self.text(column)
        if text in NO_VALUE:
            return None
        found = readings(text)
        if not found:
            raise EvenhandError(
                f'{self.where}: {column} is "{text}", which is not a number. Write one, or empty the cell'
            )
        small, large = min(found.values(), key=abs), max(found.values(), key=abs)
        if small == large:
            return small
        # The table's other numbers can show that the mark is a decimal one. No table of ours holds
        # thousands, so the opposite evidence points to a slip and not to a large number.
        mark = self._table.decimal_mark
        if mark and mark in text:
            return small
        raise EvenhandError(
            f'{self.where}: {column} is "{text}", which may mean {small:g} or {large:g}. '
            f"Write {small:.4f} or {large:g}"
        )


def check_shape(source: str, rows: int, columns: int = 1) -> None:
    if columns > MAX_COLUMNS:
        raise EvenhandError(
            f"{source} has more than the limit of {MAX_COLUMNS:,} columns. Keep one record to a row"
        )
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        limit = f"{MAX_ROWS:,} rows or lines" if rows > MAX_ROWS else f"{MAX_CELLS:,} cells"
        raise EvenhandError(
            f"{source} has more than the limit of {limit}. Split it, or leave out what isn't needed"
        )


def tidy(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", _SPACES.sub(" ", cell)).strip().strip(_INVISIBLE)
    return cell.replace("\r\n", "\n").strip()


def fold(text: str) -> str:
    """Return `text` without its letter case and spacing, for matching."""
    return " ".join(text.translate(_NARROW).lower().split())


def readings(cell: str) -> dict[str, float]:
    """Return the cell's value under each decimal mark that makes it a number: "1,234" has two, "1,5" one."""
    text = cell.translate(_NARROW).translate(_MINUS)
    divisor = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    values = {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", ".")) / divisor
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(text)
    }
    return {mark: value for mark, value in values.items() if math.isfinite(value)}
