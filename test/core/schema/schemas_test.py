"""The tables against ONNX's schemas: every operator, opset, attribute and element type."""

import ast
import json
import re
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from harness import BUILD, NEWEST_ONNX, ROOT, run, session

needs_newest_onnx = pytest.mark.skipif(not NEWEST_ONNX.exists(), reason="run tools/dev test")

DOMAINS = {
    "Onnx": "",
    "Ml": "ai.onnx.ml",
    "Preview": "ai.onnx.preview",
    "Training": "ai.onnx.preview.training",
}
SCHEMAS = [
    schema
    for path in NEWEST_ONNX.glob("schemas.json")
    for schema in json.loads(path.read_text(), object_hook=lambda fields: SimpleNamespace(**fields))
    if schema.domain in DOMAINS.values()
    and schema.op not in ("Constant", "Gradient", "ImageDecoder")
]


RECORDS = [
    SimpleNamespace(
        key=(DOMAINS[domain], op),
        opsets=range(int(first), 100 if last == "kLatestOpset" else int(last) + 1),
        attributes=attributes.split(),
    )
    for domain, op, first, last, attributes in re.findall(
        r'^[A-Z]+\((\w+), (\w+), (\d+), (\w+), ".*?", "(.*?)"',
        (ROOT / "core/schema/operators.def").read_text(),
        re.MULTILINE,
    )
    if domain in DOMAINS
]


def record_of(schema):
    key = schema.domain, schema.op
    (record,) = [each for each in RECORDS if each.key == key and schema.version in each.opsets]
    return record


@needs_newest_onnx
def test_each_version_of_each_operator_has_one_record():
    covered = {(*record_of(schema).key, schema.version) for schema in SCHEMAS}
    assert {(*record.key, record.opsets.start) for record in RECORDS} <= covered


@needs_newest_onnx
def test_the_attributes_are_those_of_the_schemas():
    for record in RECORDS:
        schemas = [x for x in SCHEMAS if (x.domain, x.op) == record.key]
        wanted = {name for x in schemas if x.version in record.opsets for name, _ in x.attributes}
        assert {word.partition("=")[0] for word in record.attributes} == wanted, record.key


def default_in(record, name, opset):
    default = None
    for word in record.attributes:
        value, _, since = word.removeprefix(f"{name}=").partition("@")
        if word.startswith(f"{name}=") and int(since or 0) <= opset:
            default = ast.literal_eval(value)
    return np.float32(default) if isinstance(default, float) else default


# Clip's bounds depend on the element type, and the first GRU has a typo in its default direction.
OTHER_DEFAULTS = {("Clip", 6), ("GRU", 1)}


@needs_newest_onnx
def test_the_defaults_are_those_of_the_schemas():
    for schema in SCHEMAS:
        for name, wanted in schema.attributes * ((schema.op, schema.version) not in OTHER_DEFAULTS):
            actual = default_in(record_of(schema), name, schema.version)
            # A later version may give a default to an attribute that had none.
            if wanted is not None:
                assert actual == wanted, (schema.op, schema.version, name)
                assert isinstance(actual, int) == isinstance(wanted, int), (schema.op, name)


def test_the_table_in_the_manual_is_current():
    table = run(sys.executable, ROOT / "tools/operator_table.py", BUILD / "bin/tenon").stdout
    assert table == (ROOT / "docs/operators.md").read_text(), "run tools/dev operators"


def one_case_for_each_operator():
    cases = {}
    for path in sorted(NEWEST_ONNX.glob("node/*/model.onnx")):
        if re.search("attention_2[34]_|scatter.*_mean", path.parent.name):
            continue  # A mask of bools means something else as numbers, and bools have no mean.
        graph = onnx.load(path).graph
        ports = [*graph.input, *graph.output]
        if len(graph.node) == 1 and all(port.type.HasField("tensor_type") for port in ports):
            cases.setdefault((graph.node[0].domain, graph.node[0].op_type), path.parent)
    known = {(schema.domain, schema.op) for schema in SCHEMAS}
    # The types of these are tied to an attribute, a body or the size of an axis.
    tied = {"BitCast", "CastLike", "If", "LabelEncoder", "Loop", "Scan", "TreeEnsemble", "Unpack"}
    return {
        op: case for (domain, op), case in cases.items() if (domain, op) in known and op not in tied
    }


CASES = one_case_for_each_operator()


def dtype_of(text):
    return helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, text[7:-1].upper()))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("op", CASES)
def test_every_type_that_the_schema_allows(op):
    """A backend case runs with each group of its inputs in every other type. Where that type holds
    the inputs and the results, the numbers stay."""
    model = onnx.load(CASES[op] / "model.onnx")
    (node,) = model.graph.node
    opset = model.opset_import[0].version
    schema = max(
        (x for x in SCHEMAS if (x.domain, x.op) == (node.domain, op) and x.version <= opset),
        key=lambda x: x.version,
    )
    originals = {
        port.name: numpy_helper.to_array(
            onnx.load_tensor(CASES[op] / f"test_data_set_0/input_{i}.pb")
        )
        for i, port in enumerate(model.graph.input)
    }
    for output in model.graph.output:
        output.ClearField("type")
    groups = {
        name: schema.inputs[min(i, len(schema.inputs) - 1)]
        for i, name in enumerate(node.input)
        if name and originals[name].dtype != object
    }

    def results(feeds):
        for port in model.graph.input:
            port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(
                feeds[port.name].dtype
            )
        return session(model).run(None, feeds)

    for variable, allowed in vars(schema.types).items():
        names = [name for name in groups if groups[name] == variable]
        for text in allowed if names else []:
            # The installed ONNX has no float6, which has reference cases instead.
            if not re.fullmatch(r"tensor\((?!string|complex|float6e)\w+\)", text):
                continue
            feeds = originals | {name: originals[name].astype(dtype_of(text)) for name in names}
            rounded = {name: value.astype(originals[name].dtype) for name, value in feeds.items()}
            is_same = all(
                np.array_equal(np.float64(feeds[n]), np.float64(rounded[n])) for n in names
            )
            try:
                expected = results(rounded)
            except RuntimeError:
                continue  # Rounding has spoiled an index or a divisor.
            for actual, wanted in zip(results(feeds), expected, strict=True):
                assert actual.shape == wanted.shape, text
                is_wide = all(x.dtype.kind == "f" for x in (actual, wanted))
                if is_same and is_wide and op != "Bernoulli":
                    largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
                    np.testing.assert_allclose(
                        actual,
                        wanted.astype(actual.dtype),
                        rtol=0,
                        atol=2e-3 * largest,
                        err_msg=text,
                    )
