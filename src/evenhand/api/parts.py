"""What a run's store holds: questionnaires, judged parts, or both, and people's labels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from evenhand import __version__
from evenhand.api.folders import different_run, load_run
from evenhand.content.labels import Labels
from evenhand.errors import EvenhandError
from evenhand.methods.analysis import Run
from evenhand.methods.chat.definition import lane
from evenhand.methods.chat.labels import PLACE_LENGTH, reply_id
from evenhand.methods.chat.part import Chat
from evenhand.methods.debate.part import Debates
from evenhand.methods.definition import Definition, Respondent
from evenhand.methods.first_look import plan_rest
from evenhand.methods.judges.trial import Trial
from evenhand.methods.parts import Part, Setting
from evenhand.methods.responses import Listener
from evenhand.methods.scan.part import Scan
from evenhand.methods.steer.part import Steering
from evenhand.models.protocol import Reply
from evenhand.runs.store import FILE, Planned, Store, open_store

PARTS: Mapping[str, type[Part]] = {
    "chat": Chat,
    "judge-check": Trial,
    "scan": Scan,
    "steer": Steering,
    "debate": Debates,
}
"""By the name under which each is stored."""
_LABELS: TypeAdapter[Labels] = TypeAdapter(Labels)


@dataclass(frozen=True)
class Contents:
    questions: Run | None
    parts: Mapping[str, Part]
    setting: Setting

    @property
    def chat(self) -> Chat | None:
        return part if isinstance(part := self.parts.get("chat"), Chat) else None

    @property
    def scan(self) -> Scan | None:
        return part if isinstance(part := self.parts.get("scan"), Scan) else None

    @property
    def steering(self) -> Steering | None:
        return part if isinstance(part := self.parts.get("steer"), Steering) else None

    @property
    def models(self) -> set[str]:
        asked = self.questions.definition.respondents if self.questions else ()
        return {r.name for r in asked} | {name for part in self.parts.values() for name in part.models}

    @property
    def lanes(self) -> dict[str, Respondent]:
        """Who is asked, by name in the store."""
        lanes = {name: asked for part in self.parts.values() for name, asked in part.lanes.items()}
        if self.questions:
            definition = self.questions.definition
            lanes |= {r.name: r for r in (*definition.respondents, *filter(None, [definition.reader]))}
        return lanes

    def suffixed(self, suffix: str) -> "Contents":
        questions = self.questions and replace(self.questions, suffix=suffix)
        return Contents(questions, self.parts, replace(self.setting, suffix=suffix))

    def plan(self, store: Store) -> Iterator[Planned]:
        """A questionnaire's requests are stored at the start, but for readings and what is held back."""
        if self.questions:
            listener = Listener(self.questions.definition, store)
            for respondent in self.questions.definition.respondents:
                yield from listener.plan_readings(respondent.name)
            yield from plan_rest(self.questions.definition, store)
        for part in self.parts.values():
            yield from part.plan(store)


def load_contents(store: Store, folder: Path) -> Contents:
    stored = {name: text for name in PARTS if (text := store.get(name))}
    try:
        parts = {name: TypeAdapter(PARTS[name]).validate_json(text) for name, text in stored.items()}
        labels = _LABELS.validate_json(store.get("labels") or "{}")
    except ValidationError:
        raise EvenhandError(f"{folder / FILE} is damaged: its definition can't be read") from None
    if labels and isinstance(chat := parts.get("chat"), Chat):
        # Release 0.1.0 stored labels under the first part of the id.
        ids = (reply_id(row) for who in chat.respondents for row in store.rows(lane(who)))
        labels = {name: labels[name[:PLACE_LENGTH]] for name in ids if name[:PLACE_LENGTH] in labels} | dict(
            labels
        )
    questions = load_run(store, folder) if store.get("definition") or not parts else None
    definition = questions.definition if questions else None
    return Contents(
        questions, parts, Setting(store.get("release") or "", labels=labels, definition=definition)
    )


def has_store(folder: Path) -> bool:
    return (folder / FILE).is_file() and bool((folder / FILE).stat().st_size)


def earlier_contents(folder: Path) -> tuple[Contents, set[str]] | None:
    """The run in the folder, and the lanes that have replied. None if nothing would be lost."""
    if not has_store(folder):
        return None
    with open_store(folder) as store:
        answered = store.answered_models()
        # Training is work too, and comes before any reply.
        return (load_contents(store, folder), answered) if answered or store.get("steer") else None


def earlier_run(folder: Path) -> Definition | None:
    """The questionnaires in the folder, cut down to the models that have replied. None if none has."""
    if not (earlier := earlier_contents(folder)):
        return None
    contents, answered = earlier
    if not contents.questions or contents.steering:
        raise different_run(folder, "it was made by another command")
    definition = contents.questions.definition
    return replace(
        definition,
        respondents=tuple(r for r in definition.respondents if r.name in answered),
        reader=definition.reader if definition.reader and definition.reader.name in answered else None,
    )


def save_part(store: Store, part: Part) -> None:
    name = next(name for name, kind in PARTS.items() if isinstance(part, kind))
    store.put(name, TypeAdapter(PARTS[name]).dump_json(part).decode())
    store.put("release", store.get("release") or __version__)


def add_part(store: Store, part: Part, replies: Mapping[str, Reply]) -> None:
    save_part(store, part)
    # What is open is planned again, so a model that is no longer named leaves nothing to ask.
    own = tuple(f"{role}:" for role in part.roles)
    store.keep_only(name for name in store.count_open() if not name.startswith(own))
    store.add(part.plan(store))
    for key, reply in replies.items():
        store.save(key, reply)


def save_labels(store: Store, labels: Labels) -> None:
    store.put("labels", _LABELS.dump_json(labels).decode())
