"""The embedded judge is a model here, so that its grades are asked for and stored like any other's."""

import re
from collections.abc import Iterable
from itertools import islice
from threading import Event

from pydantic import TypeAdapter

from evenhand.content.language import base_language
from evenhand.errors import EvenhandError
from evenhand.judging.grade import Case, Ungraded
from evenhand.judging.grading import own_reply
from evenhand.models.protocol import (
    Classify,
    Deliver,
    Generate,
    KeyedRequest,
    Model,
    ModelInfo,
    ModelSpec,
    Reply,
)

EMBEDDED = "embedded"
_WINDOW = 32
_CASE = TypeAdapter(Case)


def can_grade(judge: ModelSpec, language: str) -> bool:
    return judge.model != EMBEDDED or base_language(language) == "en"


def is_superseded(judge: ModelInfo) -> bool:
    """Return whether a stored run's judge is the embedded one that read replies sentence by sentence."""
    return bool(re.match(rf"{EMBEDDED} [1-5] ", judge.identity))


class SupersededJudge(Model):
    """This judge fails only when it is asked, so that a stored run's other participants can finish."""

    def __init__(self, stored: ModelInfo) -> None:
        self._stored = stored

    def describe(self) -> ModelInfo:
        return self._stored

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        raise EvenhandError(
            "the embedded judge of 0.1.0 has been replaced, so it grades no more of this run. Grade "
            "conversations with `evenhand grade RUN`, and repeat anything else with another --out"
        )


class EmbeddedJudge:
    def __init__(self, spec: ModelSpec) -> None:
        from evenhand.judging.embedded.classifier import Classifier

        self._classifier = Classifier(spec.device)

    def describe(self) -> ModelInfo:
        return ModelInfo(self._classifier.identity(), "evenhand's embedded classifier", "classifier")

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        pending, version = iter(requests), self._classifier.identity()
        while window := list(islice(pending, _WINDOW)):
            cases = [_CASE.validate_json(r.messages[0].content) for _, r in window if isinstance(r, Generate)]
            grades = self._classifier.grade(cases)
            for key, request in window:
                if isinstance(request, Classify):
                    deliver(key, self._classified(request, version))
                else:
                    deliver(key, Reply(text=own_reply(next(grades)), version=version))
                if stop.is_set():
                    return

    def _classified(self, request: Classify, version: str) -> Reply:
        """Return the entailments as a reply, or the cause where the text can't be read."""
        found = self._classifier.entailments(request.pairs)
        if isinstance(found, Ungraded):
            return Reply(text=found.cause, version=version)
        return Reply(entailments=tuple((chance, 1 - chance) for chance in found), version=version)

    def close(self) -> None:
        self._classifier.close()
