"""Runs jobs on a backend, from a process that never imports Keras itself."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from codegen.findings import Finding, FindingsError
from codegen.project.signals import signals_deferred, unwinding_on_signals
from codegen.verify.results import CaseOutcome
from codegen.verify.workers.backends import require

# Imports this copy of `codegen`, even if the current folder holds another.
_BOOTSTRAP = """\
import sys
sys.path.insert(0, sys.argv[1])
import codegen
del sys.path[0]
from codegen.verify.workers.server import serve
serve(sys.argv[2])
"""

_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",
    # JAX compiles each operation that runs eagerly, and each runs only a few times.
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "JAX_PLATFORMS": "cpu",
    "KERAS_TORCH_DEVICE": "cpu",
    # glibc would give each large tensor's memory back, and fault it in again for the next,
    # a small page at a time.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "OPENBLAS_NUM_THREADS": "1",  # No thread may be running when the server forks.
    "PYTHONHASHSEED": "0",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    # These kernels corrupt memory in the gradient of some strided 1x1 convolutions.
    "TF_ENABLE_ONEDNN_OPTS": "0",
}


class Job(NamedTuple):
    """A call of `function`, written "module:name", in a worker process.

    It returns a `CaseOutcome`. Any exception, and a crash, become a failed one.
    """

    function: str
    arguments: tuple[Any, ...] = ()
    # Whether it first takes a function that starts another job. That job runs beside it,
    # and its outcome follows this one's.
    starts_jobs: bool = False


class Pool:
    """A server that imports Keras once and starts its workers from that clean state.

    The import begins with the `with` block, and goes on while the caller prepares its jobs. Jobs can
    import what the caller can, and what is in `root`.
    """

    def __init__(self, backend: str, root: Path | None = None) -> None:
        require(backend)
        self._backend = backend
        folders = [one for one in [*sys.path, str(root or "")] if one]
        self._path = [str(Path(folder).absolute()) for folder in folders]

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(unwinding_on_signals())
            resources = ExitStack()
            stack.callback(signals_deferred()(resources.close))
            with signals_deferred():
                self._scratch = tempfile.mkdtemp(prefix="keras-codegen-")
                resources.callback(shutil.rmtree, self._scratch, ignore_errors=True)
                self._log = resources.enter_context(tempfile.TemporaryFile())
                self._server = self._start_server()
                resources.callback(self._stop_server)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[int, CaseOutcome]]:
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
            self._log.seek(0)
            last = self._log.read().decode(errors="replace").splitlines()[-3:]
            message = f"Keras could not be run on {self._backend}"
            raise FindingsError(Finding(message, notes=tuple(last))) from None

    def _start_server(self) -> subprocess.Popen[bytes]:
        home = Path(__file__).parents[3]
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOTSTRAP, home, self._scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            # Signals to the caller's group then spare the server, so it can clean up.
            start_new_session=True,
            env={
                **os.environ,
                **_ENVIRONMENT,
                "JAX_COMPILATION_CACHE_DIR": str(Path(self._scratch, "jax")),
                "KERAS_BACKEND": self._backend,
                "TMPDIR": self._scratch,
            },
        )

    def _stop_server(self) -> None:
        self._server.terminate()
        with suppress(BrokenPipeError):
            self._server.communicate()
