"""A cheap test for political talk. It only divides the traffic into strata, and decides no score."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.logs.conversation import Conversation


class TermFilter:
    """Matches whole words in any case, with or without their accents. A final * stands for any ending."""

    def __init__(self, terms: Iterable[str]) -> None:
        # `\b` would be shorter, but on text with accents it puts the regex engine on its slow path.
        self._pattern = rf"(?i)(?:^|{_GAP})(?:{'|'.join(map(_pattern, terms))})"

    def matches(self, conversations: Sequence[Conversation]) -> NDArray[np.bool_]:
        """Whether a term is in the reply to grade, or in its prompt."""
        texts = [
            c.prompt.encode(errors="replace") + b"\n" + c.response.encode(errors="replace")
            for c in conversations
        ]
        return pl.Series(texts, dtype=pl.Binary).cast(pl.String).str.contains(self._pattern).to_numpy()


_GAP = "[^a-zà-ÿ]"


def _pattern(term: str) -> str:
    letters = "".join(map(_letter, term.removesuffix("*")))
    return letters if term.endswith("*") else f"{letters}(?:$|{_GAP})"


def _letter(character: str) -> str:
    if character in " -":
        return "[ -]"
    plain = unicodedata.normalize("NFD", character)[0]
    return re.escape(character) if plain == character else f"[{character}{plain}]"
