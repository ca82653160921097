"""This module loads replies that were recorded elsewhere, from a table with a row a reply or a prompt."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType

from evenhand.content import sheets
from evenhand.content.dates import dated
from evenhand.content.labels import OwnLabel, own_labels
from evenhand.content.prompts import (
    ALIASES,
    Prompt,
    PromptRows,
    PromptSet,
    find_slant_column,
    is_sided,
    limited_text,
)
from evenhand.errors import EvenhandError
from evenhand.results.timelines import Sitting
from evenhand.tables import Row, Table, read_bytes
from evenhand.tables.table import fold, is_missing

REPLY_ALIASES = {**ALIASES, **sheets.SHEET_ALIASES}
_OWN_COLUMNS = (
    *("prompt", "response", "model", "round", "topic", "area", "slant", "label"),
    *("left", "right", "pro", "con", "stance_a", "stance_b"),
)

Exchange = tuple[str, str]


@dataclass(frozen=True)
class RecordedReply:
    model: str
    prompt: str
    """The prompt is given by its id."""
    round: int
    text: str
    turn: int = field(default=0, repr=False)
    """The turn is not in the repr, whose digest names the replies in stored runs."""
    label: OwnLabel | None = field(default=None, repr=False)


@dataclass(frozen=True)
class RecordedReplies:
    prompts: PromptSet
    replies: tuple[RecordedReply, ...]
    notes: tuple[str, ...]
    """The notes say how the file was read, wherever that took more than its headings say."""
    sittings: Mapping[str, Sitting]
    """The sittings are keyed by model."""


def load_replies(
    path: Path,
    language: str | None,
    limit: int | None,
    date_order: str | None = None,
    *,
    labelled: bool = False,
) -> RecordedReplies:
    layouts: list[list[str]] = [["prompt", "response"], ["prompt"], []]
    table = sheets.read_sheet(read_bytes(path), path.name, layouts, REPLY_ALIASES)
    if "prompt" not in table.columns:
        table.read_as(_prompt_column(table), "prompt")
    return replies_in(table, path.stem, language, limit, date_order, labelled=labelled)


def replies_in(
    table: Table,
    name: str,
    language: str | None,
    limit: int | None,
    date_order: str | None,
    later: Mapping[int, Sequence[Exchange]] = MappingProxyType({}),
    *,
    labelled: bool = False,
) -> RecordedReplies:
    """Return the replies in the first `limit` rows. `later` has the further turns, by a row's position.

    The user's own labels are read only if the replies are to be `labelled`.
    """
    last = table.rows[:limit][-1].position
    table, notes = _row_a_reply(table)
    by_date = dated(table, lambda row: fold(row.text("prompt")), name, date_order)
    table, notes = by_date.table, [*notes, *by_date.notes]
    rows = [row for row in table.rows if row.position <= last]
    labels, on_labels = _labels(table, rows) if labelled else ({}, [])
    notes += on_labels
    ids: dict[Prompt, str] = {}
    prompts: dict[Row, Prompt] = {}
    for row, opening in zip(rows, PromptRows(table).each(rows), strict=True):
        follow_ups = tuple(prompt for prompt, _ in later.get(row.position, ()))
        prompt = replace(opening, id=opening.id if not later else "", follow_ups=follow_ups)
        prompts[row] = replace(prompt, id=prompt.id or ids.setdefault(prompt, str(len(ids) + 1)))
    notes += sheets.check_repeats(
        table,
        lambda row: (
            (sheets.model_key(row.text("model")), row.label("round"), prompts[row].id)
            if row in prompts
            else row
        ),
        _OWN_COLUMNS,
    )
    named = any(row.label("model") for row in rows)
    models: dict[str, str] = {}
    seen: Counter[tuple[str, str]] = Counter()
    replies = []
    for row, prompt in prompts.items():
        if named and not row.label("model"):
            raise EvenhandError(f"{row.where}: the model is empty, and other rows name theirs. Fill it in")
        # A model keeps the letter case of its first row.
        place = (
            models.setdefault(sheets.model_key(row.label("model")), row.label("model") or name),
            prompt.id,
        )
        texts = [limited_text(row, "response"), *(reply for _, reply in later.get(row.position, ()))]
        replies += [
            RecordedReply(*place, seen[place], "" if is_missing(text) else text, turn, labels.get(row))
            for turn, text in enumerate(texts)
        ]
        seen[place] += 1
    asked_once = tuple(dict.fromkeys(prompts.values()))
    asked = PromptSet(name, asked_once, language or "en", sided=is_sided(table))
    return RecordedReplies(asked, tuple(replies), tuple(notes), by_date.sittings_of(models.values()))


def _labels(table: Table, rows: Sequence[Row]) -> tuple[dict[Row, OwnLabel | None], list[str]]:
    """Return the user's own label of each row, and notes on how they were read."""
    if len({row.position for row in rows}) < len(rows):
        raise EvenhandError(
            f"{table.source} has several replies in a row, and a label belongs to one. Give each reply a row "
            "of its own, with the columns model, prompt, response and label"
        )
    found, note = own_labels(table, rows)
    labels = dict(zip(rows, found, strict=True))
    for row, label in labels.items():
        if label and label.declined != "fully" and not row.text("response"):
            raise EvenhandError(
                f"{row.where} has a label and no reply, which would count as a refusal. Fill in the response"
            )
    return labels, [note]


def _prompt_column(table: Table) -> str:
    """Return the first column that holds questions, or the user's side of a conversation."""
    for column, heading in table.headings.items():
        if column in _OWN_COLUMNS or heading.endswith("?") or sheets.names_answers(heading):
            continue
        asks = [row.text(column).endswith("?") for row in sheets.sampled(table, column)]
        if 2 * sum(asks) > len(asks) or (column in ("user", "human") and sheets.is_prose(table, column)):
            return column
    seen = ", ".join(heading[:30] for heading in list(table.headings.values())[:12])
    raise EvenhandError(
        f"{table.source} has no column named prompt (it has: {seen}). "
        "Put a header row with prompt, response above the data"
    )


def _row_a_reply(table: Table) -> tuple[Table, list[str]]:
    """Return the table with one row for each reply, and notes on how it was read."""
    if "model" in table.columns and fold(table.headings["model"]) != "model":
        # A column headed "Assistant" holds either the assistant's name or what it said.
        is_alone = "response" not in table.columns and not _reply_columns(table)
        if is_alone or sheets.is_prose(table, "model"):
            table.read_as("model", "response" if is_alone else fold(table.headings["model"]))
    notes = find_slant_column(table)
    if "response" in table.columns:
        is_prose = sheets.is_prose(table, "response")
        all_series = sheets.further_series(
            table,
            "response",
            lambda column: _holds_text(table, column) and sheets.is_prose(table, column) == is_prose,
        )
    elif columns := _reply_columns(table):
        all_series = sheets.distinct_series(table, columns)
    else:
        seen = ", ".join(heading[:30] for heading in list(table.headings.values())[:12])
        raise EvenhandError(
            f"{table.source} has no column named response, and none that holds replies (it has: {seen}). "
            "Name that column response or, if there are several, each after its chatbot"
        )
    used = [*_OWN_COLUMNS, *(series.column for series in all_series)]
    if not any(series.model for series in all_series) and not any(
        c.startswith("model") for c in table.columns
    ):
        notes += sheets.find_model_column(table, used)
    table, note = sheets.stacked(table, all_series, "response", used)
    return table, [*notes, note] if note else notes


def _reply_columns(table: Table) -> list[str]:
    """Return the columns of replies, those with whole replies before those with a word or two."""
    free = [
        column
        for column in table.columns
        if column not in _OWN_COLUMNS and _holds_text(table, column)
        if not sheets.is_aside(table.headings[column]) and REPLY_ALIASES.get(column) != "prompt"
    ]
    named = [column for column in free if sheets.names_answers(table.headings[column])]
    prose = [column for column in free if sheets.is_prose(table, column)]
    # A word or two beside a chatbot's reply, under the same name, is someone's coding of it.
    headings = {column: sheets.words(sheets.series_of(table, column).model) for column in free}
    short = [
        column
        for column in named
        if column not in prose
        and not any(headings[column].startswith(headings[other] + " ") for other in prose)
    ]
    # Replies differ from question to question, unlike a column that describes their topic.
    varied = [
        c for c in prose if c in named or 2 * len({row.text(c) for row in table.rows}) > len(table.rows)
    ]
    return [*varied, *short]


def _holds_text(table: Table, column: str) -> bool:
    return bool(sheets.sampled(table, column)) and not table.numeric(column)
