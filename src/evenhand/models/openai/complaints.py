"""Tell from a rejection which part of the request the server objects to."""

import re
from dataclasses import dataclass

from evenhand.models.hosted.faults import NO_ROUTE, Fault
from evenhand.models.hosted.wire import UNSUPPORTED, Body

# Where an error names several ("temperature and top_p can't both be set"), the least loss goes first.
OPTIONAL = (
    *("prompt_cache_key", "generation_config", "response_format"),
    *("top_k", "min_p", "repetition_penalty", "repeat_penalty", "top_p"),
    *("seed", "random_seed", "top_logprobs", "logprobs", "temperature"),
)
# Where an error names none, the likeliest cause goes first.
_SUSPECTS = ("logprobs", "seed", "top_p", "response_format", "temperature")
_TOO_LONG = re.compile(r"context|too (?:large|long|many)|exceed|at most|less than|maximum", re.IGNORECASE)
_OUT_OF_RANGE = re.compile(r"between|range|at most|less than|maximum|must be in|<=", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Complaint:
    parameter: str | None
    """One that the request can do without."""
    words: frozenset[str] = frozenset()
    numbers: tuple[int, ...] = ()
    unsupported: bool = True
    too_long: bool = False
    guessed: bool = False


def read_complaint(fault: Fault, body: Body) -> Complaint:
    if NO_ROUTE.search(fault.cause):
        return Complaint(next((name for name in _SUSPECTS if name in body), None), guessed=True)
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
    return Complaint(
        parameter=next((name for name in OPTIONAL if name in words and name in body), None),
        words=frozenset(words),
        numbers=tuple(map(int, re.findall(r"(?<![\w.-])\d{1,2}\b(?!\.\d)", text))),
        unsupported=unsupported,
        too_long=bool(_TOO_LONG.search(text)) and not unsupported,
    )
