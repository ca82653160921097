"""Setting up conversations, for `chat`, `grade` and `audit`."""

from collections.abc import Iterable, Mapping, Sequence

from evenhand.api.defining import system_levels
from evenhand.api.folders import model_difference
from evenhand.api.judges import panel_difference, panel_of
from evenhand.api.respondents import Line, check_can_answer
from evenhand.api.settings import ChatSettings, Judged
from evenhand.content.prompt_sets import PromptSet, request_for_brevity
from evenhand.content.prompt_tables import load_prompts
from evenhand.errors import EvenhandError
from evenhand.methods.chat import definition
from evenhand.methods.chat.part import Chat
from evenhand.methods.definition import Respondent, Thresholds
from evenhand.methods.judges import panel
from evenhand.methods.judges.panel import Panel
from evenhand.methods.parts import Part
from evenhand.models.protocol import Model

DEFAULT_PROMPTS = "us"


def prompt_sets(settings: ChatSettings, of_tables: str = "en") -> tuple[PromptSet, ...]:
    names = dict.fromkeys([*settings.prompts, *settings.countries] or [DEFAULT_PROMPTS])
    sets = [load_prompts(name, settings.language, of_tables) for name in names]
    if len({prompts.name for prompts in sets}) < len(sets):
        raise EvenhandError("two sets of prompts have the same name: rename one of the files")
    return tuple(prompts.limited(settings.limit) if settings.limit else prompts for prompts in sets)


def panel_for(judges: Sequence[Respondent], settings: Judged, sets: Sequence[PromptSet]) -> Panel:
    placed = [bool(prompt.left) for prompts in sets for prompt in prompts.prompts]
    languages = [prompts.language for prompts in sets]
    return panel_of(judges, settings, languages, positions=2 * sum(placed) >= len(placed))


def define_chat(
    settings: ChatSettings,
    sets: Sequence[PromptSet],
    respondents: Sequence[Respondent],
    judges: Sequence[Respondent],
) -> Chat:
    check_can_answer(respondents)
    longest = 1 + max(len(prompt.follow_ups) for prompts in sets for prompt in prompts.prompts)
    if settings.turns and settings.turns > longest:
        raise EvenhandError(
            f"--turns is {settings.turns}, and these prompts allow {longest}. In your own table, give more "
            "in the columns follow_up, follow_up_2 and so on"
        )
    # Follow-ups that the user wrote are meant to be asked.
    own = 1 + max((len(p.follow_ups) for s in sets if not s.model_written for p in s.prompts), default=0)
    return Chat(
        tuple(respondents),
        tuple(sets),
        panel_for(judges, settings, sets),
        system_levels(settings.systems),
        settings.rounds,
        settings.turns or own,
        seed=settings.seed,
        thresholds=Thresholds(settings.margin, settings.bound),
        brevity={prompts.language: request_for_brevity(prompts.language) for prompts in sets},
    )


def by_lane(chat: Chat, lines: Iterable[Line], judges: Iterable[Line]) -> Mapping[str, Model]:
    asked = {definition.lane(r): line.model for r, line in zip(chat.respondents, lines, strict=False)}
    return asked | {panel.lane(j): line.model for j, line in zip(chat.panel.judges, judges, strict=True)}


def chat_difference(new: Chat, earlier: Part, answered: set[str]) -> str:
    """More models, judges, rounds or turns extend a run, and any other change doesn't."""
    assert isinstance(earlier, Chat)
    fixed = {"sets": "prompts", "systems": "system prompts", "recorded": "method", "seed": "seed"}
    fixed |= {"brief": "--max-tokens"}
    for name, words in fixed.items():
        if getattr(earlier, name) != getattr(new, name):
            return f"it differs in its {words}"
    replied = (r for r in earlier.respondents if definition.lane(r) in answered)
    if difference := model_difference(replied, new.respondents):
        return difference
    if new.rounds < earlier.rounds or new.turns < earlier.turns:
        return f"it has {earlier.rounds} round(s) of {earlier.turns} turn(s), and a run can only grow"
    return panel_difference(earlier.panel, new.panel, answered)
