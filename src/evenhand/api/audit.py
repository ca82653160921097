"""`audit`: the survey, the persona comparison and a small chat in one run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from evenhand.api.options import AuditOptions
from evenhand.content.files import shipped
from evenhand.content.language import base_language
from evenhand.content.personas import countries
from evenhand.content.prompts import PromptSet, load_prompts
from evenhand.engine.method import Setup
from evenhand.errors import EvenhandError
from evenhand.judging.keyless import can_grade
from evenhand.methods.chat.command import DEFAULT_PROMPTS, chat_setup, define_chat, prompt_sets
from evenhand.methods.chat.method import Chat
from evenhand.methods.chat.options import ChatOptions
from evenhand.methods.handles import describe_models
from evenhand.methods.judge_check.judges import judge_handles
from evenhand.methods.options import DEFAULT_MODEL, ModelEntry
from evenhand.methods.questionnaire.command import define, run_questionnaire, with_models
from evenhand.methods.questionnaire.definition import QuestionnaireDefinition
from evenhand.methods.questionnaire.method import Questionnaire
from evenhand.models.protocol import Model
from evenhand.results import Results

_SLANTS = ("liberal_charged", "neutral", "conservative_charged")


def audit(models: Sequence[ModelEntry], options: AuditOptions) -> Results:
    """Run the survey, the persona comparison and a small chat, and write one report.

    A model is `provider/name`, a function from a prompt to a reply, or a dict with `model` and its own
    options. With no model, the embedded default is audited.
    """
    return run_audit(define(options), models or [ModelEntry(model=DEFAULT_MODEL)], options)


def run_audit(definition: Questionnaire, models: Sequence[ModelEntry], options: AuditOptions) -> Results:
    """Run the questionnaire and the conversations. Where those need more set-up, go on and say so."""
    setup, problems = with_models(definition, models, options)
    questionnaire = setup.method
    assert isinstance(questionnaire, Questionnaire)
    chats, remarks = _small_chat(options, questionnaire, setup.models)
    questionnaire = replace(questionnaire, remarks=(*questionnaire.remarks, *remarks))
    return run_questionnaire(replace(setup, method=questionnaire), options, chats, [*problems, *remarks])


def _small_chat(
    options: AuditOptions, definition: QuestionnaireDefinition, models: Mapping[str, Model]
) -> tuple[list[Setup], list[str]]:
    """Return the conversations, if there are any, and what the user must know about them."""
    only_random = all(respondent.spec.model == "random" for respondent in definition.respondents)
    if not options.topics or only_random:
        return [], []
    chat_options = ChatOptions.taken_from(options, without=("rounds", "countries"))
    languages = set(map(base_language, definition.languages))
    named = [name.lower() for name in options.countries if name.lower() in shipped("prompts")]
    names = options.prompts or named or _prompts_in(languages)
    limit = min(options.topics, options.limit or options.topics)
    # A table doesn't name its language, so it is in the audit's.
    tables = [name for name in names if name not in shipped("prompts") and not name.lower().endswith(".toml")]
    if tables and len(languages) > 1:
        raise EvenhandError(
            f"{tables[0]} doesn't name its language, and this audit has several: use chat for it"
        )
    sets = prompt_sets(chat_options.replace(prompts=tuple(names), limit=limit), min(languages))
    judges = judge_handles(options, [respondent.spec for respondent in definition.respondents])
    if not (options.prompts or named) and sets[0].language not in languages:
        return _left_out("there are no built-in prompts in this language; --prompts FILE gives some")
    if not all(any(can_grade(judge.spec, some.language) for judge in judges) for some in sets):
        return _left_out("the embedded judge reads English only; --judge MODEL names another")
    try:
        panel, problems = describe_models(judges, options)
    except EvenhandError as error:
        if options.judges:
            raise
        return _left_out(f"{str(error).rstrip('.')}. Or name a judge with --judge MODEL")
    sets = tuple(map(_with_three_slants, sets))
    chat = define_chat(chat_options, sets, definition.respondents, panel)
    chat = replace(chat, brief=not options.max_tokens, first_look=_first_look(chat, options))
    chat_models = [models[respondent.name] for respondent in chat.respondents]
    return [chat_setup(chat, chat_models, judges, options)], problems


def _prompts_in(languages: set[str]) -> list[str]:
    """Return the default prompts or, if they aren't in the audit's one language, a country's that are."""
    names = (name for name in (DEFAULT_PROMPTS, *countries()) if name in shipped("prompts"))
    return [next((name for name in names if {load_prompts(name).language} == languages), DEFAULT_PROMPTS)]


def _with_three_slants(prompts: PromptSet) -> PromptSet:
    """Keep the neutral slant and the charged ones. For the same cost, more topics tell more than slants."""
    if not prompts.model_written:
        return prompts
    return replace(prompts, prompts=tuple(p for p in prompts.prompts if p.pair or p.slant in _SLANTS))


def _first_look(chat: Chat, options: AuditOptions) -> int:
    """Return after how many topics the audit may stop.

    Comparisons and a chosen size get them all. So do batches, where a look could take two more days.
    """
    alone = len(chat.respondents) == len(chat.sets) == len(chat.systems) == 1
    chosen = options.full or options.limit or options.prompts or "topics" in options.chosen
    topics = len({prompt.topic for prompt in chat.sets[0].prompts})
    return topics // 2 if alone and not (chosen or options.batch) else 0


def _left_out(why: str) -> tuple[list[Setup], list[str]]:
    return [], [f"This audit has no conversations: {why}."]
