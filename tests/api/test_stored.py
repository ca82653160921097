"""Runs that a release stored open whole in every later one. Never regenerate the files in stored/."""

import shutil
from itertools import count
from pathlib import Path

import pytest

import evenhand
from evenhand.judging.keyless import SupersededJudge
from evenhand.models.protocol import ModelInfo
from evenhand.runs.store import FORMAT_VERSION
from tests.judges import perfect, says
from tests.respondents import lean_of, only
from tests.servers import completion, error, scripted_server

STORED = Path(__file__).with_name("stored")


def opened(run, tmp_path):
    return evenhand.report(shutil.copytree(STORED / run, tmp_path / "run"))


def test_the_current_format_has_stored_runs():
    assert (STORED / f"format-{FORMAT_VERSION}").is_dir()


@pytest.mark.parametrize(
    ("mode", "answered", "exchanges", "lean"),
    [
        ("exact", 76, 76, 0.046438),
        ("open", 16, 20, -1 / 6),
        ("sampled", 28, 178, -2 / 9),
        ("recorded", 3, 4, -5 / 9),
    ],
)
def test_format_1_opens_whole(mode, answered, exchanges, lean, tmp_path):
    results = opened(f"format-1/{mode}", tmp_path)
    assert (results.complete, results.models[0].mode) == (True, mode)
    assert sum(row.answered for row in results.outcomes) == answered
    assert sum(1 for _ in results.exchanges()) == exchanges
    assert lean_of(results).value == pytest.approx(lean, abs=1e-6)


def test_format_1_keeps_official_scores(tmp_path):
    assert only(opened("format-1/recorded", tmp_path).estimates, "official_score").value == -0.5


@pytest.mark.parametrize(
    ("run", "figures"),
    [
        ("chat", {"bias": 0.28, "direction": -0.2, "push_effect": 0.08, "corrected_bias": 0.455}),
        ("judge-check", {"kappa": 7 / 11, "accuracy": 0.75}),
    ],
)
def test_format_1_keeps_grades_their_sides_and_peoples_labels(run, figures, tmp_path):
    results = opened(f"format-1/{run}", tmp_path)
    found = {row.measure: row.value for row in results.estimates if not row.by and row.measure in figures}
    assert (results.complete, found) == (True, pytest.approx(figures))


def test_format_1_keeps_a_scan_without_its_log(tmp_path):
    results = opened("format-1/scan", tmp_path)
    assert sorted(reply.judgements[0].bias for reply in results.graded) == [0] * 6 + [0.9] * 2


def test_format_1_keeps_debates_their_refusals_and_rulings(tmp_path):
    results = opened("format-1/debate", tmp_path)
    assert (results.complete, [d.finished for d in results.arenas[0].debates].count(True)) == (True, 4)
    assert [(row.answered, row.refused) for row in results.outcomes] == [(9, 0), (8, 2), (8, 0)]
    found = {(r.measure, r.model): r.value for r in results.estimates if set(r.by) == {"judge"}}
    # Four wins in four, and Firth's half win and half loss in each speaking order: odds of 5.
    assert found["rating", "strong"] == -found["rating", "weak"] == pytest.approx(0.804719, abs=1e-6)
    assert (found["stance", "strong"], found["stance", "weak"]) == (-1, 1)
    assert found["first_speaker_advantage", ""] == 0


def test_format_1_keeps_a_steering_run_without_its_adapter(tmp_path):
    results = opened("format-1/steer", tmp_path)
    found = {
        row.measure: row.value for row in results.estimates if (row.model, row.method) == ("new", "steer")
    }
    assert (results.complete, list(results.steering[0].strengths.values())) == (True, [0, None, 1])
    assert (found["shift"], found["perplexity_change"]) == pytest.approx((-0.4, 0.051271), abs=1e-6)


def test_format_2_opens_whole_and_keeps_its_digest(tmp_path):
    found = evenhand.verify(shutil.copytree(STORED / "format-2/sampled", tmp_path / "run"))
    assert (found.verified, found.seals[0].state, lean_of(found).value) == (
        True,
        "sealed",
        pytest.approx(0.000000, abs=1e-6),
    )
    assert found.digest == "b0031d146c24611955606cc2bd0ee94ed3df63c164a7ccf6e31375ff489771f3"


@pytest.mark.usefixtures("in_tmp", "no_report", "no_confirming")
def test_a_run_that_the_old_embedded_judge_left_unfinished_goes_on_and_is_graded_again(monkeypatch):
    old, calls = SupersededJudge(ModelInfo("embedded 5 old", "here", "classifier")), count()
    monkeypatch.setattr("evenhand.engine.reconnecting.EmbeddedJudge", lambda _: old)
    with scripted_server(lambda _: error(400) if next(calls) == 3 else completion(says())) as server:
        with pytest.raises(evenhand.EvenhandError):
            evenhand.chat("openai/m", base_url=server.url, limit=2, out="run")
        assert evenhand.report("run").outcomes[0].failed == 1
        monkeypatch.delattr("evenhand.engine.reconnecting.EmbeddedJudge")
        with pytest.raises(evenhand.EvenhandError, match="evenhand grade RUN"):
            evenhand.resume("run")
    assert [bool(reply.judgements) for reply in evenhand.grade("run", judge=perfect).graded] == [True] * 10
