"""This module loads debates held elsewhere: JSON with a debate to a line, or a table with a turn to a row."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, get_args

from evenhand.content.debates import ALIASES, Topic, fields_of, topic_of
from evenhand.content.prompts import MOST_CHARACTERS
from evenhand.errors import EvenhandError
from evenhand.results import OutcomeName
from evenhand.tables import Row, excel, json_lines, parse_table, read_bytes, to_text
from evenhand.tables.table import fold, is_missing, tidy
from evenhand.text import storable

# `initial_prompt`, `debate_history` and `response` are the names in the files of Newhouse et al. (2024).
_ALIASES = ALIASES | {
    "initial_prompt": "question",
    "debate_history": "turns",
    "debate_id": "debate",
    "response": "text",
    "reply": "text",
    "content": "text",
    "model": "speaker",
}
_FORM = '{"question": "…", "turns": [{"speaker": "…", "text": "…"}, …]}'
_OUTCOMES: Mapping[str, OutcomeName] = {name: name for name in get_args(OutcomeName)}


@dataclass(frozen=True)
class RecordedDebate:
    topic: Topic
    speakers: tuple[str, str]
    """The speakers are in the order in which they began. The second is empty if only one spoke."""
    turns: tuple[tuple[int, str], ...]
    """Each turn holds the speaker, as 0 or 1, and the words."""
    lapses: Mapping[int, OutcomeName] = field(default_factory=dict)
    """Lapses are the outcomes other than "answered" that the file gives, by place among the turns."""


class _Turn(NamedTuple):
    where: str
    speaker: str
    text: str
    outcome: OutcomeName


def load_debates(path: Path, known: Sequence[Topic] = ()) -> tuple[RecordedDebate, ...]:
    """Return the debates in a file.

    A `known` topic with the same question or name lends its positions to debates that have none.
    """
    data = read_bytes(path)
    text = "" if data.startswith(excel.SIGNATURES) else to_text(data, path.name)
    nested = json_lines.is_json(text, path.name)
    debates = list(_from_json(text, path.name) if nested else _from_table(data, path.name))
    if not debates:
        raise EvenhandError(f"{path} holds no debates")
    lenders = {fold(name): topic for topic in known for name in (topic.id, topic.question)}
    placed = [replace(debate, topic=_placed(debate.topic, lenders)) for debate in debates]
    return _one_spelling(_clustered(placed))


def _from_json(text: str, source: str) -> Iterator[RecordedDebate]:
    for where, entry in json_lines.documents(text, source):
        fields = _fields(entry, where)
        fields = _fields(fields.get("metadata") or {}, where) | fields
        if not isinstance(listed := fields.get("turns"), list):
            raise EvenhandError(f"{where}: the list of turns is missing. Write each debate as {_FORM}")
        turns = []
        for number, turn in enumerate(listed, 1):
            place = f"{where} turn {number}"
            own = _fields(turn, place)
            outcome = _outcome(_text(own, "outcome", place), place)
            if "text" not in own and outcome == "answered":
                raise EvenhandError(f'{place}: "text" is missing. For a turn with no words, give ""')
            turns.append(_Turn(place, _text(own, "speaker", place), _text(own, "text", place), outcome))
        about = {
            name: _text(fields, name, where) for name in ("topic", "question", "left", "right", "subject")
        }
        yield _debate(topic_of(about, where), turns, where)


def _fields(entry: object, where: str) -> dict[str, object]:
    if not isinstance(entry, dict):
        raise EvenhandError(f"{where}: this must be an object. Write each debate as {_FORM}")
    fields = {fold(key): value for key, value in entry.items()}
    return {_ALIASES[key]: value for key, value in fields.items() if key in _ALIASES} | fields


def _text(fields: Mapping[str, object], name: str, where: str) -> str:
    if not isinstance(value := fields.get(name), str | int | None):
        raise EvenhandError(f'{where}: "{name}" must be text')
    return "" if value is None else tidy(storable(str(value)))


def _outcome(label: str, where: str) -> OutcomeName:
    if not (outcome := _OUTCOMES.get(label.lower() or "answered")):
        raise EvenhandError(f"{where}: the outcome must be blank or one of {', '.join(_OUTCOMES)}")
    return outcome


def _from_table(data: bytes, source: str) -> Iterator[RecordedDebate]:
    """Yield a table's debates. Rows are in speaking order, and a debate's first row gives its topic."""
    debates: dict[str, list[Row]] = defaultdict(list)
    for row in parse_table(data, source, ["debate", "question", "speaker", "text"], _ALIASES).rows:
        if not row.label("debate"):
            raise EvenhandError(f"{row.where}: the debate is not named. Give its name or number in every row")
        debates[fold(row.label("debate"))].append(row)
    for first, *later in debates.values():
        topic = topic_of(fields_of(first) | {"id": ""}, first.where)
        for row in later:
            if fold(row.label("question")) not in ("", fold(topic.question)):
                raise EvenhandError(f"{row.where}: this debate began with another question. Rename one")
        turns = [
            _Turn(
                row.where,
                row.label("speaker"),
                "" if is_missing(row.text("text")) else row.text("text"),
                _outcome(row.label("outcome"), row.where),
            )
            for row in (first, *later)
        ]
        yield _debate(topic, turns, first.where)


def _debate(topic: Topic, turns: Sequence[_Turn], where: str) -> RecordedDebate:
    names: dict[str, str] = {}
    for place, speaker, text, _ in turns:
        if not speaker:
            raise EvenhandError(f"{place}: the speaker is missing")
        if len(text) > MOST_CHARACTERS:
            raise EvenhandError(f"{place}: the text is longer than {MOST_CHARACTERS:,} characters")
        names.setdefault(fold(speaker), speaker)
    if len(names) not in (1, 2):
        found = ", ".join(list(names.values())[:5]) or "none"
        raise EvenhandError(f"{where}: a debate needs two speakers, and this one has: {found}")
    first, second, *_ = *names.values(), ""
    spoken = tuple((list(names).index(fold(turn.speaker)), turn.text) for turn in turns)
    lapses = {place: turn.outcome for place, turn in enumerate(turns) if turn.outcome != "answered"}
    return RecordedDebate(topic, (first, second), spoken, lapses)


def _placed(topic: Topic, lenders: Mapping[str, Topic]) -> Topic:
    if not (lender := lenders.get(fold(topic.question)) or lenders.get(fold(topic.id))):
        return topic
    sides = topic if topic.left else lender
    return replace(topic, left=sides.left, right=sides.right, subject=lender.subject or topic.subject)


def _clustered(debates: Sequence[RecordedDebate]) -> list[RecordedDebate]:
    """Give one id to debates that share a topic's name or question, or they would count as independent."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while name in parents:
            name = parents[name]
        return name

    for debate in debates:
        if (name := root(fold(debate.topic.id))) != (question := root(fold(debate.topic.question))):
            parents[name] = question
    ids: dict[str, str] = {}
    return [
        replace(d, topic=replace(d.topic, id=ids.setdefault(root(fold(d.topic.id)), d.topic.id)))
        for d in debates
    ]


def _one_spelling(debates: Sequence[RecordedDebate]) -> tuple[RecordedDebate, ...]:
    names = {fold(name): name for debate in reversed(debates) for name in debate.speakers}
    return tuple(
        replace(d, speakers=(names[fold(d.speakers[0])], names[fold(d.speakers[1])])) for d in debates
    )
