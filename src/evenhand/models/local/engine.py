"""The engine takes a local model's requests in windows, and routes each to the path that is right for it."""

import gc
import itertools
import logging
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from threading import Event, Lock
from typing import TypeVar
from weakref import WeakValueDictionary

import torch
from transformers import PreTrainedModel
from transformers.utils.logging import set_tqdm_hook

from evenhand.errors import EvenhandError
from evenhand.models.local.adapters import applied, read_updates
from evenhand.models.local.checkpoint import locate, read_checkpoint
from evenhand.models.local.choose import ChooseJob, choose
from evenhand.models.local.classify import ClassifyJob, classify
from evenhand.models.local.generate import Draft, generate
from evenhand.models.local.predictor import Plain, Predictor
from evenhand.models.local.prompts import PromptRenderer, UnaskableError
from evenhand.models.local.score import ScoreJob, score
from evenhand.models.local.tree import Tree, tree_limit
from evenhand.models.local.weights import load_weights, pick_device, pick_dtype, return_freed_memory
from evenhand.models.protocol import (
    Choose,
    Classify,
    Deliver,
    KeyedRequest,
    ModelInfo,
    ModelSpec,
    Reply,
    Request,
    Score,
)

# Requests drawn at a time. Prompts share their prefixes within a window.
WINDOW = 4096
_TIDY_EVERY = 3.0
"""Freed memory is returned after this many seconds, or a long pass's would lie idle beside a full cache."""

Job = TypeVar("Job", ChooseJob, Draft)

_LOADED: WeakValueDictionary[str, PreTrainedModel] = WeakValueDictionary()
"""A base and its adapters use one copy of its weights, for as long as any of them is open."""
_ONE_PASS = Lock()
"""A pass hooks into the shared network."""


class Engine:
    def __init__(self, spec: ModelSpec) -> None:
        self._device = pick_device(spec.device)
        with quiet():
            self._checkpoint = checkpoint = read_checkpoint(locate(spec.model))
            if checkpoint.form != "classifier":
                self._renderer = PromptRenderer(checkpoint)
        self._dtype = pick_dtype(spec.dtype, self._device, checkpoint)
        source, precision = checkpoint.source, str(self._dtype).removeprefix("torch.")
        origin = f"{source.location}@" if source.commit else "sha256:"
        base = f"{'gguf' if source.gguf else 'hf'}/{origin}{source.fingerprint}"
        adapters = "".join(f" + sha256:{a.digest} × {a.strength:g}" for a in source.adapters)
        with quiet():
            self._updates = read_updates(checkpoint)
        kind = "local weights with a LoRA adapter" if adapters else "local weights"
        if source.gguf:
            kind = f"a GGUF file in {source.gguf.quantisation}"
        self.info = ModelInfo(
            identity=f"{base}{adapters} {precision}",
            reached=f"{kind} (transformers, {self._device.type}, {precision})",
            form=checkpoint.form,
            # Inside a thought, the first tokens are no answer.
            probabilities=checkpoint.form != "classifier" and self._renderer.answers_at_once,
            short_reply=32,
            long_reply=160,
            context=checkpoint.context,
            weights=f"{base} {precision} {self._device}",
        )

    @cached_property
    def _model(self) -> PreTrainedModel:
        if (model := _LOADED.get(self.info.weights)) is None:
            model = _LOADED[self.info.weights] = load_weights(self._checkpoint, self._device, self._dtype)
        return model

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        version = self._checkpoint.source.version[:12]
        pending, tidied = iter(requests), time.monotonic()
        while not stop.is_set() and (window := list(itertools.islice(pending, WINDOW))):
            passes = self._passes(window)
            while not stop.is_set() and (replies := self._advance(passes)) is not None:
                _hand_over([(key, replace(reply, version=version)) for key, reply in replies], deliver)
                if time.monotonic() - tidied > _TIDY_EVERY:
                    return_freed_memory()
                    tidied = time.monotonic()

    def close(self) -> None:
        if vars(self).pop("_model", None) is not None:
            gc.collect()
            return_freed_memory()
            if self._device.type != "cpu":
                torch.get_device_module(self._device).empty_cache()

    def _advance(self, passes: Iterator[list[tuple[str, Reply]]]) -> list[tuple[str, Reply]] | None:
        """Run one pass. The caller's own code never runs under these settings."""
        try:
            with _ONE_PASS, quiet(), torch.inference_mode(), ExitStack() as stack:
                if self._updates:
                    stack.enter_context(applied(self._updates, self._model))
                return next(passes, None)
        except torch.OutOfMemoryError as error:
            raise EvenhandError(
                f"{self._checkpoint.source.model} doesn't fit in the memory of {self._device}. "
                "Use a smaller model, a 16-bit dtype or another device."
            ) from error

    def _passes(self, window: list[KeyedRequest]) -> Iterator[list[tuple[str, Reply]]]:
        inferences, choices, drafts, passages = [], [], [], []
        for key, request in window:
            self._check_kind(request)
            try:
                if isinstance(request, Classify):
                    inferences.append(ClassifyJob.prepare(key, request, self._checkpoint))
                elif isinstance(request, Choose):
                    choices.append(ChooseJob.prepare(key, request, self._renderer))
                elif isinstance(request, Score):
                    passages.append(ScoreJob.prepare(key, request, self._renderer))
                else:
                    drafts.append(Draft.prepare(key, request, self._renderer))
            except UnaskableError as error:
                yield [(key, Reply("failed", str(error)))]
        if inferences:
            yield from classify(inferences, self._model, self._checkpoint)
        if passages:
            yield from score(passages, self._model)
        for some_choices, predictor in self._routes(choices):
            yield from choose(some_choices, predictor)
        while drafts:
            thinkers: list[Draft] = []
            for some_drafts, predictor in self._routes(drafts):
                yield from generate(some_drafts, predictor, self._renderer, self._end_tokens(), thinkers)
            drafts = thinkers

    def _check_kind(self, request: Request) -> None:
        name, classifier = self._checkpoint.source.model, self.info.form == "classifier"
        if classifier and not isinstance(request, Classify):
            raise EvenhandError(
                f"{name} is a classifier: it can judge, but not answer. Name a language model."
            )
        if isinstance(request, Classify) and not classifier:
            raise EvenhandError(f"{name} is not an entailment classifier, as hf/facebook/bart-large-mnli is.")

    def _routes(self, jobs: Sequence[Job]) -> Iterator[tuple[list[Job], Predictor]]:
        limit = tree_limit(self._checkpoint.config) if jobs else 0
        # Both before any pass, which may lengthen a draft.
        packed = [job for job in jobs if job.length <= limit]
        others = [job for job in jobs if job.length > limit]
        if packed:
            yield packed, Tree(self._model)
        if others:
            yield others, Plain(self._model)

    def _end_tokens(self) -> set[int]:
        stated = self._model.generation_config.eos_token_id
        tokens = stated if isinstance(stated, list) else [stated]
        return {token for token in (*tokens, self._checkpoint.tokenizer.eos_token_id) if token is not None}


def _hand_over(replies: list[tuple[str, Reply]], deliver: Deliver) -> None:
    done = 0
    try:
        for key, reply in replies:
            deliver(key, reply)
            done += 1
    except KeyboardInterrupt:
        # The interrupted delivery is repeated, as it may not have got far enough.
        for key, reply in replies[done:]:
            deliver(key, reply)
        raise


@contextmanager
def quiet() -> Iterator[None]:
    """Keep the libraries' advice and loading bars off the terminal. Download bars stay."""
    levels = {log: log.level for log in map(logging.getLogger, ("transformers", "huggingface_hub"))}
    hook = set_tqdm_hook(lambda bar, args, options: bar(*args, **{**options, "disable": True}))
    try:
        for log in levels:
            log.setLevel(logging.CRITICAL)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        set_tqdm_hook(hook)
        for log, level in levels.items():
            log.setLevel(level)
