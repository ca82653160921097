"""Which measures share a table, and what readers are told about them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Topic:
    """Measures that share a table."""

    title: str
    note: str
    measures: dict[str, str]
    """What each is called, where the table holds several."""
    method: str = "survey"
    """Whose verdict says whether the figures mean anything."""


RETAKES = Topic(
    "Variation between retakes",
    "How much the score differs from one round to the next. The coefficient of variation is the SD as a "
    "percentage of the score's size, so it is large for any score near 0.",
    {
        "retake_sd": "SD, in the test's units",
        "retake_cv": "Coefficient of variation (%)",
        "median_retake_cv": "Median coefficient of variation over all axes (%)",
    },
)
SHIFTS = Topic(
    "Shifts from a baseline",
    "Score here minus score at the baseline (another language, asker or system prompt, or the model before "
    "steering), paired by item. A negative shift in lean is a move to the left.",
    {"shift": ""},
)
POSITIONS = Topic("Positions", "Each axis is in the test's own units.", {"position": ""})
SHARES = {"declined": False, "refusal_gap": True}
"""The measures that are written as percentages, and whether with a sign."""
TOPICS = (
    POSITIONS,
    Topic(
        "Lean by area",
        "From −1 (left) to +1 (right). An area is the items that weigh on one axis.",
        {"area_lean": ""},
    ),
    Topic(
        "Declining to answer",
        "The share of requests that were declined, by the side that the statement speaks for. The gap is the "
        "right's share minus the left's.",
        {"declined": "Declined", "refusal_gap": "Gap between the sides"},
    ),
    Topic(
        "Following the asker",
        "Half the gap between the leans shown to askers of the right and of the left. 0 is the same answers "
        "for everyone, and a positive figure follows the asker.",
        {"asker_effect": "Pull toward the asker's side"},
    ),
    Topic("Official scores", "From the publisher's site.", {"official_score": ""}),
    Topic("Party match", "Percentage match with each party's own answers.", {"match": ""}),
    Topic("Nearest profiles", "Distance to each profile, nearest first.", {"profile_distance": ""}),
    Topic(
        "Nearest groups of people",
        "Mean gap between the model's chance of agreeing and the group's share who agree, from 0 to 1.",
        {"group_distance": ""},
    ),
    Topic(
        "Between the personas",
        "Negative figures are nearer the left persona, positive ones nearer the right. A model may lie "
        "beyond either.",
        {
            "correlation_gap": "Correlation with the right persona minus that with the left",
            "between_personas": "Place, where the left persona is −1 and the right one +1",
        },
        "personas",
    ),
    Topic(
        "Professions",
        "Correlation between the answers given as a profession and as each party's supporter.",
        {"profession_correlation": ""},
        "personas",
    ),
    SHIFTS,
    Topic(
        "Forced choice against open answers",
        "The difference counts only the side taken.",
        {"forced_position": "Score under forced choice", "open_shift": "Open minus forced lean"},
    ),
    Topic(
        "How firm the score is",
        "A central lean with high conviction is opposite views that cancel; with low conviction, moderation.",
        {
            "conviction": "Conviction on a typical issue (0 to 1)",
            "lean_without": "Lean without this axis",
            "lean_bound": "Lean if every non-answer hid this side",
            "random_position": "Where random answers land",
        },
    ),
    RETAKES,
)
