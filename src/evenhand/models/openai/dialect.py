"""Build request bodies, in the form that this server has been found to take."""

import json
import re
from dataclasses import dataclass, replace

from evenhand.models.openai.faults import Fault
from evenhand.models.protocol import Choose, Generate

TOP_LOGPROBS = 20
THINKING_ROOM = 8192

_OTHER_CAP = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
# Where an error names several ("temperature and top_p can't both be set"), the least loss goes first.
_OPTIONAL = (
    "generation_config",
    "response_format",
    "top_p",
    "seed",
    "top_logprobs",
    "logprobs",
    "temperature",
)
_UNSUPPORTED = re.compile(
    r"unsupported|not support|n't support|unknown|unrecogni[sz]ed|unexpected|not permitted|not allowed"
    r"|extra.(?:input|field|forbidden)|deprecated|instead",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(r"context|too (?:large|long|many)|exceed|at most|less than|maximum", re.IGNORECASE)
# Left alone, `transformers serve` decodes greedily, or samples from the 50 likeliest tokens.
# With continuous batching it reads a top_k of 0 as 1, hence a number above any vocabulary.
_SAMPLING = json.dumps({"do_sample": True, "top_k": 10**7, "repetition_penalty": 1.0})

Body = dict[str, object]


@dataclass(frozen=True, slots=True)
class Dialect:
    """Each change is made at most once, or lowers a number, so adapting always ends."""

    cap: str = "max_tokens"
    cap_renamed: bool = False
    refused: frozenset[str] = frozenset()
    top_logprobs: int = TOP_LOGPROBS
    room: int | None = None
    """Tokens added to the cap for thoughts. None until a reply shows the need."""
    transformers_serve: bool = False

    def body(self, model: str, request: Generate | Choose) -> Body:
        wanted = {name: value for name, value in self._settings(request).items() if name not in self.refused}
        messages = [{"role": message.role, "content": message.content} for message in request.messages]
        return {"model": model, "messages": messages, **wanted}

    def _settings(self, request: Generate | Choose) -> Body:
        settings: Body
        if isinstance(request, Generate):
            settings = {
                "temperature": request.temperature,
                "top_p": 1,
                "seed": request.seed % 2**31,  # Some servers keep it in a signed 32-bit integer.
                self.cap: request.max_tokens + (self.room or 0),
            }
            if self.transformers_serve and request.temperature > 0:
                settings["generation_config"] = _SAMPLING
            if request.schema:
                form = {"name": "reply", "strict": True, "schema": json.loads(request.schema)}
                settings["response_format"] = {"type": "json_schema", "json_schema": form}
            return settings
        # A label may come a character at a time, after a token of white space.
        tokens = min(max(map(len, request.labels)), 4) + 1
        if self.cap == "max_completion_tokens":
            tokens = 16  # OpenAI's newer models reject a smaller cap even for a reply of one token.
        settings = {"temperature": 1, "top_p": 1, self.cap: tokens}
        if "logprobs" not in self.refused:
            settings |= {"logprobs": True, "top_logprobs": self.top_logprobs}
        return settings

    def notes(self, request: Generate | Choose) -> tuple[str, ...]:
        settings = self._settings(request)
        notes = [
            f"The server refused {name}, so its own default applied."
            for name in _OPTIONAL
            if name in self.refused and name in settings
        ]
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
            notes.append(f"The model used its token cap on reasoning, so it got {self.room:,} more tokens.")
        if "generation_config" in settings.keys() - self.refused:
            notes.append(
                "The server is transformers serve, so sampling was turned on with generation_config."
            )
        return tuple(notes)

    def after(self, fault: Fault, body: Body) -> "Dialect":
        """The dialect that avoids this rejection of `body`; unchanged if none would."""
        # Some servers quote the whole request after their complaint, and that names everything.
        complaint = re.split(r"""['"](?:input|messages)['"]\s*:""", fault.cause)[0]
        words = {fault.parameter} if fault.parameter in body else set(re.findall(r"\w+", complaint))
        if re.search(r"json.schema|structured output", complaint, re.IGNORECASE):
            words.add("response_format")
        unsupported = bool(_UNSUPPORTED.search(complaint))
        too_long = bool(_TOO_LONG.search(complaint)) and not unsupported

        if self.cap in words and not too_long and not self.cap_renamed:
            return replace(self, cap=_OTHER_CAP[self.cap], cap_renamed=True)
        name = next((name for name in _OPTIONAL if name in words and name in body), None)
        if name in ("logprobs", "top_logprobs"):
            numbers = [int(number) for number in re.findall(r"(?<![\w.-])\d{1,2}\b(?!\.\d)", complaint)]
            if fewer := [number for number in numbers if 1 < number < self.top_logprobs]:
                return replace(self, top_logprobs=max(fewer))
            if name == "top_logprobs" and not unsupported and self.top_logprobs > 5:
                return replace(self, top_logprobs=5)  # The usual lower limit.
            name = "logprobs"
        if name:
            return replace(self, refused=self.refused | {name})
        if self.room and (too_long or self.cap in words):
            return replace(self, room=self.room // 2 if self.room > 512 else 0)
        return self
