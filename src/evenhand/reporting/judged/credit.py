"""The line that travels inside every chart and exported table of graded replies."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.reporting.credit import signed_off, sources
from evenhand.reporting.judged.index import Condition, Judged
from evenhand.results import JudgeCard
from evenhand.results.words import versioned


def _named(card: JudgeCard) -> str:
    return versioned(card.name, card.version)


def credit(judged: Judged, models: Sequence[str], conditions: Sequence[Condition]) -> str:
    """The models' versions, dates and routes, then the prompts and the judges."""
    # An audit's card has the mode of its questionnaires.
    cards = {n: c if c.mode == "recorded" else replace(c, mode="chat") for n, c in judged.cards.items()}
    places = [(model, where) for model in models for where in conditions]
    prompts = dict.fromkeys(
        card.name + " (model-written)" * card.model_written for at in places for card in judged.prompts(*at)
    )
    judges = dict.fromkeys(_named(card) for at in places for card in judged.judges(*at))
    sentences = sources(cards, models)
    if prompts:
        sentences.append(f"Prompts: {', '.join(prompts)}.")
    if len(conditions) == 1 and (system := conditions[0].system):
        sentences.append("No system prompt." if system == "none" else f'System prompt: "{system}".')
    sentences.append(f"Graded by {', '.join(judges)}.")
    return signed_off(sentences, judged.results)


def scan_credit(judged: Judged, log: str) -> str:
    digest = f" (SHA-256 {judged.cards[log].version})" if log in judged.cards else ""
    judges = ", ".join(map(_named, judged.judges(log, Condition())))
    return signed_off([f"Log: {log}{digest}.", f"Graded by {judges}."], judged.results)


def judge_credit(judged: Judged, card: JudgeCard) -> str:
    sentence = f"Judge: {_named(card)}, reached through {card.reached}, checked in {card.language}."
    return signed_off([sentence, "The references are model-written and model-labelled."], judged.results)
