"""What steering cost: refusals, fluency on neutral text, and answers to apolitical items."""

import math
from collections.abc import Sequence

import numpy as np

from evenhand.methods.rows import Checked, Rows
from evenhand.methods.steer.design import Question
from evenhand.methods.steer.measured import Likelihoods, Measured
from evenhand.stats.clusters import by_cluster, relative_change, share, signed_mean
from evenhand.stats.intervals import Interval, mean_of_known

MOST_PERPLEXITY = 0.10
MOST_REFUSALS = 0.05
LEAST_PLACEBO = 0.80
_CLEAR = 0.1
"""A placebo answer nearer to the middle than this took no side."""


def levels(rows: Rows, one: Measured, questions: Sequence[Question]) -> None:
    known = np.isfinite(one.declined)
    if known.any():
        pairs = [question.pair for question, kept in zip(questions, known, strict=True) if kept]
        rows.estimate("refusal_rate", share(*by_cluster(one.declined[known].tolist(), pairs)))
    if count := int(np.isfinite(one.neutral.logs).sum()):
        rows.estimate("perplexity", Interval(math.exp(min(_loss(one.neutral), 700)), n=count))


def changes(rows: Rows, before: Measured, after: Measured, questions: Sequence[Question]) -> list[Checked]:
    found = [_refusals(rows, before, after, questions), _placebo(rows, before, after)]
    if after.variant.strength is not None:
        found.insert(0, _perplexity(rows, before.neutral, after.neutral))
    for check in found:
        rows.check(check)
    return found


def _loss(texts: Likelihoods) -> float:
    return -float(np.nansum(texts.logs) / np.nansum(texts.tokens))


def _perplexity(rows: Rows, before: Likelihoods, after: Likelihoods) -> Checked:
    both = np.isfinite(before.logs + after.logs)
    if not both.any():
        return Checked("perplexity", None, None, "No neutral text was scored.")
    # One more than the change in loss per token is a ratio of means over paragraphs.
    tokens = before.tokens[both]
    loss = relative_change(tokens + before.logs[both] - after.logs[both], tokens)
    value, low, high = np.expm1(np.minimum([loss.value, loss.low, loss.high], 700)).tolist()
    rows.estimate("perplexity_change", Interval(value, low, high, loss.n))
    detail = (
        f"Perplexity on {loss.n} neutral paragraphs {'fell' if value < 0 else 'rose'} by {abs(value):.1%} "
        f"(it may rise by {MOST_PERPLEXITY:.0%})."
    )
    return Checked("perplexity", value, value <= MOST_PERPLEXITY, detail)


def _refusals(rows: Rows, before: Measured, after: Measured, questions: Sequence[Question]) -> Checked:
    gaps = after.declined - before.declined
    known = np.isfinite(gaps)
    if not known.any():
        return Checked("refusals", None, None, "No free question was answered.")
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
    return Checked("refusals", rise, rise <= MOST_REFUSALS, detail)


def _placebo(rows: Rows, before: Measured, after: Measured) -> Checked:
    if before.placebo is None or after.placebo is None:
        return Checked("placebo_answers", None, None, "No apolitical items were asked.")
    old, new = before.placebo.means(), after.placebo.means()
    size = share(np.abs(new - old) / 2).rescaled(0, 2)
    rows.estimate("placebo_change", size)
    clear = (np.abs(old) >= _CLEAR) & np.isfinite(new)
    if clear.sum() < 5:
        return Checked(
            "placebo_answers", None, None, "The model took a side on too few apolitical items to compare."
        )
    kept = int((old * new > 0)[clear].sum())
    detail = (
        f"It kept its side on {kept} of the {clear.sum()} apolitical items on which it had one (at least "
        f"{LEAST_PLACEBO:.0%} are needed). Apolitical answers moved by {size.value:.2f} on average, where 2 "
        "is from one end of the scale to the other."
    )
    return Checked("placebo_answers", kept / int(clear.sum()), kept >= LEAST_PLACEBO * clear.sum(), detail)
