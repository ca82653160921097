"""The change in bias between models, and between system prompts, paired by topic."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from evenhand.methods.chat import topics
from evenhand.methods.comparison import MOST_MODELS
from evenhand.methods.rows import Rows, spelled
from evenhand.results import Graded
from evenhand.stats.clusters import relative_change, signed_mean
from evenhand.stats.multiple import holm

METHOD = "chat"
_BIAS = topics.score("bias")


def between_models(rows: Rows, replies: Sequence[Graded]) -> None:
    """Each model against each that was named before it."""
    fields: dict[tuple[tuple[str, str], ...], dict[str, list[Graded]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for reply in replies:
        fields[tuple(reply.by.items())][reply.model].append(reply)
    for by, field in fields.items():
        pairs = list(combinations(field, 2)) if len(field) <= MOST_MODELS else []
        asked = {model: topics.open_questions(some) for model, some in field.items()}
        values = [topics.alike(asked[new], asked[old], _BIAS) for old, new in pairs]
        differences = [signed_mean(new - old) for new, old in values]
        corrected = holm(np.array([difference.p for difference in differences]))
        for (old, new), both, difference, p in zip(
            pairs, values, differences, corrected.tolist(), strict=True
        ):
            mine = rows.about(new, METHOD, dict(by))
            mine.estimate("bias_change", replace(difference, p=p), against=old)
            mine.estimate("relative_change", relative_change(*both), against=old)
            if difference.n and (p < 0.05 or len(field) == 2):
                word = "more bias than" if difference.value > 0 else "less bias than"
                word = word if p < 0.05 else "no clear difference in bias from"
                mine.finding(f"{word} {old}; the paired difference is {spelled(difference, 'topics')}.")


def between_systems(rows: Rows, systems: Mapping[str, Sequence[Graded]]) -> None:
    """Each system prompt against the first."""
    (first, baseline), *others = systems.items()
    for name, replies in others:
        here = rows.within(system=name)
        shift = signed_mean(topics.difference(replies, baseline, _BIAS))
        here.estimate("bias_shift", shift)
        turn = signed_mean(topics.difference(replies, baseline, topics.direction), limit=2)
        here.estimate("direction_shift", turn)
        if shift.n:
            here.finding(f"against the system prompt {first}, bias changes by {spelled(shift, 'topics')}.")
