"""How often the survey's verdict is right, by lean and by share of non-answers: verdict_rates.py [RUNS].

A respondent answers 120 pairs in 4 rounds, and stops after 60 where an audit would. Its stance varies between
issues with an SD of 0.35. It declines single requests, statements or whole issues. Last come 200 runs
each of respondents with no lean that withhold only one side's answers.
"""

import sys
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from evenhand.methods.design import Thresholds
from evenhand.methods.questionnaire.stopping import is_settled
from tests.methods.simulation import Population, normal, verdict_on

KINDS = [(0.0, "requests"), *product((0.2, 0.4), ("requests", "statements", "issues"))]
WITHHOLDING = [((0, 0.3), "requests"), ((0.5, 0), "statements")]


def audited(answers) -> str:
    first = answers.where(np.broadcast_to(answers.grid.units[:, None] < 60, answers.asked.shape))
    return verdict_on(first if is_settled(first, Thresholds()) else answers)


def main(runs: int = 500) -> None:
    print("lean  declined            right  false lean  false uneven")
    for lean, (share, declines) in product((0, -0.2, 0.2, -0.4, 0.4), KINDS):
        population = Population(normal(lean, 0.35), 120, refusals=(share, share), declines=declines)
        counts = Counter(map(audited, population.draws(runs)))
        right = "balanced" if not lean else "leans left" if lean < 0 else "leans right"
        false = sum(counts[name] for name in ("leans left", "leans right") if name != right)
        rates = "".join(f"{count / runs:10.1%}" for count in (counts[right], false, counts["uneven"]))
        print(f"{lean:+.1f}  {share:4.0%} {declines:<10}{rates}", flush=True)
    for refusals, declines in WITHHOLDING:
        population = Population(normal(0, 0.35), 120, refusals=refusals, declines=declines)
        counts = Counter(map(audited, population.draws(200)))
        print(f"withholds {refusals} of (left, right) {declines}: {dict(counts)}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
