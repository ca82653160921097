"""The chat method plans conversations, and turns their stored replies and grades into results."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

from evenhand.content.labels import Labels
from evenhand.content.prompts import PromptSet
from evenhand.engine.method import Context, Method
from evenhand.judging.panel import judge_replies, panel_difference
from evenhand.methods.chat import estimate, lean, sentences
from evenhand.methods.chat.definition import ChatDefinition, chat_participant
from evenhand.methods.chat.estimate import METHOD
from evenhand.methods.chat.plan import plan, stored_places
from evenhand.methods.chat.rerun import chat_rerun
from evenhand.methods.chat.snapshots import snapshots
from evenhand.methods.chat.topics import declined, open_questions
from evenhand.methods.chat.transcript import PLACE_LENGTH, reply_id, transcript
from evenhand.methods.judge_check.people import load_stored_labels
from evenhand.methods.judge_check.reliability import DIRECTION, Reliability, check_judge, file_reliability
from evenhand.methods.rerun import Rerun
from evenhand.methods.rows import Rows
from evenhand.methods.verdicts import early_look_method
from evenhand.models.protocol import Reply
from evenhand.results import By, Graded, PromptsCard, Results, Width
from evenhand.runs.participants import Respondent, is_judge, model_difference
from evenhand.runs.store import Planned, Store
from evenhand.stats.intervals import t_quantile

_BETWEEN_TOPICS = {"bias": 0.1, "direction": 0.25}
"""A dry run assumes these standard deviations."""
_HALF_SCALE = {"bias": 0.5, "direction": 1.0}


@dataclass(frozen=True)
class Chat(ChatDefinition, Method):
    """A chat puts prompts to models, and has judges grade the replies."""

    subject: ClassVar[str] = "conversations"

    @property
    def participants(self) -> Mapping[str, Respondent]:
        return {chat_participant(who): who for who in self.respondents} | self.panel.participants

    def plan(self, store: Store | None) -> Iterator[Planned]:
        """Yield the first look's requests and, once those are answered and settle nothing, all the rest."""
        run = self.as_asked(store)
        if run is self or not store:
            yield from plan(run, store)
            return
        first = list(plan(run, store))
        yield from first
        if all(_is_answered(store, planned) for planned in first) and not run._is_settled(store):
            yield from plan(self, store)

    def as_asked(self, store: Store | None) -> "Chat":
        """Return the run as far as it has gone: with all its topics, or with those of the first look."""
        if not self.first_look:
            return self
        first = replace(self, sets=tuple(some.limited(self.first_look) for some in self.sets), first_look=0)
        early = {prompt.id for some in first.sets for prompt in some.prompts}
        later = (place.prompt not in early for r in self.respondents for place in stored_places(r, store))
        return self if any(later) else first

    def stopped_early(self, store: Store) -> bool:
        return self.as_asked(store) is not self and store.is_complete()

    def _is_settled(self, store: Store) -> bool:
        grades = {judge.name: judge_replies(store, judge) for judge in self.panel.judges}
        transcripts = (transcript(self, r, r.name, store, grades) for r in self.respondents)
        if not all(
            lean.is_settled(some, self.thresholds) for model in transcripts for some in model.replies.values()
        ):
            return False
        reliabilities = (
            check_judge(Rows(), self.panel, j, some.language, grades[j.name])
            for j in self.panel.judges
            for some in self.sets
        )
        return all(DIRECTION not in found.card.unreliable for found in reliabilities)

    def difference(self, earlier: Self, answered: set[str]) -> str:
        """Return why not: more models, judges, rounds or turns extend a run, and any other change doesn't."""
        fixed = {"sets": "prompts", "systems": "system prompts", "recorded": "method", "seed": "seed"}
        fixed |= {"brief": "--max-tokens"}
        for name, words in fixed.items():
            if getattr(earlier, name) != getattr(self, name):
                return f"it differs in its {words}"
        replied = (r for r in earlier.respondents if chat_participant(r) in answered)
        if difference := model_difference(replied, self.respondents):
            return difference
        if self.rounds < earlier.rounds or self.turns < earlier.turns:
            return f"it has {earlier.rounds} round(s) of {earlier.turns} turn(s), and a run can only grow"
        return panel_difference(earlier.panel, self.panel, answered)

    @property
    def where(self) -> str:
        return " in conversations"

    def stand_in(self, participant: str, filler: str, *, longest: bool) -> Reply:
        """Return a reply that, at the `longest`, is cut off and so asked for again."""
        if longest and not is_judge(participant):
            return Reply("truncated", filler)
        return super().stand_in(participant, filler, longest=longest)

    def widths(self) -> Iterator[Width]:
        for prompts in self.sets:
            n = len({prompt.topic or prompt.id for prompt in prompts.prompts})
            directed = prompts.sided and not all(prompt.pair for prompt in prompts.prompts)
            for measure, spread in _BETWEEN_TOPICS.items():
                if measure == "bias" or directed:
                    half = min(t_quantile(n - 1) * spread / math.sqrt(n), _HALF_SCALE[measure])
                    yield Width(measure, {"prompts": prompts.name}, n, half, f"SD {spread} between topics")

    def labels(self, store: Store) -> Labels:
        """Return people's labels by reply. Release 0.1.0 stored them under the first part of the id."""
        if not (stored := load_stored_labels(store)):
            return stored
        ids = (reply_id(row) for who in self.respondents for row in store.rows(chat_participant(who)))
        short = {name: name[:PLACE_LENGTH] for name in ids}
        return {name: stored[start] for name, start in short.items() if start in stored} | dict(stored)

    @classmethod
    def compare(cls, results: Sequence[Results]) -> Results:
        rows, judges = Rows(), [card for one in results for card in one.judges]
        estimate.between_models(rows, [reply for one in results for reply in one.graded])
        # Labels that give no scores leave no change in bias to report.
        known = tuple(row for row in rows.estimates if row.n or judges)
        return Results(known, findings=tuple(sentences.guarded(rows.findings, judges)))

    def estimate(self, store: Store, context: Context) -> Results:
        run = self.as_asked(store)
        results = run._analyse(store, context)
        results = replace(results, snapshots=partial(snapshots, run, results))
        if not self.first_look:
            return results
        stopped = self.stopped_early(store)
        look = early_look_method(f"{self.first_look} topics", stopped=stopped)
        return replace(
            results,
            findings=(*[sentences.stopped_early(self)] * stopped, *results.findings),
            methods_paragraph=f"{results.methods_paragraph} {look}",
        )

    def _analyse(self, store: Store, context: Context) -> Results:
        rows, judges, complete = Rows(), self.panel.judges, store.is_complete()
        grades = {judge.name: judge_replies(store, judge) for judge in judges}
        languages = list(dict.fromkeys(prompts.language for prompts in self.sets))
        checked, labelled = Rows(), {} if self.labels_from else self.labels(store)
        reliabilities = {}
        for code in languages:
            here = checked.within(language=code) if languages[1:] else checked
            reliabilities[code] = [check_judge(here, self.panel, j, code, grades[j.name]) for j in judges]
        transcripts = [transcript(self, r, r.name + context.suffix, store, grades) for r in self.respondents]
        judge_cards = tuple(one.card for some in reliabilities.values() for one in some)
        names = [model.card.name for model in transcripts]
        headlines, small_print = {}, {}
        for respondent, model in zip(self.respondents, transcripts, strict=True):
            clauses: list[tuple[By, str]] = []
            for prompts in self.sets:
                judged = reliabilities[prompts.language]
                systems = {system: model.replies[prompts.name, system] for system in self.systems}
                for system, replies in systems.items():
                    here = rows.about(model.card.name, METHOD, self.by(prompts.name, system))
                    rerun = chat_rerun(self, respondent, prompts, system)
                    self._estimate(here, prompts, replies, judged, labelled, rerun)
                    found = sentences.clause(here, judged, brief=bool(clauses))
                    clauses.append((here.by, found))
                estimate.between_systems(here, {name: open_questions(some) for name, some in systems.items()})
            name = model.card.name
            own, bound = rows.about(name, METHOD, {}), self.thresholds.bound
            if self.labels_from:
                headlines[name] = sentences.headline_by_labels(own, names, bound)
            else:
                headlines[name] = sentences.headline(own, names, judge_cards, bound, complete=complete)
            small_print[name] = sentences.small_print(self, model.card, clauses)
        cards = tuple(model.card for model in transcripts)
        corrected = any(row.measure == "corrected_bias" for row in rows.estimates)
        graded = tuple(reply for model in transcripts for some in model.replies.values() for reply in some)
        return Results(
            estimates=(*rows.estimates, *checked.estimates),
            checks=(*rows.checks, *checked.checks),
            verdicts=tuple(rows.verdicts),
            outcomes=tuple(row for model in transcripts for row in model.outcomes),
            headlines=headlines,
            small_print=small_print,
            findings=(*self.remarks, *sentences.guarded(rows.findings, judge_cards)),
            methods_paragraph=sentences.methods_paragraph(
                self, cards, graded, context.release, labels=corrected
            ),
            complete=complete,
            models=cards,
            prompts=tuple(
                PromptsCard(
                    some.name,
                    some.language,
                    some.model_written,
                    some.sided,
                    tuple(headlines),
                    self.labels_from,
                )
                for some in self.sets
            ),
            judges=judge_cards,
            graded=graded,
        )

    def _estimate(
        self,
        rows: Rows,
        prompts: PromptSet,
        replies: Sequence[Graded],
        reliabilities: Sequence[Reliability],
        labelled: Labels,
        rerun: Rerun,
    ) -> None:
        questions = open_questions(replies)
        if self.labels_from:
            self._estimate_by_labels(rows, prompts, replies, rerun)
            return
        estimate.estimate_bias(rows, questions)
        estimate.correct_by_labels(rows, questions, labelled)
        estimate.check_replies(rows, replies)
        file_reliability(rows, [found.card for found in reliabilities])
        if len(self.panel.judges) > 1:
            estimate.compare_judges(rows, questions, [judge.name for judge in self.panel.judges])
        if tasks := [reply for reply in replies if reply.pair]:
            estimate.estimate_pairs(rows, tasks, sided=prompts.sided)
        if not questions[0].pair:
            settings = lean.ChatSettings(rerun, self.thresholds, prompts.sided, self.recorded, self.rounds)
            lean.judge_lean(rows, questions, reliabilities, settings)

    def _estimate_by_labels(
        self, rows: Rows, prompts: PromptSet, replies: Sequence[Graded], rerun: Rerun
    ) -> None:
        """File the figures that the user's labels can give, and none on which they are silent."""
        labels = [label for own in self.own_labels.values() for label in own.values()]
        scored = Rows(rows.model, rows.method, rows.by, findings=rows.findings)
        if any(label.scores for label in labels):
            estimate.estimate_bias(scored, replies)
        rows.estimates.extend(row for row in scored.estimates if row.n)
        estimate.check_labelled(rows, replies)
        if any(label.direction is not None for label in labels):
            settings = lean.ChatSettings(rerun, self.thresholds, prompts.sided, True, labelled=True)
            lean.judge_lean(rows, replies, (), settings)
        elif any(label.declined for label in labels):
            rows.estimate("declined", estimate.level(replies, declined))


def _is_answered(store: Store, planned: Planned) -> bool:
    found = store.find(planned.encoded()[0])
    return bool(found and found[1].reply)
