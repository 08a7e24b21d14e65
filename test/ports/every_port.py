"""What each target must do as Linux on x86-64 does."""

import json
import re

import numpy as np
import onnx
import pytest

import tenon
from harness import BACKEND, NEWEST_ONNX, UNSUPPORTED, assert_close, build, command, noise
from op_reduction.samples import convolutions, save, transformer
from ports.target import MODELS, PORT, RUNNER, on_target, run_cases

ISA = {"aarch64": "neon", "wasm": "wasm"}.get(PORT, "avx2")


def test_the_backend_cases_pass_that_pass_here(tmp_path):
    tolerances = json.loads((NEWEST_ONNX / "tolerances.json").read_text())
    cases = {f"1.24/{name}": (NEWEST_ONNX / name, each) for name, each in tolerances.items()}
    for kind in "pytorch-converted", "pytorch-operator", "simple":
        cases |= {f"{kind}/{x.name}": (x, (1e-3, 1e-7)) for x in (BACKEND / kind).iterdir()}
    wanted = {path: (*each, 0) for name, (path, each) in cases.items() if name not in UNSUPPORTED}
    assert len(wanted) > 2300
    assert run_cases(wanted, tmp_path) == {}


def test_the_kits_cases_pass(tmp_path):
    """They are larger than ONNX's, and so reach the vector code and the threads."""
    command("verify", "-p", "cpu", "--cases", 4, "--save-all", "-o", tmp_path / "kit")
    quantized = re.compile(r"QuantizeLinear_|QLinear|QGemm")
    cases = {x: (-1, -1, int(bool(quantized.search(x.name)))) for x in (tmp_path / "kit").iterdir()}
    assert len(cases) > 1500
    assert run_cases(cases, tmp_path) == {}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_a_real_model_matches(name, threads, tmp_path):
    model, feeds = MODELS / name / "model.onnx", dict(np.load(MODELS / name / "inputs.npz"))
    _, *inputs = save(onnx.ModelProto(), feeds, tmp_path)
    on_target(RUNNER, model, *inputs, "--threads", threads, "-o", tmp_path)
    assert_close(
        np.load(tmp_path / "output_0.npy"), tenon.InferenceSession(model).run(None, feeds)[0]
    )


@pytest.mark.parametrize("sample", [convolutions, transformer])
def test_a_plan_from_this_machine_runs(sample, tmp_path):
    model, *inputs = save(*sample(), tmp_path)
    command("compile", model, "-p", f"cpu:isa={ISA}", "-o", tmp_path / "plan")
    expected = tenon.InferenceSession(model).run(None, sample()[1])[0]
    model.unlink()
    on_target(RUNNER, tmp_path / "plan", *inputs, "--lend-model", "-o", tmp_path)
    assert_close(np.load(tmp_path / "output_0.npy"), expected)


def test_paths_and_text_may_have_any_letters(tmp_path):
    folder, feeds = tmp_path / "модель 模型", {"x": noise(2, 300), "é": np.array(["Éж", "𐐀a"])}
    nodes = 'y = MatMul(x, w) z = StringNormalizer <case_change_action = "LOWER"> (text)'
    model = build(
        nodes, {"x": feeds["x"], "text": feeds["é"].astype(object)}, {"w": noise(300, 9)}, "yz"
    )
    model.graph.input[1].name = model.graph.node[1].input[0] = "é"
    path, *inputs = save(model, feeds, folder)
    onnx.save(model, path, save_as_external_data=True, location="веса.bin")
    on_target(RUNNER, path, *inputs, "-o", folder / "结果")
    assert_close(np.load(folder / "结果/output_0.npy"), feeds["x"] @ noise(300, 9))
    assert np.load(folder / "结果/output_1.npy")[0] == "éж"
    assert "нет.onnx: cannot read" in on_target(RUNNER, folder / "нет.onnx", status=1).stderr


@pytest.mark.parametrize("shape", [[1 << 22, 1 << 24], [(1 << 45) + 1]])
def test_a_tensor_past_the_address_space_is_an_error(shape, tmp_path):
    """In 32 bits, the sizes of these would be 0 and 4."""
    feeds = {"s": np.int64(shape)}
    arguments = save(build("c = ConstantOfShape(s) y = ReduceMax(c)", feeds), feeds, tmp_path)
    assert "out of memory" in on_target(RUNNER, *arguments, status=1).stderr


def test_a_reduced_build_has_the_licences_and_only_its_operators(reduced, tmp_path):
    assert (reduced / "licenses/protobuf.txt").exists()
    arguments = save(build("y = Sin(x)", {"x": noise(3)}), {"x": noise(3)}, tmp_path)
    error = on_target(reduced / "bin" / RUNNER.name, *arguments, status=1).stderr
    assert "Sin, opset 18: left out of this build" in error
