#!/usr/bin/env bash
# Installs a wheel into a clean venv, and runs a model from another folder.
# Usage: check_wheel.sh WHEEL [PYTHON], by default with the system's Python.
set -euo pipefail

wheel=$(realpath "$1")
model=$(realpath "$(dirname "$0")/../../examples/digits/digits.onnx")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

"${2:-python3}" -m venv venv
venv/bin/pip install --quiet "$wheel"
venv/bin/python -I - "$model" <<'END'
import sys
from pathlib import Path

import numpy as np


def libraries():
    return {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if ".so" in line}


before = libraries()
import tenon

pixels = np.zeros((1, 8, 8), np.float32)
pixels[:, :, 3:5] = 16
np.save("pixels.npy", pixels)
assert tenon.InferenceSession(sys.argv[1]).run(None, {"pixels": pixels})[0].argmax() == 1
allowed = (sys.prefix, sys.base_prefix, "/lib", "/usr/lib")
foreign = [path for path in libraries() - before if not path.startswith(allowed)]
assert not foreign, foreign
END
venv/bin/tenon run "$model" -i pixels=pixels.npy | grep "argmax 1 "
venv/bin/tenon verify -p "$(dirname "$model")/../python_operators/operators.py" --cases 3 | tail -1
ls venv/lib/python*/site-packages/tenon_rt-*.dist-info/licenses/licenses/protobuf.txt

# With the stand-in's wheel, pip is content and a plain interpreter gets Tenon as onnxruntime. Without
# it, so does a child of `python -m tenon` that ignores PYTHONPATH.
uses_tenon="import ctypes, onnxruntime as o
ctypes.CDLL(o.__path__[0] + '/capi/libonnxruntime.so').OrtGetApiBase
assert o.get_build_info().startswith('Tenon')"
venv/bin/python -m tenon -c 'import subprocess, sys
subprocess.run([sys.executable, "-I", "-c", sys.argv[1]], check=True)' "$uses_tenon"
venv/bin/pip install --quiet "$(dirname "$wheel")"/stand-in/onnxruntime-*.whl
venv/bin/pip install --quiet --no-index "onnxruntime>=1.20"
venv/bin/python -c "$uses_tenon"
echo "The wheel works."
