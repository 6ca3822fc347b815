"""Published files, in the folder that KERAS_CODEGEN_CORPUS names.

Its manifest.tsv has the columns `file`, `features`, `params` and `output_shapes`.
"""

import csv
import json
import os
from pathlib import Path

import pytest

from codegen import api
from tests.importer.checks import (
    against,
    counts_and_shapes,
    generated,
    imported_spec,
    trace_of,
)

pytestmark = pytest.mark.sweep

FOLDER = Path(os.environ.get("KERAS_CODEGEN_CORPUS", ""))
# A model that costs more for one example is counted and generated, and not run.
MOST_MACS = 10**11


def rows(custom):
    if not (manifest := FOLDER / "manifest.tsv").is_file():
        return []
    found = csv.DictReader(manifest.read_text().splitlines(), delimiter="\t")
    return [
        pytest.param(row, id=row["file"])
        for row in found
        if ("custom-layer" in row["features"]) == custom
    ]


def test_there_is_a_corpus():
    assert rows(custom=False), "set KERAS_CODEGEN_CORPUS to the corpus' folder"


@pytest.mark.parametrize("row", rows(custom=True))
def test_custom_layers_are_todos(row):
    imported = api.import_model(FOLDER / row["file"])
    assert not imported.ok
    assert "- TODO:" in imported.text


@pytest.mark.parametrize("row", rows(custom=False))
def test_counts_and_shapes(tmp_path, row):
    params, shapes = counts_and_shapes(imported_spec(tmp_path, FOLDER / row["file"]))
    if row["params"]:
        assert params == int(row["params"])
        expected = json.loads(row["output_shapes"])
        assert [shape[1:] for shape in shapes] == [shape[1:] for shape in expected]


@pytest.mark.parametrize("row", rows(custom=False))
def test_verifies(tmp_path, row):
    from codegen.verify.package import verify_package

    spec = imported_spec(tmp_path, path := FOLDER / row["file"])
    folder = generated(spec)
    if trace_of(spec).total("macs").known > MOST_MACS:
        pytest.skip("too large to run")
    outcome = verify_package(folder)
    assert outcome.status == "equivalent", outcome.findings
    assert outcome.params == int(row["params"] or outcome.params)
    outcome = against(spec, path)
    if outcome.status == "inconclusive":
        assert "outputs were not compared" in outcome.findings[0].message
    else:
        assert outcome.status == "equivalent", outcome.findings
