"""Tables with a prompt and a response in each row. CSV and TSV are streamed."""

import csv
import io
from collections.abc import Iterator, Sequence

from evenhand.errors import EvenhandError
from evenhand.logs import source
from evenhand.logs.conversation import MAX_CHARACTERS, Cause, Entry, Skipped
from evenhand.logs.turns import PROMPT_NAMES, RESPONSE_NAMES, from_pair
from evenhand.tables import delimited, excel
from evenhand.tables.cells import fold, tidy
from evenhand.tables.header import Header, Wanted


class _Columns(Wanted):
    def checked(self, header: Header | None, source: str) -> Header:
        """The usual error quotes the first row, which may be someone's conversation."""
        if not self.complete(header):
            raise EvenhandError(
                f"{source} is neither JSON nor a table with the columns prompt and response. Put a header "
                "row with those names above the data; if the file is packed, unpack it or use gzip"
            )
        return super().checked(header, source)


_COLUMNS = _Columns(
    ("prompt", "response"),
    dict.fromkeys(PROMPT_NAMES, "prompt") | dict.fromkeys(RESPONSE_NAMES, "response"),
)


def read_workbook(data: bytes, name: str) -> Iterator[Entry]:
    header, records = excel.find_sheet(data, _COLUMNS, name)
    rows = _Rows(header)
    return (entry for number, cells in records if (entry := rows.entry(cells, number)))


def read_delimited(stream: io.BufferedIOBase, encoding: str, top: str, name: str) -> Iterator[Entry]:
    header, _, delimiter = delimited.split(top, _COLUMNS, name)
    rows, lines = _Rows(header), _Lines(stream, encoding)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    while True:
        number, lines.taken, lines.fault = number + 1, 0, None
        try:
            cells = next(reader)
        except StopIteration:
            if lines.fault:
                yield Skipped(number, lines.fault)
            return
        except csv.Error:
            yield Skipped(number, lines.fault or "broken quotation marks")
            continue
        if entry := Skipped(number, lines.fault) if lines.fault else rows.entry(cells, number):
            yield entry


class _Rows:
    def __init__(self, header: Header) -> None:
        self._header = header
        prompt, self._response = header.names.index("prompt"), header.names.index("response")
        # In Alpaca's layout, the input is the text that the instruction is about.
        alpaca = fold(header.headings[prompt]) == "instruction" and "input" in header.names
        self._prompts = [prompt, *([header.names.index("input")] if alpaca else [])]
        self._width = max(*self._prompts, self._response) + 1
        self._heading = fold(header.headings[self._response])

    def entry(self, cells: Sequence[str], number: int) -> Entry | None:
        if number <= self._header.position or not any(map(str.strip, cells)):
            return None
        if len(cells) < self._width or any(cells[len(self._header.names) :]):
            return Skipped(number, "wrong number of cells")
        response = cells[self._response]
        # Joined files repeat the header.
        if len(response) < 50 and fold(tidy(response)) == self._heading:
            return None
        return from_pair("\n\n".join([cells[place] for place in self._prompts]), response, number)


class _Lines:
    """Feeds the CSV reader, and keeps a quotation mark that never closes from filling the memory."""

    def __init__(self, stream: io.BufferedIOBase, encoding: str) -> None:
        self._lines = source.lines(stream, encoding)
        self.taken = 0
        self.fault: Cause | None = None

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line, fault = next(self._lines)
        self.taken += len(line)
        self.fault = "too long" if self.taken > MAX_CHARACTERS else fault or self.fault
        if self.fault == "too long":
            raise csv.Error
        return line
