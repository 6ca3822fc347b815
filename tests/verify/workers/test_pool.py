import pytest

from codegen.findings import Finding, FindingsError
from codegen.verify.workers.pool import Job, Pool


def test_each_job_is_fresh_and_no_crash_stops_the_rest(tmp_path, monkeypatch):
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


def test_a_broken_installation_is_reported(tmp_path, monkeypatch):
    (tmp_path / "keras.py").write_text("raise ImportError('half installed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with Pool("tensorflow") as pool, pytest.raises(FindingsError) as raised:
        list(pool.run([Job("tests.verify.workers.jobs:leave")]))
    [finding] = raised.value.findings
    assert finding.message == "Keras could not be run on tensorflow"
    assert finding.notes[-1] == "ImportError: half installed"
