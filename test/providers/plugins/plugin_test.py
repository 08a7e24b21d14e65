"""Other providers than ours, through the boundary."""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from harness import (
    DEVICE,
    DIGITS,
    PLAIN,
    ROOT,
    assert_close,
    build,
    check,
    command,
    noise,
    placement,
    plugin,
    session,
    steps,
)

CONSTANTS = {"b": noise(4), "flat": [-1], "half": 0.5, "one": 1.0, "root2": 2**0.5}


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (
            "a = Add(x, b) r = Relu(a) v = Reshape(r, flat) y = Mul(v, v)",
            "Upload Subgraph .Add .Relu .Reshape .Mul Download",
        ),
        # As one subgraph, Relu and Add would both feed and follow Tanh.
        (
            "r = Relu(x) t = Tanh(r) y = Add(r, t)",
            "Upload Subgraph .Relu Download Tanh Upload Subgraph .Add Download",
        ),
        (
            "r = Relu(x) t = Tanh(x) y = Add(r, t)",
            "Upload Tanh Upload Subgraph .Relu .Add Download",
        ),
        (
            "r = Relu(x) s = Shape(r) n = ReduceProd(s) y = Reshape(r, n)",
            "Upload Subgraph .Relu Shape ReduceProd Subgraph .Reshape Download",
        ),
        # The device wants parts of this GELU, so it is not fused away.
        (
            """d = Div(x, root2) e = Erf(d) g = Add(e, one) h = Mul(x, g) k = Mul(h, half)
            y = Reshape(k, flat)""",
            "lowered.ElementwiseChain .Div .Erf Upload Upload "
            "Subgraph .Add .Mul .Mul .Reshape Download",
        ),
    ],
)
def test_a_device_claims_subgraphs_and_runs_at_several_shapes(nodes, expected):
    model = build(nodes, {"x": noise(1, 4)}, CONSTANTS, free=True)
    assert placement(model, DEVICE) == expected
    runner, on_cpu = session(model, providers=[DEVICE]), session(model)
    for rows in (2, 7, 0):
        feeds = {"x": noise(rows, 4)}
        assert_close(runner.run(None, feeds)[0], on_cpu.run(None, feeds)[0])


@pytest.mark.parametrize("condition", [False, True])
def test_branches_read_values_on_a_device(condition):
    nodes = """r = Relu(x) f = Flatten(r) i = If(c) <
        then_branch = g () => (float[] t) { t = Add(r, b) },
        else_branch = h () => (float[] e) { e = Tanh(f) }> y = Mul(i, r)"""
    feeds = {"x": noise(3, 4), "c": np.array(condition)}
    check(build(nodes, feeds, CONSTANTS), feeds, providers=[DEVICE])


def test_providers_are_asked_in_order_and_say_why_they_decline():
    feeds = {"x": noise(2, 3, 4)}
    model = build("n = Neg(x) y = Add(n, m)", feeds, {"m": noise(3, 4)})
    neg, add = steps(model, "-p", DEVICE, "-p", PLAIN)
    assert (neg["provider"], neg["declined"]) == ("plain", {"device": "no kernel"})
    assert add["provider"] == "cpu"
    assert add["declined"] == {"device": "it broadcasts only vectors", "plain": "no kernel"}
    assert steps(model, "-p", "cpu", "-p", PLAIN)[0]["provider"] == "cpu"


def test_no_fallback_lists_what_is_left_over(tmp_path):
    onnx.save(build("n = Neg(x) y = Abs(n)", {"x": noise(2)}), tmp_path / "m.onnx")
    result = command("inspect", tmp_path / "m.onnx", "-p", PLAIN, "--no-fallback", status=1)
    assert "Abs, opset 18: plain: no kernel; cpu: fallback is turned off" in result.stderr
    assert "Neg" not in result.stderr


def test_a_custom_operator_brings_its_own_shape_rule():
    model = build("t = test.Twice(x) y = Abs(t)", {"x": noise(1)}, free=True)
    for length in (2, 5):
        x = noise(length)
        check(model, {"x": x}, [np.abs(np.tile(x, 2))], providers=[PLAIN])


@pytest.mark.parametrize(
    ("providers", "expected"),
    [([DEVICE], ["cpu", "device"]), (["cpu", DEVICE], ["cpu"]), ([PLAIN], ["cpu"])],
)
def test_a_node_is_not_folded_away_from_an_earlier_provider(providers, expected):
    feeds = {"x": noise(1, 2, 3, 3)}
    model = build("c = Conv(x, w) y = Mul(c, half)", feeds, CONSTANTS | {"w": noise(2, 2, 1, 1)})
    nodes = steps(model, *(flag for provider in providers for flag in ("-p", provider)))
    assert [node["provider"] for node in nodes if node["op"].endswith(("Conv", "Mul"))] == expected
    check(model, feeds, providers=providers)


def test_the_layout_changes_only_where_the_provider_can_transpose():
    feeds = {"x": noise(1, 2, 3, 3), "c": np.ones((1, 2, 1, 1), bool)}
    model = build("a = Conv(x, w) y = Where(c, a, a)", feeds, {"w": noise(2, 2, 1, 1)})
    assert placement(model, plugin("lowering")) == "Transpose lowered.Conv Transpose Where"


def test_python_can_turn_fallback_off():
    model = build("n = Neg(x) y = Abs(n)", {"x": noise(2)}).SerializeToString()
    with pytest.raises(tenon.Error, match=r"Abs.*fallback is turned off"):
        tenon.InferenceSession(model, tenon.SessionOptions(fallback=False), [PLAIN])


def test_providers_are_found_on_the_path():
    environment = os.environ | {"TENON_PROVIDER_PATH": f":/absent:{Path(PLAIN).parent}"}
    listing = command("providers", env=environment).stdout
    assert {"cpu", "device", "plain"} <= set(re.findall(r"^(\w+) \(", listing, re.MULTILINE))
    assert "declined by plain" in command("inspect", DIGITS, "-p", "plain", env=environment).stdout


def test_providers_include_no_private_header_of_the_core():
    sources = [
        path
        for folder in ("providers", "contrib_ops/cpu")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".cc", ".def")
    ]
    private = re.compile(r'#\s*include\s*[<"](\.\./|core/|contrib_ops/rules)')
    assert sources
    assert [path for path in sources if private.search(path.read_text())] == []
