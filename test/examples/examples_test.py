"""The examples, as projects of their own against an archive that was unpacked somewhere else."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from harness import (
    BUILD,
    DIGITS,
    ROOT,
    SYSTEM_COMPILER,
    assert_close,
    build,
    check,
    noise,
    run,
    session,
)

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (archive,) = folder.glob("*.tar.gz")
    shutil.rmtree(folder / "_CPack_Packages")
    (folder / "unpacked").mkdir()
    run("tar", "xf", archive, "--strip-components=1", "-C", folder / "unpacked")
    return folder / "unpacked"


def build_example(name, prefix):
    folder = shutil.copytree(EXAMPLES / name, prefix.parent / name)
    run("cmake", "-S", folder, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder / "build")
    return folder / "build"


def verify(prefix, provider, *flags):
    return run(prefix / "bin/tenon", "verify", "-p", provider, "--cases", 12, *flags, env={}).stdout


def test_the_application(prefix):
    assert "This is a 3" in run(build_example("digits", prefix) / "digits", DIGITS, env={}).stdout


def test_the_application_with_pkg_config(prefix, tmp_path):
    query = ["pkg-config", "--cflags", "--libs", "tenon"]
    flags = run(*query, env=os.environ | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}).stdout
    program = tmp_path / "digits"
    run(SYSTEM_COMPILER, "-std=c++20", EXAMPLES / "digits/main.cc", *flags.split(), "-o", program)
    assert "This is a 3" in run(program, DIGITS, env={"LD_LIBRARY_PATH": f"{prefix}/lib"}).stdout


@pytest.mark.parametrize(
    ("example", "name"), [("minimal_provider", "minimal"), ("c_provider", "plain_c")]
)
def test_a_small_provider_passes_the_kit(prefix, example, name):
    report = verify(prefix, build_example(example, prefix) / f"libtenon_{name}.so")
    assert re.fullmatch(
        rf"(\d+) of \1 cases ran on {name}\n\1 passed, 0 failed, 0 skipped\n", report
    )


def test_the_minimal_provider_needs_only_the_headers_and_is_the_guides(prefix, tmp_path):
    source = EXAMPLES / "minimal_provider/provider.cc"
    assert len(source.read_text().splitlines()) <= 40
    assert source.read_text() in (ROOT / "docs/writing-a-provider.md").read_text()
    library = tmp_path / "minimal.so"
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{prefix}/include", "-Wall", "-Wextra", "-Werror"]
    run(SYSTEM_COMPILER, *flags, source, "-o", library)
    assert "minimal  Relu" in run(prefix / "bin/tenon", "inspect", DIGITS, "-p", library).stdout


def test_the_archive_carries_the_blas_library(prefix):
    assert " 0 failed, 0 skipped" in verify(prefix, "blas")


def test_the_custom_operator(prefix):
    library = build_example("custom_operator", prefix) / "libtenon_custom.so"

    def difference(lag):
        model = build(
            f"d = com.example.Difference <lag = {lag}> (x) y = Abs(d)",
            {"x": noise(1, 1)},
            free=True,
        )
        model.opset_import.append(onnx.helper.make_opsetid("com.example", 1))
        return model

    for x in noise(3, 9), noise(2, 2):
        check(difference(2), {"x": x}, [np.abs(x[:, 2:] - x[:, :-2])], providers=[library])
    with pytest.raises(tenon.Error, match="the lag is 0, but must be at least 1"):
        session(difference(0), providers=[library])


@pytest.fixture(scope="module")
def chip(prefix):
    return build_example("subgraph_provider", prefix) / "libtenon_chip.so"


def test_the_subgraph_provider_passes_the_kit(prefix, chip):
    assert " 0 failed" in verify(prefix, chip)


class Loader:
    def __init__(self, prefix, library, folder):
        self.tenon, self.library, self.folder = prefix / "bin/tenon", library, folder
        self.cache = folder / "tenon/compiled"

    def compiles(self, *flags, weight=2.0, op="Mul", options="", env=None):
        """Runs a model, and tells whether the provider had to compile it."""
        x = noise(3, 4)
        model = build(f"a = {op}(x, w) y = Relu(a)", {"x": x}, {"w": weight})
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
        onnx.save(model, self.folder / "m.onnx")
        np.save(self.folder / "x.npy", x)
        arguments = ["run", "m.onnx", "-i", "x=x.npy", "-o", ".", "-p", f"{self.library}{options}"]
        env = env or {"XDG_CACHE_HOME": str(self.folder)}
        log = run(self.tenon, *arguments, "-v", *flags, cwd=self.folder, env=env).stderr
        expected = np.maximum(x * weight if op == "Mul" else x + weight, 0)
        assert_close(np.load(self.folder / "output_0.npy"), expected)
        return "compiling 2 nodes" in log


@pytest.fixture
def loader(prefix, chip, tmp_path):
    return Loader(prefix, chip, tmp_path)


def test_a_second_load_compiles_nothing_unless_something_changed(loader, tmp_path):
    assert loader.compiles()
    assert not loader.compiles("--threads", 1)
    for change in {"weight": 3.0}, {"op": "Add"}, {"options": ":arithmetic=on"}:
        assert loader.compiles(**change)
        assert not loader.compiles(**change)
    assert loader.compiles("--shape", "x=3x4")
    assert not loader.compiles()

    binary = Path(loader.library).read_bytes()
    assert binary.count(b"1.0.0\0") == 1
    loader.library = tmp_path / "newer.so"
    loader.library.write_bytes(binary.replace(b"1.0.0\0", b"1.0.1\0"))
    assert loader.compiles()


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-1], lambda b: b[:-1] + b"\x7f", lambda b: b[:9], lambda b: b""]
)
def test_a_damaged_file_is_replaced(loader, damage):
    loader.compiles()
    (file,) = loader.cache.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert loader.compiles()
    assert not loader.compiles()
    assert list(loader.cache.iterdir()) == [file]


def test_the_cache_can_be_moved_or_unusable(loader, tmp_path):
    assert loader.compiles("--cache", "elsewhere")
    assert not loader.compiles(env={"TENON_CACHE": "elsewhere"})
    for _ in range(2):
        assert loader.compiles("--cache", "")
        assert loader.compiles("--cache", tmp_path / "m.onnx/under a file")
    assert not loader.cache.exists()
