"""Converts a Keras model to a full-int8 LiteRT file. Imports TensorFlow."""

import re
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from codegen.findings import Finding, FindingsError, listing
from codegen.project.memory_package import import_package
from codegen.verify.probes.random_weights import calibrate, randomise
from codegen.verify.results import CaseOutcome

_EXAMPLES = 2


def convert_job(
    name: str, files: Mapping[str, str], params: Mapping[str, Any], target: Path
) -> CaseOutcome:
    """Import a generated package from its sources, and write its converted model."""
    target.write_bytes(
        convert(import_package(name, files).functional.build_model, params)
    )
    return CaseOutcome("equivalent")  # How a job tells the pool that it succeeded.


def convert(build_model: Callable[..., Any], params: Any = None) -> bytes:
    """Build a generated functional model for a batch of one or its fixed size, and convert it."""
    inputs = keras.tree.map_structure(
        lambda x: keras.Input(
            x.shape[1:], batch_size=x.shape[0] or 1, dtype=x.dtype, name=x.name
        ),
        build_model(params).input,
    )
    if isinstance(inputs, dict):
        # The converter passes them as a list, which Keras takes only for sorted keys.
        inputs = dict(sorted(inputs.items()))
    model = build_model(params, inputs)
    rng = np.random.default_rng(0)

    def example(x: Any) -> Any:
        # Zero is the one whole number that any table has a row for.
        values = rng.normal(size=x.shape) * ("float" in x.dtype)
        return values.astype(x.dtype)

    # The converter drops zero biases and merges equal weights, as training never would.
    randomise(model)
    calibrate(model, keras.tree.map_structure(example, inputs))
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: (
        {x.name: example(x) for x in model.inputs} for _ in range(_EXAMPLES)
    )
    # The second lets an operator stay in float, so that it can be reported.
    converter.target_spec.supported_ops = [
        tf.lite.OpsSet.TFLITE_BUILTINS_INT8,
        tf.lite.OpsSet.TFLITE_BUILTINS,
    ]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    try:
        with redirect_stdout(StringIO()):  # It would list every weight.
            return bytes(converter.convert())
    except Exception as error:
        # Its own message holds the whole graph, and its class is private.
        missing = set(re.findall(r"'tf\.(\w+)' op is neither a custom op", str(error)))
        if not missing:
            raise
        message = f"LiteRT has no operator for TensorFlow's {listing(sorted(missing))}"
        raise FindingsError(Finding(f"{message} on these tensors")) from None
