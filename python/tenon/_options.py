"""The options of sessions and runs.

Options that mean something only to ONNX Runtime are accepted and stored, but have no effect.
"""

import enum
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from tenon import _native


class GraphOptimizationLevel(enum.IntEnum):
    """ORT_DISABLE_ALL turns the optimizer off. Every other level turns all of it on."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Has no effect. In both modes, Tenon runs one node at a time on all threads."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    intra_op_num_threads: int = 0  # 0: one for each processor that the process may use.
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    fallback: bool = True  # False: fail if the chosen providers leave nodes to "cpu".
    cache_folder: str | os.PathLike[str] | None = None  # For compiled subgraphs; "" for nowhere.
    memory_limit: int = 0  # In bytes of tensors, for the session and all its runs; 0 for none.
    allow_newer_opsets: bool = False  # True: run them as the newest opsets that Tenon knows.
    disabled_rewrites: Sequence[str] = ()  # The optimizer's rewrites to leave out, by their names.

    # The remaining options exist for compatibility with ONNX Runtime, and have no effect.
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        # A new dict is made, since shallow copies of these options share the old one.
        self._entries = self._entries | {key: value}

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise _native.Error(f'the session options have no entry "{key}"')
        return self._entries[key]


class RunOptions:
    __slots__ = ("_entries", "_stop", "log_severity_level", "log_verbosity_level", "logid")

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self._entries: dict[str, str] = {}
        self._stop = _native.Stop()

    @property
    def terminate(self) -> bool:
        """While this is set, from any thread, runs with these options fail at their next node."""
        return self._stop.is_asked

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop.is_asked = bool(value)

    @property
    def timeout(self) -> float:
        """The seconds after which a run fails at its next node; 0 for no limit."""
        return self._stop.timeout

    @timeout.setter
    def timeout(self, seconds: float) -> None:
        self._stop.timeout = seconds

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise _native.Error(f'the run options have no entry "{key}"')
        return self._entries[key]
