"""A cross build under qemu-user. It runs only with TENON_TEST_AARCH64 set; see the guide."""

import os

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from harness import assert_close, command, run
from samples import MINILM_CONFIG, RESNET_CONFIG, convolutions, save, transformer

pytestmark = pytest.mark.skipif("TENON_TEST_AARCH64" not in os.environ, reason="optional")


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aarch64")
    (folder / "ops.config").write_text(RESNET_CONFIG + MINILM_CONFIG)
    model = save(*convolutions(), folder)[0]
    options = ["-o", folder, "--toolchain", "aarch64", "--check", model]
    assert "the outputs match" in command("reduce", "build", folder / "ops.config", *options).stdout
    return folder / "bin/tenon-run"


@pytest.mark.parametrize("sample", [convolutions, transformer])
@pytest.mark.parametrize("processor", ["cortex-a53", "cortex-a76"])
def test_outputs(runner, processor, sample, tmp_path):
    model, feeds = sample()
    qemu = ["qemu-aarch64", "-cpu", processor, "-L", "/usr/aarch64-linux-gnu"]
    run(*qemu, runner, *save(model, feeds, tmp_path), "-o", tmp_path)
    (expected,) = ReferenceEvaluator(model).run(None, feeds)
    assert_close(np.load(tmp_path / "output_0.npy"), expected)
