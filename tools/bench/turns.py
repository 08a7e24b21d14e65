"""Times several functions in one process and on one thread, alternating between them."""

import os
import statistics
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import onnx
from worker import median_time


def onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.set_default_logger_severity(3)  # Printing warnings would add to its times.
    module: ModuleType = onnxruntime
    return module


def open_session(module: ModuleType, model: onnx.ModelProto, providers: Any = None) -> Any:
    options = module.SessionOptions()
    options.intra_op_num_threads = 1
    return module.InferenceSession(model.SerializeToString(), options, providers)


def take_turns(works: Sequence[Callable[[], object]], seconds: float = 0.02) -> list[list[float]]:
    """Returns, for each function, its median time in each of nine rounds."""
    rounds = [[median_time(work, seconds) for work in works] for _ in range(9)]
    return [list(times) for times in zip(*rounds, strict=True)]


def ratio(theirs: Sequence[float], ours: Sequence[float]) -> float:
    return statistics.median(a / b for a, b in zip(theirs, ours, strict=True))
