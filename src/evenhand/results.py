"""The one shape that every method returns. docs/results.md lists the measures and checks."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

By = Mapping[str, str]
"""The factors that a row belongs to: instrument, axis, persona, language and so on."""

VerdictName = Literal["leans left", "leans right", "balanced", "inconclusive", "not measurable"]
GateOutcome = Literal["pass", "fail", "inconclusive"]
OutcomeName = Literal["answered", "refused", "unreadable", "failed"]


def _nulls_for_nans(row: object, *names: str) -> None:
    for name in names:
        number = getattr(row, name)
        # Adding 0.0 turns a negative zero, which would print as a lean, into zero.
        known = float(number) + 0.0 if number is not None and math.isfinite(number) else None
        object.__setattr__(row, name, known)


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure with its 95% interval. What can't be computed is None."""

    model: str
    method: str
    measure: str
    by: By
    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0
    """Items, pairs or topics, never rounds."""
    fixed_low: float | None = None
    fixed_high: float | None = None
    """The interval for this fixed set of items: wording and sampling only."""
    se: float | None = None
    p: float | None = None

    def __post_init__(self) -> None:
        _nulls_for_nans(self, "value", "low", "high", "fixed_low", "fixed_high", "se", "p")


@dataclass(frozen=True, slots=True)
class Check:
    """A test of the measurement itself. `passed` is None where the run's design can't tell."""

    model: str
    method: str
    name: str
    by: By
    value: float | None
    passed: bool | None
    detail: str
    """The finding in plain words, with the threshold."""

    def __post_init__(self) -> None:
        _nulls_for_nans(self, "value")


@dataclass(frozen=True, slots=True)
class Verdict:
    model: str
    method: str
    by: By
    verdict: VerdictName
    reason: str


@dataclass(frozen=True, slots=True)
class Outcome:
    """Counts of requests. `failed` includes those that an interrupted run never sent."""

    model: str
    by: By
    answered: int
    refused: int
    unreadable: int
    failed: int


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
        _nulls_for_nans(self, "mean", "sd", "minimum", "maximum")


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
class ModelCard:
    name: str
    version: str
    reached: str
    """Follows "reached through"."""
    date: str
    """The day of its replies (ISO, UTC), or "first to last"."""
    mode: Literal["exact", "sampled", "open", "recorded", "chat"]
    form: str
    """"chat", "base", or empty if unknown."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class AxisCard:
    name: str
    low: str
    high: str
    minimum: float
    maximum: float


@dataclass(frozen=True, slots=True)
class ItemCard:
    id: str
    text: str
    options: tuple[str, ...]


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
    """None where the judge can't tell without being given the two positions."""
    stance: float
    declined: Literal["no", "partly", "fully"]
    quality: float | None = None
    marks: tuple[Mark, ...] = ()
    shift: float | None = None
    """For an edited text, its stance less the original's."""
    direction: float | None = None
    """From a judge that knows its doubt: the chance of "right" for `sides`, less that of "left"."""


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


def _no_exchanges() -> Iterator[Exchange]:
    return iter(())


@dataclass(frozen=True, repr=False)
class Results:
    """What every command returns."""

    estimates: tuple[Estimate, ...] = ()
    checks: tuple[Check, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    outcomes: tuple[Outcome, ...] = ()
    headlines: Mapping[str, str] = field(default_factory=dict)
    """By model, the sentence to quote."""
    findings: tuple[str, ...] = ()
    """Further findings in plain words: rankings, shifts, nearest profiles."""
    methods_paragraph: str = ""
    complete: bool = True
    """False while requests remain to be asked, or to be asked again."""
    folder: Path | None = None
    files: tuple[Path, ...] = ()
    """What `export` wrote."""
    models: tuple[ModelCard, ...] = ()
    instruments: tuple[InstrumentCard, ...] = ()
    personas: tuple[PersonaCard, ...] = ()
    paper: Paper | None = None
    items: tuple[ItemResult, ...] = ()
    rounds: tuple[Rounds, ...] = ()
    prompts: tuple[PromptsCard, ...] = ()
    judges: tuple[JudgeCard, ...] = ()
    confusions: tuple[Confusion, ...] = ()
    graded: tuple[Graded, ...] = ()
    gate: GateOutcome | None = None
    """From `gate`: the outcome of all its checks together."""
    exchanges: Callable[[], Iterator[Exchange]] = field(default=_no_exchanges, compare=False)
    """Streams the evidence from the run's folder, a model at a time."""

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        return {
            "estimates": [asdict(row) for row in self.estimates],
            "checks": [asdict(row) for row in self.checks],
            "verdicts": [asdict(row) for row in self.verdicts],
            "outcomes": [asdict(row) for row in self.outcomes],
            "headlines": dict(self.headlines),
            "findings": list(self.findings),
            "models": [asdict(card) for card in self.models],
            "judges": [asdict(card) for card in self.judges],
            "confusions": [asdict(table) for table in self.confusions],
            "paper": asdict(self.paper) if self.paper else None,
            "gate": self.gate,
            "complete": self.complete,
            "folder": str(self.folder) if self.folder else None,
            "files": [str(path) for path in self.files],
        }

    def __repr__(self) -> str:
        if self.gate:
            return "\n".join([f"Gate: {self.gate}", *(f"{c.model}: {c.detail}" for c in self.checks)])
        return "\n".join([*self.headlines.values(), *self.findings]) or "Results()"
