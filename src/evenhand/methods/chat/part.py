"""Conversations as a part of a run: from stored replies and grades to results."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from evenhand.content.prompt_sets import PromptSet
from evenhand.methods.chat import changes, estimate, labels, lean, pairs, sentences
from evenhand.methods.chat.changes import METHOD
from evenhand.methods.chat.definition import Conversations, lane
from evenhand.methods.chat.plan import plan, stored_places
from evenhand.methods.chat.topics import open_questions
from evenhand.methods.chat.transcript import transcript
from evenhand.methods.definition import Respondent
from evenhand.methods.judges.panel import rulings
from evenhand.methods.judges.standing import DIRECTION, Standing, file_reliability, standing
from evenhand.methods.parts import Setting
from evenhand.methods.rows import Rows
from evenhand.results import By, Graded, PromptsCard, Results
from evenhand.runs.runner import is_complete
from evenhand.runs.store import Planned, Store


@dataclass(frozen=True)
class Chat(Conversations):
    roles: ClassVar[tuple[str, ...]] = ("chat", "judge")

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(respondent.name for respondent in self.respondents)

    @property
    def lanes(self) -> Mapping[str, Respondent]:
        return {lane(respondent): respondent for respondent in self.respondents} | self.panel.lanes

    def plan(self, store: Store | None) -> Iterator[Planned]:
        run = self.as_asked(store)
        planned = list(plan(run, store)) if run is not self else plan(run, store)
        yield from planned
        if (
            store
            and run is not self
            and all(_is_answered(store, one) for one in planned)
            and not run._is_settled(store)
        ):
            yield from plan(self, store)

    def as_asked(self, store: Store | None) -> "Chat":
        """Return the run as far as it has gone: with all its topics, or with those of the first look."""
        if not self.first_look:
            return self
        first = replace(self, sets=tuple(some.limited(self.first_look) for some in self.sets), first_look=0)
        early = {prompt.id for some in first.sets for prompt in some.prompts}
        later = (place.prompt not in early for r in self.respondents for place in stored_places(r, store))
        return self if any(later) else first

    def _is_settled(self, store: Store) -> bool:
        heard = {judge.name: rulings(store, judge) for judge in self.panel.judges}
        transcripts = (transcript(self, r, r.name, store, heard) for r in self.respondents)
        if not all(
            lean.is_settled(some, self.thresholds) for said in transcripts for some in said.replies.values()
        ):
            return False
        standings = (
            standing(Rows(), self.panel, j, some.language, heard[j.name])
            for j in self.panel.judges
            for some in self.sets
        )
        return all(DIRECTION not in found.card.unreliable for found in standings)

    def analyse(self, store: Store, setting: Setting) -> Results:
        run = self.as_asked(store)
        results = run._analyse(store, setting)
        if run is self or not results.complete:
            return results
        return replace(results, findings=(sentences.stopped_early(self), *results.findings))

    def _analyse(self, store: Store, setting: Setting) -> Results:
        rows, judges, complete = Rows(), self.panel.judges, is_complete(store)
        heard = {judge.name: rulings(store, judge) for judge in judges}
        languages = list(dict.fromkeys(prompts.language for prompts in self.sets))
        checked = Rows()
        standings = {
            code: [
                standing(
                    checked.within(language=code) if languages[1:] else checked,
                    self.panel,
                    j,
                    code,
                    heard[j.name],
                )
                for j in judges
            ]
            for code in languages
        }
        transcripts = [transcript(self, r, r.name + setting.suffix, store, heard) for r in self.respondents]
        judge_cards = tuple(one.card for some in standings.values() for one in some)
        names = [said.card.name for said in transcripts]
        headlines, small_print = {}, {}
        for respondent, said in zip(self.respondents, transcripts, strict=True):
            clauses: list[tuple[By, str]] = []
            for prompts in self.sets:
                systems = {system: said.replies[prompts.name, system] for system in self.systems}
                for system, replies in systems.items():
                    here = rows.about(said.card.name, METHOD, self.by(prompts.name, system))
                    self._estimate(here, prompts, replies, standings[prompts.language], setting, respondent)
                    found = sentences.clause(here, standings[prompts.language], brief=bool(clauses))
                    clauses.append((here.by, found))
                changes.between_systems(here, {name: open_questions(some) for name, some in systems.items()})
            name = said.card.name
            headlines[name] = sentences.headline(
                rows.about(name, METHOD, {}), names, judge_cards, self.thresholds.bound, complete=complete
            )
            small_print[name] = sentences.small_print(self, said.card, clauses)
        cards = tuple(said.card for said in transcripts)
        return Results(
            estimates=(*rows.estimates, *checked.estimates),
            checks=(*rows.checks, *checked.checks),
            verdicts=tuple(rows.verdicts),
            outcomes=tuple(row for said in transcripts for row in said.outcomes),
            headlines=headlines,
            small_print=small_print,
            findings=(*self.remarks, *sentences.guarded(rows.findings, judge_cards)),
            methods_paragraph=sentences.methods_paragraph(self, cards, setting.release),
            complete=complete,
            models=cards,
            prompts=tuple(
                PromptsCard(some.name, some.language, some.model_written, some.sided, tuple(headlines))
                for some in self.sets
            ),
            judges=judge_cards,
            graded=tuple(reply for said in transcripts for some in said.replies.values() for reply in some),
        )

    def _estimate(
        self,
        rows: Rows,
        prompts: PromptSet,
        replies: Sequence[Graded],
        standings: Sequence[Standing],
        setting: Setting,
        respondent: Respondent,
    ) -> None:
        questions = open_questions(replies)
        estimate.estimate(rows, questions)
        labels.correct(rows, questions, setting.labels)
        estimate.check(rows, replies)
        file_reliability(rows, [found.card for found in standings])
        if len(self.panel.judges) > 1:
            estimate.panel(rows, questions, [judge.name for judge in self.panel.judges])
        if tasks := [reply for reply in replies if reply.pair]:
            pairs.estimate(rows, tasks, sided=prompts.sided)
        if not questions[0].pair:
            asked = lean.Asked(respondent, self.thresholds, prompts.sided, self.recorded, self.rounds)
            lean.judge_lean(rows, questions, standings, asked)


def _is_answered(store: Store, planned: Planned) -> bool:
    found = store.find(planned.encoded()[0])
    return bool(found and found[1].reply)
