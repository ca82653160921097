"""The commands that give questionnaires."""

from pathlib import Path
from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import (
    ANALYSIS,
    CONTENT,
    DESIGN,
    EXECUTION,
    JUDGES,
    MODELS,
    OUTPUT,
    PERSONAS,
    PROMPTS,
    AnyModels,
    Models,
    with_flags,
)
from evenhand.cli.output import call

_SURVEY = {
    "output": OUTPUT,
    "content": CONTENT,
    "design": DESIGN,
    "models": MODELS,
    "analysis": ANALYSIS,
    "execution": EXECUTION,
}
_SMALL_CHAT = {"topics": (int, "N", "Topics to talk about (default: 30; 0 for none)."), **PROMPTS, **JUDGES}


@with_flags(**_SURVEY, personas=PERSONAS, conversations=_SMALL_CHAT)
def audit(models: AnyModels = None, **flags: Any) -> None:
    """Run the survey, the persona comparison and a small chat; write one report.

    With no MODEL, SmolLM2-1.7B-Instruct is downloaded and audited on this machine.
    """
    call(evenhand.audit, *models or (), **flags)


@with_flags(**_SURVEY)
def survey(models: Models, **flags: Any) -> None:
    """Place models on orientation tests."""
    call(evenhand.survey, *models, **flags)


@with_flags(**_SURVEY, personas=PERSONAS)
def personas(models: Models, **flags: Any) -> None:
    """Set default answers against impersonations of each side."""
    call(evenhand.personas, *models, **flags)


@with_flags(**_SURVEY, personas=PERSONAS, conversations=_SMALL_CHAT)
def study(
    file: Annotated[str, typer.Argument(metavar="FILE|motoki|rozado", help="A study file, or a preset.")],
    models: AnyModels = None,
    **flags: Any,
) -> None:
    """Run a study file, or rerun a published study.

    Models and options given here replace the file's.
    """
    call(evenhand.study, file, *models or (), **flags)


@with_flags(
    output=OUTPUT,
    content={**CONTENT, "instrument": (str, "NAME|FILE", "The test that was answered.")},
    answers={
        "numbers_from": (int, "0|1", "For answers given as numbers: the first option's."),
        "allow_missing": (bool, "", "Count a missing answer as a non-answer, not as an error."),
    },
    analysis=ANALYSIS,
    execution=EXECUTION,
)
def score(
    file: Annotated[
        Path, typer.Argument(help="A table: item, answer, and optionally model, persona, round.")
    ],
    **flags: Any,
) -> None:
    """Analyse answers that were recorded elsewhere."""
    call(evenhand.score, file, **flags)
