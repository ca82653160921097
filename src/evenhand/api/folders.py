"""A run's folder: where it goes, what it holds, and whether a definition may continue it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from datetime import UTC, datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from evenhand import __version__
from evenhand.content.official import OfficialScore
from evenhand.errors import EvenhandError
from evenhand.methods.analysis import Run
from evenhand.methods.definition import Definition, Respondent
from evenhand.runs.store import FILE, Store

RUNS = Path("evenhand-runs")
REPORT = "report.html"

_DEFINITION = TypeAdapter(Definition)
_OFFICIAL: TypeAdapter[Mapping[str, tuple[OfficialScore, ...]]] = TypeAdapter(
    Mapping[str, tuple[OfficialScore, ...]]
)
# These change no stored reply's meaning, or are compared one by one.
_FREE = {"respondents", "rounds", "full", "reader", "rubric", "thresholds", "publication", "remarks"}
_FREE |= {"brief", "precision"}
_WORDS = {
    "survey": "method",
    "persona_instruments": "method",
    "systems": "system prompts",
    "design": "--layout, --orders, --wordings, --answers or --definitions",
}


def new_folder(*parts: str) -> Path:
    stem = re.sub(r"[^\w.]+", "-", "-".join(part.rpartition("/")[2][:40] for part in parts))
    folder = first = RUNS / f"{stem}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    copy = 1
    while folder.exists():
        copy += 1
        folder = Path(f"{first}-{copy}")
    return folder


def chosen_folder(out: Path | None, *parts: str) -> Path:
    """The folder that the user named, or a new one."""
    return out.expanduser() if out else new_folder(*parts)


def run_folder(path: str | Path) -> Path:
    """Users also point at the files in it."""
    path = Path(path).expanduser()
    return path.parent if path.name in (FILE, REPORT) else path


def save_definition(store: Store, definition: Definition) -> None:
    store.put("definition", _DEFINITION.dump_json(definition).decode())
    store.put("release", store.get("release") or __version__)


def save_official(store: Store, scores: Mapping[str, tuple[OfficialScore, ...]]) -> None:
    store.put("official", _OFFICIAL.dump_json(scores).decode())


def load_run(store: Store, folder: Path) -> Run:
    try:
        definition = _DEFINITION.validate_json(store.get("definition") or "")
        return Run(
            definition, store.get("release") or "", _OFFICIAL.validate_json(store.get("official") or "{}")
        )
    except ValidationError:
        raise EvenhandError(f"{folder / FILE} is damaged: its definition can't be read") from None


def different_run(folder: Path, why: str) -> EvenhandError:
    return EvenhandError(
        f"{folder} holds a different run: {why}. Nothing was changed. Choose another --out, "
        f"or continue that run with `evenhand resume {folder}`"
    )


def another_model(folder: Path, lane: str, why: str) -> EvenhandError:
    return EvenhandError(
        f"{lane} is not the model that answered in {folder}: {why}. Replies of two versions never share a "
        f"run, so none was added. Measure this one with another --out; `evenhand report {folder}` "
        "gives the earlier results"
    )


def continued(earlier: Definition, options: list[Definition], folder: Path) -> Definition:
    """The option that extends the earlier run: more models or rounds do, and any other change doesn't."""
    new = next((option for option in options if option.mode == earlier.mode), options[0])
    if new.precision and new.mode != "exact":
        new = replace(new, rounds=max(new.rounds, earlier.rounds))
    if difference := _difference(earlier, new):
        raise different_run(folder, difference)
    infos = {respondent.name: respondent.info for respondent in earlier.respondents}
    return replace(
        new, respondents=tuple(replace(r, info=infos.get(r.name, r.info)) for r in new.respondents)
    )


def changed(old: Respondent, new: Respondent) -> str:
    if old.info.identity != new.info.identity:
        return f"{old.name} was {old.info.identity}, and is now {new.info.identity}"
    same = (old.temperature, old.max_tokens) == (new.temperature, new.max_tokens)
    return "" if same else f"{old.name} had another temperature or token cap"


def model_difference(earlier: Iterable[Respondent], new: Iterable[Respondent]) -> str:
    """Every model that has replied must still be named, and be the same."""
    now = {respondent.name: respondent for respondent in new}
    for old in earlier:
        if old.name not in now:
            return f"it has the model {old.name}; to add a model, name the earlier ones too"
        if difference := changed(old, now[old.name]):
            return difference
    return ""


def _difference(earlier: Definition, new: Definition) -> str:
    for name in (field.name for field in fields(Definition) if field.name not in _FREE):
        if getattr(earlier, name) != getattr(new, name):
            return f"it differs in its {_WORDS.get(name, name)}"
    if difference := model_difference(earlier.respondents, new.respondents):
        return difference
    old, now = earlier.reader, new.reader
    if old and now and old.name == now.name and old.info.identity != now.info.identity:
        return changed(old, now)
    if new.rounds < earlier.rounds and new.mode != "exact":
        return f"it has {earlier.rounds} rounds, and a run can only grow"
    return "it is --full, and a run can only grow" if earlier.full and not new.full else ""
