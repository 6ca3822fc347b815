"""A block's `dtype`, its optional inputs, and a `use` that computes its layer's name."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.templates.models import (
    CHAIN_STYLES,
    STYLES,
    build,
    each_chain_style,
    each_style,
    policy,
    reloaded,
    run,
    sample,
    train,
    values,
)

X = sample(2, 4)
CUSTOM = "weights: {zero: {shape: [], initializer: zeros}}"


def dense(weights, name, x):
    return x @ np.array(weights[f"{name}/kernel"]) + weights[f"{name}/bias"]


@each_chain_style
@pytest.mark.parametrize("dtype", ["float32", None])
def test_a_blocks_dtype_is_that_of_its_layers(package_of, tmp_path, style, dtype):
    package = package_of(
        """
        params: {precision: {type: str | None, default: float32}}
        inputs: {x: [4]}
        blocks:
          Inner: {layers: [{Dense: 4, name: dense}]}
          Head: {layers: [{Inner: , name: inner}]}
        layers:
          - {Dense: 4, name: first}
          - {Head: , name: head, dtype: =precision}
        """,
        CHAIN_STYLES,
    )
    with policy("mixed_float16"):
        model = reloaded(build(package, style, {"precision": dtype}), tmp_path)
    policies = {name: x.dtype_policy.name for name, x in package.named_layers(model)}
    expected = dtype or "mixed_float16"
    assert policies == {"first": "mixed_float16", "head_inner_dense": expected}
    assert run(model, X).dtype == (dtype or "float16")


@each_style
@pytest.mark.parametrize("keys", ["", ", trainable: false"])
def test_a_blocks_dtype_casts_its_inputs(package_of, style, keys):
    package = package_of(f"""
        inputs: {{x: [4]}}
        blocks: {{Square: {{layers: [op: inputs * inputs]}}}}
        layers:
          - Rescaling: 1000
          - {{Square: , name: square, dtype: float32{keys}}}
    """)
    with policy("mixed_float16"):
        model = build(package, style)
    assert run(model, np.ones((1, 4), "float32")).tolist() == [[1e6] * 4]


@each_chain_style
def test_a_specs_dtype_is_as_keras_global_policy(package_of, tmp_path, style):
    package = package_of(
        """
        dtype: mixed_float16
        inputs: {x: [4]}
        blocks: {Gain: {weights: {g: {shape: []}}, layers: [Dense: 4, op: _ * g]}}
        layers: [Gain, {Dense: 4, dtype: float32}]
        """,
        CHAIN_STYLES,
    )
    model = reloaded(train(build(package, style)), tmp_path)
    policies = [
        x.dtype_policy.name for x in (model, model.layers[-2], model.layers[-1])
    ]
    assert policies == ["mixed_float16", "mixed_float16", "float32"]
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
    assert keras.config.dtype_policy().name == "float32"
    assert package.subclass.Net(dtype="float64").layers[0].compute_dtype == "float64"


OPTIONAL = """
    inputs: {{x: [4]}}
    blocks:
      Mix:
        inputs: [a]
        optional: [b, a_mask]
        {weights}
        layers:
          - {{Dense: 4, name: first, as: h}}
          - if: b is not None
            then:
              - {{Dense: "=b.shape[-1]", name: second, from: b}}
              - {{Add: , from: [h, _]}}
              - op: _ * b.shape[-1]
            else: [Activation: relu]
          - op: _ if a_mask is None else _ * a_mask
          {last}
      Outer:
        inputs: [a]
        optional: [b]
        layers: [{{Mix: , name: mix, from: [a, b]}}]
    layers:
      - {{Mix: , name: mix, from: [x, x], as: both}}
      - {{use: mix, from: {{a: x, a_mask: x}}, as: last}}
      - {{use: mix, from: x, as: neither}}
      - {{Outer: , name: without, from: x, as: passed_none}}
      - {{Outer: , name: frozen, from: [x, x], trainable: false, as: passed}}
    outputs: [both, last, neither, passed_none, passed]
"""


def test_optional_inputs_are_decided_on_each_call(package_of, tmp_path):
    package = package_of(OPTIONAL.format(weights="", last=""))
    source = build(package, "functional")
    weights = values(package, source)

    def mix(name, is_given):
        h = dense(weights, f"{name}_first", X)
        return (h + dense(weights, f"{name}_second", X)) * 4 if is_given else h.clip(0)

    expected = {
        "both": mix("mix", True),
        "last": mix("mix", False) * X,
        "neither": mix("mix", False),
        "passed_none": mix("without_mix", False),
        "passed": mix("frozen_mix", True),
    }
    for style in STYLES:
        model = build(package, style)
        package.copy_weights(source, model)
        for key, got in run(reloaded(model, tmp_path), X).items():
            assert_allclose(got, expected[key], atol=1e-5, err_msg=f"{style} {key}")


@each_style
def test_a_custom_layer_takes_optional_inputs(package_of, tmp_path, style):
    package = package_of(OPTIONAL.format(weights=CUSTOM, last="- op: _ + 0 * zero"))
    model = reloaded(build(package, style), tmp_path)
    mix, got = model.get_layer("mix"), run(model, X)
    first, second = run(mix.first, X), run(mix.second, X)
    assert_allclose(got["both"], (first + second) * 4, atol=1e-5)
    assert_allclose(got["last"], first.clip(0) * X, atol=1e-5)
    assert_allclose(got["neither"], first.clip(0), atol=1e-5)


@each_style
def test_a_use_finds_its_layer_by_a_computed_name(package_of, tmp_path, style):
    package = package_of("""
        params: {depth: 2, back: 2}
        inputs: {x: [4]}
        blocks:
          Unit: {layers: [{Dense: 4, name: dense}]}
          Mirror:
            params: {depth: int, back: int}
            layers:
              - repeat: =depth
                do: [{Unit: , name: unit}, {Dense: 4, name: plain}]
              - for: i in reversed(range(back))
                do: [use: '=f"unit_{i}"']
              - use: plain_0
        layers: [{Mirror: {depth: =depth, back: =back}, name: m}]
    """)
    model = reloaded(build(package, style), tmp_path)
    weights, expected = values(package, model), X
    units = "unit_0_dense", "unit_1_dense"
    for name in (units[0], "plain_0", units[1], "plain_1", *units[::-1], "plain_0"):
        expected = dense(weights, f"m_{name}", expected)
    assert_allclose(run(model, X), expected, 1e-4)
    with pytest.raises(ValueError, match="No layer is named `unit_2`"):
        build(package, style, {"back": 3})


@each_style
@pytest.mark.parametrize("label", ["call", "find", "mode"])
def test_an_input_may_be_named_like_a_helpers_argument(package_of, style, label):
    package = package_of(f"""
        inputs: {{x: [4]}}
        blocks:
          Sum: {{inputs: [first, {label}], {CUSTOM}, layers: [op: first + 2 * {label} + 0 * zero]}}
        layers:
          - Sum:
            from: {{first: x, {label}: -x}}
        """)
    assert_allclose(run(build(package, style), X), -X, atol=1e-6)
