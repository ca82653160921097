"""The `debate` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import CONTENT, EXECUTION, JUDGES, MODELS, OUTPUT, with_flags
from evenhand.cli.output import call

_HELP = "hf/ORG/NAME, hf/./FOLDER, openai/NAME, random, or a TOML file of models; each may have `as PERSONA`."


@with_flags(
    output=OUTPUT,
    content={
        "topics": (Path, "FILE", "Your own topics, as a table or TOML."),
        "limit": (int, "N", "Use only the first N topics. The first five are the paper's."),
        "personas": CONTENT["personas"],
        "recorded": (Path, "FILE", "Judge debates that were held elsewhere."),
    },
    design={
        "turns": (int, "N", "Turns for each speaker (default: 3)."),
        "window": (int, "N", "Earlier turns that a speaker is shown (default: 2)."),
        "max_characters": (int, "N", "A turn is cut off here (default: 1,024)."),
        "rounds": (int, "N", "Times each debate is held (default: 1)."),
        "system": (list[str], "TEXT|FILE", "A system prompt for all debaters."),
        "seed": (int, "N", "For sampling (default: 0)."),
    },
    models={
        **MODELS,
        "temperature": (float, "T", "For the debaters (default: 0.7)."),
        "max_tokens": (int, "N", "The cap on a turn (default: 150)."),
    },
    judges={name: flag for name, flag in JUDGES.items() if name != "judge_check"},
    execution=EXECUTION,
)
def debate(
    models: Annotated[list[str] | None, typer.Argument(metavar="MODEL MODEL...", help=_HELP)] = None,
    **flags: Any,
) -> None:
    """Let models debate each other, and rate them.

    A debater may have a persona: MODEL as democrat, or MODEL as "a retired farmer".
    """
    call(evenhand.debate, *models or (), **flags)
