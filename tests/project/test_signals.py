"""A run that is told to stop leaves no file and no process behind."""

import fcntl
import os
import signal
import sys
import time
from contextlib import suppress

import pytest

from codegen import api
from tests.project.projects import spec

SIGNALS = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP]

# Sends itself a signal just before it moves its first file into place.
SIGNALLED_WHILE_WRITING = """
import signal, sys
from codegen.cli.main import main

def interrupt(event, arguments):
    if event == "os.rename":
        signal.raise_signal(int(sys.argv[1]))
sys.addaudithook(interrupt)
main(sys.argv[2:])
"""
# Its job and the job's child end only when they are stopped.
ENDLESS_POOL = """
from codegen.verify.workers.pool import Job, Pool

with Pool("tensorflow") as pool:
    list(pool.run([Job("endless:wait")]))
"""
ENDLESS_JOB = """
import fcntl, os, pathlib, subprocess, tempfile

def wait():
    lock = open("lock", "w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    child = subprocess.Popen(["sleep", "600"], stdout=lock)
    pathlib.Path(tempfile.mkdtemp(), f"{os.getpid()}.job").touch()
    child.wait()
"""


def default_signals():
    """A shell starts background commands with some signals ignored."""
    for number in SIGNALS:
        signal.signal(number, signal.SIG_DFL)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def is_unlocked(path):
    with path.open() as file, suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


@pytest.fixture
def temporary(project):
    """The temporary folder of the processes that a test starts."""
    (project / "tmp").mkdir()
    project.variables["TMPDIR"] = str(project / "tmp")
    return project / "tmp"


@pytest.mark.parametrize("number", SIGNALS)
def test_a_package_is_finished_first(project, number):
    project.write("specs/net.yaml", spec())
    api.generate(output="expected")
    command = (sys.executable, "-B", "-c", SIGNALLED_WHILE_WRITING, int(number))
    status = 1 if number == signal.SIGINT else -number
    project.run(*command, "generate", status=status, preexec_fn=default_signals)
    assert project.snapshot("generated") == project.snapshot("expected")


@pytest.mark.parametrize("number", SIGNALS)
def test_verify_removes_its_temporary_folder(project, temporary, number):
    project.write("specs/net.yaml", spec())
    api.generate()
    process = project.start("keras-codegen", "verify", preexec_fn=default_signals)
    wait_for(lambda: [*temporary.glob("keras-codegen-*")])
    process.send_signal(number)
    output, _ = process.communicate(timeout=120)
    assert process.returncode == (1 if number == signal.SIGINT else -number)
    assert "Traceback" not in output
    assert not [*temporary.iterdir()]


@pytest.mark.parametrize(
    ("send", "number"),
    [
        (os.killpg, signal.SIGKILL),
        (os.killpg, signal.SIGHUP),
        pytest.param(os.killpg, signal.SIGINT, marks=pytest.mark.sweep),
        pytest.param(os.killpg, signal.SIGTERM, marks=pytest.mark.sweep),
        pytest.param(os.kill, signal.SIGTERM, marks=pytest.mark.sweep),
    ],
)
def test_running_jobs_stop_with_their_caller(project, temporary, send, number):
    project.write("endless.py", ENDLESS_JOB)
    process = project.start(
        *(sys.executable, project.write("script.py", ENDLESS_POOL)),
        preexec_fn=default_signals,
        start_new_session=True,
    )
    (job,) = wait_for(lambda: [*temporary.rglob("*.job")])
    send(process.pid, number)
    process.communicate(timeout=120)
    if number == signal.SIGKILL:  # The server notices, and cleans up by itself.
        wait_for(lambda: not [*temporary.iterdir()])
    assert not [*temporary.iterdir()]
    with pytest.raises(ProcessLookupError):
        os.kill(int(job.stem), 0)
    wait_for(lambda: is_unlocked(project / "lock"))
