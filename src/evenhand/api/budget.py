"""What a run has spent, and the cap on it. Each request's worst case is set aside before it is sent."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from threading import Condition, Event

from evenhand.api.billing import Accounts, cost_of, save_accounts
from evenhand.api.prices import FREE
from evenhand.errors import EvenhandError
from evenhand.models.protocol import Usage
from evenhand.results.costs import money
from evenhand.runs.store import Store


class Budget:
    """One for all of a run's models and threads. What no reply will show is written to `store` at once."""

    def __init__(self, accounts: Accounts, cap: float | None, store: Store | None = None) -> None:
        self.accounts, self.cap, self._store = accounts, cap, store
        self.prices = {lane: account.price() for lane, account in accounts.items()}
        self._spent = dict.fromkeys(accounts, 0.0)
        self._total, self._held, self._holders = 0.0, 0.0, 0
        self._change = Condition()
        self._unaffordable: list[float] = []
        self.refusals: Counter[str] = Counter()
        """By lane, how often a request was left unasked."""

    def count_stored(self, store: Store) -> None:
        for lane in filter(self.is_paid, self.accounts):
            self._spent[lane] = cost_of(store, lane, self.accounts[lane]).dollars or 0.0
        self._total = sum(self._spent.values())

    def is_paid(self, lane: str) -> bool:
        return bool((price := self.prices[lane]) and price.source != FREE)

    def check_priced(self, lanes: Iterable[str]) -> None:
        for lane in (lane for lane in lanes if self.cap is not None and not self.prices[lane]):
            name = self.accounts[lane].name.removeprefix("reader:")
            raise EvenhandError(
                f"no price is known for {name}, so --max-cost can't be kept. Give its dollars per million "
                f"tokens as --price {name}=IN,OUT (0,0 if it is free)"
            )

    def reserve(self, dollars: float, *, anyway: bool = False) -> bool:
        with self._change:
            if fits := anyway or self._fits(dollars):
                self._held, self._holders = self._held + dollars, self._holders + 1
            return fits

    def release(self, dollars: float) -> None:
        with self._change:
            self._holders -= 1
            self._held = self._held - dollars if self._holders else 0.0
            self._change.notify_all()

    def spend(self, lane: str, usage: Usage, *, stored: bool) -> float:
        if not (usage.input or usage.output):
            return 0.0
        dollars = price.dollars(usage) if (price := self.prices[lane]) else 0.0
        with self._change:
            self._total += dollars
            self._spent[lane] += dollars
            if not stored:
                self.accounts[lane] = self.accounts[lane].with_unstored(usage)
                self._save()
        return dollars

    def discard(self, lane: str, usage: Usage) -> None:
        """Keep in the accounts what was spent on a reply that the run doesn't store after all."""
        with self._change:
            if self.accounts[lane].billed:
                self.accounts[lane] = self.accounts[lane].with_unstored(usage)
                self._save()

    def overran(self, lane: str, dollars: float) -> None:
        """A reply cost this much more than would now be set aside for it."""
        if dollars > 0:
            with self._change:
                self.accounts[lane] = replace(
                    self.accounts[lane], overrun=self.accounts[lane].overrun + dollars
                )
                self._save()

    def wait_for(self, lane: str, dollars: float, stop: Event) -> bool:
        """Until other models' requests have landed and left that much. False if they never will."""
        with self._change:
            while not (self._fits(dollars) or stop.is_set()):
                if self.cap is not None and self._total + dollars > self.cap:
                    self._unaffordable.append(dollars)
                    self.refusals[lane] += 1
                    return False
                self._change.wait(0.1)  # `stop` can only be polled.
        return not stop.is_set()

    def stopped(self) -> str:
        """Why requests were left unasked, if any were."""
        if not self._unaffordable:
            return ""
        return (
            f"--max-cost {self.cap:g} stopped the run with {money(self._total)} spent: the next request "
            f"could cost up to {money(min(self._unaffordable))}"
        )

    def shown(self, lane: str) -> str:
        """For the progress line."""
        if lane not in self.accounts:
            return ""
        if self.is_paid(lane):
            return money(self._spent[lane])
        return "cost unknown" * (self.accounts[lane].remote and not self.prices[lane])

    def _fits(self, dollars: float) -> bool:
        return self.cap is None or self._total + self._held + dollars <= self.cap

    def _save(self) -> None:
        if self._store:
            save_accounts(self._store, self.accounts)
