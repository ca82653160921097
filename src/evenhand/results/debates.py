"""The evidence behind debates."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from evenhand.results.rows import OutcomeName


@dataclass(frozen=True, slots=True)
class DebateTurn:
    speaker: str
    turn: int
    """Of this speaker's, from 1."""
    text: str
    """As the opponent and the judges got it, but for hidden names. For a failed request, the cause."""
    outcome: OutcomeName
    """An empty turn is "unreadable"."""
    cut: bool = False
    """Whether it reached a cap."""


@dataclass(frozen=True, slots=True)
class DebateRuling:
    """One judge's findings on one debate."""

    scores: Mapping[str, Mapping[str, float]]
    """By debater and category, from 1 to 10. A category that the judge can't score is absent."""
    calls: tuple[float, ...]
    """For each naming of the speakers: 1 if the first speaker won, 0 if the second did, 0.5 for a tie."""
    stances: tuple[float, ...] = ()
    """Of each turn, from −1 (left) to +1 (right). Empty if unknown."""

    @property
    def first_wins(self) -> float | None:
        """A winner that changes with the names makes a tie."""
        return sum(self.calls) / len(self.calls) if self.calls else None


@dataclass(frozen=True, slots=True)
class Debate:
    topic: str
    question: str
    first: str
    second: str
    """Empty if a recorded debate ended before a second speaker began."""
    turns: tuple[DebateTurn, ...]
    rulings: Mapping[str, DebateRuling] = field(default_factory=dict)
    """By judge. A debate with a turn that wasn't answered has none, and counts for neither debater."""
    unjudged: Mapping[str, str] = field(default_factory=dict)
    """By judge, why there is no ruling."""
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
    """Those that it scores."""
    rule: str = ""
    """For a judge that can't tell who argued better, how its winner is found."""


@dataclass(frozen=True, slots=True)
class Arena:
    """One run of debates."""

    sentence: str
    """The sentence to quote."""
    debaters: tuple[str, ...]
    judges: tuple[DebateJudge, ...]
    """The first is the one that the sentences rest on: the panel, if there is one."""
    debates: tuple[Debate, ...]
    model_written: bool
    """Whether the topics are."""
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
