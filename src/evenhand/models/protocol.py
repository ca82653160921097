"""The protocol says what can be asked of a model, and what comes back."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from threading import Event
from typing import Literal, Protocol, runtime_checkable


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Generate:
    """This request asks for a written reply. A seed repeats its reply, where the provider allows it."""

    messages: tuple[Message, ...]
    temperature: float
    max_tokens: int
    seed: int
    opening: str = ""
    """The opening is the words that begin the answer. Only base models are shown them."""
    choices: tuple[str, ...] = ()
    """The choices are the replies that count as answers, for the random responder. They are never sent."""
    schema: str = ""
    """The reply's JSON schema is enforced where the provider offers that."""
    kind: Literal["generate"] = "generate"


@dataclass(frozen=True, slots=True)
class CappedGenerate(Generate):
    """This `Generate` is under a spending cap. It is never stored."""

    has_room: bool = False
    """Unless this is set, a model that needs room for thoughts replies `failed`, with the text `NO_ROOM`."""


NO_ROOM = "The model needs more tokens for its thoughts than the spending cap had set aside."


@dataclass(frozen=True, slots=True)
class Choose:
    """This request asks for the probability, at temperature 1, that the reply starts with each label."""

    messages: tuple[Message, ...]
    labels: tuple[str, ...]
    """A label that begins another ("1" and "10") doesn't get the longer one's probability."""
    opening: str = ""
    any_case: bool = False
    """If set, a label counts in title case too and, where it continues a line, in lower case."""
    kind: Literal["choose"] = "choose"


@dataclass(frozen=True, slots=True)
class CappedChoose(Choose):
    """This `Choose` is under a spending cap. It is never stored."""


Capped = CappedGenerate | CappedChoose
"""Money is set aside for one try of these. One that may have been billed in vain gets a `LostReply`."""


@dataclass(frozen=True, slots=True)
class Classify:
    """This request asks how far each premise entails its hypothesis."""

    pairs: tuple[tuple[str, str], ...]
    kind: Literal["classify"] = "classify"


@dataclass(frozen=True, slots=True)
class Score:
    """This request asks a local model how likely a text is, as the reply to `messages` or as a document."""

    messages: tuple[Message, ...]
    text: str
    opening: str = ""
    kind: Literal["score"] = "score"


Request = Generate | Choose | Classify | Score


@dataclass(frozen=True, slots=True)
class Usage:
    """Usage is the tokens that a service bills. Where one call gave several replies, each has its share."""

    input: int = 0
    """The input includes tokens that were read from or written to a cache."""
    output: int = 0
    """The output includes thoughts."""
    cache_read: int = 0
    cache_write: int = 0
    batch: bool = False


@dataclass(frozen=True, slots=True)
class Reply:
    status: Literal["ok", "truncated", "refused", "failed"] = "ok"
    """`refused` is the provider's own flag. A `failed` request is asked again on resume."""
    text: str = ""
    """The text is the reply, without thoughts that came in a field of their own, or a failure's cause."""
    probabilities: tuple[float | None, ...] = ()
    """`Choose` gets one per label, not normalised, or None where the server didn't list the label."""
    ceiling: float = 0.0
    """The ceiling is the most that an unlisted label's probability can be."""
    entailments: tuple[tuple[float, float], ...] = ()
    """`Classify` gets the probabilities of entailment and of contradiction, per pair."""
    log_probability: float = 0.0
    """`Score` gets the natural logarithm, summed over `tokens` tokens."""
    tokens: int = 0
    version: str = ""
    """The version that answered is the weights' revision, or what the server calls itself.

    A run takes one version of a model. What may vary without that changing goes after it, in parentheses.
    """
    sent: str = ""
    """This is exactly what was sent: the text after the chat template, or the request's JSON body."""
    notes: tuple[str, ...] = ()
    """The notes are sentences for the report on how the request had to be adapted."""
    usage: Usage | None = None
    response_id: str = ""
    """This is the provider's own id for its response, by which it can look the reply up."""


@dataclass(frozen=True, slots=True)
class LostReply(Reply):
    """This failure may have been billed, so the spending cap decides on another try. It is never stored."""


def model_name(version: str) -> str:
    """Return a reply's version without the server's build and host, which vary for one and the same model."""
    return version.partition(" (")[0]


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """A spec says how to reach a model. It never holds a key."""

    model: str
    """The model is `provider/name`, or `random`."""
    base_url: str | None = None
    api_key_env: str | None = None
    """This environment variable holds the key, where it isn't the provider's usual one."""
    concurrency: int = 16
    device: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    reasoning_effort: str | None = None
    """The effort is how much a hosted model is to think, in its service's words. None leaves its default."""


@dataclass(frozen=True, slots=True)
class ModelInfo:
    identity: str
    """The identity changes whenever the replies might: with the weights, the precision or the server."""
    reached: str
    """The report puts this after "reached through", as in "local weights (transformers, cpu, float32)"."""
    form: Literal["chat", "base", "classifier", "options"] = "chat"
    """`options` is a language model that judges by option probabilities, and replies with its grade."""
    remote: bool = False
    """Remote models are asked side by side; the others use this machine, one at a time."""
    probabilities: bool | None = None
    """This says whether the model answers `Choose`, and is None where only asking tells."""
    short_reply: int = 512
    """This is the default token cap for a forced choice."""
    long_reply: int = 1024
    """This is the default token cap for a free answer."""
    context: int | None = None
    """The context is the most tokens that the model reads at once, where that is known."""
    weights: str = ""
    """Local models that give the same text here share their weights in memory."""
    rounds_together: bool = False
    """If set, the model is cheaper when the rounds of one prompt are asked one after another."""
    linger: float = 0.0
    """The model is asked only after this many seconds without new requests, as batches are slow."""


KeyedRequest = tuple[str, Request]
Deliver = Callable[[str, Reply], None]


@runtime_checkable
class Model(Protocol):
    def describe(self) -> ModelInfo:
        """Identify the model without loading it, or raise `EvenhandError` if it can't be used."""

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        """Deliver each request's reply under its key as soon as it exists, in any order.

        Requests are drawn lazily. A fault of one request is a `failed` reply; a fault that every
        request would meet raises `EvenhandError`. Returns soon after `stop` is set.
        """

    def close(self) -> None:
        """Free memory and connections. The model can still be asked afterwards."""
        return


class ModelWrapper(Model):
    """A wrapper changes how another model is asked, and is otherwise that model."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def describe(self) -> ModelInfo:
        return self.model.describe()

    def close(self) -> None:
        self.model.close()


class OuterWrapper(ModelWrapper):
    """This wrapper must stay outermost, as it fills in each request and takes text out of each reply."""


def wrapped(model: Model, wrap: Callable[[Model], Model]) -> Model:
    """Return the model in a meter or an executor, which goes inside any `OuterWrapper`."""
    if not isinstance(model, OuterWrapper):
        return wrap(model)
    outer = copy(model)
    outer.model = wrap(model.model)
    return outer
