"""Runs that meet a signal or the interpreter's exit."""

import signal
import sys

import numpy as np
import onnx
import pytest

import tenon
from harness import build, run, session

COUNT = build(
    """sum = Loop(n, , zero) <body = body (int64 i, bool go, int64 s) => (bool on, int64 t) {
        on = Identity(go) t = Add(s, one) }>
    y = Cast <to = 8> (sum)""",
    {"n": np.int64(0)},
    {"zero": 0, "one": 1},
)
FOREVER = {"n": np.int64(2**62)}


@pytest.fixture
def alarm():
    """Has a handler called 50 ms of processor time from now."""

    def start(handler):
        signal.signal(signal.SIGVTALRM, handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)

    yield start
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)


def with_timeout(seconds):
    options = tenon.RunOptions()
    options.timeout = seconds
    return options


def test_ctrl_c_stops_a_run(alarm):
    runner = session(COUNT)
    alarm(lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        runner.run(None, FOREVER)
    assert runner.run(None, {"n": 3}) == ["3"]


def test_a_handler_that_raises_nothing_lets_the_run_go_on(alarm):
    runner, options, seen = session(COUNT), with_timeout(60), []

    def handler(*_):
        seen.extend(runner.run(None, {"n": 3}))
        options.terminate = True

    alarm(handler)
    with pytest.raises(tenon.Error, match="cancelled"):
        runner.run(None, FOREVER, options)
    assert seen == ["3"]


DAEMONS = """import os, sys, threading, time, tenon
session = tenon.InferenceSession(sys.argv[1])
def work():
    while True:
        eval(sys.argv[2])
for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
if sys.argv[3:] and os.fork() != 0:
    assert os.wait()[1] == 7 << 8
sys.exit(7)
"""


@pytest.mark.parametrize(
    "arguments",
    [
        ["session.run(None, {'n': 2**62})"],
        ["session.run(None, {'n': 2**62})", "fork"],
        ["session.run(None, {'n': 1})"],
        ["tenon.InferenceSession(sys.argv[1])"],
        ["time.sleep(100)"],
    ],
    ids=" ".join,
)
def test_the_interpreter_exits_quietly_beside_daemon_threads(tmp_path, arguments):
    onnx.save(COUNT, tmp_path / "count.onnx")
    words = sys.executable, "-W", "ignore", "-c", DAEMONS, tmp_path / "count.onnx", *arguments
    assert run(*words, status=7, timeout=60).stderr == ""
