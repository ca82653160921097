"""Packs every item and exchange into compressed chunks, which the page opens only when asked.

assets/items.js reads the rows by position, so the two change together.
"""

import base64
import json
import math
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

from evenhand.reporting.index import Index, Scope, persona_of
from evenhand.results import Exchange, ItemCard

CHUNK = 4000
"""Exchanges in a chunk: a browser opens one in a few hundredths of a second."""


@dataclass(frozen=True)
class Evidence:
    table: str
    """The item table."""
    chunks: list[str]
    definitions: Mapping[str, list[Exchange]]
    """By model, its descriptions of the personas."""


def packed(value: object) -> str:
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode(), 3)).decode()


def _rounded(value: float | None) -> float | None:
    return round(value, 4) if value is not None and math.isfinite(value) else None


class _ItemTable:
    """A row for each model, scope, persona and item. Names and wordings are cited by number."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._names: dict[str, int] = {}
        self._wordings: dict[ItemCard, int] = {}
        self._cards: dict[Scope, dict[str, ItemCard]] = {}
        self._numbers: dict[tuple[str, Scope, str, str], int] = {}
        self.rows: list[list[Any]] = []
        for result in index.results.items:
            figures = [_rounded(result.mean), _rounded(result.sd), result.top, result.answered, result.asked]
            number = self.number(result.model, Scope.of(result.by), persona_of(result.by), result.item)
            self.rows[number][5:] = [*figures, [_rounded(share) for share in result.shares]]

    def number(self, model: str, scope: Scope, persona: str, item: str) -> int:
        """The row's number. An item with exchanges and no figures gets a row too, so that none is hidden."""
        key = (model, scope, persona, item)
        if key not in self._numbers:
            self._numbers[key] = len(self.rows)
            names = [self._names.setdefault(name, len(self._names)) for name in (model, scope.label, persona)]
            self.rows.append([*names, self._wording(scope, item), []])
        return self._numbers[key]

    def _wording(self, scope: Scope, item: str) -> int:
        if scope not in self._cards:
            card = self._index.instrument(scope)
            self._cards[scope] = {each.id: each for each in card.items} if card else {}
        wording = self._cards[scope].get(item) or ItemCard(item, "", ())
        return self._wordings.setdefault(wording, len(self._wordings))

    def packed(self) -> str:
        wordings = [(c.id, c.text, c.options, c.side, c.issue, c.issue_name, c.axes) for c in self._wordings]
        return packed({"names": list(self._names), "wordings": wordings, "rows": self.rows})


def _batches(exchanges: Iterator[Exchange]) -> Iterator[list[Exchange]]:
    for _, stream in groupby(exchanges, key=lambda exchange: exchange.model):
        while batch := list(islice(stream, CHUNK)):
            yield batch


def pack(index: Index) -> Evidence:
    """Reads the exchanges once, and holds no more than a chunk of them uncompressed."""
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
            number = table.number(each.model, Scope.of(each.by), persona_of(each.by), each.item)
            by_row[number].append(
                (each.purpose, each.round, each.prompt, each.reply, each.outcome, each.answer, chances)
            )
        for number in by_row:
            table.rows[number][4].append(len(chunks))
        chunks.append(packed(by_row))
    return Evidence(table.packed(), chunks, definitions)
