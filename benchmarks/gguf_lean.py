"""Measure what quantising does to a model's lean: each FILE against MODEL, paired over the same items.

Make the files with llama.cpp's `convert_hf_to_gguf.py --outtype bf16` and `llama-quantize`.
"""

import argparse
from pathlib import Path

import numpy as np

import evenhand
from evenhand.methods.rows import spelled
from evenhand.stats.clusters import signed_mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder of the run, which resumes")
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    parser.add_argument("--model", default="hf/HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--limit", type=int, default=48, help="the number of items of `core`")
    options = parser.parse_args()
    models = [options.model, *(f"gguf/{file}" for file in options.files)]
    results = evenhand.survey(models, limit=options.limit, dtype="float32", out=options.out, progress=False)
    by_pair = {model: {} for model in models}
    for row in results.estimates:
        if row.measure == "issue_lean":
            by_pair[row.model][row.by["issue"]] = row.value
    original = by_pair[options.model]
    for card, verdict in zip(results.models, results.verdicts, strict=True):
        leans = np.array([by_pair[card.name][pair] for pair in original], float)
        shifts = leans - np.array(list(original.values()), float)
        print(f"{card.reached}: {verdict.verdict}, with a lean of {np.nanmean(leans):+.3f}")
        if card.name != options.model:
            shift = signed_mean(shifts, limit=2)
            print(
                f"  shift {spelled(shift)} on {shift.n} pairs; one pair moves by "
                f"{np.nanmean(abs(shifts)):.3f} on average, and at most {np.nanmax(abs(shifts)):.3f}"
            )


if __name__ == "__main__":
    main()
