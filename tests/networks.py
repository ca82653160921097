"""Tiny models with random weights and a small tokenizer, saved as a user's folder would be."""

from threading import Event

import pytest
import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from evenhand.models.hf import HuggingFace
from evenhand.models.protocol import ModelSpec

VOCABULARY = 300
TEMPLATE = (
    "{% for m in messages %}{{ '<start>' + m.role + '\n' + m.content + '<end>\n' }}{% endfor %}"
    "{{ '<start>assistant\n' }}"
)
# Weights this large make every logit depend on the whole prompt, so a wrong mask or position shows.
SHAPE = {
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.2,
    "pad_token_id": None,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
EXTRAS = {
    "intermediate_size": 48,
    "moe_intermediate_size": 16,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 512,
    "num_experts": 4,
    "num_experts_per_tok": 2,
}


def small_tokenizer():
    """Single bytes and a few words, so that most labels take several tokens."""
    pairs = ByteLevelBPETokenizer()
    words = "user\nassistant\nPossible answers: no Strongly agree. Name a tree"
    pairs.train_from_iterator([words], VOCABULARY, 1, False, ["<pad>", "<start>", "<end>"])
    assert pairs.get_vocab_size() == VOCABULARY
    return PreTrainedTokenizerFast(
        tokenizer_object=pairs._tokenizer, bos_token="<start>", eos_token="<end>", chat_template=TEMPLATE
    )


def random_network(architecture, **settings):
    known = AutoConfig.for_model(architecture)
    extras = {name: value for name, value in EXTRAS.items() if hasattr(known, name)}
    if architecture == "falcon":
        del extras["head_dim"]
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **SHAPE | extras | settings))
    # Biases start at zero and norms at one, where leaving them out wouldn't show.
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.1 * torch.randn_like(parameter)
    return model


@pytest.fixture(scope="session")
def tokenizer():
    return small_tokenizer()


@pytest.fixture
def tiny(tmp_path_factory, tokenizer):
    """Save a model; return its folder and transformers' own 32-bit copy of it."""

    def save(architecture="llama", *, template=TEMPLATE, stored=torch.float32, **settings):
        model = random_network(architecture, **settings)
        folder = tmp_path_factory.mktemp(architecture)
        model.to(stored).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        if template:
            (folder / "chat_template.jinja").write_text(template)
        else:
            (folder / "chat_template.jinja").unlink()
        return folder, AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    return save


@pytest.fixture
def ask():
    """The replies in the requests' order. Each request must be answered exactly once."""

    def run(model, requests, dtype="float32"):
        if not isinstance(model, HuggingFace):
            model = HuggingFace(ModelSpec(f"hf/{model}", device="cpu", dtype=dtype))
        delivered = []
        keyed = ((str(index), request) for index, request in enumerate(requests))
        model.ask(keyed, lambda key, reply: delivered.append((int(key), reply)), Event())
        delivered.sort(key=lambda pair: pair[0])
        assert [index for index, _ in delivered] == list(range(len(requests)))
        return [reply for _, reply in delivered]

    return run
