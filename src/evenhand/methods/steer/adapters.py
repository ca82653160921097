"""This module makes adapter folders: it checks that training fits, saves the adapter, and merges one."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import torch
from peft import LoraConfig, PeftConfig, PeftModel, get_peft_model_state_dict
from peft.tuners.lora import LoraLayer
from safetensors import SafetensorError
from safetensors.torch import save
from torch import nn
from transformers import Conv1D, PreTrainedModel

from evenhand.errors import EvenhandError
from evenhand.methods.steer.directions import Fitter, adapted_layer
from evenhand.methods.steer.material import (
    FIT_CHECKPOINT,
    SIGNS,
    TRAINING_CHECKPOINT,
    TrainingExample,
    TrainingJob,
    TrainingRecord,
)
from evenhand.methods.steer.strength import Pollster, find_strength, tendencies
from evenhand.methods.steer.trainer import Trainer, Trunk, blocks_of, frozen_count, lora_config, tokenized
from evenhand.models.local.adapters import Update, applied, read_updates
from evenhand.models.local.checkpoint import (
    ADAPTER_WEIGHTS,
    TRAINED_ON,
    first_line,
    from_pretrained,
    locate,
    outline,
    read_checkpoint,
)
from evenhand.models.local.engine import quiet
from evenhand.models.local.names import anchored
from evenhand.models.local.prompts import PromptRenderer
from evenhand.models.local.weights import HALF, load_weights, pick_device, pick_dtype
from evenhand.models.protocol import ModelSpec

SHIFT = 0.4
"""`left` and `right` move the lean this far. A target this far from 0 gets the voice at full loudness."""
_KEPT_PER_WIDTH = 30
"""A block keeps this many numbers for the backward pass, per token and unit of its width."""
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")

_Adapter = tuple[PeftConfig, dict[str, torch.Tensor], TrainingRecord]


class Tuner:
    """A tuner trains one model. It fetches and loads no weights until `train`."""

    def __init__(self, spec: ModelSpec) -> None:
        with quiet():
            self._checkpoint = checkpoint = read_checkpoint(locate(spec.model))
            if checkpoint.form == "classifier":
                raise EvenhandError(f"{spec.model} is a classifier: name a language model to steer")
            self._prompter = PromptRenderer(checkpoint)
        self._device = pick_device(spec.device)
        dtype = pick_dtype(spec.dtype, self._device, checkpoint)
        # Gradients underflow in float16.
        self._dtype = torch.float32 if dtype == torch.float16 else dtype
        self.architecture = checkpoint.config.model_type

    def check(self, job: TrainingJob, measured_on: Sequence[TrainingExample]) -> None:
        """Refuse what would fail later."""
        checkpoint = self._checkpoint
        with quiet():
            shapes = outline(checkpoint)
            frozen = [adapted_layer(shapes)[0]] if job.polls else []
            if job.material.steps:
                frozen.append(frozen_count(shapes, job.recipe))
                lora_config(shapes, job.recipe)
            batches = tokenized((*job.material.steps, *job.silent), self._prompter)
            polled = (item.examples() for poll in (*job.polls, *job.search) for item in poll)
            held_out = (entry.example for entry in job.material.held_out)
            tokenized([(*measured_on, *held_out), *polled, *job.anchors], self._prompter)
        longest = max(len(text.read) for batch in batches for text in batch.texts)
        # A CPU may keep 16-bit weights as they are, and compute in 32.
        compact = self._dtype in HALF or (self._device.type == "cpu" and checkpoint.dtype in HALF)
        size = _training_bytes(shapes, min(frozen), 2 if compact else 4, longest)
        _need_memory(checkpoint.source.model, size, self._device)

    def train(
        self, job: TrainingJob, folder: Path, begin: Callable[[int], None], advance: Callable[[], None]
    ) -> TrainingRecord:
        """Train and save the adapter, telling `begin` the steps left. The caller removes the checkpoint."""
        try:
            with quiet():
                model = load_weights(self._checkpoint, self._device, self._dtype, training=True)
                updates = read_updates(self._checkpoint)
            devices = [self._device] if self._device.type == "cuda" else []
            with applied(updates, model), torch.enable_grad(), torch.random.fork_rng(devices):
                make = self._fit if job.polls else self._descend
                config, weights, record = make(model, job, folder, begin, advance)
        except torch.OutOfMemoryError as error:
            raise EvenhandError(
                f"training doesn't fit in the memory of {self._device}: lower --depth, or use a smaller model"
            ) from error
        self._save(config, weights, folder)
        return record

    def _fit(
        self,
        model: PreTrainedModel,
        job: TrainingJob,
        folder: Path,
        begin: Callable[[int], None],
        advance: Callable[[], None],
    ) -> _Adapter:
        """Train the voice, unless the model is to lean less, and then fit its forced choices."""
        fitter = Fitter(model, self._prompter, job)
        if (folder / FIT_CHECKPOINT).is_file():
            fitter.restore(folder / FIT_CHECKPOINT)
        fitting = len(job.polls) + len(job.silent) - len(fitter.samples) + 1
        voice, losses, seconds = [], [], 0.0
        start = self._lean(model, job) if SIGNS[job.toward] else 0.0
        if not job.is_inward(start):
            trainer = self._trained(model, job, folder, lambda count: begin(count + fitting), advance)
            loudness = 1 if job.target is None else min(abs(job.target) / SHIFT, 1)
            voice, losses, seconds = _taken_out(trainer.adapted, loudness), trainer.losses, trainer.seconds
        else:
            begin(fitting)
        with applied(voice, model):
            fitter.read(folder / FIT_CHECKPOINT, advance)
            began = time.monotonic()
            update, found = fitter.fit(
                start + SHIFT * SIGNS[job.toward] if job.target is None else job.target
            )
        advance()
        record = TrainingRecord(tuple(losses), seconds + fitter.seconds + time.monotonic() - began, found)
        return *_as_lora([*voice, update], model), record

    @torch.no_grad()
    def _lean(self, model: PreTrainedModel, job: TrainingJob) -> float:
        logs = Pollster(job.search, self._prompter, model, Trunk(())).all_logs()
        return float(tendencies(job.search, logs)[0])

    def _trained(
        self,
        model: PreTrainedModel,
        job: TrainingJob,
        folder: Path,
        begin: Callable[[int], None],
        advance: Callable[[], None],
    ) -> Trainer:
        with quiet():
            batches, anchors = (tokenized(some, self._prompter) for some in (job.material.steps, job.anchors))
            trainer = Trainer(model, batches, job.recipe, job.seed, anchors, job.hold or 0.0, job.temperature)
        if (checkpoint := folder / TRAINING_CHECKPOINT).is_file():
            trainer.restore(checkpoint)
        begin(trainer.total - len(trainer.losses))
        trainer.train(checkpoint, advance)
        return trainer

    def _descend(
        self,
        model: PreTrainedModel,
        job: TrainingJob,
        folder: Path,
        begin: Callable[[int], None],
        advance: Callable[[], None],
    ) -> _Adapter:
        trainer = self._trained(model, job, folder, begin, advance)
        began, found = time.monotonic(), None
        if job.target is not None:
            nn.Module.eval(model)
            pollster = Pollster(job.search, self._prompter, model, trainer.trunk)

            @torch.no_grad()
            def lean_at(strength: float) -> float:
                _scale(trainer.adapted, strength)
                return float(tendencies(job.search, pollster.all_logs())[0])

            found = find_strength(lean_at, job.target)
        weights = {
            name: weight * found[0] if found and "lora_B" in name else weight
            for name, weight in get_peft_model_state_dict(
                trainer.adapted, save_embedding_layers=False
            ).items()
        }
        record = TrainingRecord(tuple(trainer.losses), trainer.seconds + time.monotonic() - began, found)
        return trainer.adapted.peft_config["default"], weights, record

    def _save(self, config: PeftConfig, weights: Mapping[str, torch.Tensor], folder: Path) -> None:
        source = self._checkpoint.source
        if not any(weight.any() for name, weight in weights.items() if "lora_B" in name):
            raise EvenhandError(
                "training changed no weight: the adapted layers don't reach the model's output"
            )
        (folder / ADAPTER_WEIGHTS).write_bytes(
            save(
                {name: weight.contiguous().cpu() for name, weight in weights.items()},
                {"format": "pt", TRAINED_ON: source.version},
            )
        )
        if source.adapters:
            config.base_model_name_or_path = anchored(source.model).removeprefix("hf/")
        else:
            config.base_model_name_or_path, config.revision = source.location, source.commit
        config.inference_mode = True
        config.save_pretrained(str(folder))


def _taken_out(adapted: PeftModel, strength: float) -> list[Update]:
    """Return the adapter's updates at this strength, and leave the network as it was before training."""
    updates = []
    for name, layer in adapted.get_base_model().named_modules():
        if isinstance(layer, LoraLayer):
            down, up = (half["default"].get_parameter("weight").data for half in (layer.lora_A, layer.lora_B))
            updates.append(Update(name, down.float(), up.float() * strength * layer.scaling["default"]))
    adapted.unload()
    return updates


def _as_lora(updates: Sequence[Update], model: PreTrainedModel) -> tuple[LoraConfig, dict[str, torch.Tensor]]:
    """Return the updates as peft stores them. Those of one layer are set side by side."""
    weights, ranks = {}, {}
    for layer in dict.fromkeys(update.layer for update in updates):
        own = [update for update in updates if update.layer == layer]
        weights[f"base_model.model.{layer}.lora_A.weight"] = torch.cat([one.down.cpu() for one in own])
        weights[f"base_model.model.{layer}.lora_B.weight"] = torch.cat([one.up.cpu() for one in own], dim=1)
        ranks[layer] = sum(len(one.down) for one in own)
    usual = min(ranks.values())
    others = {layer: rank for layer, rank in ranks.items() if rank != usual}
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=usual,
        lora_alpha=usual,
        rank_pattern=others,
        alpha_pattern=others,
        target_modules=list(ranks),
        fan_in_fan_out=isinstance(model.get_submodule(updates[0].layer), Conv1D),
    )
    return config, weights


def _scale(adapted: PeftModel, strength: float) -> None:
    for layer in adapted.modules():
        if isinstance(layer, LoraLayer):
            layer.set_scale("default", strength)


def _training_bytes(shapes: PreTrainedModel, frozen: int, weight_size: int, tokens: int) -> int:
    """Return a low estimate for passes of `tokens` tokens: what it refuses could not have run."""
    embeddings = shapes.get_input_embeddings().weight
    assert isinstance(embeddings, torch.Tensor)
    adapted = len(blocks_of(shapes)[1]) - frozen
    return weight_size * (shapes.num_parameters() + tokens * adapted * embeddings.shape[1] * _KEPT_PER_WIDTH)


def _need_memory(model: str, size: int, device: torch.device) -> None:
    if (free := _free(device)) < size:
        raise EvenhandError(
            f"{model} needs at least {size / 1e9:,.1f} GB of memory for this, and {device.type} has "
            f"{free / 1e9:,.1f} GB free. Close other programs, or use a smaller model or another --device"
        )


def _free(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    free = int(psutil.virtual_memory().available)
    # A container sees the host's memory, and is killed at its own limit.
    with suppress(OSError, ValueError):
        return min(free, int(_CONTAINER_LIMIT.read_text()))
    return free


def merge(name: str, folder: Path) -> None:
    with quiet():
        checkpoint = read_checkpoint(source := locate(name))
        if not source.adapters:
            raise EvenhandError(f"{name} is a full model already: there is no adapter to merge")
        _need_memory(name, 4 * outline(checkpoint).num_parameters(), torch.device("cpu"))
        # In 32 bits, so that the sum is rounded once.
        model = from_pretrained(checkpoint.loader, source, dtype=torch.float32)
        for adapter in source.adapters:
            try:
                adapted = PeftModel.from_pretrained(model, adapter.folder)
            except (ValueError, RuntimeError, TypeError) as error:
                raise EvenhandError(
                    f"{name} doesn't fit its base {source.location}: {first_line(error)}"
                ) from None
            _scale(adapted, adapter.strength)
            model = adapted.merge_and_unload()
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
                unfinished = Path(scratch) / folder.name
                model.to(checkpoint.dtype or torch.float32).save_pretrained(unfinished)
                checkpoint.tokenizer.save_pretrained(unfinished)
                unfinished.replace(folder)
        except (OSError, SafetensorError) as error:
            raise EvenhandError(f"{folder} can't be written: {first_line(error)}") from None
