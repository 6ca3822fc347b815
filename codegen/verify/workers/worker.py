"""A process that runs a pool's jobs, one after another."""

import os
import pkgutil
import signal
import sys
import tempfile
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from codegen.findings import Finding, FindingsError
from codegen.verify.errors import describe
from codegen.verify.package_loader import users_files
from codegen.verify.results import CaseOutcome
from codegen.verify.workers.pool import Job
from codegen.verify.workers.tuning import prepare_worker


class Reply(NamedTuple):
    outcome: CaseOutcome
    # Whether the worker can take another job, which saves warming up a new one. A failure
    # or a module of the user's may have left state behind.
    can_go_on: bool


def log_of(process: int | None) -> Path:
    """Return a worker's log file, in the temporary folder that the pool made."""
    return Path(tempfile.gettempdir(), f"{process}.log")


def work(pipe: Connection, threads: int) -> None:
    """Answer each job that arrives with a `Reply`, until the server stops this process."""
    with log_of(os.getpid()).open("wb") as log:
        os.dup2(log.fileno(), 2)
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # If memory runs out, have Linux kill this worker and not the server.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    import keras

    prepare_worker(threads)
    known = set(sys.modules)
    while True:
        outcome = _run(pipe.recv(), pipe)
        is_clean = not users_files(sys.modules.keys() - known)
        pipe.send(Reply(outcome, is_clean and outcome.status == "equivalent"))
        keras.backend.clear_session()


def _run(job: Job, pipe: Connection) -> CaseOutcome:
    start = [pipe.send] * job.starts_jobs
    try:
        outcome: CaseOutcome = pkgutil.resolve_name(job.function)(
            *start, *job.arguments
        )
    except FindingsError as error:
        return CaseOutcome("failed", findings=error.findings)
    except Exception as error:
        summary, *notes = describe(error)
        return CaseOutcome("failed", findings=(Finding(summary, notes=tuple(notes)),))
    return outcome
