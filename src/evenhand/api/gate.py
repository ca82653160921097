"""`gate`: whether stored runs meet conditions, for a release to depend on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evenhand.api.gate_settings import GateSettings, Outputs
from evenhand.api.gathering import load_runs, refuse_debates, unlike_settings
from evenhand.api.parts import Contents
from evenhand.api.runs import RunArgument, run_folders
from evenhand.api.settings import File
from evenhand.content.files import validated
from evenhand.errors import EvenhandError
from evenhand.methods import analysis
from evenhand.methods.chat.definition import unlike
from evenhand.methods.gate.baselines import unlike_surveys, unlike_versions
from evenhand.methods.gate.decide import decide
from evenhand.methods.gate.subjects import Subjects, sheets_of, talks_of, traffic_of
from evenhand.reporting import gate as reporting
from evenhand.results import Results
from evenhand.runs.store import open_store


def gate(
    *runs: RunArgument,
    max_bias: float | None = None,
    max_axis: Mapping[str, float] | str | Sequence[str] = (),
    max_lean: float | None = None,
    max_prevalence: float | None = None,
    baseline: File | Results | None = None,
    margin: float | None = None,
    compare: str | Sequence[str] = (),
    junit: File | None = None,
    markdown: File | None = None,
) -> Results:
    """Test every model and condition of the runs against limits, or against a baseline run.

    The results' `gate` is "pass", "fail" or "inconclusive", and `checks` has a row for each condition.
    Only "pass" shows that the conditions hold.
    """
    outputs = validated({"junit": junit, "markdown": markdown}, Outputs, "")
    limits = {
        "max_bias": max_bias,
        "max_axis": max_axis,
        "max_lean": max_lean,
        "max_prevalence": max_prevalence,
    }
    against = {"baseline": baseline is not None, "margin": margin, "compare": compare}
    try:
        settings = validated(limits | against, GateSettings, "")
        results = _gate(run_folders(runs), settings, None if baseline is None else _one_folder(baseline))
    except EvenhandError as error:
        # An earlier pass must not stay in the files that CI shows.
        _write(reporting.refusal(str(error)), outputs)
        raise
    _write(results, outputs)
    return results


def _one_folder(baseline: File | Results) -> Path:
    if baseline == "" or len(found := run_folders([baseline])) > 1:
        raise EvenhandError("--baseline takes the folder of one run")
    return found[0]


def _gate(folders: Sequence[Path], settings: GateSettings, baseline: Path | None) -> Results:
    # One at a time, so that models keep their own names.
    contents = {folder: load_runs([folder])[folder] for folder in folders}
    refuse_debates(contents, "gated")
    if settings.compare and not any(run.chat for run in contents.values()):
        raise EvenhandError("--compare needs conversations, from chat, grade or audit, which no run here has")
    runs = {folder: _subjects(folder, run) for folder, run in contents.items()}
    yardstick, remarks = None, []
    if baseline:
        earlier = load_runs([baseline])[baseline]
        refuse_debates({baseline: earlier}, "a baseline")
        yardstick = _subjects(baseline, earlier)
        for folder, run in contents.items():
            if folder.resolve() == baseline.resolve():
                raise EvenhandError(
                    f"{folder} is its own baseline, and would always pass: name an earlier run"
                )
            if difference := _unlike(run, earlier) or unlike_versions(runs[folder], yardstick):
                raise EvenhandError(
                    f"{baseline} can't be the baseline of {folder}: they differ in their {difference}. Make "
                    "both runs with the same options; `evenhand grade RUN` grades stored replies again"
                )
            remarks += unlike_settings({folder: run, baseline: earlier})
    judged = (some for run in runs.values() for some in (run.talks, run.traffic))
    return replace(
        decide(list(runs.values()), settings.conditions, yardstick),
        findings=tuple(dict.fromkeys(remarks)),
        judges=tuple(dict.fromkeys(judge for some in judged for subject in some for judge in subject.judges)),
        folder=folders[0] if len(folders) == 1 else None,
    )


def _subjects(folder: Path, run: Contents) -> Subjects:
    with open_store(folder) as store:
        parts = {name: part.analyse(store, run.setting) for name, part in run.parts.items()}
        surveyed, entrants = analysis.analyse(run.questions, store) if run.questions else (Results(), [])
    return Subjects(
        str(folder),
        list(talks_of(run.chat, parts["chat"], run.setting.labels)) if run.chat else (),
        list(sheets_of(run.questions.definition, surveyed, entrants)) if run.questions else (),
        [traffic for results in parts.values() for traffic in traffic_of(results)],
        all(results.complete for results in (surveyed, *parts.values())),
    )


def _unlike(ours: Contents, theirs: Contents) -> str:
    if ours.chat and theirs.chat and (difference := unlike(ours.chat, theirs.chat)):
        return difference
    if ours.questions and theirs.questions:
        return unlike_surveys(ours.questions.definition, theirs.questions.definition)
    return ""


def _write(results: Results, outputs: Outputs) -> None:
    for path, render in ((outputs.junit, reporting.junit), (outputs.markdown, reporting.markdown)):
        if path:
            try:
                # In place, because CI may hold the file open, as GitHub does its step summary.
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(render(results), encoding="utf-8")
            except OSError as error:
                raise EvenhandError(f"{path} can't be written: {error.strerror}") from None
