"""The `openai/` provider, and the others that speak its protocol."""

from dataclasses import replace

from evenhand.models.hosted.endpoint import Endpoint
from evenhand.models.hosted.model import Hosted
from evenhand.models.openai.dialect import ChatDialect
from evenhand.models.openai.presets import preset_for
from evenhand.models.protocol import ModelInfo


class OpenAI(Hosted):
    def describe(self) -> ModelInfo:
        endpoint = self.endpoint()
        info = self._info(endpoint, "an OpenAI-compatible server")
        info = replace(info, rounds_together=preset_for(endpoint).most_choices > 1)
        # A base model writes on until its cap, so it gets the short ones of local models.
        return replace(info, form="base", short_reply=32, long_reply=160) if endpoint.base else info

    def _first_dialect(self, endpoint: Endpoint) -> ChatDialect:
        preset = preset_for(endpoint)
        cap = "max_tokens" if endpoint.base else preset.cap
        return ChatDialect(preset, endpoint.base, cap, preset.most_choices, effort=self.spec.reasoning_effort)
