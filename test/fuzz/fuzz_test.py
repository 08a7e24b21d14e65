"""Each fuzzer goes through its seeds and some mutations. `tools/dev fuzz` goes on for long."""

import os

import pytest
import seeds

from harness import BUILD, run


@pytest.mark.parametrize("name", seeds.FUZZERS)
def test_a_short_run_finds_nothing(name, tmp_path):
    program = BUILD / f"bin/fuzz-{name}"
    if not program.exists():
        pytest.skip("only the build under the address sanitizer has the fuzzers")
    seeds.write(name, tmp_path / "corpus")
    runs = len(list((tmp_path / "corpus").iterdir())) + 1000
    plain = {key: value for key, value in os.environ.items() if key != "ASAN_OPTIONS"}
    report = run(program, "corpus", f"-runs={runs}", "-seed=1", cwd=tmp_path, env=plain).stderr
    assert f"Done {runs} runs" in report
