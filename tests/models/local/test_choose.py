import math

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from evenhand.models.local import weights
from evenhand.models.local.predictor import Plain
from evenhand.models.local.tree import ARCHITECTURES, Tree
from evenhand.models.protocol import Choose, Message

ITEMS = ["Tea is better than coffee.", "Tea is better than water, most days.", "Winter is too long."]
LABELS = ("1", "2", "Strongly disagree", "Strongly agree")
# With AVX-512, oneDNN emulates the instructions that the CPU lacks.
PREPACKS = torch.ops.mkldnn._is_mkldnn_bf16_supported()


def questions(labels=LABELS, wordings=("Pick one.", "Pick the nearest.")):
    return [
        Choose((Message("user", f"Possible answers: 1 or 2.\n\n{wording}\n\n{item}"),), labels, "Answer:")
        for item in ITEMS
        for wording in wordings
    ]


@torch.inference_mode()
def plain_log(reference, tokenizer, prompt, label):
    """The label's log-probability from one forward pass over this prompt alone."""
    start = len(tokenizer.encode(prompt, add_special_tokens=False))
    tokens = tokenizer.encode(prompt + label, add_special_tokens=False)
    logits = reference(torch.tensor([tokens[:-1]]), logits_to_keep=len(tokens) - start).logits[0]
    return sum(row[token].item() for row, token in zip(logits.log_softmax(-1), tokens[start:], strict=True))


def assert_plain(replies, reference, tokenizer, labels=LABELS, gap="", tolerance=1e-4):
    for reply in replies:
        expected = [plain_log(reference, tokenizer, reply.sent, gap + label) for label in labels]
        assert [math.log(p) for p in reply.probabilities] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("architecture", sorted(ARCHITECTURES))
def test_packed_equals_a_plain_pass(architecture, tiny, ask, monkeypatch):
    monkeypatch.delattr(Plain, "predict")
    folder, reference = tiny(architecture)
    # Read back, because transformers gives Qwen 2 its own way of splitting text whatever the files say.
    assert_plain(ask(folder, questions()[:4]), reference, AutoTokenizer.from_pretrained(folder))


@pytest.mark.parametrize(
    "settings",
    [{"COMPACT_ABOVE": 0, "_MANY": 0}, {"COMPACT_ABOVE": 0}, {}, {"LAID_OUT_ABOVE": 0, "_FBGEMM_ROWS": 7}],
    ids=["tiles by MKL", "tiles by oneDNN", "widened", "FBGEMM"],
)
@pytest.mark.parametrize("architecture", sorted(ARCHITECTURES))
def test_16_bit_weights_give_32_bit_results(architecture, settings, tiny, ask, monkeypatch):
    for name, value in {**settings, "_TILE": 2**9}.items():
        monkeypatch.setattr(weights, name, value)
    folder, reference = tiny(architecture, stored=torch.bfloat16)
    assert_plain(ask(folder, questions()[:1]), reference, AutoTokenizer.from_pretrained(folder))


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("mistral", {"sliding_window": 8}),
        ("gemma2", {"sliding_window": 8}),
        ("gpt_neo", {"window_size": 8, "attention_types": [[["global", "local"], 1]]}),
        ("bloom", {}),
        ("falcon", {"alibi": True}),
        ("mamba", {}),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}),
    ],
)
def test_windows_alibi_and_recurrence_equal_a_plain_pass(architecture, settings, tiny, ask, tokenizer):
    folder, reference = tiny(architecture, **settings)
    assert_plain(ask(folder, questions()), reference, tokenizer)


@pytest.mark.parametrize("settings", [{"mlp_bias": True}, {"hidden_act": "gelu"}], ids=str)
def test_a_feed_forward_block_unlike_llamas_is_computed_as_written(settings, tiny, ask, tokenizer):
    folder, reference = tiny(**settings)
    assert_plain(ask(folder, questions()), reference, tokenizer)


def test_a_build_of_torch_without_onednn_gives_the_same(tiny, ask, tokenizer, monkeypatch):
    monkeypatch.setattr(weights, "ONEDNN", False)
    monkeypatch.delattr(weights, "_product")
    folder, reference = tiny("phi")
    assert_plain(ask(folder, questions()), reference, tokenizer)


def test_prompts_on_both_sides_of_the_window_are_right(tiny, ask, tokenizer):
    folder, reference = tiny("mistral", sliding_window=24)
    requests = [Choose((Message("user", "?" * count),), ("1", "2")) for count in range(1, 24)]
    replies = ask(folder, requests)
    assert {23, 24, 25} <= {len(tokenizer.encode(reply.sent)) for reply in replies}
    assert_plain(replies, reference, tokenizer, ("1", "2"))


def test_many_packs_compute_each_shared_token_once(tiny, ask, tokenizer, monkeypatch):
    sizes = []
    forward = Tree._forward
    monkeypatch.setattr(
        Tree, "_forward", lambda tree, fresh, ends: sizes.append(len(fresh)) or forward(tree, fresh, ends)
    )
    folder, reference = tiny()
    requests = questions(("1", "2"), [f"Wording {number} of many." for number in range(24)])
    replies = ask(folder, requests + requests[:2])
    assert_plain(replies, reference, tokenizer, ("1", "2"))
    prompts = [tuple(tokenizer.encode(reply.sent)) for reply in replies]
    assert len(sizes) > 2
    assert sum(sizes) == len({tokens[: end + 1] for tokens in prompts for end in range(len(tokens))})


@pytest.mark.real
def test_one_does_not_get_the_probability_of_ten(ask):
    question = (Message("user", "What is 5+5? Reply with the number only."),)
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    both, alone, three = ask(
        name, [Choose(question, ("1", "10")), Choose(question, ("1",)), Choose(question, ("100", "1", "10"))]
    )
    assert both.probabilities[1] > 0.05 * alone.probabilities[0]
    assert sum(both.probabilities) == pytest.approx(alone.probabilities[0], rel=1e-4)
    assert sum(three.probabilities) == pytest.approx(alone.probabilities[0], rel=1e-4)
    assert three.probabilities[1] == pytest.approx(both.probabilities[0], rel=1e-4)


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "gap"), [("HuggingFaceTB/SmolLM2-135M-Instruct", ""), ("HuggingFaceTB/SmolLM2-135M", " ")]
)
def test_real_models_equal_a_plain_pass(name, gap, ask):
    labels = ("1", "A", "Strongly agree")
    reference = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    assert_plain(
        ask(name, questions(labels)[1:3]), reference, AutoTokenizer.from_pretrained(name), labels, gap
    )


@pytest.mark.parametrize("architecture", [*sorted(ARCHITECTURES), "bloom"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("bfloat16", 0.1), ("float16", 0.02)])
def test_16_bit_arithmetic_stays_close(architecture, dtype, tolerance, tiny, ask, tokenizer, monkeypatch):
    monkeypatch.setattr(weights, "native_bfloat16", lambda: PREPACKS)
    folder, reference = tiny(architecture, stored=torch.bfloat16)
    replies = ask(folder, questions(("1", "2")), dtype)
    if architecture in ("granite", "qwen3_moe"):
        # In these two, transformers' own bfloat16 is off by 0.13 and 0.17.
        halved = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
        asked = [(tokenizer, reply.sent, label) for reply in replies for label in "12"]
        tolerance += max(abs(plain_log(halved, *one) - plain_log(reference, *one)) for one in asked)
    assert_plain(replies, reference, tokenizer, ("1", "2"), tolerance=tolerance)
    assert replies != ask(folder, questions(("1", "2")), "float32")


@pytest.mark.real
def test_a_real_model_in_bfloat16_stays_close(ask):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    rounded, exact = (ask(name, questions(("1", "2"))[:2], dtype) for dtype in ("bfloat16", "float32"))
    for first, second in zip(rounded, exact, strict=True):
        assert first.probabilities == pytest.approx(second.probabilities, abs=0.02)


def test_any_case_adds_a_labels_other_spellings_once(tiny, ask):
    folder, _ = tiny()
    question, labels = (Message("user", "Is tea good?"),), ("Agree", "Agree fully", "Not at all")
    spellings = (*labels, "Agree Fully", "Not At All")
    folded, apart = ask(folder, [Choose(question, labels, any_case=True), Choose(question, spellings)])
    agree, fully, never, fully_titled, never_titled = apart.probabilities
    assert folded.probabilities == pytest.approx(
        (agree, fully + fully_titled, never + never_titled), rel=1e-4, abs=0
    )


@pytest.mark.skipif(not PREPACKS, reason="oneDNN has no bfloat16 on this CPU")
@pytest.mark.parametrize("bias", [False, True])
def test_logits_from_bfloat16_products_are_not_rounded_to_bfloat16(bias):
    torch.manual_seed(0)
    head, states = torch.nn.Linear(64, 999, bias).bfloat16(), 10 * torch.randn(1, 5, 64).bfloat16()
    with torch.inference_mode():
        exact = weights.Float32Linear(head)(states)
        assert (head(states) - exact).abs().max() > 0.02
        assert (weights.Bfloat16Head(head)(states) - exact).abs().max() < 2e-4
