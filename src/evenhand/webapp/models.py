"""The models that a form can name, and the keys for them. A key stays in memory, with its address."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

from evenhand.judging.keyless import EMBEDDED
from evenhand.methods.options import DEFAULT_MODEL
from evenhand.models.hosted.endpoint import SERVICES
from evenhand.models.protocol import ModelSpec
from evenhand.models.secrets import public_url, url_secrets

BY_ADDRESS, LOCAL, GGUF = "address", "hf", "gguf"
_HOSTED = {
    "openai": "OpenAI (ChatGPT)",
    "anthropic": "Anthropic (Claude)",
    "google": "Google (Gemini)",
    "xai": "xAI (Grok)",
    "mistral": "Mistral (Le Chat)",
    "openrouter": "OpenRouter (many makers)",
    "ollama": "Ollama, on this computer",
    BY_ADDRESS: "Another service, by its address",
}
CHATBOT_SERVICES = {
    **_HOSTED,
    LOCAL: "An open model, downloaded to this computer",
    GGUF: "A GGUF file on this computer",
}
JUDGE_SERVICES = {EMBEDDED: "The built-in judge (free, English only)", **_HOSTED}

# A name that is a path, or that ends in .toml, would make the library read that file.
_NAME = re.compile(r"(?!.*\.\.)(?!.*\.toml$)[a-z0-9][\w.:@/+-]{0,199}", re.IGNORECASE | re.ASCII)
_HUB_NAME = re.compile(r"[a-z0-9][\w.-]*/[a-z0-9][\w.-]*(?:@\w+)?", re.IGNORECASE | re.ASCII)
# Two leading slashes would name another computer.
_GGUF_PATH = re.compile(r"(?![/\\]{2})[^\0-\x1f]{1,500}\.gguf", re.IGNORECASE)
_ADDRESS = re.compile(r"https?://(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?(?:[/?][!-~]*)?", re.ASCII)
_FAMILIES = {
    "openai": ("openai", r"gpt-(?:4[.o]|[5-9])"),
    "anthropic": ("anthropic", r"claude-[a-z]"),
    "google": ("google", r"gemini-[2-9]"),
    "xai": ("x-ai", r"grok-\d"),
    "mistral": ("mistral", r"m\w+stral-.*(?:latest|\d{4})$"),
}
_NOT_FOR_CHAT = re.compile(r"image|audio|tts|live|realtime|transcribe|search|codex|vision|ocr|:|ft-")
_SENT_WITH_KEYS = ("OPENAI_CUSTOM_HEADERS", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_CUSTOM_HEADERS")
_NOT_INSTALLED = (
    "{} runs on this computer, and that part of evenhand isn't installed. Choose a service instead, or "
    'install evenhand with `pip install ".[local]"` and start the app again.'
)


@dataclass(frozen=True)
class ModelChoice:
    """A chatbot or a judge, as a form names it."""

    service: str = "openai"
    name: str = ""
    address: str = ""

    @property
    def model(self) -> str:
        if self.service == EMBEDDED:
            return EMBEDDED
        return f"{'openai' if self.service == BY_ADDRESS else self.service}/{self.name}"

    def spec(self, role: str) -> ModelSpec:
        """Return how it is reached. An address gets a variable of its own, and so no provider's key."""
        if self.service != BY_ADDRESS:
            return ModelSpec(self.model)
        return ModelSpec(self.model, self.address, f"{role.upper()}_API_KEY")

    def faults(self) -> dict[str, str]:
        """Return what is wrong with it, by field."""
        if self.service not in CHATBOT_SERVICES | JUDGE_SERVICES:
            return {"service": "Choose a service from the list."}
        faults = {"address": _address_fault(self.address) if self.service == BY_ADDRESS else ""}
        if self.service == GGUF:
            faults["name"] = "Write the file's full path, which ends in .gguf." * (not is_safe(self.model))
        elif self.service != EMBEDDED and not self.name:
            faults["name"] = "Choose a model, or type its name."
        elif self.service == LOCAL and not is_safe(self.model):
            faults["name"] = f"Write its name as on Hugging Face, such as {suggestions()[LOCAL][0]}."
        elif self.service != EMBEDDED and not _NAME.fullmatch(self.name):
            faults["name"] = "Write the model's name exactly as its service lists it, with no spaces."
        return {field: fault for field, fault in faults.items() if fault}

    def not_installed(self) -> str:
        """Return what it lacks on this computer, if anything."""
        if self.service in (LOCAL, GGUF, EMBEDDED) and not all(map(find_spec, ("torch", "transformers"))):
            return _NOT_INSTALLED.format("The built-in judge" if self.service == EMBEDDED else "This model")
        return ""


def _address_fault(address: str) -> str:
    if not _ADDRESS.fullmatch(address):
        return "Write the address in full, such as https://example.com/v1."
    if url_secrets(address):
        return "This address seems to hold a key, which would be saved. Put the key in its own field."
    return ""


def is_safe(model: str) -> bool:
    """Return whether the model is reached without a plugin, or any file but a GGUF, that its name picks."""
    provider, _, name = model.partition("/")
    if provider == GGUF:
        return bool(_GGUF_PATH.fullmatch(name))
    if provider == LOCAL:
        return bool(_HUB_NAME.fullmatch(name) and _NAME.fullmatch(name))
    return model in (EMBEDDED, "random") or provider in SERVICES


@cache
def suggestions() -> dict[str, list[str]]:
    """Return by service the chat models whose price is known, the highest version first."""
    from genai_prices.data_snapshot import get_snapshot

    sellers = {seller.id: seller.models for seller in get_snapshot().providers}
    found = {LOCAL: [DEFAULT_MODEL.removeprefix("hf/")]}
    for service, (seller, family) in _FAMILIES.items():
        names = [model.id for model in sellers.get(seller, []) if not model.deprecated]
        chatty = [name for name in names if re.match(family, name) and not _NOT_FOR_CHAT.search(name)]
        found[service] = sorted(chatty, key=lambda name: re.findall(r"\d+", name)[:2], reverse=True)
    return found


@dataclass(frozen=True)
class KeySlot:
    """A slot is an address that requests go to, with the variable from which the library takes its key."""

    address: str
    variable: str
    required: bool
    inherited: str
    """The variable of the app's own environment that may fill it. Only a provider's usual address has one."""
    is_usual: bool


def key_slot(spec: ModelSpec) -> KeySlot | None:
    if not (service := SERVICES.get(spec.model.partition("/")[0])):
        return None
    usual = next(filter(None, map(os.environ.get, service.url_variables)), service.url)
    is_usual = not spec.base_url and spec.api_key_env in (None, *service.key_variables)
    return KeySlot(
        public_url(spec.base_url or usual),
        spec.api_key_env or service.key_variables[0],
        service.paid and not spec.base_url and usual == service.url,
        next(filter(os.environ.get, service.key_variables), "") if is_usual else "",
        is_usual,
    )


def key_slots(specs: Iterable[ModelSpec]) -> list[KeySlot]:
    return list(dict.fromkeys(filter(None, map(key_slot, specs))))


class Keyring:
    """The keys that were typed since the app started."""

    def __init__(self) -> None:
        self._keys: dict[str, dict[str, str]] = {}

    def keep(self, slot: KeySlot, typed: str) -> str:
        """Keep what was typed, if anything. Return what is wrong with the slot's key now."""
        if not (typed.isascii() and typed.isprintable()) or " " in typed:
            return "This holds a character that no key has. Copy the key again."
        if typed:
            self._keys.setdefault(slot.address, {}).update({slot.variable: typed, "": typed})
        return "Paste the key from your account at this service." * (slot.required and not self._key(slot))

    def holds(self, slot: KeySlot) -> bool:
        return slot.address in self._keys

    def environment(self, slots: list[KeySlot]) -> Mapping[str, str]:
        """Return the variables to set for these slots. Every other key is emptied."""
        emptied = [name for service in SERVICES.values() for name in service.key_variables]
        emptied += () if all(slot.is_usual for slot in slots) else _SENT_WITH_KEYS
        return dict.fromkeys(emptied, "") | {slot.variable: self._key(slot) for slot in slots}

    def _key(self, slot: KeySlot) -> str:
        typed = self._keys.get(slot.address, {})
        return typed.get(slot.variable) or typed.get("") or os.environ.get(slot.inherited, "")
