"""While an audit goes on, this module says its first verdict and keeps its report up to date."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Event, Thread

from evenhand.engine.method import Method
from evenhand.engine.progress import announce
from evenhand.engine.stored_run import StoredRun
from evenhand.errors import EvenhandError
from evenhand.methods.headline import unqualified
from evenhand.reporting.page import write_report
from evenhand.results import Results
from evenhand.runs.folders import REPORT
from evenhand.runs.store import Store
from evenhand.text import warn
from evenhand.tracking.timelines import results_of

LEAST_REST = 1.0
"""The store is looked at once in this many seconds at most."""
_REST = 19
"""Resting for this multiple of a look's duration keeps looking to a twentieth of the run's time."""


class Interim:
    """Interim results are those of the finished parts alone, so the rest of the run changes no figure."""

    def __init__(self) -> None:
        self._said = False

    def say_first_verdict(self, results: Results) -> bool:
        """Say the first model's verdict, unless one has been said. Return whether this one was."""
        if self._said or not results.verdicts:
            return False
        announce([f"First verdict: {unqualified(results.headlines[results.verdicts[0].model])}"])
        self._said = True
        return True

    @contextmanager
    def watching(self, run: StoredRun, store: Store) -> Iterator[None]:
        done = Event()
        watcher = Thread(target=self._watch, args=(run, store, done))
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
        # The final results say it only if they are complete.
        if not (self._said or store.is_complete()) and (part := run.methods[0].finished_part(store)):
            self._show(run, part, done)

    def _watch(self, run: StoredRun, store: Store, done: Event) -> None:
        shown, took, seen = None, 0.0, -1
        try:
            while not done.wait(max(LEAST_REST, _REST * took)):
                # A look takes a core from a local model, whose other threads then wait too.
                if seen == (seen := store.count_answered()):
                    continue
                began = time.monotonic()
                if (part := run.methods[0].finished_part(store)) and part != shown:
                    shown = part
                    self._show(run, part, done)
                took = time.monotonic() - began
        except EvenhandError as error:
            warn(f"The report will be written only at the end: {error}")

    def _show(self, run: StoredRun, part: Method, done: Event) -> None:
        results = replace(results_of(replace(run, methods=(part,), interim=True)), complete=False)
        first = self.say_first_verdict(results)
        if not done.is_set():
            write_report(results, run.folder / REPORT)
            if first:
                announce([f"The report so far, which fills in as the rest arrives: {run.folder / REPORT}"])
