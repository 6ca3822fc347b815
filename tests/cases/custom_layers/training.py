"""How custom_layers is trained."""

from typing import Any

import keras

from ._support import params_of
from .params import CustomLayersParams


def compile_model(
    model: keras.Model,
    params: CustomLayersParams | dict[str, Any] | None = None,
    **options: Any,
) -> keras.Model:
    """Compile a model of any style and return it; `options` replace these arguments.

    `params` default to those that the model was built with.
    """
    params = CustomLayersParams.model_validate(
        params_of(model) if params is None else params
    )
    # Each style would name the losses of a list in its own way.
    model.output_names = ["sequence", "summary"]
    arguments = {
        "optimizer": keras.optimizers.Adam(
            learning_rate=keras.optimizers.schedules.CosineDecay(
                params.rate, decay_steps=100
            )
        ),
        "loss": ["mse", "mae"],
    }
    model.compile(**arguments | options)
    return model
