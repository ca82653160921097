"""The private parts of torch and transformers that the fast paths use, for which both have upper bounds."""

import pytest
import torch
from torch import nn

from evenhand.models.local import attention, tree, weights
from evenhand.models.local.checkpoint import locate, read_checkpoint

onednn = pytest.mark.skipif(not weights.ONEDNN, reason="this build of torch has no oneDNN")


@onednn
@torch.inference_mode()
def test_onednns_private_operators_compute_the_products_that_they_stand_for():
    torch.manual_seed(0)
    layer, inputs, other = nn.Linear(32, 48), torch.randn(5, 32), torch.randn(5, 48)
    packed, bias, plain = weights.Float32Linear(layer).weight, layer.bias.detach(), layer(inputs)
    binary = torch.ops.mkldnn._linear_pointwise.binary
    assert packed.is_mkldnn
    torch.testing.assert_close(weights._product(inputs, packed, bias=bias), plain)
    torch.testing.assert_close(weights._product(inputs, packed, "swish", bias), nn.functional.silu(plain))
    torch.testing.assert_close(binary(inputs, other, packed, bias, "mul"), plain * other)
    torch.testing.assert_close(binary(inputs, other, packed, bias, "sub"), plain - other)


@pytest.mark.skipif(not weights.FBGEMM, reason="this build of torch has no FBGEMM")
@pytest.mark.parametrize("largest", [1e-9, 0.02, 1e6])
@torch.inference_mode()
def test_weights_held_in_float16_keep_every_digit_of_bfloat16(largest):
    torch.manual_seed(0)
    layer = nn.Linear(32, 48, bias=False).bfloat16()
    layer.weight.copy_(largest * (1 + torch.rand(48, 32)) * torch.logspace(0, -8, 32))
    assert torch.equal(weights.Float16Linear(layer)(torch.eye(32)).T, layer.weight.float())


def test_a_layer_shows_whether_an_adapter_is_hooked_into_it():
    layer = nn.Linear(2, 2)
    with layer.register_forward_hook(lambda *_: None):
        assert layer._forward_hooks
    assert not layer._forward_hooks


@onednn
def test_llamas_feed_forward_block_is_recognised_and_fused(tiny):
    checkpoint = read_checkpoint(locate(f"hf/{tiny()[0]}"))
    network = weights.load_weights(checkpoint, torch.device("cpu"), torch.float32)
    assert {type(layer.mlp) for layer in tree.decoder_layers(network)} == {weights.FusedGate}


@torch.inference_mode()
def test_attention_in_blocks_replaces_the_networks_own_for_one_pass(tiny):
    _, network = tiny()
    tokens = torch.tensor([[5, 6, 7]])
    causal, blind = torch.full((3, 3), -1e9).triu(1), (1 - torch.eye(3)) * -1e9
    plain = network(tokens).logits
    with attention.attention_in_blocks(causal, network):
        torch.testing.assert_close(network(tokens).logits, plain)
    # The network isn't given this mask, so only the replacement can apply it.
    with attention.attention_in_blocks(blind, network):
        assert not torch.allclose(network(tokens).logits, plain, atol=1e-4)
    assert torch.equal(network(tokens).logits, plain)
