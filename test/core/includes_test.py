"""Includes point one way, so that each layer can be built and understood without those above it."""

import re

import pytest

from harness import ROOT

BELOW_THE_PLAN = ["core/base", "core/schema"]
BELOW_BOTH = [*BELOW_THE_PLAN, "core/host", "core/plan"]
# What each folder may include besides itself, the public headers and the tables of operators.
ALLOWED = {
    "core/include": [],
    "core/base": [],
    "core/schema": ["core/base"],
    "core/host": BELOW_THE_PLAN,
    "core/plan": BELOW_THE_PLAN,
    "core/compiler": BELOW_BOTH,
    "core/executor": BELOW_BOTH,
    "core/api": [*BELOW_BOTH, "core/compiler", "core/executor"],
    "contrib_ops/shapes": ["core/schema"],
    "contrib_ops/composites": ["core/schema", "core/compiler/composites"],
    "contrib_ops/cpu": ["providers/cpu"],
    "providers/cpu": ["contrib_ops/cpu/kernels.def"],
    "providers/blas": [],
    "providers/dnnl": [],
    "providers/opencl": [],
    "drop_in": [],
}
OWN_INCLUDE = (
    r'#include "(?:kept/)?((?:core|contrib_ops|drop_in|providers|op_reduction|tools|test)/.*)"'
)


def test_every_folder_has_a_rule():
    tops = [ROOT / top for top in ("core", "contrib_ops", "providers")]
    folders = {f"{top.name}/{path.name}" for top in tops for path in top.iterdir() if path.is_dir()}
    assert folders | {"drop_in"} == set(ALLOWED)


@pytest.mark.parametrize("folder", ALLOWED)
def test_a_folder_includes_only_the_layers_below_it(folder):
    tables = ["contrib_ops/operators.def"] if folder.startswith("core/") else []
    allowed = (f"{folder}/", *ALLOWED[folder], *tables)
    sources = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".cc", ".h", ".hpp")]
    assert sources
    wrong = [
        (str(path.relative_to(ROOT)), header)
        for path in sources
        for header in re.findall(OWN_INCLUDE, path.read_text())
        if not header.startswith(allowed)
    ]
    assert wrong == []
