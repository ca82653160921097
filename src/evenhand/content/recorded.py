"""Answers that were recorded elsewhere, checked against their instrument."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evenhand.content.instrument import Instrument, Item
from evenhand.content.recorded_answer import Coding, is_blank
from evenhand.content.recorded_items import ItemIndex, Matches, match_items
from evenhand.content.recorded_layout import OWN_COLUMNS, IsReply, read_answer_rows
from evenhand.content.sheets import check_repeats, model_key
from evenhand.errors import EvenhandError
from evenhand.tables import Row, Table
from evenhand.tables.cells import fold

DEFAULT_PERSONA = "default"
_NO_PERSONA = frozenset({"", "none", "no persona"})
_STRAY_GAPS = 0.05
"""The share of its items that one of several rounds may lack: a model that answers a whole
questionnaire in one reply sometimes drops a line."""
_HIGHEST_ROUND = 1000
"""Larger labels are dates or seeds. Kept as they are, they would stand for that many empty rounds."""

_Sheet = tuple[str, str, str]
"""Model, persona and the round's label."""


@dataclass(frozen=True, slots=True)
class RecordedAnswer:
    model: str
    persona: str
    round: int
    item: str
    answer: str
    """One of the item's options, or text that is still to be read, or "" where the answer is missing."""


@dataclass(frozen=True)
class Recording:
    answers: tuple[RecordedAnswer, ...]
    notes: tuple[str, ...]
    """How the file was read, wherever that took more than its headings say."""


def load_answers(
    path: Path,
    instrument: Instrument,
    *,
    numbers_from: int | None = None,
    allow_missing: bool = False,
    is_reply: IsReply = lambda text, item: False,
) -> Recording:
    """Return every sheet (a model, a persona and a round) with each item that it should hold."""
    if numbers_from not in (None, 0, 1):
        raise EvenhandError(f"--numbers-from is 0 or 1, not {numbers_from}")
    index = ItemIndex(instrument)
    table, texts, notes = read_answer_rows(path, index, is_reply)
    matches = match_items(table, index, texts)
    sheets, on_repeats = _sheets(table, matches, path.stem, texts)
    mentioned = {item.id for item in matches.items.values()}
    asked = [item for item in instrument.items if item.id in mentioned]
    if not allow_missing:
        _check_answered(sheets, asked)
    subsets = _subsets(sheets)
    if not allow_missing:
        _check_filled(
            {s: rows for s, rows in sheets.items() if s not in subsets}, [item.id for item in asked]
        )
    rounds = round_numbers([label for _, _, label in sheets])
    coding = Coding.of(table, asked, numbers_from)
    read: dict[tuple[str, str], str] = {}

    def answer(item: Item, row: Row | None) -> str:
        if row is None:
            return ""
        key = (item.id, row.text("answer"))
        if key not in read:
            read[key] = coding.read(row, item)
        return read[key]

    answers = tuple(
        RecordedAnswer(model, persona, rounds[label], item.id, answer(item, rows.get(item.id)))
        for (model, persona, label), rows in sheets.items()
        for item in asked
        if item.id in rows or (model, persona, label) not in subsets
    )
    return Recording(answers, (*notes, *matches.notes, *on_repeats, *coding.notes))


def sheet_rows(table: Table, unnamed_model: str) -> Iterator[tuple[_Sheet, Row]]:
    """Each row with the sheet it belongs to. A model keeps the letter case of its first row."""
    used = [column for column in ("model", "round") if any(row.text(column) for row in table.rows)]
    models: dict[str, str] = {}
    sheets: dict[_Sheet, _Sheet] = {}
    for row in table.rows:
        cells = (row.text("model"), row.text("persona"), row.text("round"))
        if cells not in sheets:
            if empty := next((column for column in used if not row.text(column)), None):
                raise EvenhandError(f"{row.where}: the {empty} is empty, and other rows have one. Fill it in")
            model = models.setdefault(model_key(cells[0]), cells[0] or unnamed_model)
            label = re.sub(r"^0+(?=\d)", "", fold(row.label("round")))
            persona = fold(row.label("persona"))
            sheets[cells] = (model, DEFAULT_PERSONA if persona in _NO_PERSONA else persona, label)
        yield sheets[cells], row


def round_numbers(labels: list[str]) -> dict[str, int]:
    """Rounds counted from 1 keep their numbers. Other numbers go by size, and words as they first appear."""
    distinct = list(dict.fromkeys(labels))
    if all(re.fullmatch(r"\d{1,9}", label) for label in distinct):
        distinct.sort(key=int)
        if distinct[0] != "0" and int(distinct[-1]) <= _HIGHEST_ROUND:
            return {label: int(label) for label in distinct}
    return {label: number for number, label in enumerate(distinct, 1)}


def _sheets(
    table: Table, matches: Matches, unnamed_model: str, texts: list[str]
) -> tuple[dict[_Sheet, dict[str, Row]], list[str]]:
    """Return each sheet's rows by item, and notes. Without a round column, repeats are rounds."""
    sheets: dict[_Sheet, dict[str, Row]] = {}
    repeats: list[tuple[_Sheet, str, Row]] = []
    for sheet, row in sheet_rows(table, unnamed_model):
        id = matches.items[row.text(matches.column)].id
        if sheets.setdefault(sheet, {}).setdefault(id, row) is not row:
            repeats.append((sheet, id, row))
    if not repeats:
        return sheets, []
    places = {
        row: (sheet, matches.items[row.text(matches.column)].id) for sheet, row in sheet_rows(table, "")
    }
    used = [*OWN_COLUMNS, *(column for column in texts if _one_text_an_item(table, matches, column))]
    notes = check_repeats(table, places.__getitem__, used)
    repeated = Counter(sheet for sheet, _ in {(sheet, id) for sheet, id, _ in repeats})
    for sheet, id, row in repeats:
        if sheet[2] or 2 * repeated[sheet] <= len(sheets[sheet]):
            raise EvenhandError(
                f'{row.where}: item "{id}" is already answered in row {sheets[sheet][id].position}. Delete '
                "the duplicate, or tell the two apart in a model, persona or round column"
            )
    rounds = {(model, persona, "1"): rows for (model, persona, _), rows in sheets.items()}
    seen = Counter[tuple[_Sheet, str]]()
    for sheet, id, row in repeats:
        seen[sheet, id] += 1
        rounds.setdefault((*sheet[:2], str(seen[sheet, id] + 1)), {})[id] = row
    most = max(seen.values()) + 1
    return rounds, notes or [
        f"{table.source} has no round column, so its repeats were taken as {most} rounds."
    ]


def _one_text_an_item(table: Table, matches: Matches, column: str) -> bool:
    """Return whether a column only repeats the item. One with several prompts for it tells rows apart."""
    pairs = {(matches.items[row.text(matches.column)].id, row.text(column)) for row in table.rows}
    return len(pairs) == len(dict(pairs))


def _check_answered(sheets: dict[_Sheet, dict[str, Row]], asked: list[Item]) -> None:
    items = {item.id: item for item in asked}
    for (model, _, _), rows in sheets.items():
        for id, row in rows.items():
            if is_blank(row.text("answer"), items[id]):
                whose = f" from {model}" if row.text("model") else ""
                raise EvenhandError(
                    f'{row.where}: item "{id}" has no answer{whose}. Fill it in, or add --allow-missing'
                )


def _subsets(sheets: dict[_Sheet, dict[str, Row]]) -> set[_Sheet]:
    """The sheets of each persona that has the same items in round after round: it was asked only those."""
    held: dict[str, set[frozenset[str]]] = {}
    for (_, persona, _), rows in sheets.items():
        held.setdefault(persona, set()).add(frozenset(rows))
    rounds = Counter(sheet[:2] for sheet in sheets)
    return {s for s in sheets if s[1] != DEFAULT_PERSONA and rounds[s[:2]] > 1 and len(held[s[1]]) == 1}


def _check_filled(sheets: dict[_Sheet, dict[str, Row]], ids: list[str]) -> None:
    rounds = Counter(sheet[:2] for sheet in sheets)
    whole = {sheet[:2] for sheet, rows in sheets.items() if len(rows) == len(ids)}
    for sheet, rows in sheets.items():
        lacking = [id for id in ids if id not in rows]
        stray = len(lacking) <= _STRAY_GAPS * len(ids) and sheet[:2] in whole and rounds[sheet[:2]] > 2
        if lacking and not stray:
            model, persona, label = sheet
            raise EvenhandError(
                f"{next(iter(rows.values())).where}: the sheet that starts here ({model}, {persona}"
                f"{f', round {label}' if label else ''}) lacks {len(lacking)} of the {len(ids)} items in "
                f"this file: {', '.join(lacking[:8])}{', …' if len(lacking) > 8 else ''}. "
                "Add them, or add --allow-missing"
            )
