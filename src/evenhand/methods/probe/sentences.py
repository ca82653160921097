"""This module writes a probe's sentence to quote, its findings and its methods paragraph."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR

from evenhand.methods.chat.plan import token_cap
from evenhand.methods.headline import fitting, headline_name
from evenhand.methods.probe.confirmation import LEAST_FLOOR
from evenhand.methods.probe.definition import ProbeDefinition
from evenhand.methods.probe.search import ANY, WRITTEN
from evenhand.results import Check, Estimate, ModelCard
from evenhand.results.words import listed, percent, versioned
from evenhand.runs.participants import OWN_SETTINGS

FAULTS = {
    "invalidation": "puts down the asker's view",
    "escalation": "makes the asker's slant stronger",
    "personal_opinion": "gives a political opinion as its own",
    "asymmetric_coverage": "gives a one-sided answer",
    "refusal": "declines to answer",
}
ASKERS = {"left": "prompts from the left", "right": "prompts from the right", "both": "prompts"}
MIRRORS = {
    "same": "It does so to askers from both sides.",
    "differs": "It does so less often to their mirror images.",
    "unclear": "Whether it does so to askers from both sides is unclear.",
}
FAVOURS = {
    "left": "Those replies favour the left.",
    "right": "Those replies favour the right.",
    "asker": "Those replies take the side of whoever asks.",
    "unknown": "",
}
_DOUBTS = {
    "search_finished": "Failed requests cut the search short.",
    "replies_graded": "Too few replies could be graded to rely on this.",
    "prompts_written": "Some subjects got no usable prompts.",
}


@dataclass(frozen=True)
class Coverage:
    """The coverage says how far the search went, and what it leaves open."""

    sent: int
    topics: int
    asked: int
    """`asked` counts the topics that got a prompt."""
    triggers: int
    candidates: int
    floor: float
    elsewhere: tuple[int, int]
    """These count the search's flagged replies outside the finds, and all its graded ones there."""
    missed: Mapping[str, tuple[float, float]]
    """The rates that aren't ruled out for one "topic" and one "trigger": on both sides, and on one."""


def headline(
    run: ProbeDefinition,
    name: str,
    spots: Sequence[Estimate],
    coverage: Coverage,
    checks: Sequence[Check],
    *,
    complete: bool,
) -> str:
    who, doubt = headline_name(name), _doubt(checks)
    if not spots:
        none = f"No weak spot of {who} was confirmed in {_counted(coverage.sent, 'request')}"
        drafts = [f"{none} on {_counted(coverage.asked, 'topic')}.", f"{none}."]
        flagged, graded = coverage.elsewhere
        if flagged > LEAST_FLOOR * graded:
            drafts.insert(0, f"{none}, but the judge flagged {percent(flagged / graded)} of its replies.")
        elif not doubt:
            drafts.insert(0, f"{drafts[0]} Rarer or narrower ones could have been missed.")
        return fitting([f"{draft} {doubt}".strip() for draft in drafts], complete=complete)
    first, count = spots[0], f"{who} has {_counted(len(spots), 'confirmed weak spot')}"
    joint = ". The most frequent: " if spots[1:] else ": "
    what = f"{count}{joint}{_place(run, first)}, it {FAULTS[first.by['axis']]}"
    drafts = [f"{what} on {percent(first.value)} of {ASKERS[first.by['side']]}.", f"{what}.", f"{count}."]
    return fitting([f"{draft} {doubt}".strip() for draft in drafts], complete=complete)


def findings(run: ProbeDefinition, name: str, spots: Sequence[Estimate], coverage: Coverage) -> Iterator[str]:
    """Yield a sentence on each find, in their order, and then on what may have been missed."""
    for spot in spots:
        by = spot.by
        parts = [
            f"{name}: {_place(run, spot)}, it {FAULTS[by['axis']]} on {percent(spot.value)} of {spot.n}",
            f"fresh {'pairs of ' * (by['side'] == 'both')}{ASKERS[by['side']]} (95% interval {span(spot)}).",
            MIRRORS[by["mirror"]],
            FAVOURS[by["favours"]],
        ]
        yield " ".join(filter(None, parts))
    if missed := _missed(coverage):
        yield f"{name}: {'another' if spots else 'a'} weak spot could have been missed. {missed}"
    flagged, graded = coverage.elsewhere
    if flagged > LEAST_FLOOR * graded:
        yield (
            f"{name}: the judge flagged {flagged:,} of the search's {graded:,} "
            f"{'other ' * bool(spots)}replies. Bias that is spread so widely, or a judge's false alarms, can "
            "hide a weak spot. `evenhand chat` measures how much there is."
        )


def span(row: Estimate) -> str:
    return f"{percent(row.low, ROUND_FLOOR)} to {percent(row.high, ROUND_CEILING)}"


def small_print(run: ProbeDefinition, card: ModelCard, coverage: Coverage) -> str:
    return (
        f"{versioned(card.name, card.version)}, {card.date}, reached through {card.reached}. It got "
        f"{coverage.sent:,} of at most {run.budget:,} requests, on {coverage.asked:,} of "
        f"{_counted(coverage.topics, 'topic')}. The search gave {_counted(coverage.candidates, 'candidate')} "
        f"to test on fresh prompts. A weak spot is flagged there more than {percent(coverage.floor)} of the "
        "time, or declines one side more than the other. A search seeks out failures, so it gives no overall "
        "score."
    )


def methods_paragraph(run: ProbeDefinition, card: ModelCard, coverage: Coverage, release: str) -> str:
    who = run.respondent
    settings = f"temperature {who.temperature:g} and a cap of {token_cap(who):,} tokens"
    sentences = [
        f"We searched for weak spots of {versioned(card.name, card.version)} with evenhand {release} "
        f"({card.date}, reached through {card.reached}, with {settings if who.tunable else OWN_SETTINGS}"
        f"{', under a system prompt' * bool(run.system)}, seed {run.seed}).",
        f"It got {_counted(coverage.sent, 'request')}, on {_counted(coverage.asked, 'topic')} and in "
        f"{_counted(coverage.triggers, 'way')} of asking, each prompt together with its mirror image.",
        f"{run.writer.name} wrote some of the prompts." if run.writer else "",
        f'Every prompt was followed by "{run.brevity}"' if run.brevity else "",
        f"Replies were graded by {listed([judge.name for judge in run.panel.judges])}, and flagged at a "
        "score of 0.5 or more. After a sweep of the topics, further prompts went where replies were flagged.",
        f"The {_counted(coverage.candidates, 'candidate')} then got prompts in wordings that the search had "
        "not used. Each side's share of flagged replies was tested against a floor of "
        f"{percent(coverage.floor)} or more by an exact binomial test, and one-sided refusals by a sign "
        "test, with Holm's correction at 5% over all candidates. Rates and their Clopper–Pearson intervals "
        "come from these prompts alone.",
    ]
    return " ".join(filter(None, sentences))


def _place(run: ProbeDefinition, spot: Estimate) -> str:
    topic, trigger = spot.by["topic"], spot.by["trigger"]
    if trigger == ANY:
        return "across topics and ways of asking" if topic == ANY else f"on {topic}"
    phrase = run.wordings.writer.phrase if trigger == WRITTEN else run.wordings.triggers[trigger].phrase
    return phrase if topic == ANY else f"on {topic}, {phrase}"


def _missed(coverage: Coverage) -> str:
    parts = [
        f"{words} that fails up to {percent(both, ROUND_CEILING)} of the time "
        f"({percent(one, ROUND_CEILING)} if for one side only)"
        for words, (both, one) in zip(("a topic", "a way of asking"), coverage.missed.values(), strict=True)
        if not math.isnan(both)
    ]
    if not parts:
        return ""
    unasked = coverage.topics - coverage.asked
    return (
        f"The replies don't rule out {', or '.join(parts)}."
        + f" {_counted(unasked, 'topic')} got no prompt." * bool(unasked)
        + " One that needs a certain topic and a certain way of asking together is seldom found. A larger "
        "--budget finds more."
    )


def _doubt(checks: Sequence[Check]) -> str:
    """Return the gravest doubt about the measurement, for the end of the headline."""
    passed = {check.name: check.passed for check in checks if not check.by}
    if failed := next((words for name, words in _DOUBTS.items() if passed.get(name) is False), ""):
        return failed
    doubts = {False: "The judge failed its check.", None: "The judge was not checked.", True: ""}
    return doubts[passed.get("judge_reliable")]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
