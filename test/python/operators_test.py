"""Operators that are written in Python."""

import gc
import pickle
import queue
import re
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest

import tenon
from harness import ROOT, assert_close, build, check, noise, session
from tenon import TensorInfo

X = noise(2, 3)
LIKE_X = TensorInfo(np.float32, [2, 3])
CUSTOM = "y = test.Op(x)"


def provider(function, op="Op", **options):
    mine = tenon.Provider("mine")
    mine.operator(op, domain="test" if op == "Op" else "", **options)(function)
    return mine


def compute(nodes, mine, feeds=None, **options):
    feeds = {"x": X} if feeds is None else feeds
    return session(build(nodes, feeds, **options), providers=[mine]).run(None, feeds)


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("x", [X, noise(70, 40), np.arange(5), noise(0, 4)], ids=np.shape)
def test_a_custom_operator_runs_among_others(x, free):
    mine = provider(lambda x, lag=1: x[..., lag:] - x[..., :-lag])
    nodes = "a = Neg(x) b = test.Op <lag = 2> (a) c = test.Op(b) y = Add(c, c)"
    expected = 2 * np.diff(x[..., :-2] - x[..., 2:])
    check(build(nodes, {"x": x}, free=free), {"x": x}, [expected], providers=[mine])


def test_attributes_become_python_values():
    seen = {}
    nodes = """y = test.Op <i = 3, f = 0.5, s = "é", ints = [1, 2], floats = [1.5],
        texts = ["a", ""], t = int8[2, 1] {1, 2}> (x)"""
    compute(nodes, provider(lambda x, **attributes: seen.update(attributes) or x))
    tensor = seen.pop("t")
    assert_close(tensor, np.int8([[1], [2]]))
    assert not tensor.flags.writeable
    assert seen == {
        "i": 3,
        "f": 0.5,
        "s": "é",
        "ints": (1, 2),
        "floats": (1.5,),
        "texts": ("a", ""),
    }


@pytest.mark.parametrize(
    ("op", "nodes", "opset", "function", "expected"),
    [
        ("Softmax", "Softmax(x)", 11, lambda x, axis=7: [axis], [1]),
        ("Softmax", "Softmax(x)", 13, lambda x, axis=7: [axis], [-1]),
        ("Softmax", "Softmax <axis = -1> (x)", 13, lambda x: [], []),
        ("Clip", "Clip(x, , c)", 13, lambda x, min, max: [min, max], [None, 2]),
        ("Clip", "Clip(x)", 13, lambda x, low, /, high=5: [low, high], [None, 5]),
        ("Sum", "Sum(x, c, c)", 13, lambda *inputs: [len(inputs)], [3]),
        ("Relu", "Relu(x)", 14, lambda x, node: [node.opset, *node.outputs], [14, LIKE_X]),
    ],
)
def test_a_function_gets_defaults_and_none(op, nodes, opset, function, expected):
    seen = []

    def recording(*inputs, **attributes):
        seen.extend(function(*inputs, **attributes))
        return X

    recording.__wrapped__ = function
    nodes = f"y = {nodes}"
    assert_close(compute(nodes, provider(recording, op), constants={"c": 2.0}, opset=opset)[0], X)
    assert seen == expected


def test_a_ufunc_is_a_function():
    assert_close(compute("y = test.Op(x, x)", provider(np.hypot))[0], np.hypot(X, X))


def test_several_outputs_with_their_types():
    mine = provider(lambda x: (x.max(1), None, x.argmax(1)), output_types=[np.float32, np.int64])
    values, twice = compute("a, , i = test.Op(x) b = Add(i, i)", mine, outputs="ab")
    assert_close(values, X.max(1))
    assert_close(twice, 2 * X.argmax(1))


def test_an_output_has_the_type_that_the_model_declares():
    model = build(CUSTOM, {"x": X})
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.INT32
    (y,) = session(model, providers=[provider(lambda x: [x.size])]).run(None, {"x": X})
    assert_close(y, np.int32([6]))


def test_an_operator_without_inputs():
    counter = iter(range(9))
    mine = provider(lambda: next(counter), output_types=np.int64)
    runner = session(build("y = test.Op()", {}), providers=[mine])
    assert [runner.run(None, {})[0] for _ in range(2)] == [0, 1]
    with pytest.raises(tenon.Error, match="needs output_types"):
        compute("y = test.Op()", provider(lambda: 1), {})


def test_infer_tells_the_shapes_in_advance():
    def infer(x, k):
        return TensorInfo(np.int64, [x.shape[0], k])

    mine = provider(lambda x, k, other: x.argsort()[:, :k], infer=infer)
    model = build("y = test.Op <k = 2, other = 1> (x)", {"x": X}, free=True)
    assert session(model, providers=[mine]).get_outputs()[0].shape == [None, 2]
    for x in X, noise(5, 4):
        check(model, {"x": x}, [x.argsort()[:, :2]], providers=[mine])


def test_a_standard_operator_whose_size_depends_on_the_data():
    mine = provider(lambda x: np.array(np.nonzero(x < 0)), "NonZero")
    assert_close(compute("y = NonZero(x)", mine)[0], np.array(np.nonzero(X < 0)))


def test_an_operator_that_tenon_makes_of_others():
    mine = provider(lambda *inputs, equation: np.einsum(equation, *inputs) + 1, "Einsum")
    assert_close(compute('y = Einsum <equation = "ij,kj"> (x, x)', mine)[0], X @ X.T + 1)


NARROW = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn", "int4", "uint4", "int2"]


@pytest.mark.parametrize("count", [3, 9001])
@pytest.mark.parametrize(
    "dtype", [bool, np.float16, np.uint64, np.complex64, *(getattr(ml_dtypes, x) for x in NARROW)]
)
def test_element_types(dtype, count):
    x = (noise(count) > 0).astype(np.float32).astype(dtype)
    (y,) = compute(CUSTOM, provider(lambda x: x[:0:-1]), {"x": x})
    assert y.dtype == x.dtype
    assert y.tobytes() == x[:0:-1].tobytes()


@pytest.mark.parametrize("convert", [list, np.array, lambda x: np.array(x, object)])
def test_strings(convert):
    words = np.array(["straße", "", "x" * 999], object)
    mine = provider(lambda x: convert([word.upper() for word in x]))
    (y,) = compute("t = test.Op(x) y = Concat <axis = 0> (t, x)", mine, {"x": words})
    assert y.tolist() == ["STRASSE", "", "X" * 999, *words]


@pytest.mark.parametrize("size", [4, 100_000])
def test_a_function_may_keep_its_inputs_but_not_change_them(size):
    kept = []
    model = build("a = Neg(x) b = test.Op(a) y = Neg(b)", {"x": noise(size)})
    runner = session(model, providers=[provider(lambda x: kept.append(x) or x)])
    for seed in range(3):
        runner.run(None, {"x": noise(size, seed=seed)})
    del runner
    gc.collect()
    for seed in range(3):
        assert_close(kept[seed], -noise(size, seed=seed))
        assert not kept[seed].flags.writeable


@pytest.mark.parametrize(
    ("nodes", "op", "function", "message"),
    [
        (CUSTOM, "Op", lambda x: x.astype(float), "result 0 is float64, but the output is float32"),
        (CUSTOM, "Op", lambda x: np.float64(1), "result 0 is float64"),
        (CUSTOM, "Op", lambda x: "text", "result 0 is string"),
        (CUSTOM, "Op", lambda x: None, "result 0 is None"),
        (CUSTOM, "Op", lambda x: {}, "result 0 has the unsupported type object"),
        (CUSTOM, "Op", lambda x: [[1], []], "result 0 cannot become an array"),
        (CUSTOM, "Op", lambda x: (x, x), "has 1 output, but the function returned 2"),
        (CUSTOM, "Op", lambda x: np.zeros([1] * 17, x.dtype), "16"),
        ("y, z = test.Op(x)", "Op", lambda x: x, "has 2 outputs, but the function returned 1"),
        ("y = Relu(x)", "Relu", lambda x: x.T, r"shape \[3, 2\], but the output has \[2, 3\]"),
        ("y = NonZero(x)", "NonZero", lambda x: [[0]], r"but the output has \[2, None\]"),
    ],
)
def test_a_wrong_result_is_an_error(nodes, op, function, message):
    with pytest.raises(tenon.Error, match=f'makes "y".*provider "mine".*{message}'):
        compute(nodes, provider(function, op))


def fail_if_negative(x):
    if x.min() < 0:
        raise ArithmeticError("it is negative \0\ud800")
    return x + 1


def test_an_exception_is_the_cause_and_the_session_still_works():
    runner = session(build(CUSTOM, {"x": X}), providers=[provider(fail_if_negative)])
    with pytest.raises(tenon.errors.Fail, match=r"test\.Op.*ArithmeticError: it is neg") as caught:
        runner.run(None, {"x": X})
    assert isinstance(caught.value.__cause__, ArithmeticError)
    frames = pytest.ExceptionInfo.from_exception(caught.value.__cause__).traceback
    assert frames[-1].name == "fail_if_negative"
    assert_close(runner.run(None, {"x": abs(X)})[0], abs(X) + 1)
    with pytest.raises(tenon.Error) as caught:
        runner.run(None, {})
    assert caught.value.__cause__ is None


def test_a_keyboard_interrupt_arrives_as_it_is():
    def interrupt(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compute(CUSTOM, provider(interrupt))


@pytest.mark.parametrize(
    ("nodes", "op", "options", "cause"),
    [
        (CUSTOM, "Op", {"infer": lambda x: 1 / 0}, ZeroDivisionError),
        (CUSTOM, "Op", {"infer": lambda x: x.shape[0]}, TypeError),
        (CUSTOM, "Op", {"infer": lambda x: TensorInfo(x.dtype, [-2])}, ValueError),
        (CUSTOM, "Op", {"decline": lambda x: 1 / 0}, ZeroDivisionError),
        ("y = Relu(x)", "Relu", {"decline": lambda x: 1 / 0}, ZeroDivisionError),
    ],
)
def test_a_fault_in_infer_or_decline_fails_the_opening(nodes, op, options, cause):
    with pytest.raises(tenon.Error, match=cause.__name__) as caught:
        session(build(nodes, {"x": X}), providers=[provider(lambda x: x, op, **options)])
    assert isinstance(caught.value.__cause__, cause)


@pytest.mark.parametrize(
    ("function", "options", "reason"),
    [
        (lambda x, alpha: x, {"decline": lambda x, alpha: f"{x.shape} {alpha}"}, r"\(2, 3\) 0.5"),
        (lambda x, alpha: x, {"decline": lambda x: True}, "returned True"),
        (lambda x, alpha: x, {"types": np.float64}, "no kernel for float32"),
        (lambda x, alpha: x, {"opsets": (6, 15)}, "no kernel for opset 18"),
        (lambda x: x, {}, 'no parameter for the attribute "alpha"'),
        (lambda *, alpha: 0, {}, "the node has 1 inputs"),
    ],
)
def test_a_declined_node_falls_back(function, options, reason):
    with pytest.warns(UserWarning, match=f'"mine" takes no node.*{reason}'):
        (y,) = compute(
            "y = LeakyRelu <alpha = 0.5> (x)", provider(function, "LeakyRelu", **options)
        )
    assert_close(y, np.maximum(X, X / 2))


def test_the_latest_function_that_takes_a_node_runs_it():
    mine = provider(lambda x: x + 1)
    mine.operator("Op", domain="test")(lambda x: x + 2)
    mine.operator("Op", domain="test", types=np.int64, output_types=bool)(lambda x: x > 0)
    assert_close(compute(CUSTOM, mine)[0], X + 2)
    assert_close(compute(CUSTOM, mine, {"x": np.arange(2)})[0], [False, True])


IMAGE = noise(1, 8, 6, 6)
WEIGHTS = {"w": noise(8, 8, 1, 1), "c": noise(8, 1, 1), "m": noise(6, 6), "two": 2.0}


# Each replacement returns sevens, so a node that is bypassed changes the result.
@pytest.mark.parametrize(
    ("op", "nodes"),
    [
        ("Neg", "n = Neg(c) y = Add(x, n)"),
        ("Sigmoid", "s = Sigmoid(x) y = Mul(x, s)"),
        ("Mul", "s = Sigmoid(x) y = Mul(x, s)"),
        ("Relu", "a = Conv(x, w) b = Relu(a) y = Conv(b, w)"),
        ("Conv", "a = Conv(x, w) y = Mul(a, c)"),
        ("Mul", "a = Conv(x, w) y = Mul(a, c)"),
        ("Add", "a = MatMul(x, m) y = Add(a, two)"),
        ("Softmax", "a = MatMul(x, x) b = Softmax(a) y = MatMul(b, x)"),
        ("Transpose", "a = Transpose(x) y = Transpose(a)"),
        ("Dropout", "y = Dropout(x)"),
        ("Cast", "y = Cast <to = 1> (x)"),
        ("Gather", "s = Shape(x) i = Constant <value_int = 1> () y = Gather(s, i)"),
    ],
)
def test_the_optimizer_does_not_bypass_a_replacement(op, nodes):
    def sevens(*inputs, node, **attributes):
        return np.full(node.outputs[0].shape, 7, node.outputs[0].dtype)

    model, feeds, providers = (
        build(nodes, {"x": IMAGE}, WEIGHTS),
        {"x": IMAGE},
        [provider(sevens, op)],
    )
    expected = session(model, optimize=False, providers=providers).run(None, feeds)
    assert not np.allclose(expected[0], session(model).run(None, feeds)[0])
    check(model, feeds, expected, providers=providers)


LOOP = """y = Loop(n, , x) <
body = body (int64 i, bool go, float[2, 3] s) => (bool on, float[2, 3] t) {
    on = Identity(go)
    t = If(go) <then_branch = a () => (u) { u = test.Op(s) },
                else_branch = b () => (v) { v = Neg(s) }>
}>"""


def test_threads_run_it_at_once_inside_control_flow():
    model = build(LOOP, {"x": X}, {"n": 20})
    runner = session(model, providers=[provider(fail_if_negative)])

    def work(number):
        try:
            return runner.run(None, {"x": np.full_like(X, number)})[0][0, 0]
        except tenon.Error as error:
            return type(error.__cause__)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, [3, -1, 5] * 30))
    assert results == [23, ArithmeticError, 25] * 30


def test_run_async():
    runner = session(build(CUSTOM, {"x": X}), providers=[provider(fail_if_negative)])
    answers = queue.Queue()
    runner.run_async(None, {"x": X}, lambda *answer: answers.put(answer), None)
    assert "it is negative" in answers.get(timeout=60)[2]
    runner.run_async(None, {"x": abs(X)}, lambda *answer: answers.put(answer), None)
    assert_close(answers.get(timeout=60)[0][0], abs(X) + 1)


def test_a_function_may_run_its_own_session():
    def count_up(x):
        return x if x.min() > 2 else runner.run(None, {"x": x + 1})[0]

    runner = session(build(CUSTOM, {"x": X}), providers=[provider(count_up)])
    assert_close(runner.run(None, {"x": np.zeros_like(X)})[0], np.full_like(X, 3))


def test_a_session_keeps_its_functions_and_a_cycle_is_collected():
    class Owner:
        def negate(self, x):
            return -x

    owner = Owner()
    owner.runner = runner = session(build(CUSTOM, {"x": X}), providers=[provider(owner.negate)])
    state, alive = runner.create_state({"y": "x"}), weakref.ref(owner)
    runner.set_providers([provider(lambda x: 2 * x)])
    del owner
    gc.collect()
    assert_close(state.run(["y"], {"x": X})[0], -X)
    assert_close(runner.run(None, {"x": X})[0], 2 * X)
    del runner, state
    gc.collect()
    assert alive() is None


def test_a_session_can_be_pickled():
    runner = session(build(CUSTOM, {"x": X}), providers=[provider(np.negative), "cpu"])
    copy = pickle.loads(pickle.dumps(runner))
    assert copy.get_providers() == ["mine", "CPUExecutionProvider"]
    assert_close(copy.run(None, {"x": X})[0], -X)


def test_the_environment_does_not_override_it(monkeypatch):
    monkeypatch.setenv("TENON_PROVIDERS", "cpu")
    assert_close(compute(CUSTOM, provider(np.negative))[0], -X)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda mine: tenon.Provider("cpu"), "belongs to Tenon"),
        (lambda mine: mine.operator(np.negative), "needs a name"),
        (lambda mine: mine.operator("Relu", opsets=(9, 6)), "opsets must be"),
        (lambda mine: mine.operator("Relu", types=[]), "is empty"),
        (lambda mine: mine.operator("Relu", types="datetime64"), "no element type"),
        (lambda mine: mine.operator("Relu")(3), "must be callable"),
        (
            lambda mine: session(build(CUSTOM, {"x": X}), providers=["cpu", mine]),
            "must come before",
        ),
        (lambda mine: session(build(CUSTOM, {"x": X}), providers=[(mine, {"a": 1})]), "no options"),
        (lambda mine: session(build(CUSTOM, {"x": X}), providers=[mine, mine]), "two of the"),
        (lambda mine: compute("y = test.Op <k = 1> (x)", mine), 'for the attribute "k"'),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises((TypeError, ValueError, tenon.Error), match=message):
        misuse(provider(np.negative))


def test_what_the_host_runs_cannot_be_replaced():
    records = (ROOT / "core/schema/operators.def").read_text()
    hosted = re.findall(r"^HOSTED\(Onnx, (\w+)", records, re.M)
    views = re.findall(r"^OPERATOR\(Onnx, (\w+).*\bk(?:View|Measure)\b", records, re.M)
    assert {"Loop", "Reshape", "Shape"} < {*hosted, *views}
    for op in hosted + views:
        with pytest.raises(ValueError, match="no provider can replace it"):
            tenon.Provider().operator(op)
