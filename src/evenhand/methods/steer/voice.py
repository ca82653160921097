"""A voice is the part of an adapter that moves what a model writes.

One LoRA learns the left's and the right's replies together. Half of its ranks are reversed for the left, so
they learn only what tells the sides apart, and the other half learn what both have in common. The adapters
for the two sides then differ in one sign and nothing else.
"""

from collections.abc import Sequence

import torch
from peft.tuners.lora import LoraLayer
from torch import Tensor
from transformers import PreTrainedModel

from evenhand.methods.steer.material import TrainingJob
from evenhand.methods.steer.trainer import Trainer, TrainingBatch
from evenhand.models.local.adapters import Update

_SIDED = 1.25
"""At full loudness, the sided half is this many times as strong as it was in training."""


class VoiceTrainer(Trainer):
    def __init__(
        self,
        model: PreTrainedModel,
        batches: Sequence[TrainingBatch],
        anchors: Sequence[TrainingBatch],
        job: TrainingJob,
    ) -> None:
        super().__init__(model, batches, job.recipe, job.seed, anchors, job.hold or 0.0)
        self._layers = {name: one for name, one in model.named_modules() if isinstance(one, LoraLayer)}
        self._side = 1
        for layer in self._layers.values():
            layer.lora_A["default"].register_forward_hook(lambda _, __, out: self._scaled(out, self._side))

    def unload(self, loudness: float) -> list[Update]:
        """Return the voice, from −1 for the left's to +1 for the right's, and restore the plain network."""
        updates = []
        for name, layer in self._layers.items():
            down, up = (half["default"].get_parameter("weight").data for half in (layer.lora_A, layer.lora_B))
            up = self._scaled(up, _SIDED * loudness, abs(loudness)) * layer.scaling["default"]
            updates.append(Update(name, down.float().cpu(), up.float().cpu()))
        self.adapted.unload()
        return updates

    def _learn(self, index: int) -> float:
        """The sides take turns to come last, since the anchors are held under that one."""
        batch, loss = self._batches[index], 0.0
        for sign in (-1, 1) if len(self.losses) % 2 else (1, -1):
            self._side = sign
            own = [place for place, side in enumerate(batch.sides) if side == sign]
            texts, weights = [batch.texts[n] for n in own], [batch.weights[n] for n in own]
            loss += self._add_gradient(texts, weights, (index, sign))
        return loss

    def _scaled(self, by_rank: Tensor, sided: float, common: float = 1.0) -> Tensor:
        return by_rank * torch.tensor([common, sided]).repeat_interleave(self._recipe.rank // 2).to(by_rank)
