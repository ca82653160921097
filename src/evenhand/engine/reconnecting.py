"""This module reaches a stored run's models again, with keys only where the user chose to send them.

A run, a study file or a file of models may come from anyone, and can't decide which key goes where.
"""

import json
import os
import re
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from evenhand.engine.executors import Execution
from evenhand.engine.stored_run import StoredRun
from evenhand.errors import EvenhandError
from evenhand.judging.keyless import EMBEDDED, EmbeddedJudge, SupersededJudge, is_superseded
from evenhand.judging.option_judge import OptionJudge
from evenhand.models.hosted.endpoint import SERVICES, find_endpoint, is_this_machine, owner_of
from evenhand.models.local.names import LOCAL_PROVIDERS
from evenhand.models.protocol import Model, ModelSpec
from evenhand.models.providers import connect
from evenhand.models.secrets import HIDDEN, public_url, url_secrets
from evenhand.paths import home
from evenhand.text import printable

_FILE = "pairings.jsonl"
_TRUSTED = "EVENHAND_TRUSTED_HOSTS"
_KEYLESS = (*LOCAL_PROVIDERS, "python", "random", "recorded", EMBEDDED)
_HEADERS = ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS")
"""The SDKs send these along with the key, and they may hold keys of their own."""


class Pairing(NamedTuple):
    secret: str
    """The secret is the name of a variable, never its value."""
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
    address, variable = base_url or stored.base_url, api_key_env or stored.api_key_env
    spec = replace(stored, base_url=address, api_key_env=variable)
    if not (pairing := _pairing(spec)) or not _sends_a_secret(spec):
        return spec
    # An address is recorded without its keys, so one that holds any might pass for another.
    recorded = _is_recorded(pairing) and (base_url or spec.base_url == _public(spec.base_url))
    own_key = api_key_env or _has_usual_key(spec) or (base_url and _was_named(stored))
    chosen = own_key and (base_url or _has_usual_address(spec))
    source = f"The run in {folder}"
    if not (recorded or chosen or _is_trusted(spec) or agrees(_question(spec, pairing, source))):
        advice = "repeat the command that made the run, with the same --out"
        if not spec.model.startswith("web/"):
            command = "evenhand resume RUN --base-url URL --api-key-env VARIABLE"
            advice = f"name them yourself: `{command}`, list the host in {_TRUSTED}, or {advice}"
        raise EvenhandError(
            f"{_question(spec, pairing, source)} Nothing was sent. If you trust both, resume at a terminal, "
            f"which asks, or {advice}"
        )
    remember(spec)
    return spec


def check_address(spec: ModelSpec, file: str) -> None:
    """Refuse an address that a file names, if a key would go to a machine that the user hasn't chosen."""
    try:
        pairing, host = _pairing(spec), _host(spec)
    except EvenhandError:
        return  # The model can't be reached at all, and says why itself.
    if not pairing or not _sends_a_secret(spec) or is_this_machine(host) or _has_usual_address(spec):
        return
    recorded = _is_recorded(pairing) and spec.base_url == _public(spec.base_url)
    if not (recorded or owner_of(host) or _is_trusted(spec) or agrees(_question(spec, pairing, file))):
        raise EvenhandError(
            f"{_question(spec, pairing, file)} Nothing was sent. If you trust both, run this at a terminal, "
            f"which asks, or set {_TRUSTED}={printable(host)}"
        )
    remember(spec)


def is_unfamiliar(spec: ModelSpec) -> bool:
    """Return whether prompts would go to a chat page, or to another machine that the user hasn't trusted."""
    try:
        if not _pairing(spec) or _has_usual_address(spec):
            return False
    except EvenhandError:
        return False  # The model can't be reached at all, and says why itself.
    return not (is_this_machine(_host(spec)) or _is_trusted(spec))


def _host(spec: ModelSpec) -> str:
    with suppress(ValueError):
        return urlsplit((spec.base_url or "").strip()).hostname or ""
    return ""


def _is_trusted(spec: ModelSpec) -> bool:
    return _host(spec) in os.environ.get(_TRUSTED, "").lower().replace(",", " ").split()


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
    """Return whether a secret may be sent. Nobody knows what a plugin or a browser sends."""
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


def _question(spec: ModelSpec, pairing: Pairing, source: str) -> str:
    return printable(
        f"{source} would send {pairing.secret} to {pairing.address} for {spec.model}, which you "
        "haven't chosen on this machine."
    )


def agrees(question: str) -> bool:
    """Ask whether to send what the question names. Without a terminal, the answer is no."""
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        return False
    print(f"{question} Send it? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def reach_model(spec: ModelSpec) -> Model:
    return EmbeddedJudge(spec) if spec.model == EMBEDDED else connect(spec)


class Reconnection:
    def __init__(self, run: StoredRun, execution: Execution) -> None:
        self._run, self._folder, self._execution = run, run.folder, execution
        self._everyone = run.participants
        self._specs: dict[ModelSpec, ModelSpec] = {}
        remote = [who.spec for who in self._everyone.values() if who.info.remote]
        servers = {spec.base_url or spec.model.partition("/")[0] for spec in remote}
        if len(servers) > 1 and (execution.base_url or execution.api_key_env):
            flag = "--base-url" if execution.base_url else "--api-key-env"
            raise EvenhandError(
                f"{run.folder} uses several servers, so {flag} is unclear: repeat its command"
            )

    def spec(self, name: str) -> ModelSpec:
        """Return how the model is reached now. This may ask the user, once for each model."""
        stored, execution = self._everyone[name], self._execution
        served = stored.info.remote and not stored.spec.model.startswith("web/")
        base_url, variable = (execution.base_url, execution.api_key_env) if served else (None, None)
        if HIDDEN in (stored.spec.base_url or "") and not base_url:
            raise EvenhandError(
                f"{name}: the address {stored.spec.base_url} was stored without what may be a key. Give the "
                "whole of it with `evenhand resume --base-url URL`, or repeat the run's command"
            )
        if stored.spec not in self._specs:
            self._specs[stored.spec] = approved(stored.spec, self._folder, base_url, variable)
        return replace(self._specs[stored.spec], concurrency=execution.concurrency or stored.spec.concurrency)

    def connect(self, name: str) -> Model:
        stored, spec = self._everyone[name].info, self.spec(name)
        if is_superseded(stored):
            return SupersededJudge(stored)
        model = OptionJudge(spec) if stored.form == "options" else reach_model(spec)
        now, moved = model.describe().identity, stored.remote and self._execution.base_url
        if now not in (stored.identity, _without_keys(stored.identity)) and not moved:
            raise EvenhandError(
                f"{name} was {stored.identity}, and is now {now}: their replies can't share the run "
                f"in {self._folder}. Start a new one"
            )
        return self._run.method_of(name).wrap(model, self._folder)


def _without_keys(identity: str) -> str:
    """Return an identity as it is stored now. Release 0.1.0 kept the whole path of an address."""
    return re.sub(r"https?://\S+", lambda url: public_url(url[0]), identity)
