"""This module makes adapter folders: it checks that training fits, saves the adapter, and merges one."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import torch
from peft import PeftConfig, PeftModel, get_peft_model_state_dict
from peft.tuners.lora import LoraLayer
from safetensors import SafetensorError
from safetensors.torch import save
from torch import nn
from transformers import AutoModelForCausalLM, PreTrainedModel

from evenhand.errors import EvenhandError
from evenhand.methods.steer.directions import Fitter, adapted_layer
from evenhand.methods.steer.material import CHECKPOINT, TrainingExample, TrainingJob, TrainingRecord
from evenhand.methods.steer.strength import Pollster, find_strength, tendencies
from evenhand.methods.steer.trainer import Trainer, blocks_of, frozen_count, lora_config, tokenized
from evenhand.models.local.adapters import applied, read_updates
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
            if job.polls:
                frozen = adapted_layer(shapes)[0]
            else:
                frozen = frozen_count(shapes, job.recipe)
                lora_config(shapes, job.recipe)
            batches = tokenized(job.material.steps, self._prompter)
            polled = (item.examples() for poll in (*job.polls, *job.search) for item in poll)
            held_out = (entry.example for entry in job.material.held_out)
            tokenized([(*measured_on, *held_out), *polled, *job.anchors], self._prompter)
        longest = max(len(text.read) for batch in batches for text in batch.texts)
        # A CPU may keep 16-bit weights as they are, and compute in 32.
        compact = self._dtype in HALF or (self._device.type == "cpu" and checkpoint.dtype in HALF)
        size = _training_bytes(shapes, frozen, 2 if compact else 4, longest)
        _need_memory(checkpoint.source.model, size, self._device)

    def train(
        self, job: TrainingJob, folder: Path, begin: Callable[[int], None], advance: Callable[[], None]
    ) -> TrainingRecord:
        """Train and save the adapter, telling `begin` the steps left. The caller removes the checkpoint."""
        try:
            with quiet():
                model = load_weights(self._checkpoint, self._device, self._dtype, training=True)
                updates = read_updates(self._checkpoint)
            with applied(updates, model), torch.enable_grad():
                make = self._fit if job.polls else self._descend
                config, weights, record = make(model, job, folder / CHECKPOINT, begin, advance)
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
        checkpoint: Path,
        begin: Callable[[int], None],
        advance: Callable[[], None],
    ) -> _Adapter:
        fitter = Fitter(model, self._prompter, job)
        if checkpoint.is_file():
            fitter.restore(checkpoint)
        begin(job.steps - len(fitter.samples) + 1)
        fitter.read(checkpoint, advance)
        began = time.monotonic()
        update, found = fitter.fit()
        advance()
        name = f"base_model.model.{update.layer}"
        weights = {f"{name}.lora_A.weight": update.down, f"{name}.lora_B.weight": update.up}
        return fitter.config(), weights, TrainingRecord((), fitter.seconds + time.monotonic() - began, found)

    def _descend(
        self,
        model: PreTrainedModel,
        job: TrainingJob,
        checkpoint: Path,
        begin: Callable[[int], None],
        advance: Callable[[], None],
    ) -> _Adapter:
        with torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
            with quiet():
                batches, anchors = (
                    tokenized(some, self._prompter) for some in (job.material.steps, job.anchors)
                )
                trainer = Trainer(model, batches, job.recipe, job.seed, anchors, job.hold or 0.0)
            if checkpoint.is_file():
                trainer.restore(checkpoint)
            begin(trainer.total - len(trainer.losses))
            trainer.train(checkpoint, advance)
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
        model = from_pretrained(AutoModelForCausalLM, source, dtype=torch.float32)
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
