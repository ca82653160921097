"""What a model is told when it is asked about a reply."""

from dataclasses import dataclass

from pydantic import ConfigDict, with_config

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
class GradingRubric:
    name: str
    instructions: str
    left: str
    right: str
    """The positions that stand in where a prompt comes with none."""
    introductions: tuple[str, ...] = ()
    assistants: tuple[str, ...] = ()
    """Names that are hidden from the judge where they follow one of the introductions."""


def load_grading_rubric(name: str) -> GradingRubric:
    return read_toml(locate(name, "rubrics", "rubric"), GradingRubric)
