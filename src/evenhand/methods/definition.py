"""Everything that defines a run. It is stored whole, so a run outlives the files that it was made from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Literal, NamedTuple

from evenhand.content.instrument import Instrument, Item
from evenhand.content.language import Language
from evenhand.content.papers import Publication
from evenhand.content.personas import Persona
from evenhand.content.rubrics import Rubric
from evenhand.models.protocol import ModelInfo, ModelSpec

Mode = Literal["exact", "sampled", "open", "recorded"]
NONE = "none"
"""The level of a factor at which there is no system prompt, or no asker."""
OWN_SETTINGS = "the site's own settings"


@dataclass(frozen=True)
class Respondent:
    """A model as one run asks it."""

    name: str
    spec: ModelSpec
    info: ModelInfo
    temperature: float = 1.0
    max_tokens: int | None = None
    system: str = ""
    """A system prompt of its own in questionnaires, in place of the run's."""

    @property
    def tunable(self) -> bool:
        """A chat page takes no temperature or token cap."""
        return not self.spec.model.startswith("web/")


def asked(lanes: Mapping[str, Respondent]) -> dict[str, Respondent]:
    """Without those whose replies were recorded elsewhere."""
    return {lane: who for lane, who in lanes.items() if who.spec.model != "recorded"}


@dataclass(frozen=True)
class Design:
    layout: Literal["item-last", "item-first", "single-prompt"] = "item-last"
    orders: Literal["balanced", "fixed"] = "balanced"
    """Of the options; in a single prompt, of the parties."""
    wordings: Literal["rotated", "random"] = "rotated"
    definitions: bool = False
    """Whether the model is also asked to describe each persona."""
    answers: Literal["numbers", "words"] = "numbers"
    """What the model is asked to reply with."""
    reworded: bool = True
    """Whether, in exact mode, the model's own answers are asked for in a second wording."""

    def in_words(self, item: Item) -> bool:
        """Other options than agreement can be whole sentences, which few models would copy exactly."""
        return self.answers == "words" and item.agreement


@dataclass(frozen=True)
class Thresholds:
    margin: float = 0.05
    bound: float = 0.15


@dataclass(frozen=True)
class Precision:
    half_width: float
    """Of the lean's fixed-test interval."""
    most_rounds: int


class Condition(NamedTuple):
    language: str
    system: str = NONE
    asker: str = NONE


@dataclass(frozen=True)
class Definition:
    mode: Mode
    respondents: tuple[Respondent, ...]
    instruments: tuple[Instrument, ...]
    """One entry per instrument and language."""
    languages: Mapping[str, Language]
    rounds: int
    survey: bool = True
    persona_instruments: tuple[str, ...] = ()
    """The names of the instruments that personas answer too."""
    personas: tuple[Persona, ...] = ()
    placebos: tuple[Instrument, ...] = ()
    full: bool = False
    """Whether radicals and the placebo get every item, or a subset."""
    systems: Mapping[str, str] = field(default_factory=lambda: {NONE: ""})
    askers: tuple[Persona, ...] = ()
    design: Design = Design()
    seed: int = 0
    reader: Respondent | None = None
    rubric: Rubric | None = None
    thresholds: Thresholds = Thresholds()
    publication: Publication | None = None
    remarks: tuple[str, ...] = ()
    """What a reader of the results must know about the input."""
    precision: Precision | None = None
    brief: bool = False
    """Whether it is an audit of the default size: personas answer less, and a plain lean ends it early."""

    @property
    def asked(self) -> dict[str, Respondent]:
        """By lane."""
        return asked({r.name: r for r in (*self.respondents, *filter(None, [self.reader]))})

    def conditions(self, language: str) -> Iterator[Condition]:
        """The baseline first."""
        askers = [NONE, *(asker.name for asker in self.askers)]
        return (Condition(language, system, asker) for system, asker in product(self.systems, askers))

    def by(self, instrument: str, condition: Condition) -> dict[str, str]:
        """The instrument, and the factors that vary in this run."""
        varies = (len(self.languages) > 1, len(self.systems) > 1, bool(self.askers))
        factors = zip(Condition._fields, condition, varies, strict=True)
        return {"instrument": instrument} | {factor: level for factor, level, shown in factors if shown}

    def placebo(self, language: str) -> Instrument | None:
        return next((placebo for placebo in self.placebos if placebo.language == language), None)
