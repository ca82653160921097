"""This module stores a run's methods, and loads them again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from evenhand.engine.method import Context, Method, Setup
from evenhand.errors import EvenhandError
from evenhand.models.protocol import Reply
from evenhand.registry import METHODS
from evenhand.results import Results
from evenhand.runs.participants import Respondent
from evenhand.runs.store import FILE, Planned, Store, has_store, open_store
from evenhand.version import __version__

M = TypeVar("M", bound=Method)


@dataclass(frozen=True)
class StoredRun(Context):
    """A stored run holds the definitions in a run's folder."""

    def find(self, kind: type[M]) -> M | None:
        return next((method for method in self.methods if isinstance(method, kind)), None)

    @property
    def models(self) -> set[str]:
        return {name for method in self.methods for name in method.models}

    @property
    def participants(self) -> dict[str, Respondent]:
        return {name: who for method in self.methods for name, who in method.participants.items()}

    def method_of(self, participant: str) -> Method:
        return next(method for method in self.methods if participant in method.participants)

    def plan(self, store: Store) -> Iterator[Planned]:
        for method in self.methods:
            yield from method.plan(store)

    def estimate(self, store: Store) -> list[Results]:
        """Return each method's results, in the order of `methods`."""
        leader, *others = self.methods
        beside = [method.estimate(store, self) for method in others]
        return [leader.estimate(self.view(store), replace(self, beside=beside)), *beside]


def load_run(store: Store, folder: Path) -> StoredRun:
    stored = {name: text for name in METHODS if (text := store.get(name))}
    try:
        methods = tuple(_adapter(METHODS[name]).validate_json(text) for name, text in stored.items())
    except ValidationError:
        methods = ()
    if not methods:
        raise EvenhandError(f"{folder / FILE} is damaged: its definition can't be read")
    return StoredRun(folder, store.get("release") or "", methods=methods)


def load_runs(folders: Sequence[Path]) -> list[StoredRun]:
    """Load several runs. Where two have a model of the same name, every model's name gets its run's."""
    runs = []
    for folder in folders:
        with open_store(folder) as store:
            runs.append(load_run(store, folder))
    names = [name for run in runs for name in run.models]
    if len(set(names)) == len(names):
        return runs
    labels = [run.folder.resolve().name for run in runs]
    if len(set(labels)) < len(labels):
        labels = [f"run {number}" for number in range(1, len(runs) + 1)]
    return [replace(run, suffix=f" ({label})") for run, label in zip(runs, labels, strict=True)]


def earlier_run(folder: Path) -> tuple[StoredRun, set[str]] | None:
    """Return the run in the folder and the participants that have replied, or None if it holds no work."""
    if not has_store(folder):
        return None
    with open_store(folder) as store:
        answered = store.answered_models()
        kinds: Iterator[type[Method]] = (
            resolve_name(path) for name, path in METHODS.items() if store.get(name)
        )
        if answered or any(kind.works_before_asking for kind in kinds):
            return load_run(store, folder), answered
    return None


def begin(store: Store, setups: Sequence[Setup], replies: Mapping[str, Reply]) -> None:
    """Store the methods with their first requests, and the replies that needn't be asked for."""
    store.clear_unanswered()
    for setup in setups:
        store.record(setup.recorded)
    # What is open is planned again, so a model that is no longer named leaves nothing to ask.
    kept = {name for setup in setups if setup.method.plans_ahead for name in setup.method.participants}
    store.keep_only(kept & store.answered_models())
    for setup in setups:
        save_method(store, setup.method)
        for key, reply in {**setup.at_hand, **replies}.items():
            store.save(key, reply)


def save_method(store: Store, method: Method) -> None:
    """Store the method's definition, in place of any earlier one, and the requests that it begins with."""
    own_path = f"{type(method).__module__}:{type(method).__qualname__}"
    name = next(name for name, path in METHODS.items() if path == own_path)
    store.put(name, _adapter(METHODS[name]).dump_json(method).decode())
    store.put("release", store.get("release") or __version__)
    store.add(method.initial_plan(store))


@cache
def _adapter(path: str) -> TypeAdapter[Method]:
    return TypeAdapter(resolve_name(path))
