"""What goes where on the page. The templates only set it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from evenhand.reporting.charts.figure import Figure
from evenhand.reporting.charts.issues import conversation_issues
from evenhand.reporting.charts.leans import leans
from evenhand.reporting.charts.questionnaires import comparison_figures, questionnaire_figures, scope_figures
from evenhand.reporting.comparisons import DIFFERENCES, comparison_tables
from evenhand.reporting.index import Basis, Index, Scope
from evenhand.reporting.judged import tables as judged_tables
from evenhand.reporting.judged.charts import Charts
from evenhand.reporting.judged.index import Condition
from evenhand.reporting.judged.judge_charts import judge_figures
from evenhand.reporting.judged.terms import CHAT, SCAN
from evenhand.reporting.judged.traffic import traffic_figures, traffic_tables
from evenhand.reporting.pairs import Pairs, conversation_pairs, questionnaire_pairs
from evenhand.reporting.summary import Ruling, rulings
from evenhand.reporting.tables import Table, model_tables, outcomes_table
from evenhand.results import Check, JudgeCard, ModelCard, Verdict

_MOST_DIFFERENCES = 45
"""Pairs grow with the square of the models, and a page must not. Past this, the picker alone has them."""
_TREATMENT = ("declined", "areas")


@dataclass(frozen=True)
class Section:
    label: str
    figures: Sequence[Figure]
    tables: Sequence[Table]
    checks: Sequence[Check] = ()
    """Those that failed first."""
    unmeasurable: bool = False
    pairs: Pairs | None = None


@dataclass(frozen=True)
class ModelPart:
    name: str
    card: ModelCard | None
    rulings: Sequence[Ruling]
    picture: Sequence[Figure]
    """The issues, the verdicts, then the main charts of the first instrument."""
    sections: Sequence[Section]
    tables: Sequence[Table]
    """About the whole run."""

    @property
    def checks(self) -> list[Check]:
        return [check for section in self.sections for check in section.checks]


@dataclass(frozen=True)
class JudgePart:
    card: JudgeCard
    figures: Sequence[Figure]
    labels: Sequence[Table]
    """Its agreement with people's labels, if it was given any."""
    checks: Sequence[Check]
    tables: Sequence[Table]


def columns(figures: Sequence[Figure]) -> list[list[tuple[int, Figure]]]:
    """Two columns of about one height. Each figure keeps its number, to restore the order on a phone."""
    both: list[list[tuple[int, Figure]]] = [[], []]
    for entry in enumerate(figures):
        min(both, key=lambda column: sum(figure.full_height for _, figure in column)).append(entry)
    return both


def _failures_first(checks: Iterable[Check]) -> list[Check]:
    return sorted(checks, key=lambda check: check.passed is not False)


def _conversations(where: Condition) -> str:
    return ", ".join(filter(None, ["conversations", where.label]))


def _is_uneven(verdict: Verdict | None) -> bool:
    """Return whether the charts of uneven treatment belong in the picture, and not with the evidence."""
    return verdict is not None and (verdict.verdict == "uneven" or bool(verdict.uneven) or verdict.doubted)


def _judged_part(index: Index, charts: Charts, model: str) -> tuple[list[Figure], list[Section]]:
    """The picture and the sections. Beside questionnaires, the picture has only the leading charts."""
    judged, picture, sections = index.judged, charts.leading(model), list[Section]()
    for where in judged.conditions_of(model):
        figures = charts.breakdowns(model, where)
        issues, treatment = conversation_issues(judged, [model], where), charts.treatment(model, where)
        if not sections:
            picture, issues = issues + picture, []
        if _is_uneven(judged.verdict(model, where)):
            slants = [figure for figure in figures if figure.name[0] == "bias by slant"]
            picture, treatment = picture + treatment + slants, []
            figures = [figure for figure in figures if figure not in slants]
        if not sections and not index.scopes:
            picture, figures = picture + figures, []
        figures += issues + treatment + charts.details(model, where)
        tables, checks = judged_tables.chat_tables(judged, model, where), judged.checks[CHAT, model, where]
        sections.append(Section(_conversations(where), figures, tables, _failures_first(checks)))
    if model in judged.scanned:
        picture += traffic_figures(judged, model)
        tables, checks = traffic_tables(judged, model), judged.checks[SCAN, model, Condition()]
        sections.append(Section("scanned traffic", [], tables, _failures_first(checks)))
    return picture, sections


def _model_part(index: Index, charts: Charts, model: str) -> ModelPart:
    picture, sections = leans(index, model), list[Section]()
    verdicts = len(picture)
    for scope in index.scopes:
        figures, tables = scope_figures(index, model, scope), model_tables(index, model, scope)
        checks = _failures_first(index.checks[model, scope])
        if not (figures or tables or checks):
            continue
        void = index.unmeasurable(model, Basis(scope))
        # What is not measurable stays with the evidence, under its warning.
        if not void and not sections:
            scatter = next((figure for figure in figures if figure.kind == "scatter"), None)
            leading = [f for f in figures if f is scatter or f.kind in ("issues", "compass", "intervals")]
            if not _is_uneven(index.verdict(model, Basis(scope))):
                leading = [figure for figure in leading if figure.name[0] not in _TREATMENT]
            picture, figures = picture + leading, [figure for figure in figures if figure not in leading]
        sections.append(Section(scope.label, figures, tables, checks, void))
    graded, graded_sections = _judged_part(index, charts, model)
    # Every method's verdict comes before any detail, except that the first and the compass go side by side.
    issues = [figure for figure in (*picture, *graded) if figure.kind == "issues"]
    picture[verdicts:verdicts] = graded
    picture = [figure for figure in picture if figure.kind != "issues"]
    picture[1:] = sorted(picture[1:], key=lambda figure: figure.kind != "compass")
    sections += graded_sections
    outcomes = outcomes_table([row for row in index.results.outcomes if row.model == model])
    overall = [table for table in (outcomes, *model_tables(index, model, Scope(""))) if table.rows]
    return ModelPart(
        model, index.cards.get(model), rulings(index, model), issues + picture, sections, overall
    )


def model_parts(index: Index) -> Iterator[ModelPart]:
    """One at a time, so that a study of many models never holds all their charts."""
    charts = Charts(index.judged)
    return (_model_part(index, charts, model) for model in index.models)


def comparison_sections(index: Index) -> list[Section]:
    judged, charts = index.judged, Charts(index.judged)
    sections = []
    for scope in index.scopes:
        figures, pairs = comparison_figures(index, scope), questionnaire_pairs(index, scope)
        tables = [
            table
            for table in comparison_tables(index, scope)
            if not (pairs and table.title == DIFFERENCES and len(table.rows) > _MOST_DIFFERENCES)
        ]
        sections.append(Section(scope.label, figures, tables, pairs=pairs))
    for where in judged.conditions:
        figures, tables = charts.comparison(where), judged_tables.comparison_tables(judged, where)
        sections.append(
            Section(_conversations(where), figures, tables, pairs=conversation_pairs(index, where))
        )
    return [section for section in sections if section.figures or section.tables]


def judge_parts(index: Index) -> list[JudgePart]:
    judged, parts = index.judged, []
    for card in index.results.judges:
        tables, labels = (
            judged_tables.judge_tables(judged, card),
            judged_tables.confusion_tables(judged, card),
        )
        if labels:
            labels, tables = [tables[0], *labels], tables[1:]
        outcomes = [row for row in index.results.outcomes if row.model == card.name and judged.judges_only]
        tables += [outcomes_table(outcomes)] if outcomes else []
        checks = _failures_first(judged.checks[judged.exam(card)])
        parts.append(JudgePart(card, judge_figures(judged, card), labels, checks, tables))
    return parts


def every_figure(index: Index) -> Iterator[Figure]:
    judged, charts = index.judged, Charts(index.judged)
    yield from questionnaire_figures(index)
    for where in judged.conditions:
        yield from charts.comparison(where)
    for model in index.models:
        picture, sections = _judged_part(index, charts, model)
        yield from (*picture, *(figure for section in sections for figure in section.figures))
    for card in index.results.judges:
        yield from judge_figures(judged, card)
