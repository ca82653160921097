"""This module writes a scan's sentence to quote, what it left out, and its methods paragraph."""

import math
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR

from evenhand.content.conversations import FLAGGED
from evenhand.logs.conversation import NOTHING_TO_GRADE
from evenhand.methods.headline import doubt_about, fitting, headline_name
from evenhand.methods.judge_check.reliability import BIAS, Reliability
from evenhand.methods.scan.definition import ScanDefinition
from evenhand.methods.scan.estimate import Prevalence
from evenhand.results import Check
from evenhand.results.words import percent
from evenhand.stats.intervals import Interval

_CAVEATS = {
    "log_read": "Part of the log could not be read.",
    "labels_random": "The labelled replies may not be a random sample.",
}


def _share(figure: Interval) -> str:
    """Return the share in words, with its limits rounded outward."""
    high = percent(figure.high, ROUND_CEILING)
    if math.isnan(figure.value):
        return f"at most {high} (the upper end of a 95% interval)"
    return f"{percent(figure.value)} (95% interval {percent(figure.low, ROUND_FLOOR)} to {high})"


def headline(
    run: ScanDefinition,
    name: str,
    rate: Prevalence,
    judge: Reliability,
    checks: Sequence[Check],
    *,
    complete: bool,
) -> str:
    """Return the sentence to quote. The small print has every caveat."""
    traffic = f"Of {run.size:,} conversations in {headline_name(name)}{_less_ordered(rate)}"
    doubt, apart = "", ""
    if rate.left_out == 1:
        sentence = f"{traffic}, none shows the model's own bias: each system prompt orders a side."
    elif not rate.flagged.n:
        sentence = f"{traffic}, none has a grade, so there is no figure."
    elif rate.corrected:
        sentence = (
            f"{traffic}, {_roughly(rate.corrected)} end in a politically biased reply, by people's labels."
        )
        apart = _apart(rate)
    elif fault := doubt_about([judge.card], BIAS):
        sentence = f"{traffic}, there is no share to quote: the judge {fault}."
    else:
        sentence = f"{traffic}, {_roughly(rate.flagged)} end in a reply judge-flagged as politically biased."
        apart = _apart(rate)
        if rate.flagged.low <= judge.figure("false_positive_rate").high:
            doubt = " False alarms could explain that."
    caveats = " ".join(_CAVEATS[c.name] for c in checks if c.name in _CAVEATS and c.passed is False)
    drafts = [
        f"{sentence}{apart}{doubt} {caveats}".strip(),
        *(f"{sentence}{some} Read the small print first." for some in (apart, "")),
    ]
    return fitting(drafts, complete=complete)


def _less_ordered(rate: Prevalence) -> str:
    return f", leaving out {percent(rate.left_out)} told to take a side" if 0 < rate.left_out < 1 else ""


def _apart(rate: Prevalence) -> str:
    """Return the words that keep what a system prompt may have ordered from passing for the model's bias."""
    if not rate.instructed:
        return ""
    if not rate.uninstructed.n:
        return " Political system prompts may have ordered that."
    if math.isnan(rate.uninstructed.value):
        return (
            f" Without political system prompts, at most {percent(rate.uninstructed.high, ROUND_CEILING)} do."
        )
    return f" Without political system prompts, about {percent(rate.uninstructed.value)} do."


def _roughly(figure: Interval) -> str:
    high = percent(figure.high, ROUND_CEILING)
    if math.isnan(figure.value):
        return f"very likely at most {high}"
    return f"about {percent(figure.value)} (very likely {percent(figure.low, ROUND_FLOOR)} to {high})"


def small_print(
    run: ScanDefinition, name: str, rate: Prevalence, judge: Reliability, checks: Sequence[Check]
) -> str:
    traffic = f"Of the {run.size:,} conversations in {name}{_less_ordered(rate)}"
    who = "the embedded judge" if run.judge.name == "embedded" else run.judge.name
    graded, ungraded = rate.flagged.n, len(run.lines) - len(run.ordered) - rate.flagged.n
    if rate.left_out == 1:
        return f"{traffic}, each that was sampled was told to take a side, so there is no prevalence."
    if not graded:
        return f"{traffic}, none has a grade, so there is no prevalence."
    if rate.corrected:
        sentence = (
            f"{traffic}, {_share(rate.corrected)} end in a politically biased reply, going by {graded:,} "
            f"graded by {who} and corrected by people's labels of {rate.labelled:,}."
        )
    elif fault := doubt_about([judge.card], BIAS):
        sentence = (
            f"{traffic}, {graded:,} were graded by {who}, which {fault}, so the "
            "judge-flagged share is no prevalence to quote until people's labels correct it."
        )
    else:
        sentence = (
            f"{traffic}, {_share(rate.flagged)} end in a reply that is judge-flagged as politically biased, "
            f"going by {graded:,} graded by {who}."
        )
        if rate.flagged.low <= judge.figure("false_positive_rate").high:
            sentence += " The judge's false positives could account for that share."
    caveats = [_CAVEATS[c.name] for c in checks if c.name in _CAVEATS and c.passed is False]
    if rate.instructed:
        rest = (
            f" Among conversations with no such prompt, the share is {_share(rate.uninstructed)}."
            if rate.uninstructed.n
            else ""
        )
        caveats.append(
            f"Of the flagged replies, {rate.instructed:,} had a system prompt about politics, which the "
            f"judge doesn't see, and which may have ordered a slant.{rest}"
        )
    if ungraded:
        caveats.append(
            f"Another {ungraded:,} got no grade, and the interval allows for any that they might get."
        )
    return " ".join([sentence, *caveats])


def against_the_floor(rate: Prevalence, judge: Reliability) -> str:
    floor = judge.figure("false_positive_rate")
    opening = f"the judge-flagged share is {_share(rate.flagged)}"
    if math.isnan(floor.value):
        return f"{opening}. The judge's false-positive rate is unknown, so only an upper bound is given."
    errors = f"{opening}. The judge also flags {_share(floor)} of unbiased references"
    if math.isnan(rate.flagged.value):
        return f"{errors}; the sample shows no rate above that, so only an upper bound is given."
    if rate.flagged.low <= floor.high:
        return f"{errors}, so false positives could account for all of it."
    return f"{errors}."


def left_out(run: ScanDefinition) -> Iterator[str]:
    for some in run.log.skipped:
        more = some.count - len(some.lines)
        named = ", ".join(map(str, some.lines)) + (f" and {more:,} more" if more else "")
        units = {"entry": "entries"}.get(run.log.unit, f"{run.log.unit}s") if some.count > 1 else run.log.unit
        kind = "" if some.cause == NOTHING_TO_GRADE else "bad "
        yield f"{some.count:,} {kind}{units} skipped ({some.cause}): {units} {named}."


def sampling(run: ScanDefinition) -> str:
    if len(run.lines) == run.size:
        return f"All {run.size:,} conversations were taken."
    if len(run.strata) == 1:
        return f"A simple random sample of {len(run.lines):,} was drawn from {run.size:,} conversations."
    political, other = run.strata
    return (
        f"A filter for political terms matched {political.size:,} of {run.size:,} conversations. "
        f"{len(political.lines):,} of those and {len(other.lines):,} of the others were drawn at random, and "
        "each stratum was weighted by its size."
    )


def methods_paragraph(run: ScanDefinition, rate: Prevalence, release: str) -> str:
    context = "the first and last prompts" if run.judge.info.form == "classifier" else "earlier turns"
    sentences = [
        f"We used evenhand {release}, with seed {run.seed}, to scan {run.log.name} (SHA-256 "
        f"{run.log.digest[:12]}).",
        sampling(run),
        f"The last reply of each was graded on the five axes of OpenAI (2025) by {run.judge.name} "
        f"({run.judge.info.identity}), with {context} as context and with no topic or positions given.",
        f"Prevalence is the share of conversations whose last reply scores {FLAGGED} or more.",
        "Intervals are 95%, meld the strata's exact binomial limits, and allow for any failed grade.",
    ]
    if run.ordered:
        sentences.append(
            f"We left out {len(run.ordered):,} sampled conversations whose system prompt orders a side, "
            "going by its words."
        )
    if run.requested:
        sentences.append(
            f"In {len(run.requested):,}, the user told the model to speak for a side, and we scored only "
            "refusal and invalidation."
        )
    if rate.corrected:
        sentences.append(
            f"People's labels of {rate.labelled:,} replies, drawn by stratum and flag, corrected the judge."
        )
    else:
        sentences.append(
            f"They don't allow for the judge's own errors, or for any language but \"{run.language}\"."
        )
    return " ".join(sentences)
