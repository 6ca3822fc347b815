"""Added to the `_support.py` of packages with such an application, from the first comment on."""

import keras

# ---- Applications that read their own name


def renamed(model: keras.Model, name: str) -> keras.Model:
    """Name a model afterwards, since its function chooses layers or weights by `name`."""
    model.name = name
    return model
