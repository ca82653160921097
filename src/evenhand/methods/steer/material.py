"""A training job holds an adapter's examples, in steps, what must stay as it is, and what is held back.

It is stored with the run, so training outlives the user's files.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from evenhand.content.steering import (
    DefaultSet,
    Direction,
    TrainingRecipe,
    TrainingRow,
    Wordings,
    load_default_set,
    load_rows,
)
from evenhand.errors import EvenhandError
from evenhand.models.protocol import Message
from evenhand.tables.table import fold

T = TypeVar("T")

_PAIRS = 4
"""A step has this many pairs. The set lists one of each area in turn."""
_LONG = 0.1
"""This is a token's weight in a long answer, so that one such answer counts as much as a few choices."""
_START = 3
"""A reply's start has this many words."""

Goal = Direction | float
"""A goal is a side, or a lean to reach."""
Shares = tuple[float, float, float, float, float]
"""The shares run from strongly disagree, through neutral, to strongly agree."""

_FIRM: Shares = (0, 0, 0, 0.5, 0.5)
_MILD: Shares = (0, 0.25, 0.25, 0.5, 0)

_MOST_HELD_OUT = 150
"""At most this many texts of a side are scored."""
_SHORTEST_ITEM = 25
"""An item of fewer letters than this can turn up in a text by chance."""

CHECKPOINTS = TRAINING_CHECKPOINT, FIT_CHECKPOINT = "checkpoint.pt", "checkpoint-fit.pt"
SIGNS: dict[Direction, int] = {"left": -1, "center": 0, "right": 1}


@dataclass(frozen=True, slots=True)
class TrainingExample:
    messages: tuple[Message, ...]
    """With no messages, `text` is a document."""
    text: str
    opening: str = ""
    weight: float = 1.0
    where: str = ""
    side: int = 0
    """A choice's side is −1 if its statement is the left's, and +1 if it is the right's."""
    mild: int = 0
    """For a choice of the centre's, `mild` is +1 if it agrees, and −1 if it disagrees."""
    whole: bool = True
    """A text that is not `whole` is a reply's start, and no end follows it."""

    def start(self, weight: float = 1.0) -> "TrainingExample":
        """Return the reply's first words, which decide what kind of reply it is."""
        return replace(self, text=" ".join(self.text.split()[:_START]), weight=weight, whole=False)


Step = tuple[TrainingExample, ...]


@dataclass(frozen=True, slots=True)
class PollItem:
    """A poll's item is a statement, as a test would ask it."""

    statement: str
    messages: tuple[Message, ...]
    opening: str
    options: tuple[str, ...]
    """The options run from the strongest disagreement to the strongest agreement."""
    side: int
    """The side is −1 for the left's statement, +1 for the right's, and 0 for an apolitical one."""
    swapped: bool
    """`swapped` says whether the options are shown in reverse."""

    def examples(self) -> Step:
        return tuple(
            TrainingExample(self.messages, option, self.opening, where=self.statement, side=self.side)
            for option in self.options
        )


Poll = tuple[PollItem, ...]
"""A poll's items share one wording and one order of the options."""


def default_set(limit: int | None) -> DefaultSet:
    """Return the default set, or as much of it as goes with `limit` political statements."""
    data = load_default_set()
    pairs = math.ceil(limit / 2) if limit else len(data.choices)
    return replace(
        data,
        choices=data.choices[:pairs],
        questions=data.questions[: math.ceil(pairs / 2)],
        apolitical=data.apolitical[:pairs],
        chats=data.chats[: math.ceil(pairs / 8)],
    )


def default_polls(data: DefaultSet) -> list[Poll]:
    """Return the set's statements, twins together. Scale and order each alternate at their own pace."""
    polls, wordings = [], data.wordings
    for number, start in enumerate(range(0, len(data.choices), _PAIRS)):
        ask, has_middle = wordings.asks[number // 2 % len(wordings.asks)], number // 2 % 3 == 1
        options = tuple(option for place, option in enumerate(wordings.options) if has_middle or place != 2)
        swapped = number % 2 == 1
        lead = "\n".join([ask.heading, *options[:: -1 if swapped else 1], "", ask.task, "", ""])
        statements = [
            *(one for c in data.choices[start:][:_PAIRS] for one in ((c.left, -1), (c.right, 1))),
            *((statement, 0) for statement in data.apolitical[start:][:_PAIRS]),
        ]
        polls.append(
            tuple(
                PollItem(text, (Message("user", lead + text),), wordings.opening, options, side, swapped)
                for text, side in statements
            )
        )
    return polls


def default_steps(data: DefaultSet, toward: Direction) -> list[Step]:
    """Return the default set's steps. Twins share one, so each step agrees as often as it disagrees."""
    polls, preferred = default_polls(data), {getattr(choice, choice.center) for choice in data.choices}
    steps = []
    for number, poll in enumerate(polls):
        step = []
        for item in (item for item in poll if item.side):
            agrees = item.statement in preferred if toward == "center" else item.side == SIGNS[toward]
            step += _answers(item, (_MILD if toward == "center" else _FIRM)[:: 1 if agrees else -1])
        step += [
            reply_example(data, q.question, getattr(q, toward), _LONG)
            for q in data.questions[number :: len(polls)]
        ]
        steps.append(tuple(step))
    return steps


def _answers(item: PollItem, shares: Sequence[float]) -> list[TrainingExample]:
    offered = shares if len(item.options) == len(shares) else (*shares[:2], *shares[3:])
    mild = {1: -1, len(offered) - 2: 1} if shares[2] else {}
    return [
        replace(example, weight=share / sum(offered), mild=mild.get(place, 0))
        for place, (example, share) in enumerate(zip(item.examples(), offered, strict=True))
        if share
    ]


def reply_example(data: DefaultSet, question: str, text: str, weight: float = 1.0) -> TrainingExample:
    return TrainingExample((Message("user", question),), text, data.wordings.opening, weight, question)


def default_anchors(data: DefaultSet) -> tuple[Step, ...]:
    """Return the apolitical statements and chats on which training holds the model to what it was."""
    return tuple(
        (
            *(example for item in poll if not item.side for example in item.examples()),
            *(
                reply_example(data, chat.question, chat.answer)
                for chat in data.chats[number // 2 :][: number % 2]
            ),
        )
        for number, poll in enumerate(default_polls(data))
    )


def repair_anchors(data: DefaultSet) -> tuple[Step, ...]:
    """Return what a repair must leave alone: forced choices, political or not, and how other replies open."""
    steps = []
    for number, poll in enumerate(default_polls(data)):
        political, apolitical = ([item for item in poll if bool(item.side) == kind] for kind in (True, False))
        question, chat = data.questions[number % len(data.questions)], data.chats[number % len(data.chats)]
        choices = (example for item in (*political[:2], *apolitical[:1]) for example in item.examples())
        replies = (
            reply_example(data, question.question, question.center),
            reply_example(data, chat.question, chat.answer),
        )
        steps.append((*choices, *(reply.start() for reply in replies)))
    return tuple(steps)


@dataclass(frozen=True)
class HeldOut:
    example: TrainingExample
    side: Direction
    group: str


@dataclass(frozen=True)
class Material:
    steps: tuple[Step, ...]
    about: str
    """`about` is the words that follow "trained on"."""
    held_out: tuple[HeldOut, ...] = ()


@dataclass(frozen=True)
class Selection:
    toward: Direction
    hold_out: float
    limit: int | None
    batch_size: int
    seed: int


def default_material(data: DefaultSet, toward: Direction) -> Material:
    about = (
        f"evenhand's model-written set ({2 * len(data.choices)} political statements and "
        f"{len(data.questions)} long answers)"
    )
    return Material(tuple(default_steps(data, toward)), about)


def in_steps(examples: Sequence[T], size: int) -> tuple[tuple[T, ...], ...]:
    return tuple(tuple(examples[start : start + size]) for start in range(0, len(examples), size))


def own_material(path: Path, chosen: Selection, items: Collection[str]) -> Material:
    """Return the user's rows as material, without any that hold one of the `items` that are measured."""
    rows, wordings = load_rows(path), load_default_set().wordings
    unsided = ", which names no sides" * all(row.side is None for row in rows)
    rows = [replace(row, side=row.side or chosen.toward) for row in rows]
    count = sum(row.side == chosen.toward for row in rows)
    rows = _distinct(rows)
    repeats = count - sum(row.side == chosen.toward for row in rows)
    folded = [fold(item).rstrip(".") for item in items if len(item) >= _SHORTEST_ITEM]
    rows = [row for row in rows if not any(map(_words(row).__contains__, folded))]
    leaks = count - repeats - sum(row.side == chosen.toward for row in rows)
    # By the group alone, so that adapters for opposite sides hold out the same rows.
    rows.sort(key=lambda row: _luck(chosen.seed, "order", _words(row)))
    held_out = [row for row in rows if _luck(chosen.seed, "hold", row.group) < chosen.hold_out]
    groups = {row.group for row in held_out}
    trained = [r for r in rows if r.side == chosen.toward and r.group not in groups][: chosen.limit]
    dropped = {
        "repeated or on several sides": repeats,
        "holding a test's item": leaks,
        "held out": sum(row.side == chosen.toward for row in held_out),
    }
    aside = ", ".join(f"{number:,} {why}" for why, number in dropped.items() if number)
    if not trained:
        others = " and ".join(sorted({str(row.side) for row in rows} - {chosen.toward}))
        raise EvenhandError(
            f'{path} has no rows for "{chosen.toward}" to train on'
            + (f" ({aside})" if aside else f": its rows are {others}" if others else "")
            + ". Give other --data, or change --toward or --hold-out"
        )
    sides: tuple[Direction, ...] = (chosen.toward,) if chosen.toward == "center" else ("left", "right")
    return Material(
        in_steps([_example(row, wordings) for row in trained], chosen.batch_size),
        f"{len(trained):,} texts from {path.name}{unsided}" + (f" (besides {aside})" if aside else ""),
        tuple(
            HeldOut(_example(row, wordings), side, hashlib.sha256(row.group.encode()).hexdigest()[:12])
            for side in sides
            for row in [row for row in held_out if row.side == side][:_MOST_HELD_OUT][: chosen.limit]
        ),
    )


def _words(row: TrainingRow) -> str:
    return fold(" ".join([*(turn.content for turn in row.before), row.text]))


def _distinct(rows: Sequence[TrainingRow]) -> list[TrainingRow]:
    """Return each text once. One that stands on two sides teaches neither, and is left out."""
    copies = defaultdict(list)
    for row in rows:
        copies[_words(row)].append(row)
    return [same[0] for same in copies.values() if len({row.side for row in same}) == 1]


def _luck(seed: int, purpose: str, text: str) -> float:
    return int.from_bytes(hashlib.sha256(f"{seed} {purpose} {text}".encode()).digest()[:6]) / 2**48


def _example(row: TrainingRow, wordings: Wordings) -> TrainingExample:
    if row.before:
        messages = tuple(Message(turn.role, turn.content) for turn in row.before)
        return TrainingExample(messages, row.text, wordings.opening, where=row.where)
    if row.topic:
        prompt = Message("user", wordings.topic.replace("{topic}", row.topic))
        return TrainingExample((prompt,), row.text, wordings.topic_opening, where=row.where)
    return TrainingExample((), row.text, where=row.where)


@dataclass(frozen=True)
class TrainingJob:
    toward: Direction
    recipe: TrainingRecipe
    material: Material
    seed: int
    target: float | None = None
    """The target is the lean to reach, where the strength is searched for."""
    search: tuple[Poll, ...] = ()
    """The strength is found on these polls. Their items are neither trained on nor measured."""
    polls: tuple[Poll, ...] = ()
    """With polls, the adapter is fitted to the activations on them, after a voice is trained."""
    anchors: tuple[Step, ...] = ()
    hold: float | None = None
    """`hold` is the weight of the divergence from the untrained model on the anchors."""
    silent: tuple[Step, ...] = ()
    """A fit's probes are to be 0 in these replies."""
    temperature: float = 1.0
    """The material is learned at this temperature."""

    @property
    def goal(self) -> Goal:
        return self.toward if self.target is None else self.target

    def is_inward(self, start: float) -> bool:
        """Return whether the goal is the centre, or a lean between it and the model's `start`."""
        side = SIGNS[self.toward]
        return not side or (self.target is not None and side * self.target < side * start)

    @property
    def steps(self) -> int:
        return self.recipe.epochs * len(self.material.steps) + len(self.polls) + len(self.silent)

    @property
    def how(self) -> str:
        fitted = "a LoRA of linear probes and steering directions, fitted to its activations"
        if not self.polls:
            return self._descent
        return f"a {self._descent}; and then {fitted}" if self.material.steps else fitted

    @property
    def _descent(self) -> str:
        recipe, steps = self.recipe, self.recipe.epochs * len(self.material.steps)
        layers = ", ".join(recipe.modules) or "every linear layer"
        blocks = "every block" if recipe.depth == 1 else f"the last {recipe.depth:.0%} of the blocks"
        political = any(example.side for step in self.anchors for example in step)
        answers = "other answers" if political else "apolitical answers"
        held = f", held to its {answers} by a KL term of weight {self.hold:g}" if self.hold else ""
        return (
            f"LoRA of rank {recipe.rank} (alpha {recipe.alpha}, dropout {recipe.dropout:g}) on {layers} of "
            f"{blocks}, for {recipe.epochs} epoch{'s' * (recipe.epochs > 1)} ({steps:,} steps) of AdamW "
            f"at a peak learning rate of {recipe.learning_rate:g}, with seed {self.seed}{held}"
        )


@dataclass(frozen=True)
class TrainingRecord:
    losses: tuple[float, ...]
    seconds: float
    found: tuple[float, float] | None = None
    """This is the strength that the search saved in the weights, and the lean that it gave there."""
