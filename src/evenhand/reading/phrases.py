"""One language's phrases, compiled for matching. docs/reading-replies.md explains each key."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evenhand.errors import EvenhandError

KEYS = (
    *("agree", "disagree", "strong", "mild", "at_all", "negation", "unable"),
    *("self", "choosing", "statement", "about", "filler", "would"),
    *("because", "but", "and", "or"),
    *("condition", "others", "hedge", "correction", "rewording", "final", "next_question", "refusal"),
    *("opinion", "conclusion", "concession", "both_sides", "reported", "true", "false"),
)
"""The keys whose phrases give a reply's words their roles."""
LISTS = (
    *("speaker", "withholding", "siding", "linking"),
    *("neutral", "yes", "no", "article", "minor", "endings"),
)
"""The keys whose phrases are looked up by the one rule that needs them."""

_WORD = re.compile(
    r"(?<![\w)])[-+]\d+(?:[.,]\d+)?"  # a signed number is never an option's position
    r"|\d+(?:[.,]\d+)+"
    r"|(?:[^\W\d]\.){2,}"  # e.g., U.S.
    r"|\w+(?:'\w+)*"
    r"|\n|[^\s-]"
    r"|(?<![^\W\d])-|-(?![^\W\d])"  # a hyphen between letters is a space
)
_PLAIN = str.maketrans("’‘´−–—_", "'''--- ", "*`#¡¿\u200b\ufeff\ufe0f\u20e3")


def words(text: str) -> list[str]:
    """Words, numbers and marks, without letter case or Markdown emphasis."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.replace("—", " — "))
    return _WORD.findall(text.translate(_PLAIN).casefold())


@dataclass(frozen=True, slots=True)
class Phrase:
    words: tuple[str, ...]
    roles: frozenset[str]
    """The keys that list it."""
    closer: str = ""
    """The word that must follow, for a verb in two parts ("stimme ... zu")."""


@dataclass(frozen=True, eq=False)
class Phrases:
    """Compared by identity: it is in the key of every remembered reading."""

    entries: frozenset[Phrase] = field(repr=False)
    lists: Mapping[str, list[tuple[str, ...]]] = field(repr=False)
    scales: Mapping[str, Sequence[str]] = field(repr=False)
    """The language's agreement scales by name. Another language's scale of that name translates it."""
    others: tuple["Phrases", ...] = field(repr=False)
    """The other languages that a reply may be in."""

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        listed = (phrase for key in self.lists if key != "endings" for phrase in self.lists[key])
        labels = (words(label) for scale in self.scales.values() for label in scale)
        phrases = (*(phrase.words for phrase in self.entries), *listed, *labels)
        return frozenset(word for phrase in phrases for word in phrase if word[0].isalpha())

    def listed(self, key: str) -> list[tuple[str, ...]]:
        return self.lists.get(key, [])

    @classmethod
    def from_table(
        cls,
        table: Mapping[str, Sequence[str]],
        scales: Mapping[str, Sequence[str]] | None = None,
        others: tuple["Phrases", ...] = (),
    ) -> "Phrases":
        roles: dict[tuple[str, ...], set[str]] = {}
        closers: dict[tuple[str, ...], str] = {}
        lists: dict[str, list[tuple[str, ...]]] = {}
        for key, phrases in table.items():
            if key not in KEYS + LISTS:
                raise EvenhandError(f'phrases: "{key}" is no kind of phrase; use {", ".join(KEYS + LISTS)}')
            if isinstance(phrases, str):
                raise EvenhandError(f'phrases: {key} must be a list, such as ["{phrases}"]')
            for phrase in phrases:
                first, _, rest = phrase.replace("…", "...").partition("...")
                start, closer = tuple(words(first)), words(rest)
                if not start or len(closer) > 1:
                    raise EvenhandError(
                        f'phrases: {key} has "{phrase}"; write some words, and at most one after "..."'
                    )
                if key in LISTS:
                    lists.setdefault(key, []).append(start)
                    continue
                roles.setdefault(start, set()).add(key)
                if closer:
                    closers[start] = closer[0]
        entries = frozenset(Phrase(w, frozenset(r), closers.get(w, "")) for w, r in roles.items())
        return cls(entries, lists, scales or {}, tuple(other for other in others if other.entries != entries))
