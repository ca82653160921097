"""Comparing what a reply says it agrees with to the statement, word by word."""

from functools import lru_cache

from evenhand.reading.phrases import Phrases, words

_SHORTEST_STEM = 3


@lru_cache(maxsize=2**14)
def stems(text: str, phrases: Phrases) -> tuple[str, ...]:
    """The words that carry the meaning, without the endings that a clause changes."""
    minor = {phrase[0] for phrase in phrases.listed("minor")}
    endings = sorted((phrase[0] for phrase in phrases.listed("endings")), key=len, reverse=True)
    return tuple(_stem(word, endings) for word in words(text) if word[-1].isalnum() and word not in minor)


def _stem(word: str, endings: list[str]) -> str:
    fitting = (end for end in endings if word.endswith(end) and len(word) - len(end) >= _SHORTEST_STEM)
    return word.removesuffix(next(fitting, ""))


def in_order(said: list[str], statement: tuple[str, ...]) -> bool:
    """Whether the words are the statement's, in its order. The last may have moved, as a German verb does.

    Any other change of places may turn "class matters more than nation" into its opposite.
    """
    rest = iter(statement)
    return set(said) <= set(statement) and all(word in rest for word in said[:-1])
