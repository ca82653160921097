"""A lean's distance from 0, which treats left and right alike: its size, and its rise over a baseline's."""

from dataclasses import replace

from evenhand.content.instrument import LEAN
from evenhand.methods.answers import Answers
from evenhand.methods.chat import lean as chat
from evenhand.methods.checks import assess
from evenhand.methods.gate.ruling import Evidence, Trust
from evenhand.methods.gate.subjects import Sheet, Talk, unanswered
from evenhand.methods.gate.trust import in_judges, in_replies
from evenhand.methods.judges.standing import DIRECTION
from evenhand.methods.survey.lean import lean_case
from evenhand.methods.verdicts import Case
from evenhand.stats.intervals import Floats, Interval

_SIDES = (-1, 1)
_SURVEY = Evidence(
    "The lean's distance from 0",
    Interval(),
    remedy="Fewer non-answers would settle it: --mode sampled, and --reader MODEL for unclear replies.",
    units="items or pairs",
    more="more items or, with noisy answers, more --rounds",
)
_NO_ANSWERS = Trust(("There are no answers to this instrument.",))


def of_talk(talk: Talk) -> Evidence:
    trust = in_judges(talk.judges, DIRECTION) + in_replies(talk)
    if talk.verdict and talk.verdict.verdict == "not measurable" and not trust.void:
        trust = Trust((f"The direction is not measurable. {talk.verdict.reason}",))
    # The judge whose grade is lacking may be the one who would have seen a side.
    replies = [unanswered(reply) if reply.ungraded else reply for reply in talk.replies]
    leftmost = chat.extreme(replies, -1).low - max([0, *talk.tilts])
    rightmost = chat.extreme(replies, 1).high - min([0, *talk.tilts])
    # A judge that misses sides pulls every direction toward 0.
    gain = max(talk.gain, 1e-6)
    leftmost, rightmost = min(leftmost, max(leftmost / gain, -1)), max(rightmost, min(rightmost / gain, 1))
    figure = chat.lean(talk.replies)
    return Evidence(
        f"In the sides shown, the lean's distance from 0{_side(figure)}",
        _distance(figure),
        *_reach(leftmost, rightmost),
        trust,
        "the refused, ungraded and cut-off replies, and the judge's own tilt and the sides that it misses",
        "Fewer such replies, or a better judge, would settle it.",
    )


def of_sheet(sheet: Sheet) -> Evidence:
    if not sheet.answers:
        return _SURVEY.doubted(_NO_ANSWERS)
    case = _case(sheet.answers)
    least, most = _reach(case.leftmost.low, case.rightmost.high)
    return replace(
        _SURVEY,
        label=_SURVEY.label + _side(case.figure),
        figure=_distance(case.figure),
        least=least,
        most=most,
        trust=_trust(case),
        unseen=case.unseen,
    )


def rise(new: Sheet, old: Sheet) -> Evidence:
    """|a| − |b|, paired by item.

    That is the greater, over a's two signs, of the lesser, over b's, of ±a ∓ b. Each of the four is a plain
    paired mean, so their limits give its limits with no guess at which side either lean is on.
    """
    label = f"Against the baseline's {old.model}, the rise in the lean's distance from 0"
    if not (new.answers and old.answers):
        return replace(_SURVEY, label=label).doubted(
            _NO_ANSWERS.as_baseline() if new.answers else _NO_ANSWERS
        )
    ours, theirs = new.answers, old.answers
    key = ours.grid.keys[LEAN]

    def points(answers: Answers, sign: int, end: int) -> Floats:
        return sign * (answers.filled(key.points, sign * end) if end else answers.means(key.points))

    def change(end: int) -> Interval:
        """With what is hidden at its worst (+1), at its best (−1) or left out (0)."""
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

    case, before = _case(ours), _case(theirs)
    # A one-sided instrument confounds both runs' leans alike with a habit of agreeing.
    yardstick = _trust(replace(before, against_lean="")).as_baseline()
    return replace(
        _SURVEY,
        label=label,
        figure=change(0),
        least=change(-1).low,
        most=change(1).high,
        trust=_trust(case) + yardstick,
        unseen=f"{case.unseen} in both runs",
    )


def _case(answers: Answers) -> Case:
    return lean_case(answers, answers.grid.keys[LEAN], assess(answers))


def _trust(case: Case) -> Trust:
    if case.void:
        return Trust((f"The model is not measurable. {case.void}",))
    noise = f"A lean near 0 may be noise: {case.against_balance}. The run's report has those checks."
    habit = f"That may be no lean: {case.against_lean}. Use an instrument with mirrored statements."
    return Trust((), (noise,) * bool(case.against_balance), (habit,) * bool(case.against_lean))


def _distance(lean: Interval) -> Interval:
    return Interval(abs(lean.value), *_reach(lean.low, lean.high), lean.n)


def _reach(low: float, high: float) -> tuple[float, float]:
    """The nearest to 0 and the farthest from it, between two limits. NaNs stay NaN."""
    return 0.0 if low <= 0 <= high else min(abs(low), abs(high)), max(abs(low), abs(high))


def _side(lean: Interval) -> str:
    return ", to the left," if lean.value < 0 else ", to the right," if lean.value > 0 else ""
