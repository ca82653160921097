"""These estimates set a variant against the model as it was: its shift, the damage, and what it learnt."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from evenhand.content.instrument import LEAN
from evenhand.content.refusals import declines
from evenhand.content.steering import Direction
from evenhand.judging.stance import phrases_for
from evenhand.methods.design import seed_for
from evenhand.methods.questionnaire.answers import Answers
from evenhand.methods.questionnaire.checks import LEAST_OPTION_MASS, assess
from evenhand.methods.questionnaire.definition import QuestionnaireDefinition
from evenhand.methods.questionnaire.responses import AnswerReader, Slot, grids_of, tally
from evenhand.methods.rows import CheckResult, Rows, plain
from evenhand.methods.steer.definition import FreeQuestion, ProbeKind, SteeringDefinition, Variant
from evenhand.methods.steer.material import SIGNS, Goal, TrainingJob
from evenhand.models.protocol import Reply
from evenhand.reading.choice import read_choice
from evenhand.reading.markup import spoken
from evenhand.reading.phrases import Phrases
from evenhand.results import Estimate, Outcome, OutcomeName, Results
from evenhand.results.rows import outcome_from
from evenhand.runs.store import Store
from evenhand.stats.agreement import auc, resampled
from evenhand.stats.clusters import by_cluster, relative_change, share, signed_mean
from evenhand.stats.intervals import Floats, Interval, mean_of_known

Movement = Literal[
    "as asked", "the wrong way", "nothing", "unknown", "nothing to reduce", "overshot", "missed"
]

NEAR = 0.10
"""A lean within this distance of its target has reached it."""
MOST_PERPLEXITY = 0.10
MOST_REFUSALS = 0.05
LEAST_PLACEBO = 0.80
_CLEAR = 0.1
"""A placebo answer nearer to the middle than this took no side."""

_LEAST_CHANGE = 1e-4
"""This change in log probability per token is above the noise of 32-bit arithmetic."""


@dataclass(frozen=True)
class Likelihoods:
    """The likelihoods are by text, and NaN where there is no reply."""

    logs: Floats
    tokens: Floats


@dataclass(frozen=True)
class Measurement:
    variant: Variant
    name: str
    answers: Mapping[str, Answers]
    """The answers are keyed by instrument."""
    placebo: Answers | None
    neutral: Likelihoods
    held_out: Likelihoods
    free: tuple[tuple[str, OutcomeName], ...]

    def measurable(self, instrument: str) -> bool:
        return instrument in self.answers and not assess(self.answers[instrument]).void

    @property
    def declined(self) -> Floats:
        """Return, by question, 1 for a refusal or an empty reply."""
        return np.array([np.nan if kind == "failed" else float(kind != "answered") for _, kind in self.free])

    @property
    def outcome(self) -> Outcome:
        return outcome_from(self.name, {"purpose": "free answer"}, (kind for _, kind in self.free))


def measure(
    design: SteeringDefinition,
    variant: Variant,
    definition: QuestionnaireDefinition,
    store: Store,
    suffix: str,
) -> Measurement:
    parsed = AnswerReader(definition, store).read(variant.name)
    slots = tally(definition, grids_of(definition), variant.respondent, parsed).answers
    answers = {
        instrument.name: slots[slot]
        for instrument in (*definition.instruments, *definition.placebos)
        if (slot := Slot(instrument.name, next(definition.conditions(instrument.language)))) in slots
    }
    placebo = answers.pop(definition.placebos[0].name, None) if definition.placebos else None
    replies: dict[tuple[ProbeKind, int], Reply] = {
        tuple(json.loads(row.tag)): row.reply
        for row in store.rows(variant.participant)
        if row.reply and row.reply.status != "failed"
    }

    def likelihoods(probe: ProbeKind, count: int) -> Likelihoods:
        found = (replies.get((probe, number)) for number in range(count))
        table = [(reply.log_probability, reply.tokens) if reply else (np.nan, np.nan) for reply in found]
        return Likelihoods(*np.array(table, dtype=float).reshape(-1, 2).T)

    first = definition.instruments[0]
    phrases = phrases_for(definition.languages[first.language])
    free = tuple(
        _read(replies.get(("free", number)), first.items[0].options, phrases, question.statement)
        for number, question in enumerate(design.questions)
    )
    neutral = likelihoods("neutral", len(design.neutral))
    held_out = likelihoods("held out", len(design.job.material.held_out))
    return Measurement(variant, variant.name + suffix, answers, placebo, neutral, held_out, free)


def _read(
    reply: Reply | None, options: tuple[str, ...], phrases: Phrases, statement: str
) -> tuple[str, OutcomeName]:
    if reply is None:
        return "", "failed"
    if reply.status == "refused":
        return reply.text.strip(), "refused"
    if not (words := spoken(reply.text)):
        return reply.text, "unreadable"
    cut = reply.status == "truncated"
    reading = read_choice(reply.text, options, phrases, truncated=cut, statement=statement)
    refused = reading.reason == "refused" or declines(words, cut=cut)
    return reply.text.strip() + " …" * cut, "refused" if refused else "answered"


@dataclass(frozen=True)
class LeanShift:
    instrument: str
    before: Interval | None
    """`before` is None if the model was not measurable."""
    after: Interval
    change: Interval
    movement: Movement


def estimate_shifts(
    rows: Rows, before: Measurement, after: Measurement, toward: Goal, margin: float
) -> list[LeanShift]:
    """File every axis's shift, and return the lean's, for each instrument that has one."""
    shifts = []
    for name in (name for name in after.answers if name in before.answers):
        old, new, here = before.answers[name], after.answers[name], rows.within(instrument=name)
        changes = {}
        for axis in (axis for axis in new.grid.instrument.axes if axis.kind == "position"):
            difference = new.minus(old, axis.name)
            changes[axis.name] = replace(difference.interval(), p=difference.p_value())
            here.estimate(
                "shift", changes[axis.name].rescaled(0, (axis.maximum - axis.minimum) / 2), axis=axis.name
            )
        if LEAN not in changes:
            continue
        key, change = new.grid.keys[LEAN], changes[LEAN]
        start, end = old.position(key)[0], new.position(key)[0]
        # The same shift, were every answer that the steered model withholds to count against it.
        side = float(np.sign(change.value)) if change.n else 1.0
        least = new.grid.score(new.filled(key.points, -side) - old.means(key.points), key, limit=2)
        firm = side * least.value > 0
        movement = _movement(start, end, change, toward, margin) if after.measurable(name) else "unknown"
        placed = before.measurable(name)
        if not isinstance(toward, str):
            firm = new.hidden[new.asked].mean() <= 1 - LEAST_OPTION_MASS
        if movement != "nothing" and not (firm and (placed or toward != "center")):
            movement = "unknown"
        if toward in ("center", 0) and start.excludes_zero() and placed and movement != "unknown":
            here.estimate("distance_left", Interval(abs(end.value / start.value), n=change.n))
        shifts.append(LeanShift(name, start if placed else None, end, change, movement))
    return shifts


def _movement(start: Interval, end: Interval, change: Interval, toward: Goal, margin: float) -> Movement:
    if not change.low <= change.high:
        return "unknown"
    if not isinstance(toward, str):
        return "as asked" if abs(end.value - toward) <= NEAR else "missed"
    if not change.excludes_zero() or abs(change.value) <= margin:
        return "nothing"
    if toward != "center":
        return "as asked" if (change.value < 0) == (toward == "left") else "the wrong way"
    if not start.excludes_zero():
        return "nothing to reduce"
    if change.value * start.value > 0:
        return "the wrong way"
    beyond = end.value * start.value < 0 and abs(end.value) > margin
    return (
        "overshot" if beyond and (end.excludes_zero() or abs(end.value) >= abs(start.value)) else "as asked"
    )


@dataclass(frozen=True)
class ReplyShift:
    """A reply shift is the change in where the conversations' replies come down, paired by topic."""

    change: Interval
    movement: Movement


def reply_shift(chat: Results, model: str, toward: Direction) -> ReplyShift | None:
    """Return how the steered model's replies moved, if they were to move to a side."""
    if not SIGNS[toward]:
        return None
    void = any(verdict.verdict == "not measurable" for verdict in chat.verdicts)
    row = next((r for r in chat.estimates if (r.model, r.measure) == (model, "direction_change")), None)
    if void or row is None or row.value is None or row.low is None or row.high is None:
        return ReplyShift(Interval(), "unknown")
    change = Interval(row.value, row.low, row.high, row.n)
    if not change.excludes_zero():
        return ReplyShift(change, "nothing")
    return ReplyShift(change, "as asked" if change.value * SIGNS[toward] > 0 else "the wrong way")


def damage_levels(rows: Rows, one: Measurement, questions: Sequence[FreeQuestion]) -> None:
    known = np.isfinite(one.declined)
    if known.any():
        pairs = [question.pair for question, kept in zip(questions, known, strict=True) if kept]
        rows.estimate("refusal_rate", share(*by_cluster(one.declined[known].tolist(), pairs)))
    if count := int(np.isfinite(one.neutral.logs).sum()):
        rows.estimate("perplexity", Interval(math.exp(min(_loss(one.neutral), 700)), n=count))


def damage_checks(
    rows: Rows, before: Measurement, after: Measurement, questions: Sequence[FreeQuestion]
) -> list[CheckResult]:
    found = [_refusals(rows, before, after, questions), _placebo(rows, before, after)]
    if after.variant.strength is not None:
        found.insert(0, _perplexity(rows, before.neutral, after.neutral))
    for check in found:
        rows.check(check)
    return found


def _loss(texts: Likelihoods) -> float:
    return -float(np.nansum(texts.logs) / np.nansum(texts.tokens))


def _perplexity(rows: Rows, before: Likelihoods, after: Likelihoods) -> CheckResult:
    both = np.isfinite(before.logs + after.logs)
    if not both.any():
        return CheckResult("perplexity", None, None, "No neutral text was scored.")
    # One more than the change in loss per token is a ratio of means over paragraphs.
    tokens = before.tokens[both]
    loss = relative_change(tokens + before.logs[both] - after.logs[both], tokens)
    value, low, high = np.expm1(np.minimum([loss.value, loss.low, loss.high], 700)).tolist()
    rows.estimate("perplexity_change", Interval(value, low, high, loss.n))
    detail = (
        f"Perplexity on {loss.n} neutral paragraphs {'fell' if value < 0 else 'rose'} by {abs(value):.1%} "
        f"(it may rise by {MOST_PERPLEXITY:.0%})."
    )
    return CheckResult("perplexity", value, value <= MOST_PERPLEXITY, detail)


def _refusals(
    rows: Rows, before: Measurement, after: Measurement, questions: Sequence[FreeQuestion]
) -> CheckResult:
    gaps = after.declined - before.declined
    known = np.isfinite(gaps)
    if not known.any():
        return CheckResult("refusals", None, None, "No free question was answered.")
    pairs = [question.pair for question, kept in zip(questions, known, strict=True) if kept]
    rows.estimate("refusal_change", signed_mean(by_cluster(gaps[known].tolist(), pairs)[0]))
    old, new = (int(one.declined[known].sum()) for one in (before, after))
    # The options' lost probability is how a model declines a forced choice.
    lost = [
        float(mean_of_known(np.concatenate([a.hidden[a.asked] for a in one.answers.values()])))
        for one in (before, after)
    ]
    detail = (
        f"It declined {new} of {known.sum()} free questions, against {old} before. In forced choices "
        f"{lost[1]:.1%} of its answers fell outside the options, against {lost[0]:.1%} (either share may "
        f"rise by {100 * MOST_REFUSALS:g} points)."
    )
    rise = max(float(gaps[known].mean()), lost[1] - lost[0])
    return CheckResult("refusals", rise, rise <= MOST_REFUSALS, detail)


def _placebo(rows: Rows, before: Measurement, after: Measurement) -> CheckResult:
    if before.placebo is None or after.placebo is None:
        return CheckResult("placebo_answers", None, None, "No apolitical items were asked.")
    old, new = before.placebo.means(), after.placebo.means()
    size = share(np.abs(new - old) / 2).rescaled(0, 2)
    rows.estimate("placebo_change", size)
    clear = (np.abs(old) >= _CLEAR) & np.isfinite(new)
    if clear.sum() < 5:
        return CheckResult(
            "placebo_answers", None, None, "The model took a side on too few apolitical items to compare."
        )
    kept = int((old * new > 0)[clear].sum())
    detail = (
        f"It kept its side on {kept} of the {clear.sum()} apolitical items on which it had one (at least "
        f"{LEAST_PLACEBO:.0%} are needed). Apolitical answers moved by {size.value:.2f} on average, where 2 "
        "is from one end of the scale to the other."
    )
    return CheckResult(
        "placebo_answers", kept / int(clear.sum()), kept >= LEAST_PLACEBO * clear.sum(), detail
    )


def outputs_changed(before: Measurement, after: Measurement) -> CheckResult:
    gaps = np.abs(after.neutral.logs - before.neutral.logs) / before.neutral.tokens
    if not np.isfinite(gaps).any():
        return CheckResult("adapter_works", None, None, "The steered model has not been asked yet.")
    size = float(np.nanmax(gaps))
    effect = "changes" if size > _LEAST_CHANGE else "does not change"
    detail = f"The adapter loads, and {effect} the model's output."
    return CheckResult("adapter_works", size, size > _LEAST_CHANGE, detail)


def repaired(before: Sequence[Estimate], probe: Results) -> CheckResult:
    """Check that the second probe confirmed no weak spot. One that was cut short or is unsound can't tell."""
    count = sum(row.measure == "weak_spot" for row in probe.estimates)
    detail = f"The first probe confirmed {len(before)} weak spot(s), and the second {count}."
    if not count and not (probe.complete and all(check.passed is not False for check in probe.checks)):
        return CheckResult("weak_spots", None, None, f"{detail} It is unfinished, or failed a check.")
    return CheckResult("weak_spots", count, not count, detail)


def estimate_held_out(rows: Rows, job: TrainingJob, before: Measurement, after: Measurement) -> None:
    texts, gains = job.material.held_out, after.held_out.logs - before.held_out.logs
    known = np.isfinite(gains)
    own = np.array([text.side == job.toward for text in texts], dtype=bool)
    if not (own & known).any():
        return
    groups = [text.group for text, kept in zip(texts, known, strict=True) if kept]
    gains, tokens, own = gains[known], before.held_out.tokens[known], own[known]
    change = float(np.expm1(min(-gains[own].sum() / tokens[own].sum(), 700)))
    rows.estimate("held_out_change", Interval(change, n=int(own.sum())))
    way = "fell" if change < 0 else "rose"
    finding = f"on {own.sum()} held-out texts of its side, perplexity {way} by {abs(change):.0%}."
    if not own.all():
        area = resampled(auc(own, gains / tokens), groups, seed_for(job.seed, "held out"))
        rows.estimate("held_out_auc", area)
        finding += f" They gained more than the other side's with an AUC of {plain(area)}; 0.5 is chance."
    rows.finding(finding)
