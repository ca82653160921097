"""Build Messages bodies, in the form that this model has been found to take."""

import json
import re
from dataclasses import dataclass, replace
from functools import lru_cache

from evenhand.errors import EvenhandError
from evenhand.models.anthropic.responses import read_message
from evenhand.models.hosted.faults import Fault
from evenhand.models.hosted.wire import (
    THINKING_ROOM,
    UNSUPPORTED,
    Body,
    Completion,
    Response,
    cacheable,
    less_room,
    refused_note,
    room_note,
)
from evenhand.models.protocol import Choose, Generate


@dataclass(frozen=True, slots=True)
class MessagesDialect:
    """The API has no seed and no `n`. Newer models refuse a prefilled answer, so none is sent."""

    refused: frozenset[str] = frozenset()
    room: int | None = None
    """Tokens added to the cap for thoughts. None until a reply shows the need."""
    most_choices: int = 1
    effort: str | None = None
    """The user's reasoning effort. It is never left out, since the default may cost far more."""

    @property
    def path(self) -> str:
        return "/v1/messages"

    def with_room(self) -> "MessagesDialect":
        return replace(self, room=THINKING_ROOM) if self.room is None else self

    def body(self, model: str, request: Generate | Choose, choices: int = 1) -> Body:
        if isinstance(request, Choose):
            raise EvenhandError(f"anthropic/{model} gives text only, not probabilities: use --mode sampled")
        body: Body = {"model": model, "max_tokens": request.max_tokens + (self.room or 0)}
        if system := "\n\n".join(message.content for message in request.messages if message.role == "system"):
            # Writing to the cache costs more than plain input, so only what will be read again is marked.
            marked = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
            body["system"] = marked if cacheable(request.messages) else system
        body["messages"] = [
            {"role": message.role, "content": message.content}
            for message in request.messages
            if message.role != "system"
        ]
        body |= {name: value for name, value in _settings(request).items() if name not in self.refused}
        if self.effort == "none":
            body["thinking"] = {"type": "disabled"}
        elif self.effort:
            output = body.get("output_config")
            body["output_config"] = (output if isinstance(output, dict) else {}) | {"effort": self.effort}
        return body

    def notes(self, request: Generate | Choose, choices: int = 1) -> tuple[str, ...]:
        notes = [refused_note(name) for name in _settings(request) if name in self.refused]
        return (*notes, room_note(self.room)) if self.room else tuple(notes)

    def read(self, response: Response, request: Generate | Choose) -> Completion | Fault:
        return read_message(response)

    def after(self, fault: Fault, body: Body) -> "MessagesDialect":
        # A temperature that is out of range is the user's to correct, not ours to drop.
        unsupported = UNSUPPORTED.search(fault.cause) or "thinking" in fault.cause
        if "temperature" in body and "temperature" in fault.cause and unsupported:
            return replace(self, refused=self.refused | {"temperature"})
        if "output_config" in body and re.search(r"output.(?:config|format)|structured output", fault.cause):
            return replace(self, refused=self.refused | {"output_config"})
        if self.room and "max_tokens" in fault.cause:
            return replace(self, room=less_room(self.room))
        return self

    def having_seen(self, completion: Completion, choices: int) -> "MessagesDialect":
        return self.with_room() if completion.needs_room else self


def _settings(request: Generate | Choose) -> Body:
    """No `top_p`: models refuse it beside a temperature."""
    if isinstance(request, Choose):
        return {}
    settings: Body = {"temperature": request.temperature}
    if request.schema:
        settings["output_config"] = {"format": {"type": "json_schema", "schema": _schema(request.schema)}}
    return settings


@lru_cache(16)
def _schema(text: str) -> object:
    """Without numeric bounds, which the API refuses. Whoever reads the reply checks them."""
    from anthropic import transform_schema

    return transform_schema(json.loads(text))
