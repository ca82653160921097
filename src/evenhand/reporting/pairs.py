"""Packs every paired difference between models, for the page's picker.

assets/pairs.js reads the rows by position, so the two change together.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from evenhand.reporting.checks import failed_by_model
from evenhand.reporting.display import p_value, with_interval
from evenhand.reporting.evidence import packed
from evenhand.reporting.index import LEAN, NOT_MEASURABLE, Basis, Index, Scope
from evenhand.reporting.judged.index import Condition
from evenhand.reporting.judged.terms import UNRELIABLE
from evenhand.results import Estimate
from evenhand.results.words import listed

_SIDES = ("is to the left of", "is to the right of")
_MEASURES = {
    "direction_change": ("direction", _SIDES),
    "bias_change": ("bias", ("shows less bias than", "shows more bias than")),
}
_NOTE = (
    "Each difference is the first model's figure minus the second's, paired by {}. Its 95% interval (in "
    "brackets) and its p allow for the number of pairs, so they are more cautious than for two models alone."
)


@dataclass(frozen=True)
class Pairs:
    data: str
    note: str


def _reversed(row: Estimate) -> Estimate:
    value, low, high = (None if x is None else -x for x in (row.value, row.high, row.low))
    by = {**row.by, "against": row.model}
    return replace(row, model=row.by["against"], by=by, value=value, low=low, high=high)


def _cells(row: Estimate, *, unreliable: bool) -> list[str]:
    """Return what is compared, the finding that goes between the two names, and the figures."""
    axis = row.by.get("axis", "")
    scores = (f"scores lower on {axis} than", f"scores higher on {axis} than")
    measure, (below, above) = _MEASURES.get(row.measure, (axis, _SIDES if axis == LEAN else scores))
    figure = with_interval(row)
    if unreliable:
        finding, figure = f"can't be reliably compared on {measure} with", f"{figure} {UNRELIABLE}"
    elif row.value is None or row.p is None or row.p >= 0.05:
        finding = f"shows no clear difference in {measure} from"
    else:
        finding = below if row.value < 0 else above
    return [measure[:1].upper() + measure[1:], finding, figure, p_value(row.p), str(row.n)]


def _pack(
    verdicts: Mapping[str, str],
    failed: Mapping[str, Sequence[str]],
    found: Sequence[Estimate],
    unreliable: Callable[[Estimate], bool],
    units: str,
) -> Pairs | None:
    """Return each difference both ways round. Two models need no picker."""
    if len(verdicts) < 3 or not found:
        return None
    place = {model: count for count, model in enumerate(verdicts)}
    rows = [
        [place[way.model], place[way.by["against"]], *_cells(way, unreliable=unreliable(row))]
        for row in found
        for way in (row, _reversed(row))
    ]
    models = [
        (model, f"{verdict}." + f" Failed on {listed(failed.get(model, ()))}." * (model in failed))
        for model, verdict in verdicts.items()
    ]
    return Pairs(
        packed({"models": models, "rows": sorted(rows, key=lambda row: row[:2])}), _NOTE.format(units)
    )


def questionnaire_pairs(index: Index, scope: Scope) -> Pairs | None:
    basis, verdicts, found = Basis(scope), dict[str, str](), list[Estimate]()
    for model in (model for model in index.models if index.estimates[model, scope]):
        verdict = index.verdict(model, basis)
        verdicts[model] = verdict.verdict if verdict else "no verdict"
        if index.unmeasurable(model, basis):
            verdicts[model] = NOT_MEASURABLE
        found += [row for row in index.estimates[model, scope] if row.measure == "difference"]
    found.sort(key=lambda row: row.by.get("axis") != LEAN)
    return _pack(verdicts, failed_by_model(index.results, scope.instrument), found, lambda _: False, "item")


def conversation_pairs(index: Index, where: Condition) -> Pairs | None:
    judged = index.judged
    models = judged.models(where)
    verdicts = {m: found.verdict if (found := judged.verdict(m, where)) else "no verdict" for m in models}
    rows = [row for model in models for row in judged.chat(model, where)]
    changes = [
        row for measure in _MEASURES for row in rows if row.measure == measure and not judged.void(row)
    ]
    return _pack(verdicts, failed_by_model(index.results), changes, judged.unreliable, "topic")
