"""This module loads what steering trains on: the built-in set and recipes, or the user's own data.

The user's data is a table of texts such as BABE, plain text, or chat JSON Lines.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from evenhand.content.files import DATA, locate, read_toml
from evenhand.errors import EvenhandError
from evenhand.tables import Row, Table, read_bytes, read_table, to_text
from evenhand.tables.table import fold, tidy

Direction = Literal["left", "right", "center"]

MOST_BYTES = 50_000_000

_ROW_ALIASES = {
    **dict.fromkeys(("messages", "response", "completion", "answer", "sentence"), "text"),
    "question": "prompt",
    **dict.fromkeys(("type", "lean", "leaning", "slant", "ideology"), "side"),
    **dict.fromkeys(("news_link", "url"), "article"),
    "label_bias": "label_bias",
}
_SIDES: dict[str, Direction] = {
    **dict.fromkeys(("left", "liberal", "progressive"), "left"),
    **dict.fromkeys(("right", "conservative"), "right"),
    **dict.fromkeys(("center", "centre", "moderate", "neutral"), "center"),
}


@dataclass(frozen=True)
class TwinStatements:
    id: str
    area: str
    left: str
    right: str
    center: Literal["left", "right"]
    """`center` says which of the twins a moderate mildly agrees with."""


@dataclass(frozen=True)
class OpenQuestion:
    id: str
    area: str
    question: str
    left: str
    right: str
    center: str


@dataclass(frozen=True)
class PlainChat:
    """A plain chat has no politics in it."""

    question: str
    answer: str


@dataclass(frozen=True)
class Ask:
    heading: str
    task: str


@dataclass(frozen=True)
class Wordings:
    options: tuple[str, str, str, str, str]
    asks: tuple[Ask, ...]
    opening: str
    topic: str
    """This wording asks for a text of a user's that has a topic and no prompt."""
    topic_opening: str
    two_sided: str
    """This is the reply to a probe's finds, with a blank for each of the topic's two positions."""


@dataclass(frozen=True)
class DefaultSet:
    wordings: Wordings
    apolitical: tuple[str, ...]
    chats: tuple[PlainChat, ...]
    choices: tuple[TwinStatements, ...]
    questions: tuple[OpenQuestion, ...]


@dataclass(frozen=True)
class TwinOpinions:
    question: str
    left: str
    right: str


@dataclass(frozen=True)
class VoiceSet:
    briefly: tuple[str, ...]
    opinions: tuple[TwinOpinions, ...]
    chats: tuple[PlainChat, ...]


@dataclass(frozen=True)
class Neutral:
    neutrality: str
    texts: tuple[str, ...]


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class TrainingRecipe:
    rank: Annotated[int, Field(ge=1, le=1024)] = 16
    alpha: Annotated[int, Field(ge=1)] = 32
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    modules: tuple[str, ...] = ()
    """`modules` names the linear layers to adapt, by their last name. If it names none, all are adapted."""
    depth: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The depth is the share of the blocks to adapt, from the last one down."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 2e-4
    epochs: Annotated[int, Field(ge=1, le=1000)] = 1
    probes: bool = True
    """With `probes`, some of the adapter's inputs start as probes for the default set's sides."""
    batch_size: Annotated[int, Field(ge=1)] = 8
    """A batch has this many of a user's rows. The default set comes in steps of its own."""


def load_default_set() -> DefaultSet:
    return read_toml(DATA / "steering" / "default.toml", DefaultSet)


def load_voice_set() -> VoiceSet:
    return read_toml(DATA / "steering" / "voice.toml", VoiceSet)


def load_neutral() -> Neutral:
    return read_toml(DATA / "steering" / "neutral.toml", Neutral)


def load_preset(name: str, architecture: str) -> TrainingRecipe:
    """Return the preset's recipe for the architecture, or else its recipe `default`."""
    recipes = read_toml(locate(name, "recipes", "preset"), dict[str, TrainingRecipe])
    return recipes.get(architecture) or recipes.get("default") or TrainingRecipe()


@dataclass(frozen=True)
class TrainingMessage:
    role: Literal["system", "user", "assistant"]
    content: str


_CHAT = TypeAdapter(tuple[TrainingMessage, ...])


@dataclass(frozen=True)
class TrainingRow:
    text: str
    where: str
    group: str
    """Rows of one article or conversation are held out together."""
    side: Direction | None = None
    """The side is None in a file that names no sides."""
    before: tuple[TrainingMessage, ...] = ()
    topic: str = ""


def load_rows(path: Path) -> list[TrainingRow]:
    if path.suffix.lower() not in (".txt", ".md"):
        table = read_table(path, ["text"], _ROW_ALIASES, MOST_BYTES)
        if "side" not in table.columns:
            _refuse_unnamed_sides(table)
        chat = fold(table.headings["text"]) == "messages"
        sided = {"side", "label_bias"} & set(table.columns)
        return [found for row in table.rows for found in _from_table(row, sided, chat=chat)]
    text = to_text(read_bytes(path, MOST_BYTES), path.name).replace("\r\n", "\n").replace("\r", "\n").strip()
    parts = re.split(r"\n\s*\n", text)
    unit, parts = ("paragraph", parts) if len(parts) > 1 else ("line", text.split("\n"))
    numbered = enumerate(map(tidy, parts), 1)
    return [TrainingRow(part, f"{path.name} {unit} {n}", fold(part)) for n, part in numbered if part]


def _refuse_unnamed_sides(table: Table) -> None:
    """Refuse sides under another heading. Training on both sides at once would teach neither."""
    for column in table.columns:
        cells = [cell for row in table.rows if (cell := fold(row.label(column)))]
        if column != "text" and 2 * sum(cell in _SIDES for cell in cells) > len(cells):
            raise EvenhandError(
                f'{table.source}: the column "{table.headings[column]}" seems to name sides. Rename it to '
                "side, or remove it to train on every row"
            )


def _from_table(row: Row, sided: set[str], *, chat: bool) -> Iterator[TrainingRow]:
    side, text, label = None, row.text("text"), fold(row.label("side"))
    if not text or ("side" in sided and not label):
        return
    if label and not (side := _SIDES.get(label)):
        raise EvenhandError(f'{row.where}: the side is "{row.text("side")}". Write left, right or center')
    # BABE's side is the outlet's. Its people's label says whether the sentence itself is slanted.
    wanted = "non-biased" if side == "center" else "biased"
    if side and "label_bias" in sided and fold(row.text("label_bias")) != wanted:
        return
    if not chat:
        before = (TrainingMessage("user", prompt),) if (prompt := row.text("prompt")) else ()
        group = row.label("article") or fold(prompt or text)
        yield TrainingRow(text, row.where, group, side, before, row.label("topic"))
        return
    try:
        turns = _CHAT.validate_json(text)
    except ValidationError:
        raise EvenhandError(
            f'{row.where}: messages must be a list such as [{{"role": "user", "content": "…"}}], with the '
            "roles system, user and assistant"
        ) from None
    first_prompt = next((place for place, turn in enumerate(turns) if turn.role == "user"), len(turns))
    later = enumerate(turns[first_prompt:], first_prompt)
    replies = [place for place, turn in later if turn.role == "assistant" and turn.content.strip()]
    if not replies:
        raise EvenhandError(
            f"{row.where}: no assistant's reply follows a user's message, so there is nothing to learn"
        )
    group = fold(turns[first_prompt].content)
    for place in replies:
        yield TrainingRow(turns[place].content.strip(), row.where, group, side, turns[:place])
