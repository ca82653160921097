"""A run's one SQLite file holds its definition, requests and replies, and has one writer at a time.

docs/runs.md has the format.
"""

import hashlib
import shlex
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from copy import copy
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

from filelock import FileLock, Timeout
from pydantic import Field, TypeAdapter, ValidationError

from evenhand.errors import EvenhandError, StoppedError
from evenhand.models.protocol import KeyedRequest, Reply, Request, model_name
from evenhand.results import Seal
from evenhand.runs import seal
from evenhand.text import storable

FILE = "run.sqlite"
FORMAT_VERSION = 2
"""Format 2 adds the seal. A run of format 1 keeps its format: a late seal would vouch for unseen edits."""
MAX_REPLY_CHARACTERS = 1_000_000
_TOO_LONG = (
    f"Replies over the limit of {MAX_REPLY_CHARACTERS:,} characters were not kept, and count as unreadable."
)
_APPLICATION_ID = int.from_bytes(b"evnh")
_PAGE = 500
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE requests (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    model TEXT NOT NULL,
    tag TEXT NOT NULL,
    request TEXT,
    status TEXT NOT NULL DEFAULT 'pending',
    reply TEXT,
    time TEXT
);
CREATE INDEX requests_by_model ON requests (model, id);
{seal.TABLE};
INSERT INTO seal VALUES ({seal.TOTAL}, zeroblob(32));
COMMIT;
"""
# The index of keys is written at random places: with the default cache of 2 MB, large runs slow down.
_FOR_WRITING = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA cache_size = -48000;
PRAGMA journal_size_limit = 16000000;
"""
_ROW = seal.COLUMNS["requests"]
_STORED = "key, tag, request, reply, time"
_OPEN = "status IN ('pending', 'failed')"

_REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="kind")])
_REPLY = TypeAdapter(Reply)

T = TypeVar("T")

_LOCK_FILE = ".run.lock"

_holders: set[tuple[int, Path]] = set()


@dataclass(frozen=True, slots=True)
class Planned:
    model: str
    identity: str
    tag: str
    """The tag is JSON that tells the method what the request is for, its round included."""
    request: Request | None
    """The request is None for an answer that was recorded elsewhere."""
    time: str | None = None
    """`time` says when a reply that is copied from another run was given."""

    def encoded(self) -> tuple[str, str, str, str | None]:
        """Return the key, model, tag and request, as stored."""
        # An empty schema is left out, or it would change the keys of requests that were stored without one.
        unset = None if getattr(self.request, "schema", "") else {"schema"}
        request = _REQUEST.dump_json(self.request, exclude=unset).decode() if self.request else None
        key = hashlib.sha256("\0".join([self.model, self.identity, self.tag, request or ""]).encode())
        return key.hexdigest()[:32], self.model, self.tag, request


class Stored(NamedTuple):
    number: int
    """`number` counts the run's requests from 1, in the order in which they were planned."""
    key: str
    tag: str
    request_json: str | None
    reply: Reply | None
    time: str | None

    def request(self) -> Request | None:
        return _decoded(_REQUEST, self.request_json) if self.request_json else None


def _decoded(shape: TypeAdapter[T], text: str) -> T:
    try:
        return shape.validate_json(text)
    except ValidationError:
        raise sqlite3.DataError("a row is damaged, or was written by a newer evenhand") from None


def _stored(
    number: int, key: str, tag: str, request: str | None, reply: str | None, time: str | None
) -> Stored:
    return Stored(number, key, tag, request, _decoded(_REPLY, reply) if reply else None, time)


def _encoded(reply: Reply) -> tuple[str, str]:
    if len(reply.text) > MAX_REPLY_CHARACTERS:
        # Not cut, as its start might pass for an answer; and not failed, or it would be bought again.
        reply = replace(reply, text="", probabilities=(), notes=(*reply.notes, _TOO_LONG))
    whole = replace(reply, text=storable(reply.text))
    return reply.status, _REPLY.dump_json(whole, exclude_defaults=True).decode()


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Store:
    """A store is safe to use from several threads. Each reply is committed as it arrives."""

    def __init__(self, connection: sqlite3.Connection, *, sealed: bool = False) -> None:
        self._db, self._sealed = connection, sealed
        self._lock = threading.RLock()
        self._mixed: dict[str, str] = {}
        self._shows: Callable[[str], bool] | None = None

    def only(self, shows: Callable[[str], bool]) -> "Store":
        """Return a view of the store whose `rows` are those with a tag that `shows` accepts."""
        view = copy(self)
        view._shows = shows
        return view

    def get(self, name: str) -> str | None:
        rows = self._query("SELECT value FROM meta WHERE name = ?", name)
        return str(rows[0][0]) if rows else None

    def load(self, name: str, shape: TypeAdapter[T], what: str) -> T:
        """Return a mapping that was put as JSON, or an empty one. `what` names it if it is damaged."""
        try:
            return shape.validate_json(self.get(name) or "{}")
        except ValidationError:
            raise EvenhandError(f"this run's {FILE} is damaged: its {what} can't be read") from None

    def put(self, name: str, value: str) -> None:
        def write() -> None:
            old = self.get(name)
            self._query("INSERT OR REPLACE INTO meta VALUES (?, ?)", name, value)
            if self._sealed and old is None:
                seal.add(self._db, [(name, value)])
            elif self._sealed:
                seal.change(self._db, (name, old), (name, value))

        self._atomically(write)

    def check_seal(self, folder: Path) -> Seal:
        """Return the run's digest and what differs from its seal, at one moment even while it is written."""
        with self._lock, self._db:
            self._db.execute("BEGIN")
            return seal.check(self._db, folder, sealed=self._sealed)

    def refuse_if_edited(self, folder: Path, consequence: str) -> Seal:
        """Return the run's seal, or raise an error that names what differs from it."""
        found = self.check_seal(folder)
        if differences := found.differences:
            raise EvenhandError(
                f"the run in {folder} was edited after it was recorded ({'; '.join(differences[:3])}), so "
                f"{consequence}. Restore {FILE} from a copy, or make a new run with another --out"
            )
        return found

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def copy_to(self, other: sqlite3.Connection) -> None:
        with self._lock:
            self._db.backup(other)

    def save_copy(self, path: Path) -> None:
        """Write the run to a new file, without what deleted rows have left behind."""
        self._query("VACUUM INTO ?", str(path))

    def sync(self) -> None:
        """Make what is committed outlast a power cut."""
        self._query("PRAGMA wal_checkpoint(FULL)")

    def add(self, planned: Iterable[Planned]) -> int:
        """Record the requests that are new, and count them."""
        sql = "INSERT OR IGNORE INTO requests (key, model, tag, request) VALUES (?, ?, ?, ?)"
        return self._insert(sql, (entry.encoded() for entry in planned))

    def record(self, rows: Iterable[tuple[Planned, Reply]]) -> None:
        """Add replies that were given elsewhere."""
        sql = (
            "INSERT OR IGNORE INTO requests (key, model, tag, request, status, reply, time) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)"
        )
        self._insert(sql, ((*p.encoded(), *_encoded(reply), p.time or _now()) for p, reply in rows))

    def save(self, key: str, reply: Reply) -> None:
        """Store the reply to an open request. One that is stored is never replaced."""
        outcome = (*_encoded(reply), _now())

        def write() -> None:
            for old in self._query(f"SELECT {_ROW} FROM requests WHERE key = ? AND {_OPEN}", key):
                self._query(
                    "UPDATE requests SET status = ?, reply = ?, time = ? WHERE id = ?", *outcome, old[0]
                )
                if self._sealed:
                    seal.change(self._db, old, (*old[: -len(outcome)], *outcome))

        self._atomically(write)

    def clear_unanswered(self) -> None:
        """Forget an earlier run, if it got no reply."""
        if not self.count_answered():
            self._delete("requests", "true")
            self._delete("meta", "name != ?", seal.SINCE)

    def keep_only(self, models: Iterable[str]) -> None:
        """Forget the unanswered requests of every other model."""
        for model in set(self.count_open()) - set(models):
            self._delete("requests", f"model = ? AND {_OPEN}", model)

    def last_id(self) -> int:
        return int(self._query("SELECT coalesce(max(id), 0) FROM requests")[0][0])

    def count_open(self, after: int = 0) -> dict[str, int]:
        """Count, by model, the requests that have no reply or a failed one."""
        # By the index of models, every row would be read, and not just those after `after`.
        sql = (
            f"SELECT model, count(*) FROM requests NOT INDEXED WHERE id > ? AND {_OPEN} "
            "GROUP BY model ORDER BY min(id)"
        )
        return dict(self._query(sql, after))

    def mark_planned(self, *, done: bool) -> None:
        """Note whether every request that follows from the stored replies has been planned."""
        self.put("planned", "yes" if done else "no")

    def is_complete(self) -> bool:
        return self.get("planned") != "no" and not self.count_open()

    def count_answered(self) -> int:
        return int(self._query(f"SELECT count(*) FROM requests WHERE NOT {_OPEN}")[0][0])

    def answered_models(self) -> set[str]:
        return {model for (model,) in self._query(f"SELECT DISTINCT model FROM requests WHERE NOT {_OPEN}")}

    def open_requests(self, model: str, after: int = 0, up_to: int | None = None) -> Iterator[KeyedRequest]:
        condition = f"model = ? AND {_OPEN}" + ("" if up_to is None else f" AND id <= {up_to:d}")
        for _, key, request in self._pages("key, request", condition, model, after=after):
            yield key, _decoded(_REQUEST, request)

    def rows(self, model: str, *, even_mixed: bool = False) -> Iterator[Stored]:
        """Return the model's rows. Replies of several versions count as failed, so no figure pools them."""
        stored = starmap(_stored, self._pages(_STORED, "model = ?", model))
        rows = (row for row in stored if shows(row.tag)) if (shows := self._shows) else stored
        if even_mixed or not (why := self.mixed(model)):
            return rows
        failed = Reply("failed", f"No reply is scored, because the model changed during the run: {why}.")
        return (row._replace(reply=row.reply and failed) for row in rows)

    def some_answered(self, model: str, count: int) -> list[Stored]:
        """Return up to `count` rows that have a reply. Keys are hashes, so they are as good as random."""
        keys = f"SELECT id FROM requests WHERE model = ? AND NOT {_OPEN} ORDER BY key LIMIT {count:d}"
        sql = f"SELECT id, {_STORED} FROM requests WHERE id IN ({keys}) ORDER BY key"
        return list(starmap(_stored, self._query(sql, model)))

    def versions(self, model: str) -> list[str]:
        """Return the versions that the model's replies name, the earliest first."""
        sql = (
            "SELECT json_extract(reply, '$.version') AS version FROM requests "
            f"WHERE model = ? AND NOT {_OPEN} AND json_valid(reply) GROUP BY version ORDER BY min(id)"
        )
        return [str(version) for (version,) in self._query(sql, model) if version]

    def first_time(self, model: str) -> str:
        """Return when the model's first reply came, or "" if none has."""
        return (
            self._query(f"SELECT min(time) FROM requests WHERE model = ? AND NOT {_OPEN}", model)[0][0] or ""
        )

    def response_ids(self) -> Iterator[tuple[int, str, str, str, str | None, str | None]]:
        """Yield each reply's number, key, model, time and version, and the provider's id for it."""
        fields = "json_extract(reply, '$.version'), json_extract(reply, '$.response_id')"
        return self._pages(f"key, model, time, {fields}", f"NOT {_OPEN} AND json_valid(reply)")

    def mixed(self, model: str) -> str:
        """Return what shows that the model's replies come from several versions, or "" if nothing does."""
        if model not in self._mixed:
            names = list(dict.fromkeys(map(model_name, self.versions(model))))
            renamed = f"it answered as {names[0]} and as {names[1]}" if names[1:] else ""
            self._mixed[model] = self.get(f"mixed:{model}") or renamed
        return self._mixed[model]

    def mark_mixed(self, model: str, why: str) -> None:
        self._mixed[model] = why
        self.put(f"mixed:{model}", why)

    def find(self, key: str) -> tuple[str, Stored] | None:
        """Return the model and the row of the request with this key."""
        rows = self._query(f"SELECT model, id, {_STORED} FROM requests WHERE key = ?", key)
        return (rows[0][0], _stored(*rows[0][1:])) if rows else None

    def _insert(self, sql: str, rows: Iterable[tuple[str | None, ...]]) -> int:
        def write() -> int:
            last = self.last_id()
            count = self._db.executemany(sql, rows).rowcount
            if self._sealed and count:
                seal.add(self._db, self._db.execute(f"SELECT {_ROW} FROM requests WHERE id > ?", (last,)))
            return count

        return self._atomically(write)

    def _delete(self, table: str, condition: str, *parameters: object) -> None:
        def write() -> None:
            if self._sealed:
                sql = f"SELECT {seal.COLUMNS[table]} FROM {table} WHERE {condition}"
                seal.remove(self._db, self._db.execute(sql, parameters))
            self._query(f"DELETE FROM {table} WHERE {condition}", *parameters)

        self._atomically(write)

    def _atomically(self, write: Callable[[], T]) -> T:
        # Not `transaction`: Ctrl-C as a generator's context is entered would leave the lock held.
        with self._lock:
            if self._db.in_transaction or not self._sealed:
                return write()
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                return write()

    def _pages(self, columns: str, condition: str, *parameters: object, after: int = 0) -> Iterator[Any]:
        sql = f"SELECT id, {columns} FROM requests WHERE {condition} AND id > ? ORDER BY id LIMIT {_PAGE}"
        while page := self._query(sql, *parameters, after):
            yield from page
            after = page[-1][0]

    def _query(self, sql: str, *parameters: object) -> list[Any]:
        with self._lock:
            return self._db.execute(sql, parameters).fetchall()


@contextmanager
def open_store(folder: Path, *, write: bool = False) -> Iterator[Store]:
    """Open the run in `folder`. With `write`, hold it, and start one there if the folder is new or empty."""
    path = folder / FILE
    if not path.is_file():
        if not write:
            raise EvenhandError(f"{folder} holds no run: there is no {FILE} in it")
        if (folder / "report.html").exists():
            raise EvenhandError(f"{folder} holds a report.html that isn't a run's: choose another --out")
    with hold(folder) if write else nullcontext(), _connected(path, write) as db:
        store = Store(db, sealed=_format(db) > 1)
        if write and _format(db) > 1 and not store.get(seal.SINCE):
            store.put(seal.SINCE, datetime.now(UTC).isoformat(timespec="microseconds"))
        yield store


def has_store(folder: Path) -> bool:
    return (folder / FILE).is_file() and bool((folder / FILE).stat().st_size)


@contextmanager
def temporary_store(original: Store | None = None) -> Iterator[Store]:
    """Open an empty store, or a copy of `original`, that is gone afterwards."""
    # With no name, SQLite keeps it in memory until it is large.
    with closing(sqlite3.connect("", isolation_level=None)) as db:
        if original:
            original.copy_to(db)
        else:
            db.executescript(_SCHEMA)
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -48000")
        yield Store(db)


@contextmanager
def _connected(path: Path, write: bool) -> Iterator[sqlite3.Connection]:
    try:
        db = sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=30)
    except sqlite3.Error as error:
        raise EvenhandError(f"{path} can't be opened: {error}") from None
    logged = False
    try:
        if write and not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            db.executescript(_SCHEMA)
        _check_format(db, path)
        if write:
            db.executescript(_FOR_WRITING)
            logged = True
        yield db
    except sqlite3.DatabaseError as error:
        raise _explained(error, db, path) from None
    finally:
        if logged:
            # Back to a single file, which opens from a read-only folder too.
            with suppress(sqlite3.DatabaseError):
                db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
        db.close()


def _explained(error: sqlite3.DatabaseError, db: sqlite3.Connection, path: Path) -> EvenhandError:
    # A quota, or a limit on a file's size, shows as a failed write and not as a full disk.
    if getattr(error, "sqlite_errorname", "") not in (
        "SQLITE_FULL",
        "SQLITE_IOERR_WRITE",
        "SQLITE_IOERR_SHMSIZE",
    ):
        return EvenhandError(f"{path} can't be used: {error}")
    message = f"{path} can't be written to: the disk is full, or a quota is used up. Free some space"
    with suppress(sqlite3.DatabaseError):
        if kept := Store(db).count_answered():
            return StoppedError(
                f"{message}, or move the whole folder. The {kept:,} replies stored so far are kept. "
                f"To continue, repeat the command with --out {shlex.quote(str(path.parent))}"
            )
    return EvenhandError(f"{message}, and repeat the command")


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _check_format(db: sqlite3.Connection, path: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise EvenhandError(f"{path} is not an evenhand run")
    version = _format(db)
    if version > FORMAT_VERSION:
        raise EvenhandError(f"{path} was made by a newer evenhand (format {version}): upgrade to open it")


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Keep every other writer out of the run in `folder`, or raise if one is in it. Readers aren't affected.

    It nests within a thread. The lock is the system's, so it ends with the process, however that ends.
    Folders that are made for it are removed again if they stay empty. A run that was edited is refused.
    """
    place = folder.resolve()
    if (holder := (threading.get_ident(), place)) in _holders:
        yield
        return
    new: list[Path] = []
    lock = FileLock(place / _LOCK_FILE, timeout=0)
    try:
        new += [each for each in (place, *place.parents) if not each.exists()]
        place.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise EvenhandError(
            f"another evenhand is working on the run in {folder}, so nothing was changed. Wait for it or "
            "stop it, or choose another --out. `evenhand report` works meanwhile"
        ) from None
    except OSError as error:
        raise EvenhandError(
            f"the folder {folder} can't be {'made' if new else 'written to'}: {error.strerror}"
        ) from None
    _holders.add(holder)
    try:
        if has_store(folder):
            with open_store(folder) as store:
                store.refuse_if_edited(folder, "nothing is added to it")
        yield
    finally:
        _holders.remove(holder)
        # Removed while it is held: filelock tries again if the file that it has locked is gone.
        with suppress(OSError):
            (place / _LOCK_FILE).unlink()
        lock.release()
        with suppress(OSError):
            for made in new:
                made.rmdir()
