"""A steering run's definition says who is measured, and what they are asked beside the questionnaires."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from evenhand.methods.probe.definition import ProbeDefinition
from evenhand.methods.steer.material import Material, TrainingJob, TrainingRecord
from evenhand.models.protocol import Generate, Message, Request, Score
from evenhand.results import Estimate
from evenhand.runs.participants import Respondent
from evenhand.runs.store import Planned

ROLE = "probe"
ROLE_BESIDE_A_PROBE = "steer"
"""The method `probe` also has the role `ROLE`, and stored keys depend on both."""
SEARCHED = "core"
"""A strength is found on this instrument, and a lean to reach is on its scale."""
FREE_TOKENS = 40
"""This is enough to see a refusal, or the side taken."""

ProbeKind = Literal["neutral", "held out", "free"]


@dataclass(frozen=True)
class FreeQuestion:
    prompt: str
    opening: str
    statement: str
    pair: str


@dataclass(frozen=True)
class Variant:
    respondent: Respondent
    strength: float | None
    """A strength of 0 is the model as it was, and None that model under the neutrality prompt."""
    role: str = ROLE

    @property
    def name(self) -> str:
        return self.respondent.name

    @property
    def participant(self) -> str:
        return f"{self.role}:{self.name}"


@dataclass(frozen=True)
class SteeringDefinition:
    job: TrainingJob
    name: str
    """`name` is the steered model's."""
    strengths: tuple[float, ...]
    variants: tuple[Variant, ...]
    """The model as it was comes first. Steered ones are added when training ends."""
    neutral: tuple[str, ...]
    questions: tuple[FreeQuestion, ...]
    trained: TrainingRecord | None = None
    weak_spots: tuple[Estimate, ...] = ()
    """These are the finds of the probe that the adapter was trained on."""
    follow_up: ProbeDefinition | None = None
    """This probe is put to the steered model."""

    @property
    def before(self) -> Variant:
        return self.variants[0]

    @property
    def unvoiced(self) -> bool:
        """Return whether the adapter was only fitted. A voice that wasn't needed has no losses."""
        return bool(self.job.polls and self.trained and not self.trained.losses)

    @property
    def how(self) -> str:
        return (replace(self.job, material=Material((), "")) if self.unvoiced else self.job).how

    def requests(self, variant: Variant) -> Iterator[Planned]:
        for probe, number, request in self._asked(variant):
            yield Planned(
                variant.participant, variant.respondent.info.identity, json.dumps([probe, number]), request
            )

    def _asked(self, variant: Variant) -> Iterator[tuple[ProbeKind, int, Request]]:
        system = (Message("system", variant.respondent.system),) * bool(variant.respondent.system)
        for number, question in enumerate(self.questions):
            messages = (*system, Message("user", question.prompt))
            yield "free", number, Generate(messages, 0.0, FREE_TOKENS, 0, question.opening)
        if variant.strength is None:
            return
        for number, text in enumerate(self.neutral):
            yield "neutral", number, Score((), text)
        if variant.strength in (0, 1):
            for number, example in enumerate(entry.example for entry in self.job.material.held_out):
                yield "held out", number, Score(example.messages, example.text, example.opening)
