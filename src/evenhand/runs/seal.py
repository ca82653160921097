"""A run's seal shows whether anything but evenhand has changed its file. docs/runs.md has the rules.

The table `seal` holds a digest of each row, written in the same transaction as the row, so a crash never
parts them. One more entry holds the XOR of all the digests, which misses a row that went with its own.
A write only XORs its own change into these entries, so it can't hide an earlier edit.
"""

import hashlib
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from evenhand.registry import METHODS
from evenhand.results import Seal

TABLE = "CREATE TABLE seal (entry PRIMARY KEY, digest BLOB NOT NULL) WITHOUT ROWID"
TOTAL = 0
"""This is the entry of the XOR of all digests. Those of requests are their ids, and the others are names."""
SINCE = "sealed"
"""Under this name, `meta` holds the time at which a sealed run was begun."""
COLUMNS = {"meta": "name, value", "requests": "id, key, model, tag, request, status, reply, time"}

_LEDGER = "batch"
"""Names that begin so list pending batches. No result rests on them, and a user may have to delete them."""
_MOST_NAMED = 20
_IN_REPORT = re.compile(r'<meta name="evenhand-seal" content="(\w+) (\w+)">')
_ENTRIES = {
    "labels": "people's labels",
    "official": "the official scores",
    "accounts": "the prices and tokens",
    "planned": "the mark of whether the run is finished",
}

Values = Sequence[Any]


def row_digest(row: Values) -> bytes:
    """Return the SHA-256 of the row's values, each as its length, a colon and its text, or "-" for NULL."""
    texts = ["-" if value is None else f"{len(text := str(value))}:{text}" for value in row]
    return hashlib.sha256("".join(texts).encode()).digest()


def xor(*digests: object) -> bytes:
    """Return the XOR of the digests. One that is missing or damaged counts as zero."""
    total = 0
    for digest in digests:
        if isinstance(digest, bytes):
            total ^= int.from_bytes(digest[:32])
    return total.to_bytes(32)


def add(db: sqlite3.Connection, rows: Iterable[Values]) -> None:
    """Seal rows that the open transaction has added."""
    digests = [(row[0], row_digest(row)) for row in rows if _is_covered(row)]
    db.executemany("INSERT OR IGNORE INTO seal VALUES (?, ?)", digests)
    _fold(db, xor(*(digest for _, digest in digests)))


def remove(db: sqlite3.Connection, rows: Iterable[Values]) -> None:
    """Unseal rows that the open transaction deletes."""
    digests = [(row[0], row_digest(row)) for row in rows if _is_covered(row)]
    db.executemany("DELETE FROM seal WHERE entry = ? AND digest = ?", digests)
    _fold(db, xor(*(digest for _, digest in digests)))


def change(db: sqlite3.Connection, old: Values, new: Values) -> None:
    """Seal a change that the open transaction makes to one row."""
    if _is_covered(old):
        _fold(db, xor(row_digest(old), row_digest(new)), old[0])


def _is_covered(row: Values) -> bool:
    return not (isinstance(row[0], str) and row[0].startswith(_LEDGER))


def _fold(db: sqlite3.Connection, difference: bytes, entry: object = TOTAL) -> None:
    found = db.execute("SELECT digest, entry FROM seal WHERE entry IN (?, ?)", (TOTAL, entry)).fetchall()
    db.executemany(
        "UPDATE seal SET digest = ? WHERE entry = ?", [(xor(old, difference), at) for old, at in found]
    )


def in_report(folder: Path) -> Seal | None:
    """Return the seal that the run had when its report was written, if it has a report that says."""
    with suppress(OSError), (folder / "report.html").open("rb") as file:
        if found := _IN_REPORT.search(file.read(2000).decode(errors="replace")):
            return Seal(folder.name, found[2], "unsealed" if found[1] == "unsealed" else "sealed")
    return None


def check(db: sqlite3.Connection, folder: Path, *, sealed: bool) -> Seal:
    """Return the run's digest and what differs from its seal. `sealed` says whether its format has one."""
    objects = db.execute("SELECT type, name FROM sqlite_master").fetchall()
    has_table = ("table", "seal") in objects
    seals = dict(db.execute("SELECT entry, digest FROM seal")) if has_table else {}
    stored_total, total, whole = seals.pop(TOTAL, None), 0, hashlib.sha256()
    run, reported = folder.resolve().name, in_report(folder)
    differences, began_sealed = [], sealed or has_table or bool(reported and reported.state == "sealed")
    for row in _rows(db):
        digest, stored = row_digest(row), seals.pop(row[0], None)
        whole.update(digest)
        total ^= int.from_bytes(digest)
        began_sealed |= row[0] == SINCE
        if stored != digest and stored_total:
            differences.append(f"{_named(row)} was {'changed' if stored else 'added'}")
    if not began_sealed:
        return Seal(run, whole.hexdigest(), "unsealed")
    differences += [f"{_named([entry])} was removed" for entry in seals]
    if not (sealed and stored_total):
        differences.insert(0, "the seal was removed")
    elif not differences and stored_total != total.to_bytes(32):
        differences.append("a row was changed, added or removed, together with its own digest")
    # A trigger would change replies as they are stored, and a damaged index would hide some from the results.
    differences += [f'a trigger, "{name}", was added' for kind, name in objects if kind == "trigger"]
    if db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        differences.append("the file's own structure is damaged")
    if more := differences[_MOST_NAMED:]:
        differences[_MOST_NAMED:] = [f"{len(more):,} more differ"]
    return Seal(run, whole.hexdigest(), "edited" if differences else "sealed", tuple(differences))


def _rows(db: sqlite3.Connection) -> Iterator[Values]:
    for table, columns in COLUMNS.items():
        yield from filter(_is_covered, db.execute(f"SELECT {columns} FROM {table} ORDER BY 1"))


def _named(row: Values) -> str:
    entry = row[0]
    if isinstance(entry, int):
        return f"request {entry} with its reply" + (f" ({str(row[2])[:80]})" if row[2:] else "")
    if str(entry).startswith("mixed:"):
        return f"the mark that {entry[6:86]} changed during the run"
    what = "the definition" if entry in METHODS else "the record"
    return f'{what} "{str(entry)[:80]}"' + (f" ({_ENTRIES[entry]})" if entry in _ENTRIES else "")
