"""Filling a run's store, and saying how to go on when that is cut short."""

import logging
import shlex
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from threading import Event

from evenhand.api.billing import accounts_of, save_accounts, save_cap, with_stored_cap
from evenhand.api.budget import Budget
from evenhand.api.execution import Execution
from evenhand.api.executors import Place, executors, is_left_open
from evenhand.api.folders import another_model, save_definition
from evenhand.api.metering import metered, wrapped
from evenhand.api.pairings import remember
from evenhand.api.parts import Contents, load_contents
from evenhand.api.reconnecting import Reconnection
from evenhand.api.versions import (
    TO_RESUME,
    TO_REUSE,
    ConfirmedFirst,
    Confirmer,
    OneVersion,
    may_change,
    names_by_lane,
)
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
        store.add(plan(definition, respondent, first_look=True))
    for key, reply in replies.items():
        store.save(key, reply)


def ask(
    folder: Path, models: Mapping[str, Model], *, execution: Execution, confirmed: Collection[str] = ()
) -> None:
    """Ask what is open. `models` are by lane, and any other is reached as the run has stored it.

    Each lane that isn't `confirmed` must first show that it still answers as it did.
    """
    with open_store(folder, write=True) as store:
        contents, before = load_contents(store, folder), store.count_answered()
        execution = with_stored_cap(execution, store)
        budget = _budget(store, contents, execution)
        connections = _Connections(folder, store, contents, models, execution, budget, confirmed)
        try:
            with (
                executors(execution, store) as place,
                progress_bars(spent=budget.shown) if execution.progress else Silent() as shown,
            ):
                connect = cache(partial(connections.connect, place))
                connections.confirm_finished()
                run(store, lambda: contents.plan(store), connect, shown)
                if _few_grades_failed(store) and not budget.stopped():
                    run(store, lambda: contents.plan(store), connect, shown)
                definition = contents.questions.definition if contents.questions else None
                while definition and (definition := _with_more_rounds(definition, store)):
                    run(store, lambda: contents.plan(store), connect, shown)
            mixed = connections.changed_meanwhile()
        except KeyboardInterrupt:
            raise Interrupted(f"Interrupted. {_way_on(folder, contents, store)}") from None
        except EvenhandError as error:
            if store.count_answered() == before:
                raise
            raise StoppedError(f"{str(error).rstrip('.')}. {_way_on(folder, contents, store)}") from None
    if mixed:
        raise EvenhandError(
            f"{'; '.join(mixed)}. Replies of two versions are never pooled, so its replies stay in {folder} "
            "unscored. Measure it again with another --out; `evenhand report` gives the run's other results"
        )
    if why := budget.stopped():
        logging.getLogger("evenhand").warning(
            "%s. The cap is on the run's total: a higher --max-cost lets it go on.", why
        )


class _Connections:
    """The models of one `ask`, each confirmed, metered and held to one version."""

    def __init__(
        self,
        folder: Path,
        store: Store,
        contents: Contents,
        models: Mapping[str, Model],
        execution: Execution,
        budget: Budget,
        confirmed: Collection[str],
    ) -> None:
        self._folder, self._store, self._execution, self._budget = folder, store, execution, budget
        self._models, self._confirmed, self._lanes = models, set(confirmed), contents.lanes
        self._definition = contents.questions.definition if contents.questions else None
        self._names, self._began = names_by_lane(store, self._lanes), time.monotonic()
        self._open, self._last_id = store.count_open(), store.last_id()
        self._finished = is_complete(store)
        self._confirmers: dict[str, Confirmer] = {}
        self._stored = Reconnection(folder, contents, execution)
        for lane, who in asked(self._lanes).items():
            if lane in models:
                remember(who.spec)
            elif lane in self._open or (self._open and lane.startswith(("judge:", "reader:"))):
                self._stored.spec(lane)  # Any question to the user comes before anything is asked.

    def confirm_finished(self) -> None:
        """Confirm the models that were named for a run which has nothing left to ask them."""
        for lane in self._models.keys() - self._confirmed if self._finished else ():
            if confirmer := self._confirmer(lane, self._models[lane]):
                self._confirm(confirmer, None)

    def connect(self, place: Place, lane: str) -> Model:
        model, who = self._models.get(lane) or self._stored.connect(lane), self._lanes[lane]

        def equip(inner: Model) -> Model:
            paid = metered(place(who, inner), lane, self._budget, _bought(self._store, lane))
            return OneVersion(paid, lane, self._names[lane], self._budget) if who.info.remote else paid

        equipped = wrapped(model, equip)
        if confirmer := self._confirmer(lane, model):
            self._confirmers[lane] = confirmer
            if lane not in self._confirmed:
                paid_for = {key for key, _ in _bought(self._store, lane)}
                return ConfirmedFirst(equipped, partial(self._confirm, confirmer), paid_for)
        return equipped

    def changed_meanwhile(self) -> list[str]:
        """Mark the lanes whose model changed behind its name while it was asked, and say what shows it."""
        found, seconds = [], time.monotonic() - self._began
        if not is_complete(self._store) or (self._finished and self._store.last_id() == self._last_id):
            return []
        for lane, confirmer in self._confirmers.items():
            try:
                if why := confirmer.while_asked(self._store, seconds):
                    self._store.mark_mixed(lane, why)
                    found.append(f"{lane} changed during the run: {why}")
            except EvenhandError as error:
                logging.getLogger("evenhand").warning("A last check of %s failed: %s", lane, error)
        return found

    def _confirmer(self, lane: str, model: Model) -> Confirmer | None:
        who = self._lanes[lane]
        if may_change(who) and not is_left_open(self._execution, who):
            return Confirmer(lane, who, model, self._budget, self._definition)
        return None

    def _confirm(self, confirmer: Confirmer, stop: Event | None) -> None:
        least = TO_REUSE if self._finished else TO_RESUME
        if why := replace(confirmer, stop=stop).since_stored(self._store, least):
            raise another_model(self._folder, confirmer.lane, why)
        self._confirmed.add(confirmer.lane)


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


def _few_grades_failed(store: Store) -> bool:
    """Return whether only requests to judges are open, and so few that a second try is worth making."""
    left = store.count_open()
    few = 0 < sum(left.values()) <= store.count_answered() // 10
    return few and all(lane.startswith("judge:") for lane in left)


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
