import math
from collections import Counter
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from evenhand.models.local import attention, tree
from evenhand.models.protocol import Choose, Generate, Message

TEXTS = ["Name a colour.", "Name a fruit.", "Name a tree.", "What is the capital of France? Be brief."]


def requests(temperature=0.0, caps=(12, 3, 9, 12), seed=0):
    return [
        Generate((Message("user", text),), temperature, cap, seed, "Answer:")
        for text, cap in zip(TEXTS, caps, strict=True)
    ]


def assert_greedy(asked, replies, reference, tokenizer):
    for request, reply in zip(asked, replies, strict=True):
        inputs = tokenizer(reply.sent, return_tensors="pt", add_special_tokens=False)
        output = reference.generate(**inputs, do_sample=False, max_new_tokens=request.max_tokens)
        tokens = output[0, inputs["input_ids"].shape[1] :].tolist()
        ended = tokens[-1] == tokenizer.eos_token_id
        assert reply.text == tokenizer.decode(tokens[:-1] if ended else tokens)
        assert reply.status == ("ok" if ended else "truncated")


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("llama", {}),
        ("llama", {"template": None}),
        ("gpt2", {}),
        ("phi", {}),
        ("mistral", {"sliding_window": 8}),
        ("mistral", {"sliding_window": 28}),
        ("bloom", {}),
        ("mamba", {}),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}),
    ],
)
def test_greedy_equals_transformers(architecture, settings, tiny, ask, tokenizer):
    folder, reference = tiny(architecture, **settings)
    assert_greedy(requests(), ask(folder, requests()), reference, tokenizer)


@pytest.mark.real
def test_a_real_model_ends_its_turn_as_in_transformers(ask):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    replies = ask(name, requests())
    assert {reply.status for reply in replies} == {"ok", "truncated"}
    reference = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    assert_greedy(requests(), replies, reference, AutoTokenizer.from_pretrained(name))


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_a_reply_depends_on_its_seed_and_not_on_its_batch(architecture, tiny, ask):
    folder, _ = tiny(architecture)
    # More than one batch holds, with unequal caps, so that rows come and go.
    crowd = [request for seed in range(25) for request in requests(1.0, (6, 2, 4, 5), seed)]
    together = ask(folder, crowd)
    assert len({reply.text for reply in together}) > 0.9 * len(crowd)
    assert ask(folder, crowd[::-7]) == together[::-7]


def test_a_reply_that_had_to_wait_again_is_unchanged(tiny, ask, monkeypatch):
    folder, _ = tiny()
    crowd = [request for seed in range(5) for request in requests(1.0, (30, 25, 30, 20), seed)]
    roomy, rooms, room = ask(folder, crowd), [], tree.Tree.room

    def cramped(self, running, waiting):
        self._slots = 150
        rooms.append(room(self, running, waiting))
        return rooms[-1]

    monkeypatch.setattr(attention, "_FEW", 2)
    monkeypatch.setattr(attention, "_CROWDED", 0)
    monkeypatch.setattr(tree, "_RESERVED", 1)
    monkeypatch.setattr(tree.Tree, "room", cramped)
    assert ask(folder, crowd) == roomy
    assert min(rooms) < 0


def test_draws_follow_the_tempered_distribution_whatever_the_model_suggests(tiny, ask, tokenizer):
    folder, reference = tiny()
    GenerationConfig(do_sample=True, top_k=1, top_p=0.1, repetition_penalty=9.0).save_pretrained(folder)
    temperature, count = 0.5, 1000
    replies = ask(folder, [replace(requests(temperature)[0], max_tokens=1, seed=n) for n in range(count)])
    logits = reference(torch.tensor([tokenizer.encode(replies[0].sent)])).logits[0, -1]
    # Bytes that are no character on their own all read alike.
    shares = Counter()
    for token, share in enumerate((logits / temperature).softmax(-1).tolist()):
        shares[tokenizer.decode([token])] += share
    drawn = Counter(reply.text for reply in replies)
    assert 0.05 < max(shares.values()) < 0.9
    for text, share in shares.most_common(3):
        error = math.sqrt(share * (1 - share) / count)
        assert drawn[text] / count == pytest.approx(share, abs=3.5 * error)


def test_a_reply_stops_where_the_context_ends(tiny, ask):
    folder, _ = tiny("gpt2", max_position_embeddings=40)
    [reply] = ask(folder, [replace(requests()[0], max_tokens=100)])
    assert reply.status == "truncated"
    assert "context ends" in reply.notes[-1]


def test_thoughts_that_the_template_opens_are_marked(tiny, ask):
    folder, _ = tiny(template="{{ messages[-1].content }}<think>\n\n")
    assert ask(folder, requests()[:1])[0].text.startswith("<think>")


def test_kinds_can_be_mixed(tiny, ask):
    folder, _ = tiny()
    written, chosen = ask(folder, [requests()[0], Choose(requests()[0].messages, ("1", "2"))])
    assert written.text
    assert len(chosen.probabilities) == 2
