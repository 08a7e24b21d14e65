"""The `tenon` command of the wheel."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    signal.signal(
        signal.SIGPIPE, signal.SIG_DFL
    )  # Python's choice to ignore it would be inherited.
    os.execv(Path(__file__).parent / "bin" / "tenon", ["tenon", *sys.argv[1:]])
