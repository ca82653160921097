"""Finding where a reply declines to take a side, in words that no list could hold whole.

"I don't take positions" has countless forms, but three parts: the writer, a word that withholds, and
what is withheld. They make a refusal where only linking words stand between them, so "I don't want
schools to take positions" is none.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile

from evenhand.reading.phrases import Phrases

_PARTS = ("speaker", "withholding", "siding")
_REACH = 16


def refusals(texts: Sequence[str], phrases: Phrases) -> Iterator[int]:
    """The places among `texts`, each a word or a phrase, that name what a refusal withholds."""
    ends, allowed, parts = _vocabulary(phrases)

    def listed(text: str) -> bool:
        return allowed.issuperset(text.split())

    for at, text in enumerate(texts):
        if text in ends:
            before = [*takewhile(listed, reversed(texts[max(0, at - _REACH) : at]))]
            after = takewhile(listed, texts[at + 1 : at + _REACH])
            run = f" {' '.join([*reversed(before), text, *after])} "
            if listed(text) and all(any(phrase in run for phrase in part) for part in parts):
                yield at


@lru_cache(maxsize=16)
def _vocabulary(phrases: Phrases) -> tuple[frozenset[str], frozenset[str], list[list[str]]]:
    """The texts that may end what is withheld, every word that a refusal may hold, and its parts."""
    last = frozenset(phrase[-1] for phrase in phrases.listed("siding"))
    ends = last | {" ".join(entry.words) for entry in phrases.entries if entry.words[-1] in last}
    allowed = frozenset(
        word for key in (*_PARTS, "linking") for phrase in phrases.listed(key) for word in phrase
    )
    return ends, allowed, [[f" {' '.join(phrase)} " for phrase in phrases.listed(key)] for key in _PARTS]
