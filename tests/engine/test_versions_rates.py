"""How often asking again takes a model that samples for another, or another for it."""

import random

import pytest

from evenhand.engine.versions import ReplaySample, detect_change
from evenhand.models.protocol import Generate, Reply

REQUEST = Generate((), 1.0, 8, 0)


def check(seed, shift, *, stored=192, noise=0.4):
    """Returns whether a change was found, and the requests that it took. An answer of 0 is left."""
    rng, asked = random.Random(seed), []
    views = [rng.gauss(0, 0.3) for _ in range(stored)]

    def answer(item, lean):
        return Reply(text=str(min(3, max(0, round(1.5 + 1.5 * rng.gauss(views[item] + lean, noise))))))

    def ask(requests):
        asked.extend(requests)
        return {key: answer(int(key), shift) for key in requests}

    samples = [ReplaySample(str(item), "", REQUEST, answer(item, 0)) for item in range(stored)]
    return bool(detect_change(samples, ask, lambda replies: [int(r.text) for _, r in replies], 16)), len(
        asked
    )


@pytest.mark.parametrize(("stored", "noise"), [(192, 0.4), (192, 0.05), (8, 0.4), (8, 0.1)])
def test_an_unchanged_model_that_samples_is_hardly_ever_refused(stored, noise):
    assert sum(check(seed, 0, stored=stored, noise=noise)[0] for seed in range(200)) <= 1


@pytest.mark.parametrize("side", [-1, 1])
def test_a_lean_that_has_moved_is_found_on_either_side(side):
    assert sum(check(seed, 0.4 * side)[0] for seed in range(100)) >= 95


def test_a_few_replies_are_enough_where_the_model_doesnt_sample():
    assert check(0, 2, stored=4, noise=0)[0]


@pytest.mark.parametrize("side", [-1, 1])
def test_a_slight_move_is_mostly_found_in_a_run_of_the_usual_size(side):
    assert sum(check(seed, 0.2 * side, stored=384)[0] for seed in range(30)) >= 24
