"""Reading models: the forms that they come in, and the ways in which they are broken."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import tenon
from harness import DIGITS, assert_close, build, check, noise, parse, session

X = {"x": noise(2, 200)}
WEIGHTS = {"w": noise(200, 150), "shape": [150, 2]}


@pytest.mark.parametrize("padding", range(4))
def test_weights_at_any_alignment_outlive_the_bytes(padding):
    model = build("p = MatMul(x, w) y = Gather(w, i)", X, {**WEIGHTS, "i": [1]}, ["p", "w"])
    model.producer_name = "p" * (padding + 1)
    source = bytearray(model.SerializeToString())
    runner = tenon.InferenceSession(source)
    source[:] = bytes(len(source))
    product, weights = runner.run(None, X)
    assert_close(product, X["x"] @ WEIGHTS["w"])
    np.testing.assert_array_equal(weights, WEIGHTS["w"])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (
            b"\xef\xbb\xbfversion https://git-lfs.github.com/spec/v1\r\nsize 9\r\n",
            "Git LFS pointer",
        ),
        (b"\r\n\n  <!DOCTYPE html><html></html>", "web page"),
        (b"PK\x03\x04 and so on", "zip archive"),
        (b"just some text", "other format"),
        (DIGITS.read_bytes()[:5000], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model_is_named_with_the_cause(tmp_path, contents, message):
    path = tmp_path / "modèle.onnx"
    path.write_bytes(contents)
    with pytest.raises(tenon.Error, match=f"modèle.onnx: not a valid ONNX model: .*{message}"):
        tenon.InferenceSession(path)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(tenon.Error, match=r"absent\.onnx: .*No such file"):
        tenon.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(tenon.Error, match="Is a directory"):
        tenon.InferenceSession(tmp_path)


def test_every_truncation_is_refused():
    model = build("y = Add(x, c)", X, {"c": 1.0})
    del model.opset_import[1:]
    whole = model.SerializeToString()
    for length in range(len(whole)):
        with pytest.raises(tenon.Error, match="not a valid ONNX model"):
            tenon.InferenceSession(whole[:length])


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8"])
def test_typed_fields(dtype):
    values = np.array([1, 0, -3, 100]).astype(dtype)
    model = build("y = Identity(c)", {})
    element = helper.np_dtype_to_tensor_dtype(values.dtype)
    model.graph.initializer.append(helper.make_tensor("c", element, [4], values))
    np.testing.assert_array_equal(session(model).run(None, {})[0], values, strict=True)


def test_a_tensor_with_too_few_numbers():
    model = build("y = Identity(c)", {})
    model.graph.initializer.add(
        name="c", data_type=TensorProto.FLOAT, dims=[1 << 40], float_data=[1]
    )
    with pytest.raises(tenon.Error, match="but the data has 1"):
        session(model)


def test_an_initializer_that_is_an_input_is_its_default():
    model = parse(
        "(float[2] x, float[2] k) => (float[2] y) { y = Mul(x, k) }", {"k": np.float32([2, 3])}
    )
    runner, x = session(model), np.float32([1, 1])
    assert [port.name for port in runner.get_inputs()] == ["x"]
    assert runner.run(None, {"x": x, "k": np.float32([5, 7])})[0].tolist() == [5, 7]
    assert runner.run(None, {"x": x})[0].tolist() == [2, 3]


def test_nodes_may_be_out_of_order():
    check(build("y = Neg(a) a = Abs(x)", X), X, [-np.abs(X["x"])])


FUNCTIONS = """
<domain: "local", opset_import: ["" : 18]>
Leaky <slope: float = 0.25> (a, floor) => (b) {
    c = LeakyRelu <alpha: float = @slope> (a)
    b = Clip(c, floor)
}
<domain: "local", opset_import: ["" : 18, "local" : 1]>
Twice <each> (a) => (b) {
    c = local.Leaky <slope: float = @each> (a)
    b = local.Leaky <slope: float = @each> (c)
}
<domain: "local", opset_import: ["local" : 1]>
Forever (a) => (b) { b = local.Forever(a) }
"""


def test_functions_take_attributes_defaults_and_omitted_inputs():
    calls = "a = local.Twice <each = 0.5> (x) b = local.Twice(x) c = local.Leaky(x, floor)"
    model = parse(
        f"(float[2] x) => (float[2] a, float[2] b, float[2] c) {{ {calls} }} {FUNCTIONS}",
        {"floor": -1.0},
    )
    check(model, {"x": np.float32([-16, 2])}, [[-4.0, 2], [-1.0, 2], [-1.0, 2]])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = local.Forever(x)", "functions call themselves"),
        ("y = Neg(a) a = Neg(y)", "depends on a cycle"),
        (
            """c = Cast <to = 9> (x)
            y = If(c) <then_branch = t (float i) => (float o) { o = Neg(i) },
            else_branch = e () => (float p) { p = Neg(x) }>""",
            "a branch may have no inputs",
        ),
        ("y = Neg(z)", 'provides "z"'),
        ("y = Neg(x) y = Abs(x)", '"y" is defined twice'),
        ("y = other.Neg(x)", "domain is not imported"),
    ],
)
def test_a_broken_graph(nodes, message):
    with pytest.raises(tenon.Error, match=message):
        session(parse(f"(float[2] x) => (float[2] y) {{ {nodes} }} {FUNCTIONS}"))
