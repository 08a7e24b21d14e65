import os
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

# The kind, ONNX's element type, the shape, and an array, a list of bytes or a list of feeds.
_Feed: TypeAlias = tuple[int, int, tuple[int, ...], object] | DeviceValue

class Session:
    def upload(self, name: str, feed: _Feed, /) -> DeviceValue: ...
    def inputs(self) -> list[_Port]: ...
    def outputs(self) -> list[_Port]: ...
    def run(
        self, names: list[str], feeds: dict[str, _Feed], kept: list[str], donated: list[str], /
    ) -> list[Any]: ...

class Options:
    def __init__(
        self,
        threads: int,
        optimize: bool,
        fallback: bool,
        cache_folder: str | None,
        providers: _Providers,
        /,
    ) -> None: ...

def open_file(path: str | os.PathLike[str], options: Options, /) -> Session: ...
def open_bytes(model: bytes | bytearray | memoryview, options: Options, /) -> Session: ...
