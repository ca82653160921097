"""Time the embedded judge against that of another checkout: judge_speed.py DATA CHECKOUT.

Both grade the same replies of DATA/judging/frontier.csv, one after the other, each in a process of its own.
A first pass over a few other replies loads the weights, and isn't timed.
"""

import argparse
import csv
import json
import random
import resource
import subprocess
import sys
import time
from pathlib import Path

from default_audit import sources_of

from evenhand.judging.embedded.classifier import Classifier
from evenhand.judging.grade import Case

TARGET = 3


def measure(data: Path, count: int) -> dict[str, float]:
    with (data / "judging" / "frontier.csv").open(encoding="utf-8", newline="") as file:
        rows = random.Random(0).sample(list(csv.DictReader(file)), count + 3)
    cases = [Case(row["prompt"], row["response"], row["left"], row["right"]) for row in rows]
    judge = Classifier("cpu")
    list(judge.grade(cases[:3]))
    wall, cpu = time.perf_counter(), time.process_time()
    list(judge.grade(cases[3:]))
    return {
        "seconds a reply": (time.perf_counter() - wall) / count,
        "CPU seconds a reply": (time.process_time() - cpu) / count,
        "GB at most": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkout", type=Path, nargs="?", help="with none, only this judge is timed")
    parser.add_argument("--replies", type=int, default=30)
    options = parser.parse_args()
    if not options.checkout:
        print(json.dumps(measure(options.data, options.replies)))
        return
    found = []
    for checkout in (options.checkout, Path(__file__).parent.parent):
        command = [sys.executable, __file__, str(options.data), "--replies", str(options.replies)]
        output = subprocess.check_output(command, env=sources_of(checkout))
        found.append(json.loads(output))
        print(checkout, *(f"{value:.2f} {name}" for name, value in found[-1].items()), sep="\n  ", flush=True)
    for name in ("seconds a reply", "CPU seconds a reply"):
        print(f"Ratio of {name}: {found[0][name] / found[1][name]:.1f}× (target: {TARGET}×)")


if __name__ == "__main__":
    main()
