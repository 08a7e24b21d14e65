"""The wheel's entry point for the `tenon` command, which executes the bundled program."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores SIGPIPE, and the program would inherit that setting.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "tenon", ["tenon", *sys.argv[1:]])
