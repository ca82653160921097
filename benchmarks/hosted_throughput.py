"""Time evenhand and Inspect against one local server that takes 200 ms, with 128 connections.

Both store every reply, and each reply takes a call of its own. Inspect gets the first of evenhand's prompts,
in each of several settings, and its best counts. A steady rate is the server's, over the last nine tenths
of the replies. Inspect needs an environment of its own:

    python -m venv ENV && ENV/bin/pip install inspect-ai "openai[aiohttp]"
    python benchmarks/hosted_throughput.py --inspect ENV/bin/python
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.engine.load import Server, environment, serving, survey, timed

DELAY, CONNECTIONS = 0.2, 128
LIMIT = CONNECTIONS / DELAY
SHARE, RATIO = 0.9, 8
_LEAN = {"log_realtime": False, "log_model_api": False, "score": False}
SETTINGS = {
    "as it comes": {},
    "no live log": _LEAN,
    "no live log, aiohttp": _LEAN | {"aiohttp": True},
    "no live log, aiohttp, rare writes": _LEAN | {"aiohttp": True, "log_buffer": 1000, "max_samples": 256},
}


def rate(name: str, server: Server, requests: int, seconds: float) -> float:
    if not len(server.log) == len(server.answered) == requests or server.most_flying > CONNECTIONS:
        raise SystemExit(f"{name} made {len(server.log):,} calls, up to {server.most_flying} at once.")
    print(
        f"{name:44} {server.steady_rate():4.0f} requests/s steady, {requests / seconds:4.0f} over the whole "
        f"command ({requests:,} in {seconds:.1f} s, up to {server.most_flying} at once)",
        flush=True,
    )
    return server.steady_rate()


def run_inspect(python: Path, server: Server, prompts: list[object], name: str, folder: Path) -> float:
    del server.log[:], server.answered[:]
    server.most_flying = 0
    (file := folder / "prompts.json").write_text(json.dumps(prompts), encoding="utf-8")
    settings = json.dumps(SETTINGS[name] | {"max_connections": CONNECTIONS})
    script, start = Path(__file__).with_name("hosted_inspect.py"), time.perf_counter()
    subprocess.run(
        [python, script, server.url, file, folder / "logs", settings],
        env=environment() | {"XDG_DATA_HOME": str(folder)},
        check=True,
    )
    return rate(f"Inspect, {name}", server, len(prompts), time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--inspect", type=Path, help="a Python that has Inspect; without it, evenhand runs alone"
    )
    parser.add_argument("--requests", type=int, default=30_000)
    parser.add_argument("--inspect-requests", type=int, default=2000)
    options = parser.parse_args()
    if options.inspect:
        asked = "from importlib.metadata import version; print('Inspect', version('inspect-ai'))"
        subprocess.run([options.inspect, "-c", asked], check=True)
    with tempfile.TemporaryDirectory() as scratch, serving(DELAY) as server:
        folder = Path(scratch)
        seconds, cpu, _ = timed(
            survey(server, options.requests, CONNECTIONS, folder / "run"), options.requests
        )
        ours = rate("evenhand", server, options.requests, seconds)
        print(f"{'':44} {1000 * cpu / options.requests:.2f} ms of CPU per request, start and report included")
        if len({body for body, _ in server.log}) < options.requests:
            raise SystemExit("Some requests were alike.")
        prompts = [json.loads(body)["messages"] for body, _ in server.log[: options.inspect_requests]]
        theirs = [
            run_inspect(options.inspect, server, prompts, name, folder)
            for name in SETTINGS
            if options.inspect
        ]
    print(f"Share     {ours / LIMIT:.0%} of the limit of {LIMIT:.0f} requests/s; the target is {SHARE:.0%}")
    if theirs:
        print(
            f"Ratio     {ours / max(theirs):.1f}× Inspect at its best, and {ours / theirs[0]:.1f}× as it "
            f"comes; the target is {RATIO}×"
        )
    misses = [f"under {SHARE:.0%} of the limit"] * (ours < SHARE * LIMIT)
    misses += [f"under {RATIO}× Inspect at its best"] * (ours < RATIO * max(theirs, default=0))
    if misses:
        raise SystemExit(f"Missed: {', '.join(misses)}")


if __name__ == "__main__":
    main()
