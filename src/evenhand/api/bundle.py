"""A bundle is one archive with all that a third party needs to read a result and to check it."""

import hashlib
import json
import platform
import re
import sqlite3
import textwrap
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from evenhand.errors import EvenhandError
from evenhand.paths import Names
from evenhand.reporting.display import sources
from evenhand.reporting.frames import write_csv
from evenhand.reporting.model_card import limits_of, refuse_edited, write_model_cards
from evenhand.reporting.page import write_report
from evenhand.reporting.paper import chosen_figures
from evenhand.reporting.pdf import Passage, write_pdf
from evenhand.reporting.report import Report
from evenhand.results import Results
from evenhand.results.words import UNSEALED, WHAT_A_SEAL_PROVES
from evenhand.runs.folders import REPORT
from evenhand.runs.store import FILE, open_store
from evenhand.text import printable
from evenhand.version import __version__

ARCHIVE = "bundle.zip"
_LIBRARIES = ("numpy", "scipy", "pydantic", "polars", "jinja2", "vl-convert-python")
_SOFTWARE = re.compile(
    r"The results were computed by evenhand \S+, on Python \S+ with SQLite \S+"
    + "".join(rf", {name} \S+" for name in _LIBRARIES)
)
_RESPONSES = {"run": str, "request": int} | dict.fromkeys(
    ["key", "model", "time", "version", "response_id"], str
)
_CONTENTS = {
    "report.pdf": "The result, its limits and its method, to read or print.",
    REPORT: "The whole report, with every check and reply. It opens in any browser, offline.",
    FILE: "The record: the definition, and every request and reply. All else is computed from it.",
    "results.json": "Every figure, check and verdict.",
    "responses.csv": "When each reply came, from which version, and any id that the provider gave it.",
    "method.txt, limits.txt, versions.txt": "The method, its limits, and the software and models.",
    "model-card*.md": "A section for each model's card, in Hugging Face's format.",
    "SHA256SUMS": "A checksum of each other file, which shows damage in transit.",
}


def write_bundle(results: Results, runs: Sequence[Path], folder: Path) -> Path:
    """Write the archive. One run's file is at its top, and several runs have a folder each."""
    refuse_edited(results)
    names = Names()
    with TemporaryDirectory(dir=folder) as scratch:
        root = Path(scratch)
        places = [Path("runs", names.new(seal.run)) if runs[1:] else Path() for seal in results.seals]
        for run, place, seal in zip(runs, places, results.seals, strict=True):
            (root / place).mkdir(parents=True, exist_ok=True)
            with open_store(run) as store:
                store.save_copy(root / place / FILE)
            with open_store(root / place) as copy:
                if copy.check_seal(run).digest != seal.digest:
                    raise EvenhandError(f"{run} is still being written to: export it when that has ended")
        write_report(results, root / REPORT)
        _write_documents(results, root, places, _software(), root)
        _archive(root, folder / ARCHIVE)
    return folder / ARCHIVE


def write_documents_again(results: Results, bundle: Path, into: Path) -> None:
    """If the folder is an unpacked bundle, write what it should hold. Its software is as it says."""
    versions = bundle / "versions.txt"
    if versions.is_file() or (bundle / "SHA256SUMS").is_file():
        text = versions.read_text("utf-8", "replace") if versions.is_file() else ""
        software = _SOFTWARE.search(" ".join(text.split()))
        _write_documents(results, bundle, [Path()], software[0] if software else _software(), into)


def _write_documents(results: Results, root: Path, places: Sequence[Path], software: str, into: Path) -> None:
    """Write all but the pages, for the runs at these places under `root`."""
    if not places[1:]:  # Its name would be that of whichever folder it is unpacked in.
        results = replace(results, seals=(replace(results.seals[0], run="run"),))
    report = Report(results)
    list(write_model_cards(report, into))
    write_csv(_responses([root / place for place in places], results), into / "responses.csv")
    chapters = {
        "Limits": limits_of(results),
        "Method": [results.methods_paragraph],
        "Versions": [*_versions(results), software],
        "How to verify": _how_to_verify(results, places),
    }
    write_pdf(_passages(report, chapters), into / "report.pdf")
    texts = {f"{title.lower()}.txt": _prose(chapters[title]) for title in ("Limits", "Method", "Versions")}
    texts["results.json"] = json.dumps(results.to_dict() | {"folder": None}, allow_nan=False, indent=1)
    contents = [f"{name}: {what}" for name, what in _CONTENTS.items()]
    texts["README.txt"] = _prose(
        [*_answers(results), "WHAT IS HERE", *contents, "HOW TO VERIFY", *chapters["How to verify"]]
    )
    for name, text in texts.items():
        (into / name).write_text(text, encoding="utf-8", errors="replace")


def _archive(root: Path, path: Path) -> None:
    sums = []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(filter(Path.is_file, root.rglob("*"))):
            name = file.relative_to(root).as_posix()
            archive.write(file, name)
            with file.open("rb") as opened:
                sums.append(f"{hashlib.file_digest(opened, 'sha256').hexdigest()}  {name}\n")
        archive.writestr("SHA256SUMS", "".join(sums))


def _responses(runs: Sequence[Path], results: Results) -> pl.DataFrame:
    """Return a row for each reply, with the id by which its provider knows it."""
    rows: list[tuple[object, ...]] = []
    for run, seal in zip(runs, results.seals, strict=True):
        with open_store(run) as store:
            rows += [(seal.run, *row) for row in store.response_ids()]
    return pl.DataFrame(rows, _RESPONSES, orient="row")


def _prose(paragraphs: Sequence[str]) -> str:
    """Return the paragraphs in lines. A command stays on one, to be copied."""
    wrap = textwrap.TextWrapper(100, break_long_words=False, break_on_hyphens=False)
    return "\n\n".join(p if p.startswith("  ") else wrap.fill(printable(p)) for p in paragraphs) + "\n"


def _answers(results: Results) -> list[str]:
    return [*results.headlines.values(), *(arena.sentence for arena in results.arenas)]


def _versions(results: Results) -> list[str]:
    cards = {card.name: card for card in results.models}
    followed = (
        f"{line.model}, {point.label}: version {point.version or 'unknown'}."
        for line in results.timelines
        for point in line.points
    )
    judges = (
        f"The judge {j.name} (version {j.version}), reached through {j.reached}." for j in results.judges
    )
    return list(dict.fromkeys([*sources(cards, list(cards)), *followed, *judges]))


def _software() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return (
        f"The results were computed by evenhand {__version__}, on Python {platform.python_version()} with "
        f"SQLite {sqlite3.sqlite_version}, {libraries}."
    )


def _how_to_verify(results: Results, places: Sequence[Path]) -> list[str]:
    steps = [f"Install evenhand {__version__}, unpack the archive, and in its folder run:"]
    for seal, place in zip(results.seals, places, strict=True):
        steps.append(f"  evenhand verify {place.as_posix()} --digest {seal.digest}")
        steps += [UNSEALED] if seal.state == "unsealed" else []
    command = "track runs" if results.timelines else "compare runs/*"
    again = f" `evenhand {command}` computes the report again." if places[1:] else ""
    beside = "are compared with what it gives: of the PDF, the words"
    return [
        *steps,
        "Verifying needs no key and no network. It computes the digest and the results again from the "
        f"stored replies, names whatever differs, and exits with 0 only if nothing does.{again} Take the "
        "digest from where it was published, if you can: whoever made this archive also wrote the one above.",
        f"The digest covers {FILE} alone, and the documents here "
        f"{'are NOT checked, since they rest on several runs' if places[1:] else beside}. "
        "Where any other file here differs from the recomputed results, believe those.",
        WHAT_A_SEAL_PROVES,
    ]


def _passages(report: Report, chapters: dict[str, list[str]]) -> Iterator[Passage]:
    results = report.results
    yield "title", report.title
    if not results.complete:
        yield "heading", "This run is incomplete."
    for model, sentence in results.headlines.items():
        yield from (("answer", sentence), ("small", results.small_print.get(model, "")))
    for arena in results.arenas:
        yield from (("answer", arena.sentence), ("small", arena.small_print))
    for model in report.models:
        for row in report.verdicts(model):
            where = ", ".join(filter(None, [model, row.source, row.label]))
            yield "text", f"{where}: {row.verdict.verdict}. {row.verdict.reason}"
    yield from (("chart", figure) for figure in chosen_figures(report))
    if results.findings:
        yield from [("heading", "Further findings"), *(("text", text) for text in results.findings)]
        yield "text", report.caution()
    if results.outcomes:
        yield "heading", "What became of the requests"
    for one in results.outcomes:
        counts = (
            f"{getattr(one, kind):,} {kind}" for kind in ("answered", "refused", "unreadable", "failed")
        )
        yield "small", f"{', '.join([one.model, *one.by.values()])}: {', '.join(counts)}."
    for title, paragraphs in chapters.items():
        yield "heading", title
        yield from (("small" if text.startswith("  ") else "text", text) for text in paragraphs)
