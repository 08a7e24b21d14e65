"""The static program for musl."""

import shutil

from harness import run
from op_reduction.samples import convolutions, save
from ports.target import RUNNER


def test_it_runs_with_nothing_around_it(tmp_path):
    shutil.copy(RUNNER, tmp_path)
    save(*convolutions(), tmp_path)
    jail = "unshare", "--map-root-user", f"--root={tmp_path}"
    run(*jail, "/tenon-run", "/model.onnx", "-i", "x=/x.npy", "-o", "/results", "--threads", 2)
    assert (tmp_path / "results/output_0.npy").exists()


def test_it_says_that_it_loads_no_provider(tmp_path):
    error = run(RUNNER, *save(*convolutions(), tmp_path), "-p", "dnnl", status=1).stderr
    assert 'no provider "dnnl" in this build, which cannot load one' in error
