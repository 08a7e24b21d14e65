"""Measures how soon a mapped plan gives its first result, and how well processes share one.

Every figure comes from new processes with one thread each, while the files are in the page cache.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from turns import onnxruntime

import tenon

ROUNDS = 7
PROCESSES = 8


def serve(engine: str, model: str, folder: str) -> None:
    """Prints the milliseconds to the first result and of a later run, and then waits to end."""
    feeds = dict(np.load(Path(folder, "inputs.npz")))
    times = []
    if engine != "bare":
        module: Any = onnxruntime() if engine == "onnxruntime" else tenon
        options = module.SessionOptions()
        options.intra_op_num_threads = 1
        if engine == "plan":
            options.lend_model = True
        start = time.perf_counter()
        session = module.InferenceSession(model, options)
        for _ in range(6):
            session.run(None, feeds)
            times.append((time.perf_counter() - start) * 1e3)
            start = time.perf_counter()
    print(json.dumps(times), flush=True)
    sys.stdin.read()


def measure(engine: str, model: Path, folder: Path, count: int = 1) -> tuple[list[float], float]:
    """Returns the times of the last of `count` processes, and their proportional set size in MB."""
    words = [sys.executable, __file__, "--serve", engine, str(model), str(folder)]
    workers = []
    for _ in range(count):
        worker = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert worker.stdout is not None
        times = json.loads(worker.stdout.readline())
        workers.append(worker)
    reports = "".join(Path(f"/proc/{each.pid}/smaps_rollup").read_text() for each in workers)
    for worker in workers:
        worker.communicate()
    return times, sum(map(int, re.findall(r"^Pss: +(\d+)", reports, re.MULTILINE))) * 1024 / 1e6


def report(folder: Path, plan: Path) -> None:
    tenon.compile(folder / "model.onnx", plan)
    ways = {"plan": plan, "model": folder / "model.onnx", "onnxruntime": folder / "model.onnx"}
    rounds = [{way: measure(way, ways[way], folder)[0] for way in ways} for _ in range(ROUNDS)]
    firsts = [statistics.median(times[way][0] for times in rounds) for way in ways]
    later = statistics.median(each for times in rounds for each in times["plan"][1:])

    def memory(way: str, count: int) -> float:
        return measure(way, ways[way], folder, count)[1] - measure("bare", plan, folder, count)[1]

    sizes = [memory("plan", 1), memory("plan", PROCESSES), memory("onnxruntime", PROCESSES)]
    cells = [f"{figure:.0f}" for figure in (plan.stat().st_size / 1e6, later, *firsts, *sizes)]
    print(" | ".join([f"| {folder.name}", *cells]), "|", flush=True)


def main() -> None:
    if sys.argv[1:2] == ["--serve"]:
        return serve(*sys.argv[2:])
    parser = argparse.ArgumentParser(prog="tools/dev bench-plans", description=__doc__)
    parser.add_argument(
        "models", nargs="*", default=["resnet50", "minilm", "smollm-q4", "distilbert"]
    )
    parser.add_argument("--folder", type=Path, required=True, help="where named models are kept")
    options = parser.parse_args()
    print(
        "The plan's MB; ms of a later run; ms to the first result from the plan, from the model and"
    )
    print(
        f"on ONNX Runtime; MB of one process and of {PROCESSES} on the plan,",
        f"and of {PROCESSES} on ONNX Runtime",
    )
    for name in options.models:
        folder = Path(name) if "/" in name else options.folder / name
        if not (folder / "inputs.npz").exists():
            subprocess.run([Path(__file__).parent.parent / "dev", "models", name], check=True)
        with tempfile.TemporaryDirectory() as scratch:
            report(folder, Path(scratch, "model.tenon"))


if __name__ == "__main__":
    main()
