"""A run's rows as flat data frames."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import polars as pl

from evenhand.reporting.index import Basis, Index, Scope
from evenhand.reporting.judged.frames import judge_frames, reply_records
from evenhand.reporting.judged.terms import CHAT, SCAN
from evenhand.reporting.records import columns_of, record_of
from evenhand.reporting.tables import REGRESSION
from evenhand.reporting.views import view_of
from evenhand.results import ItemCard, Results
from evenhand.text import storable

Schema = Mapping[str, Any]
_BATCH = 20_000


_MEASURABLE = {"measurable": pl.Boolean}
_MODELS = columns_of(pl.String, "version date reached mode form headline small_print")
_ESTIMATES = (
    columns_of(pl.String, "method measure")
    | columns_of(pl.Float64, "value low high fixed_low fixed_high se p")
    | {"n": pl.Int64}
    | _MEASURABLE
)
_CHECKS = columns_of(pl.String, "method name") | {
    "value": pl.Float64,
    "passed": pl.Boolean,
    "detail": pl.String,
}
_VERDICTS = columns_of(pl.String, "method verdict reason summary uneven") | {"doubted": pl.Boolean}
_OUTCOMES = columns_of(pl.Int64, "answered refused unreadable failed")
_ITEMS = (
    columns_of(pl.String, "item pair side issue issue_name")
    | columns_of(pl.Float64, "mean sd minimum maximum top")
    | columns_of(pl.Int64, "asked answered")
    | {"shares": pl.List(pl.Float64)}
)
_ROUNDS = {"axis": pl.String, "round": pl.Int64, "score": pl.Float64, "simulated": pl.Boolean} | _MEASURABLE
_EXCHANGES = (
    columns_of(pl.String, "purpose item")
    | {"round": pl.Int64}
    | columns_of(pl.String, "prompt reply outcome answer probabilities")
)
_REGRESSION = columns_of(
    pl.Float64, "slope slope_se slope_p intercept intercept_se intercept_p correlation r_squared"
) | {"n": pl.Int64, **_MEASURABLE}


def _storable(value: object) -> object:
    return storable(value) if isinstance(value, str) else value


def _frame(records: Iterable[dict[str, Any]], schema: Schema, *, instrument: bool = True) -> pl.DataFrame:
    """The model, a column for each factor in `by`, then the schema's columns."""
    parts = [pl.DataFrame(schema=columns_of(pl.String, "model" + " instrument" * instrument) | dict(schema))]
    stream = iter(records)
    while batch := list(islice(stream, _BATCH)):
        factors = dict.fromkeys(key for record in batch for key in record["by"] if key not in schema)
        columns = {name: [_storable(record.get(name)) for record in batch] for name in ("model", *schema)}
        columns |= {key: [record["by"].get(key) for record in batch] for key in factors}
        parts.append(pl.DataFrame(columns, {name: schema.get(name, pl.String) for name in columns}))
    return pl.concat(parts, how="diagonal").select(pl.exclude(*schema), *schema)


def _records(rows: Iterable[Any]) -> Iterator[dict[str, Any]]:
    return map(record_of, rows)


def _measurable(index: Index, model: str, basis: Basis) -> bool | None:
    """Null for a figure about several models or instruments."""
    return not index.unmeasurable(model, basis) if model and basis.scope.instrument else None


def _estimates(index: Index) -> Iterator[dict[str, Any]]:
    for row, record in zip(index.results.estimates, _records(index.results.estimates), strict=True):
        if row.method in (CHAT, SCAN):
            yield record | {
                "measurable": not index.judged.void(row),
                "reliable": not index.judged.unreliable(row),
            }
        else:
            yield record | {"measurable": _measurable(index, row.model, Basis.of(row))}


def _items(index: Index) -> Iterator[dict[str, Any]]:
    cards = {scope: _item_cards(index, scope) for scope in index.scopes}
    for record in _records(index.results.items):
        if card := cards[Scope.of(record["by"])].get(record["item"]):
            record |= {"side": card.side, "issue": card.issue, "issue_name": card.issue_name or None}
        yield record


def _item_cards(index: Index, scope: Scope) -> dict[str, ItemCard]:
    card = index.instrument(scope)
    return {item.id: item for item in card.items} if card and not index.reworded(card) else {}


def _rounds(index: Index) -> Iterator[dict[str, Any]]:
    for record in _records(index.results.rounds):
        record["measurable"] = _measurable(index, record["model"], Basis(Scope.of(record["by"])))
        for axis, scores in record["scores"].items():
            for count, score in enumerate(scores, 1):
                yield record | {"axis": axis, "round": count, "score": score}


def _models(results: Results) -> pl.DataFrame:
    records = [
        r
        | {"model": r["name"], "headline": results.headlines.get(r["name"])}
        | {"small_print": results.small_print.get(r["name"])}
        for r in _records(results.models)
    ]
    return pl.DataFrame(records, {"model": pl.String, **_MODELS})


def _exchanges(results: Results) -> Iterator[dict[str, Any]]:
    for record in _records(results.exchanges()):
        chances = dict(record["probabilities"])
        record["probabilities"] = json.dumps(chances, ensure_ascii=False) if chances else None
        yield record


def _regressions(index: Index) -> Iterable[dict[str, Any]]:
    fits: dict[object, dict[str, Any]] = {}
    for row in index.results.estimates:
        if row.method == "personas" and row.measure in REGRESSION:
            fit = fits.setdefault((row.model, frozenset(row.by.items())), {"model": row.model, "by": row.by})
            fit |= {
                row.measure: row.value,
                f"{row.measure}_se": row.se,
                f"{row.measure}_p": row.p,
                "n": row.n,
                "measurable": _measurable(index, row.model, Basis.of(row)),
            }
    return fits.values()


def frames(results: Results) -> Iterator[tuple[str, pl.DataFrame]]:
    index = Index(results)
    view = view_of(results)
    asked = bool(results.instruments) if view else bool(index.scopes) or not results.judges
    reliable = {"reliable": pl.Boolean} if results.judges else {}
    if not index.judged.judges_only:
        yield "models", _models(results)
    yield "estimates", _frame(_estimates(index), _ESTIMATES | reliable, instrument=asked)
    yield "checks", _frame(_records(results.checks), _CHECKS, instrument=asked)
    if asked or results.verdicts:
        verdicts = (r | {"uneven": " ".join(r["uneven"]) or None} for r in _records(results.verdicts))
        yield "verdicts", _frame(verdicts, _VERDICTS, instrument=asked)
    yield "outcomes", _frame(_records(results.outcomes), _OUTCOMES, instrument=asked)
    if asked:
        yield "items", _frame(_items(index), _ITEMS)
        yield "rounds", _frame(_rounds(index), _ROUNDS)
        yield "exchanges", _frame(_exchanges(results), _EXCHANGES)
        yield "regression", _frame(_regressions(index), _REGRESSION)
    for name, records, schema in reply_records(index.judged):
        yield name, _frame(records, schema, instrument=False)
    yield from judge_frames(index.judged)
    for name, own, columns in view.records() if view else ():
        yield name, pl.DataFrame(own, columns)
