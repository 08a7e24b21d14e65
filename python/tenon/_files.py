"""Where the package keeps its stand-in for onnxruntime, and how it writes files."""

import os
from pathlib import Path

# On sys.path, this folder makes `import onnxruntime` give Tenon.
STAND_IN = Path(__file__).parent / "stand_in"
C_LIBRARY = STAND_IN / "onnxruntime/capi/libonnxruntime.so"


def write_whole(path: Path, contents: bytes) -> None:
    """Writes a file whole or not at all."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(contents)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
