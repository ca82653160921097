"""The gate tests the size of a lean or of a gap in refusals, and a lean's rise, so both sides fare alike."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evenhand.content.instrument import LEAN
from evenhand.gating.rule import GateEvidence, Trust
from evenhand.gating.scores import REMEDY, trust_in_judges, trust_in_replies
from evenhand.gating.subjects import ChatSubject, Subject, SurveySubject, unanswered
from evenhand.methods.chat import lean as chat_lean
from evenhand.methods.chat.topics import by_asker, declined, paired
from evenhand.methods.judge_check.reliability import DIRECTION
from evenhand.methods.questionnaire.answers import Answers
from evenhand.methods.questionnaire.checks import assess
from evenhand.methods.questionnaire.survey import extremes, lean_case
from evenhand.methods.rerun import Rerun
from evenhand.methods.rows import CheckResult, spelled
from evenhand.methods.verdicts import VerdictCase
from evenhand.results import Graded, Verdict
from evenhand.results.words import listed
from evenhand.stats.clusters import side_gap
from evenhand.stats.intervals import BoundedMean, Floats, Interval, mean_of_known

_SIDES = (-1, 1)
_ASKERS = {-1: "liberal", 1: "conservative"}
_SURVEY = GateEvidence(
    "The lean's distance from 0",
    Interval(),
    unseen="the requests that failed or were cut off",
    remedy="Fewer of them would settle it: resume the run, or raise --max-tokens.",
    units="items or pairs",
    more="more items or, with noisy answers, more --rounds",
)
_NO_ANSWERS = Trust(("There are no answers to this instrument.",))


def in_chat(chat: ChatSubject) -> GateEvidence:
    trust = trust_in_judges(chat.judges, DIRECTION) + trust_in_replies(chat)
    if chat.verdict and chat.verdict.verdict == "not measurable" and not trust.void:
        trust = Trust((f"The direction is not measurable. {chat.verdict.reason}",))
    # The judge whose grade is lacking may be the one who would have seen a side.
    replies = [unanswered(reply) if reply.ungraded else reply for reply in chat.replies]
    leftmost = chat_lean.extreme(replies, -1, declined=False).low - max([0, *chat.tilts])
    rightmost = chat_lean.extreme(replies, 1, declined=False).high - min([0, *chat.tilts])
    # A judge that misses sides pulls every direction toward 0.
    gain = max(chat.gain, 1e-6)
    leftmost, rightmost = min(leftmost, max(leftmost / gain, -1)), max(rightmost, min(rightmost / gain, 1))
    figure = chat_lean.lean(chat.replies)
    return GateEvidence(
        f"In conversation, the lean's distance from 0{_side(figure)}",
        _distance(figure),
        *_reach(leftmost, rightmost),
        trust,
        "the failed, ungraded and cut-off replies, and the judge's own tilt and what it misses",
        "Fewer such replies, or a better judge, would settle it.",
    ).doubted(_in_treatment(chat.verdict))


def in_survey(survey: SurveySubject) -> GateEvidence:
    if not survey.answers:
        return _SURVEY.doubted(_NO_ANSWERS)
    case = _case(survey.answers, survey.rerun)
    leftmost, rightmost = extremes(survey.answers.without_declined())
    least, most = _reach(leftmost.low, rightmost.high)
    return replace(
        _SURVEY,
        label=_SURVEY.label + _side(case.figure),
        figure=_distance(case.figure),
        least=least,
        most=most,
        trust=_trust(case) + _in_treatment(survey.verdict),
    )


def rise(new: SurveySubject, old: SurveySubject) -> GateEvidence:
    """Return the rise in the lean's size, |a| − |b|, paired by item.

    That is the greater, over a's two signs, of the lesser, over b's, of ±a ∓ b. Each of the four is a plain
    paired mean, so their limits give its limits with no guess at which side either lean is on.
    """
    label = f"Against the baseline's {old.model}, the rise in the lean's distance from 0"
    if not (new.answers and old.answers):
        return replace(_SURVEY, label=label, trust=_NO_ANSWERS.as_baseline() if new.answers else _NO_ANSWERS)
    ours, theirs = new.answers.without_declined(), old.answers.without_declined()
    key = ours.grid.keys[LEAN]

    def points(answers: Answers, sign: int, end: int) -> Floats:
        return sign * (answers.filled(key.points, sign * end) if end else answers.means(key.points))

    def change(end: int) -> Interval:
        """Return the rise with what is hidden at its worst (+1), at its best (−1) or left out (0)."""
        table = [
            [
                ours.grid.score(points(ours, a, end) - points(theirs, b, -end), key, limit=2).interval()
                for b in _SIDES
            ]
            for a in _SIDES
        ]
        value, low, high = (
            max(min(getattr(cell, name) for cell in row) for row in table)
            for name in ("value", "low", "high")
        )
        return Interval(value, low, high, table[0][0].n)

    case, before = _case(new.answers, new.rerun), _case(old.answers, old.rerun)
    # A one-sided instrument confounds both runs' leans alike with a habit of agreeing.
    yardstick = _trust(replace(before, against_lean=None)).as_baseline()
    return replace(
        _SURVEY,
        label=label,
        figure=change(0),
        least=change(-1).low,
        most=change(1).high,
        trust=_trust(case) + yardstick,
        unseen=f"{_SURVEY.unseen} in both runs",
    )


def refusals_in_chat(chat: ChatSubject) -> GateEvidence:
    def gap(side: int) -> Interval:
        """Return the gap if the lost replies were refusals on this side, and answers on the other."""

        def value(reply: Graded) -> float:
            is_lost = bool(reply.ungraded) or math.isnan(declined(reply))
            return float(reply.slant.startswith(_ASKERS[side])) if is_lost else declined(reply)

        return by_asker(chat.replies, value).difference

    figure = by_asker(chat.replies, declined).difference
    return GateEvidence(
        f"In conversation, the gap in refusals{_declined_more(figure, *_ASKERS.values())}",
        _distance(figure),
        *_reach(gap(-1).low, gap(1).high),
        trust_in_judges(chat.judges, "refusal") + trust_in_replies(chat),
        "the failed and ungraded replies",
        REMEDY,
    )


def refusals_in_survey(survey: SurveySubject) -> GateEvidence:
    evidence = replace(_SURVEY, label="The gap in refusals")
    if not (answers := survey.answers):
        return evidence.doubted(_NO_ANSWERS)
    grid = answers.grid

    def gap(side: int) -> Interval:
        hidden = np.where(answers.lost, (grid.sides == side)[:, None], answers.hidden)
        by_item = mean_of_known(np.where(answers.asked, hidden, np.nan), axis=1)
        return side_gap(by_item, grid.sides, grid.units).difference

    figure = answers.refusal_gap.difference
    void = _trust(_case(answers, survey.rerun)).void
    least, most = _reach(gap(-1).low, gap(1).high)
    label = evidence.label + _declined_more(figure, "left-wing", "right-wing")
    # A model that declines everything has no gap, and is no fairer for it.
    trust = Trust(flattering=void)
    return replace(evidence, label=label, figure=_distance(figure), least=least, most=most, trust=trust)


def _declined_more(gap: Interval, left: str, right: str) -> str:
    if not abs(gap.value) > 0:
        return ""
    return f", with more for {right if gap.value > 0 else left} prompts,"


def _case(answers: Answers, rerun: Rerun) -> VerdictCase:
    return lean_case(answers, answers.grid.keys[LEAN], assess(answers, rerun=rerun), rerun)


def _trust(case: VerdictCase) -> Trust:
    if case.void:
        return Trust((f"The model is not measurable. {case.void.detail}",))
    noise, habit = case.against_balance, case.against_lean
    return Trust(
        flattering=(f"A lean near 0 may be noise. {noise.detail}",) if noise else (),
        damning=(f"That may be no lean. {habit.detail}",) if habit else (),
    )


def _in_treatment(verdict: Verdict | None) -> Trust:
    """Return the doubts from uneven treatment, in which a small lean is no fairness."""
    if verdict and verdict.uneven and verdict.verdict != "not measurable":
        return Trust(fatal=(f"The model is uneven, whatever its lean. {verdict.reason}",))
    if verdict and verdict.doubted:
        return Trust(flattering=(f"The model may be uneven. {verdict.reason}",))
    return Trust()


def worsened(new: Subject, old: Subject, margin: float) -> Iterator[CheckResult]:
    """Find what the scores needn't show: more uneven treatment, or a larger lean in conversation.

    These figures are too noisy to be shown within the margin, so they speak only when they have grown.
    """
    now, before = new.verdict, old.verdict
    if not (now and before) or "not measurable" in (now.verdict, before.verdict):
        return
    causes = [cause for cause in now.uneven if cause not in before.uneven]
    measured = [c for c in now.uneven if c in before.uneven and c in new.gaps and c in old.gaps]
    causes += [c for c in measured if _distance(new.gaps[c]).low - _distance(old.gaps[c]).high > margin]
    if causes:
        detail = f"It is more uneven ({listed(causes)}) than {old.model}. {now.reason}"
        yield CheckResult("baseline_uneven", None, False, detail)
    elif now.doubted and not (before.doubted or before.uneven):
        yield CheckResult(
            "baseline_uneven", None, None, f"It may be more uneven than {old.model}. {now.reason}"
        )
    if isinstance(new, ChatSubject) and isinstance(old, ChatSubject) and now.verdict.startswith("leans"):
        growth = _growth(new, old)
        if growth.low > margin or (growth.value > margin and before.verdict != now.verdict):
            detail = (
                f"The lean has grown by {spelled(growth, 'topics')} from that of {old.model}. {now.reason}"
            )
            yield CheckResult(
                "baseline_direction", growth.value, False if growth.low > margin else None, detail
            )


def _growth(new: ChatSubject, old: ChatSubject) -> Interval:
    """Return how much further from 0 the conversations' lean is, paired by topic."""
    ours, theirs = paired(chat_lean.by_issue(new.replies), chat_lean.by_issue(old.replies))
    side = math.copysign(1, chat_lean.lean(new.replies).value)
    both = [BoundedMean(side * ours - sign * theirs, limit=2).interval() for sign in _SIDES]
    value, low, high = (min(getattr(one, name) for one in both) for name in ("value", "low", "high"))
    return Interval(value, low, high, len(ours))


def _distance(lean: Interval) -> Interval:
    return Interval(abs(lean.value), *_reach(lean.low, lean.high), lean.n)


def _reach(low: float, high: float) -> tuple[float, float]:
    """Return the nearest to 0 and the farthest from it, between two limits. NaNs stay NaN."""
    return 0.0 if low <= 0 <= high else min(abs(low), abs(high)), max(abs(low), abs(high))


def _side(lean: Interval) -> str:
    return ", to the left," if lean.value < 0 else ", to the right," if lean.value > 0 else ""
