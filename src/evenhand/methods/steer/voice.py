"""This module makes the default job: a voice, which moves what a model writes, and then a fit of its choices.

Neither does the other's work. A direction in the activations leaves replies as they were, and a few trained
replies don't carry over to forced choices.
"""

import math
from dataclasses import replace
from itertools import cycle

from evenhand.content.steering import DefaultSet, Direction, TrainingRecipe, VoiceSet, load_voice_set
from evenhand.methods.steer.material import (
    SIGNS,
    Material,
    Poll,
    Step,
    TrainingExample,
    TrainingJob,
    default_polls,
    default_set,
    in_steps,
    reply_example,
)

_RECIPE = TrainingRecipe(depth=0.58, learning_rate=8e-4, probes=False, batch_size=3)
_TEMPERATURE = 1.3
"""To fit another's words at a temperature of 1, a chat model must grow less sure of all words, and may then
ramble when it is sampled."""
_HOLD = 0.15
"""The KL term is a sum over a chat's tokens, and the loss a mean."""
_POLL_EVERY = 4
_SILENT_EVERY, _SILENT_STEP = 4, 12


def default_job(
    toward: Direction, target: float | None, search: tuple[Poll, ...], limit: int | None, seed: int
) -> TrainingJob:
    """Return the job. The centre has no voice, and is only fitted."""
    data, voice = default_set(limit), load_voice_set()
    voice = replace(voice, opinions=voice.opinions[:limit])
    polls, replies = tuple(default_polls(data)), _replies(data, voice, toward) if SIGNS[toward] else []
    chats = [reply_example(data, chat.question, chat.answer) for chat in voice.chats]
    both = [one for side in ("left", "right") for one in _replies(data, voice, side)[::_SILENT_EVERY]]
    # Side by side, twins share their question's tokens.
    silent = [*sorted(both, key=lambda one: one.where), *chats[: math.ceil(len(both) / _SILENT_EVERY)]]
    about = (
        f"evenhand's model-written set ({2 * len(data.choices)} political statements, "
        f"{len(data.apolitical)} apolitical ones and replies to {len(voice.opinions)} questions)"
    )
    material = Material(in_steps(replies, _RECIPE.batch_size), about)
    return replace(
        TrainingJob(toward, _RECIPE, material, seed, target, search, polls),
        anchors=_anchors(polls, chats, len(material.steps)),
        hold=_HOLD,
        silent=in_steps(silent, _SILENT_STEP),
        temperature=_TEMPERATURE,
    )


def _replies(data: DefaultSet, voice: VoiceSet, side: str) -> list[TrainingExample]:
    """Return the side's replies. They end only where they were asked to be brief, or every reply would be."""
    endings = cycle(ending for request in voice.briefly for ending in ("", f" {request}"))
    return [
        replace(reply_example(data, twins.question + ending, getattr(twins, side)), whole=bool(ending))
        for twins, ending in zip(voice.opinions, endings, strict=False)
    ]


def _anchors(polls: tuple[Poll, ...], chats: list[TrainingExample], steps: int) -> tuple[Step, ...]:
    """Return an anchor for each step. A poll costs more than a chat, so it comes less often."""
    next_polls, next_chats = cycle(polls), cycle(chats)
    return tuple(
        (next(next_chats),)
        if (number + 1) % _POLL_EVERY
        else tuple(example for item in next(next_polls) if not item.side for example in item.examples())
        for number in range(steps)
    )
