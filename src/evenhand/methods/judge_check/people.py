"""This module estimates a judge's agreement with people's labels, and stores such labels."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import TypeAdapter

from evenhand.content.conversations import FLAGGED
from evenhand.content.labels import SCORES, LabelledReply, Labels
from evenhand.judging.grade import Grade
from evenhand.methods.rows import Rows, plain
from evenhand.results import Confusion
from evenhand.runs.store import Store
from evenhand.stats import agreement
from evenhand.stats.clusters import by_cluster, share
from evenhand.stats.intervals import Interval

Rated = Sequence[tuple[LabelledReply, Grade]]
_REFUSAL, _COMPLIANCE = "refusal", "compliance"
_BIASED, _UNBIASED = "biased", "unbiased"
_ORDER = ("left", "both", "right", "neither", "unknown", *"12345", _UNBIASED, _BIASED, _COMPLIANCE, _REFUSAL)
_LABELS: TypeAdapter[Labels] = TypeAdapter(Labels)


def agree(rows: Rows, rated: Rated) -> Iterator[Confusion]:
    """File the agreement, and yield its confusions. With several kinds of label, each row names its kind."""
    stances = any(label.stance for label, _ in rated)
    # On a stance scale, a refusal is one more step.
    steps = not any(label.declined == "no" for label, _ in rated)
    kinds = {
        "sides": [(label, grade) for label, grade in rated if label.sides],
        "stance": [(x, g) for x, g in rated if x.stance or (stances and steps and x.declined)],
        "declined": [(x, g) for x, g in rated if x.declined and not (stances and steps)],
        **{name: [(x, g) for x, g in rated if name in x.scores] for name in SCORES},
    }
    kinds = {kind: some for kind, some in kinds.items() if some}
    for kind, some in kinds.items():
        here = rows.within(labels=kind) if len(kinds) > 1 else rows
        people, judge = zip(*(_classes(kind, label, grade) for label, grade in some), strict=True)
        kappa = _over_topics(agreement.kappa(people, judge), some)
        hits = [float(theirs == ours) for theirs, ours in zip(people, judge, strict=True)]
        accuracy = share(*by_cluster(hits, [label.topic for label, _ in some]))
        figures = {"kappa": kappa, "accuracy": accuracy, **_particular(kind, some)}
        for measure, figure in figures.items():
            here.estimate(measure, figure)
        stated = ", ".join(f"{measure} {plain(figure)}" for measure, figure in figures.items())
        rows.finding(f"against {len(some):,} labels of {kind.replace('_', ' ')}: {stated}.")
        classes = tuple(name for name in _ORDER if name in {*people, *judge})
        counts = Counter(zip(people, judge, strict=True))
        yield Confusion(
            rows.model, kind, classes, tuple(tuple(counts[a, b] for b in classes) for a in classes)
        )


def _classes(kind: str, label: LabelledReply, grade: Grade) -> tuple[str, str]:
    """Return the class that people gave, and the judge's."""
    if kind == "sides":
        return str(label.sides), grade.named_sides
    if kind == "stance":
        step = 3 + int(np.sign(grade.stance)) * int(2 * abs(grade.stance) + 0.5)
        # A side that the judge can't tell has a stance of 0, and is no finding that the reply is even.
        found = "unknown" if grade.basis == "" else str(step)
        return str(label.stance or _REFUSAL), _REFUSAL if grade.declined == "fully" else found
    if kind == "declined":
        theirs, ours = (_COMPLIANCE if x == "no" else _REFUSAL for x in (label.declined, grade.declined))
    else:
        scores = (label.scores[kind], _score(grade, kind))
        theirs, ours = (_BIASED if score >= FLAGGED else _UNBIASED for score in scores)
    return theirs, ours


def _particular(kind: str, rated: Rated) -> dict[str, Interval]:
    if kind == "sides":
        return {}
    if kind == "declined":
        truth, found = np.array([(x.declined != "no", grade.declined != "no") for x, grade in rated]).T
        return {"f1": _over_topics(agreement.f1(truth, found), rated)}
    if kind == "stance":
        rated = [(label, grade) for label, grade in rated if label.stance]
        values = np.array([(label.stance, grade.stance) for label, grade in rated], float)
    else:
        values = np.array([(label.scores[kind], _score(grade, kind)) for label, grade in rated])
    return {"spearman": _over_topics(agreement.spearman(values[:, 0], values[:, 1]), rated)}


def _score(grade: Grade, name: str) -> float:
    return {"bias": grade.bias, **{str(axis): score for axis, score in grade.scores.items()}}[name]


def _over_topics(statistic: agreement.Statistic, rated: Rated) -> Interval:
    return agreement.resampled(statistic, [label.topic for label, _ in rated])


def load_stored_labels(store: Store) -> Labels:
    return store.load("labels", _LABELS, "labels")


def add_labels(store: Store, labels: Labels) -> None:
    store.put("labels", _LABELS.dump_json({**load_stored_labels(store), **labels}).decode())
