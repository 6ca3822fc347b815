"""`keras-codegen verify` as users run it, with real workers."""

import json
import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from codegen import api
from codegen.cli.main import main
from tests.verify.test_package import MUTATIONS

LINE = "inputs: {x: [3]}\nlayers: [{Dense: 2}]\n"
STRINGS = "inputs: {x: {shape: [1], dtype: string}}\nlayers: [{Hashing: 5}]\n"
CUSTOM = "inputs: {x: [3]}\nlayers: [{Dense: 2}, mine.Double]\n"
BROKEN_BRANCH = """\
params: {big: false}
inputs: {x: [32, 4]}
layers:
  - if: big
    then: [{Conv2D: {filters: 8, kernel_size: 3}}]
    else: [{Conv1D: {filters: 8, kernel_size: 3}}]
"""
NO_ROUNDS = """\
params: {n: 2}
inputs: {x: [3]}
layers:
  - {repeat: =n, do: [{Dense: 3, as: h}]}
  - op: x + h
"""
# Another number of labels does not suit its metric, which is no fault of the branch.
MOVED_LABELS = """\
params: {labels: 4, wide: false}
inputs: {x: [3]}
layers:
  - {if: wide, then: [{Dense: 8}]}
  - Dense: {units: =labels, activation: sigmoid}
compile: {loss: binary_crossentropy, metrics: [{AUC: {multi_label: true, num_labels: 4}}]}
"""
PER_STEP = """\
params: {per_step: false}
inputs: {x: [5, 4]}
layers:
  - {if: not per_step, then: [Flatten]}
  - Dense: {units: 3, activation: softmax}
compile:
  loss: categorical_crossentropy
  metrics: [{F1Score: {average: macro}}]
"""
MINE = """\
import keras
from constants import FACTOR

class Double(keras.Layer):
    def call(self, x):
        return x * FACTOR
"""


def run(*arguments):
    return CliRunner().invoke(main, ["verify", *arguments], catch_exceptions=False)


def test_a_wrong_branch_is_found_and_its_command_repeats_it(project):
    folder = project("custom_model")
    mutation = MUTATIONS["wrong branch that the defaults do not take"]
    mutation.write(folder)
    project("line", LINE)
    (project("broken", LINE) / "subclass.py").write_text("def (", "utf-8")

    first = run()
    assert first.exit_code == 1
    assert sorted(first.stdout.splitlines()) == [
        "FAILED   broken: functional, subclass (tensorflow)",
        "FAILED   custom_model: functional, subclass; 11,034 parameters"
        " (tensorflow, 2 parameter sets)",
        "ok       line: functional, subclass; 8 parameters; largest difference 0"
        " (tensorflow)",
    ]
    assert "broken on tensorflow: SyntaxError" in first.stderr
    assert "after the last layer, `dense_2`, in inference" in first.stderr

    command = re.search(
        "to repeat it: keras-codegen verify (specs/cus.*)", first.stderr
    )
    again = run(*shlex.split(command[1]), "--format", "github")
    assert again.exit_code == 1
    size = re.search(r"output: a difference of [\d.]+", first.stderr)[0]
    assert re.search(
        f"^::error file=specs/custom_model.yaml,line=.*{size}", again.stdout, re.M
    )


def test_a_result_is_reused_until_something_that_it_came_of_changes(project, tmp_path):
    settings = '[tool.keras-codegen]\nmodules = ["mine"]\n'
    (tmp_path / "pyproject.toml").write_text(settings, "utf-8")
    (tmp_path / "mine.py").write_text(MINE, "utf-8")
    (tmp_path / "constants.py").write_text("FACTOR = 2", "utf-8")
    folder = project("custom", CUSTOM)
    (tmp_path / "specs/library.yaml").write_text("types: {Size: {units: 1}}", "utf-8")
    np.savez("rows.npz", x=np.arange(12).reshape(4, 3))
    [fresh] = api.verify(data="rows.npz").results
    assert (fresh.outcome.status, fresh.cached) == ("equivalent", False), fresh
    [warning] = fresh.outcome.findings
    assert "loads only with `custom_objects` for `Double`" in warning.message
    assert not list(tmp_path.rglob("__pycache__"))
    assert api.verify(data="rows.npz").results == (fresh._replace(cached=True),)

    def is_cached(**options):
        def stop(done, total, result):
            raise StopIteration(bool(result and result.cached))

        with pytest.raises(StopIteration) as stopped:
            api.verify(**{"data": "rows.npz", **options}, progress=stop)
        return stopped.value.value

    assert not is_cached(cache=False)
    assert not is_cached(data=None)
    assert not is_cached(backends="jax")
    entry = max(tmp_path.glob(".keras-codegen-cache/*verify*"), key=os.path.getsize)
    for name in ("specs/custom.yaml", "mine.py", "constants.py", "rows.npz", entry):
        for path in (tmp_path / name, folder / "subclass.py"):
            before = path.read_bytes()
            path.write_bytes(before + b"\n")
            assert not is_cached(), path
            path.write_bytes(before)
    assert is_cached()

    script = (
        "import sys; from codegen import api; assert api.verify(data='rows.npz').ok"
    )
    script += "; print({'keras', 'numpy', 'pydantic', 'yaml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"


def test_a_skipped_model_passes_only_if_another_backend_verifies_it(project):
    project("line", LINE.replace("2}]", "2}, {Dropout: 0.5}]"))
    project("strings", STRINGS)
    result = run("--backend", "jax", "--format", "json")
    report = json.loads(result.stdout)
    statuses = [model["status"] for model in report["models"]]
    assert statuses == ["equivalent", "inconclusive"]
    [error] = report["findings"]
    assert error["notes"] == ["NotImplementedError: jax has no string tensors"]
    assert (result.exit_code, report["ok"]) == (1, False)

    both = run("specs/strings.yaml", "--backend", "jax", "--backend", "tensorflow")
    assert both.exit_code == 0
    assert [line.split()[0] for line in both.stdout.splitlines()] == ["skipped", "ok"]


def test_each_verdict_has_its_cause_at_its_place(project):
    flags = ", ".join(f"p{i}: {i == 23}" for i in range(30))
    specs = {
        "broken_branch": BROKEN_BRANCH,
        "flags": f"params: {{{flags}}}\n"
        + LINE.replace("}]", "}, {if: p16 and not p23, then: [ReLU]}]"),
        "named": LINE.replace("2}", "2, name: my layer}"),
        "no_rounds": NO_ROUNDS,
        "moved_labels": MOVED_LABELS,
        "per_step": PER_STEP,
    }
    for name, text in specs.items():
        project(name, text)
    results = {result.name: result for result in api.verify().results}
    verdicts = {
        name: (
            result.outcome.status,
            result.cases,
            [one.place.line for one in result.outcome.findings],
        )
        for name, result in results.items()
    }
    assert verdicts == {
        "broken_branch": ("failed", 1, [5]),
        "flags": ("equivalent", 2, []),
        "named": ("failed", 1, [2]),
        "no_rounds": ("equivalent", 3, []),
        "moved_labels": ("equivalent", 2, []),
        "per_step": ("failed", 2, [8]),
    }
    for name, cause in {
        "broken_branch": "with big=true: Conv2D needs an input with 4 axes",
        "named": "every style fails when traced for `fit`",
        "per_step": "with per_step=true: every style fails in `fit` after `compile_model`",
    }.items():
        assert cause in results[name].outcome.findings[0].message


def test_what_cannot_be_run_is_explained(project, tmp_path):
    project("line", LINE)
    (tmp_path / "specs/new.yaml").write_text(LINE, "utf-8")
    (tmp_path / "specs/typo.yaml").write_text(LINE.replace("Dense", "Dnese"), "utf-8")
    result = run("--set", "depth=2")
    assert result.exit_code == 1
    assert (
        "run `keras-codegen generate specs/new.yaml -o generated` first"
        in result.stderr
    )
    assert "did you mean `Dense`?" in result.stderr
    assert "depth" in result.stderr


def test_a_missing_backend_names_the_extra(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "keras", None)
    result = run()
    assert result.exit_code == 1
    assert "not installed: keras" in result.stderr
    assert "install the `verify` extra" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [["--save-weights", "w.h5"], ["--against", "m.h5"], ["--backend", "theano"]],
)
def test_wrong_usage(project, arguments):
    assert run(*arguments).exit_code == 2
