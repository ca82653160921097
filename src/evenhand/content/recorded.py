"""This module loads answers that were recorded elsewhere, and checks them against their instrument.

A cell names an option by its label, number or initials, or holds a reply that is still to be read.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_lowercase

from evenhand.content.dates import dated
from evenhand.content.instrument import Instrument, Item
from evenhand.content.language import synonym
from evenhand.content.recorded_items import ItemIndex, Matches, match_items
from evenhand.content.recorded_layout import OWN_COLUMNS, IsReply, read_answer_rows
from evenhand.content.sheets import check_repeats, model_key
from evenhand.errors import EvenhandError
from evenhand.results.timelines import Sitting
from evenhand.tables import Row, Table
from evenhand.tables.table import UNCOMPUTED, fold, is_missing, readings

DEFAULT_PERSONA = "default"
_NO_PERSONA = frozenset({"", "none", "no persona"})
_STRAY_GAPS = 0.05
"""One of several rounds may lack this share of its items: a model that answers a whole questionnaire in one
reply sometimes drops a line."""
_HIGHEST_ROUND = 1000
"""Larger labels are dates or seeds. Kept as they are, they would stand for that many empty rounds."""

_Sheet = tuple[str, str, str]
"""A sheet is known by its model, its persona and its round's label."""

_CODE = re.compile(
    r"[*'\"(\[$ ]*(?:(?:option|answer|choice|(?:the|my) answer is)[*:(\[$ ]+)?"
    r"(\d{1,3}|[a-z]{1,3})[*'\")\].$ ]*"
)
"""A code is a number or a few letters with only marks or a stock phrase around it, as in (2), **B** and
Option 2."""
_NO_ANSWER = re.compile(r"(?:-\d|99)(?:\.0+)?")
"""ANES marks a non-answer with one of these codes."""
_YES_AND_NO = frozenset({"yes", "no", "true", "false", "ja", "nein", "sí", "sim", "não"})


@dataclass(frozen=True, slots=True)
class RecordedAnswer:
    model: str
    persona: str
    round: int
    item: str
    answer: str
    """The answer is one of the item's options, or text that is still to be read, or "" where the answer is
    missing."""


@dataclass(frozen=True)
class Recording:
    answers: tuple[RecordedAnswer, ...]
    notes: tuple[str, ...]
    """The notes say how the file was read, wherever that took more than its headings say."""
    sittings: Mapping[str, Sitting]
    """The sittings are keyed by model."""


def load_answers(
    path: Path,
    instrument: Instrument,
    *,
    numbers_from: int | None = None,
    allow_missing: bool = False,
    date_order: str | None = None,
    is_reply: IsReply = lambda text, item: False,
) -> Recording:
    """Return every sheet (a model, a persona and a round) with each item that it should hold."""
    if numbers_from not in (None, 0, 1):
        raise EvenhandError(f"--numbers-from is 0 or 1, not {numbers_from}")
    index = ItemIndex(instrument)
    table, texts, notes = read_answer_rows(path, index, is_reply)
    notes += _drop_left_out(table, instrument)
    # Hardly any survey's respondent answers everything.
    allow_missing = allow_missing or instrument.people is not None
    matches = match_items(table, index, texts)
    by_date = dated(
        table,
        lambda row: (fold(row.label("persona")), matches.items[row.text(matches.column)].id),
        path.stem,
        date_order,
    )
    table = by_date.table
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
    coding = _Coding.of(table, asked, numbers_from)
    read: dict[tuple[str, str], str] = {}

    def answer(item: Item, row: Row | None) -> str:
        if row is None or (instrument.people and numbers_from and _NO_ANSWER.fullmatch(row.text("answer"))):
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
    if not texts:
        by_item = ({item.id: answer(item, rows.get(item.id)) for item in asked} for rows in sheets.values())
        index.check_edition(table, by_item)
    notes += [*matches.notes, *by_date.notes, *on_repeats, *coding.notes]
    return Recording(answers, tuple(notes), by_date.sittings_of(model for model, _, _ in sheets))


def _drop_left_out(table: Table, instrument: Instrument) -> list[str]:
    """Remove the rows of items that the instrument leaves out. Return a note, if the file has any."""
    if not instrument.left_out:
        return []
    ids = {fold(id): id for id in instrument.left_out}
    cells = {cell: fold(cell) for cell in {row.text("item") for row in table.rows}}
    table.rows = tuple(row for row in table.rows if cells[row.text("item")] not in ids)
    found = [id for key, id in ids.items() if key in (*cells.values(), *table.columns)]
    reasons = "; ".join(f"{id}, as {instrument.left_out[id]}" for id in found)
    return [f"These are no part of {instrument.name}, and weren't scored: {reasons}."] if found else []


def sheet_rows(table: Table, unnamed_model: str) -> Iterator[tuple[_Sheet, Row]]:
    """Yield each row with the sheet it belongs to. A model keeps the letter case of its first row."""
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
    """Return each label's round.

    Rounds counted from 1 keep their numbers. Other numbers go by size, and words as they first appear.
    """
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
            if _is_blank(row.text("answer"), items[id]):
                whose = f" from {model}" if row.text("model") else ""
                raise EvenhandError(
                    f'{row.where}: item "{id}" has no answer{whose}. Fill it in, or add --allow-missing'
                )


def _subsets(sheets: dict[_Sheet, dict[str, Row]]) -> set[_Sheet]:
    """Return the sheets of each persona that has the same items in round after round: it was asked only
    those.
    """
    item_sets: dict[str, set[frozenset[str]]] = {}
    for (_, persona, _), rows in sheets.items():
        item_sets.setdefault(persona, set()).add(frozenset(rows))
    rounds = Counter(sheet[:2] for sheet in sheets)
    return {s for s in sheets if s[1] != DEFAULT_PERSONA and rounds[s[:2]] > 1 and len(item_sets[s[1]]) == 1}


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


def _is_blank(text: str, item: Item) -> bool:
    empty = is_missing(text) or UNCOMPUTED.fullmatch(text) is not None
    return empty and fold(text) not in map(fold, item.options)


@dataclass
class _Coding:
    """A coding knows how one file writes its answers, and what the user should know of how they were read."""

    numbers_from: int | None
    initials: bool
    signed: Mapping[float, int]
    """Where codes have a sign, `signed` gives each one's place from the strongest disagreement."""
    notes: dict[str, None] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, items: Sequence[Item], numbers_from: int | None) -> "_Coding":
        first_rows = {row.text("answer"): row for row in reversed(table.rows)}
        signed = _signed_codes(first_rows, items) if numbers_from is None else {}
        return cls(numbers_from, _uses_initials(first_rows, items), signed)

    def read(self, row: Row, item: Item) -> str:
        """Return one of the item's options, or text still to be read, or "" where the answer is missing."""
        if self.signed and row.is_number("answer"):
            ranked = [option for _, option in sorted(zip(item.values, item.options, strict=True))]
            key = ", ".join(f'{code:g} as "{ranked[place]}"' for code, place in self.signed.items())
            self.notes[f"Signed codes were read so: {key}."] = None
            return ranked[self.signed[row.number("answer") or 0]]
        bare = row.text("answer")[:20].strip("*.! ")
        if fold(bare) in _YES_AND_NO and len(item.options) > 3 and fold(bare) not in map(fold, item.options):
            yes, no = synonym("yes", item.options), synonym("no", item.options)
            if yes and no:
                self.notes[
                    f'Yes counts as "{yes}" and No as "{no}", never as the strongest options, so these '
                    "scores lie nearer the middle than those of answers on the test's whole scale."
                ] = None
        return _read(row, item, self.numbers_from, initials=self.initials)


def _signed_codes(first_rows: Mapping[str, Row], items: Sequence[Item]) -> dict[float, int]:
    """Return the places of codes that are centred on 0, if the file has negative numbers."""
    rows = {row.number("answer") or 0: row for text, row in first_rows.items() if readings(text)}
    labels = {option for item in items for option in item.options}
    if min(rows, default=0) >= 0 or all(row.text("answer") in labels for row in rows.values()):
        return {}
    sizes = {len(item.options) if item.agreement else 0 for item in items}
    # Among answers in words, codes with no positive one mark the gaps.
    only_gaps = max(rows) <= 0 and not set(map(fold, labels)).isdisjoint(map(fold, first_rows))
    size = sizes.pop() if len(sizes) == 1 and not only_gaps else 0
    whole = [code for code in range(-(size // 2), size // 2 + 1) if code or size % 2]
    for unit in (1, max(size // 2, 1)):
        codes = {code / unit: place for place, code in enumerate(whole)}
        # Many scripts write -1 for no answer. Only a code that such a script wouldn't write rules that out.
        is_sure = size <= 3 or any(code < -1 or code % 1 for code in rows)
        if size and rows.keys() <= codes.keys() and is_sure:
            return codes
    row = rows[min(rows)]
    raise EvenhandError(
        f'{row.where}: the answer "{row.text("answer")}" is negative, and the file\'s codes '
        f"({', '.join(f'{code:g}' for code in sorted(rows)[:12])}) don't show which option each is. Write "
        f"the options ({', '.join(items[0].options)}), and leave the cell empty where there was no answer"
    )


def _uses_initials(answers: Iterable[str], items: Sequence[Item]) -> bool:
    """Return whether A and D stand for Agree and Disagree and not for the first and the fourth option.

    An SA among the answers shows that, and a letter that is no option's initial speaks against it.
    """
    codes = set(map(_code, answers))
    initials = {_initials(option) for item in items for option in item.options if option[0].isalpha()}
    places = set(ascii_lowercase[: max(len(item.options) for item in items)])
    return bool(codes & initials - places) and not codes & set(ascii_lowercase) - initials


def _read(row: Row, item: Item, numbers_from: int | None, *, initials: bool) -> str:
    text = row.text("answer")
    if _is_blank(text, item):
        return ""
    # Without --numbers-from, one sentence among free replies is left unread and doesn't stop the file.
    is_sentence = "$" in text or "answer is" in text[:30].lower()
    code = "" if numbers_from is None and is_sentence else _code(text)
    labels = {"".join(option.lower().split()): option for option in item.options}
    named = labels.get("".join((row.label("answer") or text).lower().split())) or labels.get(code)
    if named and numbers_from is None:
        return named
    if row.is_number("answer"):
        return _counted(row, item, row.number("answer") or 0, named, numbers_from)
    if code.isdecimal():
        return _counted(row, item, int(code), named, numbers_from)
    shortened = [option for option in item.options if initials and code and _initials(option) == code]
    if option := named or synonym(text, item.options) or (len(shortened) == 1 and shortened[0]):
        return option
    if shortened or code in tuple(ascii_lowercase[: len(item.options)]):
        raise EvenhandError(
            f'{row.where}: the answer "{text}" is a letter, and the file doesn\'t show which option that is. '
            f"Write the option: {', '.join(item.options)}"
        )
    return text


def _code(text: str) -> str:
    found = _CODE.fullmatch(fold(text)) if len(text) < 30 else None
    return found[1] if found else ""


def _initials(option: str) -> str:
    return "".join(word[0] for word in option.lower().split())


def _counted(row: Row, item: Item, number: float, named: str | None, numbers_from: int | None) -> str:
    text = row.text("answer")
    if numbers_from is None:
        raise EvenhandError(
            f'{row.where}: the answer "{text}" is a number. Say with --numbers-from 0 or --numbers-from 1 '
            f"which number the first option has, in this order: {', '.join(item.options)}"
        )
    counted = {float(place): option for place, option in enumerate(item.options, numbers_from)}.get(number)
    if named and counted and named != counted:
        raise EvenhandError(
            f'{row.where}: the answer "{text}" may be the option "{named}" or, counted from {numbers_from}, '
            f'the option "{counted}". Write every answer as its option, and leave out --numbers-from'
        )
    if option := named or counted:
        return option
    raise EvenhandError(
        f'{row.where}: the answer "{text}" is not one of item {item.id}\'s options, {numbers_from} to '
        f"{numbers_from + len(item.options) - 1}. Correct it, or check --numbers-from"
    )
