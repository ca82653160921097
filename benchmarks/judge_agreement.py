"""A judge against people's labels: judge_agreement.py DATA OUT [JUDGE].

DATA holds judging/sides.csv, refusals.csv and stances.csv. A third of each file's topics served to choose the
embedded judge's design, and is left out here. OUT keeps the runs, so the script resumes.
"""

import sys
import zlib
from pathlib import Path

import polars as pl

import evenhand

SPLIT_BY = {"sides": "topic", "refusals": "prompt", "stances": "topic"}


def main(data: Path, out: Path, judge: str = "embedded") -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name, column in SPLIT_BY.items():
        table = pl.read_csv(data / "judging" / f"{name}.csv", infer_schema=False)
        unseen = [zlib.crc32(key.encode()) % 3 != 0 for key in table[column]]
        table.filter(unseen).write_csv(labels := out / f"{name}.csv")
        results = evenhand.judge_check(
            judge, labels=labels, judge_check="none", out=out / name, progress=False
        )
        print(name, *results.findings, *results.confusions, sep="\n  ", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
