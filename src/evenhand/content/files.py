"""This module finds and validates the TOML files that ship with evenhand or that users write."""

import re
import tomllib
from copy import deepcopy
from functools import cache, lru_cache
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from evenhand.errors import EvenhandError
from evenhand.tables.json_lines import MAX_DEPTH, is_too_deep, too_deep

DATA = Path(__file__).parent / "data"
MAX_BYTES = 20_000_000

# tomllib takes time and memory by the square of a key's parts.
_DEEP_KEY = re.compile(
    rf"""(?:^|[{{,])[ \t\[]*+(?:[\w"'-]++[ \t]*+\.[ \t]*+){{{MAX_DEPTH * 10}}}""", re.MULTILINE
)
_SLIPS = {
    r"[=\[,]\s*[“„‘]": 'Put text between straight quotation marks (")',
    "\u00a0": "Replace the line's non-breaking spaces with plain ones",
    r'"[^"]*\\[^"nt\\]': "Write paths with /",
    r"=\s*-?\d+,\d+\s*$": "Write numbers with a decimal point",
}

T = TypeVar("T")


@cache
def shipped(folder: str) -> dict[str, Path]:
    """Return the built-in files of one kind, by name."""
    return {path.stem: path for path in sorted((DATA / folder).glob("*.toml"))}


def locate(name: str, folder: str, kind: str) -> Path:
    """Return a built-in file by its name, or the user's by its path."""
    built_in = shipped(folder)
    if name.lower() in built_in:
        return built_in[name.lower()]
    if Path(name).is_file():
        return Path(name)
    raise EvenhandError(f'"{name}" is neither a file nor a built-in {kind} ({", ".join(built_in)})')


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size <= MAX_BYTES:
            with path.open(encoding="utf-8-sig") as file:
                # A pipe has no size to check beforehand.
                if len(text := file.read(MAX_BYTES + 1)) <= MAX_BYTES:
                    return text
    except OSError as error:
        raise EvenhandError(f"{path} can't be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise EvenhandError(f"{path} is not UTF-8 text: save it again as UTF-8") from None
    raise EvenhandError(
        f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB. Check that it is the right file"
    )


def read_toml(path: Path, shape: type[T]) -> T:
    text = read_text(path)
    if _DEEP_KEY.search(text):
        raise too_deep(str(path))
    try:
        document = deepcopy(_parsed(text))
    except RecursionError:
        raise too_deep(str(path)) from None
    except ValueError as error:
        raise EvenhandError(f"{path} is not valid TOML: {error}{_slip(text, str(error))}") from None
    if not document:
        raise EvenhandError(f"{path} is empty")
    if is_too_deep(document):
        raise too_deep(str(path))
    return validated(document, shape, str(path))


@lru_cache(16)
def _parsed(text: str) -> dict[str, object]:
    """Parse each text once: the built-in files are large, and every command of a process loads them."""
    return tomllib.loads(text)


def _slip(text: str, error: str) -> str:
    """Return advice on what is hard to see in the line that `error` names."""
    place = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    return "".join(f". {advice}" for pattern, advice in _SLIPS.items() if re.search(pattern, line))


def validated(document: object, shape: type[T], source: str) -> T:
    """Return `document` as a `shape`, or raise an error that names the first wrong entry."""
    try:
        return TypeAdapter(shape).validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join(f"no. {part + 1}" if isinstance(part, int) else part for part in first["loc"])
        unknown = first["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        problem = "no such setting" if unknown else first["msg"].removeprefix("Value error, ")
        raise EvenhandError(": ".join(filter(None, [source, place, problem]))) from None
