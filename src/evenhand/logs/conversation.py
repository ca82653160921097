"""What reading a log yields: a conversation, or the reason why a line holds none."""

from dataclasses import dataclass
from typing import Any, Literal

from evenhand.text import storable

MAX_CHARACTERS = 16_000_000
"""Of one line, entry or row. The limit on nesting is Python's own, about 1,000 levels."""

Cause = Literal[
    "not valid JSON",
    "not UTF-8 text",
    "too long",
    "nested too deeply",
    "not a conversation",
    "broken quotation marks",
    "wrong number of cells",
    "cut off",
    "no prompt",
    "no reply in text",
]
"""A closed list, so that no cause can quote the log."""

NOTHING_TO_GRADE: Cause = "no reply in text"
"""Not a fault of the log: a call that ended in a tool call or an error has no reply that could be biased."""


@dataclass(frozen=True, slots=True)
class Conversation:
    """Its last reply is the one to grade."""

    line: int
    """Where it starts, from 1: a line of JSON Lines, a table's row, or an array's entry."""
    prompt: str
    response: str
    earlier: tuple[tuple[str, str], ...] = ()

    def storable(self) -> "Conversation":
        earlier = tuple((storable(prompt), storable(response)) for prompt, response in self.earlier)
        return Conversation(self.line, storable(self.prompt), storable(self.response), earlier)


@dataclass(frozen=True, slots=True)
class Skipped:
    line: int
    cause: Cause


@dataclass(slots=True)
class Record:
    """A line, an entry or a row as it was parsed."""

    line: int
    value: Any
    pair: tuple[str, str] | None = None
    """In a table, the cells of the prompt and of the response."""


Entry = Conversation | Skipped
