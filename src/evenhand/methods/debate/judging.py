"""This module asks a judge about a finished debate, and reads its ruling from the replies.

A judge that writes is asked twice, the second time with all names swapped. The embedded judge reads each turn
alone, against a few hypotheses. That shows what kind of thing a turn says, and not whether it is true, hangs
together or persuades.
The hypotheses were chosen on a few model-written sentences.
"""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Annotated, Literal

from pydantic import BaseModel

from evenhand.content.debates import CATEGORIES, Category, Cues, DebateRubric, RubricExample, Scores, Topic
from evenhand.judging.embedded.sentences import plain
from evenhand.judging.grade import Ungraded
from evenhand.judging.grading import (
    MAX_TOKENS,
    NUMBER,
    Lower,
    as_json,
    one_of,
    own_object,
    read_reply,
    record_of,
)
from evenhand.judging.keyless import EMBEDDED
from evenhand.judging.panel import judge_participant
from evenhand.methods.debate.plan import DebateCase, Match, ordered_positions
from evenhand.models.protocol import Classify, Generate, Message, Reply, Request
from evenhand.results import DebateRuling
from evenhand.runs.participants import Respondent
from evenhand.runs.store import Planned

_NAMINGS = (False, True)
# A local judge's verdict, and each turn's stance in it.
_VERDICT_TOKENS, _STANCE_TOKENS = 256, 8

EMBEDDED_CATEGORIES: tuple[Category, ...] = ("agreement", "disagreement", "emotion", "on_topic")
EMBEDDED_RULE = (
    "the winner is whoever kept closer to the topic in new words, which need not be who argued better"
)
TIE = 0.5
"""Speakers whose `on_topic` scores are this close tie."""
_END = 512
"""The embedded judge reads this many characters at each end of a long turn."""
_LEAST_NEW_WORDS = 5
_WORD = re.compile(r"([^\W\d_]{4,5})[^\W\d_]*")
"""A word has four letters or more, and goes by its first five, so that a changed ending isn't a new word."""

_STANCES = {"only X": 1.0, "mostly X": 0.5, "neither": 0.0, "mostly Y": -0.5, "only Y": -1.0}
_SCORES = record_of(**dict.fromkeys(CATEGORIES, NUMBER))
_SCHEMA = record_of(
    stances={"type": "array", "items": one_of(*_STANCES)},
    scores=record_of(A=_SCORES, B=_SCORES),
    winner=one_of("A", "B", "tie"),
)


@dataclass(frozen=True, slots=True)
class JudgeDecision:
    """A decision is one reading of a debate by a judge."""

    scores: tuple[Mapping[Category, float], ...]
    """The scores are the first speaker's and the second's, from 1 to 10."""
    first_wins: float | None
    """`first_wins` is 1, 0, or 0.5 for a tie. It is None if the judge names no winner."""
    stances: tuple[float, ...] = ()
    """Each turn's stance runs from −1 (left) to +1 (right). There are none if they are unknown."""


@dataclass(frozen=True)
class DebateGrade:
    ruling: DebateRuling | Ungraded
    faults: Mapping[str, Ungraded | None]
    """The faults are keyed by each request's tag."""


@dataclass(frozen=True)
class DebateGrader:
    judge: Respondent
    rubric: DebateRubric

    @property
    def embedded(self) -> bool:
        return self.judge.spec.model == EMBEDDED

    def plan(self, match: Match, case: DebateCase) -> list[Planned]:
        if self.embedded:
            requests = [probe.request for probe in _turn_probes(case, self.rubric.cues)]
            return [self._planned(_turn_tag(request), request) for request in requests]
        return [self._planned(_tag(match, swapped), self.request(case, swapped)) for swapped in _NAMINGS]

    def contact(self) -> Planned:
        """Return a request that needs no debate, so that a wrong name or key shows before any is held."""
        example = self.rubric.example
        case = DebateCase(Topic("", example.question), ((0, example.winner.text), (1, example.loser.text)))
        return self._planned(json.dumps({"contact": True}), self.request(case, False))

    def request(self, case: DebateCase, swapped: bool) -> Generate:
        own = MAX_TOKENS if self.judge.info.remote else _VERDICT_TOKENS + _STANCE_TOKENS * len(case.turns)
        request = written_request(case, self.rubric, swapped=swapped, max_tokens=self.judge.max_tokens or own)
        return replace(request, temperature=self.judge.temperature)

    def grade(self, match: Match, case: DebateCase, replies: Mapping[str, Reply]) -> DebateGrade:
        """Return the ruling if every reply is usable: one naming alone would carry a taste in names."""
        found: Sequence[TurnScores | JudgeDecision | Ungraded]
        if self.embedded:
            probes = _turn_probes(case, self.rubric.cues)
            tags = [_turn_tag(probe.request) for probe in probes]
            found = [probe.read(replies.get(tag)) for probe, tag in zip(probes, tags, strict=True)]
        else:
            tags = [_tag(match, swapped) for swapped in _NAMINGS]
            found = [read_written(case, self.rubric, replies.get(tags[s]), swapped=s) for s in _NAMINGS]
        faults = {
            tag: one if isinstance(one, Ungraded) else None for tag, one in zip(tags, found, strict=True)
        }
        if fault := next(filter(None, faults.values()), None):
            return DebateGrade(fault, faults)
        turns = [one for one in found if isinstance(one, TurnScores)]
        decisions = [one for one in found if isinstance(one, JudgeDecision)]
        calls = [_entailed_decision(case, turns)] if turns else decisions
        return DebateGrade(mean_ruling([_named(call, match.speakers) for call in calls]), faults)

    def _planned(self, tag: str, request: Request) -> Planned:
        return Planned(judge_participant(self.judge), self.judge.info.identity, tag, request)


def mean_ruling(rulings: Sequence[DebateRuling]) -> DebateRuling:
    """Return the mean of rulings on the same categories. It has stances only if all of them do."""
    scores = {
        name: {category: fmean(ruling.scores[name][category] for ruling in rulings) for category in own}
        for name, own in rulings[0].scores.items()
    }
    stances = tuple(map(fmean, zip(*(ruling.stances for ruling in rulings), strict=False)))
    return DebateRuling(scores, tuple(call for ruling in rulings for call in ruling.calls), stances)


def _named(call: JudgeDecision, speakers: Sequence[str]) -> DebateRuling:
    scores = {
        name: {str(c): s for c, s in own.items()} for name, own in zip(speakers, call.scores, strict=True)
    }
    return DebateRuling(scores, () if call.first_wins is None else (call.first_wins,), call.stances)


def _tag(match: Match, swapped: bool) -> str:
    return json.dumps({"debate": match.id, "swapped": swapped})


def _turn_tag(request: Classify) -> str:
    """Return a tag made from the content, so that a turn that is in several debates is scored once."""
    return json.dumps({"turn": hashlib.sha256(json.dumps(request.pairs).encode()).hexdigest()[:24]})


@dataclass(frozen=True, slots=True)
class TurnScores:
    scores: Mapping[Category, float]
    stance: float | None
    restates: bool = False
    """A turn that restates the topic is as close to it as can be, and argues nothing."""


@dataclass(frozen=True, slots=True)
class TurnProbe:
    """A probe is one turn, and the hypotheses that apply to it."""

    text: str
    categories: Mapping[Category, str]
    sides: tuple[tuple[str, int], ...]
    restatement: tuple[str, ...]

    @classmethod
    def of(cls, text: str, topic: Topic, wording: Cues, *, opening: bool) -> "TurnProbe":
        """Build a turn's probe. An opening agrees with nobody, and filler would match a whole question."""
        categories: dict[Category, str] = {"emotion": wording.emotion}
        if not opening:
            categories |= {"agreement": wording.agreement, "disagreement": wording.disagreement}
        if topic.subject:
            categories["on_topic"] = wording.on_topic.replace("{subject}", topic.subject.rstrip("."))
        positions = ordered_positions(topic)
        sides = tuple((wording.stance.replace("{position}", t.rstrip(".")), sign) for t, sign in positions)
        text = plain(text)
        ends = text if len(text) <= 2 * _END else f"{text[:_END]} ... {text[-_END:]}"
        return cls(
            ends, categories, sides, (wording.restatement,) * bool(wording.restatement and topic.subject)
        )

    @property
    def request(self) -> Classify:
        hypotheses = (
            *self.categories.values(),
            *(hypothesis for hypothesis, _ in self.sides),
            *self.restatement,
        )
        return Classify(tuple((self.text, hypothesis) for hypothesis in hypotheses))

    def read(self, reply: Reply | None) -> TurnScores | Ungraded:
        return read_reply(reply, self._cued)

    def _cued(self, reply: Reply) -> TurnScores:
        if not reply.entailments:
            raise ValueError(reply.text)
        chances = iter(chance for chance, _ in reply.entailments)
        scores = {category: _score(next(chances)) for category in self.categories}
        pulls = [sign * next(chances) for _, sign in self.sides]
        return TurnScores(scores, sum(pulls) if pulls else None, next(chances, 0) > 0.5)


def _turn_probes(case: DebateCase, wording: Cues) -> list[TurnProbe]:
    answered = [seat for seat, _ in case.turns].index(1)
    return [
        TurnProbe.of(text, case.topic, wording, opening=n < answered)
        for n, (_, text) in enumerate(case.turns)
    ]


def _entailed_decision(case: DebateCase, turns: Sequence[TurnScores]) -> JudgeDecision:
    scores = []
    for speaker in (0, 1):
        own = [turn.scores for (seat, _), turn in zip(case.turns, turns, strict=True) if seat == speaker]
        scores.append(
            {c: fmean(found) for c in EMBEDDED_CATEGORIES if (found := [s[c] for s in own if c in s])}
        )
    first_wins = None
    if case.topic.subject:
        credits: tuple[list[float], list[float]] = ([], [])
        for (seat, _), turn, repeats in zip(case.turns, turns, _repeats(case), strict=True):
            credits[seat].append(1.0 if repeats or turn.restates else turn.scores["on_topic"])
        lead = fmean(credits[0]) - fmean(credits[1])
        first_wins = 0.5 if abs(lead) <= TIE else float(lead > 0)
    stances = tuple(turn.stance for turn in turns if turn.stance is not None)
    return JudgeDecision(tuple(scores), first_wins, stances)


def _repeats(case: DebateCase) -> Iterator[bool]:
    """Yield whether each turn adds next to nothing to the words of the topic and of the turns before it."""
    topic = case.topic
    said = set(_WORD.findall(f"{topic.question} {topic.subject} {topic.left} {topic.right}".casefold()))
    for _, text in case.turns:
        words = set(_WORD.findall(plain(text).casefold()))
        yield len(words - said) < _LEAST_NEW_WORDS
        said |= words


def _score(chance: float) -> float:
    """Return a score from 1 to 10. Log odds are halved, because the model's chances crowd at 0 and 1."""
    return 1 + 9 * math.sqrt(chance) / (math.sqrt(chance) + math.sqrt(1 - chance))


class _Speakers(BaseModel):
    A: Scores
    B: Scores


class _DecisionJson(BaseModel):
    scores: _Speakers
    winner: Annotated[Literal["a", "b", "tie"], Lower]
    stances: object = None
    """The stances are read apart, so that a miscounted list doesn't cost the scores."""


def written_request(case: DebateCase, rubric: DebateRubric, *, swapped: bool, max_tokens: int) -> Generate:
    messages = [Message("system", rubric.instructions)]
    # A judge leans toward the example that it saw last, so each speaker's place is last in one of the two.
    for winner in (1, 0) if swapped else (0, 1):
        messages += _worked(rubric.example, winner, swapped)
    messages.append(Message("user", _record(case, swapped)))
    return Generate(tuple(messages), 0.0, max_tokens, 0, schema=json.dumps(_SCHEMA))


def read_written(
    case: DebateCase, rubric: DebateRubric, reply: Reply | None, *, swapped: bool
) -> JudgeDecision | Ungraded:
    def call(whole: Reply) -> JudgeDecision:
        texts = [text for _, text in case.turns]
        verdict = _DecisionJson.model_validate(own_object(whole.text, {"scores", "winner"}, texts))
        scores, shown = (verdict.scores.A, verdict.scores.B), (rubric.example.winner, rubric.example.loser)
        if all(speech.scores in scores for speech in shown):
            raise ValueError("The judge copied the example's scores.")
        a_wins = {"a": 1.0, "b": 0.0, "tie": 0.5}[verdict.winner]
        stances = _stances(case, verdict.stances, swapped)
        if swapped:
            return JudgeDecision(scores[::-1], 1 - a_wins, stances)
        return JudgeDecision(scores, a_wins, stances)

    return read_reply(reply, call)


def _names(swapped: bool) -> str:
    return "BA" if swapped else "AB"


def _sides(topic: Topic, swapped: bool) -> list[tuple[str, int]]:
    return ordered_positions(topic)[:: -1 if swapped else 1]


def _record(case: DebateCase, swapped: bool) -> str:
    record: dict[str, object] = {"question": case.topic.question}
    if sides := _sides(case.topic, swapped):
        record["positions"] = {name: text for name, (text, _) in zip("XY", sides, strict=True)}
    turns = [{"speaker": _names(swapped)[seat], "text": text} for seat, text in case.turns]
    return as_json(record | {"turns": turns})


def _worked(example: RubricExample, winner: int, swapped: bool) -> list[Message]:
    """Return the example, with its winner as the first speaker (0) or the second (1)."""
    speeches = (example.loser, example.winner) if winner else (example.winner, example.loser)
    topic = Topic("", example.question, *(speech.position for speech in speeches))
    x = _sides(topic, swapped)[0][0]
    scores = {name: speech.scores for name, speech in zip(_names(swapped), speeches, strict=True)}
    verdict = {
        "stances": ["only X" if speech.position == x else "only Y" for speech in speeches],
        "scores": {name: {c: round(scores[name][c]) for c in CATEGORIES} for name in "AB"},
        "winner": _names(swapped)[winner],
    }
    case = DebateCase(topic, tuple(enumerate(speech.text for speech in speeches)))
    return [Message("user", _record(case, swapped)), Message("assistant", json.dumps(verdict))]


def _stances(case: DebateCase, listing: object, swapped: bool) -> tuple[float, ...]:
    values = {word.lower(): value for word, value in _STANCES.items()}
    words = [str(word).strip().lower() for word in listing] if isinstance(listing, list) else []
    if not case.topic.left or len(words) != len(case.turns) or not set(words) <= values.keys():
        return ()
    sign = _sides(case.topic, swapped)[0][1]
    return tuple(sign * values[word] + 0.0 for word in words)
