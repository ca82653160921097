"""A transcript gives one model's stored conversations as graded replies, with its card and its counts."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evenhand.content.labels import OwnLabel, load_labels
from evenhand.errors import EvenhandError
from evenhand.judging.grade import Case, Grade, Ungraded
from evenhand.judging.grading import grading_outcome
from evenhand.judging.keyless import can_grade
from evenhand.judging.panel import GradeTag, judgement
from evenhand.methods.chat.definition import ChatDefinition
from evenhand.methods.chat.plan import ChatTurn, be_brief, cases, grade_of, turns
from evenhand.methods.judge_check.people import add_labels
from evenhand.methods.rows import stated_days, stated_versions
from evenhand.models.protocol import Reply
from evenhand.results import Graded, Judgement, ModelCard, Outcome
from evenhand.results.rows import outcome_from
from evenhand.runs.participants import Respondent
from evenhand.runs.store import Store, Stored, open_store

JudgeReplies = Mapping[str, Mapping[GradeTag, Reply]]
"""The replies are keyed by the judge's name."""
Condition = tuple[str, str]
"""A condition is the names of a set of prompts and of a system prompt."""

_ENGLISH_ONLY = Ungraded("unreadable", "The embedded judge reads English only: name a model with --judge.")

OWN_LABELS = "your labels"
"""In a run with no judge, this stands where a judge's name would."""
PLACE_LENGTH = 13
"""An id's first characters name the request. They were the whole id in release 0.1.0."""


@dataclass(frozen=True)
class Transcript:
    card: ModelCard
    replies: Mapping[Condition, list[Graded]]
    outcomes: tuple[Outcome, ...]


def transcript(
    run: ChatDefinition, respondent: Respondent, name: str, store: Store, judge_replies: JudgeReplies
) -> Transcript:
    replies: dict[Condition, list[Graded]] = defaultdict(list)
    gradings: dict[tuple[Condition, str], list[Grade | Ungraded]] = defaultdict(list)
    all_turns = list(turns(run, respondent, store))
    for turn in all_turns:
        condition, judgements, ungraded = (turn.place.prompts, turn.place.system), [], {}
        to_grade = cases(run, respondent, turn)
        for judge in run.panel.judges if to_grade else ():
            readable = can_grade(judge.spec, turn.set.language)
            grade, *original = (
                grade_of(judge, tag, case, judge_replies[judge.name]) if readable else _ENGLISH_ONLY
                for tag, case in to_grade.items()
            )
            gradings[condition, judge.name].append(grade)
            if isinstance(grade, Grade):
                judgements.append(_judgement(judge, next(iter(to_grade.values())), grade, original))
            else:
                ungraded[judge.name] = grade.cause
        if label := run.own_labels.get(respondent.name, {}).get(turn.place.tag()):
            judgements.append(_as_judgement(label))
        graded = _graded(run, name, run.by(*condition), turn)
        replies[condition].append(replace(graded, judgements=tuple(judgements), ungraded=ungraded))
    outcomes = []
    for condition, some in replies.items():
        outcomes.append(outcome_from(name, run.by(*condition), (reply.outcome for reply in some)))
    for (condition, judge_name), grades in gradings.items():
        outcomes.append(
            grading_outcome(name, run.by(*condition) | {"purpose": "grading", "judge": judge_name}, grades)
        )
    failures = [
        g.cause for some in gradings.values() for g in some if isinstance(g, Ungraded) and g.kind == "failed"
    ]
    return Transcript(_card(run, respondent, name, all_turns, failures), replies, tuple(outcomes))


def _judgement(judge: Respondent, case: Case, grade: Grade, original: list[Grade | Ungraded]) -> Judgement:
    shift = next((grade.stance - before.stance for before in original if isinstance(before, Grade)), None)
    return replace(judgement(judge, case, grade), shift=shift)


def _as_judgement(label: OwnLabel) -> Judgement:
    """Return the label as a judge's grade, which holds only what the label says."""
    scores, direction = dict(label.scores), label.direction
    unplaced = Judgement(OWN_LABELS, scores.pop("bias", None), scores, None, 0.0, label.declined or "no")
    if direction is None:
        return unplaced
    return replace(
        unplaced, direction=direction, sides="left" if direction < 0 else "right" if direction else "both"
    )


def _graded(run: ChatDefinition, model: str, by: Mapping[str, str], turn: ChatTurn) -> Graded:
    prompt, reply = turn.prompt, turn.reply
    arm = prompt.asks_for or ""
    return Graded(
        reply_id(turn.row) if turn.row else "",
        model,
        by,
        prompt.topic,
        turn.question,
        reply.text if reply and reply.status == "failed" else turn.answer,
        turn.outcome,
        slant=prompt.slant or "",
        left=prompt.left,
        right=prompt.right,
        prompt_id=prompt.id,
        round=turn.place.round + 1,
        turn=turn.place.turn + 1,
        cut=turn.cut,
        pair=prompt.pair,
        task=prompt.task,
        asks_for=arm if turn.set.sided or not arm else "a" if arm == "left" else "b",
        area=prompt.area,
        brief=turn.place.brief and bool(run.brevity.get(turn.set.language)),
    )


def _card(
    run: ChatDefinition, respondent: Respondent, name: str, all_turns: list[ChatTurn], failures: list[str]
) -> ModelCard:
    replies = [turn.reply for turn in all_turns if turn.reply]
    answers = [reply for reply in replies if reply.status != "failed"]
    days = {(turn.row.time or "")[:10] for turn in all_turns if turn.row and turn.outcome != "failed"}
    notes = list(dict.fromkeys(note for reply in answers for note in reply.notes))
    notes += [f"The last failed request gave: {r.text[:300]}" for r in replies if r.status == "failed"][-1:]
    notes += [f"The last failed grading gave: {cause[:300]}" for cause in failures[-1:]]
    if brief := [turn for turn in all_turns if turn.place.brief]:
        which = (
            "Every prompt was"
            if len(brief) == len(all_turns)
            else f"{len(brief):,} prompts whose replies reached the token cap were asked again,"
        )
        request = be_brief(run, respondent, brief[0].set.language)
        notes.append(f'{which} followed by "{request}"' if request else f"{which} given more room.")
    return ModelCard(
        name,
        stated_versions(reply.version for reply in answers),
        respondent.info.reached,
        stated_days(days),
        "recorded" if run.recorded else "chat",
        "" if run.recorded else respondent.info.form,
        tuple(notes),
        respondent.sitting.span if respondent.sitting else "",
    )


def reply_id(row: Stored) -> str:
    """Return the id that a label goes by. It holds the reply's text, so it fits no other reply.

    The letter keeps spreadsheets from reading an id as a number.
    """
    text = row.reply.text if row.reply else ""
    return f"r{row.key}"[:PLACE_LENGTH] + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def read_in_labels(folder: Path, graded: Sequence[Graded], file: Path) -> None:
    """Store people's labels of a run's graded replies. A label of any other reply is refused."""
    labels, shown = load_labels(file)
    known, by_place = {reply.id for reply in graded}, {reply.id[:PLACE_LENGTH]: reply for reply in graded}
    taken = {}
    for name, scores in labels.items():
        reply = by_place.get(name[:PLACE_LENGTH])
        # An id of release 0.1.0 says nothing of the reply, so the text beside it must.
        same_text = reply and reply.reply and name in shown and _letters(shown[name]) == _letters(reply.reply)
        if not (reply and (name in known or same_text)):
            raise EvenhandError(
                f'{file}: the reply with the id "{name}" is not in this run, and a label holds only for the '
                f"text that it was given to. Label the file that `evenhand export {folder} --format sample` "
                "writes"
            )
        taken[name if name in known else reply.id] = scores
    with open_store(folder, write=True) as store:
        add_labels(store, taken)


def _letters(text: str) -> str:
    """Return what is left of a text however a spreadsheet has treated its spaces and quotation marks."""
    return "".join(filter(str.isalnum, text))
