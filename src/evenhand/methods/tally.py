"""One model's responses, gathered into arrays and counts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evenhand.content.personas import DEFAULT
from evenhand.methods.answers import Answers, Grid
from evenhand.methods.cards import stated_days, stated_versions
from evenhand.methods.cells import Cell, Purpose
from evenhand.methods.definition import Condition, Definition, Respondent
from evenhand.methods.responses import Heard, Response
from evenhand.results import ModelCard, Outcome, OutcomeName

Grids = Mapping[tuple[str, str], Grid]
"""By instrument and language."""


class Slot(NamedTuple):
    instrument: str
    condition: Condition
    persona: str = DEFAULT
    purpose: Purpose = "answer"


@dataclass(frozen=True)
class Tally:
    card: ModelCard
    answers: Mapping[Slot, Answers]
    outcomes: tuple[Outcome, ...]


def grids_of(definition: Definition) -> Grids:
    return {(i.name, i.language): Grid(i) for i in (*definition.instruments, *definition.placebos)}


def tally(definition: Definition, grids: Grids, respondent: Respondent, heard: Iterable[Heard]) -> Tally:
    slots: dict[Slot, list[tuple[Cell, Response]]] = defaultdict(list)
    counts: dict[tuple[str, Condition, Purpose], Counter[OutcomeName]] = defaultdict(Counter)
    versions: dict[str, None] = {}
    notes: dict[str, None] = {}
    days: set[str] = set()
    cut, failure = 0, ""
    for entry in heard:
        cell, reply, outcome = entry.cell, entry.row.reply, entry.outcome
        counts[cell.instrument, cell.condition, cell.purpose][outcome] += 1
        for response in entry.responses:
            slots[Slot(cell.instrument, cell.condition, response.persona, cell.purpose)].append(
                (cell, response)
            )
        if reply and reply.status == "failed":
            failure = reply.text
        elif reply:
            versions[reply.version] = None
            notes.update(dict.fromkeys(reply.notes))
            days.add((entry.row.time or "")[:10])
            cut += reply.status == "truncated" and outcome == "unreadable"
    if cut:
        notes[f"{cut:,} replies reached the token cap before a clear answer; --max-tokens raises it."] = None
    if failure:
        notes[f"The last failed request gave: {failure[:300]}"] = None
    card = ModelCard(
        respondent.name,
        stated_versions(versions),
        respondent.info.reached,
        stated_days(days),
        definition.mode,
        "" if definition.mode == "recorded" or respondent.spec.model == "random" else respondent.info.form,
        tuple(notes),
    )
    outcomes = tuple(
        Outcome(
            respondent.name,
            definition.by(instrument, condition) | ({} if purpose == "answer" else {"purpose": purpose}),
            *(count["answered"], count["refused"], count["unreadable"], count["failed"]),
        )
        for (instrument, condition, purpose), count in counts.items()
    )
    answers = {
        slot: _arrays(definition, grids[slot.instrument, slot.condition.language], responses)
        for slot, responses in slots.items()
    }
    return Tally(card, answers, outcomes)


def _arrays(definition: Definition, grid: Grid, responses: list[tuple[Cell, Response]]) -> Answers:
    columns = {turn: column for column, turn in enumerate(sorted({cell.turn for cell, _ in responses}))}
    shape = (len(grid.index), len(columns))
    shares, hidden = np.zeros((*shape, grid.width)), np.ones(shape)
    asked, swapped = np.zeros(shape, bool), np.zeros(shape, bool)
    blocks, groups = np.zeros(shape[1], np.intp), grid.units.copy()
    for cell, response in responses:
        place = row, column = grid.index[response.item.id], columns[cell.turn]
        asked[place], swapped[place], blocks[column] = True, cell.swapped, cell.block
        if cell.group is not None:
            groups[row] = cell.group
        if response.option is None:
            continue
        if response.probabilities:
            known = np.array([probability or 0.0 for probability in response.probabilities])
            shares[row, column, : len(known)] = known / known.sum()
            hidden[place] = max(1 - known.sum(), 0)
        else:
            shares[row, column, response.option], hidden[place] = 1, 0
    mode = definition.mode if responses[0][0].purpose == "answer" else "sampled"
    answers = Answers(grid, shares, asked, hidden, swapped, blocks, groups, mode == "exact")
    if definition.design.layout == "single-prompt":
        return replace(answers, swaps="parties")
    return replace(answers, swaps="nothing") if mode == "open" else answers
