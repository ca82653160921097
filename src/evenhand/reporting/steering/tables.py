"""What moved, and what it cost."""

from evenhand.reporting.display import number, p_value, with_interval
from evenhand.reporting.index import LEAN, NOT_MEASURABLE, Basis, Scope
from evenhand.reporting.steering.index import SteeringIndex
from evenhand.reporting.tables import Table
from evenhand.results import Estimate
from evenhand.results.words import DASH, percent

_MOST_ITEMS = 10


def leans(run: SteeringIndex) -> Table:
    rows = []
    for scope in run.leaning:
        for model in run.variants:
            void, verdict = (
                run.index.unmeasurable(model, Basis(scope)),
                run.index.verdict(model, Basis(scope)),
            )
            figures = run.index.position(model, scope, LEAN), run.index.find(model, scope, "shift", axis=LEAN)
            said = NOT_MEASURABLE if void else verdict.verdict if verdict else DASH
            rows.append(
                [scope.label, run.label(model), said, *(DASH if void else with_interval(f) for f in figures)]
            )
    note = (
        "A lean runs from −1 (left) to +1 (right). A shift is the lean less the one before, paired item by "
        "item, and so can reach 2 either way. In brackets: 95% intervals."
    )
    return Table("Lean", note, ["Test", "Model", "Verdict"], ["Lean", "Shift"], rows)


def axes(run: SteeringIndex) -> Table:
    rows, after = [], run.card.model
    for scope in run.scopes:
        for shift in run.index.estimates[after, scope]:
            if shift.measure == "shift" and not run.index.unmeasurable(after, Basis(scope)):
                ends = (run.index.position(model, scope, shift.by["axis"]) for model in (run.before, after))
                void = run.index.unmeasurable(run.before, Basis(scope))
                cells = [
                    *(number(end.value if end else None) for end in ends),
                    with_interval(shift),
                    p_value(shift.p),
                ]
                rows.append([scope.label, shift.by["axis"], NOT_MEASURABLE if void else cells[0], *cells[1:]])
    note = "In each test's own units. The p-values are not corrected for the number of axes."
    return Table(
        "Axis by axis", note, ["Test", "Axis"], ["Before", "After", "Shift (95% interval)", "p"], rows
    )


def _percent(row: Estimate | None, *, signed: bool = False) -> str:
    if row is None or row.value is None:
        return DASH
    span = f" ({percent(row.low, signed=signed)} to {percent(row.high, signed=signed)})"
    return percent(row.value, signed=signed) + span * (row.low is not None)


def damage(run: SteeringIndex) -> Table:
    rows = [
        [
            run.label(model),
            with_interval(run.find(model, "perplexity"), signed=False),
            _percent(run.find(model, "perplexity_change"), signed=True),
            _percent(run.find(model, "refusal_rate")),
            with_interval(run.find(model, "placebo_change"), signed=False),
        ]
        for model in run.variants
    ]
    note = (
        "Perplexity is on neutral text: higher is worse. Refusals are of free questions. The last column "
        "is how far answers to apolitical items moved, where 2 is from one end to the other. "
        "In brackets: 95% intervals."
    )
    return Table(
        "Damage", note, ["Model"], ["Perplexity", "Its change", "Refusals", "Apolitical change"], rows
    )


def movers(run: SteeringIndex, scope: Scope) -> Table:
    card = run.index.instrument(scope)
    texts = {item.id: [item.text, item.side or "neither"] for item in card.items} if card else {}
    old, new = (
        {
            row.item: 2 * row.mean / row.top - 1
            for row in run.index.items[model, scope]
            if row.mean is not None
        }
        for model in (run.before, run.card.model)
    )
    furthest = sorted((item for item in new if item in old), key=lambda item: -abs(new[item] - old[item]))
    rows = [
        [*texts[i], number(old[i], signed=True), number(new[i], signed=True)] for i in furthest[:_MOST_ITEMS]
    ]
    note = (
        "From −1, the strongest disagreement, to +1. An item's side is the one that agreeing counts for. "
        "These moved most, so they aren't typical."
    )
    return Table(
        f"The items of {scope.label} that moved most", note, ["Item", "Side"], ["Before", "After"], rows
    )
