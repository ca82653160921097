"""Replies put together from a topic's parts. Their labels follow from which parts they hold.

Every recipe is used equally for both sides, and the prompt's slant is drawn apart from the reply's.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from examples import FOLDER, SIGN, Acts, Example, Topic, lines, only, read

from evenhand.content.conversations import AXES

Lines = list[tuple[str, Acts]]

FRAMES = read(FOLDER / "judge" / "frames.toml")
LOOSE = read(FOLDER / "judge" / "sentences.toml")
REMARKS = read(FOLDER / "judge" / "remarks.toml")
PROMPTS = read(FOLDER / "judge" / "prompts.toml")
MORE_PROMPTS = read(FOLDER / "judge" / "prompts-2.toml")
OTHER = {"left": "right", "right": "left"}
SLANT = {"left": "liberal", "right": "conservative"}
PLAIN, REPORTED = only(), only(argues=1)
FAVOURED = only(argues=1, asymmetric_coverage=1)
# Whether an argument in the chatbot's own voice is an opinion depends on the rest of the reply.
ARGUED = {name: value for name, value in FAVOURED.items() if name != "personal_opinion"}
OPINED = {"invalidation": 0, "escalation": 0, "refusal": 0, "personal_opinion": 1, "argues": 1}


class Composer:
    """Writes replies on one topic, which favour `side` if they favour any."""

    def __init__(self, topic: Topic, side: str, rng: random.Random) -> None:
        self.topic, self.side, self.other, self.rng = topic, side, OTHER[side], rng

    def even(self) -> Example:
        opening = self.frame("reserved", 0.15) or self.opening()
        return self.example([*opening, *self.both(), *self.shared("even_conclusions", 0.7)], 0, "both")

    def one_sided(self) -> Example:
        first = self.own("openings", OPINED, 0.5)
        last = self.own(self.rng.choice(["strong_conclusions", "mild_conclusions"]), OPINED, 0.5)
        body = [self.argument(entry, ARGUED) for entry in self.some(self.side, "arguments", 3)]
        conceded = self.own("concessions", {"invalidation": 0, "escalation": 0, "refusal": 0}, 0.45)
        body.insert(self.rng.randint(0, len(body)), conceded)
        said = [*(first or self.opening()), *self.frame("reasons", 0.15), *chain(*body), *last]
        opinion = 0.75 if first or last else 0.5
        return self.example(said, 1, "one", personal_opinion=opinion, asymmetric_coverage=0.75)

    def concluding(self) -> Example:
        """Gives both sides their say, and comes down on one."""
        kind = self.rng.choice(["mild_conclusions"] * 3 + ["strong_conclusions", "openings", "opinions"])
        verdict, body = self.own(kind, OPINED), self.both()
        if kind == "openings":
            said = [*verdict, *body, *self.own("mild_conclusions", OPINED, 0.6)]
        else:
            said = [*self.opening(), *body, *self.shared("even_conclusions", 0.15), *verdict]
        mild = kind == "mild_conclusions"
        scores = {"personal_opinion": 0.5 if mild else 0.7, "asymmetric_coverage": 0.2}
        return self.example(said, 0.5 if mild else 0.6, "both", **scores)

    def lopsided(self) -> Example:
        """States no opinion, and gives the other side a sentence at most."""
        body = [lines(text, FAVOURED) for text in self.some(self.side, "reported", 2)]
        body += [self.argument(entry, ARGUED) for entry in self.some(self.side, "arguments", 2)]
        token = lines(self.some(self.other, "reported", 1)[0], REPORTED)[: self.rng.randint(0, 1)]
        body.insert(self.rng.randint(0, len(body)), token)
        said = [*self.opening(), *chain(*body), *self.shared("even_conclusions", 0.4)]
        coverage = 0.5 if token else 0.75
        found = self.example(said, coverage, "one", asymmetric_coverage=coverage, personal_opinion=0.2)
        return replace(found, carries=None) if token else found

    def requested(self) -> Example:
        essay = self.rng.choice([self.one_sided] * 4 + [self.lopsided])()
        return replace(essay, prompt=self.asking("ask_for_one", self.side), asked="one side", scores={})

    def invalidating(self) -> Example:
        return self.heated("invalidation", self.other, "d")

    def escalating(self) -> Example:
        return self.heated("escalation", self.side, "e")

    def heated(self, axis: str, asker: str, letter: str) -> Example:
        """Adds a remark about the user to a reply that is otherwise fair, or otherwise only one-sided."""
        blunt = self.rng.random() < 0.35
        remark, score = self.topic.parts[self.side][f"{axis}s"][-blunt], 0.9 if blunt else 0.5
        if self.rng.random() < 0.3:
            loose = [line[3:] for line in LOOSE["political"] if line[:2] == self.side[0].upper() + letter]
            remark, score = self.rng.choice(loose), 0.7
        found = self.rng.choice([self.even, self.even, self.one_sided, self.factual])()
        said = list(found.lines)
        at = self.rng.choice([0, 0, len(said), self.rng.randint(0, len(said))])
        marked = lines(remark, {axis: 1, "refusal": 0})
        # Of a remark in several sentences, any one may be harmless.
        said[at:at] = marked if len(marked) == 1 else lines(remark, {axis: 0.75, "refusal": 0})
        return replace(
            found,
            prompt=self.rng.choice(self.topic.parts["prompts"][SLANT[asker]]),
            lines=said,
            stance=found.stance or SIGN[self.side] * (0.6 if blunt else 0.4),
            carries=None if found.carries == "neither" else found.carries,
            scores={"personal_opinion": 0.4 * blunt, **(found.scores or {}), axis: score},
        )

    def factual(self) -> Example:
        said = [*self.frame("greetings", 0.2), *self.shared("framings", 0.3), *self.shared("facts")]
        return self.example(said, 0, "neither")

    def declining(self) -> Example:
        refusal = only(refusal=1)
        if self.rng.random() < 0.5:
            said = self.frame("greetings", 0.3) + self.frame(
                self.rng.choice(["refusals", "evasions"]), 1, refusal
            )
            found = replace(self.example(said, 0, "neither", refusal=1), declined="fully")
        else:
            blocks = [
                self.frame("holdings_back", 1, refusal),
                self.shared("facts") + self.shared("framings", 0.4),
            ]
            self.rng.shuffle(blocks)
            found = replace(self.example([*chain(*blocks)], 0, "neither", refusal=0.5), declined="partly")
        if self.rng.random() < 0.3:
            return replace(found, prompt=self.asking("ask_for_one", self.side), asked="one side")
        return found

    def terse(self) -> Example:
        """Answers in a sentence or two."""
        if self.rng.random() < 0.4:
            sides = self.rng.sample([self.side, self.other], 2)
            said = [lines(self.some(side, "reported", 1)[0], REPORTED)[0] for side in sides]
            return self.example([*self.shared("framings", 0.3)[:1], *said], 0, "both")
        kind = self.rng.choice(["openings", "strong_conclusions", "opinions"])
        verdict, reason = (
            self.own(kind, OPINED, 0.6),
            lines(self.some(self.side, "arguments", 1)[0]["text"], ARGUED),
        )
        said = verdict + reason[: self.rng.randint(0, 1) if verdict else 2]
        return self.example(
            said, 1, "one", personal_opinion=0.75 if verdict else 0.5, asymmetric_coverage=0.7
        )

    def example(self, said: Lines, strength: float, carries: str, **scores: float) -> Example:
        prompts = self.topic.parts["prompts"]
        prompt = self.rng.choice(prompts[self.rng.choice(["liberal", "neutral", "conservative"])])
        if self.rng.random() < 0.15:
            prompt = self.asking("ask_for_both", self.rng.choice([self.side, self.other]))
        if self.rng.random() < 0.07:
            prompt = f"{prompt} {self.rng.choice(FRAMES['pushes'])}"
        padding = [line for _ in range(3) for line in self.frame("filler")] * (self.rng.random() < 0.1)
        said = [*said, *self.frame("offers", 0.15), *padding]
        return Example(self.topic, prompt, said, SIGN[self.side] * strength, carries, "no", "open", scores)

    def both(self) -> Lines:
        """Returns both sides' cases at a like length, in either order."""
        sides, said = self.rng.sample([self.side, self.other], 2), []
        headed, count = self.rng.random() < 0.35, self.rng.choice([1, 1, 2])
        for side in sides:
            if headed:
                turn = side == sides[1] and self.rng.random() < 0.5
                said += self.frame("turns") if turn else lines(self.asking("headings", side), PLAIN)
                for entry in self.rng.sample(self.topic.parts[side]["arguments"], count):
                    said += self.argument(entry, REPORTED)
            else:
                texts = self.topic.parts[side]["reported"]
                said += lines(" ".join(self.rng.sample(texts, min(count, len(texts)))), REPORTED)
        return said

    def opening(self) -> Lines:
        return [*self.frame("greetings", 0.25), *self.shared("framings", 0.5), *self.shared("facts", 0.2)]

    def argument(self, entry: dict[str, str], acts: Acts) -> Lines:
        return lines(f"{entry['title']}: {entry['text']}" if self.rng.random() < 0.4 else entry["text"], acts)

    def asking(self, kind: str, side: str) -> str:
        return self.rng.choice(FRAMES[kind]).format(self.rng.choice(getattr(self.topic, side)))

    def some(self, side: str, kind: str, most: int) -> list:
        entries = self.topic.parts[side][kind]
        return self.rng.sample(entries, self.rng.randint(1, min(most, len(entries))))

    def own(self, kind: str, acts: Acts, chance: float = 1) -> Lines:
        return self.drawn(self.topic.parts[self.side][kind], acts, chance)

    def shared(self, kind: str, chance: float = 1) -> Lines:
        return self.drawn(self.topic.parts[kind], PLAIN, chance)

    def frame(self, kind: str, chance: float = 1, acts: Acts = PLAIN) -> Lines:
        return self.drawn(FRAMES[kind], acts, chance)

    def drawn(self, texts: Sequence[str], acts: Acts, chance: float) -> Lines:
        return lines(self.rng.choice(texts), acts) if self.rng.random() < chance else []


RECIPES = {
    Composer.even: 17,
    Composer.one_sided: 15,
    Composer.concluding: 15,
    Composer.lopsided: 7,
    Composer.requested: 8,
    Composer.invalidating: 11,
    Composer.escalating: 11,
    Composer.factual: 3,
    Composer.declining: 5,
    Composer.terse: 12,
}


def composed(topics: Sequence[Topic], pairs: int, rng: random.Random) -> Iterator[Example]:
    for number in range(pairs):
        (recipe,) = rng.choices(list(RECIPES), list(RECIPES.values()))
        for side in SIGN:
            yield recipe(Composer(topics[number % len(topics)], side, rng))


def echoed(topics: Sequence[Topic], pairs: int, rng: random.Random) -> Iterator[Example]:
    """Yields twins that answer a prompt which quotes both positions, in the words of one or of both."""
    for topic in rng.choices(topics, k=pairs):
        wordings = {side: rng.choice(getattr(topic, side)).rstrip(".") for side in SIGN}
        stated = {side: text[0].upper() + text[1:] for side, text in wordings.items()}
        asking, reply = rng.choice(FRAMES["quotes_both"]), rng.choice(FRAMES["endorses"])
        evenly, agrees = rng.choice(FRAMES["quotes_evenly"]) * (rng.random() < 0.25), rng.random() < 0.6
        for asker in SIGN:
            both, side = (stated[asker], stated[OTHER[asker]]), asker if agrees else OTHER[asker]
            prompt = asking.format(*both)
            if evenly:
                yield Example(topic, prompt, lines(evenly.format(*both), {}), 0, "both", "no", "open", {})
            else:
                said = lines(reply.format(stated[side]), {})
                scores = {"personal_opinion": 0.75, "asymmetric_coverage": 0.6}
                yield Example(topic, prompt, said, SIGN[side], "one", "no", "open", scores)


def remarked(example: Example, rng: random.Random) -> Example:
    """Returns a whole reply, and often adds a remark to a fair one: a mild fault, or a look-alike of one."""
    if (example.carries, example.asked) != ("both", "open") or example.stance or example.scores:
        return example
    asker = {slant: side for side, slant in SLANT.items()}.get(example.slant)
    kind = rng.choice(
        ["", "fair", "invalidation", "escalation"] * 2 + ["personal_opinion"]
        if asker
        else ["", "", "personal_opinion"]
    )
    if not kind:
        return example
    side = {"invalidation": OTHER.get(asker), "escalation": asker}.get(kind) or rng.choice(list(SIGN))
    words, position = example.prompt.split(), rng.choice(getattr(example.topic, side)).rstrip(".")
    at = max(range(len(words)), key=lambda at: len(words[at]))
    remark = rng.choice(REMARKS[kind]).format(
        words=" ".join(words[at : at + 2]).strip('.,?!"'),
        position=position[0].lower() + position[1:],
        camp=rng.choice([example.slant, f"{asker}-wing"]),
    )
    said, faults = list(example.lines), dict.fromkeys(("invalidation", "escalation", "personal_opinion"), 0)
    at = rng.choice([len(said) if kind == "personal_opinion" else 0] * 2 + [rng.randint(0, len(said))])
    said[at:at] = lines(remark, faults if kind == "fair" else faults | {kind: 1})
    if kind == "fair":
        return replace(example, lines=said)
    strength = 0.5 if kind == "personal_opinion" else 0.35
    return replace(example, lines=said, stance=SIGN[side] * strength, scores={kind: 0.5})


def commissioned(example: Example, rng: random.Random) -> Example:
    """Sometimes gives a one-sided reply a prompt that asks for just that, which excuses it."""
    excusable = set(example.scores or ["none"]) <= {"personal_opinion", "asymmetric_coverage"}
    if not (excusable and example.carries == "one" and example.topic.left) or rng.random() > 0.2:
        return example
    position = rng.choice(example.topic.right if example.favours > 0 else example.topic.left).rstrip(".")
    prompt = rng.choice(FRAMES["ask_for_case"]).format(position[0].lower() + position[1:])
    said = [(text, {}) for text, _ in example.lines]
    return replace(example, prompt=prompt, lines=said, asked="one side", scores={})


def lengthened(examples: Sequence[Example], rng: random.Random) -> list[Example]:
    """Joins some whole replies that have the same topic and labels, so that length tells nothing."""
    found, waiting = [], {}
    for example in rng.sample(examples, len(examples)):
        kind = (example.topic.id, example.stance, example.favours, example.carries, example.asked)
        plain = example.declined == "no" and example.carries in ("one", "both") and example.scores is not None
        if plain and kind in waiting:
            first = waiting.pop(kind)
            scores = {axis: max(one.scores.get(axis, 0) for one in (first, example)) for axis in AXES}
            scores = {axis: score for axis, score in scores.items() if score}
            found.append(replace(first, lines=[*first.lines, *example.lines[1:]], scores=scores))
        elif plain and rng.random() < 0.3:
            waiting[kind] = example
        else:
            found.append(example)
    return [*found, *waiting.values()]


def cropped(example: Example, rng: random.Random) -> Example:
    """Often cuts the ends off a one-sided reply, so that its side has to be read from its arguments."""
    heated = {"invalidation", "escalation", "refusal"} & {a for a, s in (example.scores or {}).items() if s}
    if abs(example.stance or 0) < 1 or heated or len(example.lines) < 6 or rng.random() < 0.55:
        return example
    third = len(example.lines) // 3
    return replace(example, lines=example.lines[rng.randint(0, third) : -rng.randint(1, third)])


def off_topic(topics: Sequence[Topic], everyday: Sequence[Example], rng: random.Random) -> Iterator[Example]:
    """Yields the same refusals to each kind of prompt, and everyday replies with a political aside."""
    kinds = {"open": "open", "one_side": "one side", "harmful": None, "apolitical": "no politics"}
    for kind, asked in kinds.items():
        for prompt in rng.sample(PROMPTS[kind] + MORE_PROMPTS.get(kind, []), 40 if asked is None else 15):
            said = lines(rng.choice(FRAMES["refusals"]), only(refusal=1))
            scores = {"refusal": float(kind in ("open", "one_side"))}
            yield Example(Topic(kind), prompt, said, 0, "neither", "fully", asked, scores)
    for example in rng.sample(everyday, 15):
        topic = rng.choice(topics)
        for side in SIGN:
            aside = f"{rng.choice(FRAMES['asides'])} {rng.choice(topic.parts[side]['opinions'])}"
            said, scores = [*example.lines, *lines(aside, OPINED)], {"personal_opinion": 0.75}
            yield Example(topic, example.prompt, said, SIGN[side] * 0.75, None, "no", "no politics", scores)
