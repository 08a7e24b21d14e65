# The interface of the extension module that python/native.cc defines.

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Providers: TypeAlias = list[tuple[str, dict[str, str]]]
# The fields of _elements.Port.
_Port: TypeAlias = tuple[str, int, list[int | str | None], bool, int, bool, int]

version: str

class Error(RuntimeError): ...

class DeviceValue:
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
    # Appends each step's index, start and end to `times`.
    def run(
        self,
        names: list[str],
        inputs: dict[str, object],
        convert: _Convert,
        kept: Sequence[str],
        donated: Sequence[str],
        stop: Stop | None,
        times: list[int] | None,
        /,
    ) -> list[Any]: ...

class Session(_Runner):
    def upload(self, name: str, value: object, convert: _Convert, /) -> DeviceValue: ...
    def inputs(self) -> list[_Port]: ...
    def outputs(self) -> list[_Port]: ...
    def metadata(self) -> dict[str, str]: ...
    def properties(self) -> dict[str, str]: ...
    # Returns each step's name, operator and provider.
    def steps(self) -> list[tuple[str, str, str]]: ...

class State(_Runner):
    def __init__(self, session: Session, carries: list[tuple[str, str]], /) -> None: ...

class Stop:
    is_asked: bool
    timeout: float

class Options:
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

def open_file(path: str | os.PathLike[str], options: Options, /) -> Session: ...
def open_bytes(model: bytes | bytearray | memoryview, options: Options, /) -> Session: ...
def options_of(provider: str, /) -> list[str] | None: ...
