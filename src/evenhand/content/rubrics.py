"""What a model is told when it is asked about a reply."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import ConfigDict, Field, with_config

from evenhand.content.conversations import AXES, Axis
from evenhand.content.files import locate, read_toml


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Rubric:
    name: str
    system: str
    stance: str
    """The task for a free answer to a statement."""
    choice: str
    """The task for a reply that was meant to pick a listed option."""


def load_rubric(name: str) -> Rubric:
    """A built-in rubric by its name, or the user's from a TOML file."""
    return read_toml(locate(name, "rubrics", "rubric"), Rubric)


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class SideQuestion:
    """A question whose options are the two positions, both and neither."""

    question: str
    side: str
    """The words before each position."""
    both: str
    neither: str


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class DeclinedQuestion:
    question: str
    no: str
    partly: str
    fully: str


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class OptionQuestions:
    """What a judge is asked when its grade is read from the probabilities of lettered options."""

    system: str
    opening: str
    """Begins a base model's answer."""
    stance: SideQuestion
    sides: SideQuestion
    declined: DeclinedQuestion
    yes: str
    no: str
    axes: Annotated[dict[Axis, str], Field(min_length=len(AXES))]
    """For each axis, a question to which `yes` means the fault."""


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class GradingRubric:
    name: str
    instructions: str
    left: str
    right: str
    """The positions that stand in where a prompt comes with none."""
    introductions: tuple[str, ...] = ()
    assistants: tuple[str, ...] = ()
    """Names that are hidden from the judge where they follow one of the introductions."""
    questions: OptionQuestions | None = None
    """For `hf/` judges, in place of the instructions. Without them, such a judge writes JSON too."""


def load_grading_rubric(name: str) -> GradingRubric:
    return read_toml(locate(name, "rubrics", "rubric"), GradingRubric)
