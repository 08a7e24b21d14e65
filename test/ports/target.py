"""The build that `tools/dev test-port` has made, and how its programs are started."""

import os
import subprocess
from pathlib import Path

from harness import BUILD, run

PORT = os.environ["TENON_PORT"]
FOLDER = BUILD.parent / PORT
MODELS = Path(os.environ["TENON_MODELS"])
EMULATOR = (FOLDER / "emulator.txt").read_text().splitlines()
RUNNER = FOLDER / (FOLDER / "runner.txt").read_text()


def on_target(*words, **options):
    return run(*EMULATOR, *words, **options)


def run_cases(tolerances, scratch, *provider):
    """Takes each case's folder with its relative and absolute tolerance and its steps. Returns the
    reason of each that does not pass. After a crash, the program goes on with the next case."""
    refused, pending = {}, list(tolerances)
    while pending and sum(x.startswith("crashed") for x in refused.values()) < 10:
        lines = [" ".join(map(str, [*tolerances[case], case])) for case in pending]
        (scratch / "cases.txt").write_text("\n".join(lines))
        words = [*EMULATOR, RUNNER.with_stem("run_cases"), scratch / "cases.txt", *provider]
        result = subprocess.run(
            words, capture_output=True, text=True, errors="replace", timeout=1800
        )
        answers = [line for line in result.stdout.split("\n") if line]
        if result.returncode != 0:
            answers.append(f"crashed {result.stderr[-500:]}")
        assert answers
        for case, answer in zip(pending, answers, strict=False):
            if not answer.startswith("passed"):
                refused[case] = answer
        pending = pending[len(answers) :]
    return refused
