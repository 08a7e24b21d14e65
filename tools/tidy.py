"""Runs clang-tidy on those translation units of a build that it has not passed before.

A pass is recorded under a hash of the project's files that the unit includes, its compiler flags
and the linter's settings. So it stays valid across checkouts, branches and changes of file times.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOT_OURS = re.compile("/(generated|nanobind)/")


@dataclass
class Unit:
    file: str
    directory: str
    command: list[str]  # The compiler's command line, without "-o FILE".

    def includes(self) -> list[Path]:
        """Returns the source and its headers, without those of the system and the environment."""
        words = [*self.command, "-MM", "-MT", "unit"]
        rule = subprocess.run(
            words, cwd=self.directory, stdout=subprocess.PIPE, text=True, check=True
        )
        names = shlex.split(rule.stdout.replace("\\\n", " "))[1:]
        return [Path(self.directory, name) for name in names]

    def fingerprint(self, linter: list[str]) -> str:
        digest = hashlib.sha256(shlex.join(linter + self.command).replace(str(ROOT), "").encode())
        for path in [ROOT / ".clang-tidy", *self.includes()]:
            digest.update(hashlib.sha256(path.read_bytes()).digest())
        return digest.hexdigest()


def read_units(build: Path) -> list[Unit]:
    """Returns one unit for each source file, even if several targets compile that file."""
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        output = words.index("-o")
        if not NOT_OURS.search(entry["file"]):
            command = words[:output] + words[output + 2 :]
            units[entry["file"]] = Unit(entry["file"], entry["directory"], command)
    return list(units.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of compile_commands.json")
    parser.add_argument("passes", type=Path, help="the folder that remembers passes")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="more flags for the compiler")
    arguments = parser.parse_args()
    arguments.passes.mkdir(parents=True, exist_ok=True)
    linter = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", f"-p={arguments.build}"]
    linter += [f"--extra-arg={flag}" for flag in arguments.flags]

    def check(unit: Unit) -> str:
        record = arguments.passes / unit.fingerprint(linter)
        if record.exists():
            return "unchanged"
        result = subprocess.run([*linter, unit.file], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout, result.stderr, flush=True)
            return "failed"
        record.touch()
        return "passed"

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, read_units(arguments.build)))
    counts = (f"{results.count(kind)} {kind}" for kind in ("passed", "unchanged", "failed"))
    print("clang-tidy:", ", ".join(counts))
    return 1 if "failed" in results else 0


if __name__ == "__main__":
    sys.exit(main())
