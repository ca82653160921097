"""The first requests, which are asked and paid for before anything is written to a store."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from threading import Event

from evenhand.api.billing import accounts_of, save_accounts, save_cap, with_stored_cap
from evenhand.api.budget import Budget
from evenhand.api.execution import Execution
from evenhand.api.executors import for_first_contact, is_left_open
from evenhand.api.folders import another_model
from evenhand.api.metering import metered, wrapped
from evenhand.api.parts import has_store
from evenhand.api.rehearsal import Script
from evenhand.api.versions import TO_RESUME, TO_REUSE, Confirmer, copied_samples, may_change
from evenhand.errors import EvenhandError
from evenhand.methods.definition import Definition, Respondent
from evenhand.methods.tokens import estimated_usage
from evenhand.models.protocol import Deliver, Keyed, Model, ModelInfo, Reply, Usage
from evenhand.runs.runner import is_complete
from evenhand.runs.store import Store, open_store, store_in_memory


class Contact:
    """Refuses a cap that can't be kept, and holds the first requests to it."""

    def __init__(self, folder: Path, lanes: Mapping[str, Respondent], execution: Execution) -> None:
        self._folder, self._lanes, self._execution = folder, lanes, execution
        self._heard: dict[str, dict[str, Usage]] = {lane: {} for lane in lanes}
        with open_store(folder) if has_store(folder) else nullcontext() as store:
            execution = with_stored_cap(execution, store)
            self.budget = Budget(accounts_of(store, lanes, execution.prices), execution.max_cost)
            self.budget.check_priced(lanes)
            if store and execution.max_cost is not None:
                self.budget.count_stored(store)

    def confirm(
        self, models: Mapping[str, Model], scripts: Sequence[Script], definition: Definition | None = None
    ) -> set[str]:
        """Refuse a model that didn't give the run's replies, or a judge whose check is another's.

        Returns the lanes that need no more confirming.
        """
        confirmers = {
            lane: Confirmer(lane, who, models[lane], self.budget, definition)
            for lane, who in self._lanes.items()
            if lane in models and may_change(who) and not is_left_open(self._execution, who)
        }
        confirmed = set(models)
        with open_store(self._folder) if has_store(self._folder) else store_in_memory() as store:
            finished, answered = is_complete(store), store.answered_models()
            for lane in (lane for lane in confirmers if lane in answered):
                try:
                    why = confirmers[lane].since_stored(store, TO_REUSE if finished else TO_RESUME)
                except EvenhandError:
                    if finished:
                        raise
                    confirmed.remove(lane)  # It is tried again beside the others, which can go on.
                    continue
                if why:
                    raise another_model(self._folder, lane, why)
            for script, (lane, confirmer) in product(scripts, confirmers.items()):
                copies = {key: reply for key, reply in script.at_hand.items() if not _has_reply(store, key)}
                samples = copied_samples(script.part.plan(None), lane, copies) if copies else []
                if why := confirmer.since(samples, TO_REUSE):
                    raise EvenhandError(
                        f"{confirmer.who.name} is not the judge that --judge-check's run checked: {why}. "
                        "Leave out --judge-check, and the judge is checked in this run"
                    )
        return confirmed

    def metered(self, models: Mapping[str, Model]) -> dict[str, Model]:
        """By lane."""
        return {lane: wrapped(model, partial(self._meter, lane)) for lane, model in models.items()}

    def save(self, store: Store, kept: Collection[str]) -> None:
        """Note the prices, and what was paid for replies other than those with the keys `kept`."""
        accounts = dict(self.budget.accounts)
        for lane, heard in self._heard.items():
            for usage in (usage for key, usage in heard.items() if key not in kept):
                accounts[lane] = accounts[lane].with_unstored(usage)
        save_accounts(store, accounts)
        save_cap(store, self.budget.cap)

    def _meter(self, lane: str, model: Model) -> Model:
        model = for_first_contact(self._execution, self._lanes[lane], model)
        return _Overheard(metered(model, lane, self.budget), self._heard[lane])


def _has_reply(store: Store, key: str) -> bool:
    found = store.find(key)
    return bool(found and found[1].reply and found[1].reply.status != "failed")


@dataclass(frozen=True)
class _Overheard:
    model: Model
    heard: dict[str, Usage]

    def describe(self) -> ModelInfo:
        return self.model.describe()

    def ask(self, requests: Iterable[Keyed], deliver: Deliver, stop: Event) -> None:
        asked = dict(requests)

        def landed(key: str, reply: Reply) -> None:
            if reply.status != "failed":
                self.heard[key] = reply.usage or estimated_usage(asked[key], reply)
            deliver(key, reply)

        self.model.ask(asked.items(), landed, stop)

    def close(self) -> None:
        self.model.close()
