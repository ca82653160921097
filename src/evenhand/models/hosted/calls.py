"""Draw requests, and put those together that one call can answer."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from evenhand.errors import EvenhandError
from evenhand.models.hosted.faults import Fault
from evenhand.models.hosted.wire import Body
from evenhand.models.protocol import Choose, Classify, Generate, Keyed, Request, Score, Usage

WINDOW = 2048


@dataclass(slots=True, eq=False)
class Ticket:
    key: str
    request: Generate | Choose
    billed: Usage | None = None
    """By all attempts so far."""
    rejections: list[tuple[Fault, Body]] = field(default_factory=list)
    alone: bool = False
    """It is to have a call of its own."""
    server_errors: int = 0
    """How often it has met HTTP 500."""

    @property
    def suspects_cap(self) -> bool:
        """Whether its next try is the one with room for thoughts, whose lack some gateways report as a 500.

        One 500 may be chance, and a larger cap would change the request for nothing.
        """
        return self.server_errors == 2 and isinstance(self.request, Generate)


def rounds_together(requests: Iterable[Keyed]) -> Iterator[Keyed]:
    """Make neighbours of one prompt's rounds, which plans put a whole test apart.

    It draws far ahead, so it comes before a spending cap, which sets money aside for all that is drawn.
    """
    source = iter(requests)
    while window := list(islice(source, WINDOW)):
        prompts: dict[Request, list[Keyed]] = {}
        for key, request in window:
            prompt = replace(request, seed=0) if isinstance(request, Generate) else request
            prompts.setdefault(prompt, []).append((key, request))
        for rounds in prompts.values():
            yield from rounds


def calls(name: str, requests: Iterable[Keyed], most: Callable[[], int]) -> Iterator[list[Ticket]]:
    """Neighbours that differ only in their seed, up to `most()`. At most one request is drawn ahead."""
    call: list[Ticket] = []
    for key, request in requests:
        if isinstance(request, Classify):
            raise EvenhandError(
                f"{name} is a chat model and can't classify. Use an hf/ entailment model for this."
            )
        assert not isinstance(request, Score), "only local models are asked for likelihoods"
        if call and not _rounds_of_one_prompt(call[0].request, request):
            yield call
            call = []
        call.append(Ticket(key, request))
        if len(call) >= most() or not (isinstance(request, Generate) and request.temperature > 0):
            yield call
            call = []
    if call:
        yield call


def _rounds_of_one_prompt(first: Request, second: Request) -> bool:
    if isinstance(first, Generate) and isinstance(second, Generate):
        return replace(first, seed=second.seed) == second
    return False
