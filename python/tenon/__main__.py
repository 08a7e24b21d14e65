"""Runs a Python program in which `import onnxruntime` gives Tenon, also in its child processes."""

import argparse
import runpy
import sys
from pathlib import Path
from types import ModuleType

from tenon._stand_in import replace_onnxruntime, replace_onnxruntime_in_children


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tenon", description=__doc__)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("-m", action="store_true", help="the program is the name of a module")
    kind.add_argument("-c", action="store_true", help="the program is Python code")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="a script, and its arguments")
    options = parser.parse_args()
    if not options.program:
        parser.error("name a script")
    sys.argv = options.program
    program = sys.argv[0]
    replace_onnxruntime()
    replace_onnxruntime_in_children()
    if options.m:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    elif options.c:
        sys.argv[0] = "-c"
        sys.modules["__main__"] = module = ModuleType("__main__")
        exec(compile(program, "<string>", "exec"), vars(module))
    elif Path(program).exists():
        if not getattr(sys.flags, "safe_path", sys.flags.isolated):
            sys.path[0] = str(Path(program).resolve().parent)
        runpy.run_path(program, run_name="__main__")
    else:
        parser.error(f"there is no file {program}")


if __name__ == "__main__":
    main()
