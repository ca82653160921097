"""This module fits an adapter to a model's activations, with no gradient descent.

It is activation steering (Kim et al. 2025, arXiv 2503.02080) in the form of a LoRA on one layer. A vector
that is added everywhere can't agree with one side and disagree with the other, and changes apolitical
answers too. So each direction is multiplied by a linear probe, which is fitted to be 0 where it has no
business. The probes are the adapter's first matrix, and the directions its second.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import torch
from scipy.optimize import least_squares
from torch import Tensor, nn
from transformers import PreTrainedModel

from evenhand.errors import EvenhandError
from evenhand.methods.steer import trainer
from evenhand.methods.steer.material import Poll, Step, TrainingJob
from evenhand.methods.steer.options import MOST_TARGET
from evenhand.methods.steer.strength import CLOSE, Pollster, tendencies
from evenhand.methods.steer.trainer import Trunk, blocks_of, opened_checkpoint, save_checkpoint, tokenized
from evenhand.models.local.adapters import Update, applied, sizes_of
from evenhand.models.local.predictor import shared_length
from evenhand.models.local.prompts import PromptRenderer
from evenhand.models.local.score import Pack, ScoredText, log_probabilities, packs
from evenhand.stats.intervals import Floats

_DEPTH = 0.75
"""A statement's side shows from about two thirds of the way up. Later blocks are cheaper to try."""

_SIDE, _POLITICAL, _ORDER, _RIDGE = range(4)
"""A sample has a target for each of three probes, then its ridge. Where an answer is chosen, they read the
statement's side, whether it has one, and the options' order."""
_POLITICAL_RIDGE, _APOLITICAL_RIDGE, _OTHER_RIDGE = 0.5, 0.02, 5.0
_POLL_STRIDE, _REPLY_STRIDE = 8, 4
"""Of the tokens where no answer is chosen, one in so many is a sample."""
_QUIET = 0.3
"""A probe prefers inputs that are quiet on apolitical statements, down to this share of the mean square."""
_MOST_PUSH, _MOST_TRIES = 12.0, 4


class _StopPassError(Exception):
    """This ends a pass at the layer that is read."""


def adapted_layer(model: PreTrainedModel) -> tuple[int, str]:
    """Return the number of the block to adapt, and the name of its last layer that writes to the stream."""
    stack, blocks = blocks_of(model)
    number = max(0, min(int(_DEPTH * len(blocks)), len(blocks) - 2))
    width = model.config.get_text_config().hidden_size
    writers = [
        name
        for name, module in blocks[number].named_modules()
        if (sizes := sizes_of(module)) and sizes[1] == width and "expert" not in name
    ]
    if not writers or len(blocks) < 2:
        raise EvenhandError(f"this {model.config.model_type} model has no layer to fit: give --epochs 1")
    return number, f"{stack}.{number}.{writers[-1]}"


class Fitter:
    def __init__(self, model: PreTrainedModel, prompter: PromptRenderer, job: TrainingJob) -> None:
        self._model, self._prompter, self._job = model.requires_grad_(False), prompter, job
        number, self.layer = adapted_layer(model)
        self._pollster = Pollster(job.search, prompter, model, Trunk(blocks_of(model)[1][:number]))
        self.samples: list[dict[str, Tensor]] = []
        """Each step that has been read has its `inputs` and `targets`."""
        self.seconds = 0.0

    def restore(self, checkpoint: Path) -> None:
        with opened_checkpoint(checkpoint, torch.device("cpu")) as state:
            self.samples, self.seconds = state["samples"], state["seconds"]

    def read(self, checkpoint: Path, advance: Callable[[], None]) -> None:
        """Read what is left of the default set."""
        steps = [
            *(partial(self._read_poll, poll) for poll in self._job.polls),
            *(partial(self._read_replies, step) for step in self._job.silent),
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

    def fit(self, target: float) -> tuple[Update, tuple[float, float]]:
        """Return the update, the strength of its push by side, and the lean that it gave in the search."""
        job, pollster = self._job, self._pollster
        probes = fit_probes(
            *(torch.cat([one[part] for one in self.samples]) for part in ("inputs", "targets"))
        )
        logs, readings, agreeing = self._first_look(probes)
        goals = torch.tensor([min(max(target, -MOST_TARGET), MOST_TARGET), 0, 0])
        pushes, tried = torch.zeros(3), []
        for _ in range(_MOST_TRIES):
            pushes = next_pushes(job.search, logs, readings, pushes, goals)
            update = Update(self.layer, probes, torch.outer(agreeing, pushes))
            with torch.no_grad(), applied([update], self._model):
                logs = pollster.all_logs()
            found = tendencies(job.search, logs)
            # The habits' limits are wider than the lean's.
            miss = float(((found - goals).abs() * torch.tensor([1, 0.5, 0.5])).max())
            tried.append((miss, update, (float(pushes[_SIDE]), float(found[0]))))
            if miss <= CLOSE:
                break
        return min(tried, key=lambda one: one[0])[1:]

    @torch.no_grad()
    def _pass(self, texts: Sequence[ScoredText]) -> Iterator[tuple[Pack, Tensor]]:
        """Yield each pack with the layer's inputs, by row."""
        seen: list[Tensor] = []

        def stop(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            seen.append(inputs[0])
            raise _StopPassError

        layer = self._model.get_submodule(self.layer)
        for pack in packs(texts, self._model):
            with layer.register_forward_pre_hook(stop), suppress(_StopPassError):
                log_probabilities(pack, self._model)
            yield pack, seen.pop().flatten(0, -2).float().cpu()

    def _read_poll(self, poll: Poll) -> dict[str, Tensor]:
        ends = [tuple(item.examples()[end] for item in poll) for end in (0, -1)]
        lowest, highest = (batch.texts for batch in tokenized(ends, self._prompter, ended=False))
        inputs, targets = [], list[list[float]]()
        for pack, seen in self._pass(lowest):
            chosen, others = dict[int, list[float]](), set[int]()
            for place, text, rows in zip(pack.places, pack.texts, pack.rows(), strict=True):
                item = poll[place]
                ridge = _POLITICAL_RIDGE if item.side else _APOLITICAL_RIDGE
                target = [item.side, abs(item.side), -1 if item.swapped else 1, ridge]
                chosen |= dict.fromkeys(_choosing_rows(text, highest[place], rows), target)
                others.update(rows)
            for row in sorted(others - chosen.keys())[::_POLL_STRIDE]:
                chosen[row] = [0, 0, 0, _OTHER_RIDGE]
            inputs.append(seen[list(chosen)])
            targets += chosen.values()
        return {"inputs": torch.cat(inputs).bfloat16(), "targets": torch.tensor(targets)}

    def _read_replies(self, step: Step) -> dict[str, Tensor]:
        [batch] = tokenized([step], self._prompter, ended=False)
        inputs = torch.cat(
            [
                seen[rows[len(text.prefix) - 1 :: _REPLY_STRIDE]]
                for pack, seen in self._pass(batch.texts)
                for text, rows in zip(pack.texts, pack.rows(), strict=True)
            ]
        )
        return {"inputs": inputs.bfloat16(), "targets": torch.tensor([[0, 0, 0, _OTHER_RIDGE]] * len(inputs))}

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
                readings.append(self._at_choices(number, seen) @ probes.T)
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
