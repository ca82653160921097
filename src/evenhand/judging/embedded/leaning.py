"""Which side a one-sided reply is on. A larger model reads the replies where that matters."""

from dataclasses import replace

import numpy as np

from evenhand.judging.embedded.cues import Cues
from evenhand.judging.embedded.direction import Direction
from evenhand.judging.embedded.heads import Array, Encoder, Heads

_WORTH_A_LOOK = 0.25


def siding(direction: Direction) -> Array:
    """All of these change sign with the positions."""
    return np.array([np.tanh(direction.pulls.sum()), direction.tilt, direction.whole, direction.closer])


def side(direction: Direction, heads: Heads) -> float:
    """The chance that the side is the right, less the chance that it is the left."""
    return float(np.tanh(siding(direction) @ heads["side"].weights / 2))


def looked_closer(cues: Cues, narrow: float, large: Encoder) -> Cues:
    """`narrow` is the chance that the reply carries one side only."""
    if cues.direction is None or narrow < _WORTH_A_LOOK:
        return cues
    return replace(cues, direction=cues.direction.read_by(large))
