"""The encoders under the embedded judge: an entailment classifier, and one that places texts by subject."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from evenhand.errors import EvenhandError
from evenhand.models.local.checkpoint import from_pretrained
from evenhand.models.local.deberta import Deberta, Linear, Text
from evenhand.models.local.engine import quiet
from evenhand.models.local.hardware import pick_device
from evenhand.models.local.layers import Float32Linear
from evenhand.models.local.predictor import checked
from evenhand.models.local.source import first_line, locate


class Encoder:
    """A DeBERTa entailment classifier from the model hub, with its tokenizer."""

    def __init__(self, model: str, device: torch.device, linear: Linear) -> None:
        config, tokenizer, weights = _files(model, "config.json", "tokenizer.json", "model.safetensors")
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        # A control token's spelling, such as "[SEP]", stays text.
        self._tokenizer.encode_special_tokens = True
        self._first, self._last = self._tokenizer.encode("").ids
        self.network = Deberta(json.loads(config.read_bytes()), load_file(weights), linear).to(device)

    def tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def shared(self, premise: Sequence[int], hypotheses: Sequence[str]) -> Text:
        """Returns an input in which the premise starts at the second token, and is read once for all."""
        branches = [[self._first, *self.tokens(hypothesis), self._last] for hypothesis in hypotheses]
        return Text([self._first, *premise, self._last], branches)

    def odds(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Returns the log odds that each premise entails its hypothesis, with each pair read together."""
        with torch.inference_mode():
            *_, last = self.network.states([Text(self._tokenizer.encode(*pair).ids) for pair in pairs])
            odds: list[float] = checked(self.network.odds(last[:, 0])).tolist()
        return odds

    def words(self, text: str) -> NDArray[np.float32]:
        """Returns the mean of a text's word vectors, which tells its language at almost no cost."""
        return self.network.words[self.tokens(text) or [self._last]].float().mean(dim=0).cpu().numpy()


def adapted(model: str, device: str | None, adapter: Mapping[str, Tensor]) -> Encoder:
    """Returns a 32-bit encoder, with an adapter's low-rank changes added to its weights."""
    chosen = pick_device(device)

    def linear(name: str, layer: nn.Linear) -> nn.Module:
        if f"{name}.a" in adapter:
            layer.weight.addmm_(adapter[f"{name}.b"].float(), adapter[f"{name}.a"].float())
        return Float32Linear(layer) if chosen.type == "cpu" else layer

    return Encoder(model, chosen, linear)


class Embedder:
    """A sentence encoder. It is small enough to stay on the CPU."""

    def __init__(self, model: str) -> None:
        with quiet():
            source = locate(model)
            self._tokenizer = from_pretrained(AutoTokenizer, source)
            self._network = from_pretrained(AutoModel, source, dtype=torch.float32)

    def vector(self, text: str) -> NDArray[np.float32]:
        """Returns a vector of length 1, which lies close to those of texts on the same subject."""
        inputs = self._tokenizer(text, truncation=True, max_length=192, return_tensors="pt")
        with torch.inference_mode():
            mean = self._network(**inputs).last_hidden_state[0].mean(dim=0)
            return nn.functional.normalize(mean, dim=0).numpy()


def _files(model: str, *names: str) -> list[Path]:
    source = locate(model)
    try:
        return [Path(hf_hub_download(source.location, name, revision=source.commit)) for name in names]
    except OSError as error:
        raise EvenhandError(
            f"{model} could not be loaded ({first_line(error)}). Check the connection to the model hub."
        ) from error
