"""Times Tenon beside ONNX Runtime and OpenVINO. docs/performance.md explains the method."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import agreement
import chart

HERE = Path(__file__).parent
SPEED_SET = [
    *("resnet18", "resnet50", "mobilenetv2", "minilm", "distilbert", "vit", "ocr-det"),
    *("whisper-encoder", "smollm-prefill", "smollm-decode", "smollm-q4", "minilm-int8"),
]
PEERS = ["onnxruntime", "openvino"]
ARITHMETIC_SET = SPEED_SET[:9]  # The float32 models that are bound by arithmetic.
MOST_INT16_ERROR = 1e-2


@dataclass(frozen=True)
class Contest:
    """The runtimes that take turns. Each is named as in worker.py, and Tenon comes first."""

    runtimes: list[str]
    # For each column of speed-ups, the runtimes whose times are the numerator and the denominator.
    ratios: dict[str, tuple[str, str]]

    @classmethod
    def of(cls, options: argparse.Namespace) -> "Contest":
        own, rival = ("int16", "openvino-default") if options.int16 else ("tenon", "openvino")
        ratios = {"onnxruntime": ("onnxruntime", own), "openvino": (rival, own)}
        ratios |= {"dnnl": ("onnxruntime", "dnnl")} if options.dnnl else {}
        return cls([own, "onnxruntime", rival, *["dnnl"] * options.dnnl], ratios)

    @property
    def own(self) -> str:
        return self.runtimes[0]


class WorkerError(Exception):
    """A runtime could not run the model. Its worker has printed the reason on standard error."""


class Worker:
    """A child process that runs worker.py. It ends when `stack` is closed."""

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
    """The measurements of one runtime on one model."""

    first_result: float
    times: list[float] = field(default_factory=list)
    memory: float = 0
    agrees: bool = True
    agreement: str = ""
    error: float = 0


def measure(folder: Path, threads: int, options: argparse.Namespace) -> dict[str, Figures]:
    runtimes = Contest.of(options).runtimes
    figures: dict[str, Figures] = {}
    workers: dict[str, Worker] = {}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        outputs = {runtime: scratch / f"{runtime}.npz" for runtime in runtimes}
        for runtime in runtimes:
            arguments = (runtime, folder, threads, outputs[runtime])
            try:
                with ExitStack() as briefly:
                    earlier = Worker(briefly, *arguments).read()
            except WorkerError:
                if runtime in runtimes[2:]:
                    continue  # The comparison with ONNX Runtime still stands.
                raise
            workers[runtime] = Worker(stack, *arguments)
            later = workers[runtime].read()
            figures[runtime] = Figures(min(earlier["first_result"], later["first_result"]))
        for runtime, own in figures.items():
            files = outputs[runtime], outputs["onnxruntime"]
            own.agrees, own.agreement = agreement.compare(folder.name, *files)
            own.error = agreement.relative_error(*files)
            if runtime == "int16":
                own.agrees = own.agrees or own.error <= MOST_INT16_ERROR
            elif runtime == "openvino-default":
                own.agrees = True  # Its error is shown, and is its own affair.
        for turn in range(options.rounds):
            for runtime in list(workers)[:: 1 if turn % 2 == 0 else -1]:
                result = workers[runtime].run_round(options.seconds)
                figures[runtime].times.append(result["time"])
                figures[runtime].memory = result["memory"]
    return figures


def speedup(figures: dict[str, Figures], peer: str, own: str) -> float:
    """Returns 0 if one of the two did not run."""
    if peer not in figures or own not in figures:
        return 0
    pairs = zip(figures[peer].times, figures[own].times, strict=True)
    return statistics.median(theirs / ours for theirs, ours in pairs)


def row(*cells: str) -> None:
    widths = (16, 26, 18, 20, 20, 20, 0)
    print(" | ".join(f"{c:<{w}}" for c, w in zip(cells, widths, strict=False)), flush=True)


def print_model(contest: Contest, model: str, figures: dict[str, Figures]) -> None:
    ratios = (speedup(figures, *pair) for pair in contest.ratios.values())
    wrong = [runtime for runtime, each in figures.items() if not each.agrees]
    row(
        model,
        " / ".join(f"{1e3 * statistics.median(each.times):.4g}" for each in figures.values()),
        " / ".join(f"{ratio:.2f}" if ratio > 0 else "-" for ratio in ratios),
        " / ".join(f"{each.error:.1e}" for name, each in figures.items() if name != "onnxruntime"),
        " / ".join(f"{each.first_result:.2f}" for each in figures.values()),
        " / ".join(f"{each.memory:.0f}" for each in figures.values()),
        figures[contest.own].agreement + "".join(f"  MISMATCH of {name}" for name in wrong),
    )


def print_means(contest: Contest, results: Collection[dict[str, Figures]]) -> None:
    def mean(ratios: Iterable[float], style: str = ".2f") -> str:
        listed = [ratio for ratio in ratios if ratio > 0]
        return format(statistics.geometric_mean(listed), style) if listed else "-"

    def against_the_faster(figures: dict[str, Figures]) -> float:
        peers = [peer for peer in contest.runtimes[1:3] if peer in figures]
        return min(speedup(figures, peer, contest.own) for peer in peers)

    pairs = [(each[contest.own], each["onnxruntime"]) for each in results]
    inexact = [name for name in contest.runtimes if name != "onnxruntime"]
    row(
        "geometric mean",
        mean(map(against_the_faster, results)) + " of the faster peer",
        " / ".join(mean(speedup(x, *pair) for x in results) for pair in contest.ratios.values()),
        " / ".join(mean((x[name].error for x in results if name in x), ".1e") for name in inexact),
        mean(own.first_result / peer.first_result for own, peer in pairs) + " of onnxruntime",
        mean(own.memory / peer.memory for own, peer in pairs) + " of onnxruntime",
    )


def run_table(
    folders: list[Path], threads: int, options: argparse.Namespace
) -> dict[Path, dict[str, Figures]]:
    """Measures and prints each model. The result omits those that Tenon did not run correctly."""
    print(f"\n{name_threads(threads)}")
    contest = Contest.of(options)
    row("model", "latency, ms", "speed-up", "error", "first result, s", "peak memory, MB", "check")
    results = {}
    for folder in folders:
        try:
            figures = measure(folder, threads, options)
        except WorkerError:
            row(folder.name, "did not run")
            continue
        print_model(contest, folder.name, figures)
        if all(each.agrees for runtime, each in figures.items() if runtime not in PEERS):
            results[folder] = figures
    print_means(contest, results.values())
    return results


def name_threads(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        help="names from make_models.py, or paths of folders with model.onnx and inputs.npz",
    )
    parser.add_argument("--threads", type=positive, action="append", help="default: 1, then 2")
    parser.add_argument("--rounds", type=positive, default=9)
    parser.add_argument("--seconds", type=float, default=0.25, help="the least length of a round")
    parser.add_argument("--dnnl", action="store_true", help="also time the dnnl provider")
    parser.add_argument(
        "--int16", action="store_true", help="time math=int16, and OpenVINO in its own precision"
    )
    parser.add_argument("--chart", type=Path, help="draw the ratios to onnxruntime in this SVG")
    parser.add_argument("--folder", type=Path, required=True, help="where named models are kept")
    options = parser.parse_args()
    options.models = options.models or (ARITHMETIC_SET if options.int16 else SPEED_SET)
    contest = Contest.of(options)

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
    print("Peers:", ", ".join(f"{peer} {metadata.version(peer)}" for peer in PEERS))
    print("Figures are for", " / ".join(contest.runtimes))
    print("Speed-up:", " / ".join(f"{a}'s time over {b}'s" for a, b in contest.ratios.values()))
    print("Error: of each but onnxruntime, as the norm of the first output's difference from that")
    print("one's, over its norm. Check: Tenon's largest difference, or its cosine similarity.")
    tables = {n: run_table(folders, n, options) for n in options.threads or (1, 2)}
    if any(table.keys() != set(folders) for table in tables.values()):
        return 1
    if options.chart:
        series = {
            name_threads(n): {
                f.name: speedup(each, "onnxruntime", contest.own) for f, each in table.items()
            }
            for n, table in tables.items()
        }
        chart.draw(options.chart, "Times as fast as ONNX Runtime", series)
    return 0


if __name__ == "__main__":
    sys.exit(main())
