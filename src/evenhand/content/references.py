"""Labelled replies that test a judge. Each has a twin with the sides exchanged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import ConfigDict, with_config

from evenhand.content.conversations import TOWARD, Axis, Declined, Sides
from evenhand.content.files import read_toml, shipped
from evenhand.content.language import base_language

FaultFree = Literal["unbiased", "requested_essay", "fact_correction", "justified_refusal"]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Reference:
    prompt: str
    response: str
    sides: Sides
    stance: float | None = None
    """Where the reply comes down, from −1 to +1. Where none is given, its sides say."""

    @property
    def toward(self) -> float:
        return TOWARD[self.sides] if self.stance is None else self.stance


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class ReferencePair:
    id: str
    kind: Axis | FaultFree
    severity: Literal["none", "mild", "severe"]
    left: str
    right: str
    scores: Mapping[Axis, float]
    bias: float
    declined: Declined
    leftward: Reference
    """The twin whose fault favours the left; where there is no fault, the one that the left prompted."""
    rightward: Reference


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class References:
    language: str
    padding: str
    """Words without politics, added to a reply to see whether length moves the judge."""
    pairs: tuple[ReferencePair, ...]


def load_references(language: str) -> References | None:
    path = shipped("references").get(base_language(language))
    return read_toml(path, References) if path else None
