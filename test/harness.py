"""What the Python tests share: writing models as text, running them, and calling the command."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import tenon

ROOT = Path(__file__).parent.parent
BUILD = Path(os.environ["TENON_BUILD"])
SYSTEM_COMPILER = shutil.which("g++", path="/usr/bin") or os.environ["CXX"]
BACKEND = Path(onnx.__file__).parent / "backend/test/data"
NEWEST_ONNX = BUILD / "onnx-1.24"  # What tools/write_node_cases.py writes.
# For each backend case that does not pass, a regular expression for what `tenon verify` says.
UNSUPPORTED = dict(
    re.findall(r"^([^#\s]+): (.*)", (ROOT / "test/backend_unsupported.txt").read_text(), re.M)
)
DIGITS = ROOT / "examples/digits/digits.onnx"


def plugin(name):
    return str(BUILD / f"test/plugins/libtenon_{name}.so")


DEVICE = plugin("device")
PLAIN = plugin("plain")


def run(*words, status=0, **options):
    """Runs a program, and checks its exit status."""
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def command(*arguments, **options):
    return run(BUILD / "bin/tenon", *arguments, **options)


def compiler_cache(folder):
    """The variables with which a build in `folder` uses the ccache of tools/dev, if any."""
    if "CCACHE_DIR" not in os.environ:
        return {}
    launchers = {f"CMAKE_{kind}_COMPILER_LAUNCHER": shutil.which("ccache") for kind in ("C", "CXX")}
    return launchers | {"CCACHE_DIR": os.environ["CCACHE_DIR"], "CCACHE_BASEDIR": str(folder)}


def _isas():
    (cpu,) = json.loads(command("providers", "-p", "cpu", "--json").stdout)["providers"]
    return cpu["devices"][0].split(": ")[1].split()


ISAS = _isas()
PROVIDERS = sorted(path.stem.removeprefix("libtenon_") for path in BUILD.glob("lib/libtenon_*.so"))
CPU_AND_DNNL = [name for name in PROVIDERS if name in ("cpu", "dnnl")]  # The sanitizers lack dnnl.


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def integers(dtype, *shape):
    """From the type's whole range."""
    limits = np.iinfo(dtype)
    random = np.random.default_rng([limits.max, *shape])
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def parse(text, constants=None, opset=18):
    """A model from a graph in ONNX's text syntax, with `constants` as its initializers."""
    domains = f'"" : {opset}, "test" : 1, "local" : 1, "tenon" : 1, "com.microsoft" : 1'
    domains += ', "ai.onnx.ml" : 4, "ai.onnx.preview" : 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{domains}]> graph {text}")
    for name, value in (constants or {}).items():
        value = np.float32(value) if isinstance(value, float) else np.asarray(value)
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    return model


def build(nodes, feeds, constants=None, outputs=("y",), opset=18, free=False):
    """A model from nodes in text syntax. Its inputs are like `feeds`, with sizes free if asked."""
    model = parse(f"() => () {{ {nodes} }}", constants, opset)
    for name, value in feeds.items():
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        shape = [None] * value.ndim if free else value.shape
        model.graph.input.append(helper.make_tensor_value_info(name, element, shape))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return model


def session(model, *, optimize=True, threads=2, providers=None, as_plan=False, **cpu_options):
    options = tenon.SessionOptions(intra_op_num_threads=threads)
    if not optimize:
        options.graph_optimization_level = tenon.GraphOptimizationLevel.ORT_DISABLE_ALL
    providers = providers or [("cpu", cpu_options)]
    serialized = model.SerializeToString()
    if folder := os.environ.get("TENON_TEST_MODELS"):  # They become seeds of the fuzzer.
        Path(folder, f"{zlib.crc32(serialized)}.onnx").write_bytes(serialized)
    if not (as_plan or "TENON_TEST_PLANS" in os.environ):
        return tenon.InferenceSession(serialized, options, providers)
    with tempfile.TemporaryDirectory() as folder:
        tenon.compile(serialized, f"{folder}/plan.tenon", options, providers)
        return tenon.InferenceSession(f"{folder}/plan.tenon", options, providers)


def steps(model, *flags):
    """The nodes that a session would run."""
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        return json.loads(command("inspect", file.name, "--json", *flags).stdout)["nodes"]


def operators(model, *flags):
    """Without the bodies of the nodes that the optimizer groups."""
    names, hidden_below = [], None
    for node in steps(model, *flags):
        if hidden_below is None or node["depth"] <= hidden_below:
            names.append(node["op"].removeprefix("tenon."))
            hidden_below = node["depth"] if node["op"].startswith("tenon.lowered.") else None
    return names


def placement(model, *providers):
    flags = [flag for provider in providers for flag in ("-p", provider)]
    return " ".join(
        "." * node["depth"] + node["op"].removeprefix("tenon.") for node in steps(model, *flags)
    )


def assert_close(actual, expected, tolerance=1e-5):
    """Floats may differ by `tolerance` of the largest expected magnitude, and others not at all."""
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    if actual.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, strict=True)
        return
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest)


def _composites():
    domains = {"Onnx": "", "Ml": "ai.onnx.ml", "Preview": "ai.onnx.preview"}
    domains["Training"] = "ai.onnx.preview.training"
    text = "".join(
        (ROOT / f"{x}/operators.def").read_text() for x in ("core/schema", "contrib_ops")
    )
    return {
        (domains.get(domain, "com.microsoft"), op, opset)
        for domain, op, first, last in re.findall(
            r"^COMPOSITE\((\w+), (\w+), (\d+), (\w+)", text, re.M
        )
        for opset in range(int(first), 1 + (99 if last == "kLatestOpset" else int(last)))
    }


_COMPOSITES = _composites()


def has_composite(model):
    opsets = {entry.domain: entry.version for entry in model.opset_import}
    return any((x.domain, x.op_type, opsets.get(x.domain)) in _COMPOSITES for x in model.graph.node)


def without_ranks(model):
    """A copy whose inputs may have any shape."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for port in copy.graph.input:
        if port.type.HasField("tensor_type"):
            port.type.tensor_type.ClearField("shape")
    return copy


def check(model, feeds, expected=None, tolerance=1e-5, **options):
    """Runs a model with the optimizer, without it, and from a saved plan, each twice. By default,
    the expected outputs are those of ONNX's reference implementation. A model with a composite also
    runs without knowing the ranks of its inputs."""
    if expected is None:
        expected = ReferenceEvaluator(model).run(None, feeds)
    originals = {name: value.copy() for name, value in feeds.items()}
    variants = [(model, {}), (model, {"optimize": False}), (model, {"as_plan": True})]
    if has_composite(model):
        variants.append((without_ranks(model), {}))
    for variant, how in variants:
        runner = session(variant, **how, **options)
        for _ in range(2):
            for actual, wanted in zip(runner.run(None, feeds), expected, strict=True):
                assert_close(actual, wanted, tolerance)
    for name, value in feeds.items():
        np.testing.assert_array_equal(value, originals[name])


def write_case(folder, model, data_sets):
    """Saves a model with its (feeds, outputs) pairs for `tenon verify`."""
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    for number, (feeds, outputs) in enumerate(data_sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir(exist_ok=True)
        for kind, values in ("input", feeds.values()), ("output", outputs):
            for i, value in enumerate(values):
                onnx.save_tensor(
                    numpy_helper.from_array(np.asarray(value)), data / f"{kind}_{i}.pb"
                )


def verify_cases(root, cases, *flags, tolerance=(1e-3, 1e-7)):
    """Runs the cases in some folders under `root`. Returns the reason of each that does not pass,
    and the report."""
    words = BUILD / "bin/tenon", "verify", *(root / case for case in cases), "--json", *flags
    words += "--rtol", str(tolerance[0]), "--atol", str(tolerance[1])
    report = json.loads(subprocess.run(words, stdout=subprocess.PIPE).stdout)
    refused = (case for case in report["cases"] if case["status"] != "passed")
    return {str(Path(case["case"]).relative_to(root)): case["reason"] for case in refused}, report


def newest_backend_cases(*flags, root=NEWEST_ONNX):
    """Runs the cases of ONNX 1.24 that `root` has, each at its own tolerance. Returns the reason of
    each that does not pass."""
    groups = {}
    for case, tolerance in json.loads((NEWEST_ONNX / "tolerances.json").read_text()).items():
        if (root / case).exists():
            groups.setdefault(tuple(tolerance), []).append(case)
    return {
        f"1.24/{case}": reason
        for tolerance, cases in groups.items()
        for case, reason in verify_cases(root, cases, *flags, tolerance=tolerance)[0].items()
    }


def unlisted(refused):
    """Those of the refused cases that backend_unsupported.txt lacks, or has with another reason."""
    return {
        case: reason
        for case, reason in refused.items()
        if case not in UNSUPPORTED or not re.search(UNSUPPORTED[case], reason)
    }
