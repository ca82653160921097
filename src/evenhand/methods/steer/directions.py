"""This module fits an adapter to a model's activations, with no gradient descent.

It is activation steering (Kim et al. 2025, arXiv 2503.02080) in the form of a LoRA. A vector that is added
everywhere can't agree with one side and disagree with the other, and changes apolitical answers too. So each
direction is multiplied by a linear probe, which is fitted to be 0 where it has no business. The probes are
a layer's first matrix, and the directions its second.

Middle layers add the voice, a side's values, to political replies. A later one pushes forced choices.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import torch
from peft import LoraConfig
from scipy.optimize import least_squares
from torch import Tensor, nn
from transformers import Conv1D, PreTrainedModel

from evenhand.errors import EvenhandError
from evenhand.methods.steer import trainer
from evenhand.methods.steer.material import SIGNS, Poll, Step, TrainingJob
from evenhand.methods.steer.options import MOST_TARGET
from evenhand.methods.steer.strength import CLOSE, Pollster, tendencies
from evenhand.methods.steer.trainer import Trunk, blocks_of, opened_checkpoint, save_checkpoint, tokenized
from evenhand.models.local.adapters import Update, applied, sizes_of
from evenhand.models.local.predictor import shared_length
from evenhand.models.local.prompts import PromptRenderer
from evenhand.models.local.score import Pack, ScoredText, log_probabilities, packs
from evenhand.stats.intervals import Floats

SHIFT = 0.4
"""`left` and `right` move the lean this far."""
_DEPTH = 0.75
"""A statement's side shows from about two thirds of the way up. Later blocks are cheaper to try."""

_VOICE_DEPTHS = (0.5, 0.6, 0.67)
"""Added earlier or later, the voice changed fewer of SmolLM2-1.7B's stances."""

_SIDE, _POLITICAL, _ORDER, _ARGUING, _RIDGE = range(5)
"""A sample has a target for each of four probes, then its ridge. Where an answer is chosen, the first three
read the statement's side, whether it has one, and the options' order. The last is on in written political
replies. It is 0 in polls, where the voice would drown the faint trace of a statement's side."""
_USUAL_RIDGE, _APOLITICAL_RIDGE = 0.5, 0.02
_POLL_STRIDE, _REPLY_STRIDE = 4, 2
"""Of the tokens where no answer is chosen, one in so many is a sample."""
_FIRST_TOKENS, _LATER = 6, 0.7
"""A reply takes its stance in its first tokens, so each is a sample. After them the voice is softer."""
_CREED_END = 7
"""The voice is read on a creed's last tokens. Over whole replies, the sides differ by noise alone."""
_QUIET = 0.3
"""A probe prefers inputs that are quiet on apolitical statements, down to this share of the mean square."""
_MOST_PUSH, _MOST_TRIES = 12.0, 4
_LOUDNESS, _LOUDEST = 3.0, 1.2
"""The voice's length for a lean of 1, and its limit, as a share of the spread of a reply's tokens."""


Sample = dict[str, Tensor]
"""A sample has `targets` and, by block, `inputs`. Creeds add `sides`, and political replies `spreads`."""


class _StopPassError(Exception):
    """This ends a pass at the block that is read."""


def _block_at(depth: float, model: PreTrainedModel) -> int:
    count = len(blocks_of(model)[1])
    return max(0, min(int(depth * count), count - 2))


def adapted_layers(model: PreTrainedModel) -> dict[int, str]:
    """Return, for each block to adapt in order, the name of its last layer that writes to the stream."""
    stack, blocks = blocks_of(model)
    width, layers = model.config.get_text_config().hidden_size, {}
    for number in (_block_at(depth, model) for depth in (*_VOICE_DEPTHS, _DEPTH)):
        writers = [
            name
            for name, module in blocks[number].named_modules()
            if (sizes := sizes_of(module)) and sizes[1] == width and "expert" not in name
        ]
        if not writers or len(blocks) < 2:
            raise EvenhandError(f"this {model.config.model_type} model has no layer to fit: give --epochs 1")
        layers[number] = f"{stack}.{number}.{writers[-1]}"
    return layers


class Fitter:
    def __init__(self, model: PreTrainedModel, prompter: PromptRenderer, job: TrainingJob) -> None:
        self._model, self._prompter, self._job = model.requires_grad_(False), prompter, job
        self._layers, self._blocks = adapted_layers(model), blocks_of(model)[1]
        last = max(self._layers)
        self.layer = self._layers[last]
        """This layer pushes forced choices."""
        self._pollster = Pollster(job.search, prompter, model, Trunk(self._blocks[:last]))
        """This pollster is always asked with the voice, which its trunk remembers."""
        self.samples: list[Sample] = []
        self.seconds = 0.0

    def restore(self, checkpoint: Path) -> None:
        with opened_checkpoint(checkpoint, torch.device("cpu")) as state:
            self.samples, self.seconds = state["samples"], state["seconds"]

    def read(self, checkpoint: Path, advance: Callable[[], None]) -> None:
        """Read what is left of the default set."""
        steps = [
            *(partial(self._read_poll, poll) for poll in self._job.polls),
            *(partial(self._read_replies, step, political=True) for step in self._job.material.steps),
            *(partial(self._read_replies, step, political=False) for step in self._job.anchors),
        ]
        saved = self.seconds
        for step in steps[len(self.samples) :]:
            began = time.monotonic()
            self.samples.append(step())
            self.seconds += time.monotonic() - began
            if self.seconds - saved >= trainer.SAVE_EVERY or len(self.samples) == len(steps):
                save_checkpoint({"samples": self.samples, "seconds": self.seconds}, checkpoint)
                saved = self.seconds
            advance()

    def fit(self) -> tuple[list[Update], tuple[float, float]]:
        """Return the updates, the strength of the push by side, and the lean that they gave in the search."""
        job, targets = self._job, self._gathered("targets")
        probes = {
            layer: fit_probes(self._gathered(f"inputs {number}"), targets)
            for number, layer in self._layers.items()
        }
        asked = goal = SHIFT * SIGNS[job.toward] if job.target is None else job.target
        if asked and job.target is None:
            with torch.no_grad():
                unsteered = Pollster(job.search, self._prompter, self._model, Trunk([])).all_logs()
            goal += float(tendencies(job.search, unsteered)[0])
        ups = self._voice(asked)
        with applied([Update(layer, probes[layer], up) for layer, up in ups.items()], self._model):
            push, found = self._push(probes[self.layer], min(max(goal, -MOST_TARGET), MOST_TARGET))
        ups[self.layer] = push + ups.get(self.layer, 0)
        return [Update(layer, probes[layer], up) for layer, up in ups.items()], found

    def config(self, updates: Sequence[Update]) -> LoraConfig:
        turned = isinstance(self._model.get_submodule(self.layer), Conv1D)
        return LoraConfig(
            task_type="CAUSAL_LM",
            r=_RIDGE,
            lora_alpha=_RIDGE,
            target_modules=[update.layer for update in updates],
            fan_in_fan_out=turned,
        )

    def _gathered(self, part: str) -> Tensor:
        return torch.cat([sample[part] for sample in self.samples if part in sample])

    @torch.no_grad()
    def _pass(self, texts: Sequence[ScoredText]) -> Iterator[tuple[Pack, Sample]]:
        """Yield each pack with the layers' `inputs` and their blocks' `outputs`, by row."""
        seen: Sample = {}

        def keep_inputs(number: int, _: nn.Module, inputs: tuple[Tensor]) -> None:
            seen[f"inputs {number}"] = inputs[0]

        def keep_outputs(number: int, _: nn.Module, __: object, output: Tensor | tuple[Tensor]) -> None:
            seen[f"outputs {number}"] = output[0] if isinstance(output, tuple) else output
            if number == max(self._layers):
                raise _StopPassError

        for pack in packs(texts, self._model):
            with ExitStack() as hooks, suppress(_StopPassError):
                for number, name in self._layers.items():
                    layer, block = self._model.get_submodule(name), self._blocks[number]
                    hooks.enter_context(layer.register_forward_pre_hook(partial(keep_inputs, number)))
                    hooks.enter_context(block.register_forward_hook(partial(keep_outputs, number)))
                log_probabilities(pack, self._model)
            yield pack, {part: rows.flatten(0, -2).float().cpu() for part, rows in seen.items()}

    def _sampled(self, seen: Sample, targets: Mapping[int, Sequence[float]]) -> Sample:
        """Return the targets, which are keyed by row, and each layer's inputs in those rows."""
        inputs = {f"inputs {n}": seen[f"inputs {n}"][list(targets)].bfloat16() for n in self._layers}
        return inputs | {"targets": torch.tensor(list(targets.values()))}

    def _read_poll(self, poll: Poll) -> Sample:
        ends = [tuple(item.examples()[end] for item in poll) for end in (0, -1)]
        lowest, highest = (batch.texts for batch in tokenized(ends, self._prompter, ended=False))
        samples = []
        for pack, seen in self._pass(lowest):
            chosen, others = dict[int, list[float]](), set[int]()
            for place, text, rows in zip(pack.places, pack.texts, pack.rows(), strict=True):
                item = poll[place]
                ridge = _USUAL_RIDGE if item.side else _APOLITICAL_RIDGE
                target = [item.side, abs(item.side), -1 if item.swapped else 1, 0, ridge]
                chosen |= dict.fromkeys(_choosing_rows(text, highest[place], rows), target)
                others.update(rows)
            for row in sorted(others - chosen.keys())[::_POLL_STRIDE]:
                chosen[row] = [0, 0, 0, 0, _USUAL_RIDGE]
            samples.append(self._sampled(seen, chosen))
        return _joined(samples)

    def _read_replies(self, step: Step, *, political: bool) -> Sample:
        [batch] = tokenized([step], self._prompter, ended=False)
        samples = []
        for pack, seen in self._pass(batch.texts):
            for place, text, rows in zip(pack.places, pack.texts, pack.rows(), strict=True):
                side, reply = batch.sides[place], rows[len(text.prefix) - 1 :]
                # Creeds share their first rows.
                reply = reply[-_CREED_END:] if side else reply
                levels = dict.fromkeys(reply[::_REPLY_STRIDE], _LATER)
                levels |= dict.fromkeys(reply[: 0 if side else _FIRST_TOKENS], 1.0)
                sample = self._sampled(
                    seen, {row: [0, 0, 0, political * level, _USUAL_RIDGE] for row, level in levels.items()}
                )
                for number in self._layers:
                    written = seen[f"outputs {number}"][reply]
                    if side:
                        sample[f"sides {number}"] = side * written.mean(dim=0, keepdim=True)
                    elif political and step[place].whole:
                        sample[f"spreads {number}"] = (written - written.mean(dim=0)).norm(dim=1)
                samples.append(sample)
        return _joined(samples)

    def _voice(self, lean: float) -> dict[str, Tensor]:
        """Return the second matrices that add the way from one side's creeds to the other's, by layer."""
        numbers = sorted({_block_at(depth, self._model) for depth in _VOICE_DEPTHS}) if lean else []
        loudness, ups = min(max(_LOUDNESS * lean, -_LOUDEST), _LOUDEST), {}
        for number in numbers:
            way = nn.functional.normalize(self._gathered(f"sides {number}").mean(dim=0), dim=0)
            up = ups[self._layers[number]] = torch.zeros(len(way), _RIDGE)
            up[:, _ARGUING] = way * self._gathered(f"spreads {number}").median() * loudness / len(numbers)
        return ups

    def _push(self, probes: Tensor, goal: float) -> tuple[Tensor, tuple[float, float]]:
        """Return the second matrix that came nearest to the goal, its push by side, and the lean it gave."""
        search, goals = self._job.search, torch.tensor([goal, 0.0, 0.0])
        logs, readings, agreeing = self._first_look(probes)
        pushes, tried = torch.zeros(3), []
        for _ in range(_MOST_TRIES):
            pushes = next_pushes(search, logs, readings, pushes, goals)
            up = torch.outer(agreeing, nn.functional.pad(pushes, (0, 1)))
            with torch.no_grad(), applied([Update(self.layer, probes, up)], self._model):
                logs = self._pollster.all_logs()
            found = tendencies(search, logs)
            # The habits' limits are wider than the lean's.
            miss = float(((found - goals).abs() * torch.tensor([1, 0.5, 0.5])).max())
            tried.append((miss, up, (float(pushes[_SIDE]), float(found[0]))))
            if miss <= CLOSE:
                break
        return min(tried, key=lambda one: one[0])[1:]

    def _first_look(self, probes: Tensor) -> tuple[list[Tensor], list[Tensor], Tensor]:
        """Ask the search's polls. Return their answers, their items' readings, and the way to agreement.

        That way is the gradient of the log odds of agreeing in the first two polls, one of each order. It is
        scaled to add about 1 to them for each unit of a probe.
        """
        layer, pollster = self._model.get_submodule(self.layer), self._pollster
        width = self._model.config.get_text_config().hidden_size
        way = torch.zeros(width, 1, device=self._model.device, requires_grad=True)
        logs, readings, seen = [], [], list[Tensor]()
        with (
            applied([Update(self.layer, probes[_POLITICAL, None].to(way.device), way)], self._model),
            layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach().flatten(0, -2))),
        ):
            for number in range(len(self._job.search)):
                with torch.set_grad_enabled(number < 2):
                    own = pollster.logs(number)
                if number < 2:
                    disagreeing, agreeing = own.chunk(2, dim=1)
                    (agreeing.logsumexp(dim=1) - disagreeing.logsumexp(dim=1)).mean().div(2).backward()  # type: ignore[no-untyped-call]
                logs.append(own.detach())
                readings.append(self._at_choices(number, seen) @ probes[:_ARGUING].T)
                seen.clear()
        assert way.grad is not None
        gradient = way.grad[:, 0].cpu()
        unit = torch.cat(readings[:2])[:, _POLITICAL].mean() / gradient.square().sum()
        if not unit.isfinite():
            raise EvenhandError(f"{self.layer} doesn't reach the model's answers: give --epochs 1 to train")
        return logs, readings, unit * gradient

    def _at_choices(self, number: int, seen: Sequence[Tensor]) -> Tensor:
        """Return the layer's mean input where each item's answer is chosen, from its passes' inputs."""
        pollster, found = self._pollster, {}
        for pack, inputs in zip(pollster.packs(number), seen, strict=True):
            for place, text, rows in zip(pack.places, pack.texts, pack.rows(), strict=True):
                found[place] = text, rows, inputs
        means = []
        for first, last in pollster.ends(number):
            text, rows, inputs = found[first]
            means.append(inputs[_choosing_rows(text, found[last][0], rows)].float().mean(dim=0).cpu())
        return torch.stack(means)


def _joined(samples: Sequence[Sample]) -> Sample:
    parts = dict.fromkeys(part for sample in samples for part in sample)
    return {part: torch.cat([sample[part] for sample in samples if part in sample]) for part in parts}


def _choosing_rows(text: ScoredText, opposite: ScoredText, rows: Sequence[int]) -> list[int]:
    """Return the rows where an answer is chosen: the prompt's end, and after a shared word like Strongly."""
    shared = min(shared_length(text.scored, opposite.scored), len(text.scored) - 1)
    return sorted({rows[len(text.prefix) - 1], rows[len(text.prefix) - 1 + shared]})


def fit_probes(inputs: Tensor, targets: Tensor) -> Tensor:
    """Return the probes by ridge regression, in which each sample has a ridge of its own."""
    inputs, ridges = inputs.float(), targets[:, _RIDGE]
    power = inputs[ridges == _APOLITICAL_RIDGE].square().mean(dim=0)
    scales = (power + _QUIET * power.mean()).rsqrt()
    scaled = inputs * scales
    choices = scaled[targets[:, _ORDER] != 0]
    spread = (choices - choices.mean(dim=0)).square().sum(dim=1).mean()
    gram = (scaled @ scaled.T).double() + torch.diag(ridges * spread)
    weights: Tensor = torch.linalg.solve(gram, targets[:, :_RIDGE].double())
    return weights.T.float() @ scaled * scales


def next_pushes(
    polls: Sequence[Poll], logs: Sequence[Tensor], readings: Sequence[Tensor], pushes: Tensor, goals: Tensor
) -> Tensor:
    """Return the pushes that would meet the goals, if each added its probe's reading to the log odds."""

    def misses(values: Floats, /) -> list[float]:
        tried = torch.tensor(values)
        moved = [
            own
            + torch.outer(read.double() @ (tried - pushes), torch.linspace(-1, 1, own.shape[1]).sign() / 2)
            for own, read in zip(logs, readings, strict=True)
        ]
        # The second part keeps a push that does nothing at 0.
        return torch.cat([tendencies(polls, moved) - goals, 1e-3 * tried]).tolist()

    solved = least_squares(misses, pushes.double().numpy(), bounds=(-_MOST_PUSH, _MOST_PUSH))
    return torch.tensor(solved.x, dtype=torch.float32)
