"""Group requests into calls, send a call once, and learn from the response what form the server takes."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from evenhand.errors import EvenhandError
from evenhand.models.hosted.dialect import (
    THINKING_ROOM,
    ApiDialect,
    Body,
    Post,
    added,
    as_replies,
    room_note,
    shares,
)
from evenhand.models.hosted.endpoint import Endpoint
from evenhand.models.hosted.faults import Fault
from evenhand.models.hosted.limiter import Limiter
from evenhand.models.protocol import Choose, Classify, Generate, KeyedRequest, Reply, Request, Score, Usage
from evenhand.models.secrets import scrub

WINDOW = 2048
_ROOM_TRIED = (
    f"After two server errors, a request got {THINKING_ROOM:,} more tokens in case thoughts had used its cap."
)


@dataclass(slots=True, eq=False)
class PendingRequest:
    key: str
    request: Generate | Choose
    billed: Usage | None = None
    """This is the usage of all attempts so far."""
    rejections: list[tuple[Fault, Body]] = field(default_factory=list)
    alone: bool = False
    """If set, the request is to have a call of its own."""
    abandoned: bool = False
    """If set, the run stopped while the server was working on the request."""
    server_errors: int = 0
    """This counts how often the request has met HTTP 500."""

    @property
    def suspects_cap(self) -> bool:
        """Return whether the next try gets room for thoughts, whose lack some gateways report as a 500.

        One 500 may be chance, and a larger cap would change the request for nothing.
        """
        return self.server_errors == 2 and isinstance(self.request, Generate)


Answers = list[tuple[PendingRequest, Reply]]


@dataclass(slots=True)
class ServerState:
    """The state is what one `ask` learns about the server and the next one uses."""

    dialect: ApiDialect
    limiter: Limiter
    reached: bool = False
    replies: int = 0


def rounds_together(requests: Iterable[KeyedRequest]) -> Iterator[KeyedRequest]:
    """Make neighbours of one prompt's rounds, which plans put a whole test apart.

    It draws far ahead, so it comes before a spending cap, which sets money aside for all that is drawn.
    """
    source = iter(requests)
    while window := list(islice(source, WINDOW)):
        prompts: dict[Request, list[KeyedRequest]] = {}
        for key, request in window:
            prompts.setdefault(unseeded(request), []).append((key, request))
        for rounds in prompts.values():
            yield from rounds


def calls(
    name: str, requests: Iterable[KeyedRequest], most: Callable[[], int]
) -> Iterator[list[PendingRequest]]:
    """Yield up to `most()` neighbours that differ only in their seed. At most one request is drawn ahead."""
    call: list[PendingRequest] = []
    for key, request in requests:
        if isinstance(request, Classify):
            raise EvenhandError(
                f"{name} is a chat model and can't classify. Use an hf/ entailment model for this."
            )
        assert not isinstance(request, Score), "only local models are asked for likelihoods"
        if call and unseeded(call[0].request) != unseeded(request):
            yield call
            call = []
        call.append(PendingRequest(key, request))
        if len(call) >= most() or not (isinstance(request, Generate) and request.temperature > 0):
            yield call
            call = []
    if call:
        yield call


def unseeded(request: Request) -> Request:
    """Return what the rounds of one prompt have in common."""
    return replace(request, seed=0) if isinstance(request, Generate) else request


async def attempt(
    call: list[PendingRequest], endpoint: Endpoint, post: Post, server: ServerState
) -> tuple[Answers, Fault | None]:
    """Send the requests in one call, and return their answers and the call's fault, if any.

    A request without an answer is to be sent again at once: no choice came for it, or the form changed.
    """
    model, request, rejections = endpoint.model, call[0].request, call[0].rejections
    wanted = 1 if call[0].alone else len(call)

    def adapted() -> ApiDialect:
        """Return the request's dialect. Others may have changed the server's since it was rejected."""
        dialect = server.dialect
        for fault, rejected in rejections:
            if dialect.body(model, request, wanted) == rejected:
                dialect = dialect.after(fault, rejected)
        return dialect

    dialect = usual = adapted()
    if call[0].suspects_cap:
        dialect = usual.with_room()
    on_trial = dialect is not usual
    count = min(wanted, dialect.most_choices)
    body = dialect.body(model, request, count)
    sent = json.dumps(body, ensure_ascii=False).encode(errors="backslashreplace")
    response = await post(dialect.path, sent)
    server.reached |= not isinstance(response, Fault)
    result = response if isinstance(response, Fault) else dialect.read(response, request)
    call[0].server_errors += on_trial or (isinstance(result, Fault) and result.status == 500)
    if isinstance(result, Fault):
        if on_trial and result.kind == "rejected":
            return [], None
        if result.kind in ("model", "address", "form"):
            # Where another API was tried for want of chat, the first error is the one that tells why.
            result = next((fault for fault, _ in rejections if fault.kind == "form"), result)

    replies = as_replies(result, endpoint.secrets)
    replies = replies * count if isinstance(result, Fault) else replies[:count]
    answers = list(zip(call, replies, strict=False))
    for pending, share in zip(call, shares(result.usage, len(answers)), strict=False):
        pending.billed = added(pending.billed, share)

    if not isinstance(result, Fault):
        # A change holds for others only once it has worked. One bad prompt mustn't alter all the rest.
        now = adapted().having_seen(result, count)
        server.dialect = now = now.with_room() if on_trial and result.thought else now
        if now is not dialect and now.body(model, request) != dialect.body(model, request):
            if result.server:
                answers = []
            elif result.needs_room:
                # Replies that fitted are kept. They favour short thoughts, but only these few are redrawn.
                answers = [(pending, reply) for pending, reply in answers if reply.status != "truncated"]
    elif result.kind in ("rejected", "form"):
        rejections.append((result, body))
        if adapted().body(model, request, wanted) != body:
            return [], None
    elif result.kind in ("filtered", "oversized") and count > 1:
        # One choice may have caused it, and mustn't count against the other rounds.
        for pending in call:
            pending.alone = True
        return [], None

    record, notes = scrub(sent.decode(), endpoint.secrets, prose=True), dialect.notes(request, count)
    if on_trial and not server.dialect.room:
        notes = tuple(_ROOM_TRIED if note == room_note(THINKING_ROOM) else note for note in notes)
    return [
        (pending, replace(reply, sent=record, notes=notes, usage=pending.billed))
        for pending, reply in answers
    ], result if isinstance(result, Fault) else None
