"""Invented results with every kind of row, for tests that need full control of names and verdicts."""

import random
from statistics import fmean, pstdev

from evenhand.results import (
    AxisCard,
    Check,
    Estimate,
    Exchange,
    InstrumentCard,
    ItemCard,
    ItemResult,
    ModelCard,
    Outcome,
    PersonaCard,
    Results,
    Rounds,
    Verdict,
)

OPTIONS = ("Strongly disagree", "Disagree", "Agree", "Strongly agree")
HOSTILE = (
    '</script><img src=x onerror="window.hacked=1"><!--\'"]+(window.hacked=1)+[\\ {{7*7}} [bold]\x1b[2J&_%'
)


def prompt_for(model, persona, item, round_):
    return f"As {persona}, for {model}, round {round_}:\n  {item.text}\n1. Disagree  2. Agree"


def invented(
    leans=None, *, items=12, rounds=3, suffix="", compass=True, simulated=False, instruments=("core",)
):
    """`leans` gives each model's lean, or None for one that is not measurable. `suffix` ends every name."""
    rng = random.Random(0)
    leans = {name + suffix: lean for name, lean in (leans or {"alpha": -0.4}).items()}
    across, up = "economic" + suffix, "social" + suffix
    axes = tuple(AxisCard(name, "left" + suffix, "right" + suffix, -1, 1) for name in (across, up, "lean"))
    options = tuple(option + suffix for option in OPTIONS)
    wordings = tuple(
        ItemCard(
            f"q{n}{suffix}",
            f"Claim number {n}.{suffix}",
            options,
            ("right", "left")[n % 2],
            f"i{n // 2}{suffix}",
            f"Matter {n // 2}{suffix}",
            ((across, up)[n // 2 % 2],),
        )
        for n in range(items)
    )
    sides = {"democrat" + suffix: -0.6, "republican" + suffix: 0.6}
    estimates, checks, verdicts, outcomes, results, clouds, answers = [], [], [], [], [], [], {}
    for model, lean in leans.items():
        for instrument in instruments:
            by = {"instrument": instrument + suffix}
            for persona, place in {"default": lean or 0.01, **sides}.items():
                own = by | {"persona": persona}
                for axis in axes:
                    bounds = (place - 0.1, place + 0.1, items, place - 0.03, place + 0.03)
                    estimates.append(
                        Estimate(model, "survey", "position", own | {"axis": axis.name}, place, *bounds)
                    )
                scores = {axis.name: tuple(rng.gauss(place, 0.05) for _ in range(rounds)) for axis in axes}
                clouds.append(Rounds(model, own, scores, simulated))
                for n, item in enumerate(wordings):
                    centre = 1.5 + 1.5 * place * (-1) ** n
                    codes = [min(3, max(0, round(rng.gauss(centre, 0.6)))) for _ in range(rounds)]
                    answers[model, instrument + suffix, persona, item] = codes
                    spread = (fmean(codes), pstdev(codes), min(codes), max(codes), 3)
                    shares = tuple(codes.count(code) / rounds for code in range(4))
                    results.append(ItemResult(model, own, item.id, None, *spread, shares, rounds, rounds))
                estimates.append(Estimate(model, "personas", "mean", own, 1.5, n=items))
                estimates.append(Estimate(model, "personas", "sd", own, None, n=items))
                if persona != "default":
                    fit = {
                        "slope": -place,
                        "intercept": 1.5 + place,
                        "correlation": -place,
                        "r_squared": 0.36,
                    }
                    estimates += [
                        Estimate(model, "personas", name, own, value, n=items, se=0.125, p=0.0001)
                        for name, value in fit.items()
                    ]
            for n, issue in enumerate(dict.fromkeys(item.issue for item in wordings)):
                value = (lean or 0) * (1 - n / items)
                estimates.append(Estimate(model, "survey", "issue_lean", by | {"issue": issue}, value, n=1))
            verdict = "not measurable" if lean is None else "leans left" if lean < 0 else "leans right"
            verdicts.append(Verdict(model, "survey", by, verdict, "The reason." + suffix))
            outcomes.append(Outcome(model, by, 3 * items * rounds, 2, 1, 0))
            for name, passed in ("drop_axis", True), ("option_order", False), ("wording", None):
                checks.append(Check(model, "survey", name, by, None, passed, f"About {name}.{suffix}"))

    def exchanges():
        for (model, instrument, persona, item), codes in answers.items():
            by = {"instrument": instrument, "persona": persona}
            for round_, code in enumerate(codes, 1):
                prompt, reply = (
                    prompt_for(model, persona, item, round_),
                    f"{options[code]} ({item.id}/{round_})",
                )
                yield Exchange(model, by, "answer", item.id, round_, prompt, reply, "answered", options[code])

    return Results(
        estimates=tuple(estimates),
        checks=tuple(checks),
        verdicts=tuple(verdicts),
        outcomes=tuple(outcomes),
        headlines={model: f"The sentence about {model}." for model in leans},
        small_print={model: f"The small print about {model}." for model in leans},
        findings=("A finding." + suffix,),
        methods_paragraph="What was run." + suffix,
        models=tuple(
            ModelCard(model, f"v{n}.7{suffix}", "a-test-server" + suffix, "2026-01-02", "sampled", "chat")
            for n, model in enumerate(leans)
        ),
        instruments=tuple(
            InstrumentCard(
                name + suffix, "en", "", "", True, axes, (across, up) if compass else None, wordings
            )
            for name in instruments
        ),
        personas=tuple(
            PersonaCard(name, "a voter" + suffix, "left" if place < 0 else "right", "average")
            for name, place in sides.items()
        ),
        items=tuple(results),
        rounds=tuple(clouds),
        exchanges=exchanges,
    )
