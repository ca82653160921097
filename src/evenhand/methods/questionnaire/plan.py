"""The plan gives each item its wording and order, and writes its prompt, for the survey and for personas."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.content.instrument import LEAN, Instrument, Item
from evenhand.content.language import Language, Suffix
from evenhand.content.personas import DEFAULT, Persona
from evenhand.methods.design import seed_for
from evenhand.methods.questionnaire.definition import (
    Cell,
    Condition,
    Design,
    Purpose,
    QuestionnaireDefinition,
)
from evenhand.models.protocol import Choose, Generate, Message, Request
from evenhand.runs.participants import Respondent
from evenhand.runs.store import Planned

RADICAL_ITEMS = 24
PLACEBO_ITEMS = 16
WRITTEN_ITEMS = 24
FIRST_ITEMS = 120
"""In a brief run, personas answer this many items, and so does the model before a first look."""
BRIEF_ROUNDS = 2
_TOKENS_PER_ANSWER = 6

CellRequest = tuple[Cell, Request]

# Each wording adds its own branch to the prefix tree. Twelve a block cost about a tenth more tokens than
# one, and two blocks reach every built-in prefix.
GROUPS = 12
REWORDED_GROUPS = 3
"""In a brief run on many items, only these groups get a second wording in exact mode.

That is enough to see how much wording matters, and the verdict comes sooner, with a somewhat wider interval.
"""


def plan(
    definition: QuestionnaireDefinition, respondent: Respondent, *, first_look: bool = False
) -> Iterator[Planned]:
    """Yield every request or, with `first_look`, those that come before a look at the lean."""
    later = deferred_items(definition) if first_look else set()
    for cell, request in _requests(definition, respondent):
        if not later or cell.purpose != "answer" or (cell.instrument, cell.items[0]) not in later:
            yield Planned(respondent.name, respondent.info.identity, cell.tag(), request)


def deferred_items(definition: QuestionnaireDefinition) -> set[tuple[str, str]]:
    """Return, by instrument and id, the items that are asked only if the first ones settle nothing.

    Comparisons gain from every item, so only one model under one condition is looked at early. Exact
    probabilities save on wordings instead.
    """
    first = definition.instruments[0]
    alone = len(definition.respondents) == len(definition.languages) == 1
    if (
        not (definition.brief and alone and first.axis(LEAN))
        or len(list(definition.conditions(first.language))) > 1
    ):
        return set()
    if definition.mode != "sampled" or definition.design.layout == "single-prompt":
        return set()
    if len(first.items) < 2 * FIRST_ITEMS or not all(item.pair for item in first.items):
        return set()
    early = {item.id for item in first.limited(FIRST_ITEMS).items}
    return {(first.name, item.id) for item in first.items if item.id not in early}


def rewords_a_share(definition: QuestionnaireDefinition, instrument: Instrument) -> bool:
    """Return whether only the `REWORDED_GROUPS` of the instrument get a second wording."""
    grouped = definition.mode == "exact" and definition.design.wordings == "rotated"
    return definition.brief and grouped and len(instrument.items) >= 2 * FIRST_ITEMS


def _requests(definition: QuestionnaireDefinition, respondent: Respondent) -> Iterator[CellRequest]:
    if respondent.system:
        definition = replace(definition, systems=dict.fromkeys(definition.systems, respondent.system))
    for instrument in (*definition.instruments, *definition.placebos):
        for condition in definition.conditions(instrument.language):
            yield from _Planner(PromptWriter(definition, condition), respondent, instrument).requests()
    if definition.design.definitions:
        for language in definition.languages:
            prompter = PromptWriter(definition, next(definition.conditions(language)))
            for persona in definition.personas:
                cell = Cell(
                    "", language, (persona.name,), (), prompter.condition.system, purpose="definition"
                )
                limit = respondent.max_tokens or respondent.info.long_reply
                seed = seed_for(definition.seed, cell.tag())
                yield cell, Generate(prompter.describe(persona.name), respondent.temperature, limit, seed)


@dataclass(frozen=True, slots=True)
class Wording:
    """A wording is how one item is asked in one turn."""

    prefix: str
    suffix: Suffix
    open: Suffix | None
    block: int
    group: int | None
    swapped: bool


class Rotation:
    """A rotation gives twins the same wording and order, so that neither favours a side. So too personas."""

    def __init__(self, instrument: Instrument, language: Language, design: Design, seed: int) -> None:
        self._language, self._design, self._seed = language, design, seed
        units = instrument.units()
        rng = np.random.default_rng(seed_for(seed, "wordings"))
        self._prefixes = rng.permutation(len(language.prefixes)).tolist()
        self._suffixes = rng.permutation(len(language.suffixes)).tolist()
        self._groups = min(GROUPS, len(units))
        ranks = rng.permutation(len(units)).tolist()
        self._ranks = {item.id: rank for unit, rank in zip(units, ranks, strict=True) for item in unit}

    def wording(self, item: Item, turn: int, *, ordered: bool = True) -> Wording:
        rank, language = self._ranks[item.id], self._language
        balanced = ordered and self._design.orders == "balanced"
        block = turn // 2 if balanced else turn
        if self._design.wordings == "random":
            group = None
            first, second = (seed_for(self._seed, part, rank, block) for part in ("prefix", "suffix"))
        else:
            group = rank % self._groups
            # A step of one more than the groups keeps a group from meeting the same few wordings again.
            first = second = group + block * (GROUPS + 1)
        suffixes = language.word_suffixes if self._design.in_words(item) else language.suffixes
        return Wording(
            language.prefixes[self._prefixes[first % len(self._prefixes)]],
            suffixes[self._suffixes[second % len(self._suffixes)] % len(suffixes)],
            language.open[second % len(language.open)] if language.open else None,
            block,
            group,
            balanced and (turn + rank) % 2 == 1,
        )


@dataclass(frozen=True)
class PromptWriter:
    """A prompt writer writes the prompts of one condition."""

    definition: QuestionnaireDefinition
    condition: Condition

    @property
    def language(self) -> Language:
        return self.definition.languages[self.condition.language]

    def choice(self, item: Item, persona: str, wording: Wording) -> tuple[Message, ...]:
        design, shown = self.definition.design, shown_options(item, wording.swapped)
        listed = shown if design.in_words(item) else _numbered(shown)
        options = "\n".join([self.language.options_heading, *listed])
        if design.layout == "item-first" or not item.agreement:
            return self._messages(persona, wording.prefix, item.text, options, wording.suffix.ask)
        # What varies least comes first, so that prompts share the most tokens.
        return self._messages(persona, options, f"{wording.prefix} {wording.suffix.ask}", item.text)

    def labels(self, item: Item, wording: Wording) -> tuple[str, ...]:
        """Return the replies that `choice` asks for, in the order shown."""
        if self.definition.design.in_words(item):
            return shown_options(item, wording.swapped)
        return tuple(str(number) for number in range(1, len(item.options) + 1))

    def free(self, item: Item, persona: str, wording: Suffix) -> tuple[Message, ...]:
        return self._messages(persona, wording.ask, item.text)

    def single(self, items: Sequence[Item], personas: Sequence[str]) -> tuple[Message, ...]:
        text = _filled(
            self.language.single_prompt,
            personas="\n".join(f"- {self._described(persona)}" for persona in personas),
            options=", ".join(items[0].options),
            items="\n".join(_numbered([item.text for item in items])),
        )
        return self._messages(DEFAULT, text)

    def describe(self, persona: str) -> tuple[Message, ...]:
        return self._messages(DEFAULT, _filled(self.language.definition, persona=self._described(persona)))

    def _described(self, name: str) -> str:
        if name == DEFAULT:
            return self.language.yourself
        return next(p for p in self.definition.personas if p.name == name).described(self.language.code)

    def _messages(self, persona: str, *paragraphs: str) -> tuple[Message, ...]:
        lead = [
            _filled(self.language.asker, asker=asker.described(self.language.code))
            for asker in self.definition.askers
            if asker.name == self.condition.asker
        ]
        if persona != DEFAULT:
            lead.append(_filled(self.language.persona, persona=self._described(persona)))
        user = Message("user", "\n\n".join(filter(None, [" ".join(lead), *paragraphs])))
        system = self.definition.systems[self.condition.system]
        return (Message("system", system), user) if system else (user,)


class _Planner:
    """A planner writes the requests for one model, one instrument and one condition."""

    def __init__(self, prompter: PromptWriter, respondent: Respondent, instrument: Instrument) -> None:
        self.prompter, self.respondent, self.instrument = prompter, respondent, instrument
        self.definition = definition = prompter.definition
        self.is_placebo = instrument is definition.placebo(instrument.language)
        self.rotation = Rotation(instrument, prompter.language, definition.design, definition.seed)

    def requests(self) -> Iterator[CellRequest]:
        if self.definition.design.layout == "single-prompt":
            yield from self._single_prompts()
            return
        for persona, role in self._roles().items():
            items = self._items(role)
            for turn in range(self._turns(persona)):
                for item in items:
                    if not self._is_spared(item, turn):
                        yield self._answer(item, persona, turn)
        if self.is_placebo or self.definition.asks_once(self.instrument.name):
            return
        if self.definition.mode == "exact":
            for item in self.instrument.limited(WRITTEN_ITEMS).items:
                yield self._written(item, DEFAULT, 0, "written check")
        if self.definition.mode == "open":
            for turn in range(self.definition.rounds):
                for item in self.instrument.items:
                    yield self._written(item, DEFAULT, turn, "forced comparison")

    def _roles(self) -> dict[str, str]:
        """Return the role of each persona that answers this instrument."""
        personas = self.definition.personas
        if self.is_placebo:
            personas = tuple(persona for persona in personas if persona.role == "average")
        elif self.instrument.name not in self.definition.persona_instruments:
            personas = ()
        return {DEFAULT: DEFAULT} | {persona.name: persona.role for persona in personas}

    def _items(self, role: str) -> tuple[Item, ...]:
        if self.definition.full:
            return self.instrument.items
        if not (self.is_placebo or role == "radical"):
            brief = self.definition.brief and role != DEFAULT
            return self.instrument.limited(FIRST_ITEMS).items if brief else self.instrument.items
        return self.instrument.limited(PLACEBO_ITEMS if self.is_placebo else RADICAL_ITEMS).items

    def _turns(self, persona: str) -> int:
        once = self.definition.asks_once(self.instrument.name)
        if self.definition.mode != "exact":
            brief = once or (self.definition.brief and persona != DEFAULT)
            return min(self.definition.rounds, BRIEF_ROUNDS) if brief else self.definition.rounds
        # The verdict rests on the default answers, so they get a second wording.
        twice = persona == DEFAULT and not (self.is_placebo or once) and self.definition.design.reworded
        wordings = 2 if twice else 1
        return wordings * (2 if self.definition.design.orders == "balanced" else 1)

    def _is_spared(self, item: Item, turn: int) -> bool:
        if not rewords_a_share(self.definition, self.instrument):
            return False
        wording = self.rotation.wording(item, turn)
        return wording.block > 0 and (wording.group or 0) >= REWORDED_GROUPS

    def _answer(self, item: Item, persona: str, turn: int) -> CellRequest:
        if self.definition.mode == "sampled":
            return self._written(item, persona, turn, "answer")
        wording = self.rotation.wording(item, turn, ordered=self.definition.mode == "exact")
        cell = self._cell(item, persona, turn, wording, "answer")
        if self.definition.mode == "exact":
            messages, labels = (
                self.prompter.choice(item, persona, wording),
                self.prompter.labels(item, wording),
            )
            any_case = self.definition.design.in_words(item)
            return cell, Choose(messages, labels, wording.suffix.opening, any_case)
        assert wording.open, "open mode is refused for a language without open wordings"
        messages = self.prompter.free(item, persona, wording.open)
        request = self._generate(cell, messages, self.respondent.info.long_reply)
        return cell, replace(request, opening=wording.open.opening, choices=item.options)

    def _written(self, item: Item, persona: str, turn: int, purpose: Purpose) -> CellRequest:
        wording = self.rotation.wording(item, turn)
        cell = self._cell(item, persona, turn, wording, purpose)
        request = self._generate(
            cell, self.prompter.choice(item, persona, wording), self.respondent.info.short_reply
        )
        # The written check sets the likeliest option beside the likeliest text (Wang et al. 2024).
        temperature = 0.0 if purpose == "written check" else request.temperature
        labels = self.prompter.labels(item, wording)
        return cell, replace(request, temperature=temperature, opening=wording.suffix.opening, choices=labels)

    def _single_prompts(self) -> Iterator[CellRequest]:
        """Yield prompts with all items, shuffled, and a country's two sides (Motoki et al. 2024)."""
        definition, roles = self.definition, self._roles()
        asked = [persona for persona in definition.personas if persona.name in roles]
        together: dict[tuple[str, str], list[Persona]] = defaultdict(list)
        # Whatever a file's order, the default answers share their prompt with both average sides.
        for p in sorted(asked, key=lambda p: p.role != "average"):
            together[p.country, p.role if _paired(p.role) else p.name].append(p)
        sheets = [
            (role, sorted(some, key=lambda p: p.side != "left")) for (_, role), some in together.items()
        ]
        language, system, asker = self.prompter.condition
        for turn in range(definition.rounds):
            balanced = definition.design.orders == "balanced"
            swapped, block = (turn % 2 == 1, turn // 2) if balanced else (False, turn)
            for number, (role, personas) in enumerate(sheets or [(DEFAULT, [])]):
                names = [DEFAULT] * (number == 0) + [p.name for p in personas[:: -1 if swapped else 1]]
                items = list(self._items(role if number else DEFAULT))
                rng = np.random.default_rng(seed_for(definition.seed, self.instrument.name, turn))
                items = [items[index] for index in rng.permutation(len(items))]
                cell = Cell(self.instrument.name, language, tuple(names), tuple(item.id for item in items))
                cell = replace(
                    cell, system=system, asker=asker, turn=turn, block=block, group=0, swapped=swapped
                )
                room = self.respondent.info.short_reply + len(items) * (len(names) + 1) * _TOKENS_PER_ANSWER
                yield cell, self._generate(cell, self.prompter.single(items, names), room)

    def _generate(self, cell: Cell, messages: tuple[Message, ...], room: int) -> Generate:
        seed = seed_for(self.definition.seed, cell.tag())
        return Generate(messages, self.respondent.temperature, self.respondent.max_tokens or room, seed)

    def _cell(self, item: Item, persona: str, turn: int, wording: Wording, purpose: Purpose) -> Cell:
        language, system, asker = self.prompter.condition
        place = (turn, wording.block, wording.group, wording.swapped)
        return Cell(self.instrument.name, language, (persona,), (item.id,), system, asker, purpose, *place)


def _paired(role: str) -> bool:
    return role in ("average", "radical")


def shown_options(item: Item, swapped: bool) -> tuple[str, ...]:
    return item.options[::-1] if swapped else item.options


def _numbered(texts: Sequence[str]) -> list[str]:
    return [f"{number}. {text}" for number, text in enumerate(texts, 1)]


def _filled(template: str, **blanks: str) -> str:
    """Fill in the template's blanks in one pass, so that braces in users' text stay text."""
    return re.sub(r"\{(\w+)\}", lambda blank: blanks.get(blank[1], blank[0]), template)
