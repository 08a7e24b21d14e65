"""An installation works wherever it is put, with nothing from the build's environment."""

import re

import numpy as np
import pytest

from harness import BUILD, DIGITS, ROOT, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_the_command_runs_a_model_from_another_folder(prefix, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((2, 8, 8), np.float32))
    (tmp_path / "link").symlink_to(prefix / "bin/tenon")
    summary = run("./link", "run", DIGITS, "-i", "pixels=x.npy", cwd=tmp_path, env={}).stdout
    assert "probabilities: float32 [2, 10]" in summary
    assert (prefix / "include/tenon/provider.h").exists()


def test_onednn_loads_with_the_systems_cpp_library(prefix):
    arguments = ["bench", DIGITS, "-p", "dnnl", "--json"]
    result = run(prefix / "bin/tenon", *arguments, env={"LD_DEBUG": "libs"})
    assert "Subgraph" in result.stdout
    assert re.search(r"calling init: (/usr)?/lib/.*libstdc\+\+", result.stderr)


LIBRARIES = [f"lib/libtenon{name}.so" for name in ("", "_cpu", "_blas", "_dnnl")]


@pytest.mark.parametrize("binary", ["bin/tenon", *LIBRARIES])
def test_only_its_own_and_the_systems_libraries_are_loaded(prefix, binary):
    paths = re.findall(
        r"=> (.+?)(?: \(0x\w+\))?$", run("ldd", prefix / binary).stdout, re.MULTILINE
    )
    assert paths
    assert [p for p in paths if not p.startswith((str(prefix), "/lib", "/usr/lib"))] == []


@pytest.mark.parametrize("library", LIBRARIES)
def test_only_the_c_api_is_exported(prefix, library):
    header = "tenon.h" if library == "lib/libtenon.so" else "provider.h"
    text = (prefix / "include/tenon" / header).read_text()
    if header == "tenon.h":
        text += (ROOT / "core/api/inspection.h").read_text()
    declared = re.findall(r"^TENON_EXPORT [^(]* (\w+)\(", text, re.MULTILINE)
    assert run("nm", "-Dj", "--defined-only", prefix / library).stdout.split() == sorted(declared)


def test_the_core_does_not_load_onednn(prefix):
    assert "dnnl" not in run("ldd", prefix / "lib/libtenon.so", prefix / "bin/tenon").stdout


def test_the_library_has_a_versioned_name(prefix):
    assert "soname: [libtenon.so.1]" in run("readelf", "-d", prefix / "lib/libtenon.so").stdout
