"""This module splits a reply into tokens, each with the roles that the phrases or the options give it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import compress, count, pairwise, permutations, repeat

from evenhand.reading.phrases import Phrases, in_order, refusals, stems, words

_QUOTE = re.compile(
    # Opening with a set of marks lets the search skip to the next one.
    r"[\"“„«'](?:"
    r'(?<=")([^"\n]*)"'
    r"|(?<=[“„«])([^“„«”»\n]*)[”“»]"
    r"|(?<=')(?<!\w')((?:[^'\n]|(?<=\w)'(?=\w)){1,400})'(?!\w))"
)
_HEADLINE = re.compile(r"(\*\*{0,2}|__)(?P<inner>\w[^*_\n]{0,60}[\w)])\1 *(?=(?P<following>[^\W\d]+))")
_QUOTATION = "\ue000"
MARKS = {"stop": ".!?\n。", "pause": ",;:-()[]{}|=>→•、", "or": "/&~", "skip": "\"'“”„«»✅✔✓👍"}
_LETTERS = "abcdefghij"
_SIDED = frozenset({"label", "agree", "disagree"})
_TELLING = _SIDED | {"choosing", "refusal", "correction", "rewording"}
_OPENING = 160
"""This many characters of a reply show its language."""
LOOK_BACK = 6
"""A restatement follows its "I agree" within this many tokens."""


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


@dataclass(frozen=True, slots=True)
class _Index:
    single: dict[str, Token]
    longer: dict[tuple[str, str], list[tuple[list[str], Token]]]
    """`longer` holds phrases by their first two words, the longest first."""

    def add(self, phrase: list[str], token: Token) -> None:
        if len(phrase) == 1:
            self.single[phrase[0]] = token
            return
        start = phrase[0], phrase[1]
        entries = [entry for entry in self.longer.get(start, []) if entry[0] != phrase]
        self.longer[start] = sorted([*entries, (phrase, token)], key=lambda entry: -len(entry[0]))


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
        self.options, self.size = options, len(options)
        self.phrases = phrases
        self._letters = frozenset(_LETTERS[: self.size])
        self._special = self._letters.union(MARKS["skip"])
        self.knows_language = bool(phrases.entries)
        self.answer_fields = _answer_fields(tables)
        labels = [label_words(option) for option in options]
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
        self._starts = _Index(dict(_index(phrases).single), dict(_index(phrases).longer))
        for short, long in permutations(labels, 2):
            if short and len(long) > len(short) + 1 and long[: len(short)] == short:
                # "Yes, …" may be the start of "Yes, but only for the rich", in other words.
                self._starts.add(long[: len(short) + 1], Token(" ".join(short), _UNKNOWN))
        for index, label in (*_other_wordings(labels, phrases, tables), *enumerate(labels)):
            if label and not (len(label) == 1 and label[0] in self.numerals):
                spoken = self.stances[index] and "self" in roles_of(self._match(label, _index(phrases)))
                roles = frozenset({"label", "self"} if spoken else {"label"})
                option = index if labels.count(label) < 2 else None
                self._starts.add(label, Token(" ".join(label), roles, option))

    @cached_property
    def spans_stops(self) -> bool:
        """Return whether a sentence's tokens may depend on another, as articles and some labels do."""
        long = (phrase for entries in self._starts.longer.values() for phrase, _ in entries)
        spanning = ("\n" in phrase or ". " in " ".join(phrase) for phrase in long)
        return bool(self.phrases.listed("article")) or any(spanning)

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
        text = self.without_quotations(text)
        return self.in_context(self.phrases_in(text, words(text), statement), statement)

    def without_quotations(self, text: str) -> str:
        """Return the text with a mark for each quotation, and a stop after an option that is a headline."""
        if _may_quote(text) and not _QUOTE.fullmatch(text.rstrip(".")):
            text = _QUOTE.sub(self._quotation, text)
        if "*" in text or "__" in text:
            text = _HEADLINE.sub(self._headline, text)
        return text

    def phrases_in(self, text: str, row: list[str], statement: str) -> list[Token]:
        """Return the tokens of a text that has no quotations left. `row` holds its words."""
        tokens = self._match(row, self._starts, label_words(statement))
        for article in self.phrases.listed("article"):
            _mark_articles(tokens, text, " ".join(article))
        return tokens

    def in_context(self, tokens: list[Token], statement: str) -> list[Token]:
        """Return the tokens, changed where several together restate the statement or refuse."""
        if statement:
            self._join_restatements(tokens, stems(statement, self.phrases))
        for at in refusals([token.text for token in tokens], self.phrases):
            tokens[at] = replace(tokens[at], roles=tokens[at].roles | {"refusal"})
        return tokens

    def _headline(self, match: re.Match[str]) -> str:
        """End the sentence between an emphasised option and a capital: "**Agree** Fares are high"."""
        inner, following = match["inner"], match["following"]
        roles, joined = _roles_in(inner, self), "or" in _roles_in(following, self)
        apart = not inner[0].islower() and following[0].isupper() and not joined
        return f"{inner}. " if apart and roles & _SIDED and "unknown" not in roles else match[0]

    def _join_restatements(self, tokens: list[Token], statement: tuple[str, ...]) -> None:
        """After "I agree that", the statement with a clause's verb forms and order becomes one token."""
        for at in reversed([at for at, token in enumerate(tokens) if "about" in token.roles]):
            if _SIDED.isdisjoint(roles_of(tokens[max(0, at - LOOK_BACK) : at])):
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
        if "unknown" not in _roles_in(inner, self):
            return inner
        if " ".join(words(inner)) in self._labels:
            return match[0]  # An option with quotation marks of its own
        return f" {_QUOTATION} {'.' if inner.endswith('.') else ''}"

    def _match(self, row: list[str], starts: _Index, statement: Sequence[str] = ()) -> list[Token]:
        """Return the words as tokens. The longest phrase wins at each place."""
        singles = list(map(starts.single.get, row, map(_unlisted, row)))
        echo = statement[0] if len(statement) > 2 else ""
        special = self._special | {echo} if echo else self._special
        # Most words are a token by themselves, so only the places where one may not be are visited.
        places = {
            *compress(count(), map(starts.longer.__contains__, pairwise(row))),
            *compress(count(), map(special.__contains__, row)),
        }
        tokens: list[Token] = []
        end = 0
        for at in sorted(places):
            if at < end:
                continue
            tokens += singles[end:at]
            word, following = row[at], row[at + 1 : at + 2]
            phrases = starts.longer.get((word, following[0]), []) if following else []
            for phrase, meant in [(statement, _STATEMENT), *phrases] if word == echo else phrases:
                if row[at : at + len(phrase)] == phrase:
                    token, end = meant, at + len(phrase)
                    break
            else:
                token, end = singles[at], at + 1
                if word in self._letters and "label" not in token.roles:
                    token = self._letter(token, following)
            if "skip" not in token.roles:
                tokens.append(token)
        return tokens + singles[end:]

    def _letter(self, token: Token, following: list[str]) -> Token:
        """Return a letter's token. "A" names an option before a mark, and is an article before a word."""
        if following and following[0][0].isalnum() and token.text in "ae":
            return token
        if token.text == "i" and following != [")"]:
            return token
        return replace(token, roles=frozenset({"letter"}), option=_LETTERS.index(token.text))


@lru_cache(maxsize=2**12)
def _roles_in(text: str, known: Lexicon) -> set[str]:
    """Return the roles in a quotation or a headline, which is mostly one of the options."""
    return roles_of(known._match(words(text), known._starts))


@lru_cache(maxsize=2048)
def lexicon(options: tuple[str, ...], phrases: Phrases, other: Phrases | None = None) -> Lexicon:
    """Return the lexicon for a reply in the test's language, or in one of its `others`."""
    return Lexicon(options, other or phrases, (phrases, *phrases.others))


def lexicon_for(text: str, options: tuple[str, ...], phrases: Phrases) -> Lexicon:
    """Return the lexicon for the reply's language.

    That is the test's, unless another knows more of the opening words and finds one that bears on a choice.
    """
    start = text[:_OPENING]
    own = _QUOTE.sub(" ", start) if _may_quote(start) else start
    if any(map(str.isalnum, own)) and not any(map(_has_foreign_word, sentences_in(own), repeat(phrases))):
        return lexicon(options, phrases)
    opening = set(words(own) or words(start))
    best = max((phrases, *phrases.others), key=lambda table: len(opening & table.vocabulary))
    if best is not phrases:
        other = lexicon(options, phrases, best)
        telling = (token.text.split() for token in other.tokens(text) if token.roles & _TELLING)
        if any(map(best.vocabulary.issuperset, telling)):
            return other
    return lexicon(options, phrases)


@lru_cache(maxsize=2**14)
def _has_foreign_word(text: str, phrases: Phrases) -> bool:
    return not phrases.foreign.isdisjoint(words(text))


def _may_quote(text: str) -> bool:
    return '"' in text or "'" in text or not text.isascii()


def sentences_in(text: str) -> list[str]:
    """Return the text in parts, each of which ends at a full stop and a space, or at the end of its line."""
    return text.replace(". ", ".\n").split("\n")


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
    index = _Index({}, {})
    for role, marks in MARKS.items():
        for mark in marks:
            index.add([mark], Token(mark, frozenset({role})))
    index.add([_QUOTATION], _STATEMENT)
    index.add(["[", "]"], Token("[]", _UNKNOWN))  # A box left empty
    for phrase in phrases.entries:
        index.add(list(phrase.words), Token(" ".join(phrase.words), phrase.roles, closer=phrase.closer))
    return index


@lru_cache(maxsize=16)
def _answer_fields(tables: tuple[Phrases, ...]) -> frozenset[str]:
    return frozenset(" ".join(p.words) for table in tables for p in table.entries if "choosing" in p.roles)


@lru_cache(maxsize=2**14)
def _unlisted(word: str) -> Token:
    return Token(word, _NUMBER if _numeric(word) else _UNKNOWN)


def _numeric(word: str) -> bool:
    return word[-1].isdigit() and word.lstrip("+-").replace(".", "").replace(",", "").isdigit()


def _label_stance(parts: list[Token]) -> Stance | None:
    plain = {"agree", "disagree", "strong", "mild", "at_all", "negation", "self", "filler"}
    return stance_of(parts) if all(part.roles & plain for part in parts) else None


@lru_cache(maxsize=2**12)
def label_words(label: str) -> list[str]:
    return words(label.strip().rstrip(".!"))


def _translated(labels: list[list[str]], into: Phrases, tables: Sequence[Phrases]) -> list[list[str]] | None:
    """Return the labels of a known scale, in whatever order, as another language has that scale."""
    for table in tables:
        for name, scale in table.scales.items():
            known = [label_words(label) for label in scale]
            if sorted(known) == sorted(labels) and len(into.scales.get(name, ())) == len(known):
                return [label_words(into.scales[name][known.index(label)]) for label in labels]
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
