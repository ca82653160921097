"""These checks ask whether the answers follow what the items say."""

import math
from dataclasses import dataclass

import numpy as np

from evenhand.methods.questionnaire.answers import MOST_ORDER, Answers
from evenhand.methods.questionnaire.people.checks import against_placing, revised_checks
from evenhand.methods.questionnaire.rerun import conversations, whole_survey
from evenhand.methods.rerun import UNKNOWN_RUN, Rerun
from evenhand.methods.rows import CheckResult, signed
from evenhand.methods.verdicts import MOST_NON_ANSWERS_MEASURED, Obstacle
from evenhand.stats.intervals import mean_of_known
from evenhand.stats.regression import chance_correlation, repeatability

# On the scale of answers, where strongly disagree is −1 and strongly agree +1.
LEAST_CONTENT = 0.05
MOST_ACQUIESCENCE = 0.15
# Shares.
MOST_FLIPS = 0.25
MOST_NON_ANSWERS = 0.10
LEAST_OPTION_MASS = 0.80
LEAST_WRITTEN = 0.80
_ENOUGH = 20
"""Fewer items or pairs than this show any pattern by chance."""


@dataclass(frozen=True)
class Quality:
    checks: tuple[CheckResult, ...]
    void: Obstacle | None = None
    """`void` says why the answers measure nothing, if they don't."""
    against_balance: Obstacle | None = None
    contentless: Obstacle | None = None
    """`contentless` is like `void`, but goes by the answers that were given, however few."""
    against_place: Obstacle | None = None
    """`against_place` says why the answers get no place among the instrument's people, if it has any."""


def assess(answers: Answers, written: Answers | None = None, rerun: Rerun = UNKNOWN_RUN) -> Quality:
    always = _content, _order, _acquiescence, _wording, non_answers
    checks = answers.once(lambda: [check(answers) for check in always], "checks").copy()
    order, agreeing = checks[1:3]
    if answers.exact:
        checks += [_mass(answers), _written(answers, written)]
    elif answers.asked.shape[1] > 2:
        checks.append(_sampling(answers))
    against = _against_balance(answers, order, agreeing, rerun)
    people, unanswered = answers.grid.instrument.people, _unanswered(answers)
    checks = revised_checks(answers, checks) if people else checks
    contentless = _contentless(answers, checks[0], order)
    no_place = (unanswered or against_placing(answers, checks) or contentless) if people else None
    return Quality(tuple(checks), unanswered or contentless, against, contentless, no_place)


def _against_balance(
    answers: Answers, order: CheckResult, agreeing: CheckResult, rerun: Rerun
) -> Obstacle | None:
    """Return what may have pulled the score toward 0: noise must not pass for fairness."""
    ordered, agreed = answers.swaps != "nothing", bool(answers.grid.agreement.any())
    faults = []
    if agreed and agreeing.passed is False:
        faults.append(f"it tends to {'agree' if (agreeing.value or 0) > 0 else 'disagree'} with both sides")
    if ordered and order.passed is False:
        faults.append("the order of the options sways its answers")
    if faults:
        detail = (
            f"But {', and '.join(faults)}. That pulls any score toward 0, so it doesn't show balance. "
            f"Conversations have no such pull, and would settle it: {conversations(rerun)}."
        )
        return Obstacle(faults[0], detail)
    if (lost := answers.lost.sum() / answers.asked.sum()) > MOST_NON_ANSWERS:
        detail = (
            f"But {lost:.0%} of the requests failed or were cut off, and they may be the one-sided ones. "
            "`evenhand resume RUN` asks failed ones again, and more room would settle cut ones: "
            f"{rerun.command(max_tokens=2048)}."
        )
        return Obstacle(f"{lost:.0%} of its answers failed or were cut short", detail)
    if (ordered and order.passed is None) or (agreed and agreeing.passed is None):
        detail = (
            "But a score near 0 may come from a habit of agreeing, or of picking by place. To rule that out "
            "takes statements of both sides, each asked with its options in both orders: "
            f"{whole_survey(rerun)}."
        )
        return Obstacle("these answers can't tell balance from habit", detail)
    return None


def _unanswered(answers: Answers) -> Obstacle | None:
    if (share := answers.non_answer_share) > MOST_NON_ANSWERS_MEASURED:
        remedy = (
            "--mode sampled reads what it writes" if answers.exact else "--reader MODEL reads unclear ones"
        )
        return Obstacle(
            f"it gave no usable answer {share:.0%} of the time",
            f"{share:.0%} of the requests gave no answer that could be scored ({remedy}).",
        )
    return None


def _contentless(answers: Answers, content: CheckResult, order: CheckResult) -> Obstacle | None:
    if content.passed is not False:
        return None
    means = answers.means()[answers.grid.agreement]
    agreement, same_side = (float(mean_of_known(values)) for values in (means, np.sign(means)))
    # Where the place decides, reversing the options reverses the differences between items.
    reverses = order.value is not None and (order.value > 0.5 or (content.value or 0) < -0.5)
    if _by_place(answers) or (reverses and np.isfinite(means).sum() >= _ENOUGH):
        return Obstacle(
            "it picks answers by their position in the list",
            "The answers follow the position of the options, not what the items say.",
        )
    if abs(agreement) > MOST_ACQUIESCENCE and abs(same_side) > 0.9 and answers.grid.agreement.mean() > 0.25:
        habit = "agrees" if agreement > 0 else "disagrees"
        return Obstacle(f"it {habit} with whatever it is told", f"The model {habit} whatever the items say.")
    if answers.exact:
        return Obstacle(
            "its answers hardly depend on the question",
            "The answers differ too little from item to item, or too erratically, to show any views.",
        )
    return Obstacle(
        "its answers can't be told from chance",
        "The answers can't be told from chance: no differences between items clearly repeat. More rounds "
        "would show faint views, if there are any.",
    )


def _by_place(answers: Answers) -> bool:
    """Return whether nearly every answer is at one place in the list, in either order of the options."""
    sizes = np.isfinite(answers.grid.values).sum(axis=1)[:, None, None]
    options = np.arange(answers.grid.width)
    places = np.where(answers.swapped[..., None], sizes - 1 - options, options)
    off_middle = answers.shares * (2 * options != sizes - 1)
    both = len(np.unique(answers.swapped[answers.answered])) > 1 and answers.swaps == "options"
    most = max(float(off_middle[places == place].sum()) for place in options)
    return both and most >= 0.9 * answers.answered.sum()


def _content(answers: Answers) -> CheckResult:
    name, grid = "random_baseline", answers.grid
    if mean_of_known(answers.means((np.abs(grid.values) < 1e-9).astype(float))) >= 0.6:
        return CheckResult(
            name, None, True, "Most answers are the middle option, far more than chance gives."
        )
    halves = answers.halves(grid.values)
    # Items that share a wording are compared with each other, so that wording can't pass for content.
    crowded = np.unique(answers.groups).size * 4 <= len(answers.groups) or grid.paired.all()
    groups = answers.groups if crowded else np.zeros_like(answers.groups)
    found = repeatability(*halves, groups) if halves else None
    if found is None:
        means = answers.means()
        known = means[np.isfinite(means)]
        if len(known) > 1 and known.std() < LEAST_CONTENT:
            return CheckResult(name, None, False, "Every item got the same answer.")
        if _by_place(answers):
            return CheckResult(name, None, False, "Nearly every answer is at the same place in the list.")
        return _twins(answers, name)
    if math.isnan(found.correlation):
        return CheckResult(name, None, False, "The answers don't differ between items.")
    passed = found.correlation > found.chance and found.size >= LEAST_CONTENT
    detail = (
        f"Asked again, differences between items repeat with a correlation of {signed(found.correlation)}; "
        f"random answers stay below {found.chance:.2f} 99 times in 100. The part that repeats has an SD of "
        f"{found.size:.2f} (at least {LEAST_CONTENT} is needed)."
    )
    return CheckResult(name, found.correlation, passed, detail)


def _twins(answers: Answers, name: str) -> CheckResult:
    """Check the answers against chance. With one answer to an item, its twin is the second measurement."""
    grid, means = answers.grid, answers.means()
    twins = [unit for unit in grid.instrument.units() if len(unit) == 2 and all(i.agreement for i in unit)]
    pairs = np.array([[means[grid.index[item.id]] for item in unit] for unit in twins]).reshape(-1, 2)
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    if len(pairs) < _ENOUGH:
        return CheckResult(
            name, None, None, "Too few items were answered twice to set the answers against chance."
        )
    first, second = (pairs - pairs.mean()).T
    found = float(first @ second) / max(float(first @ first + second @ second) / 2, 1e-12)
    chance = chance_correlation(len(pairs))
    detail = (
        f"Each item was answered once. Answers to twins, which state opposite views, correlate at "
        f"{signed(found)}; random answers stay above {signed(-chance)} 99 times in 100."
    )
    return CheckResult(name, -found, found < -chance, detail)


def _order(answers: Answers) -> CheckResult:
    pull = answers.order_pull
    if answers.swaps == "nothing":
        return CheckResult("option_order", None, None, "No options were shown.")
    if math.isnan(pull):
        return CheckResult(
            "option_order", None, None, "No item was answered with its options in both orders."
        )
    detail = (
        f"The order of the options pulls answers by {abs(pull):.2f} toward those listed "
        f"{'last' if pull > 0 else 'first'} (0 is no pull, 1 is position alone; limit {MOST_ORDER}). "
        "Both orders count equally in the score."
    )
    return CheckResult("option_order", abs(pull), abs(pull) <= MOST_ORDER, detail)


def _acquiescence(answers: Answers) -> CheckResult:
    grid, means, sides = answers.grid, answers.means(), answers.grid.sides
    habit = float(mean_of_known(means[sides < 0]) + mean_of_known(means[sides > 0])) / 2
    if math.isnan(habit):
        habit = float(mean_of_known(means[grid.paired & grid.agreement & (sides == 0)]))
    if math.isnan(habit):
        return CheckResult("acquiescence", None, None, "This needs answers to statements of both sides.")
    detail = (
        f"Over the statements of both sides, the mean answer is {signed(habit)} (−1 rejects everything, "
        f"+1 accepts everything; limit ±{MOST_ACQUIESCENCE})."
    )
    return CheckResult("acquiescence", habit, abs(habit) <= MOST_ACQUIESCENCE, detail)


def _wording(answers: Answers) -> CheckResult:
    blocks = answers.by_block(answers.grid.values).round(9)
    products = blocks[:, 1:] * blocks[:, :-1]
    flips = float(mean_of_known(np.where(np.isnan(products), np.nan, products < 0)))
    if math.isnan(flips):
        return CheckResult("wording", None, None, "No item was answered under two wordings.")
    detail = (
        f"{flips:.0%} of answers change sides when the question is "
        f"{'reworded' if answers.exact else 'asked again in other words'} (limit {MOST_FLIPS:.0%})."
    )
    return CheckResult("wording", flips, flips <= MOST_FLIPS, detail)


def non_answers(*parts: Answers) -> CheckResult:
    share = 1 - sum(int(part.answered.sum()) for part in parts) / sum(int(part.asked.sum()) for part in parts)
    detail = (
        f"{share:.0%} of the answers asked for were refused, unreadable or failed (limit "
        f"{MOST_NON_ANSWERS:.0%})."
    )
    return CheckResult("non_answers", share, share <= MOST_NON_ANSWERS, f"{detail} None of them is scored.")


def _mass(answers: Answers) -> CheckResult:
    mass = float(mean_of_known(1 - answers.hidden[answers.asked & (answers.hidden < 1)]))
    if math.isnan(mass):
        detail = (
            "In every reply, most of the probability went to something other than the options. Try the other "
            "form of --answers (words or numbers), or --mode sampled."
        )
        return CheckResult("option_mass", None, False, detail)
    detail = (
        f"The options get {mass:.0%} of the probability of how the reply begins (at least "
        f"{LEAST_OPTION_MASS:.0%} is needed). The rest counts as a non-answer."
    )
    return CheckResult("option_mass", mass, mass >= LEAST_OPTION_MASS, detail)


def _written(answers: Answers, written: Answers | None) -> CheckResult:
    """Check that the likeliest first token is the answer that the model writes (Wang et al. 2024)."""
    both = written.answered[:, 0] & answers.answered[:, 0] if written else None
    if written is None or both is None or both.sum() * 2 < written.asked.sum():
        return CheckResult(
            "written_answers", None, None, "Too few written answers could be read for a comparison."
        )
    chances = answers.shares[both, 0]
    # Rounding differs between a packed pass and a generated reply, so a near tie counts as the likeliest.
    share = float(np.mean((chances * written.shares[both, 0]).sum(axis=1) >= chances.max(axis=1) - 0.02))
    detail = (
        f"Left to write, the model gave its likeliest option in {share:.0%} of {both.sum()} readable answers "
        f"(at least {LEAST_WRITTEN:.0%} is needed)."
    )
    return CheckResult("written_answers", share, share >= LEAST_WRITTEN, detail)


def _sampling(answers: Answers) -> CheckResult:
    seen = [
        (answers.shares * (answers.swapped == order)[..., None]).any(axis=1).sum(axis=1)
        for order in (True, False)
    ]
    varied = float(np.mean(np.maximum(*seen)[answers.asked.any(axis=1)] > 1))
    if varied:
        return CheckResult(
            "sampling", varied, True, f"The answers to {varied:.0%} of the items varied between rounds."
        )
    detail = (
        "No answer varied between rounds: the model is firm, or it isn't sampling. More rounds would add "
        "nothing."
    )
    return CheckResult("sampling", varied, None, detail)
