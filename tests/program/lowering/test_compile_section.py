import numpy as np
import pytest

from tests.support import generated

SPEC = """
inputs: {x: [1]}
layers:
  - {op: x * 1, as: z}
  - {op: x * 10, as: a}
outputs: [z, a]
"""


@pytest.mark.parametrize("structure", ["dict", "list"])
@pytest.mark.parametrize(
    ("options", "loss"),
    [
        ("loss: mse, loss_weights: {a: 0.5}", 1 + 0.5 * 100),
        ("loss: {a: mse}, loss_weights: {z: 3, a: 0.5}", 0.5 * 100),
        ("loss: {a: mse}, loss_weights: 2", 2 * 100),
    ],
)
def test_a_loss_without_a_weight_counts_once(tmp_path, structure, options, loss):
    spec = f"{SPEC}structure: {structure}\ncompile: {{optimizer: sgd, {options}}}"
    x, y = np.ones((2, 1)), np.zeros((2, 1))
    targets = {"z": y, "a": y} if structure == "dict" else [y, y]
    with generated(spec, tmp_path) as package:
        for style in (package.functional, package.subclass):
            model = package.compile_model(style.build_model(), run_eagerly=True)
            assert (
                model.evaluate(x, targets, verbose=0, return_dict=True)["loss"] == loss
            )
