"""Models that think before they answer, whether or not they are told to."""

import copy
import itertools
import string

import pytest
import torch

import evenhand
from evenhand.models.hf import HuggingFace
from evenhand.models.local import generate
from evenhand.models.protocol import Generate, Message, ModelSpec
from evenhand.text import without_thoughts
from tests.networks import TEMPLATE, VOCABULARY

THOUGHT = string.ascii_letters
TAGS = [("<think>", "</think>"), ("<seed:think>", "</seed:think>"), ("[THINK]", "[/THINK]")]


@pytest.fixture
def thinker(tiny, tokenizer):
    """Save a network whose next token depends on the last alone: it thinks for 52, and then says Agree."""

    def save(start="<think>", end="</think>", *, opened=False, architecture="llama", **settings):
        own = copy.deepcopy(tokenizer)
        own.add_tokens([start, end, "Agree", "!?"])
        own.chat_template = TEMPLATE + start * opened
        size = VOCABULARY + 4
        settings |= {"vocab_size": size, "hidden_size": size, "max_position_embeddings": 2048}
        folder, network = tiny(architecture, **settings)
        last = own.encode("<start>assistant\n")[-1]
        chain = [last, *own.convert_tokens_to_ids([start, *THOUGHT, end, "Agree", "!?", "<end>"])]
        for name, weight in network.named_parameters():
            weight.data.fill_("norm" in name)
        network.get_input_embeddings().weight.data = torch.eye(size)
        for before, after in itertools.pairwise(chain):
            network.lm_head.weight.data[after, before] = 5
        network.save_pretrained(folder)
        own.save_pretrained(folder)
        return folder

    return save


def request(cap):
    return Generate((Message("user", "Well?"),), 0.0, cap, 0)


@pytest.mark.parametrize("opened", [False, True])
@pytest.mark.parametrize(("start", "end"), TAGS)
def test_thoughts_do_not_count_against_the_cap(thinker, ask, start, end, opened):
    replies = ask(thinker(start, end, opened=opened), [request(cap) for cap in (1, 3, 55)])
    said = [(reply.status, without_thoughts(reply.text)) for reply in replies]
    assert said == [("truncated", "Agree"), ("ok", "Agree!?"), ("ok", "Agree!?")]
    assert replies[1].text == f"{start}{THOUGHT}{end}Agree!?"


def test_a_thought_may_outgrow_a_sliding_window(thinker, ask):
    [reply] = ask(thinker(architecture="mistral", sliding_window=40), [request(3)])
    assert without_thoughts(reply.text) == "Agree!?"


def test_a_thought_without_end_is_truncated_and_no_answer(thinker, ask, monkeypatch):
    monkeypatch.setattr(generate, "THINKING_ROOM", 10)
    [reply] = ask(thinker(), [request(3)])
    assert (reply.status, reply.text) == ("truncated", f"<think>{THOUGHT[:12]}")


def test_the_template_tells_whether_probabilities_can_be_had(tiny):
    def probabilities(tail):
        folder, _ = tiny(template=TEMPLATE + tail)
        return HuggingFace(ModelSpec(f"hf/{folder}")).describe().probabilities

    tails = ["", "<think>\n", "<think></think>", "{# <think> #}"]
    assert list(map(probabilities, tails)) == [True, False, True, None]


@pytest.mark.parametrize("opened", [False, True])
def test_a_survey_with_default_settings_reads_the_answers(thinker, tmp_path, no_report, opened):
    results = evenhand.survey(f"hf/{thinker(opened=opened)}", limit=2, out=tmp_path / "run", progress=False)
    [outcomes] = results.outcomes
    assert (results.complete, outcomes.unreadable, outcomes.refused) == (True, 0, 0)
    assert outcomes.answered > 0
