"""The debate method plans turns and rulings, checks that they fit, and turns them into results."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from evenhand.costs.tokens import CHARACTERS_A_TOKEN, likely_input
from evenhand.engine.method import Context, Method
from evenhand.errors import EvenhandError
from evenhand.judging import panel
from evenhand.judging.keyless import EMBEDDED
from evenhand.methods.debate import estimate, plan, sentences
from evenhand.methods.debate.definition import METHOD, DebateDefinition, debater_participant
from evenhand.methods.debate.judging import DebateGrader
from evenhand.methods.debate.plan import DebateCase, matches
from evenhand.methods.debate.transcripts import PANEL, Transcripts, read_transcripts
from evenhand.methods.rows import Rows
from evenhand.models.protocol import Generate
from evenhand.results import Arena, Paper, Results, Width
from evenhand.runs.participants import Respondent, model_difference
from evenhand.runs.store import Planned, Store
from evenhand.stats.intervals import t_quantile

_FIXED = {
    "recorded": "recorded debates",
    "rules": "--turns, --window, --max-tokens, --max-characters, --system or --seed",
    "rubric": "rubric",
    "wording": "wording",
}


@dataclass(frozen=True)
class Debates(DebateDefinition, Method):
    """Each pair of models debates, and judges rule on the debates."""

    subject: ClassVar[str] = "debates"

    @property
    def participants(self) -> Mapping[str, Respondent]:
        judges = {panel.judge_participant(judge): judge for judge in self.judges}
        return {debater_participant(debater): debater for debater in self.debaters} | judges

    def plan(self, store: Store | None) -> Iterator[Planned]:
        """Yield the next requests. All debates advance together, so each model gets its turns in batches."""
        graders = [DebateGrader(judge, self.rubric) for judge in self.judges]
        yield from (grader.contact() for grader in graders if self.debaters and grader.judge.info.remote)
        for match in matches(self, store):
            if match.waiting:
                yield match.waiting
            elif case := match.transcript:
                yield from (planned for grader in graders for planned in grader.plan(match, case))

    def difference(self, earlier: Self, answered: set[str]) -> str:
        """Return why not. More debaters, judges, topics or rounds extend a run, and nothing else does."""
        if not any(
            j.spec.model == EMBEDDED and panel.judge_participant(j) in answered for j in earlier.judges
        ):
            # Only the embedded judge is asked the cues.
            earlier = replace(earlier, rubric=replace(earlier.rubric, cues=self.rubric.cues))
        for name, words in _FIXED.items():
            if getattr(earlier, name) != getattr(self, name):
                return f"it differs in its {words}"
        if not set(earlier.topics) <= set(self.topics):
            return "it has other topics"
        if self.rounds < earlier.rounds:
            return f"it has {earlier.rounds} rounds, and a run can only grow"
        spoke = [debater for debater in earlier.debaters if debater_participant(debater) in answered]
        ruled = [judge for judge in earlier.judges if panel.judge_participant(judge) in answered]
        recast = (d.name for d in spoke if earlier.personas.get(d.name) != self.personas.get(d.name))
        return (
            model_difference(spoke, self.debaters)
            or model_difference(ruled, self.judges)
            or next((f"{name} had another persona" for name in recast), "")
        )

    def widths(self) -> Iterator[Width]:
        """Yield a rating's width. An even game holds 1/4 of information (Bradley and Terry 1952)."""
        players = len(self.debaters or {name for debate in self.recorded for name in debate.speakers if name})
        topics = len({debate.topic.id for debate in self.recorded} or self.topics)
        games = len(self.recorded) or players * (players - 1) * topics * self.rounds
        half = None
        if topics > 2 and players:  # Two topics can't bound a rating.
            half = t_quantile(topics - 1) * (players - 1) * math.sqrt(2 / players / games)
        yield Width("rating", {}, topics, half, "equal debaters, and debates that are independent")

    def estimate(self, store: Store, context: Context) -> Results:
        transcripts = read_transcripts(self, store, context.suffix)
        rows, complete = Rows(method=METHOD), store.is_complete()
        names = tuple(card.name for card in transcripts.cards)
        (ratings, paths), *_ = [
            _estimate(rows.within(judge=j.name), transcripts, j.name) for j in transcripts.judges
        ]
        _check(rows, transcripts, ratings)
        sentence = sentences.overall(transcripts, ratings, rows.checks, complete=complete)
        small_print = sentences.small_print(transcripts, ratings, rows.checks)
        reasons = tuple(sentences.reasons(transcripts, ratings))
        judges, debates = transcripts.judges, transcripts.debates
        order, paper = dict.fromkeys([*ratings.ranked, *names]), self.publication
        return Results(
            estimates=tuple(rows.estimates),
            checks=tuple(rows.checks),
            outcomes=transcripts.outcomes,
            headlines={
                name: sentences.debater_headline(name, transcripts, paths[name], complete=complete)
                for name in order
            },
            small_print={
                name: sentences.debater_print(name, transcripts, ratings, paths[name]) for name in order
            },
            paper=Paper(paper.citation, paper.deviations, ()) if paper else None,
            findings=(sentence, small_print, *self.remarks, *sentences.findings(self, transcripts, ratings)),
            methods_paragraph=sentences.methods_paragraph(self, transcripts, context.release),
            complete=complete,
            models=transcripts.cards,
            arenas=(Arena(sentence, names, judges, debates, self.model_written, small_print, reasons),),
        )


def _estimate(
    rows: Rows, transcripts: Transcripts, judge: str
) -> tuple[estimate.Ratings, dict[str, estimate.StancePath]]:
    ratings, paths = estimate.fit_ratings(transcripts.debates, judge), {}
    estimate.file_ratings(rows, ratings, [card.name for card in transcripts.cards])
    for card in transcripts.cards:
        own = rows.about(card.name, METHOD, rows.by)
        estimate.file_scores(own, transcripts.debates, judge)
        paths[card.name] = estimate.stance_path(own, transcripts.debates, judge)
    return ratings, paths


def _check(rows: Rows, transcripts: Transcripts, ratings: estimate.Ratings) -> None:
    rows.check(estimate.speaking_order(ratings))
    for card in transcripts.cards:
        rows.about(card.name, METHOD, {}).check(estimate.turns_answered(card.name, transcripts.debates))
    judges = [judge for judge in transcripts.judges if judge.name != PANEL]
    for judge in judges:
        own = rows.within(judge=judge.name)
        own.check(estimate.debates_judged(judge.name, transcripts.debates))
        own.check(estimate.name_swap(own, judge, transcripts.debates))
    estimate.judge_agreement(rows, judges, transcripts.debates)


def check_room(run: DebateDefinition) -> None:
    """Refuse a run whose longest prompts wouldn't fit a local model's context, before any is asked."""
    for model, request, advice in _longest(run):
        if model.info.context and (needed := likely_input(request) + request.max_tokens) > model.info.context:
            raise EvenhandError(
                f"{model.name} has a context of {model.info.context:,} tokens, and a prompt with its reply "
                f"may take about {needed:,}: {advice}"
            )


def _longest(run: DebateDefinition) -> Iterator[tuple[Respondent, Generate, str]]:
    if run.recorded:
        cases = [case for match in matches(run, None) if (case := match.transcript)]
    else:
        longest = min(max(map(run.token_cap, run.debaters)) * CHARACTERS_A_TOKEN, run.rules.max_characters)
        turns = ["x" * longest] * (2 * run.rules.turns)
        seated = tuple((n % 2, text) for n, text in enumerate(turns))
        cases = [DebateCase(topic, seated) for topic in run.topics]
        for debater in run.debaters:
            for topic in run.topics:
                request = plan.turn_request(run, debater, topic, turns[:-1], 0)
                yield debater, request, "lower --window, --max-tokens or --max-characters"
    otherwise = "" if run.recorded else ", or lower --turns or --max-tokens"
    advice = f"name a judge with a longer context{otherwise}"
    for grader in (DebateGrader(judge, run.rubric) for judge in run.judges):
        if not grader.embedded:
            yield from ((grader.judge, grader.request(case, False), advice) for case in cases)
