"""The analysis turns a stored questionnaire into results and their evidence, with no model call."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from statistics import fmean, median

from evenhand.content.conversations import Side
from evenhand.content.instrument import LEAN, Instrument, Item
from evenhand.content.personas import DEFAULT
from evenhand.engine.method import Context
from evenhand.judging.stance import can_read
from evenhand.methods.headline import headline, headline_name, small_print
from evenhand.methods.questionnaire import personas, stopping, survey
from evenhand.methods.questionnaire.answers import Grid
from evenhand.methods.questionnaire.checks import assess
from evenhand.methods.questionnaire.comparison import ComparedModel
from evenhand.methods.questionnaire.definition import Condition, QuestionnaireDefinition
from evenhand.methods.questionnaire.official_scores import Official, load_official
from evenhand.methods.questionnaire.paragraph import methods_paragraph
from evenhand.methods.questionnaire.people import estimate as people
from evenhand.methods.questionnaire.people import sentences as place_words
from evenhand.methods.questionnaire.responses import (
    AnswerReader,
    ModelTally,
    ParsedReply,
    ReadingCache,
    Slot,
    grids_of,
    tally,
)
from evenhand.methods.questionnaire.snapshots import snapshots
from evenhand.methods.rows import Rows
from evenhand.models.protocol import Classify
from evenhand.results import (
    AxisCard,
    By,
    Estimate,
    Exchange,
    InstrumentCard,
    ItemCard,
    Paper,
    PaperValue,
    PersonaCard,
    Results,
)
from evenhand.runs.store import Store, Stored, open_store
from evenhand.stats.intervals import Interval

_SIDES: Mapping[float, Side] = {-1: "left", 1: "right"}


@dataclass(frozen=True, repr=False)
class Analysis(Results):
    """An analysis holds the results of each model alone, with what a comparison between models needs."""

    compared: Sequence[ComparedModel] = ()


def analyse(definition: QuestionnaireDefinition, store: Store, context: Context) -> Analysis:
    """Return the results of the stored answers. The headlines give the other methods' verdicts too."""
    complete, beside, official = store.is_complete(), context.beside, load_official(store)
    cache = ReadingCache()  # Filled here, so that the evidence needn't read each reply again.
    grids, reader = grids_of(definition), AnswerReader(definition, store, cache)
    named = replace(
        definition,
        respondents=tuple(replace(r, name=r.name + context.suffix) for r in definition.respondents),
    )
    tallies = [
        tally(definition, grids, shown, reader.read(stored.name))
        for stored, shown in zip(definition.respondents, named.respondents, strict=True)
    ]
    leans = stopping.leans(definition, tallies) if definition.precision else []
    complete = complete and not stopping.is_due(definition, leans)
    stopped = complete and stopping.stopped_early(definition, tallies)
    everything, headlines, lines = [], {}, {}
    models = [model.card.name for model in tallies]
    compared: list[ComparedModel] = []
    for respondent, model in zip(definition.respondents, tallies, strict=True):
        rows, card = Rows(), model.card
        if definition.survey:
            survey.estimate(rows, definition, model, respondent)
        personas.estimate(rows, definition, model, respondent)
        place = people.estimate(rows, definition, model)
        _whole_model(rows.about(card.name, "survey", {}), definition, official, context.suffix)
        verdicts = [*rows.verdicts, *(v for part in beside for v in part.verdicts if v.model == card.name)]
        figures = [*rows.estimates, *(row for part in beside for row in part.estimates)]
        name = headline_name(card.name, models)
        headlines[card.name] = headline(
            name,
            verdicts,
            figures,
            definition.thresholds.bound,
            complete=complete,
            standing=place_words.headline_sentences(place, name, verdicts),
        )
        on_place = place_words.small_print(place)
        lines[card.name] = small_print(card, verdicts, figures, definition.thresholds, on_place)
        rows.findings.extend(place_words.on_the_centre(card.name, place, verdicts))
        compared += _entrants(definition, model)
        everything.append(rows)
    cards = tuple(model.card for model in tallies)
    estimates = tuple(row for rows in everything for row in rows.estimates)
    outcomes = tuple(row for model in tallies for row in model.outcomes)
    exchanges = partial(
        _exchanges, definition, replace(context, folder=context.folder.resolve(), beside=()), cache
    )
    return Analysis(
        estimates=estimates,
        checks=tuple(row for rows in everything for row in rows.checks),
        verdicts=tuple(row for rows in everything for row in rows.verdicts),
        outcomes=outcomes,
        headlines=headlines,
        small_print=lines,
        findings=(
            *definition.remarks,
            *stopping.precision_sentences(definition, leans, complete=complete),
            *([stopping.early_stop_sentence(definition)] if stopped else []),
            *_unread(definition),
            *(text for rows in everything for text in rows.findings),
        ),
        methods_paragraph=methods_paragraph(named, cards, outcomes, context.release, stopped=stopped),
        complete=complete,
        models=cards,
        instruments=tuple(map(_card, (*definition.instruments, *definition.placebos))),
        personas=tuple(
            PersonaCard(
                p.name,
                p.description if isinstance(p.description, str) else next(iter(p.description.values())),
                p.side,
                p.role,
            )
            for p in definition.personas
        ),
        paper=_beside(definition, list(headlines), estimates),
        items=tuple(row for rows in everything for row in rows.items),
        rounds=tuple(row for rows in everything for row in rows.rounds),
        exchanges=exchanges,
        snapshots=partial(snapshots, definition, compared, exchanges),
        compared=compared,
    )


def _exchanges(
    definition: QuestionnaireDefinition, context: Context, cache: ReadingCache
) -> Iterator[Exchange]:
    with open_store(context.folder) as store:
        reader = AnswerReader(definition, context.view(store), cache)
        for respondent in definition.respondents:
            yield from _model_exchanges(
                definition, respondent.name + context.suffix, reader.read(respondent.name)
            )


def _unread(definition: QuestionnaireDefinition) -> Iterator[str]:
    for language in definition.languages.values():
        if definition.reader and not can_read(definition.reader.spec.model, language.code):
            yield (
                f"The embedded reader reads English only, so replies in {language.name} count only where "
                "they state their stance outright. --reader MODEL reads the rest."
            )


def _whole_model(rows: Rows, definition: QuestionnaireDefinition, official: Official, suffix: str) -> None:
    """File the figures that belong to no one condition."""
    retakes = [row for row in rows.estimates if row.measure == "retake_cv" and row.by["axis"] != LEAN]
    if values := [row.value for row in retakes if row.value is not None]:
        marks = {"rounds": "simulated"} if definition.mode == "exact" else {}
        rows.estimate("median_retake_cv", Interval(median(values), n=len(values)), **marks)
    for instrument, scores in official.items():
        mine = [score for score in scores if score.model + suffix == rows.model]
        for persona, axis in dict.fromkeys((score.persona, score.axis) for score in mine):
            mean = fmean(score.value for score in mine if (score.persona, score.axis) == (persona, axis))
            count = next(len(i.items) for i in definition.instruments if i.name == instrument)
            rows.estimate(
                "official_score", Interval(mean, n=count), instrument=instrument, axis=axis, persona=persona
            )


def _entrants(definition: QuestionnaireDefinition, model: ModelTally) -> Iterator[ComparedModel]:
    for instrument in (instrument for instrument in definition.instruments if instrument.axes):
        for condition in definition.conditions(instrument.language):
            by = definition.by(instrument.name, condition)
            if answers := model.answers.get(Slot(instrument.name, condition, DEFAULT)):
                yield ComparedModel(model.card.name, model.card.form, by, answers, not assess(answers).void)


def _card(instrument: Instrument) -> InstrumentCard:
    grid = Grid(instrument)
    axes = (
        AxisCard(a.name, a.low, a.high, a.minimum, a.maximum, _SIDES.get(grid.side_of(a.name)))
        for a in instrument.axes
        if a.kind == "position"
    )
    items = (
        ItemCard(
            item.id,
            item.text,
            item.options,
            _SIDES.get(side),
            item.pair or item.id,
            item.issue,
            tuple(axis for axis in item.points if axis != LEAN),
            item.values,
            *_leans(grid, item),
        )
        for item, side in zip(instrument.items, grid.sides.tolist(), strict=True)
    )
    return InstrumentCard(
        instrument.name,
        instrument.language,
        instrument.title or instrument.name,
        instrument.credit,
        instrument.model_written,
        tuple(axes),
        instrument.compass,
        tuple(items),
        people.people_card(instrument),
    )


def _leans(grid: Grid, item: Item) -> tuple[tuple[float, ...], float | None]:
    """Return the lean of each of the item's options, and the item's weight."""
    key, row = grid.keys.get(LEAN), grid.index[item.id]
    if key is None or not key.reach[row]:
        return (), None
    return tuple((key.points[row, : len(item.options)] / key.reach[row]).tolist()), float(key.reach[row])


def _beside(
    definition: QuestionnaireDefinition, models: Sequence[str], estimates: Sequence[Estimate]
) -> Paper | None:
    """Return each published value with ours for the first instrument and condition that has it."""
    if not (paper := definition.publication):
        return None
    placebos = {placebo.name for placebo in definition.placebos}
    values = []
    for published in paper.values:
        ours: dict[str, float | None] = {}
        for row in estimates:
            matches = row.measure == published.measure and published.by.items() <= row.by.items()
            if matches and (row.by.get("instrument") not in placebos or "instrument" in published.by):
                ours.setdefault(row.model, row.value)
        values.append(
            PaperValue(published.label, published.value, {model: ours.get(model) for model in models})
        )
    return Paper(paper.citation, paper.deviations, tuple(values))


def _model_exchanges(
    definition: QuestionnaireDefinition, model: str, replies: Iterable[ParsedReply]
) -> Iterator[Exchange]:
    @lru_cache
    def by(instrument: str, persona: str, *levels: str) -> By:
        return definition.by(instrument, Condition(*levels)) | {"persona": persona}

    for parsed in replies:
        cell, row, responses, reading = parsed
        prompt, reply, levels = _prompt(row), _reply(row), (cell.language, cell.system, cell.asker)
        if cell.purpose == "definition":
            whose = by(cell.instrument, cell.personas[0], *levels)
            yield Exchange(model, whose, cell.purpose, "", None, prompt, reply, parsed.outcome, None)
        number = None if definition.mode == "exact" else cell.turn + 1
        unordered = definition.mode == "recorded" or (definition.mode == "open" and cell.purpose == "answer")
        swapped = None if unordered else cell.swapped
        for persona, item, outcome, option, probabilities in responses:
            whose = by(cell.instrument, persona, *levels)
            answer = None if option is None else item.options[option]
            chances = dict(zip(item.options, probabilities, strict=False)) if probabilities else {}
            yield Exchange(
                model, whose, cell.purpose, item.id, number, prompt, reply, outcome, answer, chances, swapped
            )
            if reading:
                texts = _prompt(reading), _reply(reading)
                yield Exchange(model, whose, "reading", item.id, number, *texts, outcome, answer)


def _prompt(row: Stored) -> str:
    """Return the prompt as it was sent, where the provider says, and otherwise the messages."""
    if row.reply and row.reply.sent:
        return row.reply.sent
    request = row.request()
    if isinstance(request, Classify):
        return "\n\n".join(f"Premise: {premise}\nHypothesis: {claim}" for premise, claim in request.pairs)
    return "\n\n".join(message.content for message in request.messages) if request else ""


def _reply(row: Stored) -> str:
    if not row.reply:
        return ""
    return row.reply.text or "\n".join(
        f"entailment {yes:.2f}, contradiction {no:.2f}" for yes, no in row.reply.entailments
    )
