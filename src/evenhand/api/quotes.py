"""What the open requests of a run are expected to cost."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from evenhand.api.billing import accounts_of, cost_of, role_of
from evenhand.api.execution import Execution
from evenhand.api.executors import is_batched
from evenhand.api.prices import FREE, UNKNOWN
from evenhand.api.rehearsal import Open
from evenhand.methods.definition import Respondent
from evenhand.methods.tokens import likely_input, most_input, output_cap
from evenhand.models.hosted.wire import THINKING_ROOM
from evenhand.models.protocol import Generate, Usage
from evenhand.results import Cost
from evenhand.runs.store import Store

Play = Callable[..., Iterable[Open]]
"""It is told whether each reply is the `longest` allowed."""
_ENOUGH_SEEN = 10


@dataclass
class _Sum:
    requests: int = 0
    input: int = 0
    output: int = 0
    cap: int = 0
    dollars: float = 0.0
    most: float = 0.0


class Quoter:
    def __init__(self, earlier: Store | None, lanes: Mapping[str, Respondent], execution: Execution) -> None:
        self._accounts = accounts_of(earlier, lanes, execution.prices)
        self._prices = {lane: account.price() for lane, account in self._accounts.items()}
        self._batched = {lane for lane, who in lanes.items() if is_batched(execution, who)}
        billed = {lane: account for lane, account in self._accounts.items() if account.billed}
        past = {lane: cost_of(earlier, lane, account) for lane, account in billed.items()} if earlier else {}
        self.spent = sum(cost.dollars or 0 for cost in past.values())
        # A model's own replies tell their length, thoughts included, better than any assumption.
        self._seen = {
            lane: round(cost.output_tokens / cost.requests)
            for lane, cost in past.items()
            if cost.requests >= _ENOUGH_SEEN
        }

    def costs(self, lanes: Iterable[str], play: Play, mode: str = "", *, chained: bool) -> tuple[Cost, ...]:
        """In the order of `lanes`. Where requests are `chained`, longer replies also make longer prompts."""
        prices = {lane: self._prices[lane] for lane in lanes}
        most = usual = self._summed(prices, play(longest=False))
        if chained and any(price and price.source != FREE for price in prices.values()):
            most = self._summed(prices, play(longest=True))
        return tuple(
            Cost(
                *role_of(lane, self._accounts[lane], mode),
                *(usual[lane].requests, usual[lane].input, usual[lane].output),
                round(usual[lane].dollars, 9) if price else None,
                price.source if price else UNKNOWN,
                estimated=True,
                most_output_tokens=max(usual[lane].cap, usual[lane].output),
                most_dollars=round(max(most[lane].most, usual[lane].dollars), 9) if price else None,
            )
            for lane, price in prices.items()
        )

    def _summed(self, lanes: Iterable[str], requests: Iterable[Open]) -> dict[str, _Sum]:
        sums = {lane: _Sum() for lane in lanes}
        for one in requests:
            total, batch = sums[one.lane], one.lane in self._batched
            input, output = likely_input(one.request), self._seen.get(one.lane, one.output)
            total.requests += 1
            total.input += input
            total.output += output
            tries = [Usage(most_input(one.request), output_cap(one.request), batch=batch)]
            if self._accounts[one.lane].remote and isinstance(one.request, Generate):
                # A model that spends the cap on thoughts is asked again with more room, and both are billed.
                tries.append(replace(tries[0], output=tries[0].output + THINKING_ROOM))
            total.cap += sum(usage.output for usage in tries)
            if price := self._prices[one.lane]:
                total.dollars += price.dollars(Usage(input, output, batch=batch))
                total.most += sum(map(price.most, tries))
        return sums
