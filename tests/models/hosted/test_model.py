import math
import threading
from itertools import count

import pytest

from evenhand.errors import EvenhandError
from evenhand.models.protocol import CappedChoose, LostReply
from tests.models.hosted.asking import MESSAGES, ask, exchange, generate, many, model_at
from tests.servers import Response, error, scripted_server


def test_requests_are_drawn_lazily_and_sent_side_by_side():
    together, replies, ahead = threading.Barrier(8, timeout=30), {}, []

    def requests():
        for seed in range(24):
            ahead.append(seed + 1 - len(replies))
            yield generate(seed)

    with scripted_server(lambda body: (together.wait(), str(body["seed"]))[1]) as server:
        ask(model_at(server.url, concurrency=8, head_start=0), requests(), replies=replies)
    assert max(ahead) == 8
    assert {key: reply.text for key, reply in replies.items()} == {str(n): str(n) for n in range(24)}


@pytest.mark.parametrize(("delay", "grace", "landed"), [(0.2, 60, 4), (60, 0, 0)])
def test_stop_delivers_what_lands_and_abandons_what_hangs(delay, grace, landed):
    stop, release = threading.Event(), threading.Event()
    together = threading.Barrier(4, stop.set, timeout=30)

    def script(_):
        together.wait()
        release.wait(delay)
        return "Yes"

    with scripted_server(script) as server:
        replies = ask(model_at(server.url, head_start=0, after_stop=grace), map(generate, count()), stop)
        release.set()
    assert (len(replies), len(server.requests)) == (landed, 4)


def test_replies_in_flight_are_delivered_before_a_fatal_error():
    together, replies = threading.Barrier(4, timeout=30), {}

    def script(body):
        together.wait()
        if body["seed"] == 0:
            return error(429, type="insufficient_quota")
        threading.Event().wait(0.3)
        return "Yes"

    with scripted_server(script) as server, pytest.raises(EvenhandError, match="quota"):
        ask(model_at(server.url, head_start=0), many(4), replies=replies)
    assert sorted(replies) == ["1", "2", "3"]


def test_an_error_in_deliver_reaches_the_caller():
    with scripted_server(lambda _: "Yes") as server, pytest.raises(ValueError, match="math domain"):
        model_at(server.url).ask([("a", generate())], lambda *_: math.sqrt(-1), threading.Event())


@pytest.mark.parametrize(
    ("fault", "lost"), [(Response(b'{"choices": [{"mess'), True), (error(504), True), (error(503), False)]
)
def test_a_capped_request_is_tried_again_only_if_the_first_try_cost_nothing(fault, lost):
    [reply], bodies = exchange([fault, "A"], CappedChoose(MESSAGES, ("A",)))
    assert (isinstance(reply, LostReply), len(bodies)) == (lost, 2 - lost)


def test_a_capped_request_that_a_stop_leaves_with_the_server_is_reported_as_lost():
    stop, over = threading.Event(), threading.Event()

    def script(_):
        stop.set()
        over.wait(60)
        return "Late"

    with scripted_server(script) as server:
        replies = ask(model_at(server.url, after_stop=0), [CappedChoose(MESSAGES, ("A",))], stop)
        over.set()
    assert list(map(type, replies)) == [LostReply]
