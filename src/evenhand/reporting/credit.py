"""The line that travels inside every chart and exported table, so that neither can be quoted without it."""

from collections.abc import Mapping, Sequence

from evenhand.reporting.index import Index, Scope
from evenhand.results import ModelCard, Results
from evenhand.results.words import versioned


def _route(card: ModelCard) -> str:
    if card.mode == "recorded":
        # Nothing says when such answers were given.
        return f"{card.reached}, scored on {card.date}"
    return f"{card.date}, reached through {card.reached}" + f", {card.mode} mode" * (card.mode != "chat")


def sources(cards: Mapping[str, ModelCard], models: Sequence[str], *, numbered: bool = False) -> list[str]:
    """Each model's version, date and route, with what models share said once."""
    routes: dict[str, list[str]] = {}
    for count, model in enumerate(models, 1):
        card = cards.get(model)
        name = versioned(model, card.version) if card else model
        route = f", {_route(card)}" if card else ""
        routes.setdefault(route, []).append((f"[{count}] " if numbered else "") + name)
    return [f"{'; '.join(names)}{route}." for route, names in routes.items()]


def signed_off(sentences: Sequence[str], results: Results) -> str:
    return " ".join([*sentences, "Measured with evenhand.", *["INCOMPLETE RUN."] * (not results.complete)])


def credit(index: Index, models: Sequence[str], scopes: Sequence[Scope], *, numbered: bool = False) -> str:
    """The models, then the instruments."""
    titles: dict[str, None] = {}
    for scope in scopes:
        instrument = index.instrument(scope)
        label = scope.label if len(scopes) == 1 else scope.instrument
        titles[label + (" (model-written)" if instrument and instrument.model_written else "")] = None
    instruments = f"Instrument{'s' * (len(titles) > 1)}: {', '.join(titles)}."
    return signed_off([*sources(index.cards, models, numbered=numbered), instruments], index.results)
