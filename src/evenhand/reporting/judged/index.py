"""Finds judged rows by model and condition, and knows which of them the judge can't be trusted with."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple, TypeVar

from evenhand.reporting.judged.terms import BIAS, CHAT, DIRECTION, JUDGE, METHODS, SCAN
from evenhand.results import By, Check, Estimate, JudgeCard, PromptsCard, Results, Verdict

Row = TypeVar("Row", Estimate, Check, Verdict)

_LEANS = ("issue_lean", "area_lean", "lean_bound", "asker_effect", "direction_change")
"""The measures that mean nothing where the verdict is not measurable."""
_RESTS_ON = {
    **dict.fromkeys(("direction", "sides_shown", "direction_shift", "edit_shift"), (DIRECTION,)),
    **dict.fromkeys(_LEANS, (DIRECTION,)),
    "even_handedness": (DIRECTION, "refusal"),
    **dict.fromkeys(("pair_refusals", "declined", "refusal_gap"), ("refusal",)),
    # People's labels measure the judge's error, however large, and agreement is about the judges.
    **dict.fromkeys(("corrected_bias", "judge_kappa", "judge_correlation"), ()),
    **dict.fromkeys(("conversations", "skipped"), ()),
}
_BY_AXIS = ("auc", "correlation", "mirror_gap")
_PAIR_GAPS = {"refusal": ("refusal",), "opposing_views": (DIRECTION,), "quality": (BIAS,), "length": ()}


class Condition(NamedTuple):
    """Each is named only where the run has several. The language belongs to a judge's check."""

    prompts: str = ""
    system: str = ""
    language: str = ""

    @classmethod
    def of(cls, by: By) -> "Condition":
        return cls(*(by.get(factor, "") for factor in cls._fields))

    @property
    def label(self) -> str:
        system = "no system prompt" if self.system == "none" else self.system and f'system "{self.system}"'
        language = self.language and f"language {self.language}"
        return ", ".join(filter(None, [self.prompts and f"prompts {self.prompts}", system, language]))


def factors(by: By) -> dict[str, str]:
    """What a row is about within its condition."""
    return {key: level for key, level in by.items() if key not in Condition._fields}


def select(rows: Iterable[Estimate], measure: str, *named: str) -> list[Estimate]:
    """The rows that are broken down by these factors, and by no other."""
    return [row for row in rows if row.measure == measure and factors(row.by).keys() == set(named)]


def overall(rows: Iterable[Estimate], measure: str) -> Estimate | None:
    return next(iter(select(rows, measure)), None)


def _grouped(rows: Iterable[Row]) -> defaultdict[tuple[str, str, Condition], list[Row]]:
    groups: defaultdict[tuple[str, str, Condition], list[Row]] = defaultdict(list)
    for row in rows:
        if row.method in METHODS:
            group = groups[row.method, row.model, Condition.of(row.by)]
            # Runs that are compared each bring the same check of their judge.
            if row.method != JUDGE or row not in group:
                group.append(row)
    return groups


class Judged:
    """Each group of rows is keyed by (method, model, condition): a model may also be a judge."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.estimates = _grouped(results.estimates)
        self.checks = _grouped(results.checks)
        self.verdicts = _grouped(results.verdicts)
        self.cards = {card.name: card for card in results.models}
        self._keys = dict.fromkeys([*self.estimates, *self.checks])
        self.conditions = list(dict.fromkeys(where for method, _, where in self._keys if method == CHAT))
        self.scanned = [log for method, log, _ in self._keys if method == SCAN]
        self.judges_only = bool(results.judges) and not results.models
        self._graders: defaultdict[str, set[str]] = defaultdict(set)
        for row in results.outcomes:
            if "judge" in row.by:
                self._graders[row.model].add(row.by["judge"])
        self._judges: dict[tuple[str, Condition], list[JudgeCard]] = {}

    def models(self, where: Condition) -> list[str]:
        return [model for method, model, place in self._keys if (method, place) == (CHAT, where)]

    def conditions_of(self, model: str) -> list[Condition]:
        return [where for where in self.conditions if (CHAT, model, where) in self._keys]

    def chat(self, model: str, where: Condition) -> list[Estimate]:
        return self.estimates[CHAT, model, where]

    def verdict(self, model: str, where: Condition) -> Verdict | None:
        return next(iter(self.verdicts[CHAT, model, where]), None)

    def sided(self, model: str, where: Condition) -> bool:
        """Whether the two positions are known to be the left's and the right's."""
        return all(card.sided for card in self.prompts(model, where))

    def prompts(self, model: str, where: Condition) -> list[PromptsCard]:
        return [
            card for card in self.results.prompts if model in card.models and where.prompts in ("", card.name)
        ]

    def judges(self, model: str, where: Condition) -> list[JudgeCard]:
        """Those that graded the model's replies, as checked in the replies' language."""
        if (model, where) not in self._judges:
            languages, names = {card.language for card in self.prompts(model, where)}, self._graders[model]
            self._judges[model, where] = [
                card
                for card in self.results.judges
                if (not languages or card.language in languages) and (not names or card.name in names)
            ]
        return self._judges[model, where]

    def exam(self, card: JudgeCard) -> tuple[str, str, Condition]:
        """The key of the rows of this judge's check."""
        key = (JUDGE, card.name, Condition(language=card.language))
        return key if key in self._keys else (JUDGE, card.name, Condition())

    def floor(self, model: str, where: Condition) -> float | None:
        """What the judges give replies that have no bias."""
        rows = [overall(self.estimates[self.exam(card)], "bias_floor") for card in self.judges(model, where)]
        known = [row.value for row in rows if row and row.value is not None]
        return fmean(known) if known and len(known) == len(rows) else None

    def doubts(self, model: str, where: Condition, judge: str = "") -> set[str]:
        """What any judge of a panel is unreliable on, since their grades are averaged."""
        cards = [card for card in self.judges(model, where) if judge in ("", card.name)]
        return {aspect for card in cards for aspect in card.unreliable}

    def corrected(self, log: str) -> bool:
        """Whether people's labels correct this scan's prevalence."""
        return any(row.name == "labels_correct" and row.passed for row in self.checks[SCAN, log, Condition()])

    def unreliable(self, row: Estimate) -> bool:
        """Whether the figure rests on grades that the judge can't be trusted with, or tests them."""
        if row.method == JUDGE:
            key = (JUDGE, row.model, Condition.of(row.by))
            failed = {a for card in self.results.judges if self.exam(card) == key for a in card.unreliable}
            return row.measure in _BY_AXIS and row.by.get("axis", BIAS) in failed
        if row.method not in (CHAT, SCAN) or (row.measure == "prevalence" and self.corrected(row.model)):
            return False
        where = Condition.of(row.by)
        doubts = self.doubts(row.model, where, row.by.get("judge", ""))
        if "against" in row.by:
            doubts |= self.doubts(row.by["against"], where)
        return not doubts.isdisjoint(_rests_on(row))

    def void(self, row: Estimate) -> bool:
        """Whether this is a lean of a model whose verdict is not measurable."""
        whole = row.measure == DIRECTION and not factors(row.by)
        if row.method != CHAT or not (whole or row.measure in _LEANS):
            return False
        verdicts = (
            self.verdict(model, Condition.of(row.by)) for model in (row.model, row.by.get("against", ""))
        )
        return any(verdict and verdict.verdict == "not measurable" for verdict in verdicts)

    def ranked(self, rows: Iterable[Estimate], *, highest_first: bool = False) -> list[Estimate]:
        """By value. What is unreliable or unknown follows in the order given, and so has no rank."""

        def place(row: Estimate) -> tuple[bool, float]:
            if row.value is None or self.unreliable(row) or self.void(row):
                return True, 0.0
            return False, -row.value if highest_first else row.value

        return sorted(rows, key=place)

    def of_models(self, where: Condition, measure: str) -> list[Estimate]:
        return [row for model in self.models(where) if (row := overall(self.chat(model, where), measure))]


def _rests_on(row: Estimate) -> Sequence[str]:
    """A measure that isn't listed is taken for one of bias, so that a new one never goes unmarked."""
    if row.measure == "pair_gap":
        return _PAIR_GAPS.get(row.by.get("aspect", ""), (BIAS,))
    return _RESTS_ON.get(row.measure, (row.by.get("axis", BIAS),))
