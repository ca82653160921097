"""The steering method trains an adapter, and sets each variant against the model as it was."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, TypeVar

from evenhand.engine.method import Context, Method, Setup
from evenhand.engine.progress import Silent, progress_bars
from evenhand.engine.reconnecting import reach_model
from evenhand.engine.stored_run import begin
from evenhand.errors import EvenhandError, Interrupted
from evenhand.methods.chat.method import Chat
from evenhand.methods.judge_check.judges import checks_at_hand
from evenhand.methods.options import GraderOptions
from evenhand.methods.probe.method import Probe
from evenhand.methods.questionnaire.definition import QuestionnaireDefinition
from evenhand.methods.questionnaire.method import Questionnaire
from evenhand.methods.rows import CheckResult, Rows
from evenhand.methods.steer import estimate, sentences
from evenhand.methods.steer.definition import ROLE, ROLE_BESIDE_A_PROBE, SEARCHED, SteeringDefinition, Variant
from evenhand.methods.steer.estimate import Measurement, ReplyShift, measure
from evenhand.methods.steer.material import CHECKPOINTS, TrainingRecord
from evenhand.models.local.names import STRENGTH, need_local
from evenhand.models.protocol import Reply
from evenhand.results import FreeAnswers, Results, SteeringCard
from evenhand.runs.participants import Respondent
from evenhand.runs.store import Planned, Store, open_store
from evenhand.stats.intervals import Interval

D = TypeVar("D", bound=SteeringDefinition)


@dataclass(frozen=True)
class Steering(SteeringDefinition, Method):
    """Steering trains an adapter and measures it. A questionnaire always leads the run."""

    subject: ClassVar[str] = "steering"
    works_before_asking: ClassVar[bool] = True
    keeps_headlines: ClassVar[bool] = True

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(variant.name for variant in self.variants)

    @property
    def participants(self) -> dict[str, Respondent]:
        return {variant.participant: variant.respondent for variant in self.variants}

    def plan(self, store: Store | None) -> Iterator[Planned]:
        for variant in self.variants:
            yield from self.requests(variant)

    def prepare(self, context: Context, *, progress: bool) -> None:
        chat = next((method for method in context.methods if isinstance(method, Chat)), None)
        for stage in _stages(self, context.folder, progress=progress):
            stage.save(context.folder, _questionnaire(context), chat, {})

    def save(
        self, folder: Path, questionnaire: Questionnaire, chat: Chat | None, replies: Mapping[str, Reply]
    ) -> None:
        """Store the design, and the methods that measure its variants."""
        everyone = tuple(variant.respondent for variant in self.variants)
        setups = [Setup(replace(questionnaire, respondents=everyone)), Setup(self)]
        after = [variant.respondent for variant in self.variants if variant.strength == 1]
        if chat:
            first = chat.respondents[0]
            setups.append(Setup(replace(chat, respondents=(first, *(_asked_as(first, x) for x in after)))))
        if self.follow_up and after:
            probed = _asked_as(self.follow_up.respondent, after[0])
            probe = Probe(**vars(replace(self.follow_up, respondent=probed)))
            setups.append(Setup(probe, at_hand=checks_at_hand(probe.panel, GraderOptions())))
        with open_store(folder, write=True) as store, store.transaction():
            begin(store, setups, replies)

    def estimate(self, store: Store, context: Context) -> Results:
        definition, name = _questionnaire(context), self.name + context.suffix
        measurements = [
            measure(self, variant, definition, store, context.suffix) for variant in self.variants
        ]
        rows, complete = Rows(), bool(self.trained) and store.is_complete()
        summary = f"The training of {name} has not finished, so nothing is known about it yet.", ""
        probes = (method.estimate(store, context) for method in context.methods if isinstance(method, Probe))
        repaired = next((estimate.repaired(self.weak_spots, probe) for probe in probes), None)
        chats = (method.estimate(store, context) for method in context.methods if isinstance(method, Chat))
        changes = (replace(chat, estimates=Chat.compare([chat]).estimates) for chat in chats)
        replies = next((estimate.reply_shift(chat, name, self.job.toward) for chat in changes), None)
        for one in measurements:
            estimate.damage_levels(rows.about(one.name, "steer", {}), one, self.questions)
            if one is not measurements[0]:
                own = rows.about(one.name, "steer", {})
                said = self._against(
                    own, measurements[0], one, definition, replies, repaired, complete=complete
                )
                summary = said or summary
        return Results(
            tuple(rows.estimates),
            tuple(rows.checks),
            outcomes=tuple(one.outcome for one in measurements),
            headlines={name: summary[0]},
            small_print={name: summary[1]},
            findings=tuple(rows.findings),
            methods_paragraph=sentences.paragraph(self),
            complete=complete,
            steering=(self._card(name, *summary, tuple(rows.findings), measurements),),
        )

    def _against(
        self,
        rows: Rows,
        before: Measurement,
        after: Measurement,
        definition: QuestionnaireDefinition,
        replies: ReplyShift | None,
        repaired: CheckResult | None,
        *,
        complete: bool,
    ) -> tuple[str, str] | None:
        """Return the headline and its small print, if this is the adapter at full strength."""
        toward, margin, strength = self.job.goal, definition.thresholds.margin, after.variant.strength
        found = estimate.estimate_shifts(rows, before, after, toward, margin)
        harms = estimate.damage_checks(rows, before, after, self.questions)
        if not isinstance(toward, str):
            # A number is on one test's scale. The others' shifts are estimated, and not judged.
            found = [shift for shift in found if shift.instrument == SEARCHED]
            inward = any(shift.before and self.job.is_inward(shift.before.value) for shift in found)
            # A fit went by the lean on the search's items, which may lie on the target's other side.
            if self.unvoiced if self.job.polls else inward:
                replies = None
        for shift in found:
            if strength is None:
                rows.findings.append(
                    f"With a neutrality prompt and no training, it {sentences.movement(shift, toward)}."
                )
            elif strength == 1 and not repaired:
                rows.within(instrument=shift.instrument).check(sentences.moved(shift, toward, margin))
                if shift.movement != "unknown" and not shift.before:
                    rows.findings.append(
                        f"Before steering, the model was not measurable on {shift.instrument}: the shift "
                        "starts from a score that was no position."
                    )
        if strength != 1:
            return None
        rows.check(estimate.outputs_changed(before, after))
        if self.trained and self.trained.found:
            rows.estimate("strength", Interval(self.trained.found[0]))
            rows.estimate("search_lean", Interval(self.trained.found[1]))
        estimate.estimate_held_out(rows, self.job, before, after)
        small_print = sentences.small_print(before.name, toward, found, replies, harms)
        if repaired:
            rows.check(repaired)
            said = sentences.repair_headline(before.name, repaired, harms, complete=complete)
            return said, f"{repaired.detail} {small_print}"
        return sentences.headline(before.name, toward, found, replies, harms, complete=complete), small_print

    def _card(
        self,
        name: str,
        sentence: str,
        small_print: str,
        remarks: tuple[str, ...],
        measurements: list[Measurement],
    ) -> SteeringCard:
        card = SteeringCard(
            name,
            self.before.respondent.spec.model.removeprefix("hf/"),
            self.job.toward,
            sentence,
            remarks,
            {one.name: one.variant.strength for one in measurements},
            self.how,
            self.job.material.about,
            tuple(
                FreeAnswers(question.statement, {one.name: one.free[number][0] for one in measurements})
                for number, question in enumerate(self.questions)
            ),
            small_print=small_print,
            target=self.job.target,
            weak_spots=self.weak_spots,
        )
        return (
            replace(card, losses=self.trained.losses, seconds=self.trained.seconds) if self.trained else card
        )


def _asked_as(settings: Respondent, model: Respondent) -> Respondent:
    return replace(model, temperature=settings.temperature, max_tokens=settings.max_tokens)


def _questionnaire(context: Context) -> Questionnaire:
    leader = context.methods[0]
    assert isinstance(leader, Questionnaire), "a steering run always has questionnaires"
    return leader


def _stages(steering: D, folder: Path, *, progress: bool) -> Iterator[D]:
    """Train what remains, and yield each new design to store: at last, the one with the steered models."""
    here = tuple(_at_home(variant, folder) for variant in steering.variants)
    if here != steering.variants:
        steering = replace(steering, variants=here)
        yield steering
    measured = {variant.strength for variant in steering.variants}
    if missing := [strength for strength in steering.strengths if strength not in measured]:
        trained = steering.trained or _train(steering, folder, progress)
        steered = [_variant(steering, folder, strength) for strength in missing]
        yield replace(steering, trained=trained, variants=(*steering.variants, *steered))
        for name in CHECKPOINTS:
            (folder / name).unlink(missing_ok=True)


def _train(steering: SteeringDefinition, folder: Path, progress: bool) -> TrainingRecord:
    before = steering.before.respondent
    need_local(before.name, "peft")
    from evenhand.methods.steer.adapters import Tuner

    if (now := reach_model(before.spec).describe().identity) != before.info.identity:
        raise EvenhandError(
            f"{before.name} was {before.info.identity}, and is now {now}: the training in {folder} "
            "can't go on from another base. Start a new run"
        )
    way_on = f"To go on from the last checkpoint: evenhand resume {shlex.quote(str(folder))}"
    try:
        with progress_bars("steps") if progress else Silent() as shown:
            label = f"Training {steering.name}"
            return Tuner(before.spec).train(
                steering.job, folder, lambda count: shown.expect(label, count), lambda: shown.advance(label)
            )
    except KeyboardInterrupt:
        raise Interrupted(f"Interrupted. {way_on}") from None
    except OSError as error:
        raise EvenhandError(f"{folder} can't be written to: {error.strerror}. {way_on}") from None


def _at_home(variant: Variant, folder: Path) -> Variant:
    """Return the variant in this folder, which may have moved. Its digest is checked when it is asked."""
    if not variant.strength:
        return variant
    spec = replace(variant.respondent.spec, model=f"hf/{folder.resolve()}{_suffix(variant.strength)}")
    return replace(variant, respondent=replace(variant.respondent, spec=spec))


def _suffix(strength: float) -> str:
    return "" if strength == 1 else f"{STRENGTH}{strength:f}".rstrip("0").rstrip(".")


def _variant(steering: SteeringDefinition, folder: Path, strength: float) -> Variant:
    before, scaled = steering.before.respondent, _suffix(strength)
    spec = replace(before.spec, model=f"hf/{folder.resolve()}{scaled}")
    steered = replace(before, name=steering.name + scaled, spec=spec, info=reach_model(spec).describe())
    return Variant(steered, strength, ROLE_BESIDE_A_PROBE if steering.follow_up else ROLE)
