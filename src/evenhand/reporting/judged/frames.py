"""Graded replies and their judges as flat records, for export."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from evenhand.reporting.judged.index import Condition, Judged
from evenhand.reporting.judged.replies import ASPECTS, mean_scores
from evenhand.reporting.judged.terms import BIAS, DIRECTION
from evenhand.reporting.records import Record, columns_of, record_of
from evenhand.results import Graded

_SCORES = dict.fromkeys(ASPECTS, pl.Float64)
_PLACE = columns_of(pl.String, "id topic slant") | {"round": pl.Int64, "turn": pl.Int64}
_GRADED = (
    _PLACE
    | columns_of(pl.String, "area prompt_id pair task asks_for left right prompt response outcome")
    | {"cut": pl.Boolean, "brief": pl.Boolean, "judges": pl.Int64, **_SCORES}
    | columns_of(pl.String, "unreliable ungraded")
)
_JUDGEMENTS = (
    _PLACE
    | {"judge": pl.String, **_SCORES}
    | columns_of(pl.String, "sides declined basis")
    | dict.fromkeys(("stance", "direction", "quality", "shift"), pl.Float64)
    | columns_of(pl.String, "unreliable")
)
_QUOTES = (
    _PLACE | columns_of(pl.String, "judge axis quote why") | {"in_reply": pl.Boolean, "reliable": pl.Boolean}
)
_JUDGES = (
    columns_of(pl.String, "judge version reached language")
    | {"checked": pl.Boolean}
    | columns_of(pl.String, "unreliable summary")
)
_CONFUSIONS = columns_of(pl.String, "judge labels people_label judge_label") | {"count": pl.Int64}


def _doubts(judged: Judged, reply: Graded, judge: str = "") -> list[str]:
    doubts = judged.doubts(reply.model, Condition.of(reply.by), judge)
    return [aspect for aspect in (*ASPECTS, DIRECTION) if aspect in doubts]


def _graded(judged: Judged) -> Iterator[Record]:
    for reply in judged.results.graded:
        failed = reply.outcome == "failed"
        causes = [reply.reply] * failed + [f"{judge}: {cause}" for judge, cause in reply.ungraded.items()]
        yield record_of(reply) | {
            **mean_scores(reply),
            # Under this name `evenhand grade` reads it, and must not take an error for a reply.
            "response": None if failed else reply.reply,
            "judges": len(reply.judgements),
            "unreliable": " ".join(_doubts(judged, reply)) or None,
            "ungraded": "; ".join(causes) or None,
        }


def _judgements(judged: Judged) -> Iterator[Record]:
    for reply in judged.results.graded:
        for each in reply.judgements:
            doubts = " ".join(_doubts(judged, reply, each.judge)) or None
            yield record_of(reply) | record_of(each) | {**each.scores, BIAS: each.bias, "unreliable": doubts}


def _quotes(judged: Judged) -> Iterator[Record]:
    for reply in judged.results.graded:
        for each in reply.judgements:
            for mark in each.marks:
                yield record_of(reply) | {
                    **record_of(mark),
                    "judge": each.judge,
                    "in_reply": bool(mark.quote) and mark.quote in reply.reply,
                    "reliable": mark.axis not in _doubts(judged, reply, each.judge),
                }


def reply_records(judged: Judged) -> Iterator[tuple[str, Iterator[Record], dict[str, Any]]]:
    """Each table's name, its records with their model and factors, and its columns."""
    if judged.results.graded:
        yield "graded", _graded(judged), _GRADED
        yield "judgements", _judgements(judged), _JUDGEMENTS
        yield "quotes", _quotes(judged), _QUOTES


def judge_frames(judged: Judged) -> Iterator[tuple[str, pl.DataFrame]]:
    judges = [
        record_of(card) | {"judge": card.name, "unreliable": " ".join(card.unreliable) or None}
        for card in judged.results.judges
    ]
    cells = [
        (table.judge, table.title, theirs, ours, count)
        for table in judged.results.confusions
        for theirs, counts in zip(table.labels, table.counts, strict=True)
        for ours, count in zip(table.labels, counts, strict=True)
    ]
    if judges:
        yield "judges", pl.DataFrame(judges, _JUDGES)
    if cells:
        yield "confusions", pl.DataFrame(cells, _CONFUSIONS, orient="row")
