"""The options of sessions and runs.

Options that mean something only to ONNX Runtime are accepted and stored, but have no effect.
"""

import enum
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tenon import _custom_ops, _elements, _native, _operators, _providers, errors
from tenon._values import OrtValue


def warn_of_no_effect(setting: str) -> None:
    warnings.warn(f"Tenon cannot honour {setting}, so it has no effect", stacklevel=3)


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


class ExecutionOrder(enum.IntEnum):
    """Has no effect."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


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
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)  # Fixes these inputs' shapes.
    lend_model: bool = False  # True: read weights in place. The file must then stay unchanged.
    trust_plan: bool = False  # True: open a saved plan in spite of memory_limit.
    optimized_model_filepath: str = ""  # Gets a plain copy of the model, with a warning.

    # The remaining options exist for compatibility with ONNX Runtime, and have no effect.
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    use_per_session_threads: bool = True
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    # The methods replace these and never change them, since shallow copies share them.
    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _dimensions: tuple[tuple[str, int, bool], ...] = field(default=(), repr=False)
    _initializers: tuple[tuple[str, OrtValue, bool], ...] = field(default=(), repr=False)
    _files: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)
    _libraries: tuple[str, ...] = field(default=(), repr=False)
    _chosen: tuple[_providers.Provider, ...] = field(default=(), repr=False)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fixes the size of every input's dimension that has this name, such as "batch"."""
        self._dimensions += ((name, size, False),)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._dimensions += ((denotation, size, True),)

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Replaces the model's initializer of this name, if it has one."""
        self._initializers += ((name, value, True),)

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        """Replaces initializers, all of which the model must have."""
        self._initializers += tuple((n, v, False) for n, v in zip(names, values, strict=True))

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        """Supplies the contents of files of external data."""
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            contents = buffer if isinstance(buffer, bytes) else memoryview(buffer).tobytes()
            self._files += ((name, contents[:length]),)

    def register_custom_ops_library(self, path: str | os.PathLike[str]) -> None:
        """Loads a library of custom operators that was written for ONNX Runtime."""
        name = os.fspath(path)
        if os.sep in name:
            name = os.path.abspath(name)
        _custom_ops.load(name)
        if name not in self._libraries:
            self._libraries += (name,)

    def add_provider(self, name: str, options: Mapping[str, object] | None = None) -> None:
        """Chooses a provider for the sessions that are given no `providers`."""
        self._chosen += ((name, options or {}),)

    def has_providers(self) -> bool:
        return bool(self._chosen)

    def add_provider_for_devices(self, *_: object) -> None:
        warn_of_no_effect("add_provider_for_devices")

    def set_provider_selection_policy(self, _: object) -> None:
        warn_of_no_effect("set_provider_selection_policy")

    def set_provider_selection_policy_delegate(self, _: object) -> None:
        warn_of_no_effect("set_provider_selection_policy_delegate")

    def set_load_cancellation_flag(self, _: bool) -> None:
        warn_of_no_effect("set_load_cancellation_flag")

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries = self._entries | {key: value}

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise errors.InvalidArgument(f'the session options have no entry "{key}"')
        return self._entries[key]

    def _to_native(self, choices: Sequence[_providers.Choice], folder: str) -> _native.Options:
        """`folder` is where external data is, unless a config entry names another."""
        native = _native.Options(
            self.intra_op_num_threads,
            self.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL,
            self.fallback,
            None if self.cache_folder is None else os.fspath(self.cache_folder),
            self._entries.get("session.model_external_initializers_file_folder_path", folder),
            [(name, options) for name, options, in_python in choices if not in_python],
            self.memory_limit,
            self.allow_newer_opsets,
            self.disabled_rewrites,
        )
        native.trust(self.lend_model, self.trust_plan)
        for name, shape in self.shapes.items():
            native.add_shape(name, shape)
        for dimension in self._dimensions:
            native.add_dimension(*dimension)
        for name, value, may_be_unused in self._initializers:
            native.add_initializer(name, value.numpy(), _plain_feed, may_be_unused)
        for file in self._files:
            native.add_file(*file)
        native.tables = tables = [_operators.Table(own) for _, _, own in choices if own]
        for table in tables:
            native.add_table(table.address)
        for library in self._libraries:
            native.add_table(_custom_ops.load(library))
        return native


def _plain_feed(name: str, value: object) -> _elements.Feed:
    return _elements.to_feed(_elements.Port(name), value)


class RunOptions:
    __slots__ = (
        *("_entries", "_stop", "log_severity_level", "log_verbosity_level", "logid"),
        "only_execute_path_to_fetches",
    )

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False  # Tenon always does.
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
            raise errors.InvalidArgument(f'the run options have no entry "{key}"')
        return self._entries[key]
