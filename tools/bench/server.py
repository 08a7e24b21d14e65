"""Measures server workloads: memory under load, idle CPU use, long graphs and refusal times."""

import argparse
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import oversized
from onnx import helper, numpy_helper
from worker import RUNTIMES, megabytes

CALLERS = 8
SHAPES = 500
LOAD_TIMEOUT = 120  # Seconds for one load.
NETWORK = """(float[n, 8, h, w] x) => (float[n, p, 64] y) <int64[3] flat = {0, 64, -1}> {
    a = Conv <pads = [1, 1, 1, 1]> (x, filter) r = Relu(a)
    m = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r) k = Reshape(m, flat)
    t = Transpose <perm = [0, 2, 1]> (k) q = MatMul(t, matrix) s = MatMul(q, k) e = Softmax(s)
    y = MatMul(e, t) }"""


def save_network(path: Path) -> None:
    model, random = onnx.load_from_string(oversized.parse(NETWORK)), np.random.default_rng(0)
    for name, shape in ("filter", (64, 8, 3, 3)), ("matrix", (64, 64)):
        weights = random.standard_normal(shape, np.float32) / 8
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
    onnx.save(model, path)


def save_chain(path: Path, length: int) -> None:
    ports = f"(float[n, 8] v0) => (float[?, ?] v{length}) <float c = {{0.5}}> {{}}"
    model = onnx.load_from_string(oversized.parse(ports))
    links = ("Add", "c"), ("Tanh",), ("Mul", "c"), ("Transpose",), ("Relu",), ("Transpose",)
    for i in range(length):
        op, *others = links[i % len(links)]
        model.graph.node.append(helper.make_node(op, [f"v{i}", *others], [f"v{i + 1}"]))
    onnx.save(model, path)


def serve(runtime: str, path: str, runs: int) -> str:
    run = RUNTIMES[runtime]()(path, 2)
    random = np.random.default_rng(0)
    shapes = random.integers([1, 8, 2, 2], [5, 9, 33, 33], (SHAPES, 4))
    feeds = [{"x": random.standard_normal(shape, np.float32)} for shape in shapes]
    expected = [run(each)[0].copy() for each in feeds]

    def count_wrong(count: int) -> int:
        picks = np.random.default_rng().integers(SHAPES, size=count)
        return sum(not np.array_equal(run(feeds[i])[0], expected[i]) for i in picks)

    with ThreadPoolExecutor(CALLERS) as callers:
        wrong = sum(callers.map(count_wrong, [runs // 10 // CALLERS] * CALLERS))
        early = megabytes("VmRSS")
        wrong += sum(callers.map(count_wrong, [runs * 9 // 10 // CALLERS] * CALLERS))
        late = megabytes("VmRSS")
    start = time.process_time()
    time.sleep(3)
    idle = (time.process_time() - start) / 3
    return f"{runs} | {wrong} | {early:.0f} | {late / early - 1:.1%} | {idle:.2%}"


def load(runtime: str, path: str) -> str:
    opener = RUNTIMES[runtime]()
    at_rest, start = megabytes("VmRSS"), time.perf_counter()
    opener(path, 1)({"v0": np.ones((2, 8), np.float32)})
    return f"{time.perf_counter() - start:.2f} s, {megabytes('VmHWM') - at_rest:.0f} MB"


def in_new_process(job: Callable[..., str], *arguments: object, timeout: int | None = None) -> str:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(job, arguments).get(timeout)
        except multiprocessing.TimeoutError:
            return f"over {timeout} s"


def refuse(command: Path, path: Path, message: str) -> str:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))

    start = time.perf_counter()
    result = subprocess.run([command, "run", path], capture_output=True, text=True, preexec_fn=cap)
    return f"{time.perf_counter() - start:.2f}" if message in result.stderr else result.stderr


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev bench-server", description=__doc__)
    parser.add_argument("--command", type=Path, required=True, help="the tenon command")
    parser.add_argument("--only", choices=["callers", "chains", "refusals"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        if options.only in (None, "callers"):
            save_network(path)
            print("| Runtime | Runs | Differing | MB after a tenth | Growth since | Idle |")
            for runtime in "tenon", "blas", "dnnl", "opencl", "onnxruntime":
                runs = 2000 if runtime == "opencl" else 10_000
                print(f"| {runtime} | {in_new_process(serve, runtime, str(path), runs)} |")
        if options.only in (None, "chains"):
            runtimes = "tenon", "dnnl", "onnxruntime"
            print(f"\n| Nodes | {' | '.join(runtimes)} |")
            for length in 10_000, 100_000:
                save_chain(path, length)
                cells = [in_new_process(load, r, str(path), timeout=LOAD_TIMEOUT) for r in runtimes]
                print(f"| {length} | {' | '.join(cells)} |")
        if options.only in (None, "refusals"):
            print("\n| Model | Seconds to refuse it, within 1 GB |")
            for name, (model, message) in oversized.past_the_limits().items():
                path.write_bytes(model)
                print(f"| {name} | {refuse(options.command, path, message)} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
