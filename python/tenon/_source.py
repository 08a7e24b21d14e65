"""Remembers where a session's model came from, so that the session can be pickled."""

import os
from dataclasses import dataclass
from pathlib import Path

from tenon import _native, errors
from tenon._files import write_whole


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Source:
    model: Path | bytes
    data_folder: str = ""
    stamp: tuple[int, int] | None = None  # The file's size and modification time when opened.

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

    def compile(self, plan: str, options: _native.Options) -> None:
        if isinstance(self.model, bytes):
            return _native.compile_bytes(self.model, plan, options)
        return _native.compile_file(os.fspath(self.model), plan, options)

    def copy_to(self, path: Path) -> None:
        contents = self.model if isinstance(self.model, bytes) else self.model.read_bytes()
        write_whole(path, contents)

    def for_pickle(self, is_lent: bool) -> "Source":
        """Returns a source that holds the model's bytes. External data stays in its files.

        A lent file stays where it is too, so that all processes map the same one.
        """
        if isinstance(self.model, bytes):
            return self
        contents = None if is_lent else self.model.read_bytes()
        if _stamp(self.model) != self.stamp:
            raise errors.Fail(f"{self.model} has changed since the session opened it")
        if contents is None:
            return self
        # External data may also lie beside a symbolic link's target, as in Hugging Face's cache. To
        # allow that, the native layer needs the path of the link and not only its folder.
        return Source(contents, str(self.model) if self.model.is_symlink() else self.data_folder)
