"""Other providers than ours, through the boundary."""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from harness import (
    BUILD,
    DEVICE,
    DIGITS,
    PLAIN,
    ROOT,
    assert_close,
    build,
    check,
    command,
    noise,
    session,
    steps,
)

CONSTANTS = {"b": noise(4), "flat": [-1], "half": 0.5, "one": 1.0, "root2": 2**0.5}


def placement(model, *providers):
    flags = [flag for provider in providers for flag in ("-p", provider)]
    return " ".join(
        "." * node["depth"] + node["op"].removeprefix("tenon.") for node in steps(model, *flags)
    )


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
            "Div Erf Upload Upload Subgraph .Add .Mul .Mul .Reshape Download",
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


def test_a_failing_kernel_leaves_the_session_usable():
    runner = session(build("y = Neg(x)", {"x": noise(1)}), providers=[PLAIN])
    with pytest.raises(tenon.Error, match=r"\(Neg, opset 18\): unlucky number"):
        runner.run(None, {"x": np.float32([13])})
    assert runner.run(None, {"x": np.float32([12])})[0] == -12


def test_providers_are_found_on_the_path():
    environment = os.environ | {"TENON_PROVIDER_PATH": f":/absent:{Path(PLAIN).parent}"}
    listing = command("providers", env=environment).stdout
    assert re.findall(r"^(\w+) \(", listing, re.MULTILINE) == ["cpu", "device", "plain"]
    assert "declined by plain" in command("inspect", DIGITS, "-p", "plain", env=environment).stdout


@pytest.mark.parametrize(
    ("providers", "message"),
    [
        (["absent"], 'no provider "absent".*found: cpu'),
        ([str(DIGITS)], "cannot load a provider"),
        ([BUILD / "lib/libtenon.so"], "does not export TenonProviderEntry"),
        ([PLAIN, PLAIN], 'two of the providers are named "plain"'),
        ([("cpu", {"speed": 11})], 'no option "speed"; it has: isa'),
        ([("cpu", {"isa": "z80"})], 'isa "z80" is not available'),
    ],
)
def test_a_wrong_provider(providers, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.InferenceSession(DIGITS, providers=providers)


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
