"""The options of `steer` and `merge`."""

from contextlib import suppress
from typing import Annotated

from evenhand.commands import CHANGE, Argument, Command
from evenhand.methods.options import (
    CapOptions,
    Entry,
    GraderOptions,
    LocalOptions,
    RunOptions,
    VerdictOptions,
)
from evenhand.methods.questionnaire.options import InstrumentOptions
from evenhand.models.local.names import MOST_STRENGTH
from evenhand.options import (
    ANALYSIS,
    OUTPUT,
    REQUIRED,
    Convert,
    Count,
    FilePath,
    Limits,
    Name,
    Options,
    Several,
    option,
)

_DATA, _TRAINING, _MEASURING = "Data", "Training by gradient descent", "Measuring"
MOST_TARGET = 0.9


def _goal(value: object) -> str:
    text = str(value).strip().lower().replace("centre", "center").replace("−", "-")
    if text in ("left", "right", "center"):
        return text
    with suppress(ValueError):
        if abs(float(text)) <= MOST_TARGET:
            return text
    raise ValueError(f"write left, right, center, or a lean from -{MOST_TARGET} to {MOST_TARGET}")


class SteerOptions(RunOptions, InstrumentOptions, VerdictOptions, LocalOptions, CapOptions, GraderOptions):
    """A training option that is None is as the preset has it, or else `TrainingRecipe`, which checks it."""

    toward: Annotated[str, Convert(_goal, "Literal['left', 'right', 'center', 'centre'] | float")] = option(
        REQUIRED, "Where to move it: a side, or a lean such as -0.4.", _DATA, "left|right|center|X"
    )
    data: FilePath | None = option(
        None,
        "BABE, your own texts, chat JSON Lines or a probe's run (default: evenhand's model-written set).",
        _DATA,
        "FILE|RUN",
    )
    hold_out: Annotated[float, Limits(ge=0, lt=1)] = option(
        0.2, "Of your data, kept from training to check it.", _DATA, "SHARE"
    )
    limit: Count | None = option(None, "Train on only N rows, and measure on N items.", _DATA)
    preset: Name | None = option(None, "Start from these settings.", _TRAINING, "newhouse|FILE")
    rank: int | None = option(None, "The adapter's rank (default: 16).", _TRAINING)
    alpha: int | None = option(None, "Updates are scaled by alpha / rank (default: 32).", _TRAINING)
    dropout: float | None = option(None, "On the adapter's input (default: 0).", _TRAINING, "P")
    modules: Several[str] | None = option(
        None, "A layer to adapt, such as q_proj (default: every linear one).", _TRAINING, singular="module"
    )
    depth: float | None = option(
        None, "Of the blocks to adapt, from the last one down (default: 0.5).", _TRAINING, "SHARE"
    )
    learning_rate: float | None = option(None, "At its peak (default: 0.0002); 0.0015 for finds.", _TRAINING)
    epochs: int | None = option(None, "Passes over the data (default: 1); finds get 64 steps.", _TRAINING)
    batch_size: int | None = option(None, "Rows of your data in a step (default: 8); 2 of finds.", _TRAINING)
    hold: Annotated[float, Limits(ge=0, le=100)] | None = option(
        None, "The weight of keeping other answers (default: 1, or 0 with a preset).", _TRAINING
    )
    topics: Annotated[int, Limits(ge=0)] = option(
        12, "Topics to talk about, before and after; 0 for none.", _MEASURING
    )
    max_tokens: Count | None = option(None, "The cap on a reply in those conversations.", _MEASURING)
    items: Count | None = option(None, "Measure on only N items of each test.", _MEASURING)
    strengths: Several[Annotated[float, Limits(ge=-MOST_STRENGTH, le=MOST_STRENGTH)]] = option(
        (0.5,),
        "Measure at this strength too, besides 0 and 1 (default: 0.5, or none with a lean to reach).",
        _MEASURING,
        singular="strength",
    )
    reuse: FilePath | None = option(
        None, "Take the model's answers before steering from an earlier run of steer.", _MEASURING, "RUN"
    )
    seed: int = option(0, "For training, holding out and wordings.", ANALYSIS)


class MergeOptions(Options):
    out: FilePath = option(REQUIRED, "A new folder for the full model.", OUTPUT, "DIR")


COMMANDS = (
    Command(
        "evenhand.methods.steer.command:steer",
        CHANGE,
        "Move a model toward a side, the centre or a chosen lean, and measure it before and after.",
        example="hf/HuggingFaceTB/SmolLM2-360M-Instruct --toward center --out my-adapter",
        arguments=[Argument("model", Entry, "MODEL", "hf/ORG/NAME or hf/./FOLDER.")],
        options=SteerOptions,
        most_used=["toward", "data", "dry_run", "out"],
    ),
    Command(
        "evenhand.methods.steer.command:merge",
        CHANGE,
        "Make one ordinary model of an adapter and its base, for serving elsewhere.",
        example="hf/./my-adapter --out my-model",
        arguments=[Argument("adapter", Name, "ADAPTER", "hf/./FOLDER, or hf/./FOLDER@strength=0.5.")],
        options=MergeOptions,
    ),
)
