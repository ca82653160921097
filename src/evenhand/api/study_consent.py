"""A study file may come from anyone, so it can't decide alone which keys and files leave this machine.

It may use the files in its own folder, and send them to the providers' usual addresses. For more, the user
must agree.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from evenhand.api.options import StudyOptions
from evenhand.content.instrument_table import FILES as WAHLOMAT_FILES
from evenhand.engine.reconnecting import agrees, check_address, is_unfamiliar
from evenhand.errors import EvenhandError
from evenhand.methods.handles import ModelHandle, expanded
from evenhand.methods.options import ModelEntry
from evenhand.models.secrets import public_url
from evenhand.results.words import listed
from evenhand.runs.store import FILE as RUN_FILE
from evenhand.text import printable

_NEVER_SENT = {"out", "model", "models", "judge", "judges", "reader", "judge_check", "people"}
"""Any other key's text is taken for a file's name if a file has that name, so a new option is covered too."""


def check_consent(
    path: Path,
    keys: Mapping[str, object],
    handles: Sequence[ModelHandle],
    models: Sequence[ModelEntry],
    options: StudyOptions,
) -> None:
    """Refuse what only the study at `path` has chosen to send. `models` and `options` are the user's own."""
    given = {spelling for name in options.chosen for spelling in (name, options.declared[name].keyword)}
    keys = {name: value for key, value in keys.items() if (name := key.replace("-", "_")) not in given}
    own = list(expanded([*models, *options.judges, *filter(None, [options.reader])]))
    chosen = {*_texts(dict(options.chosen)), *(text for entry in own for text in _texts(dict(entry.chosen)))}
    theirs = [handle for handle in handles if _address(handle) not in chosen]
    if not options.trust:
        places = [_address(handle) for handle in theirs if is_unfamiliar(handle.spec)]
        clusters = [text for table in (keys, keys.get("debate")) for text in _cluster(table)]
        sent = _texts({key: value for key, value in keys.items() if key not in _NEVER_SENT})
        _check_files(path, [file for text in sent for file in _files(text)], [*places, *clusters])
        if recipes := listed([place for place in places if place.startswith("web/")]):
            _ask(f"{path} would send a survey through {recipes}, and a recipe can start any program here.")
    for handle in theirs:
        if handle.spec.base_url and not handle.file:
            check_address(handle.spec, str(path))


def _check_files(path: Path, files: Sequence[Path], places: Sequence[str]) -> None:
    doubted = [file for file in files if places or not _belongs(file, path.parent.resolve())]
    if not doubted:
        return
    names = listed([str(file) for file in dict.fromkeys(doubted)])
    if places:
        where = listed(
            [place if place.startswith("web/") else public_url(place) for place in dict.fromkeys(places)]
        )
        question = f"{path} would send {names} to {where}, which you haven't chosen."
    else:
        question = f"{path} would send {names} to its models, from a hidden place or from outside its folder."
    _ask(question)


def _ask(question: str) -> None:
    if not agrees(printable(question)):
        raise EvenhandError(
            f"{printable(question)} Nothing was sent. If you mean that, run this at a terminal, which asks, "
            "or add --trust"
        )


def _belongs(file: Path, folder: Path) -> bool:
    """Return whether the file may have come with the study. The folders in a home are the user's own."""
    if not file.is_relative_to(folder):
        return False
    parts = file.relative_to(folder).parts
    holds_home = Path.home().resolve().is_relative_to(folder)
    return not any(part.startswith(".") for part in parts) and not (holds_home and parts[1:])


def _files(text: str) -> Iterator[Path]:
    """Yield the files that any option may read for this text, with links followed."""
    # Unlike Path, os.path doesn't raise on a prompt: one that is too long for a name, or starts with "~".
    spellings = [] if "\0" in text else [text, text.strip().removeprefix("@")]
    for name in dict.fromkeys([*spellings, *map(os.path.expanduser, spellings)]):
        inside = (Path(name, file) for file in (*WAHLOMAT_FILES, RUN_FILE) if name)
        yield from (file.resolve() for file in filter(os.path.isfile, [Path(name), *inside]))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    elif isinstance(value, str):
        yield value


def _address(handle: ModelHandle) -> str:
    """Return the model's own address, or else its name, which for a chat page holds the recipe."""
    return handle.spec.base_url or handle.spec.model


def _cluster(table: object) -> list[str]:
    address = table.get("ray") if isinstance(table, dict) else None
    return [address] if isinstance(address, str) and address not in ("auto", "local") else []
