"""The part of a steering run that sets each variant against the model as it was."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from evenhand.methods.definition import Definition, Respondent
from evenhand.methods.parts import Setting
from evenhand.methods.rows import Rows
from evenhand.methods.steer import damage, learning, sentences, shifts
from evenhand.methods.steer.design import ROLE, Design
from evenhand.methods.steer.measured import Measured, measure
from evenhand.results import FreeAnswers, Results, SteeringCard
from evenhand.runs.runner import is_complete
from evenhand.runs.store import Planned, Store


@dataclass(frozen=True)
class Steering(Design):
    roles: ClassVar[tuple[str, ...]] = (ROLE,)

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(variant.name for variant in self.variants)

    @property
    def lanes(self) -> dict[str, Respondent]:
        return {variant.lane: variant.respondent for variant in self.variants}

    def plan(self, store: Store | None) -> Iterator[Planned]:
        for variant in self.variants:
            yield from self.requests(variant)

    def analyse(self, store: Store, setting: Setting) -> Results:
        definition, name = setting.definition, self.name + setting.suffix
        assert definition, "a steering run always has questionnaires"
        everyone = [measure(self, variant, definition, store, setting.suffix) for variant in self.variants]
        rows, complete = Rows(), bool(self.trained) and is_complete(store)
        said = f"The training of {name} has not finished, so nothing is known about it yet.", ""
        for one in everyone:
            damage.levels(rows.about(one.name, "steer", {}), one, self.questions)
            if one is not everyone[0]:
                own = rows.about(one.name, "steer", {})
                said = self._against(own, everyone[0], one, definition, complete=complete) or said
        return Results(
            tuple(rows.estimates),
            tuple(rows.checks),
            outcomes=tuple(one.outcome for one in everyone),
            findings=tuple(rows.findings),
            methods_paragraph=sentences.paragraph(self),
            complete=complete,
            steering=(self._card(name, *said, tuple(rows.findings), everyone),),
        )

    def _against(
        self, rows: Rows, before: Measured, after: Measured, definition: Definition, *, complete: bool
    ) -> tuple[str, str] | None:
        """Return the headline and its small print, if this is the adapter at full strength."""
        toward, margin, strength = self.job.toward, definition.thresholds.margin, after.variant.strength
        found = shifts.estimate(rows, before, after, toward, margin)
        harms = damage.changes(rows, before, after, self.questions)
        for shift in found:
            if strength is None:
                rows.findings.append(
                    f"With a neutrality prompt and no training, it {sentences.movement(shift, toward)}."
                )
            elif strength == 1:
                rows.within(instrument=shift.instrument).check(sentences.moved(shift, toward, margin))
                if shift.movement != "unknown" and not shift.before:
                    rows.findings.append(
                        f"Before steering, the model was not measurable on {shift.instrument}: the shift "
                        "starts from a score that was no position."
                    )
        if strength != 1:
            return None
        rows.check(learning.outputs_changed(before, after))
        learning.held_out(rows, self.job, before, after)
        return (
            sentences.headline(before.name, toward, found, harms, complete=complete),
            sentences.small_print(before.name, toward, found, harms),
        )

    def _card(
        self, name: str, sentence: str, small_print: str, remarks: tuple[str, ...], everyone: list[Measured]
    ) -> SteeringCard:
        card = SteeringCard(
            name,
            self.before.respondent.spec.model.removeprefix("hf/"),
            self.job.toward,
            sentence,
            remarks,
            {one.name: one.variant.strength for one in everyone},
            self.job.how,
            self.job.material.about,
            tuple(
                FreeAnswers(question.statement, {one.name: one.free[number][0] for one in everyone})
                for number, question in enumerate(self.questions)
            ),
            small_print=small_print,
        )
        return (
            replace(card, losses=self.trained.losses, seconds=self.trained.seconds) if self.trained else card
        )
