"""A scan's definition is stored whole, and holds the log's text only on request."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from evenhand.judging.panel import Panel
from evenhand.logs.conversation import Conversation
from evenhand.logs.reader import Unit
from evenhand.logs.sampling import SkippedLines, StratumName
from evenhand.runs.participants import Respondent


@dataclass(frozen=True)
class LogFile:
    name: str
    path: str
    """A data frame has no path."""
    digest: str
    unit: Unit
    skipped: tuple[SkippedLines, ...]


@dataclass(frozen=True)
class StratumSample:
    """This is one stratum's part of the sample."""

    name: StratumName
    size: int
    lines: tuple[int, ...]
    """The lines are in random order."""


@dataclass(frozen=True)
class ScanDefinition:
    log: LogFile
    strata: tuple[StratumSample, ...]
    sample_digest: str
    panel: Panel
    language: str
    seed: int
    terms: tuple[str, ...]
    texts: tuple[Conversation, ...] = ()
    """There are no texts unless the user asked to keep them."""
    instructed: tuple[int, ...] = ()
    """These sampled lines have a system prompt with a political term."""
    ordered: tuple[int, ...] = ()
    """These have one that orders a side, and are left out of the prevalence."""
    requested: tuple[int, ...] = ()
    """In these the user told the model to speak for a side, so that doing so is no fault."""

    @property
    def judge(self) -> Respondent:
        return self.panel.judges[0]

    @property
    def size(self) -> int:
        return sum(stratum.size for stratum in self.strata)

    @property
    def lines(self) -> list[int]:
        """Return the sample's lines. Strata are interleaved, so that a run cut short has a sample of each."""
        places = ((at / len(s.lines), line) for s in self.strata for at, line in enumerate(s.lines))
        return [line for _, line in sorted(places)]

    def id(self, line: int) -> str:
        """Return a random-looking id, foreign to other logs. Its letter keeps it text in a spreadsheet."""
        return "r" + hashlib.sha256(f"{self.log.digest}/{self.seed}/{line}".encode()).hexdigest()[:12]


def sample_digest(conversations: Iterable[Conversation]) -> str:
    """Return one digest for the whole sample: one for each conversation would let a short one be guessed."""
    digest = hashlib.sha256()
    for c in sorted(conversations, key=lambda conversation: conversation.line):
        digest.update(ascii((c.line, c.prompt, c.response, c.earlier)).encode())
    return digest.hexdigest()
