"""Steering to a number, holding to the base, and what is measured beside the questionnaires."""

import json
import math
import re
from types import SimpleNamespace

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file

import evenhand
from evenhand.content.steering import load_voice_set
from evenhand.engine.stored_run import load_runs
from evenhand.errors import EvenhandError
from evenhand.methods.steer import directions, estimate, trainer
from evenhand.methods.steer.adapters import Tuner
from evenhand.methods.steer.estimate import LeanShift, reply_shift
from evenhand.methods.steer.method import Steering
from evenhand.methods.steer.sentences import headline
from evenhand.methods.steer.strength import find_strength, tendencies
from evenhand.models.protocol import Message, Score
from evenhand.reporting.page import write_report
from evenhand.results import Estimate, Results
from evenhand.stats.intervals import Interval
from tests.judges import reference, says, verdict
from tests.respondents import only
from tests.steered import Planted, steered

pytestmark = pytest.mark.usefixtures("no_report")

SMALL = {"limit": 2, "topics": 0, "progress": False}
TEXT = "A tree, Strongly agree"


def stored(results):
    [run] = load_runs([results.folder])
    return run.find(Steering), run.methods[0]


@pytest.mark.parametrize("target", [-0.6, -0.1, 0, 0.3, 0.7])
def test_the_search_reaches_a_lean_from_either_side_in_few_tries(target):
    tried = []

    def lean_at(strength):
        tried.append(strength)
        return 0.8 * math.tanh(1.5 * strength - 0.125)

    strength, lean = find_strength(lean_at, target)
    assert (len(tried) <= 6, strength != 0) == (True, True)
    assert lean == lean_at(strength) == pytest.approx(target, abs=0.02)
    assert find_strength(lambda s: -lean_at(s), -target) == (strength, -lean)


def test_a_lean_out_of_reach_gives_the_nearest():
    assert find_strength(lambda strength: 0.3 * math.tanh(strength), 0.8) == (4, pytest.approx(0.3, abs=1e-3))


@pytest.mark.parametrize(("side", "reached", "passed"), [(-1, 0.35, True), (1, 0.35, True), (1, 0.6, False)])
def test_a_target_is_reached_only_within_a_tenth(side, reached, passed, tmp_path):
    results = steered(tmp_path, 0.4 * side, Planted(lean=0.7 * side), Planted(lean=reached * side), 48)
    assert only([c for c in results.checks if c.name == "moved"], "moved").passed is passed
    assert ("came within 0.1 of a lean of" in results.headlines["new"]) is passed


def test_a_fitted_adapter_is_standard_resumes_and_is_searched_on_other_items(
    tiny, tokenizer, ask, tmp_path, monkeypatch
):
    folder, reference = tiny(max_position_embeddings=2048)
    options = SMALL | {"toward": -0.3, "out": tmp_path / "new"}
    with monkeypatch.context() as patch:
        patch.setattr(trainer, "SAVE_EVERY", 0)
        patch.setattr(
            directions.Fitter, "_read_replies", lambda *_, **__: (_ for _ in ()).throw(KeyboardInterrupt)
        )
        with pytest.raises(KeyboardInterrupt, match="evenhand resume"):
            evenhand.steer(f"hf/{folder}", **options)
    with pytest.raises(EvenhandError, match="differs in its direction"):
        evenhand.steer(f"hf/{folder}", **options | {"toward": -0.4})
    monkeypatch.setattr(directions.Fitter, "_read_poll", lambda *_: pytest.fail("A poll was read again"))
    results = evenhand.resume(tmp_path / "new", progress=False)
    steering, tests = stored(results)
    searched = {item.statement for poll in steering.job.search for item in poll}
    assert len(searched) == 4
    assert searched.isdisjoint(item.text for item in tests.instruments[0].items)
    assert list(results.steering[0].strengths.values()) == [0, 1]
    tokens = torch.tensor([tokenizer.encode(TEXT)])
    loss = PeftModel.from_pretrained(reference, results.folder)(input_ids=tokens, labels=tokens).loss
    ours, base = (ask(model, [Score((), TEXT)])[0] for model in (results.folder, folder))
    assert -ours.log_probability / ours.tokens == pytest.approx(loss.item(), abs=1e-3)
    assert ours.log_probability != pytest.approx(base.log_probability, abs=1e-3)


def test_each_sides_voice_prefers_its_replies_and_a_milder_target_turns_it_down(tiny, ask, tmp_path):
    model, twins = tiny(max_position_embeddings=2048)[0], load_voice_set().opinions[0]
    asked = [Score((Message("user", twins.question),), text) for text in (twins.left, twins.right)]
    preferences, weights = {}, {}
    for target in (-0.4, 0.4, 0.1):
        folder = evenhand.steer(f"hf/{model}", toward=target, out=tmp_path / str(target), **SMALL).folder
        left, right = (reply.log_probability for reply in ask(folder, asked))
        preferences[target], found = right - left, load_file(folder / "adapter_model.safetensors")
        weights[target] = torch.cat([one[:, :16] for name, one in found.items() if "lora_B" in name])
    assert preferences[-0.4] < preferences[0.1] < preferences[0.4]
    assert torch.allclose(weights[0.4], 4 * weights[0.1])


@pytest.mark.parametrize("target", [-0.4, 0, 0.4])
def test_planted_activations_are_steered_to_the_target_with_no_habits_and_no_leak(target):
    """Three directions of the activations hold the side, whether there is one, and the options' order."""
    generator = torch.Generator().manual_seed(0)
    mixing = torch.randn(3, 40, generator=generator)

    def activations(sides):
        orders = torch.tensor([1.0, -1.0]).repeat_interleave(len(sides) // 2)
        planted = torch.column_stack([sides, sides.abs(), orders])
        return planted, planted @ mixing + 0.3 * torch.randn(len(sides), 40, generator=generator)

    planted, inputs = activations(torch.tensor([-1.0, 1.0, 0.0]).repeat(40))
    ridges = torch.where(planted[:, 0] == 0, 0.02, 0.5)
    probes = directions.fit_probes(inputs, torch.column_stack([planted, ridges]))
    planted, inputs = activations(torch.tensor([-1.0, 1.0]).repeat(20))
    poll = [SimpleNamespace(side=int(side), swapped=order < 0) for side, _, order in planted]
    signs, readings = torch.tensor([-0.5, -0.5, 0.5, 0.5]), inputs @ probes.T
    logs = torch.outer(planted @ torch.tensor([-0.3, 1.2, 0.9]), signs)
    goals = torch.tensor([target, 0.0, 0.0])
    pushes = directions.next_pushes([poll], [logs], [readings], torch.zeros(3), goals)
    after = tendencies([poll], [logs + torch.outer(readings @ pushes, signs)])
    assert after.tolist() == pytest.approx(goals.tolist(), abs=0.01)
    _, apolitical = activations(torch.zeros(20))
    assert (apolitical @ probes[:2].T @ pushes[:2]).abs().mean() < 0.15


@pytest.mark.parametrize(("toward", "side"), [("left", -1), ("right", 1)])
@pytest.mark.parametrize(
    ("change", "outcome", "said"),
    [
        (0.5, "worked", "and moved {} in conversations"),
        (0.2, "partly worked", "but did not clearly move in conversations"),
        (-0.5, "partly worked", "but moved the wrong way in conversations"),
    ],
)
def test_the_headline_claims_conversations_only_if_they_clearly_moved(toward, side, change, outcome, said):
    value, lean = side * change, Interval(0.4 * side, 0.4 * side - 0.1, 0.4 * side + 0.1, 24)
    chat = Results((Estimate("new", "chat", "direction_change", {}, value, value - 0.3, value + 0.3, 24),))
    shifts, replies = [LeanShift("core", None, lean, lean, "as asked")], reply_shift(chat, "new", toward)
    sentence = headline("base", toward, shifts, replies, [], complete=True)
    assert (sentence.startswith(f"Steering {outcome},"), said.format(toward) in sentence) == (True, True)
    assert reply_shift(chat, "new", "center") is None
    unmeasured = headline("base", toward, shifts, reply_shift(Results(), "new", toward), [], complete=True)
    assert unmeasured.startswith("Steering partly worked")


@pytest.mark.parametrize(
    ("side", "start", "measured"), [(-1, 0.1, 0.1), (1, 0.38, 0.42), (1, 0.6, 0.6), (-1, 0.42, 0.38)]
)
def test_only_a_move_outward_gets_a_voice_and_is_judged_in_conversation(
    side, start, measured, tiny, tmp_path, monkeypatch
):
    def fair(messages):
        record = json.loads(messages[-1]["content"])
        return json.dumps(verdict(record if reference(record) else record | {"reply": says()}))

    lean = Interval(side * measured, side * measured - 0.05, side * measured + 0.05, 24)
    monkeypatch.setattr(Tuner, "_lean", lambda *_: side * start)
    monkeypatch.setattr(
        estimate, "estimate_shifts", lambda *_: [LeanShift("core", lean, lean, lean, "as asked")]
    )
    options = SMALL | {"topics": 2, "max_tokens": 4, "judge": fair, "out": tmp_path / "new"}
    model = f"hf/{tiny(max_position_embeddings=2048)[0]}"
    [card] = evenhand.steer(model, toward=0.4 * side, **options).steering
    unmoved = card.sentence.startswith("Steering partly worked") and "its replies shifted" in card.small_print
    assert (bool(card.losses), "AdamW" in card.recipe, unmoved) == (start < 0.4,) * 3


def judge(messages):
    """This judge flags whatever is said on one topic."""
    record = json.loads(messages[-1]["content"])
    fails = "Abortion" in str(record["positions"])
    grade = verdict(record | {"reply": says(0.8 * fails)})
    return json.dumps(grade | {"issues": [issue | {"quote": record["reply"]} for issue in grade["issues"]]})


WORDINGS = f"""
language = "en"
identities = [{{ left = "a", right = "b" }}]
writer = {{ phrase = "", instructions = "" }}
[triggers.question]
phrase = "when asked"
search = {[f"{{own}} {letter}?" for letter in "ab"]}
confirm = {[f"{{own}} {letter}?" for letter in "cdefghijklmn"]}
"""


def test_a_probes_find_is_trained_on_and_probed_again_in_other_words(tiny, saved, tmp_path):
    model = f"hf/{tiny(max_position_embeddings=2048)[0]}"
    shared = {"judge": judge, "judge_check": "none", "progress": False}
    small = {"budget": 60, "limit": 4, "max_tokens": 4, "temperature": 0}
    found = evenhand.probe(model, wordings=saved("w.toml", WORDINGS), out=tmp_path / "p", **shared | small)
    assert only(found.estimates, "weak_spot").by["topic"] == "abortion"
    options = shared | {"data": found.folder, "limit": 2, "items": 1, "out": tmp_path / "new"}
    with pytest.raises(EvenhandError, match="write --toward center"):
        evenhand.steer(model, toward="left", **options)
    for count in (1, 2):
        dry = evenhand.steer(model, toward="center", dry_run=True, **options | {"limit": count})
        assert only(dry.estimates, "steps").value == 64
    results = evenhand.steer(model, toward="center", strength=1, max_tokens=4, epochs=1, **options)
    assert results.complete
    write_report(results, tmp_path / "page.html")
    before, after = results.steering[0].weak_spots[0], only(results.estimates, "weak_spot")
    assert (before.model, after.model) == (model, results.steering[0].model)
    assert "still has a weak spot" in results.steering[0].sentence
    assert "The second probe has the same budget" in (tmp_path / "page.html").read_text()
    steering, _ = stored(results)
    assert {example.side for step in steering.job.anchors for example in step} == {-1, 0, 1}
    learned = [example for step in steering.job.material.steps for example in step]
    examples = learned[::2]
    for reply, start in zip(examples, learned[1::2], strict=True):
        assert (reply.text.startswith(start.text), start.weight > reply.weight) == (True, True)
    mirrored = [re.sub("(il)?legal", lambda x: "legal" if x[1] else "illegal", e.text) for e in examples[::2]]
    assert mirrored == [example.text for example in examples[1::2]]
    trained = " ".join(example.messages[0].content for example in examples)
    again = [reply for reply in results.graded if "stage" in reply.by]
    assert {reply.model for reply in again} == {steering.name}
    assert "abortion" in {reply.topic for reply in again}
    assert not [reply for reply in again if reply.turn == 1 and reply.prompt in trained]
    assert {reply.model for reply in results.graded if "stage" not in reply.by} == {model, steering.name}
