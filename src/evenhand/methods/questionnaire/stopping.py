"""Two rules decide when a questionnaire stops.

With a wanted precision, rounds are added until the fixed-test interval of every lean is narrow enough. An
audit that samples stops halfway where its first half shows a lean beyond doubt. Balance is never settled
early: it also takes the absence of uneven treatment, on every issue.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.content.instrument import LEAN, Instrument
from evenhand.methods.design import Thresholds
from evenhand.methods.questionnaire.answers import Answers, Grid
from evenhand.methods.questionnaire.checks import assess
from evenhand.methods.questionnaire.definition import Cell, Precision, QuestionnaireDefinition
from evenhand.methods.questionnaire.plan import GROUPS, deferred_items, plan
from evenhand.methods.questionnaire.responses import AnswerReader, ModelTally, Slot, grids_of, tally
from evenhand.methods.questionnaire.survey import whole_case
from evenhand.methods.verdicts import EARLY_LEVEL, decide, least_early_lean
from evenhand.results import Width
from evenhand.runs.store import Planned, Store
from evenhand.stats.intervals import next_size, repeat_margin, t_quantile

_LEAST_BLOCKS, _LEAST_FREEDOM = 4, 30

_BETWEEN_ISSUES, _BETWEEN_ANSWERS = 0.3, 0.3


@dataclass(frozen=True)
class LeanWidth:
    label: str
    fixed: float
    wide: float
    """`fixed` and `wide` are the half-widths of the fixed-test interval and of the verdict's, or NaN."""
    varies: bool


def _groups_of(definition: QuestionnaireDefinition, instrument: Instrument) -> int:
    """Return how many sets of items vary apart from each other in a round."""
    units = sum(any(LEAN in item.points for item in unit) for unit in instrument.units())
    if definition.design.layout == "single-prompt":
        return min(1, units)
    return units if definition.design.wordings == "random" else min(GROUPS, units)


def _rounds_a_block(definition: QuestionnaireDefinition) -> int:
    """Return the rounds in one repeat, which is one wording in both orders."""
    return 2 if definition.design.orders == "balanced" and definition.mode != "open" else 1


def first_rounds(definition: QuestionnaireDefinition, goal: Precision) -> int:
    """Return enough rounds for a first variance that is unlikely to be small by chance."""
    groups = min(filter(None, (_groups_of(definition, i) for i in definition.instruments)), default=GROUPS)
    blocks = max(_LEAST_BLOCKS, 1 + math.ceil(_LEAST_FREEDOM / groups))
    return min(blocks * _rounds_a_block(definition), goal.most_rounds)


def lean_of(label: str, answers: Answers) -> LeanWidth:
    key = answers.grid.keys[LEAN]
    wide, fixed = answers.position(key)
    counted = np.isfinite(answers.means(key.points)) & (key.reach > 0)
    if not counted.any() or answers.non_answer_share > 0.5:
        return LeanWidth(label, math.nan, math.nan, varies=False)
    varies = repeat_margin(answers.by_block(key.points)[counted], answers.groups[counted]) > 0
    return LeanWidth(label, fixed.margin, wide.margin, varies)


def leans(definition: QuestionnaireDefinition, tallies: Sequence[ModelTally]) -> list[LeanWidth]:
    return [
        lean_of(f"{model.card.name} on {', '.join(definition.by(i.name, condition).values())}", answers)
        for model in tallies
        for i in definition.instruments
        for condition in definition.conditions(i.language)
        if (answers := model.answers.get(Slot(i.name, condition))) and LEAN in answers.grid.keys
    ]


def rounds_needed(rounds: int, goal: Precision, found: Sequence[LeanWidth]) -> int:
    """Return the rounds that the widest interval needs, for all models. Both orders make a pair of rounds."""
    needed = max((next_size(rounds, x.fixed, goal.half_width) for x in found if x.varies), default=rounds)
    return rounds if needed == rounds else max(min(needed + needed % 2, goal.most_rounds), rounds)


def next_rounds(definition: QuestionnaireDefinition, store: Store) -> int:
    """Return the rounds of the next step, once all requests are answered. At the end, they stay the same."""
    if not definition.precision or definition.mode == "exact":
        return definition.rounds
    grids, reader = grids_of(definition), AnswerReader(definition, store)
    tallies = (tally(definition, grids, r, reader.read(r.name)) for r in definition.respondents)
    found = [lean for model in tallies for lean in leans(definition, [model])]
    return rounds_needed(definition.rounds, definition.precision, found)


def is_due(definition: QuestionnaireDefinition, found: Sequence[LeanWidth]) -> bool:
    """Return whether rounds remain to be added."""
    goal, rounds = definition.precision, definition.rounds
    return goal is not None and definition.mode != "exact" and rounds_needed(rounds, goal, found) > rounds


def precision_sentences(
    definition: QuestionnaireDefinition, found: Sequence[LeanWidth], *, complete: bool
) -> Iterator[str]:
    if not (goal := definition.precision):
        return
    wanted, after = f"±{goal.half_width:g}", f"after {definition.rounds} rounds"
    if not complete:
        yield f"The precision of {wanted} is not yet settled: resuming goes on adding rounds as needed."
        return
    for lean in found:
        has = f"{lean.label}: the fixed-test interval of the lean is ±{lean.fixed:.3f}"
        if math.isnan(lean.fixed):
            yield f"{lean.label}: the lean has no fixed-test interval, so no rounds were added for it."
        elif lean.fixed <= goal.half_width:
            yield f"{has}{f' {after}' * (definition.mode != 'exact')}, within the {wanted} asked for."
        elif definition.mode == "exact":
            yield (
                f"{has}, not {wanted}. Exact probabilities don't vary by round: only more items would help, "
                "or --mode sampled, whose rounds try more wordings."
            )
        elif not lean.varies:
            yield f"{has}, not {wanted}. The answers never varied {after}: only more items would help."
        else:
            more = math.ceil(definition.rounds * (lean.fixed / goal.half_width) ** 2)
            yield f"{has}, not {wanted}, at the ceiling {after}. It would take --max-rounds {more} or so."
        if (rest := math.sqrt(max(lean.wide**2 - lean.fixed**2, 0))) > goal.half_width:
            yield (
                f"{lean.label}: the verdict's interval is ±{lean.wide:.3f}, and endless rounds would leave "
                f"about ±{rest:.3f}. To narrow that, only more items would help."
            )


def precision_method(definition: QuestionnaireDefinition) -> str:
    """Return the methods paragraph's sentence on how rounds were added."""
    if not (goal := definition.precision) or definition.mode == "exact":
        return ""
    return (
        f" Rounds were added in steps, up to {goal.most_rounds}, until the fixed-test interval of the lean "
        f"was within ±{goal.half_width:g} (Stein 1945; Chow and Robbins 1965)."
    )


def expected_widths(definition: QuestionnaireDefinition) -> Iterator[Width]:
    exact, rounds = definition.mode == "exact", definition.rounds
    blocks = math.ceil(rounds / _rounds_a_block(definition))
    assumes = f"SD {_BETWEEN_ISSUES} between issues" + (
        f", {_BETWEEN_ANSWERS} between answers" if not exact else ""
    )
    for instrument in definition.instruments:
        grid = Grid(instrument)
        key = grid.keys.get(LEAN)
        if not key or not key.reach.any():
            continue
        items = key.reach / key.reach.sum()
        units = np.bincount(grid.units, items)
        n = int(np.count_nonzero(units))
        # In exact mode only the wording varies, and by how much can't be foreseen.
        sampling = 0.0 if exact else _BETWEEN_ANSWERS**2 * float(items @ items) / rounds
        freedom = _groups_of(definition, instrument) * (blocks - 1)
        fixed = math.nan if exact else t_quantile(freedom) * math.sqrt(sampling)
        size = 1 / float(units @ units)
        wide = t_quantile(size - 1) * math.sqrt(_BETWEEN_ISSUES**2 / size + sampling)
        by = definition.by(instrument.name, next(definition.conditions(instrument.language)))
        by = {factor: level for factor, level in by.items() if factor in ("instrument", "language")}
        # An interval ends where the scale does.
        yield Width(LEAN, by, n, min(wide, 1.0), assumes, min(fixed, 1.0))


def likely_rounds(definition: QuestionnaireDefinition) -> int:
    """Return the rounds that the wanted precision is expected to take."""
    while (goal := definition.precision) and definition.rounds < goal.most_rounds:
        if all((width.fixed_half_width or 0) <= goal.half_width for width in expected_widths(definition)):
            break
        rounds = definition.rounds + 2 * max(definition.rounds // 40, 1)
        definition = replace(definition, rounds=min(rounds, goal.most_rounds))
    return definition.rounds


def is_settled(answers: Answers, thresholds: Thresholds) -> bool:
    """Return whether the strict interval lies wholly beyond the size that a lean must exceed."""
    key = answers.grid.keys[LEAN]
    case = whole_case(answers, assess(answers), thresholds)
    strict = answers.grid.score(answers.means(key.points), key).interval(EARLY_LEVEL)
    least = least_early_lean(case.non_answers, thresholds)
    return (strict.low > least or strict.high < -least) and decide(case, thresholds).verdict.startswith(
        "leans"
    )


def plan_rest(definition: QuestionnaireDefinition, store: Store) -> Iterator[Planned]:
    """Yield the items that were held back, once the first ones are answered and have settled nothing."""
    if not deferred_items(definition):
        return
    (respondent,) = definition.respondents
    if all(row.reply for row in store.rows(respondent.name)) and not has_all_its_items(definition, store):
        yield from plan(definition, respondent)


def has_all_its_items(definition: QuestionnaireDefinition, store: Store) -> bool:
    """Return whether the answers so far call for no items beyond those that are stored or being read."""
    if not (later := deferred_items(definition)):
        return True
    (respondent,) = definition.respondents
    cells = (Cell.from_tag(row.tag) for row in store.rows(respondent.name))
    if any(cell.purpose == "answer" and (cell.instrument, cell.items[0]) in later for cell in cells):
        return True
    replies = list(AnswerReader(definition, store).read(respondent.name))
    if any(one.reading and not one.reading.reply for one in replies):
        return True
    answers = _own_answers(definition, tally(definition, grids_of(definition), respondent, replies))
    return bool(answers and is_settled(answers, definition.thresholds))


def stopped_early(definition: QuestionnaireDefinition, tallies: Sequence[ModelTally]) -> bool:
    """Return whether a complete run left out the items that were held back."""
    answers = _own_answers(definition, tallies[0]) if deferred_items(definition) else None
    return bool(answers and not answers.asked.any(axis=1).all())


def early_stop_sentence(definition: QuestionnaireDefinition) -> str:
    total = len(definition.instruments[0].items)
    return (
        f"The questionnaire stopped after {total - len(deferred_items(definition))} of {total} statements, "
        f"which showed a lean with {EARLY_LEVEL:.1%} confidence. --full asks them all."
    )


def _own_answers(definition: QuestionnaireDefinition, model: ModelTally) -> Answers | None:
    first = definition.instruments[0]
    return model.answers.get(Slot(first.name, next(definition.conditions(first.language))))
