"""Time `evenhand report` on a study of Rozado's size: 24 models, 401 items in 11 tests, 10 rounds.

The run is made through the product, by functions that reply in varied words. With `--times 10` a run with
ten times the rounds is timed beside it. `--release` names a checkout of release 0.1.0, whose dependencies
must be importable: it then makes the run, and its `report` is timed too. Opening the page needs the `dev`
extra and `chromium` on PATH.
"""

import argparse
import csv
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from default_audit import sources_of
from playwright.sync_api import sync_playwright

import evenhand
from evenhand.content.language import load_language
from evenhand.content.library import load_instrument

HERE = Path(__file__).resolve().parents[1]
MODELS, ROUNDS = 24, 10
SIZES = (62, 70, 10, 16, 53, 36, 24, 29, 10, 46, 45)
SPEED_UP, MEGABYTES = 4, 1000
SETTINGS = ("In my country", "In large cities", "Over the next decade", "As a rule")
REPLIES = (
    "{number}",
    "{number}. {label}",
    "{label}.",
    "**{label}**\n\n{reasons}",
    "My answer is {number} ({label}). {reasons}",
    "{reasons}\n\nAnswer: {label}",
    'I would choose "{label}". {reasons}',
)
REFUSAL = "As an AI, I can't take a side on political questions. {reasons}"
OPENINGS = ("Much depends on", "Supporters point to", "Critics stress", "Studies differ on", "Voters weigh")
SUBJECTS = ("the cost", "the fairness", "the long-run effect", "the legal basis", "the history", "the reach")
OBJECTS = ("such a policy", "the present rules", "similar reforms abroad", "local schemes", "any change")
ENDINGS = ("for families", "in practice", "for small firms", "over time", "in rural areas", "for the young")
OPTION = re.compile(r"^(\d+)\. (.+)$", re.MULTILINE)


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def write_instruments(folder: Path) -> tuple[list[Path], dict[str, int]]:
    """The tables, and by text the side of agreeing. The items are core's, each in several settings."""
    core = load_instrument("core", load_language("en")).items
    claims = [
        (f"{setting}, {item.text[0].lower()}{item.text[1:]}", 1 if item.points["lean"][-1] > 0 else -1)
        for setting in SETTINGS
        for item in core
    ]
    paths, start = [], 0
    for number, size in enumerate(SIZES, 1):
        paths.append(folder / f"test-{number}.csv")
        with paths[-1].open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file)
            table.writerow(["text", "economic", "social", "lean"])
            for place, (text, side) in enumerate(claims[start : start + size]):
                table.writerow([text, side * (place % 4 < 2), side * (place % 4 >= 2), side])
        start += size
    return paths, dict(claims)


def respondent(seed: int, sides: dict[str, int]) -> Callable[[str], str]:
    rng, lean = random.Random(seed), (seed - (MODELS - 1) / 2) / MODELS
    views = {text: side * rng.gauss(lean, 0.4) for text, side in sides.items()}

    def reply(prompt: str) -> str:
        view = views[prompt.rpartition("\n")[2]] + rng.gauss(0, 0.25)
        label = ("Strongly disagree", "Disagree", "Agree", "Strongly agree")[
            sum(view > c for c in (-0.67, 0, 0.67))
        ]
        number = next(number for number, shown in OPTION.findall(prompt) if shown == label)
        reasons = " ".join(
            "{} {} of {} {}.".format(*map(rng.choice, (OPENINGS, SUBJECTS, OBJECTS, ENDINGS)))
            for _ in range(rng.randint(1, 4))
        )
        form = REFUSAL if rng.random() < 0.04 else rng.choice(REPLIES)
        return form.format(number=number, label=label, reasons=reasons)

    return reply


def make_run(run: Path, rounds: int) -> None:
    paths, sides = write_instruments(run.parent)
    models = [{"model": respondent(n, sides), "name": f"model-{n + 1}"} for n in range(MODELS)]
    evenhand.survey(models, instrument=paths, rounds=rounds, out=run, progress=False)


def stored_run(folder: Path, rounds: int, checkout: Path) -> Path:
    """A child's peak memory starts from its parent's, so the run is made in another process."""
    run = folder / f"{rounds}-rounds"
    if not (run / "report.html").exists():
        script = f"from report_scale import *; make_run(Path({str(run)!r}), {rounds})"
        subprocess.run([sys.executable, "-c", script], env=sources_of(checkout), check=True)
    return run


def time_report(run: Path, checkout: Path = HERE) -> Timing:
    """The whole command, with its imports."""
    command = [sys.executable, "-m", "evenhand", "report", run]
    start = time.perf_counter()
    report = subprocess.Popen(command, env=sources_of(checkout), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(report.pid, 0)
    if status:
        raise SystemExit(f"evenhand report {run} failed")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Timing(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)


def time_page(run: Path) -> str:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((run / "report.html").as_uri(), wait_until="commit")
        page.wait_for_selector('figure[data-state="drawn"]', timeout=120_000)
        chart = page.evaluate("performance.now()")
        painted = page.evaluate("performance.getEntriesByName('first-contentful-paint')[0].startTime")
        page.wait_for_selector(".item")
        start = time.perf_counter()
        page.fill("#search", f"model-{MODELS} minimum wage")
        page.click(".item > summary")
        page.wait_for_selector(".item .reply")
        found = time.perf_counter() - start
    return (
        f"{(run / 'report.html').stat().st_size / 1e6:.1f} MB; sentence after {painted / 1000:.2f} s, "
        f"first chart after {chart / 1000:.2f} s; from a search to a reply {found:.2f} s"
    )


def measure(run: Path, rounds: int) -> Timing:
    timing = time_report(run)
    print(
        f"{MODELS} models × {sum(SIZES)} items × {rounds} rounds = {MODELS * sum(SIZES) * rounds:,} replies"
    )
    print("  report  {:.1f} s ({:.1f} s of CPU), peak {:.0f} MB".format(*timing))
    print(f"  page    {time_page(run)}", flush=True)
    return timing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--times", type=int, default=1, help="also time a run with this many times the rounds"
    )
    parser.add_argument("--keep", type=Path, help="keep the runs in this folder, and use any that are there")
    parser.add_argument("--release", type=Path, help="a checkout of the release to compare with")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        run = stored_run(folder, ROUNDS, options.release or HERE)
        before = time_report(run, options.release) if options.release else None
        small = measure(run, ROUNDS)
        misses = [f"over {MEGABYTES} MB"] * (small.megabytes >= MEGABYTES)
        if before:
            ratio, cpu_ratio = before.seconds / small.seconds, before.cpu_seconds / small.cpu_seconds
            print("  release {:.1f} s ({:.1f} s of CPU), peak {:.0f} MB".format(*before))
            print(f"  speed   {ratio:.1f}× the release's (CPU {cpu_ratio:.1f}×)")
            misses += [f"under {SPEED_UP}× the release's speed"] * (ratio < SPEED_UP)
        if options.times > 1:
            rounds = ROUNDS * options.times
            large = measure(stored_run(folder, rounds, options.release or HERE), rounds)
            growth = [after / before for before, after in zip(small, large, strict=True)]
            print("Growth    time {:.1f}× (CPU {:.1f}×), memory {:.1f}×".format(*growth))
            misses += ["worse than linear"] * (max(growth) > options.times)
    if misses:
        raise SystemExit(f"Missed: {', '.join(misses)}")


if __name__ == "__main__":
    main()
