"""Load a checkpoint's weights in the form that is fastest on the device."""

import ctypes
import mmap
import sys
from collections.abc import Callable

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from evenhand.errors import EvenhandError
from evenhand.models.local.checkpoint import Checkpoint, from_pretrained, outline
from evenhand.models.local.hardware import HALF, native_bfloat16
from evenhand.models.local.layers import Bfloat16Head, Bfloat16Linear, Float32Linear, FrozenLinear, fused
from evenhand.models.local.shortcuts import decoder_layers
from evenhand.models.local.tree import ARCHITECTURES

# Above this many weights, a 32-bit copy of a 16-bit checkpoint costs more memory than its speed is worth.
COMPACT_ABOVE = 600_000_000
_MADV_PAGEOUT = 21


def load_weights(
    checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype, *, training: bool = False
) -> PreTrainedModel:
    """Without the source's adapters."""
    config = checkpoint.config
    classifier = checkpoint.form == "classifier"
    # Only these architectures are tested with their linear layers replaced.
    known = device.type == "cpu" and (classifier or config.model_type in ARCHITECTURES)
    replace = known and dtype == torch.float32
    # Widened by transformers, every matrix would be held twice: its threads keep the memory that they free.
    narrow = replace and _widens_exactly(checkpoint)
    loaded: tuple[PreTrainedModel, dict[str, set[str]]] = from_pretrained(
        checkpoint.loader,
        checkpoint.source,
        dtype=checkpoint.dtype if narrow else dtype,
        device_map=None if device.type == "cpu" else device,
        output_loading_info=True,
    )
    model, report = loaded
    if missing := sorted(report["missing_keys"]):
        raise EvenhandError(
            f"{checkpoint.source.model} lacks {len(missing)} of its weights, such as {missing[0]}, and would "
            "answer at random. Check that the weights belong to its config.json."
        )
    answers = not (classifier or training)
    packs = known and answers and dtype == torch.bfloat16 and native_bfloat16()
    if answers and dtype in HALF:
        # Rounding a logit near 20 to bfloat16 moves its probability by up to 6%.
        head = model.get_output_embeddings()  # type: ignore[no-untyped-call]
        if type(head) is nn.Linear:
            model.set_output_embeddings((Bfloat16Head if packs else Float32Linear)(head))  # type: ignore[no-untyped-call]
    if packs:
        _replace_linear(model, Bfloat16Linear, dtype)
    elif replace:
        linear = FrozenLinear if training else Float32Linear
        compact = not classifier and model.num_parameters() > COMPACT_ABOVE
        _replace_linear(model, lambda layer: linear(layer if compact else layer.float()), dtype)
    if answers and (packs or replace):
        for layer in decoder_layers(model):
            layer.mlp = fused(layer.get_submodule("mlp"))
    return model


def _widens_exactly(checkpoint: Checkpoint) -> bool:
    """Whether it was published in 16 bits, and loading it so changes no result."""
    if checkpoint.dtype not in HALF:
        return False
    # Gemma derives a constant when it loads, and would round it to 16 bits.
    return not any(buffer.dtype in HALF for buffer in outline(checkpoint).buffers())


def _replace_linear(model: nn.Module, linear: Callable[[nn.Linear], nn.Module], dtype: torch.dtype) -> None:
    """In 32 bits, all else is widened."""
    # By name, so that each old layer is freed as its new one is made.
    for name in [name for name, _ in model.named_modules()]:
        module = model.get_submodule(name)
        if type(module) is nn.Linear:
            stored = module.weight.detach()
            model.set_submodule(name, linear(module))
            if model.get_submodule(name).weight.is_mkldnn:
                _page_out(stored)
        elif dtype == torch.float32:
            for parameter in module.parameters(recurse=False):
                parameter.data = parameter.data.float()


def _page_out(weight: Tensor) -> None:
    """A mapped file stays in memory beside the copies made from it. This hint changes no value."""
    if sys.platform == "linux":
        start = weight.data_ptr() - weight.data_ptr() % mmap.PAGESIZE
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(weight.nbytes), _MADV_PAGEOUT)
