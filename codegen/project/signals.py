"""Lets a run clean up before Ctrl-C, SIGTERM or SIGHUP ends it.

Python runs signal handlers in the main thread only, so elsewhere these do nothing.
"""

import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

# The signals that end Python without running any `finally`. Windows has no SIGHUP.
TERMINATING = [one for one in signal.Signals if one.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Finish the block before a signal takes effect."""
    with _redelivered([signal.SIGINT, *TERMINATING], lambda _: None):
        yield


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Leave the block by an exception, and then let the signal end the process.

    A signal that the program ignores or handles itself is left alone.
    """

    def leave(number: int) -> None:
        raise SystemExit(128 + number)

    fatal = [one for one in TERMINATING if signal.getsignal(one) == signal.SIG_DFL]
    with _redelivered(fatal, leave):
        yield


@contextmanager
def _redelivered(
    numbers: Iterable[int], on_first: Callable[[int], None]
) -> Iterator[None]:
    """Catch the signals during the block, and send them again after it."""
    received: list[int] = []

    def catch(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            on_first(number)

    try:
        with ExitStack() as handlers:
            for number in numbers:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    with suppress(ValueError):  # This is not the main thread.
                        previous = signal.signal(number, catch)
                        handlers.callback(signal.signal, number, previous)
            yield
    finally:
        for number in dict.fromkeys(received):
            signal.raise_signal(number)
