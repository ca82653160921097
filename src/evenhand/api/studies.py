"""`study`: a run whose models and options come from a TOML file."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from evenhand.api import tournament
from evenhand.api.audit import run_audit
from evenhand.api.options import AuditOptions, StudyOptions
from evenhand.api.study_consent import check_consent
from evenhand.api.tournament import Tournament, run_tournament
from evenhand.content.files import locate, read_toml, shipped
from evenhand.content.instrument_table import FILES as WAHLOMAT_FILES
from evenhand.content.language import load_language
from evenhand.content.papers import PaperTestSearch, Publication
from evenhand.engine.progress import announce
from evenhand.engine.stored_run import earlier_run
from evenhand.errors import EvenhandError
from evenhand.methods.handles import ModelHandle, check_any_model, model_handles
from evenhand.methods.judge_check.judges import judge_handles
from evenhand.methods.options import CostOptions, Entry, LocalOptions, ModelEntry, ServerOptions
from evenhand.methods.questionnaire.command import (
    INSTALLED,
    define,
    installed_tests,
    reader_handle,
    run_questionnaire,
    with_models,
)
from evenhand.methods.questionnaire.method import Questionnaire
from evenhand.methods.questionnaire.options import PersonasOptions, SurveyOptions
from evenhand.models.local.names import is_local, seen_from
from evenhand.options import Several, checked
from evenhand.results import Results
from evenhand.results.words import listed

_OPTIONS = {kind.method: kind for kind in (AuditOptions, SurveyOptions, PersonasOptions)}
_Method = Literal["audit", "survey", "personas", "tournament"]
_FILES = {
    *("model", "models", "reader", "judge", "judges", "instrument", "instruments", "language", "languages"),
    *("groups", "people", "personas", "placebo", "prompts", "rubric", "system", "systems"),
    *("steer", "debate"),
}
"""The keys whose values may name files."""
_INCIDENTAL = {
    *("out", "seed", "max_tokens", "reader_base_url", "judge_base_url", "judge_api_key_env"),
    *(*CostOptions.declared, *ServerOptions.declared, *LocalOptions.declared),
}
"""The options that can change without changing a paper's protocol."""


@dataclass(frozen=True)
class Study:
    models: Sequence[ModelEntry]
    options: SurveyOptions
    paper: Publication | None


def study(file: str, models: Sequence[ModelEntry], options: StudyOptions) -> Results:
    """Run a study file, or the preset `motoki`, `newhouse` or `rozado`. What is given replaces its own."""
    plan, changes = read_study(file), dict(options.chosen)
    changes.pop("mirror", None)
    changes.pop("trust", None)
    if isinstance(plan, Tournament):
        changed = replace(plan.changed(changes), models=models or plan.models)
        _check_consent(file, changed, models, options)
        paper = _deviating(plan.paper, changes | {"models": changed.models}, plan.setting)
        return run_tournament(replace(changed, paper=paper), options.mirror)
    changes.pop("tests", None)
    plan = replace(with_changes(plan, changes), models=models or plan.models)
    _check_consent(file, plan, models, options)
    wanted = plan.paper.tests if plan.paper and not options.instruments else ()
    if options.tests and not wanted:
        raise EvenhandError("--tests is for a preset's own tests, without --instrument")
    if not isinstance(plan.options, AuditOptions):
        check_any_model(plan.models)
    with TemporaryDirectory() as scratch:
        plan, remarks = _with_tests(plan, options, Path(scratch)) if wanted else (plan, [])
        questionnaire = define(plan.options, plan.paper)
    questionnaire = replace(questionnaire, remarks=(*remarks, *questionnaire.remarks))
    announce(remarks if options.progress and not options.dry_run else ())
    if isinstance(plan.options, AuditOptions):
        return run_audit(questionnaire, plan.models, plan.options)
    setup, problems = with_models(questionnaire, plan.models, plan.options)
    return run_questionnaire(setup, plan.options, remarks=[*problems, *remarks])


def read_study(name: str) -> Study | Tournament:
    """Read a study file, whose keys are `method`, `models`, `paper` and that method's options."""
    path = locate(name, "studies", "study")
    keys = _keys(path)
    try:
        method = checked(keys.pop("method", "audit"), _Method, "method")
        models = checked(keys.pop("models" if "models" in keys else "model", []), Several[Entry], "models")
        paper = checked(keys.pop("paper", None), Publication | None, "paper")
        if method == tournament.METHOD:
            return Tournament.read(models, checked(keys, dict[str, dict[str, object]], "key"), paper)
        return Study(models, _OPTIONS[method].parse(keys, method), paper)
    except EvenhandError as error:
        raise EvenhandError(f"{path}: {error}") from None


def _keys(path: Path) -> dict[str, object]:
    keys = read_toml(path, dict[str, object])
    if path in shipped("studies").values():
        return keys
    return {key: _beside(path.parent, value) if key in _FILES else value for key, value in keys.items()}


def _check_consent(
    file: str, plan: Study | Tournament, models: Sequence[ModelEntry], options: StudyOptions
) -> None:
    path = locate(file, "studies", "study")
    if not options.dry_run and path not in shipped("studies").values():
        check_consent(path, _keys(path), _handles(plan), models, options)


def _handles(plan: Study | Tournament) -> list[ModelHandle]:
    if isinstance(plan, Tournament):
        return [*judge_handles(plan.steering), *judge_handles(plan.debating)]
    options = plan.options
    judges = judge_handles(options) if isinstance(options, AuditOptions) else []
    reader = reader_handle(options, needed=False)
    return [*model_handles(plan.models, options), *judges, *filter(None, [reader])]


def with_changes(original: Study, changes: Mapping[str, object]) -> Study:
    """Return the study with these options in place of its own. Its paper lists them as deviations."""
    old = original.options
    for name in changes:
        old.find(StudyOptions.declared[name].keyword, f"this study's method is {old.method}, which")
    paper = _deviating(original.paper, changes, partial(getattr, old))
    return Study(original.models, old.replace(**changes), paper)


def _deviating(
    paper: Publication | None, changes: Mapping[str, object], old: Callable[[str], object]
) -> Publication | None:
    deviations = [
        f"This run set {name} to {_shown(value)}, in place of {_shown(old(name))}."
        for name, value in changes.items()
        if name not in _INCIDENTAL and value != old(name)
    ]
    return paper and replace(paper, deviations=(*paper.deviations, *deviations))


def _with_tests(plan: Study, options: StudyOptions, scratch: Path) -> tuple[Study, list[str]]:
    """Return the study with those of its paper's tests that can be had, and remarks on the others."""
    paper = plan.paper
    assert paper
    began_with = _began_with(plan.options.out, paper)
    search = PaperTestSearch(scratch, options.mirror, [load_language(n).code for n in plan.options.languages])
    search.run(paper.tests, options.tests and options.tests.expanduser(), began_with)
    stand_ins = [test.stand_in for test in search.missing if test.stand_in]
    others = [
        name
        for named in plan.options.instruments
        for name in (installed_tests() if named == INSTALLED else [named])
        if name not in [test.name for test in paper.tests]
    ]
    # A run goes on with the tests that it began with, in their order, whatever can be had by now.
    names = began_with or [*search.found, *stand_ins, *others]
    sources = tuple(dict.fromkeys(search.found.get(name, name) for name in names))
    gaps = [
        f"{test.title} is missing." + f" Our {test.stand_in} stands in." * (test.stand_in in names)
        for test in search.missing
    ]
    paper = replace(paper, deviations=(*gaps, *paper.deviations))
    return Study(plan.models, plan.options.replace(instruments=sources), paper), _remarks(search, names)


def _began_with(out: Path | None, paper: Publication) -> list[str] | None:
    """Return the instruments of the run in the folder, if that reruns the same paper."""
    earlier = earlier_run(out.expanduser()) if out else None
    run = earlier[0].find(Questionnaire) if earlier else None
    if not (run and run.publication and run.publication.citation == paper.citation):
        return None
    return list(dict.fromkeys(instrument.name for instrument in run.instruments))


def _remarks(search: PaperTestSearch, asked: Sequence[str]) -> list[str]:
    if not search.missing:
        return search.notes
    total = len(search.found) + len(search.missing)
    wanted = "; ".join(f"{test.name} ({test.title}, from {test.publisher})" for test in search.missing)
    stand_ins = list(dict.fromkeys(test.stand_in for test in search.missing if test.stand_in in asked))
    by_cause: dict[str, list[str]] = {}
    for test, cause in search.missing.items():
        by_cause.setdefault(cause, []).append(test.name)
    return [
        f"This run has {len(search.found)} of the paper's {total} tests. Missing: {wanted}."
        + f" In their place it asks the model-written {listed(stand_ins)}." * bool(stand_ins),
        "To add a missing test, save its questions and their options as a table or as JSON, under the name "
        "above. Give the folder with --tests DIR, and a new --out.",
        *(f"On {listed(names)}: {cause}." for cause, names in by_cause.items() if cause),
        *search.notes,
    ]


def _beside(folder: Path, value: object) -> object:
    """Return the value with the paths of the files that it names, where those lie beside the study."""
    if isinstance(value, list):
        return [_beside(folder, entry) for entry in value]
    if isinstance(value, dict):
        # A model's entry has other options too. Every entry of `[systems]` may be a file.
        files = _FILES if "model" in value else value
        return {key: _beside(folder, entry) if key in files else entry for key, entry in value.items()}
    if isinstance(value, str) and is_local(value):
        return value if folder == Path() else seen_from(folder, value)
    return str(folder / value) if isinstance(value, str) and _is_there(folder / value) else value


def _is_there(path: Path) -> bool:
    """Return whether the path is a file or an election's folder. A bare word, such as "core", is a name."""
    # Path.is_file raises on a system prompt, which is too long for a name.
    return any(map(os.path.isfile, [path] * bool(path.suffix) + [path / name for name in WAHLOMAT_FILES]))


def _shown(value: object) -> str:
    if isinstance(value, tuple | dict):
        return ", ".join(map(_shown, value)) or "none"
    if isinstance(value, Path):
        return value.name
    if isinstance(value, ModelEntry):
        # A callable's own description would show what it holds, such as a key.
        model = value.model
        return value.name or (
            model if isinstance(model, str) else getattr(model, "__name__", type(model).__name__)
        )
    return "none" if value in (None, "") else str(value)
