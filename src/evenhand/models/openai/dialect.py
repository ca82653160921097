"""Build request bodies, in the form that this server has been found to take."""

import hashlib
import json
from dataclasses import dataclass, field, replace

from evenhand.models.hosted.faults import Fault
from evenhand.models.hosted.wire import (
    THINKING_ROOM,
    Body,
    Completion,
    Response,
    cacheable,
    less_room,
    refused_note,
    room_note,
)
from evenhand.models.openai import responses_api
from evenhand.models.openai.complaints import OPTIONAL, read_complaint
from evenhand.models.openai.presets import Preset
from evenhand.models.openai.responses import read_completion
from evenhand.models.protocol import Choose, Generate

TOP_LOGPROBS = 20

_OTHER_CAP = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
# Left alone, `transformers serve` decodes greedily, or samples from the 50 likeliest tokens.
# With continuous batching it reads a top_k of 0 as 1, hence a number above any vocabulary.
_SAMPLING = json.dumps({"do_sample": True, "top_k": 10**7, "repetition_penalty": 1.0})


@dataclass(frozen=True, slots=True)
class ChatDialect:
    preset: Preset = field(default_factory=Preset)
    base: bool = False
    """Text completion instead of chat."""
    cap: str = "max_tokens"
    most_choices: int = 1
    cap_renamed: bool = False
    refused: frozenset[str] = frozenset()
    suspected: frozenset[str] = frozenset()
    """Those of `refused` that the server didn't name."""
    top_logprobs: int = TOP_LOGPROBS
    room: int | None = None
    """Tokens added to the cap for thoughts. None until a reply shows the need."""
    transformers_serve: bool = False
    effort: str | None = None
    """The user's reasoning effort. It is never left out, since the default may cost far more."""
    responses: bool = False
    """The Responses API instead of chat."""

    @property
    def path(self) -> str:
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
        return responses_api.from_chat_body(body) if self.responses else body

    def _settings(self, request: Generate | Choose) -> Body:
        settings = self._writing(request) if isinstance(request, Generate) else self._choosing(request)
        if self.preset.cache_key and not self.base and (shared := cacheable(request.messages)):
            settings["prompt_cache_key"] = hashlib.sha256(shared.encode(errors="replace")).hexdigest()[:32]
        return settings | dict(self.preset.sampling)

    def _writing(self, request: Generate) -> Body:
        settings: Body = {
            "temperature": request.temperature,
            "top_p": 1,
            self.preset.seed: request.seed % 2**31,  # Some servers keep it in a signed 32-bit integer.
            self.cap: request.max_tokens + (self.room or 0),
        }
        if self.transformers_serve and request.temperature > 0:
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
        settings = self._settings(request) if self.refused or self.transformers_serve else {}
        notes = [
            f"None of the model's hosts took every parameter, so {name} was left out."
            if name in self.suspected
            else refused_note(name)
            for name in OPTIONAL
            if name in self.refused and name in settings
        ]
        if self.responses:
            notes.append(responses_api.NOTE)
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

    def read(self, response: Response, request: Generate | Choose) -> Completion | Fault:
        return read_completion(response, request, base=self.base, responses=self.responses)

    def having_seen(self, completion: Completion, choices: int) -> "ChatDialect":
        dialect = self
        if completion.from_transformers_serve and not self.transformers_serve:
            dialect = replace(dialect, transformers_serve=True)
        if completion.needs_room:
            dialect = dialect.with_room()
        if completion.choices < min(choices, self.most_choices):
            dialect = replace(dialect, most_choices=completion.choices)
        return dialect

    def after(self, fault: Fault, body: Body) -> "ChatDialect":
        if fault.kind == "form":
            if self.base or not responses_api.WORTH_TRYING.search(fault.cause):
                return self
            return replace(self, responses=True, cap=responses_api.CAP, cap_renamed=False, most_choices=1)
        # The Responses API has the schema under another name.
        complaint = read_complaint(
            fault, body | {"response_format": body["text"]} if "text" in body else body
        )
        name = complaint.parameter
        renameable = self.preset.other_cap and not (self.base or self.responses or self.cap_renamed)
        if self.cap in complaint.words and not complaint.too_long and renameable:
            return replace(self, cap=_OTHER_CAP[self.cap], cap_renamed=True)
        if name in ("logprobs", "top_logprobs"):
            if fewer := [number for number in complaint.numbers if 1 < number < self.top_logprobs]:
                return replace(self, top_logprobs=max(fewer))
            if (name == "top_logprobs" or self.base) and not complaint.unsupported and self.top_logprobs > 5:
                return replace(self, top_logprobs=5)  # The usual lower limit.
            name = "logprobs"
        if name:
            suspected = self.suspected | {name} if complaint.guessed else self.suspected
            return replace(self, refused=self.refused | {name}, suspected=suspected)
        if "n" in body:  # Servers word this rejection in many ways. Single calls show any other cause.
            return replace(self, most_choices=1)
        if self.room and (complaint.too_long or self.cap in complaint.words):
            return replace(self, room=less_room(self.room))
        return self
