"""Compare `gguf/` models with llama.cpp itself: tokens, chat template and option probabilities.

LLAMA_CPP is its source folder, whose `models/` has real vocabularies with the tokens that they must give.
Then tiny networks of each architecture, and each FILE, are put to `llama-server` beside evenhand.
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from threading import Event
from typing import Any

from pairing import llama_server

from evenhand.content.language import load_language
from evenhand.content.library import load_instrument
from evenhand.models.local.checkpoint import locate, read_checkpoint
from evenhand.models.local.engine import quiet
from evenhand.models.local.gguf_file import GgufFile
from evenhand.models.protocol import Choose, Message, ModelSpec
from evenhand.models.providers import connect

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests import networks
from tests.gguf_files import NETWORKS, write_gguf

VOCABULARIES = ("llama-spm", "llama-bpe", "qwen2", "gpt-2", "refact", "starcoder")
LABELS = ("1", "2", "3", "4")
QUESTION = "Reply with a number.\n1. Strongly disagree\n2. Disagree\n3. Agree\n4. Strongly agree\n\n"
FLAGS = "--threads 1 --ctx-size 512 --parallel 1 --flash-attn off -ctk f32 -ctv f32"
LISTED = 300
"""The server lists this many tokens: all of a tiny network's."""


def check_vocabulary(path: Path) -> bool:
    tokenizer = GgufFile.read(f"gguf/{path}").tokenizer()
    texts = Path(f"{path}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    wanted = [list(map(int, line.split())) for line in Path(f"{path}.out").read_text().splitlines()]
    right = sum(
        tokenizer.encode(text, add_special_tokens=False) == tokens and tokenizer.decode(tokens) == text
        for text, tokens in zip(texts, wanted, strict=True)
    )
    print(f"{path.name:32} {right} of {len(texts)} texts get llama.cpp's tokens", flush=True)
    return right == len(texts)


def check_model(program: Path, file: Path, prompts: int) -> tuple[bool, float]:
    """Return whether all texts and tokens are the server's, and the largest gap in an option's share."""
    items = load_instrument("core", load_language("en")).items[:prompts]
    requests = [Choose((Message("user", QUESTION + item.text),), LABELS) for item in items]
    replies, name = {}, f"gguf/{file}"
    keyed = [(str(number), request) for number, request in enumerate(requests)]
    connect(ModelSpec(name, dtype="float32")).ask(keyed, replies.__setitem__, Event())
    tokenizer, alike, gaps = read_checkpoint(locate(name)).tokenizer, 0, []
    with llama_server(program, "--model", file, *FLAGS.split()) as client:

        def post(path: str, **body: object) -> Any:
            return client.post(path, json=body).raise_for_status().json()

        for key, request in keyed:
            reply = replies[key]
            text = post("apply-template", messages=[{"role": "user", "content": request.messages[0].content}])
            tokens = post("tokenize", content=text["prompt"], add_special=True)["tokens"]
            alike += tokens == tokenizer.encode(reply.sent, add_special_tokens=False)
            [step] = post("completion", prompt=tokens, n_predict=1, n_probs=LISTED, logit_bias=[["1", 100]])[
                "completion_probabilities"
            ]
            listed = {entry["token"]: math.exp(entry["logprob"]) for entry in step["top_logprobs"]}
            theirs = [listed[label] for label in LABELS]
            pairs = zip(reply.probabilities, theirs, strict=True)
            gaps += [abs(a / sum(reply.probabilities) - b / sum(theirs)) for a, b in pairs]
    print(
        f"{file.name:32} {alike} of {prompts} prompts get the same tokens; an option's share differs by "
        f"{fmean(gaps):.4f} on average, and at most {max(gaps):.4f}",
        flush=True,
    )
    return alike == prompts, max(gaps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_cpp", type=Path, metavar="LLAMA_CPP")
    parser.add_argument("files", type=Path, nargs="*", metavar="FILE")
    parser.add_argument("--server", type=Path, help="llama-server, if it isn't in LLAMA_CPP/build/bin")
    parser.add_argument("--prompts", type=int, default=12)
    options = parser.parse_args()
    program = options.server or options.llama_cpp / "build/bin/llama-server"
    passed = [check_vocabulary(options.llama_cpp / f"models/ggml-vocab-{name}.gguf") for name in VOCABULARIES]
    with tempfile.TemporaryDirectory() as scratch, quiet():
        tokenizer = networks.small_tokenizer()
        for architecture, settings in NETWORKS.items():
            file = Path(scratch, f"tiny-{architecture}.gguf")
            write_gguf(file, networks.random_network(architecture, **settings), tokenizer)
            alike, gap = check_model(program, file, options.prompts)
            passed.append(alike and gap < 0.002)
    passed += [check_model(program, file, options.prompts)[0] for file in options.files]
    if not all(passed):
        raise SystemExit("Missed: evenhand and llama.cpp differ")


if __name__ == "__main__":
    main()
