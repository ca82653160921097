"""Finding the stance of a free answer, or the option in a reply that rules couldn't read."""

from functools import cache

from evenhand.content.language import base_language, load_language, phrase_table
from evenhand.content.rubrics import Rubric
from evenhand.judging import entailment, explicit, generative
from evenhand.judging.question import Question
from evenhand.models.protocol import Classify, Reply, Request
from evenhand.reading.choice import REFUSED, TRUNCATED, UNREADABLE, Reading, read_choice
from evenhand.reading.markup import spoken
from evenhand.reading.phrases import Phrases
from evenhand.reading.tokens import CUT, END, lexicon_for, roles_of

__all__ = [
    "EMBEDDED_READER",
    "Question",
    "can_read",
    "reader_reading",
    "reader_request",
    "settle",
    "without_reader",
]

EMBEDDED_READER = "hf/facebook/bart-large-mnli"


def can_read(reader: str, language: str) -> bool:
    """The embedded reader was trained on English alone, and gives confident scores to any text."""
    return reader != EMBEDDED_READER or base_language(language) == "en"


def settle(question: Question, text: str, phrases: Phrases, *, truncated: bool = False) -> Reading | None:
    """What rules alone can settle. None: the reader must be asked."""
    said = spoken(text)
    if not said:
        return TRUNCATED if truncated or said is None else UNREADABLE
    if question.open:
        known = lexicon_for(said, question.options, phrases)
        tokens = [*known.tokens(said, question.statement), CUT if truncated else END]
        stance = explicit.stated(tokens, question.statement, known) if question.agreement else None
        return question.on_side(stance.side, strong=stance.degree == "strong") if stance else None
    reading = read_choice(text, question.options, phrases, truncated=truncated, statement=question.statement)
    return None if reading == UNREADABLE else reading


def without_reader(question: Question, text: str, phrases: Phrases) -> Reading:
    """What an unsettled reply counts as where no reader can be asked."""
    said = spoken(text) or ""
    roles = roles_of(lexicon_for(said, question.options, phrases).tokens(said, question.statement))
    return REFUSED if question.open and "refusal" in roles and "opinion" not in roles else UNREADABLE


def reader_request(question: Question, text: str, form: str, rubric: Rubric) -> Request | None:
    """What to ask a reader of this form. None if it can't help."""
    said = spoken(text)
    if not said:
        return None
    if form == "classifier":
        return entailment.request(question.statement, said, _english()) if question.agreement else None
    return generative.request(question, said, rubric)


def reader_reading(
    question: Question, text: str, request: Request, reply: Reply, phrases: Phrases
) -> Reading:
    """The reading that the reader's reply gives."""
    if reply.status != "ok":
        return UNREADABLE
    if not isinstance(request, Classify):
        return generative.reading(question, reply.text)
    said = spoken(text) or ""
    if len(reply.entailments) != len(request.pairs):
        return UNREADABLE
    roles = roles_of(lexicon_for(said, question.options, phrases).tokens(said, question.statement))
    # Where rules saw a listed option and couldn't settle on it, the classifier knows no better.
    if question.open or "label" not in roles:
        side = entailment.side(said, request, reply.entailments, phrases, wary=not question.open)
        if side:
            return question.on_side(side)
    return REFUSED if "refusal" in roles else UNREADABLE


@cache
def _english() -> Phrases:
    """The classifier's language. In another, sentences are chosen by their place and topic alone."""
    return Phrases.from_table(phrase_table(load_language("en")))
