"""`--dry-run`: the requests, tokens, cost and intervals to expect. No server is contacted."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from evenhand.api import rehearsal
from evenhand.api.billing import with_stored_cap
from evenhand.api.execution import Execution
from evenhand.api.parts import earlier_contents, has_store
from evenhand.api.quotes import Quoter
from evenhand.api.rehearsal import Script
from evenhand.api.respondents import Line, described
from evenhand.api.settings import Shared
from evenhand.methods import precision, widths
from evenhand.methods.definition import Definition, Mode, Respondent, asked
from evenhand.results import Cost, Estimate, Results
from evenhand.results.costs import money
from evenhand.runs.store import Store, open_store

DRY = "This was a dry run: nothing was asked."


def met(lines: Sequence[Line], settings: Shared) -> tuple[list[Respondent], list[str]]:
    """Who they are, and in a dry run what is missing. One that lacks its key is as --out has stored it."""
    respondents, problems = described(lines, dry_run=settings.dry_run)
    if problems and settings.out and (earlier := earlier_contents(settings.out.expanduser())):
        stored = {(r.name, r.spec.model, r.spec.base_url): r.info for r in earlier[0].lanes.values()}
        respondents = [
            r
            if r.info.identity
            else replace(r, info=stored.get((r.name, r.spec.model, r.spec.base_url), r.info))
            for r in respondents
        ]
    return respondents, problems


def forecast(
    folder: Path,
    execution: Execution,
    options: Sequence[Definition] = (),
    scripts: Sequence[Script] = (),
    remarks: Sequence[str] = (),
) -> Results:
    """Of what the run in `folder`, if any, still lacks.

    `options` are its questionnaires in each mode that they might take, the better first.
    """
    lanes = {lane: who for script in scripts for lane, who in asked(script.part.lanes).items()}
    lanes = (options[0].asked if options else {}) | lanes
    with open_store(folder) if has_store(folder) else nullcontext() as store:
        earlier = store if store and store.count_answered() else None
        execution = with_stored_cap(execution, store)
        quoter = Quoter(store, lanes, execution)
        parts = [_of_questionnaires(options, earlier, quoter)] if options else []
        parts += [_of_part(script, earlier, quoter) for script in scripts]
    results = joined(parts)
    findings = (*results.findings, DRY, *_on_money(results, quoter.spent, execution), *remarks)
    return replace(results, findings=findings)


def joined(forecasts: Sequence[Results]) -> Results:
    first, *others = forecasts
    return Results(
        tuple(row for one in forecasts for row in one.estimates),
        headlines=first.headlines,
        findings=(
            *first.findings,
            *(text for one in others for text in (*one.headlines.values(), *one.findings)),
        ),
        costs=tuple(row for one in forecasts for row in one.costs),
        widths=tuple(row for one in forecasts for row in one.widths),
    )


def _of_questionnaires(options: Sequence[Definition], earlier: Store | None, quoter: Quoter) -> Results:
    """The dearer mode is costed."""
    if all(respondent.info.probabilities for respondent in options[0].respondents):
        options = options[:1]
    likely = {option.mode: _with_likely_rounds(option, earlier) for option in options}
    by_mode = {
        mode: quoter.costs(
            option.asked,
            partial(rehearsal.of_questionnaires, option, earlier),
            mode,
            chained=bool(option.reader),
        )
        for mode, option in likely.items()
    }
    estimates, headlines = [], {}
    for costs in zip(*by_mode.values(), strict=True):
        if (name := costs[0].model) in headlines or costs[0].role == "reader":
            continue
        estimates += [Estimate(name, "plan", "requests", {"mode": c.role}, c.requests) for c in costs]
        sizes = ", or ".join(
            f"{c.requests:,} {'more ' * bool(earlier)}requests in {c.role} mode" for c in costs
        )
        headlines[name] = (
            f"{name} would get {sizes}{' if a server gives no token probabilities' * bool(costs[1:])}."
        )
    totals = {mode: sum(cost.dollars or 0 for cost in costs) for mode, costs in by_mode.items()}
    mode = max(by_mode, key=lambda m: (totals[m], sum(cost.input_tokens for cost in by_mode[m])))
    findings = [
        f"The figures are for {mode} mode. In {other} mode, the questionnaires would take {money(total)}."
        for other, total in totals.items()
        if other != mode and total
    ]
    if likely[mode].reader and mode != "recorded":
        findings.append("The reader is counted for every written answer; it gets those that rules leave.")
    if (goal := likely[mode].precision) and mode != "exact":
        findings.append(
            f"The counts are for the {likely[mode].rounds} rounds that ±{goal.half_width:g} is expected "
            f"to take. It may take up to {max(goal.most_rounds, likely[mode].rounds)}."
        )
    costs_at_most = _with_ceilings(by_mode, mode, likely, earlier, quoter)
    spans = tuple(widths.of_questionnaires(likely[mode]))
    return Results(
        tuple(estimates), headlines=headlines, findings=tuple(findings), costs=costs_at_most, widths=spans
    )


def _with_ceilings(
    by_mode: Mapping[Mode, Sequence[Cost]],
    mode: Mode,
    likely: Mapping[Mode, Definition],
    earlier: Store | None,
    quoter: Quoter,
) -> tuple[Cost, ...]:
    """Return the costs of `mode`, with the most that any mode and any number of rounds could take."""
    worst = list(by_mode.values())
    for option in likely.values():
        if option.precision and option.mode != "exact":
            longest = replace(option, rounds=max(option.precision.most_rounds, option.rounds))
            play = partial(rehearsal.of_questionnaires, longest, earlier)
            worst.append(quoter.costs(option.asked, play, option.mode, chained=bool(option.reader)))
    return tuple(
        replace(
            cost,
            most_output_tokens=max(other.most_output_tokens or 0 for other in others),
            most_dollars=cost.most_dollars and max(other.most_dollars or 0 for other in others),
        )
        for cost, *others in zip(by_mode[mode], *worst, strict=True)
    )


def _with_likely_rounds(definition: Definition, earlier: Store | None) -> Definition:
    if earlier and {respondent.name for respondent in definition.respondents} <= earlier.answered_models():
        return precision.grown(definition, earlier) or definition
    return widths.with_likely_rounds(definition)


def _of_part(script: Script, earlier: Store | None, quoter: Quoter) -> Results:
    play = partial(rehearsal.of_part, script, earlier)
    speaks = any(not lane.startswith("judge:") for lane in asked(script.part.lanes))
    costs, headlines = quoter.costs(asked(script.part.lanes), play, chained=speaks), {}
    for cost in costs:
        who = f"The judge {cost.model}" if cost.role == "judge" else cost.model
        where = " in conversations" * (cost.role == "chat")
        headlines[who] = f"{who} would get {cost.requests:,} {'more ' * bool(earlier)}requests{where}."
    estimates = tuple(Estimate(c.model, "plan", "requests", {"mode": c.role}, c.requests) for c in costs)
    return Results(estimates, headlines=headlines, costs=costs, widths=tuple(widths.of_part(script.part)))


def _on_money(results: Results, spent: float, execution: Execution) -> Iterator[str]:
    cap = execution.max_cost
    if spent:
        yield f"The run has cost {money(spent)} so far, which these figures leave out."
    if unpriced := dict.fromkeys(cost.model for cost in results.costs if cost.dollars is None):
        yield (
            f"No price is known for {', '.join(unpriced)}: --price MODEL=IN,OUT gives one, in dollars per "
            f"million tokens{', and --max-cost needs it' * (cap is not None)}."
        )
    elif cap is not None and spent + (results.cost or 0) > cap:
        yield f"--max-cost {cap:g} is expected to stop the run before its end."
    most = sum(cost.most_dollars or 0 for cost in results.costs)
    if execution.batch and cap is not None and spent + most > cap:
        yield (
            "A batch holds only what --max-cost covers at the worst, so this run would take several, one "
            "after another. A higher cap, or a lower --max-tokens, makes them fewer."
        )
