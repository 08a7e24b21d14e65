"""Sessions and their options."""

import enum
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from tenon import _elements, _native

Provider = str | os.PathLike[str] | tuple[str | os.PathLike[str], Mapping[str, object]]


class GraphOptimizationLevel(enum.IntEnum):
    """Tenon optimizes fully at every level but the first."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_ALL = 99


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    intra_op_num_threads: int = 0  # 0: one for each processor that the process may use.
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    fallback: bool = True  # False: fail if the chosen providers leave nodes to "cpu".
    cache_folder: str | os.PathLike[str] | None = None  # For compiled subgraphs; "" for nowhere.


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A free dimension is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


def _node_arg(port: _elements.Port) -> NodeArg:
    return NodeArg(port.name, port.type, port.shape or [])


def _provider_choice(provider: Provider) -> tuple[str, dict[str, str]]:
    name, options = provider if isinstance(provider, tuple) else (provider, {})
    return os.fspath(name), {key: str(value) for key, value in options.items()}


class InferenceSession:
    """A model ready to run. Several threads may run it at once.

    `providers` are names such as "cpu", paths of libraries, or pairs of either with a dict of
    options, in order of priority. "cpu" takes what the others leave.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
    ) -> None:
        if isinstance(providers, str):
            raise TypeError(f"providers must be a list, such as [{providers!r}]")
        options = sess_options or SessionOptions()
        settings = _native.Options(
            options.intra_op_num_threads,
            options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL,
            options.fallback,
            None if options.cache_folder is None else os.fspath(options.cache_folder),
            [_provider_choice(provider) for provider in providers or ()],
        )
        if isinstance(path_or_bytes, bytes | bytearray | memoryview):
            self._session = _native.open_bytes(path_or_bytes, settings)
        else:
            self._session = _native.open_file(os.fspath(path_or_bytes), settings)
        self._inputs = {port[0]: _elements.Port(*port) for port in self._session.inputs()}
        self._output_names = [output.name for output in self.get_outputs()]

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that every run needs, which leaves out those with a default."""
        return [_node_arg(port) for port in self._inputs.values() if not port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(_elements.Port(*port)) for port in self._session.outputs()]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: None = None,
        *,
        keep_on_device: Sequence[str] = (),
        donate: Sequence[str] = (),
    ) -> list[Any]:
        """Computes the named outputs, or all of them. The GIL is released meanwhile.

        A tensor is an array, or a DeviceValue if `keep_on_device` names it. A sequence is a list, a
        map is a dict, and an optional without a value is None. The inputs that `donate` names must
        be DeviceValues, which the run uses up.
        """
        if isinstance(output_names, str):
            raise TypeError(f"output_names must be a list, such as [{output_names!r}]")
        if run_options is not None:
            raise TypeError("run_options must be None")
        feeds = {name: self._feed(name, value) for name, value in input_feed.items()}
        names = list(output_names or self._output_names)
        if isinstance(keep_on_device, str) or not set(keep_on_device) <= set(names):
            raise ValueError(f"keep_on_device must be a list of some of {names}")
        if not all(isinstance(feeds.get(name), _native.DeviceValue) for name in donate):
            raise ValueError("donate must be a list of inputs that are DeviceValues")
        return self._session.run(names, feeds, list(keep_on_device), list(donate))

    def upload(self, name: str, value: ArrayLike | _native.DeviceValue) -> _native.DeviceValue:
        """Copies a value to where this input is read, so that runs need not."""
        return self._session.upload(name, self._feed(name, value))

    def _feed(self, name: str, value: object) -> _elements.Feed:
        return _elements.to_feed(self._inputs.get(name) or _elements.Port(name), value)
