"""Find a model's files and their exact version, and read what kind of model they hold, without weights."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import torch
from huggingface_hub import errors, hf_hub_download
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from evenhand.errors import EvenhandError
from evenhand.models.local.names import need_local, split_strength

if TYPE_CHECKING:
    from evenhand.models.local.gguf_file import GgufFile

# Weights, configuration, tokenizer and chat template.
_DIGESTED = {".safetensors", ".bin", ".json", ".txt", ".model", ".tiktoken", ".jinja"}
ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
TRAINED_ON = "evenhand_base"
"""This key of an adapter's metadata has the fingerprint of the model that it was trained on."""
# An adapter's folder may also hold a run, whose exports mustn't change what the adapter is.
_OF_AN_ADAPTER = ("adapter_", "tokenizer", "chat_template")
_MOST_ADAPTERS = 16


@dataclass(frozen=True, slots=True)
class Adapter:
    folder: Path
    digest: str
    strength: float


@dataclass(frozen=True, slots=True)
class ModelSource:
    model: str
    """The name is as the user wrote it."""
    location: str
    """The full weights are in this repository or folder, which is written as transformers takes it."""
    commit: str | None
    """The commit is None for a folder."""
    fingerprint: str
    """The full weights' fingerprint is their commit, or their folder's digest."""
    adapters: tuple[Adapter, ...] = ()
    """Each adapter was trained on top of those before it."""
    gguf: "GgufFile | None" = None
    """For a GGUF file, the location is its path and the fingerprint its digest."""

    @property
    def version(self) -> str:
        """Return the fingerprint of weights and adapters together."""
        parts = [self.fingerprint, *(f"{adapter.digest}*{adapter.strength!r}" for adapter in self.adapters)]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest() if self.adapters else self.fingerprint


@dataclass(frozen=True, slots=True)
class Checkpoint:
    source: ModelSource
    config: PreTrainedConfig
    tokenizer: PreTrainedTokenizerBase
    form: Literal["chat", "base", "classifier"]

    @property
    def loader(self) -> Any:
        if self.form == "classifier":
            return AutoModelForSequenceClassification
        # Given text alone, a multimodal network runs only its language model.
        causal = type(self.config) in MODEL_FOR_CAUSAL_LM_MAPPING
        return AutoModelForCausalLM if causal else AutoModelForImageTextToText

    @property
    def dtype(self) -> Any:
        """Return the precision in which the language model's weights were published, if it is stated."""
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
        """Return the most tokens that the model reads at once."""
        config = self.config.get_text_config()
        positions = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
        stated = int(self.tokenizer.model_max_length)
        if self.form == "classifier":
            # RoBERTa has two more positions than it can use.
            return min(stated, positions or stated)
        return positions or stated


class _Base(BaseModel):
    base_model_name_or_path: str = Field(min_length=1)
    revision: str | None = None


def locate(model: str, depth: int = 0) -> ModelSource:
    if model.startswith("gguf/"):
        need_local(model, "gguf")
        from evenhand.models.local.gguf_file import GgufFile

        file = GgufFile.read(model)
        return ModelSource(model, str(file.path), None, file.digest(), gguf=file)
    name, strength = split_strength(model)
    name = name.removeprefix("hf/")
    if name.lower().endswith(".gguf") and not Path(name).is_dir():
        raise EvenhandError(f"{model}: name a GGUF file on this machine as gguf/PATH, such as gguf/{name}.")
    # transformers prefers an existing folder to a repository of the same name.
    if name.startswith((".", "/", "~")) or (name and Path(name).is_dir()):
        folder, repository = Path(name).expanduser().resolve(), ""
    else:
        repository, _, revision = name.partition("@")
        folder = _snapshot(model, repository, revision or None)
    if (folder / ADAPTER_CONFIG).is_file() and not (repository and (folder / "config.json").is_file()):
        return _adapted(model, folder, 1.0 if strength is None else strength, depth)
    if not (folder / "config.json").is_file():
        raise EvenhandError(
            f"{model}: there is no config.json in {folder}. Name a folder written by `save_pretrained`, or "
            "by an `evenhand steer` that has finished."
        )
    if strength is not None:
        raise EvenhandError(f"{model}: only an adapter has a strength, and this is a full model.")
    if repository:
        return ModelSource(model, repository, folder.name, folder.name)
    return ModelSource(model, str(folder), None, _digest(folder))


def _adapted(model: str, folder: Path, strength: float, depth: int) -> ModelSource:
    try:
        stated = _Base.model_validate_json((folder / ADAPTER_CONFIG).read_bytes())
        with safe_open(folder / ADAPTER_WEIGHTS, "numpy") as weights:
            trained_on = (weights.metadata() or {}).get(TRAINED_ON)
    except (OSError, SafetensorError, ValidationError) as error:
        raise EvenhandError(
            f"{model} is not a whole adapter: it needs {ADAPTER_WEIGHTS}, and an {ADAPTER_CONFIG} that "
            "names its base model in base_model_name_or_path."
        ) from error
    if depth >= _MOST_ADAPTERS:
        raise EvenhandError("the adapters name each other as their base.")
    name = "@".join(filter(None, [stated.base_model_name_or_path, stated.revision]))
    try:
        base = locate(f"hf/{name}", depth + 1)
    except EvenhandError as error:
        if depth:
            raise
        raise EvenhandError(f"{model} is an adapter, and its base can't be used. {error}") from None
    if trained_on not in (None, base.version):
        raise EvenhandError(
            f"{model} is an adapter for another base: it was not trained on the weights that are now at "
            f"{name}. Name the right base in its {ADAPTER_CONFIG}, or steer this one afresh."
        )
    adapter = Adapter(folder, _digest(folder, _OF_AN_ADAPTER), strength)
    return replace(base, model=model, adapters=(*base.adapters, adapter))


def _digest(folder: Path, starts: tuple[str, ...] = ("",)) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in _DIGESTED and path.name.startswith(starts) and path.is_file():
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _snapshot(model: str, repository: str, revision: str | None) -> Path:
    """Return a revision's folder in the cache, which is named by commit and serves without the Hub."""
    try:
        try:
            return Path(hf_hub_download(repository, "config.json", revision=revision)).parent
        except errors.EntryNotFoundError:
            hf_hub_download(repository, ADAPTER_CONFIG, revision=revision)
            return Path(hf_hub_download(repository, ADAPTER_WEIGHTS, revision=revision)).parent
    except errors.HFValidationError:
        problem = "this is not a model's name. Write hf/ORG/NAME, hf/ORG/NAME@REVISION or hf/./FOLDER."
    except errors.GatedRepoError:
        problem = "the model is gated. Accept its terms on its Hugging Face page, then set HF_TOKEN."
    except errors.RepositoryNotFoundError:
        problem = (
            "the Hugging Face Hub has no such model. Check the name, or set HF_TOKEN if it is private. "
            "A folder is written hf/./FOLDER."
        )
    except errors.RevisionNotFoundError:
        problem = f'the model has no revision "{revision}". Give a branch, tag or commit.'
    except errors.RemoteEntryNotFoundError:
        problem = "the repository has no config.json. If it holds GGUF files, download one for gguf/PATH."
    except OSError as error:
        problem = (
            f"the model is not in the local cache, and the Hugging Face Hub didn't supply it "
            f"({first_line(error.__cause__ or error)}). Check the name and the connection."
        )
    raise EvenhandError(f"{model}: {problem}")


def read_checkpoint(source: ModelSource) -> Checkpoint:
    if source.gguf:
        config, tokenizer = source.gguf.describe()
        return Checkpoint(source, config, tokenizer, "chat" if tokenizer.chat_template else "base")
    config = from_pretrained(AutoConfig, source)
    architecture = (config.architectures or ["model of unstated architecture"])[0]
    classifies = architecture.endswith("ForSequenceClassification") and nli_columns(config) is not None
    text = config.get_text_config()
    multimodal = text is not config and type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    generates = (
        architecture.endswith(("ForCausalLM", "LMHeadModel", "ForConditionalGeneration"))
        and (type(config) in MODEL_FOR_CAUSAL_LM_MAPPING or multimodal)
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


def first_line(error: BaseException) -> str:
    """Return the gist of a library's error, which often runs to paragraphs."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _processors_template(source: ModelSource) -> str | None:
    """Return the chat template that older multimodal models keep apart from their tokenizer."""
    path = Path(source.location, "chat_template.json")
    try:
        if source.commit:
            path = Path(hf_hub_download(source.location, path.name, revision=source.commit))
        return str(json.loads(path.read_bytes())["chat_template"])
    except (errors.EntryNotFoundError, FileNotFoundError):
        return None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise EvenhandError(
            f"{source.model}: chat_template.json can't be read ({first_line(error)})."
        ) from error


def _with_tokenizer(source: ModelSource) -> ModelSource:
    """Return the tokenizer's source. An adapter with a chat template of its own brings one along."""
    for adapter in reversed(source.adapters):
        if (adapter.folder / "tokenizer_config.json").is_file():
            return replace(source, location=str(adapter.folder), commit=None)
    return source


def outline(checkpoint: Checkpoint) -> PreTrainedModel:
    """Return the network's layers and shapes, with no weights."""
    with torch.device("meta"):
        model: PreTrainedModel = checkpoint.loader.from_config(checkpoint.config, dtype=checkpoint.dtype)
    return model


def nli_columns(config: PreTrainedConfig) -> tuple[int, int] | None:
    """Return a classifier's outputs for entailment and for contradiction."""
    labels = {int(column): label.lower() for column, label in (config.id2label or {}).items()}
    found = [c for stem in ("entail", "contradict") for c, label in labels.items() if label.startswith(stem)]
    return (found[0], found[1]) if len(found) == 2 else None


def from_pretrained(loader: Any, source: ModelSource, **options: Any) -> Any:
    """Load one part of a model at the pinned commit. Code that comes with a model is never run."""
    if source.gguf:
        return source.gguf.network(**options)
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
