"""Masks that some releases of Keras lose."""

import keras
import pytest
from numpy.testing import assert_allclose

from tests.support import generated
from tests.templates.models import CHAIN_STYLES, build, reloaded, run
from tests.templates.test_masks import PADDED, SHORT

CASTS = """
    inputs: {tokens: {shape: [null], dtype: int32}}
    layers:
      - Embedding: {input_dim: 20, output_dim: 4, mask_zero: true}
      - Dense: {units: 4, dtype: mixed_float16}
      - GlobalAveragePooling1D
"""


@pytest.mark.parametrize("style", CHAIN_STYLES)
def test_a_mask_outlasts_a_change_of_dtype(style, tmp_path):
    with generated(CASTS, tmp_path, CHAIN_STYLES) as package:
        model = build(package, style)
        expected = run(model, SHORT)
        for each in (model, reloaded(model, tmp_path)):
            assert_allclose(run(each, PADDED), expected, rtol=2e-3)
        assert_allclose(model.predict(PADDED, verbose=0), expected, rtol=2e-3)
    assert "convert_input" not in vars(keras.config.dtype_policy())
