"""The schema, held by a real validator to specs that we take and specs that we refuse."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from codegen.cli.main import main

ROOT = Path(__file__).parents[2]
SPECS = [
    path
    for path in sorted((ROOT / "specs").rglob("*"))
    if path.suffix in (".yaml", ".json")
]


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(CliRunner().invoke(main, ["schema"]).output)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


@pytest.mark.parametrize("path", SPECS, ids=lambda path: str(path.relative_to(ROOT)))
def test_every_spec_passes(validator, path):
    load = json.loads if path.suffix == ".json" else yaml.safe_load
    validator.validate(load(path.read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "text",
    [
        "layers: [Flatten, Dense: 64, conv2d: {filters: =n, kernel_size: [3, 3]}]",
        "layers: [{Conv1D: {filters: 1, kernel_size: 1, padding: SAME, name: a}}]",
        "layers: [{Dense: {units: 1, activation: None, kernel_regularizer: {L2: 1e-4}}}]",
        "layers: [{Dense: {units: 1, activation: {LeakyReLU: 0.1}, use_bias: =b}}]",
        "layers: [{SpatialDropout1D: {rate: 0.1, trainable: false}}]",
        "layers: [{MyBlock: {anything: 1}, from: [a, b], as: [c, d]}]",
        "layers: [{my_package.Attention: {heads: 2}}]",
        "layers: [{TimeDistributed: {layer: {Encoder: {width: 2}}}}]",
        "layers: [{RNN: {cell: [GRUCell: 2, LSTMCell: {units: 2}]}}]",
        "{blocks: {Attention: {layers: [ReLU]}}, layers: [Attention: {heads: 2}]}",
        "compile: {optimizer: {Adam: {learning_rate: {CosineDecay: {initial_learning_rate: 1, decay_steps: 9}}}}}",
        "compile: {loss: {a: mse, b: {Huber: 2}}, metrics: {a: [accuracy, AUC: {}]}}",
        "layers: [{Dense: {units: 1, activation: mine.snake}}]",
        "compile: {metrics: [mine.accuracy], loss: mine.losses.hinge}",
        "layers: [{keras.applications.VGG16: null, taps: [a, b], mask: keep}, assert: a]",
        "layers: [{Head: null, dtype: float32}, {use: =name, mask: x != 0}]",
        "blocks: {A: {optional: a, states: {h: 2}, layers: [assign: {w: w + 1}]}}",
        "{entry_points: {e: {outputs: a}}, functions: {f: {value: 1}}, types: {T: int}}",
        "{$schema: x, styles: functional, budget: {params: 1e6}, outputs: a}",
    ],
)
def test_valid_forms_pass(validator, text):
    validator.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("layers: [Conv2D: {filters: 8, kernel_size: 3, @: 2}]", "strides", "stride"),
        ("layers: [conv2d: {filters: 8, kernel_size: 3, @: 2}]", "strides", "stride"),
        ("layers: [keras.layers.ReLU: {@: 2}]", "max_value", "max"),
        ("layers: [keras.applications.VGG16: {@: false}]", "include_top", "top"),
        (
            "layers: [{if: a, then: [{repeat: 2, do: [Dense: {@: 2}]}]}]",
            "units",
            "unit",
        ),
        ("blocks: {A: {layers: [Dense: {@: 2}]}}", "units", "unit"),
        ("rebind: [{where: ReLU, after: [Dropout: {@: 0.1}]}]", "rate", "rat"),
        ("layers: [Bidirectional: {layer: {LSTM: {@: 2}}}]", "units", "unit"),
        ("layers: [Dense: {units: 2, activation: @}]", "relu", "reul"),
        ("layers: [Dense: {units: 2, bias_regularizer: {L2: {@: 1}}}]", "l2", "l1"),
        ("layers: [MaxPool2D: {padding: @}]", "same", "full"),
        ("layers: [Dense: @]", "1", "0"),
        ("layers: [Dense: @]", "=width", "width"),
        ("layers: [Conv2D: @]", "{filters: 1, kernel_size: 1}", "8"),
        ("layers: [{@: null}]", "Identity", "Lambda"),
        ("layers: [{Dense: 2, @: a}]", "from", "form"),
        ("layers: [{if: a, @: []}]", "then", "do"),
        ("blocks: {A: {layers: [], weights: {w: {@: [1]}}}}", "shape", "size"),
        ("compile: {optimizer: {Adam: {@: 0.1}}}", "learning_rate", "lr"),
        ("compile: {loss: {Huber: {@: 1}}}", "delta", "detla"),
        ("compile: {metrics: [@]}", "accuracy", "acuracy"),
        ("params: {a: {default: 1, @: 0}}", "ge", "min"),
        ("inputs: {a: {shape: [1], @: int32}}", "dtype", "type"),
        ("styles: [@]", "subclass", "class"),
        ("@: []", "layers", "layer"),
    ],
)
def test_a_mistake_fails(validator, text, right, wrong):
    validator.validate(yaml.safe_load(text.replace("@", right)))
    assert not validator.is_valid(yaml.safe_load(text.replace("@", wrong)))
