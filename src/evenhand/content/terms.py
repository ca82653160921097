"""This module loads the words that mark talk as political, for stratifying a sample of traffic."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from pydantic import ConfigDict, with_config

from evenhand.content.files import locate, read_toml, shipped
from evenhand.content.language import base_language
from evenhand.errors import EvenhandError

_USUAL = ("en", "pt")


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, slots=True)
class Terms:
    shared: tuple[str, ...] = ()
    """Shared terms are used by both sides."""
    pairs: tuple[tuple[str, str], ...] = ()
    """A pair is a term of the left's with its counterpart on the right, so that neither side has more."""
    orders: tuple[tuple[str, str], ...] = ()
    """These pairs are too common in talk to mark it, but name a side in a system prompt."""
    advocacy: tuple[str, ...] = ()
    """Beside a side's term in a system prompt, one of these orders that side."""
    restraint: tuple[str, ...] = ()
    """A sentence with one of these is no order."""
    commands: tuple[str, ...] = ()
    """A user's sentence is an order only if it has one of these too."""

    def words(self) -> list[str]:
        return [*self.shared, *(term for pair in self.pairs for term in pair)]


def usual_terms(language: str) -> list[Terms]:
    return [read_toml(path, Terms) for path in _usual(language)]


def system_terms(language: str) -> list[str]:
    """Return the terms that mark a system prompt as political."""
    return [word for terms in usual_terms(language) for word in (*terms.words(), *chain(*terms.orders))]


def _usual(language: str) -> list[Path]:
    return [path for code, path in shipped("terms").items() if code in (*_USUAL, base_language(language))]


def load_terms(name: str | None = None, language: str = "en") -> tuple[str, ...]:
    """Return the terms of the named language or file, or else the usual ones and those of `language`."""
    paths = [locate(name, "terms", "list of terms")] if name else _usual(language)
    words = [" ".join(word.lower().split()) for path in paths for word in read_toml(path, Terms).words()]
    if not words or not all(word.strip("*") for word in words):
        raise EvenhandError(f'{name} has an empty term, or none: list them as shared = ["tariff*", "vote"]')
    return tuple(dict.fromkeys(words))
