"""`tenon reduce config`."""

import numpy as np
import onnx
import pytest

from harness import PLAIN, build, command, noise, operators, parse
from samples import FLOAT, INT64, convolutions, transformer

X = {"x": noise(1, 4, 6, 6)}
CONSTANTS = {"w": noise(4, 4, 1, 1), "v": np.abs(noise(4)), "half": 0.5, "one": 1.0}


def entries(model, folder, *flags):
    onnx.save(model, folder / "model.onnx")
    text = command("reduce", "config", folder / "model.onnx", *flags).stdout
    return [line for line in text.splitlines() if not line.startswith("#")]


def standard_entries(*arguments):
    return [line for line in entries(*arguments) if line.startswith("ai.onnx;")]


def test_types_are_united_and_views_have_none(tmp_path):
    feeds = {"x": noise(2), "n": np.int64([1, 2])}
    nodes = "a = Neg(x) b = Neg(n) c = Cast <to = 11> (b) d = Pow(a, n) y = Flatten <axis = 0> (d)"
    assert standard_entries(build(nodes, feeds, outputs=["y", "c"]), tmp_path) == [
        'ai.onnx;18;Cast{"inputs": {"0": ["int64_t"]}, "outputs": {"0": ["double"]}},Flatten,'
        'Neg{"inputs": {"0": ["float", "int64_t"]}},'
        'Pow{"inputs": {"0": ["float"], "1": ["int64_t"]}}'
    ]


def test_the_operand_that_chooses_the_kernel_is_listed(tmp_path):
    feeds = {"c": np.bool_([True]), "s": np.int64([1])}
    model = build("z = ConstantOfShape(s) y = Where(c, z, z)", feeds)
    assert standard_entries(model, tmp_path) == [
        'ai.onnx;18;ConstantOfShape{"outputs": {"0": ["float"]}},Where{"inputs": {"1": ["float"]}}'
    ]


def test_a_type_is_listed_at_an_operand_that_is_always_there(tmp_path):
    assert entries(build("y = QuantizeLinear(x, half)", X, CONSTANTS), tmp_path) == [
        'ai.onnx;18;QuantizeLinear{"inputs": {"0": ["float"]}, "outputs": {"0": ["uint8_t"]}}'
    ]


def test_branches_functions_and_folded_nodes_are_listed(tmp_path):
    model = parse(
        """(bool c, float[2] x) => (float[2] y) {
            k = Abs(n)
            f = local.Twice(x)
            y = If(c) <then_branch = a () => (float[2] t) { t = Cast <to = 1> (k) },
                       else_branch = b () => (float[2] e) { e = Floor(f) }>
        }
        <domain: "local", opset_import: ["" : 18]> Twice (a) => (b) { b = Sum(a, a) }""",
        {"n": [1, -2]},
    )
    text = "\n".join(entries(model, tmp_path))
    for entry in ["Abs" + INT64, "Cast{", "Floor" + FLOAT, "Sum" + FLOAT, "If"]:
        assert entry in text
    assert "Twice" not in text


POOL = "<kernel_shape = [2, 2]> (c)"
OPTIMIZED = [
    convolutions()[0],
    transformer()[0],
    *(
        build(nodes, X, CONSTANTS)
        for nodes in [
            "s = Sigmoid(x) y = Mul(s, x)",
            "s = HardSigmoid <alpha = 0.16666667> (x) y = Mul(x, s)",
            f"c = Conv(x, w) p = MaxPool {POOL} y = GlobalMaxPool(p)",
            f"""c = Conv(x, w) p = AveragePool {POOL} n = BatchNormalization(p,v,v,v,v)
            y = GlobalAveragePool(n)""",
            "c = Conv(x, w) y = Greater(c, half)",
        ]
    ),
]


@pytest.mark.parametrize("model", OPTIMIZED)
def test_what_the_optimizer_makes_is_listed(model, tmp_path):
    made = set(operators(model)) - set(operators(model, "--no-optimize"))
    assert made
    lines = entries(model, tmp_path)
    for name in made:
        is_lowered = name.startswith("lowered.")
        op = name.removeprefix("lowered.")
        assert any(op in line and line.startswith("tenon.lowered") == is_lowered for line in lines)


def test_a_folder_is_searched_and_the_order_does_not_matter(tmp_path):
    paths = [tmp_path / "a/deep/one.onnx", tmp_path / "a/two.ONNX"]
    paths[0].parent.mkdir(parents=True)
    (tmp_path / "a/notes.txt").write_text("no model")
    for path, (model, _) in zip(paths, [transformer(), convolutions()], strict=True):
        path.write_bytes(model.SerializeToString())
    command("reduce", "config", tmp_path / "a", "-o", tmp_path / "ops.config")
    text = (tmp_path / "ops.config").read_text()
    assert "Conv" in text
    assert "Softmax" in text
    assert text == command("reduce", "config", *reversed(paths), paths[0]).stdout


def test_a_providers_own_operators_need_no_entry(tmp_path):
    model = build("t = test.Twice(x) y = Transpose(x)", {"x": noise(2)}, outputs=["t", "y"])
    assert entries(model, tmp_path, "-p", PLAIN) == ["ai.onnx;18;Transpose" + FLOAT]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.onnx", "No such file"),
        ("empty", "there is no .onnx file in this folder"),
        ("damaged.onnx", "not a valid ONNX model"),
        ("unknown.onnx", "test.Unheard, opset 1: not implemented"),
        ("ops.config", "would overwrite this model"),
    ],
)
def test_a_bad_source_leaves_the_old_config(source, message, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "damaged.onnx").write_bytes(b"\x08\x07garbage")
    onnx.save(build("y = test.Unheard(x)", X), tmp_path / "unknown.onnx")
    (tmp_path / "ops.config").write_text("old")
    error = command("reduce", "config", source, "-o", "ops.config", status=1, cwd=tmp_path).stderr
    assert source in error
    assert message in error
    assert (tmp_path / "ops.config").read_text() == "old"
