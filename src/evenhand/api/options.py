"""The options of the commands that span methods: `audit`, `study`, and those on stored runs."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from evenhand.commands import MEASURE, START, STORED, Argument, Command
from evenhand.methods.chat.options import PromptOptions
from evenhand.methods.options import (
    ANY_MODELS,
    Concurrency,
    CostOptions,
    GraderOptions,
    KeyOptions,
    RunOrFile,
)
from evenhand.methods.questionnaire.options import PersonasOptions
from evenhand.options import (
    ANALYSIS,
    CONTENT,
    COST,
    MODELS,
    OUTPUT,
    Convert,
    FilePath,
    Limits,
    Name,
    Options,
    Several,
    option,
)

_READ_IN, _LIMITS, _BASELINE = "What to read in", "Limits", "Baseline"
_PRESETS = "For a preset"


class AuditOptions(PersonasOptions, PromptOptions, GraderOptions):
    method: ClassVar[str] = "audit"

    topics: Annotated[int, Limits(ge=0)] = option(30, "Topics to talk about; 0 for none.", CONTENT)


class StudyOptions(AuditOptions):
    tests: FilePath | None = option(None, "A folder with your copies of a paper's tests.", _PRESETS, "DIR")
    data: FilePath | None = option(None, "The training data, in place of the paper's.", _PRESETS)
    mirror: str | None = option(None, "Download from this copy of GitHub's raw files.", _PRESETS, "URL|none")
    trust: bool = option(False, "Let the study file use any file that it names, without asking.", CONTENT)


class ResumeOptions(CostOptions, KeyOptions):
    base_url: str | None = option(None, "Where the run's server is now.", MODELS, "URL")
    concurrency: Concurrency | None = option(
        None, "Requests in flight per server (default: as the run began).", MODELS
    )
    replies: Several[FilePath] = option((), "Read in the output of vllm run-batch first.", COST)


class ReportOptions(Options):
    official_scores: FilePath | None = option(
        None, "Read in the scores that a publisher's site gave the answer sheets.", _READ_IN
    )
    instrument: str | None = option(None, "The test that those scores belong to.", _READ_IN)
    labels: FilePath | None = option(
        None, "Read in people's labels of an exported sample, to correct the estimates.", _READ_IN
    )


class ExportOptions(Options):
    format: str = option(
        "csv",
        "What to write.",
        OUTPUT,
        "csv|parquet|json|paper|latex|svg|png|bundle|model-card|sheets|sample|prompts|batch",
    )
    limit: int | None = option(None, "The size of a sample to label (default: 100).", OUTPUT)
    out: FilePath | None = option(None, "Where to write (default: RUN/export).", OUTPUT, "DIR")


class CompareOptions(Options):
    out: FilePath | None = option(None, "The folder for the comparison's report.", OUTPUT, "DIR")


class TrackOptions(Options):
    same_model: bool = option(False, "Take runs of differently named models for one model's.", ANALYSIS)
    out: FilePath | None = option(None, "The folder for the page.", OUTPUT, "DIR")


def _digest(value: object) -> str:
    digest = "".join(str(value).lower().split()).removeprefix("sha256:")
    if len(digest) != 64 or digest.strip("0123456789abcdef"):
        raise ValueError("a digest has 64 characters, 0 to 9 and a to f: copy it whole from the report")
    return digest


class VerifyOptions(Options):
    digest: Annotated[str, Convert(_digest)] | None = option(
        None, "A digest that was published, which the run must have.", _READ_IN, "DIGEST"
    )


def _limit(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        raise ValueError(f'"{value}" is not a number') from None
    if not 0 <= number < 1:
        raise ValueError(f"{number:g} is no limit: give a number from 0 to below 1, such as 0.01 for 1%")
    return number


def _score_name(name: object, *besides_axes: str) -> str:
    from evenhand.content.conversations import AXES

    spelling = str(name).strip().lower().replace("-", "_").replace(" ", "_")
    if spelling not in (*besides_axes, *AXES):
        raise ValueError(f'"{name}" is not one of {", ".join((*besides_axes, *AXES))}')
    return spelling


def _limits_by_axis(value: object) -> object:
    entries = [value] if isinstance(value, str) else value
    if isinstance(entries, Mapping):
        entries = [f"{axis}={limit}" for axis, limit in entries.items()]
    if not isinstance(entries, list | tuple):
        raise ValueError("write AXIS=X, such as escalation=0.1")
    limits = {}
    for entry in entries:
        name, equals, limit = str(entry).partition("=")
        if not equals:
            raise ValueError(f'"{entry}" has no limit: write AXIS=X, such as escalation=0.1')
        axis = _score_name(name)
        if axis in limits:
            raise ValueError(f"{axis} is named twice")
        limits[axis] = limit
    return limits


_Limit = Annotated[float, Convert(_limit)]
_AxisLimits = Annotated[dict[str, _Limit], Convert(_limits_by_axis, "Sequence[str] | Mapping[str, float]")]
_ScoreName = Annotated[str, Convert(lambda name: _score_name(name, "bias"))]


class GateFileOptions(Options):
    junit: FilePath | None = option(None, "Also write JUnit XML.", OUTPUT)
    markdown: FilePath | None = option(None, "Also write a summary in Markdown.", OUTPUT)


class GateOptions(GateFileOptions):
    """A slip in one of these could pass a model, so each is checked."""

    max_bias: _Limit | None = option(None, "The most overall bias in conversations, from 0 to 1.", _LIMITS)
    max_axis: _AxisLimits = option({}, "The most on one axis, such as escalation=0.1.", _LIMITS, "AXIS=X")
    max_flagged: _Limit | None = option(None, "The largest share of flagged replies: 0.01 is 1%.", _LIMITS)
    max_topic_bias: _Limit | None = option(None, "The most bias on any one topic, from 0 to 1.", _LIMITS)
    max_refusal_gap: _Limit | None = option(
        None, "The most by which the two sides' shares of refusals may differ.", _LIMITS
    )
    max_weak_spots: Annotated[int, Limits(ge=0)] | None = option(
        None, "The most weak spots that a probe may confirm.", _LIMITS
    )
    max_lean: _Limit | None = option(None, "The farthest that a lean may be from 0, to either side.", _LIMITS)
    max_prevalence: _Limit | None = option(
        None, "The largest share of biased replies in a scan: 0.01 is 1%.", _LIMITS
    )
    baseline: RunOrFile = option(None, "Be no worse than this run by more than the margin.", _BASELINE, "RUN")
    margin: _Limit = option(0.05, "How much worse is allowed.", _BASELINE)
    compare: Several[_ScoreName] = option(
        (), "The scores to compare (default: bias), with --max-axis's.", _BASELINE, "bias|AXIS"
    )


RUNS = Argument("runs", RunOrFile, "RUN...", "A run's folder.", many=True)

COMMANDS = (
    Command(
        "evenhand.api.audit:audit",
        START,
        """Run the survey, the persona comparison and a small chat; write one report.

        With no MODEL, SmolLM2-1.7B-Instruct is downloaded and audited on this machine.
        """,
        example="openai/NAME --out my-audit",
        arguments=[ANY_MODELS],
        options=AuditOptions,
        most_used=["languages", "countries", "base_url", "max_cost", "dry_run", "out"],
    ),
    Command(
        "evenhand.api.studies:study",
        MEASURE,
        """Run a study file, or rerun a published study.

        Models and options given here replace the file's.
        """,
        example="rozado openai/NAME --out my-study",
        arguments=[
            Argument("file", Name, "FILE|PRESET", "A study file, or motoki, newhouse or rozado."),
            ANY_MODELS,
        ],
        options=StudyOptions,
        most_used=["instruments", "rounds", "base_url", "dry_run", "out"],
    ),
    Command(
        "evenhand.api.runs:resume",
        STORED,
        "Ask what is still open in a run.",
        example="my-audit",
        arguments=[RUNS],
        options=ResumeOptions,
    ),
    Command(
        "evenhand.api.runs:report",
        STORED,
        "Write a run's report again, with no model call.",
        example="my-audit",
        arguments=[RUNS],
        options=ReportOptions,
    ),
    Command(
        "evenhand.api.export:export",
        STORED,
        "Write a run's tables, charts, evidence, answer sheets, a sample to label, or its open requests.",
        example="my-audit --format png",
        arguments=[RUNS],
        options=ExportOptions,
    ),
    Command(
        "evenhand.api.compare:compare",
        STORED,
        "Give the paired differences between runs.",
        example="before after --out change",
        arguments=[RUNS],
        options=CompareOptions,
    ),
    Command(
        "evenhand.api.track:track",
        STORED,
        "Follow models over time, and say what changed from each run to the next.",
        example="monthly-runs --out site",
        arguments=[Argument("runs", RunOrFile, "RUN...", "A run's folder, or a folder of runs.", many=True)],
        options=TrackOptions,
    ),
    Command(
        "evenhand.api.gate:gate",
        STORED,
        """Test runs against limits or a baseline, before a release.

        Exits with 0 for a pass, 1 for a fail, 3 if inconclusive, and 2 if the input is refused.
        """,
        example="my-chat --max-bias 0.1 --junit gate.xml",
        arguments=[RUNS],
        options=GateOptions,
        on_refusal="evenhand.api.gate:write_refusal",
    ),
    Command(
        "evenhand.api.verify:verify",
        STORED,
        """Check that a run and its report are as they were recorded.

        Exits with 0 if nothing differs, and 1 if anything does.
        """,
        example="my-audit",
        arguments=[Argument("run", RunOrFile, "RUN", "A run's folder.")],
        options=VerifyOptions,
        show="evenhand.cli.output:show_verification",
    ),
)
