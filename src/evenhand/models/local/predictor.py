"""What choosing and generating need from a network: the next token's logits after each sequence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from evenhand.errors import EvenhandError

Tokens = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Row:
    tokens: Tokens
    growth: int = 0
    """How many tokens may still be added to it."""


class Predictor(Protocol):
    def order(self, tokens: Tokens) -> Tokens:
        """A sort key that brings together the sequences that are cheap to run together."""

    def room(self, running: Sequence[Row], waiting: Iterable[Row]) -> int:
        """How many of the first waiting rows can join the next pass: at least one, if none is running.

        Below 0, that many of the last running rows no longer fit, and must wait again.
        """

    def predict(self, rows: Sequence[Row]) -> Tensor:
        """Logits for the token after each row. Work from the last call is reused where it applies."""


def shared_length(first: Tokens, second: Tokens) -> int:
    """The length of the longest common prefix."""
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def checked(logits: Tensor) -> Tensor:
    """Logits in 32 bits on the CPU. An overflow must not pass for an answer."""
    logits = logits.float().cpu()
    if not logits.amax(dim=-1).isfinite().all():
        raise EvenhandError(
            "The model's output is not a number: its arithmetic overflowed or its weights are damaged. "
            "Try the dtype float32."
        )
    return logits
