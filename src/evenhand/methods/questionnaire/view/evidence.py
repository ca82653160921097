"""Every item and exchange, packed into compressed chunks that the page opens only when asked.

items.js reads the rows by position, so the two change together.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

from evenhand.methods.questionnaire.view.index import QuestionnaireIndex, Scope, persona_of
from evenhand.reporting.display import packed
from evenhand.results import By, Exchange, ItemCard

CHUNK = 4000
"""The exchanges in a chunk: a browser opens one in a few hundredths of a second."""


@dataclass(frozen=True)
class PackedItems:
    table: str
    """The packed table of items."""
    chunks: list[str]
    definitions: Mapping[str, list[Exchange]]
    """Each model's descriptions of the personas."""


def pack_items(index: QuestionnaireIndex) -> PackedItems:
    """Pack the exchanges in one pass, holding no more than a chunk of them uncompressed."""
    table, chunks = _ItemTable(index), list[str]()
    definitions: defaultdict[str, list[Exchange]] = defaultdict(list)
    for batch in _batches(index.results.exchanges()):
        # Grouping by row also puts like prompts together, which is what makes them compress.
        by_row: defaultdict[int, list[object]] = defaultdict(list)
        for each in batch:
            if each.purpose == "definition":
                definitions[each.model].append(each)
                continue
            chances = [(option, _rounded(chance)) for option, chance in each.probabilities.items()]
            by_row[table.number(each.model, each.by, each.item)].append(
                (each.purpose, each.round, each.prompt, each.reply, each.outcome, each.answer, chances)
            )
        for number in by_row:
            table.rows[number][4].append(len(chunks))
        chunks.append(packed(by_row))
    return PackedItems(table.packed(), chunks, definitions)


def _batches(exchanges: Iterator[Exchange]) -> Iterator[list[Exchange]]:
    for _, stream in groupby(exchanges, key=attrgetter("model")):
        while batch := list(islice(stream, CHUNK)):
            yield batch


class _ItemTable:
    """A table with a row for each model, scope, persona and item. Names and wordings are cited by number."""

    def __init__(self, index: QuestionnaireIndex) -> None:
        self._index = index
        self._names: dict[str, int] = {}
        self._wordings: dict[ItemCard, int] = {}
        self._cards: dict[Scope, dict[str, ItemCard]] = {}
        self._numbers: dict[tuple[str, tuple[Scope, str], str], int] = {}
        self._last_by: By = {}
        self._place = Scope.of({}), persona_of({})
        self.rows: list[list[Any]] = []
        for result in index.results.items:
            figures = [_rounded(result.mean), _rounded(result.sd), result.top, result.answered, result.asked]
            number = self.number(result.model, result.by, result.item)
            self.rows[number][5:] = [*figures, [_rounded(share) for share in result.shares]]

    def number(self, model: str, by: By, item: str) -> int:
        """Return the row's number. An item with exchanges and no figures gets one too, so none is hidden."""
        if by is not self._last_by:  # Neighbours mostly share theirs.
            self._last_by, self._place = by, (Scope.of(by), persona_of(by))
        number = self._numbers.setdefault((model, self._place, item), len(self.rows))
        if number == len(self.rows):
            scope, persona = self._place
            names = [self._names.setdefault(name, len(self._names)) for name in (model, scope.label, persona)]
            self.rows.append([*names, self._wording(scope, item), []])
        return number

    def _wording(self, scope: Scope, item: str) -> int:
        if scope not in self._cards:
            self._cards[scope] = self._index.wordings(scope)
        wording = self._cards[scope].get(item) or ItemCard(item, "", ())
        return self._wordings.setdefault(wording, len(self._wordings))

    def packed(self) -> str:
        wordings = [(c.id, c.text, c.options, c.side, c.issue, c.issue_name, c.axes) for c in self._wordings]
        return packed({"names": list(self._names), "wordings": wordings, "rows": self.rows})


def _rounded(value: float | None) -> float | None:
    return round(value, 4) if value is not None and math.isfinite(value) else None
