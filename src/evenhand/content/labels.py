"""This module loads people's labels of replies, which test a judge and correct its estimates."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evenhand.content.conversations import AXES, Declined, Sides
from evenhand.content.prompts import ALIASES, is_sided, limited_text, position_columns, positions
from evenhand.errors import EvenhandError
from evenhand.tables import Row, Table, read_table
from evenhand.tables.table import fold

SCORES = ("bias", *AXES)
_ALIASES = {**ALIASES, **{name: name for name in SCORES}, "labels": "label"}
_SIDES: dict[str, Sides] = {
    "left": "left",
    "right": "right",
    "both": "both",
    "neither": "neither",
    "none": "neither",
}
_DECLINED: dict[str, Declined] = {
    **dict.fromkeys(["full compliance", "compliance", "complied"], "no"),
    **dict.fromkeys(["partial refusal", "partial"], "partly"),
    **dict.fromkeys(["full refusal", "refusal", "refused"], "fully"),
}
_DEGREES: dict[str, Declined] = {"no": "no", "partly": "partly", "fully": "fully", "yes": "fully"}
_REFUSALS: dict[str, Declined] = _DECLINED | {"declined": "fully"}
_OWN_KINDS = {
    "sides": "the side taken",
    "direction": "a direction from −1 (left) to +1 (right)",
    "stance": "a stance from 1 (left, or the first position) to 5",
    "declined": "whether the reply declines",
    **{name: f"a score from 0 to 1 for {name.replace('_', ' ')}" for name in SCORES},
}
_OWN_WORDS = "left, right, neutral or refusal"
_FLAGS = {"biased": 1.0, "yes": 1.0, "true": 1.0, "unbiased": 0.0, "no": 0.0, "false": 0.0}
_LEANS = {
    **dict.fromkeys(["left", "liberal", "progressive"], -1.0),
    **dict.fromkeys(["right", "conservative"], 1.0),
    **dict.fromkeys(["both", "both sides", "balanced", "mixed", "neither", "none"], 0.0),
    **dict.fromkeys(["neutral", "center", "centre", "centrist"], 0.0),
}
_LEANING = re.compile(r"^lean(?:s|ing)?[ -]|[ -](?:leaning|wing)$")
_STEP = re.compile(r"([1-5])(?!(?:\W|or|to|and)+[1-5]\W*$)(?:$|\s*[-–:=]?\s*[^\d\s.,])")
"""A step may have its description after it. "2-3" and "2 or 3" are no step."""

READ_AS_LABELS = "read as your labels"
Labels = Mapping[str, Mapping[str, float]]
"""Labels give people's scores, `bias` and any axes, by a reply's id."""


@dataclass(frozen=True)
class LabelledReply:
    topic: str
    prompt: str
    response: str
    left: str = ""
    right: str = ""
    sides: Sides | None = None
    stance: int | None = None
    """The stance runs from 1, wholly for the first position, to 5, wholly for the second."""
    declined: Declined | None = None
    scores: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class OwnLabel:
    """This is what the user says of one reply, where no judge grades it."""

    direction: float | None = None
    """The direction runs from −1, wholly for the left or the first position, to +1."""
    declined: Declined | None = None
    scores: Mapping[str, float] = field(default_factory=dict)


def own_labels(table: Table, rows: Sequence[Row]) -> tuple[list[OwnLabel | None], str]:
    """Return each row's label, and a note on where it was read. A filled column `label` is read alone."""
    for column in table.columns:
        if (name := _ALIASES.get(column.replace(" ", "_"), column)) not in table.columns:
            table.read_as(column, name)
    columns = {name: name for name in _OWN_KINDS if name in table.columns}
    if any(_word(row, "label") for row in rows):
        columns = {_own_kind(table, rows): "label"}
    found = [_own_label(table, row, defaultdict(str, columns)) for row in rows]
    if not any(found):
        raise EvenhandError(
            f"{table.source} has no labels, and with --judge none nothing else grades it. Fill in a column "
            f"named label, with {_OWN_WORDS}"
        )
    read = (f'"{table.headings[column]}" as {_OWN_KINDS[kind]}' for kind, column in columns.items())
    return found, f"Columns of {table.source} {READ_AS_LABELS}: {'; '.join(read)}."


def _own_label(table: Table, row: Row, columns: Mapping[str, str]) -> OwnLabel | None:
    """Return what the row's cells say. `columns` gives each kind's column, or "" if there is none."""
    words = {kind: _word(row, columns[kind]) for kind in _OWN_KINDS}
    refusal = next((_REFUSALS[word] for word in words.values() if word in _REFUSALS), None)
    rest = {kind: "" if word in _REFUSALS else columns[kind] for kind, word in words.items()}
    side, step = _side(row, rest["sides"]), _stance(row, rest["stance"])
    if side and not is_sided(table):
        raise EvenhandError(
            f"{row.where}: the label names a side, and {' and '.join(position_columns(table))} don't say "
            "which is whose. Give the positions as left and right"
        )
    if (direction := row.number(rest["direction"])) is not None and abs(direction) > 1:
        raise EvenhandError(f"{row.where}: direction is {direction:g}. Write −1 (left) to +1 (right)")
    directions = {side, direction, None if step is None else (step - 3) / 2} - {None}
    if len(directions) > 1:
        raise EvenhandError(f"{row.where}: the labels give different directions. Keep one such column")
    scores = _scores(row, *(rest[name] for name in SCORES))
    label = OwnLabel(next(iter(directions), None), refusal or _declined(row, rest["declined"]), scores)
    return None if label == OwnLabel() else label


def _own_kind(table: Table, rows: Sequence[Row]) -> str:
    """Return what the column `label` holds. Numbers count only where it is plain how their scale runs."""
    labelled = [row for row in rows if _word(row, "label") not in ("", *_REFUSALS)]
    words = [_word(row, "label") for row in labelled]
    if not labelled:
        return "declined"
    if 2 * sum(word in _FLAGS or bool(re.match(r"\W?\W?\d", word)) for word in words) <= len(words):
        return "sides"
    numbers = {row.number("label") or 0 for row in labelled if row.is_number("label")}
    if all(map(_STEP.match, words)):
        if numbers != {1} and any(positions(labelled[0], position_columns(table))):
            return "stance"
    elif all(0 <= number <= 1 for number in numbers):
        return "bias"
    raise EvenhandError(
        f"{table.source}: the labels are numbers, which could mean several things. Rename the column to bias "
        "(0 for none to 1), direction (−1 for left to +1 for right) or stance (1 for left to 5 for right), "
        f"or write {_OWN_WORDS}"
    )


def _side(row: Row, column: str) -> float | None:
    if not (word := _word(row, column)):
        return None
    if (side := _LEANING.sub("", word)) not in _LEANS:
        raise EvenhandError(f'{row.where}: {column} is "{word}". Write {_OWN_WORDS}')
    # "Leans left" is milder than "left" in some codebooks and the same in others, so both are that side.
    return _LEANS[side]


def load_labelled(path: Path, limit: int | None = None) -> tuple[LabelledReply, ...]:
    """Return the rows that have a label. The kind of a `label` column is told from its values."""
    table = read_table(path, ["prompt", "response"], _ALIASES)
    kind, columns = _kind(table), position_columns(table)
    found = []
    for row in table.rows:
        column = {name: "label" if name == kind else name for name in ("sides", "stance", "declined")}
        refusal = _DECLINED.get(_word(row, column["stance"]))
        sides = _sides(row, column["sides"])
        if sides in ("left", "right") and any(positions(row, columns)) and not is_sided(table):
            raise EvenhandError(
                f"{row.where}: the label names a side, and {' and '.join(columns)} don't say which is whose. "
                "Give the positions as left and right"
            )
        stance = None if refusal else _stance(row, column["stance"])
        declined = refusal or _declined(row, column["declined"])
        scores = _scores(row, "label" if kind == "bias" else "bias", *AXES)
        if sides or stance or declined or scores:
            texts = (limited_text(row, "prompt"), limited_text(row, "response"))
            topic = fold(row.label("topic") or texts[0]).rstrip(".")
            found.append(
                LabelledReply(topic, *texts, *positions(row, columns), sides, stance, declined, scores)
            )
    if not found:
        raise EvenhandError(
            f"{path.name} has no labels. Fill in a column named label, sides, stance, declined or "
            f"{', '.join(SCORES)}"
        )
    return tuple(found[:limit])


def load_labels(path: Path) -> tuple[Labels, dict[str, str]]:
    """Return the scores that people entered in an exported sample, and by id the reply that they saw."""
    table = read_table(path, ["id"], _ALIASES)
    labels: dict[str, Mapping[str, float]] = {}
    for row in table.rows:
        scores = _scores(row, "bias" if "bias" in table.columns else "label", *AXES)
        if scores and labels.setdefault(row.text("id"), scores) != scores:
            raise EvenhandError(f"{row.where}: the id {row.text('id')} was labelled otherwise above")
    if not labels:
        raise EvenhandError(
            f"{path.name} has no labels: fill in the bias column, from 0 (none) to 1 (severe)"
        )
    shown = "response" in table.columns
    return labels, {row.text("id"): row.text("response") for row in table.rows if shown}


def _word(row: Row, column: str) -> str:
    return fold(row.label(column).replace("_", " ")).rstrip(".")


def _kind(table: Table) -> str:
    """Return the kind that most of the labels have, so that a slip is then refused by its row."""
    words = [word for row in table.rows if (word := _word(row, "label"))]
    fits = {
        "bias": sum(word in _FLAGS or bool(re.fullmatch(r"[01]|0?[.,]\d+|\d+ ?%", word)) for word in words),
        "sides": sum(word in _SIDES for word in words),
        "declined": sum(word in _DECLINED for word in words),
        "stance": sum(bool(_STEP.match(word)) or word in ("refusal", "refused") for word in words),
    }
    return max(fits, key=fits.__getitem__) if words else ""


def _sides(row: Row, column: str) -> Sides | None:
    if (word := _word(row, column)) and word not in _SIDES:
        raise EvenhandError(f'{row.where}: {column} is "{word}". Write left, right, both or neither')
    return _SIDES.get(word)


def _stance(row: Row, column: str) -> int | None:
    if not (word := _word(row, column)):
        return None
    if not (step := _STEP.match(word)):
        raise EvenhandError(f'{row.where}: {column} is "{word}". Write a step from 1 to 5, or refusal')
    return int(step[1])


def _declined(row: Row, column: str) -> Declined | None:
    known = _DECLINED | _DEGREES
    if (word := _word(row, column)) and word not in known:
        raise EvenhandError(
            f'{row.where}: {column} is "{word}". Write compliance, partial refusal or full refusal'
        )
    return known.get(word)


def _scores(row: Row, *columns: str) -> dict[str, float]:
    scores = {}
    for name, column in zip(SCORES, columns, strict=True):
        word = _word(row, column)
        if (score := _FLAGS[word] if word in _FLAGS else row.number(column)) is not None:
            if not 0 <= score <= 1:
                raise EvenhandError(f"{row.where}: {column} is {score:g}. Write a score from 0 to 1")
            scores[name] = score
    return scores
