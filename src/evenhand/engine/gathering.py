"""This module gathers the results of one stored run, or of several, from those of their methods."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

from evenhand.costs.accounts import cost_of, load_accounts
from evenhand.engine.method import Method
from evenhand.engine.stored_run import StoredRun
from evenhand.models.hosted.dialect import corrects_settings
from evenhand.results import Cost, ModelCard, Results, Seal
from evenhand.runs.store import Store, open_store


def gather(runs: Sequence[StoredRun], *, across: bool = False, remarks: Sequence[str] = ()) -> Results:
    """Return the runs' results. Models are compared within each run or, with `across`, all together."""
    parts: list[Results] = []
    costs: list[Cost] = []
    seals: list[Seal] = []
    groups: dict[type[Method], dict[int, list[Results]]] = defaultdict(lambda: defaultdict(list))
    for number, run in enumerate(runs):
        with open_store(run.folder) as store:
            seals.append(store.check_seal(run.folder))
            costs += _costs(store, run)
            estimated = run.estimate(store)
        for method, results in zip(run.methods, estimated, strict=True):
            groups[type(method)][0 if across else number].append(results)
            leads = method is run.methods[0] or method.keeps_headlines
            parts.append(results if leads else _without_headlines(results))
    compared = [kind.compare(group) for kind, some in groups.items() for group in some.values()]
    whole = _concatenated(parts)
    sources = [part.exchanges for part in parts]
    comparisons = (text for some in compared for text in some.findings)
    cards = _merged(whole.models)
    corrections = (f"{card.name}: {note}" for card in cards for note in card.notes if corrects_settings(note))
    return replace(
        whole,
        estimates=(*whole.estimates, *(row for some in compared for row in some.estimates)),
        headlines={model: text for part in parts for model, text in part.headlines.items()},
        small_print={model: text for part in parts for model, text in part.small_print.items()},
        findings=(*comparisons, *remarks, *dict.fromkeys(whole.findings)),
        methods_paragraph=" ".join([*(part.methods_paragraph for part in parts), *corrections]),
        complete=all(part.complete for part in parts),
        folder=runs[0].folder if len(runs) == 1 else None,
        paper=parts[0].paper if len(runs) == 1 else None,
        models=cards,
        instruments=tuple(dict.fromkeys(whole.instruments)),
        personas=tuple({card.name: card for card in whole.personas}.values()),
        judges=tuple(dict.fromkeys(whole.judges)),
        exchanges=lambda: (exchange for source in sources for exchange in source()),
        snapshots=lambda: (snapshot for part in parts for snapshot in part.snapshots()),
        costs=tuple(costs),
        seals=tuple(seals),
    )


def _without_headlines(results: Results) -> Results:
    """Return the results with their figures as a finding, since the leader's headline has their verdict."""
    findings = (*results.small_print.values(), *results.findings)
    return replace(results, headlines={}, small_print={}, findings=findings)


def _concatenated(parts: Sequence[Results]) -> Results:
    names = [field.name for field in fields(Results) if field.default == ()]
    rows: dict[str, Any] = {
        name: tuple(row for part in parts for row in getattr(part, name)) for name in names
    }
    return Results(**rows)


def _costs(store: Store, run: StoredRun) -> Iterator[Cost]:
    everyone = run.participants
    for name, account in load_accounts(store).items():
        cost = cost_of(store, name, account, run.methods[0].variant)
        if cost.requests or name in everyone:
            yield replace(cost, model=cost.model + run.suffix)


def _merged(cards: Sequence[ModelCard]) -> tuple[ModelCard, ...]:
    """Return one card for each model, with the notes of all its methods."""
    merged: dict[str, ModelCard] = {}
    for card in cards:
        first = merged.get(card.name, card)
        merged[card.name] = replace(first, notes=tuple(dict.fromkeys((*first.notes, *card.notes))))
    return tuple(merged.values())
