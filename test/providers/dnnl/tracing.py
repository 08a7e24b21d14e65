"""What oneDNN really ran, from its own log."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import command, steps, write_case


@dataclass
class Primitive:
    kind: str
    implementation: str
    layouts: str
    attributes: str
    sizes: str


def trace(model, data_sets, provider="dnnl", **environment):
    """Checks a model on (feeds, outputs) pairs in one session, and lists the primitives that ran.
    The command runs each pair twice."""
    with tempfile.TemporaryDirectory() as folder:
        write_case(Path(folder), model, data_sets)
        variables = os.environ | {"ONEDNN_VERBOSE": "profile_exec"} | environment
        log = command("verify", folder, "-p", provider, env=variables).stdout
    assert log.endswith("1 passed, 0 failed, 0 skipped\n")
    lines = [line.split(",") for line in log.splitlines() if ",primitive,exec," in line]
    return [Primitive(f[5], f[6], f[8], f[9], f[11]) for f in lines]


def kinds(primitives):
    return [primitive.kind for primitive in primitives]


def is_one_subgraph(model):
    return [s["op"] for s in steps(model, "-p", "dnnl") if s["depth"] == 0] == ["tenon.Subgraph"]
