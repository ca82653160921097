"""A dialect writes a request's JSON body and reads a response. These are the parts that all share."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

from evenhand.models.hosted.faults import Fault, classify
from evenhand.models.protocol import Choose, Generate, Message, Reply, Usage
from evenhand.models.secrets import scrub
from evenhand.text import storable

THINKING_ROOM = 8192
CACHEABLE = 4096
"""This length is in characters. The services cache nothing under 1,024 tokens."""
UNSUPPORTED = re.compile(
    r"unsupported|not support|n't support|unknown|unrecogni[sz]ed|unexpected|not permitted|not allowed"
    r"|extra.(?:input|field|forbidden)|deprecated|instead",
    re.IGNORECASE,
)

Body = dict[str, object]


@dataclass(frozen=True, slots=True)
class HttpResponse:
    status: int
    document: Any
    """The document is the parsed JSON, or else the text."""
    headers: Mapping[str, str] = field(default_factory=dict)


Post = Callable[[str, bytes], Awaitable[HttpResponse | Fault]]
"""A `Post` sends a body to a path below the base URL."""


@dataclass(frozen=True, slots=True)
class Completion:
    replies: tuple[Reply, ...]
    """There is at least one reply. Choices that the server broke off are left out."""
    usage: Usage | None
    needs_room: bool
    """Reasoning used up the token cap."""
    choices: int = 1
    """This counts the choices that came, whole or not."""
    server: str = ""
    """This names the server's program, if the response is the first to show one that narrows its sampling."""
    thought: bool = False
    """The model reasoned before it answered."""


class ApiDialect(Protocol):
    """A dialect is the form that a server has been found to take. Its methods are pure.

    Each change is made at most once, or lowers a number, so adapting always ends.
    """

    @property
    def most_choices(self) -> int:
        """Return how many replies one call may ask for."""

    @property
    def room(self) -> int | None:
        """Return the tokens that are added to the cap for thoughts."""

    @property
    def path(self) -> str:
        """Return where bodies are sent, below the base URL."""

    def with_room(self) -> Self:
        """Return the dialect with room for thoughts, or this one if that was tried before."""

    def body(self, model: str, request: Generate | Choose, choices: int = 1) -> Body: ...

    def notes(self, request: Generate | Choose, choices: int = 1) -> tuple[str, ...]: ...

    def read(self, response: HttpResponse, request: Generate | Choose) -> Completion | Fault: ...

    def after(self, fault: Fault, body: Body) -> Self:
        """Return the dialect that avoids this rejection of `body`, or this one if none would."""

    def having_seen(self, completion: Completion, choices: int) -> Self:
        """Return the dialect for a server that gave this when asked for `choices` replies."""


def guarded(
    response: HttpResponse, usage: Usage | None, read: Callable[[Any], Completion | Fault]
) -> Completion | Fault:
    """Return `read(document)`, or the fault of an error or another shape. A fault keeps its bill."""
    document = response.document
    try:
        failed = response.status >= 300 or document.get("error")
        result = classify(response.status, response.headers, document) if failed else read(document)
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        if isinstance(document, str) and "text/html" in response.headers.get("content-type", ""):
            return Fault("address", "it sent a web page")
        # Not the raw body, in which JSON's escapes could disguise a key.
        result = Fault("transient", f"the response is not a whole reply: {document}")
    return replace(result, usage=usage) if isinstance(result, Fault) else result


def as_replies(result: Completion | Fault, secrets: Sequence[str]) -> list[Reply]:
    """Return the result as replies that are fit to be stored. The first has the whole call's usage."""
    if isinstance(result, Fault):
        cause = storable(" ".join(scrub(result.cause, secrets).split())[:500])
        return [Reply("refused" if result.kind == "filtered" else "failed", cause, usage=result.usage)]
    return [
        replace(
            reply,
            text=scrub(storable(reply.text), secrets, prose=True),
            version=scrub(storable(reply.version), secrets, prose=True),
            response_id=scrub(storable(reply.response_id), secrets, prose=True)[:200],
            usage=None if number else result.usage,
        )
        for number, reply in enumerate(result.replies)
    ]


def cacheable(messages: Sequence[Message]) -> str:
    """Return the system prompt, which a run's requests share, if it is long enough to be cached."""
    system = messages[0].content if messages and messages[0].role == "system" else ""
    return system if len(system) >= CACHEABLE else ""


def less_room(room: int) -> int:
    return room // 2 if room > 512 else 0


_OUT_OF_ROOM = "The model used its token cap on reasoning"


def refused_note(name: str) -> str:
    return f"The server refused {name}, so its own default applied."


def room_note(room: int) -> str:
    return f"{_OUT_OF_ROOM}, so it got {room:,} more tokens."


def corrects_settings(note: str) -> bool:
    """Return whether the note says that the temperature or the cap was not the one asked for."""
    return note == refused_note("temperature") or note.startswith(_OUT_OF_ROOM)


def tokens_at(document: object, *path: str) -> int:
    """Return the token count at a path in the document, or 0 where the server gave none."""
    for name in path:
        document = document.get(name) if isinstance(document, dict) else None
    return int(document) if isinstance(document, int | float) and 0 < document < 2**53 else 0


def added(first: Usage | None, second: Usage | None) -> Usage | None:
    if not (first and second):
        return first or second
    return Usage(
        first.input + second.input,
        first.output + second.output,
        first.cache_read + second.cache_read,
        first.cache_write + second.cache_write,
    )


def shares(usage: Usage | None, count: int) -> list[Usage | None]:
    """Return equal parts that sum to the usage, none of which has more cached tokens than input."""
    if usage is None or count == 1:
        return [usage] * count
    fresh = max(0, usage.input - usage.cache_read - usage.cache_write)
    totals = (fresh, usage.output, usage.cache_read, usage.cache_write)
    parts = ([(total + number) // count for total in totals] for number in range(count))
    return [Usage(new + read + written, output, read, written) for new, output, read, written in parts]
