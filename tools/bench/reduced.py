"""Makes reduced builds without a compiler cache, and times each against the full build."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

ROUNDS = 21
ROUND_MILLISECONDS = 250


def run(*command: object) -> str:
    uncached = os.environ | {"CCACHE_DISABLE": "1"}
    words = list(map(str, command))
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, env=uncached).stdout


def write_addition(folder: Path) -> Path:
    folder.mkdir()
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["" : 18]>
        add (float[64, 256] x, float[256] b) => (float[64, 256] y) { y = Add(x, b) }"""
    )
    onnx.save(model, folder / "model.onnx")
    random = np.random.default_rng(0)
    x, b = random.random((64, 256), np.float32), random.random(256, np.float32)
    np.savez(folder / "inputs.npz", x=x, b=b)
    return folder


def speed_ratio(full: list[object], reduced: list[object]) -> float:
    """Returns the median ratio of the full build's time to the reduced one's, taking turns."""

    def milliseconds(command: list[object], repeats: int) -> float:
        return float(run(*command, "--repeat", repeats).split()[-2])

    repeats = max(3, round(ROUND_MILLISECONDS / milliseconds(full, 3)))
    ratios = []
    for index in range(ROUNDS):
        order = 1 if index % 2 else -1
        times = [milliseconds(command, repeats) for command in [full, reduced][::order]][::order]
        ratios.append(times[0] / times[1])
    return statistics.median(ratios)


def measure(folder: Path, programs: Path, scratch: Path, *, from_plan: bool) -> bool:
    scratch.mkdir()
    model, needs = folder / "model.onnx", scratch / "needs"
    choice = ["-p", "cpu:isa=avx2"] if from_plan else []
    command = ["compile"] if from_plan else ["reduce", "config"]
    run(programs / "tenon", *command, model, *choice, "-o", needs)
    start = time.perf_counter()
    run(programs / "tenon", "reduce", "build", needs, "-o", scratch)
    seconds = time.perf_counter() - start

    arguments: list[object] = []
    for index, (name, value) in enumerate(np.load(folder / "inputs.npz").items()):
        np.save(scratch / f"{index}.npy", value)
        arguments += ["-i", f"{name}={scratch}/{index}.npy"]
    full = [programs / "tenon-run", model, *choice, *arguments]
    reduced = [scratch / "bin/tenon-run", needs if from_plan else model, *arguments]
    run(*full, "-o", scratch / "full")
    run(*reduced, "-o", scratch / "reduced")
    same = all(
        path.read_bytes() == (scratch / "reduced" / path.name).read_bytes()
        for path in (scratch / "full").iterdir()
    )
    ratios = [speed_ratio([*full, "--threads", n], [*reduced, "--threads", n]) for n in (1, 2)]
    size = (scratch / "bin/tenon-run").stat().st_size / 1e3
    print(
        f"| {folder.name} | {'a plan for AVX2' if from_plan else 'a config'}",
        f"| {size:.0f} | {seconds:.0f} | {ratios[0]:.2f} | {ratios[1]:.2f} |",
        "identical |" if same else "DIFFERENT |",
        flush=True,
    )
    return same


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev bench-reduced", description=__doc__)
    parser.add_argument("models", nargs="*", default=["add", "resnet50", "minilm"])
    parser.add_argument("--folder", type=Path, required=True, help="where named models are kept")
    parser.add_argument("--programs", type=Path, required=True, help="the full build's bin folder")
    options = parser.parse_args()

    print("| Model | From | tenon-run, kB | Build, s | Speed, 1 thread | 2 threads | Outputs |")
    print("|---|---|---:|---:|---:|---:|---|")
    agree = True
    for name in options.models:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(name) if "/" in name else options.folder / name
            if name == "add":
                folder = write_addition(Path(scratch, name))
            elif not (folder / "inputs.npz").exists():
                run(Path(__file__).parent.parent / "dev", "models", name)
            for source in "config", "plan":
                output = Path(scratch, source)
                agree &= measure(folder, options.programs, output, from_plan=source == "plan")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
