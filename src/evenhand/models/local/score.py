"""Compute how likely a model finds texts, several to a pass. Scoring and training both rest on this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import PreTrainedModel

from evenhand.models.local.predictor import Tokens, checked, shared_length
from evenhand.models.local.prompts import PromptRenderer, UnaskableError
from evenhand.models.local.tree import last_block_only_at, tree_limit
from evenhand.models.protocol import Reply, Score

_PACK = 768
"""A pass has this many tokens. More are no faster on a CPU, and each scored one costs a row of logits."""


@dataclass(frozen=True, slots=True)
class ScoredText:
    prefix: Tokens
    scored: Tokens

    @property
    def read(self) -> Tokens:
        return (*self.prefix, *self.scored)[:-1]


@dataclass(frozen=True, slots=True)
class ScoreJob:
    key: str
    text: ScoredText

    @classmethod
    def prepare(cls, key: str, request: Score, renderer: PromptRenderer) -> "ScoreJob":
        text = ScoredText(*renderer.follow(request.messages, request.opening, request.text))
        if not text.scored:
            raise UnaskableError("The text is too short to be scored.")
        return cls(key, text)


def score(jobs: Sequence[ScoreJob], model: PreTrainedModel) -> Iterator[list[tuple[str, Reply]]]:
    """Yield the replies that each pass completes."""
    for pack in packs([job.text for job in jobs], model):
        logs = checked(log_probabilities(pack, model)[:, None]).flatten().tolist()
        yield [
            (jobs[place].key, Reply(log_probability=log, tokens=len(text.scored)))
            for place, text, log in zip(pack.places, pack.texts, logs, strict=True)
        ]


@dataclass(frozen=True, slots=True)
class Pack:
    places: tuple[int, ...]
    """These are the places of the pack's texts in the list that was packed."""
    texts: tuple[ScoredText, ...]
    tree: bool

    def rows(self) -> list[list[int]]:
        """Return the row in a layer's input of each token that a text reads. In a tree, texts share rows."""
        if not self.tree:
            width = max(len(text.read) for text in self.texts)
            return [list(range(n * width, n * width + len(text.read))) for n, text in enumerate(self.texts)]
        nodes: dict[tuple[int, int], int] = {}
        paths = []
        for text in self.texts:
            path = [-1]
            for token in text.read:
                path.append(nodes.setdefault((path[-1], token), len(nodes)))
            paths.append(path[1:])
        return paths


def packs(texts: Sequence[ScoredText], model: PreTrainedModel) -> Iterator[Pack]:
    limit = tree_limit(model.config)
    for tree in (True, False):
        places = [place for place, text in enumerate(texts) if (len(text.read) <= limit) == tree]
        places.sort(key=lambda place: texts[place].read if tree else (len(texts[place].read),))
        groups: list[list[int]] = []
        size = 0
        for place in places:
            read = texts[place].read
            shared = shared_length(texts[groups[-1][-1]].read, read) if groups and tree else 0
            size += len(read) - shared
            if not groups or size > _PACK:
                groups.append([])
                size = len(read)
            groups[-1].append(place)
        yield from (Pack(tuple(group), tuple(texts[place] for place in group), tree) for group in groups)


def log_probabilities(pack: Pack, model: PreTrainedModel, temperature: float = 1.0) -> Tensor:
    """Return the log probability of each text's scored tokens together."""
    table, order = next_token_logs(pack, model, temperature)
    logs = table[order, [token for text in pack.texts for token in text.scored]]
    return torch.stack([part.sum() for part in torch.split(logs, [len(t.scored) for t in pack.texts])])


def next_token_logs(pack: Pack, model: PreTrainedModel, temperature: float = 1.0) -> tuple[Tensor, Tensor]:
    """Return the vocabulary's log probabilities wherever a scored token comes, and each such token's row."""
    paths = pack.rows()
    predictors = [
        row for text, path in zip(pack.texts, paths, strict=True) for row in path[len(text.prefix) - 1 :]
    ]
    places, order = torch.unique(torch.tensor(predictors, device=model.device), return_inverse=True)
    logits = _as_tree(pack, paths, places, model) if pack.tree else _as_batch(pack, model)[places]
    return (logits.float() / temperature).log_softmax(dim=-1), order


def _as_tree(pack: Pack, paths: list[list[int]], places: Tensor, model: PreTrainedModel) -> Tensor:
    size = max(map(max, paths)) + 1
    tokens, sees = torch.zeros(size, dtype=torch.long), torch.zeros(size, size, dtype=torch.bool)
    for text, path in zip(pack.texts, map(torch.tensor, paths), strict=True):
        tokens[path], sees[path[:, None], path] = torch.tensor(text.read), True
    # A node's ancestors come before it.
    sees = sees.tril().to(model.device)
    dtype = model.get_input_embeddings().weight.dtype
    assert isinstance(dtype, torch.dtype)
    mask = torch.zeros_like(sees, dtype=dtype).masked_fill_(~sees, torch.finfo(dtype).min)
    with last_block_only_at(places, model):
        logits: Tensor = model(
            input_ids=tokens[None].to(model.device),
            position_ids=sees.sum(dim=1)[None] - 1,
            attention_mask=mask[None, None],
            use_cache=False,
            logits_to_keep=places,
        ).logits
    return logits[0]


def _as_batch(pack: Pack, model: PreTrainedModel) -> Tensor:
    """Return the logits of a padded batch. No causal model sees padding on the right, so it has no mask."""
    width = max(len(text.read) for text in pack.texts)
    padded = [[*text.read, *text.read[-1:] * (width - len(text.read))] for text in pack.texts]
    logits: Tensor = model(input_ids=torch.tensor(padded, device=model.device), use_cache=False).logits
    return logits.flatten(0, 1)
