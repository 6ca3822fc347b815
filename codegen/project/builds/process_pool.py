"""Worker processes that do not outlive the run that started them."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Windows cannot wait for more processes at once.
MAX_WORKERS = 61


def parallel_map(
    function: Callable[[_Item], _Result], items: Sequence[_Item], workers: int
) -> list[_Result]:
    """Return the results in order. What workers cannot do is done in this process."""
    results: list[_Result] = []
    workers = min(workers, MAX_WORKERS)
    try:
        with ProcessPoolExecutor(workers, initializer=_follow_parent) as pool:
            try:
                results.extend(pool.map(function, items))
            finally:
                pool.shutdown(cancel_futures=True)
    except (BrokenProcessPool, OSError, NotImplementedError):
        # A worker was killed, or this system has no processes or semaphores to give.
        results.extend(map(function, items[len(results) :]))
    return results


def _follow_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    threading.Thread(target=_exit_after_parent, daemon=True).start()


def _exit_after_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
