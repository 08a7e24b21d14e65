"""Records a session's timings, and writes them as a trace that Perfetto opens."""

import json
import os
import threading
import time
from datetime import datetime
from pathlib import Path

from tenon._files import write_whole

_MOST_EVENTS = 1_000_000


class Profile:
    """A trace whose events are named like ONNX Runtime's, so that tools for those can read it."""

    def __init__(self, prefix: str) -> None:
        self._file = Path(f"{prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}.json")
        self.start_time = time.time_ns()
        self._origin = time.monotonic_ns()
        self._runs: list[tuple[int, int, int, list[int]]] = []
        self._events = 0

    def add_run(self, start: int, times: list[int]) -> None:
        if self._events < _MOST_EVENTS:
            self._events += 1 + len(times) // 3
            self._runs.append((threading.get_native_id(), start, time.monotonic_ns(), times))

    def write(self, steps: list[tuple[str, str, str]]) -> str:
        def span(thread: int, start: int, end: int) -> dict[str, object]:
            times = {"ts": (start - self._origin) / 1e3, "dur": (end - start) / 1e3}
            return {"ph": "X", "pid": os.getpid(), "tid": thread, **times}

        events = []
        for thread, start, end, times in self._runs:
            events.append({"cat": "Session", "name": "model_run", **span(thread, start, end)})
            for step, begin, finish in zip(times[::3], times[1::3], times[2::3], strict=True):
                name, op, provider = steps[step]
                args = {"op_name": op, "provider": provider or "host", "node_index": str(step)}
                label = {"cat": "Node", "name": f"{name}_kernel_time", "args": args}
                events.append(label | span(thread, begin, finish))
        write_whole(self._file, json.dumps(events).encode())
        return str(self._file)
