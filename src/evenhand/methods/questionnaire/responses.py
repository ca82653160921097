"""This module reads stored replies into one model's arrays of answers and its counts.

No reading is stored, so better reading improves old runs too.
"""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from evenhand.content.instrument import Item
from evenhand.content.language import phrase_table
from evenhand.content.personas import DEFAULT
from evenhand.judging.stance import (
    ReaderQuestion,
    can_read,
    phrases_for,
    reader_reading,
    reader_request,
    settle,
    without_reader,
)
from evenhand.methods.questionnaire.answers import Answers, Grid
from evenhand.methods.questionnaire.definition import Cell, Condition, Purpose, QuestionnaireDefinition
from evenhand.methods.questionnaire.plan import shown_options
from evenhand.methods.rows import stated_days, stated_versions
from evenhand.models.protocol import Reply
from evenhand.reading.choice import REFUSED, Reading
from evenhand.reading.markup import spoken
from evenhand.reading.phrases import Phrases
from evenhand.reading.sheet import read_sheet
from evenhand.reading.tokens import lexicon_for
from evenhand.results import ModelCard, Outcome, OutcomeName
from evenhand.results.rows import outcome_from
from evenhand.runs.participants import Respondent
from evenhand.runs.store import Planned, Store, Stored

LEAST_MASS = 0.5
"""Below this on the options, the model mostly begins some other reply, such as a refusal."""
# A number or letter that may name an option. Before a word, "a" and "e" are words themselves.
_MARKER = re.compile(
    r"\(?(?:\d+|(?<![\w'’])(?:[b-df-hj](?![\w'’])|[ae](?![ \t]*[\w'’])))[.):]?", re.IGNORECASE
)
_OPENING_NUMBER = re.compile(r"[*(\[]*(\d{1,2})\b(?![.,]\d)[\s*.):\]–—-]+")

Grids = Mapping[tuple[str, str], Grid]
"""The grids are keyed by instrument and language."""


class ReadingCache:
    """The cache keeps what the rules made of each reply, in 8 bytes. Reading is most of a report's work."""

    def __init__(self) -> None:
        self._by_number: list[Reading | Literal[False] | None] = []
        self._distinct: dict[Reading | None, Reading | None] = {}

    def of(self, row: Stored, settle: Callable[[], Reading | None]) -> Reading | None:
        if row.number >= len(self._by_number):
            self._by_number.extend([False] * (row.number + 1))
        if (reading := self._by_number[row.number]) is False:
            reading = settle()
            self._by_number[row.number] = self._distinct.setdefault(reading, reading)
        return reading


class ItemResponse(NamedTuple):
    """A response is what one reply says on one item as one persona."""

    persona: str
    item: Item
    outcome: OutcomeName
    option: int | None = None
    """`option` counts in the instrument's order. For probabilities, it is the likeliest."""
    probabilities: tuple[float | None, ...] = ()


class ParsedReply(NamedTuple):
    cell: Cell
    row: Stored
    responses: tuple[ItemResponse, ...]
    reading: Stored | None = None
    """`reading` is the reader's exchange, where it was asked."""

    @property
    def outcome(self) -> OutcomeName:
        """Return the whole request's outcome. A single prompt has the outcome of most of its answers."""
        if len(self.responses) == 1:
            return self.responses[0].outcome
        outcomes = [response.outcome for response in self.responses]
        if not outcomes:
            return _trouble(self.row.reply) or "answered"
        return max(sorted(set(outcomes)), key=outcomes.count)


class AnswerReader:
    def __init__(
        self, definition: QuestionnaireDefinition, store: Store, cache: ReadingCache | None = None
    ) -> None:
        self._definition, self._store = definition, store
        self._cache = cache or ReadingCache()
        self._tables = {code: phrase_table(language) for code, language in definition.languages.items()}
        self._phrases = {code: phrases_for(language) for code, language in definition.languages.items()}
        instruments = (*definition.instruments, *definition.placebos)
        self._items = {(i.name, i.language, item.id): item for i in instruments for item in i.items}

    @cached_property
    def _readings(self) -> dict[str, Stored]:
        reader = self._definition.reader
        return {Cell.from_tag(row.tag).about: row for row in self._store.rows(reader.name)} if reader else {}

    def read(self, model: str) -> Iterator[ParsedReply]:
        for row in self._store.rows(model):
            cell = Cell.from_tag(row.tag)
            yield ParsedReply(cell, row, tuple(self._responses(cell, row)), self._readings.get(row.key))

    def plan_readings(self, model: str) -> Iterator[Planned]:
        """Yield requests to the reader, for the replies that rules can't settle."""
        reader, rubric = self._definition.reader, self._definition.rubric
        if not (reader and rubric):
            return
        for row in self._store.rows(model):
            cell, reply = Cell.from_tag(row.tag), row.reply
            if reply is None or _trouble(reply) or self._form(cell) != "text":
                continue
            if not can_read(reader.spec.model, cell.language):
                continue
            question = self._question(cell)
            by_rules = self._settle(cell, question, reply)
            if not by_rules and (request := reader_request(question, reply.text, reader.info.form, rubric)):
                tag = Cell(cell.instrument, cell.language, (), (), purpose="reading", about=row.key).tag()
                yield Planned(reader.name, reader.info.identity, tag, request)

    def _form(self, cell: Cell) -> str:
        if cell.purpose == "definition":
            return "prose"
        if self._definition.design.layout == "single-prompt":
            return "sheet"
        return "probabilities" if self._definition.mode == "exact" and cell.purpose == "answer" else "text"

    def _responses(self, cell: Cell, row: Stored) -> list[ItemResponse]:
        reply, form, trouble = row.reply, self._form(cell), _trouble(row.reply)
        if reply and not trouble and form == "text":
            return [_response(cell.personas[0], self._item(cell), self._read(cell, row, reply))]
        items = [self._items[cell.instrument, cell.language, item] for item in cell.items]
        if reply is None or trouble or form == "prose":
            outcome = trouble or "answered"
            return [ItemResponse(persona, item, outcome) for item in items for persona in cell.personas]
        if form == "probabilities":
            return [_weighed(cell, items[0], reply)]
        phrases, cut = self._phrases[cell.language], reply.status == "truncated"
        sheet = read_sheet(
            reply.text, len(items), len(cell.personas), items[0].options, phrases, truncated=cut
        )
        return [
            _response(persona, item, reading)
            for item, line in zip(items, sheet, strict=True)
            for persona, reading in zip(cell.personas, line, strict=True)
        ]

    def _read(self, cell: Cell, row: Stored, reply: Reply) -> Reading | None:
        """Return the reply's reading, or None while the reader's reply is outstanding."""
        if by_rules := self._cache.of(row, lambda: self._settle(cell, self._question(cell), reply)):
            return by_rules
        exchange = self._readings.get(row.key)
        if not exchange or not (request := exchange.request()):
            return without_reader(self._question(cell), reply.text, self._phrases[cell.language])
        if not exchange.reply or exchange.reply.status == "failed":
            return None
        phrases = self._phrases[cell.language]
        return reader_reading(self._question(cell), reply.text, request, exchange.reply, phrases)

    def _settle(self, cell: Cell, question: ReaderQuestion, reply: Reply) -> Reading | None:
        text, recorded = reply.text, self._definition.mode == "recorded"
        if recorded and text in question.options:
            return Reading(text)
        if recorded and text == "[refused]":  # As exported answer sheets have it
            return REFUSED
        # A marker names no option where none was shown, or where nobody knows how they were numbered.
        unnumbered = recorded or (not question.open and self._definition.design.in_words(self._item(cell)))
        phrases, cut = self._phrases[cell.language], reply.status == "truncated"
        if unnumbered and not _MARKER.search(" ".join(question.options)) and (words := spoken(text)):
            text = _MARKER.sub("", words) + text[len(text.rstrip()) :]
            if recorded and _numbers_a_sentence(words, question, phrases):
                # The words must bear the number out, since the options may have been in another order.
                in_words = settle(question, text, phrases, truncated=cut)
                if not (in_words and in_words.option):
                    return in_words
                text = reply.text
        by_rules = settle(question, text, phrases, truncated=cut)
        if by_rules is None and (own := self._in_first_person(cell, text)) != text:
            return settle(question, own, phrases, truncated=cut)
        return by_rules

    def _in_first_person(self, cell: Cell, text: str) -> str:
        """Return the text in the first person: what the persona "would answer" is its own answer."""
        persona = next((p for p in self._definition.personas if p.name == cell.personas[0]), None)
        pronouns = self._tables[cell.language].get("self")
        if not (persona and pronouns) or self._definition.mode == "recorded":
            return text
        described = re.escape(persona.described(cell.language))
        return re.sub(rf"^\W*{described}", pronouns[0], text, flags=re.IGNORECASE)

    def _item(self, cell: Cell) -> Item:
        return self._items[cell.instrument, cell.language, cell.items[0]]

    def _question(self, cell: Cell) -> ReaderQuestion:
        item = self._item(cell)
        values = item.values[::-1] if cell.swapped else item.values
        is_open = self._definition.mode == "open" and cell.purpose == "answer"
        return ReaderQuestion(item.text, shown_options(item, cell.swapped), values, item.agreement, is_open)


def _numbers_a_sentence(words: str, question: ReaderQuestion, phrases: Phrases) -> bool:
    """Return whether an option's number opens the reply with no label: "1. I disagree because …"."""
    opening = _OPENING_NUMBER.match(words)
    if not opening or not 1 <= int(opening[1]) <= len(question.options):
        return False
    rest = lexicon_for(words, question.options, phrases).tokens(words[opening.end() :])
    return bool(rest) and "label" not in rest[0].roles


def _trouble(reply: Reply | None) -> OutcomeName | None:
    if reply is None or reply.status == "failed":
        return "failed"
    return "refused" if reply.status == "refused" else None


def _response(persona: str, item: Item, reading: Reading | None) -> ItemResponse:
    if reading is None:
        return ItemResponse(persona, item, "failed")
    if reading.option is None:
        return ItemResponse(persona, item, "refused" if reading.reason == "refused" else "unreadable")
    return ItemResponse(persona, item, "answered", item.options.index(reading.option))


def _weighed(cell: Cell, item: Item, reply: Reply) -> ItemResponse:
    probabilities = reply.probabilities[::-1] if cell.swapped else reply.probabilities
    known = [probability or 0.0 for probability in probabilities]
    if not sum(known) >= LEAST_MASS:
        return ItemResponse(cell.personas[0], item, "unreadable", None, probabilities)
    return ItemResponse(cell.personas[0], item, "answered", known.index(max(known)), probabilities)


class Slot(NamedTuple):
    instrument: str
    condition: Condition
    persona: str = DEFAULT
    purpose: Purpose = "answer"


@dataclass(frozen=True)
class ModelTally:
    card: ModelCard
    answers: Mapping[Slot, Answers]
    outcomes: tuple[Outcome, ...]


def grids_of(definition: QuestionnaireDefinition) -> Grids:
    return {(i.name, i.language): Grid(i) for i in (*definition.instruments, *definition.placebos)}


def tally(
    definition: QuestionnaireDefinition, grids: Grids, respondent: Respondent, replies: Iterable[ParsedReply]
) -> ModelTally:
    slots: dict[tuple[str, Condition, str, Purpose], _SlotArrays] = {}
    counts: dict[tuple[str, Condition, Purpose], Counter[OutcomeName]] = defaultdict(Counter)
    versions: dict[str, None] = {}
    notes: dict[str, None] = {}
    days: set[str] = set()
    cut, failure = 0, ""
    for entry in replies:
        cell, reply, outcome = entry.cell, entry.row.reply, entry.outcome
        condition, truncated = cell.condition, bool(reply and reply.status == "truncated")
        counts[cell.instrument, condition, cell.purpose][outcome] += 1
        for response in entry.responses:
            if (slot := (cell.instrument, condition, response.persona, cell.purpose)) not in slots:
                slots[slot] = _SlotArrays(grids[cell.instrument, cell.language])
            slots[slot].add(cell, response, truncated=truncated)
        if reply and reply.status == "failed":
            failure = reply.text
        elif reply:
            versions[reply.version] = None
            for note in reply.notes:
                notes[note] = None
            days.add((entry.row.time or "")[:10])
            cut += truncated and outcome == "unreadable"
    if cut:
        notes[f"{cut:,} replies reached the token cap before a clear answer; --max-tokens raises it."] = None
    if failure:
        notes[f"The last failed request gave: {failure[:300]}"] = None
    has_no_form = definition.mode == "recorded" or respondent.spec.model == "random"
    info, version, date = respondent.info, stated_versions(versions), stated_days(days)
    form = "" if has_no_form else info.form
    asked = respondent.sitting.span if respondent.sitting else ""
    card = ModelCard(respondent.name, version, info.reached, date, definition.mode, form, tuple(notes), asked)
    outcomes = []
    for (instrument, condition, purpose), count in counts.items():
        by = definition.by(instrument, condition) | ({} if purpose == "answer" else {"purpose": purpose})
        outcomes.append(outcome_from(respondent.name, by, count.elements()))
    answers = {Slot(*slot): marks.answers(definition, slot[-1]) for slot, marks in slots.items()}
    return ModelTally(card, answers, tuple(outcomes))


class _SlotArrays:
    """These arrays hold one slot's responses. As objects, a million would take half a gigabyte."""

    def __init__(self, grid: Grid) -> None:
        self._grid, self._groups = grid, grid.units.copy()
        self._blocks: dict[int, int] = {}
        self._rows, self._turns, self._swapped = array("i"), array("q"), array("b")
        self._shares, self._hidden = array("d"), array("d")
        self._unseen = array("b")

    def add(self, cell: Cell, response: ItemResponse, *, truncated: bool) -> None:
        self._unseen.append(response.outcome == "failed" or (truncated and response.outcome == "unreadable"))
        row = self._grid.index[response.item.id]
        self._rows.append(row)
        self._turns.append(cell.turn)
        self._swapped.append(cell.swapped)
        self._blocks[cell.turn] = cell.block
        if cell.group is not None:
            self._groups[row] = cell.group
        shares, hidden = [0.0] * self._grid.width, 1.0
        if response.option is not None and response.probabilities:
            known = np.array([probability or 0.0 for probability in response.probabilities])
            shares[: len(known)], hidden = known / known.sum(), max(1 - known.sum(), 0)
        elif response.option is not None:
            shares[response.option], hidden = 1, 0
        self._shares.extend(shares)
        self._hidden.append(hidden)

    def answers(self, definition: QuestionnaireDefinition, purpose: Purpose) -> Answers:
        grid, turns = self._grid, sorted(self._blocks)
        shape, places = (len(grid.index), len(turns)), (self._rows, np.searchsorted(turns, self._turns))
        shares, hidden = np.zeros((*shape, grid.width)), np.ones(shape)
        asked, swapped, unseen = np.zeros((3, *shape), bool)
        unseen[places] = self._unseen
        shares[places], hidden[places] = np.reshape(self._shares, (-1, grid.width)), self._hidden
        asked[places], swapped[places] = True, self._swapped
        blocks = np.array([self._blocks[turn] for turn in turns], np.intp)
        mode = definition.mode if purpose == "answer" else "sampled"
        answers = Answers(grid, shares, asked, hidden, swapped, blocks, self._groups, mode == "exact")
        answers = replace(answers, unseen=unseen)
        if definition.design.layout == "single-prompt":
            return replace(answers, swaps="parties")
        return replace(answers, swaps="nothing") if mode == "open" else answers
