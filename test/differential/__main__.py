"""Runs random graphs in every way, and saves each finding as a small case for `tenon verify`."""

import argparse
import faulthandler
import sys
from pathlib import Path

from differential.graphs import generate
from differential.rivals import RIVALS, finding, references
from differential.shrink import describe, shrink
from harness import write_case


def report(seed, rival, case, problem, folder):
    def fails(smaller):
        found = finding(smaller, rival)
        return found is not None and found.startswith("refused") == problem.startswith("refused")

    small = shrink(case, fails)
    print(f"seed {seed}, {rival}: {finding(small, rival)}\n{describe(small)}\n", flush=True)
    valid = [each for each in references(small) if each.outputs is not None]
    folder.mkdir(parents=True, exist_ok=True)
    write_case(
        folder / f"{seed}_{rival}", small.for_rivals(), [(r.feeds, r.outputs) for r in valid]
    )


def main(words=None):
    parser = argparse.ArgumentParser(prog="tools/dev differential", description=__doc__)
    parser.add_argument("--graphs", type=int, default=1000, help="how many [1000]")
    parser.add_argument("--first", type=int, default=0, help="the first one's seed [0]")
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=list(RIVALS))
    parser.add_argument(
        "--opencl-every", type=int, default=50, help="its driver is slow to compile [50]"
    )
    parser.add_argument("--output", type=Path, default=Path("failed_cases"))
    arguments = parser.parse_args(words)
    findings = 0
    for seed in range(arguments.first, arguments.first + arguments.graphs):
        print(f"seed {seed}", end="\r", file=sys.stderr)
        case = generate(seed)
        expected = references(case)
        assert expected[0].outputs is not None, f"the model of seed {seed} is refused"
        for rival in arguments.rivals:
            is_due = rival != "opencl" or seed % arguments.opencl_every == 0
            if is_due and (problem := finding(case, rival, expected)):
                findings += 1
                report(seed, rival, case, problem, arguments.output)
                break
    print(f"{arguments.graphs} graphs, {findings} findings")
    return 1 if findings else 0


if __name__ == "__main__":
    faulthandler.enable()
    sys.exit(main())
