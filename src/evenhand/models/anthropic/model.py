"""The `anthropic/` provider."""

from dataclasses import replace

from evenhand.errors import EvenhandError
from evenhand.models.anthropic.dialect import MessagesDialect
from evenhand.models.hosted.endpoint import BASE, Endpoint
from evenhand.models.hosted.model import Hosted
from evenhand.models.protocol import ModelInfo


class Anthropic(Hosted):
    def describe(self) -> ModelInfo:
        endpoint = self.endpoint()
        if endpoint.base:
            raise EvenhandError(f"{endpoint.name}: Anthropic offers no text completion. Leave out {BASE}.")
        return replace(self._info(endpoint, "an Anthropic-compatible server"), probabilities=False)

    def _first_dialect(self, endpoint: Endpoint) -> MessagesDialect:
        return MessagesDialect(effort=self.spec.reasoning_effort)
