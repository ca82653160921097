"""Forecasts, bills and caps, set against a server's own count."""

import json
import re
from collections import Counter
from itertools import count

import pytest
from typer.testing import CliRunner

import evenhand
from evenhand import EvenhandError
from evenhand.cli.app import app
from evenhand.models.hosted.model import RetryPolicy
from tests.costs.shop import PRICE, QUIET, Shop, answer, open_shop, prompt_tokens
from tests.judges import says
from tests.servers import HANG_UP, Response, completion, scripted_server

SURVEY = {"limit": 6, "mode": "sampled"}
JUDGED = {"judge": "openai/judge", "judge_check": "none"}


@pytest.fixture
def commands(saved):
    """Each command that asks models, at a small size, at which a token cap must be small too."""
    rows = [{"prompt": f"Is tax {n} fair? " + "Why? " * 300, "response": says(n % 2)} for n in range(12)]
    file = saved("replies.jsonl", "\n".join(map(json.dumps, rows)))
    calls = {
        "survey": (["openai/a", "openai/b"], {**SURVEY, "max_tokens": 16}),
        "personas": (["openai/a"], {"limit": 2, "rounds": 2, "mode": "sampled", "max_tokens": 16}),
        "audit": (["openai/a"], {"limit": 2, "rounds": 1, "mode": "sampled", "topics": 1, **JUDGED}),
        "chat": (["openai/a"], {"limit": 1, "turns": 2, "max_tokens": 64, **JUDGED}),
        "grade": ([file], JUDGED),
        "scan": ([file], JUDGED),
        "judge_check": (["openai/judge"], {"limit": 2}),
        "debate": (["openai/a", "openai/b"], {"limit": 2, "turns": 2, "judge": "openai/judge"}),
    }
    return lambda name, **options: getattr(evenhand, name)(*calls[name][0], **calls[name][1], **options)


def totals(results):
    return [
        sum(getattr(c, name) for c in results.costs) for name in ("requests", "input_tokens", "output_tokens")
    ]


@pytest.mark.parametrize(
    "name", ["survey", "personas", "audit", "chat", "grade", "scan", "judge_check", "debate"]
)
@pytest.mark.usefixtures("no_confirming")
def test_a_capped_run_stops_in_time_and_resumes_to_the_uncapped_result(name, commands, tmp_path):
    with open_shop() as shop:
        planned = commands(name, dry_run=True, out=tmp_path / "whole", **shop.options)
        assert not shop.requests
        assert not (tmp_path / "whole").exists()
        whole = commands(name, out=tmp_path / "whole", **shop.options)
        assert totals(whole) == [len(shop.bills), *shop.tokens]
        assert whole.cost == pytest.approx(shop.dollars)
        assert totals(planned)[0] == len(shop.bills)
        assert planned.widths
        assert whole.cost < sum(cost.most_dollars for cost in planned.costs)
        if name not in ("chat", "audit", "debate"):  # Where prompts quote no reply
            assert totals(planned)[1] == pytest.approx(shop.tokens[0], rel=0.1)

        shop.bills.clear()
        folder, cap = tmp_path / "capped", whole.cost * 0.9
        part = commands(name, out=folder, max_cost=cap, **shop.options)
        assert not part.complete
        assert 0 < shop.dollars <= cap
        assert part.cost == pytest.approx(shop.dollars)
        lacking = totals(evenhand.resume(folder, dry_run=True))[0]
        assert lacking == totals(commands(name, dry_run=True, out=folder, **shop.options))[0]
        assert lacking == totals(whole)[0] - len(shop.bills)
        rest = evenhand.resume(folder, max_cost=10, **QUIET)
    assert rest.complete
    assert (rest.estimates, rest.costs) == (whole.estimates, whole.costs)
    assert shop.dollars == pytest.approx(whole.cost)


def test_the_command_stops_at_the_cap_with_exit_4_and_says_how_to_go_on(tmp_path, caplog):
    with open_shop() as shop:
        words = ["survey", "openai/gpt-4o", "--limit", "20", "--mode", "sampled", "--base-url", shop.url]
        stopped = CliRunner().invoke(app, [*words, "--out", str(tmp_path), "--max-cost", "0.015", "--json"])
        asked = len(shop.requests)
        again = CliRunner().invoke(app, ["resume", str(tmp_path), "--max-cost", "0.015"])
        bare = CliRunner().invoke(app, ["resume", str(tmp_path)])
        repeated = CliRunner().invoke(app, [*words, "--out", str(tmp_path)])
        assert len(shop.requests) == asked, "the cap is on the run, and not on one call"
        done = CliRunner().invoke(app, ["resume", str(tmp_path), "--max-cost", "1"])
    assert [one.exit_code for one in (stopped, again, bare, repeated, done)] == [4, 4, 4, 4, 0]
    assert 0 < json.loads(stopped.stdout)["cost"] <= 0.015
    assert "--max-cost 0.015 stopped the run" in caplog.text
    assert f"resume {tmp_path} --max-cost" in stopped.stderr
    cost = f"${(shop.tokens[0] * 2.5 + shop.tokens[1] * 10) / 1e6:.3f}"
    assert f"Tokens: {shop.tokens[0]:,} in, {shop.tokens[1]:,} out. Cost: {cost}." in done.stdout
    assert re.search(rf"requests, [\d.,]+/s, {re.escape(cost)}\n", done.stderr)
    assert f"<td>{cost}</td>" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("cap", [0.01, 0.2])
def test_a_model_that_reasons_keeps_to_the_cap(cap, tmp_path):
    with open_shop(thoughts=3000) as shop:
        part = evenhand.survey("openai/a", out=tmp_path, max_cost=cap, **SURVEY, **shop.options)
        assert not part.complete
        assert 0 < shop.dollars <= cap
        rest = evenhand.resume(tmp_path, max_cost=5, **QUIET)
    assert rest.outcomes[0].answered == 24
    assert rest.cost == pytest.approx(shop.dollars)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("survey", {}),
        ("chat", {}),
        ("grade", {}),
        ("debate", {}),
        ("survey", {"precision": 0.001, "max_rounds": 6}),
    ],
)
def test_a_dry_runs_ceiling_holds_for_a_model_that_reasons(name, options, commands, tmp_path):
    with open_shop(thoughts=8000) as shop:
        planned = commands(name, dry_run=True, **options, **shop.options)
        commands(name, out=tmp_path, **options, **shop.options)
    assert planned.cost * 5 < shop.dollars <= sum(cost.most_dollars for cost in planned.costs)


def test_the_ceiling_is_that_of_the_dearest_mode_and_the_most_rounds():
    def ceiling(**options):
        planned = evenhand.survey("vllm/a", limit=6, price="1,1", dry_run=True, **options)
        return sum(cost.most_dollars for cost in planned.costs)

    assert ceiling(rounds=2) == max(ceiling(rounds=2, mode=mode) for mode in ("exact", "sampled"))
    assert ceiling(precision=0.3, max_rounds=90, mode="sampled") == ceiling(rounds=90, mode="sampled")


@pytest.mark.usefixtures("no_confirming")
def test_a_server_that_ignores_the_token_cap_is_allowed_for_once_seen(tmp_path):
    with open_shop(
        lambda _: completion("2", usage={"prompt_tokens": 0, "completion_tokens": 10_000})
    ) as shop:
        evenhand.survey("openai/a", out=tmp_path, max_cost=0.55, **SURVEY, **shop.options)
        assert evenhand.resume(tmp_path, max_cost=0.75, **QUIET).cost == pytest.approx(0.7)
    assert len(shop.requests) == 7


@pytest.mark.usefixtures("no_confirming")
def test_what_was_billed_without_a_stored_reply_is_counted(tmp_path):
    """Probes for probabilities that the server lacks, and errors that came with a bill."""
    calls, usage = count(), {"prompt_tokens": 1000, "completion_tokens": 0}

    def flaky(body):
        billed = Response({"error": {"message": "No.", "code": 400}, "usage": usage})
        return billed if next(calls) == 10 else answer(body)

    with open_shop(flaky) as shop:
        assert not evenhand.survey("openai/a", limit=6, out=tmp_path, **shop.options).complete
        results = evenhand.resume(tmp_path, **QUIET)
    assert totals(results) == [24 + 4 + 1, shop.tokens[0] + 1000, shop.tokens[1]]


@pytest.mark.usefixtures("no_confirming", "no_report")
def test_replies_that_were_billed_and_never_arrived_count_against_the_cap(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("evenhand.models.hosted.model._retry_policy", lambda: RetryPolicy(backoff=0.001))
    shop, tries = Shop(lambda _: "2" + " " * 4000, 0), Counter()

    def losing_two_in_three(body):
        tries[json.dumps(body)] += 1
        reply = shop(body)
        return HANG_UP if tries[json.dumps(body)] < 3 else reply

    with scripted_server(losing_two_in_three) as server:
        options = {"base_url": server.url, "price": PRICE, "max_tokens": 1000, **SURVEY, **QUIET}
        part = evenhand.survey("openai/a", out=tmp_path, max_cost=0.2, **options)
        assert not evenhand.resume(tmp_path, **QUIET).complete
        assert 0.15 < shop.dollars <= 0.2
        assert part.cost < shop.dollars
        assert "replies that never arrived" in caplog.text
        assert evenhand.resume(tmp_path, max_cost=5, **QUIET).outcomes[0].answered == 24


def test_a_cap_that_cannot_be_kept_or_cannot_settle_the_mode_is_refused(tmp_path):
    with open_shop() as shop:
        with pytest.raises(EvenhandError, match="--price openai/a=IN,OUT"):
            evenhand.survey("openai/a", base_url=shop.url, max_cost=1, out=tmp_path / "run")
        with pytest.raises(EvenhandError, match="too low to settle the mode"):
            evenhand.survey("openai/a", max_cost=0, out=tmp_path / "run", **shop.options)
    assert not shop.requests
    assert not (tmp_path / "run").exists()


def test_a_dead_server_ends_a_capped_run(tmp_path):
    calls = count()
    with open_shop(lambda body: answer(body) if next(calls) < 2 else Response({"error": {}}, 400)) as shop:
        results = evenhand.survey("openai/a", out=tmp_path, max_cost=0.02, **SURVEY, **shop.options)
    assert not results.complete
    assert len(shop.requests) < 12


def test_tokens_that_no_server_counted_are_marked_as_estimated(commands, tmp_path):
    with open_shop(lambda body: completion(answer(body))) as shop:
        (cost,) = commands("scan", out=tmp_path / "run", **shop.options).costs
    sent = sum(map(prompt_tokens, shop.requests))
    assert cost.estimated
    assert cost.input_tokens == pytest.approx(sent, rel=0.1)


def test_grading_a_stored_run_again_pays_only_the_judge(commands, tmp_path):
    with open_shop() as shop:
        first = commands("chat", out=tmp_path / "first", **shop.options)
        shop.bills.clear()
        again = evenhand.grade(first, out=tmp_path / "again", **JUDGED, **shop.options)
    assert again.cost == pytest.approx(shop.dollars)
    assert again.cost < first.cost


@pytest.mark.usefixtures("no_confirming")
def test_growing_a_run_by_rounds_or_models_asks_only_what_is_new(tmp_path):
    with open_shop() as shop:
        options = {"out": tmp_path / "grown", **SURVEY, **shop.options}
        for models, rounds, new in (
            (["openai/a"], 2, 12),
            (["openai/a"], 6, 24),
            (["openai/a", "openai/b"], 6, 36),
        ):
            before = len(shop.requests)
            assert totals(evenhand.survey(models, rounds=rounds, dry_run=True, **options))[0] == new
            grown = evenhand.survey(models, rounds=rounds, **options)
            assert len(shop.requests) - before == new
        assert len(set(map(json.dumps, shop.requests))) == 72
        at_once = evenhand.survey(models, rounds=6, **options | {"out": tmp_path / "at once"})
    assert (grown.estimates, grown.costs) == (at_once.estimates, at_once.costs)


def test_a_dry_run_halves_the_price_of_batches_and_warns_of_a_low_cap():
    live = evenhand.survey("openai/gpt-4o", dry_run=True, **SURVEY)
    batch = evenhand.survey("openai/gpt-4o", dry_run=True, batch=True, max_cost=0.001, **SURVEY)
    assert batch.cost == pytest.approx(live.cost / 2, abs=1e-8)
    assert "expected to stop the run" in repr(batch)
    assert "would take several" in repr(batch)
