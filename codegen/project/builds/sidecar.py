"""Runs one function in a second process, which does its imports while this one works.

It uses `os.fork` directly: importing `multiprocessing` would cost much of the gain.
"""

import os
import pickle
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, TypeVar

_Result = TypeVar("_Result")


@contextmanager
def sidecar(
    function: Callable[..., _Result], prepare: Callable[[], None]
) -> Iterator[Callable[..., _Result]]:
    """Yield a stand-in for `function`, which must have no effect but its result.

    If the other process fails, the call runs in this one, so that any error is raised here.
    """
    (their_input, our_output), (our_input, their_output) = os.pipe(), os.pipe()
    try:
        process = os.fork()
    except (AttributeError, OSError):  # Windows, or no process to spare.
        process = None
    if process == 0:
        os.close(our_output)  # So that reading ends when the parent does.
        _serve(function, prepare, their_input, their_output)
    os.close(their_input)
    os.close(their_output)
    requests, replies = os.fdopen(our_output, "wb"), os.fdopen(our_input, "rb")

    def call(*arguments: Any) -> _Result:
        with suppress(OSError, EOFError, RecursionError, pickle.PickleError):
            requests.write(pickle.dumps(arguments))
            requests.flush()
            result: _Result = pickle.load(replies)
            return result
        return function(*arguments)

    try:
        yield call
    finally:
        if process:
            os.kill(process, signal.SIGKILL)
            os.waitpid(process, 0)
        replies.close()
        with suppress(BrokenPipeError):
            requests.close()


def _serve(
    function: Callable[..., object], prepare: Callable[[], None], source: int, sink: int
) -> NoReturn:
    try:
        prepare()
        with os.fdopen(source, "rb") as requests, os.fdopen(sink, "wb") as replies:
            while True:
                pickle.dump(function(*pickle.load(requests)), replies)
                replies.flush()
    finally:
        os._exit(0)
