"""Times Tenon beside ONNX Runtime and OpenVINO. docs/performance.md explains the method."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import agreement

HERE = Path(__file__).parent
CORE_MODELS = ["resnet18", "resnet50", "mobilenetv2", "minilm", "distilbert", "vit"]
PEERS = ["onnxruntime", "openvino"]
RUNTIMES = ["tenon", *PEERS, "dnnl"]
# Each column of ratios: whose time is divided by whose.
RATIOS = {peer: (peer, "tenon") for peer in PEERS} | {"dnnl": ("onnxruntime", "dnnl")}


class WorkerError(Exception):
    """A runtime could not run the model, and has said why on standard error."""


class Worker:
    """A process of worker.py, which ends with `stack`."""

    def __init__(self, stack: ExitStack, *arguments: object) -> None:
        command = [sys.executable, str(HERE / "worker.py"), *map(str, arguments)]
        pipe = subprocess.PIPE
        self._process = stack.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        )

    def read(self) -> dict[str, float]:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise WorkerError
        return dict(json.loads(line))

    def run_round(self, seconds: float) -> dict[str, float]:
        print(seconds, file=self._process.stdin, flush=True)
        return self.read()


@dataclass
class Figures:
    """Of one runtime on one model."""

    first_result: float
    times: list[float] = field(default_factory=list)
    memory: float = 0
    agrees: bool = True
    error: str = ""


def measure(folder: Path, threads: int, rounds: int, seconds: float) -> dict[str, Figures]:
    figures: dict[str, Figures] = {}
    workers: dict[str, Worker] = {}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        outputs = {runtime: scratch / f"{runtime}.npz" for runtime in RUNTIMES}
        for runtime in RUNTIMES:
            arguments = (runtime, folder, threads, outputs[runtime])
            try:
                with ExitStack() as briefly:
                    earlier = Worker(briefly, *arguments).read()
            except WorkerError:
                if runtime in ("openvino", "dnnl"):
                    continue  # The comparison with ONNX Runtime still stands.
                raise
            workers[runtime] = Worker(stack, *arguments)
            later = workers[runtime].read()
            figures[runtime] = Figures(min(earlier["first_result"], later["first_result"]))
        for runtime, own in figures.items():
            own.agrees, own.error = agreement.compare(
                folder.name, outputs[runtime], outputs["onnxruntime"]
            )
        for turn in range(rounds):
            for runtime in list(workers)[:: 1 if turn % 2 == 0 else -1]:
                result = workers[runtime].run_round(seconds)
                figures[runtime].times.append(result["time"])
                figures[runtime].memory = result["memory"]
    return figures


def speedup(figures: dict[str, Figures], column: str) -> float:
    peer, own = RATIOS[column]
    pairs = zip(figures[peer].times, figures[own].times, strict=True)
    return statistics.median(theirs / ours for theirs, ours in pairs)


def row(*cells: str) -> None:
    widths = (14, 34, 11, 8, 6, 26, 22, 0)
    print(" | ".join(f"{c:<{w}}" for c, w in zip(cells, widths, strict=False)), flush=True)


def print_model(model: str, figures: dict[str, Figures]) -> None:
    own = figures["tenon"]
    wrong = [runtime for runtime, each in figures.items() if not each.agrees]
    row(
        model,
        " / ".join(f"{1e3 * statistics.median(each.times):.2f}" for each in figures.values()),
        *(f"{speedup(figures, name):.2f}" if name in figures else "failed" for name in RATIOS),
        " / ".join(f"{each.first_result:.2f}" for each in figures.values()),
        " / ".join(f"{each.memory:.0f}" for each in figures.values()),
        own.error + "".join(f"  MISMATCH of {runtime}" for runtime in wrong),
    )


def run_table(folders: list[Path], threads: int, rounds: int, seconds: float) -> bool:
    """Returns whether Tenon ran every model correctly."""
    print(f"\n{threads} thread{'s' * (threads > 1)}")
    row("model", "latency, ms", *RATIOS, "first result, s", "peak memory, MB", "error")
    results = []
    for folder in folders:
        try:
            results.append(measure(folder, threads, rounds, seconds))
            print_model(folder.name, results[-1])
        except WorkerError:
            row(folder.name, "did not run")
    ratios = ([speedup(each, name) for each in results if name in each] for name in RATIOS)
    row("geometric mean", "", *(f"{statistics.geometric_mean(r):.2f}" if r else "" for r in ratios))
    ours = [each[runtime] for each in results for runtime in each if runtime not in PEERS]
    return len(results) == len(folders) and all(figures.agrees for figures in ours)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        default=CORE_MODELS,
        help="names from make_models.py, or paths of folders with model.onnx and inputs.npz",
    )
    parser.add_argument("--threads", type=positive, action="append", help="default: 1, then 2")
    parser.add_argument("--rounds", type=positive, default=9)
    parser.add_argument("--seconds", type=float, default=0.25, help="the least length of a round")
    parser.add_argument("--folder", type=Path, required=True, help="where named models are kept")
    options = parser.parse_args()

    folders = [Path(name) if "/" in name else options.folder / name for name in options.models]
    missing = [
        name
        for name, folder in zip(options.models, folders, strict=True)
        if "/" not in name and not (folder / "inputs.npz").exists()
    ]
    if missing and subprocess.run([HERE.parent / "dev", "models", *missing]).returncode != 0:
        return 1

    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print("Processor:", processor[1] if processor else "unknown")
    peers = " / ".join(f"{peer} {metadata.version(peer)}" for peer in PEERS)
    print(f"Figures are for tenon / {peers} / tenon with its dnnl provider")
    print("Under a peer's name: its time over Tenon's. Under dnnl: onnxruntime's time over that.")
    print("Error: Tenon's, against onnxruntime.")
    tables = [
        run_table(folders, threads, options.rounds, options.seconds)
        for threads in options.threads or (1, 2)
    ]
    return 0 if all(tables) else 1


if __name__ == "__main__":
    sys.exit(main())
