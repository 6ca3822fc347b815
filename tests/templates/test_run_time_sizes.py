"""A size from `ops.shape` may stand under a label, also where `build` traces the steps."""

import numpy as np
import pytest

from tests.templates.models import run


@pytest.mark.parametrize(
    "steps",
    [
        "{op: 'ops.shape(_)[1]', as: n}",
        "{op: ops.shape(_), as: [b, n, d]}",
        "{op: 'ops.shape(_)[1] + 1'}, {op: _ - 1, as: n}",
    ],
)
def test_a_later_layer_may_read_the_shape_of_what_a_size_makes(package_of, steps):
    package = package_of(f"""
        inputs: {{x: [null, 2]}}
        blocks:
          Ramp:
            layers:
              - op: inputs * 2
              - {{repeat: 1, do: [{steps}, {{op: 'ops.arange(n, dtype="float32")', as: ramp}}]}}
              - op: inputs * ramp[:, None]
              - Dense: {{units: "=_.shape[-1]", kernel_initializer: identity}}
        layers: [Ramp]
    """)
    model = package.functional.build_model()
    assert run(model, np.ones((1, 3, 2), "float32")).tolist() == [
        [[0, 0], [1, 1], [2, 2]]
    ]
