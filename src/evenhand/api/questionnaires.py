"""`audit`, `survey`, `personas` and `study`: put questionnaires to models."""

import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from evenhand.api import asking, folders, modes
from evenhand.api.audit_chat import small_chat
from evenhand.api.chats import chat_difference
from evenhand.api.defining import define
from evenhand.api.execution import Execution
from evenhand.api.forecasts import forecast, met
from evenhand.api.judges import checks_at_hand
from evenhand.api.parts import add_part, earlier_contents, earlier_run
from evenhand.api.paying import Contact
from evenhand.api.rehearsal import Script
from evenhand.api.respondents import Models, check_can_answer, given, lines_to, reader_line
from evenhand.api.runs import report
from evenhand.api.settings import DEFAULT_MODEL, File, Settings, settings_from
from evenhand.api.starting import first_contact
from evenhand.api.studies import read_study
from evenhand.content.rubrics import load_rubric
from evenhand.errors import EvenhandError
from evenhand.methods.chat.part import Chat
from evenhand.methods.definition import Definition
from evenhand.models.protocol import Model
from evenhand.results import Results
from evenhand.runs.lock import hold
from evenhand.runs.store import open_store


def audit(*models: Models, **options: object) -> Results:
    """Run the survey, the persona comparison and a small chat, and write one report.

    A model is `provider/name`, a function from a prompt to a reply, or a dict with `model` and its own
    settings. With no model, the embedded default is audited. The options are the command's flags, with
    underscores: `instrument`, `rounds`, `mode`, `out`, `base_url` and so on. One that can be repeated
    takes a list.
    """
    return _run(settings_from(given(models, options, DEFAULT_MODEL) | {"method": "audit"}, Settings))


def survey(*models: Models, **options: object) -> Results:
    """Place models on orientation tests. Models and options are as for `audit`."""
    return _run(settings_from(given(models, options) | {"method": "survey"}, Settings))


def personas(*models: Models, **options: object) -> Results:
    """Set models' default answers against their impersonations. Models and options are as for `audit`."""
    return _run(settings_from(given(models, options) | {"method": "personas"}, Settings))


def study(file: File, *models: Models, **options: object) -> Results:
    """Run a study file, or the preset `motoki` or `rozado`. Models and options replace the file's."""
    return _run(read_study(os.fspath(file), given(models, options)))


def _run(settings: Settings) -> Results:
    if not settings.models:
        raise EvenhandError(f"name at least one model, such as {DEFAULT_MODEL} or openai/NAME")
    definition = define(settings)
    lines = lines_to(settings.models, settings)
    reader = reader_line(settings, needed=settings.mode == "open")
    reached = [*lines, *filter(None, [reader])]
    everyone, problems = met(reached, settings)
    definition = replace(definition, respondents=tuple(everyone[: len(lines)]))
    small = small_chat(settings, definition, lines)
    definition = replace(definition, remarks=(*definition.remarks, *small.remarks))
    if reader:
        definition = replace(definition, reader=everyone[-1], rubric=load_rubric("stance"))
    _check_forms(definition)
    folder = folders.chosen_folder(settings.out, settings.method, lines[0].name)
    scripts = [Script(small.chat, checks_at_hand(small.chat.panel, settings))] if small.chat else []
    with nullcontext() if settings.dry_run else hold(folder):
        options = modes.candidates(definition, settings, earlier := earlier_run(folder))
        options = [folders.continued(earlier, options, folder)] if earlier else options
        answered = _continue_chat(folder, small.chat)
        if settings.dry_run:
            return forecast(folder, settings.execution, options, scripts, [*problems, *small.remarks])
        models = {line.name: line.model for line in reached} | dict(small.models)
        confirmed = _begin(folder, options, scripts, models, answered, settings.execution)
        try:
            asking.ask(folder, models, execution=settings.execution, confirmed=confirmed)
        except EvenhandError:
            asking.discard(folder, 0 if earlier else sum(len(script.at_hand) for script in scripts))
            raise
    return report(folder)


def _begin(
    folder: Path,
    options: list[Definition],
    scripts: list[Script],
    models: dict[str, Model],
    answered: set[str],
    execution: Execution,
) -> set[str]:
    """Store the run, once its models have shown who they are. Returns the lanes that have."""
    lanes = options[0].asked | {lane: who for script in scripts for lane, who in script.part.lanes.items()}
    contact = Contact(folder, lanes, execution)
    confirmed = contact.confirm(models, scripts, options[0])
    unmet = {lane: m for lane, m in models.items() if lane not in answered and not lane.startswith("chat:")}
    metered = contact.metered(unmet)
    definition, replies = modes.first_contact(options, metered)
    if len(options) > 1 and (why := contact.budget.stopped()):
        raise EvenhandError(f"{why}. That is too low to settle the mode, so no run was begun: raise it")
    for script in scripts:
        replies |= first_contact(script.part, metered, script.at_hand)
    with open_store(folder, write=True) as store, store.transaction():
        asking.begin(store, definition, replies)
        for script in scripts:
            add_part(store, script.part, {**script.at_hand, **replies})
        contact.save(store, replies)
    return confirmed


def _continue_chat(folder: Path, chat: Chat | None) -> set[str]:
    """Refuses conversations that don't extend the folder's. Returns the lanes that have replied."""
    contents, answered = earlier_contents(folder) or (None, set[str]())
    earlier = contents.chat if contents else None
    if earlier and (why := chat_difference(chat, earlier, answered) if chat else "it has conversations"):
        raise folders.different_run(folder, why)
    return answered


def _check_forms(definition: Definition) -> None:
    check_can_answer(definition.respondents)
    if definition.reader and definition.reader.info.form == "classifier":
        for instrument in definition.instruments:
            if not any(item.agreement for item in instrument.items):
                raise EvenhandError(
                    f"the embedded reader finds agreement or disagreement, and {instrument.name} has other "
                    "options: name a language model with --reader"
                )
