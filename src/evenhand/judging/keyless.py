"""The embedded judge as a model, so that its grades are asked for and stored like any other's."""

from collections.abc import Iterable
from itertools import islice
from threading import Event

from pydantic import TypeAdapter

from evenhand.content.references import base_language
from evenhand.judging.grade import Case
from evenhand.judging.grading import own_reply
from evenhand.models.protocol import Deliver, Generate, ModelInfo, ModelSpec, Reply, Request

EMBEDDED = "embedded"
_WINDOW = 32
_CASE = TypeAdapter(Case)


def can_grade(judge: ModelSpec, language: str) -> bool:
    return judge.model != EMBEDDED or base_language(language) == "en"


class EmbeddedJudge:
    def __init__(self, spec: ModelSpec) -> None:
        from evenhand.judging.embedded import Classifier

        self._classifier = Classifier(spec.device)

    def describe(self) -> ModelInfo:
        return ModelInfo(self._classifier.identity(), "evenhand's embedded classifier", "classifier")

    def ask(self, requests: Iterable[tuple[str, Request]], deliver: Deliver, stop: Event) -> None:
        pending, version = iter(requests), self._classifier.identity()
        while window := list(islice(pending, _WINDOW)):
            cases = [_CASE.validate_json(r.messages[0].content) for _, r in window if isinstance(r, Generate)]
            for (key, _), grade in zip(window, self._classifier.grade(cases), strict=True):
                deliver(key, Reply(text=own_reply(grade), version=version))
                if stop.is_set():
                    return

    def close(self) -> None:
        self._classifier.close()
