"""The DLLs, under Wine."""

import os
import re
import shutil

import pytest

from harness import build, noise, run, write_case
from op_reduction.samples import save
from ports.target import FOLDER, RUNNER, on_target, run_cases

FEEDS = {"x": noise(3)}
RELU = build("y = Relu(x)", FEEDS)


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture
def provider(tmp_path):
    (tmp_path / "größe 库").mkdir()
    return shutil.copy(FOLDER / "test/ports/tenon_minimal.dll", tmp_path / "größe 库")


def test_a_provider_loads_from_a_path_with_any_letters(provider, tmp_path):
    write_case(tmp_path / "случай", RELU, [(FEEDS, [FEEDS["x"].clip(0)])])
    cases = {windows_path(tmp_path / "случай"): (0, 0, 0)}
    assert run_cases(cases, tmp_path, windows_path(provider)) == {}
    (reason,) = run_cases(cases, tmp_path, windows_path(provider) + ".gone.dll").values()
    assert re.search(r"größe 库.*it is missing", reason)


def test_a_provider_is_found_by_name_and_takes_its_nodes(provider, tmp_path):
    folders = "C:\\absent;" + windows_path(os.path.dirname(provider))
    options = {"env": os.environ | {"TENON_PROVIDER_PATH": folders}}
    assert not on_target(RUNNER, *save(RELU, FEEDS, tmp_path), "-p", "minimal", **options).stderr
    other = save(build("y = Neg(x)", FEEDS), FEEDS, tmp_path)
    assert "takes no node" in on_target(RUNNER, *other, "-p", "minimal", **options).stderr


def test_a_program_for_onnx_runtime_gets_tenon(tmp_path):
    shutil.copy(FOLDER / "lib/onnxruntime/onnxruntime.dll", tmp_path)
    client = shutil.copy(FOLDER / "bin/onnxruntime_client.exe", tmp_path)
    model = save(RELU, FEEDS, tmp_path / "модель")[0]
    assert on_target(client, windows_path(model)).stdout == "Tenon: 0 2 3\n"


@pytest.mark.parametrize(
    "name", ["bin/tenon.dll", "bin/tenon-run.exe", "lib/onnxruntime/onnxruntime.dll"]
)
def test_only_the_systems_libraries_are_needed(name):
    needed = re.findall(r"DLL Name: (.*)", run("objdump", "-p", FOLDER / name).stdout)
    assert needed
    assert [x for x in needed if not re.match(r"api-ms-win-|kernel32|ntdll", x, re.I)] == []
