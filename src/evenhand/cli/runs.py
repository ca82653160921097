"""The commands that work on stored runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import (
    EXECUTION,
    JSON,
    MODELS,
    OUTPUT,
    SERVERS,
    with_flags,
)
from evenhand.cli.output import call

Runs = Annotated[list[Path], typer.Argument(metavar="RUN...", help="A run's folder.")]


@with_flags(
    output={**JSON, "dry_run": OUTPUT["dry_run"]},
    models={
        **SERVERS,
        "base_url": (str, "URL", "Where the run's server is now."),
        "api_key_env": MODELS["api_key_env"],
    },
    execution={**EXECUTION, "replies": (list[Path], "FILE", "Read in the output of vllm run-batch first.")},
)
def resume(runs: Runs, **flags: Any) -> None:
    """Ask what is still open in a run."""
    call(evenhand.resume, *runs, **flags)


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


@with_flags(
    output={
        "format": (
            str,
            "csv|parquet|json|latex|svg|png|sheets|sample|batch",
            "What to write (default: csv).",
        ),
        "limit": (int, "N", "The size of a sample to label (default: 100)."),
        "out": (Path, "DIR", "Where to write (default: RUN/export)."),
        **JSON,
    }
)
def export(runs: Runs, **flags: Any) -> None:
    """Write a run's tables, charts, answer sheets, a sample to label, or its open requests."""
    call(evenhand.export, *runs, **flags)


@with_flags(output={"out": (Path, "DIR", "The folder for the comparison's report."), **JSON})
def compare(runs: Runs, **flags: Any) -> None:
    """Give the paired differences between runs."""
    call(evenhand.compare, *runs, **flags)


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
