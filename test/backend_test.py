"""ONNX's own backend cases, at ONNX's own tolerances."""

import json
from pathlib import Path

import onnx
import pytest

from harness import ISAS, command

DATA = Path(onnx.__file__).parent / "backend/test/data"
LISTED = Path(__file__).with_name("backend_unsupported.txt")


@pytest.mark.parametrize(
    "flags", [["--no-optimize"], *(["-p", f"cpu:isa={isa}"] for isa in ISAS)], ids=" ".join
)
def test_every_case_passes_unless_listed_as_unsupported(flags):
    result = command("verify", DATA, "--json", "--rtol", "1e-3", "--atol", "1e-7", *flags)
    cases = json.loads(result.stdout)["cases"]
    refused = {str(Path(c["case"]).relative_to(DATA)) for c in cases if c["status"] != "passed"}
    listed = {line for line in LISTED.read_text().splitlines() if not line.startswith("#")}
    assert sorted(refused - listed) == [], "these should pass"
    if "--no-optimize" not in flags:
        assert sorted(listed - refused) == [], f"remove these from {LISTED.name}"
