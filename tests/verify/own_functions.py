"""A user's functions, which nobody has registered with Keras."""

from keras import ops


def snake(x):
    return x + ops.sin(x) ** 2


def rotate(x):
    return ops.roll(x, 1, axis=-1)


def closeness(y_true, y_pred):
    return -ops.abs(y_true - y_pred)
