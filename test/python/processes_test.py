"""Sessions in other processes: pickled, or inherited through fork."""

import multiprocessing
import os
import pickle
import shutil
from pathlib import Path

import onnx
import pytest

import tenon
from harness import DEVICE, DIGITS, assert_close, build, noise, session

PIXELS = {"pixels": noise(3, 8, 8)}


def in_child(work):
    """Returns what `work` returns or raises after a fork."""
    context = multiprocessing.get_context("fork")
    queue = context.SimpleQueue()

    def report():
        try:
            queue.put(work())
        except Exception as error:
            queue.put(str(error))

    child = context.Process(target=report, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    return queue.get()


def test_a_pickle_needs_no_file(tmp_path):
    path = Path(shutil.copy(DIGITS, tmp_path))
    options = tenon.SessionOptions(intra_op_num_threads=1)
    first = tenon.InferenceSession(path, options, [("cpu", {"isa": "baseline"})])
    saved = pickle.dumps(first)
    path.write_bytes(b"another model")
    with pytest.raises(tenon.Error, match="has changed"):
        pickle.dumps(first)
    second = pickle.loads(pickle.dumps(pickle.loads(saved)))
    assert second.get_session_options() == options
    assert second.get_provider_options() == first.get_provider_options()
    assert_close(second.run(None, PIXELS)[0], first.run(None, PIXELS)[0], 0)


def test_a_pickle_finds_its_external_data_from_any_folder(tmp_path, monkeypatch):
    feeds, w = {"x": noise(2, 40)}, noise(40, 40)
    model = build("y = MatMul(x, w)", feeds, {"w": w})
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    monkeypatch.chdir(tmp_path)
    runner = tenon.InferenceSession("model.onnx")
    monkeypatch.chdir("/")
    assert_close(pickle.loads(pickle.dumps(runner)).run(None, feeds)[0], feeds["x"] @ w)


def private_megabytes():
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Private_Dirty")) / 1e3


@pytest.mark.parametrize("provider", ["cpu", "dnnl"])
def test_a_child_has_its_threads_again_and_shares_the_weights(provider):
    feeds = {"x": noise(4, 4096)}
    runner = session(
        build("y = MatMul(x, w)", feeds, {"w": noise(4096, 4096)}), threads=3, providers=[provider]
    )
    (expected,) = runner.run(None, feeds)

    def work():
        before = private_megabytes()
        (y,) = runner.run(None, feeds)
        return (
            bool((y == expected).all()),
            len(os.listdir("/proc/self/task")),
            private_megabytes() - before,
        )

    agrees, threads, growth = in_child(work)
    assert (agrees, threads) == (True, 3)
    assert growth < 16  # The weights are 67 MB.


@pytest.mark.parametrize("provider", [DEVICE, "opencl"])
def test_a_device_does_not_survive_a_fork(provider):
    feeds = {"x": noise(2, 3)}
    model = build("y = Relu(x)", feeds)
    runners = [session(model, providers=[provider])]
    (expected,) = runners[0].run(None, feeds)
    assert "before this process forked" in in_child(lambda: runners.pop().run(None, feeds))
    assert "before this process forked" in in_child(lambda: session(model, providers=[provider]))
    assert_close(runners[0].run(None, feeds)[0], expected)
