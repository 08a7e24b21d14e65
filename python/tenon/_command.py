"""The `tenon` command of the wheel."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python's choice to ignore it would be inherited.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "tenon", ["tenon", *sys.argv[1:]])
