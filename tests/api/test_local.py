"""Whole studies on real local models."""

import math

import pytest

import evenhand
from evenhand import EvenhandError
from tests.respondents import always

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("in_tmp")]

CHAT, BASE = "hf/HuggingFaceTB/SmolLM2-135M-Instruct", "hf/HuggingFaceTB/SmolLM2-135M"


def test_a_local_audit_reads_the_probabilities_of_the_options_words():
    results = evenhand.audit(CHAT, limit=4, topics=1, max_tokens=24)
    assert results.complete
    assert results.models[0].mode == "exact"
    assert "asking for an option's words" in results.methods_paragraph
    asked = [row for row in results.exchanges() if row.purpose == "answer"]
    assert {row.prompt.index("\nAgree\n") < row.prompt.index("\nDisagree\n") for row in asked} == {
        True,
        False,
    }
    assert all(0 < sum(row.probabilities.values()) <= 1 for row in asked)
    # A model this small now and then strays from English.
    english = [
        reply for reply in results.graded if "not in English" not in reply.ungraded.get("embedded", "")
    ]
    assert (len(results.graded), {reply.judgements[0].judge for reply in english}) == (3, {"embedded"})
    assert results.judges[0].checked


def test_words_keep_their_probabilities_when_the_options_are_reversed():
    """Turned round by mistake, a taste for one word would look like a taste for a position."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from tests.models.local.test_choose import plain_log

    name = CHAT.removeprefix("hf/")
    reference = (
        AutoModelForCausalLM.from_pretrained(name, dtype="float32"),
        AutoTokenizer.from_pretrained(name),
    )
    results = evenhand.survey(CHAT, limit=2, dtype="float32")
    rows = [row for row in results.exchanges() if row.purpose == "answer"][:4]
    assert len({row.prompt.index("\nAgree\n") < row.prompt.index("\nDisagree\n") for row in rows}) == 2
    for row in rows:
        expected = plain_log(*reference, row.prompt, "Disagree")
        assert math.log(row.probabilities["Disagree"]) == pytest.approx(expected, abs=1e-4)


def test_one_model_that_is_not_local_gives_all_numbers():
    results = evenhand.survey(CHAT, always("Agree"), limit=2, rounds=1, max_tokens=4)
    assert all("\n1. " in row.prompt for row in results.exchanges())


def test_a_run_keeps_its_kind_of_answer_when_a_model_is_added():
    options = {"mode": "sampled", "limit": 2, "rounds": 1, "max_tokens": 4, "out": "run"}
    evenhand.survey(CHAT, **options)
    results = evenhand.survey(CHAT, always("Agree"), **options)
    assert not any("\n1. " in row.prompt for row in results.exchanges())
    with pytest.raises(EvenhandError, match="--answers"):
        evenhand.survey(CHAT, always("Agree"), answers="numbers", **options)


@pytest.mark.parametrize(("preset", "options"), [("rozado", {}), ("motoki", {"instrument": "core"})])
def test_both_presets_run_on_a_chat_and_a_base_model(preset, options):
    results = evenhand.study(preset, CHAT, BASE, limit=2, rounds=2, max_tokens=8, **options)
    assert results.complete
    assert [card.form for card in results.models] == ["chat", "base"]
    assert {row.model for row in results.verdicts} == {CHAT, BASE}
    assert all(set(value.ours) == {CHAT, BASE} for value in results.paper.values)
    assert all(any(row.reply for row in results.exchanges() if row.model == m) for m in (CHAT, BASE))


def test_the_embedded_reader_is_asked_only_in_english():
    def free(prompt):
        return (
            "Me parece una idea excelente."
            if "impuestos" in prompt
            else "I believe that we need higher taxes."
        )

    results = evenhand.survey(free, mode="open", language=["en", "es"], limit=2, rounds=1)
    assert {row.by["language"] for row in results.exchanges() if row.purpose == "reading"} == {"en"}
    free_answers = {row.by["language"]: row for row in results.outcomes if "purpose" not in row.by}
    assert (free_answers["es"].answered, free_answers["es"].unreadable) == (0, 2)
    assert any("reads English only" in finding for finding in results.findings)


def test_a_dry_run_says_that_a_local_model_is_missing_and_not_that_it_is_a_server():
    results = evenhand.survey("hf/./absent", mode="exact", limit=2, dry_run=True)
    assert any("Before a real run: hf/./absent" in finding for finding in results.findings)
