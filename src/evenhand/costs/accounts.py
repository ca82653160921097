"""A run's accounts say who charges what, and count the tokens and dollars of its stored replies."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from evenhand.costs.prices import UNKNOWN, Price, UserPrice, price_of
from evenhand.costs.tokens import ESTIMATED, estimated_usage
from evenhand.errors import EvenhandError
from evenhand.models.hosted.dialect import added
from evenhand.models.protocol import Reply, Usage
from evenhand.results import Cost
from evenhand.runs.participants import Respondent, is_reader
from evenhand.runs.store import FILE, Store

UNNAMED = ""
"""This key marks the user's price that names no model."""
_URL = re.compile(r"https?://\S+")


@dataclass(frozen=True)
class Account:
    name: str
    model: str
    url: str = ""
    remote: bool = False
    given: UserPrice | None = None
    unstored: tuple[tuple[int, Usage], ...] = ()
    """`unstored` counts billed requests that left no reply, live and in batches: probes, checks, failures."""
    overrun: float = 0.0
    """`overrun` is the most that a reply has cost beyond its worst case, as where a cap was ignored."""
    lost: float = 0.0
    """`lost` is the most that replies which never arrived can have cost. It counts against a cap."""

    def price(self) -> Price | None:
        return price_of(self.model, self.url, self.given)

    @property
    def billed(self) -> bool:
        return self.remote or self.given is not None

    def with_unstored(self, usage: Usage) -> "Account":
        sums = {earlier.batch: (count, earlier) for count, earlier in self.unstored}
        count, earlier = sums.get(usage.batch, (0, None))
        sums[usage.batch] = count + 1, replace(added(earlier, usage) or usage, batch=usage.batch)
        return replace(self, unstored=tuple(sums.values()))


Accounts = dict[str, Account]
"""Accounts are keyed by participant. One that the run no longer asks stays, for what it has cost."""
_ACCOUNTS = TypeAdapter(Accounts)


def accounts_of(
    store: Store | None, participants: Mapping[str, Respondent], prices: Mapping[str, UserPrice]
) -> Accounts:
    """Return the stored accounts, with these participants and the user's prices."""
    accounts = load_accounts(store) if store else {}
    for participant, who in participants.items():
        url = who.spec.base_url or "".join(_URL.findall(who.info.identity)[:1])
        account = Account(who.name, who.spec.model, url, who.info.remote)
        old = accounts.get(participant)
        accounts[participant] = replace(old, url=url) if old and old.model == account.model else account
    present = {name: accounts[name] for name in participants}
    for participant, user_price in _by_participant(prices, present).items():
        accounts[participant] = replace(accounts[participant], given=user_price)
    return accounts


def _by_participant(prices: Mapping[str, UserPrice], accounts: Accounts) -> dict[str, UserPrice]:
    names = {participant: (account.name, account.model) for participant, account in accounts.items()}
    for name in prices.keys() - {UNNAMED, *(name for both in names.values() for name in both)}:
        known = ", ".join(dict.fromkeys(account.name for account in accounts.values()))
        raise EvenhandError(f'--price names "{name}", which this run doesn\'t ask: it has {known}')
    named = {who: prices[name] for who, both in names.items() for name in both[::-1] if name in prices}
    if UNNAMED not in prices:
        return named
    rest = {who: account for who, account in accounts.items() if who not in named}
    meant = (
        [who for who, account in rest.items() if not account.price()]
        or [who for who, account in rest.items() if not replace(account, given=None).price()]
        or [who for who, account in rest.items() if account.remote]
        or list(rest)
    )
    return named | dict.fromkeys(meant, prices[UNNAMED])


def load_accounts(store: Store) -> Accounts:
    return store.load("accounts", _ACCOUNTS, "prices")


def save_accounts(store: Store, accounts: Accounts) -> None:
    billed = {name: account for name, account in accounts.items() if account.billed}
    if billed or store.get("accounts"):
        store.put("accounts", _ACCOUNTS.dump_json(billed, exclude_defaults=True).decode())


def load_cap(store: Store) -> float | None:
    try:
        return float(cap) if (cap := store.get("max_cost")) else None
    except ValueError:
        raise EvenhandError(f"this run's {FILE} is damaged: its --max-cost can't be read") from None


def save_cap(store: Store, cap: float | None) -> None:
    if cap is not None:
        store.put("max_cost", repr(cap))


def paid_elsewhere(reply: Reply) -> Reply:
    """Return the reply without its usage: one that is copied from another run costs this one nothing."""
    return replace(reply, usage=Usage())


def role_of(participant: str, account: Account, mode: str) -> tuple[str, str]:
    """Return the model's name and its role. `mode` is that of the run's leading method."""
    if participant != account.name:
        return account.name, participant.partition(":")[0]
    if is_reader(participant):
        return participant.removeprefix("reader:"), "reader"
    return participant, mode


def cost_of(store: Store, participant: str, account: Account, mode: str = "") -> Cost:
    price, requests, input, output, dollars, estimated = account.price(), 0, 0, 0, 0.0, False
    for count, usage, when, guessed in _usages(store, participant, account):
        requests, input, output = requests + count, input + usage.input, output + usage.output
        dollars += price.dollars(usage, when, count) if price else 0
        estimated |= guessed
    # Rounded, so that the order of adding leaves no trace.
    paid, source = (round(dollars, 9), price.source) if price else (None, UNKNOWN)
    return Cost(*role_of(participant, account, mode), requests, input, output, paid, source, estimated)


def _usages(
    store: Store, participant: str, account: Account
) -> Iterator[tuple[int, Usage, str | None, bool]]:
    """Yield each usage with its requests, its time and whether it is estimated."""
    yield from ((count, usage, None, False) for count, usage in account.unstored)
    for row in store.rows(participant, even_mixed=True):
        if not (reply := row.reply) or reply.status == "failed":
            continue
        if reply.usage is None:
            if request := row.request():
                yield 1, estimated_usage(request, reply), row.time, True
        elif reply.usage.input or reply.usage.output:
            yield 1, reply.usage, row.time, ESTIMATED in reply.notes
