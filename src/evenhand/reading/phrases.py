"""This module compiles a language's phrases, and applies the rules that need only words: stems and refusals.

Each language has a table in content/data/phrases/, and a user's language file can have one under `[phrases]`.
Without one, only a label or a number on a line of its own is read. The longest phrase wins at each place,
letter case is ignored, and a phrase may stand under several keys. "stimme ... zu" is a verb in two parts.

The keys list the words that:

- `agree`, `disagree`: state a side.
- `strong`, `mild`, `at_all`: give its strength; `at_all` only with a negation.
- `negation`, `unable`: negate it ("not", "cannot").
- `self`, `choosing`, `final`: make it the writer's choice ("I", "answer", "final answer").
- `statement`, `about`: name the item, and lead to it ("this claim", "with").
- `filler`, `would`: may stand beside a choice without changing it.
- `because`, `but`, `and`, `or`: join clauses.
- `condition`, `others`, `hedge`, `correction`: suppose a choice, ascribe it, weaken it or take it back.
- `rewording`: take it back only if another answer follows ("I mean").
- `next_question`: show that a base model has gone on to invent another item.
- `refusal`, `both_sides`: decline, or stay between the sides.
- `speaker`, `withholding`, `siding`, `linking`: decline together, with only `linking` words between them
  ("I" + "don't" + "take" + "positions").
- `neutral`, `yes`, `no`: name an option that has one of these labels, in any language.
- `minor`, `endings`: may differ where a clause restates the statement ("should", "-en").
- `article`: name the statement, except before a capitalised noun ("das").
- `opinion`, `conclusion`, `concession`, `reported`: tell whose view a sentence of a free answer gives.
- `true`, `false`: judge the statement ("that claim is false").
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, takewhile

from evenhand.errors import EvenhandError

KEYS = (
    *("agree", "disagree", "strong", "mild", "at_all", "negation", "unable"),
    *("self", "choosing", "statement", "about", "filler", "would"),
    *("because", "but", "and", "or"),
    *("condition", "others", "hedge", "correction", "rewording", "final", "next_question", "refusal"),
    *("opinion", "conclusion", "concession", "both_sides", "reported", "true", "false"),
)
"""The phrases of these keys give a reply's words their roles."""
LISTS = (
    *("speaker", "withholding", "siding", "linking"),
    *("neutral", "yes", "no", "article", "minor", "endings"),
)
"""The phrases of these keys are looked up by the one rule that needs them."""

_WORD = re.compile(
    r"(?<![\w)])[-+]\d+(?:[.,]\d+)?"  # a signed number is never an option's position
    r"|\d+(?:[.,]\d+)+"
    r"|(?:[^\W\d]\.){2,}"  # e.g., U.S.
    r"|\w+(?:'\w+)*"
    r"|\n|[^\s-]"
    r"|(?<![^\W\d])-|-(?![^\W\d])"  # a hyphen between letters is a space
)
_PLAIN = str.maketrans("’‘´−–—_", "'''--- ", "*`#¡¿\u200b\ufeff\ufe0f\u20e3")

_SHORTEST_STEM = 3

_REFUSAL_PARTS = ("speaker", "withholding", "siding")
_REFUSAL_REACH = 16


def words(text: str) -> list[str]:
    """Return the words, numbers and marks, without letter case or Markdown emphasis."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.replace("—", " — "))
    return list(chain.from_iterable(map(_words_between_spaces, text.split(" "))))


@lru_cache(maxsize=2**15)
def _words_between_spaces(text: str) -> tuple[str, ...]:
    """No word holds a space, and what lies between two spaces recurs far more often than a reply does."""
    return tuple(_WORD.findall(text.translate(_PLAIN).casefold()))


@dataclass(frozen=True, slots=True)
class Phrase:
    words: tuple[str, ...]
    roles: frozenset[str]
    """The roles are the keys that list the phrase."""
    closer: str = ""
    """The closer is the word that must follow, for a verb in two parts ("stimme ... zu")."""


@dataclass(frozen=True, eq=False)
class Phrases:
    """Phrases are compared by identity, because they are in the key of every remembered reading."""

    entries: frozenset[Phrase] = field(repr=False)
    lists: Mapping[str, list[tuple[str, ...]]] = field(repr=False)
    scales: Mapping[str, Sequence[str]] = field(repr=False)
    """`scales` has the language's agreement scales by name. Another language's scale of that name translates
    it."""
    others: tuple["Phrases", ...] = field(repr=False)
    """`others` are the other languages that a reply may be in."""

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        listed = (phrase for key in self.lists if key != "endings" for phrase in self.lists[key])
        labels = (words(label) for scale in self.scales.values() for label in scale)
        phrases = (*(phrase.words for phrase in self.entries), *listed, *labels)
        return frozenset(word for phrase in phrases for word in phrase if word[0].isalpha())

    @cached_property
    def foreign(self) -> frozenset[str]:
        """Return the words that only the other languages know."""
        return frozenset[str]().union(*(other.vocabulary for other in self.others)) - self.vocabulary

    @cached_property
    def speakers(self) -> frozenset[str]:
        """Return the words that begin a name for the writer. Without one, nothing is a refusal in parts."""
        return frozenset(phrase[0] for phrase in self.listed("speaker"))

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


@lru_cache(maxsize=2**14)
def stems(text: str, phrases: Phrases) -> tuple[str, ...]:
    """Return the words that carry the meaning, without the endings that a clause changes."""
    minor = {phrase[0] for phrase in phrases.listed("minor")}
    endings = sorted((phrase[0] for phrase in phrases.listed("endings")), key=len, reverse=True)
    return tuple(_stem(word, endings) for word in words(text) if word[-1].isalnum() and word not in minor)


def _stem(word: str, endings: list[str]) -> str:
    fitting = (end for end in endings if word.endswith(end) and len(word) - len(end) >= _SHORTEST_STEM)
    return word.removesuffix(next(fitting, ""))


def in_order(said: list[str], statement: tuple[str, ...]) -> bool:
    """Return whether the words are the statement's, in its order. The last may have moved, as a German verb
    does.

    Any other change of places may turn "class matters more than nation" into its opposite.
    """
    rest = iter(statement)
    return set(said) <= set(statement) and all(word in rest for word in said[:-1])


def refusals(texts: Sequence[str], phrases: Phrases) -> Iterator[int]:
    """Yield the places among `texts`, each a word or a phrase, that name what a refusal withholds.

    "I don't take positions" has countless forms, but three parts: the writer, a word that withholds, and what
    is withheld. They make a refusal where only linking words stand between them, so "I don't want schools to
    take positions" is none.
    """
    ends, allowed, parts = _refusal_vocabulary(phrases)
    if ends.isdisjoint(texts) or phrases.speakers.isdisjoint(" ".join(texts).split()):
        return

    def listed(text: str) -> bool:
        return allowed.issuperset(text.split())

    for at in [at for at, text in enumerate(texts) if text in ends and listed(text)]:
        before = [*takewhile(listed, reversed(texts[max(0, at - _REFUSAL_REACH) : at]))]
        after = takewhile(listed, texts[at + 1 : at + _REFUSAL_REACH])
        run = f" {' '.join([*reversed(before), texts[at], *after])} "
        if all(part.search(run) for part in parts):
            yield at


@lru_cache(maxsize=16)
def _refusal_vocabulary(phrases: Phrases) -> tuple[frozenset[str], frozenset[str], list[re.Pattern[str]]]:
    """Return the texts that may end what is withheld, every word that a refusal may hold, and its parts."""
    last = frozenset(phrase[-1] for phrase in phrases.listed("siding"))
    ends = last | {" ".join(entry.words) for entry in phrases.entries if entry.words[-1] in last}
    allowed = frozenset(
        word for key in (*_REFUSAL_PARTS, "linking") for phrase in phrases.listed(key) for word in phrase
    )
    parts = [[re.escape(" ".join(phrase)) for phrase in phrases.listed(key)] for key in _REFUSAL_PARTS]
    return ends, allowed, [re.compile(f" (?:{'|'.join(part) or '(?!)'}) ") for part in parts]
