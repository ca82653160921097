"""Put a chat body into the form of Ollama's own API, and its response back into chat's form.

Ollama's OpenAI-compatible API has no way to turn off its top-k of 40 and its repetition penalty, or to keep
it from cutting a long prompt without a word.
"""

from dataclasses import replace
from typing import Any

from evenhand.models.hosted.dialect import Body, HttpResponse

FINGERPRINT = "fp_ollama"
_WHOLE_DISTRIBUTION = {"top_k": 0, "min_p": 0, "typical_p": 1}
_NO_PENALTIES = {"repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
_OPTIONS = {"temperature": "temperature", "top_p": "top_p", "seed": "seed", "max_tokens": "num_predict"}
_TOO_LONG = "exceeds the context length"


def native_path(*, base: bool) -> str:
    """Return the path from the base URL, which ends in /v1."""
    return "/../api/generate" if base else "/../api/chat"


def native_body(chat: dict[str, Any]) -> Body:
    options = {own: chat[name] for name, own in _OPTIONS.items() if name in chat}
    body: Body = {name: chat[name] for name in ("model", "messages", "prompt") if name in chat}
    body |= {"options": options | _WHOLE_DISTRIBUTION | _NO_PENALTIES}
    body |= {"stream": False, "truncate": False, "shift": False}
    if "prompt" in chat:
        body["raw"] = True
    if "logprobs" in chat:
        body |= {"logprobs": True, "top_logprobs": chat.get("top_logprobs", chat["logprobs"])}
    if "response_format" in chat:
        body["format"] = chat["response_format"]["json_schema"]["schema"]
    if effort := chat.get("reasoning_effort"):
        body["think"] = False if effort == "none" else effort
    return body


def as_chat_response(response: HttpResponse) -> HttpResponse | None:
    """Return the response that says the same in chat's form, or None if Ollama's API wasn't reached."""
    document = response.document if isinstance(response.document, dict) else {}
    error = document.get("error")
    if isinstance(error, str) and _TOO_LONG in error:
        return replace(
            response, document={"error": f"{error}: start Ollama with a larger OLLAMA_CONTEXT_LENGTH"}
        )
    if (
        response.status >= 500
        or response.status == 429
        or (response.status == 400 and isinstance(error, str))
    ):
        return response
    if "done" not in document:
        return None
    message = document.get("message")
    if isinstance(message, dict):
        message = {"content": message.get("content"), "reasoning": message.get("thinking")}
    choice = {
        "finish_reason": document.get("done_reason") if document["done"] else "error",
        "message": message,
        "text": document.get("response"),
        "logprobs": {"content": document.get("logprobs")},
    }
    usage = {
        "prompt_tokens": document.get("prompt_eval_count"),
        "completion_tokens": document.get("eval_count"),
    }
    chat = {"model": document.get("model"), "system_fingerprint": FINGERPRINT}
    return replace(response, document=chat | {"choices": [choice], "usage": usage})
