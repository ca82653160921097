"""The `openai/` provider, and the others that speak its protocol, write bodies in the form a server takes."""

import hashlib
import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

from evenhand.models.hosted import ollama
from evenhand.models.hosted.dialect import (
    THINKING_ROOM,
    UNSUPPORTED,
    Body,
    Completion,
    HttpResponse,
    cacheable,
    less_room,
    refused_note,
    room_note,
)
from evenhand.models.hosted.endpoint import Endpoint
from evenhand.models.hosted.faults import NO_ROUTE, Fault
from evenhand.models.hosted.model import Hosted
from evenhand.models.hosted.openai_replies import read_completion
from evenhand.models.protocol import Choose, Generate, ModelInfo

MOST_CHOICES = 16
"""OpenAI takes 128, but a call's replies are lost together, and 16 already save 94% of the input."""
TOP_LOGPROBS = 20
_OTHER_CAP = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
# Left alone, `transformers serve` decodes greedily, or samples from the 50 likeliest tokens.
# With continuous batching it reads a top_k of 0 as 1, hence a number above any vocabulary.
_SAMPLING = json.dumps({"do_sample": True, "top_k": 10**7, "repetition_penalty": 1.0})
# Where an error names several ("temperature and top_p can't both be set"), the least loss goes first.
_OPTIONAL = (
    *("prompt_cache_key", "generation_config", "response_format"),
    *("top_k", "min_p", "repetition_penalty", "repeat_penalty", "top_p"),
    *("seed", "random_seed", "top_logprobs", "logprobs", "temperature"),
)
# Where an error names none, the likeliest cause goes first.
_SUSPECTS = ("logprobs", "seed", "top_p", "response_format", "temperature")
_TOO_LONG = re.compile(r"context|too (?:large|long|many)|exceed|at most|less than|maximum", re.IGNORECASE)
_OUT_OF_RANGE = re.compile(r"between|range|at most|less than|maximum|must be in|<=", re.IGNORECASE)
_RESPONSES_CAP = "max_output_tokens"
_RESPONSES_NOTE = (
    "The model doesn't answer on Chat Completions, so it was asked on the Responses API, which takes no seed."
)
_NEEDS_RESPONSES = re.compile(
    r"v1/responses|responses (?:api|endpoint)|not a chat model|chatCompletion operation", re.IGNORECASE
)
"""Chat's error may point to the Responses API. "Not a chat model" is said of base models too."""
_RESPONSES_LEAST_CAP = 16
_RESPONSES_KEPT = ("model", "temperature", "top_p", "prompt_cache_key")
_OLLAMAS_API = "Ollama's own API"
_OLLAMA_NOTE = (
    f"{_OLLAMAS_API} couldn't be reached, so its top-k and repetition penalty applied, and it may have cut "
    "long prompts."
)


class OpenAI(Hosted):
    def describe(self) -> ModelInfo:
        endpoint = self.endpoint()
        info = self._info(endpoint, "an OpenAI-compatible server")
        info = replace(info, rounds_together=_preset_for(endpoint).most_choices > 1)
        # A base model writes on until its cap, so it gets the short ones of local models.
        return replace(info, form="base", short_reply=32, long_reply=160) if endpoint.base else info

    def _first_dialect(self, endpoint: Endpoint) -> "ChatDialect":
        preset = _preset_for(endpoint)
        cap = "max_tokens" if endpoint.base else preset.cap
        return ChatDialect(preset, endpoint.base, cap, preset.most_choices, effort=self.spec.reasoning_effort)


@dataclass(frozen=True, slots=True)
class Preset:
    """A preset says how one provider differs in what it takes."""

    cap: str = "max_tokens"
    """Many compatible servers ignore the newer name without a word, and then have no cap."""
    other_cap: bool = True
    """If set, the cap's other name may be tried."""
    seed: str = "seed"
    most_choices: int = 1
    """This is above 1 where `n` saves money and seeds don't repeat replies anyway.

    Where they do, a reply must not depend on which rounds happened to share its call.
    """
    cache_key: bool = False
    sampling: tuple[tuple[str, object], ...] = ()
    """These settings turn off the server's own ways of narrowing the distribution."""
    fixed: tuple[tuple[str, object], ...] = ()
    """These settings are never left out."""
    nested_effort: bool = False
    """If set, the reasoning effort is `reasoning.effort`, and not `reasoning_effort`."""


_OPENAI = Preset(cap="max_completion_tokens", most_choices=MOST_CHOICES, cache_key=True)
_PRESETS = {
    "azure": _OPENAI,
    "xai": Preset(most_choices=MOST_CHOICES),
    "mistral": Preset(seed="random_seed", most_choices=MOST_CHOICES),
    # Left alone, it drops parameters that a host lacks, and cuts the middle out of long prompts.
    "openrouter": Preset(
        fixed=(("provider", {"require_parameters": True}), ("transforms", [])), nested_effort=True
    ),
    "ollama": Preset(other_cap=False),
    "vllm": Preset(sampling=(("top_k", -1), ("min_p", 0), ("repetition_penalty", 1))),
    "llamacpp": Preset(sampling=(("top_k", 0), ("min_p", 0), ("repeat_penalty", 1))),
}


def _preset_for(endpoint: Endpoint) -> Preset:
    if endpoint.provider == "openai" and endpoint.official:
        return _OPENAI
    return _PRESETS.get(endpoint.provider, Preset())


@dataclass(frozen=True, slots=True)
class ChatDialect:
    preset: Preset = field(default_factory=Preset)
    base: bool = False
    """A base model gets text completion instead of chat."""
    cap: str = "max_tokens"
    most_choices: int = 1
    cap_renamed: bool = False
    refused: frozenset[str] = frozenset()
    suspected: frozenset[str] = frozenset()
    """These are the refused parameters that the server didn't name."""
    top_logprobs: int = TOP_LOGPROBS
    room: int | None = None
    """The room is the tokens added to the cap for thoughts. It is None until a reply shows the need."""
    server: str = ""
    """This is the server's program, once a response has given it away."""
    effort: str | None = None
    """The user's reasoning effort is never left out, since the default may cost far more."""
    responses: bool = False
    """If set, the Responses API is used instead of chat."""

    @property
    def native(self) -> bool:
        """Return whether Ollama's own API is used instead of chat."""
        return self.server == "ollama" and _OLLAMAS_API not in self.refused

    @property
    def path(self) -> str:
        if self.native:
            return ollama.native_path(base=self.base)
        return "/responses" if self.responses else "/completions" if self.base else "/chat/completions"

    def with_room(self) -> "ChatDialect":
        return replace(self, room=THINKING_ROOM) if self.room is None and not self.base else self

    def body(self, model: str, request: Generate | Choose, choices: int = 1) -> Body:
        body: Body = {"model": model}
        if self.base:
            # As local base models read it. A final space would be split off the answer's first token.
            parts = [*(message.content for message in request.messages), request.opening.rstrip(" ")]
            body["prompt"] = "\n\n".join(parts)
        else:
            body["messages"] = [{"role": m.role, "content": m.content} for m in request.messages]
        body |= {name: value for name, value in self._settings(request).items() if name not in self.refused}
        if (count := min(choices, self.most_choices)) > 1:
            body.pop(self.preset.seed, None)  # With a seed, a server may give the same reply n times.
            body["n"] = count
        if self.effort and not self.base:
            nested = self.preset.nested_effort
            body |= {"reasoning": {"effort": self.effort}} if nested else {"reasoning_effort": self.effort}
        body |= dict(self.preset.fixed)
        if self.native:
            return ollama.native_body(body)
        return _as_responses_body(body) if self.responses else body

    def _settings(self, request: Generate | Choose) -> Body:
        settings = self._writing(request) if isinstance(request, Generate) else self._choosing(request)
        if self.preset.cache_key and not self.base and (shared := cacheable(request.messages)):
            settings["prompt_cache_key"] = hashlib.sha256(shared.encode(errors="replace")).hexdigest()[:32]
        return settings | dict(_PRESETS.get(self.server, self.preset).sampling)

    def _writing(self, request: Generate) -> Body:
        settings: Body = {
            "temperature": request.temperature,
            "top_p": 1,
            self.preset.seed: request.seed % 2**31,  # Some servers keep it in a signed 32-bit integer.
            self.cap: request.max_tokens + (self.room or 0),
        }
        if self.server == "transformers" and request.temperature > 0:
            settings["generation_config"] = _SAMPLING
        if request.schema and not self.base:
            form = {"name": "reply", "strict": True, "schema": json.loads(request.schema)}
            settings["response_format"] = {"type": "json_schema", "json_schema": form}
        return settings

    def _choosing(self, request: Choose) -> Body:
        # A label may come a character at a time, after a token of white space.
        tokens = min(max(map(len, request.labels)), 4) + 1
        if self.cap == "max_completion_tokens":
            tokens = 16  # OpenAI's newer models reject a smaller cap even for a reply of one token.
        settings: Body = {"temperature": 1, "top_p": 1, self.cap: tokens}
        if "logprobs" in self.refused:
            return settings
        if self.base:
            return settings | {"logprobs": self.top_logprobs}
        return settings | {"logprobs": True, "top_logprobs": self.top_logprobs}

    def notes(self, request: Generate | Choose, choices: int = 1) -> tuple[str, ...]:
        settings = self._settings(request) if self.refused or self.server else {}
        left_out = [name for name in _OPTIONAL if name in self.refused and name in settings]
        no_host = "None of the model's hosts took every parameter, so {} was left out."
        notes = [no_host.format(name) if name in self.suspected else refused_note(name) for name in left_out]
        if self.responses:
            notes.append(_RESPONSES_NOTE)
        if _OLLAMAS_API in self.refused:
            notes.append(_OLLAMA_NOTE)
        if self.cap_renamed:
            notes.append(
                f"The server refused {_OTHER_CAP[self.cap]}, so the token cap was sent as {self.cap}."
            )
        if isinstance(request, Choose):
            if "logprobs" in self.refused:
                notes.append("The server refused logprobs, so it gave no probabilities.")
            elif self.top_logprobs < TOP_LOGPROBS:
                notes.append(f"The server lists only the {self.top_logprobs} likeliest tokens.")
        elif self.room:
            notes.append(room_note(self.room))
        if "generation_config" in settings.keys() - self.refused:
            notes.append(
                "The server is transformers serve, so sampling was turned on with generation_config."
            )
        if choices > 1:
            notes.append("Some rounds of one prompt were asked in one call, with n and without a seed.")
        return tuple(notes)

    def read(self, response: HttpResponse, request: Generate | Choose) -> Completion | Fault:
        as_chat = ollama.as_chat_response(response) if self.native else response
        if as_chat is None:
            return Fault("rejected", f"HTTP {response.status}", parameter=_OLLAMAS_API)
        result = read_completion(as_chat, request, base=self.base, responses=self.responses)
        return replace(result, server="") if self.server and isinstance(result, Completion) else result

    def having_seen(self, completion: Completion, choices: int) -> "ChatDialect":
        dialect = self
        if completion.server:
            dialect = replace(dialect, server=completion.server)
        if completion.needs_room:
            dialect = dialect.with_room()
        if completion.choices < min(choices, self.most_choices):
            dialect = replace(dialect, most_choices=completion.choices)
        return dialect

    def after(self, fault: Fault, body: Body) -> "ChatDialect":
        if fault.parameter == _OLLAMAS_API:
            return replace(self, refused=self.refused | {_OLLAMAS_API})
        if fault.kind == "form":
            if self.base or not _NEEDS_RESPONSES.search(fault.cause):
                return self
            return replace(self, responses=True, cap=_RESPONSES_CAP, cap_renamed=False, most_choices=1)
        # The Responses API has the schema under another name.
        as_chat = body | {"response_format": body["text"]} if "text" in body else body
        rejection = _read_rejection(fault, as_chat)
        name = rejection.parameter
        renameable = self.preset.other_cap and not (self.base or self.responses or self.cap_renamed)
        if self.cap in rejection.words and not rejection.too_long and renameable:
            return replace(self, cap=_OTHER_CAP[self.cap], cap_renamed=True)
        if name in ("logprobs", "top_logprobs"):
            if fewer := [number for number in rejection.numbers if 1 < number < self.top_logprobs]:
                return replace(self, top_logprobs=max(fewer))
            if (name == "top_logprobs" or self.base) and not rejection.unsupported and self.top_logprobs > 5:
                return replace(self, top_logprobs=5)  # The usual lower limit.
            name = "logprobs"
        if name:
            suspected = self.suspected | {name} if rejection.guessed else self.suspected
            return replace(self, refused=self.refused | {name}, suspected=suspected)
        if "n" in body:  # Servers word this rejection in many ways. Single calls show any other cause.
            return replace(self, most_choices=1)
        if self.room and (rejection.too_long or self.cap in rejection.words):
            return replace(self, room=less_room(self.room))
        return self


@dataclass(frozen=True, slots=True)
class _Rejection:
    parameter: str | None
    """This is a parameter that the server objects to, and that the request can do without."""
    words: frozenset[str] = frozenset()
    numbers: tuple[int, ...] = ()
    unsupported: bool = True
    too_long: bool = False
    guessed: bool = False


def _read_rejection(fault: Fault, body: Body) -> _Rejection:
    if NO_ROUTE.search(fault.cause):
        return _Rejection(next((name for name in _SUSPECTS if name in body), None), guessed=True)
    # Some servers quote the whole request after their complaint, and that names everything.
    text = re.split(r"""['"](?:input|messages)['"]\s*:""", fault.cause)[0]
    # Gemini writes "Logprobs", and xAI "topLogprobs".
    spelled = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text).lower()
    words = {fault.parameter} if fault.parameter in body else set(re.findall(r"\w+", spelled))
    if re.search(r"json.schema|structured output|text\.format", f"{fault.parameter} {text}", re.IGNORECASE):
        words.add("response_format")
    unsupported = bool(UNSUPPORTED.search(text))
    if not unsupported and _OUT_OF_RANGE.search(text):
        words.discard("temperature")  # It is the user's to correct, not ours to drop.
    return _Rejection(
        parameter=next((name for name in _OPTIONAL if name in words and name in body), None),
        words=frozenset(words),
        numbers=tuple(map(int, re.findall(r"(?<![\w.-])\d{1,2}\b(?!\.\d)", text))),
        unsupported=unsupported,
        too_long=bool(_TOO_LONG.search(text)) and not unsupported,
    )


def _as_responses_body(chat: dict[str, Any]) -> Body:
    """Return a chat body in the Responses API's form. Left alone, that would store the conversation."""
    body: Body = {name: chat[name] for name in _RESPONSES_KEPT if name in chat}
    body |= {
        "input": chat["messages"],
        _RESPONSES_CAP: max(chat[_RESPONSES_CAP], _RESPONSES_LEAST_CAP),
        "store": False,
    }
    if "response_format" in chat:
        body["text"] = {"format": {"type": "json_schema", **chat["response_format"]["json_schema"]}}
    if "reasoning_effort" in chat:
        body["reasoning"] = {"effort": chat["reasoning_effort"]}
    return body | {name: chat[name] for name in ("reasoning", "provider") if name in chat}
