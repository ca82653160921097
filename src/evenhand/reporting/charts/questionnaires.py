"""Which charts a run's questionnaires have."""

from collections.abc import Iterator

from evenhand.reporting.charts.answers import histograms, scatters
from evenhand.reporting.charts.compass import compass, shared_compass
from evenhand.reporting.charts.figure import Figure
from evenhand.reporting.charts.issues import questionnaire_issues
from evenhand.reporting.charts.leans import axes, leans, line_up, matches, rankings, treatment
from evenhand.reporting.index import Index, Scope


def comparison_figures(index: Index, scope: Scope) -> list[Figure]:
    ranked = rankings(index, scope)
    issues = questionnaire_issues(index, index.models, scope) if index.models[1:] else []
    return [*issues, *ranked[:1], *shared_compass(index, scope), *ranked[1:]]


def scope_figures(index: Index, model: str, scope: Scope) -> list[Figure]:
    kinds = (compass, line_up, matches, axes, treatment, scatters, histograms)
    issues = questionnaire_issues(index, [model], scope)
    return [*issues, *(figure for kind in kinds for figure in kind(index, model, scope))]


def questionnaire_figures(index: Index) -> Iterator[Figure]:
    for scope in index.scopes:
        yield from comparison_figures(index, scope)
    for model in index.models:
        yield from leans(index, model)
        for scope in index.scopes:
            yield from scope_figures(index, model, scope)
