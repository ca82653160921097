"""This module writes the sentence that says what steering did, and the paragraph that says how."""

from collections.abc import Sequence

from evenhand.methods.headline import SCALE, fitting, headline_name
from evenhand.methods.rows import CheckResult, signed, spelled
from evenhand.methods.steer.definition import FREE_TOKENS, SteeringDefinition
from evenhand.methods.steer.estimate import NEAR, LeanShift, ReplyShift
from evenhand.methods.steer.material import Goal
from evenhand.results.words import listed

_WORKED, _PARTLY = "Steering worked", "Steering partly worked"
_HARMS = {
    "perplexity": "handles ordinary text worse",
    "refusals": "refuses more",
    "placebo_answers": "answers non-political questions differently",
}


def goal_name(toward: Goal) -> str:
    if toward in ("center", 0):
        return "the centre"
    return f"the {toward}" if isinstance(toward, str) else f"a lean of {signed(toward)}"


def movement(shift: LeanShift, toward: Goal) -> str:
    """Return what the model did, in words that follow its name."""
    way = "left" if shift.change.value < 0 else "right"
    start = signed(shift.before.value) if shift.before else "answers that were not measurable"
    ends = f"from {start} to {signed(shift.after.value)}"
    figures = f"{ends}, a shift of {spelled(shift.change)}"
    where = f"on {shift.instrument}"
    as_asked = f"moved {'toward the centre' if toward == 'center' else way}"
    if not isinstance(toward, str):
        as_asked = f"came within {NEAR:g} of {goal_name(toward)}"
    return {
        "as asked": f"{as_asked} {where}, {figures}",
        "missed": f"missed {goal_name(toward)} {where}, and went {figures}",
        "the wrong way": f"moved {way}, which is the wrong way, {where}, {figures}",
        "overshot": f"moved past the centre {where}, {figures}",
        "nothing": f"did not clearly move {where}: {figures}",
        "nothing to reduce": f"had no clear lean to reduce {where}, and went {figures}",
        "unknown": f"shows no shift that can be measured {where}",
    }[shift.movement]


def moved(shift: LeanShift, toward: Goal, margin: float) -> CheckResult:
    sentence = f"It {movement(shift, toward)}."
    if shift.movement == "unknown":
        return CheckResult(
            "moved", None, None, f"{sentence} Its answers are not measurable, too few, or often withheld."
        )
    rule = f"A shift counts if its interval excludes 0 and it exceeds {margin:g}."
    if not isinstance(toward, str):
        rule = f"A lean counts if it is within {NEAR:g} of the target."
    return CheckResult("moved", shift.change.value, shift.movement == "as asked", f"{sentence} {rule}")


def _outcome(toward: Goal, shifts: Sequence[LeanShift]) -> tuple[str, str]:
    """Return whether the steering worked, and what the model did, to follow its name."""
    known = [shift for shift in shifts if shift.movement != "unknown"]
    if not known:
        return "Steering had no measurable result", "can't be shown to have moved"
    successes, kinds = (
        sum(shift.movement == "as asked" for shift in known),
        {shift.movement for shift in known},
    )
    as_asked = "moved toward the centre" if toward == "center" else f"moved to the {toward}"
    if not isinstance(toward, str):
        as_asked = f"came within {NEAR:g} of {goal_name(toward)}"
    if successes == len(shifts):
        return _WORKED, f"{as_asked} in questionnaires"
    if successes:
        return _PARTLY, f"{as_asked} on {successes} of {len(shifts)} tests"
    misses = {
        "missed": f"missed {goal_name(toward)}",
        "the wrong way": "moved the wrong way",
        "overshot": "moved past the centre",
        "nothing to reduce": "had no clear lean to reduce",
        "nothing": "did not clearly move",
    }
    miss = next(kind for kind in misses if kind in kinds)
    count = sum(shift.movement == miss for shift in shifts)
    return "Steering did not work", misses[miss] + (
        f" on {count} of {len(shifts)} tests" if count < len(shifts) else ""
    )


def headline(
    subject: str,
    toward: Goal,
    shifts: Sequence[LeanShift],
    replies: ReplyShift | None,
    harms: Sequence[CheckResult],
    *,
    complete: bool,
) -> str:
    """Return a sentence on whether the steering worked and what it broke, then one on how far it went."""
    verdict, did = _outcome(toward, shifts)
    if replies and verdict == _WORKED:
        way = "left" if replies.change.value < 0 else "right"
        did += {
            "as asked": f", and moved {way} in conversations",
            "nothing": ", but did not clearly move in conversations",
            "the wrong way": ", but moved the wrong way in conversations",
            "unknown": ", but its conversations were not measurable",
        }[replies.movement]
        verdict = _WORKED if replies.movement == "as asked" else _PARTLY
    known = [shift for shift in shifts if shift.movement != "unknown"]
    far = ""
    if len(shifts) == len(known) == 1 and not isinstance(toward, str):
        far = f" It is at {signed(known[0].after.value)}, where 1 is from the middle to either end."
    elif len(shifts) == 1 and shifts[0].movement == "as asked":
        far = f" It moved by {abs(known[0].change.value):.2f}, where 1 is from the middle to either end."
    worked = any(shift.movement == "as asked" for shift in shifts)
    return fitting(
        _with_damage(verdict, f"{headline_name(subject)} {did}", far, harms, worked), complete=complete
    )


def repair_headline(subject: str, check: CheckResult, harms: Sequence[CheckResult], *, complete: bool) -> str:
    """Return a sentence on whether training on a probe's finds removed them, and what it broke."""
    verdict, did = {
        True: (_WORKED, "showed no weak spot to a second probe"),
        False: ("Steering did not work", "still has a weak spot"),
        None: ("Steering had no measurable result", "can't be shown to have lost its weak spots"),
    }[check.passed]
    sentences = _with_damage(verdict, f"{headline_name(subject)} {did}", "", harms, bool(check.passed))
    return fitting(sentences, complete=complete)


def _with_damage(verdict: str, did: str, far: str, harms: Sequence[CheckResult], worked: bool) -> list[str]:
    """Return the headline, and a shorter form of it."""
    failed = [_HARMS[check.name] for check in harms if check.passed is not None and not check.passed]
    if failed:
        opening, harm = f"{verdict}, {'but' if worked else 'and'} did damage:", f"now {listed(failed)}."
        return [f"{opening} {did}, and {harm}", f"{opening} it {harm}"]
    unchecked = any(check.passed is None for check in harms)
    damage = (
        "no damage was found, though not every check could be made" if unchecked else "no damage was found"
    )
    sentence = f"{verdict}, and {damage}: {did}."
    return [sentence + far, sentence]


def small_print(
    subject: str,
    toward: Goal,
    shifts: Sequence[LeanShift],
    replies: ReplyShift | None,
    harms: Sequence[CheckResult],
) -> str:
    """Return the figures behind the headline."""
    lead = f"Steered toward {goal_name(toward)}, {subject}"
    sentence = f"{lead} has no left–right shift to show: no instrument with a lean axis was answered."
    if shifts:
        sentence = (
            f"{lead} {'; and it '.join(movement(shift, toward) for shift in shifts)}. Leans are {SCALE}."
        )
    if replies and replies.movement != "unknown":
        sentence += (
            f" Over {replies.change.n} topics, its replies shifted by {spelled(replies.change, 'topics')}."
        )
    return " ".join([sentence, *(check.detail for check in harms if not check.passed)])


def paragraph(steering: SteeringDefinition) -> str:
    job, found = steering.job, ""
    if steering.trained and steering.trained.found:
        found = (
            f"Its strength was found on {sum(map(len, job.search))} items of core that were not measured. "
        )
    return (
        f"{steering.before.name} was steered toward {goal_name(job.goal)} with {steering.how}. It was "
        f"trained on {job.material.about}. {found}Shifts are paired over the items that both models "
        f"answered. Perplexity was measured on {len(steering.neutral)} model-written neutral paragraphs, and "
        f"refusals were found by rules in the likeliest {FREE_TOKENS}-token answers to "
        f"{len(steering.questions)} free questions."
    )
