"""Measures whether memory grows as the shapes of a text model's inputs keep changing."""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
from worker import RUNTIMES, megabytes

RUNS = 1000
EARLY_RUNS = 200


def measure(runtime: str, folder: Path) -> None:
    load = RUNTIMES[runtime]()
    samples = dict(np.load(folder / "inputs.npz"))
    at_rest = megabytes("VmRSS")
    run = load(str(folder / "model.onnx"), 2)
    random = np.random.default_rng(0)
    sizes = []
    for _ in range(RUNS):
        shape = (int(random.integers(1, 9)), int(random.integers(1, 129)))
        run({name: np.resize(sample, shape) for name, sample in samples.items()})
        sizes.append(megabytes("VmRSS") - at_rest)
    early = max(sizes[:EARLY_RUNS])
    print(f"{runtime:12} | {early:9.0f} | {sizes[-1]:7.0f} | {sizes[-1] / early:.2f}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev bench-shapes", description=__doc__)
    parser.add_argument("model", nargs="?", default="minilm", help="its inputs are batch x length")
    parser.add_argument("--folder", type=Path, required=True, help="where the model is kept")
    parser.add_argument("--runtime", choices=RUNTIMES, help="measure only this one")
    options = parser.parse_args()
    folder = options.folder / options.model
    if options.runtime:
        measure(options.runtime, folder)
        return 0
    if not (folder / "inputs.npz").exists():
        subprocess.run([Path(__file__).parent.parent / "dev", "models", options.model], check=True)
    print(f"Resident MB: the most in the first {EARLY_RUNS} runs, after {RUNS}, and the ratio")
    sys.stdout.flush()
    return max(
        subprocess.run([sys.executable, *sys.argv, "--runtime", runtime]).returncode != 0
        for runtime in ("tenon", "dnnl", "onnxruntime")
    )


if __name__ == "__main__":
    sys.exit(main())
