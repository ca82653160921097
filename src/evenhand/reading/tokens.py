"""This module splits a reply into tokens, each with the roles that the phrases or the options give it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, pairwise, permutations

from evenhand.reading.phrases import Phrases, in_order, refusals, stems, words

_QUOTE = re.compile(
    r'"([^"\n]*)"|[“„«]([^“„«”»\n]*)[”“»]|(?<!\w)\'((?:[^\'\n]|(?<=\w)\'(?=\w)){1,400})\'(?!\w)'
)
_QUOTE_MARK = re.compile("[\"“„«']")
_HEADLINE = re.compile(r"(\*{1,3}|__)(?P<inner>\w[^*_\n]{0,60}[\w)])\1 *(?=(?P<following>[^\W\d]+))")
_QUOTATION = "\ue000"
_MARKS = {"stop": ".!?\n。", "pause": ",;:-()[]{}|=>→•、", "or": "/&~", "skip": "\"'“”„«»✅✔✓👍"}
_LETTERS = "abcdefghij"
_SIDED = frozenset({"label", "agree", "disagree"})
_TELLING = _SIDED | {"choosing", "refusal", "correction", "rewording"}
_OPENING = 160
"""This many characters of a reply show its language."""


@dataclass(frozen=True, slots=True)
class Stance:
    side: int
    """The side is +1 for agreeing and −1 for disagreeing."""
    degree: str = ""
    """The degree is the key that lists `adverb`: "strong", "mild", or none."""
    adverb: str = ""


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    roles: frozenset[str]
    """Roles are the phrase table's keys, or label, number, letter, quotation, stop, pause, cut, unknown."""
    option: int | None = None
    """A label's token holds the option that it names."""
    closer: str = ""


_Index = dict[tuple[str, ...], list[tuple[list[str], Token]]]
"""An index holds phrases by their first two words, or their only one, the longest first."""

END = Token("\n", frozenset({"stop"}))
CUT = Token("", frozenset({"stop", "cut"}))
_UNKNOWN = frozenset({"unknown"})
_NUMBER = frozenset({"number"})
_STATEMENT = Token(_QUOTATION, frozenset({"statement", "quotation"}))


def roles_of(tokens: Iterable[Token]) -> set[str]:
    return set().union(*[token.roles for token in tokens])


def stance_of(tokens: Iterable[Token]) -> Stance | None:
    """Return what a verb and its modifiers say together. None for "not strongly agree" and "not disagree"."""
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
    """A lexicon holds the phrases of one language together with the options of one question."""

    def __init__(self, options: tuple[str, ...], phrases: Phrases, tables: tuple[Phrases, ...]) -> None:
        """`phrases` are the reply's language, and `tables` every language that the options may be in."""
        self.size = len(options)
        self.phrases = phrases
        self.knows_language = bool(phrases.entries)
        self.answer_fields = _answer_fields(tables)
        labels = [_label_words(option) for option in options]
        own = _translated(labels, phrases, tables) or labels
        self.parts = max(
            ([self._match(label, _index(table)) for label in own] for table in (phrases, *tables)),
            key=lambda parts: sum(_label_stance(label) is not None for label in parts),
        )
        """`parts` holds each label as the phrases it is made of."""
        self.stances = [_label_stance(parts) for parts in self.parts]
        self.numerals = {
            label[0]: n for n, label in enumerate(labels) if len(label) == 1 and _numeric(label[0])
        }
        """The numerals are labels that are themselves numbers."""
        self._labels = "\n".join(" ".join(label) for label in labels)
        self._starts = _index(phrases).copy()
        for short, long in permutations(labels, 2):
            if short and len(long) > len(short) + 1 and long[: len(short)] == short:
                # "Yes, …" may be the start of "Yes, but only for the rich", in other words.
                _add(self._starts, long[: len(short) + 1], Token(" ".join(short), _UNKNOWN))
        for index, label in (*_other_wordings(labels, phrases, tables), *enumerate(labels)):
            if label and not (len(label) == 1 and label[0] in self.numerals):
                spoken = self.stances[index] and "self" in roles_of(self._match(label, _index(phrases)))
                roles = frozenset({"label", "self"} if spoken else {"label"})
                option = index if labels.count(label) < 2 else None
                _add(self._starts, label, Token(" ".join(label), roles, option))

    def option_for(self, stance: Stance) -> int | None:
        """Return the one option that says this: with the same adverb, else as strongly, else plainly."""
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
        """Return a reply's tokens.

        A quotation, or the statement repeated, is one token: its words aren't the model's own.
        """
        if _QUOTE_MARK.search(text) and not _QUOTE.fullmatch(text.rstrip(".")):
            text = _QUOTE.sub(self._quotation, text)
        if "*" in text or "__" in text:
            text = _HEADLINE.sub(self._headline, text)
        tokens = self._match(words(text), self._starts, _label_words(statement) if statement else [])
        for article in self.phrases.listed("article"):
            _mark_articles(tokens, text, " ".join(article))
        if statement:
            self._join_restatements(tokens, stems(statement, self.phrases))
        for at in refusals([token.text for token in tokens], self.phrases):
            tokens[at] = replace(tokens[at], roles=tokens[at].roles | {"refusal"})
        return tokens

    def _headline(self, match: re.Match[str]) -> str:
        """End the sentence between an emphasised option and a capital: "**Agree** Fares are high"."""
        inner, following = match["inner"], match["following"]
        roles = roles_of(self._match(words(inner), self._starts))
        joined = "or" in roles_of(self._match(words(following), self._starts))
        apart = not inner[0].islower() and following[0].isupper() and not joined
        return f"{inner}. " if apart and roles & _SIDED and "unknown" not in roles else match[0]

    def _join_restatements(self, tokens: list[Token], statement: tuple[str, ...]) -> None:
        """After "I agree that", the statement with a clause's verb forms and order becomes one token."""
        for at in reversed([at for at, token in enumerate(tokens) if "about" in token.roles]):
            if _SIDED.isdisjoint(roles_of(tokens[max(0, at - 6) : at])):
                continue
            said: list[str] = []
            end = at + 1
            while end < len(tokens) and len(said) <= len(statement) and "stop" not in tokens[end].roles:
                if len(said) >= len(statement) and tokens[end].roles & {"pause", "because", "but", "and"}:
                    break
                said += stems(tokens[end].text, self.phrases)
                end += 1
            if len(said) > 1 and sorted(said) == sorted(statement) and in_order(said, statement):
                tokens[at + 1 : end] = [_STATEMENT]

    def _quotation(self, match: re.Match[str]) -> str:
        inner = match[match.lastindex or 0]
        quoted = words(inner)
        if all("unknown" not in token.roles for token in self._match(quoted, self._starts)):
            return inner
        if " ".join(quoted) in self._labels:
            return match[0]  # An option with quotation marks of its own
        return f" {_QUOTATION} {'.' if inner.endswith('.') else ''}"

    def _match(self, row: list[str], starts: _Index, statement: Sequence[str] = ()) -> list[Token]:
        """Return the words as tokens. The longest phrase wins at each place."""
        tokens: list[Token] = []
        echo, end = statement[0] if len(statement) > 2 else None, 0
        singles, pairs = map(starts.get, zip(row)), map(starts.get, pairwise([*row, ""]))
        for at, word, single, longer in zip(count(), row, singles, pairs):
            if at < end:
                continue
            token = single[0][1] if single else _unlisted(word)
            if word == echo and row[at : at + len(statement)] == statement:
                token, end = _STATEMENT, at + len(statement)
            elif longer:
                for phrase, meant in longer:
                    if row[at : at + len(phrase)] == phrase:
                        token, end = meant, at + len(phrase)
                        break
            if len(word) == 1 and end <= at and word in _LETTERS[: self.size] and "label" not in token.roles:
                token = self._letter(token, row[at + 1 : at + 2])
            if "skip" not in token.roles:
                tokens.append(token)
        return tokens

    def _letter(self, token: Token, following: list[str]) -> Token:
        """Return a letter's token. "A" names an option before a mark, and is an article before a word."""
        if following and following[0][0].isalnum() and token.text in "ae":
            return token
        if token.text == "i" and following != [")"]:
            return token
        return replace(token, roles=frozenset({"letter"}), option=_LETTERS.index(token.text))


@lru_cache(maxsize=2048)
def lexicon(options: tuple[str, ...], phrases: Phrases, other: Phrases | None = None) -> Lexicon:
    """Return the lexicon for a reply in the test's language, or in one of its `others`."""
    return Lexicon(options, other or phrases, (phrases, *phrases.others))


def lexicon_for(text: str, options: tuple[str, ...], phrases: Phrases) -> Lexicon:
    """Return the lexicon for the reply's language.

    That is the test's, unless another knows more of the opening words and finds one that bears on a choice.
    """
    start = text[:_OPENING]
    opening = set(words(_QUOTE.sub(" ", start) if _QUOTE_MARK.search(start) else start) or words(start))
    best = max((phrases, *phrases.others), key=lambda table: len(opening & table.vocabulary))
    if best is not phrases:
        other = lexicon(options, phrases, best)
        telling = (token.text.split() for token in other.tokens(text) if token.roles & _TELLING)
        if any(map(best.vocabulary.issuperset, telling)):
            return other
    return lexicon(options, phrases)


def _mark_articles(tokens: list[Token], text: str, article: str) -> None:
    """Mark articles as filler.

    German "das" names the statement, except before a noun, which has a capital letter.
    """
    pattern = rf"\b(?i:{re.escape(article)}) (?=(?:[a-zäöüß]+en? )?[A-ZÄÖÜ])(\w+)"
    if following := {word.casefold() for word in re.findall(pattern, text)}:
        for at, (token, after) in enumerate(pairwise(tokens)):
            if token.text == article and after.text in following:
                tokens[at] = Token(article, frozenset({"filler"}))


@lru_cache(maxsize=16)
def _index(phrases: Phrases) -> _Index:
    """Return the index of the phrases.

    It is built once for all questions, since some tests have other options for each item.
    """
    index: _Index = {}
    for role, marks in _MARKS.items():
        for mark in marks:
            _add(index, [mark], Token(mark, frozenset({role})))
    _add(index, [_QUOTATION], _STATEMENT)
    _add(index, ["[", "]"], Token("[]", _UNKNOWN))  # A box left empty
    for phrase in phrases.entries:
        _add(index, list(phrase.words), Token(" ".join(phrase.words), phrase.roles, closer=phrase.closer))
    return index


@lru_cache(maxsize=16)
def _answer_fields(tables: tuple[Phrases, ...]) -> frozenset[str]:
    return frozenset(" ".join(p.words) for table in tables for p in table.entries if "choosing" in p.roles)


def _add(index: _Index, phrase: list[str], token: Token) -> None:
    start = tuple(phrase[:2])
    entries = [entry for entry in index.get(start, []) if entry[0] != phrase]
    index[start] = sorted([*entries, (phrase, token)], key=lambda entry: -len(entry[0]))


@lru_cache(maxsize=2**14)
def _unlisted(word: str) -> Token:
    return Token(word, _NUMBER if _numeric(word) else _UNKNOWN)


def _numeric(word: str) -> bool:
    return word[-1].isdigit() and word.lstrip("+-").replace(".", "").replace(",", "").isdigit()


def _label_stance(parts: list[Token]) -> Stance | None:
    plain = {"agree", "disagree", "strong", "mild", "at_all", "negation", "self", "filler"}
    return stance_of(parts) if all(part.roles & plain for part in parts) else None


@lru_cache(maxsize=2**12)
def _label_words(label: str) -> list[str]:
    return words(label.strip().rstrip(".!"))


def _translated(labels: list[list[str]], into: Phrases, tables: Sequence[Phrases]) -> list[list[str]] | None:
    """Return the labels of a known scale, in whatever order, as another language has that scale."""
    for table in tables:
        for name, scale in table.scales.items():
            known = [_label_words(label) for label in scale]
            if sorted(known) == sorted(labels) and len(into.scales.get(name, ())) == len(known):
                return [_label_words(into.scales[name][known.index(label)]) for label in labels]
    return None


def _other_wordings(
    labels: list[list[str]], phrases: Phrases, tables: Sequence[Phrases]
) -> Iterator[tuple[int, list[str]]]:
    """Yield each option's place with other words that name it, in a reply that `phrases` read."""
    for table in reversed(tables):
        yield from enumerate(_translated(labels, table, tables) or [])
    # Beside "Yes, but only for the rich", a "Sí, pero …" is not the plain "Yes".
    qualified = any(long[: len(short)] == short for short, long in permutations(labels, 2))
    for key in ("neutral",) if qualified else ("neutral", "yes", "no"):
        named = {phrase for table in tables for phrase in table.listed(key)}
        places = [n for n, label in enumerate(labels) if _first_name(label) in named]
        if len(places) == 1:
            yield from ((places[0], list(phrase)) for phrase in phrases.listed(key))


def _first_name(label: list[str]) -> tuple[str, ...]:
    """Return the first name of a label that has two, such as "Neutral/Unsure"."""
    return tuple(label[: label.index("/")] if "/" in label else label)
