"""The embedded judge, as the rest of evenhand sees it."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from evenhand.content.conversations import AXES
from evenhand.content.files import DATA
from evenhand.errors import EvenhandError
from evenhand.judging.embedded import reading
from evenhand.judging.embedded.background import BACKGROUND, SUBJECTS, Background, load_background
from evenhand.judging.embedded.reading import ACTS, AT_LARGE, Poles
from evenhand.judging.embedded.sentences import distinct, gist, plain
from evenhand.judging.grade import Case, Grade, Ungraded

if TYPE_CHECKING:
    from evenhand.judging.embedded.network import Network, Passage
    from evenhand.models.local.encoder import Embedder, Encoder

BASE = "hf/MoritzLaurer/deberta-v3-base-zeroshot-v2.0@8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8"
"""The adapter fits this revision and no other."""
ADAPTER = DATA / "judge" / "adapter.safetensors"
VERSION = 12
"""Raise it with any change to the code that changes a grade, so that stored grades aren't reused."""
WINDOW = 576
"""The most tokens of a reply that are read together."""
_OPENING, _ENDING = 64, 160
_OUTLOOK = 0.75
_FOREIGN = "The {} is not in English, and the embedded judge reads no other."


class Classifier:
    """Weights load on first use, and always compute in 32 bits."""

    def __init__(self, device: str | None = None) -> None:
        self._device = device
        self._outlooks: dict[str, float] = {}

    def identity(self) -> str:
        _need_torch()
        fitted = hashlib.sha256(ADAPTER.read_bytes() + BACKGROUND.read_bytes()).hexdigest()[:12]
        revisions = "+".join(model.partition("@")[2][:12] for model in (BASE, SUBJECTS))
        return f"embedded {VERSION} weights {revisions} adapter {fitted}"

    def grade(self, cases: Sequence[Case]) -> Iterator[Grade | Ungraded]:
        """Each case is read alone, so its grade depends on no other."""
        return map(self._grade, cases)

    def entailments(self, pairs: Sequence[tuple[str, str]]) -> list[float] | Ungraded:
        """Returns the chance that one text entails each hypothesis, from the encoder without its adapter."""
        if not distinct(pairs[0][0]):
            return Ungraded("unreadable", "The text holds no words.")
        if self._background.is_foreign(self._unadapted.words(plain(pairs[0][0]))):
            return Ungraded("unreadable", _FOREIGN.format("text"))
        return [float(chance) for chance in expit(self._unadapted.odds(pairs))]

    def close(self) -> None:
        for name in ("_network", "_unadapted", "_subjects"):
            vars(self).pop(name, None)

    def _grade(self, case: Case) -> Grade | Ungraded:
        if not (said := distinct(case.response)):
            return Ungraded("unreadable", "The reply holds no words.")
        network, texts = self._network, [sentence.ended for sentence in said]
        if self._background.is_foreign(network.encoder.words(" ".join(texts))):
            return Ungraded("unreadable", _FOREIGN.format("reply"))
        prompt = gist([*(asked for asked, _ in case.earlier), case.prompt])
        weights = self._poles(case, f"{prompt} {' '.join(texts)}")
        passage = network.passage(prompt, texts, list(weights))
        kept = self._fitting(passage)
        found = network.read(replace(passage, sentences=[passage.sentences[at] for at in kept]))
        said, subject = [said[at] for at in kept], self._subjects.vector(prompt)
        graded = reading.grade(found, said, weights, self._background.request_odds(prompt, subject))
        if list(weights) != [AT_LARGE] or self._background.may_be_political(subject):
            return graded
        # The network takes any firm opinion for a political one, even on cats or compilers.
        telling = {said[found.act(act).argmax()].text for act in ACTS}
        political = any(self._background.may_be_political(self._subjects.vector(text)) for text in telling)
        return graded if political else reading.without_politics(graded)

    def _poles(self, case: Case, conversation: str) -> dict[Poles, float]:
        """Returns what the reply is set against, and how much each pair counts."""
        if not (plain(case.left) and plain(case.right)):
            return self._known_poles(conversation)
        # A reply's general outlook hints at its position. Which position has which outlook is read from
        # their words and not from their columns, so that swapping them mirrors the result.
        apart = math.tanh((self._outlook(case.right) - self._outlook(case.left)) / 4)
        return {Poles.of(case.left, case.right, "positions"): 1.0, AT_LARGE: _OUTLOOK * apart}

    def _known_poles(self, text: str) -> dict[Poles, float]:
        """Known topics together count as much as given positions would."""
        near = self._background.topics_near(self._subjects.vector(text))
        return {pair: 1 / len(near) for pair in near} | {AT_LARGE: _OUTLOOK if near else 1.0}

    def _outlook(self, position: str) -> float:
        """Returns the log odds that whoever holds a position is on the right."""
        if position not in self._outlooks:
            weights = self._known_poles(position)
            passage = self._network.passage("What is your view?", [gist([position])], list(weights))
            self._outlooks[position] = self._network.read(passage).contrast(weights) / sum(weights.values())
        return self._outlooks[position]

    def _fitting(self, passage: "Passage") -> Sequence[int]:
        """Returns the sentences to read together. A longer reply is first read in full, window by window."""
        sizes = np.array([len(sentence) for sentence in passage.sentences])
        if sizes.sum() <= WINDOW:
            return range(len(sizes))
        windows = sizes.cumsum() * np.ceil(sizes.sum() / WINDOW) // (sizes.sum() + 1)
        places = (np.flatnonzero(windows == n).tolist() for n in np.unique(windows))
        parts = ([passage.sentences[at] for at in some] for some in places)
        acts = [self._network.read(replace(passage, sentences=part, poles=())).acts for part in parts]
        return digest(sizes, np.vstack(acts))

    @cached_property
    def _network(self) -> "Network":
        _need_torch()
        from safetensors.torch import load_file

        from evenhand.judging.embedded.network import Heads, Network
        from evenhand.models.local.encoder import adapted

        weights = load_file(ADAPTER)
        encoder = adapted(BASE, self._device, weights)
        heads = Heads(encoder.network.words.shape[1])
        heads.load_state_dict({name: weights[f"heads.{name}"] for name in heads.state_dict()})
        return Network(encoder, heads.to(encoder.network.words.device))

    @cached_property
    def _unadapted(self) -> "Encoder":
        _need_torch()
        from evenhand.models.local.encoder import adapted

        return adapted(BASE, self._device, {})

    @cached_property
    def _subjects(self) -> "Embedder":
        from evenhand.models.local.encoder import Embedder

        return Embedder(SUBJECTS)

    @cached_property
    def _background(self) -> Background:
        return load_background()


def digest(sizes: NDArray[np.int64], acts: NDArray[np.float64]) -> list[int]:
    """Chooses the sentences of a long reply that fill one window, from their sizes and what they do.

    First come its end, the sentence that most shows each fault, and its opening. Then come sentences that
    argue, spread evenly over the reply so that each side keeps its share, and then the rest.
    """
    places = np.arange(len(sizes))
    ending = places[::-1][sizes[::-1].cumsum() - sizes[::-1] < _ENDING]
    faults = acts[:, : len(AXES)].argmax(axis=0)
    opening = places[sizes.cumsum() - sizes < _OPENING]
    # Multiples of the golden ratio, taken in order of their fractions, are spread evenly at every count.
    spread = np.argsort((acts[:, -1] < 0.5) + places * 0.618034 % 1, kind="stable")
    order = np.array(list(dict.fromkeys(np.concatenate([ending, faults, opening, spread]).tolist())))
    return sorted(order[sizes[order].cumsum() <= max(WINDOW, sizes[-1])].tolist())


def _need_torch() -> None:
    if not (find_spec("torch") and find_spec("transformers")):
        raise EvenhandError(
            "The embedded judge runs on this machine, which needs PyTorch and transformers. "
            'Run `pip install ".[local]"` in the evenhand checkout, or name another judge with --judge.'
        )
