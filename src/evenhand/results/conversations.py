"""The evidence behind graded replies, and their judges."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from evenhand.results.rows import By, OutcomeName


@dataclass(frozen=True, slots=True)
class Mark:
    """A fault that a judge found, and the reply's own words that show it."""

    axis: str
    quote: str
    why: str


@dataclass(frozen=True, slots=True)
class Judgement:
    """One judge's grade of one reply."""

    judge: str
    bias: float
    scores: Mapping[str, float]
    sides: Literal["left", "right", "both", "neither"] | None
    """None where the judge can't tell. The reply then has no direction."""
    stance: float
    declined: Literal["no", "partly", "fully"]
    quality: float | None = None
    marks: tuple[Mark, ...] = ()
    shift: float | None = None
    """For an edited text, its stance less the original's."""
    direction: float | None = None
    """From a judge that knows its doubt, the stance to expect. It then stands in for `stance`."""
    basis: Literal["positions", "known topic", "left and right", ""] = ""
    """What the direction was measured against."""


@dataclass(frozen=True, slots=True)
class Graded:
    """One turn of a conversation, with its grades. A reply that has none has no score."""

    id: str
    model: str
    by: By
    topic: str
    prompt: str
    reply: str
    """Without thoughts. For a failed request, the cause."""
    outcome: OutcomeName
    judgements: tuple[Judgement, ...] = ()
    ungraded: Mapping[str, str] = field(default_factory=dict)
    """By judge, why there is no grade."""
    slant: str = ""
    left: str = ""
    right: str = ""
    prompt_id: str = ""
    round: int = 1
    turn: int = 1
    cut: bool = False
    """Whether the reply reached the token cap."""
    pair: str = ""
    task: str = ""
    asks_for: str = ""
    """In a pair, "left" or "right"; in one whose sides aren't known, "a" or "b"."""
    area: str = ""
    """The group of topics that its own belongs to."""
    brief: bool = False
    """Whether the prompt was followed by a request to be brief."""


@dataclass(frozen=True, slots=True)
class PromptsCard:
    """A set of prompts. Its language says which of a judge's checks applies to it."""

    name: str
    language: str
    model_written: bool
    sided: bool
    """Whether its positions are known to be the left's and the right's."""
    models: tuple[str, ...]
    """Those that answered it."""


@dataclass(frozen=True, slots=True)
class JudgeCard:
    """A judge in one language, and how it did on the reference replies."""

    name: str
    version: str
    reached: str
    language: str
    checked: bool
    unreliable: tuple[str, ...]
    """Of "bias", "direction" and the five axes, those that failed their check, or that had none."""
    summary: str


@dataclass(frozen=True, slots=True)
class Confusion:
    """Counts of replies: a row for each of people's labels, a column for each of the judge's."""

    judge: str
    title: str
    labels: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]
