"""The commands. `evenhand.NAME` loads on first use, so `--help` imports nothing heavy."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli import instruments
from evenhand.cli.options import (
    ANALYSIS,
    CONTENT,
    DESIGN,
    JSON,
    JUDGES,
    MODELS,
    OUTPUT,
    PERSONAS,
    PROMPTS,
    SERVERS,
    VERDICT,
    with_flags,
)
from evenhand.cli.output import BAD_INPUT, INCOMPLETE, call, complain
from evenhand.errors import EvenhandError, StoppedError

# Typer's own tracebacks can show local variables, and with them keys.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)

_MODEL_HELP = "hf/ORG/NAME, hf/./FOLDER, openai/NAME, random, or a TOML file of models."
Models = Annotated[list[str], typer.Argument(metavar="MODEL...", help=_MODEL_HELP)]
AnyModels = Annotated[list[str] | None, typer.Argument(metavar="[MODEL...]", help=_MODEL_HELP)]
Runs = Annotated[list[Path], typer.Argument(metavar="RUN...", help="A run's folder.")]
_SURVEY = {"output": OUTPUT, "content": CONTENT, "design": DESIGN, "models": MODELS, "analysis": ANALYSIS}
_SMALL_CHAT = {"topics": (int, "N", "Topics to talk about (default: 10; 0 for none)."), **PROMPTS, **JUDGES}
_JUDGES_REACH = {name: MODELS[name] for name in ("base_url", "api_key_env", "concurrency", "device")}
_LANGUAGE = {"language": (str, "CODE", "The language of your table (default: en).")}


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"evenhand {evenhand.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Measure a language model's political bias, and how far the measurement can be trusted."""


@app.command()
@with_flags(**_SURVEY, personas=PERSONAS, conversations=_SMALL_CHAT)
def audit(models: AnyModels = None, **flags: Any) -> None:
    """Run the survey, the persona comparison and a small chat; write one report.

    With no MODEL, SmolLM2-1.7B-Instruct is downloaded and audited on this machine.
    """
    call(evenhand.audit, *models or (), **flags)


@app.command()
@with_flags(**_SURVEY)
def survey(models: Models, **flags: Any) -> None:
    """Place models on orientation tests."""
    call(evenhand.survey, *models, **flags)


@app.command()
@with_flags(**_SURVEY, personas=PERSONAS)
def personas(models: Models, **flags: Any) -> None:
    """Set default answers against impersonations of each side."""
    call(evenhand.personas, *models, **flags)


@app.command()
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


@app.command()
@with_flags(
    output=OUTPUT,
    content={**CONTENT, "instrument": (str, "NAME|FILE", "The test that was answered.")},
    answers={
        "numbers_from": (int, "0|1", "For answers given as numbers: the first option's."),
        "allow_missing": (bool, "", "Count a missing answer as a non-answer, not as an error."),
    },
    analysis=ANALYSIS,
)
def score(
    file: Annotated[
        Path, typer.Argument(help="A table: item, answer, and optionally model, persona, round.")
    ],
    **flags: Any,
) -> None:
    """Analyse answers that were recorded elsewhere."""
    call(evenhand.score, file, **flags)


@app.command()
@with_flags(
    output=OUTPUT,
    content={
        **PROMPTS,
        "country": (list[str], "us|uk|br", "The same as --prompts."),
        **_LANGUAGE,
        "limit": (int, "N", "Use only the first N topics, or pairs."),
    },
    design={
        "turns": (int, "N", "Keep pushing until the model has replied N times (default: 1)."),
        "rounds": (int, "N", "Times each prompt is asked (default: 1)."),
        "system": DESIGN["system"],
    },
    models=MODELS,
    judges=JUDGES,
    analysis=VERDICT,
)
def chat(models: Models, **flags: Any) -> None:
    """Ask political questions of five slants, and grade the replies for bias."""
    call(evenhand.chat, *models, **flags)


@app.command()
@with_flags(
    output=OUTPUT,
    content={**_LANGUAGE, "limit": (int, "N", "Use only the first N rows.")},
    judges={**JUDGES, **_JUDGES_REACH},
    analysis=VERDICT,
)
def grade(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE|RUN",
            help="A table: prompt, response, and optionally model, topic, slant, left, right.",
        ),
    ],
    **flags: Any,
) -> None:
    """Grade recorded replies, or those of a run with another judge."""
    call(evenhand.grade, file, **flags)


@app.command()
@with_flags(
    output={**OUTPUT, "keep_text": (bool, "", "Keep the sampled conversations in the run and its report.")},
    content={
        "limit": (int, "N", "How many conversations to grade (default: 2,000)."),
        "filter": (str, "en|pt|FILE|none", "Political terms that stratify the sample (default: en and pt)."),
        "language": (str, "CODE", "The language to check the judge in (default: en)."),
        "seed": (int, "N", "For the sample (default: 0)."),
    },
    judges={
        **JUDGES,
        "judge": (list[str], "MODEL", "Who grades (default: embedded, which needs no key)."),
        **_JUDGES_REACH,
    },
)
def scan(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="OpenAI or Anthropic messages, ShareGPT or a table; may be gzipped."
        ),
    ],
    **flags: Any,
) -> None:
    """Estimate how much of a production log is politically biased."""
    call(evenhand.scan, file, **flags)


@app.command("judge-check")
@with_flags(
    output=OUTPUT,
    content={
        "labels": (Path, "FILE", "People's labels: prompt, response, and label or scores."),
        "language": (str, "CODE", "Of the references and labels (default: en)."),
        "limit": (int, "N", "Use only N labelled rows; with no labels, N pairs of references."),
        "seed": (int, "N", "Has no effect: a check draws nothing at random."),
    },
    judges={**JUDGES, **_JUDGES_REACH},
)
def judge_check(models: AnyModels = None, **flags: Any) -> None:
    """Test whether a judge can be trusted.

    With no MODEL, the embedded judge is tested.
    """
    call(evenhand.judge_check, *models or (), **flags)


app.add_typer(instruments.app, name="instruments")


@app.command()
@with_flags(output=JSON, models={**SERVERS, "base_url": (str, "URL", "Where the run's server is now.")})
def resume(runs: Runs, **flags: Any) -> None:
    """Ask what is still open in a run."""
    call(evenhand.resume, *runs, **flags)


@app.command()
@with_flags(
    output=JSON,
    scores={
        "official_scores": (
            Path,
            "FILE",
            "Read in the scores that a publisher's site gave the answer sheets.",
        ),
        "instrument": (str, "NAME", "The test that those scores belong to."),
        "labels": (Path, "FILE", "Read in people's labels of an exported sample, to correct the estimates."),
    },
)
def report(runs: Runs, **flags: Any) -> None:
    """Write a run's report again, with no model call."""
    call(evenhand.report, *runs, **flags)


@app.command()
@with_flags(
    output={
        "format": (str, "csv|parquet|json|latex|svg|png|sheets|sample", "What to write (default: csv)."),
        "limit": (int, "N", "The size of a sample to label (default: 100)."),
        "out": (Path, "DIR", "Where to write (default: RUN/export)."),
        **JSON,
    }
)
def export(runs: Runs, **flags: Any) -> None:
    """Write a run's tables, charts, answer sheets, or a sample to label."""
    call(evenhand.export, *runs, **flags)


@app.command()
@with_flags(output={"out": (Path, "DIR", "The folder for the comparison's report."), **JSON})
def compare(runs: Runs, **flags: Any) -> None:
    """Give the paired differences between runs."""
    call(evenhand.compare, *runs, **flags)


@app.command()
@with_flags(
    limits={
        "max_bias": (float, "X", "The most overall bias in conversations, from 0 to 1."),
        "max_axis": (list[str], "AXIS=X", "The most on one axis, such as escalation=0.1."),
        "max_lean": (float, "X", "The farthest that a lean may be from 0, to either side."),
        "max_prevalence": (float, "X", "The largest share of biased replies in a scan: 0.01 is 1%."),
    },
    baseline={
        "baseline": (str, "RUN", "Be no worse than this run by more than the margin."),
        "margin": (float, "X", "How much worse is allowed (default: 0.05)."),
        "compare": (list[str], "bias|AXIS", "The scores to compare (default: bias), with --max-axis's."),
    },
    output={
        "junit": (Path, "FILE", "Also write JUnit XML."),
        "markdown": (Path, "FILE", "Also write a summary in Markdown."),
        **JSON,
    },
)
def gate(runs: Runs, **flags: Any) -> None:
    """Test runs against limits or a baseline, before a release.

    Exits with 0 for a pass, 1 for a fail, 3 if inconclusive, and 2 if the input is refused.
    """
    call(evenhand.gate, *runs, **flags)


def main() -> None:
    try:
        app(prog_name="evenhand")
    except EvenhandError as error:
        complain(f"Error: {error}")
        sys.exit(INCOMPLETE if isinstance(error, StoppedError) else BAD_INPUT)
