"""OrtValue and I/O binding."""

import pickle

import ml_dtypes
import numpy as np
import pytest

import tenon as ort
from harness import DEVICE, assert_close, build, noise, parse, session
from tenon import OrtValue
from tenon.errors import InvalidArgument

X = noise(3, 4)
MODEL = build("y = Relu(x) z = Add(x, x)", {"x": X}, outputs=("y", "z"), free=True)


def test_a_value_on_the_host_shares_its_arrays_memory():
    array = X.copy()
    value = OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([3, 4], "tensor(float)", 1)
    assert (value.device_name(), value.data_ptr()) == ("cpu", array.ctypes.data)
    assert (value.is_tensor(), value.has_value(), value.tensor_size_in_bytes()) == (True, True, 48)
    value.update_inplace(2 * X.ravel())
    for view in array, value.numpy(), np.asarray(value), np.from_dlpack(value):
        assert_close(view, 2 * X)
    assert OrtValue.from_dlpack(array).data_ptr() == array.ctypes.data
    assert_close(pickle.loads(pickle.dumps(value)).numpy(), 2 * X)
    with pytest.raises(InvalidArgument, match=r"cannot take tensor\(double\)"):
        value.update_inplace(np.float64(X))


def test_values_of_other_types_and_layouts():
    assert_close(OrtValue.ortvalue_from_numpy(X.T.astype(">f4")).numpy(), X.T)
    assert OrtValue.ortvalue_from_numpy(np.array(3)).shape() == []
    assert OrtValue.ortvalue_from_shape_and_type([2], 10).data_type() == "tensor(float16)"
    halves = OrtValue.ortvalue_from_numpy_with_onnx_type(np.uint16([0x3FC0]), 16)
    assert halves.numpy().tolist() == [ml_dtypes.bfloat16(1.5)]
    with pytest.raises(InvalidArgument, match="no element type"):
        OrtValue.ortvalue_from_numpy(np.zeros(2, "datetime64[s]"))


def test_runs_take_and_give_values():
    model = parse(
        "(float[3, 4] x) => (float[] y, seq(float[]) s) { y = Neg(x) s = SplitToSequence(x) }"
    )
    runner, feeds = session(model), {"x": OrtValue.ortvalue_from_numpy(X)}
    assert_close(runner.run(["y"], feeds)[0], -X)
    y, rows = runner.run_with_ort_values(None, feeds)
    assert_close(y.numpy(), -X)
    assert (rows.is_tensor_sequence(), rows.data_type()) == (True, "seq(tensor(float))")


def test_outputs_are_written_to_an_address_or_made_anew_for_each_shape():
    runner, y = session(MODEL), np.zeros_like(X)
    binding = runner.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, X.shape, X.ctypes.data)
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, 1, y.shape, y.ctypes.data)
    with pytest.raises(InvalidArgument, match="until the session has run"):
        binding.get_outputs()
    runner.run_with_iobinding(binding)
    assert_close(y, np.maximum(X, 0))
    z, bound = binding.get_outputs()
    assert bound.data_ptr() == y.ctypes.data
    bound.update_inplace(X)
    assert_close(y, X)

    binding.bind_cpu_input("x", X[:1])
    with pytest.raises(InvalidArgument, match=r'"y" is float32 \[1, 4\], but'):
        runner.run_with_iobinding(binding)
    binding.clear_binding_outputs()
    binding.bind_output("z")
    runner.run_with_iobinding(binding)
    assert_close(binding.copy_outputs_to_cpu()[0], 2 * X[:1])
    assert_close(z.numpy(), 2 * X)


def test_one_value_as_input_and_output_is_updated():
    runner, value = session(MODEL), OrtValue.ortvalue_from_numpy(X.copy())
    binding = runner.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("z", value)
    for _ in range(3):
        runner.run_with_iobinding(binding)
    assert_close(value.numpy(), 8 * X)


def test_a_cache_that_is_both_past_and_present_is_not_copied():
    cache, row = np.zeros((1, 1, 1 << 15, 8), np.float32), noise(1, 1, 8)
    feeds = {"q": row, "k": cache, "v": cache.copy(), "n": np.int32([0]), "total": np.int32(1)}
    nodes = "y, key, value = com.microsoft.GroupQueryAttention <num_heads = 1, kv_num_heads = 1>"
    model = build(f"{nodes} (q, q, q, k, v, n, total)", feeds, outputs=("y", "key", "value"))
    options = ort.SessionOptions(memory_limit=cache.nbytes // 2)
    runner = ort.InferenceSession(model.SerializeToString(), options)
    binding = runner.io_binding()
    for name, value in feeds.items():
        binding.bind_cpu_input(name, value)
    for output, name in ("key", "k"), ("value", "v"):
        binding.bind_ortvalue_output(output, OrtValue.ortvalue_from_numpy(feeds[name]))
    runner.run_with_iobinding(binding)
    assert_close(cache[0, 0, 0], row[0, 0])
    with pytest.raises(ort.Error, match="limit"):
        runner.run(None, feeds)


@pytest.mark.parametrize("dtype", [object, ml_dtypes.int4])
def test_outputs_that_numpy_lays_out_differently_are_copied(dtype):
    numbers, target = np.float32([1, 2, 3]), OrtValue.ortvalue_from_shape_and_type([3], dtype)
    runner = session(
        build(f"y = Cast <to = {target.element_type()}> (x)", {"x": numbers}, opset=21)
    )
    binding = runner.io_binding()
    binding.bind_cpu_input("x", numbers)
    binding.bind_ortvalue_output("y", target)
    runner.run_with_iobinding(binding)
    assert [int(each) for each in target.numpy()] == [1, 2, 3]


def test_values_move_to_the_sessions_device_and_stay():
    runner = session(build("y = Add(x, x)", {"x": X}), providers=[DEVICE])
    value = OrtValue.ortvalue_from_numpy(X, "gpu")
    target = OrtValue.ortvalue_from_shape_and_type(X.shape, np.float32, "gpu")
    binding = runner.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_output("y", "gpu")
    runner.run_with_iobinding(binding)
    (doubled,) = binding.get_outputs()
    binding.bind_ortvalue_input("x", doubled)
    binding.bind_ortvalue_output("y", target)
    runner.run_with_iobinding(binding)
    for each, factor in (value, 1), (doubled, 2), (target, 4):
        assert (each.device_name(), each._data.is_on_device) == ("gpu", True)
        assert_close(each.numpy(), factor * X)
    with pytest.raises(InvalidArgument, match="has no address"):
        target.data_ptr()


def test_mistakes_in_binding_are_named():
    runner = session(MODEL)
    binding, frozen = runner.io_binding(), np.frombuffer(bytes(48), np.float32).reshape(3, 4)
    mistakes = {
        'no input "y"': lambda: binding.bind_cpu_input("y", X),
        'no output "x"': lambda: binding.bind_output("x"),
        "no output is bound": lambda: runner.run_with_iobinding(binding),
        "read-only": lambda: binding.bind_ortvalue_output(
            "y", OrtValue.ortvalue_from_numpy(frozen)
        ),
        'address on "cuda"': lambda: binding.bind_input("x", "cuda", 0, np.float32, [1], 64),
        "data is null": lambda: binding.bind_input("x", "cpu", 0, np.float32, [1], 0),
        "holds strings": lambda: binding.bind_input("x", "cpu", 0, 8, [1], 64),
    }
    for words, mistake in mistakes.items():
        with pytest.raises(InvalidArgument, match=words):
            mistake()
