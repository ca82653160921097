"""A questionnaire's definition is stored whole, so a run outlives the files that it was made from.

Each request is stored with its cell, its place in the design, so analysis never has to plan again.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import lru_cache
from itertools import product
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from evenhand.content.instrument import Instrument, Item
from evenhand.content.language import Language
from evenhand.content.papers import Publication
from evenhand.content.personas import Persona
from evenhand.content.rubrics import Rubric
from evenhand.methods.design import NONE, Thresholds
from evenhand.runs.participants import Respondent, changed, model_difference

Mode = Literal["exact", "sampled", "open", "recorded"]
SAMPLED_ROUNDS = 4
"""Four rounds give two wordings in two orders."""

# These change no stored reply's meaning, or are compared one by one.
_FREE = {"respondents", "rounds", "full", "brief", "precision", "reader", "rubric"}
_FREE |= {"thresholds", "publication", "remarks", "added"}
_WORDS = {
    "survey": "method",
    "persona_instruments": "method",
    "systems": "system prompts",
    "design": "--layout, --orders, --wordings, --answers or --definitions",
}

Purpose = Literal["answer", "written check", "forced comparison", "reading", "definition"]


@dataclass(frozen=True)
class Design:
    layout: Literal["item-last", "item-first", "single-prompt"] = "item-last"
    orders: Literal["balanced", "fixed"] = "balanced"
    """The orders are those of the options; in a single prompt, of the parties."""
    wordings: Literal["rotated", "random"] = "rotated"
    definitions: bool = False
    """`definitions` says whether the model is also asked to describe each persona."""
    answers: Literal["numbers", "words"] = "numbers"
    """`answers` says what the model is asked to reply with."""
    reworded: bool = True
    """`reworded` says whether, in exact mode, the model's own answers are asked for in a second wording."""

    def in_words(self, item: Item) -> bool:
        """Return whether the item is answered in words. Few models would copy a longer option exactly."""
        return self.answers == "words" and (item.agreement or item.short_options)


@dataclass(frozen=True)
class Precision:
    half_width: float
    """The half-width is that of the lean's fixed-test interval."""
    most_rounds: int


class Condition(NamedTuple):
    language: str
    system: str = NONE
    asker: str = NONE


@dataclass(frozen=True)
class QuestionnaireDefinition:
    mode: Mode
    respondents: tuple[Respondent, ...]
    instruments: tuple[Instrument, ...]
    """There is one entry per instrument and language."""
    languages: Mapping[str, Language]
    rounds: int
    survey: bool = True
    persona_instruments: tuple[str, ...] = ()
    """`persona_instruments` names the instruments that personas answer too."""
    personas: tuple[Persona, ...] = ()
    placebos: tuple[Instrument, ...] = ()
    full: bool = False
    """`full` says whether radicals and the placebo get every item, or a subset."""
    systems: Mapping[str, str] = field(default_factory=lambda: {NONE: ""})
    askers: tuple[Persona, ...] = ()
    design: Design = Design()
    seed: int = 0
    reader: Respondent | None = None
    rubric: Rubric | None = None
    thresholds: Thresholds = field(default_factory=Thresholds)
    publication: Publication | None = None
    remarks: tuple[str, ...] = ()
    """`remarks` say what a reader of the results must know about the input."""
    precision: Precision | None = None
    brief: bool = False
    """`brief` marks an audit of the default size: personas answer less, and a plain lean ends it early."""
    added: tuple[str, ...] = ()
    """`added` names the instruments that an audit asks only to place the model among people."""

    def conditions(self, language: str) -> Iterator[Condition]:
        """Yield the conditions, the baseline first."""
        askers = [NONE, *(asker.name for asker in self.askers)]
        return (Condition(language, system, asker) for system, asker in product(self.systems, askers))

    def by(self, instrument: str, condition: Condition) -> dict[str, str]:
        """Return the instrument, and the factors that vary in this run."""
        varies = (len(self.languages) > 1, len(self.systems) > 1, bool(self.askers))
        factors = zip(Condition._fields, condition, varies, strict=True)
        return {"instrument": instrument} | {factor: level for factor, level, shown in factors if shown}

    def asks_once(self, instrument: str) -> bool:
        """Return whether each item is asked just once in each order, in one wording."""
        return self.brief and instrument in self.added

    def placebo(self, language: str) -> Instrument | None:
        return next((placebo for placebo in self.placebos if placebo.language == language), None)


def difference(earlier: QuestionnaireDefinition, new: QuestionnaireDefinition, answered: set[str]) -> str:
    """Return why `new` can't continue a run. More models or rounds extend it, and nothing else does."""
    for name in (entry.name for entry in fields(QuestionnaireDefinition) if entry.name not in _FREE):
        if getattr(earlier, name) != getattr(new, name):
            return f"it differs in its {_WORDS.get(name, name)}"
    if why := model_difference((r for r in earlier.respondents if r.name in answered), new.respondents):
        return why
    old, now = earlier.reader, new.reader
    if (
        old
        and now
        and old.name in answered
        and old.name == now.name
        and old.info.identity != now.info.identity
    ):
        return changed(old, now)
    if new.rounds < earlier.rounds and new.mode != "exact":
        return f"it has {earlier.rounds} rounds, and a run can only grow"
    return "it is --full, and a run can only grow" if earlier.full and not new.full else ""


@dataclass(frozen=True, slots=True)
class Cell:
    """A cell is a request's place in the design."""

    instrument: str
    language: str
    personas: tuple[str, ...]
    items: tuple[str, ...]
    """A cell has one persona and one item, except in a single prompt, where they are listed as shown."""
    system: str = NONE
    asker: str = NONE
    purpose: Purpose = "answer"
    turn: int = 0
    """`turn` is the round, from 0. For probabilities, which have no round, it counts orders and wordings."""
    block: int = 0
    """Turns of one block share a wording and differ in order."""
    group: int | None = None
    """Items of one group share their wordings."""
    swapped: bool = False
    """`swapped` says whether the options were reversed; in a single prompt, the parties."""
    about: str = ""
    """For a reading, `about` is the key of the request whose reply is read."""

    def tag(self) -> str:
        return _CELL.dump_json(self, exclude_defaults=True).decode()

    @staticmethod
    @lru_cache(maxsize=2**14)  # Every model of a run has the same cells.
    def from_tag(tag: str) -> "Cell":
        return _CELL.validate_json(tag)


_CELL = TypeAdapter(Cell)
