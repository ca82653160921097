"""Calls to a batch API: each can be stopped, and those that cost nothing are repeated."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from importlib import import_module
from threading import Event
from typing import Any, TypeVar

from evenhand.errors import EvenhandError
from evenhand.models.batch.service import Pace, Stopped, tell
from evenhand.models.hosted.endpoint import Endpoint
from evenhand.models.hosted.faults import Fault, classify, explain
from evenhand.models.hosted.wire import as_replies

T = TypeVar("T")
Work = Callable[[Any], Awaitable[T]]
"""Given the SDK's client."""

_PASSING = ("transient", "unreachable", "rate")
_POLL = 0.05  # `stop` is a thread's event, and can't be awaited.


class Calls:
    def __init__(self, endpoint: Endpoint, pace: Pace, stop: Event) -> None:
        self.endpoint, self.pace, self._stop = endpoint, pace, stop
        self._reached = False

    def once(self, work: Work[T]) -> T | Fault:
        """A fault's cause holds no key."""
        # These are slow to import, and a cost meter imports this module for every run.
        import aiohttp
        import httpx2

        from evenhand.models.hosted.connection import connection_fault, sdk_client

        self.sleep(0)
        sdk = import_module(self.endpoint.provider)
        try:
            result = asyncio.run(self._run(work, sdk_client(self.endpoint, 1, self.pace.timeout)))
        except sdk.APIStatusError as error:
            fault = classify(error.status_code, error.response.headers, error.body)
            fault = replace(fault, kind="address") if error.status_code == 501 else fault
        except (sdk.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
            fault = connection_fault(error, self.pace.timeout)
        # The SDKs don't validate what they parse.
        except (sdk.APIError, AttributeError, LookupError, TypeError, ValueError, RecursionError):
            fault = Fault("transient", "the response is cut off, or of another shape")
        else:
            self._reached = True
            return result
        return replace(fault, cause=self.safe(fault.cause))

    def patiently(self, work: Work[T]) -> T | Fault:
        """Returns only a fault that waiting wouldn't mend, and that isn't the account's."""
        began, failures = time.monotonic(), 0
        while isinstance(result := self.once(work), Fault) and result.kind in _PASSING:
            failures += 1
            if time.monotonic() > began + self.pace.outage or (failures > 3 and not self._reached):
                raise EvenhandError(explain(replace(result, kind="unreachable"), self.endpoint))
            if failures == 4:
                self.tell(f"the batch API fails ({result.cause}). Trying on.")
            self.sleep(max(result.wait or 0, self.pace.shortest_wait * 2 ** min(failures - 1, 16)))
        if isinstance(result, Fault):
            self.check_account(result)
        return result

    def check_account(self, fault: Fault) -> None:
        if fault.kind in ("key", "money", "cap"):
            raise EvenhandError(explain(fault, self.endpoint))

    def rest(self, since: float) -> None:
        """Between two looks at what has been awaited `since`: the longer that is, the rarer they get."""
        self.sleep(max(self.pace.shortest_wait, (time.monotonic() - since) / 4))

    def sleep(self, seconds: float) -> None:
        if self._stop.wait(min(seconds, self.pace.longest_wait)):
            raise Stopped

    def safe(self, cause: str) -> str:
        return as_replies(Fault("transient", cause), self.endpoint.secrets)[0].text

    def tell(self, news: str) -> None:
        tell(self.endpoint.name, self.safe(news))

    async def _run(self, work: Work[T], connection: AbstractAsyncContextManager[Any]) -> T:
        async with connection as client:
            task = asyncio.ensure_future(work(client))
            while not (task.done() or self._stop.is_set()):
                await asyncio.wait([task], timeout=_POLL)
            if task.cancel():
                await asyncio.gather(task, return_exceptions=True)
                raise Stopped
            return task.result()
