"""Times one model on one runtime, in a process of its own, for compare.py.

Usage: python worker.py RUNTIME FOLDER THREADS OUTPUTS.npz

The worker loads the model, saves the outputs of its first run, and reports the time that took. Each
line of standard input then gives a number of seconds, for which the worker runs the model before it
reports the median time and the peak memory. Each report is one line of JSON.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feeds = dict[str, NDArray[Any]]
Run = Callable[[Feeds], Sequence[Any]]
Load = Callable[[str, int], Run]


def session_loader(module: Any, providers: list[Any] | None = None) -> Load:
    def load(path: str, threads: int) -> Run:
        options = module.SessionOptions()
        options.intra_op_num_threads = threads
        session = module.InferenceSession(path, options, providers)
        return lambda feeds: session.run(None, feeds)

    return load


def import_tenon(provider: str, **options: str) -> Load:
    import tenon

    return session_loader(tenon, [(provider, options)])


def import_onnxruntime() -> Load:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return session_loader(onnxruntime)


def import_openvino(*, in_float32: bool = True) -> Load:
    import openvino

    def load(path: str, threads: int) -> Run:
        config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
        if in_float32:  # By default, OpenVINO computes in bfloat16 on processors that support it.
            config["INFERENCE_PRECISION_HINT"] = "f32"
        request = openvino.Core().compile_model(path, "CPU", config).create_infer_request()
        return lambda feeds: request.infer(feeds, share_inputs=True).to_tuple()

    return load


RUNTIMES: dict[str, Callable[[], Load]] = {
    "tenon": partial(import_tenon, "cpu"),
    "int16": partial(import_tenon, "cpu", math="int16"),
    "blas": partial(import_tenon, "blas"),
    "dnnl": partial(import_tenon, "dnnl"),
    "opencl": partial(import_tenon, "opencl"),
    "onnxruntime": import_onnxruntime,
    "openvino": import_openvino,
    "openvino-default": partial(import_openvino, in_float32=False),
}


def megabytes(field: str) -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024 / 1e6


def report(**figures: float) -> None:
    """Prints a report once idle threads have stopped spinning and cannot slow the next runtime."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            break
    print(json.dumps(figures), flush=True)


def median_time(work: Callable[[], object], seconds: float) -> float:
    work()  # A warm-up, since the other runtimes have just evicted this one's data from the caches.
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def as_arrays(output: Any) -> list[NDArray[Any]]:
    """A list of maps, as ZipMap gives it, becomes a matrix of its keys and one of its values."""
    if isinstance(output, list):
        values = [list(row.values()) for row in output]
        return [np.array([list(row) for row in output]), np.array(values)]
    return [output.astype(str) if output.dtype == object else output]


def main() -> None:
    runtime, folder, threads, outputs_file = sys.argv[1:]
    load = RUNTIMES[runtime]()
    feeds = dict(np.load(Path(folder, "inputs.npz")))
    at_rest = megabytes("VmRSS")

    start = time.perf_counter()
    try:
        run = load(str(Path(folder, "model.onnx")), int(threads))
        outputs = run(feeds)
    except Exception as error:
        sys.exit(f"{runtime}: {error}")
    first_result = time.perf_counter() - start
    np.savez(outputs_file, *(array for output in outputs for array in as_arrays(output)))
    report(first_result=first_result)

    for line in sys.stdin:
        seconds = median_time(partial(run, feeds), float(line))
        report(time=seconds, memory=megabytes("VmHWM") - at_rest)


if __name__ == "__main__":
    main()
