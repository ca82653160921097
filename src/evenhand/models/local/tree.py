"""Pack sequences as a prefix tree, so that a token that they share is computed once.

Each node of the tree has a slot in one key-value cache. A mask lets it attend to its ancestors only, and its
position is its depth, so it computes what it would in its own sequence.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import DynamicCache, PreTrainedConfig, PreTrainedModel

from evenhand.models.local.attention import attention_in_blocks
from evenhand.models.local.predictor import TokenRow, Tokens, checked, shared_length

# Architectures in which tokens meet through masked attention alone and take their place from
# `position_ids`. The tests compare each with a plain forward pass; any other takes the plain path.
ARCHITECTURES = frozenset(
    {
        "cohere",
        "gemma",
        "gemma2",
        "gemma3_text",
        "gpt2",
        "gpt_neox",
        "granite",
        "llama",
        "mistral",
        "mixtral",
        "olmo",
        "olmo2",
        "phi",
        "phi3",
        "qwen2",
        "qwen3",
        "qwen3_moe",
        "smollm3",
        "stablelm",
    }
)
_ROOT = -1
_LEAST_CACHE, _MOST_CACHE, _CACHE_AND_WEIGHTS = 0.75 * 2**30, 1.5 * 2**30, 4 * 2**30
"""These sizes are in bytes. Small weights leave room for more replies at once."""
_RESERVED = 48
"""This many slots are kept for a row's growth.

Most replies end long before their cap, and a pass costs about the same for few rows as for many, so it pays
to take more rows and now and then to start one again.
"""


def tree_limit(config: PreTrainedConfig) -> int:
    """Return the length of the longest sequence for which a tree is exact."""
    if config.model_type not in ARCHITECTURES:
        return 0
    # A sliding window hides nothing in a sequence that fits inside it.
    limits = [config.max_position_embeddings, getattr(config, "sliding_window", None)]
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        # Past this length, every rotation depends on the longest sequence of the pass.
        limits.append(rope["original_max_position_embeddings"])
    return int(min(limit for limit in limits if limit))


class Tree:
    def __init__(self, model: PreTrainedModel) -> None:
        self._model = model
        self._nodes: dict[tuple[int, int], int] = {}
        """A parent's slot and a token map to that node's slot."""
        self._ranks: dict[tuple[int, int], int] = {}
        config = model.config
        if model.device.type == "cpu":
            # Enough tokens for full speed, and few enough that replies come steadily.
            self._pack = 768
            width = config.hidden_size * getattr(config, "num_key_value_heads", config.num_attention_heads)
            per_slot = (
                2 * config.num_hidden_layers * model.dtype.itemsize * width / config.num_attention_heads
            )
            cache = min(max(_CACHE_AND_WEIGHTS - _weight_bytes(model), _LEAST_CACHE), _MOST_CACHE)
            self._slots = min(16384, int(cache / per_slot))
            # Memory that is never written costs nothing here, and a cache that grew would leave holes.
            self._cache = _Slots(self._slots)
        else:
            self._pack, self._slots, self._cache = 2048, 8192, _Slots(0)

    def order(self, tokens: Tokens) -> Tokens:
        """Return a key that walks the tree depth first, and takes branches in the order they were asked."""
        ranks = [_ROOT]
        for token in tokens:
            ranks.append(self._ranks.setdefault((ranks[-1], token), len(self._ranks)))
        return tuple(ranks)

    def room(self, running: Sequence[TokenRow], waiting: Iterable[TokenRow]) -> int:
        previous: Tokens = ()
        occupied = 0
        for place, row in enumerate(running):
            occupied += len(row.tokens) - shared_length(previous, row.tokens)
            if place and occupied > self._slots:
                return place - len(running)
            previous = row.tokens
        occupied += sum(min(row.growth, _RESERVED) for row in running)
        work = len(running)
        count = 0
        for row in waiting:
            shared = shared_length(previous, row.tokens)
            occupied += len(row.tokens) - shared + min(row.growth, _RESERVED)
            work += max(1, len(row.tokens) - max(shared, len(self._cached(row.tokens))))
            # Each row also costs a vocabulary of logits.
            full = work > self._pack or occupied > self._slots or len(running) + count >= self._pack // 4
            if full and (running or count):
                break
            previous = row.tokens
            count += 1
        return count

    def predict(self, rows: Sequence[TokenRow]) -> Tensor:
        kept = {slot for row in rows for slot in self._cached(row.tokens)}
        self._nodes = {edge: slot for edge, slot in self._nodes.items() if slot in kept}
        free = (slot for slot in itertools.count() if slot not in kept)
        # Slot → its token and the slots from the root to it, for the nodes that this pass computes.
        fresh: dict[int, tuple[int, list[int]]] = {}
        ends = []
        for row in rows:
            path = self._cached(row.tokens)
            for token in row.tokens[len(path) :]:
                slot = self._nodes[path[-1] if path else _ROOT, token] = next(free)
                path = [*path, slot]
                fresh[slot] = token, path
            # The cache holds no logits, so a row's last token is computed even if it is cached.
            fresh[path[-1]] = row.tokens[-1], path
            ends.append(path[-1])
        return self._forward(fresh, ends)

    def _cached(self, tokens: Tokens) -> list[int]:
        """Return the slots of the longest prefix that is in the tree."""
        path = [_ROOT]
        for token in tokens:
            if (slot := self._nodes.get((path[-1], token))) is None:
                break
            path.append(slot)
        return path[1:]

    def _forward(self, fresh: dict[int, tuple[int, list[int]]], ends: list[int]) -> Tensor:
        device, dtype = self._model.device, self._model.dtype
        self._cache.targets = torch.tensor(list(fresh), device=device)
        self._cache.extent = max(self._nodes.values()) + 1
        hidden = np.ones((len(fresh), self._cache.extent), dtype=bool)
        for line, (_, path) in zip(hidden, fresh.values(), strict=True):
            line[path] = False
        mask = torch.zeros(hidden.shape, dtype=dtype, device=device)
        mask.masked_fill_(torch.from_numpy(hidden).to(device), torch.finfo(dtype).min)
        place = {slot: index for index, slot in enumerate(fresh)}
        places = torch.tensor([place[slot] for slot in ends], device=device)
        with last_block_only_at(places, self._model), attention_in_blocks(mask, self._model):
            output = self._model(
                input_ids=torch.tensor([[token for token, _ in fresh.values()]], device=device),
                position_ids=torch.tensor([[len(path) - 1 for _, path in fresh.values()]], device=device),
                attention_mask=mask[None, None],
                cache=self._cache,
                use_cache=True,
                logits_to_keep=places,
            )
        return checked(output.logits[0])


class _Slots(DynamicCache):
    """This cache writes each token to a given slot, so that finished branches free theirs."""

    def __init__(self, expected: int) -> None:
        super().__init__()
        self._expected = expected
        self.targets = torch.empty(0)
        self.extent = 0
        self._stores: dict[tuple[int, str], Tensor] = {}

    def update(
        self, key_states: Tensor, value_states: Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        return self._write((layer_idx, "keys"), key_states), self._write((layer_idx, "values"), value_states)

    def _write(self, name: tuple[int, str], states: Tensor) -> Tensor:
        store = self._stores.get(name, states[:, :, :0])
        if store.shape[2] < self.extent:
            # Slots are taken in order, so none is read before it is written.
            size = self._expected if self.extent <= self._expected else self.extent * 5 // 4 + 128
            larger = store.new_empty(*store.shape[:2], size, store.shape[3])
            larger[:, :, : store.shape[2]] = store
            store = self._stores[name] = larger
        store[:, :, self.targets] = states
        return store[:, :, : self.extent]


def _weight_bytes(model: PreTrainedModel) -> int:
    weights = (getattr(module, "weight", None) for module in model.modules())
    return sum(weight.numel() * weight.element_size() for weight in weights if isinstance(weight, Tensor))


def decoder_layers(model: PreTrainedModel) -> list[nn.Module]:
    return [module for module in model.modules() if hasattr(module, "mlp")]


@contextmanager
def last_block_only_at(places: Tensor, model: PreTrainedModel) -> Iterator[None]:
    """Run the last feed-forward block only where logits are read, since it feeds no cache."""
    block = decoder_layers(model)[-1].get_submodule("mlp")
    shapes: list[torch.Size] = []

    def gather(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        shapes.append(inputs[0].shape)
        return inputs[0][:, places]

    def spread(_: nn.Module, __: object, outputs: Tensor) -> Tensor:
        return outputs.new_zeros(shapes.pop()).index_copy_(1, places, outputs)

    with block.register_forward_pre_hook(gather), block.register_forward_hook(spread):
        yield
