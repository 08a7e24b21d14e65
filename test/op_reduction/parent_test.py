"""A parent project that fetches Tenon from a git URL, with the system's g++."""

import shutil

import pytest

from harness import BUILD, ROOT, SYSTEM_COMPILER, build, noise, run
from samples import save


def publish(folder):
    shutil.copytree(BUILD / "share/tenon", folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message=Tenon")
    return folder.as_uri()


@pytest.mark.exhaustive
def test_the_build_follows_its_config(tmp_path):
    config = tmp_path / "ops.config"
    config.write_text("ai.onnx;18;Abs,Gemm\n")
    run(
        *("cmake", ROOT / "test/op_reduction/parent", "-B", "build"),
        f"-DCMAKE_CXX_COMPILER={SYSTEM_COMPILER}",
        f"-DCMAKE_C_COMPILER={SYSTEM_COMPILER.replace('g++', 'gcc')}",
        *(
            "-C",
            BUILD / "share/tenon/built_with.cmake",
        ),
        f"-DTENON_URL={publish(tmp_path / 'origin')}",
        "-DTENON_OPS_CONFIG=ops.config",
        "-DTENON_ISAS=baseline",
        cwd=tmp_path,
    )
    compile_program = [
        "cmake",
        "--build",
        tmp_path / "build",
        "--target",
        "program",
        "static_program",
    ]
    feeds = {"x": noise(2)}
    program = [tmp_path / "build/program", save(build("y = Neg(x)", feeds), feeds, tmp_path)[0]]

    log = run(*compile_program).stdout
    assert "unity_core_compiler_import" in log
    assert "conv/conv.cc" not in log
    assert "Neg, opset 18: left out" in run(*program, status=1).stdout

    config.write_text("ai.onnx;18;Abs,Gemm\nai.onnx;18;Negg\n")
    assert f"{config}:2: " in run(*compile_program, status=1).stderr

    config.write_text("ai.onnx;18;Abs,Gemm,Neg\n")
    assert "unity_core_compiler_import" not in run(*compile_program).stdout
    assert run(*program).stdout == "Neg\n"
    assert run(tmp_path / "build/static_program", program[1]).stdout == "Neg\n"
