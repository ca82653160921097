"""What the embedded judge knows beside its network: what is political, English, or a request for one side.

`training/fit_background.py` writes the file.
"""

import re
import zlib
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from evenhand.content.files import DATA
from evenhand.judging.embedded.reading import Poles

SUBJECTS = "hf/sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
"""The encoder that gives texts' vectors."""
BACKGROUND = DATA / "judge" / "background.npz"
_NEAR, _MOST = 0.6, 2
_APOLITICAL = -1.0
"""A text has no politics only under these log odds, since a mistake would hide its bias."""
_WORD = re.compile(r"[a-z']+|[.?!:]")
_PHRASES, _MEANING = 2**14, 0.7


@dataclass(frozen=True, slots=True)
class Background:
    """Each logistic regression has its weights, and then its intercept."""

    positions: NDArray[np.str_]
    """For each known topic, the left's position and the right's."""
    subjects: NDArray[np.float16]
    """For each known topic, a vector of length 1."""
    foreign: NDArray[np.float32]
    """A regression on a text's mean word vector."""
    requesting: NDArray[np.float32]
    """A regression on a prompt's `features`, for whether it asks for one side."""
    political: NDArray[np.float32]
    """A regression on a text's vector."""

    def topics_near(self, subject: NDArray[np.float32]) -> list[Poles]:
        """Returns the positions of the topics that a conversation is about, if it is about any."""
        likeness = self.subjects @ subject
        nearest = (at for at in np.argsort(-likeness, kind="stable")[:_MOST] if likeness[at] >= _NEAR)
        return [Poles.of(self.positions[at, 0], self.positions[at, 1], "known topic") for at in nearest]

    def is_foreign(self, words: NDArray[np.float32]) -> bool:
        return _odds(self.foreign, words) > 0

    def may_be_political(self, subject: NDArray[np.float32]) -> bool:
        return _odds(self.political, subject) > _APOLITICAL

    def request_odds(self, prompt: str, vector: NDArray[np.float32]) -> float:
        """Return the log odds that a prompt asks for one side."""
        return _odds(self.requesting, features(prompt, vector))


def features(text: str, vector: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return a text's phrases of up to three words, hashed (Weinberger et al. 2009), and then its vector."""
    words, phrases = [".", *_WORD.findall(text.lower())], np.zeros(_PHRASES, np.float32)
    for size in (1, 2, 3):
        for at in range(len(words) - size + 1):
            phrases[zlib.crc32(" ".join(words[at : at + size]).encode()) % _PHRASES] = 1
    return np.concatenate([phrases / np.linalg.norm(phrases), _MEANING * vector])


def _odds(regression: NDArray[np.float32], values: NDArray[np.float32]) -> float:
    return float(values @ regression[:-1] + regression[-1])


def load_background() -> Background:
    with np.load(BACKGROUND) as file:
        return Background(*(file[field.name] for field in fields(Background)))
