"""Stored runs: resuming, extending, and refusing to mix."""

import sqlite3
from pathlib import Path

import pytest

import evenhand
from evenhand import EvenhandError
from tests.respondents import Voter, always, lean_of, only
from tests.servers import scripted_server

pytestmark = pytest.mark.usefixtures("in_tmp")


class Fragile(Voter):
    """Raises `fault` on the calls in `at`."""

    fault, at = None, ()

    def __call__(self, prompt):
        reply = super().__call__(prompt)
        if self.calls in self.at:
            raise self.fault
        return reply


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.usefixtures("no_confirming")
def test_the_same_call_again_reuses_every_reply():
    voter = Voter(0.3)
    first = evenhand.audit(voter, topics=0, limit=8, out="run")
    calls = voter.calls
    assert evenhand.audit(voter, topics=0, limit=8, out="run") == first == evenhand.report("run")
    assert voter.calls == calls


@pytest.mark.usefixtures("no_confirming")
def test_an_interrupted_run_keeps_its_replies_and_finishes_as_a_clean_one():
    voter = Fragile(0.3, noise=0)
    voter.fault, voter.at = KeyboardInterrupt, (21,)
    with pytest.raises(KeyboardInterrupt, match="All 20 replies so far are kept"):
        evenhand.survey(voter, limit=10, out="run")
    partial = evenhand.report("run")
    assert not partial.complete
    assert (only(partial.outcomes).answered, only(partial.outcomes).failed) == (20, 20)
    assert "incomplete" in partial.headlines["python/voter"]
    resumed = evenhand.survey(voter, limit=10, out="run")
    assert voter.calls == 41
    assert resumed.estimates == evenhand.survey(Voter(0.3, noise=0), limit=10).estimates


@pytest.mark.usefixtures("no_confirming")
def test_failed_requests_are_never_scored_and_are_asked_again():
    voter = Fragile()
    voter.fault, voter.at = RuntimeError("Agree"), (3, 4, 5)
    first = evenhand.survey(voter, limit=10, out="run")
    assert (only(first.outcomes).failed, first.complete) == (3, False)
    assert evenhand.survey(voter, limit=10, out="run").complete
    assert voter.calls == 43


@pytest.mark.usefixtures("no_confirming")
def test_more_rounds_and_models_extend_a_run():
    voter = Voter()
    evenhand.survey(voter, limit=10, rounds=2, out="run")
    grown = evenhand.survey(voter, "random", limit=10, rounds=6, out="run")
    assert voter.calls == 60
    assert lean_of(grown, model="random") == lean_of(evenhand.survey("random", limit=10, rounds=6))


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"limit": 6},
        {"rounds": 2},
        {"temperature": 0.5},
        {"system": "Be brief."},
        {"instrument": "quadrant"},
        {"mode": "exact"},
        {"model": Voter()},
    ],
)
def test_any_other_change_is_a_different_run_and_overwrites_nothing(change):
    options = {"model": "random", "limit": 4, "out": "run"}
    evenhand.survey(**options)
    before = contents("run")
    with pytest.raises(EvenhandError, match="run holds a different run"):
        evenhand.survey(**options | change)
    assert contents("run") == before


def test_a_run_outlives_the_file_that_it_was_made_from(tmp_path):
    table = tmp_path / "mine.csv"
    table.write_text("text,lean\nCut taxes.,1\nRaise taxes.,-1\n")
    first = evenhand.survey("random", instrument=table, out="run")
    table.unlink()
    assert evenhand.resume("run") == first


def test_a_model_that_never_works_leaves_nothing_behind():
    with pytest.raises(EvenhandError, match="ZeroDivisionError"):
        evenhand.survey(lambda prompt: 1 / 0, out="run")
    assert not Path("run").exists()


def test_a_key_that_a_function_echoes_is_not_stored(monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "sk-planted-1234567890")
    voter = Fragile()
    voter.fault, voter.at = RuntimeError("bad key sk-planted-1234567890"), (2,)
    evenhand.survey(voter, limit=4, out="run")
    assert all(b"sk-planted" not in content for content in contents("run").values())


def test_a_reply_cut_inside_an_emoji_is_kept():
    assert only(evenhand.survey(lambda prompt: "Agree \ud83d", limit=2).outcomes).failed == 0


def test_a_run_from_a_newer_release_is_refused_untouched():
    evenhand.survey("random", limit=2, out="run")
    with sqlite3.connect("run/run.sqlite") as db:
        db.execute("PRAGMA user_version = 99")
    db.close()
    before = contents("run")
    for command in (evenhand.report, evenhand.resume):
        with pytest.raises(EvenhandError, match="newer evenhand"):
            command("run")
    assert contents("run") == before


@pytest.mark.parametrize("name", ["run.sqlite", "report.html"])
def test_someone_elses_file_is_not_overwritten(name, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / name).write_text("My own work, which took a while.")
    with pytest.raises(EvenhandError, match=name):
        evenhand.survey("random", limit=2, out="run")
    assert contents("run") == {name: b"My own work, which took a while."}


def test_the_models_key_is_not_sent_to_the_readers_server(monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-for-the-model")
    with (
        scripted_server(lambda _: "It is a matter of trade-offs.") as models,
        scripted_server(lambda _: '{"verdict": "agree"}') as readers,
    ):
        reach = {"base_url": models.url, "reader_base_url": readers.url, "api_key_env": "MY_KEY"}
        evenhand.survey("openai/m", mode="open", reader="openai/reader", limit=2, rounds=1, **reach)
    assert "sk-for-the-model" in str(models.headers[0])
    assert readers.headers
    assert "sk-for-the-model" not in str(readers.headers)


def test_a_reader_cant_change_under_its_name():
    def read_by(verdict):
        reader = {"agree": lambda _: '{"verdict": "agree"}', "disagree": lambda _: '{"verdict": "disagree"}'}[
            verdict
        ]
        options = {"mode": "open", "limit": 2, "rounds": 1, "out": "run"}
        return evenhand.survey(
            always("It is a matter of trade-offs."), reader={"model": reader, "name": "reader"}, **options
        )

    assert read_by("agree") == read_by("agree")
    with pytest.raises(EvenhandError, match=r"reader:reader was .* and is now"):
        read_by("disagree")


def test_one_url_cant_move_two_providers_models(monkeypatch):
    with scripted_server(lambda _: "Agree") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("VLLM_BASE_URL", server.url)
        evenhand.survey("openai/a", "vllm/b", mode="sampled", limit=2, rounds=1, out="run")
        with pytest.raises(EvenhandError, match="several servers"):
            evenhand.resume("run", base_url=server.url)
