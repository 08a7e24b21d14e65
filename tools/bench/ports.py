"""Makes a reduced build of one model for each port, and times it beside this system's own build."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from reduced import run, speed_ratio

# WebAssembly's vectors are as wide as those of the baseline instruction set.
PORTS = {
    "musl": ("bin/tenon-run", "cpu"),
    "windows": ("bin/tenon-run.exe", "cpu"),
    "wasm": ("web/tenon-wasm.wasm", "cpu:isa=baseline"),
}


def measure(port: str, folder: Path, programs: Path, scratch: Path) -> None:
    shipped, provider = PORTS[port]
    tenon, model = programs / "tenon", folder / "model.onnx"
    run(tenon, "reduce", "config", model, "-o", scratch / "ops.config")
    run(tenon, "reduce", "fetch", "--toolchain", port)
    run(tenon, "reduce", "build", scratch / "ops.config", "--toolchain", port, "-o", scratch)
    arguments: list[object] = [model]
    for index, (name, value) in enumerate(np.load(folder / "inputs.npz").items()):
        np.save(scratch / f"{index}.npy", value)
        arguments += ["-i", f"{name}={scratch}/{index}.npy"]
    emulator = (scratch / ".tenon-build/emulator.txt").read_text().splitlines()
    ported = [*emulator, scratch / (scratch / ".tenon-build/runner.txt").read_text(), *arguments]
    native = [programs / "tenon-run", "-p", provider, *arguments]
    ratios = [speed_ratio([*native, "--threads", n], [*ported, "--threads", n]) for n in (1, 2)]
    size = (scratch / shipped).stat().st_size / 1e3
    print(
        f"| `{shipped}` | {size:.0f} | `{provider}` | {ratios[0]:.2f} | {ratios[1]:.2f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench-ports", description=__doc__)
    parser.add_argument("ports", nargs="*", default=list(PORTS))
    parser.add_argument("--model", default="resnet18")
    parser.add_argument("--folder", type=Path, required=True, help="where named models are kept")
    parser.add_argument("--programs", type=Path, required=True, help="the full build's bin folder")
    options = parser.parse_args()
    run(Path(__file__).parent.parent / "dev", "models", options.model)
    print("| File | kB | Beside | Speed, 1 thread | 2 threads |\n|---|---:|---|---:|---:|")
    for port in options.ports:
        with tempfile.TemporaryDirectory() as scratch:
            measure(port, options.folder / options.model, options.programs, Path(scratch))


if __name__ == "__main__":
    main()
