"""Real reduced builds, by an installation that was moved. One build folder follows the configs."""

import json
import os
import re
import shutil
import sys

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from harness import BUILD, ROOT, assert_close, build, command, compiler_cache, noise, run
from samples import FLOAT, MINILM_CONFIG, RESNET_CONFIG, convolutions, pruned, save, transformer

ADD_CONFIG = f"ai.onnx;18;Add{FLOAT}\n"
SYSTEM_LIBRARIES = r"lib(c|m|dl|pthread|stdc\+\+|gcc_s)\.so"


def addition(dtype=np.float32):
    feeds = {"a": noise(3, 50).astype(dtype), "b": noise(50).astype(dtype)}
    return build("y = Add(a, b)", feeds), feeds


def transposition():
    """It has no elementwise operator."""
    return build("y = Transpose(x)", {"x": noise(3, 50)}), {"x": noise(3, 50)}


class Workshop:
    def __init__(self, folder):
        run("cmake", "--install", BUILD, "--prefix", folder / "first")
        self.prefix = (folder / "first").rename(folder / "moved here")
        self.config = folder / "my; ops.config"
        self.output = folder / "reduced: build"
        self.runner = self.output / "bin/tenon-run"
        # Nothing of the tests' environment but its compiler cache.
        self.environment = {"PATH": "/usr/bin:/bin"} | compiler_cache(folder)

    def build(self, config, *options, status=0):
        self.config.write_text(config)
        arguments = ["reduce", "build", self.config, "-o", self.output, *options]
        tenon = self.prefix / "bin/tenon"
        return run(tenon, *arguments, status=status, env=self.environment)


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("workshop"))


def assert_runs(runner, model, feeds, folder):
    run(runner, *save(model, feeds, folder), "-o", folder, env={})
    (expected,) = ReferenceEvaluator(model).run(None, feeds)
    assert_close(np.load(folder / "output_0.npy"), expected)


def advice(error):
    return error.partition("would add what was left out:\n")[2]


def test_tenon_run(workshop, tmp_path):
    workshop.build(ADD_CONFIG)
    arguments = save(*addition(), tmp_path)
    timed = run(workshop.runner, *arguments, "--threads", 1, "--repeat", 3).stdout
    assert re.fullmatch(re.escape(command("run", *arguments).stdout) + r"median [\d.]+ ms\n", timed)
    assert "no provider" in run(workshop.runner, *arguments, "-p", "absent", status=1).stderr
    command("compile", arguments[0], "-o", tmp_path / "plan")
    assert "opens no saved plans" in run(workshop.runner, tmp_path / "plan", status=1).stderr
    assert "absent.onnx" in run(workshop.runner, "absent.onnx", status=1).stderr
    for wrong in [], ["--repeat", 0, "m"], ["-i", "a", "m"], ["--json", "m"]:
        assert "usage:" in run(workshop.runner, *wrong, status=2).stderr


@pytest.mark.parametrize("library", ["libtenon.a", "libtenon.so"])
def test_a_program_links_either_library(workshop, library, tmp_path):
    workshop.build(ADD_CONFIG)
    lib = shutil.copytree(workshop.output / "lib", tmp_path / "lib")
    source = ROOT / "test/op_reduction/parent/main.cc"
    flags = ["-std=c++20", f"-I{workshop.output}/include", f"-Wl,-rpath,{lib}", "-pthread", "-ldl"]
    run(os.environ.get("CXX", "c++"), source, lib / library, *flags, "-o", tmp_path / "program")
    assert run(tmp_path / "program", save(*addition(), tmp_path)[0]).stdout == "Add\n"
    symbols = run("nm", "-gj", "--defined-only", lib / "libtenon.a").stdout.split()
    assert [name for name in symbols if not name.startswith(("Tenon", "DW.ref."))] == []


@pytest.mark.exhaustive
def test_a_refusal_gives_the_lines_that_end_it(workshop, tmp_path):
    workshop.build(ADD_CONFIG)
    feeds = {"x": noise(2, 3)}
    nodes = "a = Abs(x) c = Cast <to = 11> (a) f = Flatten(c) y = Add(f, f)"
    model = build(nodes, feeds)
    arguments = save(model, feeds, tmp_path)
    error = run(workshop.runner, *arguments, status=1).stderr
    assert "Abs, opset 18: left out of this build" in error
    assert "Add, opset 18: cpu: no kernel for float64" in error
    assert advice(error) == (
        f'ai.onnx;18;Abs{FLOAT},Add{{"inputs": {{"0": ["double"]}}}},'
        'Cast{"inputs": {"0": ["float"]}, "outputs": {"0": ["double"]}},Flatten\n'
    )
    assert advice(workshop.build(ADD_CONFIG, "--check", arguments[0], status=1).stderr)

    log = workshop.build(ADD_CONFIG + advice(error), "--check", arguments[0]).stdout
    assert "the outputs match" in log
    assert "elementwise/cast.cc" in log
    assert "unity_core_compiler_import" not in log
    assert_runs(workshop.runner, model, feeds, tmp_path)

    other_result = save(build("y = Cast <to = 6> (x)", feeds), feeds, tmp_path)
    assert '"outputs": {"0": ["int32_t"]}' in advice(
        run(workshop.runner, *other_result, status=1).stderr
    )
    unknown = save(build("y = test.Unheard(x)", feeds), feeds, tmp_path)
    assert not advice(run(workshop.runner, *unknown, status=1).stderr)


@pytest.mark.exhaustive
def test_the_advice_for_a_global_list_replaces_it(workshop, tmp_path):
    workshop.build("!globally_allowed_types;float\nai.onnx;18;Add\n")
    feeds = {"x": np.float64([1])}
    arguments = save(build("n = Neg(x) y = Add(n, n)", feeds), feeds, tmp_path)
    lines = advice(run(workshop.runner, *arguments, status=1).stderr).splitlines()
    assert lines[::2] == ["ai.onnx;18;Neg", "!globally_allowed_types;float,double"]


# A little above today's sizes, so that growth is noticed. Raising one is a decision, and the first
# may never pass 0.45 MB, the second 1.0 MB or the third 1.2 MB.
@pytest.mark.parametrize(
    ("config", "sample", "limit"),
    [
        (ADD_CONFIG, addition, 450_000),
        pytest.param(RESNET_CONFIG, convolutions, 970_000, marks=pytest.mark.exhaustive),
        pytest.param(MINILM_CONFIG, transformer, 985_000, marks=pytest.mark.exhaustive),
    ],
    ids=["add", "resnet50", "minilm"],
)
def test_it_is_small_and_runs_the_full_builds_nodes(workshop, config, sample, limit, tmp_path):
    workshop.build(config)
    copy = shutil.copy(workshop.runner, tmp_path)
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", copy).stdout)
    assert [name for name in needed if not re.match(SYSTEM_LIBRARIES + "|ld-", name)] == []
    assert os.path.getsize(copy) <= limit
    report = (workshop.output / "size-report.txt").read_text()
    assert f"{os.path.getsize(copy)}  tenon-run" in report
    assert re.search(r"^ +\d+ +[1-9]\d{3,}  Add$", report, re.MULTILINE)

    assert_runs(copy, *sample(), tmp_path)
    inspect = ["inspect", tmp_path / "model.onnx"]
    reduced = {"LD_PRELOAD": shutil.copy(workshop.output / "lib/libtenon.so.1", tmp_path)}
    assert "cpu (cpu)" in command("providers", env=reduced).stdout
    full = re.sub(r".*: under 50% zeros, dense\n", "", command(*inspect).stdout)
    assert command(*inspect, env=reduced).stdout == full


@pytest.mark.parametrize(
    ("sample", "limit"),
    [
        (addition, 255_000),
        pytest.param(transposition, 300_000, marks=pytest.mark.exhaustive),
        pytest.param(convolutions, 490_000, marks=pytest.mark.exhaustive),
    ],
    ids=["add", "transpose", "convolutions"],
)
def test_a_build_from_a_plan_has_no_compiler(workshop, sample, limit, tmp_path):
    model, *inputs = save(*sample(), tmp_path)
    plan, output = tmp_path / "model.tenon", tmp_path / "small"
    command("compile", model, "-p", "cpu:isa=avx2", "-o", plan)
    arguments = ["reduce", "build", plan, "-o", output, "--check", plan]
    log = run(workshop.prefix / "bin/tenon", *arguments, env=workshop.environment).stdout
    assert "the outputs match" in log
    runner = output / "bin/tenon-run"
    assert runner.stat().st_size <= limit
    assert "opens only saved plans" in run(runner, model, *inputs, status=1).stderr

    parts = (output / "size-report.txt").read_text().partition("Part of tenon-run")[2]
    *sizes, total = map(int, re.findall(r"^ *(\d+)  ", parts.partition("To shrink")[0], re.M))
    assert sum(sizes) == total == runner.stat().st_size
    assert "The compiler" not in parts
    assert "AVX-512" not in parts

    feeds = {"x": noise(2, 3)}
    other, *inputs = save(build("y = Erf(x)", feeds), feeds, tmp_path)
    command("compile", other, "-p", "cpu:isa=avx2", "-o", plan)
    assert "Erf" in run(runner, plan, *inputs, status=1).stderr


@pytest.mark.exhaustive
@pytest.mark.parametrize("is_named", [False, True])
def test_the_sparse_kernels_stay_only_if_they_are_named(workshop, is_named, tmp_path):
    workshop.build(
        RESNET_CONFIG + f"ai.onnx;20;MatMul{FLOAT}\n" + "tenon;1;SparseMatMul" * is_named
    )
    assert_runs(workshop.runner, *pruned(), tmp_path)
    reduced = {"LD_PRELOAD": shutil.copy(workshop.output / "lib/libtenon.so.1", tmp_path)}
    report = command("inspect", tmp_path / "model.onnx", env=reduced).stdout
    assert ("blocks of 4x1" in report) == is_named


@pytest.mark.exhaustive
def test_a_format_of_weights_stays_only_if_it_is_needed(workshop, tmp_path):
    feeds = {"x": noise(9, 64)}
    weights = noise(64, 80)
    sizes = []
    for stored, options in (weights, []), (np.float16(weights), []), (weights, ["--math", "int16"]):
        model = build("y = MatMul(x, w)", feeds, {"w": np.float32(stored)})
        arguments = save(model, feeds, tmp_path)
        workshop.build(command("reduce", "config", arguments[0]).stdout, *options)
        assert_runs(workshop.runner, model, feeds, tmp_path)
        sizes.append(workshop.runner.stat().st_size)
        rounded = run(
            workshop.runner, *arguments, "-p", "cpu:math=int16", status=0 if options else 1
        )
        assert options or "math=int16 is left out of this build" in rounded.stderr
        reduced = {"LD_PRELOAD": shutil.copy(workshop.output / "lib/libtenon.so.1", tmp_path)}
        report = command("inspect", arguments[0], env=reduced).stdout
        assert ("kept as float16" in report) == (stored is not weights)
    assert min(sizes[1:]) > sizes[0] + 20_000


@pytest.mark.exhaustive
def test_a_loadable_provider_with_one_instruction_set(workshop, tmp_path):
    provider = workshop.output / "lib/libtenon_cpu.so"
    workshop.build(ADD_CONFIG, "-p", "cpu:loadable", "--isa", "baseline")
    assert provider.exists()
    shutil.copytree(workshop.output, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    runner = tmp_path / "copy/bin/tenon-run"
    assert_runs(runner, *addition(), tmp_path)
    error = run(runner, tmp_path / "model.onnx", "-p", "cpu:isa=avx2", status=1).stderr
    assert error.endswith("these are: baseline\n")

    workshop.build("")
    assert not provider.exists()
    assert advice(run(workshop.runner, tmp_path / "model.onnx", status=1).stderr) == ADD_CONFIG


@pytest.mark.exhaustive
@pytest.mark.parametrize("how", ["blas", "blas:static"])
def test_another_provider_comes_with_its_library(workshop, how, tmp_path):
    workshop.build("ai.onnx;18;Gemm" + FLOAT.replace("float", "double"), "-p", how)
    assert (workshop.output / "lib/libtenon_blas.so").exists() == (how == "blas")
    copy = shutil.copytree(workshop.output, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    feeds = {"x": np.float64([[3]])}
    arguments = save(build("y = Gemm(x, x)", feeds), feeds, tmp_path)
    result = run(copy / "bin/tenon-run", *arguments, "-p", "blas", env={"LD_DEBUG": "libs"})
    assert "max 9 " in result.stdout
    assert re.search(rf"calling init: {copy}/.*libopenblas", result.stderr)


@pytest.mark.exhaustive
def test_the_onednn_provider_is_trimmed_too(workshop, tmp_path):
    workshop.build("ai.onnx;18;Gemm" + FLOAT, "-p", "dnnl")
    listing = command(
        "providers", "-p", "./libtenon_dnnl.so", "--json", cwd=workshop.output / "lib"
    )
    (provider,) = json.loads(listing.stdout)["providers"]
    assert [(k["op"], k["types"]) for k in provider["kernels"]] == [("Gemm", ["float32"])]
    feeds = {"x": np.float32([[3]])}
    arguments = save(build("y = Gemm(x, x)", feeds), feeds, tmp_path)
    result = run(workshop.runner, *arguments, "-p", "dnnl", env={"ONEDNN_VERBOSE": "1"})
    assert "max 9 " in result.stdout
    assert ",matmul," in result.stdout


@pytest.mark.exhaustive
def test_it_makes_onnx_runtimes_library_as_one_file(workshop, tmp_path):
    workshop.build(ADD_CONFIG, "--onnxruntime")
    library = shutil.copy(workshop.output / "lib/onnxruntime/libonnxruntime.so", tmp_path)
    assert "libtenon" not in run("readelf", "-d", library).stdout
    only = "--gtest_filter=Sessions.TakeExternalDataFromMemory:Values.DescribeThemselves"
    result = run(BUILD / "bin/drop_in_tests", only, env={"ORT_LIBRARY": library})
    assert "2 tests." in result.stdout


def test_a_file_is_replaced_whole_or_not_at_all(workshop):
    workshop.build(ADD_CONFIG)
    before = workshop.runner.read_bytes() + b"of an earlier build"
    workshop.runner.write_bytes(before)
    cmake = workshop.prefix / "share/tenon/cmake/Package.cmake"
    original = cmake.read_text()
    cmake.write_text(original + 'install(CODE "message(FATAL_ERROR full)")')
    try:
        assert "installing failed" in workshop.build(ADD_CONFIG, status=1).stderr
    finally:
        cmake.write_text(original)
    assert workshop.runner.read_bytes() == before


def test_what_is_missing_is_named(workshop):
    assert 'no provider "tpu"' in workshop.build(ADD_CONFIG, "-p", "tpu", status=1).stderr
    assert "no such toolchain" in workshop.build(ADD_CONFIG, "--toolchain", "z80", status=1).stderr


def move_away(workshop):
    """Makes an installation forget the machine that built it."""
    tools = workshop.prefix / "share/tenon/built_with.cmake"
    hidden = f'set(CMAKE_IGNORE_PREFIX_PATH [[{sys.prefix}]] CACHE PATH "")\n'  # CMake's own.
    tools.write_text(hidden + tools.read_text().replace("[[/", "[[/gone/"))


def test_away_from_its_machine_it_says_how_to_fetch_the_tools(tmp_path):
    workshop = Workshop(tmp_path)
    move_away(workshop)
    workshop.environment["XDG_CACHE_HOME"] = tmp_path
    error = workshop.build(ADD_CONFIG, status=1).stderr
    assert re.search(r"built with /gone/.*, which is missing", error)
    assert "`tenon reduce fetch` downloads it" in error


def test_the_fetched_tools_are_those_that_tenon_is_tested_with():
    def packages(name):
        return set(re.findall(r"^  - (.*?)(?:  #.*)?$", (ROOT / name).read_text(), re.MULTILINE))

    for name in "native", "libraries":
        fetched = packages(f"op_reduction/toolchains/{name}.yml")
        assert {"xxhash"} < fetched < packages("environment.yml")


@pytest.mark.exhaustive
def test_one_command_fetches_the_tools(tmp_path):
    workshop = Workshop(tmp_path)
    move_away(workshop)
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    run(workshop.prefix / "bin/tenon", "reduce", "fetch", env=os.environ | cache)
    workshop.environment |= cache
    gemm = "ai.onnx;18;Gemm" + FLOAT
    assert "which is missing" not in workshop.build(ADD_CONFIG + gemm, "--onnxruntime").stderr
    assert str(tmp_path / "cache") in (workshop.output / ".tenon-build/CMakeCache.txt").read_text()
    assert (workshop.output / "lib/libtenon_dnnl.so").exists()
    assert_runs(workshop.runner, *addition(), tmp_path)
