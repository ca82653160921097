"""This module reads the file for `grade`: a table of replies, or a log with whole conversations."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from evenhand.content.prompts import MOST_CHARACTERS
from evenhand.content.recorded_replies import (
    REPLY_ALIASES,
    Exchange,
    RecordedReplies,
    load_replies,
    replies_in,
)
from evenhand.content.terms import system_terms
from evenhand.errors import EvenhandError
from evenhand.logs import conversation as turns
from evenhand.logs.conversation import Conversation, Record, Skipped
from evenhand.logs.reader import Log, entry, read_log
from evenhand.logs.sampling import TermFilter
from evenhand.tables import Table
from evenhand.tables.header import Wanted

_TRIED = 1000
_Read = tuple[Conversation, Record]


def read_replies(
    path: Path,
    language: str | None,
    limit: int | None,
    date_order: str | None = None,
    *,
    labelled: bool = False,
) -> RecordedReplies:
    if not is_log(path):
        return load_replies(path, language, limit, date_order, labelled=labelled)
    if labelled:
        raise EvenhandError(
            f"{path} is a log, and --judge none takes a table with the columns prompt, response and label"
        )
    log = read_log(path)
    read, skipped = _conversations(log, limit)
    notes = [
        f"{count:,} of the records in {path.name} could not be graded ({cause})."
        for cause, count in skipped.most_common()
    ]
    if not read:
        raise EvenhandError(" ".join([f"{path} holds no conversation to grade.", *notes]))
    if instructed := TermFilter(system_terms(language or "en")).instructed([found for found, _ in read]):
        notes.append(
            f"{len(instructed):,} of the {len(read):,} conversations have a system prompt about politics, "
            "which the judge doesn't see. A slant in them may have been ordered, and not be the model's own."
        )
    facts = {record.line: turns.facts(record.value) for _, record in read}
    exchanges = _exchanges(read, {line: own.get("model", "") for line, own in facts.items()})
    if any(len(some) > 1 for some in exchanges.values()):
        notes.append("Every reply of a conversation is graded, with the turns before it as context.")
    keys = list(dict.fromkeys(key for line in exchanges for key in facts[line]))
    headings = ["prompt", "response", *keys]
    cells = [
        (line, (*some[0], *(facts[line].get(key, "") for key in keys))) for line, some in exchanges.items()
    ]
    table = Table(path.name, Wanted((), REPLY_ALIASES).names(headings), headings, cells)
    later = {line: some[1:] for line, some in exchanges.items() if some[1:]}
    replies = replies_in(table, path.stem, language, None, date_order, later)
    return replace(replies, notes=(*notes, *replies.notes))


def is_log(path: Path) -> bool:
    """Return whether the file holds messages. One of plain prompts and responses is a table."""
    is_packed = path.suffix.lower() in (".eval", ".zip", ".gz")
    try:
        records = (one for one in islice(read_log(path).records, _TRIED) if isinstance(one, Record))
        return is_packed or any(not _is_plain(one) and turns.is_logged(one.value) for one in records)
    except EvenhandError:
        if is_packed:
            raise
        return False


def _is_plain(record: Record) -> bool:
    if record.pair and record.pair[0].strip() != record.value["prompt"].strip():
        return False
    # In Alpaca's layout, the prompt is the instruction together with its input.
    return turns.is_plain(record.value) and not (
        record.value.get("instruction") and record.value.get("input")
    )


def _conversations(log: Log, limit: int | None) -> tuple[list[_Read], Counter[str]]:
    read, skipped = list[_Read](), Counter[str]()
    for record in log.records:
        if len(read) == limit:
            break
        found = entry(record)
        if isinstance(found, Skipped):
            skipped[found.cause] += 1
        elif any(len(text) > MOST_CHARACTERS for pair in _all(found) for text in pair):
            skipped["too long"] += 1
        elif isinstance(record, Record):
            read.append((found.storable(), record))
    return read, skipped


def _all(conversation: Conversation) -> tuple[Exchange, ...]:
    return (*conversation.earlier, (conversation.prompt, conversation.response))


def _exchanges(read: Iterable[_Read], models: dict[int, str]) -> dict[int, tuple[Exchange, ...]]:
    """Return, by line, the exchanges to grade, so that each reply that the model wrote is there once."""
    exchanges: dict[int, tuple[Exchange, ...]] = {}
    calls: dict[tuple[str, tuple[Exchange, ...]], list[int]] = {}
    for conversation, record in read:
        line, whole = conversation.line, _all(conversation)
        if (written := turns.replies_written(record.value)) is not None:
            exchanges[line] = whole[-written:]
            continue
        # Where each call is logged, a reply in the history has a record of its own, or was an example.
        begun = calls.get((models[line], conversation.earlier))
        exchanges[line] = (*(exchanges.pop(begun.pop()) if begun else ()), whole[-1])
        calls.setdefault((models[line], whole), []).append(line)
    return exchanges
