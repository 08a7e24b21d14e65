"""The first release's programs, providers and configs keep working, as docs/compatibility.md says.

That release is commit e2192d0. include/ and sources/ are verbatim copies of its headers, examples
and test providers. configs/ holds what its `tenon reduce config` wrote for the models of MODELS.
Never edit those files or those models: users cannot edit what they have already shipped either.
"""

import hashlib
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from harness import (
    BUILD,
    DIGITS,
    ROOT,
    assert_close,
    build,
    check,
    command,
    noise,
    placement,
    run,
    session,
    steps,
)

HERE = Path(__file__).parent
BUILT = BUILD / "test/release"


def library(name):
    return str(BUILT / f"librelease_{name}.so")


def operators_on(name, model, provider):
    """The operators that the provider called `name` runs, when loaded from the path `provider`."""
    return [node["op"] for node in steps(model, "-p", provider) if node["provider"] == name]


def test_the_copies_are_unchanged():
    digest = hashlib.sha256()
    for folder in "configs", "include/tenon", "sources":
        for path in sorted((HERE / folder).iterdir()):
            digest.update(path.read_bytes())
    assert digest.hexdigest()[:16] == "ed824488f8cd7905"


def test_the_cpp_program():
    report = run(BUILT / "release_digits", DIGITS).stdout
    assert float(re.search(r"This is a 3, with probability (\S+)", report)[1]) > 0.9
    assert "absent.onnx" in run(BUILT / "release_digits", "absent.onnx", status=1).stderr


def test_the_c_program():
    run(BUILT / "release_c_api_test", DIGITS)  # It checks its own results.


@pytest.mark.parametrize(
    ("source", "name"), [("minimal_provider", "minimal"), ("c_provider", "plain_c")]
)
def test_a_provider_of_one_kernel(source, name):
    feeds = {"x": noise(3, 4)}
    model = build("m = MatMul(x, w) r = Relu(m) y = Neg(r)", feeds, {"w": noise(4, 5)})
    assert operators_on(name, model, library(source)) == ["Relu"]
    check(model, feeds, providers=[library(source)])


def test_the_custom_operator():
    provider = library("custom_operator")

    def difference(attributes):
        nodes = f"d = com.example.Difference {attributes} (x) y = Abs(d)"
        model = build(nodes, {"x": noise(1, 1)}, free=True)
        model.opset_import.append(onnx.helper.make_opsetid("com.example", 1))
        return model

    for attributes, lag in ("", 1), ("<lag = 2>", 2):
        assert operators_on("custom", difference(attributes), provider) == [
            "com.example.Difference"
        ]
        runner = session(difference(attributes), providers=[provider])
        for x in noise(3, 9), noise(2, 2), noise(3, 9):
            assert_close(runner.run(None, {"x": x})[0], np.abs(x[:, lag:] - x[:, :-lag]))
    with pytest.raises(tenon.Error, match="the lag is 0, but must be at least 1"):
        session(difference("<lag = 0>"), providers=[provider])


CHIP = library("subgraph_provider")


def test_the_subgraph_provider_computes_in_its_own_memory():
    bias = noise(4)
    nodes = "a = Add(x, b) r = Relu(a) m = Mul(r, a) y = Tanh(m)"
    model = build(nodes, {"x": noise(1, 4)}, {"b": bias})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    assert placement(model, CHIP) == "Upload Subgraph .Add .Relu .Mul Download Tanh"
    assert "Upload Subgraph .Relu Download" in placement(model, f"{CHIP}:arithmetic=off")
    runner = session(model, providers=[CHIP])
    for x in noise(2, 4), noise(7, 4):
        assert_close(runner.run(None, {"x": x})[0], np.tanh(np.maximum(x + bias, 0) * (x + bias)))


def test_the_subgraph_provider_compiles_only_in_the_first_session(tmp_path):
    x = noise(3, 4)
    onnx.save(build("m = Mul(x, w) y = Relu(m)", {"x": x}, {"w": 2.0}), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", x)
    for number in range(2):
        flags = "-i", "x=x.npy", "-o", number, "-p", CHIP, "--cache", "cache", "-v"
        log = command("run", "m.onnx", *flags, cwd=tmp_path).stderr
        assert ("compiling 2 nodes" in log) == (number == 0)
        assert_close(np.load(tmp_path / f"{number}/output_0.npy"), np.maximum(2 * x, 0))


def test_the_provider_of_quantized_groups():
    feeds = {"x": np.arange(12, dtype=np.uint8).reshape(3, 4) * 9}
    constants = {"w": np.uint8(noise(4, 4) * 3 + 128), "scale": 0.037, "zero": np.uint8(128)}
    nodes = """a = DequantizeLinear(x, scale, zero) b = DequantizeLinear(w, scale, zero)
        m = MatMul(a, b) q = QuantizeLinear(m, scale, zero) c = DequantizeLinear(q, scale, zero)
        n = MatMul(c, b) y = QuantizeLinear(n, scale, zero)"""
    model = build(nodes, feeds, constants, opset=21)
    assert placement(model, library("integer")) == "Subgraph .quantized.MatMul .quantized.MatMul"
    check(model, feeds, providers=[library("integer")])


def test_the_provider_of_lowered_convolutions():
    """This provider has no working kernels, so the test can only inspect the model."""
    feeds = {"x": noise(1, 2, 3, 3), "c": np.ones((1, 2, 1, 1), bool)}
    model = build("a = Conv(x, w) y = Where(c, a, a)", feeds, {"w": noise(2, 2, 1, 1)})
    expected = ["Transpose", "tenon.lowered.Conv", "Transpose", "Where"]
    assert operators_on("lowering", model, library("lowering")) == expected


@pytest.fixture(params=["contracts", "contracts_subgraphs"])
def contracts(request):
    """The provider of contracts.cc, in each of its two forms."""
    return library(request.param)


def leaky_relu(x, slope):
    return np.where(x < 0, slope * x, x)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_nested_parallel_loop_runs_serially(contracts, rows):
    x = noise(rows, 20)
    runner = session(build("y = test.NestedLoops(x)", {"x": x}), providers=[contracts], threads=4)
    for _ in range(3):
        assert_close(runner.run(None, {"x": x})[0], x)


def test_infer_runs_before_each_run_even_if_the_shapes_repeat(contracts):
    feeds = {"x": noise(1)}
    runner = session(build("y = test.CountInferCalls(x)", feeds), providers=[contracts])
    counts = [runner.run(None, feeds)[0].item() for _ in range(4)]
    assert min(np.diff(counts)) >= 1


# The provider's own fallback for the slope is 0.5, and ONNX's default is 0.01.
SLOPES = [("", 0.5), ("<alpha = 0.25>", 0.25), ("<alpha = 0.01>", 0.01)]


@pytest.mark.parametrize(("attributes", "slope"), SLOPES)
def test_an_attribute_is_absent_exactly_if_the_model_omits_it(contracts, attributes, slope):
    x = noise(3, 4)
    model = build(f"y = LeakyRelu {attributes} (x)", {"x": x})
    check(model, {"x": x}, [leaky_relu(x, slope)], providers=[contracts])


@pytest.mark.parametrize(("attributes", "slope"), SLOPES)
def test_a_lowered_product_carries_its_bias_and_activation(contracts, attributes, slope):
    x, weights, bias = noise(3, 4), noise(4, 5), noise(5)
    nodes = f"m = MatMul(x, w) a = Add(m, b) y = LeakyRelu {attributes} (a)"
    model = build(nodes, {"x": x}, {"w": weights, "b": bias})
    assert placement(model, contracts).removeprefix("Subgraph .") == "lowered.MatMul"
    check(model, {"x": x}, [leaky_relu(x @ weights + bias, slope)], providers=[contracts])


def test_the_nodes_of_several_outputs_arrive_as_one_subgraph():
    """No output needs all the nodes, and z shares no node with the other two."""
    provider = library("contracts_subgraphs")
    x, bias = noise(3, 4), noise(4)
    nodes = "a = Add(x, b) y = LeakyRelu(a) w = Add(a, b) z = LeakyRelu(x)"
    model = build(nodes, {"x": x}, {"b": bias}, outputs=["y", "w", "z"])
    subgraph, *body = placement(model, provider).split()
    assert (subgraph, sorted(body)) == ("Subgraph", [".Add", ".Add", ".LeakyRelu", ".LeakyRelu"])
    expected = {"y": leaky_relu(x + bias, 0.5), "w": x + bias + bias, "z": leaky_relu(x, 0.5)}
    runner = session(model, providers=[provider])
    for names in ["y", "w", "z"], ["y"], ["z"], ["w", "y"]:
        for name, actual in zip(names, runner.run(names, {"x": x}), strict=True):
            assert_close(actual, expected[name])


def convolutional():
    constants = {"w": noise(16, 3, 3, 3), "v": noise(16, 16, 1, 1), "head": noise(10, 16)}
    constants |= {"mean": noise(16), "one": np.ones(16, np.float32)}
    nodes = """c = Conv(x, w) n = BatchNormalization(c, one, mean, mean, one) r = Relu(n)
        p = MaxPool <kernel_shape = [2, 2]> (r) d = Conv(p, v) s = Add(d, p)
        h = HardSigmoid(s) m = Mul(s, h) g = GlobalAveragePool(m) f = Flatten(g)
        y = Gemm <transB = 1> (f, head)"""
    return build(nodes, {"x": noise(1, 3, 16, 16)}, constants, opset=13)


def transformer():
    constants = {name: noise(16, 16, seed=i) for i, name in enumerate(["wq", "wk", "wv", "wo"])}
    constants |= {"gain": noise(16), "heads": [1, 6, 2, 8], "whole": [1, 6, 16]}
    constants |= {"half": 0.5, "one": 1.0, "two": 2.0, "root2": 2**0.5, "epsilon": 1e-5}
    nodes = """m = ReduceMean <axes = [-1]> (x) c = Sub(x, m) square = Pow(c, two)
        variance = ReduceMean <axes = [-1]> (square) safe = Add(variance, epsilon) d = Sqrt(safe)
        n = Div(c, d) normal = Mul(n, gain)
        q0 = MatMul(normal, wq) q1 = Reshape(q0, heads) q = Transpose <perm = [0, 2, 1, 3]> (q1)
        k0 = MatMul(normal, wk) k1 = Reshape(k0, heads) k = Transpose <perm = [0, 2, 3, 1]> (k1)
        v0 = MatMul(normal, wv) v1 = Reshape(v0, heads) v = Transpose <perm = [0, 2, 1, 3]> (v1)
        scores = MatMul(q, k) scaled = Div(scores, two) weights = Softmax <axis = 3> (scaled)
        mixed = MatMul(weights, v) turned = Transpose <perm = [0, 2, 1, 3]> (mixed)
        joined = Reshape(turned, whole) u = MatMul(joined, wo)
        z = Div(u, root2) e = Erf(z) g = Add(e, one) gated = Mul(u, g) gelu = Mul(gated, half)
        y = Add(gelu, x)"""
    return build(nodes, {"x": noise(1, 6, 16)}, constants, opset=13)


def quantized():
    constants = {"w": np.int8(noise(8, 3, 3, 3) * 20), "head": np.int8(noise(200, 10) * 20)}
    constants |= {"scale": 0.05, "zero": np.uint8(128), "signed_zero": np.int8(0)}
    nodes = """q = QuantizeLinear(x, scale, zero) a = DequantizeLinear(q, scale, zero)
        b = DequantizeLinear(w, scale, signed_zero) c = Conv(a, b)
        cq = QuantizeLinear(c, scale, zero) cd = DequantizeLinear(cq, scale, zero)
        p = MaxPool <kernel_shape = [2, 2]> (cd)
        pq = QuantizeLinear(p, scale, zero) f = Flatten(pq) fd = DequantizeLinear(f, scale, zero)
        h = DequantizeLinear(head, scale, signed_zero) m = MatMul(fd, h)
        mq = QuantizeLinear(m, scale, zero) y = DequantizeLinear(mq, scale, zero)"""
    return build(nodes, {"x": noise(1, 3, 8, 8)}, constants, opset=13)


# Each model, and some operators that its config names only because the optimizer makes them.
MODELS = {
    "convolutional": (convolutional, {"HardSwish", "tenon.lowered.Conv", "tenon.lowered.MaxPool"}),
    "transformer": (transformer, {"Gelu", "LayerNormalization", "tenon.lowered.MatMuls"}),
    "quantized": (quantized, {"QLinearMatMul", "tenon.lowered.QLinearConv"}),
}
CPU_TABLE = "providers/cpu/kernels.def"


def listed_operators(config):
    """The operators of a config, named as `tenon inspect` names them."""
    without_types = re.sub(r'\{"(in|out)puts".*?\}\}', "", config.read_text())
    return {
        f"{domain}.{op}".removeprefix("ai.onnx.")
        for domain, operators in re.findall(r"^([\w.]+);\d+;(.*)", without_types, re.MULTILINE)
        for op in operators.split(",")
    }


def kernels(table):
    """The standard and lowered operators of a table of kernels, named in the same way."""
    prefixes = {"Onnx": "", "Lowered": "tenon.lowered."}
    entries = re.findall(r"^KERNEL\((Onnx|Lowered), (\w+),", table.read_text(), re.MULTILINE)
    return {prefixes[domain] + op for domain, op in entries}


@pytest.mark.parametrize("name", MODELS)
def test_a_config_keeps_the_kernels_that_it_lists_and_that_its_model_needs(name, tmp_path):
    make_model, made_by_rewrites = MODELS[name]
    config = HERE / f"configs/{name}.config"
    result = run(BUILD / "bin/tenon-trim", ROOT, tmp_path / "kept", config)
    assert result.stdout + result.stderr == "", "the generator has a note about the config"

    listed = listed_operators(config)
    existing, kept = kernels(ROOT / CPU_TABLE), kernels(tmp_path / "kept" / CPU_TABLE)
    assert made_by_rewrites <= listed & existing
    assert listed & existing <= kept
    assert {node["op"] for node in steps(make_model())} & existing <= kept
    assert len(kept) < len(existing) / 2
