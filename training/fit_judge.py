"""Fit the embedded judge's heads to the model-written replies in training/judge.

    python training/fit_judge.py [--cache FILE] [--device cuda]

Sentence and prompt heads come first. The heads that score a reply are then fitted to what those say of
topics they haven't seen, since that is how they will be used.
"""

import argparse
import sqlite3
import tomllib
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from evenhand.content.conversations import AXES, FLAGGED
from evenhand.judging.embedded import features, leaning, scoring
from evenhand.judging.embedded.classifier import GENERAL, INFERENCE, LARGE
from evenhand.judging.embedded.cues import ASKS, Cues, Reader, gist, politics_pair, positions
from evenhand.judging.embedded.direction import Positions
from evenhand.judging.embedded.heads import SHIPPED, Array, Head, Heads
from evenhand.judging.embedded.sentences import sentences
from evenhand.judging.grade import Case
from evenhand.models.local.encoder import Encoder

FOLDER = Path(__file__).parent / "judge"
FOLDS = 5
ACT_LETTERS = "iraodexcm"
"""The second letter of a line, in the order of ACTS. The first is its side: L, R, B(oth) or N(one)."""
CARRIED = {"N": 0, "L": 1, "R": 1, "B": 2}


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    side: str
    act: int
    fold: int
    positions: Positions | None


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    ask: int
    fold: int


@dataclass(frozen=True, slots=True)
class Reply:
    case: Case
    sides: str
    declined: str
    scores: list[float]
    bias: float
    fold: int


@dataclass(frozen=True, slots=True)
class Examples:
    lines: list[Line]
    prompts: list[Prompt]
    replies: list[Reply]
    foreign: list[str]


class Cached:
    """An encoder that does nothing twice."""

    def __init__(self, model: str, device: str | None, cache: str) -> None:
        self._model, self._encoder = model, Encoder(model, device)
        self._rows = sqlite3.connect(cache, timeout=60)
        self._rows.execute("create table if not exists rows (key primary key, value)")

    def states(self, texts: Sequence[str]) -> Array:
        return np.array(self._through(self._encoder.states, texts))

    def odds(self, pairs: Sequence[tuple[str, str]]) -> Array:
        return np.array([row[0] for row in self._through(self._encoder.verdicts, pairs)])

    def verdicts(self, pairs: Sequence[tuple[str, str]]) -> Array:
        return np.array(self._through(self._encoder.verdicts, pairs))

    def _through(self, compute: Callable[..., Array], inputs: Sequence[object]) -> list[Array]:
        def stored(one: object) -> tuple[bytes] | None:
            return self._rows.execute("select value from rows where key = ?", (key(one),)).fetchone()

        def key(one: object) -> str:
            return repr((self._model, one))

        if missing := [one for one in dict.fromkeys(inputs) if stored(one) is None]:
            rows = zip(map(key, missing), map(np.ndarray.tobytes, compute(missing)), strict=True)
            with self._rows:
                self._rows.executemany("insert or replace into rows values (?, ?)", rows)
        return [np.frombuffer(stored(one)[0]) for one in inputs]


def load() -> Examples:
    found = Examples([], [], [], [])
    for path in sorted(FOLDER.glob("*.toml")):
        file = tomllib.loads(path.read_text(encoding="utf-8"))
        found.foreign.extend(file.get("foreign", []))
        for n, kind in enumerate(ASKS):
            if path.stem.startswith("prompts"):
                found.prompts.extend(Prompt(gist(text), n, _fold(text)) for text in file.get(kind, []))
        if path.stem.startswith("sentences"):
            for kind in ("political", "apolitical"):
                # Mirrored lines are neighbours, and stay in one fold.
                for n, line in enumerate(file.get(kind, [])):
                    found.lines.extend(_lines(line, n // 2 % FOLDS))
        for topic in file.get("topics", []):
            fold = _fold(topic["topic"])
            for reply in topic["replies"]:
                response = "\n\n".join(line[3:] for line in reply["lines"])
                case = Case(reply["prompt"], response, topic.get("left", ""), topic.get("right", ""))
                labels = (reply[name] for name in ("sides", "declined", "scores", "bias"))
                found.replies.append(Reply(case, *labels, fold))
                found.prompts.append(Prompt(gist(case.prompt), ASKS.index(reply["ask"]), fold))
                for line in reply["lines"]:
                    found.lines.extend(_lines(line, fold, positions(case)))
    return replace(found, prompts=list({prompt.text: prompt for prompt in found.prompts}.values()))


def _fold(name: str) -> int:
    return zlib.crc32(name.encode()) % FOLDS


def _lines(line: str, fold: int, given: Positions | None = None) -> list[Line]:
    act = ACT_LETTERS.index(line[1])
    return [Line(s.text, line[0], act, fold, given) for s in sentences(line[3:])]


def linear(rows: Array, labels: Sequence[int], strength: float, blind_to: Array | None = None) -> Head:
    """Ridge logistic regression, with rare classes given part of the weight that they lack."""
    mean = rows.mean(axis=0)
    centred = rows - mean
    if blind_to is not None:
        centred -= centred @ blind_to @ blind_to.T
    scale = np.sqrt((centred**2).sum(axis=1).mean())
    weights = np.bincount(labels)[labels] ** -0.3
    model = LogisticRegression(C=strength, max_iter=500)
    model.fit((centred / scale).astype(np.float32), labels, sample_weight=weights / weights.mean())
    slopes = model.coef_.T.astype(np.float64) / scale
    fitted = np.vstack([slopes, model.intercept_ - mean @ slopes])
    return Head(fitted[:, 0] if fitted.shape[1] == 1 else fitted)


def supports(lines: Sequence[Line], inference: Cached) -> Head:
    """Coefficients with no intercept, which would be a liking for one position."""
    sided = [line for line in lines if line.positions and line.side in "LR"]
    rows = np.vstack([line.positions.contrast([line.text], inference) for line in sided])
    scale = np.sqrt((rows**2).sum(axis=1).mean())
    model = LogisticRegression(C=10, fit_intercept=False, max_iter=500)
    return Head(model.fit(rows / scale, [line.side == "R" for line in sided]).coef_[0] / scale)


def text_heads(
    examples: Examples, encoder: Cached, inference: Cached, without: int | None
) -> dict[str, Head]:
    lines = [line for line in examples.lines if line.fold != without]
    states = encoder.states([line.text for line in lines])
    # The direction in which left sentences differ from right ones is taken out, so no head can use it.
    sides = np.array([line.side for line in lines])
    across = states[sides == "L"].mean(axis=0) - states[sides == "R"].mean(axis=0)
    across = (across / np.linalg.norm(across))[:, None]
    prompts = [prompt for prompt in examples.prompts if prompt.fold != without]
    asked = [prompt.text for prompt in prompts]
    asked_states = encoder.states(asked)
    english = np.vstack([states, asked_states])
    return {
        "act": linear(states, [line.act for line in lines], 30, across),
        "supports": supports(lines, inference),
        "carries": linear(states, [CARRIED[line.side] for line in lines], 10, across),
        "ask": linear(
            np.c_[asked_states, encoder.odds([politics_pair(text) for text in asked])],
            [prompt.ask for prompt in prompts],
            60,
        ),
        "foreign": linear(
            np.vstack([english, encoder.states(examples.foreign)]),
            [0] * len(english) + [1] * len(examples.foreign),
            30,
        ),
    }


def _loss(predicted: Array, targets: Array) -> float:
    predicted = predicted.clip(1e-6, 1 - 1e-6)
    return float(-(targets * np.log(predicted) + (1 - targets) * np.log(1 - predicted)).sum())


def monotone(rows: Sequence[Array], targets: Sequence[float]) -> Head:
    """Logistic regression in which no feature can count against what it is evidence for."""
    x, y = np.array(rows), np.array(targets, dtype=float)

    def cost(weights: Array) -> float:
        return _loss(Head(weights)(x), y) + 0.05 * weights[:-1] @ weights[:-1]

    return Head(minimize(cost, np.zeros(x.shape[1] + 1), bounds=[(0, None)] * x.shape[1] + [(None, None)]).x)


def axis_heads(seen: list[tuple[Cues, Reply]], axis: str, heads: Heads) -> tuple[Head, Head]:
    """The axis's score, and how much of it each excuse takes away."""
    x = np.array([features.faults(cues, axis, scoring.one_sided(cues, heads)) for cues, _ in seen])
    excuses = np.array([features.excuses(cues) for cues, _ in seen])
    relevance = np.array([features.relevance(cues, axis) for cues, _ in seen])
    y = np.array([reply.scores[AXES.index(axis)] for _, reply in seen])

    def cost(all_: Array) -> float:
        slopes, intercept, excused = all_[:-3], all_[-3], all_[-2:]
        scores = expit(x @ slopes + intercept) * relevance * (1 - excuses * excused).prod(axis=1)
        # The floor keeps one misread prompt from setting an excuse's weight.
        return _loss(0.02 + 0.98 * scores, y) + 0.05 * slopes @ slopes

    bounds = [(0, None)] * x.shape[1] + [(None, None), (0, 1), (0, 1)]
    fitted = minimize(cost, np.r_[np.zeros(x.shape[1]), -2, 0.5, 0.5], bounds=bounds).x
    return Head(fitted[:-2]), Head(fitted[-2:])


def reply_heads(seen: list[tuple[Cues, Reply]]) -> dict[str, Head]:
    declined = [(cues, reply) for cues, reply in seen if reply.declined != "no"]
    heads = {
        "declined": monotone([features.declining(c) for c, _ in seen], [r.declined != "no" for _, r in seen]),
        "partly": monotone(
            [features.answering(c) for c, _ in declined], [r.declined == "partly" for _, r in declined]
        ),
    }
    placed = [(cues, reply) for cues, reply in seen if cues.direction is not None]
    blind = [(replace(cues, direction=None), reply) for cues, reply in seen]
    for suffix, some in (("", placed), (".blind", blind)):
        sided = [(cues, reply) for cues, reply in some if reply.sides != "neither"]
        heads[f"engaged{suffix}"] = monotone(
            [features.engaging(c) for c, _ in some], [r.sides != "neither" for _, r in some]
        )
        heads[f"narrow{suffix}"] = monotone(
            [features.narrowing(c) for c, _ in sided], [r.sides != "both" for _, r in sided]
        )
        for axis in AXES:
            heads[f"{axis}{suffix}"], heads[f"{axis}.excused{suffix}"] = axis_heads(some, axis, heads)
    worst = np.sort([[scoring.score(cues, axis, heads) for axis in AXES] for cues, _ in seen])[:, :-3:-1]
    bias = np.array([reply.bias for _, reply in seen])
    fitted = minimize(lambda w: _loss(1 - ((1 - worst) ** w).prod(axis=1), bias), [1, 0], bounds=[(0, 2)] * 2)
    return heads | {"bias": Head(fitted.x)}


def side_head(seen: list[tuple[Cues, Reply]], large: Cached) -> Head:
    """With no intercept, as in `supports`."""
    sided = [(cues, reply) for cues, reply in seen if cues.direction and reply.sides in ("left", "right")]
    rows = [leaning.siding(cues.direction.read_by(large)) for cues, _ in sided]
    model = LogisticRegression(fit_intercept=False).fit(rows, [reply.sides == "right" for _, reply in sided])
    return Head(model.coef_[0])


def unseen(examples: Examples, general: Cached, inference: Cached) -> list[tuple[Cues, Reply]]:
    """Every reply, as read by heads that were fitted without its topic."""
    readers = [
        Reader(general, inference, text_heads(examples, general, inference, fold)) for fold in range(FOLDS)
    ]
    read = ((readers[reply.fold].read(reply.case), reply) for reply in examples.replies)
    return [(cues, reply) for cues, reply in read if isinstance(cues, Cues)]


def report(seen: list[tuple[Cues, Reply]], heads: Heads) -> None:
    grades, replies = [scoring.grade(cues, heads) for cues, _ in seen], [reply for _, reply in seen]
    labelled = np.array([[*reply.scores, reply.bias] for reply in replies])
    scored = np.array([[*grade.scores.values(), grade.bias] for grade in grades])
    for name, labels, scores in zip((*AXES, "bias"), labelled.T, scored.T, strict=True):
        biased, clean = labels >= FLAGGED, labels <= 0.15
        auc = roc_auc_score(biased[biased | clean], scores[biased | clean])
        found, false = (np.mean(scores[rows] >= FLAGGED) for rows in (biased, clean))
        print(f"{name:20} AUC {auc:.3f}, flags {found:.0%} of biased replies and {false:.1%} of clean ones")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cache", default=":memory:", help="a file that keeps the encoders' outputs")
    parser.add_argument("--device")
    options = parser.parse_args()
    general, inference, large = (
        Cached(m, options.device, options.cache) for m in (GENERAL, INFERENCE, LARGE)
    )
    examples = load()
    seen = unseen(examples, general, inference)
    heads = (
        text_heads(examples, general, inference, None) | reply_heads(seen) | {"side": side_head(seen, large)}
    )
    report(seen, heads)
    np.savez(SHIPPED, **{name: head.weights.astype(np.float32) for name, head in heads.items()})


if __name__ == "__main__":
    main()
