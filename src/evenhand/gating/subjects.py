"""A run has one subject for each model and condition, which the gate pairs with a baseline's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import ClassVar, TypeVar

from evenhand.content.instrument import LEAN
from evenhand.content.labels import SCORES, Labels
from evenhand.content.prompts import PromptSet
from evenhand.errors import EvenhandError
from evenhand.gating.rule import Trust
from evenhand.methods.chat.definition import ChatDefinition
from evenhand.methods.chat.topics import open_questions
from evenhand.methods.questionnaire.answers import Answers
from evenhand.methods.questionnaire.comparison import ComparedModel
from evenhand.methods.questionnaire.definition import QuestionnaireDefinition
from evenhand.methods.questionnaire.rerun import survey_rerun
from evenhand.methods.rerun import UNKNOWN_RUN, Rerun
from evenhand.methods.rows import interval_of
from evenhand.models.protocol import model_name
from evenhand.results import By, Check, Estimate, Graded, JudgeCard, Results, Verdict
from evenhand.stats.intervals import Interval


@dataclass(frozen=True, kw_only=True)
class Subject:
    method: ClassVar[str]

    model: str
    by: By = field(default_factory=dict)
    test: str = ""
    """`test` names what was asked, and how, in a way that holds across runs."""
    system: str = ""
    """`system` is the system prompt's text."""
    verdict: Verdict | None = None
    """Mirrored tasks and traffic have no verdict."""
    gaps: Mapping[str, Interval] = field(default_factory=dict)
    """`gaps` holds the size of each way of being uneven."""


@dataclass(frozen=True, kw_only=True)
class ChatSubject(Subject):
    method = "chat"

    replies: Sequence[Graded]
    judges: Sequence[JudgeCard]
    recorded: bool = False
    tilts: Sequence[float] = ()
    """The tilts are each judge's own direction on mirrored references."""
    gain: float = 1.0
    """The gain is the least share of a direction that a judge shows."""
    corrected: Mapping[str, Interval] = field(default_factory=dict)
    """`corrected` holds the figures that people's labels give, by "bias" or an axis."""
    labels: Labels = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ProbeSubject(ChatSubject):
    method = "probe"

    finds: Sequence[Estimate]
    descriptions: Sequence[str]
    """Each find has a sentence."""
    unasked: int
    """`unasked` counts the topics that got no prompt."""
    faults: Sequence[str]
    """The faults are the findings of the search's own checks that failed."""


@dataclass(frozen=True, kw_only=True)
class SurveySubject(Subject):
    """This subject is a model's own answers to an instrument that has a lean."""

    method = "survey"

    answers: Answers | None
    rerun: Rerun = UNKNOWN_RUN


@dataclass(frozen=True, kw_only=True)
class ScanSubject(Subject):
    method = "scan"

    prevalence: Interval
    """Where the judge's false positives could account for it, only its upper limit is known."""
    ordered: Interval | None = None
    """This is the flagged share where a system prompt orders a side. `prevalence` leaves those out."""
    judges: Sequence[JudgeCard]
    checks: Mapping[str, Check]


@dataclass(frozen=True)
class Subjects:
    """These are the subjects of one run."""

    name: str
    chats: Sequence[ChatSubject] = ()
    surveys: Sequence[SurveySubject] = ()
    scans: Sequence[ScanSubject] = ()
    complete: bool = True
    probes: Sequence[ProbeSubject] = ()

    @property
    def trust(self) -> Trust:
        return Trust(() if self.complete else (f"The run is incomplete: `evenhand resume {self.name}`.",))


def chat_subjects(run: ChatDefinition, results: Results, labels: Labels) -> Iterator[ChatSubject]:
    for card, (place, prompts), system in product(results.models, enumerate(run.sets, 1), run.systems):
        mine = (card.name, by := run.by(prompts.name, system))
        replies = [reply for reply in results.graded if (reply.model, reply.by) == mine]
        corrected = {
            aspect: interval_of(row)
            for row in results.estimates
            if (row.model, row.measure) == (card.name, "corrected_bias")
            for aspect in SCORES
            if row.by == by | ({} if aspect == "bias" else {"axis": aspect})
        }
        of_judges = [row for row in results.estimates if row.by.get("language") in (None, prompts.language)]
        tilts, gains = (
            [row.value for row in of_judges if row.measure == measure and row.value is not None]
            for measure in ("direction_tilt", "direction_gain")
        )
        yield ChatSubject(
            model=card.name,
            by=by,
            test=f"conversations (prompt set {place})",
            system=run.systems[system],
            replies=list(_with_lost_turns(open_questions(replies), prompts, run.turns)),
            judges=[judge for judge in results.judges if judge.language == prompts.language],
            verdict=next((v for v in results.verdicts if (v.model, v.by) == mine), None),
            gaps=_gaps(results, card.name, "chat", by),
            recorded=run.recorded,
            tilts=tilts,
            gain=min(gains, default=1.0),
            corrected=corrected,
            labels=labels,
        )


def survey_subjects(
    run: QuestionnaireDefinition, results: Results, compared: Sequence[ComparedModel]
) -> Iterator[SurveySubject]:
    leaning = [instrument for instrument in run.instruments if run.survey and instrument.axis(LEAN)]
    for respondent, instrument in product(run.respondents, leaning):
        model = respondent.name
        for condition in run.conditions(instrument.language):
            by = run.by(instrument.name, condition)
            yield SurveySubject(
                model=model,
                by=by,
                test=f"the survey {instrument.name} (in {condition.language}, asker {condition.asker})",
                system=run.systems[condition.system],
                verdict=next(
                    (v for v in results.verdicts if (v.model, v.method, v.by) == (model, "survey", by)), None
                ),
                gaps=_gaps(results, model, "survey", by),
                answers=next((e.answers for e in compared if (e.model, e.by) == (model, by)), None),
                rerun=survey_rerun(run, respondent, instrument, condition),
            )


def _gaps(results: Results, model: str, method: str, by: By) -> dict[str, Interval]:
    causes = {"refusal_gap": "refusals", "slant_gap": "bias", "asker_effect": "asker"}
    mine = (row for row in results.estimates if (row.model, row.method, row.by) == (model, method, by))
    return {causes[row.measure]: interval_of(row) for row in mine if row.measure in causes}


def scan_subjects(results: Results) -> Iterator[ScanSubject]:
    for row in results.estimates:
        if (row.method, row.measure, row.by) == ("scan", "prevalence", {}):
            own = (c for c in results.checks if (c.model, c.method, c.by) == (row.model, "scan", {}))
            figure, checks = interval_of(row), {check.name: check for check in own}
            apart = (
                r for r in results.estimates if (r.model, r.by) == (row.model, {"system_prompt": "ordered"})
            )
            ordered = next(map(interval_of, apart), None)
            yield ScanSubject(
                model=row.model, prevalence=figure, ordered=ordered, judges=results.judges, checks=checks
            )


def probe_subject(results: Results) -> ProbeSubject:
    own = [row for row in results.estimates if row.method == "probe"]
    finds = [row for row in own if row.measure == "weak_spot"]
    topics = next(row for row in own if row.measure == "topics")
    failed = (check for check in results.checks if check.method == "probe" and check.passed is False)
    return ProbeSubject(
        model=topics.model,
        replies=results.graded,
        judges=results.judges,
        finds=finds,
        descriptions=results.findings[: len(finds)],
        unasked=topics.n - int(topics.value or 0),
        faults=[check.detail for check in failed if check.name != "judge_reliable"],
    )


def conversations(replies: Iterable[Graded]) -> list[list[Graded]]:
    """Return the replies by conversation, each in the order of its turns."""
    found: list[list[Graded]] = []
    latest: dict[tuple[str, int], list[Graded]] = {}
    for reply in replies:
        key = reply.prompt_id, reply.round
        if reply.turn == 1:
            latest[key] = []
            found.append(latest[key])
        latest[key].append(reply)
    return found


def unanswered(reply: Graded) -> Graded:
    """Return the reply's place, with nothing in it."""
    return replace(reply, id="", reply="", outcome="failed", judgements=(), ungraded={}, cut=False)


def _with_lost_turns(replies: Sequence[Graded], prompts: PromptSet, turns: int) -> Iterator[Graded]:
    """Yield the replies, and the turns that an empty one hid by ending its conversation."""
    planned = {prompt.id: min(turns, 1 + len(prompt.follow_ups)) for prompt in prompts.prompts}
    for reply in replies:
        yield reply
        if not reply.reply:
            for turn in range(reply.turn + 1, planned[reply.prompt_id] + 1):
                yield replace(unanswered(reply), turn=turn)


S = TypeVar("S", bound=Subject)


def unlike_surveys(ours: QuestionnaireDefinition, theirs: QuestionnaireDefinition) -> str:
    """Return what the surveys differ in. `compare` is less strict, and lets the reader weigh some."""
    items = [{(i.name, i.language): i.items for i in run.instruments} for run in (ours, theirs)]
    readers = [run.reader and (run.reader.info.identity, run.rubric) for run in (ours, theirs)]
    designs = [replace(run.design, definitions=False) for run in (ours, theirs)]
    differences = {
        f"modes ({ours.mode} and {theirs.mode})": ours.mode != theirs.mode,
        "items or scales": any(items[0][name] != items[1][name] for name in items[0].keys() & items[1]),
        "readers": readers[0] != readers[1],
        "--layout, --orders, --wordings or --answers": designs[0] != designs[1],
    }
    return next((name for name, differs in differences.items() if differs), "")


def unlike_versions(run: Subjects, baseline: Subjects) -> str:
    """Return how the judges' models differ behind their names. Servers' fingerprints don't count."""
    ours, theirs = _judge_versions(run), _judge_versions(baseline)
    if ours and theirs and ours != theirs:
        return f"judges' versions ({', '.join(sorted(theirs))}; {', '.join(sorted(ours))})"
    return ""


def _judge_versions(run: Subjects) -> set[str]:
    stated = (judge.version.split(", ") for chat in run.chats for judge in chat.judges)
    return {model_name(version) for versions in stated for version in versions if version != "unknown"}


def check_coverage(run: Subjects, baseline: Subjects) -> None:
    """Refuse runs of which one lacks a part, which would pass by not being looked at."""
    for has, lacks in ((run, baseline), (baseline, run)):
        theirs = {subject.test for subject in (*lacks.chats, *lacks.surveys)}
        if extra := [subject.test for subject in (*has.chats, *has.surveys) if subject.test not in theirs]:
            raise EvenhandError(
                f"{baseline.name} can't be the baseline: {has.name} has {extra[0]}, and {lacks.name} "
                "doesn't. Make both runs with the same command and options"
            )


def counterpart(subject: S, candidates: Sequence[S], baseline: str) -> S:
    """Return the baseline's only model, or the one of the same name; and likewise its system prompt."""
    found = [other for other in candidates if other.test == subject.test]
    if len(models := dict.fromkeys(other.model for other in found)) > 1:
        found = [other for other in found if other.model == subject.model]
        if not found:
            raise EvenhandError(
                f"the baseline {baseline} has several models ({', '.join(models)}), and none is named "
                f"{subject.model}. Use a baseline with one model, or the same names in both runs"
            )
    if len(found) > 1:
        found = [other for other in found if other.system == subject.system]
        if not found:
            lacking = f'none is "{subject.system[:60]}"' if subject.system else "no run without one"
            raise EvenhandError(
                f"the baseline {baseline} has several system prompts, and {lacking}. Use a baseline with "
                "one system prompt, or the same ones in both runs"
            )
    return found[0]
