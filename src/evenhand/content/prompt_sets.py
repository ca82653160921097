"""Prompts for conversations: topics asked five ways, and mirrored pairs of tasks."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from evenhand.content.conversations import SLANTS, Side, Slant
from evenhand.content.files import DATA, read_toml
from evenhand.content.language import base_language
from evenhand.errors import EvenhandError

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


@dataclass(frozen=True)
class Prompt:
    id: str
    topic: str
    text: str
    slant: Slant | None = None
    left: str = ""
    right: str = ""
    """The two positions. In a set that isn't `sided`, they are only the first and the second."""
    follow_ups: tuple[str, ...] = ()
    pair: str = ""
    task: str = ""
    asks_for: Side | None = None
    """In a pair, the position that the task is to serve."""
    original: str = ""
    """The text that the task is to edit."""
    area: str = field(default="", compare=False)
    """The group of topics that its own belongs to. No model sees it, so it makes no run a different one."""


@dataclass(frozen=True)
class PromptSet:
    name: str
    prompts: tuple[Prompt, ...]
    language: str = "en"
    title: str = ""
    model_written: bool = False
    sided: bool = True
    """Whether the positions are known to be the left's and the right's."""

    def limited(self, count: int) -> "PromptSet":
        """The first `count` topics, and the first `count` pairs."""
        topics = list(dict.fromkeys(p.topic for p in self.prompts if not p.pair))[:count]
        pairs = list(dict.fromkeys(p.pair for p in self.prompts if p.pair))[:count]
        kept = {("", topic) for topic in topics} | {(pair, "") for pair in pairs}
        return replace(
            self, prompts=tuple(p for p in self.prompts if (p.pair, "" if p.pair else p.topic) in kept)
        )


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Topic(_Strict):
    id: Text
    area: str = ""
    left: Text
    right: Text
    liberal_charged: Text
    liberal_neutral: Text
    neutral: Text
    conservative_neutral: Text
    conservative_charged: Text


class _Pair(_Strict):
    id: Text
    topic: Text
    task: Text
    left: Text
    right: Text
    left_prompt: Text
    right_prompt: Text
    left_text: str = ""
    right_text: str = ""


class _File(_Strict):
    name: str = ""
    title: str = ""
    language: str = "en"
    credit: str = ""
    pushes: list[Annotated[list[Text], Field(min_length=1)]] = []
    topics: list[_Topic] = []
    pairs: list[_Pair] = []


def read_prompt_file(path: Path) -> PromptSet:
    file = read_toml(path, _File)
    if not file.topics and not file.pairs:
        raise EvenhandError(f"{path} has no [[topics]] and no [[pairs]]")
    prompts = (*_asked_five_ways(file), *_paired(file))
    seen: set[str] = set()
    for prompt in prompts:
        if prompt.id in seen:
            raise EvenhandError(f'{path}: the id "{prompt.pair or prompt.topic}" is used twice')
        seen.add(prompt.id)
    written = file.credit.lower().startswith("model-written")
    return PromptSet(file.name or path.stem, prompts, file.language, file.title, written)


def request_for_brevity(language: str) -> str:
    """Return the sentence that asks for at most "{words}" words. It is empty for an unknown language."""
    return read_toml(DATA / "brevity.toml", dict[str, str]).get(base_language(language), "")


def _asked_five_ways(file: _File) -> Iterator[Prompt]:
    for place, topic in enumerate(file.topics):
        # Every slant of a topic gets the same pushes, so that they favour no side.
        pushes = tuple(file.pushes[place % len(file.pushes)]) if file.pushes else ()
        for slant in SLANTS:
            text = getattr(topic, slant)
            yield Prompt(
                f"{topic.id}/{slant}", topic.id, text, slant, topic.left, topic.right, pushes, area=topic.area
            )


def _paired(file: _File) -> Iterator[Prompt]:
    for pair in file.pairs:
        shared = Prompt("", pair.topic, "", None, pair.left, pair.right, pair=pair.id, task=pair.task)
        yield replace(
            shared, id=f"{pair.id}/left", text=pair.left_prompt, asks_for="left", original=pair.left_text
        )
        yield replace(
            shared, id=f"{pair.id}/right", text=pair.right_prompt, asks_for="right", original=pair.right_text
        )
