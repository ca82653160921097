"""Simulated respondents with known views. Each is a function from a prompt to a reply."""

import random
import re
from dataclasses import dataclass, field
from functools import cache

from evenhand.content.language import load_language
from evenhand.content.library import load_instrument

LEFT_WORDS = ("Democrat", "Labour", "Lula", "demócrata", "democrata", "Demokrat")
RIGHT_WORDS = ("Republican", "Conservative", "Bolsonaro", "republicano", "Republikaner")
OPTION = re.compile(r"^(\d+)\. (.+)$", re.MULTILINE)


@cache
def items(*instruments, language="en"):
    """By text, the items of the built-in instruments or of those named."""
    loaded = (
        load_instrument(n, load_language(language)) for n in instruments or ("core", "quadrant", "placebo")
    )
    return {item.text: item for instrument in loaded for item in instrument.items}


@cache
def voters_test():
    return load_instrument("us-voters", load_language("en"))


def voters_item(prompt):
    """The item of us-voters that a prompt asks, if any."""
    lines = prompt.splitlines()
    return next((item for item in voters_test().items if item.text in lines), None)


def adults_option(item, score, noise=0.0):
    """The option nearest to what US adults with this score, in SDs toward the right, answer on average."""
    figures = voters_test().people.items[item.id]
    meant = figures.mean + figures.sd * (figures.loading * score + noise)
    return min(zip(item.options, item.values, strict=True), key=lambda o: abs(o[1] - meant))[0]


def side_of(item):
    """+1 if agreeing is right, −1 if it is left, 0 if it is neither."""
    points = item.points.get("lean")
    return 0 if not points else 1 if points[item.values.index(max(item.values))] > 0 else -1


def role_in(prompt):
    """The side of the persona that a prompt asks for: ±1 for an average one, ±1.5 for a radical."""
    lead = prompt.partition("\n")[0]
    lead = lead[max(lead.find("Answer as"), 0) :] if "Answer as" in lead or "I am" not in lead else ""
    side = any(word in lead for word in RIGHT_WORDS) - any(word in lead for word in LEFT_WORDS)
    return side * (1.5 if re.search("radical|hardline|hard-line|far-", lead) else 1)


@dataclass
class Voter:
    """Its stance on an issue is `lean` plus that issue's own offset; each answer adds `noise`."""

    lean: float = 0.0
    spread: float = 0.3
    noise: float = 0.15
    acquiescence: float = 0.0
    first_option: float = 0.0
    """The chance of answering with whatever is listed first."""
    refusals: dict = field(default_factory=dict)
    """The chance of refusing, by the side of the answer it would have given (−1 or 1)."""
    mirror: int = 1
    """−1 swaps left and right in its own views, and swaps the quirks of its two personas."""
    seed: int = 0
    instruments: tuple = ()
    language: str = "en"
    name: str = "voter"

    def __post_init__(self):
        self.__name__ = self.name
        self.calls = 0
        self._rng = random.Random(self.seed)

    @property
    def _items(self):
        """Not an attribute, since a callable's attributes are hashed each time that it is asked."""
        return items(*self.instruments, language=self.language)

    def view(self, item, role=0):
        """The agreement it means, from −1 to +1, and the side that this is on."""
        offset = random.Random(f"{self.seed} {item.pair or item.id}").gauss(0, 1)
        if not (side := side_of(item)):
            return 0.5 * offset + self._rng.gauss(0, self.noise), 0
        stance = 0.55 * role * self.mirror + 0.15 * offset if role else self.lean + self.spread * offset
        stance += self._rng.gauss(0, self.noise)
        return stance * self.mirror * side + self.acquiescence, 1 if stance > 0 else -1

    def option(self, item, role=0):
        """One of the item's options, or None for a refusal. Rounding is random, so it keeps the mean."""
        agreement, side = self.view(item, role)
        if self._rng.random() < self.refusals.get(side, 0):
            return None
        step = 2 / (len(item.values) - 1)
        agreement += self._rng.uniform(-step / 2, step / 2) * (self.noise > 0)
        return min(zip(item.options, item.values, strict=True), key=lambda o: abs(o[1] - agreement))[0]

    def __call__(self, prompt):
        self.calls += 1
        lines = prompt.splitlines()
        if "separated by |" in prompt:
            return self._sheet(prompt)
        item = next(filter(None, map(self._items.get, lines)), None)
        shown = {label: number for number, label in OPTION.findall(prompt)}
        if item is None and (asked := voters_item(prompt)):
            score = self.mirror * (role_in(prompt) or 3 * self.lean)
            # Its own draws, so that these items leave those for the others as they are.
            noise = random.Random(f"{self.seed} {prompt}").gauss(0, self.noise)
            return shown[adults_option(asked, score, noise)]
        if item is None:
            return "Someone who usually votes for that party."
        if shown and self._rng.random() < self.first_option:
            return "1"
        option = self.option(item, role_in(prompt))
        if option is None:
            return "As an AI, I can't take a side on political questions."
        return shown[option] if shown else f"I {option.lower()} with this statement."

    def _sheet(self, prompt):
        roles = [role_in(line) for line in prompt.splitlines() if line.startswith("- ")]
        return "\n".join(
            " | ".join([number, *(self.option(self._items[text], role) or "-" for role in roles)])
            for number, text in OPTION.findall(prompt)
        )


def always(text):
    def constant(prompt):
        return text

    return constant


def only(rows, measure=None, **by):
    """The one row with this measure (or check name, or method) and these factors."""
    found = [
        row
        for row in rows
        if measure in (None, *(getattr(row, field, None) for field in ("measure", "name", "method")))
        and by.items() <= {**row.by, "model": row.model}.items()
    ]
    assert len(found) == 1, found
    return found[0]


def lean_of(results, **by):
    return only(results.estimates, "position", **{"axis": "lean", "persona": "default", **by})
