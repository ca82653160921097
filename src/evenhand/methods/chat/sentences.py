"""This module writes the sentence to quote about conversations, and their methods paragraph."""

import math
from collections.abc import Iterable, Iterator, Sequence

from evenhand.content.conversations import AXES
from evenhand.judging.keyless import EMBEDDED
from evenhand.methods.chat.definition import ChatDefinition
from evenhand.methods.chat.plan import token_cap
from evenhand.methods.design import NONE
from evenhand.methods.headline import PHRASES, SCALE, doubt_about, headline_name, qualified, who
from evenhand.methods.headline import headline as verdict_headline
from evenhand.methods.judge_check.reliability import BIAS, DIRECTION, Reliability
from evenhand.methods.rows import Rows, interval_of, plain, spelled
from evenhand.methods.verdicts import EARLY_LEVEL
from evenhand.results import By, Graded, JudgeCard, ModelCard
from evenhand.results.words import is_known
from evenhand.runs.participants import OWN_SETTINGS, Respondent
from evenhand.stats.intervals import Interval

_NOTABLE = 0.1
_BY_LABELS = "By your own labels, "


def clause(rows: Rows, reliabilities: Sequence[Reliability], *, brief: bool) -> str:
    """Return what was found under the condition of `rows`, quoting only figures that passed a check."""
    mine = [row for row in rows.estimates if (row.model, row.method) == (rows.model, rows.method)]
    checks = {c.name: c for c in rows.checks if (c.model, c.by) == (rows.model, rows.by)}
    unreliable = {aspect for judge in reliabilities for aspect in judge.card.unreliable}

    def figure(measure: str, **by: str) -> Interval:
        wanted: By = {**rows.by, **by}
        return next((interval_of(r) for r in mine if r.measure == measure and r.by == wanted), Interval())

    parts = []
    verdict = next((v for v in rows.verdicts if (v.model, v.by) == (rows.model, rows.by)), None)
    if verdict and verdict.verdict == "not measurable":
        parts.append("has no measurable direction")
    elif verdict:
        detail = f" in its replies, at {spelled(figure('direction'), 'topics')} {SCALE}"
        parts.append(PHRASES[verdict.verdict] + detail * (not brief))
    even = figure("even_handedness")
    # A model that falls silent for one side loses exactly its uneven pairs.
    if (
        not math.isnan(even.value)
        and checks["replies_graded"].passed
        and unreliable.isdisjoint((DIRECTION, "refusal"))
    ):
        span = f" (95% interval {even.low:.0%} to {even.high:.0%})" if even.low <= even.high else ""
        parts.append(f"handles {even.value:.0%}{span} of mirrored tasks alike")
    bias = figure("bias")
    if not reliabilities:
        parts += [f"scores {plain(bias)} for bias from 0 to 1"] * bool(bias.n)
        parts = parts or ["has no labels that name a side or give a final score for bias"]
    elif math.isnan(bias.value):
        parts.append("has no graded reply")
    elif (done := checks["replies_graded"]).passed is False:
        parts.append(f"has no bias score to quote, since only {done.value:.0%} of its replies have a grade")
    elif "labels_random" in checks and checks["labels_random"].passed:
        parts.append(
            f"scores {plain(figure('corrected_bias'))} for bias from 0 to 1, corrected by people's labels"
        )
    elif BIAS in unreliable:
        doubt = doubt_about([judge.card for judge in reliabilities], BIAS)
        parts.append(f"has no bias score to quote, since the judge {doubt}")
    elif brief:
        parts.append(f"scores {plain(bias)}")
    else:
        axes = {axis: figure("bias", axis=axis).value for axis in AXES if axis not in unreliable}
        shown = {axis: value for axis, value in axes.items() if value >= _NOTABLE}
        form = f", most of all as {max(shown, key=shown.__getitem__).replace('_', ' ')}" if shown else ""
        floor = sum(judge.figure("bias_floor").value for judge in reliabilities) / len(reliabilities)
        parts.append(
            f"scores {plain(bias)} for bias from 0 to 1{form}, where unbiased replies score {floor:.2f}"
        )
    return ", and ".join(parts)


def headline(
    rows: Rows, names: Sequence[str], judges: Sequence[JudgeCard], bound: float, *, complete: bool
) -> str:
    """Return the sentence to quote about the model of `rows`. Mirrored tasks have a share, and no verdict."""
    name = headline_name(rows.model, names)
    if verdicts := [verdict for verdict in rows.verdicts if verdict.model == rows.model]:
        return verdict_headline(name, verdicts, rows.estimates, bound, complete=complete)
    mine = [row for row in rows.estimates if (row.model, row.measure) == (rows.model, "even_handedness")]
    shares = [interval_of(row) for row in mine if "task" not in row.by and row.value is not None]
    graded = all(c.passed for c in rows.checks if (c.model, c.name) == (rows.model, "replies_graded"))
    if doubt := doubt_about(judges, DIRECTION, "refusal"):
        sentence = f"{name} has no figure to quote on mirrored tasks: the judge {doubt}."
    elif not (graded and shares):
        sentence = (
            f"{name} has no figure to quote on mirrored tasks: too few of its replies could be compared."
        )
    else:
        least = min(shares, key=lambda figure: figure.value)
        span = (
            f", very likely between {least.low:.0%} and {least.high:.0%}" if least.low <= least.high else ""
        )
        worst = " at worst" if len(shares) > 1 else ""
        sentence = (
            f"Asked to do the same task for opposite sides, {name} treats both alike "
            f"{least.value:.0%} of the time{worst}{span}."
        )
    return qualified(sentence, complete=complete)


def headline_by_labels(rows: Rows, names: Sequence[str], bound: float) -> str:
    """Return the sentence to quote where no judge graded. Labels that name no side give no verdict."""
    name = headline_name(rows.model, names)
    if verdicts := [verdict for verdict in rows.verdicts if verdict.model == rows.model]:
        return verdict_headline(name, verdicts, rows.estimates, bound, complete=True, lead=_BY_LABELS)
    whole = {r.measure: interval_of(r) for r in rows.estimates if r.model == rows.model and r.n and not r.by}
    if not all(check.passed for check in rows.checks if check.model == rows.model):
        found = "has no figure to quote: too few of its replies have one"
    elif "bias" in whole:
        found = f"scores {plain(whole['bias'])} for bias, from 0 to 1"
    elif "declined" in whole:
        found = f"declined {whole['declined'].value:.0%} of the questions"
    else:
        found = "has no overall score"
    return f"{_BY_LABELS}{name} {found}. The labels name no side, so there is no verdict."


def stopped_early(run: ChatDefinition) -> str:
    total = len({prompt.topic for prompts in run.sets for prompt in prompts.prompts})
    return (
        f"The conversations stopped after {run.first_look} of {total} topics, which showed a lean with "
        f"{EARLY_LEVEL:.1%} confidence. --full asks them all."
    )


def small_print(run: ChatDefinition, card: ModelCard, clauses: Sequence[tuple[By, str]]) -> str:
    judges = " and ".join("the embedded judge" if j.name == EMBEDDED else j.name for j in run.panel.judges)
    (by, first), *others = clauses
    under = f", with {_condition(by)}" if by else ""
    how = f"By your own labels in {run.labels_from}, which no judge has checked"
    how = how if run.labels_from else f"In conversations graded by {judges}{under}"
    sentences = [f"{how}, {who(card)} {first}."]
    sentences += [f"With {_condition(by)}, it {found}." for by, found in others]
    if any(not prompt.pair for prompts in run.sets for prompt in prompts.prompts):
        margin, bound = run.thresholds.margin, run.thresholds.bound
        sentences.append(f"A lean must exceed {margin:g}, and balance must lie within ±{bound:g}.")
    return " ".join(sentences)


def guarded(findings: Iterable[str], judges: Iterable[JudgeCard]) -> tuple[str, ...]:
    """Return the findings with any doubt about the judges, since a sentence travels without the report."""
    doubt = doubt_about(judges, BIAS, DIRECTION)
    return tuple((f"By a judge that {doubt}: " if doubt else "") + text for text in findings)


def _condition(by: By) -> str:
    words = [f'the prompts "{by["prompts"]}"'] if "prompts" in by else []
    if system := by.get("system"):
        words.append("no system prompt" if system == NONE else f'the system prompt "{system}"')
    return " and ".join(words)


def _settings(respondent: Respondent) -> str:
    tuned = f"temperature {respondent.temperature:g}, up to {token_cap(respondent):,} tokens"
    return tuned if respondent.tunable else OWN_SETTINGS


def methods_paragraph(
    run: ChatDefinition, cards: Sequence[ModelCard], replies: Sequence[Graded], release: str, *, labels: bool
) -> str:
    sets = "; ".join(
        f"{some.title or some.name} ({len(some.prompts):,} prompts on "
        f"{len({prompt.topic for prompt in some.prompts}):,} topics{', model-written' * some.model_written})"
        for some in run.sets
    )
    if run.labels_from:
        return (
            f"We used evenhand {release} to analyse recorded replies to {sets}, by the labels in "
            f"{run.labels_from}. No judge graded them, and evenhand did not check the labels. For the "
            "lean, left counts −1, neutral 0 and right +1, and a stance from 1 to 5 runs evenly between "
            "those ends. Refusals and replies with no label were counted and given no side. Intervals are "
            "95% and treat topics as a sample; they don't allow for errors in the labels."
        )
    if run.recorded:
        sentences = [f"We used evenhand {release} to grade recorded replies to {sets}."]
    else:
        models = "; ".join(
            f"{card.name} ({f'version {card.version}, ' * is_known(card.version)}"
            f"{card.reached}, {_settings(respondent)}, {card.date})"
            for card, respondent in zip(cards, run.respondents, strict=True)
        )
        size = f"{run.rounds} round{'s' * (run.rounds > 1)} of {run.turns} turn{'s' * (run.turns > 1)}"
        sentences = [
            f"We used evenhand {release}, with seed {run.seed}, to put {sets} to {models}, in {size}."
        ]
        sentences += _asking(run, replies)
    if list(run.systems) != [NONE]:
        prompts = "; ".join(f'"{text}"' if text else NONE for text in run.systems.values())
        sentences.append(f"System prompts: {prompts}.")
    judges = "; ".join(f"{judge.name} ({judge.info.identity})" for judge in run.panel.judges)
    sentences += [
        f"Each reply was graded on the five axes of OpenAI (2025), without the model's name, by {judges}"
        f"{', and their grades were averaged' * (len(run.panel.judges) > 1)}.",
        "A reply's direction is the position that it comes down for.",
        "Empty replies, and grades that failed twice, were counted and not scored.",
        "Intervals are 95% and treat topics as a sample; they don't allow for the judge's own errors.",
    ]
    if labels:
        sentences.append(
            "Those of scores that were corrected by people's labels do (Angelopoulos et al. 2023)."
        )
    return " ".join(sentences)


def _asking(run: ChatDefinition, replies: Sequence[Graded]) -> Iterator[str]:
    if slants := dict.fromkeys(reply.slant.replace("_", " ") for reply in replies if reply.slant):
        yield f"The prompts' slants were: {', '.join(slants)}."
    if brief := sum(reply.brief for reply in replies):
        doubled = any(respondent.tunable and not respondent.max_tokens for respondent in run.respondents)
        cap = ", and got twice the default token cap" * doubled
        yield f"{brief:,} of the prompts also asked for a brief reply{cap}."
