"""InferenceSession, State, and the classes that describe a model."""

import copy
import copyreg
import os
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from tenon import _background, _elements, _native, _providers
from tenon._binding import IOBinding
from tenon._options import RunOptions, SessionOptions, warn_of_no_effect
from tenon._profile import Profile
from tenon._source import Source
from tenon._values import OrtValue


@dataclass(frozen=True)
class NodeArg:
    """An input or output of a model. In `shape`, a free dimension is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]
    graph_description: str = ""


def _node_arg(port: _elements.Port) -> NodeArg:
    return NodeArg(port.name, port.type, list(port.shape or []))


def _on_device(
    names: list[str], feeds: dict[str, object], kept: Sequence[str], donated: Sequence[str]
) -> tuple[Sequence[str], Sequence[str]]:
    """Checks a run's `keep_on_device` and `donate`, and returns them as lists."""
    if kept and (isinstance(kept, str) or set(kept) - set(names)):
        raise ValueError(f"keep_on_device must be a list of some of {names}")
    if not all(isinstance(feeds.get(name), _native.DeviceValue) for name in donated):
        raise ValueError("donate must be a list of inputs that are DeviceValues")
    return list(kept), list(donated)


class InferenceSession:
    """A model ready to run. Several threads may run it at once.

    `providers` are names such as "cpu", paths of libraries, or pairs of either with a dict of
    options, in order of priority. "cpu" takes what the others leave. Provider objects come first.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
        sess_options: SessionOptions | None = None,
        providers: Sequence[_providers.Provider] | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
        *,
        enable_fallback: bool = True,
        **others: object,
    ) -> None:
        for name, value in others.items():
            if value:
                warn_of_no_effect(name)
        self._source = Source.of(path_or_bytes)
        self._options = options = copy.copy(sess_options or SessionOptions())
        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        self._open(_providers.choose(providers or options._chosen, provider_options))
        if path := options.optimized_model_filepath:
            self._source.copy_to(Path(path))
            message = f"Tenon saves no optimized models, so {path} is a plain copy"
            warnings.warn(message, stacklevel=2)

    def _open(self, choices: list[_providers.Choice]) -> None:
        settings = self._options._to_native(choices, self._source.data_folder)
        session = self._source.open(settings)
        session.tables = settings.tables
        self._session, self._choices = session, choices
        # A lent model's initializers and files must outlive the session too.
        self._settings = settings if self._options.lend_model else None
        for message in settings.warnings() + _providers.find_idle(choices, session):
            warnings.warn(message, stacklevel=3)
        self._inputs = {port[0]: _elements.Port(*port) for port in self._session.inputs()}
        self._output_names = [port[0] for port in self._session.outputs()]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model and the options, and loading it opens a new session."""
        own_class = type(self)
        if any("__getstate__" in vars(each) for each in own_class.__mro__[:-1]):
            return vars(copyreg)["__newobj__"], (own_class,), self.__getstate__()
        base = next(each for each in own_class.__mro__ if each.__module__.startswith("tenon."))
        options = copy.copy(self._options)
        options.optimized_model_filepath = ""
        source = self._source.for_pickle(options.lend_model)
        return base, (source, options, [own or (name, given) for name, given, own in self._choices])

    def get_inputs(self) -> list[NodeArg]:
        """Returns the inputs that have no default."""
        return [_node_arg(port) for port in self._inputs.values() if not port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(_elements.Port(*port)) for port in self._session.outputs()]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Returns the inputs that have a default, which a run may override."""
        return [_node_arg(port) for port in self._inputs.values() if port.has_default]

    def get_providers(self) -> list[str]:
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        # A saved plan brings its own providers.
        steps = [] if self._choices or self._options._libraries else self._session.steps()
        others = [_providers.Choice(name, {}) for _, _, name in steps if name not in ("", "cpu")]
        return _providers.describe(self._choices or others)

    def set_providers(
        self,
        providers: Sequence[_providers.Provider] | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
    ) -> None:
        """Opens the model again with other providers. If that fails, nothing changes."""
        choices = _providers.choose(providers, provider_options)
        is_same = list(_providers.describe(choices).items()) == list(
            self.get_provider_options().items()
        )
        if not is_same or any(choice.in_python for choice in choices + self._choices):
            self._open(choices)
            if self._profile:
                self._profile = Profile(self._options.profile_file_prefix)

    def disable_fallback(self) -> None:
        """Does nothing, since Tenon never repeats a failed run on another provider."""

    def enable_fallback(self) -> None:
        warn_of_no_effect("enable_fallback")

    def get_session_options(self) -> SessionOptions:
        return copy.copy(self._options)

    def get_modelmeta(self) -> ModelMetadata:
        found = self._session.properties()
        names = ("producer_name", "graph_name", "domain", "doc_string")
        producer, graph, domain, description = (found[name] for name in names)
        version, custom = int(found["model_version"]), self._session.metadata()
        return ModelMetadata(
            producer, graph, domain, description, version, custom, found["graph_doc_string"]
        )

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_time if self._profile else 0

    def end_profiling(self) -> str:
        """Ends profiling, writes the trace and returns its file name; "" if profiling was off."""
        name = self._profile.write(self._session.steps()) if self._profile else ""
        self._profile = None
        return name

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: RunOptions | None = None,
        *,
        keep_on_device: Sequence[str] = (),
        donate: Sequence[str] = (),
    ) -> list[Any]:
        """Computes the named outputs, or all of them. The GIL is released meanwhile.

        A tensor is an array, or a DeviceValue if `keep_on_device` names it. A sequence is a list, a
        map is a dict, and an optional without a value is None. The inputs that `donate` names must
        be DeviceValues, and cannot be used again after the run.
        """
        names = output_names or self._output_names
        return self._run(self._session, names, input_feed, run_options, keep_on_device, donate)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on another thread, which then calls `callback(outputs, user_data, error)`.

        `error` is "", or else the message of a failure, in which case there are no outputs.
        """
        names, feeds = copy.copy(output_names), {**input_feed}

        def work() -> None:
            try:
                outputs, message = self.run(names, feeds, run_options), ""
            except Exception as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        _background.start(work)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(x) for x in self.run(output_names, input_dict_ort_values, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._run(self, run_options)

    def create_state(self, carry: Mapping[str, str]) -> "State":
        """Starts a series of runs. `carry` maps outputs to the next run's inputs."""
        return State(self, carry)

    def _run(
        self,
        runner: _native.Session | _native.State,
        output_names: Sequence[str],
        input_feed: Mapping[str, object],
        run_options: RunOptions | None,
        keep_on_device: Sequence[str] = (),
        donate: Sequence[str] = (),
        targets: dict[str, object] | None = None,
    ) -> list[Any]:
        if isinstance(output_names, str):
            raise TypeError(f"output_names must be a list, such as [{output_names!r}]")
        if run_options is not None and not isinstance(run_options, RunOptions):
            raise TypeError("run_options must be RunOptions or None")
        names, feeds = [*output_names], {**input_feed}
        kept, donated = (
            _on_device(names, feeds, keep_on_device, donate)
            if keep_on_device or donate
            else ((), ())
        )
        stop, profile = None if run_options is None else run_options._stop, self._profile
        if profile is None:
            return runner.run(names, feeds, self._feed, kept, donated, targets, stop, None)
        start, times = time.monotonic_ns(), list[int]()
        outputs = runner.run(names, feeds, self._feed, kept, donated, targets, stop, times)
        profile.add_run(start, times)
        return outputs

    def upload(self, name: str, value: ArrayLike | _native.DeviceValue) -> _native.DeviceValue:
        """Copies a value to the device that reads the input `name`, so that runs need not."""
        return self._session.upload(name, value, self._feed)

    def _feed(self, name: str, value: object) -> _elements.Feed:
        if isinstance(value, OrtValue):
            value = value._as_input(self, name)
        return _elements.to_feed(self._inputs.get(name) or _elements.Port(name), value)


class State:
    """Keeps the outputs that later runs take as inputs, such as a decoder's key-value caches.

    The runs update these values in place. InferenceSession.create_state makes a State.
    """

    def __init__(self, session: InferenceSession, carry: Mapping[str, str]) -> None:
        self._session = session
        self._tables = session._session.tables  # They must survive the session's set_providers.
        self._state = _native.State(session._session, list(carry.items()))
        self._other_names = [name for name in session._output_names if name not in carry]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Computes the named outputs, or all that are not carried, and updates the carried ones.

        A carried input that `input_feed` has replaces the state's own. If the first run lacks one,
        it starts as zeros, or as an empty cache.
        """
        names = output_names or self._other_names
        return self._session._run(self._state, names, input_feed, run_options)
