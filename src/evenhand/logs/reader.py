"""From a path to a stream of conversations, whatever the log's format."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evenhand.errors import EvenhandError
from evenhand.logs import json_records, rows, source
from evenhand.logs.conversation import Conversation, Entry
from evenhand.tables import MAX_BYTES, excel

Unit = Literal["line", "entry", "row"]

_TOP_BYTES = 1_000_000
_OBJECT = re.compile(r'(\[\s*)*\{\s*"')
_SPREAD = re.compile(r"\[\s*[\[\]{]|\{\s*\n")
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}


@dataclass(frozen=True, slots=True)
class Log:
    unit: Unit
    """What an entry's `line` counts."""
    entries: Iterator[Entry]


def read_log(path: Path) -> Log:
    top = source.beginning(path, _TOP_BYTES)
    if top.startswith(excel.SIGNATURES):
        if len(data := source.beginning(path, MAX_BYTES)) > MAX_BYTES:
            raise EvenhandError(f"{path} is a workbook of over {MAX_BYTES // 10**6} MB: save it as CSV")
        return Log("row", rows.read_workbook(data, str(path)))
    encoding = json.detect_encoding(top)
    text = top.decode(encoding, "replace").strip()
    if not text:
        raise EvenhandError(f"{path} is empty")
    if not _OBJECT.match(text) and _JSON_SUFFIXES.isdisjoint(map(str.lower, path.suffixes[-2:])):
        return Log("row", _table(path, top))
    unit: Unit = "entry" if _is_array(text) else "line"
    return Log(unit, _json(path, encoding, unit))


def _is_array(text: str) -> bool:
    """A line of JSON Lines may be an array too, of messages."""
    first_lines = re.split(r"\s*[\r\n]\s*", text, maxsplit=2)[:2]
    alone = any(isinstance(json_records.read_line(line, 0), Conversation) for line in first_lines)
    return _SPREAD.match(text) is not None and (first_lines[0] == "[" or not alone)


def _json(path: Path, encoding: str, unit: Unit) -> Iterator[Entry]:
    with source.opened(path) as stream:
        if unit == "line":
            yield from json_records.read_lines(stream, encoding)
        else:
            yield from json_records.read_array(stream, encoding, str(path))


def _table(path: Path, top: bytes) -> Iterator[Entry]:
    from bs4 import UnicodeDammit

    whole_lines = top.rpartition(b"\n")[0] if len(top) > _TOP_BYTES else top
    decoded = UnicodeDammit(whole_lines, user_encodings=["utf-8", "windows-1252"])
    text = (decoded.unicode_markup or "").replace("\0", "")
    with source.opened(path) as stream:
        yield from rows.read_delimited(stream, decoded.original_encoding or "utf-8", text, str(path))
