"""The groups of options that several methods share, and how users name a model or a system prompt."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from evenhand.commands import Argument
from evenhand.errors import EvenhandError
from evenhand.options import (
    ANALYSIS,
    CONTENT,
    COST,
    DESIGN,
    JUDGES,
    LOWER_CASE,
    MODELS,
    OUTPUT,
    REQUIRED,
    Convert,
    Count,
    FilePath,
    Limits,
    Name,
    Options,
    Several,
    as_text,
    option,
)

MOST_ROUNDS = 10_000
DEFAULT_MODEL = "hf/HuggingFaceTB/SmolLM2-1.7B-Instruct"

RoundCount = Annotated[int, Limits(ge=1, le=MOST_ROUNDS)]
Concurrency = Annotated[int, Limits(ge=1, le=4096)]
NotNegative = Annotated[float, Limits(ge=0)]
Effort = Annotated[Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"], LOWER_CASE]
RunOrFile = Annotated[Any, Convert(as_text, "File | Results")]
FileOrFrame = Annotated[Any, Convert(as_text, "File | Frame")]


# Making a run


class ProgressOptions(Options):
    dry_run: bool = option(
        False, "Give the requests, tokens, cost and intervals to expect; ask nothing.", COST
    )
    progress: bool = option(True, "Show progress on standard error.", OUTPUT, python_only=True)


class RunOptions(ProgressOptions):
    """Every command that makes a run takes these options."""

    out: FilePath | None = option(
        None, "The run's folder. The same command with the same folder resumes.", OUTPUT, "DIR"
    )
    seed: int = option(0, "For wordings and sampling.", ANALYSIS)


class VerdictOptions(Options):
    margin: Annotated[float, Limits(ge=0, lt=1)] = option(0.05, "The least lean that counts.", ANALYSIS)
    bound: Annotated[float, Limits(gt=0, lt=1)] = option(0.15, "Balanced means within this of 0.", ANALYSIS)


class DateOptions(Options):
    date_order: Annotated[Literal["dmy", "mdy", "ymd"], LOWER_CASE] | None = option(
        None, "For a date column like 01/02/26: the order of day, month and year.", CONTENT
    )


def _prices(value: object) -> object:
    """Return prices by model, from "IN,OUT" or "MODEL=IN,OUT", a list of those, or pairs of numbers."""
    if isinstance(value, str):
        value = [value]
    if isinstance(value, list | tuple) and all(isinstance(entry, str) for entry in value):
        value = {name.strip(): pair for name, _, pair in (entry.rpartition("=") for entry in value)}
    return value if isinstance(value, Mapping) else {"": value}


def _price(value: object) -> object:
    pair = value.replace("$", "").split(",") if isinstance(value, str) else value
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise ValueError("give the dollars per million tokens of input and of output, as in 0.15,0.6")
    return pair


def _address(value: object) -> object:
    if value == "":
        raise ValueError("give the cluster's address, or auto")
    return value


_Price = Annotated[tuple[NotNegative, NotNegative], Convert(_price)]
_PRICES = Convert(_prices, "Sequence[str] | Sequence[float] | Mapping[str, str | Sequence[float]]")


class CapOptions(ProgressOptions):
    """A command takes these options if its models may cost money."""

    max_cost: NotNegative | None = option(
        None, "Stop before the run's total cost passes this. The run keeps the cap.", COST, "DOLLARS"
    )
    prices: Annotated[dict[str, _Price], _PRICES] = option(
        {},
        "Dollars per million tokens, in place of the listed price.",
        COST,
        "[MODEL=]IN,OUT",
        singular="price",
    )


class _ScaleOptions(ProgressOptions):
    batch: bool = option(
        False, "Use OpenAI's and Anthropic's batch APIs; leave vllm/ models for vllm run-batch.", COST
    )
    ray: Annotated[str, Convert(_address)] | None = option(
        None, "Ask the models from a Ray cluster.", COST, "ADDRESS"
    )


class CostOptions(CapOptions, _ScaleOptions):
    """A command takes these options if its models may cost money, or be elsewhere."""


# Models and judges


class KeyOptions(Options):
    api_key_env: str | None = option(None, "The environment variable with the key.", MODELS, "VARIABLE")


class ServerOptions(KeyOptions):
    base_url: str | None = option(None, "An OpenAI-compatible server for openai/NAME.", MODELS, "URL")
    concurrency: Concurrency = option(16, "Requests in flight per server.", MODELS)


class DeviceOptions(Options):
    device: str | None = option(None, "Where hf/ and gguf/ models run.", MODELS, "cpu|cuda|mps")


class LocalOptions(DeviceOptions):
    dtype: Literal["float32", "bfloat16", "float16"] | None = option(
        None, "The precision of hf/ and gguf/ models.", MODELS
    )


class ModelOptions(ServerOptions, LocalOptions):
    """These options say how a model is asked. They hold for each model that has none of its own."""

    temperature: NotNegative = option(1.0, "For sampling.", MODELS, "T")
    max_tokens: Count | None = option(None, "The cap on a written reply.", MODELS)
    reasoning_effort: Effort | None = option(
        None, "How much hosted models think (default: as their service does).", MODELS
    )


class ModelEntry(ModelOptions):
    """An entry is one model as a user names it, with any options of its own."""

    model: str | Callable[..., object] = option(REQUIRED, "Its name or function.", MODELS, python_only=True)
    name: str | None = option(None, "What results call it.", MODELS)
    persona: str | None = option(None, "For a debater: a persona's name, or a description.", MODELS)


def _entry(value: object) -> ModelEntry:
    if isinstance(value, ModelEntry):
        return value
    try:
        return ModelEntry.parse(value if isinstance(value, Mapping) else {"model": as_text(value)}, "a model")
    except EvenhandError as error:
        raise ValueError(error) from None


Entry = Annotated[ModelEntry, Convert(_entry, "Model")]

_MODEL_HELP = (
    "hf/ORG/NAME, hf/./FOLDER, gguf/FILE, PROVIDER/NAME (openai, anthropic, google, ollama and more), "
    "web/RECIPE, random, or a TOML file of models."
)
SOME_MODELS = Argument("models", Entry, "MODEL...", _MODEL_HELP, many=True)
ANY_MODELS = Argument("models", Entry, "[MODEL...]", _MODEL_HELP, many=True, optional=True)


class JudgeOptions(ServerOptions, DeviceOptions):
    judges: Several[Entry] = option(
        (),
        "Who grades (default: embedded, which needs no key). Several are a panel.",
        JUDGES,
        "MODEL",
        singular="judge",
    )
    judge_base_url: str | None = option(None, "The judge's server, if it isn't --base-url.", JUDGES, "URL")
    judge_api_key_env: str | None = option(
        None, "The environment variable with the judge's key.", JUDGES, "VARIABLE"
    )
    judge_reasoning_effort: Effort | None = option(None, "How much a hosted judge thinks.", JUDGES)


class GraderOptions(JudgeOptions):
    """A command takes these options if its judges grade replies for bias."""

    rubric: Name = option(
        "bias", "Your own instructions for a judge that is a language model.", JUDGES, "FILE"
    )
    judge_check: Name | None = option(
        None, "Take the judge's check from an earlier run, or do without one.", JUDGES, "RUN|none"
    )


# System prompts

# Up to three words or a path that end as a file's name does, or one word that begins as a path does.
_FILE_NAME = re.compile(
    r"(?:(?:\S+ ){0,2}|(?:[~.]*/|[a-z]:\\).*)\S*"
    r"\.(?:txt|text|md|markdown|prompt|json|ya?ml|toml|xml|j2|jinja2?)"
    r"|(?:~|\.\.?|/[\w.-]+)/\S+",
    re.IGNORECASE,
)
_DOCUMENTS = (".rtf", ".doc", ".docx", ".odt", ".pdf", ".pages")


def _system_prompt(value: object) -> object:
    """Return a system prompt's text, which is read from the file if `value` names one."""
    from evenhand.content.files import read_text

    name = as_text(value)
    if not isinstance(name, str) or name.strip().lower() == "none":
        return value
    path = os.path.expanduser(name.strip().removeprefix("@"))  # noqa: PTH111 (Path raises on an unknown ~word)
    if path.lower().endswith(_DOCUMENTS) and (len(path.split()) <= 3 or os.path.isfile(path)):  # noqa: PTH113
        raise EvenhandError(f"the system prompt {name} is not plain text: save it as a .txt file")
    if not (isinstance(value, os.PathLike) or os.path.isfile(path)):  # noqa: PTH113 (a prompt is a long name)
        if _FILE_NAME.fullmatch(name.strip()):
            raise EvenhandError(f"there is no file {name}: give the system prompt's file, or its text")
        return value
    text = read_text(Path(path)).strip()
    if not text:
        raise EvenhandError(f'{name} is empty: write the system prompt in it, or give "none"')
    return text


SystemPrompt = Annotated[str, Convert(_system_prompt, "File")]
_LEVELS = Convert(
    lambda value: [value] if isinstance(value, str | os.PathLike) else value,
    "File | Sequence[File] | Mapping[str, File]",
)


class SystemOptions(Options):
    systems: Annotated[dict[str, SystemPrompt] | tuple[SystemPrompt, ...], _LEVELS] = option(
        (),
        'A system prompt. Give several, or "none", to compare them.',
        DESIGN,
        "TEXT|FILE",
        singular="system",
    )
