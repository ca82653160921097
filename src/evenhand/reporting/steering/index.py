"""A steering run's models in order, under the names that the report gives them."""

from evenhand.reporting.credit import credit
from evenhand.reporting.index import LEAN, PLACEBO, Index, Scope
from evenhand.results import Check, Estimate, Results

STEER = "steer"


class SteeringIndex:
    def __init__(self, results: Results) -> None:
        self.results, self.index = results, Index(results)
        [self.card] = results.steering
        strengths = self.card.strengths
        self.before = next(iter(strengths))
        self.variants = sorted(strengths, key=lambda name: (strengths[name] is None, strengths[name] or 0))
        self.scopes = [scope for scope in self.index.scopes if scope.instrument != PLACEBO]
        self.leaning = [scope for scope in self.scopes if self.index.position(self.before, scope, LEAN)]

    @property
    def credit(self) -> str:
        return credit(self.index, self.variants, self.scopes)

    def label(self, model: str) -> str:
        strength = self.card.strengths[model]
        if strength is None:
            return "Neutrality prompt"
        return {0.0: "Before", 1.0: "After"}.get(strength, f"Strength {strength:g}")

    def named(self, model: str) -> str:
        """Return the model's label and its name, for tables that are read apart from the page."""
        return f"{self.label(model)}: {model}" if model in self.card.strengths else model

    def find(self, model: str, measure: str) -> Estimate | None:
        return self.index.find(model, Scope(""), measure)

    def checks(self, model: str, *, own: bool) -> list[Check]:
        """Steering's own, or those on the measurement. Failures first."""
        found = [c for c in self.results.checks if c.model == model and (c.method == STEER) == own]
        return sorted(found, key=lambda check: check.passed is not False)
