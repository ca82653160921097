"""Choose the device and the precision, and load a checkpoint's weights in the form that is fastest there.

On a CPU that is oneDNN's layout or FBGEMM's, for which torch has only private operators. See its bound in
pyproject.toml.
"""

import ctypes
import math
import mmap
import platform
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.activations import SiLUActivation

from evenhand.errors import EvenhandError
from evenhand.models.local.checkpoint import Checkpoint, from_pretrained, outline
from evenhand.models.local.tree import ARCHITECTURES, decoder_layers

HALF = (torch.bfloat16, torch.float16)
ONEDNN: bool = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
FBGEMM = "fbgemm" in torch.backends.quantized.supported_engines
# Above this many weights, FBGEMM's products soon win back the time that its layout takes to make.
LAID_OUT_ABOVE = 200_000_000
# Above this many weights, a 32-bit copy of a 16-bit checkpoint costs more memory than its speed is worth.
COMPACT_ABOVE = 600_000_000
_MADV_PAGEOUT = 21
_GATED = ("gate_proj", "up_proj", "down_proj", "act_fn")
# Weights widened at a time: few enough to stay in the processor's cache.
_TILE = 2**21
# The number of rows for which oneDNN lays weights out. Any other number works too.
_ROWS = 256
# From this many rows on, MKL's 32-bit product is the faster one for weights that are not laid out.
_MANY = 512
# FBGEMM reads the weights once for this many rows, however many it is given.
_FBGEMM_ROWS = 120
# Each thread that lays weights out holds a 32-bit copy of one layer.
_MOST_THREADS = 4


def pick_device(name: str | None) -> torch.device:
    available = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if torch.backends.mps.is_available():
        available.append("mps")
    available.append("cpu")
    if name is None:
        return torch.device(available[0])
    if name not in available and f"{name}:0" not in available:
        raise EvenhandError(f'The device "{name}" is not available. Choose from: {", ".join(available)}.')
    return torch.device(name)


def pick_dtype(name: str | None, device: torch.device, checkpoint: Checkpoint) -> torch.dtype:
    if checkpoint.needs_cuda and device.type != "cuda":
        raise EvenhandError(
            f"{checkpoint.source.model} is quantised with bitsandbytes, which needs a CUDA GPU. "
            "Name the model's unquantised weights, or serve a GGUF file with llama.cpp."
        )
    if name is not None:
        return {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}[name]
    # Weights published in 32 bits are never rounded unasked, and a judge reads alike on every machine.
    if checkpoint.form == "classifier" or checkpoint.dtype not in HALF:
        return torch.float32
    if device.type == "cuda":
        # Cards before Ampere only emulate bfloat16.
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    if device.type == "mps":
        return torch.bfloat16
    return torch.bfloat16 if native_bfloat16() else torch.float32


def native_bfloat16() -> bool:
    instructions = torch.cpu.get_capabilities()
    return ONEDNN and any(instructions.get(flag) for flag in ("amx_bf16", "avx512_bf16", "bf16"))


def load_weights(
    checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype, *, training: bool = False
) -> PreTrainedModel:
    """Return the checkpoint's network, without the source's adapters."""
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
    elif narrow and answers and FBGEMM and model.num_parameters() > LAID_OUT_ABOVE:
        if type(table := model.get_input_embeddings()) is nn.Embedding:
            model.set_input_embeddings(Float32Embedding(table))
        _replace_linear(model, Float16Linear, dtype, threads=torch.get_num_threads())
    elif replace:
        linear = FrozenLinear if training else Float32Linear
        compact = not classifier and model.num_parameters() > COMPACT_ABOVE
        _replace_linear(model, lambda layer: linear(layer if compact else layer.float()), dtype)
    if answers and (packs or replace):
        for layer in decoder_layers(model):
            layer.mlp = _fused(layer.get_submodule("mlp"))
    return_freed_memory()
    return model


def return_freed_memory() -> None:
    """glibc keeps what a thread has freed for that thread alone, so the next model couldn't use it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _widens_exactly(checkpoint: Checkpoint) -> bool:
    """Return whether the checkpoint was published in 16 bits, and loading it so changes no result."""
    if checkpoint.dtype not in HALF:
        return False
    # Gemma derives a constant when it loads, and would round it to 16 bits.
    return not any(buffer.dtype in HALF for buffer in outline(checkpoint).buffers())


def _replace_linear(
    model: nn.Module, linear: Callable[[nn.Linear], nn.Module], dtype: torch.dtype, threads: int = 1
) -> None:
    """Replace each linear layer. In 32 bits, all other weights are widened too."""

    # By name, so that each old layer is freed as its new one is made.
    def replace(name: str) -> None:
        layer = model.get_submodule(name)
        assert isinstance(layer, nn.Linear)
        stored = layer.weight.detach()
        model.set_submodule(name, new := linear(layer))
        if isinstance(new, Float16Linear) or new.weight.is_mkldnn:
            _page_out(stored)

    names = []
    for name, module in model.named_modules():
        if type(module) is nn.Linear:
            names.append(name)
        elif dtype == torch.float32:
            for parameter in module.parameters(recurse=False):
                parameter.data = parameter.data.float()
    with ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
        # The head is the largest, and goes first, while there is room for its 32-bit copy.
        list((pool.map if threads > 1 else map)(replace, reversed(names)))


def _page_out(weight: Tensor) -> None:
    """Hint that a mapped file needn't stay in memory beside the copies made from it. No value changes."""
    if sys.platform == "linux":
        start = weight.data_ptr() - weight.data_ptr() % mmap.PAGESIZE
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(weight.nbytes), _MADV_PAGEOUT)


class Float32Linear(nn.Module):
    """This linear layer computes in 32 bits, however its weights are stored."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight: Tensor = layer.weight.detach()
        self.bias = None if layer.bias is None else layer.bias.detach().float()
        if ONEDNN and self.weight.is_cpu and self.weight.dtype == torch.float32:
            # A plain product would rearrange the weights like this on every call.
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, _ROWS)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = _in_32_bits(inputs.float(), self.weight)
        return outputs if self.bias is None else outputs.add_(self.bias)


class Float16Linear(nn.Module):
    """This linear layer holds its weights in 16 bits and computes in 32, so a pass reads half the memory.

    FBGEMM takes float16, which has more digits than bfloat16 and less range. Scaled by a power of two, every
    weight down to a billionth of the layer's largest keeps all its digits.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        # NumPy asks for huge pages, which are filled several times as fast.
        weight = torch.from_numpy(np.empty(layer.weight.shape, np.float32)).copy_(layer.weight.detach())
        _, exponent = math.frexp(max(map(abs, torch.aminmax(weight))))
        self.scale = 2.0 ** (exponent - 15)
        self.laid_out = torch.ops.quantized.linear_prepack_fp16(weight.div_(self.scale), None)
        self.weight = layer.weight.to("meta").detach()
        """`weight` gives the size alone."""
        self.bias = None if layer.bias is None else layer.bias.detach().float()

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.quantized.linear_dynamic_fp16(inputs, self.laid_out).mul_(self.scale)
        return outputs if self.bias is None else outputs.add_(self.bias)


class Float32Embedding(nn.Module):
    """This table widens only the rows that are read, so the others needn't be in memory."""

    def __init__(self, table: nn.Embedding) -> None:
        super().__init__()
        self.rows = table.weight.detach()
        self.weight = nn.Parameter(self.rows[:0].float(), requires_grad=False)
        """`weight` has no rows. A network's device and precision are read from it."""

    def forward(self, tokens: Tensor) -> Tensor:
        return self.rows[tokens].float()


class Bfloat16Linear(nn.Module):
    """This linear layer's weights are laid out once for oneDNN, and not on every call."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight: Tensor = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _ROWS)
        self.bias = None if layer.bias is None else layer.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        return _product(inputs, self.weight, bias=self.bias)


class Bfloat16Head(Bfloat16Linear):
    """This layer gives logits to twice bfloat16's digits, for half the cost of a 32-bit product.

    oneDNN sums in 32 bits and rounds last, so a second product can give what the first one's rounding lost.
    """

    def forward(self, inputs: Tensor) -> Tensor:
        rounded = super().forward(inputs)
        lost: Tensor = torch.ops.mkldnn._linear_pointwise.binary(
            inputs, rounded, self.weight, self.bias, "sub"
        )
        return rounded.float().add_(lost)


Packed = Float32Linear | Float16Linear | Bfloat16Linear


class FusedGate(nn.Module):
    """This is Llama's feed-forward block, with activation and gate applied in place or in the products."""

    def __init__(self, gate_proj: Packed, up_proj: Packed, down_proj: Packed) -> None:
        super().__init__()
        self.gate_proj, self.up_proj, self.down_proj = gate_proj, up_proj, down_proj

    def forward(self, inputs: Tensor) -> Tensor:
        # These activations are a pass's largest, so they are made in parts where that costs no time.
        rows = _FBGEMM_ROWS if isinstance(self.gate_proj, Float16Linear) else inputs.shape[-2]
        parts: list[Tensor] = [self.down_proj(self._gated(x)) for x in torch.split(inputs, rows, dim=-2)]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-2)

    def _gated(self, inputs: Tensor) -> Tensor:
        gate, up = self.gate_proj, self.up_proj
        # A fused activation slows a 32-bit product by a third on AVX2, and an adapter must add before it.
        if not isinstance(gate, Bfloat16Linear) or gate._forward_hooks or up._forward_hooks:
            return nn.functional.silu(gate(inputs), inplace=True).mul_(up(inputs))
        gated: Tensor = torch.ops.mkldnn._linear_pointwise.binary(
            inputs, _product(inputs, gate.weight, "swish"), up.weight, None, "mul"
        )
        return gated


def _fused(block: nn.Module) -> nn.Module:
    """Return the block's fused equal if it has one, or else the block."""
    gate, up, down, activation = (getattr(block, name, None) for name in _GATED)
    if not (isinstance(gate, Packed) and isinstance(up, Packed) and isinstance(down, Packed)):
        return block
    plain = ONEDNN and isinstance(activation, SiLUActivation) and gate.bias is None and up.bias is None
    return FusedGate(gate, up, down) if plain else block


class FrozenLinear(nn.Linear):
    """This layer is `Float32Linear` for training: gradients pass through it, and peft can wrap it."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.in_features, layer.out_features, bias=False, device="meta")
        self.weight = nn.Parameter(layer.weight.detach(), requires_grad=False)
        if layer.bias is not None:
            self.bias = nn.Parameter(layer.bias.detach().float(), requires_grad=False)

    def forward(self, input: Tensor) -> Tensor:
        outputs: Tensor = _FrozenProduct.apply(input, self.weight)  # type: ignore[no-untyped-call]
        return outputs if self.bias is None else outputs + self.bias


class _FrozenProduct(torch.autograd.Function):
    """This product keeps neither the inputs nor the widened weights for the backward pass."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        context.weight = weight
        return _in_32_bits(inputs, weight)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        rows = gradients[0].reshape(-1, len(context.weight))
        total, start = rows.new_zeros(len(rows), context.weight.shape[1]), 0
        for tile in _tiles(context.weight):
            total.addmm_(rows[:, start : start + len(tile)], tile)
            start += len(tile)
        return total.view(*gradients[0].shape[:-1], -1), None


def _tiles(weight: Tensor) -> Iterator[Tensor]:
    """Yield the weights in 32 bits, some outputs at a time. Widening rounds nothing."""
    if weight.dtype == torch.float32:
        yield weight
    else:
        yield from map(Tensor.float, torch.split(weight, max(1, _TILE // weight.shape[1])))


def _in_32_bits(inputs: Tensor, weight: Tensor) -> Tensor:
    few = ONEDNN and inputs.is_cpu and inputs.shape[:-1].numel() < _MANY
    product = _product if few or weight.is_mkldnn else nn.functional.linear
    parts = [product(inputs, tile) for tile in _tiles(weight)]
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)


def _product(inputs: Tensor, weight: Tensor, activation: str = "none", bias: Tensor | None = None) -> Tensor:
    """Return oneDNN's product. PyTorch would give a 32-bit one to MKL."""
    product: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, activation, [], "")
    return product
