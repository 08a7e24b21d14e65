"""Operators in Python, in whole programs: the command, the manual, and an exiting interpreter."""

import re
import sys

import numpy as np
import onnx
import pytest

import tenon
from harness import ROOT, assert_close, build, noise, run, session, write_case

EXAMPLE = ROOT / "examples/python_operators/operators.py"
MANUAL = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python-operators.md").read_text(), re.S)
HEAD = "import os, numpy as np, tenon\nmine = tenon.Provider('mine')\n"


def command(*words, **options):
    return run(sys.executable, "-c", "import tenon._command as c; c.main()", *words, **options)


def example_model(nodes, feeds, **options):
    model = build(nodes, feeds, **options)
    model.opset_import.add(domain="com.example", version=1)
    return model


def test_the_example():
    assert run(sys.executable, EXAMPLE).stdout == "[ 8. -1. -3.]\n"


def test_the_manual(tmp_path, monkeypatch, capsys):
    assert len([line for line in MANUAL[0].splitlines() if line]) <= 10
    monkeypatch.chdir(tmp_path)
    onnx.save(example_model("y = com.example.Difference(x)", {"x": noise(3)}), "model.onnx")
    names = {}
    exec("\n".join(MANUAL), names)
    assert capsys.readouterr().out == "[array([3., 5.], dtype=float32)]\n"
    x = noise(2, 5)
    nodes = """a, b = Split <axis = 1, num_outputs = 2> (x) c = LeakyRelu(a)
        y = com.example.Norms(c)"""
    runner = session(example_model(nodes, {"x": x}), providers=[names["mine"]])
    assert {provider for _, _, provider in runner._session.steps()} == {"mine"}
    expected = np.linalg.norm(np.maximum(x, x / 100)[:, :3], axis=1)
    assert_close(runner.run(None, {"x": x})[0], expected)


def test_verify_passes_the_example(tmp_path):
    report = command("verify", "-p", EXAMPLE, "--cases", 4, "--elements", 500, cwd=tmp_path).stdout
    assert re.search(r"ran on mine\n[1-9]\d+ passed, 0 failed", report)


def test_verify_checks_a_custom_operator_on_cases_in_folders(tmp_path):
    feeds = {"x": noise(2, 5)}
    model = example_model("y = com.example.Difference(x)", feeds)
    write_case(tmp_path / "right", model, [(feeds, [np.diff(feeds["x"])])])
    write_case(tmp_path / "wrong", model, [(feeds, [-np.diff(feeds["x"])])])
    report = command("verify", f"--provider={EXAMPLE}:mine", tmp_path, "-v", status=1).stdout
    assert re.search(r"FAIL \S*wrong.*1 passed, 1 failed", report, re.S)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x", r'the output "\w+"'),
        ("[][0]", r"IndexError: list index out of range\n.*ops\.py\", line 4"),
        ("os.abort()", "it crashed"),
    ],
)
def test_verify_finds_a_fault(tmp_path, body, message):
    source = f"{HEAD}@mine.operator('Neg', types=np.float32)\ndef neg(x): return {body}"
    (tmp_path / "ops.py").write_text(source)
    words = "verify", "-p", "ops.py", "--cases", 3, "--only", "Neg_*"
    assert re.search(f"FAIL Neg_float32.*{message}", command(*words, cwd=tmp_path, status=1).stdout)


def test_verify_forks_beside_a_busy_thread(tmp_path):
    source = f"""{HEAD}import threading
mine.operator("Neg", types=np.float32)(np.negative)
def spin():
    while True: pass
threading.Thread(target=spin, daemon=True).start()"""
    (tmp_path / "ops.py").write_text(source)
    words = "verify", "-pops.py", "--cases", 5, "--only", "Neg_*"
    assert "0 failed" in command(*words, cwd=tmp_path, timeout=120).stdout


@pytest.mark.parametrize(
    ("source", "choice", "message"),
    [
        ("", "ops.py", "no global variable"),
        ("", "absent.py", "there is no file absent.py"),
        (f"{HEAD}b = tenon.Provider('b')", "ops.py", "choose ops.py:mine or ops.py:b"),
    ],
)
def test_the_command_explains_a_wrong_file(tmp_path, source, choice, message):
    (tmp_path / "ops.py").write_text(source)
    assert message in command("verify", "-p", choice, cwd=tmp_path, status=1).stderr


DAEMONS = f"""{HEAD}import sys, threading, time
mine.operator("Neg")(lambda x: (eval(sys.argv[2]), -x)[1])
session = tenon.InferenceSession(sys.argv[1], providers=[mine])
def work():
    while True:
        eval(sys.argv[3])
for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
sys.exit(7)
"""
RUN = "session.run(None, {'x': np.ones(5000, np.float32)})"


@pytest.mark.parametrize(
    "arguments",
    [
        ["0", RUN],
        ["time.sleep(100)", RUN],
        ["time.sleep(0.001)", RUN],
        ["0", "tenon.InferenceSession(sys.argv[1], providers=[mine])"],
    ],
    ids=" ".join,
)
def test_the_interpreter_exits_quietly_beside_daemon_threads(tmp_path, arguments):
    onnx.save(build("a = Neg(x) b = Exp(a) y = Neg(b)", {"x": noise(5000)}), tmp_path / "m.onnx")
    words = sys.executable, "-c", DAEMONS, tmp_path / "m.onnx", *arguments
    assert run(*words, status=7, timeout=60).stderr == ""


def test_a_plan_needs_its_provider(tmp_path):
    mine, feeds = tenon.Provider("mine"), {"x": noise(3)}
    mine.operator("Relu")(np.negative)
    tenon.compile(build("y = Relu(x)", feeds).SerializeToString(), tmp_path / "p", providers=[mine])
    with pytest.raises(tenon.Error, match="made for the providers mine"):
        tenon.InferenceSession(tmp_path / "p")
