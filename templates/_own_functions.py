"""Added to the `_support.py` of packages that pass on a user's function, from the first comment on."""

from collections.abc import Callable
from typing import Any

import keras
from keras.src.saving.object_registration import GLOBAL_CUSTOM_NAMES

# ---- Your own functions


def register_functions(*functions: Callable[..., Any]) -> None:
    """Let Keras find these functions when it loads a model, unless it already can."""
    for function in functions:
        if function not in GLOBAL_CUSTOM_NAMES and hasattr(function, "__name__"):
            keras.saving.register_keras_serializable(function.__module__)(function)
