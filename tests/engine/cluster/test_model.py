"""Placement and chunks need no cluster, and faults on cue use real workers in threads of this process."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event, Thread

import pytest

from evenhand.engine.cluster.model import (
    ClusterModel,
    Placement,
    _by_prefix,
    _by_prompt,
    _on_any_node,
    _place,
)
from evenhand.engine.cluster.relay import RayFailure, RayNode
from evenhand.engine.cluster.worker import EvenhandWorker, ModelRecipe
from evenhand.models.function import Function
from evenhand.models.hosted.endpoint import is_this_machine
from evenhand.models.protocol import (
    CappedGenerate,
    Choose,
    Generate,
    LostReply,
    Message,
    ModelInfo,
    ModelSpec,
    Reply,
)
from evenhand.models.providers import connect
from evenhand.runs.participants import Respondent
from tests.asking import ask_now
from tests.engine.cluster.standins import wait_for

HEAD = RayNode("a", "head", 0, 0, has_driver=True)
PLAIN = RayNode("b", "plain", 8, 0, has_driver=False)
CARDS = RayNode("c", "cards", 32, 2, has_driver=False)


def choices(count):
    """Neighbours have different beginnings."""
    return [(str(n), Choose((Message("user", f"persona {n % 4}, item {n}"),), ("1",))) for n in range(count)]


def places(placement, *nodes):
    return [(slot.node.address, slot.cpus, slot.gpu) for slot in placement.slots(nodes)]


def test_a_local_model_gets_a_worker_for_each_gpu_or_else_for_each_node():
    assert places(Placement(), HEAD, PLAIN, CARDS) == [("cards", 0, 0), ("cards", 0, 1)]
    assert places(Placement(), HEAD, PLAIN) == [("plain", 8, None)]
    assert places(Placement(device="cpu"), HEAD, PLAIN, CARDS) == [("plain", 8, None), ("cards", 32, None)]
    assert places(Placement(device="cuda"), HEAD, PLAIN) == []


def test_a_server_on_localhost_is_asked_from_this_machine_only():
    assert places(Placement(8), HEAD, PLAIN, CARDS) == [("plain", 0, None), ("cards", 0, None)]
    assert places(Placement(8, loopback=True), HEAD, PLAIN, CARDS) == [("head", 0, None)]
    for host in ("localhost", "localhost.", "a.localhost", "127.0.0.2", "::1", "0.0.0.0"):
        assert is_this_machine(host)
    assert not is_this_machine("localhost.example")


def test_workers_compute_in_the_drivers_precision_on_their_own_gpu():
    spec = _on_any_node(ModelSpec("hf/a/b", device="cuda:3"), ModelInfo("hf/a/b@1 float16", ""))
    assert (spec.device, spec.dtype) == ("cuda", "float16")


@pytest.mark.parametrize("model", [Function(lambda prompt: "1"), connect(ModelSpec("random"))])
def test_what_no_worker_could_make_stays_in_the_driver(model):
    assert _place(None, Respondent("x", ModelSpec("x"), model.describe(), 1, None), model) is model


def test_a_chunk_keeps_a_shared_beginning_together():
    chunks = list(_by_prefix(choices(1024)))
    assert [len({r.messages[0].content.partition(",")[0] for _, r in chunk}) for chunk in chunks] == [1] * 4
    assert sorted(int(key) for chunk in chunks for key, _ in chunk) == list(range(1024))


def test_the_rounds_of_a_prompt_go_to_one_worker():
    rounds = [(f"{p}{seed}", Generate((Message("user", p),), 1, 8, seed)) for p in "ab" for seed in range(3)]
    assert list(_by_prompt(rounds)) == [rounds[:3], rounds[3:]]


NODES = tuple(RayNode(name, name, 1, 0, has_driver=False) for name in "ab")
REQUESTS = {str(n): Generate((Message("user", str(n)),), 1, 8, n) for n in range(200)}


class Threads:
    def __init__(self, nodes):
        self.nodes, self.numbers = nodes, count(1)
        self.workers = {node: EvenhandWorker() for node in NODES}

    def check(self):
        pass

    def call(self, slot, method, *arguments, then):
        def call():
            try:
                result = getattr(self.workers[slot.node], method)(*arguments)
            except KeyError:
                result = RayFailure("it was restarted")
            then(result if slot.node in self.nodes else RayFailure("its node died"))

        Thread(target=call, daemon=True).start()


class Scripted:
    """Its spec's name is a key of `scripts`, whose value does the asking."""

    scripts = {}  # noqa: RUF012

    def __init__(self, spec):
        self.spec = spec

    def describe(self):
        return ModelInfo("x", "", remote=self.spec.model == "hosted")

    def ask(self, requests, deliver, stop):
        self.scripts[self.spec.model](
            self.spec.concurrency, requests, lambda key: deliver(key, Reply(text=key))
        )


def scripted(cluster, concurrency, script):
    spec = ModelSpec("hosted" if concurrency else "local")
    Scripted.scripts[spec.model] = script
    return ClusterModel(
        cluster, "x", Scripted(spec).describe(), ModelRecipe(Scripted, spec), Placement(concurrency)
    )


def run_through(change, before, concurrency):
    """The concurrency of each job that starts. No reply comes until the nodes have become `change`."""
    cluster, shares, gate = Threads(before), [], Event()

    def script(share, requests, answer):
        shares.append(share)
        gate.wait(120)
        for key, _ in requests:
            answer(key)

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask_now, scripted(cluster, concurrency, script), REQUESTS)
        wait_for(lambda: len(shares) == len(before))
        cluster.nodes = change
        wait_for(lambda: len(shares) > len(before))
        gate.set()
    assert asking.result() == {key: Reply(text=key) for key in REQUESTS}
    return shares


def test_a_dead_nodes_share_of_the_concurrency_goes_to_the_others():
    assert run_through(NODES[:1], before=NODES, concurrency=8)[:3] == [4, 4, 4]


def test_a_node_that_joins_gets_chunks():
    assert run_through(NODES, before=NODES[:1], concurrency=None) == [1] * 4


@pytest.mark.parametrize(("concurrency", "again"), [(None, "012"), (8, "02")])
def test_of_lost_work_a_server_gets_what_is_open_and_a_local_model_the_whole_chunk(concurrency, again):
    cluster, jobs, delivered = Threads(NODES[:1]), [], []
    rounds = [(str(seed), Generate((Message("user", "x"),), 1, 8, seed)) for seed in range(3)]

    def script(share, requests, answer):
        jobs.append("".join(key for key, _ in requests))
        for key in "1" if len(jobs) == 1 else jobs[-1]:
            answer(key)
        wait_for(lambda: len(jobs) == 2)

    def deliver(key, reply):
        delivered.append(key)
        if key == "1":
            cluster.workers[NODES[0]] = EvenhandWorker()

    scripted(cluster, concurrency, script).ask(rounds, deliver, Event())
    assert (jobs, delivered) == (["012", again], ["1", "0", "2"])


def test_under_a_spending_cap_what_a_dead_worker_had_is_handed_back():
    cluster, delivered = Threads(NODES[:1]), {}
    rounds = [(str(seed), CappedGenerate((Message("user", "x"),), 1, 8, seed)) for seed in range(2)]

    def script(share, requests, answer):
        answer("0")
        wait_for(lambda: len(delivered) == 2)

    def deliver(key, reply):
        delivered[key] = type(reply)
        cluster.workers[NODES[0]] = EvenhandWorker()

    scripted(cluster, 8, script).ask(rounds, deliver, Event())
    assert delivered == {"0": Reply, "1": LostReply}


def test_a_hosted_models_requests_are_drawn_only_as_they_are_needed():
    requests = iter(choices(100))
    scripted(Threads(NODES[:1]), 4, lambda *_: None).ask(requests, None, Event())
    assert len(list(requests)) >= 90
