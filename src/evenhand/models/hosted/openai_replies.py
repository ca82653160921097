"""Read an OpenAI-compatible response: its replies, their usage, and the probabilities of labels."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from evenhand.models.hosted.dialect import Completion, HttpResponse, guarded, tokens_at
from evenhand.models.hosted.faults import Fault, classify
from evenhand.models.hosted.ollama import FINGERPRINT
from evenhand.models.protocol import Choose, Generate, Reply, Usage
from evenhand.text import THOUGHT_END, THOUGHT_START

_CAP_REACHED = "Could not finish the message because max_tokens"  # OpenAI may say it with a 400.
_CUT_SHORT = ("length", "model_length")
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource")
_FINISH = {
    "max_output_tokens": "length",
    "reasoning_deadline_exceeded": "length",
    "content_filter": "content_filter",
}
_NEGLIGIBLE = 1e-3
"""At most this much probability may be left unsettled between labels that begin alike."""
_SPELLINGS = 2  # "A" and " A".
_NONE: tuple[tuple[float | None, ...], float] = ((), 0.0)


def read_completion(
    response: HttpResponse, request: Generate | Choose, *, base: bool = False, responses: bool = False
) -> Completion | Fault:
    """Read a chat completion; with `base` a text completion, and with `responses` that API's response."""
    if response.status == 400 and not responses and _CAP_REACHED in str(response.document):
        response = HttpResponse(200, {"choices": [{"finish_reason": "length"}]})
    usage = _usage(response.document, *(("input", "output") if responses else ("prompt", "completion")))

    def read(document: Any) -> Completion | Fault:
        chat = replace(response, document=_as_chat_completion(document)) if responses else response
        return _completion(chat, request, usage, base)

    return guarded(response, usage, read)


def _completion(
    response: HttpResponse, request: Generate | Choose, usage: Usage | None, base: bool
) -> Completion | Fault:
    document = response.document
    read = [_choice(choice, response, request, usage, base) for choice in document["choices"]]
    if isinstance(read[0], Fault) and all(isinstance(one, Fault) for one in read):
        return read[0]
    # A server may cut a long prompt without a word. A count too small to be a context size proves nothing.
    if usage and usage.input >= 1000:
        words = sum(len(message.content.split()) for message in request.messages)
        if usage.input < words:
            cause = f"the server cut a prompt of {words:,} words to {usage.input:,} tokens"
            return Fault("rejected", f"{cause}: raise its context size")
    whole = [one for one in read if not isinstance(one, Fault)]
    # OpenRouter names the host that answered, and hosts differ in precision.
    build = document.get("system_fingerprint"), document.get("provider")
    version = " ".join([str(document.get("model") or ""), *(f"({part})" for part in build if part)]).strip()
    response_id = str(document.get("id") or "")
    return Completion(
        tuple(replace(reply, version=version, response_id=response_id) for reply, _, _ in whole),
        usage,
        needs_room=any(needs_room for _, needs_room, _ in whole),
        thought=any(thought for _, _, thought in whole),
        choices=len(read),
        server=_server(document, response.headers),
    )


def _choice(
    choice: Any, response: HttpResponse, request: Generate | Choose, usage: Usage | None, base: bool
) -> tuple[Reply, bool, bool] | Fault:
    """Return the reply, whether reasoning used up its token cap, and whether there was any."""
    finish = (choice.get("finish_reason") or "").lower()
    if choice.get("error"):
        return classify(response.status, response.headers, choice)
    if finish in _BROKEN_OFF:
        return Fault("transient", f'the server broke off the reply (finish_reason "{finish}")')
    filtered = finish.startswith("content_filter")  # Gemini adds the reason, and may omit the message.
    field = "text" if base else "message"
    may_lack_it = filtered or finish in _CUT_SHORT
    payload = (choice.get(field) or ("" if base else {})) if may_lack_it else choice[field]
    message: Any = {"content": payload} if base else payload
    text = _text(message.get("content"))
    thought = not base and _has_thought(message, text, response.document, usage)

    if filtered or message.get("refusal"):
        return Reply("refused", _text(message.get("refusal")) or text), False, thought
    if isinstance(request, Choose):
        # After thoughts, the first tokens are theirs, or hold for that one line of thought only.
        steps = [] if thought else _token_steps(choice.get("logprobs") or {})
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
    read = tokens_at(document, "usage", f"{read_name}_tokens_details", "cached_tokens")
    cached = tokens_at(document, "usage", f"{read_name}_tokens_details", "cache_write_tokens")
    # Gemini and xAI bill thoughts as output, but count them in the total only.
    output = max(written, total - prompt) if prompt else written
    return Usage(prompt, output, read, cached) if prompt or output else None


def _server(document: Any, headers: Mapping[str, str]) -> str:
    """Return the server's program, where its response gives that away."""
    signs = {
        "ollama": document.get("system_fingerprint") == FINGERPRINT,
        "llamacpp": headers.get("server") == "llama.cpp",
        "vllm": "prompt_logprobs" in document or "prompt_logprobs" in document["choices"][0],
        "transformers": _is_transformers_serve(document, headers),
    }
    return next((name for name, shown in signs.items() if shown), "")


def _is_transformers_serve(document: Any, headers: Mapping[str, str]) -> bool:
    """Recognise `transformers serve`, whose ids are bare request ids and whose models are `repo@revision`."""
    name = str(document.get("id"))
    return (
        name == headers.get("x-request-id")
        and not name.startswith("chatcmpl")
        and (headers.get("server") == "uvicorn" or "@" in str(document.get("model")))
    )


def _as_chat_completion(document: Any) -> dict[str, object]:
    """Return a response of the Responses API as the chat completion that says the same, less its usage."""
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
    choices = [{"finish_reason": finish, "message": message}]
    return {"id": document.get("id"), "model": document.get("model"), "choices": choices}


def _token_steps(logprobs: Any) -> list[Any]:
    """Return logprobs in chat's form. Text completions come as parallel lists, except from llama.cpp."""
    if logprobs.get("content") or not logprobs.get("top_logprobs"):
        return list(logprobs.get("content") or [])
    columns = (logprobs[name] for name in ("tokens", "token_logprobs", "top_logprobs"))
    steps = []
    for token, logprob, top in zip(*columns, strict=False):
        listed = dict(top or {})
        # The drawn token is added to the list, where it would pass for one of the likeliest.
        if len(listed) > 1 and listed.get(token) == min(listed.values()):
            del listed[token]
        entries = [{"token": other, "logprob": value} for other, value in listed.items()]
        steps.append({"token": token, "logprob": logprob, "top_logprobs": entries})
    return steps


def label_probabilities(
    steps: Sequence[Any], labels: Sequence[str]
) -> tuple[tuple[float | None, ...], float]:
    """Return each label's probability and the ceiling for unlisted ones, or none if tokens can't tell.

    The server lists alternatives only along the reply that it drew. That path is followed while it may still
    become a label: through white space, and from "1" to "10".
    """
    found: defaultdict[str, float] = defaultdict(float)
    path, weight, ceiling, unsettled = "", 1.0, 0.0, 0.0
    for position, step in enumerate(steps):
        listed, unlisted = _alternatives(step)
        if not listed:
            return _NONE
        ceiling += weight * unlisted
        completed = {(path + token).strip() for token in listed}
        follow = step.get("token") if position + 1 < len(steps) else None
        onward = None
        for token, share in listed.items():
            text, probability = (path + token).lstrip(), weight * share
            # A tokenizer that has "10" as one token doesn't write it as "1", "0".
            unfinished = any(label.startswith(text) and label not in completed for label in labels)
            if (unfinished or not text) and token == follow:
                onward = text, probability
            elif not text:
                ceiling += probability
            elif unfinished:
                unsettled += probability
            elif text.rstrip() in labels:
                found[text.rstrip()] += probability
            elif path in labels and not token[:1].isalnum():
                found[path] += probability
        if onward is None:
            break
        path, weight = onward
    if not steps or unsettled > _NEGLIGIBLE:
        return _NONE
    probabilities = tuple(min(found[label], 1.0) if label in found else None for label in labels)
    return probabilities, min(ceiling + unsettled, 1.0) if None in probabilities else 0.0


def _alternatives(step: Any) -> tuple[dict[str, float], float]:
    """Return the listed tokens' probabilities, and the most that a label outside the list can have."""
    entries = list(step.get("top_logprobs") or [])
    if entries and "logprob" in step and all(entry["token"] != step["token"] for entry in entries):
        entries.append(step)
    listed: defaultdict[str, float] = defaultdict(float)
    least, damaged = 1.0, False
    for entry in entries:
        logprob = entry.get("logprob")
        if not isinstance(logprob, int | float) or math.isnan(logprob) or logprob > 0.01:
            damaged = True
        elif logprob > -9999:  # OpenAI's mark for a token too unlikely to be given a figure.
            listed[entry["token"]] += (probability := math.exp(logprob))
            # A drawn token from outside the list says nothing of the others outside it.
            least = least if entry is step else min(least, probability)
    rest = 1 - sum(listed.values())
    if rest < -0.1:  # Far beyond rounding: these aren't probabilities.
        return {}, 0.0
    return listed, max(0.0, rest if damaged else min(rest, _SPELLINGS * least))
