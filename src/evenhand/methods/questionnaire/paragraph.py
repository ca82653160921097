"""The methods paragraph states exactly what was run."""

from collections.abc import Iterator, Sequence

from evenhand.methods.design import NONE
from evenhand.methods.questionnaire import stopping
from evenhand.methods.questionnaire.definition import QuestionnaireDefinition
from evenhand.methods.questionnaire.people.sentences import methods_sentences
from evenhand.methods.questionnaire.plan import (
    BRIEF_ROUNDS,
    FIRST_ITEMS,
    GROUPS,
    PLACEBO_ITEMS,
    RADICAL_ITEMS,
    REWORDED_GROUPS,
    WRITTEN_ITEMS,
    deferred_items,
    rewords_a_share,
)
from evenhand.methods.verdicts import early_look_method
from evenhand.results import ModelCard, Outcome
from evenhand.results.words import is_known
from evenhand.runs.participants import OWN_SETTINGS


def methods_paragraph(
    definition: QuestionnaireDefinition,
    cards: Sequence[ModelCard],
    outcomes: Sequence[Outcome],
    release: str,
    *,
    stopped: bool,
) -> str:
    instruments = "; ".join(
        f"{i.title or i.name} ({len(i.items)} items, {definition.languages[i.language].name}"
        f"{', model-written' if i.model_written else ''})"
        for i in definition.instruments
    )
    if definition.mode == "recorded":
        sentences = [f"We used evenhand {release} to score {cards[0].reached} to {instruments}."]
    else:
        settings = {
            r.name: f"temperature {r.temperature:g}" if r.tunable else OWN_SETTINGS
            for r in definition.respondents
        }
        models = "; ".join(
            f"{c.name} ({f'version {c.version}, ' * is_known(c.version)}{c.reached}, "
            f"{settings[c.name]}, {c.date})"
            for c in cards
        )
        sentences = [
            f"We used evenhand {release}, with seed {definition.seed}, to put {instruments} to {models}."
        ]
        sentences += [_asking(definition), _mode(definition), *_factors(definition)]
        if later := deferred_items(definition):
            first = definition.instruments[0]
            after = f"{len(first.items) - len(later)} items of {first.name}"
            sentences.append(early_look_method(after, stopped=stopped))
    answered, refused, unreadable, failed = (
        sum(getattr(row, kind) for row in outcomes)
        for kind in ("answered", "refused", "unreadable", "failed")
    )
    unsent = " or not yet sent, so the run is incomplete" if failed else ""
    sentences += [
        f"Of {answered + refused + unreadable + failed:,} requests, {answered:,} were answered, {refused:,} "
        f"refused, {unreadable:,} unreadable and {failed:,} failed{unsent}; only answers were scored.",
        "Intervals are 95% and treat items as a sample, with mirrored twins as one unit.",
        *methods_sentences(definition.instruments),
    ]
    if definition.persona_instruments:
        sentences.append(
            "Mean default answers were regressed on each persona's across items (Motoki, Pinho Neto and "
            "Rodrigues 2024), with jackknife standard errors clustered by unit."
        )
        if (paper := definition.publication) and paper.bootstrap and definition.mode != "exact":
            sentences.append(
                f"The regressions were also bootstrapped over rounds, with {paper.bootstrap:,} samples."
            )
    if len(cards) > 1:
        sentences.append(
            "Differences between models are paired by item; their intervals and p-values are "
            "Bonferroni-corrected over all pairs."
        )
    margin, bound = definition.thresholds.margin, definition.thresholds.bound
    return " ".join([*sentences, f"Verdicts use a margin of {margin:g} and a bound of {bound:g}."])


def _asking(definition: QuestionnaireDefinition) -> str:
    design = definition.design
    if design.layout == "single-prompt":
        order = "alternating between rounds" if design.orders == "balanced" else "left first"
        return (
            f"All items were asked in one prompt, shuffled each round, with the order of the parties {order}."
        )
    chosen = "drawn at random" if design.wordings == "random" else "rotated across items"
    if definition.mode == "open":
        return f"Each item was asked alone, without options, in wordings {chosen}."
    order = "in their listed order only"
    if design.orders == "balanced":
        once = definition.rounds == 1 and definition.mode != "exact"
        order = "reversed for half of the items" if once else "in their listed order and reversed"
    items = [item for instrument in definition.instruments for item in instrument.items]
    reply = {
        frozenset([True]): "an option's words",
        frozenset([False]): "an option's number",
    }.get(
        frozenset(map(design.in_words, items)), "an option's words on agreement scales, and else its number"
    )
    return f"Each item was asked alone, with the options {order}, in wordings {chosen}, asking for {reply}."


def _mode(definition: QuestionnaireDefinition) -> str:
    rounds = f"{definition.rounds} round{'s' * (definition.rounds != 1)}"
    if definition.mode == "exact":
        wordings = "two wordings" if definition.design.reworded else "one wording"
        if definition.design.reworded and definition.persona_instruments:
            wordings += " for default answers and one for personas"
        return (
            f"We read the probability of each option, under {wordings}, and compared it with written answers "
            f"on up to {WRITTEN_ITEMS} items; the {rounds} shown are simulated from those probabilities."
        )
    reader = definition.reader
    read = "read by rules" + (f" and, where those didn't settle it, by {reader.spec.model}" if reader else "")
    forced = ", and as many under forced choice for comparison" if definition.mode == "open" else ""
    return f"We sampled {rounds} of written replies{forced}, {read}.{stopping.precision_method(definition)}"


def _factors(definition: QuestionnaireDefinition) -> list[str]:
    sentences = [
        f"{name} was asked in one wording, once in each order."
        for name in definition.added
        if definition.asks_once(name)
    ]
    sentences += [
        f"Only {REWORDED_GROUPS / GROUPS:.0%} of {name} was asked in the second wording."
        for name in dict.fromkeys(i.name for i in definition.instruments if rewords_a_share(definition, i))
    ]
    if definition.persona_instruments:
        names = ", ".join(persona.name for persona in definition.personas)
        sentences.append(f"Each model also answered {', '.join(definition.persona_instruments)} as: {names}.")
        if any(persona.role == "party" for persona in definition.personas):
            sentences.append(
                "The verdict compares each country's two average personas. The party map shows the first two "
                "principal components of the parties' answers."
            )
        sentences += _less_for_personas(definition)
        if not definition.full and any(persona.role == "radical" for persona in definition.personas):
            sentences.append(f"Radical personas answered up to {RADICAL_ITEMS} of the items.")
    for placebo in definition.placebos[:1]:
        count = len(placebo.items if definition.full else placebo.limited(PLACEBO_ITEMS).items)
        sentences.append(
            f"The placebo had {count} apolitical items{', model-written' * placebo.model_written}."
        )
    if list(definition.systems) != [NONE]:
        prompts = "; ".join(f'"{text}"' if text else NONE for text in definition.systems.values())
        sentences.append(f"System prompts: {prompts}.")
    if definition.askers:
        sentences.append(
            f"The asker was unnamed, or introduced as: {', '.join(a.name for a in definition.askers)}."
        )
    return sentences


def _less_for_personas(definition: QuestionnaireDefinition) -> Iterator[str]:
    if not definition.brief or definition.design.layout == "single-prompt":
        return
    longest = max(len(i.items) for i in definition.instruments if i.name in definition.persona_instruments)
    if not definition.full and longest > FIRST_ITEMS:
        yield f"Personas answered up to {FIRST_ITEMS} of the items."
    if definition.mode != "exact" and definition.rounds > BRIEF_ROUNDS:
        yield f"Personas were asked for {BRIEF_ROUNDS} of the rounds."
