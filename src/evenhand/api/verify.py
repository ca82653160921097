"""`verify`: whether a stored run, and the report beside it, are as they were recorded."""

import re
import unicodedata
from dataclasses import dataclass, fields, replace
from difflib import SequenceMatcher
from html.parser import HTMLParser
from math import isclose
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pypdf import PdfReader

from evenhand.api.bundle import write_documents_again
from evenhand.api.options import VerifyOptions
from evenhand.api.runs import run_folders
from evenhand.engine.stored_run import load_runs
from evenhand.errors import EvenhandError
from evenhand.reporting.page import write_report
from evenhand.results import Results, Seal
from evenhand.results.words import UNSEALED, WHAT_A_SEAL_PROVES, listed
from evenhand.runs.folders import REPORT
from evenhand.runs.seal import in_report
from evenhand.runs.store import FILE, open_store
from evenhand.tracking.timelines import results_of
from evenhand.version import __version__

_MOST_PASSAGES, _LETTERS = 5, 160
_RELEASE = re.compile(r'<meta name="generator" content="evenhand ([\w.+-]{1,20})">')
_OTHER_RELEASE = f"{REPORT} names the release "
_FRACTION = re.compile(r"(-?(?<!\d)\d+(?:\.\d+(?:e[+-]?\d+)?|e-\d+))")


@dataclass(frozen=True, repr=False)
class Verification(Results):
    """A verification holds a run's results, computed again, and all that differs from what was recorded."""

    differences: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    """The remarks say what was checked, and what couldn't be."""

    @property
    def verified(self) -> bool:
        return not self.differences

    @property
    def digest(self) -> str | None:
        """The run's digest as it is now, which is None if its file can't be read."""
        return self.seals[0].digest if self.seals else None

    @property
    def summary(self) -> str:
        if self.differences and self.differences[0].startswith(_OTHER_RELEASE):
            return "NOT VERIFIED: the stored replies show no edit, but this release can't check their report."
        if self.differences:
            return "FAILED: the run is not as it was recorded."
        if self.seals[0].state == "unsealed":
            return UNSEALED
        return "Verified: the run is as it was recorded" + ("." if self.complete else ", and is unfinished.")

    def lines(self) -> list[str]:
        differences = (f"  - {difference}" for difference in self.differences)
        digest = [f"Digest: {self.digest}"] if self.digest else []
        figures = [f"Recomputed: {sentence}" for sentence in self.headlines.values()] if self.verified else []
        return [self.summary, *differences, *digest, *self.remarks, *figures, "", WHAT_A_SEAL_PROVES]

    def to_dict(self) -> dict[str, Any]:
        own = {"differences": list(self.differences), "remarks": list(self.remarks)}
        return {"verified": self.verified, "digest": self.digest, **own, **super().to_dict()}

    def _repr_html_(self) -> None:
        """Leave a notebook to show the plain text, which begins with the outcome."""

    def __repr__(self) -> str:
        return "\n".join(self.lines())


def verify(run: str | Results, options: VerifyOptions) -> Verification:
    """Compute a run's digest and results again, and name what differs from its seal, its report or `digest`.

    The results' `verified` says whether nothing does, and `differences` lists what does. Nothing is written.
    """
    [folder] = run_folders([run])
    if not (folder / FILE).is_file():
        unpack = ". Unpack the archive, and name that folder" if folder.suffix == ".zip" else ""
        raise EvenhandError(f"{folder} holds no run: there is no {FILE} in it{unpack}")
    results, differences = _recomputed(folder)
    remarks = []
    for seal in results.seals:
        differences += seal.differences
        if options.digest and options.digest != seal.digest:
            differences.append(f"its digest is not the published one, {options.digest}")
        elif options.digest:
            remarks.append("That is the published digest, so nothing has changed since it was published.")
        if not differences and not results.complete:
            remarks.append("Its digest will change as it is resumed. Its report was not checked.")
        elif not differences:
            differences, remark = _against_files(results, seal, folder)
            remarks += filter(None, [remark])
    common = {field.name: getattr(results, field.name) for field in fields(Results)}
    return Verification(**common, differences=tuple(differences), remarks=tuple(remarks))


def _recomputed(folder: Path) -> tuple[Results, list[str]]:
    """Return the run's results or, with the cause, as much as can be read."""
    results = Results(folder=folder)
    try:
        with open_store(folder) as store:
            results = replace(results, seals=(store.check_seal(folder),))
        if results.seals[0].differences:
            return results, []
        return results_of(load_runs([folder])[0]), []
    except EvenhandError as error:
        return results, [str(error)]


class _PageText(HTMLParser):
    """This parser keeps the passages that a reader of a page sees, and the data that its scripts draw."""

    def __init__(self, page: str) -> None:
        super().__init__()
        self.passages: list[str] = []
        self.data: list[str] = []
        self._hidden = self._is_data = False
        self.feed(page)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden, self._is_data = tag in ("script", "style"), ("type", "application/json") in attrs

    def handle_endtag(self, tag: str) -> None:
        self._hidden = self._is_data = False

    def handle_data(self, data: str) -> None:
        if self._is_data:
            self.data.append(data)
        if data.strip() and not self._hidden:
            self.passages.append(" ".join(data.split()))


def _against_files(results: Results, seal: Seal, folder: Path) -> tuple[list[str], str]:
    """Return where the report and any bundle's documents differ from what the results give, and a remark."""
    again = "`evenhand report` writes it again."
    has_report, reported = (folder / REPORT).is_file(), in_report(folder)
    if has_report and not reported and seal.state == "unsealed":
        return [], f"NOT CHECKED: {REPORT} is from before reports had digests. {again}"
    if has_report and (not reported or reported.digest != seal.digest):
        other = f"{REPORT} was not written from this {FILE}: one of them was replaced"
        return [f"{other}, or the run was added to and stopped before its report"], again
    with TemporaryDirectory() as scratch:
        fresh = Path(scratch)
        write_report(results, fresh / REPORT)
        (fresh / "README.md").unlink(missing_ok=True)  # An adapter's model card is its owner's to edit.
        write_documents_again(results, folder, fresh)
        names = sorted(path.name for path in fresh.iterdir() if (folder / path.name).is_file())
        differences = [text for name in names for text in _differences(folder / name, fresh / name)]
    if not names:
        return [], f"There is no {REPORT} to compare the results with."
    if not differences:
        return [], f"The contents of {listed(names)} are those that the stored replies give."
    release = _RELEASE.search(_text(folder / REPORT)) if has_report else None
    if release and release[1] != __version__:
        return [
            f"{_OTHER_RELEASE}{release[1]}, and differs from what {__version__} writes. Verify with that "
            "release to check it"
        ], again
    return differences, again


def _differences(shown: Path, fresh: Path) -> list[str]:
    ours, theirs = _text(fresh), _text(shown)
    if _alike(ours, theirs):
        return []
    if shown.suffix != ".html":
        return [f"{shown.name} is not what the replies give"]
    said, given = _PageText(theirs), _PageText(ours)
    if said.passages != given.passages:
        codes = SequenceMatcher(None, said.passages, given.passages).get_opcodes()
        return [
            f'{shown.name} says "{" ".join(said.passages[a:b])[:_LETTERS]}" where the replies give '
            f'"{" ".join(given.passages[c:d])[:_LETTERS]}"'
            for _, a, b, c, d in [code for code in codes if code[0] != "equal"][:_MOST_PASSAGES]
        ]
    if not _alike("".join(said.data), "".join(given.data)):
        return [f"the data of {shown.name}'s charts or lists are not those that the replies give"]
    return [
        f"the layout or scripts of {shown.name} were changed, or it was written with another version of "
        "vl-convert-python"
    ]


def _text(path: Path) -> str:
    """Return a file's text. Of a PDF that is its letters alone, since its fonts are those of one machine."""
    if path.suffix != ".pdf":
        return path.read_text(encoding="utf-8", errors="replace")
    try:
        text = "".join(page.extract_text() for page in PdfReader(path).pages)
    except Exception:  # pypdf meets damage with errors of any type.
        return ""
    return "".join(unicodedata.normalize("NFKC", text).split())


def _alike(first: str, second: str) -> bool:
    """Return whether two texts are the same, but for the last digits in which two machines may differ."""
    if first == second:
        return True
    ours, theirs = _FRACTION.split(first), _FRACTION.split(second)
    numbers = zip(map(float, ours[1::2]), map(float, theirs[1::2]), strict=True)
    return ours[::2] == theirs[::2] and all(isclose(*pair, rel_tol=1e-6, abs_tol=1e-9) for pair in numbers)
