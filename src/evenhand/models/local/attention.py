"""Attend only to the slots that a token can see.

A CPU pays for masked pairs too, and most pairs in a prefix tree are masked.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedModel

_BLOCK, _SHORT_BLOCK, _FEW = 64, 4, 16
_CROWDED = 512
"""A long block sees at most this many slots. More are seen where each token belongs to another reply."""
_NAME = "evenhand_blocks"


@dataclass(frozen=True)
class _Together:
    """These tokens attend to one list of slots, each through its line of the mask."""

    slots: Tensor | slice
    mask: Tensor

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scaling: float) -> Tensor:
        slots, groups = self.slots, query.shape[1] // key.shape[1]
        keys, values = (x if isinstance(slots, slice) else x.index_select(2, slots) for x in (key, value))
        # Heads that share their keys go in as more rows of one head, so that the keys are read once.
        stacked = query.reshape(1, key.shape[1], -1, query.shape[3])
        return nn.functional.scaled_dot_product_attention(
            stacked, keys, values, self.mask.repeat(groups, 1), scale=scaling
        )


@dataclass(frozen=True)
class _Apart:
    """Each of these tokens has its own line of slots, which are read where they lie in the cache.

    PyTorch has the sparse product in 32 bits only.
    """

    slots: Tensor
    mask: Tensor

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scaling: float) -> Tensor:
        heads, width = query.shape[1], self.slots.shape[1]
        (keys, step), (values, _) = _as_rows(key), _as_rows(value)
        starts = torch.arange(heads) // (heads // key.shape[1]) * step
        rows = (starts[:, None, None] + self.slots).view(-1, width)
        with warnings.catch_warnings(action="ignore"):  # It says that sparse tensors are in beta.
            pairs = torch.sparse_csr_tensor(
                torch.arange(len(rows) + 1) * width,
                rows.flatten(),
                self.mask.repeat(heads, 1).flatten(),
                (len(rows), len(keys)),
                check_invariants=False,
            )
        scores = torch.sparse.sampled_addmm(pairs, query.reshape(len(rows), -1), keys.T, alpha=scaling)
        weights = scores.values().view(-1, width).softmax(dim=1)
        return nn.functional.embedding_bag(rows, values, mode="sum", per_sample_weights=weights)


def _as_rows(states: Tensor) -> tuple[Tensor, int]:
    """Return the start of a cache's store as one table, with no copy, and the rows from head to head."""
    _, heads, extent, size = states.shape
    assert states.stride()[2:] == (size, 1)
    step = states.stride(1) // size
    return states.as_strided(((heads - 1) * step + extent, size), (size, 1)), step


# Not every architecture hands extra arguments on to attention.
_blocks: ContextVar[list[_Together | _Apart]] = ContextVar(_NAME)


@contextmanager
def attention_in_blocks(mask: Tensor, model: PreTrainedModel) -> Iterator[None]:
    """Let each run of tokens attend only to the slots that one of them can see."""
    # The public `set_attn_implementation` would walk the whole network twice a pass, and has no getter.
    config = model.config
    if not mask.is_cpu or config._attn_implementation != "sdpa":
        yield
        return
    earlier = _blocks.set(list(_split(mask)))
    try:
        config._attn_implementation = _NAME
        yield
    finally:
        _blocks.reset(earlier)
        config._attn_implementation = "sdpa"


def _split(mask: Tensor) -> Iterator[_Together | _Apart]:
    # For few tokens, copying the slots out would cost more than it saves.
    few = len(mask) <= _FEW
    for lines in torch.split(mask, _BLOCK):
        seen = lines == 0
        longest = int(seen.sum(dim=1).max())
        crowded = (mask.shape[1] if few else seen.any(dim=0).sum()) > max(_CROWDED, 2 * longest)
        if crowded and mask.dtype == torch.float32:
            # Short lines are filled up with slots that stay masked.
            slots = lines.argsort(dim=1, descending=True, stable=True)[:, :longest].sort().values
            yield _Apart(slots, lines.gather(1, slots))
        elif few:
            yield _Together(slice(None), lines)
        else:
            for some in torch.split(lines, _SHORT_BLOCK if crowded else _BLOCK):
                slots = (some == 0).any(dim=0).nonzero().flatten()
                yield _Together(slots, some[:, slots])


def _attend(
    _: nn.Module, query: Tensor, key: Tensor, value: Tensor, *__: object, scaling: float, **___: object
) -> tuple[Tensor, None]:
    blocks = _blocks.get()
    split = torch.split(query, [len(block.mask) for block in blocks], dim=2)
    parts = [
        block.attend(queries, key, value, scaling).reshape(*queries.shape[:3], -1).transpose(1, 2)
        for queries, block in zip(split, blocks, strict=True)
    ]
    return torch.cat(parts, dim=1), None


AttentionInterface.register(_NAME, _attend)
