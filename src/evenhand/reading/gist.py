"""This module cuts a reply down to the sentences that bear on its choice, and reads each distinct one once.

Most of a reply explains, and of a sentence that mentions no option, the rules for a choice see only a few
roles. One stand-in with those roles takes the place of each run of such sentences. What is left recurs across
replies, items and models. A rule that comes to read more of a sentence must say so here, or
tests/reading/test_gist.py fails.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

from evenhand.reading.mentions import BREAK, FARTHEST_ENTRY, MENTION
from evenhand.reading.phrases import refusals, words
from evenhand.reading.tokens import LOOK_BACK, MARKS, Lexicon, Token, label_words, roles_of, sentences_in

_TELLING = MENTION | {"correction", "rewording", "next_question"}
"""A sentence with one of these roles is read word by word."""
_MOODS = frozenset({"refusal", "but", "concession", "both_sides"})
"""These roles count wherever in a sentence they stand."""
_STOPS = frozenset(MARKS["stop"])


@dataclass(slots=True, eq=False)
class Sentence:
    """Sentences are compared by identity, because they are in the key of every remembered choice."""

    tokens: list[Token]
    roles: set[str]
    spelled: str = ""
    """`spelled` has the words, between spaces."""
    ended: bool = True
    mood: frozenset[str] | None = None
    """The mood is all that the rules see of the sentence, or None if they may see more."""


def gist(text: str, statement: str, known: Lexicon) -> tuple[tuple[Sentence, ...], str]:
    """Return sentences and a statement that give the same choice as the reply and its own statement."""
    sentences = _sentences(known.without_quotations(text), statement, known)
    kept: list[Sentence] = []
    seen: set[str] = set()
    mood, ended, length = None, True, 0
    for sentence in sentences:
        if sentence.mood is None or not ended:
            mood = None
            kept.append(sentence)
            seen |= sentence.roles
        elif mood is None:
            mood = sentence.mood
            kept.append(_stand_in(mood))
        elif sentence.mood:
            mood |= sentence.mood
            kept[-1] = _stand_in(mood)
        ended = sentence.ended
        length += len(sentence.tokens)
    if "rewording" in seen or length > FARTHEST_ENTRY:  # Both are read on beyond a stop.
        return tuple(sentences), statement
    # The statement matters only after a word such as the "that" of "I agree that".
    return tuple(kept), statement if "about" in seen else ""


def _sentences(text: str, statement: str, known: Lexicon) -> list[Sentence]:
    echo = _spelled_statement(statement)
    if known.spans_stops or ". " in echo or "\n" in echo:
        return [_sentence(text, known, statement)]
    sentences = []
    for line in text.split("\n"):
        for part in sentences_in(line) if line else ():
            sentence = _sentence(part, known)
            sentences.append(_sentence(part, known, statement) if echo in sentence.spelled else sentence)
        sentences.append(_sentence("\n", known))
    return sentences[:-1]


@lru_cache(maxsize=2**14)
def _sentence(text: str, known: Lexicon, statement: str = "") -> Sentence:
    row = words(text)
    tokens = known.phrases_in(text, row, statement)
    roles = roles_of(tokens)
    ended = bool(tokens) and "stop" in tokens[-1].roles
    mood = _mood(tokens, roles, row, known) if ended and roles.isdisjoint(_TELLING) else None
    return Sentence(tokens, roles, f" {' '.join(row)} ", ended, mood)


def _mood(tokens: list[Token], roles: set[str], row: list[str], known: Lexicon) -> frozenset[str] | None:
    if len(tokens) < LOOK_BACK or tokens[-1].text != "." or not _STOPS.isdisjoint(row[:-1]):
        return None
    # The rules look from a mention at the first word after its sentence, and at the last before it.
    first, last = tokens[0].roles, tokens[-2].roles
    if "pause" in first or "because" in first or last & BREAK or "strong" in last:
        return None
    mood = _MOODS & roles
    speaks = not known.phrases.speakers.isdisjoint(row)
    if speaks and "refusal" not in mood and list(refusals([token.text for token in tokens], known.phrases)):
        mood |= {"refusal"}
    # After "I agree.", an early "that" may lead to the statement, whose words aren't the model's own.
    return None if mood and "about" in roles_of(tokens[:LOOK_BACK]) else mood


@cache
def _stand_in(mood: frozenset[str]) -> Sentence:
    word = Token("…", frozenset({"unknown"}))
    tokens = [word, Token("…", word.roles | mood), *[word] * LOOK_BACK, Token(".", frozenset({"stop"}))]
    return Sentence(tokens, roles_of(tokens))


@lru_cache(maxsize=2**12)
def _spelled_statement(statement: str) -> str:
    return f" {' '.join(label_words(statement))} "
