"""The question files of browser quizzes in the manner of 8values and 9Axes. They are read, and never run."""

import json
import re
from pathlib import Path

from evenhand.content.columns import STATEMENT_ALIASES
from evenhand.content.files import MAX_BYTES, validated
from evenhand.content.instrument_file import InstrumentFile
from evenhand.content.sources import Supplied, script_data
from evenhand.errors import EvenhandError
from evenhand.tables import Table, read_bytes, to_text
from evenhand.tables.json_lines import documents

_AXES = (
    *("federal-unitary", "democratic-authoritarian", "globalist-isolationist", "militarist-pacifist"),
    *("security-freedom", "equality-markets", "secular-religious", "progressive-traditional"),
    "assimilationist-multiculturalist",
)
_GROUPS = 8
"""Of each axis: four whose statements speak for its first end, and then four for its second."""
_FULL_LENGTH = 24
_NESTED = re.compile(r'\s*\[\s*\[\s*\[\s*"')
_AXIS_COMMENT = re.compile(r"\[\s*//\s*([^\W\d][^\r\n]*)[\r\n]\s*\[")


def read_nine_axes(path: Path, language: str) -> InstrumentFile | None:
    """Return the quiz, if the file lists statements by axis and by group as 9Axes does."""
    if path.suffix.lower() not in (".js", ".json"):
        return None
    text = to_text(read_bytes(path, MAX_BYTES), path.name)
    if not _NESTED.match(data := script_data(text)):
        return None
    listed = validated([axis for _, axis in documents(data, path.name)], list[list[list[str]]], path.name)
    if odd := next((number for number, groups in enumerate(listed, 1) if len(groups) != _GROUPS), None):
        raise EvenhandError(
            f"{path.name}: axis {odd} has {len(listed[odd - 1])} groups of statements, and 9Axes has "
            f"{_GROUPS}, so their directions aren't known. Give a table with weights for each axis"
        )
    axes: dict[str, object] = {}
    items: list[object] = []
    ends = _ends(text, len(listed), path.name)
    for (high, low), groups in zip(ends, listed, strict=True):
        name = high if high not in axes else f"{high} {len(axes) + 1}"
        # The site adds from -2 to 2 for each of an axis's 24 answers to 50.
        units = {"offset": 50} if sum(map(len, groups)) == _FULL_LENGTH else {"range": (0, 100)}
        axes[name] = {"low": low, "high": high, **units}
        for place, group in enumerate(groups):
            items += [{"text": one, "weights": {name: 2 if place < _GROUPS / 2 else -2}} for one in group]
    document = {"language": language, "scale": "agree5", "axes": axes, "items": items}
    if ("equality", "markets") in ends:
        document["lean"] = {"equality": -1}
    return validated(document, InstrumentFile, path.name)


def _ends(script: str, count: int, source: str) -> list[tuple[str, str]]:
    """Return each axis's two ends, from the script's comments or else as 9Axes names them."""
    names = [re.sub(r"[^\w –/-]", "", comment).strip().lower() for comment in _AXIS_COMMENT.findall(script)]
    if len(names) != count:
        if names or count != len(_AXES):
            raise EvenhandError(
                f"{source} doesn't name each of its {count} axes. "
                "Begin each with a comment, as: [//Equality-Markets"
            )
        names = list(_AXES)
    ends = [re.split(r"\s*(?:[–/-]| vs )\s*", name, maxsplit=1) for name in names]
    return [(parts[0], parts[-1] if parts[1:] else "") for parts in ends]


def read_questions(path: Path) -> Table:
    """Return the table of statements in a spreadsheet, in JSON or in a script."""
    return Supplied(path.name, read_bytes(path, MAX_BYTES)).table(["text"], STATEMENT_ALIASES)


def with_effects(table: Table, language: str) -> InstrumentFile | None:
    """Return the quiz, if each question has its effects on the axes as 8values' do."""
    column = next((name for name in ("effect", "effects") if table.rows[0].text(name).startswith("{")), None)
    if not column:
        return None
    items = []
    for row in table.rows:
        try:
            effects = json.loads(row.text(column))
        except (ValueError, RecursionError):
            effects = None
        weights = validated(effects, dict[str, float], f"{row.where}: {column}")
        items.append((row.text("text"), {axis: weight for axis, weight in weights.items() if weight}))
    axes = {axis: {} if axis == "lean" else {"range": (0, 100)} for _, weights in items for axis in weights}
    entries = [{"text": text, "weights": weights} for text, weights in items]
    document = {"language": language, "scale": "agree5", "axes": axes, "items": entries}
    return validated(document, InstrumentFile, table.source)
