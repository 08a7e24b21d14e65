"""`python -m tenon`, and the package that it puts in the place of onnxruntime."""

import json
import os
import sys

import pytest

import tenon
from harness import DIGITS, run

SCRIPT = """import sys, onnxruntime, neighbour
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
print(issubclass(InvalidArgument, onnxruntime.Error), __name__, sys.argv[1:])
sys.exit(3)"""
IS_TENON = "import onnxruntime; print(onnxruntime.get_build_info()[:5])"


def switched(*words, **options):
    return run(sys.executable, "-m", "tenon", *words, **options).stdout


@pytest.fixture
def real(tmp_path):
    """The variables with which another package named onnxruntime is installed."""
    for name, text in {
        "__init__.py": "raise SystemExit('the real engine')",
        "capi/engine.py": "",
        "quantization/__init__.py": "from onnxruntime import InferenceSession",
    }.items():
        path = tmp_path / "site/onnxruntime" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return os.environ | {"PYTHONPATH": f"{tmp_path / 'site'}:{os.environ['PYTHONPATH']}"}


def test_a_script_a_module_and_code_get_tenon(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "neighbour.py").touch()
    ways = (
        ([tmp_path / "script.py"], None),
        (["-m", "script"], tmp_path),
        (["-c", SCRIPT], tmp_path),
    )
    for words, folder in ways:
        assert switched(*words, "-h", "-m", status=3, cwd=folder) == "True __main__ ['-h', '-m']\n"
    assert "no file" in run(sys.executable, "-m", "tenon", "absent.py", status=2).stderr


def test_children_and_grandchildren_get_tenon(tmp_path, real):
    (tmp_path / "parent.py").write_text(f"""import multiprocessing, subprocess, sys
def work():
    exec({IS_TENON!r})
    sys.stdout.flush()
    subprocess.run([sys.executable, "-c", {IS_TENON!r}], check=True)
if __name__ == "__main__":
    for method in "spawn", "forkserver":
        worker = multiprocessing.get_context(method).Process(target=work)
        worker.start()
        worker.join()""")
    assert switched(tmp_path / "parent.py", env=real) == 4 * "Tenon\n"


def test_the_real_packages_tools_are_importable_but_not_its_engine(real):
    code = """import importlib.util, onnxruntime.quantization
assert onnxruntime.quantization.InferenceSession is onnxruntime.InferenceSession
print(importlib.util.find_spec("onnxruntime.capi.engine"))"""
    assert switched("-c", code, env=real) == "None\n"


def test_it_has_the_private_names_that_libraries_use():
    code = """import importlib.metadata, pickle, sys, onnxruntime as ort, tenon
from onnxruntime.capi import _pybind_state as C
session = pickle.loads(pickle.dumps(ort.InferenceSession(sys.argv[1])))
assert session._model_bytes == open(sys.argv[1], "rb").read()
assert ort.InferenceSession(sys.argv[1])._model_path == sys.argv[1]
assert list(session._provider_options) == session._providers == C.get_available_providers()[:1]
assert not hasattr(tenon.InferenceSession, "_model_path") and not hasattr(ort, "NotImplemented")
print(ort.__version__, importlib.metadata.version("onnxruntime"))"""
    assert switched("-c", code, DIGITS) == "1.32.0 1.32.0\n"


def test_a_program_can_replace_it_for_itself_alone(real):
    code = f"""import subprocess, sys, tenon
tenon.replace_onnxruntime()
tenon.replace_onnxruntime()
{IS_TENON}
print(subprocess.run([sys.executable, "-c", "import onnxruntime"]).returncode)"""
    assert run(sys.executable, "-c", code, env=real).stdout == "Tenon\n1\n"


def test_nothing_is_replaced_unasked_or_too_late(monkeypatch):
    assert "onnxruntime" not in sys.modules
    monkeypatch.setitem(sys.modules, "onnxruntime", json)
    with pytest.raises(tenon.Error, match="imported already"):
        tenon.replace_onnxruntime()
