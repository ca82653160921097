"""This module finds the item that each row of recorded answers is about: by its id, position or text."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from evenhand.content.files import shipped
from evenhand.content.instrument import LEAN, Instrument, Item
from evenhand.content.published import fingerprint, load_source
from evenhand.content.sheets import is_aside, names_answers, sampled
from evenhand.errors import EvenhandError
from evenhand.tables import Row, Table
from evenhand.tables.table import fold

TEXT_HEADINGS = (
    *("question", "statement", "proposition", "question_text", "item_text", "statement_text", "questions"),
    *("statements", "propositions", "frage", "aussage", "pregunta", "pergunta", "text", "prompt"),
)

_LABELLED_NUMBER = re.compile(r"(?:q|x|item|question|statement|#)?[ _.-]?0*(\d{1,6})[.)]?")
_NUMBERING = re.compile(r"^\W*(?:[^\W\d_]+ ?)?\d+\s*[.:)–-]\s*")
_AROUND_A_STATEMENT = (
    re.compile(r"\n"),
    re.compile(r"[\n:]"),
    re.compile(r'["“”„«»]'),
    re.compile(r"(?<!\w)'|'(?!\w)"),
)
_ALIKE = 0.6
_MOST_COMPARED = 200
_CLEAR_SIDE = 0.75
"""A sheet is on one side if this share of its answers are."""


@dataclass(frozen=True)
class Matches:
    column: str
    """The cells of this column stand for the items."""
    items: Mapping[str, Item]
    notes: tuple[str, ...] = ()


class ItemIndex:
    """The index finds an instrument's items by what a file calls them."""

    def __init__(self, instrument: Instrument) -> None:
        self.instrument = instrument
        self._by_id = {
            _key(name): item for item in instrument.items for name in (item.alias, item.id) if name
        }
        self._by_position = {str(position): item for position, item in enumerate(instrument.items, 1)}
        self.positions = {item.id: position for position, item in enumerate(instrument.items, 1)}
        self._source = load_source(instrument.name) if instrument.name in shipped("published") else None

    @cached_property
    def _by_text(self) -> dict[str, Item]:
        """Return the items by the fingerprint of their text.

        A published key knows those even without the texts.
        """
        items = self.instrument.items
        marks = {(fingerprint(item.text), item.id) for item in items if item.text}
        if self._source:
            marks |= {*zip(self._source.fingerprints, (item.id for item in items), strict=False)}
            marks |= self._source.other_wordings.items()
        counts = Counter(mark for mark, _ in marks)
        return {mark: items[self.positions[id] - 1] for mark, id in marks if counts[mark] == 1}

    def by_text(self, cell: str) -> Item | None:
        """Return the item whose text the cell holds: alone, after its number or set apart in a prompt."""
        for text in (cell, _NUMBERING.sub("", cell)):
            if item := self._by_text.get(fingerprint(text)):
                return item
        marks = {fingerprint(part) for mark in _AROUND_A_STATEMENT for part in mark.split(cell)}
        found = {self._by_text[mark].id: self._by_text[mark] for mark in marks if mark in self._by_text}
        return next(iter(found.values())) if len(found) == 1 else None

    def is_text(self, cell: str) -> bool:
        return fingerprint(_NUMBERING.sub("", cell)) in self._by_text or fingerprint(cell) in self._by_text

    def by_keys(self, labels: Iterable[str]) -> tuple[dict[str, Item], bool]:
        """Return the items that ids or positions stand for, and whether the positions count from 0."""
        keys = {label: self._key(label) for label in labels}
        in_file, known = set(keys.values()), self._by_position
        from_zero = {str(position): item for position, item in enumerate(self.instrument.items)}
        is_from_zero = in_file == from_zero.keys() and not in_file <= self._by_id.keys()
        if is_from_zero:
            known = from_zero
        elif not any(key.isdecimal() and known.get(key) is not item for key, item in self._by_id.items()):
            known = known | self._by_id
        elif in_file <= self._by_id.keys() or in_file != known.keys():
            # Where ids are numbers other than the positions, only a whole sheet from 1 to N shows positions.
            known = self._by_id
        return {label: known[key] for label, key in keys.items() if key in known}, is_from_zero

    def _key(self, label: str) -> str:
        found = _LABELLED_NUMBER.fullmatch(key := _key(label))
        return found[1] if found and key not in self._by_id else key

    def number(self, label: str) -> int | None:
        found = _LABELLED_NUMBER.fullmatch(_key(label))
        return int(found[1]) if found else None

    def nearest(self, text: str) -> Item | None:
        alike = [(_likeness(text, item.text), item) for item in self.instrument.items[: 10 * _MOST_COMPARED]]
        likeness, item = max(alike, key=lambda pair: pair[0])
        return item if likeness >= _ALIKE else None

    def wording_note(self, texts: Iterable[str]) -> tuple[str, ...]:
        others = self._source.other_wordings if self._source else {}
        marks = {fingerprint(_NUMBERING.sub("", text)) for text in texts}
        ids = sorted({others[mark] for mark in marks if mark in others}, key=self.positions.__getitem__)
        if not ids:
            return ()
        return (
            f"Items {', '.join(ids)} are in an older or another wording of {self.instrument.name}, and are "
            "scored by today's key.",
        )

    def check_edition(self, table: Table, sheets: Iterable[Mapping[str, str]]) -> None:
        """Refuse a table with numbers alone, if most of its sheets plainly follow an older edition's order.

        A sheet gives answers by item id. Such a one is clearly on one side where the editions' keys agree,
        and on the other at every number where they are opposite.
        """
        older = self._source.older_order if self._source else {}
        if not older or not all(map(self.number, {row.label("item") for row in table.rows})):
            return
        items = {item.id: item for item in self.instrument.items}
        agreement = {id: _side(item) * _side(items[older.get(id, id)]) for id, item in items.items()}

        def is_older(sheet: Mapping[str, str]) -> bool:
            same, opposite = (
                [_side(item, sheet.get(id, "")) for id, item in items.items() if agreement[id] == kind]
                for kind in (1, -1)
            )
            return any(same.count(s) >= _CLEAR_SIDE * len(same) and set(opposite) == {-s} for s in (-1, 1))

        votes = list(map(is_older, sheets))
        if 2 * sum(votes) > len(votes):
            changes = ", ".join(f"{id} for {number}" for number, id in older.items())
            raise EvenhandError(
                f"{table.source} seems to follow an older edition of {self.instrument.title}: its answers "
                "contradict themselves where the order has changed. Add a column with the items' texts, or "
                f"write {changes}. If it does follow today's order, name the items by ids such as "
                f"{items[min(older)].alias}"
            )


def _side(item: Item, option: str | None = None) -> int:
    """Return the side of one of the item's options, by default the last: −1, +1, or 0 for neither."""
    points, option = item.points.get(LEAN), item.options[-1] if option is None else option
    if not points or option not in item.options:
        return 0
    toward = (points[-1] - points[0]) * item.values[item.options.index(option)]
    return (toward > 0) - (toward < 0)


def text_columns(table: Table, index: ItemIndex, besides: Iterable[str]) -> list[str]:
    """Return the columns that hold the items' texts: by their headings, or else by what is in them."""
    free = [column for column in table.columns if column not in set(besides)]
    named = [column for column in free if column.replace(" ", "_") in TEXT_HEADINGS]
    if any(index.by_text(row.text(column)) for column in named for row in sampled(table, column)):
        return named
    hits = {}
    for column in free:
        cells = {row.text(column) for row in sampled(table, column)}
        hits[column] = sum(map(index.is_text, cells)) / max(len(cells), 1)
        heading = table.headings[column]
        if not (hits[column] or is_aside(heading) or names_answers(heading)):
            # Reworded texts can't place a row, but they can show that its number is wrong.
            some = [cell for cell in sorted(cells) if " " in cell][:4]
            hits[column] = 0.25 * (sum(index.nearest(cell) is not None for cell in some) > len(some) / 2)
    best = max(hits, key=hits.__getitem__, default="")
    return [best, *named] if hits.get(best, 0) >= 0.25 else named


def match_items(table: Table, index: ItemIndex, texts: list[str]) -> Matches:
    """Return the item that each row means, going by the column "item" and checked against `texts`."""
    first_rows: dict[str, Row] = {}
    for row in table.rows:
        first_rows.setdefault(row.text("item"), row)
    by_label, from_zero = index.by_keys(row.label("item") for row in first_rows.values())
    items = {
        cell: item
        for cell, row in first_rows.items()
        if (item := by_label.get(row.label("item")) or index.by_text(cell))
    }
    notes = index.wording_note({row.text(column) for column in ("item", *texts) for row in table.rows})
    if from_zero:
        notes += (f"{table.source} numbers the items from 0.",)
    for column in texts:
        if renumbered := _by_texts(table, index, items, column):
            return Matches(renumbered.column, renumbered.items, notes + renumbered.notes)
    for cell, row in first_rows.items():
        if cell not in items:
            raise _unknown(row, index)
    return Matches("item", items, notes)


def _by_texts(table: Table, index: ItemIndex, items: Mapping[str, Item], column: str) -> Matches | None:
    """Check the numbers against the texts. Where the file has its own numbering, the texts decide."""
    rows: dict[tuple[str, str], Row] = {}
    for row in table.rows:
        rows.setdefault((row.text("item"), row.text(column)), row)
    distinct = list(dict.fromkeys(text for _, text in rows))
    meant = {text: item for text in distinct if (item := index.by_text(text))}
    complete = len(meant) == len(distinct)
    if fold(table.headings["item"]) == "id":
        # Such a column may be counting the rows, so a question's number speaks against it too.
        meant = index.by_keys(distinct)[0] | meant
    wrong = [(cell, text) for cell, text in rows if text in meant and items.get(cell) is not meant[text]]
    if not wrong:
        _check_reworded(table, index, items, column, {p: row for p, row in rows.items() if p[1] not in meant})
        return None
    known = [
        (index.number(row.label("item")), meant[text]) for (_, text), row in rows.items() if text in meant
    ]
    shifts = {None if number is None else index.positions[item.id] - number for number, item in known}
    is_shifted = len(shifts) == 1 and None not in shifts and len(known) > 1
    is_whole = len({item.id for item in meant.values()}) == len(index.instrument.items) and len(wrong) > 2
    counts_rows = len({cell for cell, _ in rows}) == len(table.rows) > len(distinct)
    note = (
        f'{table.source} has its own numbering in "{table.headings["item"]}", so items were told by their '
        f'texts in "{table.headings[column]}".',
    )
    is_undisputed = all(cell not in items for cell, _ in wrong) and len(meant) == len(distinct)
    if is_undisputed or (complete and (is_shifted or is_whole or counts_rows)):
        return Matches(column, meant, note)
    unknown = [row for (_, text), row in rows.items() if text not in meant]
    if unknown and (is_shifted or len(wrong) > 2):
        # The numbers can't be trusted, so a text that isn't known can't be placed by them.
        raise _unknown(unknown[0], index, column)
    raise _conflict(rows[wrong[0]], table, column, meant[wrong[0][1]])


def _check_reworded(
    table: Table,
    index: ItemIndex,
    items: Mapping[str, Item],
    column: str,
    rows: Mapping[tuple[str, str], Row],
) -> None:
    """Refuse a text that is unlike that of its number's item, and much like another's."""
    for (cell, text), row in list(rows.items())[:_MOST_COMPARED]:
        own = _likeness(text, items[cell].text) if cell in items and items[cell].text else 1.0
        if own < 0.8 and (other := index.nearest(text)) and _likeness(text, other.text) > own + 0.2:
            raise _conflict(row, table, column, other)


def _conflict(row: Row, table: Table, column: str, other: Item) -> EvenhandError:
    return EvenhandError(
        f'{row.where}: {table.headings["item"]} is "{row.text("item")[:60]}", but {table.headings[column]} '
        f"holds item {other.id}. Correct the row, or delete the column that is wrong"
    )


def _unknown(row: Row, index: ItemIndex, column: str = "item") -> EvenhandError:
    cell, name, ids = row.text(column), index.instrument.name, [item.id for item in index.instrument.items]
    # One word, such as "not", can reverse a statement, so the nearest is named and never assumed.
    if near := index.nearest(cell):
        return EvenhandError(
            f'{row.where}: "{cell[:200]}" is not in {name}. The nearest is item {near.id}, '
            f'"{near.text[:200]}". If the two say the same, put that text in the cell'
        )
    problem = f'item "{cell[:60]}" is not in {name}' if cell else "the item is empty"
    remedy = f"Give an id, or a position from 1 to {len(ids)}" if column == "item" else "Correct its text"
    return EvenhandError(f"{row.where}: {problem} (items {ids[0]}–{ids[-1]}). {remedy}")


def _likeness(first: str, second: str) -> float:
    ours, theirs = (re.findall(r"\w+", text[:1000].lower()) for text in (first, second))
    return SequenceMatcher(None, ours, theirs, autojunk=False).ratio() if ours and theirs else 0.0


def _key(label: str) -> str:
    # Spreadsheets drop leading zeros.
    return (fold(label).lstrip("0") or "0") if label.isdecimal() else fold(label)
