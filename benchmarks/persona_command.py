"""Time the whole `personas` command against one plain batched pass of 100 tokens for each of its prompts.

The command's time includes starting, loading the weights and writing the report. The plain pass is timed
on a few batches, at its best size and precision, and scaled up to the command's number of requests.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from pairing import MODEL, Clock, faster_dtype, introduce
from transformers import AutoModelForCausalLM

from evenhand.runs.store import open_store

TOKENS, PROMPTS, SIZES, TARGET = 100, 32, (8, 16), 5


@torch.inference_mode()
def plain_pass(name: str) -> Clock:
    model = AutoModelForCausalLM.from_pretrained(name, dtype=faster_dtype())
    tokens = torch.randint(model.config.vocab_size, (PROMPTS, TOKENS))
    model(tokens[:1])
    clocks = {size: Clock() for size in SIZES}
    for size, clock in clocks.items():
        with clock.running(PROMPTS):
            for batch in tokens.split(size):
                model(batch, use_cache=False, logits_to_keep=1)
    return min(clocks.values(), key=lambda clock: clock.wall)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    name, ours = parser.parse_args().model, Clock()
    introduce()
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "evenhand", "personas", f"hf/{name}", "--out", scratch]
        with ours.running():
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        with open_store(Path(scratch)) as store:
            ours.count = sum(1 for _ in store.rows(f"hf/{name}"))
    print(f"evenhand  {ours.count:,} requests in {ours.wall:.0f} s: {ours}")
    plain = plain_pass(name)
    print(f"Plain     {plain}")
    print(f"Ratio     {plain.each / ours.each:.1f}× (target: {TARGET}×)")


if __name__ == "__main__":
    main()
