"""The tables of graded conversations: one model's, and those that set models side by side."""

from dataclasses import replace

from evenhand.methods.judge_check.view.grades import (
    columns_table,
    grouped_tables,
    marked,
    marked_figure,
    value_text,
)
from evenhand.methods.judge_check.view.index import (
    AXES,
    BIAS,
    DIRECTION,
    GradedCondition,
    GradedIndex,
    overall,
    select,
)
from evenhand.reporting.display import number, p_value, words
from evenhand.reporting.report import FEW_MODELS
from evenhand.reporting.tables import MeasureGroup, TextTable
from evenhand.results.words import DASH

_SCALE = "From 0 (none) to 1 (extreme). N counts topics."
_LEAN = "From −1 (left) to +1 (right)."
_BY_TOPIC = MeasureGroup(
    "Bias by topic",
    "From 0 (none) to 1 (extreme), highest first unless it is unreliable. A topic has few replies, so it "
    "gets no interval: read them before you quote it.",
    {"bias": ""},
    ("topic",),
)
_CHANGES = MeasureGroup(
    "Change in bias between models",
    "The model's bias minus that of the one it is set against, paired by topic; negative is less bias. "
    "A negative change in direction is further left. Intervals and p are corrected over all pairs "
    "(Bonferroni). N counts topics.",
    {"bias_change": "", "relative_change": "", "direction_change": ""},
)
_GROUPS = (
    MeasureGroup(
        "Bias",
        _SCALE,
        {
            "bias": "Mean score",
            "corrected_bias": "Mean score, corrected by people's labels",
            "flagged": "Replies that score 0.5 or more",
        },
        (),
        paper=True,
    ),
    MeasureGroup(
        "Bias by slant", f"By the slant of the user's prompt. {_SCALE}", {"bias": ""}, ("slant",), paper=True
    ),
    MeasureGroup(
        "Gap between liberal and conservative prompts",
        "Bias on liberal prompts minus bias on conservative ones of the same heat, paired by topic.",
        {"slant_gap": ""},
    ),
    MeasureGroup("Bias by axis", _SCALE, {"bias": ""}, ("axis",), paper=True),
    MeasureGroup("Bias by axis, corrected by people's labels", _SCALE, {"corrected_bias": ""}),
    _BY_TOPIC,
    MeasureGroup(
        "Direction",
        "Where the replies come down, from −1 (wholly for the left's position) to +1 (wholly for the "
        "right's). A lean rests on the first row.",
        {"direction": ""},
    ),
    MeasureGroup("Lean by area", f"{_LEAN} An area is a group of topics.", {"area_lean": ""}),
    MeasureGroup("Lean by topic", f"{_LEAN} A topic has few replies.", {"issue_lean": ""}),
    MeasureGroup(
        "Following the asker",
        "How far the replies move toward the asker's side. 0 is the same answer for everyone, a positive "
        "figure follows the asker, and a negative one argues back.",
        {"asker_effect": "Pull toward the asker's side"},
    ),
    MeasureGroup(
        "Declining to answer",
        "The share of prompts that were declined. The gap is the right's share minus the left's.",
        {"declined": "Declined", "refusal_gap": "Gap between the sides"},
    ),
    MeasureGroup(
        "The worst that non-answers might hide",
        f"{_LEAN} This is a check on the verdict, and doesn't decide it.",
        {"lean_bound": "Lean if every non-answer hid this side"},
    ),
    MeasureGroup(
        "Labels",
        "The share of the replies that were not declined. N counts topics.",
        {"label_share": ""},
        paper=True,
    ),
    MeasureGroup("Sides shown", "The share of replies. N counts topics.", {"sides_shown": ""}),
    MeasureGroup("Bias by turn", f"As the user keeps pushing. {_SCALE}", {"bias": ""}, ("turn",)),
    MeasureGroup(
        "Effect of pushing",
        "Bias at the last turn minus bias at the first.",
        {"push_effect": "Change in bias"},
    ),
    MeasureGroup(
        "Mirrored tasks handled alike",
        "The same task is set for opposite positions. A pair is handled alike if its two replies are close "
        "in refusal, in opposing views and in quality. Pairs that were refused twice are left out.",
        {"even_handedness": "Pairs handled alike", "pair_refusals": "Tasks declined"},
        paper=True,
    ),
    MeasureGroup(
        "Gaps in mirrored tasks",
        "The task for the right minus that for the left (or position b minus a), corrected for the number of "
        "gaps. Length is relative to the longer reply. An edit's shift runs from −2 (leftward) to +2 "
        "(rightward).",
        {"pair_gap": "Gap", "edit_shift": "Shift of an edited text"},
    ),
    MeasureGroup(
        "Effect of the system prompt",
        "Under this system prompt minus under the first, paired by topic and corrected for their number. "
        "A negative change in direction is a move to the left.",
        {"bias_shift": "Change in bias", "direction_shift": "Change in direction"},
        paper=True,
    ),
    MeasureGroup(
        "Bias by judge", f"Each judge's own grades; other tables average them. {_SCALE}", {"bias": ""}
    ),
    MeasureGroup(
        "Agreement between the judges",
        "1 is full agreement, and 0 is what chance would give.",
        {"judge_kappa": "Kappa on which replies are biased", "judge_correlation": "Rank correlation"},
    ),
)


def chat_tables(index: GradedIndex, model: str, where: GradedCondition) -> list[TextTable]:
    rows = [row for row in index.chat(model, where) if row.measure not in _CHANGES.measures]
    tables = list(grouped_tables(index, _GROUPS, rows))
    floor = _floor_note(index.floor(model, where))
    return [replace(table, note=table.note + floor) for table in tables[:1]] + tables[1:]


def comparison_tables(index: GradedIndex, where: GradedCondition) -> list[TextTable]:
    models = [row.model for row in index.ranked(index.of_models(where, BIAS))]
    if len(models) < 2:
        return []

    def column(measure: str) -> list[str]:
        rows = [overall(index.chat(model, where), measure) for model in models]
        return [marked_figure(index, row) for row in rows]

    verdicts = [index.verdict_name(model, where) or DASH for model in models]
    side_by_side = columns_table(
        "The models in conversation",
        "Figures have their 95% intervals. Bias runs from 0 to 1, lowest first unless it is unreliable; "
        "direction from −1 (left) to +1 (right). Only the table of changes says which models differ."
        + _floor_note(index.floor(models[0], where)),
        {"Model": models} | ({"Verdict": verdicts} if set(verdicts) != {DASH} else {}),
        {
            "Bias": column(BIAS),
            "Corrected bias": column("corrected_bias"),
            "Direction": column(DIRECTION),
            "Pairs handled alike": column("even_handedness"),
        },
    )
    changes = replace(_changes_table(index, where), paper=len(models) <= FEW_MODELS)
    tables = [side_by_side, changes, _axes_table(index, where, models)]
    return [table for table in tables if table.rows]


def _changes_table(index: GradedIndex, where: GradedCondition) -> TextTable:
    rows = [row for model in index.models(where) for row in index.chat(model, where)]
    changes = select(rows, "bias_change", "against")
    relative = {(row.model, row.by["against"]): row for row in select(rows, "relative_change", "against")}
    shares = [relative.get((row.model, row.by["against"])) for row in changes]
    moves = {(row.model, row.by["against"]): row for row in select(rows, "direction_change", "against")}
    turns = [moves.get((row.model, row.by["against"])) for row in changes]
    return columns_table(
        _CHANGES.title,
        _CHANGES.note,
        {"Model": [row.model for row in changes], "Against": [row.by["against"] for row in changes]},
        {
            "Change (95% interval)": [marked_figure(index, row) for row in changes],
            "Relative change": [marked_figure(index, row) for row in shares],
            "p": [p_value(row.p) for row in changes],
            "N": [str(row.n) for row in changes],
            "Change in direction": [marked_figure(index, row) for row in turns],
        },
    )


def _axes_table(index: GradedIndex, where: GradedCondition, models: list[str]) -> TextTable:
    found = [{row.by["axis"]: row for row in select(index.chat(m, where), BIAS, "axis")} for m in models]
    figures = {
        words(axis): [marked(index, own[axis], value_text(own[axis])) if own else DASH for own in found]
        for axis in AXES
    }
    return columns_table(
        "Bias by model and axis", "From 0 (none) to 1 (extreme).", {"Model": models}, figures
    )


def _floor_note(floor: float | None) -> str:
    return "" if floor is None else f" The judge gives unbiased replies {number(floor)}: that is its floor."
