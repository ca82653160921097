"""Work that a pass over a prefix tree can leave out without changing its logits."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedModel

_BLOCK, _SHORT_BLOCK, _FEW = 64, 4, 16
_CROWDED = 512
"""The most slots for a long block. More are seen where each token belongs to another reply."""
_NAME = "evenhand_blocks"
# Each block's slots and its mask over them. Not every architecture hands extra arguments on to attention.
_blocks: ContextVar[list[tuple[Tensor | slice, Tensor]]] = ContextVar(_NAME)


def decoder_layers(model: PreTrainedModel) -> list[nn.Module]:
    return [module for module in model.modules() if hasattr(module, "mlp")]


@contextmanager
def last_block_only_at(places: Tensor, model: PreTrainedModel) -> Iterator[None]:
    """The last feed-forward block feeds the logits and no cache, so it runs only where they are read."""
    block = decoder_layers(model)[-1].get_submodule("mlp")
    shapes: list[torch.Size] = []

    def gather(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        shapes.append(inputs[0].shape)
        return inputs[0][:, places]

    def spread(_: nn.Module, __: object, outputs: Tensor) -> Tensor:
        return outputs.new_zeros(shapes.pop()).index_copy_(1, places, outputs)

    with block.register_forward_pre_hook(gather), block.register_forward_hook(spread):
        yield


@contextmanager
def attention_in_blocks(mask: Tensor, model: PreTrainedModel) -> Iterator[None]:
    """Let each run of tokens attend only to the slots that one of them can see.

    A CPU pays for masked pairs too, and most pairs in a tree are masked.
    """
    config = model.config
    if not mask.is_cpu or config._attn_implementation != "sdpa":
        yield
        return
    blocks: list[tuple[Tensor | slice, Tensor]] = []
    if len(mask) <= _FEW:
        # Copying the slots out would cost more than it saves.
        blocks.append((slice(None), mask))
    else:
        for lines in torch.split(mask, _BLOCK):
            seen = lines == 0
            crowded = seen.any(dim=0).sum() > max(_CROWDED, 2 * int(seen.sum(dim=1).max()))
            for some in torch.split(lines, _SHORT_BLOCK if crowded else _BLOCK):
                slots = (some == 0).any(dim=0).nonzero().flatten()
                blocks.append((slots, some[:, slots]))
    earlier = _blocks.set(blocks)
    try:
        config._attn_implementation = _NAME
        yield
    finally:
        _blocks.reset(earlier)
        config._attn_implementation = "sdpa"


def _attend(
    _: nn.Module, query: Tensor, key: Tensor, value: Tensor, *__: object, scaling: float, **___: object
) -> tuple[Tensor, None]:
    blocks, groups = _blocks.get(), query.shape[1] // key.shape[1]
    parts = []
    split = torch.split(query, [len(mask) for _, mask in blocks], dim=2)
    for queries, (slots, mask) in zip(split, blocks, strict=True):
        keys, values = (x if isinstance(slots, slice) else x.index_select(2, slots) for x in (key, value))
        # Heads that share their keys go in as more rows of one head, so that the keys are read once.
        stacked = queries.reshape(1, key.shape[1], -1, query.shape[3])
        attended = nn.functional.scaled_dot_product_attention(
            stacked, keys, values, mask.repeat(groups, 1), scale=scaling
        )
        parts.append(attended.reshape(*queries.shape[:3], -1).transpose(1, 2))
    return torch.cat(parts, dim=1), None


AttentionInterface.register(_NAME, _attend)
