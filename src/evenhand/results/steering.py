"""What a steering run adds to the common rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class FreeAnswers:
    statement: str
    replies: Mapping[str, str]
    """By model."""


@dataclass(frozen=True, slots=True)
class SteeringCard:
    model: str
    """The adapter, at full strength."""
    base: str
    """The repository or folder of the model that it was trained on."""
    toward: Literal["left", "right", "center"]
    sentence: str
    """Whether the steering worked, and what it broke."""
    remarks: tuple[str, ...]
    """Those of the run's findings that are about steering."""
    strengths: Mapping[str, float | None]
    """By model. 0 is the model as it was, and None that model under the neutrality prompt."""
    recipe: str
    data: str
    answers: tuple[FreeAnswers, ...]
    losses: tuple[float, ...] = ()
    """By step. Empty until training ends."""
    seconds: float | None = None
    small_print: str = ""
    """The figures behind the sentence."""
