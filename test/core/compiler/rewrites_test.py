"""Each rewrite can be turned off by its name, and the model gives the same results without it."""

import json
import re

import numpy as np
import onnx
import pytest

import tenon
from harness import BUILD, ROOT, assert_close, build, command, noise, operators

LIST = (ROOT / "core/compiler/rewrites/rewrites.def").read_text()
NAMES = re.findall(r"^REWRITE\(\w+, (\w+),", LIST, re.MULTILINE)
FEEDS = {"x": noise(3, 5)}
SWISH = build("s = Sigmoid(x) y = Mul(x, s)", FEEDS)


def open_without(names, model):
    return tenon.InferenceSession(model, tenon.SessionOptions(disabled_rewrites=names))


def test_a_rewrite_is_turned_off_by_the_name_that_inspect_shows(tmp_path):
    onnx.save(SWISH, tmp_path / "m.onnx")
    report = json.loads(command("inspect", tmp_path / "m.onnx", "--json").stdout)
    assert report["fusions"] == [{"name": "FuseSwish", "node": "y", "refusal": ""}]
    assert operators(SWISH) == ["Swish"]
    assert operators(SWISH, "--disable-rewrite", "FuseSwish") == ["Sigmoid", "Mul"]
    assert operators(SWISH, "--disable-rewrite", "FuseGelu") == ["Swish"]


@pytest.mark.parametrize("name", ["FuseSwis", "", "FuseSwish FuseHardSwish"])
def test_an_unknown_name_is_refused_with_the_known_ones(name):
    with pytest.raises(tenon.Error, match=f'no rewrite "{name}"; there are: .* FuseSwish '):
        open_without([name], SWISH.SerializeToString())


def test_one_name_is_not_taken_for_a_list():
    with pytest.raises(TypeError):
        open_without("FuseSwish", SWISH.SerializeToString())


@pytest.mark.parametrize("network", ["network", "control"])
def test_no_result_depends_on_a_rewrite(network):
    path, feeds = BUILD / f"test/models/{network}.onnx", {"x": noise(1, 8, 6, 6)}
    expected = open_without([], path).run(None, feeds)
    for names in *([name] for name in NAMES), NAMES:
        actual = open_without(names, path).run(None, feeds)
        assert_close(actual[0], expected[0])
        assert np.shape(actual[1]) == np.shape(expected[1])
