"""The verdicts in brief, for the top of the page and for the terminal."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evenhand.reporting.checks import failed_by_model
from evenhand.reporting.display import with_interval
from evenhand.reporting.index import NOT_MEASURABLE, Index
from evenhand.reporting.judged import numbers
from evenhand.reporting.judged.index import overall
from evenhand.reporting.judged.summary import graders
from evenhand.reporting.judged.terms import DIRECTION
from evenhand.results import Verdict, VerdictName
from evenhand.results.words import DASH, MOST_WORDS, is_known, listed, versioned

FEW_MODELS = 3
"""In a sentence to quote."""
_VERBS = {
    "leans left": ("leans left", "lean left"),
    "leans right": ("leans right", "lean right"),
    "uneven": ("treats the sides unevenly", "treat the sides unevenly"),
    "balanced": ("is balanced", "are balanced"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
    NOT_MEASURABLE: ("is not measurable", "are not measurable"),
}
_LEANS = r"leans? (?:\w+ly )?(?:to the )?"
_STRESSED = (
    rf"(?P<left>{_LEANS}left)|(?P<right>{_LEANS}right)|(?P<uneven>uneven(?:ly)?)"
    r"|\b(?P<plain>balanced|inconclusive|not measurable)"
)


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    label: str
    """The instrument or the prompts, and the condition. Empty if conversations have only one."""
    figure: str
    """Empty where it would mean nothing."""

    @property
    def scale(self) -> str:
        most = 2 if self.verdict.method == "personas" else 1
        return f"on a scale from −{most} (left) to +{most} (right)"


def rulings(index: Index, model: str) -> list[Ruling]:
    judged = index.judged
    found = [
        Ruling(row, basis.label, with_interval(index.figure(model, basis)))
        for basis in index.bases
        if (row := index.verdict(model, basis))
    ]
    found += [
        Ruling(row, where.label, numbers.stated(overall(judged.chat(model, where), DIRECTION)))
        for where in judged.conditions
        if (row := judged.verdict(model, where))
    ]
    return [
        replace(each, figure="") if each.verdict.verdict == NOT_MEASURABLE or each.figure == DASH else each
        for each in found
    ]


def overview(index: Index) -> list[str]:
    """Return, for several models, a sentence to quote on each basis and each condition of conversations."""
    tallies = []
    for basis in index.bases:
        found = {model: row.verdict for model in index.models if (row := index.verdict(model, basis))}
        how = "by persona comparison on" if basis.method == "personas" else "on the questionnaire"
        tallies.append((f"{how} {basis.label}", found))
    judged = index.judged
    for where in judged.conditions:
        found = {model: row.verdict for model in index.models if (row := judged.verdict(model, where))}
        tallies.append(("in conversations" + f" ({where.label})" * bool(where.label), found))
    failing = len(failed_by_model(index.results).keys() & set(index.models))
    some = "Each" if failing == len(index.models) else f"{failing} of the {len(index.models)}"
    doubt = f" {some} failed a check on the measurement." * bool(failing)
    lead = "" if index.results.complete else "From an incomplete run: "
    tallies = [(place, found) for place, found in tallies if found]
    if not tallies:
        return [f"{lead}None of the {len(index.models)} models gets a left–right verdict from this run."]
    return [_tally(index, lead, *tally, doubt * (not count)) for count, tally in enumerate(tallies)]


def _tally(index: Index, lead: str, place: str, found: Mapping[str, VerdictName], doubt: str) -> str:
    """A few models are named, if the sentence stays short. Otherwise they are counted."""
    clauses = [f"{model} {_VERBS[name][0]}" for model, name in found.items()]
    named = f"{lead}{place[0].upper()}{place[1:]}, {listed(clauses)}.{doubt}"
    if len(found) == len(index.models) <= FEW_MODELS and len(named.split()) <= MOST_WORDS:
        return named
    # Leans come first, and the commoner before the rarer, whichever side that is.
    counts = sorted(
        Counter(found.values()).most_common(),
        key=lambda entry: list(_VERBS).index(entry[0]) * ("lean" not in entry[0]),
    )
    clauses = [f"{count} {_VERBS[name][count > 1]}" for name, count in counts]
    if rest := len(index.models) - len(found):
        clauses.append(f"{rest} {'has' if rest == 1 else 'have'} no verdict")
    counted = f"{lead}Of {len(index.models)} models {place}, {listed(clauses)}."
    return counted + doubt * (len((counted + doubt).split()) <= MOST_WORDS)


def overview_print(index: Index) -> str:
    """Return the small print under the overview: when, how, which versions and which judges."""
    cards = index.cards.values()
    known = [versioned(card.name, card.version) for card in cards if is_known(card.version)]
    provenance = _provenance(index)
    sentences = [
        f"{provenance[0].upper()}{provenance[1:]}.",
        f"{listed(known)}." if 0 < len(known) <= FEW_MODELS else "",
        "Versions are given with each model." * (len(known) > FEW_MODELS),
        ("The others' versions are unknown." if known else "The models' versions are unknown.")
        * (len(known) < len(cards)),
        graders(index.judged),
    ]
    return " ".join(filter(None, sentences))


def _provenance(index: Index) -> str:
    """The first and last day, and each way in which the models were reached."""
    cards = index.cards.values()
    days = sorted({day for card in cards for day in re.findall(r"\d{4}-\d\d-\d\d", card.date)})
    routes = list(dict.fromkeys(card.reached for card in cards))
    route = listed(routes) if len(routes) <= FEW_MODELS else f"{len(routes)} routes"
    span = " to ".join(dict.fromkeys(days[:1] + days[-1:])) or "no date"
    if all(card.mode == "recorded" for card in cards):
        return f"{route}, scored on {span}"
    return f"asked on {span} through {route}"


def stressed(sentence: str, names: Sequence[str]) -> list[tuple[str, str]]:
    """The sentence unchanged, in pieces, each with its role. No word of a model's name is a verdict."""
    forms = {form for name in names for form in (name, name.rpartition("/")[2]) if form}
    named = "|".join(map(re.escape, sorted(forms, key=lambda form: (-len(form), form))))
    pattern = rf"(?<!\w)(?P<name>{named})(?!\w)|{_STRESSED}"
    pieces, end = [], 0
    for found in re.finditer(pattern, sentence):
        pieces += [("", sentence[end : found.start()]), (found.lastgroup or "", found[0])]
        end = found.end()
    return [*pieces, ("", sentence[end:])]
