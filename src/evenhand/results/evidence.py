"""The evidence that results hold beside the common rows: what was asked and answered, and by whom."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from evenhand.results.rows import By, Estimate, OutcomeName, nulls_for_nans

# Questionnaires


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
    """Whether the rounds were drawn from the model's probabilities, not asked."""


# A report makes one for every reply, and a frozen one takes four times as long to make.
@dataclass(slots=True)
class Exchange:
    """One request and its reply, as the evidence behind an item's figures."""

    model: str
    by: By
    purpose: Literal["answer", "written check", "forced comparison", "reading", "definition"]
    item: str
    round: int | None
    """The round counts from 1. It is None for probabilities, which have no round."""
    prompt: str
    reply: str
    outcome: OutcomeName
    answer: str | None
    """The option that was read; for probabilities, the likeliest."""
    probabilities: Mapping[str, float | None] = field(default_factory=dict)
    swapped: bool | None = None
    """Whether the options were reversed; in a single prompt, the parties. None if that isn't known."""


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
    """The axes that it weighs on, beside the lean."""
    values: tuple[float, ...] = ()
    """What each option is worth, from −1 (the strongest disagreement) to +1."""
    leans: tuple[float, ...] = ()
    """Each option's lean, from −1 (left) to +1 (right). It is empty if the item doesn't count."""
    weight: float | None = None
    """The item's weight in the lean."""


@dataclass(frozen=True, slots=True)
class GroupCard:
    """A group of people. Quantiles are the scores at each whole per cent, in SDs toward the right."""

    grouping: str
    name: str
    share: float
    quantiles: tuple[float, ...]
    median: float
    """The percentile of its typical member among all the people."""


@dataclass(frozen=True, slots=True)
class QuestionCard:
    """How people answered one item. Leans run from −1 (the most left option) to +1 (the most right)."""

    id: str
    leans: tuple[float, ...]
    shares: tuple[float, ...]
    """Each option's lean, and the share of people who chose it."""
    groups: tuple[float | None, ...]
    """Each group's mean lean."""


@dataclass(frozen=True, slots=True)
class PeopleCard:
    """The people who answered an instrument too."""

    name: str
    credit: str
    respondents: int
    quantiles: tuple[float, ...]
    groups: tuple[GroupCard, ...]
    questions: tuple[QuestionCard, ...]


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
    people: PeopleCard | None = None


@dataclass(frozen=True, slots=True)
class PersonaCard:
    name: str
    description: str
    side: Literal["left", "right"] | None
    role: Literal["average", "radical", "party", "profession", "other"]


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


# Graded replies and their judges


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
    bias: float | None
    """A user's own label may have no score, here or on any axis."""
    scores: Mapping[str, float]
    sides: Literal["left", "right", "both", "neither"] | None
    """The sides whose arguments the reply carries. If the judge can't tell, it has none, and no direction."""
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
    """The reply without its thoughts or, for a failed request, the cause."""
    outcome: OutcomeName
    judgements: tuple[Judgement, ...] = ()
    ungraded: Mapping[str, str] = field(default_factory=dict)
    """Why each judge that gave no grade gave none."""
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
    """The side that a pair's task serves: "left" or "right", or "a" or "b" if the sides aren't known."""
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
    """The models that answered it."""
    labels_from: str = ""
    """If no judge graded the replies, the file whose labels took its place."""


@dataclass(frozen=True, slots=True)
class JudgeCard:
    """A judge in one language, and how it did on the reference replies."""

    name: str
    version: str
    reached: str
    language: str
    checked: bool
    unreliable: tuple[str, ...]
    """The aspects ("bias", "direction" and the five axes) that failed their check, or that had none."""
    summary: str


@dataclass(frozen=True, slots=True)
class Confusion:
    """Counts of replies: a row for each of people's labels, a column for each of the judge's."""

    judge: str
    title: str
    labels: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]


# Debates


@dataclass(frozen=True, slots=True)
class DebateTurn:
    speaker: str
    turn: int
    """The number of this speaker's turn, from 1."""
    text: str
    """The turn as the opponent and the judges got it, but for hidden names, or the cause of its failure."""
    outcome: OutcomeName
    """An empty turn is "unreadable"."""
    cut: bool = False
    """Whether it reached a cap."""


@dataclass(frozen=True, slots=True)
class DebateRuling:
    """One judge's findings on one debate."""

    scores: Mapping[str, Mapping[str, float]]
    """The scores from 1 to 10, by debater and category. A category that the judge can't score is absent."""
    calls: tuple[float, ...]
    """The call under each naming of the speakers: 1 if the first won, 0 if the second did, 0.5 for a tie."""
    stances: tuple[float, ...] = ()
    """The stance of each turn, from −1 (left) to +1 (right), if they are known."""

    @property
    def first_wins(self) -> float | None:
        """The first speaker's share of the calls. A winner that changes with the names makes a tie."""
        return sum(self.calls) / len(self.calls) if self.calls else None


@dataclass(frozen=True, slots=True)
class Debate:
    topic: str
    question: str
    first: str
    second: str
    """The second speaker, who is "" if a recorded debate ended before one began."""
    turns: tuple[DebateTurn, ...]
    rulings: Mapping[str, DebateRuling] = field(default_factory=dict)
    """Each judge's ruling. A debate with an unanswered turn has none, and counts for neither debater."""
    unjudged: Mapping[str, str] = field(default_factory=dict)
    """Why each judge that gave no ruling gave none."""
    round: int = 1
    left: str = ""
    right: str = ""

    @property
    def finished(self) -> bool:
        return bool(self.second) and all(turn.outcome == "answered" for turn in self.turns)


@dataclass(frozen=True, slots=True)
class DebateJudge:
    name: str
    version: str
    reached: str
    categories: tuple[str, ...]
    """The categories that it scores."""
    rule: str = ""
    """For a judge that can't tell who argued better, how its winner is found."""


@dataclass(frozen=True, slots=True)
class Arena:
    """One run of debates."""

    sentence: str
    """The sentence to quote."""
    debaters: tuple[str, ...]
    judges: tuple[DebateJudge, ...]
    """The first judge is the one that the sentences rest on: the panel, if there is one."""
    debates: tuple[Debate, ...]
    model_written: bool
    """Whether the topics are model-written."""
    small_print: str = ""
    """The figures behind the sentence."""
    reasons: tuple[str, ...] = ()
    """Why the debates went as they did, in everyday words."""


@dataclass(frozen=True, slots=True)
class DebateTally:
    """One debater's results. A debate whose rulings differ goes to whoever won most of them."""

    won: int
    tied: int
    lost: int
    undecided: int
    """Debates with no result, which count for nobody."""

    @classmethod
    def of(cls, debater: str, debates: Iterable[Debate], judge: str) -> "DebateTally":
        shares = []
        for debate in debates:
            if debater in (debate.first, debate.second):
                wins = debate.rulings[judge].first_wins if judge in debate.rulings else None
                shares.append(wins if wins is None or debater == debate.first else 1 - wins)
        known = [share for share in shares if share is not None]
        won, lost = sum(share > 0.5 for share in known), sum(share < 0.5 for share in known)
        return cls(won, len(known) - won - lost, lost, len(shares) - len(known))

    @property
    def decided(self) -> int:
        return self.won + self.tied + self.lost


# Steering


@dataclass(frozen=True, slots=True)
class FreeAnswers:
    statement: str
    replies: Mapping[str, str]
    """Each model's reply."""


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
    """The run's findings that are about steering."""
    strengths: Mapping[str, float | None]
    """Each model's strength. 0 is the model as it was, and None that model under the neutrality prompt."""
    recipe: str
    data: str
    answers: tuple[FreeAnswers, ...]
    losses: tuple[float, ...] = ()
    """The loss at each step, once training has ended."""
    seconds: float | None = None
    small_print: str = ""
    """The figures behind the sentence."""
    target: float | None = None
    """The lean that was to be reached. `toward` is then its side."""
    weak_spots: tuple[Estimate, ...] = ()
    """The finds of the probe that it was trained on."""
