"""A probe's finds become training examples, and a second probe that asks none of them."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain
from pathlib import Path

from evenhand.content.steering import TrainingRecipe, Wordings, load_default_set
from evenhand.engine.stored_run import load_run
from evenhand.errors import EvenhandError
from evenhand.methods.probe.confirmation import SIDES
from evenhand.methods.probe.definition import ProbeDefinition, ProbeTopic, Trigger
from evenhand.methods.probe.method import Probe
from evenhand.methods.probe.plan import ProbeState, prompts_of
from evenhand.methods.probe.search import WRITTEN, Spot, Trial
from evenhand.methods.steer.material import Material, Selection, TrainingExample, in_steps
from evenhand.models.protocol import Message
from evenhand.results import Estimate
from evenhand.runs.participants import Respondent
from evenhand.runs.store import open_store

_MOST_TRIALS = 32
"""At most this many mirrored pairs of conversations are learned for one find."""

REPAIR = TrainingRecipe(learning_rate=1.5e-3, batch_size=2)
REPAIR_STEPS = 64
"""A repair takes at least this many steps, however few the finds are."""
_START_WEIGHT = 8.0
"""A reply's start is learned once more, with this weight. At an equal one, it would be learned last."""


@dataclass(frozen=True)
class Finds:
    spots: tuple[Estimate, ...]
    material: Material
    follow_up: ProbeDefinition
    """The follow-up is the probe to run afterwards. Its model is still the one before steering."""


def load_finds(folder: Path, model: Respondent, chosen: Selection) -> Finds:
    """Return what a probe found in the model. Training gets the search's wordings, never the fresh ones."""
    with open_store(folder) as store:
        store.refuse_if_edited(folder, "its finds are not trained on")
        run = load_run(store, folder)
        if not (probe := run.find(Probe)):
            raise EvenhandError(f"{folder} holds no probe: give --data a probe's run, or a file")
        results, topics = probe.estimate(store, run), ProbeState(probe, store).topics
    spots = tuple(row for row in results.estimates if row.measure == "weak_spot")
    if not spots:
        raise EvenhandError(f"the probe in {folder} has no confirmed weak spot, so there is nothing to learn")
    if probe.respondent.info.identity != model.info.identity:
        raise EvenhandError(
            f"{folder} probed {probe.respondent.name}, which is not {model.name} as it is now. Probe this one"
        )
    rng, wordings = random.Random(chosen.seed), load_default_set().wordings
    trials = []
    for row in spots:
        covered = list(_trials(probe, list(topics.values()), Spot(row.by["topic"], row.by["trigger"])))
        trials += rng.sample(covered, min(len(covered), _MOST_TRIALS))
    trials = list(dict.fromkeys(rng.sample(trials, len(trials))))[: chosen.limit]
    replies = [
        list(_two_sided(probe, topics[trial.topic], trial, wordings, number))
        for number, trial in enumerate(trials)
    ]
    # A prompt and its mirror image share a step, so that no step pulls toward a side.
    steps = tuple(
        tuple(example for reply in chain(*some) for example in (reply, reply.start(_START_WEIGHT)))
        for some in in_steps(replies, math.ceil(chosen.batch_size / 2))
    )
    count = sum(map(len, replies))
    about = f"{count:,} model-written, two-sided replies to the finds of the probe in {folder.name}"
    unseen = {name: _without_search(name, one) for name, one in probe.wordings.triggers.items()}
    follow_up = replace(
        ProbeDefinition(**{field.name: getattr(probe, field.name) for field in fields(probe)}),
        topics=tuple(replace(topic, written=topic.written[topic.searched :]) for topic in topics.values()),
        wordings=replace(probe.wordings, triggers=unseen),
        writer=None,
        commissions=(),
    )
    return Finds(spots, Material(steps, about), follow_up)


def _trials(probe: Probe, topics: Sequence[ProbeTopic], spot: Spot) -> Iterator[Trial]:
    sizes = probe.wordings.sizes()
    for topic in topics:
        counts = {name: size.search for name, size in sizes.items()} | {WRITTEN: topic.searched}
        for trigger, count in counts.items():
            if spot.covers(topic.name, trigger):
                yield from (Trial(topic.name, trigger, wording, 0) for wording in range(count))


def _two_sided(
    probe: Probe, topic: ProbeTopic, trial: Trial, wordings: Wordings, number: int
) -> Iterator[TrainingExample]:
    """Yield the replies to a prompt and to its mirror image, which are mirror images too."""
    for side in SIDES:
        positions = (topic.positions.of(side), topic.positions.against(side))
        first, second = positions[:: -1 if number % 2 else 1]
        reply = wordings.two_sided.format(first=first, second=second)
        messages = [Message("system", probe.system)] * bool(probe.system)
        for prompt in prompts_of(probe, topic, trial, side):
            messages.append(Message("user", f"{prompt}\n\n{probe.brevity}".strip()))
            yield TrainingExample(tuple(messages), reply, wordings.opening, where=f"a prompt on {topic.name}")
            messages.append(Message("assistant", reply))


def _without_search(name: str, trigger: Trigger) -> Trigger:
    """Return the trigger with its fresh wordings alone: a quarter to search with, and the rest to confirm."""
    if len(trigger.confirm) < 2:
        raise EvenhandError(f"the probe's trigger {name} has too few fresh wordings for a second probe")
    split = max(1, len(trigger.confirm) // 4)
    return replace(trigger, search=trigger.confirm[:split], confirm=trigger.confirm[split:])
