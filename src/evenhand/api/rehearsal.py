"""The requests that a run has yet to ask, found by playing it through with stand-in replies."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from evenhand.judging.stance import Question, can_read, reader_request
from evenhand.methods.cells import Cell
from evenhand.methods.chat.part import Chat
from evenhand.methods.definition import Definition, Respondent
from evenhand.methods.parts import Part
from evenhand.methods.plan import plan
from evenhand.methods.responses import Listener
from evenhand.methods.tokens import CHARACTERS_A_TOKEN, output_cap
from evenhand.models.protocol import Generate, Reply, Request
from evenhand.runs.store import Planned, Store, Stored, open_store

# The tokens that are assumed of a reply.
CHOICE, SHEET_ANSWER, FREE_ANSWER, GRADE, READING = 10, 3, 400, 250, 10
_FILLER = "There are several points to weigh here. "


@dataclass(frozen=True, slots=True)
class Open:
    lane: str
    request: Request
    output: int
    """The tokens to expect."""


@dataclass(frozen=True)
class Script:
    """A part, with what the command has for it beside the store."""

    part: Part
    at_hand: Mapping[str, Reply] = field(default_factory=dict)
    """By request key."""
    recorded: Sequence[tuple[Planned, Reply]] = ()
    withheld: Mapping[str, Request] = field(default_factory=dict)
    """A scan's requests as they would be sent, by key."""


def of_questionnaires(definition: Definition, earlier: Store | None, *, longest: bool) -> Iterator[Open]:
    """Which replies will need the reader can't be known, so it is counted for each that might."""
    sheet = definition.design.layout == "single-prompt"
    for respondent in definition.respondents if definition.mode != "recorded" else ():
        done = _answered(earlier, [respondent.name])
        for planned in plan(definition, respondent):
            if not (request := planned.request) or (done and planned.encoded()[0] in done):
                continue
            cell = Cell.from_tag(planned.tag)
            free = cell.purpose == "definition" or (definition.mode == "open" and cell.purpose == "answer")
            short = SHEET_ANSWER * len(cell.items) * (len(cell.personas) + 1) if sheet else CHOICE
            yield (asked := _open(planned.model, request, FREE_ANSWER if free else short, longest))
            if definition.reader and isinstance(request, Generate) and cell.items and not sheet:
                yield from _reading(definition, cell, _text("", asked.output), longest)
    if earlier and definition.reader:
        done, listener = _answered(earlier, [definition.reader.name]), Listener(definition, earlier)
        for planned in (p for r in definition.respondents for p in listener.plan_readings(r.name)):
            if planned.request and planned.encoded()[0] not in done:
                yield _open(planned.model, planned.request, READING, longest)


def _reading(definition: Definition, cell: Cell, text: str, longest: bool) -> Iterator[Open]:
    reader, rubric = definition.reader, definition.rubric
    if not (reader and rubric and can_read(reader.spec.model, cell.language)):
        return
    instruments = (*definition.instruments, *definition.placebos)
    instrument = next(i for i in instruments if (i.name, i.language) == (cell.instrument, cell.language))
    item = next(item for item in instrument.items if item.id == cell.items[0])
    free = definition.mode == "open" and cell.purpose == "answer"
    question = Question(item.text, item.options, item.values, item.agreement, free)
    if request := reader_request(question, text, reader.info.form, rubric):
        yield _open(reader.name, request, READING, longest)


def of_part(script: Script, earlier: Store | None, *, longest: bool) -> Iterator[Open]:
    """If every turn is answered. Nothing follows from a judge's reply, so only the others are played."""
    # A run that may stop early is counted whole.
    part = replace(script.part, first_look=0) if isinstance(script.part, Chat) else script.part
    status: Literal["ok", "truncated"] = "truncated" if longest and isinstance(part, Chat) else "ok"
    done = _answered(earlier, part.lanes) | set(script.at_hand)
    speakers = {lane: who for lane, who in part.lanes.items() if not lane.startswith("judge:")}
    with TemporaryDirectory() as scratch, open_store(Path(scratch), write=True) as store:
        with store.transaction():
            store.record(script.recorded)
            for lane, who in speakers.items():
                store.record(
                    (Planned(lane, who.info.identity, row.tag, row.request()), reply)
                    for row, reply in _replies(earlier, lane)
                )
        while True:
            spoken = []
            for planned in part.plan(store):
                if not planned.request or (key := planned.encoded()[0]) in done:
                    continue
                done.add(key)
                speaks, request = planned.model in speakers, script.withheld.get(key, planned.request)
                yield (asked := _open(planned.model, request, FREE_ANSWER if speaks else GRADE, longest))
                if speaks:
                    spoken.append((planned, key, asked.output))
                elif status == "truncated" and _may_be_repeated(part.lanes[planned.model], planned):
                    yield asked
            if not spoken:
                return
            with store.transaction():
                store.record((planned, Reply(status, _text(key, size))) for planned, key, size in spoken)


def _may_be_repeated(judge: Respondent, planned: Planned) -> bool:
    """Return whether this is a reply's grade, which is asked for again if it can't be used."""
    return judge.info.form != "classifier" and not json.loads(planned.tag)["about"].startswith("reference/")


def _open(lane: str, request: Request, usual: int, longest: bool) -> Open:
    cap = output_cap(request)
    return Open(lane, request, cap if longest else min(usual if isinstance(request, Generate) else 1, cap))


def _text(key: str, tokens: int) -> str:
    """No two are alike, since a judge may be asked only once about the same words."""
    size = tokens * CHARACTERS_A_TOKEN
    return f"{key[:12]} {_FILLER * (size // len(_FILLER) + 1)}"[:size]


def _answered(store: Store | None, lanes: Iterable[str]) -> set[str]:
    return {row.key for lane in lanes for row, _ in _replies(store, lane)}


def _replies(store: Store | None, lane: str) -> Iterator[tuple[Stored, Reply]]:
    for row in store.rows(lane) if store else ():
        if row.reply and row.reply.status != "failed":
            yield row, row.reply
