"""Runs that are killed, find the disk full, or meet another."""

import os
import resource
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from codegen import api
from codegen.project import run as running
from codegen.project.atomic_files import locked, write_file
from codegen.project.builds import process_pool
from codegen.project.output import changes
from codegen.verify.workers import server
from tests.project.projects import spec

# Sends itself SIGKILL just before its nth operation on the output folder.
KILLED_AT = """
import os, signal, sys
from codegen import api

left = int(sys.argv[1])
def count(event, arguments):
    global left
    is_write = event == "open" and arguments[2] & os.O_CREAT
    is_change = is_write or event in ("os.rename", "os.remove", "os.chmod")
    if is_change and "generated" in str(arguments[0]):
        left -= 1
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
api.generate()
"""


def test_a_kill_at_any_moment_leaves_whole_files_and_the_next_run_repairs(project):
    def before():
        (project / "specs/new.yaml").unlink(missing_ok=True)
        project.write("specs/old.yaml", spec(styles="[functional]"))
        project.write("specs/net.yaml", spec())
        assert api.generate().ok
        old = project.snapshot("generated")
        (project / "specs/old.yaml").rename(project / "specs/new.yaml")
        project.write("specs/net.yaml", spec(38))
        # This fills the cache, so that the killed process starts quickly.
        api.generate(output="expected")
        return old

    moment, had_leftovers = 0, False
    while True:
        moment += 1
        old = before()
        new = project.snapshot("expected")
        process = project.start(sys.executable, "-c", KILLED_AT, moment)
        output, _ = process.communicate()
        for name, content in project.snapshot("generated").items():
            had_leftovers |= name.endswith(".tmp")
            assert name.endswith(".tmp") or content in (old.get(name), new.get(name))
        assert api.generate().ok
        assert project.snapshot("generated") == new
        assert project.names() == {"net", "new"}
        if process.returncode != -signal.SIGKILL:
            break
    assert process.returncode == 0, output
    assert moment > 12
    assert had_leftovers


def test_a_full_disk_leaves_the_old_package(project):
    project.write("specs/net.yaml", spec(description="Old"))
    api.generate()
    before = project.snapshot("generated")
    project.write("specs/net.yaml", spec(38, description="New"))
    project.write("specs/other.yaml", spec())
    # Room for the first file of a package, and not for all.
    room = len(before["net/__init__.py"]) + 20
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
    output = project.run(
        *("keras-codegen", "generate"),
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=limit,
        status=1,
    )
    assert ".py: error: File too large" in output
    assert project.snapshot("generated") == before
    assert project.names() == {"net"}
    assert api.generate().ok
    assert api.check(cache=False).ok


def test_runs_that_race_all_succeed(project):
    for number in range(3):
        project.write(f"specs/net{number}.yaml", spec(number + 1))
    api.generate(output="expected")
    processes = [project.start("keras-codegen", "generate") for _ in range(4)]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * 4, outputs
    assert "".join(outputs).count("created") == 3
    assert project.snapshot("generated") == project.snapshot("expected")


def test_a_run_that_had_to_wait_writes_the_newest_spec(project, monkeypatch):
    project.write("specs/net.yaml", spec())
    (project / "generated").mkdir()
    waiting = threading.Event()
    monkeypatch.setattr(running, "locked", lambda path: waiting.set() or locked(path))
    run = threading.Thread(target=api.generate)
    with locked(project / "generated"):
        run.start()
        assert waiting.wait(60)
        run.join(0.2)
        assert not project.names()
        project.write("specs/net.yaml", spec(38))
    run.join()
    assert api.check(cache=False).ok


def test_a_file_that_is_saved_during_the_run_is_kept(project, monkeypatch):
    def save_first(folder, planned):
        project.write("generated/net/params.py", "mine = 1\n")
        changes.change_package(folder, planned)

    project.write("specs/net.yaml", spec())
    monkeypatch.setattr(running, "change_package", save_first)
    assert not api.generate().ok
    assert project.snapshot("generated") == {"net/params.py": b"mine = 1\n"}


def test_workers_give_the_same_as_one_process(project):
    for number in range(6):
        project.write(f"specs/net{number}.yaml", spec(number + 1))
    project.write("specs/wrong.yaml", spec("{unit: 1}"))
    together = api.generate(jobs=2, cache=False)
    alone = api.generate(output="expected")
    assert together.findings == alone.findings != ()
    assert project.snapshot("generated") == project.snapshot("expected")


# Its workers never finish by themselves.
KILLED_WITH_WORKERS = """
import os, signal, time
from codegen.project.builds.process_pool import parallel_map

def kill_parent(parent):
    os.kill(parent, signal.SIGKILL)
    time.sleep(600)

def die_in_a_worker(parent):
    return "done" if os.getpid() == parent else os._exit(1)

if __name__ == "__main__":
    print(parallel_map(die_in_a_worker, [os.getpid()] * 2, 2), flush=True)
    parallel_map(kill_parent, [os.getpid()], 2)
"""


def test_a_run_outlives_its_workers_and_they_do_not_outlive_it(project):
    script = project.write("script.py", KILLED_WITH_WORKERS)
    # The pipe stays open for as long as a worker lives.
    output, _ = project.start(sys.executable, script).communicate(timeout=120)
    assert output.startswith("['done', 'done']")


def test_a_named_file_is_written_through_its_link(project):
    target = project.write("target", "old")
    (project / "link").symlink_to(target)
    write_file(project / "link", b"new")
    assert (project / "link").is_symlink()
    assert project.snapshot() == {"link": b"new", "target": b"new"}


def test_an_error_names_the_file_that_was_meant(project):
    with pytest.raises(OSError, match="too long") as raised:
        write_file(project / ("x" * 300), b"")
    assert raised.value.filename.endswith("xxx")
    assert not project.snapshot()


def test_no_pool_has_more_workers_than_windows_allows(monkeypatch):
    sizes = []

    def record(workers, **options):
        sizes.append(workers)
        return ThreadPoolExecutor(1)

    monkeypatch.setattr(process_pool, "ProcessPoolExecutor", record)
    assert process_pool.parallel_map(abs, [-1, -2], 128) == [1, 2]
    monkeypatch.setattr(server, "usable_cores", lambda: 128)
    monkeypatch.delattr(os, "sysconf")
    assert [*sizes, server._workers()] == [61, 61]
