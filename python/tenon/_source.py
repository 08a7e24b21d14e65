"""Where a session's model came from, which is what pickling it takes."""

import os
from dataclasses import dataclass
from pathlib import Path

from tenon import _native


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Source:
    model: Path | bytes
    data_folder: str = ""
    stamp: tuple[int, int] | None = None

    @staticmethod
    def of(given: "str | os.PathLike[str] | bytes | bytearray | memoryview | Source") -> "Source":
        if isinstance(given, Source):
            return given
        if isinstance(given, bytes | bytearray | memoryview):
            return Source(bytes(given))
        path = Path(given).absolute()
        return Source(path, str(path.parent), _stamp(path) if os.path.exists(path) else None)

    def open(self, options: _native.Options) -> _native.Session:
        if isinstance(self.model, bytes):
            return _native.open_bytes(self.model, options)
        return _native.open_file(os.fspath(self.model), options)

    def embedded(self) -> "Source":
        """The same without the need for the file, though still for any external data."""
        if isinstance(self.model, bytes):
            return self
        contents = self.model.read_bytes()
        if _stamp(self.model) != self.stamp:
            raise _native.Error(f"{self.model} has changed since the session opened it")
        # Only a link tells where else its data may lie.
        return Source(contents, str(self.model) if self.model.is_symlink() else self.data_folder)
