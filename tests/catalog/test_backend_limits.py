import keras
import numpy as np
import pytest

from codegen.catalog import lookup
from codegen.catalog.backend_limits import tensorflow_limits
from codegen.program.compiler import compile_spec
from tests.catalog import oracle

CONVOLUTIONS = [
    each.name
    for each in lookup.signatures("layer")
    if "dilation_rate" in each.arguments and "LSTM" not in each.name
]


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="TensorFlow's own")
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_the_limits_are_those_of_tensorflow(name):
    rank = int(next(filter(str.isdigit, name)))
    for key in ("strides", "dilation_rate"):
        for sizes in (2, (2, 1, 1)[:rank]):
            arguments = {"kernel_size": 2, key: sizes}
            arguments |= {} if "Depthwise" in name else {"filters": 2}
            layer = getattr(keras.layers, name)(**arguments)
            result = oracle.keras_says(layer, np.ones((1, *[6] * rank, 2), "float32"))
            limits = [argument for argument, _ in tensorflow_limits(name, arguments)]
            assert limits == ([key] if result is oracle.REFUSED else [])


def test_a_limit_is_a_warning_at_its_argument(tmp_path):
    path = tmp_path / "net.yaml"
    path.write_text(
        "inputs: {x: [4, 8, 2]}\nlayers:\n"
        "- DepthwiseConv2D:\n    kernel_size: 1\n    strides: [1, 2]\n",
        encoding="utf-8",
    )
    [finding] = compile_spec(path).findings
    assert (finding.severity, finding.place.line) == ("warning", 5)
    assert "unequal `strides`" in finding.message
