"""How every method's function ends: it makes the run and writes its report, or forecasts it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evenhand.engine.executors import Execution
from evenhand.engine.forecast import forecast
from evenhand.engine.method import Setup
from evenhand.engine.start import check_continues, start
from evenhand.engine.stored_run import load_runs
from evenhand.methods.interim import Interim
from evenhand.methods.options import CostOptions, ProgressOptions
from evenhand.reporting.page import write_report
from evenhand.results import Results
from evenhand.runs.folders import REPORT
from evenhand.tracking.timelines import results_of


def run_methods(
    folder: Path,
    setups: Sequence[Setup],
    options: ProgressOptions,
    remarks: Sequence[str] = (),
    interim: Interim | None = None,
) -> Results:
    """Run the methods in the folder, and return their results. `remarks` are for a dry run."""
    execution = execution_of(options)
    if options.dry_run:
        check_continues(folder, setups)
        return forecast(folder, setups, execution, remarks)
    start(folder, setups, replace(execution, meanwhile=interim.watching) if interim else execution)
    results = report_on(folder)
    if interim and results.complete:
        interim.say_first_verdict(results)
    return results


def execution_of(options: ProgressOptions) -> Execution:
    """Return how requests are to be asked. A command with no options on cost has their defaults."""
    cost = CostOptions.taken_from(options)
    return Execution(cost.progress, cost.max_cost, cost.batch, cost.ray, prices=cost.prices)


def report_on(folder: Path) -> Results:
    """Return a stored run's results, and write its report."""
    results = results_of(load_runs([folder])[0])
    write_report(results, folder / REPORT)
    return results
