"""The calls that programs written for ONNX Runtime make."""

import json
import pickle
import queue
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon as ort
from harness import BACKEND, DIGITS, assert_close, build, noise, parse, plugin
from tenon import backend, errors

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


def test_errors_have_a_class_for_each_cause(tmp_path):
    def opening(text):
        return lambda: ort.InferenceSession(parse(text).SerializeToString())

    for kind, mistake in {
        errors.NoSuchFile: lambda: ort.InferenceSession(tmp_path / "absent.onnx"),
        errors.InvalidProtobuf: lambda: ort.InferenceSession(b"<html>"),
        errors.InvalidGraph: opening("(float x) => (float y) { y = Relu(z) }"),
        errors.NotImplemented: opening("(float x) => (float y) { y = test.Absent(x) }"),
        errors.InvalidArgument: lambda: ort.InferenceSession(DIGITS).run(None, {"pixels": [1]}),
        errors.Fail: lambda: ort.InferenceSession(DIGITS, providers=["absent"]),
    }.items():
        with pytest.raises(ort.Error) as caught:
            mistake()
        assert type(pickle.loads(pickle.dumps(caught.value))) is kind


def test_run_async_reports_results_and_failures():
    session, calls = ort.InferenceSession(DIGITS), queue.Queue()
    session.run_async(None, FEEDS, lambda *arguments: calls.put(arguments), "good")
    outputs, *rest = calls.get(timeout=60)
    assert_close(outputs[0], EXPECTED)
    assert rest == ["good", ""]
    session.run_async(["absent"], FEEDS, lambda *arguments: calls.put(arguments), "bad")
    outputs, user_data, error = calls.get(timeout=60)
    assert (outputs, user_data, '"absent"' in error) == ([], "bad", True)


def test_set_providers_changes_them_or_nothing():
    session = ort.InferenceSession(DIGITS)
    session.set_providers([DNNL])
    with pytest.raises(ort.Error, match="absent"):
        session.set_providers(["absent"])
    assert session.get_providers() == [DNNL, CPU]
    assert_close(session.run(None, FEEDS)[0], EXPECTED)


def test_a_variable_overrides_the_programs_providers(monkeypatch, capfd):
    monkeypatch.setenv("TENON_PROVIDERS", "blas; cpu:isa=baseline")
    monkeypatch.setenv("TENON_VERBOSE", "1")
    session = ort.InferenceSession(DIGITS, providers=[DNNL])
    assert session.get_provider_options() == {"blas": {}, CPU: {"isa": "baseline"}}
    assert "on cpu:isa=baseline" in capfd.readouterr().err


def test_settings_that_cannot_be_honoured_give_warnings(tmp_path):
    options = ort.SessionOptions()
    options.execution_order = ort.ExecutionOrder.PRIORITY_BASED
    with pytest.warns(UserWarning, match="cannot honour set_provider_selection_policy"):
        options.set_provider_selection_policy(0)
    with pytest.warns(UserWarning, match="cannot honour disabled_optimizers"):
        ort.InferenceSession(DIGITS, disabled_optimizers=["GeluFusion"], enable_fallback=False)
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    with pytest.warns(UserWarning, match="is a plain copy"):
        ort.InferenceSession(DIGITS, options)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [DIGITS.read_bytes()]


def test_dimensions_and_initializers_from_the_options_survive_pickling():
    model = parse("(float[n, m] x) => (float[n, m] y) { y = Add(x, w) }", {"w": noise(1 << 15)})
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_FEATURE"
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "absent.bin")
    model.graph.initializer[0].ClearField("raw_data")
    x, w = noise(2, 1 << 15), noise(1 << 15, seed=1)
    value = ort.OrtValue.ortvalue_from_numpy(w)
    for supply in (
        lambda options: options.add_initializer("w", value),
        lambda options: options.add_external_initializers(["w"], [value]),
        lambda options: options.add_external_initializers_from_files_in_memory(
            ["./absent.bin"], [w], [w.nbytes]
        ),
    ):
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("n", 2)
        options.add_free_dimension_override_by_denotation("data_feature", 1 << 15)
        supply(options)
        session = pickle.loads(
            pickle.dumps(ort.InferenceSession(model.SerializeToString(), options))
        )
        assert session.get_inputs()[0].shape == [2, 1 << 15]
        assert_close(session.run(None, {"x": x})[0], x + w)
    options.add_external_initializers(["misspelt"], [value])
    with pytest.raises(ort.Error, match='no initializer "misspelt"'):
        ort.InferenceSession(model.SerializeToString(), options)


class SessionOfAPath(ort.InferenceSession):
    def __getstate__(self):
        return {"path": DIGITS}

    def __setstate__(self, state):
        self.__init__(state["path"])


def test_a_subclass_is_pickled_by_its_own_state():
    stored = pickle.dumps(SessionOfAPath(DIGITS))
    assert len(stored) < DIGITS.stat().st_size
    assert type(pickle.loads(stored)) is SessionOfAPath
    assert_close(pickle.loads(stored).run(None, FEEDS)[0], EXPECTED)


def test_a_library_of_custom_operators():
    library, options = Path(plugin("x")).with_name("libcustom_ops.so"), ort.SessionOptions()
    if not library.exists():
        pytest.skip("ONNX Runtime's headers are missing")
    with pytest.raises(errors.Fail, match="no function RegisterCustomOps"):
        options.register_custom_ops_library(plugin("plain"))
    for _ in range(2):
        options.register_custom_ops_library(library)
    model = parse("(string[1] word) => (string[n] y) { y = test.Spell(word) }")
    session = pickle.loads(pickle.dumps(ort.InferenceSession(model.SerializeToString(), options)))
    assert session.run(None, {"word": ["ash"]})[0].tolist() == ["a", "s", "h"]
    with pytest.raises(ort.Error, match="nothing to spell"):
        session.run(None, {"word": [""]})
    model = parse("(float[1] x) => (string[n] y) { y = test.Spell(x) }")
    with pytest.raises(errors.InvalidGraph, match="input 0 should be string, but is float32"):
        ort.InferenceSession(model.SerializeToString(), options)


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
