"""Strings, containers and narrow types, into a session and out of it."""

import json

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import tenon
from harness import DEVICE, assert_close, build, noise, parse, session


@pytest.mark.parametrize("form", [list, np.array, lambda x: np.array(x, object)])
def test_strings(form):
    runner = session(
        parse("(string[n, 1] x) => (string[n, 1] y) { y = StringConcat(x, x) }", opset=20)
    )
    (y,) = runner.run(None, {"x": form([["größe"], [""], ["a\0b"]])})
    assert y.dtype == object
    assert y.tolist() == [["größegröße"], [""], ["a\0ba\0b"]]


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2", "float4_e2m1fn", "int4", "uint2"])
def test_the_types_of_ml_dtypes(name):
    x = np.float32([[0, 1, 2], [3, -2, 1], [1, 0, 3]]).astype(getattr(ml_dtypes, name))
    nodes = "y = Transpose(x) f = Cast <to = 1> (x)"
    y, f = session(build(nodes, {"x": x}, outputs="yf", opset=25)).run(None, {"x": x})
    assert (y.dtype, y.tolist(), f.tolist()) == (x.dtype, x.T.tolist(), np.float32(x).tolist())


def test_an_optional_sequence():
    runner = session(
        parse("""(optional(seq(float[n])) x) => (optional(seq(float[n])) y, bool has)
        { y = Identity(x) has = OptionalHasElement(x) }""")
    )
    assert runner.get_inputs()[0].type == "optional(seq(tensor(float)))"
    assert runner.run(None, {"x": None}) == runner.run(None, {}) == [None, False]
    assert runner.run(None, {"x": []}) == [[], True]
    y, _ = runner.run(None, {"x": [noise(2), [1, 2, 3]]})
    assert [item.tolist() for item in y] == [noise(2).tolist(), [1, 2, 3]]
    with pytest.raises(tenon.Error, match="float64"):
        runner.run(None, {"x": [np.zeros(2)]})
    with pytest.raises(tenon.Error, match='"x"'):
        runner.run(None, {"x": noise(2)})


def test_maps():
    nodes = """v = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b", "c"]> (x)
        y = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 8, 9]> (v)"""
    model = build(nodes, {}, outputs="vy")
    values = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    model.graph.input.add(name="x", type=helper.make_map_type_proto(TensorProto.STRING, values))
    runner = session(model)
    assert runner.get_inputs()[0].type == "map(string,tensor(float))"
    v, y = runner.run(None, {"x": {"c": 0.5, "a": 2, "other": 1}})
    assert_close(v, [[2, 0, 0.5]])
    assert y == [{7: 2, 8: 0, 9: 0.5}]


@pytest.mark.parametrize("providers", [None, [DEVICE]])
@pytest.mark.parametrize("odd_at", [0, 9, 18])
def test_any_byte_but_zero_is_true(odd_at, providers):
    """Pillow's 1-bit images have 255."""
    raw = np.uint8(np.arange(19) % 2)
    raw[odd_at] = 254
    x, truth = raw.view(bool), raw != 0
    nodes = "n = Not(x) f = Cast <to = 1> (x) e = Equal(x, t) i = Identity(x)"
    runner = session(build(nodes, {"x": x}, {"t": truth}, "nfei"), providers=providers)
    for feed in x, runner.upload("x", x):
        n, f, e, i = runner.run(None, {"x": feed})
        assert n.tobytes() == (~truth).tobytes()
        assert f.tolist() == truth.tolist()
        assert e.all()
        assert i.tobytes() == truth.tobytes()
    assert raw[odd_at] == 254


def test_the_bools_of_a_sequence_too():
    text = """(seq(bool[n]) x) => (float[m] y) {
        c = ConcatFromSequence <axis = 0> (x) y = Cast <to = 1> (c) }"""
    items = [np.uint8([1, 0]).view(bool), np.uint8([0, 255]).view(bool)]
    assert session(parse(text)).run(None, {"x": items})[0].tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("rows", [0, 1, 70])
@pytest.mark.parametrize("labels", ["int64s = [9, -1]", 'strings = ["größe", "a"]'])
@pytest.mark.parametrize("outputs", ["y", "yz"])  # A second output has to be a copy.
def test_each_row_of_a_zip_map_is_a_dict_of_its_own(rows, labels, outputs):
    x = noise(rows, 2)
    nodes = f"y = ai.onnx.ml.ZipMap <classlabels_{labels}> (x) z = Identity(y)"
    keys = json.loads(labels.split("=")[1])
    for maps in session(build(nodes, {"x": x}, outputs=outputs)).run(None, {"x": x}):
        assert maps == [dict(zip(keys, row, strict=True)) for row in x.tolist()]


def test_strings_may_be_bytes_but_nothing_else():
    runner = session(parse("(string[n] x) => (string[n] y) { y = Identity(x) }"))
    texts = [b"a", "b", "a", "", "xaaaa", "yaaaa", "", b"\xff"]
    assert runner.run(None, {"x": texts})[0].tolist() == ["a", *texts[1:-1], r"\xff"]
    for wrong, message in (1, "unsupported type object"), ("\ud800", "cannot become an array"):
        with pytest.raises(tenon.Error, match=message):
            runner.run(None, {"x": ["a", wrong]})
