"""The process behind a `Pool`. It imports Keras once, and forks its workers.

Importing Keras starts no backend, so a fork is as fresh as a new process and costs
milliseconds. Only Linux forks safely; elsewhere each worker imports Keras itself.
"""

import gc
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import IO, Any, NoReturn

from codegen.findings import Finding
from codegen.project.builds.builder import usable_cores
from codegen.project.builds.process_pool import MAX_WORKERS
from codegen.project.signals import TERMINATING
from codegen.verify.results import CaseOutcome
from codegen.verify.workers.pool import Job
from codegen.verify.workers.worker import Reply, log_of, work

_FORKS = sys.platform == "linux"
_BYTES_PER_WORKER = 2 * 2**30
# How long a stopped job may take to finish a file that it is writing.
_GRACE_SECONDS = 5


def serve(scratch: str) -> NoReturn:
    """Answer each list of jobs on standard input with outcomes on standard output.

    On SIGTERM, or when the pool's process ends, stop the jobs and remove `scratch`.
    """
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a model prints must not be taken for a reply.
    for number in (signal.SIGINT, *TERMINATING):
        signal.signal(number, signal.SIG_IGN)  # The pool says when to stop.
    signal.signal(signal.SIGTERM, lambda *_: _exit(scratch))
    try:
        gc.disable()
        if _FORKS:
            _preload()
        gc.freeze()  # Forks then share these pages, and never scan them.
        gc.enable()
        while requests.peek():
            path, jobs = pickle.load(requests)
            sys.path += [folder for folder in path if folder not in sys.path]
            for reply in _schedule(jobs, requests):
                pickle.dump(reply, replies)
                replies.flush()
    except BaseException:
        traceback.print_exc()  # The pool shows the last lines.
    finally:
        _exit(scratch)


def _preload() -> None:
    import_module("codegen.verify.package")
    import_module("pydantic.main")
    import_module("pydantic.fields")
    # On any backend, Keras imports TensorFlow to save a model if it is there.
    if find_spec("tensorflow"):
        import_module("tensorflow")


def _exit(scratch: str) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if multiprocessing.parent_process():  # A new worker has not reset the handler yet.
        os._exit(1)
    jobs = multiprocessing.active_children()
    for process in jobs:
        process.terminate()
    for process in jobs:
        process.join(_GRACE_SECONDS)
        process.kill()
        process.join()
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGTERM)  # Stop the processes that jobs started.
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)  # Unloading a backend takes a second, and there is nothing to save.


def _workers() -> int:
    """Return one per core, or fewer if memory is short."""
    workers = min(usable_cores(), MAX_WORKERS)
    if not hasattr(os, "sysconf"):
        return workers
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(1, min(workers, memory // _BYTES_PER_WORKER))


def _schedule(
    jobs: list[Job], requests: IO[bytes]
) -> Iterator[tuple[int, CaseOutcome]]:
    threads = max(1, usable_cores() // max(1, len(jobs)))
    # By each job's index, its outcome and those of the jobs that it started.
    outcomes: list[list[CaseOutcome | None]] = [[None] for _ in jobs]
    waiting = deque((index, 0, job) for index, job in enumerate(jobs))
    running: dict[Any, tuple[int, int, BaseProcess]] = {}
    idle: list[tuple[Any, BaseProcess]] = []
    pipe: Any
    # The pool sends nothing while jobs run, so this pipe is ready only once it has ended.
    # Windows cannot wait on it.
    pool: list[Any] = [] if sys.platform == "win32" else [requests]
    while waiting or running:
        while waiting and len(running) < _workers():
            index, part, job = waiting.popleft()
            pipe, process = idle.pop() if idle else _start_worker(threads)
            with suppress(OSError):  # If it has been killed, its reply says so.
                pipe.send(job)
            running[pipe] = index, part, process
        for pipe in wait([*pool, *running]):
            if pipe in pool:
                return
            index, part, process = running[pipe]
            reply, parts = _receive(pipe, process), outcomes[index]
            if isinstance(reply, Job):
                waiting.appendleft((index, len(parts), reply))
                parts.append(None)
                continue
            del running[pipe]
            parts[part] = reply.outcome
            if reply.can_go_on:
                idle.append((pipe, process))
            else:
                process.kill()
            if None not in parts:
                yield index, reduce(CaseOutcome.followed_by, filter(None, parts))
    for _, process in idle:
        process.kill()


def _start_worker(threads: int) -> tuple[Connection, BaseProcess]:
    context: Any = multiprocessing.get_context("fork" if _FORKS else "spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=work, args=(theirs, threads))
    process.start()
    theirs.close()
    return ours, process


def _receive(pipe: Any, process: BaseProcess) -> Job | Reply:
    try:
        reply: Job | Reply = pipe.recv()
    except (EOFError, OSError):
        process.join()
        log = log_of(process.pid)
        last = log.read_text("utf-8", "replace").splitlines() if log.exists() else []
        finding = Finding(_crash(process.exitcode or 0), notes=tuple(last[-2:]))
        return Reply(CaseOutcome("failed", findings=(finding,)), can_go_on=False)
    return reply


def _crash(status: int) -> str:
    if status >= 0:
        return f"its process crashed with exit status {status}"
    name = signal.Signals(-status).name
    if name == "SIGKILL":
        return "its process was killed, as happens when memory runs out"
    return f"its process crashed with {name}"
