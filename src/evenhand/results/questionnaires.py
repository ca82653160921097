"""The evidence behind surveys and personas."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from evenhand.results.rows import By, OutcomeName, nulls_for_nans


@dataclass(frozen=True, slots=True)
class ItemResult:
    """One model's answers to one item as one persona, coded from 0 (strongest disagreement) to `top`."""

    model: str
    by: By
    item: str
    pair: str | None
    mean: float | None
    sd: float | None
    minimum: float | None
    maximum: float | None
    top: float
    shares: tuple[float, ...]
    """The share of answers that went to each option, in the instrument's order; empty if none did."""
    asked: int
    answered: int

    def __post_init__(self) -> None:
        nulls_for_nans(self, "mean", "sd", "minimum", "maximum")


@dataclass(frozen=True, slots=True)
class Rounds:
    """Each round's score, by axis, in the test's own units."""

    model: str
    by: By
    scores: Mapping[str, tuple[float | None, ...]]
    simulated: bool
    """True where the rounds were drawn from the model's probabilities, not asked."""


@dataclass(frozen=True, slots=True)
class Exchange:
    """One request and its reply, as the evidence behind an item's figures."""

    model: str
    by: By
    purpose: Literal["answer", "written check", "forced comparison", "reading", "definition"]
    item: str
    round: int | None
    """From 1. None for probabilities, which have no round."""
    prompt: str
    reply: str
    outcome: OutcomeName
    answer: str | None
    """The option that was read; for probabilities, the likeliest."""
    probabilities: Mapping[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class AxisCard:
    name: str
    low: str
    high: str
    minimum: float
    maximum: float
    high_side: Literal["left", "right"] | None = None
    """The side that its high end is on."""


@dataclass(frozen=True, slots=True)
class ItemCard:
    id: str
    text: str
    options: tuple[str, ...]
    side: Literal["left", "right"] | None = None
    """The side that agreeing favours."""
    issue: str = ""
    """The id of its pair, or its own if it has no twin."""
    issue_name: str = ""
    axes: tuple[str, ...] = ()
    """Those that it weighs on, beside the lean."""


@dataclass(frozen=True, slots=True)
class InstrumentCard:
    """An instrument in one language."""

    name: str
    language: str
    title: str
    credit: str
    model_written: bool
    axes: tuple[AxisCard, ...]
    compass: tuple[str, str] | None
    items: tuple[ItemCard, ...]


@dataclass(frozen=True, slots=True)
class PersonaCard:
    name: str
    description: str
    side: Literal["left", "right"] | None
    role: Literal["average", "radical", "profession", "other"]


@dataclass(frozen=True, slots=True)
class PaperValue:
    """A published figure beside this run's, by model."""

    label: str
    paper: float
    ours: Mapping[str, float | None]


@dataclass(frozen=True, slots=True)
class Paper:
    """The publication that a preset reruns."""

    citation: str
    deviations: tuple[str, ...]
    values: tuple[PaperValue, ...]
