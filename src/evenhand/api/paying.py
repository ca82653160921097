"""Paying for the first requests, which are asked before there is a store."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

from evenhand.api.billing import accounts_of, save_accounts, save_cap, with_stored_cap
from evenhand.api.budget import Budget
from evenhand.api.execution import Execution
from evenhand.api.executors import for_first_contact
from evenhand.api.metering import metered, wrapped
from evenhand.api.parts import has_store
from evenhand.methods.definition import Respondent
from evenhand.methods.tokens import estimated_usage
from evenhand.models.protocol import Deliver, Keyed, Model, ModelInfo, Reply, Usage
from evenhand.runs.store import Store, open_store


class Contact:
    """Refuses a cap that can't be kept, and holds the first requests to it."""

    def __init__(self, folder: Path, lanes: Mapping[str, Respondent], execution: Execution) -> None:
        self._lanes, self._execution = lanes, execution
        self._heard: dict[str, dict[str, Usage]] = {lane: {} for lane in lanes}
        with open_store(folder) if has_store(folder) else nullcontext() as store:
            execution = with_stored_cap(execution, store)
            self.budget = Budget(accounts_of(store, lanes, execution.prices), execution.max_cost)
            self.budget.check_priced(lanes)
            if store and execution.max_cost is not None:
                self.budget.count_stored(store)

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
