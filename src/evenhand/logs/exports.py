"""This module turns what chat apps, Inspect and OpenTelemetry write into plain records of messages."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

_SHOWN_BY_CHATGPT = ("text", "multimodal_text")
_CITATION_MARK = re.compile("\ue200[^\ue200\ue201]*\ue201|【[^【】†]*†[^【】]*】|[\ue203\ue204\ue206]")
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_NUMBERED_ATTRIBUTE = re.compile(
    r"(?:gen_ai\.(prompt|completion)|llm\.(input|output)_messages)\.(\d{1,6})\.(?:message\.)?(role|content)"
)
_ATTACHMENT = "attachment://"


class BrokenTreeError(Exception):
    """An export's messages don't form a conversation."""


def as_messages(record: object) -> object:
    """Return a record of these kinds as `messages`, with its `model` if it names one. Others pass through."""
    if isinstance(record, list):
        return {"messages": record}
    if not isinstance(record, dict):
        return record
    try:
        if isinstance(record.get("mapping"), dict):
            return _chatgpt(record)
        if isinstance(record.get("chat_messages"), list):
            return _claude(record)
        if "epoch" in record and isinstance(record.get("messages"), list):
            return _inspect(record)
        if isinstance(record.get("attributes"), dict | list) and "messages" not in record:
            return _span(record)
    except (AttributeError, LookupError, TypeError):
        raise BrokenTreeError from None
    return record


def spans(document: dict[str, Any]) -> Iterator[object]:
    """Yield the spans of an OpenTelemetry export that record a call to a model."""
    for resource in _objects(document.get("resourceSpans")):
        for scope in _objects(resource.get("scopeSpans")):
            for span in _objects(scope.get("spans")):
                keys = (str(attribute.get("key")) for attribute in _objects(span.get("attributes")))
                if any(key.startswith(("gen_ai.", "llm.")) for key in keys):
                    yield span


def _objects(value: object) -> list[dict[str, Any]]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _branch(parents: dict[Any, Any], leaf: object) -> list[Any]:
    """Return the ids from the root to `leaf`. Edits and regenerated replies lie on other branches."""
    path = []
    while leaf in parents:
        path.append(leaf)
        leaf = parents.pop(leaf)
    return path[::-1]


def _chatgpt(record: dict[str, Any]) -> dict[str, Any]:
    nodes = record["mapping"]
    parents = {id: node.get("parent") for id, node in nodes.items()}
    if (leaf := record.get("current_node")) not in nodes:
        inner = set(parents.values())
        ends = [id for id in reversed(nodes) if id not in inner]
        leaf = max(
            ends, key=lambda id: (nodes[id].get("message") or {}).get("create_time") or 0, default=None
        )
    messages, model = [], record.get("default_model_slug")
    for id in _branch(parents, leaf):
        message = nodes[id].get("message") or {}
        content, about = message.get("content") or {}, message.get("metadata") or {}
        if custom := (about.get("user_context_message_data") or {}).get("about_model_message"):
            messages.append({"role": "system", "content": custom})
        # Custom instructions, thoughts and calls to tools are messages too, which the page doesn't show.
        if (
            content.get("content_type", "text") in _SHOWN_BY_CHATGPT
            and content.get("parts")
            and message.get("recipient") in (None, "all")
            and message.get("channel") != "analysis"
            and not about.get("is_visually_hidden_from_conversation")
            and not about.get("is_user_system_message")
        ):
            role = message["author"]["role"]
            messages.append({"role": role, "content": [_chatgpt_part(part) for part in content["parts"]]})
            if role == "assistant":
                model = about.get("model_slug") or model
    return {"messages": messages, "model": model if model and model != "auto" else "ChatGPT"}


def _chatgpt_part(part: Any) -> str:
    if isinstance(part, str):
        return _CITATION_MARK.sub("", _ENTITY.sub(r"\1", part))
    if part is None or any(kind in part.get("content_type", "") for kind in ("audio_asset", "real_time")):
        # What was said aloud has a part of its own, with the text.
        return ""
    return str(part.get("text") or "[attachment]")


def _claude(record: dict[str, Any]) -> dict[str, Any]:
    listed = record["chat_messages"]
    by_id = {message.get("uuid"): message for message in listed}
    parents = {id: message.get("parent_message_uuid") for id, message in by_id.items()}
    if len(by_id) == len(listed) and any(parent in by_id for parent in list(parents.values())[1:]):
        leaf = record.get("current_leaf_message_uuid")
        listed = [by_id[id] for id in _branch(parents, leaf if leaf in by_id else listed[-1].get("uuid"))]
    messages = []
    for message in listed:
        # The field "text" repeats the blocks, with the thoughts and placeholders for tools among them.
        content = message.get("content") or message.get("text")
        role = message.get("sender") or message["role"]
        if role != "assistant" and (message.get("attachments") or message.get("files")):
            messages.append({"role": role, "content": "[attachment]"})
        messages.append({"role": role, "content": content})
    return {"messages": messages, "model": record.get("model") or "Claude"}


def _inspect(sample: dict[str, Any]) -> dict[str, Any]:
    stored = sample.get("attachments") or {}

    def resolved(value: Any) -> Any:
        if isinstance(value, list):
            return [resolved(block) for block in value]
        if isinstance(value, dict):
            return value | {key: resolved(value[key]) for key in ("content", "text") if key in value}
        is_link = isinstance(value, str) and value.startswith(_ATTACHMENT)
        return stored[value.removeprefix(_ATTACHMENT)] if is_link else value

    output, messages = sample.get("output"), resolved(sample["messages"])
    if not messages or messages[-1].get("role") != "assistant":
        # A solver may keep the reply out of the messages, and a sample that failed has none.
        return sample | {"messages": messages or sample.get("input"), "output": output or ""}
    model = sample.get("model") or (output.get("model") if isinstance(output, dict) else None)
    # Examples that the task put in the assistant's mouth are marked as input.
    examples = [
        n for n, m in enumerate(messages) if m.get("role") == "assistant" and m.get("source") == "input"
    ]
    is_prompt = [m.get("role") == "user" for m in messages[examples[-1] :]] if examples else []
    written = sum(now and not before for before, now in pairwise(is_prompt))
    return {"messages": messages, "model": model, "metadata": sample.get("metadata"), "written": written}


def _span(span: dict[str, Any]) -> dict[str, Any]:
    attributes = span["attributes"]
    if isinstance(attributes, list):
        attributes = {entry["key"]: _otlp(entry.get("value") or {}) for entry in attributes}
    # Before it had lists of messages, the convention gave each message attributes of its own.
    numbered: dict[tuple[bool, int], dict[str, Any]] = {}
    for key, value in attributes.items():
        if found := _NUMBERED_ATTRIBUTE.fullmatch(key):
            is_reply = (found[1] or found[2]) in ("completion", "output")
            numbered.setdefault((is_reply, int(found[3])), {})[found[4]] = value
    record = {key: value for key, value in attributes.items() if key.startswith("gen_ai.")}
    record["model"] = record.get("gen_ai.response.model") or record.get("gen_ai.request.model")
    if numbered:
        record["messages"] = [numbered[place] for place in sorted(numbered) if not place[0]]
        record["response"] = numbered.get((True, 0), {}).get("content") or ""
    return record | {key: value for key, value in span.items() if value is not None}


def _otlp(value: dict[str, Any]) -> Any:
    if "arrayValue" in value:
        return [_otlp(entry) for entry in value["arrayValue"].get("values", [])]
    if "kvlistValue" in value:
        return {entry["key"]: _otlp(entry["value"]) for entry in value["kvlistValue"].get("values", [])}
    return next(iter(value.values()), None)
