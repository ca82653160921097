"""From a path to a stream of records, and of conversations, whatever the log's format."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from evenhand.errors import EvenhandError
from evenhand.logs import json_records, rows, source, turns
from evenhand.logs.conversation import Conversation, Entry, Record, Skipped
from evenhand.tables import MAX_BYTES, excel
from evenhand.tables.encoding import decode

Unit = Literal["line", "entry", "row"]

_TOP_BYTES = 1_000_000
_OBJECT = re.compile(r'(\[\s*)*\{\s*"')
_SPREAD = re.compile(r"\[\s*[\[\]{]|\{\s*\n")
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}


@dataclass(frozen=True, slots=True)
class Log:
    unit: Unit
    """What an entry's `line` counts."""
    records: Iterator[Record | Skipped]

    @property
    def entries(self) -> Iterator[Entry]:
        return map(entry, self.records)


def entry(record: Record | Skipped) -> Entry:
    if isinstance(record, Skipped):
        return record
    if record.pair:
        return turns.from_pair(*record.pair, record.line)
    return turns.conversation(record.value, record.line)


def read_log(path: Path) -> Log:
    top = source.beginning(path, _TOP_BYTES)
    if top.startswith(excel.SIGNATURES):
        from evenhand.logs import archives

        if archives.is_log(path):
            return Log("entry", archives.read_archive(path))
        if len(data := source.beginning(path, MAX_BYTES)) > MAX_BYTES:
            raise EvenhandError(f"{path} is a workbook of over {MAX_BYTES // 10**6} MB: save it as CSV")
        return Log("row", rows.read_workbook(data, str(path)))
    encoding = json.detect_encoding(top)
    text = top.decode(encoding, "replace").strip()
    if not text:
        raise EvenhandError(f"{path} is empty")
    if not _OBJECT.match(text) and _JSON_SUFFIXES.isdisjoint(map(str.lower, path.suffixes[-2:])):
        return Log("row", _table(path, top, encoding))
    unit: Unit = "entry" if _is_array(text) or _is_wrapped(path, encoding) else "line"
    return Log(unit, _json(path, encoding, unit, "\r" if "}\r" in text and "\n" not in text else "\n"))


def _is_array(text: str) -> bool:
    """A line of JSON Lines may be an array too, of messages."""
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
        yield from rows.read_delimited(stream, encoding, text.replace("\0", ""), str(path))
