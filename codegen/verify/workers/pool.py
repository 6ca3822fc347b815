"""Runs jobs on a backend, from a process that never imports Keras itself."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple, Self

from codegen.findings import Finding, FindingsError
from codegen.verify.results import Outcome
from codegen.verify.workers.backends import require

# Finds this very copy of `codegen`, whatever the current folder holds.
_BOOTSTRAP = """\
import sys
sys.path.insert(0, sys.argv[1])
import codegen
del sys.path[0]
from codegen.verify.workers.server import serve
serve()
"""

_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",
    # JAX compiles each operation that runs eagerly, and each runs only a few times.
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "JAX_PLATFORMS": "cpu",
    "KERAS_TORCH_DEVICE": "cpu",
    "OPENBLAS_NUM_THREADS": "1",  # No thread may be running when the server forks.
    "PYTHONHASHSEED": "0",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    # These kernels corrupt memory in the gradient of some strided 1x1 convolutions.
    "TF_ENABLE_ONEDNN_OPTS": "0",
}


class Job(NamedTuple):
    """A call of `function`, written "module:name", in a process of its own.

    It returns an `Outcome`, or another `Job` that a fresh process then continues
    with. A `FindingsError`, any other exception and a crash become a failed outcome.
    """

    function: str
    arguments: tuple[Any, ...] = ()


class Pool:
    """A server that imports Keras once and starts each job from that clean state.

    The import begins at once, and goes on while the caller prepares its jobs. Jobs can
    import what the caller can, and what is in `root`.
    """

    def __init__(self, backend: str, root: Path | None = None) -> None:
        require(backend)
        self._backend = backend
        folders = [one for one in [*sys.path, str(root or "")] if one]
        self._path = [str(Path(folder).absolute()) for folder in folders]
        self._scratch = tempfile.TemporaryDirectory(prefix="keras-codegen-")
        self._log = Path(self._scratch.name, "server.log")
        home = Path(__file__).parents[3]
        with self._log.open("wb") as log:
            self._server = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOTSTRAP, home],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={
                    **os.environ,
                    **_ENVIRONMENT,
                    "JAX_COMPILATION_CACHE_DIR": str(Path(self._scratch.name, "jax")),
                    "KERAS_BACKEND": backend,
                    "TMPDIR": self._scratch.name,
                },
            )

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Outcome]]:
        """Start the jobs in order, and yield each one's index and outcome as it ends."""
        requests, replies = self._server.stdin, self._server.stdout
        assert requests and replies
        try:
            pickle.dump((self._path, list(jobs)), requests)
            requests.flush()
            for _ in jobs:
                yield pickle.load(replies)
        except (EOFError, BrokenPipeError):
            self._server.wait()
            last = self._log.read_text("utf-8", "replace").splitlines()[-3:]
            message = f"Keras could not be run on {self._backend}"
            raise FindingsError(Finding(message, notes=tuple(last))) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._server.send_signal(signal.SIGTERM)
        with suppress(BrokenPipeError):
            self._server.communicate()
        self._scratch.cleanup()
