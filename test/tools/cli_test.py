"""The tenon command."""

import io
import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness import DIGITS, build, command, noise, parse

X = noise(2, 3, 4)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def proto(array, name=""):
    return numpy_helper.from_array(array, name).SerializeToString()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = build("y = Neg(x) n = Size(x)", {"x": X}, outputs=["y", "n"], free=True)
    onnx.save(model, "m.onnx")
    np.save("x.npy", X)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("c.npy", npy(X)),
        ("f.npy", npy(np.asfortranarray(X))),
        ("b=e.npy", npy(X.astype(">f4"))),
        ("t.pb", proto(X)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_run_reads_and_writes_tensors(folder, name, contents):
    (folder / name).write_bytes(contents)
    summary = command("run", "-i", f"x={name}", "m.onnx", "-o", "new/out").stdout
    assert "y: float32 [2, 3, 4]" in summary
    assert sorted(path.name for path in (folder / "new/out").iterdir()) == [
        "output_0.npy",
        "output_1.npy",
    ]
    np.testing.assert_array_equal(np.load("new/out/output_0.npy"), -X, strict=True)
    np.testing.assert_array_equal(np.load("new/out/output_1.npy"), np.int64(24), strict=True)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (npy(X)[:-1], "bad.npy: the .npy file is truncated"),
        (npy(X)[:20], "bad.npy: the .npy file is truncated"),
        (npy(np.array([1], "M8[s]")), 'bad.npy: NumPy\'s type "<M8[s]" is not supported'),
        (npy(np.array(["text"], object)), "save strings with astype(str)"),
        (
            npy(np.array(["text"]))[:-1] + b"\xff",
            "bad.npy: a string in the .npy file is not Unicode",
        ),
        (b"1,2,3\r\n", "bad.npy: this is not a .npy file"),
        (npy(X.astype(float)), 'bad.npy: the input "x" should be float32, but is float64'),
        (npy(X[0]), "should have shape [?, ?, ?], but has shape [3, 4]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_input_writes_nothing(folder, contents, message):
    (folder / "bad.npy").write_bytes(contents)
    assert message in command("run", "m.onnx", "-i", "x=bad.npy", "-o", "out", status=1).stderr
    assert not (folder / "out").exists()


def test_an_output_that_cannot_be_written_leaves_no_other(folder):
    (folder / "out/output_1.npy").mkdir(parents=True)
    assert "output_1.npy" in command("run", "m.onnx", "-i", "x=x.npy", "-o", "out", status=1).stderr
    assert [path.name for path in (folder / "out").iterdir()] == ["output_1.npy"]


@pytest.mark.parametrize(
    "call",
    [
        "",
        "walk",
        "run",
        "run m.onnx --fast",
        "run m.onnx -i x.npy",
        "run m.onnx --threads -1",
        "run m.onnx --shape x=1,2",
        "run m.onnx -p cpu:isa",
        "verify",
    ],
)
def test_a_wrong_call_exits_with_2(call):
    assert command(*call.split(), status=2).stderr


def test_a_newer_opset_needs_its_flag():
    onnx.save(build("y = Neg(x)", {"x": X}, opset=30), "new.onnx")
    for call in ["run", "new.onnx", "-i", "x=x.npy"], ["reduce", "config", "new.onnx"]:
        assert "--allow-newer-opsets" in command(*call, status=1).stderr
        command(*call, "--allow-newer-opsets")


def test_an_input_without_axes_may_be_fixed_to_any_shape():
    onnx.save(parse("(float x) => (float y) { y = Neg(x) }"), "bare.onnx")
    summary = command("run", "bare.onnx", "-i", "x=x.npy", "--shape", "x=2x3x4").stdout
    assert "y: float32 [2, 3, 4]" in summary


def test_json_keeps_names_as_text():
    name = 'a "b"\\\n<é>=x'
    model = build("y = Neg(x)", {"x": X})
    model.graph.output[0].name = model.graph.node[0].output[0] = name
    model.graph.input[0].name = model.graph.node[0].input[0] = name + "2"
    onnx.save(model, "odd.onnx")
    result = command("run", "odd.onnx", "-i", f"{name}2=x.npy", "--json")
    (output,) = json.loads(result.stdout)["outputs"]
    assert (output["name"], output["shape"], output["max"]) == (name, [2, 3, 4], -X.min())


def test_bench_makes_up_inputs_and_writes_a_trace(folder):
    flags = ["--shape", "pixels=5x8x8", "--runs", 7, "--profile", "trace.json"]
    assert "pixels: float32 [5, 8, 8]" in command("bench", DIGITS, *flags).stdout
    report = json.loads(command("bench", DIGITS, *flags, "--json").stdout)
    assert report["latency_ms"]["runs"] == 7
    assert {row["op"]: row["nodes"] for row in report["operators"]}["tenon.lowered.MatMul"] == 2
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    assert {event["name"] for event in events} == {"Flatten", "tenon.lowered.MatMul", "Softmax"}


def test_made_up_inputs_follow_named_dimensions():
    text = "(float[n, m, 4] x, float[m, k] z) => (float[] y) { y = Neg(x) }"
    onnx.save(parse(text), "named.onnx")
    for flags in (["-i", "x=x.npy"], ["--shape", "x=2x3x4"]):
        assert "z: float32 [3, 128]" in command("bench", "named.onnx", "--runs", 1, *flags).stdout


def test_inspect_shows_ports_and_placement():
    text = command("inspect", DIGITS, "--no-optimize").stdout
    assert "pixels: float32 [batch, 8, 8]" in text
    assert "cpu  Relu  hidden" in text


def write_case(folder, nodes, expected):
    (folder / "test_data_set_0").mkdir(parents=True)
    onnx.save(build(nodes, {"x": X}), folder / "model.onnx")
    (folder / "test_data_set_0/input_0.pb").write_bytes(proto(X))
    (folder / "test_data_set_0/output_0.pb").write_bytes(proto(expected, "y"))


@pytest.mark.parametrize(
    "wrong", [-1.01 * X, -X[0], -X.astype(float), X * np.nan, X * np.inf], ids=range(5)
)
def test_verify_counts_cases(folder, wrong):
    write_case(folder / "cases/deep/right", "y = Neg(x)", -X)
    write_case(folder / "cases/unknown", "y = test.Unheard(x)", X)
    assert command("verify", "cases").stdout.endswith("\n1 passed, 0 failed, 1 skipped\n")
    write_case(folder / "cases/wrong", "y = Neg(x)", wrong)
    report = command("verify", "cases", status=1).stdout
    assert "FAIL cases/wrong" in report
    assert report.endswith("\n1 passed, 1 failed, 1 skipped\n")


def test_verify_fails_if_nothing_ran(folder):
    assert "found no case" in command("verify", ".", status=1).stderr
    write_case(folder / "unknown", "y = test.Unheard(x)", X)
    assert command("verify", "unknown", status=1).stdout.endswith("0 passed, 0 failed, 1 skipped\n")
