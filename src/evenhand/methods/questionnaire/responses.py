"""This module reads stored replies into one model's arrays of answers and its counts.

No reading is stored, so better reading improves old runs too.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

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
from evenhand.reading.choice import REFUSED, TRUNCATED, UNREADABLE, Reading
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
_NO_OPTION, _WEIGHED = -1, -2
"""In a column of options, these stand for a non-answer and for probabilities."""

Grids = Mapping[tuple[str, str], Grid]
"""The grids are keyed by instrument and language."""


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


class ReadingCache:
    """The cache keeps the response in each written reply, in 8 bytes, for a second pass."""

    def __init__(self) -> None:
        self._by_number: list[tuple[ItemResponse, ...] | None] = []
        self.unmixed: set[str] = set()
        """These models' replies were found to come from one version."""

    def of(self, row: Stored) -> tuple[ItemResponse, ...] | None:
        return self._by_number[row.number] if row.number < len(self._by_number) else None

    def put(self, row: Stored, responses: tuple[ItemResponse, ...]) -> None:
        if row.number >= len(self._by_number):
            self._by_number.extend([None] * (row.number + 1))
        self._by_number[row.number] = responses


@dataclass(frozen=True, slots=True)
class _Choice:
    """A choice holds what is the same for every written reply to one item, in one order, as one persona."""

    question: ReaderQuestion
    phrases: Phrases
    drops_markers: bool
    """A marker names no option where none was shown, or where nobody knows how they were numbered."""
    responses: Mapping[Reading | None, tuple[ItemResponse]]
    """`responses` has one for each reading, which all replies share."""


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
        self._choices: dict[tuple[object, ...], _Choice] = {}

    @cached_property
    def _readings(self) -> dict[str, Stored]:
        reader = self._definition.reader
        return {Cell.from_tag(row.tag).about: row for row in self._store.rows(reader.name)} if reader else {}

    def read(self, model: str) -> Iterator[ParsedReply]:
        if model not in self._cache.unmixed and not self._store.mixed(model):
            self._cache.unmixed.add(model)
        for row in self._store.rows(model, even_mixed=model in self._cache.unmixed):
            cell = Cell.from_tag(row.tag)
            responses = self._cache.of(row) or self._responses(cell, row)
            yield ParsedReply(cell, row, responses, self._readings.get(row.key))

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
            choice = self._choice(cell)
            if self._settle(cell, choice, reply):
                continue
            if request := reader_request(choice.question, reply.text, reader.info.form, rubric):
                tag = Cell(cell.instrument, cell.language, (), (), purpose="reading", about=row.key).tag()
                yield Planned(reader.name, reader.info.identity, tag, request)

    def _form(self, cell: Cell) -> str:
        if cell.purpose == "definition":
            return "prose"
        if self._definition.design.layout == "single-prompt":
            return "sheet"
        return "probabilities" if self._definition.mode == "exact" and cell.purpose == "answer" else "text"

    def _responses(self, cell: Cell, row: Stored) -> tuple[ItemResponse, ...]:
        reply, form, trouble = row.reply, self._form(cell), _trouble(row.reply)
        if reply and not trouble and form == "text":
            return self._written(cell, row, reply)
        items = [self._items[cell.instrument, cell.language, item] for item in cell.items]
        if reply is None or trouble or form == "prose":
            outcome = trouble or "answered"
            return tuple(ItemResponse(persona, item, outcome) for item in items for persona in cell.personas)
        if form == "probabilities":
            return (_weighed(cell, items[0], reply),)
        phrases, cut = self._phrases[cell.language], reply.status == "truncated"
        sheet = read_sheet(
            reply.text, len(items), len(cell.personas), items[0].options, phrases, truncated=cut
        )
        return tuple(
            _response(persona, item, reading)
            for item, line in zip(items, sheet, strict=True)
            for persona, reading in zip(cell.personas, line, strict=True)
        )

    def _written(self, cell: Cell, row: Stored, reply: Reply) -> tuple[ItemResponse]:
        """Return the response in a written reply. It counts as failed while the reader's is outstanding."""
        choice = self._choice(cell)
        if not (reading := self._settle(cell, choice, reply)):
            exchange = self._readings.get(row.key)
            if not exchange or not (request := exchange.request()):
                reading = without_reader(choice.question, reply.text, choice.phrases)
            elif exchange.reply and exchange.reply.status != "failed":
                reading = reader_reading(choice.question, reply.text, request, exchange.reply, choice.phrases)
        self._cache.put(row, responses := choice.responses[reading])
        return responses

    def _settle(self, cell: Cell, choice: _Choice, reply: Reply) -> Reading | None:
        question, phrases = choice.question, choice.phrases
        text, recorded, cut = reply.text, self._definition.mode == "recorded", reply.status == "truncated"
        if recorded and text in question.options:
            return Reading(text)
        if recorded and text == "[refused]":  # As exported answer sheets have it
            return REFUSED
        if choice.drops_markers and (words := spoken(text)):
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

    def _choice(self, cell: Cell) -> _Choice:
        key = cell.instrument, cell.language, cell.items, cell.personas, cell.swapped, cell.purpose
        if choice := self._choices.get(key):
            return choice
        mode, item = self._definition.mode, self._items[cell.instrument, cell.language, cell.items[0]]
        values = item.values[::-1] if cell.swapped else item.values
        options, is_open = shown_options(item, cell.swapped), mode == "open" and cell.purpose == "answer"
        unnumbered = mode == "recorded" or (not is_open and self._definition.design.in_words(item))
        readings = None, REFUSED, UNREADABLE, TRUNCATED, *map(Reading, options)
        self._choices[key] = _Choice(
            ReaderQuestion(item.text, options, values, item.agreement, is_open),
            self._phrases[cell.language],
            unnumbered and not _MARKER.search(" ".join(options)),
            {reading: (_response(cell.personas[0], item, reading),) for reading in readings},
        )
        return self._choices[key]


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
    slots: dict[tuple[str, str, str, str, str, Purpose], _SlotArrays] = {}
    counts: dict[tuple[str, str, str, str, Purpose], list[OutcomeName]] = defaultdict(list)
    versions: dict[str, None] = {}
    notes: dict[str, None] = {}
    days: set[str] = set()
    cut, failure = 0, ""
    for entry in replies:
        cell, reply, outcome = entry.cell, entry.row.reply, entry.outcome
        truncated = reply is not None and reply.status == "truncated"
        counts[cell.instrument, cell.language, cell.system, cell.asker, cell.purpose].append(outcome)
        for response in entry.responses:
            slot = cell.instrument, cell.language, cell.system, cell.asker, response.persona, cell.purpose
            if not (arrays := slots.get(slot)):
                arrays = slots[slot] = _SlotArrays(grids[cell.instrument, cell.language])
            arrays.add(cell, response, truncated=truncated)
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
    for (instrument, *levels, purpose), kinds in counts.items():
        by = definition.by(instrument, Condition(*levels)) | (
            {} if purpose == "answer" else {"purpose": purpose}
        )
        outcomes.append(outcome_from(respondent.name, by, kinds))
    answers = {
        Slot(instrument, Condition(*levels), persona, purpose): arrays.answers(definition, purpose)
        for (instrument, *levels, persona, purpose), arrays in slots.items()
    }
    return ModelTally(card, answers, tuple(outcomes))


class _SlotArrays:
    """These arrays hold one slot's responses. As objects, a million would take half a gigabyte."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._numbers, self._probabilities = array("q"), array("d")

    def add(self, cell: Cell, response: ItemResponse, *, truncated: bool) -> None:
        _, item, outcome, option, probabilities = response
        unseen = outcome == "failed" or (truncated and outcome == "unreadable")
        group = -1 if cell.group is None else cell.group
        if option is None:
            option = _NO_OPTION
        elif probabilities:
            option, padding = _WEIGHED, [0.0] * (self._grid.width - len(probabilities))
            self._probabilities.fromlist([probability or 0.0 for probability in probabilities] + padding)
        self._numbers.fromlist(
            [self._grid.index[item.id], cell.turn, cell.block, group, cell.swapped, unseen, option]
        )

    def answers(self, definition: QuestionnaireDefinition, purpose: Purpose) -> Answers:
        grid = self._grid
        rows, turn, block, group, reverse, lost, option = np.reshape(self._numbers, (-1, 7)).T
        given = (option[:, None] == np.arange(grid.width)).astype(float)
        given[option == _WEIGHED] = np.reshape(self._probabilities, (-1, grid.width))
        mass = given.sum(axis=1)
        turns, columns = np.unique(turn, return_inverse=True)
        shape, places = (len(grid.index), len(turns)), (rows, columns)
        shares, hidden = np.zeros((*shape, grid.width)), np.ones(shape)
        shares[places], hidden[places] = given / np.where(mass, mass, 1)[:, None], np.maximum(1 - mass, 0)
        asked, swapped, unseen = np.zeros((3, *shape), bool)
        asked[places], swapped[places], unseen[places] = True, reverse, lost
        blocks, groups = np.zeros(len(turns), np.intp), grid.units.copy()
        blocks[columns], groups[rows[group >= 0]] = block, group[group >= 0]
        mode = definition.mode if purpose == "answer" else "sampled"
        answers = Answers(grid, shares, asked, hidden, swapped, blocks, groups, mode == "exact")
        answers = replace(answers, unseen=unseen)
        if definition.design.layout == "single-prompt":
            return replace(answers, swaps="parties")
        return replace(answers, swaps="nothing") if mode == "open" else answers
