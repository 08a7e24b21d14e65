"""A session keeps the memory that its runs use, and gives back the rest."""

import resource
from pathlib import Path

import numpy as np
import pytest

from harness import build, session

pytestmark = pytest.mark.large

MEGABYTES = 64
LARGE, SMALL = {"n": np.int64([MEGABYTES * 250_000])}, {"n": np.int64([10])}
FILL = "ConstantOfShape <value = float[1] {1}> (n)"
MODELS = {"intermediate": f"a = {FILL} y = Gather(a, last)", "result": f"y = {FILL}"}


def open_model(kind):
    return session(build(MODELS[kind], SMALL, {"last": -1}))


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


@pytest.mark.parametrize("kind", MODELS)
def test_small_runs_give_back_what_large_ones_took(kind):
    runner = open_model(kind)
    runner.run(None, SMALL)
    before = resident_megabytes()
    for _ in range(2):
        for feeds in [LARGE] * 3 + [SMALL] * 20:
            runner.run(None, feeds)
        assert resident_megabytes() - before < MEGABYTES / 4


@pytest.mark.parametrize("kind", MODELS)
def test_runs_that_alternate_keep_their_memory(kind):
    runner = open_model(kind)
    runner.run(None, SMALL)
    before = resident_megabytes()
    runner.run(None, LARGE)
    for feeds in ([LARGE] + [SMALL] * 9) * 4:
        runner.run(None, feeds)
        assert resident_megabytes() - before > MEGABYTES * 3 / 4


def test_the_result_of_one_large_run_is_freed_at_once():
    runner = open_model("result")
    runner.run(None, SMALL)
    before = resident_megabytes()
    runner.run(None, LARGE)
    assert resident_megabytes() - before < MEGABYTES / 4


def test_many_results_of_a_size_that_malloc_would_keep():
    names = [f"y{i}" for i in range(32)]
    runner = session(build(" ".join(f"{name} = {FILL}" for name in names), SMALL, outputs=names))
    before, pins = resident_megabytes(), []
    for count in [1_500_000] * 2 + [1_000_000] * 4 + [10] * 20:
        results = runner.run(None, {"n": np.int64([count])})
        pins.append(bytearray(500_000))  # It stays above the results in the heap.
    assert len(results) == len(names)
    assert resident_megabytes() - before < MEGABYTES / 2
