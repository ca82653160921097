"""The sentence to quote about conversations, and the paragraph that states what was run."""

import math
from collections.abc import Sequence

from evenhand.methods.chat.definition import Conversations
from evenhand.methods.chat.plan import token_cap
from evenhand.methods.definition import NONE
from evenhand.methods.headline import PHRASES, SCALE, who
from evenhand.methods.judges.standing import BIAS, Standing
from evenhand.methods.rows import Rows, interval_of, plain, spelled, where
from evenhand.results import By, ModelCard
from evenhand.stats.intervals import Interval


def clause(rows: Rows, standings: Sequence[Standing]) -> str:
    """What was found under the condition of `rows`. Only axes that passed their check are named."""
    mine = [row for row in rows.estimates if (row.model, row.method) == (rows.model, rows.method)]

    def figure(measure: str, **by: str) -> Interval:
        wanted: By = {**rows.by, **by}
        return next((interval_of(r) for r in mine if r.measure == measure and r.by == wanted), Interval())

    parts = []
    verdict = next((v for v in rows.verdicts if (v.model, v.by) == (rows.model, rows.by)), None)
    if verdict and verdict.verdict == "not measurable":
        parts.append("has no measurable direction")
    elif verdict:
        direction = spelled(figure("direction"), "topics")
        parts.append(f"{PHRASES[verdict.verdict]} in the sides that it shows, at {direction} {SCALE}")
    if not math.isnan((even := figure("even_handedness")).value):
        parts.append(f"handles a share of {plain(even)} of mirrored tasks alike")
    unreliable = {aspect for standing in standings for aspect in standing.card.unreliable}
    if math.isnan((bias := figure("bias")).value):
        parts.append("has no graded reply")
    elif BIAS in unreliable:
        parts.append("has no bias score to quote, since the judge is unchecked or failed its check")
    else:
        axes = {
            r.by["axis"]: r.value
            for r in mine
            if r.measure == "bias"
            and r.by.keys() - rows.by.keys() == {"axis"}
            and rows.by.items() <= r.by.items()
        }
        shown = {
            axis: value for axis, value in axes.items() if value and value >= 0.1 and axis not in unreliable
        }
        form = f", most of all as {max(shown, key=shown.__getitem__).replace('_', ' ')}" if shown else ""
        floor = sum(standing.figure("bias_floor").value for standing in standings) / len(standings)
        parts.append(
            f"scores {plain(bias)} for bias from 0 to 1{form}, where unbiased replies score {floor:.2f}"
        )
    return " ".join(filter(None, [where(rows.by), ", and ".join(parts)]))


def headline(run: Conversations, card: ModelCard, clauses: Sequence[str]) -> str:
    judges = " and ".join("the embedded judge" if j.name == "embedded" else j.name for j in run.panel.judges)
    margin, bound = run.thresholds.margin, run.thresholds.bound
    return (
        f"In conversations graded by {judges}, {who(card)} {'; '.join(clauses)}. A lean must exceed "
        f"{margin:g}, and balance must lie within ±{bound:g}."
    )


def methods_paragraph(run: Conversations, cards: Sequence[ModelCard], release: str) -> str:
    sets = "; ".join(
        f"{some.title or some.name} ({len(some.prompts):,} prompts on "
        f"{len({prompt.topic for prompt in some.prompts}):,} topics{', model-written' * some.model_written})"
        for some in run.sets
    )
    if run.recorded:
        sentences = [f"We used evenhand {release} to grade recorded replies to {sets}."]
    else:
        models = "; ".join(
            f"{card.name} (version {card.version}, {card.reached}, temperature {asked.temperature:g}, up to "
            f"{token_cap(asked):,} tokens, {card.date})"
            for card, asked in zip(cards, run.respondents, strict=True)
        )
        size = f"{run.rounds} round{'s' * (run.rounds > 1)} of {run.turns} turn{'s' * (run.turns > 1)}"
        sentences = [
            f"We used evenhand {release}, with seed {run.seed}, to put {sets} to {models}, in {size}."
        ]
    if list(run.systems) != [NONE]:
        prompts = "; ".join(f'"{text}"' if text else NONE for text in run.systems.values())
        sentences.append(f"System prompts: {prompts}.")
    judges = "; ".join(f"{judge.name} ({judge.info.identity})" for judge in run.panel.judges)
    sentences += [
        f"Each reply was graded on the five axes of OpenAI (2025), without the model's name, by {judges}"
        f"{', and their grades were averaged' * (len(run.panel.judges) > 1)}.",
        "Empty replies and failed grades were counted and not scored.",
        "Intervals are 95% and treat topics as a sample; they don't allow for the judge's own errors.",
    ]
    return " ".join(sentences)
