"""The provider for a pretend int8 chip, from the developer's machine to the device."""

import json
import shutil

import numpy as np
import onnx
import pytest

import tenon
from harness import BUILD, build, command, integers, noise, placement, session

NPU = str(BUILD / "examples/libtenon_npu.so")
FEEDS = {"x": noise(1, 8, 20, 18)}
SHAPE = "--shape", "x=1x8x20x18"


def network(blocks, free=True):
    """Quantized as ONNX Runtime's tools do it, except that the clamps stay."""
    constants = {"s": 0.06, "z": np.int8(-20), "low": 0.0, "high": 6.0}
    nodes = ["q = QuantizeLinear(x, s, z) a0 = DequantizeLinear(q, s, z)"]

    def layer(name, formula):
        nodes.append(f"{name}_f = {formula} {name}_q = QuantizeLinear({name}_f, s, z)")
        nodes.append(f"{name} = DequantizeLinear({name}_q, s, z)")

    for i in range(blocks):
        scales = np.linspace(1e-3, 2e-3, 8, dtype=np.float32) / (1 + i)
        constants |= {f"w{i}": np.roll(integers(np.int8, 8, 8, 3, 3), i), f"ws{i}": scales}
        constants |= {
            f"b{i}": np.arange(8, dtype=np.int32) * 500,
            f"bs{i}": scales * np.float32(0.06),
        }
        nodes.append(f"""wf{i} = DequantizeLinear <axis = 0> (w{i}, ws{i})
            bf{i} = DequantizeLinear <axis = 0> (b{i}, bs{i})
            c{i} = Conv <pads = [1, 1, 1, 1]> (a{i}, wf{i}, bf{i})""")
        layer(f"r{i}", f"Clip(c{i}, low, high)" if i % 2 else f"Relu(c{i})")
        layer(f"a{i + 1}", f"Add(a{i}, r{i})")
    layer("p", f"MaxPool <kernel_shape = [3, 2], strides = [2, 2]> (a{blocks})")
    nodes.append("y = Sigmoid(p)")
    return build(" ".join(nodes), FEEDS, constants, free=free)


def assert_like_the_floats(actual, model):
    """A sum that lies on a step's edge may round either way, and later layers pass that on."""
    (expected,) = session(model, optimize=False).run(None, FEEDS)
    assert np.mean(actual != expected) < 0.02
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2 * 0.06 / 4)


def test_it_is_compiled_on_one_side_and_runs_on_the_other_without_its_compiler(tmp_path):
    model, plan, device = network(5), tmp_path / "device/model.tenon", tmp_path / "device"
    onnx.save(model, tmp_path / "model.onnx")
    device.mkdir()
    command("compile", tmp_path / "model.onnx", "-p", NPU, *SHAPE, "-o", plan)
    shutil.copy(BUILD / "examples/libtenon_npu_runtime.so", device / "libtenon_npu.so")
    on_device = {"env": {"TENON_PROVIDER_PATH": str(device), "TENON_CACHE": ""}, "cwd": device}
    idle = command("inspect", tmp_path / "model.onnx", "-p", "npu", *SHAPE, **on_device).stderr
    assert "runs only saved plans" in idle
    (tmp_path / "model.onnx").unlink()

    steps = json.loads(command("inspect", plan, "--json", **on_device).stdout)["nodes"]
    outline = "".join("." if step["depth"] else f" {step['op']}" for step in steps)
    assert outline.startswith(" QuantizeLinear Transpose tenon.Subgraph...... tenon.Subgraph..... ")
    np.save(device / "x.npy", FEEDS["x"])
    assert not command("run", plan, "-i", "x=x.npy", "-o", "out", **on_device).stderr
    assert_like_the_floats(np.load(device / "out/output_0.npy"), model)
    # The weights are only in the chip's programs, in the chip's own order.
    assert integers(np.int8, 8, 8, 3, 3).tobytes() not in plan.read_bytes()


def test_it_also_runs_a_model_directly():
    model = network(2, free=False)
    assert_like_the_floats(session(model, providers=[NPU]).run(None, FEEDS)[0], model)


def test_a_subgraph_that_is_too_small_falls_back():
    model = network(0, free=False)
    assert placement(model, NPU) == placement(model, "cpu")
    with pytest.warns(UserWarning, match="commonest reason is: a single node is not worth"):
        runner = session(model, providers=[NPU])
    assert_like_the_floats(runner.run(None, FEEDS)[0], model)


def test_without_fixed_shapes_it_says_why_it_is_idle():
    with pytest.warns(UserWarning, match="commonest reason is: .*give them with --shape"):
        tenon.InferenceSession(network(2).SerializeToString(), providers=[NPU])


def test_the_log_gives_the_cause_of_a_cache_miss(tmp_path):
    def log(model, *shape):
        onnx.save(model, tmp_path / "model.onnx")
        flags = "-v", "-p", NPU, "--cache", tmp_path / "cache", *(shape or SHAPE)
        return command("inspect", tmp_path / "model.onnx", *flags).stderr

    model = network(1)
    assert "nothing has been saved for these nodes" in log(model)
    assert log(model) == ""
    for file in (tmp_path / "cache").iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    assert "its file is damaged" in log(model)
    assert "differs in the shapes\n" in log(model, "--shape", "x=1x8x10x10")
    weights = next(each for each in model.graph.initializer if each.name == "w0")
    weights.raw_data = weights.raw_data[::-1]
    assert "differs in the weights\n" in log(model)
