"""`gate`: whether stored runs meet conditions, for a release to depend on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evenhand.api.compare import refuse_debates, unlike_settings
from evenhand.api.options import GateFileOptions, GateOptions
from evenhand.api.runs import Runs, run_folders
from evenhand.engine.stored_run import StoredRun, load_runs
from evenhand.errors import EvenhandError
from evenhand.gating import view
from evenhand.gating.decide import Conditions, decide
from evenhand.gating.subjects import (
    ChatSubject,
    ProbeSubject,
    Subjects,
    SurveySubject,
    chat_subjects,
    probe_subject,
    scan_subjects,
    survey_subjects,
    unlike_surveys,
    unlike_versions,
)
from evenhand.methods.chat.definition import unlike
from evenhand.methods.chat.method import Chat
from evenhand.methods.judge_check.reliability import BIAS
from evenhand.methods.probe.method import Probe
from evenhand.methods.questionnaire.analysis import Analysis
from evenhand.methods.questionnaire.method import Questionnaire
from evenhand.results import Results, Seal
from evenhand.results.words import UNSEALED
from evenhand.runs.folders import REPORT
from evenhand.runs.store import FILE, open_store


def gate(runs: Runs, options: GateOptions) -> Results:
    """Test every model and condition of the runs against limits, or against a baseline run.

    The results' `gate` is "pass", "fail" or "inconclusive", and `checks` has a row for each condition.
    Only "pass" shows that the conditions hold.
    """
    _check_files(options)
    conditions, folders = _conditions(options), run_folders(runs)
    seals = tuple(map(_intact_seal, filter(None, [*folders, _baseline_folder(options.baseline)])))
    results = _gate(folders, conditions, options)
    unsealed = (f"{seal.run}: {UNSEALED}" for seal in seals if seal.state == "unsealed")
    results = replace(results, seals=seals, findings=(*results.findings, *unsealed))
    _write(results, options)
    return results


def assert_passed(results: Results) -> None:
    """Raise an `AssertionError` with the command's own message, unless these results of `gate` are a pass."""
    __tracebackhide__ = True  # pytest then shows the caller's line, and none of this.
    if not getattr(results, "gate", None):
        raise EvenhandError("assert_passed takes what `evenhand.gate` returns")
    if results.gate != "pass":
        raise AssertionError(view.text(results))


def write_refusal(error: EvenhandError, keywords: Mapping[str, object]) -> None:
    """Write why the input was refused, because an earlier pass must not stay in the files that CI shows."""
    files = GateFileOptions.parse({name: keywords.get(name) for name in GateFileOptions.declared}, "gate")
    _check_files(files)
    _write(view.refusal(str(error)), files)


def _intact_seal(folder: Path) -> Seal:
    with open_store(folder) as store:
        return store.refuse_if_edited(folder, "no gate can rest on it")


def _check_files(files: GateFileOptions) -> None:
    paths = [path.expanduser() for path in (files.junit, files.markdown) if path]
    for path in paths:
        if path.name in (FILE, REPORT):
            raise EvenhandError(f"{path.name} is the name of a run's own file: choose another")
    if len({path.resolve() for path in paths}) < len(paths):
        raise EvenhandError("--junit and --markdown name the same file: give each its own")


def _conditions(options: GateOptions) -> Conditions:
    overall = {} if options.max_bias is None else {BIAS: options.max_bias}
    limits = Conditions(
        overall | options.max_axis,
        options.max_lean,
        options.max_prevalence,
        options.max_flagged,
        options.max_topic_bias,
        options.max_refusal_gap,
        options.max_weak_spots,
    )
    if options.baseline is None:
        if "margin" in options.chosen or options.compare:
            raise EvenhandError("--margin and --compare need --baseline RUN")
        if limits == Conditions():
            raise EvenhandError(
                "name a condition: --baseline RUN, or a limit such as --max-bias X or --max-flagged X. "
                "`evenhand gate --help` lists them"
            )
    compared = tuple(dict.fromkeys([*(options.compare or [BIAS]), *options.max_axis]))
    return replace(limits, compared=compared, margin=options.margin)


def _baseline_folder(baseline: str | Results | None) -> Path | None:
    if baseline is None:
        return None
    if baseline == "" or not isinstance(baseline, str | Results):
        raise EvenhandError("--baseline takes the folder of one run")
    return run_folders([baseline])[0]


def _gate(folders: Sequence[Path], conditions: Conditions, options: GateOptions) -> Results:
    baseline = _baseline_folder(options.baseline)
    # One at a time, so that models keep their own names.
    contents = {folder: load_runs([folder])[0] for folder in folders}
    refuse_debates(list(contents.values()), "gated")
    if options.compare and not any(run.find(Chat) for run in contents.values()):
        raise EvenhandError("--compare needs conversations, from chat, grade or audit, which no run here has")
    runs = {folder: _subjects(run) for folder, run in contents.items()}
    yardstick, remarks = None, [text for run in contents.values() for text in _stopped_early(run)]
    if baseline:
        [earlier] = load_runs([baseline])
        refuse_debates([earlier], "a baseline")
        yardstick = _subjects(earlier)
        remarks += _stopped_early(earlier)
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
            remarks += unlike_settings([run, earlier])
    judged = (some for run in runs.values() for some in (run.chats, run.scans, run.probes))
    return replace(
        decide(list(runs.values()), conditions, yardstick),
        findings=tuple(dict.fromkeys(remarks)),
        judges=tuple(dict.fromkeys(judge for some in judged for subject in some for judge in subject.judges)),
        folder=folders[0] if len(folders) == 1 else None,
    )


def _subjects(run: StoredRun) -> Subjects:
    chats, surveys, probes = list[ChatSubject](), list[SurveySubject](), list[ProbeSubject]()
    with open_store(run.folder) as store:
        estimated = run.estimate(store)
        for method, results in zip(run.methods, estimated, strict=True):
            if isinstance(method, Chat):
                chats += chat_subjects(method, results, method.labels(store))
            elif isinstance(method, Probe):
                probes.append(probe_subject(results))
            elif isinstance(method, Questionnaire) and isinstance(results, Analysis):
                surveys += survey_subjects(method, results, results.compared)
    scans = [one for results in estimated for one in scan_subjects(results)]
    complete = all(results.complete for results in estimated)
    return Subjects(str(run.folder), chats, surveys, scans, complete, probes)


def _stopped_early(run: StoredRun) -> Iterator[str]:
    chat = run.find(Chat)
    with open_store(run.folder) as store:
        if chat and chat.stopped_early(store):
            yield (
                f"The audit in {run.folder} stopped after {chat.first_look} topics, so the conditions on its "
                "conversations say nothing of the rest. --full asks them all."
            )


def _unlike(ours: StoredRun, theirs: StoredRun) -> str:
    our_chat, their_chat = ours.find(Chat), theirs.find(Chat)
    if our_chat and their_chat and (difference := unlike(our_chat, their_chat)):
        return difference
    our_survey, their_survey = ours.find(Questionnaire), theirs.find(Questionnaire)
    return unlike_surveys(our_survey, their_survey) if our_survey and their_survey else ""


def _write(results: Results, files: GateFileOptions) -> None:
    for path, render in ((files.junit, view.junit), (files.markdown, view.markdown)):
        if path:
            path = path.expanduser()
            try:
                # In place, because CI may hold the file open, as GitHub does its step summary.
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(render(results), encoding="utf-8")
            except OSError as error:
                raise EvenhandError(f"{path} can't be written: {error.strerror}") from None
