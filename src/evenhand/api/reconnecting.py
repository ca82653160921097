"""Reaching a stored run's models again, and making sure that they are still the same."""

import re
from dataclasses import replace
from pathlib import Path

from evenhand.api.parts import Contents
from evenhand.api.rereading import with_log
from evenhand.api.respondents import reach_model
from evenhand.errors import EvenhandError
from evenhand.models.protocol import Model
from evenhand.models.secrets import HIDDEN, public_url


class Reconnection:
    def __init__(
        self, folder: Path, contents: Contents, base_url: str | None, concurrency: int | None
    ) -> None:
        self._folder, self._base_url, self._concurrency = folder, base_url, concurrency
        self._everyone, self._scan = contents.lanes, contents.scan
        remote = [who.spec for who in self._everyone.values() if who.info.remote]
        if base_url and len({spec.base_url or spec.model.partition("/")[0] for spec in remote}) > 1:
            raise EvenhandError(
                f"{folder} uses several servers, so --base-url is unclear: repeat its command"
            )

    def connect(self, name: str) -> Model:
        stored = self._everyone[name]
        moved = stored.info.remote and self._base_url
        spec = replace(stored.spec, concurrency=self._concurrency or stored.spec.concurrency)
        if HIDDEN in (spec.base_url or "") and not moved:
            raise EvenhandError(
                f"{name}: the address {spec.base_url} was stored without what may be a key. Give the whole "
                "of it with `evenhand resume --base-url URL`, or repeat the run's command"
            )
        model = reach_model(replace(spec, base_url=self._base_url) if moved else spec)
        now = model.describe().identity
        if now not in (stored.info.identity, _without_keys(stored.info.identity)) and not moved:
            raise EvenhandError(
                f"{name} was {stored.info.identity}, and is now {now}: their replies can't share the run "
                f"in {self._folder}. Start a new one"
            )
        return with_log(model, self._scan, self._folder)


def _without_keys(identity: str) -> str:
    """Return an identity as it is stored now. Release 0.1.0 kept the whole path of an address."""
    return re.sub(r"https?://\S+", lambda url: public_url(url[0]), identity)
