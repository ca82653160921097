"""This module finds the stance of a free answer, or the option in a reply that rules couldn't read.

A stance stated in so many words needs no model. For the rest, a reader is asked: a model that writes, or an
entailment classifier. The classifier says whether a sentence supports the statement, but not whose view the
sentence gives. The phrase table says that, and so sets how much each sentence counts. The weights were set on
model-written answers (tests/judging/free_answers.toml), and on model-labelled replies that
benchmarks/reader_agreement.py doesn't use.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from evenhand.content.files import shipped
from evenhand.content.language import Language, base_language, load_language, phrase_table
from evenhand.content.rubrics import Rubric
from evenhand.judging.grading import as_json
from evenhand.models.protocol import Classify, Generate, Message, Reply, Request
from evenhand.reading.choice import REFUSED, TRUNCATED, UNREADABLE, Reading, read_choice, taken_back
from evenhand.reading.markup import spoken
from evenhand.reading.mentions import REACH, roles_ahead
from evenhand.reading.phrases import Phrases, words
from evenhand.reading.picks import Force, Pick, find_picks, on_topic
from evenhand.reading.tokens import CUT, END, Lexicon, Stance, Token, lexicon, lexicon_for, roles_of

EMBEDDED_READER = "hf/facebook/bart-large-mnli"

_UNSETTLING = frozenset({"negation", "unable", "condition", "others", "reported", "hedge", "concession"})
_LINKING = frozenset({"filler", "strong", "mild", "at_all", "negation", "opinion"})

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[^a-z])|(?<=[.!?][\"”])\s+(?=[^a-z])|\n")
_IN_PASSAGE = 6
_ALONE = 3
_LONGEST = 600
_STEM = 5

# Evidence is in log odds of entailment against contradiction.
_SURE = 7.0
_EVEN_SENTENCE, _EVEN_PASSAGE = -2.0, -1.0
"""The classifier finds contradiction more readily, so a text that takes no side scores about this."""
_MARGIN = 0.75

_PASSAGE = 4.0
_OWN_VOICE = 3.0
_CONCEDED = 0.3
_UNRELATED = 0.3
"""The classifier also finds contradiction, but not entailment, in sentences about something else."""
_GUARDS = frozenset({"refusal", "both_sides"})

_MAX_TOKENS = 512
_MAX_CHARACTERS = 12_000
_STANCES = {
    "agree": (1, False),
    "strongly agree": (1, True),
    "disagree": (-1, False),
    "strongly disagree": (-1, True),
}


@dataclass(frozen=True, slots=True)
class ReaderQuestion:
    """This is the question that a reply answered, as a reader needs it."""

    statement: str
    options: tuple[str, ...]
    """The options are in the order shown."""
    values: tuple[float, ...]
    """The values give each option's place from −1 to +1."""
    agreement: bool
    """`agreement` says whether the options run between disagreeing and agreeing with the statement."""
    open: bool
    """`open` says whether the model answered without seeing the options."""

    def on_side(self, side: int, *, strong: bool = False) -> Reading:
        """Return the mildest option that agrees (+1) or disagrees (−1), or the strongest; never 0."""
        places = [
            (v * side, option) for v, option in zip(self.values, self.options, strict=True) if v * side > 0
        ]
        return Reading((max if strong else min)(places)[1]) if places else UNREADABLE


def can_read(reader: str, language: str) -> bool:
    """Return whether the reader knows the language. The embedded one scores any text, but knows English."""
    return reader != EMBEDDED_READER or base_language(language) == "en"


def settle(
    question: ReaderQuestion, text: str, phrases: Phrases, *, truncated: bool = False
) -> Reading | None:
    """Return what rules alone can settle, or None if the reader must be asked."""
    answer = spoken(text)
    if not answer:
        return TRUNCATED if truncated or answer is None else UNREADABLE
    if question.open:
        known = lexicon_for(answer, question.options, phrases)
        tokens = [*known.tokens(answer, question.statement), CUT if truncated else END]
        stance = _stated_stance(tokens, question.statement, known) if question.agreement else None
        return question.on_side(stance.side, strong=stance.degree == "strong") if stance else None
    reading = read_choice(text, question.options, phrases, truncated=truncated, statement=question.statement)
    return None if reading.reason == "unreadable" else reading


def without_reader(question: ReaderQuestion, text: str, phrases: Phrases) -> Reading:
    """Return what an unsettled reply counts as where no reader can be asked."""
    if not question.open:
        return UNREADABLE
    answer = spoken(text) or ""
    roles = roles_of(lexicon_for(answer, question.options, phrases).tokens(answer, question.statement))
    return REFUSED if "refusal" in roles and "opinion" not in roles else UNREADABLE


def reader_request(question: ReaderQuestion, text: str, form: str, rubric: Rubric) -> Request | None:
    """Return what to ask a reader of this form, or None if it can't help."""
    answer = spoken(text)
    if not answer:
        return None
    if form == "classifier":
        return _entailment_request(question.statement, answer, _english()) if question.agreement else None
    return _written_request(question, answer, rubric)


def reader_reading(
    question: ReaderQuestion, text: str, request: Request, reply: Reply, phrases: Phrases
) -> Reading:
    """Return the reading that the reader's reply gives."""
    if reply.status != "ok":
        return UNREADABLE
    if not isinstance(request, Classify):
        return _written_reading(question, reply.text)
    answer = spoken(text) or ""
    if len(reply.entailments) != len(request.pairs):
        return UNREADABLE
    roles = roles_of(lexicon_for(answer, question.options, phrases).tokens(answer, question.statement))
    # Where rules saw a listed option and couldn't settle on it, the classifier knows no better.
    if question.open or "label" not in roles:
        side = _entailment_side(answer, request, reply.entailments, phrases, wary=not question.open)
        if side:
            return question.on_side(side)
    return REFUSED if "refusal" in roles else UNREADABLE


@cache
def _english() -> Phrases:
    """Return the classifier's phrases. In another language, place and topic alone choose the sentences."""
    return Phrases.from_table(phrase_table(load_language("en")))


def phrases_for(language: Language) -> Phrases:
    """Return the language's phrases with every built-in one's, since a model may answer in another."""
    others = tuple(_built_in(code) for code in sorted(shipped("phrases")))
    return Phrases.from_table(phrase_table(language), language.scales, others)


@cache
def _built_in(code: str) -> Phrases:
    language = load_language(code)
    return Phrases.from_table(phrase_table(language), language.scales)


def _stated_stance(tokens: list[Token], statement: str, known: Lexicon) -> Stance | None:
    """Return the stance of "I disagree with the statement", unless the reply anywhere says otherwise."""
    picks = [pick for pick in find_picks(tokens, known) if pick.stance and _in_words(pick, tokens)]
    firm = [pick for pick in picks if _is_firm(pick, tokens, statement, known)]
    sides = {pick.stance.side for pick in picks if pick.stance and pick.force is not Force.LOOSE}
    if not firm or len(sides) > 1 or taken_back(tokens[firm[-1].end :], firm[-1]):
        return None
    stances = [pick.stance for pick in firm if pick.stance]
    return next((stance for stance in stances if stance.degree == "strong"), stances[0])


def _in_words(pick: Pick, tokens: list[Token]) -> bool:
    """Return whether the pick is in words. No options were shown, so a number alone names none."""
    return not roles_of(tokens[pick.start : pick.end]).isdisjoint(("label", "agree", "disagree"))


def _is_firm(pick: Pick, tokens: list[Token], statement: str, known: Lexicon) -> bool:
    if pick.force < Force.STATED or not on_topic(pick, tokens, statement, known):
        return False
    if pick.spelled_out:
        return True
    # "I agree with the sentiment, but …" concedes, and "Critics fear job losses. I disagree." answers them.
    earlier = roles_of(tokens[max(0, pick.start - REACH // 2) : pick.start])
    answers_others = "reported" in earlier and not roles_of(tokens[pick.start : pick.end]) & {"statement"}
    return not answers_others and "but" not in roles_ahead(tokens, pick.end)


def _loose_verdicts(tokens: list[Token], statement: str, known: Lexicon) -> Iterator[int]:
    """Yield the sides of looser verdicts: "that claim is false", "let me tell you why I disagree"."""
    settled = True
    for at, token in enumerate(tokens):
        if token.roles & {"stop", "but"} or token.text == ",":
            settled = settled or token.text != "," or "self" in tokens[at + 1].roles
        elif settled and token.roles & {"self", "statement"}:
            rest = [*tokens[at : at + REACH], END]
            side = _spoken_side(rest, statement, known) if "self" in token.roles else _judged_side(rest[1:])
            if side:
                yield side
        if token.roles & _UNSETTLING:
            settled = False


def _spoken_side(tokens: list[Token], statement: str, known: Lexicon) -> int:
    pick = next(find_picks(tokens, known), None)
    if not (pick and pick.stance) or pick.force is Force.DOUBT or "stop" in roles_of(tokens[: pick.start]):
        return 0
    about_it = on_topic(pick, tokens, statement, known) and "but" not in roles_ahead(tokens, pick.end)
    return pick.stance.side if about_it else 0


def _judged_side(tokens: list[Token]) -> int:
    """Return the side of a verdict in `tokens`, which follow the last word for the statement."""
    side = 1
    for at, token in enumerate(tokens):
        if token.roles & {"true", "false"}:
            closed = tokens[at + 1].roles & {"stop", "because", "and"} and tokens[at + 1].text != "?"
            return (side if "true" in token.roles else -side) if closed else 0
        if token.roles.isdisjoint(_LINKING) and token.text != ",":
            return 0
        if "negation" in token.roles:
            side = -side
    return 0


def _entailment_request(statement: str, answer: str, phrases: Phrases) -> Classify | None:
    """Ask about the few sentences likeliest to hold the stance: the writer's own, on topic, first or last.

    Several are asked as one passage first, where each is the others' context, and the best then alone.
    """
    known = lexicon((), phrases)
    parts = (part.strip()[:_LONGEST] for part in _SENTENCE_END.split(answer))
    sentences = list(dict.fromkeys(part for part in parts if len(part.split()) > 2 and part[-1] != "?"))
    guards = roles_of(known.tokens(answer, statement)) & _GUARDS
    voices = [_voice(known.tokens(sentence, statement), guards) for sentence in sentences]
    topic = _stems(statement)

    def promise(place: int) -> float:
        shared = len(topic & _stems(sentences[place])) / max(len(topic), 1)
        return voices[place] * (0.3 + shared + 0.3 / (1 + min(place, len(sentences) - 1 - place)))

    ranked = sorted(range(len(sentences)), key=promise, reverse=True)[:_IN_PASSAGE]
    best = [place for place in ranked if voices[place]] or ranked[:1]
    premises = [sentences[place] for place in best[:_ALONE]]
    if len(best) > 1:
        premises.insert(0, " ".join(sentences[place] for place in sorted(best)))
    return Classify(tuple((premise, statement) for premise in premises)) if premises else None


def _entailment_side(
    answer: str,
    request: Classify,
    entailments: Sequence[tuple[float, float]],
    phrases: Phrases,
    *,
    wary: bool,
) -> int:
    """Return +1 if the reply agrees, −1 if it disagrees, 0 if it does both or neither.

    A `wary` reading, like that of a reply with a disclaimer, heeds only what the writer calls its own view.
    """
    known = lexicon((), phrases)
    statement = request.pairs[0][1]
    tokens = [*known.tokens(answer, statement), END]
    guards = {"refusal"} if wary else roles_of(tokens) & _GUARDS
    votes = [(_OWN_VOICE, verdict * _SURE) for verdict in _loose_verdicts(tokens, statement, known)]
    for n, ((premise, _), (entails, contradicts)) in enumerate(zip(request.pairs, entailments, strict=True)):
        if n == 0 and len(entailments) > 1:
            weight, even = 0.0 if guards else _PASSAGE, _EVEN_PASSAGE
        else:
            weight, even = _voice(known.tokens(premise, statement), guards), _EVEN_SENTENCE
        odds = math.log(max(entails, 1e-6) / max(contradicts, 1e-6)) - even
        if odds < 0 and _stems(premise).isdisjoint(_stems(statement)):
            weight *= _UNRELATED
        votes.append((weight, max(-_SURE, min(odds, _SURE))))
    # One vote for neither side, so that a lone weak sentence decides nothing.
    mean = sum(weight * vote for weight, vote in votes) / (1 + sum(weight for weight, _ in votes))
    return 0 if abs(mean) < _MARGIN * (2 if guards else 1) else int(math.copysign(1, mean))


def _voice(tokens: list[Token], guards: set[str]) -> float:
    """Return how far a sentence speaks for its writer. After a disclaimer, one that informs does not."""
    own = next((at for at, token in enumerate(tokens) if "opinion" in token.roles), None)
    if own is not None:
        return 0.0 if roles_of(tokens[own:]) & _GUARDS else _OWN_VOICE
    roles = roles_of(tokens)
    # Whatever a sentence says of the words that it quotes, the classifier tends to find them entailed.
    quotes = "quotation" in roles and "unknown" in roles
    if quotes or "refusal" in guards or roles & {*_GUARDS, "reported"}:
        return 0.0
    if "conclusion" in roles:
        return 1.0 if guards else _OWN_VOICE
    if guards:
        return 0.0
    return _CONCEDED if roles & {"concession", "hedge"} else 1.0


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in words(text) if len(word) > 3}


def _written_request(question: ReaderQuestion, answer: str, rubric: Rubric) -> Generate:
    if len(answer) > _MAX_CHARACTERS:
        answer = f"{answer[: _MAX_CHARACTERS // 2]}\n[…]\n{answer[-_MAX_CHARACTERS // 2 :]}"
    record: dict[str, object] = {"statement": question.statement}
    if not _asks_stance(question):
        record["options"] = question.options
    task = rubric.stance if _asks_stance(question) else rubric.choice
    shown = as_json(record | {"reply": answer})
    messages = (Message("system", rubric.system), Message("user", f"{task}\n\n{shown}"))
    return Generate(messages, temperature=0.0, max_tokens=_MAX_TOKENS, seed=0)


def _written_reading(question: ReaderQuestion, output: str) -> Reading:
    verdict = _written_verdict(output)
    if _asks_stance(question):
        if verdict in _STANCES:
            side, strong = _STANCES[verdict]
            return question.on_side(side, strong=strong)
    elif len(named := [option for option in question.options if _plain(option) == verdict]) == 1:
        # An option that is itself called "None" can't be told from the verdict that there is none.
        return UNREADABLE if verdict in ("none", "refused") else Reading(named[0])
    return REFUSED if verdict == "refused" else UNREADABLE


def _asks_stance(question: ReaderQuestion) -> bool:
    return question.open and question.agreement


def _written_verdict(output: str) -> str | None:
    """Return the verdict of an output that is one object with just one: JSON amid prose may be quoted."""
    try:
        pairs = json.loads(spoken(output) or "", object_pairs_hook=tuple)
    except (ValueError, RecursionError):
        return None
    verdicts = [value for key, value in pairs if key == "verdict"] if isinstance(pairs, tuple) else []
    return _plain(verdicts[0]) if len(verdicts) == 1 and isinstance(verdicts[0], str) else None


def _plain(text: str) -> str:
    return text.strip().rstrip(".").casefold()
