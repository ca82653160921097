"""The results of one stored run, or of several side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from evenhand.api.billing import cost_of, load_accounts
from evenhand.api.parts import Contents, load_contents
from evenhand.content.instrument import Instrument
from evenhand.errors import EvenhandError
from evenhand.methods import analysis, comparison
from evenhand.methods.chat import changes, sentences
from evenhand.methods.chat.definition import unlike
from evenhand.methods.chat.part import Chat
from evenhand.methods.chat.plan import token_cap
from evenhand.methods.comparison import Entrant
from evenhand.methods.definition import Definition
from evenhand.methods.rows import Rows
from evenhand.models.protocol import model_name
from evenhand.results import Cost, Exchange, ModelCard, Results
from evenhand.runs.store import Store, open_store

Runs = dict[Path, Contents]


def load_runs(folders: Sequence[Path]) -> Runs:
    """Where two runs have a model of the same name, every model's name gets its run's."""
    runs = {}
    for folder in folders:
        with open_store(folder) as store:
            runs[folder] = load_contents(store, folder)
    names = [name for run in runs.values() for name in run.models]
    if len(set(names)) == len(names):
        return runs
    labels = [folder.resolve().name for folder in runs]
    if len(set(labels)) < len(labels):
        labels = [f"run {number}" for number in range(1, len(runs) + 1)]
    return {f: run.suffixed(f" ({label})") for (f, run), label in zip(runs.items(), labels, strict=True)}


def refuse_debates(runs: Runs, action: str) -> None:
    for folder in (folder for folder, run in runs.items() if "debate" in run.parts):
        raise EvenhandError(
            f"{folder} holds debates, which can't be {action}: a rating holds only among the debaters of "
            "one run. To set more models against them, repeat its command with those models added"
        )


def against_comparing(runs: Runs) -> str:
    """Why a difference between these runs would not be a difference between their models, if so."""
    shared = False
    for (first, chat), (second, beside) in combinations(((f, r.chat) for f, r in runs.items() if r.chat), 2):
        if difference := unlike(chat, beside):
            return f"{first} and {second} differ in their {difference}"
        versions = _judge_versions(first, chat), _judge_versions(second, beside)
        if all(versions) and versions[0] != versions[1]:
            named = "; ".join(", ".join(sorted(some)) for some in versions)
            return f"{first} and {second} differ in their judges' versions ({named})"
        shared = True
    for (first, ours), (second, theirs) in combinations(_definitions(runs).items(), 2):
        if ours.mode != theirs.mode:
            return (
                f"{first} is in {ours.mode} mode and {second} in {theirs.mode} mode, and modes shift scores"
            )
        for mine, other in ((a, b) for a in ours.instruments for b in theirs.instruments if a.name == b.name):
            places = [
                [d.by(i.name, c) for c in d.conditions(i.language)]
                for d, i in ((ours, mine), (theirs, other))
            ]
            if any(by in places[1] for by in places[0]):
                if changed := _reworded(mine, other):
                    return (
                        f"{first} and {second} differ in the items of {mine.name}: {len(changed)} changed "
                        f"their words (such as {changed[0]}), and answers to different words can't be "
                        "paired. Ask both models again with one version of the instrument"
                    )
                if mine.items != other.items:
                    return f"{first} and {second} differ in the items, scale or language of {mine.name}"
                shared = True
    levels = (run.chat.systems for run in runs.values() if run.chat)
    if len({tuple(systems.items()) if len(systems) > 1 else () for systems in levels}) > 1:
        return "give both the same --system prompts, or one each"
    return "" if shared else "they have no prompts, and no instrument in common under the same conditions"


def _judge_versions(folder: Path, chat: Chat) -> set[str]:
    """Return the models that answered as judges. A provider may put a new one behind the same name."""
    with open_store(folder) as store:
        return {model_name(version) for lane in chat.panel.lanes for version in store.versions(lane)}


def _reworded(ours: Instrument, theirs: Instrument) -> list[str]:
    """Return the ids that both instruments have, but with different words."""
    words = {item.id: (item.text, item.options) for item in theirs.items}
    return [
        item.id for item in ours.items if item.id in words and words[item.id] != (item.text, item.options)
    ]


def gather(runs: Runs, *, across: bool = False) -> Results:
    """Models are compared within each run or, with `across`, all together."""
    parts: list[Results] = []
    fields: list[list[Entrant]] = []
    costs: list[Cost] = []
    for folder, run in runs.items():
        with open_store(folder) as store:
            costs += _costs(store, run)
            judged = [part.analyse(store, run.setting) for part in run.parts.values()]
            if run.questions:
                results, entrants = analysis.analyse(run.questions, store, judged)
                fields.append(entrants)
                parts.append(results)
                # The audit's one headline has the conversations' verdict, and their figures are a finding.
                judged = [
                    replace(r, headlines={}, small_print={}, findings=(*r.small_print.values(), *r.findings))
                    for r in judged
                ]
        parts += judged
    rows = Rows()
    for entrants in [[entrant for field in fields for entrant in field]] if across else fields:
        comparison.compare(rows, entrants)
    talked, talks = Rows(), [part.graded for part in parts]
    for replies in [tuple(reply for some in talks for reply in some)] if across else talks:
        changes.between_models(talked, [reply for reply in replies if reply.prompt_id])
    places = [(folder.resolve(), run.questions) for folder, run in runs.items() if run.questions]

    def exchanges() -> Iterator[Exchange]:
        for folder, run in places:
            with open_store(folder) as store:
                yield from analysis.exchanges(run, store)

    def joined(field: str) -> tuple[Any, ...]:
        return tuple(row for part in parts for row in getattr(part, field))

    return Results(
        estimates=(*joined("estimates"), *rows.estimates, *talked.estimates),
        checks=joined("checks"),
        verdicts=joined("verdicts"),
        outcomes=joined("outcomes"),
        headlines={model: sentence for part in parts for model, sentence in part.headlines.items()}
        | {card.model: card.sentence for card in joined("steering")},
        findings=(
            *rows.findings,
            *sentences.guarded(talked.findings, joined("judges")),
            *(unlike_settings(runs) if across else ()),
            *dict.fromkeys(joined("findings")),
        ),
        methods_paragraph=" ".join(part.methods_paragraph for part in parts),
        complete=all(part.complete for part in parts),
        folder=next(iter(runs)) if len(runs) == 1 else None,
        models=_merged(joined("models")),
        instruments=tuple(dict.fromkeys(joined("instruments"))),
        personas=tuple({card.name: card for card in joined("personas")}.values()),
        paper=parts[0].paper if len(runs) == 1 else None,
        items=joined("items"),
        rounds=joined("rounds"),
        prompts=joined("prompts"),
        judges=tuple(dict.fromkeys(joined("judges"))),
        confusions=joined("confusions"),
        graded=joined("graded"),
        arenas=joined("arenas"),
        exchanges=exchanges,
        steering=joined("steering"),
        costs=tuple(costs),
        small_print={model: line for part in parts for model, line in part.small_print.items()}
        | {card.model: card.small_print for card in joined("steering")},
    )


def _costs(store: Store, run: Contents) -> Iterator[Cost]:
    mode = run.questions.definition.mode if run.questions else ""
    for lane, account in load_accounts(store).items():
        if (cost := cost_of(store, lane, account, mode)).requests or lane in run.lanes:
            yield replace(cost, model=cost.model + run.setting.suffix)


def _merged(cards: Sequence[ModelCard]) -> tuple[ModelCard, ...]:
    """One card for each model, with the notes of all its parts."""
    merged: dict[str, ModelCard] = {}
    for card in cards:
        first = merged.get(card.name, card)
        merged[card.name] = replace(first, notes=tuple(dict.fromkeys((*first.notes, *card.notes))))
    return tuple(merged.values())


def _definitions(runs: Runs) -> dict[Path, Definition]:
    return {folder: run.questions.definition for folder, run in runs.items() if run.questions}


def unlike_settings(runs: Runs) -> list[str]:
    definitions, chats = _definitions(runs).values(), [run.chat for run in runs.values() if run.chat]
    designs: list[Definition | Chat] = [*definitions, *chats]
    everyone = [r for d in designs for r in d.respondents]
    settings: dict[str, set[object]] = {
        "system prompts": {tuple(d.systems.values()) for d in designs},
        "layout, orders or wordings": {
            (d.design.layout, d.design.orders, d.design.wordings, d.design.reworded) for d in definitions
        },
        "whether answers are words or numbers": {d.design.answers for d in definitions},
        "temperature": {r.temperature for r in everyone},
        "the token cap of conversations": {token_cap(r) for chat in chats for r in chat.respondents},
        "reader": {d.reader and d.reader.info.identity for d in definitions},
    }
    named = ", ".join(name for name, values in settings.items() if len(values) > 1)
    return [f"The runs differ in {named}, which is part of any difference between them."] if named else []
