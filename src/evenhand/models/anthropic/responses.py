"""Turn a Messages response into a reply, or into a fault."""

from typing import Any, Literal

from evenhand.models.hosted.faults import Fault
from evenhand.models.hosted.usage import tokens_at
from evenhand.models.hosted.wire import Completion, Response, guarded
from evenhand.models.protocol import Reply, Usage

_STATUS: dict[str, Literal["ok", "truncated", "refused"]] = {
    "end_turn": "ok",
    "stop_sequence": "ok",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
}


def read_message(response: Response) -> Completion | Fault:
    usage = _usage(response.document)
    return guarded(response, usage, lambda document: _completion(document, usage))


def _completion(document: Any, usage: Usage | None) -> Completion | Fault:
    reason, blocks = document["stop_reason"], document["content"]
    if reason not in _STATUS:  # Such as schema_enforcement_failed, whose text is to be discarded.
        return Fault("transient", f'the server broke off the reply (stop_reason "{reason}")')
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    thought = any(block["type"] in ("thinking", "redacted_thinking") for block in blocks)
    thought |= tokens_at(document, "usage", "output_tokens_details", "thinking_tokens") > 0
    reply = Reply(_STATUS[reason], text, version=str(document.get("model") or ""))
    return Completion(
        (reply,), usage, needs_room=reason == "max_tokens" and (thought or not text), thought=thought
    )


def _usage(document: object) -> Usage | None:
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    fresh, output, read, written = counts = [tokens_at(document, "usage", name) for name in names]
    # Unlike OpenAI's count of the input, Anthropic's leaves out what is cached.
    return Usage(fresh + read + written, output, read, written) if any(counts) else None
