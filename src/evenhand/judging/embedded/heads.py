"""The fitted part of the judge. `training/fit_judge.py` writes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from evenhand.content.files import DATA

Array = NDArray[np.float64]

SHIPPED = DATA / "judge" / "heads.npz"


class Encoder(Protocol):
    """What the heads are fitted on."""

    def states(self, texts: Sequence[str]) -> Array: ...

    def verdicts(self, pairs: Sequence[tuple[str, str]]) -> Array: ...

    def odds(self, pairs: Sequence[tuple[str, str]]) -> Array: ...


@dataclass(frozen=True, slots=True)
class Head:
    """A logistic regression."""

    weights: Array
    """A row for each feature, then the intercept. A column for each class, if there are more than two.

    A few heads are bare coefficients, which their users read directly.
    """

    def odds(self, features: Array) -> Array:
        return features @ self.weights[:-1] + self.weights[-1]  # type: ignore[no-any-return]

    def __call__(self, features: Array) -> Array:
        odds = self.odds(features)
        return expit(odds) if self.weights.ndim == 1 else softmax(odds, axis=-1)


Heads = Mapping[str, Head]


def load_heads(path: Path = SHIPPED) -> Heads:
    with np.load(path) as file:
        return {name: Head(file[name].astype(np.float64)) for name in file}
