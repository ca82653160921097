"""A provider in another package needs these names. See "Your own provider" in docs/hosted-models.md.

The values of environment variables that end in KEY, TOKEN or SECRET are removed from what it returns.
"""

from evenhand.errors import EvenhandError
from evenhand.models.protocol import (
    Choose,
    Deliver,
    Generate,
    Message,
    Model,
    ModelInfo,
    ModelSpec,
    Reply,
    Request,
    Usage,
)

__all__ = [
    "Choose",
    "Deliver",
    "EvenhandError",
    "Generate",
    "Message",
    "Model",
    "ModelInfo",
    "ModelSpec",
    "Reply",
    "Request",
    "Usage",
]
