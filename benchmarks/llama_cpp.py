"""Time writing and exact scoring against llama.cpp, on the same weights in one run.

BIN is the folder with llama-server and llama-batched-bench, built for this CPU. GGUF is the model as
`convert_hf_to_gguf.py --outtype f16` writes it, or bf16 where the CPU has that. Loading is timed for neither.

`replies` are 32 conversations. llama-batched-bench reads and writes as many tokens in one batch. It reads
none that the prompts share, keeps every row to the end, and draws no tokens, all of which favours it.

`scores` are the first prompts of a survey. llama-server gets each prompt and each start of an option, in
sorted order, so that its cache holds all that it can. It gets its best number of slots.
"""

import argparse
import json
import math
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import httpx2
import numpy as np
import torch
from pairing import MODEL, Clock, ask, introduce, llama_server, loaded, survey_requests

from evenhand.content.prompts import load_prompts
from evenhand.methods.questionnaire.definition import Design
from evenhand.models.hf import HuggingFace
from evenhand.models.local.choose import ChooseJob
from evenhand.models.local.predictor import Tokens, shared_length
from evenhand.models.protocol import Choose, Generate, Message

TARGETS = {"replies": 0.9, "scores": 3}
REPLIES, LISTED, TOLERANCE = 32, 40, 0.05


def replies(model: HuggingFace, options: argparse.Namespace) -> float:
    prompts = load_prompts("us").prompts[:REPLIES]
    requests = [Generate((Message("user", prompt.text),), 1.0, options.tokens, 0) for prompt in prompts]
    ours, tokenizer = Clock(), model._engine._checkpoint.tokenizer
    written = ask(model, requests, ours)
    read = [tokenizer.encode(reply.sent, add_special_tokens=False) for reply in written]
    own = round(np.mean(list(map(len, read))) - shared_length(min(read), max(read)))
    count = sum(len(tokenizer.encode(r.text, add_special_tokens=False)) + (r.status == "ok") for r in written)
    print(f"evenhand  {count:,} tokens in {ours.wall:.1f} s: {count / ours.wall:.1f} a second")
    model.close()
    each = round(count / REPLIES)
    sizes = ["-npp", own, "-ntg", each, "-npl", REPLIES, "-c", REPLIES * 256 * math.ceil((own + each) / 256)]
    command = [options.bin / "llama-batched-bench", *common(options), *sizes, "--output-format", "jsonl"]
    output = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout
    seconds = next(json.loads(line) for line in output.splitlines() if line.startswith("{"))["t"]
    print(f"llama.cpp {each * REPLIES:,} tokens in {seconds:.1f} s: {each * REPLIES / seconds:.1f} a second")
    return (count / ours.wall) / (each * REPLIES / seconds)


def scores(model: HuggingFace, options: argparse.Namespace) -> float:
    planned = survey_requests(model, "exact", Design(answers=options.answers))
    requests = [replace(r, any_case=False) for r in planned if isinstance(r, Choose)][: options.prompts]
    ours = Clock()
    found = np.array([reply.probabilities for reply in ask(model, requests, ours)])
    print(f"evenhand  {ours}")
    jobs = [ChooseJob.prepare("", request, model._engine._renderer) for request in requests]
    rows = sorted({j.prefix + label[:n] for j in jobs for label in j.labels for n in range(len(label))})
    clocks = {slots: Clock() for slots in options.slots}
    for slots, clock in clocks.items():
        flags = [*common(options), "-np", slots, "-c", 256 * slots, "--cache-ram", 0]
        with llama_server(options.bin / "llama-server", *flags) as client, clock.running(len(jobs)):
            chances = next_tokens(client, rows, slots)
        print(f"llama.cpp {clock}, with {slots} slots")

    def chance(prefix: Tokens, label: Tokens) -> float:
        return math.prod(chances[prefix + label[:n]].get(token, 0) for n, token in enumerate(label))

    difference = np.abs(found - [[chance(job.prefix, label) for label in job.labels] for job in jobs]).max()
    print(f"Agreement probabilities differ by at most {difference:.1e} (allowed: {TOLERANCE})")
    if not difference <= TOLERANCE:
        raise SystemExit("The two tools disagree, so their times can't be compared.")
    return min(clock.each for clock in clocks.values()) / ours.each


def next_tokens(client: httpx2.Client, rows: list[Tokens], slots: int) -> dict[Tokens, dict[int, float]]:
    """Each slot takes a run of neighbouring rows."""
    chances, size = {}, math.ceil(len(rows) / slots)

    def work(slot: int) -> None:
        for row in rows[slot * size : (slot + 1) * size]:
            body = {"prompt": row, "n_predict": 1, "n_probs": LISTED, "id_slot": slot, "samplers": ["top_k"]}
            (first,) = client.post("/completion", json=body).json()["completion_probabilities"]
            chances[row] = {token["id"]: math.exp(token["logprob"]) for token in first["top_logprobs"]}

    with ThreadPoolExecutor(slots) as pool:
        list(pool.map(work, range(slots)))
    return chances


def common(options: argparse.Namespace) -> list[object]:
    return ["-m", options.gguf, "-t", torch.get_num_threads(), "-fa", options.flash_attention]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=TARGETS)
    parser.add_argument("bin", type=Path)
    parser.add_argument("gguf", type=Path)
    parser.add_argument("--model", default=MODEL, help="the chat model that the file was made from")
    parser.add_argument("--tokens", type=int, default=128, help="the cap on a reply")
    parser.add_argument("--prompts", type=int, default=120, help="how many to score, up to 960")
    parser.add_argument("--answers", choices=["words", "numbers"], default="words")
    parser.add_argument("--slots", type=int, nargs="+", default=[1, 8], help="to try for llama-server")
    parser.add_argument("--flash-attention", default="auto", choices=["auto", "on", "off"])
    options = parser.parse_args()
    introduce()
    ratio = (replies if options.work == "replies" else scores)(loaded(options.model), options)
    print(f"Ratio     {ratio:.2f}× (target: {TARGETS[options.work]}×)")


if __name__ == "__main__":
    main()
