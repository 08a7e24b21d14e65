"""The benchmark of operators has a case for each operator that computes something."""

import re
import sys

from harness import ROOT

sys.path.insert(0, str(ROOT / "tools/bench"))
from sweep_cases import FAMILIES


def test_every_kernel_of_a_public_operator_is_timed():
    tables = "".join(
        (ROOT / each / "kernels.def").read_text() for each in ("providers/cpu", "contrib_ops/cpu")
    )
    kernels = set(re.findall(r"^KERNEL\((?:Onnx|Ml|Microsoft), (\w+)", tables, re.MULTILINE))
    timed = {node.op_type for cases in FAMILIES.values() for case in cases for node in case.nodes}
    assert kernels <= timed
