"""Times single operators and short patterns on Tenon and on ONNX Runtime, on one thread.

A ratio above 1 means that Tenon is faster. The last column compares Tenon with itself, so a ratio
below 1 there means that a rewrite has slowed the model down.
"""

import argparse
import dataclasses
import math
import re
import statistics
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from sweep_cases import FAMILIES
from sweep_cases.spec import Case
from turns import onnxruntime, open_session

import tenon

RANDOM_OPERATORS = re.compile("Random|Bernoulli|Multinomial")


@dataclasses.dataclass
class Result:
    ours: float
    gain: float  # The unoptimized time over the optimized one.
    theirs: float | None = None  # None if ONNX Runtime cannot run the case.
    agrees: bool = True


def best_times(sessions: Sequence[Any], feeds: dict[str, Any], seconds: float) -> list[float]:
    """Returns each session's least processor time for a run. The sessions take turns."""
    best = [math.inf] * len(sessions)
    end, rounds = time.process_time() + seconds, 0
    while rounds < 3 or time.process_time() < end:
        for index, session in enumerate(sessions):
            start = time.process_time()
            session.run(None, feeds)
            best[index] = min(best[index], time.process_time() - start)
        rounds += 1
    return best


def agree(ours: Any, theirs: Any, steps: int = 0) -> bool:
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(agree, ours, theirs, [steps] * len(ours)))
    if isinstance(ours, dict):
        mine, other = (np.array(list(each.values())) for each in (ours, theirs))
        return list(ours) == list(theirs) and agree(mine, other)
    if steps and ours.shape == theirs.shape:
        return bool(np.abs(ours.astype(np.int64) - theirs).max() <= steps)
    if ours.shape != theirs.shape or ours.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    largest = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
    return np.allclose(ours, theirs, rtol=1e-2, atol=1e-3 * largest, equal_nan=True)


def measure(case: Case, seconds: float, options: dict[str, str]) -> Result:
    model, feeds = case.build()
    providers = [("cpu", options)]
    plain = tenon.SessionOptions(intra_op_num_threads=1)
    plain.graph_optimization_level = tenon.GraphOptimizationLevel.ORT_DISABLE_ALL
    ours = open_session(tenon, model, providers)
    unoptimized = tenon.InferenceSession(model.SerializeToString(), plain, providers)
    optimized, slow = best_times([ours, unoptimized], feeds, seconds / 3)
    del unoptimized
    try:
        theirs = open_session(onnxruntime(), model)
        expected = theirs.run(None, feeds)
    except Exception:  # ONNX Runtime's errors have no common base.
        return Result(optimized, slow / optimized)
    agrees = bool(RANDOM_OPERATORS.match(case.name)) or agree(
        ours.run(None, feeds), expected, case.steps
    )
    del expected
    mine, other = best_times([ours, theirs], feeds, seconds)
    return Result(mine, slow / optimized, other, agrees)


def summarize(title: str, ratios: dict[str, float], bar: float) -> None:
    slow = sorted((ratio, name) for name, ratio in ratios.items() if ratio < bar)
    mean = statistics.geometric_mean(ratios.values()) if ratios else math.nan
    print(
        f"\n{title}: the geometric mean is {mean:.2f}; {len(slow)} of {len(ratios)} are below {bar}"
    )
    for ratio, name in slow:
        print(f"{ratio:6.2f}  {name}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench-operators", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the names")
    parser.add_argument("--family", choices=FAMILIES, action="append", help="default: all")
    parser.add_argument("--below", type=float, default=0.8, help="list the ratios below this")
    parser.add_argument("--seconds", type=float, default=0.15, help="the processor time for a case")
    parser.add_argument("--isa", help="the instruction set of cpu")
    arguments = parser.parse_args()
    options = {"isa": arguments.isa} if arguments.isa else {}

    results: dict[str, dict[str, Result]] = {}
    print(f"{'Case':52}{'Tenon, ms':>10}{'ORT, ms':>10}{'Ratio':>8}{'Optimizer':>11}")
    for family in arguments.family or FAMILIES:
        for case in FAMILIES[family]:
            if not re.search(arguments.pattern, case.name):
                continue
            result = measure(case, arguments.seconds, options)
            results.setdefault(family, {})[case.name] = result
            theirs = result.theirs or math.nan
            print(
                f"{case.name:52}{result.ours * 1e3:10.3f}{theirs * 1e3:10.3f}"
                f"{theirs / result.ours:8.2f}{result.gain:11.2f}"
                f"{'' if result.agrees else '  The results differ.'}",
                flush=True,
            )

    print()
    against_peer: dict[str, float] = {}
    for family, cases in results.items():
        ratios = {name: each.theirs / each.ours for name, each in cases.items() if each.theirs}
        if ratios:
            print(f"{family}: {statistics.geometric_mean(ratios.values()):.2f} over {len(ratios)}")
        against_peer |= ratios
    summarize("Against ONNX Runtime", against_peer, arguments.below)
    every = {name: each for cases in results.values() for name, each in cases.items()}
    gains = {name: each.gain for name, each in every.items()}
    summarize("Against the unoptimized model", gains, arguments.below)
    if differing := [name for name, each in every.items() if not each.agrees]:
        raise SystemExit(f"The results differ for: {', '.join(differing)}")


if __name__ == "__main__":
    main()
