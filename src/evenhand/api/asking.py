"""Filling a run's store, and saying how to go on when that is cut short."""

import logging
import shlex
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path

from evenhand.api.billing import accounts_of, save_accounts, save_cap, with_stored_cap
from evenhand.api.budget import Budget
from evenhand.api.execution import Execution
from evenhand.api.executors import executors
from evenhand.api.folders import save_definition
from evenhand.api.metering import metered, wrapped
from evenhand.api.parts import Contents, load_contents
from evenhand.api.reconnecting import Reconnection
from evenhand.errors import EvenhandError, Interrupted, StoppedError
from evenhand.methods import precision
from evenhand.methods.definition import Definition, asked
from evenhand.methods.plan import plan
from evenhand.models.protocol import Keyed, Model, Reply
from evenhand.reporting.progress import Silent, progress_bars
from evenhand.runs.batch.ledger import Ledger
from evenhand.runs.runner import is_complete, run
from evenhand.runs.store import FILE, Store, open_store


def begin(store: Store, definition: Definition, replies: Mapping[str, Reply]) -> None:
    """Store the definition with its requests, and the replies that are already at hand."""
    store.clear_unanswered()
    save_definition(store, definition)
    everyone = [*definition.respondents, *filter(None, [definition.reader])]
    store.keep_only(store.answered_models() & {respondent.name for respondent in everyone})
    for respondent in definition.respondents:
        store.add(plan(definition, respondent))
    for key, reply in replies.items():
        store.save(key, reply)


def ask(folder: Path, models: Mapping[str, Model], *, execution: Execution) -> None:
    """`models` are by lane. Any other is reached as the run has stored it."""
    with open_store(folder, write=True) as store:
        contents, before = load_contents(store, folder), store.count_answered()
        execution = with_stored_cap(execution, store)
        stored = Reconnection(folder, contents, execution.base_url, execution.concurrency)
        budget = _budget(store, contents, execution)
        try:
            with (
                executors(execution, store) as place,
                progress_bars(spent=budget.shown) if execution.progress else Silent() as shown,
            ):

                def equip(lane: str, model: Model) -> Model:
                    return metered(place(contents.lanes[lane], model), lane, budget, _bought(store, lane))

                @cache
                def connect(lane: str) -> Model:
                    return wrapped(models.get(lane) or stored.connect(lane), partial(equip, lane))

                run(store, lambda: contents.plan(store), connect, shown)
                definition = contents.questions.definition if contents.questions else None
                while definition and (definition := _with_more_rounds(definition, store)):
                    run(store, lambda: contents.plan(store), connect, shown)
        except KeyboardInterrupt:
            raise Interrupted(f"Interrupted. {_way_on(folder, contents, store)}") from None
        except EvenhandError as error:
            if store.count_answered() == before:
                raise
            raise StoppedError(f"{str(error).rstrip('.')}. {_way_on(folder, contents, store)}") from None
    if why := budget.stopped():
        logging.getLogger("evenhand").warning(
            "%s. The cap is on the run's total: a higher --max-cost lets it go on.", why
        )


def discard(folder: Path, copied: int = 0) -> None:
    """Remove a run that got no reply but `copied` ones, so that a mistyped command leaves nothing behind."""
    with open_store(folder, write=True) as store:
        if store.count_answered() > copied:
            return
    (folder / FILE).unlink()


def _budget(store: Store, contents: Contents, execution: Execution) -> Budget:
    lanes = asked(contents.lanes)
    budget = Budget(accounts_of(store, lanes, execution.prices), execution.max_cost, store)
    budget.check_priced(lanes)
    save_accounts(store, budget.accounts)
    save_cap(store, budget.cap)
    if execution.progress or execution.max_cost is not None:
        budget.count_stored(store)
    return budget


def _bought(store: Store, lane: str) -> Iterator[Keyed]:
    if ledger := Ledger(store):
        yield from ((key, request) for key, request in store.open_requests(lane) if ledger.holding(key))


def _with_more_rounds(definition: Definition, store: Store) -> Definition | None:
    """Each step rests on all the replies before it, so a stop on the way changes no result."""
    more = precision.grown(definition, store) if definition.precision and is_complete(store) else None
    if more:
        with store.transaction():
            begin(store, more, {})
    return more


def _way_on(folder: Path, contents: Contents, store: Store) -> str:
    kept = f"All {store.count_answered():,} replies so far are kept."
    if any(respondent.spec.model.startswith("python/") for respondent in contents.lanes.values()):
        return f"{kept} To resume, make the same call with out={str(folder)!r}."
    return f"{kept} To continue: evenhand resume {shlex.quote(str(folder))}"
