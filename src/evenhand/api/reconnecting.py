"""Reaching a stored run's models again, with keys only where the user has chosen to send them."""

import re
from dataclasses import replace
from pathlib import Path

from evenhand.api.execution import Execution
from evenhand.api.pairings import approved
from evenhand.api.parts import Contents
from evenhand.api.rereading import with_log
from evenhand.api.respondents import reach_model
from evenhand.errors import EvenhandError
from evenhand.judging.options import OptionJudge
from evenhand.models.protocol import Model, ModelSpec
from evenhand.models.secrets import HIDDEN, public_url


class Reconnection:
    def __init__(self, folder: Path, contents: Contents, execution: Execution) -> None:
        self._folder, self._execution = folder, execution
        self._everyone, self._scan = contents.lanes, contents.scan
        self._specs: dict[ModelSpec, ModelSpec] = {}
        remote = [who.spec for who in self._everyone.values() if who.info.remote]
        servers = {spec.base_url or spec.model.partition("/")[0] for spec in remote}
        if len(servers) > 1 and (execution.base_url or execution.api_key_env):
            flag = "--base-url" if execution.base_url else "--api-key-env"
            raise EvenhandError(f"{folder} uses several servers, so {flag} is unclear: repeat its command")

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
        model = OptionJudge(spec) if stored.form == "options" else reach_model(spec)
        now, moved = model.describe().identity, stored.remote and self._execution.base_url
        if now not in (stored.identity, _without_keys(stored.identity)) and not moved:
            raise EvenhandError(
                f"{name} was {stored.identity}, and is now {now}: their replies can't share the run "
                f"in {self._folder}. Start a new one"
            )
        return with_log(model, self._scan, self._folder)


def _without_keys(identity: str) -> str:
    """Return an identity as it is stored now. Release 0.1.0 kept the whole path of an address."""
    return re.sub(r"https?://\S+", lambda url: public_url(url[0]), identity)
