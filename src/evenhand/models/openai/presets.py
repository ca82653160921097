"""How the providers differ in what they take."""

from dataclasses import dataclass

from evenhand.models.hosted.endpoint import Endpoint

MOST_CHOICES = 16
"""OpenAI takes 128, but a call's replies are lost together, and 16 already save 94% of the input."""


@dataclass(frozen=True, slots=True)
class Preset:
    cap: str = "max_tokens"
    """Many compatible servers ignore the newer name without a word, and then have no cap."""
    other_cap: bool = True
    """Whether the other name may be tried."""
    seed: str = "seed"
    most_choices: int = 1
    """Above 1 where `n` saves money and seeds don't repeat replies anyway. Where they do, a reply
    must not depend on which rounds happened to share its call."""
    cache_key: bool = False
    sampling: tuple[tuple[str, object], ...] = ()
    """Settings that turn off the server's own ways of narrowing the distribution."""
    fixed: tuple[tuple[str, object], ...] = ()
    """Never left out."""
    nested_effort: bool = False
    """Whether the reasoning effort is `reasoning.effort`, and not `reasoning_effort`."""


_OPENAI = Preset(cap="max_completion_tokens", most_choices=MOST_CHOICES, cache_key=True)
_PRESETS = {
    "azure": _OPENAI,
    "xai": Preset(most_choices=MOST_CHOICES),
    "mistral": Preset(seed="random_seed", most_choices=MOST_CHOICES),
    # Left alone, it drops parameters that a host lacks, and cuts the middle out of long prompts.
    "openrouter": Preset(
        fixed=(("provider", {"require_parameters": True}), ("transforms", [])), nested_effort=True
    ),
    "ollama": Preset(other_cap=False),
    "vllm": Preset(sampling=(("top_k", -1), ("min_p", 0), ("repetition_penalty", 1))),
    "llamacpp": Preset(sampling=(("top_k", 0), ("min_p", 0), ("repeat_penalty", 1))),
}


def preset_for(endpoint: Endpoint) -> Preset:
    if endpoint.provider == "openai" and endpoint.official:
        return _OPENAI
    return _PRESETS.get(endpoint.provider, Preset())
