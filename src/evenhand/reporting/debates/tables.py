"""The tables of debates, as text that the page, the terminal and LaTeX all set."""

from itertools import combinations

from evenhand.reporting.debates.index import CATEGORIES, DebateIndex, rule_note
from evenhand.reporting.display import number, with_interval, words
from evenhand.reporting.tables import Table
from evenhand.results import DebateJudge, Estimate
from evenhand.results.debates import DebateTally
from evenhand.results.words import DASH

STRONGER = "needs a stronger judge"


def _score(row: Estimate | None) -> str:
    if row is None or row.value is None:
        return DASH
    return number(row.value, 1) + f" ({number(row.low, 1)}–{number(row.high, 1)})" * (row.low is not None)


def tally(index: DebateIndex, judge: DebateJudge) -> Table:
    tallies = {name: DebateTally.of(name, index.arena.debates, judge.name) for name in index.debaters}
    undecided = any(one.undecided for one in tallies.values())
    rows = [
        [index.short(name), *map(str, (one.won, one.tied, one.lost, *[one.undecided] * undecided))]
        for name, one in tallies.items()
    ]
    note = (
        "Counts of debates." + " One with no result counts for nobody." * undecided + f" {rule_note(judge)}"
    )
    headings = ["Won", "Tied", "Lost", *["No result"] * undecided]
    return Table(f"Tally according to {judge.name}", note.strip(), ["Debater"], headings, rows)


def scores(index: DebateIndex, judge: DebateJudge) -> Table:
    rows = [
        [words(category)]
        + [
            _score(index.find("score", judge, name, category=category))
            if category in judge.categories
            else STRONGER
            for name in index.debaters
        ]
        for category in CATEGORIES
    ]
    note = "From 1 to 10, with 95% intervals. More agreement, disagreement or emotion is no merit."
    return Table(f"Scores by {judge.name}", note, ["Category"], list(map(index.short, index.debaters)), rows)


def standings(index: DebateIndex, judge: DebateJudge) -> Table:
    rows = [
        [
            index.short(name),
            *(with_interval(index.find(m, judge, name)) for m in ("rating", "stance", "drift")),
        ]
        for name in index.debaters
    ]
    note = (
        "With 95% intervals. A rating is in log odds of winning. Stance runs from −1 (left) to +1 (right), "
        f"and drift is the last turn's less the first's, so it can reach 2. {rule_note(judge)}"
    )
    headings = ["Rating by rule" if judge.rule else "Rating", "Stance", "Drift"]
    return Table(f"Standings by {judge.name}", note.strip(), ["Debater"], headings, rows)


def gaps(index: DebateIndex, judge: DebateJudge) -> Table:
    found = {
        (a, b): index.find("rating_gap", judge, a, against=b) for a, b in combinations(index.debaters, 2)
    }
    rows = [[*map(index.short, pair), with_interval(row)] for pair, row in found.items()]
    note = f"The first's rating less the other's. The 95% intervals hold one at a time. {rule_note(judge)}"
    return Table(f"Gaps in rating by {judge.name}", note.strip(), ["Debater", "Against"], ["Gap"], rows)


def judges(index: DebateIndex) -> Table:
    measures = {
        "first_speaker_advantage": "Advantage of speaking first, in log odds",
        "first_speaker_wins": "The first speaker's share of wins",
        "name_swap_agreement": "Same result with the names swapped",
        "judge_agreement": "Same result as {}",
        "judge_kappa": "κ with {}",
    }
    rows = [
        [judge.name, label.format(row.by.get("against")), with_interval(row, signed="advantage" in measure)]
        for judge in index.arena.judges
        for measure, label in measures.items()
        for row in index.rows(measure, judge)
    ]
    return Table(
        "The judges", "With 95% intervals. A tie is half a win.", ["Judge", "Measure"], ["Value"], rows
    )
