"""The calls that programs written for ONNX Runtime make."""

import json
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon as ort
from harness import BACKEND, DIGITS, assert_close, build, noise, parse, run
from tenon import backend

FEEDS = {"pixels": np.abs(noise(3, 8, 8))}
CPU, DNNL = "CPUExecutionProvider", "DnnlExecutionProvider"
(EXPECTED,) = ort.InferenceSession(DIGITS).run(None, FEEDS)


def test_the_options_have_its_defaults_and_take_its_settings():
    options = ort.SessionOptions()
    assert (options.intra_op_num_threads, options.inter_op_num_threads) == (0, 0)
    options.inter_op_num_threads = options.log_severity_level = 3
    options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    ort.set_default_logger_severity(3)
    ort.disable_telemetry_events()
    session = ort.InferenceSession(DIGITS, options)
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    kept = session.get_session_options()
    assert kept.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert_close(session.run(None, FEEDS, ort.RunOptions())[0], EXPECTED)
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1


@pytest.mark.parametrize(
    ("providers", "options", "expected"),
    [
        (None, None, {CPU: {}}),
        ([CPU], [None], {CPU: {}}),
        ([(CPU, {"arena_extend_strategy": "kSameAsRequested"}), CPU], None, {CPU: {}}),
        ([DNNL, CPU], [{"shapes": 4}, {}], {DNNL: {"shapes": "4"}, CPU: {}}),
        (["blas"], None, {"blas": {}, CPU: {}}),
    ],
)
def test_providers(providers, options, expected):
    assert (ort.get_available_providers(), ort.get_device()) == ([CPU, DNNL], "CPU")
    session = ort.InferenceSession(DIGITS, providers=providers, provider_options=options)
    assert session.get_providers() == list(expected)
    assert session.get_provider_options() == expected
    assert_close(session.run(None, FEEDS)[0], EXPECTED)


def test_an_absent_provider_gives_way_to_the_next():
    with pytest.warns(UserWarning, match="CUDAExecutionProvider is not available") as caught:
        session = ort.InferenceSession(
            DIGITS, providers=[("CUDAExecutionProvider", {"id": 0}), DNNL]
        )
    assert caught[0].filename == __file__
    assert session.get_providers() == [DNNL, CPU]
    with pytest.raises(ValueError, match="one dict for each"):
        ort.InferenceSession(DIGITS, providers=[CPU], provider_options=[{}, {}])


def test_metadata_and_overridable_initializers():
    model = build("y = Add(x, b)", {"x": noise(2), "b": noise(2)}, {"b": noise(2)})
    model.producer_name, model.doc_string, model.model_version = "maker", "größe", 7
    onnx.helper.set_model_props(model, {"character": "a\nb"})
    session = ort.InferenceSession(model.SerializeToString())
    assert session.get_modelmeta() == ort.ModelMetadata(
        "maker", "graph", "", "größe", 7, {"character": "a\nb"}
    )
    assert session.get_overridable_initializers() == [ort.NodeArg("b", "tensor(float)", [2])]
    assert [port.name for port in session.get_inputs()] == ["x"]


@pytest.mark.parametrize("order", "CF")
def test_dlpack(order):
    class Tensor:
        array = np.array(FEEDS["pixels"], order=order)
        __dlpack__, __dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    assert_close(ort.InferenceSession(DIGITS).run(None, {"pixels": Tensor()})[0], EXPECTED)


@pytest.mark.parametrize("body", ["d = Identity(c) z = Identity(v)", "d = Identity(c) z = Neg(v)"])
def test_terminate_ends_a_loop_from_another_thread(body):
    model = parse(f"""(int64 n, float x) => (float y) {{ y = Loop(n, , x) <body = b
        (int64 i, bool c, float v) => (bool d, float z) {{ {body} }}> }}""")
    session, options = ort.InferenceSession(model.SerializeToString()), ort.RunOptions()
    threading.Timer(0.05, setattr, [options, "terminate", True]).start()
    for count in 1 << 60, 2:
        with pytest.raises(ort.Error, match="cancelled"):
            session.run(None, {"n": count, "x": 3.0}, options)
    options.terminate = False
    assert session.run(None, {"n": 2, "x": 3.0}, options) == [3]


def test_profiling(tmp_path):
    options = ort.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "mine"))
    session = ort.InferenceSession(DIGITS, options)
    for _ in range(2):
        session.run(None, FEEDS)
    file = Path(session.end_profiling())
    assert (list(tmp_path.iterdir()), session.end_profiling()) == ([file], "")
    events = json.loads(file.read_text())
    runs = [event for event in events if event["name"] == "model_run"]
    nodes = [event for event in events if event["cat"] == "Node"]
    assert len(runs) == 2
    assert "Softmax" in {node["args"]["op_name"] for node in nodes}
    for node in nodes:
        assert any(r["ts"] <= node["ts"] <= r["ts"] + r["dur"] - node["dur"] for r in runs)


SCRIPT = """import sys, onnxruntime, neighbour
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
print(onnxruntime.__name__, InvalidArgument.__name__, __name__, sys.argv[1:])
sys.exit(3)"""


def test_a_script_gets_tenon_as_onnxruntime(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "neighbour.py").touch()
    for words, folder in ([tmp_path / "script.py"], None), (["-m", "script"], tmp_path):
        result = run(sys.executable, "-m", "tenon", *words, "-h", "-m", status=3, cwd=folder)
        assert result.stdout == "tenon Error __main__ ['-h', '-m']\n"
    assert "no file" in run(sys.executable, "-m", "tenon", "absent.py", status=2).stderr


def test_nothing_is_replaced_unasked_or_too_late(monkeypatch):
    assert "onnxruntime" not in sys.modules
    monkeypatch.setitem(sys.modules, "onnxruntime", json)
    with pytest.raises(ort.Error, match="imported already"):
        ort.replace_onnxruntime()


def test_the_backend():
    case = BACKEND / "node/test_sub_bcast"
    x, y, z = (onnx.numpy_helper.to_array(onnx.load_tensor(f)) for f in sorted(case.glob("*/*.pb")))
    model = onnx.load(case / "model.onnx")
    assert_close(backend.prepare(model).run([x, y])["z"], z)
    assert_close(backend.run_model(model, {"y": y, "x": x})[0], z)
    assert_close(backend.run_node(model.graph.node[0], [x, y])[0], z)
    assert (backend.supports_device("CPU"), backend.supports_device("CUDA:0")) == (True, False)
    with pytest.raises(ort.Error, match="3 inputs"):
        backend.run_model(model, [x, y, y])
