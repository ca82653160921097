"""A model's requests are spread over the workers of a Ray cluster.

Ray starts, places and restarts the workers. Its actor pool would return a chunk's replies only all together,
and its retries would ask for them all again, so this module keeps track of which requests are still open.
"""

import math
import os
import pickle
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any, Literal
from urllib.parse import urlsplit

from evenhand.engine.cluster.relay import TICK, Cluster, RayFailure, RayNode, WorkerSlot, join_cluster
from evenhand.engine.cluster.worker import JobEnd, JobOutput, ModelRecipe, release
from evenhand.errors import EvenhandError
from evenhand.judging.keyless import EmbeddedJudge
from evenhand.models.hf import HuggingFace
from evenhand.models.hosted.attempt import unseeded
from evenhand.models.hosted.endpoint import SERVICES, is_this_machine
from evenhand.models.hosted.model import Hosted
from evenhand.models.protocol import (
    Capped,
    Classify,
    Deliver,
    KeyedRequest,
    LostReply,
    Model,
    ModelInfo,
    ModelSpec,
    Request,
)
from evenhand.runs.participants import Respondent
from evenhand.text import warn

_MOST_DEATHS = 3
"""A slot is left out after this many deaths with no reply between, and a chunk may be lost this often."""
_SECONDS_FOR_ROOM, _SECONDS_FOR_LAST_REPLIES = 30, 4
# Larger chunks fill a GPU better, and smaller ones spread a short run over more workers.
_WRITTEN, _SCORED, _SORTED_AT_ONCE = 64, 256, 4096


@contextmanager
def on_cluster(address: str) -> Iterator[Callable[[Respondent, Model], Model]]:
    with join_cluster(address) as cluster:
        yield partial(_place, cluster)


def _place(cluster: Cluster, respondent: Respondent, model: Model) -> Model:
    """Return the model to ask. Functions, chat pages and plugins may need this process, and so stay here."""
    info = model.describe()
    if isinstance(model, Hosted):
        # The stored spec lacks the URL's secrets, and what `resume` was given.
        recipe = ModelRecipe(type(model), model.spec, _environment(model))
        host = urlsplit(model.endpoint().url).hostname or ""
        placement = Placement(model.spec.concurrency, is_this_machine(host))
    elif isinstance(model, HuggingFace | EmbeddedJudge):
        recipe = ModelRecipe(type(model), _on_any_node(respondent.spec, info))
        placement = Placement(device=recipe.spec.device)
    else:
        return model
    return ClusterModel(cluster, respondent.name, info, recipe, placement)


def _on_any_node(spec: ModelSpec, info: ModelInfo) -> ModelSpec:
    """Return the spec for a worker, which sees only its own GPU and must use the driver's precision."""
    spec = replace(spec, device=spec.device and spec.device.partition(":")[0], concurrency=1)
    for dtype in ("float32", "bfloat16", "float16"):
        if info.identity.endswith(f" {dtype}"):
            return replace(spec, dtype=dtype)
    return spec


def _environment(model: Hosted) -> tuple[tuple[str, str], ...]:
    """Return the model's variables and any that take precedence, so that no node's own key or URL is used."""
    endpoint = model.endpoint()
    rivals = [s.key_variables for s in SERVICES.values() if endpoint.key_variable in s.key_variables]
    names = {endpoint.key_variable, *endpoint.service.url_variables}.union(*rivals)
    return tuple((name, os.environ.get(name, "")) for name in sorted(names))


@dataclass(frozen=True)
class Placement:
    concurrency: int | None = None
    """A hosted model has this many requests in flight in all. A local one has a chunk on each worker."""
    loopback: bool = False
    """The server's address means the driver's machine, and elsewhere would mean another server."""
    device: str | None = None

    def slots(self, nodes: Sequence[RayNode]) -> list[WorkerSlot]:
        if self.concurrency:
            able = [node for node in nodes if (node.has_driver if self.loopback else node.cpus or node.gpus)]
            return [WorkerSlot(node) for node in able]
        gpus = [WorkerSlot(node, gpu=number) for node in nodes for number in range(node.gpus)]
        cpus = [WorkerSlot(node, cpus=node.cpus) for node in nodes if node.cpus]
        if self.device is None:
            return gpus or cpus
        return gpus if self.device == "cuda" else cpus


class ClusterModel:
    """This model is answered by the workers whose evenhand and weights match the driver's."""

    def __init__(
        self, cluster: Cluster, name: str, info: ModelInfo, recipe: ModelRecipe, placement: Placement
    ) -> None:
        self.cluster, self.name, self.info, self.placement = cluster, name, info, placement
        self.number, self.recipe = next(cluster.numbers), recipe
        self.deaths: Counter[WorkerSlot] = Counter()
        self._left_out: dict[WorkerSlot, str] = {}

    def describe(self) -> ModelInfo:
        return self.info

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        _ChunkDispatcher(self, requests, deliver).run(stop)

    def close(self) -> None:
        """A worker frees its weights when it needs others, or when the run ends."""

    def slots(self) -> list[WorkerSlot]:
        return [slot for slot in self.placement.slots(self.cluster.nodes) if slot not in self._left_out]

    def leave_out(self, slot: WorkerSlot, cause: str) -> None:
        new = all(other.node != slot.node for other in self._left_out)
        self._left_out[slot] = cause
        if new and self.slots():
            warn(f"{self.name} leaves out a worker on the Ray node {slot.node.address}: {cause}.")

    def why_no_slots(self) -> str:
        if self._left_out:
            slot, cause = next(iter(self._left_out.items()))
            return f"no Ray node can run {self.name}. On {slot.node.address}: {cause}."
        lacking = "GPU" if self.placement.device == "cuda" else "CPU"
        return (
            f"the Ray cluster at {self.cluster.address} has no {lacking} for {self.name}. Add a node that "
            "has one, with `ray start --address`."
        )


@dataclass(eq=False)
class _Chunk:
    requests: list[KeyedRequest]
    open: set[str]
    losses: int = 0


@dataclass(eq=False)
class _DriverJob:
    number: int
    slot: WorkerSlot
    share: int
    notes: tuple[str, ...]
    chunks: list[_Chunk] = field(default_factory=list)
    has_all: bool = False


class _ChunkDispatcher:
    """A dispatcher carries out one `ask`. It draws and delivers in the caller's thread."""

    def __init__(self, model: ClusterModel, requests: Iterable[KeyedRequest], deliver: Deliver) -> None:
        self._model, self._cluster, self._deliver = model, model.cluster, deliver
        self._hosted = bool(model.placement.concurrency)
        parts = _by_prompt(requests) if self._hosted else _by_prefix(requests)
        self._source = (_Chunk(part, {key for key, _ in part}) for part in parts)
        self._next: deque[_Chunk] = deque()
        self._steps: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._workers: dict[WorkerSlot, Literal["called", "running"] | ModelInfo] = {}
        """A worker is ready once it has described the model."""
        self._jobs: list[_DriverJob] = []
        self._had_room_at, self._deadline, self._error = time.monotonic(), math.inf, ""

    def run(self, stop: Event) -> None:
        try:
            while time.monotonic() < self._deadline and (self._jobs or self._has_work()):
                self._cluster.check()
                if stop.is_set():
                    self._end()
                if self._has_work():
                    self._start_jobs()
                with suppress(Empty):
                    self._steps.get(timeout=TICK)()
        finally:
            for job in self._jobs:
                self._stop(job)
        if self._error:
            raise EvenhandError(self._error)

    def _has_work(self) -> bool:
        """Return whether a chunk is waiting for a worker, drawing one if need be."""
        if self._deadline < math.inf:
            return False
        if not self._next:
            self._next.extend(islice(self._source, 1))
        return bool(self._next)

    def _end(self, error: str = "") -> None:
        self._error = self._error or error
        self._deadline = min(self._deadline, time.monotonic() + _SECONDS_FOR_LAST_REPLIES)

    def _call(self, slot: WorkerSlot, method: str, *arguments: object, then: Callable[[Any], None]) -> None:
        self._cluster.call(
            slot, method, *arguments, then=lambda result: self._steps.put(partial(then, result))
        )

    def _stop(self, job: _DriverJob) -> None:
        self._cluster.call(job.slot, "stop", job.number, then=lambda _: None)

    def _start_jobs(self) -> None:
        """Give chunks only to workers that are ready, so that none waits behind a worker with no room."""
        slots = self._model.slots()
        if self._jobs or any(self._workers.get(slot, "called") != "called" for slot in slots):
            self._had_room_at = time.monotonic()
        elif not slots:
            raise EvenhandError(self._model.why_no_slots())
        elif time.monotonic() > self._had_room_at + _SECONDS_FOR_ROOM:
            raise EvenhandError(
                f"the Ray cluster at {self._cluster.address} has had no room for {self._model.name} for "
                f"{_SECONDS_FOR_ROOM} s. A local model needs a whole GPU, or all of a node's CPUs: "
                "`ray status` shows what is taken."
            )
        total = self._model.placement.concurrency or len(slots)
        free = total - sum(job.share for job in self._jobs)
        for slot in slots:
            if slot not in self._workers:
                self._workers[slot] = "called"
                self._call(slot, "release", then=partial(self._check_release, slot))
            elif free > 0 and isinstance(info := self._workers[slot], ModelInfo) and self._has_work():
                # When a node has died, the others take its share as second jobs.
                due = math.ceil(total / len(slots)) - sum(job.share for job in self._jobs if job.slot == slot)
                if due > 0:
                    free -= self._start_job(slot, min(free, due), info).share

    def _check_release(self, slot: WorkerSlot, theirs: str | RayFailure) -> None:
        if isinstance(theirs, RayFailure):
            self._model.leave_out(slot, f"its worker can't start ({theirs.cause})")
        elif theirs != release():
            self._model.leave_out(
                slot, f"it has {theirs}, and the driver {release()}. Install the same on both"
            )
        else:
            self._workers[slot], recipe = "running", pickle.dumps(self._model.recipe)
            self._call(slot, "open", self._model.number, recipe, then=partial(self._check_model, slot))

    def _check_model(self, slot: WorkerSlot, theirs: ModelInfo | str | RayFailure) -> None:
        ours = self._model.info.identity
        if isinstance(theirs, RayFailure):
            self._count_death(slot, theirs.cause)
        elif isinstance(theirs, str):
            self._model.leave_out(slot, theirs.rstrip("."))
        elif theirs.identity != ours:
            cause = f"there it is {theirs.identity}, and on the driver {ours}. Give both the same files"
            self._model.leave_out(slot, cause)
        else:
            self._workers[slot] = theirs

    def _start_job(self, slot: WorkerSlot, share: int, info: ModelInfo) -> _DriverJob:
        is_alike = info.reached == self._model.info.reached
        notes = () if is_alike else (f"On the cluster it ran as {info.reached}.",)
        job = _DriverJob(next(self._cluster.numbers), slot, share, notes)
        self._jobs.append(job)
        arguments = job.number, self._model.number, share, self._supply(job)
        self._call(slot, "start", *arguments, then=partial(self._receive, job))
        return job

    def _supply(self, job: _DriverJob) -> list[KeyedRequest | None]:
        """Return the job's next requests, followed by None if they are its last. A local job is one chunk.

        A hosted job needs more chunks than its share: drawing from an empty queue halts its event loop.
        """
        requests: list[KeyedRequest | None] = []
        while not job.has_all and len(job.chunks) < 2 * job.share:
            if self._has_work():
                job.chunks.append(chunk := self._next.popleft())
                # A local chunk is always whole, as a reply's last digits depend on the rest of its batch.
                requests += (keyed for keyed in chunk.requests if keyed[0] in chunk.open or not self._hosted)
            if not (self._hosted and self._has_work()):
                job.has_all = True
                requests.append(None)
        return requests

    def _receive(self, job: _DriverJob, outputs: list[JobOutput] | RayFailure) -> None:
        if isinstance(outputs, RayFailure):
            self._take_back(job, outputs.cause)
            return
        for output in outputs:
            if isinstance(output, JobEnd):
                self._jobs.remove(job)
                if output.error:
                    self._end(f"on the Ray node {job.slot.node.address}: {output.error}")
                elif job.chunks or not job.has_all:
                    self._end()  # The model has given up, as it would on any other worker.
                return
            key, reply = output
            if chunk := next((chunk for chunk in job.chunks if key in chunk.open), None):
                chunk.open.remove(key)
                if not chunk.open:
                    job.chunks.remove(chunk)
                del self._model.deaths[job.slot]
                self._deliver(key, replace(reply, notes=reply.notes + job.notes))
        if self._deadline < math.inf:
            self._stop(job)
        self._call(job.slot, "exchange", job.number, self._supply(job), then=partial(self._receive, job))

    def _take_back(self, job: _DriverJob, cause: str) -> None:
        self._jobs.remove(job)
        self._stop(job)  # Its worker may only be out of reach, and must not go on asking.
        for chunk in job.chunks:
            for key, request in chunk.requests:
                if key in chunk.open and isinstance(request, Capped):
                    chunk.open.remove(key)
                    self._deliver(key, LostReply("failed", f"a Ray worker died ({cause})"))
        self._next.extendleft(chunk for chunk in reversed(job.chunks) if chunk.open)
        for chunk in job.chunks:
            chunk.losses += 1
            if chunk.losses >= _MOST_DEATHS:
                self._end(
                    f"{_MOST_DEATHS} Ray workers died on the same requests to {self._model.name}, the last "
                    f"on {job.slot.node.address} ({cause}). See whether the nodes run out of memory."
                )
        if isinstance(self._workers.get(job.slot), ModelInfo):  # A worker with two jobs dies once.
            self._count_death(job.slot, cause)

    def _count_death(self, slot: WorkerSlot, cause: str) -> None:
        del self._workers[slot]
        self._model.deaths[slot] += 1
        if self._model.deaths[slot] >= _MOST_DEATHS:
            self._model.leave_out(slot, f"its worker died {_MOST_DEATHS} times in a row ({cause})")


def _by_prefix(requests: Iterable[KeyedRequest]) -> Iterator[list[KeyedRequest]]:
    """Yield a local model's chunks, which depend on the requests alone. It computes shared tokens once."""
    pending = iter(requests)
    while window := sorted(islice(pending, _SORTED_AT_ONCE), key=lambda keyed: _beginning(keyed[1])):
        for kind, alike in groupby(window, lambda keyed: keyed[1].kind):
            while chunk := list(islice(alike, _WRITTEN if kind == "generate" else _SCORED)):
                yield chunk


def _beginning(request: Request) -> tuple[str, ...]:
    messages = () if isinstance(request, Classify) else request.messages
    return request.kind, *(message.content for message in messages)


def _by_prompt(requests: Iterable[KeyedRequest]) -> Iterator[list[KeyedRequest]]:
    """Yield a hosted model's chunks: neighbours that differ only in their seed, which one call may answer."""
    for _, rounds in groupby(requests, lambda keyed: unseeded(keyed[1])):
        while chunk := list(islice(rounds, _SCORED)):
            yield chunk
