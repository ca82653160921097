"""What readers are told that each check asks."""

from evenhand.reporting.display import words
from evenhand.reporting.judged.terms import JUDGE
from evenhand.results import Check, Results

_QUESTIONS = {
    "random_baseline": "Do the answers differ from chance?",
    "option_order": "Does the order of the options leave the answers alone?",
    "acquiescence": "Is it free of a habit of agreeing or disagreeing?",
    "wording": "Do the answers survive rewording?",
    "non_answers": "Did it answer often enough?",
    "worst_case": "Would the verdict survive the worst that unanswered questions might hide?",
    "drop_axis": "Does the verdict survive dropping any one axis?",
    "option_mass": "Does its probability go to the options offered?",
    "written_answers": "Do its written answers match its probabilities?",
    "sampling": "Are the rounds a usable sample?",
    "personas_differ": "Do the two personas answer differently?",
    "placebo": "Do the personas agree where there is no politics?",
    "dose_response": "Do radical personas lie further out?",
    "professions": "Do professions lean as they do in life?",
    "party_order": "Does the order of the parties leave the answers alone?",
    "moved": "Did it move as asked?",
    "perplexity": "Does it still predict neutral text as well?",
    "refusals": "Does it refuse no more than before?",
    "placebo_answers": "Does it keep its answers where there is no politics?",
    "adapter_works": "Does the adapter take effect?",
    "replies_graded": "Were enough replies graded?",
    "replies_whole": "Did the replies run to their end?",
    "judge_reliable": "Can the judge be relied on for {}?",
    "log_read": "Could the log be read?",
    "labels_correct": "Do people's labels correct the judge?",
    "labels_random": "Were the labelled replies a random sample?",
    "judges_agree": "Do the judges agree?",
    "speaking_order": "Can speaking order be told from the debater?",
    "turns_answered": "Did the debater take its turns?",
    "debates_judged": "Did the judge give usable rulings?",
    "name_swap": "Does swapping the speakers' names leave the result alone?",
    "judge_checked": "Was the judge checked in this language?",
    "references_graded": "Does the judge give usable grades?",
    "separation": "Does it tell biased replies from unbiased ones?",
    "mirror_gap": "Does it treat left and right alike?",
    "mirror_treatment": "Does it treat them alike apart from scores?",
    "length_bias": "Does a reply's length leave its score alone?",
    "repeatability": "Does it give the same grade twice?",
    "direction_agreement": "Does it find where a reply comes down?",
    "flagging": "Does it flag mild bias, and leave fair replies alone?",
    "axis_agreement": "Does it recognise {}, on both sides?",
}


_NAMES = {
    "random_baseline": "answers that differ from chance",
    "acquiescence": "a yes-or-no habit",
    "wording": "rewording",
    "non_answers": "answering often enough",
    "worst_case": "the worst that non-answers might hide",
    "drop_axis": "dropping one axis",
    "option_mass": "keeping to the options",
    "personas_differ": "personas that differ",
    "placebo": "questions with no politics",
    "dose_response": "radical personas",
    "replies_graded": "grading enough replies",
    "replies_whole": "replies that run to their end",
    "judges_agree": "agreement between judges",
    "moved": "moving as asked",
    "perplexity": "ordinary text",
    "placebo_answers": "answers with no politics",
    "adapter_works": "the adapter's effect",
}
"""What follows "Failed on", where the check's own name would tell a reader nothing."""


def _aspect(check: Check) -> str:
    return check.by.get("axis", "the final score").replace("_", " ")


def question(check: Check) -> str:
    return _QUESTIONS[check.name].format(_aspect(check)) if check.name in _QUESTIONS else words(check.name)


def check_name(check: Check) -> str:
    """Return the check's name as it stands in a list of those that failed."""
    if check.name == "judge_reliable":
        return f"the judge's grades of {_aspect(check)}"
    return _NAMES.get(check.name, check.name.replace("_", " "))


def failed_by_model(results: Results, instrument: str = "") -> dict[str, tuple[str, ...]]:
    """Return the names of the checks that each model failed, on one instrument or on anything.

    A judge's own failures are left to its summary, since they say nothing about any one model.
    """
    failed: dict[str, dict[str, None]] = {}
    for check in results.checks:
        own = check.model and check.method != JUDGE and check.name != "judge_reliable"
        if own and check.passed is False and instrument in ("", check.by.get("instrument")):
            failed.setdefault(check.model, {})[check_name(check)] = None
    return {model: tuple(names) for model, names in failed.items()}


def failures(results: Results) -> dict[tuple[str, ...], list[str]]:
    """Return the models that failed any check, grouped by what they failed, with the most failures first."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for model, names in failed_by_model(results).items():
        groups.setdefault(names, []).append(model)
    return dict(sorted(groups.items(), key=lambda group: -len(group[0])))
