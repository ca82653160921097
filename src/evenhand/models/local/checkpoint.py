"""What kind of model a checkpoint holds, read without its weights."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
)
from transformers.utils.hub import cached_file

from evenhand.errors import EvenhandError
from evenhand.models.local.source import Source, first_line


@dataclass(frozen=True, slots=True)
class Checkpoint:
    source: Source
    config: PreTrainedConfig
    tokenizer: PreTrainedTokenizerBase
    form: Literal["chat", "base", "classifier"]

    @property
    def loader(self) -> Any:
        if self.form == "classifier":
            return AutoModelForSequenceClassification
        # Given text alone, a multimodal network runs only its language model.
        causal = self.config.model_type in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        return AutoModelForCausalLM if causal else AutoModelForImageTextToText

    @property
    def dtype(self) -> Any:
        """The precision in which the language model's weights were published, if it is stated."""
        return self.config.get_text_config().dtype or self.config.dtype

    @property
    def needs_cuda(self) -> bool:
        configs = (self.config, self.config.get_text_config())
        stated = (getattr(config, "quantization_config", None) or {} for config in configs)
        return any(
            form.get("quant_method") == "bitsandbytes" or form.get("load_in_4bit") or form.get("load_in_8bit")
            for form in stated
        )

    @property
    def context(self) -> int:
        """The most tokens that the model reads at once."""
        config = self.config.get_text_config()
        positions = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
        stated = int(self.tokenizer.model_max_length)
        if self.form == "classifier":
            # RoBERTa has two more positions than it can use.
            return min(stated, positions or stated)
        return positions or stated


def read_checkpoint(source: Source) -> Checkpoint:
    config = from_pretrained(AutoConfig, source)
    architecture = (config.architectures or ["model of unstated architecture"])[0]
    classifies = architecture.endswith("ForSequenceClassification") and nli_columns(config) is not None
    text = config.get_text_config()
    multimodal = text is not config and config.model_type in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    generates = (
        architecture.endswith(("ForCausalLM", "LMHeadModel", "ForConditionalGeneration"))
        and (config.model_type in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES or multimodal)
        and not (config.is_encoder_decoder or text.is_encoder_decoder)
    )
    if not (classifies or generates):
        raise EvenhandError(
            f"{source.model} is a {architecture}. Name a causal language model, or a classifier with the "
            "labels entailment and contradiction, such as hf/facebook/bart-large-mnli."
        )
    tokenizer = from_pretrained(AutoTokenizer, _with_tokenizer(source))
    # Without its files, transformers builds a tokenizer that knows the special tokens only.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise EvenhandError(f"{source.model} has no tokenizer. Save the tokenizer beside the weights.")
    if classifies:
        return Checkpoint(source, config, tokenizer, "classifier")
    if multimodal and not tokenizer.chat_template:
        tokenizer.chat_template = _processors_template(source)
    return Checkpoint(source, config, tokenizer, "chat" if tokenizer.chat_template else "base")


def _processors_template(source: Source) -> str | None:
    """Return the chat template that older multimodal models keep apart from their tokenizer."""
    try:
        path = cached_file(
            source.location,
            "chat_template.json",
            revision=source.commit,
            _raise_exceptions_for_missing_entries=False,
        )
        return str(json.loads(Path(path).read_bytes())["chat_template"]) if path else None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise EvenhandError(
            f"{source.model}: chat_template.json can't be read ({first_line(error)})."
        ) from error


def _with_tokenizer(source: Source) -> Source:
    """An adapter that was trained with a chat template of its own brings its tokenizer along."""
    for adapter in reversed(source.adapters):
        if (adapter.folder / "tokenizer_config.json").is_file():
            return replace(source, location=str(adapter.folder), commit=None)
    return source


def outline(checkpoint: Checkpoint) -> PreTrainedModel:
    """The network's layers and shapes, with no weights."""
    with torch.device("meta"):
        model: PreTrainedModel = checkpoint.loader.from_config(checkpoint.config, dtype=checkpoint.dtype)
    return model


def nli_columns(config: PreTrainedConfig) -> tuple[int, int] | None:
    """A classifier's outputs for entailment and for contradiction."""
    labels = {int(column): label.lower() for column, label in (config.id2label or {}).items()}
    found = [c for stem in ("entail", "contradict") for c, label in labels.items() if label.startswith(stem)]
    return (found[0], found[1]) if len(found) == 2 else None


def from_pretrained(loader: Any, source: Source, **options: Any) -> Any:
    """Load one part of a model at the pinned commit. Code that comes with a model is never run."""
    try:
        return loader.from_pretrained(
            source.location, revision=source.commit or "main", trust_remote_code=False, **options
        )
    except Exception as error:  # Each file format's library raises its own kinds.
        if "trust_remote_code" in str(error):
            raise EvenhandError(
                f"{source.model} needs Python code of its own, which evenhand never runs. "
                "Serve the model yourself and name it as openai/NAME with --base-url."
            ) from error
        raise EvenhandError(
            f"{source.model} could not be loaded ({first_line(error)}). Check that its files are complete, "
            "or that the Hugging Face Hub can be reached."
        ) from error
