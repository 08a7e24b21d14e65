"""Finding and building the providers' libraries. Stand-ins take the place of their long builds."""

import shutil
import sys

import pytest

from harness import BUILD, ROOT, run

STAND_IN = """cmake_minimum_required(VERSION 3.25)
project(stand_in NONE)
file(WRITE {record} "${{ONEDNN_CPU_RUNTIME}} ${{ONEDNN_GPU_RUNTIME}} ${{USE_LOCKING}}")
install(DIRECTORY {prefix}/lib/ DESTINATION lib
        FILES_MATCHING REGEX "lib{name}[^/]*so" REGEX /lib/[^l] EXCLUDE)
install(DIRECTORY {prefix}/include/ DESTINATION {include} FILES_MATCHING REGEX "{headers}" )
"""


def configure(folder, *options, status=0):
    tools = BUILD / "share/tenon/built_with.cmake"
    words = ["cmake", "-S", ROOT, "-B", folder / "build", "-C", tools, "-DTENON_BUILD_CLI=OFF"]
    result = run(*words, *options, status=status)
    return " ".join((result.stdout + result.stderr).split())


def stand_in(folder, name, include, headers):
    """Sources that install the environment's library, and record how they were configured."""
    sources = folder / "my sources"
    sources.mkdir()
    record = folder / "record"
    text = STAND_IN.format(
        record=record, prefix=sys.prefix, name=name, include=include, headers=headers
    )
    (sources / "CMakeLists.txt").write_text(text)
    return sources, record


def test_without_onednn_its_provider_is_left_out(tmp_path):
    absent = "-DCMAKE_DISABLE_FIND_PACKAGE_dnnl=ON"
    assert "The dnnl provider is left out: no oneDNN" in configure(tmp_path, absent)
    assert "cannot be built" in configure(tmp_path, "-DTENON_PROVIDERS=dnnl", status=1)


def test_onednn_is_built_from_a_folder_with_its_gpu_runtime(tmp_path):
    sources, record = stand_in(tmp_path, "dnnl", "include", "dnnl")
    opencl = [f"-DOpenCL_INCLUDE_DIR={tmp_path}", f"-DOpenCL_LIBRARY={tmp_path}/libOpenCL.so"]
    configure(tmp_path, f"-DTENON_DNNL_SOURCE={sources}", "-DTENON_DNNL_GPU_RUNTIME=ocl", *opencl)
    run("cmake", "--build", tmp_path / "build", "--target", "external_dnnl")
    assert record.read_text().split() == ["THREADPOOL", "OCL"]
    commands = run("ninja", "-C", tmp_path / "build", "-t", "commands", "tenon_dnnl").stdout
    assert "external/dnnl/include" in commands
    assert "external/dnnl/lib" in commands.splitlines()[-1]
    assert (tmp_path / "build/external/dnnl/lib/libdnnl.so").exists()


def test_openblas_is_built_from_a_url(tmp_path):
    sources, record = stand_in(tmp_path, "openblas", "include/openblas", "cblas.h|openblas_config")
    archive = shutil.make_archive(tmp_path / "sources", "gztar", tmp_path, sources.name)
    configure(tmp_path, f"-DTENON_OPENBLAS_SOURCE=file://{archive}")
    run("cmake", "--build", tmp_path / "build", "--target", "tenon_blas")
    assert record.read_text().split() == ["ON"]
    dynamic = run("readelf", "-d", tmp_path / "build/lib/libtenon_blas.so").stdout
    assert "external/openblas/lib" in dynamic


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            ["-DTENON_DNNL_GPU_RUNTIME=ocl", "-DCMAKE_DISABLE_FIND_PACKAGE_OpenCL=ON"],
            "needs OpenCL",
        ),
        (
            ["-DTENON_DNNL_GPU_RUNTIME=ocl", "-DOpenCL_INCLUDE_DIR=/", "-DOpenCL_LIBRARY=/cl.so"],
            "Set TENON_DNNL_SOURCE",
        ),
        (["-DTENON_DNNL_GPU_RUNTIME=cuda"], "is none or ocl, not cuda"),
        (["-DTENON_DNNL_SOURCE=absent"], "is neither a URL, an archive, nor a folder"),
    ],
)
def test_what_cannot_work_is_a_configure_error(options, message, tmp_path):
    assert message in configure(tmp_path, *options, status=1)
