"""Tables with a prompt and a response in each row. CSV and TSV are streamed."""

import csv
import io
from collections.abc import Iterator, Sequence

from evenhand.logs import source
from evenhand.logs.conversation import MAX_CHARACTERS, Cause, Record, Skipped
from evenhand.logs.turns import MESSAGES_NAMES, PROMPT_NAMES, RESPONSE_NAMES, TRACED_REPLY, is_serialised
from evenhand.tables import delimited, excel
from evenhand.tables.cells import fold, tidy
from evenhand.tables.header import Header, MissingColumnError, Wanted

_LONGEST_HEADING = 60


class _Columns(Wanted):
    def checked(self, header: Header | None, source: str) -> Header:
        """The usual error quotes the first row, which may be someone's conversation."""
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
"""One cell holds all of a conversation's messages."""


def read_workbook(data: bytes, name: str) -> Iterator[Record | Skipped]:
    try:
        wanted, (header, records) = _PAIRS, excel.find_sheet(data, _PAIRS, name)
    except MissingColumnError as error:
        wanted, (header, records) = _WHOLE, excel.find_sheet(data, _WHOLE, name)
        _check_whole(header, error)
    rows = _Rows(header, wanted)
    return (record for number, cells in records if (record := rows.record(cells, number)))


def read_delimited(
    stream: io.BufferedIOBase, encoding: str, top: str, name: str
) -> Iterator[Record | Skipped]:
    try:
        wanted, (header, _, dialect) = _PAIRS, delimited.split(top, _PAIRS, name)
    except MissingColumnError as error:
        wanted, (header, _, dialect) = _WHOLE, delimited.split(top, _WHOLE, name)
        _check_whole(header, error)
    rows, bounded = _Rows(header, wanted), _BoundedLines(stream, encoding)
    lines = delimited.Lines(bounded)
    reader = csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=True, strict=True)
    number = 0
    while True:
        number, lines.taken, bounded.length, bounded.fault = number + 1, [], 0, None
        try:
            cells = next(reader)
        except StopIteration:
            if bounded.fault:
                yield Skipped(number, bounded.fault)
            return
        except csv.Error:
            cells = None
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
    """Keeps a quotation mark that never closes from filling the memory."""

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
