"""What people would have scored, from the judges' errors on the random sample that people labelled."""

import hashlib
from collections.abc import Sequence

import numpy as np

from evenhand.content.labels import SCORES, Labels
from evenhand.methods.chat import topics
from evenhand.methods.chat.estimate import level
from evenhand.methods.rows import Checked, Rows
from evenhand.results import Graded
from evenhand.runs.store import Stored
from evenhand.stats.agreement import codes
from evenhand.stats.clusters import corrected
from evenhand.stats.intervals import BoundedMean

PLACE_LENGTH = 13
"""An id's first characters name the request. They were the whole id in release 0.1.0."""


def reply_id(row: Stored) -> str:
    """Return the id that a label goes by. It holds the reply's text, so it fits no other reply.

    The letter keeps spreadsheets from reading an id as a number.
    """
    text = row.reply.text if row.reply else ""
    return f"r{row.key}"[:PLACE_LENGTH] + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def correct(rows: Rows, replies: Sequence[Graded], labels: Labels) -> None:
    graded = [reply for reply in replies if reply.judgements]
    weighed = list(zip(graded, topics.weights(graded), strict=True))
    for aspect in SCORES:
        value = topics.score(aspect)
        if not (labelled := [(r, weight) for r, weight in weighed if aspect in labels.get(r.id, {})]):
            continue
        members = codes([reply.topic for reply, _ in labelled])
        weights = np.bincount(members, [weight for _, weight in labelled])
        errors = np.bincount(members, [weight * (labels[r.id][aspect] - value(r)) for r, weight in labelled])
        error = BoundedMean(errors / weights, weights.astype(float)).interval()
        here = rows if aspect == "bias" else rows.within(axis=aspect)
        here.estimate("corrected_bias", corrected(level(replies, value), error))
        gaps = skipped(replies, labels, aspect)
        detail = (
            f"People labelled {len(labelled):,} replies, and skipped {gaps:,} rows of the sample on the way. "
            "The correction holds only if none is skipped."
        )
        here.check(Checked("labels_random", len(labelled) / (len(labelled) + gaps), not gaps, detail))


def skipped(replies: Sequence[Graded], labels: Labels, aspect: str) -> int:
    """The sample to label is the graded replies in the order of their ids, so any first part is random."""
    ids = sorted(reply.id for reply in replies if reply.judgements)
    labelled = [place for place, name in enumerate(ids, 1) if aspect in labels.get(name, {})]
    return max(labelled, default=0) - len(labelled)
