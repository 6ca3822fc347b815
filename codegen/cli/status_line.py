"""A line on the terminal that says what a slow command is doing, and for how long."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import click


class StatusLine:
    """Is redrawn every second inside a `with` block, if standard error is a terminal."""

    def __init__(self, text: str) -> None:
        self.is_shown = False
        self._text = text
        self._width = 0
        self._start = time.monotonic()
        self._lock = threading.Lock()
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        self.is_shown = sys.stderr.isatty()
        if self.is_shown:
            threading.Thread(target=self._tick, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        with self.cleared():
            self.is_shown = False

    @contextmanager
    def cleared(self, text: str | None = None) -> Iterator[None]:
        """Make room for other output, and then show `text`, or the same again."""
        with self._lock:
            if self._width:
                click.echo(f"\r{' ' * self._width}\r", nl=False, err=True)
            yield
            self._text = text or self._text
            line = f"{self._text} ({time.monotonic() - self._start:.0f} s)"
            self._width = len(line) * self.is_shown
            if self.is_shown:
                click.echo(line, nl=False, err=True)

    def _tick(self) -> None:
        while not self._ended.wait(1):
            with self.cleared():
                pass
