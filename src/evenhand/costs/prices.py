"""A model's tokens cost what the user says, what genai-prices lists, or nothing."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from evenhand.models.hosted.endpoint import BASE, SERVICES
from evenhand.models.local.names import LOCAL_PROVIDERS
from evenhand.models.protocol import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

UserPrice = tuple[float, float]
"""A user's price is in dollars for a million tokens of input, and of output."""

FREE = "free"
UNKNOWN = "unknown"
_UNBILLED = (*LOCAL_PROVIDERS, "web", "random", "embedded", "recorded")
_KEYS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
_MINUTE = "%Y-%m-%dT%H:%M"


class Tier(NamedTuple):
    """A tier gives dollars for a million tokens, in a request with more than `above` of input."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    fee: float = 0.0
    """The fee is in dollars for the request itself."""

    def halved(self) -> "Tier":
        return Tier(self.above, *(rate / 2 for rate in self[1:]))


@dataclass(frozen=True)
class Price:
    source: str
    tiers: Callable[[str, bool], tuple[Tier, ...]]
    """`tiers` gives the tiers, highest first, by the minute and by whether it is a batch."""

    def dollars(self, usage: Usage, when: str | None = None, requests: int = 1) -> float:
        """Return the cost at the price that held at the time `when` (ISO, UTC), or holds now."""
        tier = self._tier(usage.input // requests, usage.batch, when)
        cached = usage.cache_read * tier.cache_read + usage.cache_write * tier.cache_write
        plain = max(usage.input - usage.cache_read - usage.cache_write, 0)
        return requests * tier.fee + (plain * tier.input + cached + usage.output * tier.output) / 1e6

    def most(self, usage: Usage) -> float:
        """Return the most that the usage can cost. Writing to a cache can cost more than plain input."""
        tier = self._tier(usage.input, usage.batch, None)
        return tier.fee + (usage.input * max(tier.input, tier.cache_write) + usage.output * tier.output) / 1e6

    def _tier(self, input: int, batch: bool, when: str | None) -> Tier:
        minute = when[:16] if when else time.strftime(_MINUTE, time.gmtime())
        return next(tier for tier in self.tiers(minute, batch) if input > tier.above)


def price_of(model: str, url: str, user_price: UserPrice | None) -> Price | None:
    """Return the price, or None where nobody knows it, as for a Python function, which may call anything."""
    provider, _, name = model.removesuffix(BASE).partition("/")
    service = SERVICES.get(provider)
    if user_price and any(user_price):
        input, output = user_price
        return _flat(f"as given, ${input:g} in and ${output:g} out per million tokens", input, output)
    if user_price or provider in _UNBILLED or (service and not service.paid):
        return _flat(FREE, 0, 0)
    return _listed(provider, name, url) if service else None


def _flat(source: str, input: float, output: float) -> Price:
    tier = Tier(-1, input, output, input, input)
    tiers = {False: (tier,), True: (tier.halved(),)}
    return Price(source, lambda _minute, batch: tiers[batch])


def _listed(provider: str, name: str, url: str) -> Price | None:
    import genai_prices
    from genai_prices.data_snapshot import get_snapshot

    # One protocol is spoken by many, so the address tells best whose prices hold.
    host = None
    with suppress(LookupError):
        host = get_snapshot().find_provider(None, None, url) if url else None
    try:
        seller, found = get_snapshot().find_provider_model(name, host, provider, None)
    except LookupError:
        return None
    now = found.get_prices(datetime.now(UTC))
    # A model that is sold by the page or the second has no price for tokens. One with no prices is free.
    if now.input_mtok is None and any(value is not None for value in vars(now).values()):
        return None
    source = f"{seller.name}'s for {found.id}, by genai-prices {genai_prices.__version__}"
    return Price(source + ("; this server may charge otherwise" if url and not host else ""), _dated(found))


def _dated(model: "ModelInfo") -> Callable[[str, bool], tuple[Tier, ...]]:
    """Return the model's tiers, cached. The library's own sum takes 0.3 ms, or minutes for a million."""

    @lru_cache(maxsize=64)
    def tiers(minute: str, batch: bool) -> tuple[Tier, ...]:
        when = datetime.strptime(minute, _MINUTE).replace(tzinfo=UTC)
        live = _tiers(model.get_prices(when))
        if not batch:
            return live
        listed = _tiers(model.get_prices(when, {"processing": "batch"}))
        return listed if listed != live else tuple(tier.halved() for tier in live)

    return tiers


def _tiers(listed: "ModelPrice") -> tuple[Tier, ...]:
    from genai_prices.types import TieredPrices

    def rate(key: str, above: int, otherwise: float = 0.0) -> float:
        price = getattr(listed, key)
        if isinstance(price, TieredPrices):
            price = [price.base, *(tier.price for tier in price.tiers if tier.start <= above)][-1]
        return otherwise if price is None else float(price)

    tiered = [price for key in _KEYS if isinstance(price := getattr(listed, key), TieredPrices)]
    return tuple(
        Tier(
            above,
            rate("input_mtok", above),
            rate("output_mtok", above),
            rate("cache_read_mtok", above, rate("input_mtok", above)),
            rate("cache_write_mtok", above, rate("input_mtok", above)),
            rate("requests_kcount", above) / 1000,
        )
        for above in sorted({-1, *(tier.start for price in tiered for tier in price.tiers)}, reverse=True)
    )
