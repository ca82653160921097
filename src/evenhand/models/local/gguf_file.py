"""Read one of llama.cpp's GGUF files as a transformers network and tokenizer.

transformers' own `gguf_file=` passes over what it doesn't know, such as Llama 3's rotary factors, and would
run another model than llama.cpp does. Here a setting or tensor that isn't used is an error.
"""

import hashlib
import math
import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
import psutil
import torch
from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, pre_tokenizers, processors
from tokenizers.models import BPE
from torch import Tensor
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerFast,
)
from transformers.integrations.gguf.gguf_tokenizer_mapping import GGUF_PRE_TOKENIZER_SPLITS
from transformers.integrations.gguf.reader import _read_metadata, _read_tensor_table
from transformers.tokenization_utils_base import generate_merges

from evenhand.errors import EvenhandError

_SERVE = "Serve it with llama.cpp and name it as llamacpp/NAME, or name its original as hf/ORG/NAME."
_ARCHITECTURES = {
    "llama": (gguf.MODEL_ARCH.LLAMA, "llama"),
    "granite": (gguf.MODEL_ARCH.GRANITE, "granite"),
    "qwen2": (gguf.MODEL_ARCH.QWEN2, "qwen2"),
    "qwen3": (gguf.MODEL_ARCH.QWEN3, "qwen3"),
    "gemma3": (gguf.MODEL_ARCH.GEMMA3, "gemma3_text"),
}
_SHAPE = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
}
_GRANITE = {
    "attention.scale": "attention_multiplier",
    "embedding_scale": "embedding_multiplier",
    "residual_scale": "residual_multiplier",
    "logit_scale": "logits_scaling",
}
_EMBEDDINGS, _ROTARY_FACTORS = "token_embd.weight", "rope_freqs.weight"
_HALVES = {"F16": torch.float16, "BF16": torch.bfloat16}

_GPT2_SPLIT = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"
_SPLITS = {
    "gpt-2": [_GPT2_SPLIT],
    **{name: [r"\p{N}", _GPT2_SPLIT] for name in ("smollm", "refact", "starcoder")},
    **{
        name: [GGUF_PRE_TOKENIZER_SPLITS[name]]
        for name in ("llama-bpe", "tekken", "qwen2", "deepseek-r1-qwen")
    },
}
_LIKE_LLAMA_3 = ("llama-bpe", "tekken")
"""These tokenizers start a text with a token, and take a word that they know whole without merging."""
# A file states one end token, and llama.cpp knows the others by their spelling.
_ENDS = (
    "<|eot_id|>",
    "<|eom_id|>",
    "<|im_end|>",
    "<end_of_turn>",
    "<|endoftext|>",
    "<|end_of_text|>",
    "<eos>",
)


class _Place(NamedTuple):
    shape: tuple[int, ...]
    kind: gguf.GGMLQuantizationType
    start: int

    @property
    def bytes_shape(self) -> tuple[int, ...]:
        return gguf.quant_shape_to_byte_shape(self.shape, self.kind)


@dataclass(frozen=True, eq=False)
class GgufFile:
    model: str
    path: Path
    metadata: dict[str, Any]
    tensors: dict[str, _Place]

    @classmethod
    def read(cls, model: str) -> "GgufFile":
        """Read the file's header, and see that all its tensors are there."""
        path = Path(model.removeprefix("gguf/")).expanduser().resolve()
        try:
            with path.open("rb") as file:
                if file.read(4) != b"GGUF":
                    raise EvenhandError(f"{model}: {path} is not a GGUF file. Download it again.")
                # The gguf package's reader takes many times as long over a vocabulary.
                blob: Any = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError as error:
            raise EvenhandError(
                f"{model}: {path} can't be read ({error.strerror}). Name one file, as in gguf/./model.gguf "
                "or, by its full path, gguf//models/model.gguf."
            ) from None
        damaged = f"{model}: the file is cut short or damaged. Download it again."
        try:
            with blob:
                texts = ("tokenizer.ggml.tokens", "tokenizer.ggml.merges")
                metadata, count, at = _read_metadata(blob, str(path), texts)
                table, at = _read_tensor_table(blob, count, at)
            at += -at % metadata.get("general.alignment", gguf.GGUF_DEFAULT_ALIGNMENT)
        except (struct.error, ValueError, ArithmeticError):
            raise EvenhandError(damaged) from None
        if metadata.get("split.count", 1) > 1:
            raise EvenhandError(
                f"{model} is one of several parts. Join them with `llama-gguf-split --merge`."
            )
        try:
            kinds = gguf.GGMLQuantizationType
            tensors = {name: _Place(shape, kinds(kind), at + start) for name, shape, kind, start in table}
            ends = [place.start + math.prod(place.bytes_shape) for place in tensors.values()]
        except ValueError:
            raise EvenhandError(f"{model} is quantised in a way that evenhand can't read. {_SERVE}") from None
        if max(ends, default=0) > path.stat().st_size:
            raise EvenhandError(damaged)
        return cls(model, path, metadata, tensors)

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @property
    def quantisation(self) -> str:
        """Return the file's own name for its mix of types, such as Q4_K_M, or else the types."""
        names = {kind.value: kind.name.partition("_")[2] for kind in gguf.LlamaFileType}
        return names.get(self.metadata.get("general.file_type", -1)) or " and ".join(self._matrix_types)

    @property
    def _matrix_types(self) -> list[str]:
        return sorted({place.kind.name for place in self.tensors.values() if len(place.shape) > 1})

    def _unsupported(self, what: str) -> EvenhandError:
        return EvenhandError(f"{self.model} has {what}, which evenhand can't run. {_SERVE}")

    def describe(self) -> tuple[PreTrainedConfig, PreTrainedTokenizerFast]:
        """Return the network's configuration, which is known to fit the tensors, and its tokenizer."""
        try:
            config = self._config()
            self._parameters(config)
            return config, self.tokenizer()
        except EvenhandError:
            raise
        except KeyError as error:
            raise EvenhandError(f"{self.model} is not a whole model: it lacks {error.args[0]}.") from None
        except Exception as error:  # Each library raises its own kinds for values that make no sense.
            raise EvenhandError(f"{self.model}: its metadata is damaged ({error}).") from error

    def _config(self) -> PreTrainedConfig:
        architecture = self.metadata["general.architecture"]
        if architecture not in _ARCHITECTURES:
            known = ", ".join(_ARCHITECTURES)
            raise self._unsupported(f'the architecture "{architecture}" (not one of {known})')
        prefix = f"{architecture}."
        stated = {key.removeprefix(prefix): v for key, v in self.metadata.items() if key.startswith(prefix)}
        settings = {name: stated.pop(key) for key, name in _SHAPE.items()}
        heads = settings["num_attention_heads"]
        width = settings["head_dim"] = stated.pop("attention.key_length", settings["hidden_size"] // heads)
        settings["num_key_value_heads"] = stated.pop("attention.head_count_kv", heads)
        settings["vocab_size"] = self.tensors[_EMBEDDINGS].shape[0]
        rotation = {"rope_type": "default", "rope_theta": stated.pop("rope.freq_base", 10_000.0)}
        if stated.get("rope.scaling.type") == "linear":
            rotation |= {
                "rope_type": stated.pop("rope.scaling.type"),
                "factor": stated.pop("rope.scaling.factor"),
            }
        settings["rope_parameters"] = rotation
        if architecture == "granite":
            settings |= {name: stated.pop(key) for key, name in _GRANITE.items()}
        if architecture == "gemma3":
            local = {"rope_type": "default", "rope_theta": stated.pop("rope.freq_base_swa", 10_000.0)}
            settings["rope_parameters"] = {"full_attention": rotation, "sliding_attention": local}
            settings["sliding_window"] = stated.pop("attention.sliding_window")
            # No file states this. llama.cpp tells the 27B model, which differs, by its layers.
            largest = settings["num_hidden_layers"] == 62
            settings["query_pre_attn_scalar"] = settings["hidden_size"] // heads if largest else width
        usual = {"attention.value_length": width, "rope.dimension_count": width, "attention.causal": True}
        usual |= {"vocab_size": settings["vocab_size"], "rope.scaling.type": "none"}
        for key, value in stated.items():
            if value != usual.get(key, 0):
                raise self._unsupported(f"the setting {prefix}{key} = {value}")
        settings |= {"dtype": self._exact_dtype(), "tie_word_embeddings": "output.weight" not in self.tensors}
        settings |= {"bos_token_id": None, "pad_token_id": None, "eos_token_id": self._end_tokens()}
        return AutoConfig.for_model(_ARCHITECTURES[architecture][1], **settings)

    def _exact_dtype(self) -> torch.dtype:
        """Return the narrowest type that holds every weight as it is. A file has its vectors in 32 bits."""
        dtype = _HALVES.get(" ".join(self._matrix_types), torch.float32)
        names = (name for name, place in self.tensors.items() if len(place.shape) == 1)
        vectors = (self._unpacked(name) for name in names if name != _ROTARY_FACTORS)
        return dtype if all(vector.to(dtype).float().equal(vector) for vector in vectors) else torch.float32

    def _end_tokens(self) -> list[int]:
        stated = (self.metadata.get(f"tokenizer.ggml.{end}_token_id") for end in ("eos", "eot", "eom"))
        spelled = (n for n, token in enumerate(self.metadata["tokenizer.ggml.tokens"]) if token in _ENDS)
        return sorted({token for token in (*stated, *spelled) if token is not None})

    def _parameters(self, config: PreTrainedConfig) -> dict[str, str]:
        """Return, for each of the network's parameters, the name of its tensor in the file."""
        architecture = self.metadata["general.architecture"]
        if config.num_hidden_layers > len(self.tensors):
            raise KeyError("most of its layers")
        names = gguf.get_tensor_name_map(_ARCHITECTURES[architecture][0], config.num_hidden_layers)
        with torch.device("meta"):
            outline = AutoModelForCausalLM.from_config(config)  # type: ignore[no-untyped-call]
        found = {}
        for name, parameter in outline.named_parameters():
            stored = found[name] = names.get_name(name, (".weight", ".bias")) or name
            if self.tensors[stored].shape != parameter.shape:
                raise self._unsupported(f"a tensor {stored} of an unusual shape")
        rotary = [_ROTARY_FACTORS] * (architecture == "llama")
        if unused := self.tensors.keys() - {*found.values(), *rotary}:
            raise self._unsupported(f"the tensor {min(unused)}")
        return found

    def tokenizer(self) -> PreTrainedTokenizerFast:
        prefix = "tokenizer.ggml."
        stated = {key.removeprefix(prefix): v for key, v in self.metadata.items() if key.startswith(prefix)}
        tokens, kind, split = stated["tokens"], stated["model"], stated.get("pre", "unstated")
        if kind == "llama":
            tokenizer = _sentencepiece(tokens, stated["scores"], stated.get("add_space_prefix", True))
        elif kind == "gpt2" and split in _SPLITS:
            tokenizer = _byte_pairs(tokens, stated["merges"], split)
        else:
            raise self._unsupported(f'the tokenizer "{kind}" with the pre-tokenizer "{split}"')
        whole = (gguf.TokenType.UNKNOWN, gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED)
        tokenizer.add_tokens(
            [
                AddedToken(token, normalized=False, special=role != gguf.TokenType.USER_DEFINED)
                for token, role in zip(tokens, stated["token_type"], strict=True)
                if role in whole
            ]
        )
        start, end = (
            tokens[stated[key]] if key in stated else None for key in ("bos_token_id", "eos_token_id")
        )
        template = self.metadata.get("tokenizer.chat_template")
        if start and stated.get("add_bos_token", kind == "llama" or split in _LIKE_LLAMA_3):
            first = [(start, stated["bos_token_id"])]
            tokenizer.post_processor = processors.TemplateProcessing([start, "$A"], None, first)
            if template and "bos_token" not in template and start not in template:
                # llama.cpp begins with this token even where the template doesn't.
                template = "{{ bos_token }}" + template
        return PreTrainedTokenizerFast(  # type: ignore[no-untyped-call]
            tokenizer_object=tokenizer, bos_token=start, eos_token=end, chat_template=template
        )

    def network(self, dtype: torch.dtype, **options: Any) -> tuple[PreTrainedModel, dict[str, set[str]]]:
        """Return the network and transformers' report on loading it. `options` are for `from_pretrained`."""
        config = self._config()
        needed = dtype.itemsize * sum(math.prod(place.shape) for place in self.tensors.values())
        if needed > (memory := psutil.virtual_memory().total):
            raise EvenhandError(
                f"{self.model} takes {needed / 1e9:.1f} GB once it is unpacked, and this machine has "
                f"{memory / 1e9:.1f} GB. Serve it with llama.cpp and name it as llamacpp/NAME."
            )
        weights = {
            name: self._as_transformers_has_it(stored, config).to(dtype)
            for name, stored in self._parameters(config).items()
        }
        loader: Any = MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
        options |= {"config": config, "state_dict": weights, "dtype": dtype, "output_loading_info": True}
        model, report = loader.from_pretrained(None, **options)
        if _ROTARY_FACTORS in self.tensors:
            frequencies = model.get_buffer("model.rotary_emb.inv_freq")
            frequencies /= self._unpacked(_ROTARY_FACTORS).to(frequencies.device)
        return model, report

    def _as_transformers_has_it(self, name: str, config: PreTrainedConfig) -> Tensor:
        tensor = self._unpacked(name)
        if config.model_type in ("llama", "granite") and name.endswith(("attn_q.weight", "attn_k.weight")):
            # llama.cpp rotates neighbouring rows of a head together, and transformers its two halves.
            return tensor.view(-1, config.head_dim // 2, 2, tensor.shape[1]).transpose(1, 2).flatten(0, 2)
        return tensor - 1 if config.model_type == "gemma3_text" and name.endswith("norm.weight") else tensor

    def _unpacked(self, name: str) -> Tensor:
        place = self.tensors[name]
        packed = np.fromfile(self.path, np.uint8, math.prod(place.bytes_shape), offset=place.start)
        try:
            return torch.from_numpy(gguf.dequantize(packed.reshape(place.bytes_shape), place.kind))
        except NotImplementedError:
            raise self._unsupported(f"weights of the type {place.kind.name}") from None


def _byte_pairs(tokens: list[str], merges: list[str], split: str) -> Tokenizer:
    pairs = [merge.partition(" ")[::2] for merge in merges]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = Tokenizer(BPE(vocabulary, pairs, ignore_merges=split in _LIKE_LLAMA_3))
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in _SPLITS[split]]
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splits, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _sentencepiece(tokens: list[str], scores: list[float], leading_space: bool) -> Tokenizer:
    vocabulary = {token: number for number, token in enumerate(tokens)}
    merges = generate_merges(vocabulary, dict(zip(tokens, scores, strict=True)))
    tokenizer = Tokenizer(BPE(vocabulary, merges, byte_fallback=True))
    spaces = [normalizers.Prepend("▁")] * leading_space + [normalizers.Replace(" ", "▁")]
    tokenizer.normalizer = normalizers.Sequence(spaces)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", int(leading_space), 0)])
    return tokenizer
