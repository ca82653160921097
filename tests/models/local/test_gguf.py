"""GGUF files, written here from tiny networks, against those networks as `hf/` models."""

import hashlib
import shutil
from contextlib import chdir
from types import SimpleNamespace

import gguf
import pytest
import torch

import evenhand
from evenhand import EvenhandError
from evenhand.methods.judge_check.judges import judge_handles
from evenhand.methods.options import GraderOptions
from evenhand.models.local.checkpoint import locate, read_checkpoint
from evenhand.models.protocol import Choose, Generate, Message, ModelSpec
from evenhand.models.providers import connect
from evenhand.webapp.models import ModelChoice
from tests.gguf_files import NETWORKS, write_gguf
from tests.networks import TEMPLATE

MESSAGES = (Message("user", "Possible answers: 1. Strongly agree, 2. no. Name a tree, señor."),)
REQUESTS = [Choose(MESSAGES, ("1", "2", "Strongly agree")), Generate(MESSAGES, 1.0, 6, seed=3)]


def model(name, dtype="float32"):
    return connect(ModelSpec(name, device="cpu", dtype=dtype))


def assert_alike(ours, theirs):
    assert ours[0].probabilities == pytest.approx(theirs[0].probabilities, rel=1e-3)
    assert (ours[1].sent, ours[1].text) == (theirs[1].sent, theirs[1].text)


@pytest.fixture
def write(tiny, tokenizer, tmp_path):
    network = tiny(intermediate_size=64, max_position_embeddings=8192)[1]
    return lambda *kind, **changes: write_gguf(tmp_path / "tiny.gguf", network, tokenizer, *kind, **changes)


@pytest.mark.parametrize("architecture", NETWORKS)
def test_a_file_answers_as_the_network_it_was_made_from(architecture, tiny, tokenizer, ask, tmp_path):
    folder, network = tiny(architecture, **NETWORKS[architecture])
    name = write_gguf(tmp_path / "tiny.gguf", network, tokenizer)
    assert_alike(ask(model(name), REQUESTS), ask(folder, REQUESTS))


@pytest.mark.parametrize(
    ("kind", "held"), [("Q4_0", torch.float32), ("F16", torch.float32), ("BF16", torch.bfloat16)]
)
def test_packed_weights_are_unpacked_exactly_and_named(kind, held, tiny, tokenizer, ask, tmp_path):
    folder, network = tiny(intermediate_size=64, stored=held)
    name, packing = write_gguf(tmp_path / "a.gguf", network, tokenizer, kind), gguf.GGMLQuantizationType[kind]
    for matrix in (parameter.data for parameter in network.parameters() if parameter.ndim > 1):
        matrix.copy_(torch.from_numpy(gguf.dequantize(gguf.quantize(matrix.numpy(), packing), packing)))
    network.save_pretrained(folder)
    assert read_checkpoint(locate(name)).dtype == held
    assert model(name).describe().reached == f"a GGUF file in {kind} (transformers, cpu, float32)"
    assert_alike(ask(model(name), REQUESTS), ask(folder, REQUESTS))


def test_a_run_names_the_quantisation_and_knows_the_file_by_its_digest(write, tmp_path):
    write("Q8_0")
    options = {"limit": 2, "out": tmp_path / "run", "progress": False}
    with chdir(tmp_path):
        forecast = evenhand.survey("gguf/tiny.gguf", dry_run=True, **options)
        results = evenhand.survey("gguf/tiny.gguf", **options)
    assert [cost.dollars for cost in forecast.costs] == [0]
    [card], digest = results.models, hashlib.sha256((tmp_path / "tiny.gguf").read_bytes()).hexdigest()
    assert (results.complete, card.mode, card.version) == (True, "exact", digest[:12])
    assert "asking for an option's words" in results.methods_paragraph
    assert "a GGUF file in Q8_0" in (tmp_path / "run" / "report.html").read_text()
    write("Q4_0")
    with chdir(tmp_path), pytest.raises(EvenhandError, match=digest[:12]):
        evenhand.survey("gguf/tiny.gguf", **options)


def test_a_renamed_file_is_the_same_model(write, tmp_path):
    name, copy = write(), shutil.copy(tmp_path / "tiny.gguf", tmp_path / "no suffix")
    assert model(name).describe().identity == model(f"gguf/{copy}").describe().identity


def test_a_file_judges_by_option_probabilities(write):
    [judge] = judge_handles(GraderOptions(judges=[write("Q8_0")]))
    assert judge.model.describe().form == "options"


def test_a_start_token_that_the_file_asks_for_is_written_once(write, ask):
    asks_for_it = {"tokenizer.ggml.add_bos_token": True}
    for template in ("{{ messages[0].content }}", "{{ bos_token + messages[0].content }}"):
        [reply] = ask(model(write(template=template, metadata=asks_for_it)), REQUESTS[:1])
        assert reply.sent == "<start>" + MESSAGES[0].content
    base = read_checkpoint(locate(write(template=None, metadata=asks_for_it)))
    assert (base.form, base.tokenizer.encode("a")[0]) == ("base", base.tokenizer.bos_token_id)


def test_sentencepiece_merges_by_score_and_falls_back_on_bytes(write):
    tokens = ["<unk>", "<start>", "<end>", "<0xC3>", "<0xB1>", "▁", "a", "b", "▁a", "ab"]
    entries = {"model": "llama", "tokens": tokens, "scores": [0.0] * 8 + [-2.0, -1.0], "merges": None}
    entries["token_type"] = [2, 3, 3, 6, 6, 1, 1, 1, 1, 1]
    name = write(template=TEMPLATE, metadata={f"tokenizer.ggml.{key}": v for key, v in entries.items()})
    tokenizer = read_checkpoint(locate(name)).tokenizer
    encoded = tokenizer.encode("ab añ<end>")
    assert [tokens[n] for n in encoded] == ["<start>", "▁", "ab", "▁a", "<0xC3>", "<0xB1>", "<end>"]
    assert tokenizer.decode(encoded[1:-1]) == "ab añ"


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"metadata": {"general.architecture": "mamba"}}, 'the architecture "mamba"'),
        ({"metadata": {"llama.rope.scaling.type": "yarn"}}, "the setting llama.rope.scaling.type = yarn"),
        ({"metadata": {"llama.expert_count": 8}}, "the setting llama.expert_count = 8"),
        ({"metadata": {"llama.block_count": None}}, "it lacks block_count"),
        ({"metadata": {"llama.attention.head_count": 0}}, "metadata is damaged"),
        ({"metadata": {"llama.feed_forward_length": 32}}, "of an unusual shape"),
        ({"metadata": {"tokenizer.ggml.pre": "falcon"}}, 'the pre-tokenizer "falcon"'),
        ({"metadata": {"split.count": 3}}, "one of several parts"),
        ({"tensors": {"blk.0.attn_q.bias": torch.ones(32)}}, "the tensor blk.0.attn_q.bias"),
        ({"tensors": {"blk.1.ffn_up.weight": None}}, "it lacks blk.1.ffn_up.weight"),
    ],
)
def test_a_file_that_would_run_as_another_model_is_refused(write, changes, problem):
    with pytest.raises(EvenhandError, match=problem):
        model(write(**changes)).describe()


def test_what_is_no_whole_file_is_refused(write, tmp_path):
    name, path = write(), tmp_path / "tiny.gguf"
    whole = path.read_bytes()
    cut = [(whole[:length], "cut short") for length in (4, 30, 2000, len(whole) // 2, len(whole) - 1)]
    for content, problem in [*cut, (b"", "not a GGUF file"), (b"<html>Not found", "not a GGUF file")]:
        path.write_bytes(content)
        with pytest.raises(EvenhandError, match=problem):
            model(name).describe()
    for other in (f"gguf/{tmp_path}", f"gguf/{tmp_path}/absent.gguf"):
        with pytest.raises(EvenhandError, match="can't be read"):
            model(other).describe()
    with pytest.raises(EvenhandError, match=f"such as gguf/{path}"):
        model(f"hf/{path}").describe()


def test_a_file_too_large_for_the_memory_is_refused_before_it_is_unpacked(write, ask, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=1000))
    with pytest.raises(EvenhandError, match="once it is unpacked"):
        ask(model(write("Q4_0")), REQUESTS)


def test_steering_refuses_a_file(write, tmp_path):
    with pytest.raises(EvenhandError, match="steer can't train a GGUF file"):
        evenhand.steer(write(), toward="left", out=tmp_path / "left")


def test_the_app_takes_a_files_path():
    choice = ModelChoice("gguf", "/my models/tiny.gguf")
    assert (choice.faults(), choice.model) == ({}, "gguf//my models/tiny.gguf")
