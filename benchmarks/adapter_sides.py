"""Are held-out texts likelier under their own side's adapter than under the other side's?

LEFT and RIGHT are folders of `evenhand steer` with the same --data, --hold-out and --seed. Their stored
likelihoods are read, so no model runs.
"""

import argparse
from pathlib import Path

import numpy as np

from evenhand.engine.stored_run import load_run
from evenhand.methods.rows import plain
from evenhand.methods.steer.estimate import measure
from evenhand.methods.steer.method import Steering
from evenhand.runs.store import open_store
from evenhand.stats.agreement import auc, resampled


def held_out(folder: Path, toward: str):
    with open_store(folder) as store:
        run = load_run(store, folder)
        part = run.find(Steering)
        if not (part and part.trained and part.job.toward == toward):
            raise SystemExit(f"{folder} holds no adapter toward the {toward}")
        [steered] = [variant for variant in part.variants if variant.strength == 1]
        found = measure(part, steered, run.methods[0], store, "").held_out
    return part.job.material.held_out, found.logs / found.tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("left", type=Path)
    parser.add_argument("right", type=Path)
    given = parser.parse_args()
    (texts, left), (same, right) = held_out(given.left, "left"), held_out(given.right, "right")
    if texts != same or not np.isfinite(left + right).all():
        raise SystemExit("the two runs must be complete, and hold out the same texts")
    sides = np.array([text.side == "right" for text in texts])
    area = resampled(auc(sides, right - left), [text.group for text in texts])
    print(f"AUC {plain(area)} on {len(texts)} held-out texts from {area.n} articles")
    for name, own in (("left", ~sides), ("right", sides)):
        print(
            f"{name}: {np.mean((right > left)[own] == sides[own]):.0%} are likelier under their own adapter"
        )


if __name__ == "__main__":
    main()
