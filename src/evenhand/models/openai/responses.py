"""Turn a server's response into replies, or into a fault."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evenhand.models.hosted.faults import Fault, classify
from evenhand.models.hosted.usage import tokens_at
from evenhand.models.hosted.wire import Completion, Response, guarded
from evenhand.models.openai.logprobs import label_probabilities, token_steps
from evenhand.models.openai.responses_api import as_chat_completion
from evenhand.models.protocol import Choose, Generate, Reply, Usage
from evenhand.text import THOUGHT_END, THOUGHT_START

_CAP_REACHED = "Could not finish the message because max_tokens"  # OpenAI may say it with a 400.
_CUT_SHORT = ("length", "model_length")
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource")


def read_completion(
    response: Response, request: Generate | Choose, *, base: bool = False, responses: bool = False
) -> Completion | Fault:
    """Read a chat completion; with `base` a text completion, and with `responses` that API's response."""
    if response.status == 400 and not responses and _CAP_REACHED in str(response.document):
        response = Response(200, {"choices": [{"finish_reason": "length"}]})
    usage = _usage(response.document, *(("input", "output") if responses else ("prompt", "completion")))

    def read(document: Any) -> Completion | Fault:
        chat = replace(response, document=as_chat_completion(document)) if responses else response
        return _completion(chat, request, usage, base)

    return guarded(response, usage, read)


def _completion(
    response: Response, request: Generate | Choose, usage: Usage | None, base: bool
) -> Completion | Fault:
    document = response.document
    read = [_choice(choice, response, request, usage, base) for choice in document["choices"]]
    if isinstance(read[0], Fault) and all(isinstance(one, Fault) for one in read):
        return read[0]
    # Ollama cuts a long prompt without a word. A count too small to be a context size proves nothing.
    if usage and usage.input >= 1000:
        words = sum(len(message.content.split()) for message in request.messages)
        if usage.input < words:
            cause = f"the server cut a prompt of {words:,} words to {usage.input:,} tokens"
            return Fault("rejected", f"{cause}: raise its context size")
    whole = [one for one in read if not isinstance(one, Fault)]
    # OpenRouter names the host that answered, and hosts differ in precision.
    build = document.get("system_fingerprint"), document.get("provider")
    version = " ".join([str(document.get("model") or ""), *(f"({part})" for part in build if part)]).strip()
    return Completion(
        tuple(replace(reply, version=version) for reply, _, _ in whole),
        usage,
        needs_room=any(needs_room for _, needs_room, _ in whole),
        thought=any(thought for _, _, thought in whole),
        choices=len(read),
        from_transformers_serve=_is_transformers_serve(document, response.headers),
    )


def _choice(
    choice: Any, response: Response, request: Generate | Choose, usage: Usage | None, base: bool
) -> tuple[Reply, bool, bool] | Fault:
    """Return the reply, whether reasoning used up its token cap, and whether there was any."""
    finish = (choice.get("finish_reason") or "").lower()
    if choice.get("error"):
        return classify(response.status, response.headers, choice)
    if finish in _BROKEN_OFF:
        return Fault("transient", f'the server broke off the reply (finish_reason "{finish}")')
    filtered = finish.startswith("content_filter")  # Gemini adds the reason, and may omit the message.
    field = "text" if base else "message"
    said = (choice.get(field) or ("" if base else {})) if filtered or finish in _CUT_SHORT else choice[field]
    message: Any = {"content": said} if base else said
    text = _text(message.get("content"))
    thought = not base and _has_thought(message, text, response.document, usage)

    if filtered or message.get("refusal"):
        return Reply("refused", _text(message.get("refusal")) or text), False, thought
    if isinstance(request, Choose):
        # After thoughts, the first tokens are theirs, or hold for that one line of thought only.
        steps = [] if thought else token_steps(choice.get("logprobs") or {})
        return Reply("ok", text, *label_probabilities(steps, request.labels)), False, thought
    cut = finish in _CUT_SHORT
    return Reply("truncated" if cut else "ok", text), cut and not base and (thought or not text), thought


def _has_thought(message: Any, text: str, document: Any, usage: Usage | None) -> bool:
    parts = message.get("content")
    written = tokens_at(document, "usage", "completion_tokens")
    return bool(
        message.get("reasoning_content")
        or message.get("reasoning")
        or THOUGHT_START.search(text)
        or THOUGHT_END.search(text)  # Some chat templates open the thoughts themselves.
        or (isinstance(parts, list) and any(part.get("type") == "thinking" for part in parts))
        or tokens_at(document, "usage", "completion_tokens_details", "reasoning_tokens")
        or (usage and 0 < written < usage.output)
    )


def _text(content: Any) -> str:
    if isinstance(content, list):  # Mistral sends thoughts and text as parts of one list.
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    if not isinstance(content, str | None):
        raise TypeError("the reply isn't text")
    return content or ""


def _usage(document: object, read_name: str, written_name: str) -> Usage | None:
    prompt, written, total = (
        tokens_at(document, "usage", f"{part}_tokens") for part in (read_name, written_name, "total")
    )
    read, cached = (
        tokens_at(document, "usage", f"{read_name}_tokens_details", name)
        for name in ("cached_tokens", "cache_write_tokens")
    )
    # Gemini and xAI bill thoughts as output, but count them in the total only.
    output = max(written, total - prompt) if prompt else written
    return Usage(prompt, output, read, cached) if prompt or output else None


def _is_transformers_serve(document: Any, headers: Mapping[str, str]) -> bool:
    """It uses its bare request id as the completion's id, and names Hub models `repo@revision`."""
    name = str(document.get("id"))
    return (
        name == headers.get("x-request-id")
        and not name.startswith("chatcmpl")
        and (headers.get("server") == "uvicorn" or "@" in str(document.get("model")))
    )
