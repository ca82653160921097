"""A budget meters what a run's models spend, and sets each request's worst case aside under the cap."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from operator import attrgetter
from threading import Condition, Event
from typing import Protocol, runtime_checkable

from evenhand.costs.accounts import Accounts, cost_of, save_accounts
from evenhand.costs.prices import FREE
from evenhand.costs.tokens import estimated_usage, most_input, output_cap
from evenhand.errors import EvenhandError
from evenhand.models.hosted.dialect import THINKING_ROOM
from evenhand.models.protocol import (
    NO_ROOM,
    CappedChoose,
    CappedGenerate,
    Choose,
    Deliver,
    Generate,
    KeyedRequest,
    LostReply,
    Model,
    ModelWrapper,
    Reply,
    Request,
    Usage,
)
from evenhand.results.costs import money
from evenhand.runs.store import Store

_FAILURES = 4
_RETRIES = 3
_WRITING, _CHOOSING = (attrgetter(*(field.name for field in fields(kind))) for kind in (Generate, Choose))


class Budget:
    """One budget serves all of a run's threads. What no reply will show is written to `store` at once."""

    def __init__(self, accounts: Accounts, cap: float | None, store: Store | None = None) -> None:
        self.accounts, self.cap, self._store = accounts, cap, store
        self.prices = {participant: account.price() for participant, account in accounts.items()}
        self._spent = dict.fromkeys(accounts, 0.0)
        self._total, self._reserved, self._reservations = 0.0, 0.0, 0
        self._change = Condition()
        self._unaffordable: list[float] = []
        self.refusals: Counter[str] = Counter()
        """`refusals` counts, by participant, how often a request was left unasked."""

    def count_stored(self, store: Store) -> None:
        for participant in filter(self.is_paid, self.accounts):
            self._spent[participant] = cost_of(store, participant, self.accounts[participant]).dollars or 0.0
        self._total = sum(self._spent.values()) + self._lost()

    def is_paid(self, participant: str) -> bool:
        price = self.prices[participant]
        return bool(price and price.source != FREE)

    def check_priced(self, participants: Iterable[str]) -> None:
        for participant in participants if self.cap is not None else ():
            if self.prices[participant]:
                continue
            name = self.accounts[participant].name.removeprefix("reader:")
            raise EvenhandError(
                f"no price is known for {name}, so --max-cost can't be kept. Give its dollars per million "
                f"tokens as --price {name}=IN,OUT (0,0 if it is free)"
            )

    def reserve(self, dollars: float, *, anyway: bool = False) -> bool:
        with self._change:
            fits = anyway or self._fits(dollars)
            if fits:
                self._reserved, self._reservations = self._reserved + dollars, self._reservations + 1
            return fits

    def release(self, dollars: float) -> None:
        with self._change:
            self._reservations -= 1
            self._reserved = self._reserved - dollars if self._reservations else 0.0
            self._change.notify_all()

    def spend(self, participant: str, usage: Usage, *, stored: bool) -> float:
        if not (usage.input or usage.output):
            return 0.0
        price = self.prices[participant]
        dollars = price.dollars(usage) if price else 0.0
        with self._change:
            self._total += dollars
            self._spent[participant] += dollars
            if not stored:
                self.accounts[participant] = self.accounts[participant].with_unstored(usage)
                self._save()
        return dollars

    def discard(self, participant: str, usage: Usage) -> None:
        """Keep in the accounts what was spent on a reply that the run doesn't store after all."""
        with self._change:
            if self.accounts[participant].billed:
                self.accounts[participant] = self.accounts[participant].with_unstored(usage)
                self._save()

    def overran(self, participant: str, dollars: float) -> None:
        """Note that a reply cost this much more than would now be set aside for it."""
        if dollars > 0:
            with self._change:
                account = self.accounts[participant]
                self.accounts[participant] = replace(account, overrun=account.overrun + dollars)
                self._save()

    def lose(self, participant: str, dollars: float) -> None:
        """Count against the cap what a reply that never arrived may have cost."""
        with self._change:
            account = self.accounts[participant]
            self.accounts[participant] = replace(account, lost=account.lost + dollars)
            self._total += dollars
            self._save()

    def wait_for(self, participant: str, dollars: float, stop: Event) -> bool:
        """Wait until other models' requests have left that much. Return False if they never will."""
        with self._change:
            while not (self._fits(dollars) or stop.is_set()):
                if self.cap is not None and self._total + dollars > self.cap:
                    self._unaffordable.append(dollars)
                    self.refusals[participant] += 1
                    return False
                self._change.wait(0.1)  # `stop` can only be polled.
        return not stop.is_set()

    def stopped(self) -> str:
        """Return why requests were left unasked, if any were."""
        if not self._unaffordable:
            return ""
        spent = f"{money(sum(self._spent.values()))} spent"
        if self._lost():
            spent += f", and up to {money(self._lost())} for replies that never arrived"
        return (
            f"--max-cost {self.cap:g} stopped the run with {spent}: the next request could cost up to "
            f"{money(min(self._unaffordable))}"
        )

    def shown(self, participant: str) -> str:
        """Return the participant's cost so far, for the progress line."""
        if participant not in self.accounts:
            return ""
        if self.is_paid(participant):
            return money(self._spent[participant])
        return "cost unknown" if self.accounts[participant].remote and not self.prices[participant] else ""

    def _lost(self) -> float:
        return sum(account.lost for account in self.accounts.values())

    def _fits(self, dollars: float) -> bool:
        return self.cap is None or self._total + self._reserved + dollars <= self.cap

    def _save(self) -> None:
        if self._store:
            save_accounts(self._store, self.accounts)


@runtime_checkable
class _Batching(Protocol):
    def room(self, request: Request) -> int | None:
        """Return the tokens for thoughts that a batch would give the request, or None if it is asked live."""


def metered(model: Model, participant: str, budget: Budget, bought: Iterable[KeyedRequest] = ()) -> Model:
    """Return the model under the budget. `bought` are open requests that an earlier call put in a batch."""
    if budget.cap is not None and budget.is_paid(participant):
        return _CappedModel(model, participant, budget, bought)
    return _CountedModel(model, participant, budget) if budget.accounts[participant].billed else model


class _CountedModel(ModelWrapper):
    def __init__(self, model: Model, participant: str, budget: Budget) -> None:
        super().__init__(model)
        self._participant, self._budget = participant, budget

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        # Where a server counts no tokens, any recent request will do for the progress line.
        latest: deque[Request] = deque(maxlen=1)

        def drawn() -> Iterator[KeyedRequest]:
            for keyed in requests:
                latest.append(keyed[1])
                yield keyed

        def landed(key: str, reply: Reply) -> None:
            self._spend(latest[0], reply)
            deliver(key, reply)

        self.model.ask(drawn(), landed, stop)

    def _spend(self, request: Request, reply: Reply) -> float:
        usage = reply.usage or estimated_usage(request, reply)
        return self._budget.spend(self._participant, usage, stored=reply.status != "failed")


class _CappedModel(_CountedModel):
    """A capped model is asked only as far as the cap reaches.

    A provider draws requests in its event loop, where waiting for money would hold up the replies that free
    it. So a wave ends at the first request that doesn't fit, and the next begins once that has landed.
    """

    def __init__(
        self, model: Model, participant: str, budget: Budget, bought: Iterable[KeyedRequest]
    ) -> None:
        super().__init__(model, participant, budget)
        self._remote, self._thinks = budget.accounts[participant].remote, False
        self._in_flight: dict[str, tuple[Request, float]] = {}
        self._waiting: deque[KeyedRequest] = deque()
        self._failures, self._losses = 0, Counter[str]()
        # Set aside now, before another model can spend it. Any room that they were given is unknown.
        self._bought = {key: self._worst(request, THINKING_ROOM) for key, request in bought}
        for dollars in self._bought.values():
            budget.reserve(dollars, anyway=True)

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        source, self._failures = iter(requests), 0
        self._waiting.clear()
        while True:
            try:
                self.model.ask(self._wave(source), lambda *landed: self._land(deliver, *landed), stop)
            finally:
                gave_up = bool(self._in_flight) or self._failures >= _FAILURES
                while self._in_flight:
                    self._budget.release(self._in_flight.popitem()[1][1])
                while self._bought:
                    self._budget.release(self._bought.popitem()[1])
            if gave_up or not self._waiting:
                return
            first = self._waiting[0][1]
            if not self._budget.wait_for(self._participant, self._worst(first, self._room(first)), stop):
                return

    def _wave(self, source: Iterator[KeyedRequest]) -> Iterator[KeyedRequest]:
        passed: list[KeyedRequest] = []
        while drawn := self._waiting.popleft() if self._waiting else next(source, None):
            key, request = drawn
            room = self._room(request)
            if key in self._bought:
                self._in_flight[key] = request, self._bought.pop(key)
                yield drawn
            elif self._budget.reserve(worst := self._worst(request, room)):
                self._in_flight[key] = request, worst
                yield key, self._capped(request) if self._remote and room is None else request
            else:
                passed.append(drawn)
                if not self._bought:  # What is paid for is collected whatever the cap.
                    break
        self._waiting.extendleft(reversed(passed))

    def _capped(self, request: Request) -> Request:
        if isinstance(request, Generate):
            return CappedGenerate(*_WRITING(request), has_room=self._thinks)  # type: ignore[misc]
        return CappedChoose(*_CHOOSING(request)) if isinstance(request, Choose) else request

    def _land(self, deliver: Deliver, key: str, reply: Reply) -> None:
        request, reserved = self._in_flight.pop(key)
        try:
            if (dollars := self._spend(request, reply)) > reserved:
                self._budget.overran(self._participant, dollars - self._worst(request, self._room(request)))
            elif isinstance(reply, LostReply):
                self._budget.lose(self._participant, reserved - dollars)
        finally:
            self._budget.release(reserved)
        if isinstance(reply, LostReply):
            self._losses[key] += 1
            if self._losses[key] <= _RETRIES:
                self._waiting.append((key, request))
                return
            reply = Reply("failed", reply.text, sent=reply.sent, usage=reply.usage)
        if (reply.status, reply.text) == ("failed", NO_ROOM):
            self._thinks = True
            self._waiting.append((key, request))
        else:
            self._failures = self._failures + 1 if reply.status == "failed" else 0
            deliver(key, reply)

    def _worst(self, request: Request, batch_room: int | None) -> float:
        price = self._budget.prices[self._participant]
        input, output = most_input(request), output_cap(request)
        assert price, "only paid models are capped"
        if batch_room is not None:
            tries = [Usage(input, output + batch_room, batch=True)]
        elif self._thinks and isinstance(request, Generate):
            # A model that spends the cap on thoughts is asked again with more room, and both are billed.
            tries = [Usage(input, output), Usage(input, output + THINKING_ROOM)]
        else:
            tries = [Usage(input, output)]
        return sum(map(price.most, tries)) + self._budget.accounts[self._participant].overrun

    def _room(self, request: Request) -> int | None:
        """Return a batch's tokens for thoughts, or None unless the request goes into one."""
        return self.model.room(request) if isinstance(self.model, _Batching) else None
