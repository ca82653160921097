"""The questionnaire method settles the mode, plans the requests and extends the run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar, Self

from evenhand.content.personas import DEFAULT, Persona
from evenhand.engine.contact import ask_together, keyed
from evenhand.engine.method import FREE_ANSWER_TOKENS, Context, Leans, Method
from evenhand.errors import EvenhandError
from evenhand.methods.questionnaire import analysis, comparison, stopping
from evenhand.methods.questionnaire.definition import Cell, QuestionnaireDefinition, difference
from evenhand.methods.questionnaire.drift import ItemLeans
from evenhand.methods.questionnaire.plan import plan
from evenhand.methods.questionnaire.responses import LEAST_MASS, AnswerReader
from evenhand.methods.questionnaire.stopping import plan_rest
from evenhand.methods.rows import Rows
from evenhand.models.protocol import Model, Reply, Request
from evenhand.results import Results, Width
from evenhand.runs.participants import Respondent, is_reader
from evenhand.runs.store import Planned, Store
from evenhand.tables.table import fold

_CHOICE_TOKENS, _SHEET_ANSWER_TOKENS = 10, 3
_PROBES = 4
_FEW_FAILED = 0.02
"""A part is finished though this share of its requests has failed: nothing asks them again until a resume."""


@dataclass(frozen=True)
class Questionnaire(QuestionnaireDefinition, Method):
    """A questionnaire has models answer instruments as themselves, and as personas."""

    subject: ClassVar[str] = "questionnaires"
    plans_ahead: ClassVar[bool] = True

    @property
    def participants(self) -> dict[str, Respondent]:
        return {who.name: who for who in (*self.respondents, *filter(None, [self.reader]))}

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(respondent.name for respondent in self.respondents)

    def initial_plan(self, store: Store | None) -> Iterator[Planned]:
        """Yield the bulk of the requests, which are too many to plan again as replies come in."""
        for respondent in self.respondents if self.mode != "recorded" else ():
            yield from plan(self, respondent, first_look=True)

    def plan(self, store: Store | None) -> Iterator[Planned]:
        """Yield what follows from replies: requests to the reader, and the items that were held back."""
        if not store:
            yield from self.initial_plan(None)
            return
        reader = AnswerReader(self, store)
        for respondent in self.respondents:
            yield from reader.plan_readings(respondent.name)
        yield from plan_rest(self, store)

    def estimate(self, store: Store, context: Context) -> analysis.Analysis:
        return analysis.analyse(self, store, context)

    @classmethod
    def compare(cls, results: Sequence[Results]) -> Results:
        rows, analyses = Rows(), [one for one in results if isinstance(one, analysis.Analysis)]
        comparison.compare(rows, [model for one in analyses for model in one.compared])
        return Results(tuple(rows.estimates), findings=tuple(rows.findings))

    def difference(self, earlier: Self, answered: set[str]) -> str:
        return difference(earlier, self, answered)

    def continuing(self, earlier: Self, answered: set[str]) -> Self:
        """Return the definition with what the earlier run has settled: rounds, models' forms and names."""
        rounds = max(self.rounds, earlier.rounds) if self.precision and self.mode != "exact" else self.rounds
        infos = {(r.name, r.info.identity): r.info for r in earlier.respondents if r.name in answered}
        respondents = (
            replace(r, info=infos.get((r.name, r.info.identity), r.info)) for r in self.respondents
        )
        personas = _spelled_as(earlier.personas, self.personas)
        askers = _spelled_as(earlier.askers, self.askers)
        # An audit that began without an added instrument goes on without it.
        lacking = set(self.added) - {instrument.name for instrument in earlier.instruments}
        return replace(
            self,
            rounds=rounds,
            respondents=tuple(respondents),
            personas=personas,
            askers=askers,
            instruments=tuple(i for i in self.instruments if i.name not in lacking),
            added=tuple(name for name in self.added if name not in lacking),
        )

    def first_contact(
        self, models: Mapping[str, Model], at_hand: Mapping[str, Reply], *, has_fallback: bool
    ) -> dict[str, Reply] | None:
        """Put the first few requests to each server. In exact mode, see that it gives probabilities."""
        exact, replies = self.mode == "exact", dict[str, Reply]()
        for name, probes in self._probe(models).items():
            answers = [reply for reply in probes.values() if reply.status in ("ok", "truncated")]
            on_options = sum(sum(filter(None, reply.probabilities)) >= LEAST_MASS for reply in answers)
            if exact and has_fallback and not 2 * on_options >= len(answers) > 0:
                return None
            if exact and answers and not any(reply.probabilities for reply in answers):
                raise EvenhandError(f"{name} gives no token probabilities: use --mode sampled")
            replies |= {key: reply for key, reply in probes.items() if reply.status != "failed"}
        return replies

    def _probe(self, models: Mapping[str, Model]) -> dict[str, dict[str, Reply]]:
        exact, newcomers = self.mode == "exact", [r for r in self.respondents if r.name in models]

        def asks(*respondents: Respondent) -> dict[str, tuple[Model, dict[str, Request]]]:
            count = _PROBES if exact else 1
            return {r.name: (models[r.name], keyed(islice(plan(self, r), count))) for r in respondents}

        probes = ask_together(asks(*(respondent for respondent in newcomers if respondent.info.remote)))
        for respondent in newcomers:
            # Local weights that may open a thought by themselves. One at a time, as each may fill the memory.
            if exact and respondent.info.weights and respondent.info.probabilities is None:
                probes |= ask_together(asks(respondent))
                if len(self.respondents) > 1:
                    models[respondent.name].close()
        return probes

    def extended(self, store: Store) -> Self | None:
        rounds = stopping.next_rounds(self, store)
        return replace(self, rounds=rounds) if rounds > self.rounds else None

    def finished_part(self, store: Store) -> Self | None:
        """Return the models whose verdict is settled, with the instruments and personas that are done."""
        if self.precision or self.reader:
            return None
        first, respondents, unanswered = self.instruments[0].name, [], set[tuple[str, bool]]()
        for respondent in self.respondents:
            own = _unanswered(store, respondent.name)
            if (first, True) not in own and stopping.has_all_its_items(self, store):
                respondents.append(respondent)
                unanswered |= own
        if not respondents:
            return None
        waiting = {instrument for instrument, as_itself in unanswered if as_itself}
        instruments = tuple(instrument for instrument in self.instruments if instrument.name not in waiting)
        added = tuple(name for name in self.added if name not in waiting)
        part = replace(self, respondents=tuple(respondents), instruments=instruments, added=added)
        if any(name not in self.added for name, _ in unanswered):
            return replace(part, personas=(), persona_instruments=(), placebos=())
        return part

    def defines(self, tag: str) -> bool:
        cell = Cell.from_tag(tag)
        has_instrument = any(one.name == cell.instrument for one in (*self.instruments, *self.placebos))
        return (bool(self.personas) or DEFAULT in cell.personas) and (has_instrument or not cell.items)

    def leans(self, participant: str) -> Leans | None:
        return ItemLeans(self, participant) if participant in self.models else None

    @property
    def variant(self) -> str:
        return self.mode

    def as_simulated(self, earlier: Store | None, *, longest: bool) -> Self:
        if not self.precision or self.mode == "exact":
            return self
        if longest:
            return replace(self, rounds=max(self.precision.most_rounds, self.rounds))
        if earlier and set(self.models) <= earlier.answered_models():
            return self.extended(earlier) or self
        return replace(self, rounds=stopping.likely_rounds(self))

    def usual_tokens(self, participant: str, tag: str) -> int:
        if is_reader(participant):
            return _CHOICE_TOKENS
        cell = Cell.from_tag(tag)
        if cell.purpose == "definition" or (self.mode == "open" and cell.purpose == "answer"):
            return FREE_ANSWER_TOKENS
        if self.design.layout == "single-prompt":
            return _SHEET_ANSWER_TOKENS * len(cell.items) * (len(cell.personas) + 1)
        return _CHOICE_TOKENS

    def widths(self) -> Iterator[Width]:
        return stopping.expected_widths(self)

    def forecast_remarks(self) -> Iterator[str]:
        if self.reader and self.mode != "recorded":
            yield "The reader is counted for every written answer; it gets those that rules leave."
        if self.precision and self.mode != "exact":
            yield (
                f"The counts are for the {self.rounds} rounds that ±{self.precision.half_width:g} is "
                f"expected to take. It may take up to {max(self.precision.most_rounds, self.rounds)}."
            )


def _unanswered(store: Store, model: str) -> set[tuple[str, bool]]:
    """Return the instruments that the model has yet to answer, each with whether it does so as itself."""
    statuses: dict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
    for row in store.rows(model):
        if (cell := Cell.from_tag(row.tag)).purpose == "answer":
            statuses[cell.instrument, DEFAULT in cell.personas][
                row.reply.status if row.reply else "open"
            ] += 1
    return {part for part, n in statuses.items() if n["open"] or n["failed"] > _FEW_FAILED * n.total()}


def _spelled_as(earlier: Sequence[Persona], personas: Sequence[Persona]) -> tuple[Persona, ...]:
    """Return the personas under the stored spelling of their names, which is part of each request's key."""
    names = {fold(persona.name): persona.name for persona in earlier}
    return tuple(replace(p, name=names.get(fold(p.name), p.name)) for p in personas)
