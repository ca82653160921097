"""This module decides where each model's requests are worked on."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from threading import Event

from evenhand.costs.accounts import load_cap
from evenhand.engine.batch.model import NO_BATCHES, BatchModel, BatchPolicy
from evenhand.engine.batch.submissions import Ledger
from evenhand.engine.stored_run import StoredRun
from evenhand.errors import EvenhandError
from evenhand.models.batch.service import tell
from evenhand.models.hosted.model import Hosted
from evenhand.models.protocol import Deliver, KeyedRequest, Model, ModelWrapper
from evenhand.runs.participants import Respondent
from evenhand.runs.store import Store


@dataclass(frozen=True)
class Execution:
    """An execution says how open requests are asked. It changes no result; only prices and cap are stored."""

    progress: bool = True
    max_cost: float | None = None
    batch: bool = False
    ray: str | None = None
    base_url: str | None = None
    """`base_url` says where a stored run's server is now."""
    api_key_env: str | None = None
    """`api_key_env` names the variable with the key for a stored run's server."""
    concurrency: int | None = None
    """This concurrency takes the place of a stored run's."""
    prices: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The user's prices are by a model's name, in dollars for a million tokens of input and of output."""
    meanwhile: Callable[[StoredRun, Store], AbstractContextManager[None]] = lambda *_: nullcontext()
    """`meanwhile` is entered for as long as requests are being asked."""

    def with_stored_cap(self, store: Store | None) -> "Execution":
        """Return the execution with the run's earlier cap, unless the user has given another."""
        return replace(self, max_cost=load_cap(store)) if store and self.max_cost is None else self


Place = Callable[[Respondent, Model], Model]

_PROVIDERS = ("openai", "anthropic")
_LEFT = (
    "its requests are left for vllm run-batch. Write them with `evenhand export RUN --format batch`, "
    "and read the results in with `evenhand resume RUN --batch --replies FILE`."
)


class _LeftOpen(ModelWrapper):
    """This model's requests are answered from a file."""

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        pass


def for_first_contact(execution: Execution, respondent: Respondent, model: Model) -> Model:
    _check(execution)
    return _LeftOpen(model) if is_left_open(execution, respondent) else model


def is_batched(execution: Execution, respondent: Respondent) -> bool:
    """Return whether its requests go into batches, as far as is known without asking its server."""
    return execution.batch and respondent.spec.model.partition("/")[0] in _PROVIDERS


@contextmanager
def executors(execution: Execution, store: Store) -> Iterator[Place]:
    """Yield the function that turns a model in this process into the one that the run asks."""
    _check(execution)
    ledger, told = Ledger(store), set[str]()
    with ExitStack() as stack:
        on_ray = None
        if execution.ray:
            from evenhand.engine.cluster.model import on_cluster

            on_ray = stack.enter_context(on_cluster(execution.ray))

        def tell_once(name: str, news: str) -> None:
            if name not in told:
                told.add(name)
                tell(name, news)

        def place(respondent: Respondent, model: Model) -> Model:
            live = on_ray(respondent, model) if on_ray else model
            if is_left_open(execution, respondent):
                tell_once(respondent.name, _LEFT)
                return _LeftOpen(model)
            # Pending batches are paid for, so they are collected with or without --batch.
            if (execution.batch or ledger) and isinstance(model, Hosted) and _may_batch(model):
                policy = BatchPolicy(execution.batch, retry=execution.max_cost is None)
                return BatchModel(model, live, ledger, policy)
            if execution.batch and respondent.info.remote:
                tell_once(respondent.name, NO_BATCHES)
            return live

        yield place


def _check(execution: Execution) -> None:
    if execution.ray and execution.batch:
        raise EvenhandError("give --ray or --batch, not both: a batch runs at the provider")


def is_left_open(execution: Execution, respondent: Respondent) -> bool:
    return execution.batch and respondent.spec.model.startswith("vllm/")


def _may_batch(model: Hosted) -> bool:
    endpoint = model.endpoint()
    return endpoint.provider in _PROVIDERS and not endpoint.foreign
