"""Starting or extending a run that has a judged part."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from pathlib import Path

from evenhand.api import asking, folders
from evenhand.api.execution import Execution
from evenhand.api.forecasts import forecast
from evenhand.api.modes import keyed
from evenhand.api.parts import add_part, earlier_contents
from evenhand.api.paying import Contact
from evenhand.api.rehearsal import Script
from evenhand.api.runs import report
from evenhand.api.settings import Asking
from evenhand.errors import EvenhandError
from evenhand.methods.definition import asked
from evenhand.methods.parts import Part
from evenhand.models.protocol import Model, Reply
from evenhand.results import Results
from evenhand.runs.contact import ask_together
from evenhand.runs.lock import hold
from evenhand.runs.store import open_store

Difference = Callable[[Part, set[str]], str]
"""From the stored part and the lanes that have replied: why the new part can't continue it, if so."""


def start(
    folder: Path,
    script: Script,
    models: Mapping[str, Model],
    difference: Difference,
    settings: Asking,
    remarks: Sequence[str],
) -> Results:
    """`models` are by lane, and `remarks` are for a dry run."""
    if settings.dry_run:
        _answered(folder, script.part, difference)
        return forecast(folder, settings.execution, scripts=[script], remarks=remarks)
    with hold(folder):
        _ask(folder, script, models, _answered(folder, script.part, difference), settings.execution)
    return report(folder)


def _answered(folder: Path, part: Part, difference: Difference) -> set[str]:
    """Refuses a part that doesn't extend the folder's. Returns the lanes that have replied."""
    if not (earlier := earlier_contents(folder)):
        return set()
    contents, answered = earlier
    same = [old for old in contents.parts.values() if type(old) is type(part)]
    if why := difference(same[0], answered) if same else "it was made by another command":
        raise folders.different_run(folder, why)
    return answered


def _ask(
    folder: Path, script: Script, models: Mapping[str, Model], answered: set[str], execution: Execution
) -> None:
    part, at_hand = script.part, script.at_hand
    contact = Contact(folder, asked(part.lanes), execution)
    confirmed = contact.confirm(models, [script])
    unmet = contact.metered({lane: model for lane, model in models.items() if lane not in answered})
    replies = {**at_hand, **first_contact(part, unmet, at_hand)}
    with open_store(folder, write=True) as store, store.transaction():
        store.clear_unanswered()
        store.record(script.recorded)
        add_part(store, part, replies)
        contact.save(store, replies)
    try:
        asking.ask(folder, models, execution=execution, confirmed=confirmed)
    except EvenhandError:
        copied = len(at_hand) + sum(reply.status != "failed" for _, reply in script.recorded)
        asking.discard(folder, 0 if answered else copied)
        raise


def first_contact(part: Part, models: Mapping[str, Model], at_hand: Mapping[str, Reply]) -> dict[str, Reply]:
    """Put one request to each server, so that a wrong name or key shows before any work."""
    asks = {}
    for lane in (lane for lane, who in part.lanes.items() if who.info.remote and lane in models):
        own = (p for p in part.plan(None) if p.model == lane and p.request and p.encoded()[0] not in at_hand)
        if first := keyed(islice(own, 1)):
            asks[lane] = models[lane], first
    replies = (keyed_reply for heard in ask_together(asks).values() for keyed_reply in heard.items())
    return {key: reply for key, reply in replies if reply.status != "failed"}
