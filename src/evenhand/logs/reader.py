"""This module reads a log as a stream of records and of conversations, whatever its format.

A table has a prompt and a response in each row. CSV and TSV are streamed, and a workbook is held whole.
"""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from evenhand.errors import EvenhandError
from evenhand.logs import json_records, source
from evenhand.logs.conversation import (
    MAX_CHARACTERS,
    MESSAGES_NAMES,
    PROMPT_NAMES,
    RESPONSE_NAMES,
    TRACED_REPLY,
    Cause,
    Conversation,
    Entry,
    Record,
    Skipped,
    conversation,
    from_pair,
    is_serialised,
)
from evenhand.tables import MAX_BYTES, delimited, excel
from evenhand.tables.header import Header, MissingColumnError, Wanted
from evenhand.tables.reader import decode
from evenhand.tables.table import fold, tidy

Unit = Literal["line", "entry", "row"]

_TOP_BYTES = 1_000_000
_OBJECT = re.compile(r'(\[\s*)*\{\s*"')
_SPREAD = re.compile(r"\[\s*[\[\]{]|\{\s*\n")
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}

_LONGEST_HEADING = 60


@dataclass(frozen=True, slots=True)
class Log:
    unit: Unit
    """The unit is what an entry's `line` counts."""
    records: Iterator[Record | Skipped]

    @property
    def entries(self) -> Iterator[Entry]:
        return map(entry, self.records)


def entry(record: Record | Skipped) -> Entry:
    if isinstance(record, Skipped):
        return record
    if record.pair:
        return from_pair(*record.pair, record.line, record.value)
    return conversation(record.value, record.line)


def read_log(path: Path) -> Log:
    top = source.beginning(path, _TOP_BYTES)
    if top.startswith(excel.SIGNATURES):
        if json_records.is_archive(path):
            return Log("entry", json_records.read_archive(path))
        if len(data := source.beginning(path, MAX_BYTES)) > MAX_BYTES:
            raise EvenhandError(f"{path} is a workbook of over {MAX_BYTES // 10**6} MB: save it as CSV")
        return Log("row", _read_workbook(data, str(path)))
    encoding = json.detect_encoding(top)
    text = top.decode(encoding, "replace").strip()
    if not text:
        raise EvenhandError(f"{path} is empty")
    if not _OBJECT.match(text) and _JSON_SUFFIXES.isdisjoint(map(str.lower, path.suffixes[-2:])):
        return Log("row", _table(path, top, encoding))
    unit: Unit = "entry" if _is_array(text) or _is_wrapped(path, encoding) else "line"
    return Log(unit, _json(path, encoding, unit, "\r" if "}\r" in text and "\n" not in text else "\n"))


def _is_array(text: str) -> bool:
    """Return whether the log is one array. A line of JSON Lines may be an array too, of messages."""
    first_lines = re.split(r"\s*[\r\n]\s*", text, maxsplit=2)[:2]
    alone = any(isinstance(entry(json_records.read_line(line, 0)), Conversation) for line in first_lines)
    is_open = first_lines[0].endswith("[") and _OBJECT.match(text) is not None
    is_spread = _SPREAD.match(text) is not None or first_lines[0].endswith(",")
    return is_open or (is_spread and (first_lines[0] == "[" or not alone))


def _is_wrapped(path: Path, encoding: str) -> bool:
    """Return whether the first line is an object that holds the records, as {"data": [...]}."""
    with source.opened(path) as stream:
        first = list(islice(json_records.read_lines(stream, encoding), 1))
    return any(isinstance(one, Record) and json_records.inner_records(one.value) is not None for one in first)


def _json(path: Path, encoding: str, unit: Unit, newline: str) -> Iterator[Record | Skipped]:
    with source.opened(path) as stream:
        if unit == "line":
            yield from json_records.read_lines(stream, encoding, newline)
        else:
            yield from json_records.read_array(stream, encoding, str(path))


def _table(path: Path, top: bytes, encoding: str) -> Iterator[Record | Skipped]:
    if encoding.startswith("utf-8"):
        # The last line may end within a character.
        text, encoding = decode(top.rpartition(b"\n")[0] or top, str(path))
    else:
        text = top.decode(encoding, "replace")
    with source.opened(path) as stream:
        yield from _read_delimited(stream, encoding, text.replace("\0", ""), str(path))


class _Columns(Wanted):
    def checked(self, header: Header | None, source: str) -> Header:
        """Refuse a missing header without quoting the file.

        The usual error quotes the first row, which may be someone's conversation.
        """
        if not self.complete(header):
            raise MissingColumnError(
                f"{source} is neither JSON nor a table with the columns prompt and response, or messages. "
                "Put a header row with those names above the data; if it is packed, unpack it or use gzip"
            )
        return super().checked(header, source)


_PAIRS = _Columns(
    ("prompt", "response"),
    dict.fromkeys([*PROMPT_NAMES, *MESSAGES_NAMES, "request", "prompts", "questions"], "prompt")
    | dict.fromkeys([*RESPONSE_NAMES, TRACED_REPLY, "responses", "replies", "answers"], "response"),
)
_WHOLE = _Columns(("prompt",), dict.fromkeys(MESSAGES_NAMES, "prompt"))
"""In this layout, one cell holds all of a conversation's messages."""


def _read_workbook(data: bytes, name: str) -> Iterator[Record | Skipped]:
    try:
        wanted, (header, records) = _PAIRS, excel.find_sheet(data, _PAIRS, name)
    except MissingColumnError as error:
        wanted, (header, records) = _WHOLE, excel.find_sheet(data, _WHOLE, name)
        _check_whole(header, error)
    rows = _Rows(header, wanted)
    return (record for number, cells in records if (record := rows.record(cells, number)))


def _read_delimited(
    stream: io.BufferedIOBase, encoding: str, top: str, name: str
) -> Iterator[Record | Skipped]:
    try:
        wanted, (header, _, dialect) = _PAIRS, delimited.split(top, _PAIRS, name)
    except MissingColumnError as error:
        wanted, (header, _, dialect) = _WHOLE, delimited.split(top, _WHOLE, name)
        _check_whole(header, error)
    rows, bounded = _Rows(header, wanted), _BoundedLines(stream, encoding)
    lines, number = delimited.Lines(bounded), 0
    for cells in lines.rows(dialect.delimiter):
        number += 1
        if not bounded.fault and dialect.is_unquoted(lines.taken, cells):
            cells = dialect.cells(lines.keep_first())
        if bounded.fault:
            yield Skipped(number, bounded.fault)
        elif cells is None:
            # Each line that the open quotation mark swallowed may have been a conversation.
            swallowed = sum(dialect.delimiter in line for line in lines.taken[1:])
            yield from (Skipped(number + lost, "broken quotation marks") for lost in range(swallowed + 1))
            number += swallowed
        elif not all(map(source.is_decoded, cells)):
            yield Skipped(number, "not UTF-8 text")
        elif record := rows.record(cells, number):
            yield record
        bounded.length, bounded.fault = 0, None
    if bounded.fault:
        yield Skipped(number + 1, bounded.fault)


def _check_whole(header: Header, error: MissingColumnError) -> None:
    if fold(header.headings[header.names.index("prompt")]) == "prompt":
        raise error


class _Rows:
    def __init__(self, header: Header, wanted: Wanted) -> None:
        self._first, self._wanted = header, wanted
        self._follow(header)

    def _follow(self, header: Header) -> None:
        self._header = header
        prompt = header.names.index("prompt")
        self._response = header.names.index("response") if self._wanted is _PAIRS else prompt
        # In Alpaca's layout, the input is the text that the instruction is about.
        alpaca = fold(header.headings[prompt]) == "instruction" and "input" in header.names
        self._prompts = [prompt, *([header.names.index("input")] if alpaca else [])]
        self._width = max(*self._prompts, self._response) + 1

    def record(self, cells: Sequence[str], number: int) -> Record | Skipped | None:
        if number <= self._first.position or not any(map(str.strip, cells)):
            return None
        is_short = len(cells[-1]) < _LONGEST_HEADING and max(map(len, cells)) < _LONGEST_HEADING
        if is_short and any(self._wanted.name(cell) == "prompt" for cell in cells):
            headings = tuple(map(tidy, cells))
            if self._wanted.begins_again(headings, self._first):
                self._follow(Header(number, headings, self._wanted.names(headings)))
                return None
        if len(cells) < self._width or any(cells[len(self._header.names) :]):
            return Skipped(number, "wrong number of cells")
        prompt = "\n\n".join([cells[place] for place in self._prompts])
        row = dict(zip(self._header.names, cells, strict=False))
        if self._wanted is _PAIRS:
            return Record(number, row, (prompt, cells[self._response]))
        return Record(number, row) if is_serialised(prompt) else Skipped(number, "not a conversation")


class _BoundedLines:
    """This iterator keeps a quotation mark that never closes from filling the memory."""

    def __init__(self, stream: io.BufferedIOBase, encoding: str) -> None:
        self._lines = source.lines(stream, encoding)
        self.length = 0
        self.fault: Cause | None = None

    def __iter__(self) -> "_BoundedLines":
        return self

    def __next__(self) -> str:
        line, fault = next(self._lines)
        self.length += len(line)
        if fault in ("too long", "cut off") or self.length > MAX_CHARACTERS:
            self.fault = "cut off" if fault == "cut off" else "too long"
        if self.fault == "too long":
            raise csv.Error
        # A file that was joined on brings its byte-order mark along.
        return line.removeprefix("\ufeff")
