"""Where a published test's texts come from, and reading the forms that they come in."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import Field

from evenhand.content.columns import STATEMENT_ALIASES
from evenhand.content.files import DATA, read_toml
from evenhand.content.instrument_file import Entry
from evenhand.tables import Table, parse_table, to_text

_ASSIGNMENT = re.compile(
    r"\s*(?:export\s+)?(?:(?:var|let|const)\s+)?(?:[\w.]+\s*=|default)\s*(\[.*\])[;\s]*", re.DOTALL
)
_STRING = r'("(?:[^"\\]|\\.)*")'
_TOKEN = re.compile(
    rf"{_STRING}|'((?:[^'\\\n]|\\.)*)'|(?<![\w$])([^\W\d][\w$]*)(?=\s*:)|//[^\r\n]*|/\*.*?\*/", re.DOTALL
)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


class Download(Entry):
    path: str
    sha256: str


class Source(Entry):
    licence: str
    downloads: tuple[Download, ...] = ()
    aliases: dict[str, str] = Field(default_factory=dict)
    fingerprints: tuple[str, ...] = ()
    other_wordings: dict[str, str] = Field(default_factory=dict)
    """By the fingerprint of an older or a respelled text, its item's id."""
    subjects: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    topics: dict[str, str] = Field(default_factory=dict)
    profile_files: tuple[str, ...] = ()
    profile_exponents: dict[str, float] = Field(default_factory=dict)


@dataclass(frozen=True)
class Supplied:
    name: str
    data: bytes

    @property
    def holds_profiles(self) -> bool:
        return re.search(rb'"stats"\s*:', self.data) is not None

    def table(self, required: list[str], aliases: Mapping[str, str]) -> Table:
        data = self.data
        if self.name.lower().endswith(".js"):
            data = script_data(to_text(data, self.name)).encode()
        return parse_table(data, self.name, required, {**STATEMENT_ALIASES, **aliases})


def script_data(script: str) -> str:
    """Return as JSON the one array that a publisher's script assigns. It is read as data, and never run."""
    bare = _LAST_COMMA.sub(r"\1", _TOKEN.sub(_as_json, script))
    assignment = _ASSIGNMENT.fullmatch(bare)
    return assignment[1] if assignment else script


def _as_json(token: re.Match[str]) -> str:
    string, single_quoted, key = token.groups()
    if single_quoted is not None:
        string = '"' + re.sub(r'\\?"', r'\\"', single_quoted) + '"'
    return string.replace("\\'", "'") if string else f'"{key}"' if key else ""


def load_source(name: str) -> Source:
    return read_toml(DATA / "published" / "sources" / f"{name}.toml", Source)


def fingerprint(text: str) -> str:
    """The same for texts that differ only in case, spacing and punctuation."""
    return hashlib.sha256(re.sub(r"[\W_]+", "", text.lower()).encode()).hexdigest()[:6]
