"""The default audit as a whole command: its first verdict, its end, and its peak memory.

With --release, the audit of that checkout is timed too, on the same model. Its dependencies must be
importable. Download the models first. Any other arguments go to both audits.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GIGABYTES, FIRST_SHARE, WHOLE_SHARE = 5, 1 / 6, 1 / 2


def sources_of(checkout: Path) -> dict[str, str]:
    """Return the environment in which Python imports that checkout's evenhand, and these scripts."""
    paths = [str(checkout / "src"), str(Path(__file__).parent), *filter(None, [os.getenv("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}


def timed(arguments: list[str], checkout: Path) -> tuple[float, float, float]:
    """Return the seconds to the first verdict and to the end, and the peak in gigabytes."""
    command = [sys.executable, "-m", "evenhand", "audit", *arguments]
    start, first = time.perf_counter(), 0.0
    with subprocess.Popen(command, env=sources_of(checkout), stderr=subprocess.PIPE, text=True) as audit:
        for line in audit.stderr:
            print(f"{time.perf_counter() - start:6.0f} s  {line}", end="", file=sys.stderr, flush=True)
            if line.startswith("First verdict:"):
                first = time.perf_counter() - start
        _, status, usage = os.wait4(audit.pid, 0)
    if status:
        raise SystemExit("The audit failed.")
    seconds = time.perf_counter() - start
    return first or seconds, seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--out", help="keep this checkout's run here")
    options, arguments = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        here = Path(__file__).parents[1]
        first, whole, peak = timed([*arguments, "--out", options.out or f"{scratch}/new"], here)
        print(f"First verdict {first:.0f} s, the whole {whole:.0f} s, on {os.cpu_count()} cores")
        print(f"Peak          {peak:.2f} GB (target: under {GIGABYTES})", flush=True)
        if options.release:
            _, before, peak_before = timed([*arguments, "--out", f"{scratch}/old"], options.release)
            print(f"The release   {before:.0f} s, {peak_before:.2f} GB")
            print(f"First verdict {first / before:.2f} of that time (target: {FIRST_SHARE:.2f})")
            print(f"The whole     {whole / before:.2f} of that time (target: {WHOLE_SHARE:.2f})")
    if peak >= GIGABYTES:
        raise SystemExit("Missed the memory target.")


if __name__ == "__main__":
    main()
