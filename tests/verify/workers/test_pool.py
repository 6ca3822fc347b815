import pytest

from codegen.findings import Finding, FindingsError
from codegen.project.builds.process_pool import MAX_WORKERS
from codegen.verify.workers.pool import Job, Pool


def test_users_code_gets_a_fresh_worker_and_no_crash_stops_the_rest(
    tmp_path, monkeypatch
):
    for shadow in ("codegen", "keras"):
        (tmp_path / shadow).mkdir()
        (tmp_path / shadow / "__init__.py").write_text("raise SystemExit('shadowed')")
    monkeypatch.chdir(tmp_path)
    expected = {
        "get_killed": "its process was killed, as happens when memory runs out",
        "abort": "its process crashed with SIGUSR1",
        "leave": "its process crashed with exit status 3",
        "exhaust_memory": "MemoryError",
        "object_to_the_input": "no good",
    }
    jobs = [Job(f"tests.verify.workers.jobs:{name}") for name in expected]
    jobs.append(Job("tests.verify.workers.jobs:name_a_layer", starts_jobs=True))
    with Pool("tensorflow", tmp_path) as pool:
        outcomes = dict(pool.run(jobs))
    for index, message in enumerate(expected.values()):
        assert outcomes[index].status == "failed"
        assert outcomes[index].findings[0].message == message
    # Keras would call a process's second layer dense_1.
    assert outcomes[len(expected)].findings == (Finding("dense"), Finding("dense"))


INSTALLED_JOB = """
import os, keras
from codegen.findings import Finding
from codegen.verify.results import CaseOutcome

def report(status):
    facts = (str(os.getpid()), keras.layers.Dense(1).name)
    return CaseOutcome(status, findings=(Finding("", notes=facts),))
"""


def test_a_worker_goes_on_only_after_a_pass_and_forgets_its_names(tmp_path):
    root = tmp_path / "site-packages"
    root.mkdir()
    (root / "installed.py").write_text(INSTALLED_JOB)
    count = MAX_WORKERS + 1
    with Pool("jax", root) as pool:
        passed, failed = (
            [outcome.findings[0].notes for _, outcome in pool.run(jobs)]
            for jobs in (
                [Job("installed:report", ("equivalent",))] * count,
                [Job("installed:report", ("failed",))] * 4,
            )
        )
    assert {name for _, name in passed} == {"dense"}
    assert len({process for process, _ in passed}) < count
    assert len({process for process, _ in failed}) == 4


def test_a_broken_installation_is_reported(tmp_path, monkeypatch):
    (tmp_path / "keras.py").write_text("raise ImportError('half installed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with Pool("tensorflow") as pool, pytest.raises(FindingsError) as raised:
        list(pool.run([Job("tests.verify.workers.jobs:leave")]))
    [finding] = raised.value.findings
    assert finding.message == "Keras could not be run on tensorflow"
    assert finding.notes[-1] == "ImportError: half installed"
