# The interface of the extension module that python/native.cc defines.

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Providers: TypeAlias = list[tuple[str, dict[str, str]]]
# The fields of _elements.Port.
_Port: TypeAlias = tuple[str, int, list[int | str | None], bool, int, bool, int]

version: str
peer_version: str  # The release of ONNX Runtime that Tenon stands in for.

class Error(RuntimeError): ...

# The class to raise for each of ONNX Runtime's error codes. tenon.errors fills it in.
error_classes: dict[int, type[Error]]

class DeviceValue:
    @property
    def _element(self) -> int: ...
    @property
    def _address(self) -> int: ...
    @property
    def is_on_device(self) -> bool: ...
    @property
    def shape(self) -> list[int]: ...
    def numpy(self) -> NDArray[Any]: ...

class Texts:
    # Returns None unless every item is a str or bytes. The list must not change afterwards.
    @staticmethod
    def of(items: list[object], /) -> Texts | None: ...

# An input for a run. The tuple holds the kind of value, ONNX's element type, the shape and the
# data. The data is an array for numbers, Texts for strings, or a list of feeds for a container.
_Feed: TypeAlias = tuple[int, int, tuple[int, ...], object] | DeviceValue
# Makes the feed for a named input. It is not called for a contiguous array of plain numbers.
_Convert: TypeAlias = Callable[[str, object], _Feed]

class _Runner:
    # An output that `targets` names is written into that array or value, and returned as None.
    # Appends each step's index, start and end to `times`.
    def run(
        self,
        names: list[str],
        inputs: dict[str, object],
        convert: _Convert,
        kept: Sequence[str],
        donated: Sequence[str],
        targets: dict[str, object] | None,
        stop: Stop | None,
        times: list[int] | None,
        /,
    ) -> list[Any]: ...

class Session(_Runner):
    tables: Sequence[object]  # Keeps the tables of providers in Python alive.
    def upload(self, name: str, value: object, convert: _Convert, /) -> DeviceValue: ...
    def inputs(self) -> list[_Port]: ...
    def outputs(self) -> list[_Port]: ...
    def metadata(self) -> dict[str, str]: ...
    def properties(self) -> dict[str, str]: ...
    # Returns each step's name, operator and provider.
    def steps(self) -> list[tuple[str, str, str]]: ...
    # Returns the provider and its reason, for each time that one declined a step.
    def refusals(self) -> list[tuple[str, str]]: ...

class State(_Runner):
    def __init__(self, session: Session, carries: list[tuple[str, str]], /) -> None: ...

class Stop:
    is_asked: bool
    timeout: float

# A provider whose kernels are _kernels.Kernel objects, which the caller keeps alive. A line has the
# domain, the operator, the first and last opsets, a bit for each element type, and the kernel.
class Table:
    def __init__(
        self, name: str, lines: Sequence[tuple[str, str, int, int, int, object]], /
    ) -> None: ...
    @property
    def address(self) -> int: ...

class Options:
    tables: Sequence[object]  # As in Session.
    def __init__(
        self,
        threads: int,
        optimize: bool,
        fallback: bool,
        cache_folder: str | None,
        data_folder: str,
        providers: _Providers,
        memory_limit: int,
        allow_newer_opsets: bool,
        disabled_rewrites: Sequence[str],
        /,
    ) -> None: ...
    def trust(self, lends_model: bool, trusts_plan: bool, /) -> None: ...
    # The warnings of the session that was opened or compiled with these options.
    def warnings(self) -> list[str]: ...
    def add_shape(self, name: str, shape: Sequence[int], /) -> None: ...
    def add_dimension(self, name: str, size: int, is_denotation: bool, /) -> None: ...
    def add_initializer(
        self, name: str, value: object, convert: _Convert, may_be_unused: bool, /
    ) -> None: ...
    def add_file(self, name: str, contents: object, /) -> None: ...
    # Takes the address of a TenonProviderDef.
    def add_table(self, address: int, /) -> None: ...

def open_file(path: str | os.PathLike[str], options: Options, /) -> Session: ...
def open_bytes(model: bytes | bytearray | memoryview, options: Options, /) -> Session: ...
def compile_file(path: str, plan: str, options: Options, /) -> None: ...
def compile_bytes(model: bytes, plan: str, options: Options, /) -> None: ...

# Calls TenonCommandMain, at the address `entry`. A process may do that only once.
def run_command(entry: int, table: int, words: list[bytes], /) -> int: ...
def options_of(provider: str, /) -> list[str] | None: ...
def providers_from_environment() -> _Providers: ...

# Refers to memory that the caller keeps alive.
def wrap(element: int, shape: Sequence[int], address: int, /) -> DeviceValue: ...
