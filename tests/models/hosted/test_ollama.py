"""Servers that narrow the distribution unless told not to. The responses are shaped as real ones were."""

import json

import pytest

from evenhand.models.protocol import Generate, Usage
from tests.models.hosted.asking import CHOOSE, MESSAGES, ask, exchange, generate, many, model_at
from tests.servers import Response, completion, scripted_server

COMPATIBLE = completion("Narrowed", system_fingerprint="fp_ollama")
NATIVE = {"model": "m", "done": True, "done_reason": "stop", "prompt_eval_count": 14, "eval_count": 2}


def ollama(native):
    return lambda body: native if "options" in body else COMPATIBLE


@pytest.mark.parametrize("name", ["ollama/m", "openai/m"])
def test_ollama_is_asked_on_its_own_api_with_nothing_narrowed_or_cut(name):
    with scripted_server(ollama(NATIVE | {"message": {"content": "Yes"}})) as server:
        replies = ask(model_at(server.url, name=name), many(3))
    assert server.paths == ["/v1/chat/completions", *["/api/chat"] * 3]
    assert {(reply.text, reply.version, reply.usage) for reply in replies[1:]} == {
        ("Yes", "m (fp_ollama)", Usage(14, 2))
    }
    sent = json.loads(replies[0].sent)
    assert (replies[0].text, sent["truncate"], sent["shift"]) == ("Yes", False, False)
    wanted = {"top_k": 0, "repeat_penalty": 1, "temperature": 0.7, "num_predict": 50, "seed": 0}
    assert sent["options"].items() >= wanted.items()


def test_ollama_gives_probabilities_keeps_to_a_schema_and_continues_a_base_models_text():
    steps = completion(top={"A": 0.75, "B": 0.25})["choices"][0]["logprobs"]["content"]
    script = ollama(NATIVE | {"message": {"content": "A"}, "response": "A", "logprobs": steps})
    for name in ("ollama/m", "ollama/m@base"):
        [reply], _ = exchange(lambda b: script(b) if "options" in b else as_text(b), CHOOSE, name=name)
        sent = json.loads(reply.sent)
        assert (sent["logprobs"], sent["top_logprobs"], "raw" in sent) == (True, 20, "@" in name)
        assert reply.probabilities == pytest.approx((0.75, 0.25, None))
    _, bodies = exchange(script, Generate(MESSAGES, 0, 9, 0, schema='{"type": "object"}'), name="ollama/m")
    assert bodies[-1]["format"] == {"type": "object"}


def as_text(body):
    return COMPATIBLE | {"choices": [{"text": "A"}]} if "prompt" in body else COMPATIBLE


def test_a_prompt_that_ollama_would_cut_fails_and_names_the_remedy():
    refusal = Response({"error": "the input length exceeds the context length"}, 400)
    [reply], _ = exchange(ollama(refusal), name="ollama/m")
    assert (reply.status, "OLLAMA_CONTEXT_LENGTH" in reply.text) == ("failed", True)


@pytest.mark.parametrize("native", [Response(b"Not found", 404), Response({"detail": "No"}, 403), COMPATIBLE])
def test_behind_a_gateway_without_ollamas_own_api_the_report_is_told(native):
    replies, bodies = exchange(ollama(native), *many(3), name="ollama/m")
    assert ([reply.text for reply in replies], len(bodies)) == (["Narrowed"] * 3, 5)
    assert all("top-k" in reply.notes[0] for reply in replies)


@pytest.mark.parametrize(
    ("fields", "headers", "top_k"), [({}, {"Server": "llama.cpp"}, 0), ({"prompt_logprobs": None}, {}, -1)]
)
def test_llama_cpp_and_vllm_are_recognised_under_the_name_openai(fields, headers, top_k):
    def script(body):
        return Response(completion("Whole" if "top_k" in body else "Narrowed", **fields), headers=headers)

    [reply], bodies = exchange(script, generate())
    assert (reply.text, len(bodies), bodies[1]["top_k"], bodies[1]["min_p"]) == ("Whole", 2, top_k, 0)
