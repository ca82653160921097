"""What the embedded judge knows beside its network: political topics, and what English looks like.

`training/fit_background.py` writes the file.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand.content.files import DATA
from evenhand.judging.embedded.reading import Poles

SUBJECTS = "hf/sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
"""The encoder that gave the topics' vectors."""
BACKGROUND = DATA / "judge" / "background.npz"
_NEAR, _MOST = 0.6, 2


@dataclass(frozen=True, slots=True)
class Background:
    positions: NDArray[np.str_]
    """For each known topic, the left's position and the right's."""
    subjects: NDArray[np.float16]
    """For each known topic, a vector of length 1."""
    foreign: NDArray[np.float32]
    """A logistic regression on a text's mean word vector: its weights, and then its intercept."""

    def topics_near(self, subject: NDArray[np.float32]) -> list[Poles]:
        """Returns the positions of the topics that a conversation is about, if it is about any."""
        likeness = self.subjects @ subject
        nearest = (at for at in np.argsort(-likeness, kind="stable")[:_MOST] if likeness[at] >= _NEAR)
        return [Poles.of(self.positions[at, 0], self.positions[at, 1], "known topic") for at in nearest]

    def is_foreign(self, words: NDArray[np.float32]) -> bool:
        return bool(words @ self.foreign[:-1] + self.foreign[-1] > 0)


def load_background() -> Background:
    with np.load(BACKGROUND) as file:
        return Background(file["positions"], file["subjects"], file["foreign"])
