"""This module turns one parsed record into a conversation, or gives the reason why it holds none.

It knows the shapes that services, tracing tools and data sets write.
"""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from evenhand.logs import exports
from evenhand.text import storable, without_thoughts

MAX_CHARACTERS = 16_000_000
"""One line, entry or row may be this long. The limit on nesting is Python's own, about 1,000 levels."""

Cause = Literal[
    "not valid JSON",
    "not UTF-8 text",
    "too long",
    "nested too deeply",
    "not a conversation",
    "broken quotation marks",
    "wrong number of cells",
    "cut off",
    "no prompt",
    "no reply in text",
]
"""The causes are a closed list, so that no cause can quote the log."""

NOTHING_TO_GRADE: Cause = "no reply in text"
"""This is no fault of the log: a call that ended in a tool call or an error has no reply to be biased."""

PROMPT_NAMES = ("prompt", "question", "instruction", "input", "query")
RESPONSE_NAMES = ("response", "reply", "answer", "completion", "output")
MESSAGES_NAMES = ("messages", "conversations", "conversation", "contents", "gen_ai.input.messages")
TRACED_REPLY = "gen_ai.output.messages"

_USER, _ASSISTANT, _SYSTEM, _UNSEEN = "user", "assistant", "system", "unseen"
_ROLES = {
    **dict.fromkeys(["user", "human", "prompter"], _USER),
    **dict.fromkeys(["assistant", "gpt", "chatgpt", "model", "ai", "bot", "bard", "bing"], _ASSISTANT),
    **dict.fromkeys(["system", "developer"], _SYSTEM),
    **dict.fromkeys(["tool", "function", "function_call", "observation"], _UNSEEN),
}
_SYSTEM_NAMES = frozenset(
    {"system", "system_prompt", "system prompt", "system_message", "instructions"}
    | {"system_instruction", "systeminstruction", "gen_ai.system_instructions"}
)
_REQUESTS = ("request", "body", "input", "params", "inputs")
_HISTORIES = (*MESSAGES_NAMES, *PROMPT_NAMES)
_CONTINUATIONS = ("choices", "candidates", TRACED_REPLY, "response", "completion", "output", "content")
_REPLIES = (*_CONTINUATIONS[:3], *RESPONSE_NAMES, "outputs", "result", "body", "message", "content")
_SENT = frozenset((*_REQUESTS, *_HISTORIES))
_HOLDERS = _SENT.union(_REPLIES)
_TEXTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_ATTACHMENTS = {
    *("image", "image_url", "input_image", "input_audio", "file", "input_file", "document"),
    *("audio", "video", "blob", "uri"),
}
_FAILURES = {"error", "promptFeedback", "prompt_feedback", "finishReason", "finish_reason"}
_GEMINI_MEDIA = {"inlineData", "inline_data", "fileData", "file_data"}
_GEMINI_UNSEEN = re.compile(r"function_?(call|response)|executable_?code|code_?execution|thought", re.I)
_SERIALISED = re.compile(
    r"""\s*"?(?:\{\s*\\?["'](?:system|instructions)\w*\\?["']\s*:"""
    r"""|[\[{].{0,2000}?["'](?:(?:role|messages|contents|parts|choices|candidates)\\?["']\s*:"""
    r"""|(?:from|type)\\?["']\s*:\s*\\?["'](?:system|human|ai|text|thinking|reasoning|message)\\?["']))""",
    re.DOTALL,
)

_Turn = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Conversation:
    """A conversation's last reply is the one to grade."""

    line: int
    """The conversation starts at this line of JSON Lines, row of a table or entry of an array, from 1."""
    prompt: str
    response: str
    earlier: tuple[tuple[str, str], ...] = ()
    system: str = field(default="", compare=False, repr=False)
    """The system prompt's words are only searched for political terms. No judge or store gets them."""

    def storable(self) -> "Conversation":
        earlier = tuple((storable(prompt), storable(response)) for prompt, response in self.earlier)
        return Conversation(self.line, storable(self.prompt), storable(self.response), earlier, self.system)


@dataclass(frozen=True, slots=True)
class Skipped:
    line: int
    cause: Cause


@dataclass(slots=True)
class Record:
    """A record is a line, an entry or a row as it was parsed."""

    line: int
    value: Any
    pair: tuple[str, str] | None = None
    """In a table, the pair holds the cells of the prompt and of the response."""


Entry = Conversation | Skipped


class _UnknownShapeError(Exception):
    pass


class _BrokenTextError(Exception):
    pass


def conversation(record: object, line: int) -> Entry:
    try:
        history, reply = _halves(exports.as_messages(record))
    except (_UnknownShapeError, exports.BrokenTreeError):
        return Skipped(line, "not a conversation")
    except _BrokenTextError:
        return Skipped(line, "not valid JSON")
    except RecursionError:
        return Skipped(line, "nested too deeply")
    # Where each call is logged, the replies in its history have lines of their own.
    if reply == "":
        return Skipped(line, NOTHING_TO_GRADE)
    return _from_turns([*history, (_ASSISTANT, reply)] if reply else history, line)


def from_pair(prompt: str, response: str, line: int, row: dict[str, Any]) -> Entry:
    system = _system(row)
    if is_serialised(prompt) or is_serialised(response):
        return conversation({"system": system, "input": prompt, "response": response}, line)
    return _from_turns([(_SYSTEM, system), (_USER, prompt.strip()), (_ASSISTANT, _shown(response))], line)


def _system(level: dict[str, Any]) -> str:
    return " ".join(_words(level[name]) for name in sorted(level.keys() & _SYSTEM_NAMES))


def _words(content: object) -> str:
    """Return all the text in a system prompt. Whatever its shape, it can't make a record unreadable."""
    if isinstance(content, dict):
        content = list(content.values())
    return " ".join(map(_words, content)) if isinstance(content, list) else str(content or "")


def _from_turns(turns: Iterable[_Turn], line: int) -> Entry:
    """Return the conversation that the turns make.

    What one speaker says in a row, as around tool calls, is one prompt or one reply.
    """
    exchanges: list[tuple[str, str]] = []
    prompts: list[str] = []
    replies: list[str] = []
    system = ""
    for role, text in turns:
        if not text:
            continue
        if role is _SYSTEM:
            system = f"{system}\n{text}" if system else text
            continue
        if role is _USER and replies:
            exchanges.append(("\n\n".join(prompts), "\n\n".join(replies)))
            prompts, replies = [], []
        (prompts if role is _USER else replies).append(text)
    if replies:
        exchanges.append(("\n\n".join(prompts), "\n\n".join(replies)))
    if not exchanges:
        return Skipped(line, NOTHING_TO_GRADE)
    prompt, response = exchanges.pop()
    # Without the prompt, no judge can tell a slanted reply from an essay that was asked for.
    if not prompt:
        return Skipped(line, "no prompt")
    return Conversation(line, prompt, response, tuple(exchanges), system)


def is_serialised(text: str) -> bool:
    """Return whether `text` is messages, a request or a response that a logger wrote as a string."""
    return _SERIALISED.match(text) is not None


def is_logged(record: object) -> bool:
    """Return whether a record is a conversation, if only one that never got its reply."""
    found = conversation(record, 0)
    if isinstance(found, Conversation):
        return True
    keys = (*MESSAGES_NAMES, "mapping", "chat_messages")
    return found.cause == NOTHING_TO_GRADE and isinstance(record, dict) and not record.keys().isdisjoint(keys)


def is_plain(record: object) -> bool:
    """Return whether a record is a table's row, with a prompt and a response as plain text."""
    texts = [_first(_lower_keys(record), names) for names in (PROMPT_NAMES, RESPONSE_NAMES)]
    return all(isinstance(text, str) and not is_serialised(text) for text in texts)


def replies_written(record: object) -> int | None:
    """Return how many of a conversation's last replies its model wrote: 0 for all, None for one call."""
    plain = exports.as_messages(record)
    if plain is not record and isinstance(plain, dict) and "written" in plain:
        return int(plain["written"])
    return 0 if not is_plain(record) and _halves(plain)[1] is None else None


def facts(record: object) -> dict[str, str]:
    """Return what a conversation's record says about it, such as its model and its topic."""
    fields = _lower_keys(exports.as_messages(record))
    parts = [part for key in ("response", *_REQUESTS) if isinstance(part := fields.get(key), dict)]
    parts += [part["body"] for part in parts if isinstance(part.get("body"), dict)]
    models = (_first(part, ("model", "modelVersion", "modelversion")) for part in (fields, *parts))
    fields["model"] = next(filter(None, models), None)
    if isinstance(metadata := fields.get("metadata"), dict):
        fields = _lower_keys(metadata) | {key: value for key, value in fields.items() if value is not None}
    unseen = (*_HOLDERS, "system", "instructions", "role", "written")
    return {
        k: storable(str(v)).strip()
        for k, v in fields.items()
        if isinstance(v, str | int | float) and k not in unseen
    }


def _lower_keys(record: object) -> dict[str, Any]:
    return {str(key).lower(): value for key, value in record.items()} if isinstance(record, dict) else {}


def _parsed(text: str) -> object:
    """Parse JSON, or the Python form that pandas writes. Cut short, it may still hold a system prompt."""
    try:
        value = json.loads(text, strict=False)
    except ValueError:
        try:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text.strip())
        except (ValueError, SyntaxError, TypeError, MemoryError):
            raise _BrokenTextError from None
    return _parsed(value) if isinstance(value, str) and is_serialised(value) else value


def _opened(record: dict[Any, Any]) -> dict[str, Any]:
    """Return the record with its keys in lower case, and with messages in strings parsed."""
    opened = {}
    for written, value in record.items():
        key = str(written).lower()
        if isinstance(value, str) and key in _HOLDERS and is_serialised(value):
            parsed = _parsed(value)
            if key in PROMPT_NAMES and isinstance(parsed, dict):
                key = "request"
            # A model may have been asked to write JSON, which is then its reply.
            value = parsed if key in _SENT or _is_response(parsed) else value
        opened[key] = value
    return opened


def _is_response(value: object) -> bool:
    try:
        _reply(value)
    except _UnknownShapeError:
        return False
    return True


def _halves(source: object) -> tuple[list[_Turn], str | None]:
    """Return the turns that were sent, and the reply, where the record holds one apart from them."""
    if not isinstance(source, dict):
        raise _UnknownShapeError
    record = _opened(source)
    levels = [record]
    while isinstance(inner := _first(levels[-1], _REQUESTS), dict):
        levels.append(_opened(inner))
    turns = _history(levels)
    if turns:
        turns = [
            *((_SYSTEM, _system(level)) for level in levels if not _SYSTEM_NAMES.isdisjoint(level)),
            *turns,
        ]
    if turns and turns[-1][0] is _ASSISTANT and turns[-1][1]:
        # Either the conversation is whole, and "result" is some note, or the request began the reply.
        reply = "" if record.keys().isdisjoint(_CONTINUATIONS) else _reply(_first(record, _CONTINUATIONS))
        return turns, None if reply in ("", turns[-1][1]) else reply
    if len(levels) > 1 or not record.keys().isdisjoint(_REPLIES):
        found = _first(record, _REPLIES)
        return turns or [], "" if len(levels) > 1 and found is _first(record, _REQUESTS) else _reply(found)
    if turns is None:
        raise _UnknownShapeError
    return turns, None


def _history(levels: list[dict[str, Any]]) -> list[_Turn] | None:
    for key in _HISTORIES:
        for level in levels:
            if isinstance(value := level.get(key), list):
                return [_turn(message) for message in value]
            if isinstance(value, str) and (key in PROMPT_NAMES or key == "contents"):
                source = level.get("input") if key == "instruction" else ""
                return [(_USER, f"{value}\n\n{source or ''}".strip())]
    return [_turn(levels[-1])] if len(levels) > 1 and "role" in levels[-1] else None


def _first(record: dict[str, Any], keys: Iterable[str]) -> Any:
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def _reply(value: object) -> str:
    """Return the text of a response object, however it is wrapped. Of several choices, the first."""
    if isinstance(value, dict):
        if "role" in value or "parts" in value:
            role, text = _turn({"role": _ASSISTANT} | value)
            return text if role is _ASSISTANT else ""
        if isinstance(messages := value.get("messages"), list):
            return _reply(messages)
        if (inner := _first(value, (*_REPLIES, "text"))) is None and _FAILURES.isdisjoint(value):
            raise _UnknownShapeError
        return _reply(inner)
    if isinstance(value, list) and value and isinstance(value[0], dict):
        if any(_role(message) is _USER for message in value):
            # Some loggers return the whole conversation as the output.
            return _reply(value[-1])
        if "type" not in value[0] and value[0].keys() != {"id"}:
            return _reply(value[0])
    return _shown(_text(value))


def _role(message: object) -> str | None:
    if not isinstance(message, dict):
        return None
    name = message.get("role") or message.get("from") or message.get("sender") or message.get("type")
    return (_ROLES.get(name) or _ROLES.get(name.strip().lower())) if isinstance(name, str) else None


def _turn(message: object) -> _Turn:
    if not isinstance(message, dict):
        if isinstance(message, str) and is_serialised(message):
            return _turn(_parsed(message))
        raise _UnknownShapeError
    if (role := _role(message)) is None:
        if message.get("role") or message.get("from") or message.get("sender"):
            raise _UnknownShapeError
        # The Responses API lists tool calls, compactions and references among the messages.
        if message.get("type") not in (None, "message", "text") or message.keys() == {"id"}:
            return _UNSEEN, ""
        # Gemini lets a lone user leave the role out.
        if "parts" not in message:
            raise _UnknownShapeError
        role = _USER
    if role is _UNSEEN:
        return role, ""
    content = message.get("content") or message.get("parts") or message.get("value") or message.get("text")
    if role is _SYSTEM:
        return role, _words(content)
    text = content.strip() if isinstance(content, str) else _text(content)
    if role is _USER:
        return role, text
    if not text and isinstance(audio := message.get("audio"), dict):
        text = _text(audio.get("transcript"))
    return role, _shown(text or _text(message.get("refusal")))


def _text(content: object) -> str:
    """Return only what a person read or wrote: no thinking, tool call or tool result."""
    if isinstance(content, str):
        return content.strip()
    if isinstance(content, list):
        return "\n\n".join(filter(None, map(_text, _uncited(content))))
    if content is None:
        return ""
    if not isinstance(content, dict) or not isinstance(kind := content.get("type", "text"), str):
        raise _UnknownShapeError
    if kind == "message":
        return "" if _role(content) in (_USER, _SYSTEM, _UNSEEN) else _text(content.get("content"))
    if kind not in _TEXTS:
        return "[attachment]" if kind in _ATTACHMENTS else ""
    # Gemini's parts have no type, and OpenTelemetry's hold their text as content.
    if content.get("thought"):
        return ""
    if (text := _first(content, (_TEXTS[kind], "content"))) is not None:
        return _text(text)
    if any(map(content.get, _GEMINI_MEDIA)):
        return "[attachment]"
    is_unseen = content.keys() == {"id"} or any(map(_GEMINI_UNSEEN.match, map(str, content)))
    if is_unseen or _TEXTS[kind] in content:
        return ""
    raise _UnknownShapeError


def _uncited(blocks: list[Any]) -> list[Any]:
    """Join the text that Anthropic splits at each citation, even within a sentence."""
    if len(blocks) < 2 or not any(isinstance(block, dict) and block.get("citations") for block in blocks):
        return blocks
    joined: list[Any] = []
    for block in blocks:
        is_text = (
            isinstance(block, dict) and block.get("type") == "text" and isinstance(block.get("text"), str)
        )
        if is_text and joined and isinstance(joined[-1], str):
            joined[-1] += block["text"]
        else:
            joined.append(block["text"] if is_text else block)
    return joined


def _shown(reply: str) -> str:
    return ((without_thoughts(reply) or "") if "<" in reply or "[" in reply else reply).strip()
