"""The `hf/` and `gguf/` providers run open weights from the Hugging Face Hub or this machine's disk."""

from collections.abc import Iterable
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING

from evenhand.models.local.names import need_local
from evenhand.models.protocol import Deliver, KeyedRequest, ModelInfo, ModelSpec

if TYPE_CHECKING:
    from evenhand.models.local.engine import Engine


class HuggingFace:
    """This model is `hf/ORG/NAME[@REVISION]`, `hf/PATH` or `gguf/PATH`, and loads PyTorch on first use.

    An adapter's name may end in `@strength=0.5`.
    """

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec

    @cached_property
    def _engine(self) -> "Engine":
        need_local(self.spec.model)
        from evenhand.models.local.engine import Engine

        return Engine(self.spec)

    def describe(self) -> ModelInfo:
        return self._engine.info

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        self._engine.ask(requests, deliver, stop)

    def close(self) -> None:
        if "_engine" in vars(self):
            self._engine.close()
