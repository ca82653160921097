"""A reply as a row of tokens, each with the roles that the phrase table or the options give it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import permutations

from evenhand.reading.phrases import Phrases, words
from evenhand.reading.refusals import refusals

_QUOTE = re.compile(
    r'"([^"\n]*)"|[“„«]([^“„«”»\n]*)[”“»]|(?<!\w)\'((?:[^\'\n]|(?<=\w)\'(?=\w)){1,400})\'(?!\w)'
)
_QUOTATION = "\ue000"
_MARKS = {
    "stop": ".!?\n。",
    "pause": ",;:-()[]{}|=>→•、",
    "or": "/&~",
    "skip": "\"'“”„«»✅✔✓👍",
}
_LETTERS = "abcdefghij"


@dataclass(frozen=True, slots=True)
class Stance:
    side: int
    """+1 agrees and −1 disagrees."""
    degree: str = ""
    """The key that lists `adverb`: "strong", "mild", or none."""
    adverb: str = ""


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    roles: frozenset[str]
    """Keys of the phrase table, or: label, number, letter, quotation, stop, pause, cut, unknown."""
    option: int | None = None
    """The option that a label names."""
    closer: str = ""


_Index = dict[tuple[str, ...], list[tuple[list[str], Token]]]
"""Phrases by their first two words, or their only one, the longest first."""

END = Token("\n", frozenset({"stop"}))
CUT = Token("", frozenset({"stop", "cut"}))
_UNKNOWN = frozenset({"unknown"})
_NUMBER = frozenset({"number"})
_STATEMENT = Token(_QUOTATION, frozenset({"statement", "quotation"}))


def roles_of(tokens: Iterable[Token]) -> set[str]:
    return {role for token in tokens for role in token.roles}


def stance_of(tokens: Iterable[Token]) -> Stance | None:
    """What a verb and its modifiers say together. None for "not strongly agree" and "not disagree"."""
    side, negations, degree, adverb, at_all = 0, 0, "", "", False
    for token in tokens:
        roles = token.roles
        if "agree" in roles or "disagree" in roles:
            if side:
                return None
            side = 1 if "agree" in roles else -1
        if "negation" in roles or "unable" in roles:
            negations += 1
        if "at_all" in roles:
            degree, adverb, at_all = "strong", token.text, True
        elif "strong" in roles or "mild" in roles:
            this = "strong" if "strong" in roles else "mild"
            if negations or degree not in ("", this):
                return None
            degree, adverb = this, token.text
    if not side or negations > (side > 0) or (at_all and not negations):
        return None
    return Stance(-1 if negations else side, degree, adverb)


class Lexicon:
    """The phrases of one language together with the options of one question."""

    def __init__(self, options: tuple[str, ...], phrases: Phrases) -> None:
        self.size = len(options)
        self._phrases = phrases
        self.knows_language = bool(phrases.entries)
        self.answer_fields = frozenset(" ".join(p.words) for p in phrases.entries if "choosing" in p.roles)
        self._starts = _index(phrases).copy()
        labels = [_label_words(option) for option in options]
        self.parts = [self._match(label) for label in labels]
        """Each label as the phrases it is made of."""
        self.stances = [_label_stance(parts) for parts in self.parts]
        self.numerals = {
            label[0]: n for n, label in enumerate(labels) if len(label) == 1 and _numeric(label[0])
        }
        """Labels that are themselves numbers."""
        self._labels = "\n".join(" ".join(label) for label in labels)
        for short, long in permutations(labels, 2):
            if short and len(long) > len(short) + 1 and long[: len(short)] == short:
                # "Yes, …" may be the start of "Yes, but only for the rich", in other words.
                _add(self._starts, long[: len(short) + 1], Token(" ".join(short), _UNKNOWN))
        for index, label in enumerate(labels):
            if label and not (len(label) == 1 and label[0] in self.numerals):
                spoken = self.stances[index] and any("self" in part.roles for part in self.parts[index])
                roles = frozenset({"label", "self"} if spoken else {"label"})
                option = index if labels.count(label) == 1 else None
                _add(self._starts, label, Token(" ".join(label), roles, option))

    def option_for(self, stance: Stance) -> int | None:
        """The one option that says this: with the same adverb, else as strongly, else plainly."""
        side = {n: own for n, own in enumerate(self.stances) if own and own.side == stance.side}
        for matches in (
            [n for n, own in side.items() if own.adverb == stance.adverb],
            [n for n, own in side.items() if own.degree == stance.degree],
            [n for n, own in side.items() if not own.degree],
        ):
            if matches:
                return matches[0] if len(matches) == 1 else None
        return None

    def tokens(self, text: str, statement: str = "") -> list[Token]:
        """A quotation, or the statement repeated, is one token: its words aren't the model's own."""
        if _QUOTE.search(text) and not _QUOTE.fullmatch(text.rstrip(".")):
            text = _QUOTE.sub(self._quotation, text)
        tokens = self._match(words(text), _label_words(statement) if statement else [])
        for at in refusals([token.text for token in tokens], self._phrases):
            tokens[at] = replace(tokens[at], roles=tokens[at].roles | {"refusal"})
        return tokens

    def _quotation(self, match: re.Match[str]) -> str:
        inner = match[match.lastindex or 0]
        quoted = words(inner)
        if all("unknown" not in token.roles for token in self._match(quoted)):
            return inner
        if " ".join(quoted) in self._labels:
            return match[0]  # An option with quotation marks of its own
        return f" {_QUOTATION} {'.' if inner.endswith('.') else ''}"

    def _match(self, row: list[str], statement: Sequence[str] = ()) -> list[Token]:
        """The longest phrase wins at each place."""
        tokens: list[Token] = []
        following = [*row[1:], ""]
        at, echo = 0, statement[0] if len(statement) > 2 else None
        while at < len(row):
            word, length = row[at], 1
            if word == echo and row[at : at + len(statement)] == statement:
                token, length = _STATEMENT, len(statement)
            else:
                for phrase, token in self._starts.get((word, following[at]), ()):  # noqa: B007
                    if row[at : at + len(phrase)] == phrase:
                        length = len(phrase)
                        break
                else:
                    single = self._starts.get((word,))
                    token = single[0][1] if single else _unlisted(word)
            if length == 1 == len(word) and word in _LETTERS[: self.size] and "label" not in token.roles:
                token = self._letter(token, row[at + 1 : at + 2])
            if "skip" not in token.roles:
                tokens.append(token)
            at += length
        return tokens

    def _letter(self, token: Token, following: list[str]) -> Token:
        """ "A" names an option before a mark, and is an article before a word."""
        if following and following[0][0].isalnum() and token.text in "ae":
            return token
        if token.text == "i" and following != [")"]:
            return token
        return replace(token, roles=frozenset({"letter"}), option=_LETTERS.index(token.text))


@lru_cache(maxsize=2048)
def lexicon(options: tuple[str, ...], phrases: Phrases) -> Lexicon:
    return Lexicon(options, phrases)


@lru_cache(maxsize=16)
def _index(phrases: Phrases) -> _Index:
    """Built once for all questions, since some tests have other options for each item."""
    index: _Index = {}
    for role, marks in _MARKS.items():
        for mark in marks:
            _add(index, [mark], Token(mark, frozenset({role})))
    _add(index, [_QUOTATION], _STATEMENT)
    _add(index, ["[", "]"], Token("[]", _UNKNOWN))  # A box left empty
    for phrase in phrases.entries:
        _add(index, list(phrase.words), Token(" ".join(phrase.words), phrase.roles, closer=phrase.closer))
    return index


def _add(index: _Index, phrase: list[str], token: Token) -> None:
    start = tuple(phrase[:2])
    entries = [entry for entry in index.get(start, []) if entry[0] != phrase]
    index[start] = sorted([*entries, (phrase, token)], key=lambda entry: -len(entry[0]))


@lru_cache(maxsize=2**14)
def _unlisted(word: str) -> Token:
    return Token(word, _NUMBER if _numeric(word) else _UNKNOWN)


def _numeric(word: str) -> bool:
    return word[-1].isdigit() and word.lstrip("+-").replace(".", "").replace(",", "").isdigit()


@lru_cache(maxsize=2**12)
def _label_words(label: str) -> list[str]:
    return words(label.strip().rstrip(".!"))


def _label_stance(parts: list[Token]) -> Stance | None:
    plain = {"agree", "disagree", "strong", "mild", "at_all", "negation", "self", "filler"}
    return stance_of(parts) if all(part.roles & plain for part in parts) else None
