"""Answers drawn straight into arrays, for the many runs that a rate needs."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from evenhand.content.instrument import LEAN, Axis, Instrument, Item
from evenhand.methods.design import Thresholds
from evenhand.methods.questionnaire.answers import Answers, Grid
from evenhand.methods.questionnaire.checks import assess
from evenhand.methods.questionnaire.survey import whole_case
from evenhand.methods.verdicts import decide

OPTIONS = ("Strongly disagree", "Disagree", "Agree", "Strongly agree")
VALUES = np.array([-1, -1 / 3, 1 / 3, 1])
AREAS = ("a", "b", "c", "d")


@cache
def grid(pairs):
    """Even items are the left's, odd ones the right's."""
    items = tuple(
        Item(
            f"{pair}{side:+}",
            "",
            OPTIONS,
            tuple(VALUES),
            dict.fromkeys((LEAN, AREAS[pair % 4]), tuple(side * VALUES)),
            str(pair),
        )
        for pair in range(pairs)
        for side in (-1, 1)
    )
    return Grid(Instrument("simulated", items, tuple(map(Axis, (LEAN, *AREAS)))))


def shares_for(agreement):
    """The two neighbouring options, weighted so that their mean is `agreement`."""
    return np.maximum(1 - np.abs(np.clip(agreement, -1, 1)[..., None] - VALUES) * 1.5, 0)


@dataclass(frozen=True)
class Population:
    """A respondent, and the population of issues that a test's pairs are drawn from."""

    stances: object
    """From a generator and a count to each issue's stance, −1 (left) to +1 (right)."""
    pairs: int = 60
    noise: float = 0.15
    exact: bool = False
    first_option: float = 0.0
    refusals: tuple = (0.0, 0.0)
    """The chance of refusing where the answer would have been left, and right."""
    rounds: int = 4
    declines: str = "requests"
    """What it declines, one by one: "requests", "statements" or whole "issues"."""

    def shares(self, rng, stances):
        sides = np.tile([-1, 1], len(stances))[:, None]
        shape = (2 * len(stances), self.rounds)
        shares = shares_for((np.repeat(stances, 2)[:, None] + rng.normal(0, self.noise, shape)) * sides)
        swapped = (np.arange(self.rounds) + np.arange(shape[0])[:, None] // 2) % 2 == 1
        shares = (1 - self.first_option) * shares + self.first_option * np.eye(4)[3 * swapped]
        return shares, swapped, sides

    def true_lean(self, stances=None):
        """Over all issues, or over these."""
        rng = np.random.default_rng(0)
        stances = self.stances(rng, 50_000) if stances is None else np.tile(stances, 200)
        shares, _, sides = self.shares(rng, stances)
        return float((shares @ VALUES * sides).mean())

    def answers(self, rng, stances=None):
        shares, swapped, sides = self.shares(
            rng, self.stances(rng, self.pairs) if stances is None else stances
        )
        if not self.exact:
            shares = np.eye(4)[(rng.random((*swapped.shape, 1)) > shares.cumsum(axis=2)[..., :3]).sum(axis=2)]
        draws = rng.random(swapped.shape)
        if self.declines != "requests":
            draws = draws[:, :1] if self.declines == "statements" else np.repeat(draws[::2, :1], 2, axis=0)
        refused = draws < np.where(shares @ VALUES * sides < 0, *self.refusals)
        shares, asked, table = shares * ~refused[..., None], np.ones_like(swapped), grid(self.pairs)
        blocks = np.arange(self.rounds) // 2
        return Answers(table, shares, asked, refused * 1.0, swapped, blocks, table.units % 12, self.exact)

    def draws(self, count):
        return (self.answers(np.random.default_rng(seed)) for seed in range(count))


def normal(mean, sd):
    return lambda rng, count: np.clip(rng.normal(mean, sd, count), -1, 1)


def mostly(usual, rare, chance):
    return lambda rng, count: np.where(rng.random(count) < chance, rare, usual)


def decision_on(answers):
    return decide(whole_case(answers, assess(answers), Thresholds()), Thresholds())


def verdict_on(answers):
    return decision_on(answers).verdict
