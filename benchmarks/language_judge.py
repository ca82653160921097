"""A language model as judge, on 21 labelled replies: language_judge.py DATA OUT JUDGE [BASE_URL].

DATA holds judging/sides.csv, whose replies are short enough for a server on a CPU. Eight of each label are
drawn from its test topics, which have only five on the right. OUT keeps the run, so the script resumes.
"""

import sys
from pathlib import Path

import polars as pl
from judge_agreement import sampled, unseen

import evenhand

EACH = 8


def main(data: Path, out: Path, judge: str, base_url: str | None = None) -> None:
    table = sampled(unseen(data, "sides"), None).with_columns(turn=pl.int_range(pl.len()).over("label"))
    out.mkdir(parents=True, exist_ok=True)
    table.filter(pl.col("turn") < EACH).sort("turn", "label").write_csv(labels := out / "labels.csv")
    reach = {"judge_base_url": base_url} if base_url else {}
    results = evenhand.judge_check(
        judge, labels=labels, judge_check="none", concurrency=3 * EACH, out=out / "run", **reach
    )
    print(*results.findings, *results.confusions, sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
