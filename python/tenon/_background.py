"""The threads of run_async. The interpreter waits for their work before it exits."""

import functools
import os
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Each process needs a pool of its own, since threads do not survive a fork."""
    return ThreadPoolExecutor(thread_name_prefix="tenon")


def _report(finished: Future[None]) -> None:
    if error := finished.exception():
        traceback.print_exception(error)


def start(work: Callable[[], None]) -> None:
    _pool(os.getpid()).submit(work).add_done_callback(_report)
