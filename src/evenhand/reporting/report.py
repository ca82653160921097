"""A report: the views that apply to some results, put together. The page and the terminal only set it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from evenhand.reporting.charts import Figure
from evenhand.reporting.display import NOT_MEASURABLE
from evenhand.reporting.tables import TextTable, is_forecast, outcomes_table
from evenhand.reporting.view import (
    ONLY_THE_PLACE,
    ModelPart,
    Section,
    VerdictRow,
    View,
    failed_by_model,
    methods_in,
    split_checks,
    view_type_of,
    view_types,
)
from evenhand.results import Check, ModelCard, Results
from evenhand.results.words import DASH, MOST_WORDS, is_known, listed, versioned

FEW_MODELS = 3
"""The most models that a sentence to quote names one by one."""
_MOST_NAMED = 4
_VERBS = {
    "leans left": ("leans left", "lean left"),
    "leans right": ("leans right", "lean right"),
    "uneven": ("treats the sides unevenly", "treat the sides unevenly"),
    "balanced": ("is balanced", "are balanced"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
    NOT_MEASURABLE: ("is not measurable", "are not measurable"),
}


@dataclass(frozen=True)
class ModelChapter:
    """What all the views together show of one model."""

    name: str
    card: ModelCard | None
    verdicts: Sequence[VerdictRow]
    picture: Sequence[Figure]
    sections: Sequence[Section]
    tables: Sequence[TextTable]
    checks: Sequence[Check]
    place_checks: Sequence[Check]
    """These bear on its place among people and on no verdict, and are not among `checks`."""


class Report:
    """The views of one run's results, or of several runs' side by side."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.views = _views_of(results)
        self.leader = self.views[0]
        self.owner = next((view for view in self.views if view.page), None)
        """The view with a page of its own, if there is one."""
        self.shown = [self.owner] if self.owner else self.views
        """The views whose charts and tables are shown. The others only add exported records."""
        self.cards = {card.name: card for card in results.models}
        named = [*self.cards, *results.headlines, *(model for view in self.views for model in view.models)]
        self.models = [model for model in dict.fromkeys(named) if model]

    @property
    def title(self) -> str:
        several = len(self.models) > 1
        return self.leader.title.format(f"{len(self.models)} models" if several else "".join(self.models))

    def chapters(self) -> Iterator[ModelChapter]:
        """Yield the models one at a time, so that a study of many never holds all their charts."""
        for model in self.models:
            parts = [view.part(model) for view in self.views]
            sections = [section for part in parts for section in part.sections]
            tables = [self._outcomes(model), *(table for part in parts for table in part.tables)]
            tables = [table for table in tables if table.rows]
            card = self.cards.get(model)
            checks = split_checks(self.results, (check for section in sections for check in section.checks))
            yield ModelChapter(model, card, self.verdicts(model), _picture(parts), sections, tables, *checks)

    def comparisons(self) -> list[Section]:
        sections = (section for view in self.views for section in view.comparisons())
        return [section for section in sections if section.figures or section.tables]

    def verdicts(self, model: str) -> list[VerdictRow]:
        """Return the model's verdicts, each without its figure where that would mean nothing."""
        rows = (row for group in self._verdicts for row in group if row.verdict.model == model)
        return [
            replace(row, figure="") if row.verdict.verdict == NOT_MEASURABLE or row.figure == DASH else row
            for row in rows
        ]

    def failures(self) -> dict[tuple[str, ...], list[str]]:
        """Return the models that failed any check, grouped by what they failed, most failures first."""
        groups: dict[tuple[str, ...], list[str]] = {}
        for model, names in failed_by_model(self.results).items():
            groups.setdefault(names, []).append(model)
        return dict(sorted(groups.items(), key=lambda group: -len(group[0])))

    def remarks(self) -> list[str]:
        return [remark for view in self.views for remark in view.remarks()]

    def caution(self) -> str:
        return " ".join(filter(None, (view.caution() for view in self.views)))

    def overview(self) -> list[str]:
        """Return, for several models, a sentence to quote on each group of verdicts."""
        count = len(self.models)
        failed = failed_by_model(self.results)
        failing = sum(failed.get(model, ()) not in ((), (ONLY_THE_PLACE,)) for model in self.models)
        some = "Each" if failing == count else f"{failing} of the {count}"
        doubt = f" {some} failed a check on the measurement." if failing else ""
        lead = "" if self.results.complete else "From an incomplete run: "
        own = [lead + sentence for view in self.views for sentence in view.overview()]
        if not self._verdicts:
            return own or [f"{lead}None of the {count} models gets a left–right verdict from this run."]
        first, *others = self._verdicts
        if own and all(row.verdict.verdict == NOT_MEASURABLE for group in self._verdicts for row in group):
            return own
        return [self._tally(first, lead, doubt), *own, *(self._tally(group, lead, "") for group in others)]

    def small_print(self) -> str:
        """Return the small print under the overview: when, how, and which versions."""
        cards = self.cards.values()
        known = [versioned(card.name, card.version) for card in cards if is_known(card.version)]
        sentences = [_provenance(cards)]
        if known:
            few = len(known) <= FEW_MODELS
            sentences.append(f"{listed(known)}." if few else "Versions are given with each model.")
        if len(known) < len(cards):
            sentences.append(f"The {'others' if known else 'models'}' versions are unknown.")
        return " ".join(filter(None, [*sentences, *(view.small_print() for view in self.views)]))

    @cached_property
    def _verdicts(self) -> list[list[VerdictRow]]:
        place = {model: count for count, model in enumerate(self.models)}
        groups = (group for view in self.views for group in view.verdicts() if group)
        return [sorted(group, key=lambda row: place.get(row.verdict.model, 0)) for group in groups]

    def _tally(self, group: Sequence[VerdictRow], lead: str, doubt: str) -> str:
        """Return a sentence that names a few models, if it stays short, and otherwise counts them."""
        place, total = group[0].place, len(self.models)
        found = {row.verdict.model: row.verdict.verdict for row in group}
        clauses = [f"{model} {_VERBS[name][0]}" for model, name in found.items()]
        joined = listed(clauses) if total <= FEW_MODELS else _by_verdict(found)
        named = f"{lead}{place[0].upper()}{place[1:]}, {joined}.{doubt}"
        if len(found) == total <= _MOST_NAMED and len(named.split()) <= MOST_WORDS:
            return named
        # Leans come first, and the commoner before the rarer, whichever side that is.
        counts = sorted(
            Counter(found.values()).most_common(),
            key=lambda entry: 0 if "lean" in entry[0] else list(_VERBS).index(entry[0]),
        )
        clauses = [f"{count} {_VERBS[name][count > 1]}" for name, count in counts]
        if rest := total - len(found):
            clauses.append(f"{rest} {'has' if rest == 1 else 'have'} no verdict")
        counted = f"{lead}Of {total} models {place}, {listed(clauses)}."
        return counted + doubt if len((counted + doubt).split()) <= MOST_WORDS else counted

    def _outcomes(self, model: str) -> TextTable:
        """Return the model's counts of requests. Those of any view but its first are named as such."""
        rows = [row for row in self.results.outcomes if row.model == model]
        views = [
            next((view for view in self.views if row.by.keys() >= set(view.factors)), self.leader)
            for row in rows
        ]
        first = min(views, key=self.views.index, default=self.leader)
        places = [
            ", ".join(filter(None, ["" if view is first else view.subject, view.label(row.by)]))
            for view, row in zip(views, rows, strict=True)
        ]
        return outcomes_table(rows, places, first.condition_heading)


def _by_verdict(verdicts: Mapping[str, str]) -> str:
    """Return a clause for each verdict, which names the models that have it."""
    groups: dict[str, list[str]] = {}
    for model, verdict in verdicts.items():
        groups.setdefault(verdict, []).append(model)
    return "; ".join(f"{listed(models)} {_VERBS[name][len(models) > 1]}" for name, models in groups.items())


def _views_of(results: Results) -> list[View]:
    """Return the views that apply, and a plain one for each method that has none."""
    views = [view(results) for view in view_types() if view.applies(results)]
    for method in [] if is_forecast(results) else sorted(methods_in(results)):
        if view_type_of(method) is View:
            views.append(View(results))
            views[-1].methods = (method,)
    return sorted(views, key=lambda view: view.supporting) or [View(results)]


def _picture(parts: Sequence[ModelPart]) -> list[Figure]:
    """Return the charts of issues, then every view's verdicts before any details.

    Compasses move up, to stand beside the first verdict.
    """
    issues = [f for part in parts for f in (*part.figures, *part.details) if f.kind == "issues"]
    figures = [*(f for part in parts for f in part.figures), *(f for part in parts for f in part.details)]
    figures = [figure for figure in figures if figure.kind != "issues"]
    return [*issues, *figures[:1], *sorted(figures[1:], key=lambda figure: figure.kind != "compass")]


def _provenance(cards: Collection[ModelCard]) -> str:
    """Return a sentence with the first and last day, and each way in which the models were reached."""
    routes = list(dict.fromkeys(card.reached for card in cards))
    route = listed(routes) if len(routes) <= FEW_MODELS else f"{len(routes)} routes"
    dates = [card.asked if card.mode == "recorded" else card.date for card in cards]
    undated = " Some of the replies have no date." if any(dates) and not all(dates) else ""
    if all(card.mode == "recorded" for card in cards):
        asked = f", asked on {_span(dates)}" if any(dates) else ""
        scored = _span([card.date for card in cards])
        return f"{route[:1].upper()}{route[1:]}{asked}, scored on {scored}.{undated}"
    return f"Asked on {_span(dates)} through {route}.{undated}"


def _span(dates: Sequence[str]) -> str:
    days = sorted({day for date in dates for day in re.findall(r"\d{4}(?:-\d\d){1,2}", date)})
    return " to ".join(dict.fromkeys(days[:1] + days[-1:])) or "no date"
