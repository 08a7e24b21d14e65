"""ONNX's own backend cases, at ONNX's own tolerances."""

import re

import onnx
import pytest

from harness import (
    BACKEND,
    ISAS,
    NEWEST_ONNX,
    UNSUPPORTED,
    has_composite,
    newest_backend_cases,
    unlisted,
    verify_cases,
    without_ranks,
)

needs_newest_onnx = pytest.mark.skipif(not NEWEST_ONNX.exists(), reason="run tools/dev test")
WAYS = [*(["-p", f"cpu:isa={isa}"] for isa in ISAS), ["--no-optimize"]]
BEST = WAYS[len(ISAS) - 1]


@pytest.fixture(
    params=[
        way if way == BEST else pytest.param(way, marks=pytest.mark.exhaustive) for way in WAYS
    ],
    ids=" ".join,
)
def flags(request):
    return request.param


def assert_as_listed(refused, prefixes):
    assert unlisted(refused) == {}
    listed = {case for case in UNSUPPORTED if case.startswith(prefixes)}
    assert sorted(listed - set(refused)) == [], "remove these from backend_unsupported.txt"


@pytest.mark.large
def test_the_whole_networks_pass(flags):
    assert verify_cases(BACKEND, ["real"], *flags)[0] == {}


def test_the_small_models_pass_unless_listed(flags):
    folders = "pytorch-converted", "pytorch-operator", "simple"
    assert_as_listed(verify_cases(BACKEND, folders, *flags)[0], folders)


@needs_newest_onnx
def test_the_node_cases_pass_unless_listed(flags):
    refused = newest_backend_cases(*flags)
    if "--no-optimize" not in flags:
        assert_as_listed(refused, "1.24/")
        assert len(refused) <= 2228 - 2190
        return
    # Node by node, these add 1 to a tiny sum and take the logarithm, which is then exactly 0.
    spelled_out = re.compile(r"logsoftmax_small_log_probability_.*_expanded(_ver18)?$")
    for case, reason in unlisted(refused).items():
        assert spelled_out.search(case), reason
        assert 'the output "y" has 0 at element 0' in reason


@pytest.mark.exhaustive
@pytest.mark.large
def test_the_node_cases_of_onnx_1_22_pass_unless_listed():
    """They have the earlier versions of the operators that opsets 28 and 29 change."""
    assert_as_listed(verify_cases(BACKEND, ["node"])[0], "node/")


@needs_newest_onnx
@pytest.mark.large
@pytest.mark.parametrize(
    "options", [[], pytest.param(["--no-optimize"], marks=pytest.mark.exhaustive)], ids=" ".join
)
def test_composites_need_no_ranks_while_loading(options, tmp_path):
    count = 0
    for path in NEWEST_ONNX.glob("node/*/model.onnx"):
        model = onnx.load(path)
        if len(model.graph.node) > 1 or not has_composite(model):
            continue
        case = tmp_path / "node" / path.parent.name
        case.mkdir(parents=True)
        onnx.save(without_ranks(model), case / "model.onnx")
        (case / "test_data_set_0").symlink_to(path.parent / "test_data_set_0")
        count += 1
    assert count > 150
    assert unlisted(newest_backend_cases(*options, root=tmp_path)) == {}
