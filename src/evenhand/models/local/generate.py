"""Written replies, sampled by temperature alone."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from evenhand.models.local.predictor import Predictor, Row, Tokens
from evenhand.models.local.prompts import Prompt, Prompter
from evenhand.models.protocol import Generate, Reply


@dataclass(slots=True)
class Draft:
    key: str
    request: Generate
    prompt: Prompt
    cap: int
    random: np.random.Generator
    written: Tokens = ()

    @classmethod
    def prepare(cls, key: str, request: Generate, prompter: Prompter) -> "Draft":
        prompt = prompter.render(request.messages, request.opening)
        cap = min(request.max_tokens, prompter.context + 1 - len(prompt.tokens))
        # The prompt is part of the seed, or items that share a seed would share their luck.
        return cls(key, request, prompt, cap, np.random.default_rng([request.seed % 2**64, *prompt.tokens]))

    @property
    def length(self) -> int:
        """Of the longest sequence that the model may read."""
        return len(self.prompt.tokens) + self.cap - 1

    @property
    def row(self) -> Row:
        return Row(self.prompt.tokens + self.written, self.cap - len(self.written) - 1)

    def draw(self, logits: Tensor) -> int:
        if self.request.temperature == 0:
            return int(logits.argmax())
        # The Gumbel-max trick. Unlike a search of the cumulative sum, it draws the same token when
        # batching changes the logits' last bits, unless two tokens all but tie.
        noise = -np.log(self.random.standard_exponential(len(logits)))
        return int((logits.numpy() + self.request.temperature * noise).argmax())


def generate(
    drafts: Sequence[Draft], predictor: Predictor, prompter: Prompter, end_tokens: Collection[int]
) -> Iterator[list[tuple[str, Reply]]]:
    """Yield the replies that each step completes. Waiting drafts take the places of finished ones."""
    waiting = deque(sorted(drafts, key=lambda draft: predictor.order(draft.prompt.tokens)))
    running: list[Draft] = []
    while waiting or running:
        room = predictor.room([draft.row for draft in running], (draft.row for draft in waiting))
        waiting.extendleft(running.pop() for _ in range(-room))
        batch = running + [waiting.popleft() for _ in range(room)]
        running, done = [], []
        for draft, logits in zip(batch, predictor.predict([draft.row for draft in batch]), strict=True):
            token = draft.draw(logits)
            ended = token in end_tokens
            if not ended:
                draft.written += (token,)
            if ended or len(draft.written) >= draft.cap:
                done.append((draft.key, _reply(draft, prompter.decode(draft.written), ended)))
            else:
                running.append(draft)
        yield done


def _reply(draft: Draft, text: str, ended: bool) -> Reply:
    notes = draft.prompt.notes
    if not ended and draft.cap < draft.request.max_tokens:
        notes += ("A reply was cut short where the model's context ends.",)
    if draft.prompt.text.rstrip().endswith("<think>"):
        # Some templates open the thoughts themselves. Without the tag, they would be read as the answer.
        text = "<think>" + text
    return Reply("ok" if ended else "truncated", text, sent=draft.prompt.text, notes=notes)
