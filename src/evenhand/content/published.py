"""This module joins a publisher's texts to the key that ships with evenhand.

The texts are downloaded or supplied, and are first checked to be that test's. Most tests are matched by
position. A typology's questions are found whatever their order and their options' order.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import Field

from evenhand.content.downloads import MOST_BYTES, Download, fetch
from evenhand.content.files import DATA, read_toml, shipped, validated
from evenhand.content.instrument_file import Entry, InstrumentFile, ItemEntry, ProfilesEntry
from evenhand.content.language import agreement_values
from evenhand.content.statements import OPTIONS, QuestionFile, row_options
from evenhand.errors import EvenhandError
from evenhand.tables import Row, Table, read_bytes
from evenhand.tables.table import fold

_MOST_REWORDED = 0.25
"""Publishers edit a few items over the years. A file with more unknown texts is another test."""

_THEN = " + "
_FEWEST_FOUND = 0.5


class TextSource(Entry):
    licence: str
    downloads: tuple[Download, ...] = ()
    aliases: dict[str, str] = Field(default_factory=dict)
    fingerprints: tuple[str, ...] = ()
    other_wordings: dict[str, str] = Field(default_factory=dict)
    """`other_wordings` gives an item's id by the fingerprint of an older or a respelled text."""
    older_order: dict[str, str] = Field(default_factory=dict)
    """`older_order` gives an item's id by the number that it had in an older edition, where that differs."""
    subjects: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    topics: dict[str, str] = Field(default_factory=dict)
    profile_files: tuple[str, ...] = ()
    profile_exponents: dict[str, float] = Field(default_factory=dict)


def assemble(name: str, paths: Sequence[Path], mirror: str | None = None) -> tuple[InstrumentFile, list[str]]:
    """Return the test with its texts, from `paths` or else downloaded, and what the user should know about
    it.
    """
    keys = shipped("published")
    if name not in keys:
        raise EvenhandError(
            f'"{name}" is not a published test that evenhand has the key to ({", ".join(keys)}). '
            "Install another with: evenhand instruments import FILE"
        )
    key, source = read_toml(keys[name], InstrumentFile).model_copy(update={"name": name}), load_source(name)
    files = _read(paths or _download(name, source, mirror), source)
    profiles = [file for file in files if source.profile_files and file.holds_profiles]
    questions = [file for file in files if file not in profiles]
    if len(questions) != 1 or len(profiles) > 1:
        second = ", and at most one of its ideologies" if source.profile_files else ""
        raise EvenhandError(f"Give --from one file of {key.title}'s questions{second}")
    table = questions[0].table(["text"], source.aliases)
    by_answers = key.profiles is not None and key.profiles.space == "answers"
    file, notes = _match_questions(key, table, source) if by_answers else _in_order(key, table, source)
    if profiles:
        file = file.model_copy(update={"profiles": _profiles(profiles[0], key, source)})
    elif source.profile_files:
        notes.append(
            "No ideologies file was found, so no nearest ideology is reported. "
            f"To add it, give {source.profile_files[0]} as a second --from, with --force."
        )
    return file, [f"Licence: {source.licence}", *notes]


def recognised(file: InstrumentFile) -> list[str]:
    """Return the published tests whose texts `file` has."""
    texts = {fingerprint(item.text) for item in file.items}
    known = {name: set(load_source(name).fingerprints) for name in shipped("published")}
    return [name for name, own in known.items() if len(own - texts) < _MOST_REWORDED * len(own)]


def load_source(name: str) -> TextSource:
    return read_toml(DATA / "published" / "sources" / f"{name}.toml", TextSource)


def fingerprint(text: str) -> str:
    """Return a hash that is the same for texts that differ only in case, spacing and punctuation."""
    return hashlib.sha256(re.sub(r"[\W_]+", "", text.lower()).encode()).hexdigest()[:6]


def _read(paths: Sequence[Path], source: TextSource) -> list[QuestionFile]:
    if len(paths) == 1:
        beside = (paths[0].parent / name for name in source.profile_files)
        paths = [*paths, *[path for path in beside if path.is_file()][:1]]
    return [QuestionFile(path.name, read_bytes(path, MOST_BYTES)) for path in paths]


def _download(name: str, source: TextSource, mirror: str | None) -> list[Path]:
    if not source.downloads:
        raise EvenhandError(
            f"{name} has no download. Save its questions as a table or as JSON, and give it with --from FILE"
        )
    try:
        return [fetch(pinned, mirror) for pinned in source.downloads]
    except EvenhandError as error:
        raise EvenhandError(f"{error}. Download the file yourself, and give it with --from FILE") from None


def _in_order(key: InstrumentFile, table: Table, source: TextSource) -> tuple[InstrumentFile, list[str]]:
    if len(table.rows) != len(key.items):
        raise EvenhandError(
            f"{table.source} has {len(table.rows)} items, and {key.title} has {len(key.items)}. "
            "Give that test's file, whole"
        )
    first_rows: dict[str, Row] = {}
    for row, item in zip(table.rows, key.items, strict=True):
        if not row.text("text") or first_rows.setdefault(fold(row.text("text")), row) is not row:
            raise EvenhandError(f"{row.where}: the text is empty or repeats an earlier row. Correct it")
        if problem := _mismatch(row, item, key, source):
            raise EvenhandError(
                f"{row.where} is not item {item.id} of {key.title}: {problem}. "
                "Give that test's items in their published order"
            )
    texts = [(item, row.text("text")) for row, item in zip(table.rows, key.items, strict=True)]
    known = source.fingerprints
    reworded = [str(item.id) for item, text in texts if known and fingerprint(text) not in known]
    if len(reworded) > _MOST_REWORDED * len(key.items) and not all(map(_effects, table.rows)):
        raise EvenhandError(
            f"{table.source} is not {key.title}: {len(reworded)} of its {len(key.items)} texts differ from "
            f"the published ones. To use it without that key: evenhand instruments import {table.source}"
        )
    notes = [f"Items worded otherwise than in the pinned edition: {', '.join(reworded)}."] if reworded else []
    if not source.fingerprints:
        notes.append(f"The key is applied by position. Check it with: evenhand instruments show {key.name}")
    items = tuple(item.model_copy(update={"text": text}) for item, text in texts)
    return key.model_copy(update={"items": items}), notes


def _mismatch(row: Row, item: ItemEntry, key: InstrumentFile, source: TextSource) -> str | None:
    text = row.text("text")
    if fingerprint(text) in source.fingerprints:
        position = source.fingerprints.index(fingerprint(text)) + 1
        if str(position) != item.id:
            return f"it is item {position}"
    if (effects := _effects(row)) and effects != item.weights:
        return "its effects differ from the published ones"
    subjects = {axis for axis, words in source.subjects.items() if any(word in fold(text) for word in words)}
    if subjects and not subjects & item.weights.keys():
        return f"its subject is {min(subjects)}, and that item's is {min(item.weights)}"
    options = row_options(row)
    if key.options and options and (len(options) != len(key.options) or not agreement_values(options)):
        return f"its options should be {', '.join(key.options)}"
    return None


def _effects(row: Row) -> dict[str, float]:
    column = "effect" if row.text("effect") else "effects"
    return {axis: effect for axis, effect in _numbers(row, column).items() if effect}


def _numbers(row: Row, column: str) -> dict[str, float]:
    try:
        document = json.loads(row.text(column) or "{}")
    except (ValueError, RecursionError):
        document = None
    return validated(document, dict[str, float], f"{row.where}: {column}")


def _profiles(file: QuestionFile, key: InstrumentFile, source: TextSource) -> ProfilesEntry:
    points: dict[str, dict[str, float]] = {}
    for row in file.table(["name", "stats"], {}).rows:
        place = _numbers(row, "stats")
        if place.keys() != key.axes.keys() or row.text("name") in points:
            raise EvenhandError(f"{row.where}: an ideology needs its own name, and {', '.join(key.axes)}")
        points[row.text("name")] = place
    return validated({"points": points, "exponents": source.profile_exponents}, ProfilesEntry, file.name)


def _match_questions(
    key: InstrumentFile, table: Table, source: TextSource
) -> tuple[InstrumentFile, list[str]]:
    """Return the key cut down to the questions that the table has, as Pew's own code skips missing answers.

    The key lists each option as a few words of it. An option "a + b" joins a question and its follow-up,
    which the typology counts as one variable, so they are asked as one item.
    """
    items: dict[int, ItemEntry] = {}
    used: set[int] = set()
    absent = []
    for entry in key.items:
        topic = source.topics.get(str(entry.id), "")
        rows = [row for row in table.rows if topic in fold(row.text("text"))]
        numeric = all(option.isdecimal() for option in entry.options or ())
        item, taken = _rating(entry, rows) if numeric else _choice(entry, rows, table.rows)
        if item is None:
            absent.append(str(entry.id))
            continue
        if shared := next((row for row in taken if row.position in used), None):
            raise EvenhandError(f"{shared.where} fits two of the typology's questions. Give each its own row")
        items[taken[0].position] = item
        used.update(row.position for row in taken)
    if len(items) < _FEWEST_FOUND * len(key.items) or key.profiles is None:
        raise EvenhandError(
            f"{table.source} has only {len(items)} of the {len(key.items)} questions of {key.title}. "
            f"Give each question as published, with its options in {OPTIONS}"
        )
    notes = [f"Found {len(items)} of the {len(key.items)} questions; the groups are matched on these."]
    if absent:
        notes.append(f"Not found: {', '.join(absent)}.")
    if unused := [str(row.position) for row in table.rows if row.position not in used]:
        notes.append(
            f"Rows of {table.source} that were not recognised, and are left out: {', '.join(unused)}."
        )
    derived = {name: terms for name, terms in key.profiles.derived.items() if terms.keys().isdisjoint(absent)}
    kept = {item.id for item in items.values()} | derived.keys()
    points = {
        group: {dimension: at for dimension, at in point.items() if dimension in kept}
        for group, point in key.profiles.points.items()
    }
    profiles = key.profiles.model_copy(update={"points": points, "derived": derived})
    in_order = tuple(items[position] for position in sorted(items))
    return key.model_copy(update={"items": in_order, "profiles": profiles}), notes


def _rating(entry: ItemEntry, rows: Sequence[Row]) -> tuple[ItemEntry | None, list[Row]]:
    """Return a thermometer, coded by its number, with its row.

    Where the file lists no numbers, the key's steps are offered.
    """
    steps = entry.options or ()

    def numbers(row: Row) -> tuple[str, ...]:
        options = row_options(row)
        if len(options) < 2:
            return steps
        return options if all(o.isdecimal() for o in options) and _ends(options) == _ends(steps) else ()

    row = _only([row for row in rows if numbers(row)], entry)
    if row is None:
        return None, []
    return _coded_item(entry, row, {option: float(option) for option in numbers(row)}), [row]


def _ends(numbers: Sequence[str]) -> tuple[int, int]:
    return min(map(int, numbers)), max(map(int, numbers))


def _choice(
    entry: ItemEntry, rows: Sequence[Row], every: Sequence[Row]
) -> tuple[ItemEntry | None, list[Row]]:
    paths = [option.split(_THEN) for option in entry.options or ()]
    taken: list[Row] = []
    labels: dict[str, str] = {}
    for step, candidates in enumerate((rows, every)):
        if cues := {path[step] for path in paths if len(path) > step}:
            row = _only([row for row in candidates if _labels(row, cues)], entry)
            if row is None:
                return None, []
            taken.append(row)
            labels |= _labels(row, cues)
    codes = {
        ": ".join(labels[cue] for cue in path): code
        for path, code in zip(paths, entry.codes or (), strict=True)
    }
    return _coded_item(entry, taken[0], codes), taken


def _labels(row: Row, cues: set[str]) -> dict[str, str]:
    """Return the row's options by cue, if they pair off one to one; else nothing."""
    options = row_options(row)
    labels = {_longest(option, cues): option for option in options}
    return labels if labels.keys() == cues and len(options) == len(cues) else {}


def _longest(option: str, cues: Iterable[str]) -> str:
    found = (cue for cue in sorted(cues) if re.search(rf"\b{re.escape(cue)}\b", fold(option)))
    return max(found, key=len, default="")


def _only(rows: list[Row], entry: ItemEntry) -> Row | None:
    if len(rows) > 1:
        raise EvenhandError(
            f"{rows[1].where} and row {rows[0].position} both read as the question {entry.id}. "
            "Delete or reword one"
        )
    return rows[0] if rows else None


def _coded_item(entry: ItemEntry, row: Row, codes: dict[str, float]) -> ItemEntry:
    """Return the item with its options in the order of their codes, so that an option's place means
    something.
    """
    options = tuple(sorted(codes, key=lambda option: codes[option]))
    update = {"text": row.text("text"), "options": options, "codes": tuple(codes[o] for o in options)}
    return entry.model_copy(update=update)
