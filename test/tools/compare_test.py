"""tenon compare"""

import json

import onnx
import pytest

from harness import DIGITS, build, command, noise, plugin


def compare(model, folder, *flags, status=0):
    onnx.save(model, folder / "model.onnx")
    return json.loads(
        command("compare", folder / "model.onnx", "--json", *flags, status=status).stdout
    )


@pytest.mark.parametrize("flags", [[], ["-p", "dnnl"], ["-p", "dnnl", "-p", "cpu"]], ids=str)
def test_sides_that_agree(flags):
    assert " values agree" in command("compare", DIGITS, *flags).stdout


def test_it_names_the_first_node_inside_a_subgraph(tmp_path):
    """oneDNN's logarithm rounds differently."""
    nodes = "a = Neg(x) m = Abs(a) r = Log(m) y = Add(r, x)"
    flags = ["-p", "dnnl", "-p", "cpu", "--rtol", 0, "--atol", 0]
    report = compare(build(nodes, {"x": noise(4, 64)}), tmp_path, *flags, status=1)
    first = report["first_difference"]
    assert (first["node"], first["op"], first["provider"]) == ("r", "Log", "dnnl")
    assert not report["outputs_agree"]


def test_it_sees_through_the_layout_of_images(tmp_path):
    """Winograd's algorithm rounds differently."""
    nodes = "a = Conv(x, point) r = Relu(a) c = Conv(r, w) t = Relu(c) y = Conv(t, point)"
    constants = {"point": noise(64, 64, 1, 1), "w": noise(64, 64, 3, 3)}
    model = build(nodes, {"x": noise(1, 64, 24, 24)}, constants)
    sides = ["-p", "cpu", "-p", "cpu:winograd=off"]
    assert compare(model, tmp_path, *sides)["first_difference"] is None
    report = compare(model, tmp_path, *sides, "--rtol", 0, "--atol", 0, status=1)
    assert (report["trusted"], report["first_difference"]["value"]) == ("cpu:winograd=off", "t")


@pytest.mark.parametrize("flags", [["--no-optimize"], ["-p", "cpu"] * 3])
def test_wrong_calls(flags):
    assert "give two" in command("compare", DIGITS, *flags, status=2).stderr


def test_it_shows_what_int16_costs(tmp_path):
    model = build("y = MatMul(x, w) z = Neg(x)", {"x": noise(20, 64)}, {"w": noise(64, 64)}, "zy")
    sides = ["-p", "cpu:math=int16,isa=baseline", "-p", "cpu", "--atol", 0.1]
    report = compare(model, tmp_path, *sides)
    assert report["errors"]["z"] == 0
    assert 1e-5 < report["errors"]["y"] < 5e-4
    assert min(report["milliseconds"].values()) > 0
    text = command("compare", tmp_path / "model.onnx", *sides).stdout
    assert f'"y" is off by {report["errors"]["y"]:.1e} of its norm, the most of any' in text


def test_isolated_nodes_do_not_inherit_a_difference(tmp_path):
    model = build("a = Cos(x) r = Relu(a) e = Exp(r) y = Sin(e)", {"x": noise(4, 64)}, free=True)
    sides = ["-p", f"{plugin('faulty')}:fault=wrong", "-p", "cpu"]
    assert not compare(model, tmp_path, *sides, status=1)["outputs_agree"]
    report = compare(model, tmp_path, *sides, "--isolate", status=1)
    worst, *others = report["nodes"]
    assert (report["differing"], worst["value"], worst["op"]) == (1, "r", "Relu")
    assert others
    assert all(node["error"] < 1e-6 for node in others)


def test_isolating_a_whole_network_and_refusing_its_plan(tmp_path):
    assert ": 0 of " in command("compare", DIGITS, "--isolate", "-p", "dnnl", "-p", "cpu").stdout
    command("compile", DIGITS, "-o", tmp_path / "plan")
    assert "not a saved plan" in command("compare", tmp_path / "plan", "--isolate", status=1).stderr
