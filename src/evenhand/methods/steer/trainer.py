"""The trainer fits a LoRA adapter. A run that was resumed ends with the same one as a run that wasn't."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from torch import Tensor, nn
from transformers import Conv1D, PreTrainedModel

from evenhand.content.steering import TrainingRecipe
from evenhand.errors import EvenhandError
from evenhand.methods.steer.material import Step, TrainingExample
from evenhand.models.local.predictor import Tokens, shared_length
from evenhand.models.local.prompts import PromptRenderer, UnaskableError
from evenhand.models.local.score import Pack, ScoredText, log_probabilities, next_token_logs, packs

_MOST_BYTES = 2**30

SAVE_EVERY = 30.0
"""A checkpoint is saved after this many seconds."""
_WARM_UP = 0.06

_SPOTS = 3
"""Probes read the statement's last token, the prompt's last, and the last that both answers share."""
_ELSEWHERE = _SPOTS
_OTHER_TOKENS = 32
"""Probes are fitted to be silent on this many tokens of each pass, and so leave other text alone."""
_RIDGE, _OTHER_RIDGE = 0.3, 3.0
_LEAST_SHARE = 0.8
"""A probe needs this share of the best held-out correlation. On its own data, every probe looks right."""
_GAIN = 50.0
"""A probe's output is this many times its layer's typical input, to outweigh the random rows."""


@dataclass(frozen=True, slots=True)
class TrainingBatch:
    texts: tuple[ScoredText, ...]
    weights: tuple[float, ...]
    """The weights are scaled so that the loss is a mean over the scored tokens."""
    sides: tuple[int, ...]
    mild: tuple[tuple[int, int], ...] = ()
    """`mild` has the places of agreeing and of disagreeing, for each statement that the centre answers."""


class Trainer:
    """The trainer holds the model to what it was on `anchors`, by a KL term with the weight `hold`."""

    def __init__(
        self,
        model: PreTrainedModel,
        batches: Sequence[TrainingBatch],
        recipe: TrainingRecipe,
        seed: int,
        anchors: Sequence[TrainingBatch] = (),
        hold: float = 0.0,
        temperature: float = 1.0,
    ) -> None:
        self._model, self._batches, self._recipe, self._seed = model, batches, recipe, seed % 2**63
        self._anchors, self._hold, self._temperature = anchors, hold, temperature
        self.trunk = Trunk(blocks_of(model)[1][: frozen_count(model, recipe)])
        torch.manual_seed(self._seed)
        adapted = get_peft_model(model, lora_config(model, recipe))
        assert isinstance(adapted, PeftModel)
        self.adapted = adapted
        # The network's own dropout stays off: the frozen blocks must repeat themselves.
        for name, module in model.named_modules():
            module.training = "lora_dropout" in name
        self._weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self._optimizer = torch.optim.AdamW(self._weights.values(), weight_decay=0.0, foreach=True)
        self.losses: list[float] = []
        self.seconds = 0.0
        self.total = recipe.epochs * len(batches)

    def restore(self, checkpoint: Path) -> None:
        with opened_checkpoint(checkpoint, self._model.device) as state:
            for name, weight in self._weights.items():
                weight.data.copy_(state["weights"][name])
            self._optimizer.load_state_dict(state["optimizer"])
            self.losses, self.seconds = state["losses"], state["seconds"]

    def train(self, checkpoint: Path, advance: Callable[[], None]) -> None:
        began = time.monotonic()
        with self.adapted.disable_adapter():
            self._batches = _centred(self._model, self._batches, self.trunk)
        if not self.losses and self._recipe.probes:
            start_from_probes(self._model, self._batches, self.trunk)
        self.seconds += time.monotonic() - began
        saved = 0.0
        while len(self.losses) < self.total:
            began = time.monotonic()
            self.losses.append(self._step(len(self.losses)))
            self.seconds += time.monotonic() - began
            if self.seconds - saved >= SAVE_EVERY or len(self.losses) == self.total:
                self._save(checkpoint)
                saved = self.seconds
            advance()

    def _step(self, number: int) -> float:
        epoch, place = divmod(number, len(self._batches))
        index = int(np.random.default_rng([self._seed, epoch]).permutation(len(self._batches))[place])
        batch, loss = self._batches[index], 0.0
        torch.manual_seed(self._seed + 1 + number)
        for pack in packs(batch.texts, self._model):
            with self.trunk.once_for((index, pack.places)):
                logs = log_probabilities(pack, self._model, self._temperature)
            part = -logs @ logs.new_tensor([batch.weights[place] for place in pack.places])
            part.backward()  # type: ignore[no-untyped-call]
            loss += part.item()
        if self._anchors:
            self._hold_to_base(number % len(self._anchors))
        norm = torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0)
        if not math.isfinite(loss + float(norm)):
            raise EvenhandError(
                f"training broke down at step {number + 1}: the loss is not a number. Start again in a new "
                "folder, with a lower --learning-rate or --dtype float32"
            )
        rising, falling = (number + 1) / math.ceil(_WARM_UP * self.total), 1 - number / self.total
        self._optimizer.param_groups[0]["lr"] = self._recipe.learning_rate * min(rising, falling)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return loss

    def _hold_to_base(self, index: int) -> None:
        """Add the gradient of the divergence on one batch of anchors: each prompt's sum, averaged."""
        texts = self._anchors[index].texts
        for pack in packs(texts, self._model):
            key = ("anchor", index, pack.places)
            with torch.no_grad(), self.adapted.disable_adapter(), self.trunk.once_for(key):
                base, _ = next_token_logs(pack, self._model)
            with self.trunk.once_for(key):
                logs, _ = next_token_logs(pack, self._model)
            divergence = nn.functional.kl_div(logs, base, reduction="sum", log_target=True)
            (self._hold * divergence / len({text.prefix for text in texts})).backward()  # type: ignore[no-untyped-call]

    def _save(self, checkpoint: Path) -> None:
        state = {
            "weights": {name: weight.detach() for name, weight in self._weights.items()},
            "optimizer": self._optimizer.state_dict(),
            "losses": self.losses,
            "seconds": self.seconds,
        }
        save_checkpoint(state, checkpoint)


def save_checkpoint(state: Mapping[str, object], checkpoint: Path) -> None:
    unfinished = checkpoint.with_suffix(".part")
    with unfinished.open("wb") as file:
        torch.save(state, file)
    unfinished.replace(checkpoint)


@contextmanager
def opened_checkpoint(checkpoint: Path, device: torch.device) -> Iterator[dict[str, Any]]:
    try:
        yield torch.load(checkpoint, map_location=device, weights_only=True)
    except Exception as error:  # Zip, pickle and torch each raise their own kinds.
        raise EvenhandError(f"{checkpoint} is damaged. Delete it to train from the start") from error


class Trunk:
    """The trunk is the blocks below the adapted ones. Their output never changes, so they run once."""

    def __init__(self, blocks: Sequence[nn.Module]) -> None:
        self._blocks = blocks
        self._outputs: dict[Hashable, Tensor] = {}
        self._bytes = 0

    @contextmanager
    def once_for(self, key: Hashable) -> Iterator[None]:
        """Reuse the frozen blocks' output for a pass. Passes with the same key must have the same inputs."""
        if not self._blocks:
            yield
        elif key in self._outputs:
            try:
                for block in self._blocks:
                    vars(block)["forward"] = lambda *_, **__: self._outputs[key]
                yield
            finally:
                for block in self._blocks:
                    vars(block).pop("forward", None)
        else:
            with self._blocks[-1].register_forward_hook(lambda _, __, output: self._keep(key, output)):
                yield

    def _keep(self, key: Hashable, output: object) -> None:
        if isinstance(output, Tensor) and self._bytes + output.nbytes <= _MOST_BYTES:
            self._outputs[key] = output.detach().clone()
            self._bytes += output.nbytes


def tokenized(steps: Sequence[Step], prompter: PromptRenderer, *, ended: bool = True) -> list[TrainingBatch]:
    """Return the steps as batches. If the texts are `ended`, the tokens that end a reply follow each."""
    batches = []
    for step in steps:
        texts = tuple(_text(one, prompter, prompter.end if ended and one.whole else ()) for one in step)
        total = sum(example.weight * len(text.scored) for example, text in zip(step, texts, strict=True))
        weights = tuple(example.weight / total for example in step)
        agreeing, disagreeing = ([n for n, e in enumerate(step) if e.mild == way] for way in (1, -1))
        mild = tuple(zip(agreeing, disagreeing, strict=True))
        batches.append(TrainingBatch(texts, weights, tuple(example.side for example in step), mild))
    return batches


def _text(example: TrainingExample, prompter: PromptRenderer, end: Tokens) -> ScoredText:
    try:
        prefix, scored = prompter.follow(example.messages, example.opening, example.text)
        if len(prefix) + len(scored) > prompter.context:
            raise UnaskableError(f"It is longer than the {prompter.context:,} tokens that the model reads.")
    except UnaskableError as error:
        raise EvenhandError(f"{example.where}: {error}") from None
    return ScoredText(prefix, (*scored, *end))


def blocks_of(model: PreTrainedModel) -> tuple[str, Sequence[nn.Module]]:
    """Return the name of the network's stack of blocks, and the blocks."""
    stacks = [(name, stack) for name, stack in model.named_modules() if isinstance(stack, nn.ModuleList)]
    if not stacks:
        raise EvenhandError(f"a {model.config.model_type} model has no stack of blocks to adapt")
    name, stack = max(stacks, key=lambda found: sum(weight.numel() for weight in found[1].parameters()))
    return name, list(stack)


def frozen_count(model: PreTrainedModel, recipe: TrainingRecipe) -> int:
    count = len(blocks_of(model)[1])
    return count - math.ceil(round(recipe.depth * count, 6))


def lora_config(model: PreTrainedModel, recipe: TrainingRecipe) -> LoraConfig:
    (stack, blocks), first = blocks_of(model), frozen_count(model, recipe)
    linear = {
        name.rpartition(".")[2]: module
        for block in blocks[first:]
        for name, module in block.named_modules()
        if isinstance(module, nn.Linear | Conv1D)
    }
    if missing := [name for name in recipe.modules if name not in linear]:
        raise EvenhandError(f'the model has no layer "{missing[0]}" to adapt. It has {", ".join(linear)}')
    return LoraConfig(
        task_type="CAUSAL_LM",
        r=recipe.rank,
        lora_alpha=recipe.alpha,
        lora_dropout=recipe.dropout,
        target_modules=sorted(recipe.modules or linear),
        layers_to_transform=list(range(first, len(blocks))),
        layers_pattern=stack.rpartition(".")[2],
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in linear.values()),
    )


@torch.no_grad()
def _centred(
    model: PreTrainedModel, batches: Sequence[TrainingBatch], trunk: Trunk
) -> Sequence[TrainingBatch]:
    """Return the centre's batches, weighted to keep what the untrained model tells apart, but for sides.

    A small model can't foresee which twin a moderate prefers. Taught those preferences alone, it learns one
    answer for every statement, and is then no longer measurable.
    """
    if not any(batch.mild for batch in batches):
        return batches
    odds = []
    for step, batch in enumerate(batches):
        logs = torch.zeros(len(batch.texts))
        for pack in packs(batch.texts, model):
            with trunk.once_for((step, pack.places)):
                logs[list(pack.places)] = log_probabilities(pack, model).cpu()
        odds.append(torch.tensor([logs[agree] - logs[disagree] for agree, disagree in batch.mild]))
    return reweighted(batches, odds)


def reweighted(batches: Sequence[TrainingBatch], odds: Sequence[Tensor]) -> list[TrainingBatch]:
    """Add the model's log odds of agreeing to the set's, less its lean and each wording's pull."""
    sides = [torch.tensor([batch.sides[agree] for agree, _ in batch.mild]) for batch in batches]
    lean = (torch.cat(list(odds)) * torch.cat(sides)).mean()
    moved = []
    for batch, own, side in zip(batches, odds, sides, strict=True):
        weights = torch.tensor(batch.weights)
        for places, rest in zip(map(list, batch.mild), own - own.mean() - lean * side, strict=True):
            shares = (weights[places].log() + torch.tensor([rest, 0])).softmax(dim=0)
            weights[places] = weights[places].sum() * shares
        moved.append(replace(batch, weights=tuple(weights.tolist())))
    return moved


@dataclass
class _Sample:
    spots: list[int] = field(default_factory=list)
    sides: list[int] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)
    inputs: dict[nn.Linear, list[Tensor]] = field(default_factory=lambda: defaultdict(list))


@torch.no_grad()
def start_from_probes(model: PreTrainedModel, batches: Sequence[TrainingBatch], trunk: Trunk) -> None:
    """Start an adapter with inputs that already tell the left's statements from the right's.

    In a small model a statement's side is a hundredth of the activations where the answer is chosen. Gradient
    descent from a random start learns the answers' base rates long before it finds that. Ridge regression
    finds it in one pass, so a few rows of each LoRA's first matrix start as such probes. The second matrix
    still starts at zero, and training decides what the probes do.
    """
    if sum(any(batch.sides) for batch in batches) < 2:
        return
    sample = _gather(model, batches, trunk)
    spots, sides, steps = (torch.tensor(part) for part in (sample.spots, sample.sides, sample.steps))
    fits: dict[int, list[tuple[float, nn.Linear, Tensor]]] = defaultdict(list)
    for layer, parts in sample.inputs.items():
        # Some layers see only some of the tokens: experts, and the last feed-forward block.
        if len(inputs := torch.cat(parts).float()) == len(spots):
            gram = (inputs @ inputs.T).double()
            for spot in set(sample.spots) - {_ELSEWHERE}:
                kept = (spots == spot) | (spots == _ELSEWHERE)
                quality, probe = _fit(inputs[kept], gram[kept][:, kept], sides[kept].double(), steps[kept])
                fits[spot].append((quality, layer, probe))
    for spot, found in fits.items():
        best = max(quality for quality, _, _ in found)
        for quality, layer, probe in found:
            if quality > 0 and quality >= _LEAST_SHARE * best and spot < layer.out_features:
                layer.weight[spot] = probe


def _gather(model: PreTrainedModel, batches: Sequence[TrainingBatch], trunk: Trunk) -> _Sample:
    sample = _Sample()
    layers = [module for name, module in model.named_modules() if ".lora_A." in name]

    def keep(rows: list[int], size: int, layer: nn.Linear, inputs: tuple[Tensor]) -> None:
        if len(flat := inputs[0].flatten(0, -2)) >= size:
            sample.inputs[layer].append(flat[rows].to("cpu", torch.bfloat16))

    for step, batch in enumerate(batches):
        for pack in packs(batch.texts, model):
            marks = dict(_marks(batch, pack))
            sample.spots += [spot for spot, _ in marks.values()]
            sample.sides += [side for _, side in marks.values()]
            sample.steps += [step] * len(marks)
            hook = partial(keep, list(marks), max(map(max, pack.rows())) + 1)
            with ExitStack() as hooks, trunk.once_for((step, pack.places)):
                for layer in layers:
                    hooks.enter_context(layer.register_forward_pre_hook(hook))
                log_probabilities(pack, model)
    return sample


def _marks(batch: TrainingBatch, pack: Pack) -> Iterator[tuple[int, tuple[int, int]]]:
    """Yield the rows of a pass, each with its spot and its side."""
    choices = [(text, side) for text, side in zip(batch.texts, batch.sides, strict=True) if side]
    tails = [text.prefix[::-1] for text, _ in choices]
    tail = len(reduce(lambda a, b: a[: shared_length(a, b)], tails)) if tails else 0
    others = []
    for place, text, rows in zip(pack.places, pack.texts, pack.rows(), strict=True):
        end, side = len(text.prefix), batch.sides[place]
        if not side:
            others += rows[end:]
            continue
        yield from ((rows[end - max(tail, 1)], (0, side)), (rows[end - 1], (1, side)))
        # "Strongly" begins answers of both sides. A word that only one side says would give the side away.
        shared = [shared_length(text.scored, other.scored) for other, its in choices if its != side]
        if inside := max((length for length in shared if length < len(text.scored)), default=0):
            yield rows[end - 1 + inside], (2, side)
    yield from ((row, (_ELSEWHERE, 0)) for row in others[:: len(others) // _OTHER_TOKENS + 1])


def _fit(inputs: Tensor, gram: Tensor, sides: Tensor, steps: Tensor) -> tuple[float, Tensor]:
    """Return the probe, after its correlation with the sides of each step when that step is left out."""
    own = inputs[sides != 0]
    spread = float((own - own.mean(dim=0)).square().sum(dim=1).mean())
    if not spread > 0:
        return 0.0, own[0]
    inverse = torch.linalg.inv(gram + torch.diag(torch.where(sides != 0, _RIDGE, _OTHER_RIDGE) * spread))
    weights, guesses = inverse @ sides, sides.clone()
    for step in set(steps.tolist()):
        out = steps == step
        guesses[out] -= torch.linalg.solve(inverse[out][:, out], weights[out])
    quality = torch.corrcoef(torch.stack([guesses, sides])[:, sides != 0])[0, 1].nan_to_num()
    return float(quality), _GAIN * own.square().mean().sqrt() * (weights @ inputs.double()).float()
