"""The wheel's entry point for the `tenon` command.

It executes the bundled program. But if `-p` names a Python file, the same command runs as a library
inside this process, where it can call the file's operators.
"""

import ctypes
import io
import os
import re
import runpy
import signal
import sys
from pathlib import Path

from tenon import _native, _operators

_BIN = Path(__file__).parent / "bin"
# FILE.py or FILE.py:NAME, perhaps in one word with its option.
_PYTHON_FILE = re.compile(r"(?P<option>-p|--provider=)?(?P<path>.+\.py)(:(?P<name>[^:=/]+))?")


def _find_python_files(words: list[str]) -> dict[int, re.Match[str]]:
    """Maps the position of each word that chooses a Python file as a provider to its parts."""
    return {
        position: match
        for position, word in enumerate(words)
        if (match := _PYTHON_FILE.fullmatch(word))
        and (match["option"] or words[position - 1] in ("-p", "--provider"))
    }


def _load_provider(path: str, name: str | None) -> _operators.Provider:
    if not os.path.isfile(path):
        sys.exit(f"tenon: there is no file {path}")
    sys.path.insert(0, str(Path(path).resolve().parent))
    values = runpy.run_path(path, run_name=Path(path).stem).values()
    providers = {value.name: value for value in values if isinstance(value, _operators.Provider)}
    if not providers:
        sys.exit(f"tenon: {path} has no global variable that is a tenon.Provider")
    if name is None and len(providers) == 1:
        (name,) = providers
    if name is None or name not in providers:
        sys.exit(f"tenon: choose {' or '.join(f'{path}:{each}' for each in providers)}")
    return providers[name]


def _run_with_python_file(words: list[str], position: int, match: re.Match[str]) -> int:
    table = _operators.Table(_load_provider(match["path"], match["name"]))
    library = _BIN / "tenon-command.so"
    entry = ctypes.cast(ctypes.CDLL(str(library)).TenonCommandMain, ctypes.c_void_p).value
    assert entry is not None
    # The library is also the provider. The colon keeps one in its path from starting the options.
    words[position] = f"{match['option'] or ''}{library}:"
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # Nothing flushes it in verify's children.
    return _native.run_command(entry, table.address, list(map(os.fsencode, words)))


def main() -> None:
    # Python ignores SIGPIPE, and the program would inherit that setting.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    words = ["tenon", *sys.argv[1:]]
    files = _find_python_files(words)
    if not files:
        os.execv(_BIN / "tenon", words)
    if len(files) > 1:
        sys.exit("tenon: only one of the providers can be a Python file")
    sys.exit(_run_with_python_file(words, *files.popitem()))


if __name__ == "__main__":
    main()
