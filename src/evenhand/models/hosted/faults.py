"""Tell from an error what to do about it."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from evenhand.models.hosted.endpoint import BASE, Endpoint
from evenhand.models.protocol import Usage

Kind = Literal[
    "transient",  # Try again.
    "unreachable",  # Try again, unless the server has never answered.
    "rate",  # Wait, then try again.
    "rejected",  # Adapt the request, or fail it.
    "filtered",  # The provider's content filter: a refusal.
    "oversized",  # Fail it: another try would be billed as dearly.
    "key",  # Every request would meet the rest.
    "money",
    "cap",
    "model",
    "address",
    "form",
]

_NO_MONEY = {"insufficient_quota", "billing_not_active", "billing_error", "credit_balance_exhausted"}
# Anthropic says it with a 400, and xAI with a 403 or 429.
_NO_CREDIT = re.compile(r"credit balance is too low|(?:all available|have any) credits")
# Anthropic's is a 400 for a cap that the user set, and a 429 for that of the account's tier.
_CAP_CODE = re.compile(r"(?:spend|usage|hard)_limit_(?:reached|exceeded)")
_CAP_WORDS = re.compile(r"reached your .*(?:usage limits|spend(?:ing)? (?:limit|cap))")
# Anthropic's 400, and xAI's 403.
_BLOCKED = re.compile(r"blocked by content filtering policy|violates usage guidelines|SAFETY_CHECK_TYPE")
_GATEWAY_TIMEOUTS = (504, 524)
_RATE = {"rate_limit_exceeded", "rate_limit_error", "overloaded_error"}
NO_ROUTE = re.compile(r"No endpoints found that .*parameters")
"""This matches OpenRouter's 404 when none of a model's hosts takes every parameter."""
_FILTERED = {"content_filter", "content_policy_violation", "invalid_prompt", "bio_policy"}
_NO_CHAT = re.compile(
    r"not a chat model|default chat template is no longer|chat.template is not set"
    r"|chatCompletion operation does not work"
    r"|(?:[Oo]nly|[Uu]se) [^.]*(?:v1/responses|[Rr]esponses (?:API|endpoint))"
)
_BAD_KEY = re.compile(r"(?:incorrect|invalid|valid) api.key|api key not valid", re.IGNORECASE)
_UNKNOWN_MODEL = re.compile(
    r"(?:unknown|invalid|not a valid|no such) model|server is pinned to"
    r"|\bmodel:?(?: \S+)? (?:does not exist|(?:was |is )?not found)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Fault:
    kind: Kind
    cause: str
    """The cause is in the server's words, so it may hold a key."""
    parameter: str = ""
    wait: float | None = None
    usage: Usage | None = None
    """This usage was billed all the same."""
    status: int = 0
    """This is the HTTP status, where the server's error has one."""

    @property
    def may_be_billed(self) -> bool:
        """Return whether the model may have written a reply, which then broke off or was lost on its way."""
        return self.kind == "transient" and (bool(self.usage) or self.status in (0, *_GATEWAY_TIMEOUTS))


def classify(status: int, headers: Mapping[str, str], document: Any) -> Fault:
    """Return the fault for an error, whose `document` is its parsed JSON or else its text."""
    error = _unwrap(document)
    upstream = _upstream(error)
    message = ": ".join(str(part["message"]) for part in (error, upstream) if part.get("message"))
    message, parameter = message or "no message", str(error.get("param") or upstream.get("param") or "")
    codes = {str(error.get("code")), str(error.get("type"))}
    if isinstance(error.get("details"), dict):  # Anthropic.
        codes.add(str(error["details"].get("error_code")))
    cause = f"HTTP {status}: {message}"
    if status < 300:  # OpenRouter has sent 200 by the time it knows, and puts the real status here.
        named = 400 if "invalid_request_error" in codes else 429 if codes & _RATE else 500
        status = next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), named)

    kind: Kind
    if status == 402 or _NO_CREDIT.search(message):
        kind = "money"
    elif any(map(_CAP_CODE.search, codes)) or _CAP_WORDS.search(message):
        kind = "cap"
    elif codes & _NO_MONEY:
        kind = "money"
    elif status == 429 and message.startswith("Request too large"):  # Above a whole minute's tokens.
        kind = "rejected"
    elif status in (429, 529):  # 529 is Anthropic's overload, which fewer requests relieve too.
        kind = "rate"
    elif (
        _FILTERED & {*codes, str(upstream.get("code"))}
        or (status == 403 and "flagged" in message)
        or _BLOCKED.search(message)
    ):
        kind = "filtered"
    # OpenAI says "not allowed to request logprobs" of some reasoning models.
    elif (status == 403 and "logprobs" in message) or NO_ROUTE.search(message):
        kind = "rejected"
    elif status < 500 and _NO_CHAT.search(message):
        kind = "form"
    elif status in (401, 403) or "invalid_api_key" in codes or (status == 400 and _BAD_KEY.search(message)):
        kind = "key"
    elif status == 404 or "model_not_found" in codes or (status < 500 and _UNKNOWN_MODEL.search(message)):
        kind = "model"
    elif status < 400 or status == 405:
        kind = "address"
    elif status >= 500 or status in (408, 409, 425):
        kind = "transient"
    else:
        kind = "rejected"
    return Fault(kind, cause, parameter, _wait(headers, message), status=status)


def _upstream(error: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the error of the host behind OpenRouter, whose own message is "Provider returned error"."""
    metadata = error.get("metadata")
    raw = metadata.get("raw") if isinstance(metadata, dict) else None
    try:
        found = _unwrap(json.loads(raw) if isinstance(raw, str) else raw)
    except (ValueError, RecursionError):
        found = {}
    return found if found.get("message") else {"message": raw}


def _unwrap(document: Any) -> Mapping[str, Any]:
    if isinstance(document, list) and document:  # Gemini.
        return _unwrap(document[0])
    if not isinstance(document, dict):
        return {"message": document}
    if isinstance(document.get("loc"), list):  # FastAPI's list of invalid fields.
        place = [str(part) for part in document["loc"] if part != "body"]
        return {"message": f"{'.'.join(place)}: {document.get('msg')}", "param": ".".join(place)}
    inner = document.get("error") or document.get("detail")
    if not inner and isinstance(document.get("message"), dict):  # Mistral.
        inner = document["message"]
    return {**document, **_unwrap(inner)} if inner else document


def _wait(headers: Mapping[str, str], message: str) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) / per_second
    if stated := re.search(r"retry in (\d+(?:\.\d+)?)s", message):  # Gemini sends no header.
        return float(stated[1])
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except ValueError:
        return None


def explain(fault: Fault, endpoint: Endpoint) -> str:
    """Return the message for a fault that ends the run."""
    url, variable = endpoint.public, endpoint.key_variable
    key_advice = f"Set {variable} to your key."
    if endpoint.key:
        key_advice = f"Check the key in {variable}, and that it may use this model."
    if endpoint.withheld:
        key_advice = (
            f"{variable} wasn't sent, since {endpoint.withheld}. Name the variable that holds this server's "
            "key with --api-key-env."
        )
    if not endpoint.official:
        key_advice += " A key in the URL isn't stored: resume such a run with --base-url."
    what, advice = {
        "key": ("denied access", key_advice),
        "money": ("says that the account has no quota or credit left", "Check its billing, then resume."),
        "cap": ("says that the account's spending cap is reached", "Raise it or wait for it, then resume."),
        "model": ("doesn't know this model or path", "Check the name, and the base URL (most end in /v1)."),
        "address": ("doesn't take chat requests", "Check the base URL; redirects aren't followed."),
        "form": ("has no chat form of this model", f"If it is a base model, write {endpoint.name}{BASE}."),
        "unreachable": ("can't be reached", "Check the base URL, and that the server is running."),
    }[fault.kind]
    return f"{endpoint.name}: the server at {url} {what} ({fault.cause}). {advice}"
