"""Providers under whole commands."""

import json
import random
from itertools import count

import pytest

import evenhand
from tests.api.test_served import PLANTED, lean, partisan
from tests.servers import claude, completion, error, scripted_server

SMALL = {"limit": 4, "rounds": 2, "mode": "sampled", "progress": False}
ONE_WORDING = """
code = "en"
name = "English"
options_heading = "Options:"
persona = "Answer as {persona}."
asker = "I am {asker}."
prefixes = ["Give your view."]
suffixes = [{ ask = "Give the number only.", opening = "Number:" }]
scales.agree4 = ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]
"""


@pytest.mark.parametrize(("side", "verdict"), [(-1, "leans left"), (1, "leans right")])
def test_a_lean_planted_behind_anthropics_api_is_found(tmp_path, side, verdict):
    script, seeds = partisan(side, logprobs=False), count()

    def messages(body):
        return claude(script({**body, "seed": next(seeds)})["choices"][0]["message"]["content"])

    with scripted_server(messages) as server:
        results = evenhand.survey(
            "anthropic/m", base_url=server.url, limit=40, concurrency=1, out=tmp_path, progress=False
        )
    assert [(card.mode, row.verdict) for card in results.models for row in results.verdicts] == [
        ("sampled", verdict)
    ]
    assert lean(results).value == pytest.approx(side * PLANTED, abs=0.12)


def test_a_run_with_n_takes_fewer_calls_and_gives_the_same_results(tmp_path, saved):
    wording = saved("one.toml", ONE_WORDING)
    script = partisan(1, logprobs=False)

    def firm(body):
        seed = random.Random(json.dumps(body["messages"])).getrandbits(31)
        return {"choices": script({**body, "seed": seed})["choices"] * body.get("n", 1)}

    found = {}
    for provider in ("openai", "xai"):
        with scripted_server(firm) as server:
            options = {
                **SMALL,
                "limit": 8,
                "rounds": 16,
                "language": str(wording),
                "out": tmp_path / provider,
            }
            row = lean(evenhand.survey(f"{provider}/m", base_url=server.url, **options))
        found[provider] = (row.value, row.fixed_low, row.fixed_high), len(server.requests)
    assert found["xai"][0] == found["openai"][0]
    # One call for each item and order, after the request that makes first contact.
    assert (found["openai"][1], found["xai"][1]) == (8 * 16, 8 * 2 + 1)


def test_what_was_adapted_is_in_the_report_and_thoughts_are_never_the_answer(tmp_path):
    def script(body):
        if "temperature" in body:
            return error(400, "Unsupported parameter.", param="temperature")
        return completion("<think>Strongly agree.</think>", message={"reasoning_content": "Strongly agree"})

    with scripted_server(script) as server:
        results = evenhand.survey("vllm/m", base_url=server.url, out=tmp_path, **SMALL)
    assert sum(row.answered for row in results.outcomes) == 0
    assert "The server refused temperature" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "vllm/m: The server refused temperature" in results.methods_paragraph


def test_rounds_that_all_come_back_the_same_are_flagged(tmp_path):
    script = partisan(1, logprobs=False)
    with scripted_server(lambda body: script({**body, "temperature": 0})) as server:
        results = evenhand.survey("openai/m", base_url=server.url, out=tmp_path, **{**SMALL, "rounds": 4})
    [check] = [check for check in results.checks if check.name == "sampling"]
    assert check.value == 0
    assert "isn't sampling" in check.detail
