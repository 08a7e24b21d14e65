"""Reading models: the forms that they come in, and the ways in which they are broken."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, printer, serialization

import tenon
from harness import DIGITS, assert_close, build, check, noise, parse, session

X = {"x": noise(2, 200)}
WEIGHTS = {"w": noise(200, 150), "shape": [150, 2]}
NEG = build("y = Neg(x)", X)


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
        (b"<html><pre>&lt;ir_version: 10&gt;</pre></html>", "web page"),
        (printer.to_text(NEG).encode(), "text form"),
        (printer.to_text(NEG).replace("\n", "\r\n").encode("utf-16"), "text form"),
        (printer.to_text(NEG.graph).encode(), "text form"),
        (serialization.registry.get("textproto").serialize_proto(NEG), "text form"),
        (serialization.registry.get("json").serialize_proto(NEG), "text form"),
        (b"\x14\0\0\0ORTM\0\0\0\0", r"\.ort format"),
        (b"\x1c\0\0\0TFL3\0\0\0\0", "TensorFlow Lite"),
        (b'<?xml version="1.0"?><net/>', "XML"),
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
        ("y = Neg(x) y = Constant <value_float = 1.0> ()", '"y" is defined twice'),
        ("y = other.Neg(x)", "other.Neg, opset 1"),
    ],
)
def test_a_broken_graph(nodes, message):
    with pytest.raises(tenon.Error, match=message):
        session(parse(f"(float[2] x) => (float[2] y) {{ {nodes} }} {FUNCTIONS}"))


def with_imports(model, imports):
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*entry) for entry in imports.items())
    return model


ROW = {"x": np.float32([[[1, -2, 3]]])}
SOFTMAX = np.exp(ROW["x"]) / np.exp(ROW["x"]).sum()


@pytest.mark.parametrize(
    ("node", "imports", "expected"),
    [
        ("com.microsoft.QuickGelu <alpha = 0.0> (x)", {"": 11}, ROW["x"] / 2),
        ("ai.onnx.ml.Binarizer(x)", {"": 11}, np.float32([[[1, 0, 1]]])),
        # Before opset 13, this would take all the axes from the given one on.
        ("Softmax <axis = 1> (x)", {"com.microsoft": 1}, np.ones((1, 1, 3))),
        ("Softmax <axis = 1> (x)", {"ai.onnx": 11}, SOFTMAX),
    ],
)
def test_a_domain_that_is_not_imported_has_its_newest_opset(node, imports, expected):
    check(with_imports(build(f"y = {node}", ROW), imports), ROW, [expected])


def test_a_function_takes_what_it_does_not_import_from_its_model():
    function = """<domain: "local", opset_import: ["local" : 1]>
        Soft (a) => (b) { b = Softmax <axis = 1> (a) }"""
    model = parse(f"(float[1, 1, 3] x) => (float[] y) {{ y = local.Soft(x) }} {function}")
    check(with_imports(model, {"": 11}), ROW, [SOFTMAX])


@pytest.mark.parametrize(
    ("domain", "newest"),
    [("ai.onnx", 29), ("ai.onnx.ml", 5), ("ai.onnx.preview", 1), ("com.microsoft", 1)],
)
def test_a_newer_opset_is_refused_unless_it_is_allowed(domain, newest):
    model = build("b = ai.onnx.ml.Binarizer(x) y = Neg(b)", ROW)
    model.ir_version = 99
    expected = np.float32([[[-1, 0, -1]]])
    check(with_imports(model, {domain: newest, "unheard": 1000}), ROW, [expected])
    newer = with_imports(model, {domain: newest + 1}).SerializeToString()
    with pytest.raises(tenon.Error, match=f"opset {newest + 1} of {domain}, .* knows is {newest},"):
        tenon.InferenceSession(newer)
    runner = tenon.InferenceSession(newer, tenon.SessionOptions(allow_newer_opsets=True))
    assert_close(runner.run(None, ROW)[0], expected)


def test_a_newer_opset_of_a_function_is_refused():
    model = parse(f"(float[2] x) => (float[2] y) {{ y = local.Twice(x) }} {FUNCTIONS}")
    model.functions[0].opset_import[0].version = 30
    with pytest.raises(tenon.Error, match="opset 30 of"):
        session(model)


@pytest.mark.parametrize("is_input", [False, True])
def test_the_last_initializer_of_a_name_holds(is_input):
    model = build("y = Mul(x, k)", ROW | ({"k": np.float32([0])} if is_input else {}))
    for value in 2, 2, 3:
        model.graph.initializer.append(numpy_helper.from_array(np.float32([value]), "k"))
    check(model, ROW, [ROW["x"] * 3])


def test_a_constant_node_may_repeat_a_constant():
    nodes = "k = Constant <value_float = 4.0> () k = Constant <value_float = 5.0> () y = Mul(x, k)"
    check(build(nodes, ROW, {"k": 2.0}), ROW, [ROW["x"] * 5])


def test_an_input_without_axes_takes_any_shape_of_one_element():
    runner = session(build("y = Mul(x, gain)", X | {"gain": np.float32(0)}))
    for gain in 2, [2], [[2]]:
        assert_close(runner.run(None, X | {"gain": np.float32(gain)})[0], 2 * X["x"])
    for gain in [], [2, 2]:
        with pytest.raises(tenon.Error, match=r'"gain" should have shape \[\], but has shape'):
            runner.run(None, X | {"gain": np.float32(gain)})


@pytest.mark.parametrize("field", [{"raw_data": b"\0\xff\2"}, {"int32_data": [0, 256, 2]}])
def test_a_stored_bool_is_true_unless_it_is_zero(field):
    model = build("n = Not(c) y = Cast <to = 1> (c)", {}, outputs="ny")
    model.graph.initializer.add(name="c", data_type=TensorProto.BOOL, dims=[3], **field)
    check(model, {}, [[True, False, False], [0.0, 1, 1]])
