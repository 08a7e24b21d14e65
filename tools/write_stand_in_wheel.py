"""Writes a wheel that pip takes for onnxruntime, and that makes `import onnxruntime` give Tenon.

Usage: write_stand_in_wheel.py RECORD REAL_WHEEL OUT_DIR

RECORD is the folder onnxruntime-VERSION.dist-info of Tenon's stand-in. Libraries such as Optimum
import ONNX Runtime's tools in pure Python, so those are taken from its wheel, with their licence.
"""

import base64
import hashlib
import sys
import zipfile
from pathlib import Path

TOOLS = ("quantization/", "tools/", "transformers/", "LICENSE")
WHEEL = b"Wheel-Version: 1.0\nGenerator: tenon\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def record_line(name: str, contents: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(contents)}\n"


def main(record: Path, real_wheel: Path, folder: Path) -> None:
    with zipfile.ZipFile(real_wheel) as real:
        tools = tuple(f"onnxruntime/{name}" for name in TOOLS)
        names = [x for x in real.namelist() if x.startswith(tools) and not x.endswith("/")]
        files = {name: real.read(name) for name in names}
    # This puts the stand-in on sys.path. The folder with the tools has no __init__.py to hide it.
    files["onnxruntime_is_tenon.pth"] = b"tenon/stand_in\n"
    files[f"{record.name}/METADATA"] = (record / "METADATA").read_bytes()
    files[f"{record.name}/WHEEL"] = WHEEL
    listing = "".join(record_line(*file) for file in files.items()) + f"{record.name}/RECORD,,\n"
    files[f"{record.name}/RECORD"] = listing.encode()

    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / "wheel.partial"
    with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, contents in files.items():
            wheel.writestr(name, contents)
    print("Wrote", partial.replace(folder / f"{record.stem}-py3-none-any.whl"))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
