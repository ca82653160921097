"""Zip files: Inspect's .eval logs, and the exports of ChatGPT and Claude as they are downloaded."""

import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

from evenhand.errors import EvenhandError
from evenhand.logs import json_records
from evenhand.logs.conversation import MAX_CHARACTERS, Record, Skipped

# Inspect compresses with Zstandard.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_SAMPLE = re.compile(r"samples/[^/]+\.json")
_HEADERS = ("header.json", "_journal/start.json")
_CONVERSATIONS = re.compile(r"(?:[^/]+/)?conversations(?:-\d+)?\.json")


def is_log(path: Path) -> bool:
    """Return whether `path` is such a zip file. A workbook is a zip file too."""
    if not zipfile.is_zipfile(path):
        if path.suffix.lower() in (".eval", ".zip"):
            raise _damaged(path)
        return False
    with _opened(path) as archive:
        return any(
            name in _HEADERS or _SAMPLE.fullmatch(name) or _CONVERSATIONS.fullmatch(name)
            for name in archive.namelist()
        )


def read_archive(path: Path) -> Iterator[Record | Skipped]:
    with _opened(path) as archive:
        # Inspect writes a sample that it tried again under the same name, and the last one counts.
        names = sorted(set(archive.namelist()), key=_in_order)
        if exported := list(filter(_CONVERSATIONS.fullmatch, names)):
            yield from _conversations(archive, exported, path)
        else:
            yield from _samples(archive, names, path)


def _conversations(archive: zipfile.ZipFile, names: list[str], path: Path) -> Iterator[Record | Skipped]:
    last = 0
    for name in names:
        before = last
        with archive.open(name) as file:
            for record in json_records.read_array(cast(io.BufferedIOBase, file), "utf-8", f"{path}: {name}"):
                last = before + record.line
                yield replace(record, line=last)


def _samples(archive: zipfile.ZipFile, names: list[str], path: Path) -> Iterator[Record | Skipped]:
    samples = list(filter(_SAMPLE.fullmatch, names))
    if not samples:
        raise EvenhandError(
            f"{path} is an Inspect log with no samples that can be read. Run the task with its samples "
            "logged, or write the log again with: inspect log convert --to json"
        )
    headers = (_member(archive, name, 0) for name in _HEADERS if name in names)
    model = next((json_records.inspect_model(one.value) for one in headers if isinstance(one, Record)), {})
    for number, name in enumerate(samples, 1):
        sample = _member(archive, name, number)
        is_object = isinstance(sample, Record) and isinstance(sample.value, dict)
        yield Record(number, model | sample.value) if isinstance(sample, Record) and is_object else sample


def _member(archive: zipfile.ZipFile, name: str, number: int) -> Record | Skipped:
    with archive.open(name) as file:
        data = file.read(MAX_CHARACTERS + 1)
    if len(data) > MAX_CHARACTERS:
        return Skipped(number, "too long")
    try:
        return json_records.read_line(data.decode(json.detect_encoding(data)), number)
    except UnicodeDecodeError:
        return Skipped(number, "not UTF-8 text")


def _in_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name) + name


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, OSError, RuntimeError):
        raise _damaged(path) from None


def _damaged(path: Path) -> EvenhandError:
    return EvenhandError(
        f"{path} can't be unpacked: it is damaged, cut off or has a password. Copy it again from its source"
    )
