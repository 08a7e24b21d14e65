"""Providers that accept, trim, split and decline subgraphs, and the warnings about idle ones."""

import onnx
import pytest

from harness import DEVICE, assert_close, build, command, noise, placement, plugin, session, steps

PICKY = plugin("picky")
FEEDS = {"x": noise(4)}
CHAIN = build("a = Neg(x) b = Abs(a) c = Neg(b) d = Neg(c) y = Neg(d)", FEEDS)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("", "Subgraph .Neg .Abs .Neg .Neg .Neg"),
        ("pairs", "Subgraph .Neg .Abs Subgraph .Neg .Neg Subgraph .Neg"),
        ("no_abs", "Subgraph .Neg Abs Subgraph .Neg .Neg .Neg"),
        # The first Neg is alone once the Abs has left, and is proposed again.
        ("no_abs_and_two", "Neg Abs Subgraph .Neg .Neg .Neg"),
        # These parts would wait for each other, so the host splits them further.
        ("alternate", "Subgraph .Neg Subgraph .Abs Subgraph .Neg Subgraph .Neg Subgraph .Neg"),
        ("nothing", "Neg Abs Neg Neg Neg"),
    ],
)
def test_the_provider_shapes_its_subgraphs(choice, expected):
    assert placement(CHAIN, f"{PICKY}:choice={choice}") == expected


def test_a_declined_node_goes_to_the_next_provider_with_the_reason():
    found = steps(build("y = Relu(x)", FEEDS), "-p", f"{PICKY}:choice=nothing", "-p", DEVICE)
    (relu,) = (step for step in found if step["op"] == "Relu")
    assert (relu["provider"], relu["declined"]) == ("device", {"picky": "it wants nothing"})


def test_a_declined_fusion_still_runs():
    model = build("s = Sigmoid(x) y = Mul(x, s)", FEEDS)
    assert placement(model, PICKY) == "Subgraph .Swish"
    assert placement(model, f"{PICKY}:choice=nothing") == "Swish"
    with pytest.warns(UserWarning, match='"picky" '):
        runner = session(model, providers=[(PICKY, {"choice": "nothing"})])
    assert_close(runner.run(None, FEEDS)[0], session(model).run(None, FEEDS)[0])


def test_an_idle_provider_and_a_misspelt_domain_are_reported(tmp_path):
    onnx.save(CHAIN, tmp_path / "model.onnx")

    def warnings(provider):
        return command("inspect", tmp_path / "model.onnx", "-p", provider).stderr.splitlines()

    domain, idle = warnings(f"{PICKY}:choice=nothing")
    assert 'lists Conv in the domain "tenon.quantised"' in domain
    assert idle.endswith("takes no node of this model; its commonest reason is: it wants nothing")
    assert warnings(PICKY) == [domain]
    assert warnings("cpu") == []
