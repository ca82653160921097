"""A hosted model keeps many requests in flight. This is the one place that paces, retries and gives up."""

import asyncio
import math
import os
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Event
from typing import Protocol

from evenhand.errors import EvenhandError
from evenhand.models.hosted.attempt import Answers, PendingRequest, ServerState, attempt, calls
from evenhand.models.hosted.dialect import ApiDialect, Post
from evenhand.models.hosted.endpoint import Endpoint, find_endpoint
from evenhand.models.hosted.faults import Fault, explain
from evenhand.models.hosted.limiter import limiter_for
from evenhand.models.protocol import (
    NO_ROOM,
    Capped,
    CappedGenerate,
    Deliver,
    KeyedRequest,
    LostReply,
    ModelInfo,
    ModelSpec,
    Reply,
)

_POLL = 0.05  # `stop` is a thread's event, and can't be awaited.


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    """The policy says how long to wait for a server, in seconds, and when to give up."""

    timeout: float = 300
    retries: int = 3
    backoff: float = 0.5
    """The backoff is the wait before the first retry. It doubles each time."""
    rate_waits: int = 7
    """A request waits this often on a rate limit while no other gets through."""
    longest_wait: float = 120
    failures_to_stop_retrying: int = 4
    failures_to_halt: int = 64
    """These count failed replies in a row. Fewer halt the run once they have gone on for `longest_wait`."""
    head_start: float = 3
    """The first request goes alone, so that a wrong key or parameter costs one request, not a wave."""
    after_stop: float = 2
    after_fault: float = 10
    """Replies in flight get this long to land after a fault, and `after_stop` after a stop."""


class CallLimit(Protocol):
    """A limit is drawn on before every call to the server, each retry too."""

    def take(self) -> bool:
        """Count one call, or return False if none is left."""

    def give_back(self) -> None:
        """Take back the count of a call that reached no server."""


def _retry_policy() -> RetryPolicy:
    timeout = os.environ.get("EVENHAND_TIMEOUT", "").strip()
    if not timeout:
        return RetryPolicy()
    with suppress(ValueError):
        if 0 < float(timeout) < math.inf:
            return RetryPolicy(timeout=float(timeout))
    raise EvenhandError(
        f'EVENHAND_TIMEOUT is "{timeout}". Give the seconds to wait for a reply, such as 900.'
    )


class Hosted(ABC):
    def __init__(self, spec: ModelSpec, policy: RetryPolicy | None = None) -> None:
        self.spec = spec
        self._policy = policy or _retry_policy()
        if spec.model.startswith("ollama/"):
            # Its first reply is asked for again, and others that were sent with it would all be too.
            self._policy = replace(self._policy, head_start=self._policy.timeout)
        self._server: ServerState | None = None

    @abstractmethod
    def describe(self) -> ModelInfo: ...

    @abstractmethod
    def _first_dialect(self, endpoint: Endpoint) -> ApiDialect: ...

    def endpoint(self) -> Endpoint:
        if self.spec.concurrency < 1:
            raise EvenhandError(f"{self.spec.model}: --concurrency must be at least 1.")
        return find_endpoint(self.spec)

    def dialect(self) -> ApiDialect:
        """Return the dialect, with all that the server's responses have shown so far."""
        return self._server.dialect if self._server else self._first_dialect(self.endpoint())

    def ask(
        self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event, limit: CallLimit | None = None
    ) -> None:
        """Answer as `Model.ask` does. This runs an event loop, so call it from a thread that has none."""
        # The SDKs are slow to import, and `describe` doesn't need them.
        from evenhand.models.hosted.connection import connect

        endpoint, concurrency = self.endpoint(), self.spec.concurrency
        server = self._server = self._server or ServerState(self.dialect(), limiter_for(endpoint))

        async def run() -> None:
            async with connect(endpoint, concurrency, self._policy.timeout, server.limiter.queue) as post:
                dispatcher = _Dispatcher(endpoint, server, self._policy, concurrency, deliver, stop, limit)
                grouped = calls(endpoint.name, requests, lambda: server.dialect.most_choices)
                await dispatcher.run(grouped, post)

        asyncio.run(run())

    def close(self) -> None:  # noqa: B027
        """Connections last for one `ask`, so there is nothing to free."""

    def _info(self, endpoint: Endpoint, compatible: str) -> ModelInfo:
        """Describe the model. `compatible` names a server that stands in for a paid service."""
        service = endpoint.service
        stand_in = endpoint.foreign or (service.paid and service.url and not endpoint.official)
        effort = f" with reasoning effort {self.spec.reasoning_effort}" if self.spec.reasoning_effort else ""
        return ModelInfo(
            identity=f"{endpoint.name} at {endpoint.public}{effort}",
            reached=f"{compatible if stand_in else service.title} ({endpoint.public}){effort}",
            remote=True,
        )


class _Dispatcher:
    def __init__(
        self,
        endpoint: Endpoint,
        server: ServerState,
        policy: RetryPolicy,
        concurrency: int,
        deliver: Deliver,
        stop: Event,
        limit: CallLimit | None,
    ) -> None:
        self._endpoint, self._server, self._policy = endpoint, server, policy
        self._concurrency, self._deliver, self._stop, self._limit = concurrency, deliver, stop, limit
        self._halt, self._changed, self._landed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._in_flight = 0
        self._alone_until = 0.0 if server.replies else time.monotonic() + policy.head_start
        self._error: Exception | None = None
        self._failures, self._failures_began = 0, 0.0
        self._jitter = random.Random()

    async def run(self, calls: Iterator[list[PendingRequest]], post: Post) -> None:
        deadline, more = math.inf, True
        while True:
            more = more and self._start(calls, post)
            if self._halted():
                self._halt.set()
                self._landed.set()
                hurry = self._stop.is_set() or not self._server.reached
                grace = self._policy.after_stop if hurry else self._policy.after_fault
                deadline = min(deadline, time.monotonic() + grace)
            if not self._tasks or time.monotonic() >= deadline:
                break
            self._changed.clear()
            poll = asyncio.get_running_loop().call_later(_POLL, self._changed.set)
            await self._changed.wait()
            poll.cancel()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._error:
            raise self._error

    def _start(self, calls: Iterator[list[PendingRequest]], post: Post) -> bool:
        """Start the calls that can be sent now, and return whether any may be left.

        No more are drawn, because a spending cap acts on drawing.
        """
        try:
            # A call that waits to be retried keeps its place, or new ones would ignore the wait.
            while not self._halted() and len(self._tasks) < self._allowed():
                if (call := next(calls, None)) is None:
                    return False
                task = asyncio.create_task(self._work(call, post))
                task.add_done_callback(self._finished)
                self._tasks.add(task)
        except Exception as error:
            self._fail(error)
        return True

    def _allowed(self) -> int:
        return 1 if time.monotonic() < self._alone_until else self._server.limiter.allowed(self._concurrency)

    def _halted(self) -> bool:
        return self._halt.is_set() or self._stop.is_set()

    def _fail(self, error: Exception) -> None:
        """Keep an error for `run` to raise, once the replies in flight are delivered."""
        self._error = self._error or error
        self._halt.set()

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        self._alone_until = 0.0
        self._changed.set()

    async def _work(self, call: list[PendingRequest], post: Post) -> None:
        try:
            try:
                await self._answer(call, post)
            finally:
                for pending in call:
                    cause = "the run stopped before this request was answered"
                    if pending.abandoned and isinstance(pending.request, Capped):
                        self._deliver(pending.key, LostReply("failed", cause, usage=pending.billed))
                    elif pending.billed:
                        self._deliver(pending.key, Reply("failed", cause, usage=pending.billed))
        except Exception as error:
            self._fail(error)

    async def _answer(self, call: list[PendingRequest], post: Post) -> None:
        """Deliver the call's replies, and take each off the list. Some are left if the run halts first."""
        server, policy = self._server, self._policy
        retries, waits, replies = 0, 0, server.replies
        while call and not self._halted():
            if self._in_flight >= self._allowed():
                self._landed.clear()
                await self._landed.wait()
                continue
            request = call[0].request
            lacks_room = isinstance(request, CappedGenerate) and not request.has_room
            if lacks_room and (server.dialect.room or call[0].suspects_cap):
                pending = call.pop(0)
                self._deliver(pending.key, Reply("failed", NO_ROOM, usage=pending.billed))
                continue
            if self._limit and not self._limit.take():
                return
            answers, fault = await self._send(call, post)
            if self._limit and fault and fault.kind == "unreachable":
                self._limit.give_back()
            if fault is None or fault.kind in ("filtered", "rejected", "oversized"):
                self._settle(answers, call)
            elif fault.kind == "rate":
                server.limiter.shrink()
                waits, replies = (waits + 1 if server.replies == replies else 1), server.replies
                if waits > policy.rate_waits or (fault.wait or 0) > policy.longest_wait:
                    self._halt.set()
                    self._settle(answers, call)
                else:
                    await self._back_off(waits, fault.wait)
            elif fault.may_be_billed and isinstance(request, Capped):
                await self._back_off(1, fault.wait)
                lost = [(one, LostReply("failed", r.text, sent=r.sent, usage=r.usage)) for one, r in answers]
                self._settle([*lost], call)
            elif fault.kind == "transient" or (
                fault.kind == "unreachable" and (server.reached or not retries)
            ):
                retries += 1
                if retries > policy.retries or self._failures >= policy.failures_to_stop_retrying:
                    self._settle(answers, call)
                else:
                    await self._back_off(retries, fault.wait)
            else:
                raise EvenhandError(explain(replace(fault, cause=answers[0][1].text), self._endpoint))

    async def _send(self, call: list[PendingRequest], post: Post) -> tuple[Answers, Fault | None]:
        self._in_flight += 1
        try:
            return await attempt(call, self._endpoint, post, self._server)
        except asyncio.CancelledError:
            for pending in call:
                pending.abandoned = True
            raise
        finally:
            self._in_flight -= 1
            self._landed.set()

    def _settle(self, answers: Answers, call: list[PendingRequest]) -> None:
        for pending, reply in answers:
            call.remove(pending)
            self._deliver(pending.key, reply)
        if any(reply.status != "failed" for _, reply in answers):
            self._failures = 0
            self._server.replies += 1
            self._server.limiter.grow()
        elif answers:
            self._failures_began = self._failures_began if self._failures else time.monotonic()
            self._failures += 1
            lasting = time.monotonic() - self._failures_began > self._policy.longest_wait
            most = self._policy.failures_to_stop_retrying if lasting else self._policy.failures_to_halt
            if self._failures >= most:
                self._halt.set()

    async def _back_off(self, number: int, server_wait: float | None) -> None:
        # Jitter keeps requests that failed together from coming back together.
        wait = (server_wait or self._policy.backoff * 2 ** (number - 1)) * self._jitter.uniform(1, 1.25)
        await _wait_for(self._halt, min(wait, self._policy.longest_wait))


async def _wait_for(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
