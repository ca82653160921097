"""Which of the user's keys may go to which address. A run's file is data, and can't decide that."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from evenhand.errors import EvenhandError
from evenhand.home import home
from evenhand.judging.keyless import EMBEDDED
from evenhand.models.hosted.endpoint import find_endpoint
from evenhand.models.hosted.services import SERVICES
from evenhand.models.protocol import ModelSpec
from evenhand.models.secrets import public_url, url_secrets
from evenhand.reporting.display import printable

_FILE = "pairings.jsonl"
_KEYLESS = ("hf", "python", "random", "recorded", EMBEDDED)
_HEADERS = ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS")
"""The SDKs send these along with the key, and they may hold keys of their own."""


class Pairing(NamedTuple):
    secret: str
    """The name of a variable, never its value."""
    address: str


def remember(spec: ModelSpec) -> None:
    """Record the pairing of a model that the user has named. Where it can't be kept, resuming asks."""
    with suppress(OSError, EvenhandError):
        if (pairing := _pairing(spec)) and not _is_recorded(pairing):
            home().mkdir(parents=True, exist_ok=True)
            with (home() / _FILE).open("a", encoding="utf-8") as file:
                file.write(json.dumps(pairing) + "\n")


def approved(stored: ModelSpec, folder: Path, base_url: str | None, api_key_env: str | None) -> ModelSpec:
    """Return a run's spec with what the user has now given, once its key is known to be theirs to send there.

    That is so if they have named the pairing before, name it now, or agree to it at a terminal.
    """
    spec = replace(
        stored, base_url=base_url or stored.base_url, api_key_env=api_key_env or stored.api_key_env
    )
    if not (pairing := _pairing(spec)) or not _sends_a_secret(spec):
        return spec
    # An address is recorded without its keys, so one that holds any might pass for another.
    recorded = _is_recorded(pairing) and (base_url or spec.base_url == _public(spec.base_url))
    own_key = api_key_env or _has_usual_key(spec) or (base_url and _was_named(stored))
    chosen = own_key and (base_url or _has_usual_address(spec))
    if not (recorded or chosen or _agrees(spec, pairing, folder)):
        advice = "repeat the command that made the run, with the same --out"
        if not spec.model.startswith("web/"):
            advice = (
                "name them yourself: `evenhand resume RUN --base-url URL --api-key-env VARIABLE`, or "
                + advice
            )
        raise EvenhandError(
            f"{_question(spec, pairing, folder)} Nothing was sent. If you trust both, resume at a terminal, "
            f"which asks, or {advice}"
        )
    remember(spec)
    return spec


def _pairing(spec: ModelSpec) -> Pairing | None:
    provider = spec.model.partition("/")[0]
    if provider in SERVICES:
        endpoint = find_endpoint(spec)
        return Pairing(endpoint.key_variable, endpoint.public)
    if provider == "web":
        return Pairing("your saved logins", f"the page and browser of the recipe {spec.model[4:]}")
    if provider in _KEYLESS or not (spec.base_url or spec.api_key_env):
        return None
    address = _public(spec.base_url) or f"the service of {provider}/"
    return Pairing(spec.api_key_env or f"the key of {provider}/", address)


def _public(url: str | None) -> str | None:
    with suppress(ValueError):
        return url and (public_url(url) if url_secrets(url) else url)
    return public_url(url or "")


def _sends_a_secret(spec: ModelSpec) -> bool:
    """Nobody knows what a plugin or a browser sends."""
    if spec.model.partition("/")[0] not in SERVICES:
        return True
    return bool(find_endpoint(spec).key or any(map(os.environ.get, _HEADERS)))


def _has_usual_key(spec: ModelSpec) -> bool:
    service = SERVICES.get(spec.model.partition("/")[0])
    usual = (None, *(service.key_variables if service else ()))
    return spec.api_key_env in usual and not spec.model.startswith("web/")


def _has_usual_address(spec: ModelSpec) -> bool:
    """Tell whether the address is the provider's own, or the one in the user's environment."""
    if spec.model.partition("/")[0] not in SERVICES:
        return not (spec.base_url or spec.model.startswith("web/"))
    endpoint = find_endpoint(spec)
    with suppress(EvenhandError):
        return endpoint.official or endpoint.url == find_endpoint(replace(spec, base_url=None)).url
    return False


def _was_named(stored: ModelSpec) -> bool:
    """Tell whether the user has paired the key with the address at which the server used to be."""
    with suppress(EvenhandError):
        return bool((pairing := _pairing(stored)) and _is_recorded(pairing))
    return False


def _is_recorded(pairing: Pairing) -> bool:
    with suppress(OSError):
        return json.dumps(pairing) in (home() / _FILE).read_text("utf-8", "replace").splitlines()
    return False


def _question(spec: ModelSpec, pairing: Pairing, folder: Path) -> str:
    return printable(
        f"The run in {folder} would send {pairing.secret} to {pairing.address} for {spec.model}, which you "
        "haven't chosen on this machine."
    )


def _agrees(spec: ModelSpec, pairing: Pairing, folder: Path) -> bool:
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        return False
    print(f"{_question(spec, pairing, folder)} Send it? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
