"""Damage to entry points, state and the other code that a spec's steps bring."""

import numpy as np
import pytest

from codegen.verify.package import verify_package
from tests.verify.mutations import Mutation
from tests.verify.test_package import MUTATIONS, said, verify_fully

SPEC = """\
params: {width: 2}
inputs: {tokens: {shape: [null], dtype: int32}}
blocks:
  Centre:
    weights:
      mean: {shape: ["=inputs.shape[-1]"], initializer: zeros, trainable: false}
    layers:
      - if: training
        then: [assign: {mean: "0.9 * mean + 0.1 * ops.mean(inputs, axis=(0, 1))"}]
      - op: inputs - mean
layers:
  - assert: width % 2 == 0
  - Embedding: {input_dim: 5, output_dim: =width, name: embedding}
  - {Dense: =width, name: mix, as: code}
  - {Centre: , name: centre}
  - {op: _ * 2, mask: tokens != 0}
entry_points:
  encode: {outputs: [code]}
  decode:
    inputs: {z: [null, =width]}
    layers: [use: mix, use: centre]
"""


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("entry point with a layer of its own for a shared one", "An entry point makes no weights"),
        ("entry point that returns a copy of the model's weights", "`encode_model` does not share the weights of functional"),
        ("entry point that works on one style only", "`encode_model` of functional fails to build"),
        ("entry point's method that fails after a reload", "the method `decode` of the reloaded subclass fails"),
        ("changed result of an entry point's method", "and the method `decode` of subclass differ after the last layer"),
        ("stopped gradient in an entry point's method", "the gradient of `mix/"),
        ("`training` dropped from an entry point's method", "differ at layer `centre` in training"),
        ("entry point's inputs not cast", "the method `decode` of subclass fails on inputs"),
        ("`assign` left out", "does not assign `mean` of layer `centre` in training"),
        ("`assign` in inference too", "assigns `mean` of layer `centre` in inference"),
        ("`assign` while frozen", "assigns `mean` of layer `centre` while it is frozen"),
        ("`mask` left out", "differ in their masks"),
    ],
)  # fmt: skip
def test_damage_is_found(project, kind, words):
    outcome = verify_fully(MUTATIONS[kind].write(project("net", SPEC)))
    assert outcome.status == "failed"
    assert words in said(outcome)


def test_a_cut_must_follow_the_models_own_graph(project):
    folder = project("net", SPEC + "styles: [functional]")
    twice = Mutation(
        "", r"shared\['mix'\]\(x\)", r"shared['mix'](2 * x)", "entry_points.py"
    )
    outcome = verify_fully(twice.write(folder))
    assert "differ at layer `mix` on the model's inputs" in said(outcome)
    assert outcome.findings[0].place.line == 18


def test_every_style_must_refuse_what_an_assert_does(project):
    folder = project("net", SPEC)
    assert verify_package(folder, {"width": 3}, level="refused").status == "equivalent"
    MUTATIONS["`assert` left out"].write(folder)
    outcome = verify_package(folder, {"width": 3}, level="refused")
    assert said(outcome) == "subclass builds, though an `assert` refuses these values"


def test_an_entry_point_that_needs_real_inputs_gets_them(project):
    spec = """\
inputs: {x: [2]}
layers: [Dense: 2]
entry_points:
  long:
    inputs: {z: [null, 2]}
    layers: [op: "ops.reshape(_, (-1, 37, 2))", use: dense]
"""
    folder = project("net", spec)
    outcome = verify_package(folder, level="light")
    assert outcome.status == "inconclusive"
    assert "fails when called in the entry point `long`" in said(outcome)
    draw = np.random.default_rng(0).normal
    data = {"x": draw(size=(4, 2)), "z": draw(size=(4, 37, 2))}
    assert verify_package(folder, data=data).status == "equivalent"
