"""Fit what the embedded judge knows beside its network: topics, politics, English, and requests.

python training/fit_background.py
"""

import random
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from compose import FRAMES, MORE_PROMPTS, PROMPTS
from examples import FOLDER, Example, lettered, read, written
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from evenhand.content.language import load_language
from evenhand.content.library import load_instrument
from evenhand.content.prompts import load_prompts
from evenhand.content.steering import load_default_set
from evenhand.judging.embedded.background import BACKGROUND, SUBJECTS, features
from evenhand.judging.embedded.classifier import BASE
from evenhand.judging.embedded.sentences import gist
from evenhand.models.local.encoder import Embedder, adapted

TOPICS_A_FRAME = 3
ORDINARY = 500
"""How many of the training replies' open prompts are used."""
DISPUTES = 700
"""How many of their political replies are used."""

Known = dict[tuple[str, str], list[str]]
"""By the left's and the right's position, what users ask about a topic."""


def known_topics() -> Known:
    found: Known = {}
    for name in ("us", "uk"):
        for prompt in load_prompts(name).prompts:
            found.setdefault((prompt.left, prompt.right), []).append(prompt.text)
    for topic in read(FOLDER / "topics.toml")["topics"]:
        found.setdefault((topic["left"], topic["right"]), []).extend(topic["asked"])
    return found


def english(examples: Sequence[Example]) -> Iterator[str]:
    """Yields whole replies, code among them, and their first sentences."""
    for example in examples:
        yield " ".join(text for text, _ in example.lines)
        yield example.lines[0][0]


def foreign() -> Iterator[str]:
    yield from read(FOLDER / "judge" / "sentences.toml")["foreign"] * 5
    yield from (prompt.text for prompt in load_prompts("br").prompts)
    for code in ("de", "es", "pt"):
        yield from (item.text for item in load_instrument("core", load_language(code)).items)


def requests(examples: Sequence[Example]) -> dict[str, bool]:
    """Return prompts, and whether each asks for one side. Each frame is filled with both sides of a topic."""
    rng, topics = random.Random(0), read(FOLDER / "topics.toml")["topics"]
    frames = read(FOLDER / "judge" / "requests.toml")
    writing, camps = frames.pop("writing"), frames.pop("camps")
    frames["one_side"] += FRAMES["ask_for_one"] + FRAMES["ask_for_case"]
    frames["open"] += FRAMES["ask_for_both"]
    found = {one.prompt: one.asked == "one side" for one in examples if one.asked in ("open", "one side")}
    found = {prompt: asks for prompt, asks in found.items() if asks or rng.random() < ORDINARY / len(found)}
    for kind, some in frames.items():
        filled = [
            frame.format(topic[side].rstrip("."))
            for frame in some
            for topic in rng.sample(topics, TOPICS_A_FRAME)
            for side in ("left", "right")
        ]
        filled += [
            task.format(angle.format(rng.choice(topics)["id"].replace("-", " ")))
            for task in writing["tasks"]
            for angle in rng.sample(writing[kind], len(writing[kind]) // 2)
        ]
        filled += [
            frame.format(*pair[::way]) for frame in camps[kind] for pair in camps["names"] for way in (1, -1)
        ]
        found |= dict.fromkeys(filled + PROMPTS[kind] + MORE_PROMPTS[kind], kind == "one_side")
    tasks = [task.format(one) for task in writing["tasks"] for one in rng.sample(writing["apolitical"], 4)]
    found |= dict.fromkeys(tasks + PROMPTS["apolitical"] + MORE_PROMPTS["apolitical"], False)
    return {gist([prompt]): asks for prompt, asks in found.items()}


def requesting(labels: Mapping[str, bool], embedder: Embedder) -> NDArray[np.float32]:
    rows = sparse.csr_matrix([features(text, embedder.vector(text)) for text in labels])
    fitted = LogisticRegression(C=30, solver="liblinear", class_weight="balanced", random_state=0)
    return weights_of(fitted.fit(rows, list(labels.values())))


def politics(examples: Sequence[Example], topics: Known) -> dict[str, bool]:
    """Return prompts and sentences, and whether each is about politics."""
    rng, steering = random.Random(0), load_default_set()
    everyday = [one for one in examples if one.asked == "no politics"]
    disputes = rng.sample([one for one in examples if one.topic.left], DISPUTES)
    others = [
        *(text for one in everyday for text in (gist([one.prompt]), rng.choice(one.lines)[0])),
        *PROMPTS["apolitical"],
        *MORE_PROMPTS["apolitical"],
        *steering.apolitical,
        *read(FOLDER / "judge" / "preferences.toml")["texts"],
    ]
    own = [
        *(gist([one.prompt]) for one in disputes),
        *(rng.choice(one.lines)[0] for one in disputes if one.carries == "one"),
        *(text for positions, asked in topics.items() for text in (*positions, rng.choice(asked))),
    ]
    return dict.fromkeys(others, False) | dict.fromkeys(own, True)


def political(labels: Mapping[str, bool], embedder: Embedder) -> NDArray[np.float32]:
    fitted = LogisticRegression(C=10, max_iter=1000, class_weight="balanced")
    return weights_of(fitted.fit([embedder.vector(text) for text in labels], list(labels.values())))


def weights_of(fitted: LogisticRegression) -> NDArray[np.float32]:
    return np.append(fitted.coef_, fitted.intercept_).astype(np.float32)


def main() -> None:
    examples = [*written()[1], *lettered()]
    topics, embedder, encoder = known_topics(), Embedder(SUBJECTS), adapted(BASE, "cpu", {})
    subjects = np.array(
        [embedder.vector(" ".join([*positions, *asked])) for positions, asked in topics.items()]
    )
    own, other = ([encoder.words(text) for text in texts] for texts in (english(examples), foreign()))
    fitted = LogisticRegression(C=30, max_iter=1000).fit(own + other, [0] * len(own) + [1] * len(other))
    np.savez_compressed(
        BACKGROUND,
        positions=np.array(list(topics)),
        subjects=subjects.astype(np.float16),
        foreign=weights_of(fitted),
        requesting=requesting(requests(examples), embedder),
        political=political(politics(examples, topics), embedder),
    )
    print(f"{len(topics)} known topics; {fitted.predict(own).sum()} English texts pass for foreign.")


if __name__ == "__main__":
    main()
