"""An imported spec reads as its author would have written it."""

import random
from importlib import import_module

import keras
import pytest
import yaml
from keras import layers

from codegen import api
from codegen.importer.writer.numbers import fraction
from tests.importer.checks import assert_matches, imported_spec, spec_of, trace_of
from tests.importer.folding.test_folding import meaning
from tests.importer.saved import functional, given, layer, write_json

NAMINGS = {
    "prefix": "block{unit}_{step}",
    "suffix": "{step}_{unit}",
    "dotted": "features.{unit}.{step}",
    "none": None,
}


def efficientnet(units, naming, frozen=0):
    """Each unit is (expansion, filters, strides, has_gate). Also return the names."""
    parts, width = [given("x", 32, 32, 4)], 4

    def add(kind, step, *reads, **config):
        made_up = f"{kind.lower()}_{len(parts)}"
        name = naming.format(unit=unit, step=step) if naming else made_up
        reads = reads or [parts[-1]["name"]]
        parts.append(layer(kind, name, *reads, trainable=unit > frozen, **config))
        return name

    def conv(step, filters, **config):
        return add("Conv2D", step, filters=filters, kernel_size=[1, 1], **config)

    for unit, (expansion, filters, strides, has_gate) in enumerate(units, 1):
        start, wide = parts[-1]["name"], width * expansion
        if expansion > 1:
            conv("expand", wide, use_bias=False)
            add("BatchNormalization", "expand_bn")
            add("ReLU", "expand_relu")
        if strides > 1:
            add("ZeroPadding2D", "pad", padding=[[0, 1 + unit % 2], [0, 1]])
        padding = "valid" if strides > 1 else "same"
        sizes = {"kernel_size": [3, 3], "strides": [strides] * 2, "padding": padding}
        add("DepthwiseConv2D", "depthwise", **sizes)
        add("BatchNormalization", "depthwise_bn")
        x = add("ReLU", "depthwise_relu")
        if has_gate:
            add("GlobalAveragePooling2D", "se_pool", keepdims=True)
            conv("se_reduce", width // 4, activation="relu")
            add("Multiply", "se", x, conv("se_expand", wide, activation="sigmoid"))
        conv("project", filters, use_bias=False)
        x = add("BatchNormalization", "project_bn")
        if strides == 1 and filters == width:
            add("Add", "add", x, start)
        width = filters
    return functional(*parts), {part["name"] for part in parts[1:] if naming}


UNITS = [(1, 8, 1, 1), (6, 12, 2, 1), (6, 12, 1, 1), (6, 16, 2, 1), (4, 16, 1, 1)]


@pytest.mark.parametrize("naming", NAMINGS)
def test_units_that_differ_in_their_layers_are_one_block(tmp_path, naming):
    path = write_json(tmp_path, efficientnet(UNITS, NAMINGS[naming])[0])
    imported = api.import_model(path, spec := tmp_path / "net.yaml")
    data = yaml.safe_load(imported.text)
    assert list(data["blocks"]) == ["MBConv"]
    assert [next(iter(step)) for step in data["layers"]] == ["MBConv"] * 5
    conditions = [
        step.get("if") for step in data["blocks"]["MBConv"]["layers"] if "if" in step
    ]
    assert conditions == [
        "expand" if naming != "none" else "use_conv",
        "strides == 2",
        "residual",
    ]
    assert "*" not in imported.text
    warnings = [finding.message for finding in imported.findings]
    assert ["new names" in x for x in warnings] == [True] * (
        naming in ("suffix", "dotted")
    )
    assert meaning(spec, set()) == meaning(
        imported_spec(tmp_path, path, flat=True), set()
    )


def test_renamed_layers_still_get_their_weights(tmp_path):
    path = write_json(tmp_path, efficientnet(UNITS, NAMINGS["suffix"], frozen=2)[0])
    spec = imported_spec(tmp_path, path)
    assert spec.read_text().count("trainable: false") == 2
    assert_matches(spec, path)


@pytest.mark.parametrize("seed", range(30))
def test_a_block_with_conditions_never_changes_the_model(tmp_path, seed):
    draw = random.Random(seed)
    choices = [1, 4, 6], [4, 4, 4, 8], [1] * 7 + [2], [0, 1]
    units = [tuple(map(draw.choice, choices)) for _ in range(draw.randint(4, 9))]
    naming = NAMINGS["prefix" if seed % 2 else "none"]
    model, names = efficientnet(units, naming, frozen=draw.randint(0, 3))
    path = write_json(tmp_path, model)
    folded, flat = (imported_spec(tmp_path, path, flat=flag) for flag in (False, True))
    assert meaning(folded, names) == meaning(flat, names)


@pytest.mark.parametrize(
    ("widths", "has_ratio"), [((4, 8, 4), False), ((4, 8, 12), True)]
)
def test_a_ratio_needs_three_different_widths(tmp_path, widths, has_ratio):
    parts = [given("x", 4)]
    for number, width in enumerate(widths):
        start = parts[-1]["name"]
        parts += [
            layer("Dense", a := f"unit{number}_in", start, units=width),
            layer("Dense", b := f"unit{number}_out", a, units=width * 2),
            layer("Concatenate", f"unit{number}_join", start, b),
        ]
    assert (" * 2" in str(spec_of(tmp_path, functional(*parts)))) == has_ratio


def test_a_dtype_policy_is_stated_once(tmp_path):
    x = inputs = keras.Input((4,))
    for _ in range(3):
        y = layers.Dense(4, dtype="mixed_float16")(x)
        y = layers.LayerNormalization(dtype="mixed_float16")(y)
        x = layers.Add(dtype="mixed_float16")([x, y])
    keras.Model(inputs, layers.Dense(2)(x)).save(path := tmp_path / "model.keras")
    spec = imported_spec(tmp_path, path)
    assert spec.read_text().count("dtype") == 2
    assert yaml.safe_load(spec.read_text())["dtype"] == "mixed_float16"
    built = import_module(".functional", api.load(spec).__name__).build_model()
    policies = [part.dtype_policy.name for part in built.layers[1:]]
    assert policies == ["mixed_float16"] * 9 + ["float32"]
    assert_matches(spec, path)


def test_labels_say_what_they_hold_and_are_used_again(tmp_path):
    parts, skips = [given("input_9", 4), given("input_8", 4)], []

    def add(kind, *reads, **config):
        parts.append(
            layer(kind, name := f"{kind.lower()}_{len(parts)}", *reads, **config)
        )
        return name

    x = add("Concatenate", "input_9", "input_8")
    for activation in ("relu", "tanh", "elu"):
        x = add("Add", x, add("Activation", x, activation=activation))
        skips.append(x := add("Dense", x, units=4))
        x = add("ReLU", x)
    add("Concatenate", *skips, x)
    spec = spec_of(tmp_path, functional(*parts), flat=True)
    labels = [step["as"] for step in spec["layers"] if "as" in step]
    assert list(spec["inputs"]) == ["inputs_1", "inputs_2"]
    assert labels == ["shortcut", "skip_1", "shortcut", "skip_2", "shortcut", "skip_3"]


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (1 / 255, "1 / 255"),
        (0.003921568859368563, "1 / 255"),
        (-2 / 255, "-1 / 127.5"),
        (2**-15, "1 / 32768"),
        (0.2 * 6 / 21, "2 / 35"),
        (512**0.5, "sqrt(512)"),
        (1 / 2**0.5, "1 / sqrt(2)"),
        (0.125, None),
        (0.2 * 6 / 16, None),
        (2.0896918976428642, None),
    ],
)
def test_a_computed_number_is_written_as_its_formula(number, text):
    assert fraction(number) == text


def test_short_numbers_keep_their_value(tmp_path):
    draw = random.Random(0)
    numbers = [draw.randint(1, 300) / draw.randint(1, 300) * 0.1 for _ in range(100)]
    numbers += [draw.random() for _ in range(100)]
    scaling = layer("Rescaling", "scale", "x", scale=numbers, offset=0.2 * 6 / 16)
    assert (
        spec_of(tmp_path, functional(given("x", 200), scaling))["layers"][0][
            "Rescaling"
        ]["offset"]
        == 0.075
    )
    written = trace_of(tmp_path / "net.yaml").nodes[1].arguments["scale"]
    assert written == pytest.approx(numbers, rel=1e-15, abs=0)
