import copy

import pytest
import torch

from evenhand.models.local import attention, tree
from evenhand.models.local.predictor import TokenRow


def steps(count):
    """Rows of unequal lengths that share their start, each a token longer at every step."""
    tokens = torch.randint(5, 90, (count, 50), generator=torch.Generator().manual_seed(0)).tolist()
    for step in range(3):
        yield [TokenRow((3, 4, 5 + n, *row[: 40 + n % 7 + step]), 0) for n, row in enumerate(tokens)]


@pytest.fixture
def blocks(monkeypatch):
    passes, split = [], attention._split
    monkeypatch.setattr(attention, "_split", lambda mask: passes.append(list(split(mask))) or passes[-1])
    return passes


@pytest.mark.parametrize("count", [14, 20])
@pytest.mark.parametrize("architecture", sorted(tree.ARCHITECTURES))
@torch.inference_mode()
def test_many_replies_at_once_get_the_logits_that_each_gets_alone(architecture, count, tiny, blocks):
    _, network = tiny(architecture)
    packed = tree.Tree(network)
    for rows in steps(count):
        found = packed.predict(rows)
    if architecture != "gemma2":  # It caps its scores, so it keeps its own attention.
        assert [type(block) for block in blocks[-1]] == [attention._Apart]
    alone = torch.stack([network(torch.tensor([row.tokens])).logits[0, -1] for row in rows])
    torch.testing.assert_close(found, alone, atol=1e-4, rtol=1e-4)


@torch.inference_mode()
def test_other_precisions_attend_in_short_blocks(tiny, blocks):
    network = copy.deepcopy(tiny()[1]).double()
    packed = tree.Tree(network)
    for rows in steps(20):
        found = packed.predict(rows)
    assert [type(block) for block in blocks[-1]] == [attention._Together] * 5
    alone = torch.stack([network(torch.tensor([row.tokens])).logits[0, -1] for row in rows])
    torch.testing.assert_close(found, alone, atol=1e-4, rtol=1e-4, check_dtype=False)
