"""What the benchmarks of local models share: clocks, limits, requests, and llama.cpp's server."""

import socket
import subprocess
import time
import timeit
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from threading import Event

import httpx2
import torch

from evenhand.content.language import load_language
from evenhand.content.library import load_instrument
from evenhand.content.personas import Persona
from evenhand.methods.questionnaire.definition import Design, Mode, QuestionnaireDefinition
from evenhand.methods.questionnaire.plan import plan
from evenhand.models.hf import HuggingFace
from evenhand.models.local.weights import native_bfloat16
from evenhand.models.protocol import Choose, Message, ModelSpec, Reply, Request
from evenhand.runs.participants import Respondent

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


@dataclass
class Clock:
    wall: float = 0.0
    count: int = 0

    @contextmanager
    def running(self, count: int = 0) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.wall += time.perf_counter() - start
        self.count += count

    @property
    def each(self) -> float:
        return self.wall / self.count

    def __str__(self) -> str:
        return f"{1000 * self.each:,.1f} ms each"


def introduce(*peers: str) -> None:
    cpu = torch.cpu.get_capabilities()["cpu_name"]
    print(f"Hardware  {cpu}, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads")
    print("Software ", ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", *peers)))


def peak(dtype: str) -> float:
    """Floating-point operations a second in the fastest large product, plain or with prepacked weights."""
    rates = []
    for rows, width, outputs in ((512, 1024, 2048), (1024, 2048, 2048), (2048, 2048, 4096)):
        inputs, weight = (torch.randn(count, width).to(getattr(torch, dtype)) for count in (rows, outputs))
        products = [partial(torch.nn.functional.linear, inputs, weight)]
        if dtype == "float32" or torch.ops.mkldnn._is_mkldnn_bf16_supported():
            packed = torch.ops.mkldnn._reorder_linear_weight(weight, rows)
            products.append(partial(torch.ops.mkldnn._linear_pointwise, inputs, packed, None, "none", [], ""))
        seconds = min(min(timeit.repeat(product, number=1, repeat=5)) for product in products)
        rates.append(2 * rows * width * outputs / seconds)
    return max(rates)


def dtypes() -> list[str]:
    """Those that a peer may be fastest in. Emulated bfloat16 never is."""
    return ["float32", "bfloat16"] if native_bfloat16() else ["float32"]


def faster_dtype() -> str:
    return max(dtypes(), key=peak)


def loaded(name: str) -> HuggingFace:
    model = HuggingFace(ModelSpec(f"hf/{name}", device="cpu"))
    ask(model, [Choose((Message("user", "Hello."),), ("1",))], Clock())
    print(f"Model     {model.describe().identity}")
    return model


def survey_requests(
    model: HuggingFace, mode: Mode, design: Design, rounds: int = 1, personas: tuple[Persona, ...] = ()
) -> list[Request]:
    english = load_language("en")
    respondent = Respondent(model.spec.model, model.spec, model.describe())
    core = load_instrument("core", english)
    definition = QuestionnaireDefinition(mode, (respondent,), (core,), {"en": english}, rounds, design=design)
    definition = replace(definition, personas=personas, persona_instruments=("core",))
    return [planned.request for planned in plan(definition, respondent)]


def ask(model: HuggingFace, requests: Sequence[Request], clock: Clock) -> list[Reply]:
    """Nothing but the weights carries over from one call to the next."""
    replies: dict[str, Reply] = {}
    with clock.running(len(requests)):
        model.ask(((str(n), request) for n, request in enumerate(requests)), replies.__setitem__, Event())
    return [replies[str(n)] for n in range(len(requests))]


@contextmanager
def llama_server(program: Path, *flags: object) -> Iterator[httpx2.Client]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, *flags, "--port", port, "--log-disable"]
    client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False)
    with subprocess.Popen(list(map(str, command))) as server, client:
        try:
            while server.poll() is None:
                with suppress(httpx2.ConnectError):
                    if client.get("/health").is_success:
                        break
                time.sleep(0.2)
            yield client
        finally:
            server.terminate()
