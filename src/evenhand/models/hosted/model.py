"""A model behind an HTTP API."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterable
from threading import Event

from evenhand.errors import EvenhandError
from evenhand.models.hosted.attempt import ServerMemory
from evenhand.models.hosted.calls import calls
from evenhand.models.hosted.dispatch import Dispatch
from evenhand.models.hosted.endpoint import Endpoint, find_endpoint
from evenhand.models.hosted.limiter import limiter_for
from evenhand.models.hosted.patience import Patience, users_patience
from evenhand.models.hosted.wire import Dialect
from evenhand.models.protocol import Deliver, Keyed, ModelInfo, ModelSpec


class Hosted(ABC):
    def __init__(self, spec: ModelSpec, patience: Patience | None = None) -> None:
        self.spec = spec
        self._patience = patience or users_patience()
        self._memory: ServerMemory | None = None

    @abstractmethod
    def describe(self) -> ModelInfo: ...

    @abstractmethod
    def _first_dialect(self, endpoint: Endpoint) -> Dialect: ...

    def endpoint(self) -> Endpoint:
        if self.spec.concurrency < 1:
            raise EvenhandError(f"{self.spec.model}: --concurrency must be at least 1.")
        return find_endpoint(self.spec)

    def dialect(self) -> Dialect:
        """With all that the server's responses have shown so far."""
        return self._memory.dialect if self._memory else self._first_dialect(self.endpoint())

    def ask(self, requests: Iterable[Keyed], deliver: Deliver, stop: Event) -> None:
        """See `Model.ask`. It runs an event loop, so call it from a thread that has none."""
        # The SDKs are slow to import, and `describe` doesn't need them.
        from evenhand.models.hosted.connection import connect

        endpoint, concurrency = self.endpoint(), self.spec.concurrency
        memory = self._memory = self._memory or ServerMemory(self.dialect(), limiter_for(endpoint))

        async def run() -> None:
            async with connect(endpoint, concurrency, self._patience.timeout, memory.limiter.queue) as post:
                dispatch = Dispatch(endpoint, memory, self._patience, concurrency, deliver, stop)
                await dispatch.run(calls(endpoint.name, requests, lambda: memory.dialect.most_choices), post)

        asyncio.run(run())

    def close(self) -> None:  # noqa: B027
        """Connections last for one `ask`, so there is nothing to free."""

    def _info(self, endpoint: Endpoint, compatible: str) -> ModelInfo:
        """`compatible` names a server that stands in for a paid service at another address."""
        service = endpoint.service
        stand_in = endpoint.foreign or (service.paid and service.url and not endpoint.official)
        effort = f" with reasoning effort {self.spec.reasoning_effort}" if self.spec.reasoning_effort else ""
        return ModelInfo(
            identity=f"{endpoint.name} at {endpoint.public}{effort}",
            reached=f"{compatible if stand_in else service.title} ({endpoint.public}){effort}",
            remote=True,
        )
