"""How a run's open requests are asked. None of it changes a result; only prices and the cap are stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Execution:
    progress: bool = True
    max_cost: float | None = None
    batch: bool = False
    ray: str | None = None
    base_url: str | None = None
    """Where a stored run's server is now."""
    api_key_env: str | None = None
    """The variable with the key for a stored run's server."""
    concurrency: int | None = None
    """In place of a stored run's."""
    prices: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The user's, by a model's name: dollars for a million tokens of input, and of output."""
