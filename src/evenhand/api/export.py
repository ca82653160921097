"""`export`: put a run's files in a folder, without losing any file that evenhand didn't write."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from evenhand.api.bundle import write_bundle
from evenhand.api.compare import Sources, against_comparing, gather_across, load_sources, refuse_debates
from evenhand.api.options import ExportOptions
from evenhand.api.runs import Runs, run_folders
from evenhand.api.track import tracked
from evenhand.engine.batch import files as batch_files
from evenhand.engine.gathering import gather
from evenhand.engine.stored_run import StoredRun, load_runs
from evenhand.errors import EvenhandError
from evenhand.methods.judge_check.view.exports import SAMPLE_SIZE
from evenhand.methods.scan.method import Scan
from evenhand.methods.scan.withholding import sample_to_label
from evenhand.reporting import export as exporting
from evenhand.results import Results
from evenhand.results.words import listed
from evenhand.runs import folders
from evenhand.tracking.timelines import results_of

_RECORD = ".evenhand-export"
"""This file lists the digests of the files that were exported to its folder."""


def export(runs: Runs, options: ExportOptions) -> Results:
    """Write a run's tables, charts, evidence, answer sheets, a sample to label, or its open requests.

    They go to `out`, by default the folder `export` in the run. Several runs are exported as `compare`
    sees them, if they can be compared, and so is the folder of a comparison or of `track`. The results'
    `files` lists what was written.
    """
    format, limit = options.format.lower(), options.limit
    places = run_folders(runs)
    sources = load_sources(places[0]) if len(places) == 1 else None
    loaded = load_runs(sources.runs if sources else places)
    named = options.out and options.out.expanduser()
    if format == "batch":
        place = named or loaded[0].folder / "export"
        write = partial(batch_files.export_requests, [run.folder for run in loaded])
        return Results(files=_write_safely(place, lambda draft: write(draft, limit), own=not named))
    results = _of_page(places[0], sources, loaded) if sources else _of_runs(loaded)
    default = results.folder / "export" if results.folder else folders.new_folder("export")
    shown = _with_scanned_text(results, loaded, limit) if format == "sample" else results

    def write_results(draft: Path) -> list[Path]:
        if format != "bundle":
            return exporting.export(shown, format, draft, limit)
        if limit is not None:
            raise EvenhandError("a bundle holds the whole run: leave out --limit")
        # `verify` sets a single run's documents against that run's own results, and knows of no page.
        bundled = _of_runs(loaded) if sources and not loaded[1:] else results
        return [write_bundle(bundled, [run.folder for run in loaded], draft)]

    return replace(results, files=_write_safely(named or default, write_results, own=not named))


def _of_runs(runs: Sequence[StoredRun]) -> Results:
    if len(runs) == 1:
        return results_of(runs[0])
    refuse_debates(runs, "exported with another run")
    return gather(runs) if against_comparing(runs) else gather_across(runs)


def _of_page(folder: Path, sources: Sources, runs: Sequence[StoredRun]) -> Results:
    """Return the results that a comparison's or track's page shows."""
    results = tracked(sources) if sources.command == "track" else _of_runs(runs)
    if changed := [seal.run for seal in results.seals if seal.digest not in sources.digests]:
        raise EvenhandError(
            f"{listed(changed)} changed after the page in {folder} was written, so the export would not "
            f"match it: run `evenhand {sources.command}` again"
        )
    return replace(results, folder=folder)


def _with_scanned_text(results: Results, runs: Sequence[StoredRun], size: int | None) -> Results:
    """Return the results with the text of a scan's sample, which the run itself doesn't keep."""
    scan = next(filter(None, (run.find(Scan) for run in runs)), None)
    if not scan:
        return results
    if len(runs) > 1:
        raise EvenhandError("a scan's sample to label is drawn from that run alone: name only that one")
    return replace(results, graded=sample_to_label(results, scan, runs[0].folder, size or SAMPLE_SIZE))


def _write_safely(folder: Path, write: Callable[[Path], Sequence[Path]], *, own: bool) -> tuple[Path, ...]:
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
