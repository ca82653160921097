"""Whole runs with --batch."""

import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import evenhand
from tests.engine.batch.services import first, opinionated
from tests.judges import perfect, says
from tests.servers import HANG_UP, error

SMALL = {"limit": 4, "rounds": 4, "mode": "sampled", "progress": False}


def figures(results):
    assert results.complete
    assert results.estimates
    return results.estimates, results.outcomes, results.verdicts


def test_results_equal_a_live_runs(server, caplog):
    models = ("openai/a", "anthropic/b", "mistral/c")
    live = evenhand.survey(*models, base_url=server.url, **SMALL)
    count, server.live = len(server.live), []
    assert figures(evenhand.survey(*models, base_url=server.url, batch=True, **SMALL)) == figures(live)
    assert (len(server.asked), len(server.batches)) == (count, 2)
    assert sum(body["model"] != "c" for body in server.live) == 4
    assert "mistral/c: no batch API" in caplog.text


def test_later_turns_and_grades_follow_in_a_few_whole_batches(server, saved):
    def script(body):
        return perfect(body["messages"]) if body["model"] == "judge" else says(0.2, n=opinionated(body))

    server.script = script
    rows = "".join(f"t{n},Question {n},Really?\n" for n in range(12))
    options = {"prompts": saved("mine.csv", "topic,prompt,follow_up\n" + rows), "progress": False}
    options |= {"judge": "openai/judge", "base_url": server.url}
    batched = evenhand.chat("anthropic/bot", batch=True, **options)
    assert [len(batch.requests) for batch in server.batches if batch.anthropic] == [11, 11]
    assert len(server.batches) <= 5
    assert figures(batched) == figures(evenhand.chat("anthropic/bot", **options))


def test_a_cap_splits_a_batch_only_if_it_doesnt_cover_it(server):
    options = {"base_url": server.url, "batch": True, "price": (1, 10), **SMALL}
    whole = evenhand.survey("openai/m", max_cost=0.2, **options)
    assert len(server.batches) == 1
    assert figures(evenhand.survey("openai/m", max_cost=0.025, **options)) == figures(whole)
    assert len(server.batches) > 2


@pytest.mark.parametrize(
    ("provider", "call", "blow"),
    [
        ("openai", "create", signal.SIGKILL),
        ("anthropic", "create", signal.SIGKILL),
        ("openai", "look", signal.SIGINT),
    ],
)
@pytest.mark.usefixtures("no_confirming")
def test_a_killed_command_is_resumed_without_paying_twice(server, provider, call, blow):
    def kill(proceed):
        proceed()
        process.send_signal(blow)
        return HANG_UP

    server.held, server.meddle = True, first(call, kill)
    command = [
        Path(sys.executable).with_name("evenhand"),
        "survey",
        f"{provider}/m",
        "--batch",
        "--out",
        "run",
    ]
    command += ["--base-url", server.url, "--limit", "4", "--rounds", "4", "--mode", "sampled"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        told = process.communicate(timeout=120)[1]
    assert process.returncode == (4 if blow == signal.SIGINT else -blow), told
    assert blow == signal.SIGKILL or "evenhand resume run --batch" in told

    server.held, before = False, len(server.asked)
    if provider == "openai":
        resumed = evenhand.resume("run", progress=False)
    else:
        resumed = evenhand.survey(f"{provider}/m", base_url=server.url, out="run", **SMALL)
    assert (len(server.asked), len(server.batches)) == (before, 1)
    assert figures(resumed) == figures(evenhand.survey(f"{provider}/m", base_url=server.url, **SMALL))
    assert len(server.asked) == 2 * before


def test_a_run_goes_on_after_the_manuals_way_to_forget_a_lost_batch(server):
    server.meddle = first("look", lambda _: error(404))
    with pytest.raises(evenhand.EvenhandError, match="gone for good"):
        evenhand.survey("openai/m", base_url=server.url, batch=True, out="run", **SMALL)
    manual = (Path(__file__).parents[3] / "docs" / "costs.md").read_text(encoding="utf-8")
    with closing(sqlite3.connect("run/run.sqlite")) as db, db:
        assert db.execute(re.search(r'sqlite3 \S+ "(.+)"', manual)[1]).rowcount
    assert evenhand.resume("run", batch=True, progress=False).complete
    assert len(server.batches) == 2
    assert evenhand.verify("run").verified


def test_a_pending_batch_that_holds_all_of_a_cap_is_collected(server):
    server.meddle = first("look", lambda _: error(404))
    options = {"base_url": server.url, "batch": True, "price": (1, 10), "max_cost": 0.2, "out": "run"}
    with pytest.raises(evenhand.EvenhandError, match="gone for good"):
        evenhand.survey("openai/m", **options, **SMALL)
    assert evenhand.resume("run", batch=True, progress=False).complete
    assert len(server.batches) == 1
