"""The device to run on, and the arithmetic that it does fast."""

import torch

from evenhand.errors import EvenhandError
from evenhand.models.local.checkpoint import Checkpoint

HALF = (torch.bfloat16, torch.float16)
ONEDNN: bool = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]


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
