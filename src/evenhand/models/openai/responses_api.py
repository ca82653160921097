"""OpenAI's Responses API, for models that answer nowhere else, as a translation from and to chat's form."""

import re
from typing import Any

from evenhand.models.hosted.usage import tokens_at
from evenhand.models.hosted.wire import Body

CAP = "max_output_tokens"
NOTE = (
    "The model doesn't answer on Chat Completions, so it was asked on the Responses API, which takes no seed."
)
WORTH_TRYING = re.compile(
    r"v1/responses|responses (?:api|endpoint)|not a chat model|chatCompletion operation", re.IGNORECASE
)
"""In an error of Chat Completions. OpenAI says "not a chat model" of base models and of some of these."""

_LEAST_CAP = 16
_KEPT = ("model", "temperature", "top_p", "prompt_cache_key")
_FINISH = {
    "max_output_tokens": "length",
    "reasoning_deadline_exceeded": "length",
    "content_filter": "content_filter",
}


def from_chat_body(chat: dict[str, Any]) -> Body:
    """Return the request in this API's form. Left alone, the service would store the conversation."""
    body: Body = {name: chat[name] for name in _KEPT if name in chat}
    body |= {"input": chat["messages"], CAP: max(chat[CAP], _LEAST_CAP), "store": False}
    if "response_format" in chat:
        body["text"] = {"format": {"type": "json_schema", **chat["response_format"]["json_schema"]}}
    if "reasoning_effort" in chat:
        body["reasoning"] = {"effort": chat["reasoning_effort"]}
    return body | {name: chat[name] for name in ("reasoning", "provider") if name in chat}


def as_chat_completion(document: Any) -> dict[str, object]:
    """Return a response as the chat completion that says the same, less its usage."""
    items = document["output"]
    # Commentary is what the model says on the way to its answer.
    messages = [item for item in items if item["type"] == "message" and item.get("phase") != "commentary"]
    parts = [part for item in messages for part in item["content"]]
    message = {
        "content": "".join(part["text"] for part in parts if part["type"] == "output_text"),
        "refusal": "".join(part["refusal"] for part in parts if part["type"] == "refusal"),
        "reasoning": any(item["type"] == "reasoning" for item in items)
        or tokens_at(document, "usage", "output_tokens_details", "reasoning_tokens"),
    }
    reason = (document.get("incomplete_details") or {}).get("reason", "")
    finish = "stop" if document.get("status", "completed") == "completed" else _FINISH.get(reason, "error")
    return {"model": document.get("model"), "choices": [{"finish_reason": finish, "message": message}]}
