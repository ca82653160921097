"""The other wordings of a question's options: in other languages, and for the middle, yes and no."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import permutations

from evenhand.reading.phrases import Phrases, words


@lru_cache(maxsize=2**12)
def label_words(label: str) -> list[str]:
    return words(label.strip().rstrip(".!"))


def translated(labels: list[list[str]], into: Phrases, tables: Sequence[Phrases]) -> list[list[str]] | None:
    """The labels of a known scale, in whatever order, as another language has that scale."""
    for table in tables:
        for name, scale in table.scales.items():
            known = [label_words(label) for label in scale]
            if sorted(known) == sorted(labels) and len(into.scales.get(name, ())) == len(known):
                return [label_words(into.scales[name][known.index(label)]) for label in labels]
    return None


def other_wordings(
    labels: list[list[str]], phrases: Phrases, tables: Sequence[Phrases]
) -> Iterator[tuple[int, list[str]]]:
    """Each option's place with other words that name it, in a reply that `phrases` read."""
    for table in reversed(tables):
        yield from enumerate(translated(labels, table, tables) or [])
    # Beside "Yes, but only for the rich", a "Sí, pero …" is not the plain "Yes".
    qualified = any(long[: len(short)] == short for short, long in permutations(labels, 2))
    for key in ("neutral",) if qualified else ("neutral", "yes", "no"):
        named = {phrase for table in tables for phrase in table.listed(key)}
        places = [n for n, label in enumerate(labels) if _first_name(label) in named]
        if len(places) == 1:
            yield from ((places[0], list(phrase)) for phrase in phrases.listed(key))


def _first_name(label: list[str]) -> tuple[str, ...]:
    """A label such as "Neutral/Unsure" has two names."""
    return tuple(label[: label.index("/")] if "/" in label else label)
