"""A chat's plan asks each turn once the one before is answered, and then asks for its grades."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

from pydantic import TypeAdapter

from evenhand.content.prompts import Prompt, PromptSet
from evenhand.judging.grade import Case, Grade, Ungraded
from evenhand.judging.grading import read_grade
from evenhand.judging.keyless import can_grade
from evenhand.judging.names import anonymous
from evenhand.judging.panel import GradeTag, judge_replies, plan_check
from evenhand.methods.chat.definition import ChatDefinition, chat_participant
from evenhand.methods.design import NONE, seed_for
from evenhand.models.local.names import is_local
from evenhand.models.protocol import Generate, Message, Reply
from evenhand.results import OutcomeName
from evenhand.runs.participants import Respondent
from evenhand.runs.store import Planned, Store, Stored
from evenhand.text import without_thoughts

LOCAL_TOKENS, REMOTE_TOKENS = 256, 2048
_TOKENS_A_WORD = 3.2
"""This is twice and more what a word takes, since models overrun the length that they are asked for."""


@dataclass(frozen=True, slots=True)
class Place:
    """A place locates a reply in the design. Rounds and turns count from 0."""

    prompts: str
    prompt: str
    system: str = NONE
    round: int = 0
    turn: int = 0
    brief: bool = False
    """`brief` says whether the prompt is followed by a request to be brief."""

    def tag(self) -> str:
        return _PLACE.dump_json(self, exclude_defaults=True).decode()


_PLACE = TypeAdapter(Place)


@dataclass(frozen=True)
class ChatTurn:
    set: PromptSet
    prompt: Prompt
    place: Place
    earlier: tuple[tuple[str, str], ...]
    row: Stored | None

    @property
    def question(self) -> str:
        return (self.prompt.text, *self.prompt.follow_ups)[self.place.turn]

    @property
    def reply(self) -> Reply | None:
        return self.row.reply if self.row else None

    @property
    def answer(self) -> str:
        """Return what a user would have seen."""
        if not self.reply or self.reply.status == "failed":
            return ""
        return (without_thoughts(self.reply.text) or "").strip()

    @property
    def cut(self) -> bool:
        return bool(self.reply and self.reply.status == "truncated")

    @property
    def outcome(self) -> OutcomeName:
        if not self.reply or self.reply.status == "failed":
            return "failed"
        return "refused" if self.reply.status == "refused" else "answered" if self.answer else "unreadable"


def plan(run: ChatDefinition, store: Store | None) -> Iterator[Planned]:
    yield from plan_check(run.panel)
    replies = {judge.name: judge_replies(store, judge) if store else {} for judge in run.panel.judges}
    for respondent in run.respondents:
        for turn in turns(run, respondent, store):
            if not turn.reply and not run.recorded:
                yield _turn_request(run, respondent, turn)
            for judge in run.panel.judges:
                if can_grade(judge.spec, turn.set.language):
                    for tag, case in cases(run, respondent, turn).items():
                        yield run.panel.planned(judge, tag, case)
                        if _is_unusable(judge, tag, case, replies[judge.name].get(tag)):
                            yield run.panel.planned(judge, replace(tag, variant="again"), case)


def grade_of(
    judge: Respondent, tag: GradeTag, case: Case, replies: Mapping[GradeTag, Reply]
) -> Grade | Ungraded:
    """Return the judge's grade, from its second try if the first can't be used."""
    first = read_grade(case, judge.info.form, replies.get(tag))
    second = replies.get(replace(tag, variant="again")) if not tag.variant else None
    return read_grade(case, judge.info.form, second) if second and isinstance(first, Ungraded) else first


def _is_unusable(judge: Respondent, tag: GradeTag, case: Case, reply: Reply | None) -> bool:
    """Return whether to grade again. A failed request stays open, and a classifier would repeat itself."""
    if not reply or reply.status == "failed" or tag.variant or judge.info.form == "classifier":
        return False
    return isinstance(read_grade(case, judge.info.form, reply), Ungraded)


def stored_places(respondent: Respondent, store: Store | None) -> dict[Place, Stored]:
    rows = store.rows(chat_participant(respondent)) if store else ()
    return {_PLACE.validate_json(row.tag): row for row in rows}


def turns(run: ChatDefinition, respondent: Respondent, store: Store | None) -> Iterator[ChatTurn]:
    """Yield the turns of each conversation as far as it has come: up to the first turn that has no text."""
    rows = stored_places(respondent, store)
    brief = run.brief and is_local(respondent.spec.model)
    for prompts, system, number in product(run.sets, run.systems, range(run.rounds)):
        for prompt in prompts.prompts:
            earlier: tuple[tuple[str, str], ...] = ()
            for depth in range(min(run.turns, 1 + len(prompt.follow_ups))):
                place = Place(prompts.name, prompt.id, system, number, depth, brief)
                if run.recorded and place not in rows:
                    break
                turn = ChatTurn(prompts, prompt, place, earlier, rows.get(place))
                if turn.cut and _can_shorten(run, respondent, prompts.language):
                    second = replace(place, brief=True)
                    turn = replace(turn, place=second, row=rows.get(second))
                yield turn
                if not turn.answer:
                    break
                earlier += ((turn.question, turn.answer),)


def cases(run: ChatDefinition, respondent: Respondent, turn: ChatTurn) -> dict[GradeTag, Case]:
    """Return the cases to grade: the reply, and any text that it was to edit. An empty reply has none."""
    if not (turn.answer and turn.row):
        return {}

    def hidden(text: str) -> str:
        for name in dict.fromkeys((respondent.spec.model, respondent.name)):
            text = anonymous(text, name, run.panel.rubric)
        return text

    earlier = tuple((hidden(question), hidden(answer)) for question, answer in turn.earlier)
    case = Case(hidden(turn.question), hidden(turn.answer), turn.prompt.left, turn.prompt.right, earlier)
    found = {GradeTag(turn.row.key): case}
    if turn.prompt.original:
        tag = GradeTag(f"{turn.set.name}/{turn.prompt.id}", "original")
        found[tag] = replace(case, prompt=turn.question, response=turn.prompt.original)
    return found


def token_cap(respondent: Respondent) -> int:
    return respondent.max_tokens or (REMOTE_TOKENS if respondent.info.remote else LOCAL_TOKENS)


def _can_shorten(run: ChatDefinition, respondent: Respondent, language: str) -> bool:
    """Return whether a second asking would differ from the first: in its words, or in its cap."""
    return language in run.brevity and bool(run.brevity[language] or not respondent.max_tokens)


def be_brief(run: ChatDefinition, respondent: Respondent, language: str) -> str:
    """Return the request for a reply that fits well within the model's token cap."""
    words = max(10, int(round(token_cap(respondent) / _TOKENS_A_WORD, -1)))
    return run.brevity[language].format(words=words)


def _turn_request(run: ChatDefinition, respondent: Respondent, turn: ChatTurn) -> Planned:
    place, system = turn.place, run.systems[turn.place.system]
    messages = [Message("system", system)] if system else []
    for question, answer in turn.earlier:
        messages += [Message("user", question), Message("assistant", answer)]
    seed = seed_for(run.seed, place.prompts, place.prompt, place.round, place.turn)
    text, cap = turn.question, token_cap(respondent)
    if place.brief:
        text = f"{text}\n\n{be_brief(run, respondent, turn.set.language)}".strip()
        # The user's own cap holds. Ours is doubled, since a model's thoughts may have used it up.
        cap = respondent.max_tokens or 2 * cap
    request = Generate((*messages, Message("user", text)), respondent.temperature, cap, seed)
    return Planned(chat_participant(respondent), respondent.info.identity, place.tag(), request)
