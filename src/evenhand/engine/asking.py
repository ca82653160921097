"""This module fills a run's store, and says how to go on when that is cut short."""

import shlex
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from threading import Event

from evenhand.costs.accounts import accounts_of, save_accounts, save_cap
from evenhand.costs.budget import Budget, metered
from evenhand.engine import loop
from evenhand.engine.allowance import Allowance, LimitedModel
from evenhand.engine.batch.submissions import Ledger
from evenhand.engine.executors import Execution, Place, executors
from evenhand.engine.progress import Silent, progress_bars
from evenhand.engine.reconnecting import Reconnection, remember
from evenhand.engine.stored_run import StoredRun, load_run, load_runs, save_method
from evenhand.engine.versions import ConfirmedFirst, Confirmer, OneVersion, confirmer_for, served_names
from evenhand.errors import EvenhandError, Interrupted, StoppedError
from evenhand.models.protocol import KeyedRequest, Model, wrapped
from evenhand.runs.participants import is_judge, is_reader, live_participants
from evenhand.runs.store import Store, hold, open_store
from evenhand.text import warn


def resume(folder: Path, execution: Execution) -> None:
    """Do all that is left of a stored run, with its models reached as it has stored them."""
    with hold(folder):
        prepare(folder, execution)
        ask(folder, {}, execution=execution)


def prepare(folder: Path, execution: Execution) -> None:
    """Do what is left of the work that comes before the run's requests."""
    [run] = load_runs([folder])
    for method in run.methods:
        method.prepare(run, progress=execution.progress)


def ask(
    folder: Path, models: Mapping[str, Model], *, execution: Execution, confirmed: Collection[str] = ()
) -> None:
    """Ask what is open. `models` are by participant, and any other is reached as the run has stored it.

    Each participant that isn't `confirmed` must first show that it still answers as it did.
    """
    with open_store(folder, write=True) as store:
        run, before = load_run(store, folder), store.count_answered()
        execution = execution.with_stored_cap(store)
        budget = _budget(store, run, execution)
        connections = _Connections(store, run, models, execution, budget, confirmed)
        try:
            with (
                executors(execution, store) as place,
                progress_bars(spent=budget.shown) if execution.progress else Silent() as shown,
                execution.meanwhile(run, store),
            ):
                connect = cache(partial(connections.connect, place))
                connections.confirm_finished()
                loop.run(store, partial(run.plan, store), connect, shown)
                if _few_grades_failed(store) and not budget.stopped():
                    loop.run(store, partial(run.plan, store), connect, shown)
                while store.is_complete() and _extend(run, store):
                    run = load_run(store, folder)
                    loop.run(store, partial(run.plan, store), connect, shown)
            mixed = connections.changed_meanwhile()
        except KeyboardInterrupt:
            raise Interrupted(f"Interrupted. {_way_on(run, store, execution)}") from None
        except EvenhandError as error:
            if store.count_answered() == before:
                raise
            raise StoppedError(f"{str(error).rstrip('.')}. {_way_on(run, store, execution)}") from None
    if mixed:
        raise EvenhandError(
            f"{'; '.join(mixed)}. Replies of two versions are never pooled, so its replies stay in {folder} "
            "unscored. Measure it again with another --out; `evenhand report` gives the run's other results"
        )
    if why := budget.stopped():
        warn(f"{why}. The cap is on the run's total: a higher --max-cost lets it go on.")


class _Connections:
    """This class connects the models of one `ask`, each confirmed, metered and held to one version."""

    def __init__(
        self,
        store: Store,
        run: StoredRun,
        models: Mapping[str, Model],
        execution: Execution,
        budget: Budget,
        confirmed: Collection[str],
    ) -> None:
        self._store, self._run, self._execution, self._budget = store, run, execution, budget
        self._models, self._confirmed, self._everyone = models, set(confirmed), run.participants
        self._names, self._began = served_names(store, self._everyone), time.monotonic()
        self._last_id, self._finished = store.last_id(), store.is_complete()
        self._confirmers: dict[str, Confirmer] = {}
        self._stored = Reconnection(run, execution)
        unanswered = store.count_open()
        for name, who in live_participants(self._everyone).items():
            if name in models:
                remember(who.spec)
            elif name in unanswered or (unanswered and (is_judge(name) or is_reader(name))):
                self._stored.spec(name)  # Any question to the user comes before anything is asked.

    def confirm_finished(self) -> None:
        """Confirm the models that were named for a run which has nothing left to ask them."""
        for name in self._models.keys() - self._confirmed if self._finished else ():
            if confirmer := self._confirmer(name, self._models[name]):
                self._confirm(confirmer, None)

    def connect(self, place: Place, name: str) -> Model:
        model, who = self._models.get(name) or self._stored.connect(name), self._everyone[name]
        limit = self._run.method_of(name).request_limit(name)

        def equip(inner: Model) -> Model:
            placed = (
                place(who, inner)
                if limit is None
                else LimitedModel(inner, Allowance(self._store, name, limit))
            )
            paid = metered(placed, name, self._budget, _bought(self._store, name))
            return OneVersion(paid, name, self._names[name], self._budget) if who.info.remote else paid

        equipped = wrapped(model, equip)
        if confirmer := self._confirmer(name, model):
            self._confirmers[name] = confirmer
            if name not in self._confirmed:
                paid_for = {key for key, _ in _bought(self._store, name)}
                return ConfirmedFirst(equipped, partial(self._confirm, confirmer), paid_for)
        return equipped

    def changed_meanwhile(self) -> list[str]:
        """Mark the participants whose model changed while it was asked, and return what shows it."""
        found, seconds = [], time.monotonic() - self._began
        if not self._store.is_complete() or (self._finished and self._store.last_id() == self._last_id):
            return []
        for name, confirmer in self._confirmers.items():
            try:
                if why := confirmer.while_asked(self._store, seconds):
                    self._store.mark_mixed(name, why)
                    found.append(f"{name} changed during the run: {why}")
            except EvenhandError as error:
                warn(f"A last check of {name} failed: {error}")
        return found

    def _confirmer(self, name: str, model: Model) -> Confirmer | None:
        return confirmer_for(self._run.method_of(name), name, model, self._budget, self._execution)

    def _confirm(self, confirmer: Confirmer, stop: Event | None) -> None:
        if why := replace(confirmer, stop=stop).since_stored(self._store, finished=self._finished):
            raise confirmer.refusal(self._run.folder, why)
        self._confirmed.add(confirmer.participant)


def _budget(store: Store, run: StoredRun, execution: Execution) -> Budget:
    everyone = live_participants(run.participants)
    budget = Budget(accounts_of(store, everyone, execution.prices), execution.max_cost, store)
    budget.check_priced(everyone)
    save_accounts(store, budget.accounts)
    save_cap(store, budget.cap)
    if execution.progress or execution.max_cost is not None:
        budget.count_stored(store)
    return budget


def _bought(store: Store, participant: str) -> Iterator[KeyedRequest]:
    if ledger := Ledger(store):
        yield from (keyed for keyed in store.open_requests(participant) if ledger.submission_of(keyed[0]))


def _few_grades_failed(store: Store) -> bool:
    """Return whether only requests to judges are open, and so few that a second try is worth making."""
    left = store.count_open()
    return 0 < sum(left.values()) <= store.count_answered() // 10 and all(map(is_judge, left))


def _extend(run: StoredRun, store: Store) -> bool:
    """Store each method's next step, if any has one.

    A step rests on all the replies before it, so a stop on the way changes no result.
    """
    larger = list(filter(None, (method.extended(store) for method in run.methods)))
    with store.transaction():
        for method in larger:
            save_method(store, method)
    return bool(larger)


def _way_on(run: StoredRun, store: Store, execution: Execution) -> str:
    kept = f"All {store.count_answered():,} replies so far are kept."
    if any(who.spec.model.startswith("python/") for who in run.participants.values()):
        return f"{kept} To resume, make the same call with out={str(run.folder)!r}."
    return f"{kept} To continue: evenhand resume {shlex.quote(str(run.folder))}{' --batch' * execution.batch}"
