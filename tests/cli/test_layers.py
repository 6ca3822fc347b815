import json

import pytest
from click.testing import CliRunner

from codegen.cli.main import main
from tests.catalog.rules.test_layers import USABLE


def run(*arguments):
    return CliRunner().invoke(main, ["layers", *arguments])


def rows(result):
    return {
        line.split()[0]: line.split()[1:] for line in result.output.splitlines() if line
    }


def test_lists_each_usable_layer():
    listed = rows(run())
    assert list(listed) == USABLE
    assert listed["Conv2D"] == ["filters,", "kernel_size", "also", "Convolution2D"]
    assert listed["StringLookup"] == ["tensorflow", "only"]


@pytest.mark.parametrize("name", ["Conv2D", "convolution2d", "keras.layers.Conv2D"])
def test_lists_arguments_and_defaults(name):
    listed = rows(run(name))
    assert listed["filters"][0] == "(required)"
    assert listed["padding"] == ["valid", "valid", "|", "same"]
    assert listed["use_bias"] == ["true", "boolean"]


def test_json():
    listed = json.loads(run("--format", "json").output)["layers"]
    dense = json.loads(run("Dense", "--format", "json").output)
    assert dense in listed
    assert dense["arguments"]["units"]["required"]
    assert dense["arguments"]["kernel_initializer"]["default"] == "glorot_uniform"


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("adamw", "keras.optimizers.AdamW"),
        ("Hinge", "keras.losses.Hinge"),
        ("metrics.Hinge", "keras.metrics.Hinge"),
        (
            "keras.optimizers.schedules.CosineDecay",
            "keras.optimizers.schedules.CosineDecay",
        ),
        ("ops.add", "keras.ops.add"),
        ("ops.image.resize", "keras.ops.image.resize"),
    ],
)
def test_other_keras_names(name, path):
    assert json.loads(run(name, "--format", "json").output)["path"] == path


def test_a_refused_layer_says_why():
    assert "write the computation as an `op` step" in run("Lambda").output


def test_a_misspelt_name_gets_the_nearest():
    result = run("Convv2D")
    assert result.exit_code == 1
    assert "did you mean `Conv2D`?" in result.stderr
