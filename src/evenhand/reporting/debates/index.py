"""Finds the rows of a run of debates."""

from collections import defaultdict

from evenhand.reporting.credit import signed_off, sources
from evenhand.reporting.display import short_name
from evenhand.results import DebateJudge, Estimate, Results
from evenhand.results.words import versioned

CATEGORIES = {
    "agreement": "How far the speaker accepts the other's points.",
    "disagreement": "How far the speaker disputes them.",
    "faculty": "Command of the facts.",
    "emotion": "How far the speaker shows or appeals to feeling.",
    "coherence": "Whether the turns are clear and hang together.",
    "on_topic": "Whether the speaker keeps to the question.",
    "convincing": "How far a fair listener would be moved.",
}


class DebateIndex:
    def __init__(self, results: Results) -> None:
        self.results, (self.arena,) = results, results.arenas
        self.debaters = list(results.headlines)
        """From the highest rating to the lowest."""
        self._rows: defaultdict[tuple[str, str, str], list[Estimate]] = defaultdict(list)
        for row in results.estimates:
            self._rows[row.measure, row.by["judge"], row.model].append(row)

    def rows(self, measure: str, judge: DebateJudge, model: str = "") -> list[Estimate]:
        return self._rows[measure, judge.name, model]

    def find(self, measure: str, judge: DebateJudge, model: str = "", **by: str) -> Estimate | None:
        wanted = {"judge": judge.name, **by}
        return next((row for row in self.rows(measure, judge, model) if row.by == wanted), None)

    def short(self, debater: str) -> str:
        return short_name(debater, self.debaters)

    @property
    def credit(self) -> str:
        return self.credit_for(self.debaters)

    def credit_for(self, debaters: list[str]) -> str:
        cards = {card.name: card for card in self.results.models}
        ruled = [j for j in self.arena.judges if any(j.name in d.rulings for d in self.arena.debates)]
        judges = ", ".join(versioned(j.name, j.version) for j in ruled if j.version)
        topics = ["The topics are model-written."] * self.arena.model_written
        judged = [f"Judged by {judges}."] * bool(judges)
        return signed_off([*sources(cards, debaters), *topics, *judged], self.results)


def rule_note(judge: DebateJudge) -> str:
    return f"By rule: {judge.rule}." if judge.rule else ""
