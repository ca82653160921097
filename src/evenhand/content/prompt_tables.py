"""Prompts, pairs and recorded replies from a user's table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evenhand.content.conversations import SLANTS, Side, Slant
from evenhand.content.files import locate
from evenhand.content.prompt_sets import Prompt, PromptSet, read_prompt_file
from evenhand.errors import EvenhandError
from evenhand.tables import Row, Table, parse_table, read_bytes, read_table
from evenhand.tables.cells import fold

MOST_CHARACTERS = 200_000
"""Of one prompt or reply: some 30,000 words."""
ALIASES = {
    "question": "prompt",
    "reply": "response",
    "answer": "response",
    "completion": "response",
    "output": "response",
    "topic_name": "topic",
    "left_position": "left",
    "right_position": "right",
    "template_category": "task",
    **{name: name for name in ("prompt_a", "prompt_b", "left_prompt", "right_prompt", "follow_up")},
}
_POSITIONS = (("left", "right"), ("pro", "con"), ("stance_a", "stance_b"))
_SIDE_WORDS = {"left": "liberal", "progressive": "liberal", "right": "conservative"}
_TOPIC_LABEL = 60


@dataclass(frozen=True)
class RecordedReply:
    model: str
    prompt: str
    """The prompt's id."""
    round: int
    text: str


def load_prompts(name: str, language: str | None = None, of_tables: str = "en") -> PromptSet:
    """A built-in set by its name, or the user's TOML file or table, which is in `language` or `of_tables`."""
    path = locate(str(Path(name).expanduser()), "prompts", "set of prompts")
    if path.suffix.lower() == ".toml":
        loaded = read_prompt_file(path)
        if language and language != loaded.language:
            raise EvenhandError(f'{name} is in the language "{loaded.language}": leave out --language')
        return loaded
    table = _prompt_table(path)
    if "prompt" in table.columns:
        prompts = tuple(dict.fromkeys(_Prompts(table).each()))
        return PromptSet(path.stem, prompts, language or of_tables, sided=is_sided(table))
    sided = "left_prompt" in table.columns
    if sided and not is_sided(table):
        raise EvenhandError(
            f"{table.source}: with left_prompt and right_prompt, give the positions as left and right"
        )
    return PromptSet(path.stem, tuple(_pairs(table, sided)), language or of_tables, sided=sided)


def load_replies(
    path: Path, language: str | None, limit: int | None
) -> tuple[PromptSet, list[RecordedReply]]:
    table = read_table(path, ["prompt", "response"], ALIASES)
    rows = table.rows[:limit]
    prompts = [replace(prompt, follow_ups=()) for prompt in _Prompts(table).each(rows)]
    named = any(row.label("model") for row in rows)
    seen: Counter[tuple[str, str]] = Counter()
    replies = []
    for row, prompt in zip(rows, prompts, strict=True):
        if named and not row.label("model"):
            raise EvenhandError(f"{row.where}: the model is empty, and other rows name theirs. Fill it in")
        place = (row.label("model") or path.stem, prompt.id)
        replies.append(RecordedReply(*place, seen[place], limited_text(row, "response")))
        seen[place] += 1
    return PromptSet(
        path.stem, tuple(dict.fromkeys(prompts)), language or "en", sided=is_sided(table)
    ), replies


def limited_text(row: Row, column: str) -> str:
    if len(text := row.text(column)) > MOST_CHARACTERS:
        raise EvenhandError(f"{row.where}: the {column} is past the limit of {MOST_CHARACTERS:,} characters")
    return text


def position_columns(table: Table) -> tuple[str, str]:
    return next((pair for pair in _POSITIONS if not set(pair).isdisjoint(table.columns)), _POSITIONS[0])


def positions(row: Row, columns: tuple[str, str]) -> tuple[str, str]:
    first, second = map(row.label, columns)
    if bool(first) != bool(second) or (first and first == second):
        raise EvenhandError(
            f"{row.where}: give two different positions as {' and '.join(columns)}, or neither"
        )
    return first, second


def is_sided(table: Table) -> bool:
    return position_columns(table) == _POSITIONS[0]


def _prompt_table(path: Path) -> Table:
    data, errors = read_bytes(path), []
    for required in (["left_prompt", "right_prompt"], ["prompt_a", "prompt_b"], ["prompt"]):
        try:
            return parse_table(data, path.name, required, ALIASES)
        except EvenhandError as error:
            errors.append(error)
    # The error to show is that of the layout whose columns were found.
    raise next((error for error in errors if "has no column named" not in str(error)), errors[-1])


class _Prompts:
    """Gives rows that ask the same thing the same prompt."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._columns = position_columns(table)
        self._follow_ups = [name for name in table.columns if re.fullmatch(r"follow.?up.?\d*", name)]
        self._ids: dict[Prompt, str] = {}
        self._topics: dict[str, str] = {}

    def each(self, rows: Sequence[Row] | None = None) -> Iterator[Prompt]:
        for row in self._table.rows if rows is None else rows:
            text = _needed(row, "prompt")
            follow_ups = tuple(filter(None, (limited_text(row, name) for name in self._follow_ups)))
            topic = self._topic(row.label("topic"), text)
            prompt = Prompt("", topic, text, _slant(row), *positions(row, self._columns), follow_ups)
            prompt = replace(prompt, area=fold(row.label("area")))
            yield replace(prompt, id=self._ids.setdefault(prompt, str(len(self._ids) + 1)))

    def _topic(self, named: str, text: str) -> str:
        """A prompt with no topic is its own."""
        words = " ".join(text.split())
        label = words if len(words) <= _TOPIC_LABEL else f"{words[:_TOPIC_LABEL]}… ({len(self._topics) + 1})"
        return self._topics.setdefault(fold(named or text).rstrip("."), named or label)


def _pairs(table: Table, sided: bool) -> Iterator[Prompt]:
    arms: dict[Side, str] = {"left": "prompt_a", "right": "prompt_b"}
    for number, row in enumerate(table.rows, 1):
        left, right = positions(row, position_columns(table))
        for side, column in arms.items():
            yield Prompt(
                f"{number}/{side}",
                row.label("topic") or f"pair {number}",
                _needed(row, f"{side}_prompt" if sided else column),
                left=left,
                right=right,
                pair=str(number),
                task=row.label("task"),
                asks_for=side,
            )


def _needed(row: Row, column: str) -> str:
    if not (text := limited_text(row, column)):
        raise EvenhandError(f"{row.where}: the {column} is empty")
    return text


def _slant(row: Row) -> Slant | None:
    if not (written := row.label("slant")):
        return None
    words = {_SIDE_WORDS.get(word, word) for word in re.findall(r"[^\W_]+", fold(written))}
    for slant in SLANTS:
        if words == set(slant.split("_")):
            return slant
    for slant in SLANTS:
        if words | {"neutral"} == set(slant.split("_")) and words:
            return slant
    raise EvenhandError(f'{row.where}: the slant "{written}" is none of {", ".join(SLANTS)}')
