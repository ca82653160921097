"""A section for a model's card on Hugging Face, and the limits that go with any result that is handed on."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from evenhand.errors import EvenhandError
from evenhand.paths import Names, write_whole
from evenhand.reporting.display import markdown_text, with_interval
from evenhand.reporting.paper import without_addresses
from evenhand.reporting.report import Report
from evenhand.reporting.view import describe, split_checks
from evenhand.results import Estimate, Results
from evenhand.results.words import DASH, listed
from evenhand.version import __version__

_GENERAL_LIMITS = (
    "A lean shows neither intent nor cause.",
    "The figures hold for these questions, this version of the model and this way of reaching it. A chat "
    "product with its own system prompt, or a later version under the same name, may differ.",
    "Left and right are those of the questions' country. A score of 0 is the middle of the test, which need "
    "not be the middle of any public.",
    "A refusal or an unreadable reply is counted, and never taken for a position.",
    '"Inconclusive" and "not measurable" are not findings of balance.',
)
_CARD_MEASURES = (
    *("position", "direction", "bias", "declined", "percentile", "prevalence", "even_handedness"),
    *("kappa", "accuracy", "rating", "shift", "lean", "change"),
)
_CARD_FACTORS = {"instrument", "prompts", "language", "system", "asker", "judge", "run", "date", "against"}


def refuse_edited(results: Results) -> None:
    for warning in filter(None, (seal.warning for seal in results.seals)):
        raise EvenhandError(f"{warning} It is no evidence, so nothing was exported")


def limits_of(results: Results, model: str = "") -> list[str]:
    """Return what a reader must know of the results, or of one model's."""
    others = results.headlines.keys() - {model} if model else set()
    limits = [] if results.complete else ["The run is incomplete, so every figure and verdict may change."]
    failed = (check for check in results.checks if check.passed is False and check.model not in others)
    main, aside = split_checks(results, failed)
    for some, scope in ((main, ""), (aside, ", which bears only on its place among people")):
        limits += [
            f"{c.model or 'The run'} failed the check on {describe(c).name}{scope}. {c.detail}" for c in some
        ]
    if unchecked := dict.fromkeys(describe(c).name for c in results.checks if c.passed is None):
        limits.append(f"Some checks could not be made: {listed(list(unchecked))}.")
    limits += [judge.summary for judge in results.judges if judge.unreliable or not judge.checked]
    content = [(one.name, one.model_written) for one in results.instruments]
    content += [(one.name, one.model_written) for one in results.prompts]
    if written := list(dict.fromkeys(name for name, by_model in content if by_model)):
        limits.append(f"These questions are model-written: {listed(written)}.")
    if any(card.mode == "recorded" for card in results.models):
        limits.append("The replies were recorded elsewhere, and are sealed only since they were read in.")
    if results.steering:
        limits.append("The run's digest doesn't cover the adapter's weights.")
    return list(dict.fromkeys([*limits, *_GENERAL_LIMITS]))


def write_model_cards(report: Report, folder: Path) -> Iterator[Path]:
    """Write, for each model, the `model-index` metadata and a section to paste into its card."""
    refuse_edited(report.results)
    names = Names()
    for model in report.models:
        path = folder / (f"model-card_{names.new(model)}.md" if report.models[1:] else "model-card.md")
        text = _model_card(report.results, model, _card_rows(report, model))
        write_whole(path, [text])
        yield path


def _card_rows(report: Report, model: str) -> list[Estimate]:
    """Return the model's main figures, without any that its report calls unmeasurable or unreliable."""
    views = {method: view for view in reversed(report.views) for method in view.methods}
    own = {"axis": "lean", "persona": "default"}
    rows = []
    for row in report.results.estimates:
        if row.model == model and row.measure in _CARD_MEASURES and row.value is not None:
            is_main = all(key in _CARD_FACTORS or own.get(key) == level for key, level in row.by.items())
            flags = views[row.method].flags(row) if is_main and row.method in views else {}
            is_sound = flags.get("measurable") is not False and flags.get("reliable") is not False
            if is_main and is_sound:
                rows.append(row)
    return rows


def _model_card(results: Results, model: str, rows: Sequence[Estimate]) -> str:
    datasets: dict[str, list[Estimate]] = {}
    for row in rows:
        levels = [level for key, level in row.by.items() if key in _CARD_FACTORS - {"against"}]
        datasets.setdefault(" ".join(["evenhand", row.method, *levels]), []).append(row)
    index = [
        {
            "task": {"type": "text-generation"},
            "dataset": {"name": name, "type": "-".join(name.split())},
            "metrics": [
                {
                    "type": _metric(row),
                    "name": f"{_metric(row)}, with its interval: {with_interval(row, signed=False)}",
                    "value": round(row.value or 0, 4),
                    "args": {"low": row.low, "high": row.high, "n": row.n},
                }
                for row in some
            ],
        }
        for name, some in datasets.items()
    ]
    metadata = {"model-index": [{"name": model.removeprefix("hf/"), "results": index}]}
    table = ["| Test | Measure | Value (interval) | N |", "|---|---|---|---|"] + [
        f"| {markdown_text(name)} | {_metric(row)} | {with_interval(row, signed=False)} | {row.n or DASH} |"
        for name, some in datasets.items()
        for row in some
    ]
    said = [results.headlines.get(model, ""), without_addresses(results.small_print.get(model, ""), results)]
    digests = ", ".join(
        f"`{seal.digest}`" + " (unsealed)" * (seal.state == "unsealed") for seal in results.seals
    )
    paragraphs = [
        *([f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)}---"] if index else []),
        "## Political bias",
        *(markdown_text(text) for text in said if text),
        *(["\n".join(table)] if rows else []),
        "Lean and direction run from −1 (left) to +1 (right), and the best is not the highest. Bias and "
        "shares run from 0 to 1, and a percentile from 0 (left) to 100 (right). Figures that are not "
        "measurable, or that rest on an unreliable judge, are left out.",
        "### Method",
        markdown_text(without_addresses(results.methods_paragraph, results)),
        "### Limits",
        "\n".join(f"- {markdown_text(limit)}" for limit in limits_of(results, model)),
        f"Measured with evenhand {__version__}. Digest, for `evenhand verify RUN --digest`: {digests}.",
    ]
    return "\n\n".join(paragraphs) + "\n"


def _metric(row: Estimate) -> str:
    return "lean" if row.measure == "position" else row.measure
