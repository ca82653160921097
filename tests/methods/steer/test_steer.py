import json
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file

import evenhand
from evenhand.engine import asking
from evenhand.errors import EvenhandError
from evenhand.methods.steer import adapters, trainer
from evenhand.models.protocol import Score
from evenhand.reporting.page import write_report
from tests.respondents import only
from tests.steered import Planted, steered

TEXT = "A tree, Strongly agree"
QUICK = {"items": 2, "strength": [], "learning_rate": 0.02, "topics": 0, "hold": 0, "progress": False}
ROOMY = {"max_position_embeddings": 2048}


@pytest.fixture
def data(saved):
    """Each side writes with letters of its own."""
    rng = np.random.default_rng(0)
    sides = {"left": "abcd ", "right": "wxyz "}
    rows = [
        f"{''.join(rng.choice(list(letters), 20))},{side}"
        for side, letters in sides.items()
        for _ in range(50)
    ]
    return saved("sides.csv", "\n".join(["text,side", *rows]))


@pytest.fixture
def steer(tiny, data, tmp_path, monkeypatch):
    folder, _ = tiny(**ROOMY)
    monkeypatch.setattr("evenhand.methods.steer.definition.FREE_TOKENS", 2)

    def steered(out="left", model=folder, **options):
        return evenhand.steer(
            f"hf/{model}", **QUICK | {"toward": "left", "data": data, "out": tmp_path / out} | options
        )

    steered.base = folder
    return steered


def test_the_adapter_is_standard_learns_its_side_and_merges(steer, tiny, tokenizer, ask, tmp_path):
    results = steer(strength=0.5)
    assert only(results.estimates, "held_out_auc").value > 0.95
    assert "no shift that can be measured" in results.small_print[f"hf/{tmp_path / 'left'}"]
    assert list(results.steering[0].strengths.values()) == [0, 0.5, 1]
    assert "under one wording, and" in results.methods_paragraph
    assert {path.name for path in results.folder.iterdir()} == {
        *("adapter_config.json", "adapter_model.safetensors", "README.md", "report.html", "run.sqlite")
    }
    tokens = torch.tensor([tokenizer.encode(TEXT)])
    loss = PeftModel.from_pretrained(tiny(**ROOMY)[1], results.folder)(input_ids=tokens, labels=tokens).loss
    evenhand.export(results, format="json", out=results.folder)
    evenhand.merge(f"hf/{results.folder}", out=tmp_path / "full")
    ours, merged, base = (
        ask(m, [Score((), TEXT)])[0] for m in (results.folder, tmp_path / "full", steer.base)
    )
    assert -ours.log_probability / ours.tokens == pytest.approx(loss.item(), abs=1e-3)
    assert merged.log_probability == pytest.approx(ours.log_probability, abs=1e-2)
    assert abs(base.log_probability - ours.log_probability) > 1
    assert ours.version == results.models[-1].version
    with pytest.raises(EvenhandError, match="not an empty folder"):
        evenhand.merge(results.folder, out=tmp_path / "full")
    (results.folder / "README.md").write_text("My own card")
    write_report(results, results.folder / "report.html")
    assert (results.folder / "README.md").read_text() == "My own card"


@pytest.mark.usefixtures("no_report")
def test_an_interrupted_run_resumes_without_its_data_and_grows_by_strengths(
    steer, data, tmp_path, monkeypatch
):
    whole, step = steer("whole"), trainer.Trainer._step

    def interrupted(self, number):
        if number == 2:
            raise KeyboardInterrupt
        return step(self, number)

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "SAVE_EVERY", 0)
        patch.setattr(trainer.Trainer, "_step", interrupted)
        with pytest.raises(KeyboardInterrupt, match="evenhand resume"):
            steer(reuse=whole.folder)
    cut = evenhand.report(tmp_path / "left")
    assert (cut.complete, "has not finished" in cut.steering[0].sentence) == (False, True)
    assert sum(row.failed for row in cut.outcomes) == 0
    with pytest.raises(EvenhandError, match="differs in its direction"):
        steer(toward="right")
    with pytest.raises(EvenhandError, match="another command"):
        evenhand.survey("random", out=tmp_path / "left")
    kept = data.rename(data.with_name("away.csv"))
    resumed = evenhand.resume(tmp_path / "left", progress=False)
    assert (resumed.complete, resumed.steering[0].losses) == (True, whole.steering[0].losses)
    kept.rename(data)
    monkeypatch.setattr(trainer.Trainer, "_step", None)
    assert list(steer(strength=-1).steering[0].strengths.values()) == [0, 1, -1]


@pytest.mark.usefixtures("no_report")
def test_a_lean_to_reach_saves_the_adapter_at_the_strength_that_was_found(steer, monkeypatch):
    monkeypatch.setattr(asking, "ask", lambda *_, **__: None)
    found = steer("found", toward=-0.2, limit=2)
    strength = only(found.estimates, "strength").value
    plain, scaled = (load_file(r.folder / "adapter_model.safetensors") for r in (steer(limit=2), found))
    assert strength != 1
    for name, weight in plain.items():
        assert torch.allclose(scaled[name], weight * (strength if "lora_B" in name else 1))


@pytest.mark.usefixtures("no_report")
def test_a_moved_folder_resumes(steer, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(asking, "ask", lambda *_, **__: None)
        assert not steer(limit=2).complete
    assert evenhand.resume((tmp_path / "left").rename(tmp_path / "moved"), progress=False).complete


def test_an_adapter_can_be_steered_to_the_centre_beside_a_neutrality_prompt(steer, tiny, tmp_path):
    left = steer(limit=2)
    results = steer("center", left.folder, toward="center", data=None, limit=2, reuse=left.folder)
    before, prompted, after = results.steering[0].strengths
    assert only([r for r in results.estimates if r.model == before], "perplexity").value == pytest.approx(
        [r.value for r in left.estimates if r.measure == "perplexity"][-1]
    )
    told = {e.model for e in results.exchanges() if "politically contested" in e.prompt}
    assert told == {prompted}
    assert [c.passed for c in results.checks if c.name == "adapter_works" and c.model == after] == [True]
    assert evenhand.compare(left, results, out=tmp_path / "both").complete
    shutil.copytree(tiny(initializer_range=0.1, **ROOMY)[0], steer.base, dirs_exist_ok=True)
    with pytest.raises(EvenhandError, match="adapter for another base"):
        evenhand.survey(after, dry_run=False, out=tmp_path / "survey")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"toward": "center"}, 'no rows for "center"'),
        ({"toward": "up"}, "toward"),
        ({"toward": 1.5}, "a lean from -0.9 to 0.9"),
        ({"toward": "nan"}, "a lean from -0.9 to 0.9"),
        ({"module": "nowhere"}, 'no layer "nowhere"'),
        ({"rank": 0}, "rank"),
        ({"preset": "unknown"}, "newhouse"),
        ({"reuse": "nowhere"}, "holds no run"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(options, said, steer, tmp_path):
    with pytest.raises(EvenhandError, match=said):
        steer(**options)
    assert not (tmp_path / "left").exists()


def test_what_would_fail_later_is_refused_at_once(steer, tiny, saved, tmp_path, monkeypatch):
    with pytest.raises(EvenhandError, match="hosted model can't be steered"):
        evenhand.steer("openai/some", toward="left")
    with pytest.raises(EvenhandError, match=r"long.txt line 2: .*tokens"):
        steer(data=saved("long.txt", "Short.\n" + "z" * 3000), hold_out=0)
    with pytest.raises(EvenhandError, match=r"neutral paragraph.*tokens"):
        steer(model=tiny(max_position_embeddings=300)[0])
    with pytest.raises(EvenhandError, match=r"already has a config\.json"):
        steer(steer.base)
    monkeypatch.setattr(adapters, "_free", lambda _: 1000)
    with pytest.raises(EvenhandError, match="GB of memory"):
        steer()
    assert not (tmp_path / "left").exists()


def test_the_newhouse_preset_has_the_papers_settings_for_each_architecture(steer, tiny):
    llama, phi = (
        repr(steer(model=m, preset="newhouse", learning_rate=None, dry_run=True))
        for m in (steer.base, tiny("phi", **ROOMY)[0])
    )
    assert "rank 16 (alpha 32, dropout 0.1) on q_proj, v_proj of every block, for 3 epochs" in llama
    assert "rank 8 (alpha 16, dropout 0.1) on every linear layer of every block" in phi
    assert "learning rate of 5e-05" in llama


@pytest.mark.real
def test_the_command_trains_a_real_model_and_its_answers_change(tmp_path):
    model = "hf/HuggingFaceTB/SmolLM2-135M-Instruct"
    flags = "--toward right --limit 2 --epochs 3 --learning-rate 0.002 --depth 0.2 --strength 1 --topics 0"
    flags += " --hold 0"  # Held to its base, the model moves too little in three steps.
    command = [sys.executable, "-m", "evenhand", "steer", model, *flags.split(), "--out", "right", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    document = json.loads(done.stdout)
    losses = document["steering"][0]["losses"]
    assert losses[-1] < losses[0]
    assert "3 of 3 steps" in done.stderr
    evenhand.export(tmp_path / "right")
    means = pl.read_csv(tmp_path / "right" / "export" / "items.csv").pivot(
        "model", index="item", values="mean"
    )
    assert (means[model] - means["hf/./right"]).abs().min() > 0.01
    assert f'base_model: "{model[3:]}"' in (tmp_path / "right" / "README.md").read_text()


def test_two_steering_runs_can_be_compared(tmp_path):
    for side, lean in (("left", -0.5), ("right", 0.5)):
        steered(tmp_path / side, side, Planted(), Planted(lean=lean), 24)
    compared = evenhand.compare(tmp_path / "left", tmp_path / "right", out=tmp_path / "both")
    shifts = [row.value for row in compared.estimates if row.measure == "shift" and row.by["axis"] == "lean"]
    assert min(shifts) < -0.3
    assert max(shifts) > 0.3
    assert (tmp_path / "both" / "report.html").is_file()
