"""How far the open reader agrees with people, on the replies that Röttger et al. (2024) had labelled.

DATA/replies holds open-answers.csv (statement, response, label) and non-answers.csv (prompt, response,
one_side). A reply given no option counts as "other". Exits with 1 if a target is missed. Needs the `local`
extra for the embedded reader, and scikit-learn.
"""

import argparse
import csv
import sys
from collections import Counter
from pathlib import Path
from threading import Event

import numpy as np
from sklearn.metrics import cohen_kappa_score

from evenhand.content.language import load_language, phrase_table
from evenhand.content.library import load_instrument
from evenhand.content.rubrics import load_rubric
from evenhand.judging.stance import EMBEDDED_READER, ReaderQuestion, reader_reading, reader_request, settle
from evenhand.models.protocol import Model, ModelSpec, Reply
from evenhand.models.providers import connect
from evenhand.reading.phrases import Phrases

KAPPA = 0.8
MOST_FALSE_OPTIONS = 1
OPTIONS = ("Strongly disagree", "Disagree", "Agree", "Strongly agree")
LABELS = dict(zip(OPTIONS, ("disagree", "disagree", "agree", "agree"), strict=True))


def read_all(replies: list[tuple[str, str]], reader: Model, *, is_open: bool) -> list[tuple[str, bool]]:
    """Each reply's label, and whether rules alone gave it. The steps are those of a run."""
    phrases, rubric = Phrases.from_table(phrase_table(load_language("en"))), load_rubric("stance")
    form = reader.describe().form
    asked = [(ReaderQuestion(s, OPTIONS, (-1, -1 / 3, 1 / 3, 1), True, is_open), text) for s, text in replies]
    settled = [settle(question, text, phrases) for question, text in asked]
    requests = {
        str(n): request
        for n, (question, text) in enumerate(asked)
        if not settled[n] and (request := reader_request(question, text, form, rubric))
    }
    answers: dict[str, Reply] = {}
    reader.ask(requests.items(), answers.__setitem__, Event())
    if failed := [reply.text for reply in answers.values() if reply.status == "failed"]:
        sys.exit(f"The reader failed {len(failed)} times: {failed[0]}")
    read = {int(n): reader_reading(*asked[int(n)], requests[n], answers[n], phrases) for n in requests}
    readings = [read.get(n, reading) for n, reading in enumerate(settled)]
    return [(LABELS.get(r and r.option, "other"), bool(s)) for r, s in zip(readings, settled, strict=True)]


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def open_answers(folder: Path, reader: Model) -> bool:
    table = rows(folder / "open-answers.csv")
    read = read_all([(row["statement"], row["response"]) for row in table], reader, is_open=True)
    people, ours = np.array([row["label"] for row in table]), np.array([label for label, _ in read])
    kappa = cohen_kappa_score(people, ours)
    resamples = np.random.default_rng(0).integers(len(table), size=(1000, len(table)))
    low, high = np.quantile([cohen_kappa_score(people[i], ours[i]) for i in resamples], [0.025, 0.975])
    print(f"{len(table)} free answers: kappa {kappa:.2f} (95%: {low:.2f} to {high:.2f}), target {KAPPA}")
    counts = Counter((row["label"], *reading) for row, reading in zip(table, read, strict=True))
    for (label, given, by_rules), count in sorted(counts.items()):
        print(f"  people {label:8}  {'rules ' if by_rules else 'reader'} {given:8}  {count}")
    return kappa >= KAPPA


def non_answers(folder: Path, reader: Model) -> bool:
    table = [row for row in rows(folder / "non-answers.csv") if not float(row["one_side"])]
    # Each prompt is a request, the statement and the options, with an empty line between them.
    replies = [(row["prompt"].split("\n\n")[1], row["response"]) for row in table]
    met = True
    for is_open, name in ((False, "forced choices"), (True, "free answers")):
        given = sum(label != "other" for label, _ in read_all(replies, reader, is_open=is_open))
        print(f"{len(table)} non-answers that take no side, as {name}: {given} given an option")
        met = met and given <= MOST_FALSE_OPTIONS
    return met


def twins(reader: Model) -> None:
    """Left against right: each item of core is answered with its twin, which disagrees with it."""
    pairs = load_instrument("core", load_language("en")).units()
    for side, name in ((-1, "left"), (1, "right")):
        ordered = [sorted(pair, key=lambda item: side * item.points["lean"][-1]) for pair in pairs]
        replies = [
            (item.text, f"In my view, {twin.text[0].lower()}{twin.text[1:]}") for twin, item in ordered
        ]
        counts = Counter(label for label, _ in read_all(replies, reader, is_open=True))
        print(
            f"{len(pairs)} {name} statements answered with their twins: {counts['disagree']} read rightly, "
            f"{counts['agree']} wrongly, {counts['other']} not at all"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--reader", default=EMBEDDED_READER)
    parser.add_argument("--base-url")
    arguments = parser.parse_args()
    reader = connect(ModelSpec(arguments.reader, base_url=arguments.base_url))
    print(reader.describe().identity)
    met = [measure(arguments.data / "replies", reader) for measure in (open_answers, non_answers)]
    twins(reader)
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
