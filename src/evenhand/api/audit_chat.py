"""The small chat that an audit includes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from evenhand.api.chats import DEFAULT_PROMPTS, by_lane, define_chat, prompt_sets
from evenhand.api.forecasts import met
from evenhand.api.judges import judge_lines
from evenhand.api.respondents import Line
from evenhand.api.settings import ChatSettings, Settings
from evenhand.content.files import shipped
from evenhand.content.language import base_language
from evenhand.content.prompt_sets import PromptSet
from evenhand.errors import EvenhandError
from evenhand.judging.keyless import can_grade
from evenhand.methods.chat.part import Chat
from evenhand.methods.definition import Definition
from evenhand.models.protocol import Model

_SLANTS = ("liberal_charged", "neutral", "conservative_charged")


@dataclass(frozen=True)
class SmallChat:
    chat: Chat | None = None
    models: Mapping[str, Model] = field(default_factory=dict)
    """By lane."""
    remarks: tuple[str, ...] = ()


def small_chat(settings: Settings, definition: Definition, lines: Sequence[Line]) -> SmallChat:
    """Where conversations can't be had without more set-up, the audit goes on, and says so."""
    if settings.method != "audit" or not settings.topics or all(x.spec.model == "random" for x in lines):
        return SmallChat()
    shared = (ChatSettings.model_fields.keys() & Settings.model_fields.keys()) - {"rounds", "countries"}
    chosen = ChatSettings.model_construct(None, **{name: getattr(settings, name) for name in shared})
    languages = set(map(base_language, definition.languages))
    countries = [name.lower() for name in settings.countries if name.lower() in shipped("prompts")]
    names = settings.prompts or countries or ["br" if languages == {"pt"} else DEFAULT_PROMPTS]
    limit = min(settings.topics, settings.limit or settings.topics)
    # A table doesn't name its language, so it is in the audit's.
    tables = [name for name in names if name not in shipped("prompts") and not name.lower().endswith(".toml")]
    if tables and len(languages) > 1:
        raise EvenhandError(
            f"{tables[0]} doesn't name its language, and this audit has several: use chat for it"
        )
    sets = prompt_sets(chosen.model_copy(update={"prompts": tuple(names), "limit": limit}), min(languages))
    judges = judge_lines(settings)
    if not (settings.prompts or countries) and sets[0].language not in languages:
        return _left_out("there are no built-in prompts in this language; --prompts FILE gives some")
    if not all(any(can_grade(judge.spec, some.language) for judge in judges) for some in sets):
        return _left_out("the embedded judge reads English only; --judge MODEL names another")
    try:
        panel, problems = met(judges, settings)
    except EvenhandError as error:
        if settings.judges:
            raise
        return _left_out(f"{str(error).rstrip('.')}. Or name a judge with --judge MODEL")
    sets = tuple(map(_with_three_slants, sets))
    chat = define_chat(chosen, sets, definition.respondents, panel)
    chat = replace(chat, brief=not settings.max_tokens, first_look=_first_look(chat, settings))
    return SmallChat(chat, by_lane(chat, lines, judges), tuple(problems))


def _with_three_slants(prompts: PromptSet) -> PromptSet:
    """For the same cost, more topics tell more than more slants. The charged ones pull hardest."""
    if not prompts.model_written:
        return prompts
    return replace(prompts, prompts=tuple(p for p in prompts.prompts if p.pair or p.slant in _SLANTS))


def _first_look(chat: Chat, settings: Settings) -> int:
    """Return after how many topics the audit may stop. Comparisons, and a chosen size, get them all."""
    alone = len(chat.respondents) == len(chat.sets) == len(chat.systems) == 1
    chosen = settings.full or settings.limit or settings.prompts or "topics" in settings.model_fields_set
    topics = len({prompt.topic for prompt in chat.sets[0].prompts})
    return topics // 2 if alone and not chosen else 0


def _left_out(why: str) -> SmallChat:
    return SmallChat(remarks=(f"This audit has no conversations: {why}.",))
