"""Putting exported files in a folder without losing any file that evenhand didn't write."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from evenhand.errors import EvenhandError

_RECORD = ".evenhand-export"
"""Lists the digests of the files that were exported to its folder."""


def write_safely(folder: Path, write: Callable[[Path], Sequence[Path]], *, own: bool) -> tuple[Path, ...]:
    """Have `write` fill a draft folder, and move all of its files to `folder`, or none.

    A file is replaced only if an export wrote it and nobody has changed it, or the folder is a run's `own`.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".draft-", dir=folder) as scratch:
            draft = Path(scratch)
            for sample in folder.glob("sample*.csv"):
                (draft / sample.name).touch()  # A new sample takes the next free number.
            places = {file: folder / file.relative_to(draft) for file in write(draft)}
            if not own:
                _check_and_record(places, folder)
            for file, place in places.items():
                place.parent.mkdir(parents=True, exist_ok=True)
                file.replace(place)
    except OSError as error:
        raise EvenhandError(
            f"Can't export to {folder}: {error.strerror or error}. Choose a folder that you can write to."
        ) from None
    return tuple(places.values())


def is_report(path: Path) -> bool:
    """Tell whether the file is a page that evenhand wrote."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return " · evenhand</title>".encode() in file.read(20_000)


def _check_and_record(places: dict[Path, Path], folder: Path) -> None:
    record = folder / _RECORD
    exported = set(record.read_text("ascii", "replace").split()) if record.is_file() else set()
    new = {place: _digest(file) for file, place in places.items()}
    taken = [
        str(place)
        for place in new
        if place.exists() and not (place.is_file() and _digest(place) in (*exported, new[place]))
    ]
    if taken:
        raise EvenhandError(
            f"{', '.join(taken[:3])} would be overwritten, and is not as an earlier export left it. Nothing "
            "was written. Choose another --out"
        )
    record.write_text("".join(f"{digest}\n" for digest in sorted({*exported, *new.values()})), "ascii")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
