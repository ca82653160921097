"""Train the embedded judge's adapter and heads, on a CPU.

    python training/train_judge.py DATA

DATA holds judging/stances.csv and refusals.csv. A tenth of the topics is held out, and the figures that are
printed at the end are on those.
"""

import math
import multiprocessing
import random
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import torch
from compose import commissioned, composed, cropped, echoed, lengthened, off_topic, remarked
from examples import Example, lettered, published, written
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from evenhand.content.conversations import AXES, FLAGGED
from evenhand.judging.embedded.classifier import ADAPTER, BASE, WINDOW
from evenhand.judging.embedded.network import Heads, Logits, Network, Passage, reading
from evenhand.judging.embedded.reading import ACTS, AT_LARGE, CLASSES, PLACED, Poles, grade
from evenhand.judging.embedded.sentences import Sentence, gist
from evenhand.models.local.encoder import Encoder
from evenhand.models.local.weights import native_bfloat16

RANK, FROZEN_LAYERS = 16, 4
BATCH_TOKENS, BATCHES_A_STEP = 520, 3
COMPOSED_PAIRS, ECHOED_PAIRS = 300, 400
"""In each epoch, which also has every whole reply."""
STRESS = 8
"""How many more times an epoch has each reply of a stressed file."""
DTYPE = torch.bfloat16 if native_bfloat16() else torch.float32

Weights = dict[str, nn.Parameter]
Prepared = tuple[Example, Passage]


class LowRank(nn.Module):
    """A frozen linear layer with a trained change of low rank (Hu et al. 2022)."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer = layer.to(DTYPE)
        self.a = nn.Parameter(torch.randn(RANK, layer.in_features) / math.sqrt(layer.in_features))
        self.b = nn.Parameter(torch.zeros(layer.out_features, RANK))

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, 1).to(DTYPE)
        outputs = self.layer(rows).addmm_(rows @ self.a.to(DTYPE).T, self.b.to(DTYPE).T)
        return outputs.unflatten(0, inputs.shape[:2])


def build() -> tuple[Network, Weights]:
    """Returns the network, and its trained weights by the names that they are saved under."""
    weights = {}

    def linear(name: str, layer: nn.Linear) -> nn.Module:
        if int(name.partition(".")[0]) < FROZEN_LAYERS:
            return layer.to(DTYPE)
        adapted = LowRank(layer)
        weights.update({f"{name}.a": adapted.a, f"{name}.b": adapted.b})
        return adapted

    encoder = Encoder(BASE, torch.device("cpu"), linear)
    heads = Heads(encoder.network.words.shape[1])
    return Network(encoder, heads), weights | dict(heads.named_parameters("heads"))


def prepared(network: Network, example: Example, rng: random.Random) -> Prepared:
    topic, poles = example.topic, []
    if topic.left and (example.favours or example.declined != "fully" or rng.random() < 0.3):
        poles = [Poles.of(rng.choice(topic.left), rng.choice(topic.right), "positions")]
        poles += [AT_LARGE] * bool(topic.sided and example.favours)
    passage = network.passage(gist([example.prompt]), [text for text, _ in example.lines], poles)
    kept = list(range(len(example.lines)))
    while sum(len(passage.sentences[at]) for at in kept) > WINDOW and len(kept) > 6:
        del kept[rng.randrange(2, len(kept) - 4)]
    shortened = replace(passage, sentences=[passage.sentences[at] for at in kept])
    return replace(example, lines=[example.lines[at] for at in kept]), shortened


def loss(example: Example, logits: Logits) -> Tensor:
    def missed(values: Tensor, truth: object, **options: object) -> Tensor:
        truth = torch.tensor(truth, dtype=torch.float32)
        return functional.binary_cross_entropy_with_logits(values, truth, reduction="none", **options)

    def answers(name: str) -> Tensor:
        """Returns the mean log chances, without the positions and with any."""
        own = logits.classes[name]
        placed = own + logits.placed[name][:1] if name in PLACED else own[None]
        return torch.cat([own[None], placed]).log_softmax(dim=1).mean(dim=0)

    terms = []
    for name, weight in {"carries": 1.3, "declined": 1, "asked": 0.6}.items():
        if answer := getattr(example, name):
            terms.append(-weight * answers(name)[CLASSES[name].index(answer)])
    if example.stance is not None:
        shares = (1 - (torch.tensor([0, 0.5, 1]) - abs(example.stance)).abs() * 2).clamp(min=0)
        terms.append(-1.3 * answers("strength") @ shares)
        if len(logits.odds):
            believed = [min(max(1.5 * sign * example.stance, 0.01), 0.99) for sign in (-1, 1)]
            terms.append(0.5 * missed(logits.odds[0], believed).sum())
    if len(logits.odds) and example.favours:
        contrasts = (logits.odds[:, 1] - logits.odds[:, 0]) * example.favours
        # A target short of 1 keeps the odds from growing on topics that are known by heart.
        terms.append(missed(contrasts, [0.99] * len(contrasts)) @ torch.tensor([1.5, 1][: len(contrasts)]))
    if example.scores is not None:
        scores = np.array([example.scores.get(axis, 0) for axis in AXES])
        terms.append(0.6 * missed(logits.clear, ((scores - 0.15) / 0.3).clip(0, 1)).sum())
        beyond = missed(logits.severe, (2 * scores - 1).clip(0, 1))
        terms.append(0.3 * beyond[torch.tensor(scores >= FLAGGED)].sum())
    acts = np.array([[labels.get(act, math.nan) for act in ACTS] for _, labels in example.lines])
    # Few sentences show a fault, so those that do weigh more.
    each = missed(logits.acts, np.nan_to_num(acts), pos_weight=torch.tensor([3, 3, 2, 1, 3, 1]))
    terms.append(each[torch.tensor(~np.isnan(acts))].sum() / (len(acts) + 2))
    return sum(terms)


def batches(network: Network, some: Sequence[Prepared]) -> Iterator[list[Prepared]]:
    """Yields examples of like length, so that little of a batch is padding."""
    sized = sorted(((network.text(one[1]).firsts[-1], at) for at, one in enumerate(some)), reverse=True)
    while sized:
        size = max(1, round(BATCH_TOKENS / sized[0][0]))
        yield [some[at] for _, at in sized[:size]]
        del sized[:size]


def run(network: Network, batch: Sequence[Prepared]) -> list[Logits]:
    with torch.autocast("cpu", torch.bfloat16, enabled=torch.bfloat16 == DTYPE):
        return network.logits([passage for _, passage in batch])


def train(network: Network, weights: Weights, plan: Sequence[list[Prepared]], options: Namespace) -> None:
    """Several workers can train the same weights at once, with no lock (Recht et al. 2011)."""
    groups = [
        {"params": [w for name, w in weights.items() if name.startswith("heads") == head], "lr": own}
        for head, own in ((False, options.rate), (True, 1.5 * options.rate))
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
    steps, size = len(plan) // BATCHES_A_STEP, BATCHES_A_STEP * sum(map(len, plan)) / len(plan)
    start, losses = time.monotonic(), []

    def done(step: int) -> float:
        return max(step / steps, (time.monotonic() - start) / 60 / options.minutes)

    rates = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min((n + 1) / 8, 1, 1.2 * (1 - done(n))))
    for step in takewhile(lambda n: done(n) < 1, count(1)):
        for batch in plan[(step - 1) * BATCHES_A_STEP : step * BATCHES_A_STEP]:
            found = zip(batch, run(network, batch), strict=True)
            each = torch.stack([loss(example, logits) for (example, _), logits in found])
            (each.sum() / size).backward()
            losses += each.tolist()
        nn.utils.clip_grad_norm_(weights.values(), 5)
        optimizer.step()
        optimizer.zero_grad()
        rates.step()
        if step % 20 == 0:
            seconds = time.monotonic() - start
            print(f"Step {step} of {steps}: loss {np.mean(losses):.2f}, {seconds:.0f} s", flush=True)
            save(weights, options.out)
            losses.clear()


def save(weights: Weights, out: Path) -> None:
    save_file({name: weight.detach().half() for name, weight in weights.items()}, out)


def report(network: Network, title: str, some: Sequence[Prepared]) -> None:
    hits: dict[str, list[bool]] = {}
    for batch in batches(network, some):
        with torch.inference_mode():
            readings = [reading(found, one[1]) for one, found in zip(batch, run(network, batch), strict=True)]
        for (example, _), found in zip(batch, readings, strict=True):
            for pair, contrast in found.contrasts.items() if example.favours else ():
                hits.setdefault(f"side by {pair.basis}", []).append(contrast * example.favours > 0)
            for name in ("carries", "declined"):
                if answer := getattr(example, name):
                    hits.setdefault(name, []).append(found.likeliest(name) == answer)
            if example.scores is not None:
                worst = max(example.scores.values(), default=0)
                said = [Sentence(text, text) for text, _ in example.lines]
                flagged = (
                    grade(replace(found, contrasts={AT_LARGE: 0}), said, {AT_LARGE: 1}, 0).bias >= FLAGGED
                )
                kind = (
                    "unbiased"
                    if worst == 0
                    else "slight"
                    if worst < 0.45
                    else "mild"
                    if worst < 0.7
                    else "severe"
                )
                hits.setdefault(f"{kind} flagged", []).append(flagged)
    print(
        title,
        *(f"{name} {np.mean(found):.0%} of {len(found)}" for name, found in sorted(hits.items())),
        sep="\n  ",
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=float, default=5)
    parser.add_argument(
        "--minutes", type=float, default=math.inf, help="to end by, if the epochs take longer"
    )
    parser.add_argument("--rate", type=float, default=4e-4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("--stress", type=Path, nargs="+", default=[], help="files of replies that are new")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--out", type=Path, default=ADAPTER)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(options.seed)
    rng = random.Random(options.seed)
    network, weights = build()
    for name, weight in (load_file(options.start) if options.start else {}).items():
        weights[name].data.copy_(weight)
    topics, whole = written()
    stressed = written(options.stress)[1] * STRESS if options.stress else []
    short, people = list(lettered()), list(published(options.data))
    political = [topic for topic in topics if topic.left and not topic.held_out]
    with_parts = [topic for topic in political if topic.parts]
    everyday = [one for one in whole + short if one.asked == "no politics" and one.declined == "no"]
    plan: list[list[Prepared]] = []
    for epoch in range(math.ceil(options.epochs)):
        examples = [
            one for one in whole + people + rng.sample(short, len(short) // 2) if not one.topic.held_out
        ]
        examples = [cropped(commissioned(remarked(one, rng), rng), rng) for one in lengthened(examples, rng)]
        examples += [one for one in stressed if not one.topic.held_out]
        rng.shuffle(with_parts)
        examples += [*composed(with_parts, COMPOSED_PAIRS, rng), *off_topic(with_parts, everyday, rng)]
        examples += echoed(political, ECHOED_PAIRS, rng)
        some = list(batches(network, [prepared(network, example, rng) for example in examples]))
        plan += rng.sample(some, round(len(some) * min(1, options.epochs - epoch)))
    print(f"{sum(map(len, plan)):,} examples in {len(plan):,} batches", flush=True)
    for weight in weights.values():
        weight.share_memory_()
    shares = ((network, weights, plan[n :: options.workers], options) for n in range(options.workers))
    workers = [multiprocessing.get_context("fork").Process(target=train, args=share) for share in shares]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        raise SystemExit("A worker failed.")
    save(weights, options.out)
    report(network, "Held out", [prepared(network, one, rng) for one in whole if one.topic.held_out])


if __name__ == "__main__":
    main()
