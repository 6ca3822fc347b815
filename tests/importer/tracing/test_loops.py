"""Loops read as their author wrote them, with no step that does nothing."""

import keras
from keras import layers, ops

from tests.importer.tracing.checks import checked
from tests.importer.tracing.models import around, called


def test_two_rounds_give_only_the_formulas_that_the_step_has():
    class Levels(layers.Layer):
        def call(self, x):
            start, end, total = 1, 2, x[:, :1]
            for level in range(2):
                total = ops.sum(x[:, start:end], 1, True) + total * (level + 5)
                start, end = end, end + 2 ** (level + 1)
            return total

    loop = checked(around(Levels(), 4))["blocks"]["Levels"]["layers"][-1]
    assert loop["for"] == "i, (value, value_2) in enumerate([(1, 2), (2, 4)])"
    assert "(i + 5)" in str(loop["do"])


def test_a_loop_runs_over_tensors():
    class Fused(layers.Layer):
        def __init__(self, widths):
            super().__init__()
            self.projections = [layers.Dense(width) for width in widths]

        def call(self, inputs):
            parts = []
            for i, x in enumerate(inputs):
                parts.append(self.projections[i](x) * ops.mean(x, 1, True) + i)
            return ops.concatenate(parts, axis=1)

    inputs = [keras.Input((size,)) for size in (2, 3, 4)]
    fused = [Fused([5, 5, 5])(inputs), Fused([6, 9, 7])(inputs[::-1])]
    loop, _ = checked(keras.Model(inputs, fused))["blocks"]["Fused"]["layers"]
    assert loop["for"] == "i, tensor in enumerate([input_1, input_2, input_3])"
    assert loop["do"][0]["Dense"] == "=widths[i]"


def test_a_loop_runs_over_tensors_beside_constants():
    class Heads(keras.Model):
        def __init__(self):
            super().__init__()
            self.heads = [layers.Dense(width) for width in (5, 7, 6)]

        def call(self, x):
            low, high = ops.sin(x), ops.cos(x)
            pairs = zip(self.heads, [x, high, low], strict=True)
            return ops.concatenate([head(y) for head, y in pairs], axis=1)

    loop = checked(called(Heads(), 3))["layers"][2]
    assert loop["for"] == "units, tensor in zip([5, 7, 6], [features, high, low])"


def test_only_the_start_of_a_loop_needs_a_second_label():
    class Crossed(keras.Model):
        def __init__(self):
            super().__init__()
            self.cross = [layers.Dense(3) for _ in range(3)]

        def call(self, features):
            first = ops.tanh(features)
            x = first
            for layer in self.cross:
                x = first * layer(x) + x
            return x

    *_, copy, loop = checked(called(Crossed(), 3))["layers"]
    assert copy == {"op": "x = _"}
    assert loop["do"][1:] == [{"op": "x = first * _ + x"}]


def test_a_round_that_is_split_off_is_no_loop():
    class Ensemble(keras.Model):
        def __init__(self):
            super().__init__()
            self.members = [layers.Dense(2) for _ in range(3)]

        def call(self, x):
            total = ops.zeros((ops.shape(x)[0], 2))
            for member in self.members:
                total += member(x)
            return total

    steps = checked(called(Ensemble(), 3))["layers"]
    assert steps[0] == {"Dense": 2, "name": "members_0"}
