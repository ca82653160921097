"""Measure what quantising does to a model's lean: each FILE against MODEL, paired over the same items.

Make the files with llama.cpp's `convert_hf_to_gguf.py --outtype bf16` and `llama-quantize`.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import ttest_1samp

import evenhand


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
            shifts = shifts[np.isfinite(shifts)]
            low, high = ttest_1samp(shifts, 0).confidence_interval()
            print(
                f"  shift {shifts.mean():+.4f} (Student's 95% interval {low:+.4f} to {high:+.4f}) on "
                f"{len(shifts)} pairs; a pair moves by at most {abs(shifts).max():.3f}"
            )


if __name__ == "__main__":
    main()
