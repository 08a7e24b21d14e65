"""Runs a Python program in which `import onnxruntime` gives Tenon."""

import argparse
import runpy
import sys
from pathlib import Path

from tenon import replace_onnxruntime


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tenon", description=__doc__)
    parser.add_argument("-m", action="store_true", help="the program is the name of a module")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="a script, and its arguments")
    options = parser.parse_args()
    if not options.program:
        parser.error("name a script")
    sys.argv = options.program
    replace_onnxruntime()
    if options.m:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        return
    script = Path(sys.argv[0])
    if not script.exists():
        parser.error(f"there is no file {script}")
    if not sys.flags.safe_path:
        sys.path[0] = str(script.resolve().parent)
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
