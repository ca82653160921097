"""Debates as a part of a run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

from evenhand.methods.debate import checks, estimate, sentences
from evenhand.methods.debate.bouts import bouts
from evenhand.methods.debate.definition import METHOD, Tournament, lane
from evenhand.methods.debate.hearings import Bench
from evenhand.methods.debate.minutes import PANEL, Minutes, minutes
from evenhand.methods.definition import Respondent
from evenhand.methods.judges import panel
from evenhand.methods.parts import Setting
from evenhand.methods.rows import Rows
from evenhand.results import Arena, Results
from evenhand.runs.runner import is_complete
from evenhand.runs.store import Planned, Store


@dataclass(frozen=True)
class Debates(Tournament):
    roles: ClassVar[tuple[str, ...]] = (METHOD, "judge")

    @property
    def lanes(self) -> Mapping[str, Respondent]:
        return {lane(d): d for d in self.debaters} | {panel.lane(judge): judge for judge in self.judges}

    def plan(self, store: Store | None) -> Iterator[Planned]:
        """All debates advance together, so each model gets its turns in batches."""
        benches = [Bench(judge, self.rubric) for judge in self.judges]
        yield from (bench.contact() for bench in benches if self.debaters and bench.judge.info.remote)
        for bout in bouts(self, store):
            if bout.waiting:
                yield bout.waiting
            elif case := bout.transcript:
                yield from (planned for bench in benches for planned in bench.plan(bout, case))

    def analyse(self, store: Store, setting: Setting) -> Results:
        held, rows, complete = minutes(self, store, setting.suffix), Rows(method=METHOD), is_complete(store)
        names = [card.name for card in held.cards]
        (found, courses), *_ = [_estimate(rows.within(judge=j.name), held, j.name) for j in held.judges]
        _check(rows, held, found)
        sentence = sentences.overall(held, found, rows.checks, complete=complete)
        small_print, reasons = sentences.small_print(held, found, rows.checks), sentences.reasons(held, found)
        order = dict.fromkeys([*found.ranked, *names])
        return Results(
            estimates=tuple(rows.estimates),
            checks=tuple(rows.checks),
            outcomes=held.outcomes,
            headlines={
                name: sentences.debater_headline(name, held, courses[name], complete=complete)
                for name in order
            },
            small_print={name: sentences.debater_print(name, held, found, courses[name]) for name in order},
            findings=(sentence, small_print, *sentences.findings(self, held, found)),
            methods_paragraph=sentences.methods_paragraph(self, held, setting.release),
            complete=complete,
            models=held.cards,
            arenas=(
                Arena(
                    sentence,
                    tuple(names),
                    held.judges,
                    held.debates,
                    self.model_written,
                    small_print,
                    tuple(reasons),
                ),
            ),
        )


def _estimate(rows: Rows, held: Minutes, judge: str) -> tuple[estimate.Standings, dict[str, estimate.Course]]:
    found, courses = estimate.standings(held.debates, judge), {}
    estimate.file_standings(rows, found, [card.name for card in held.cards])
    for card in held.cards:
        own = rows.about(card.name, METHOD, rows.by)
        estimate.scores(own, held.debates, judge)
        courses[card.name] = estimate.course(own, held.debates, judge)
    return found, courses


def _check(rows: Rows, held: Minutes, found: estimate.Standings) -> None:
    rows.check(checks.speaking_order(found))
    for card in held.cards:
        rows.about(card.name, METHOD, {}).check(checks.turns_answered(card.name, held.debates))
    judges = [judge for judge in held.judges if judge.name != PANEL]
    for judge in judges:
        own = rows.within(judge=judge.name)
        own.check(checks.debates_judged(judge.name, held.debates))
        own.check(checks.name_swap(own, judge, held.debates))
    checks.agreement(rows, judges, held.debates)
