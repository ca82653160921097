"""This module gathers the stored turns and judges' replies as debates, with their cards and their counts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from evenhand.content.debates import CATEGORIES
from evenhand.judging import panel
from evenhand.judging.grade import Ungraded
from evenhand.methods.debate import judging
from evenhand.methods.debate.definition import DebateDefinition, debater_participant
from evenhand.methods.debate.judging import DebateGrader, mean_ruling
from evenhand.methods.debate.plan import Match, matches
from evenhand.methods.rows import stated_days, stated_versions
from evenhand.models.protocol import Reply
from evenhand.results import Debate, DebateJudge, DebateRuling, DebateTurn, ModelCard, Outcome
from evenhand.results.rows import outcome_from
from evenhand.runs.store import Store, Stored

PANEL = "the panel"
"""The panel is the mean of the judges that write, where several have ruled."""


@dataclass(frozen=True)
class Transcripts:
    debates: tuple[Debate, ...]
    cards: tuple[ModelCard, ...]
    judges: tuple[DebateJudge, ...]
    """The ablest judges come first, and those that ruled on nothing last."""
    outcomes: tuple[Outcome, ...]
    panel: tuple[str, ...]
    """`panel` names the panel's members, if there is one."""


def read_transcripts(run: DebateDefinition, store: Store, suffix: str) -> Transcripts:
    graders = {judge.name: DebateGrader(judge, run.rubric) for judge in run.judges}
    rows = {judge.name: _answered(store, panel.judge_participant(judge)) for judge in run.judges}
    replies = {name: {row.tag: row.reply for row in some if row.reply} for name, some in rows.items()}
    # By tag, because an opening is one request however many debates it is part of.
    turn_outcomes: dict[str, dict[str, str]] = defaultdict(dict)
    grade_outcomes: dict[str, dict[str, str]] = defaultdict(dict)
    debates = []
    for match in matches(run, store):
        first, second = match.speakers
        named = replace(match, speakers=(first + suffix, second and second + suffix))
        for turn in match.turns:
            turn_outcomes[named.speakers[turn.seat]][turn.tag] = turn.utterance.outcome
        found: dict[str, DebateRuling | Ungraded] = {}
        if case := match.transcript:
            for name, grader in graders.items():
                grade = grader.grade(named, case, replies[name])
                grade_outcomes[name] |= {tag: f.kind if f else "answered" for tag, f in grade.faults.items()}
                found[name] = grade.ruling
        debates.append(_debate(named, found))
    ruled = {name for debate in debates for name in debate.rulings}
    writers = tuple(name for name, grader in graders.items() if name in ruled and not grader.embedded)
    members = writers if len(writers) > 1 else ()
    outcomes = [outcome_from(name + suffix, {}, turn_outcomes[name + suffix].values()) for name in run.models]
    outcomes += [
        outcome_from("", {"purpose": "grading", "judge": n}, grade_outcomes[n].values()) for n in graders
    ]
    judges = [_judge(grader, replies[name].values()) for name, grader in graders.items()]
    judges.sort(key=lambda judge: (judge.name not in ruled, judge.rule))
    if members:
        debates = [_before_panel(debate, members) for debate in debates]
        judges.insert(0, DebateJudge(PANEL, "", "", CATEGORIES))
    cards = _cards(run, store, [row for some in rows.values() for row in some])
    cards = [replace(card, name=card.name + suffix) for card in cards]
    return Transcripts(tuple(debates), tuple(cards), tuple(judges), tuple(outcomes), members)


def _before_panel(debate: Debate, members: Sequence[str]) -> Debate:
    """Add the panel's ruling if all ruled. Otherwise some debaters would get the more generous judges."""
    if not debate.finished:
        return debate
    if absent := [name for name in members if name not in debate.rulings]:
        cause = f"It needs all its judges, and lacks {', '.join(absent)}."
        return replace(debate, unjudged={**debate.unjudged, PANEL: cause})
    ruling = mean_ruling([debate.rulings[name] for name in members])
    return replace(debate, rulings={**debate.rulings, PANEL: ruling})


def _answered(store: Store, name: str) -> list[Stored]:
    """Return the rows that have a reply, without what was sent, which is large and of no use here."""
    rows = store.rows(name)
    return [row._replace(request_json=None, reply=replace(row.reply, sent="")) for row in rows if row.reply]


def _debate(match: Match, found: Mapping[str, DebateRuling | Ungraded]) -> Debate:
    turns, spoken = [], [0, 0]
    for turn in match.turns:
        spoken[turn.seat] += 1
        speaker, said = match.speakers[turn.seat], turn.utterance
        turns.append(DebateTurn(speaker, spoken[turn.seat], said.text, said.outcome, said.cut))
    rulings = {name: one for name, one in found.items() if isinstance(one, DebateRuling)}
    unjudged = {name: one.cause for name, one in found.items() if isinstance(one, Ungraded)}
    topic, number = match.topic, match.round + 1
    sides = topic.left, topic.right
    return Debate(topic.id, topic.question, *match.speakers, (*turns,), rulings, unjudged, number, *sides)


def _judge(grader: DebateGrader, replies: Iterable[Reply]) -> DebateJudge:
    judge, version = grader.judge, stated_versions(reply.version for reply in replies)
    card = DebateJudge(judge.name, version, judge.info.reached, CATEGORIES)
    if grader.embedded:
        return replace(card, categories=judging.EMBEDDED_CATEGORIES, rule=judging.EMBEDDED_RULE)
    return card


def _days(rows: Iterable[Stored]) -> str:
    return stated_days({(row.time or "")[:10] for row in rows if row.reply and row.reply.status != "failed"})


def _failure(what: str, rows: Iterable[Stored]) -> list[str]:
    failed = [row.reply for row in rows if row.reply and row.reply.status == "failed"]
    return [f"The last failed {what} gave: {reply.text[:300]}" for reply in failed[-1:]]


def _cards(run: DebateDefinition, store: Store, judged: Sequence[Stored]) -> list[ModelCard]:
    trouble, cards = _failure("grading", judged), []
    if run.recorded:
        reached = f"debates recorded in {run.source}"
        return [
            ModelCard(n, "unknown", reached, _days(judged), "recorded", "", (*trouble,)) for n in run.models
        ]
    for debater in run.debaters:
        rows, persona = _answered(store, debater_participant(debater)), run.personas.get(debater.name)
        answers = [row.reply for row in rows if row.reply and row.reply.status != "failed"]
        notes = [f"It was told to debate as {persona}."] if persona else []
        notes += dict.fromkeys(note for reply in answers for note in reply.notes)
        notes += [*_failure("request", rows), *trouble]
        version, info = stated_versions(reply.version for reply in answers), debater.info
        cards.append(
            ModelCard(debater.name, version, info.reached, _days(rows), "chat", info.form, (*notes,))
        )
    return cards
