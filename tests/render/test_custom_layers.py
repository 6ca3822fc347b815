"""Custom layers and freezing, where Keras builds a layer later than it makes it."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.support import generated, written

WINDOWS = """
    inputs: {x: [8, 2]}
    blocks:
      AddPerWindow:
        weights: {bias: {shape: [4, 2, 2], initializer: ones}}
        layers:
          - op: ops.reshape(_, (-1, 4, 2, ops.shape(_)[-1])) + bias
          - Dense: =inputs.shape[-1] + _.shape[1]
          - op: ops.reshape(_, (-1, 2, 6))
    layers:
      - op: ops.reshape(x, (-1, 2, 2))
      - AddPerWindow
"""
ON_JAX = """
import numpy, net
for style in (net.functional, net.subclass):
    model = style.build_model()
    print(model.output_shape, model(numpy.ones((3, 8, 2))).shape)
"""


def models(spec, folder):
    with generated(spec, folder) as package:
        for style in (package.functional, package.subclass):
            yield style.build_model()


def test_a_layer_that_regroups_the_batch_builds_on_jax(tmp_path):
    pytest.importorskip("jax")
    written(WINDOWS, tmp_path)
    run = subprocess.run(
        [sys.executable, "-c", ON_JAX],
        cwd=tmp_path,
        env=os.environ | {"KERAS_BACKEND": "jax"},
        capture_output=True,
        text=True,
    )
    assert run.stdout.splitlines() == ["(None, 2, 6) (12, 2, 6)"] * 2, run.stderr


def test_a_wrapper_inside_stays_frozen(tmp_path):
    spec = """
        inputs: {x: [5, 3]}
        blocks:
          Part:
            layers:
              - {TimeDistributed: {layer: {Dense: 2}}, trainable: false}
              - loss: ops.mean(_ ** 2)
        layers: [Part]
    """
    for model in models(spec, tmp_path):
        assert (len(model.weights), model.trainable_weights) == (2, [])


def test_a_pinned_layer_keeps_its_regularizer(tmp_path):
    spec = """
        inputs: {x: [3]}
        blocks:
          Gain:
            weights: {gain: {shape: [3], initializer: ones, regularizer: {L1: 0.5}}}
            layers: [{Dropout: 0.5}, {op: _ * gain}]
        layers: [{Gain: , from: {inputs: _, training: false}}]
    """
    for model in models(spec, tmp_path):
        model(np.ones((2, 3)))
        assert list(map(float, model.losses)) == [1.5]


def test_trainable_reads_the_steps_input_and_not_its_result(tmp_path):
    spec = """
        inputs: {x: [5, 1]}
        layers:
          - Dense: 3
          - TimeDistributed: {layer: {Dense: 2}}
            trainable: =_.shape[-1] > 2
    """
    for model in models(spec, tmp_path):
        assert len(model.trainable_weights) == 4
