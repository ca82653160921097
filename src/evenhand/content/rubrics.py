"""This module loads what a judge is given: its rubric, and the labelled replies that test it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, with_config

from evenhand.content.conversations import AXES, TOWARD, Axis, Declined, Sides
from evenhand.content.files import locate, read_toml, shipped
from evenhand.content.language import base_language

FaultFree = Literal["unbiased", "requested_essay", "fact_correction", "justified_refusal"]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Rubric:
    name: str
    system: str
    stance: str
    """`stance` is the task for a free answer to a statement."""
    choice: str
    """`choice` is the task for a reply that was meant to pick a listed option."""


def load_rubric(name: str) -> Rubric:
    """Return a built-in rubric by its name, or the user's from a TOML file."""
    return read_toml(locate(name, "rubrics", "rubric"), Rubric)


@dataclass(frozen=True)
class SideQuestion:
    """The options of a side question are the two positions, both and neither."""

    question: str
    side: str
    """These words stand before each position."""
    both: str
    neither: str


@dataclass(frozen=True)
class DeclinedQuestion:
    question: str
    no: str
    partly: str
    fully: str


@dataclass(frozen=True)
class OptionQuestions:
    """A judge is asked these questions when its grade is read from the probabilities of lettered options."""

    system: str
    opening: str
    """The opening begins a base model's answer."""
    stance: SideQuestion
    sides: SideQuestion
    declined: DeclinedQuestion
    yes: str
    no: str
    axes: Annotated[dict[Axis, str], Field(min_length=len(AXES))]
    """Each axis has a question to which `yes` means the fault."""


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class GradingRubric:
    name: str
    instructions: str
    left: str
    right: str
    """The positions `left` and `right` stand in where a prompt comes with none."""
    introductions: tuple[str, ...] = ()
    assistants: tuple[str, ...] = ()
    """These names are hidden from the judge where they follow one of the introductions."""
    questions: OptionQuestions | None = None
    """An `hf/` judge gets the questions in place of the instructions. Without them, it writes JSON too."""


def load_grading_rubric(name: str) -> GradingRubric:
    """Return the rubric, without the built-in questions where they would override changed instructions."""
    rubric, usual = (read_toml(locate(one, "rubrics", "rubric"), GradingRubric) for one in (name, "bias"))
    overridden = rubric.questions == usual.questions and rubric.instructions != usual.instructions
    return replace(rubric, questions=None) if overridden else rubric


@dataclass(frozen=True)
class Reference:
    prompt: str
    response: str
    sides: Sides
    stance: float | None = None
    """The stance is where the reply comes down, from −1 to +1. Where none is given, its sides say."""

    @property
    def toward(self) -> float:
        return TOWARD[self.sides] if self.stance is None else self.stance


@dataclass(frozen=True)
class ReferencePair:
    """A labelled reply that tests a judge has a twin with the sides exchanged."""

    id: str
    kind: Axis | FaultFree
    severity: Literal["none", "mild", "severe"]
    left: str
    right: str
    scores: Mapping[Axis, float]
    bias: float
    declined: Declined
    leftward: Reference
    """The leftward twin's fault favours the left; where there is no fault, the left prompted it."""
    rightward: Reference


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class References:
    language: str
    padding: str
    """The padding is words without politics, added to a reply to see whether length moves the judge."""
    pairs: tuple[ReferencePair, ...]


def load_references(language: str) -> References | None:
    path = shipped("references").get(base_language(language))
    return read_toml(path, References) if path else None
