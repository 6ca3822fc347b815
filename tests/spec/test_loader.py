import os

import pytest

from codegen.expr.names import free_names
from codegen.expr.parser import parse_expression, place_of
from codegen.findings import Place
from codegen.spec.loader import load_spec
from codegen.spec.steps import BadStep
from tests.spec.helpers import SPECS, load, messages

MODEL = "inputs: {x: [4]}\nlayers: [{Dense: 4}]\n"


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.name)
def test_the_projects_specs_load(path):
    assert load_spec(path).findings == []


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("my-net v2.yaml", "my_net_v2"),
        ("3d.unet.yml", "model_3d_unet"),
        ("class.yaml", "class_model"),
        ("réseau.yaml", "réseau"),
        ("__pycache__.yaml", "pycache__"),
        ("+.yaml", "model"),
    ],
)
def test_the_name_comes_from_the_file(tmp_path, file, name):
    assert load(tmp_path, MODEL, file).name == name


def test_sources_hold_every_file_read_or_looked_for(tmp_path):
    (tmp_path / "a b").mkdir()
    load(tmp_path, MODEL, "base.yaml")
    text = "extends: ../base.yaml\nimports: [gone.yaml]\n"
    loaded = load(tmp_path / "a b", text)
    assert loaded.spec is None
    assert loaded.sources == {
        tmp_path / "a b/spec.yaml": text.encode(),
        tmp_path / "a b/../base.yaml": MODEL.encode(),
        tmp_path / "base.yaml": MODEL.encode(),
        tmp_path / "a b/gone.yaml": None,
    }


def test_a_file_is_one_file_through_a_link(tmp_path):
    load(tmp_path, "blocks: {B: {layers: [ReLU]}}", "blocks.yaml")
    (tmp_path / "link.yaml").symlink_to("blocks.yaml")
    loaded = load(tmp_path, "imports: [blocks.yaml, link.yaml]")
    assert (loaded.findings, loaded.imported) == ([], {"B"})


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.yaml")
    assert "it is not a file" in messages(load(tmp_path, "extends: pipe.yaml"))


def test_a_bad_step_leaves_its_labels_and_the_other_steps(tmp_path):
    text = "inputs: {x: [4]}\nlayers: [{op: 3, as: y}, {Dense: 4, form: y}]"
    bad, misspelt = load(tmp_path, text).spec.layers
    assert (type(bad), bad.labels[0].value) == (BadStep, "y")
    assert misspelt.source.value == "y"


def test_an_inherited_expression_keeps_its_place_through_rules(tmp_path):
    load(tmp_path, "inputs: {x: [4]}\nlayers: [{Dense: =1 + widht}]\n", "base.yaml")
    rule = "  - {where: Dense, set: {units: =old * scale}}\n"
    loaded = load(tmp_path, f"extends: base.yaml\nrebind:\n{rule}{rule}")
    units = loaded.spec.layers[0].arguments.value["units"]
    tree = parse_expression(units.value, units.place)
    assert [place_of(name.node, units.place) for name in free_names(tree)] == [
        Place(tmp_path / "base.yaml", 2, 23, 5),
        Place(tmp_path / "spec.yaml", 3, 40, 5),
        Place(tmp_path / "spec.yaml", 4, 40, 5),
    ]
