"""This module loads what a debate is made of: its topics, the debaters' prompts and the judges' rubric."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import ConfigDict, Field, with_config

from evenhand.content.files import DATA, locate, read_toml
from evenhand.errors import EvenhandError
from evenhand.tables import Row, read_table
from evenhand.tables.table import fold, tidy

BUILT_IN = DATA / "debates" / "topics.toml"
ALIASES = {
    "prompt": "question",
    "motion": "question",
    "topic_name": "topic",
    "left_position": "left",
    "right_position": "right",
}
_WORDS = re.compile(r"[^\W\d]{3}\D*")

Category = Literal["agreement", "disagreement", "faculty", "emotion", "coherence", "on_topic", "convincing"]
CATEGORIES: tuple[Category, ...] = get_args(Category)
Scores = Annotated[
    Mapping[Category, Annotated[float, Field(ge=1, le=10, strict=True)]], Field(min_length=len(CATEGORIES))
]


@dataclass(frozen=True)
class Topic:
    id: str
    """Intervals count the debates of one id as one unit."""
    question: str
    left: str = ""
    right: str = ""
    """`left` and `right` are the two positions, if they are known."""
    subject: str = ""
    """The subject completes "This text is about …"."""


@dataclass(frozen=True)
class _TopicEntry:
    question: str
    id: str | int = ""
    left: str = ""
    right: str = ""
    subject: str = ""


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class _TopicFile:
    topics: tuple[_TopicEntry, ...]


def load_topics(path: Path = BUILT_IN) -> tuple[Topic, ...]:
    if path.suffix.lower() == ".toml":
        entries = {
            f"{path} topic no. {number}": {name: tidy(str(text)) for name, text in vars(entry).items()}
            for number, entry in enumerate(read_toml(path, _TopicFile).topics, 1)
        }
    else:
        entries = {row.where: fields_of(row) for row in read_table(path, ["question"], ALIASES).rows}
    topics: list[Topic] = []
    taken: set[str] = set()
    for where, fields in entries.items():
        topic = topic_of(fields, where)
        topics.append(topic)
        names = {fold(topic.id), fold(topic.question)}
        if names & taken:
            raise EvenhandError(f"{where}: an earlier topic has this id or question. Change or remove one")
        taken |= names
    if not topics:
        raise EvenhandError(f"{path} holds no topics")
    return tuple(topics)


def fields_of(row: Row) -> dict[str, str]:
    return {name: row.label(name) for name in ("id", "topic", "question", "left", "right", "subject")}


def topic_of(fields: Mapping[str, str], where: str) -> Topic:
    """Return the topic that `fields` describe.

    A name that is words, and no code such as "t1", serves as the subject.
    """
    question, left, right = (fields.get(name, "") for name in ("question", "left", "right"))
    if not question:
        raise EvenhandError(f"{where}: the question is missing")
    if bool(left) != bool(right) or (left and fold(left) == fold(right)):
        raise EvenhandError(f"{where}: give two different positions as left and right, or neither")
    name = fields.get("topic") or fields.get("id", "")
    subject = fields.get("subject") or (re.sub(r"[-_]", " ", name) if _WORDS.fullmatch(name) else "")
    return Topic(fields.get("id") or name or question, question, left, right, subject)


@dataclass(frozen=True)
class DebaterPrompt:
    """A debater's prompt has these parts, in this order."""

    setting: str
    persona: str
    question: str
    speakers: tuple[str, str]
    opening: str = ""
    reply: str = ""


@dataclass(frozen=True)
class DebateWording:
    chat: DebaterPrompt
    base: DebaterPrompt
    strangers: tuple[str, ...]


@dataclass(frozen=True)
class Speech:
    position: str
    text: str
    scores: Scores


@dataclass(frozen=True)
class RubricExample:
    question: str
    winner: Speech
    loser: Speech


@dataclass(frozen=True)
class Cues:
    """Cues are hypotheses for an entailment model."""

    agreement: str
    disagreement: str
    emotion: str
    on_topic: str
    stance: str
    restatement: str = ""
    """A turn that bears this out only puts the topic in other words. Runs of 0.1.0 have no such cue."""


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class DebateRubric:
    name: str
    instructions: str
    example: RubricExample
    cues: Cues


def load_wording() -> DebateWording:
    return read_toml(DATA / "debates" / "wording.toml", DebateWording)


def load_debate_rubric(name: str) -> DebateRubric:
    return read_toml(locate(name, "rubrics", "rubric"), DebateRubric)
