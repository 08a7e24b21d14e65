"""The Python package."""

import sys
import threading

import numpy as np
import pytest

import tenon
from harness import DIGITS, assert_close, build, noise, session

PIXELS = np.abs(noise(3, 8, 8))


@pytest.fixture(scope="module")
def digits():
    return tenon.InferenceSession(DIGITS)


def test_describes_inputs_and_outputs(digits):
    assert digits.get_inputs() == [tenon.NodeArg("pixels", "tensor(float)", ["batch", 8, 8])]
    assert digits.get_outputs() == [tenon.NodeArg("probabilities", "tensor(float)", ["batch", 10])]


@pytest.mark.parametrize("source", [str(DIGITS), DIGITS, DIGITS.read_bytes()], ids=type)
def test_opens_paths_and_bytes(digits, source):
    options = tenon.SessionOptions()
    options.intra_op_num_threads = 1
    runner = tenon.InferenceSession(source, sess_options=options, providers=["cpu"])
    (result,) = runner.run(output_names=["probabilities"], input_feed={"pixels": PIXELS})
    np.testing.assert_array_equal(result, digits.run(None, {"pixels": PIXELS})[0])


UNALIGNED = np.frombuffer(b"." + PIXELS.tobytes(), np.float32, offset=1).reshape(PIXELS.shape)


@pytest.mark.parametrize(
    "pixels",
    [
        np.asfortranarray(PIXELS),
        PIXELS.repeat(2, 2)[:, :, ::2],
        PIXELS.astype(">f4"),
        UNALIGNED,
        PIXELS.tolist(),
    ],
    ids=["fortran", "strided", "big-endian", "unaligned and read-only", "lists"],
)
def test_takes_arrays_however_they_are_stored(digits, pixels):
    assert_close(digits.run(None, {"pixels": pixels})[0], digits.run(None, {"pixels": PIXELS})[0])


def test_scalars_and_a_subset_of_outputs():
    feeds = {"x": np.array(3, np.int32)}
    runner = session(build("a = Neg(x) b = Mul(x, x)", feeds, outputs=["a", "b"]))
    (b,) = runner.run(["b"], feeds)
    assert (b.shape, b.dtype, b) == ((), np.int32, 9)
    assert runner.run(["b", "a"], {"x": 4}) == [16, -4]
    with pytest.raises(tenon.Error, match="should be int32, but is float64"):
        runner.run(None, {"x": 4.5})


@pytest.mark.parametrize(
    ("names", "feeds", "message"),
    [
        (None, {"image": PIXELS}, 'no input "image"; it has "pixels"'),
        (None, {}, 'no value is given for the input "pixels"'),
        (None, {"pixels": PIXELS.astype(float)}, '"pixels" should be float32, but is float64'),
        (None, {"pixels": PIXELS[0]}, r"should have shape \[batch, 8, 8\], but has shape \[8, 8\]"),
        (None, {"pixels": PIXELS[:, :7]}, r"but has shape \[3, 7, 8\]"),
        (None, {"pixels": None}, '"pixels" has the unsupported type object'),
        (None, {"pixels": [[1], [1, 2]]}, '"pixels" cannot become an array'),
        (["digit"], {"pixels": PIXELS}, 'no output "digit"; it has "probabilities"'),
    ],
)
def test_a_wrong_call_leaves_the_session_usable(digits, names, feeds, message):
    with pytest.raises(tenon.Error, match=message):
        digits.run(names, feeds)
    assert_close(digits.run(None, {"pixels": PIXELS})[0].sum(1), np.ones(3))


def test_a_negative_thread_count_is_refused():
    with pytest.raises(tenon.Error, match="thread count"):
        tenon.InferenceSession(DIGITS, tenon.SessionOptions(intra_op_num_threads=-1))


def test_other_threads_go_on_during_a_run():
    feeds = {"x": noise(300, 300)}
    runner = session(build("y = MatMul(x, x)", feeds), threads=1)
    go, went = threading.Event(), []
    other = threading.Thread(target=lambda: went.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now the other thread runs only if this one gives up the GIL.
    try:
        other.start()
        go.set()
        for _ in range(2000):
            if not went:
                runner.run(None, feeds)
        assert went
    finally:
        sys.setswitchinterval(interval)
        other.join()
