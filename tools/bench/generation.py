"""Times text generation with SmolLM2-135M in Optimum and in onnxruntime-genai, on both engines.

Each library runs unchanged in two processes, one of them under `python -m tenon`, which take turns.
A round generates 64 tokens greedily after a prompt of 64, and its time includes the prompt's.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

PROMPT = np.random.default_rng(0).integers(1000, 20000, 64)
NEW_TOKENS, ROUNDS = 64, 7


def optimum(folder: Path, threads: int, *, binds: bool) -> Callable[[], object]:
    import onnxruntime
    import torch
    from optimum.onnxruntime import ORTModelForCausalLM

    torch.set_num_threads(1)  # Its idle threads would spin against the engine's.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    model = ORTModelForCausalLM.from_pretrained(
        folder / "optimum-smollm", session_options=options, use_io_binding=binds
    )
    prompt = torch.from_numpy(PROMPT[None])
    lengths = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}
    mask = torch.ones_like(prompt)
    return partial(model.generate, prompt, attention_mask=mask, do_sample=False, **lengths)


def genai(folder: Path, threads: int) -> Callable[[], object]:
    import onnxruntime_genai as og

    config = og.Config(str(folder / "smollm-q4"))
    options = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    model, length = og.Model(config), len(PROMPT) + NEW_TOKENS

    def generate() -> None:
        parameters = og.GeneratorParams(model)
        parameters.set_search_options(do_sample=False, min_length=length, max_length=length)
        generator = og.Generator(model, parameters)
        generator.append_tokens(PROMPT)
        while not generator.is_done():
            generator.generate_next_token()
        assert len(generator.get_sequence(0)) == length

    return generate


CLIENTS: dict[str, Callable[[Path, int], Callable[[], object]]] = {
    "Optimum": partial(optimum, binds=False),
    "Optimum with I/O binding": partial(optimum, binds=True),
    "onnxruntime-genai": genai,
}


def serve(generate: Callable[[], object]) -> None:
    """Answers each line of standard input with the tokens a second of one round."""
    for _ in sys.stdin:
        start = time.perf_counter()
        generate()
        print(NEW_TOKENS / (time.perf_counter() - start), flush=True)


def ask(process: "subprocess.Popen[str]") -> float:
    assert process.stdin is not None
    assert process.stdout is not None
    time.sleep(0.2)  # The other engine's threads are still spinning.
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def compare(client: str) -> None:
    def start(*launcher: str) -> "subprocess.Popen[str]":
        words = [sys.executable, *launcher, *sys.argv, "--serve", client]
        return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    with start("-m", "tenon") as ours, start() as theirs:
        rounds = [(ask(ours), ask(theirs)) for _ in range(1 + ROUNDS)][1:]
    speeds = " | ".join(f"{statistics.median(each):6.1f}" for each in zip(*rounds, strict=True))
    print(f"{client:24} | {speeds} | {statistics.median(a / b for a, b in rounds):.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench-generate", description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--folder", type=Path, required=True, help="where the models are kept")
    parser.add_argument("--serve", choices=CLIENTS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(CLIENTS[options.serve](options.folder, options.threads))
    print(
        f"Tokens a second on Tenon and on ONNX Runtime, with {options.threads} threads; the ratio"
    )
    for client in CLIENTS:
        compare(client)


if __name__ == "__main__":
    main()
