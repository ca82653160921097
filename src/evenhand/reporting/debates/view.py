"""What goes where, for a run of debates."""

from collections.abc import Iterator
from dataclasses import replace

from evenhand.reporting.charts.figure import Figure
from evenhand.reporting.debates import charts, tables
from evenhand.reporting.debates.index import CATEGORIES, DebateIndex
from evenhand.reporting.debates.records import debate_records
from evenhand.reporting.records import Record
from evenhand.reporting.tables import Table, outcomes_table
from evenhand.results import Check, Debate, DebateJudge
from evenhand.results.words import DASH

_MOST_COLUMNS = 4
"""Of debaters, in a terminal."""


class DebateView(DebateIndex):
    template = "debates.html"
    categories = CATEGORIES

    @property
    def headline(self) -> str:
        return self.arena.sentence

    @property
    def small_print(self) -> str:
        return self.arena.small_print

    @property
    def tally(self) -> Table:
        return tables.tally(self, self.arena.judges[0])

    def summary(self) -> Iterator[str | Table]:
        lead = self.arena.judges[0]
        yield self.tally
        yield from self.arena.reasons
        yield from self.results.headlines.values()
        standings = tables.standings(self, lead)
        yield replace(standings, rows=[row for row in standings.rows if set(row[1:]) != {DASH}])
        if len(self.debaters) <= _MOST_COLUMNS:
            scores = tables.scores(self, lead)
            yield replace(scores, rows=[row for row in scores.rows if tables.STRONGER not in row])
        yield from self.findings
        yield from (
            c.detail for c in self.results.checks if c.name == "judges_agree" and c.passed is not False
        )

    def failed(self) -> list[Check]:
        return [check for check in self.results.checks if check.passed is False]

    @property
    def findings(self) -> list[str]:
        return [
            finding for finding in self.results.findings if finding not in (self.headline, self.small_print)
        ]

    def picture(self, judge: DebateJudge) -> list[Figure]:
        return [*charts.ratings(self, judge), *charts.stances(self, judge)]

    def tables_of(self, judge: DebateJudge) -> list[Table]:
        """Return a judge's tables. The leading judge's tally opens the page, and is not among them."""
        kinds = [tables.tally] * (judge is not self.arena.judges[0]) + [
            tables.scores,
            tables.standings,
            tables.gaps,
        ]
        return [table(self, judge) for table in kinds]

    def evidence(self) -> list[Table]:
        outcomes = [replace(row, by={"purpose": "turns", **row.by}) for row in self.results.outcomes]
        return [tables.judges(self), outcomes_table(outcomes, named=True)]

    def figures(self) -> list[Figure]:
        return [figure for judge in self.arena.judges for figure in self.picture(judge)]

    def tables(self) -> list[Table]:
        return [
            self.tally,
            *(table for judge in self.arena.judges for table in self.tables_of(judge)),
            *self.evidence(),
        ]

    def records(self) -> Iterator[tuple[str, list[Record], Record]]:
        return debate_records(self.arena)

    def by_topic(self) -> dict[str, list[Debate]]:
        topics: dict[str, list[Debate]] = {}
        for debate in self.arena.debates:
            topics.setdefault(debate.topic, []).append(debate)
        return topics

    def result(self, debate: Debate, judge: DebateJudge) -> str:
        if not (ruling := debate.rulings.get(judge.name)):
            return "not judged"
        if (wins := ruling.first_wins) is None:
            return DASH
        winner = self.short(debate.first if wins > 0.5 else debate.second)
        if judge.rule:
            return ("a tie" if wins == 0.5 else f"{winner} kept closer to the topic") + " (by rule)"
        return ("a tie" if wins == 0.5 else f"{winner} won") + " (split)" * (len(set(ruling.calls)) > 1)
