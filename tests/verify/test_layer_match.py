import keras
from keras import layers

from codegen import api


class Levels(keras.Model):
    """Two levels with a layer each, and a head of the same shape that they share."""

    def __init__(self, order):
        super().__init__()
        self.order = order
        self.own, self.head = [layers.Dense(3), layers.Dense(3)], layers.Dense(3)

    def call(self, x):
        levels = {i: self.head(self.own[i](x + i)) for i in self.order}
        return levels[0] - levels[1]


def test_a_shared_layer_is_paired_whichever_call_comes_first():
    examples = keras.random.normal((4, 3), seed=0)
    api.assert_equivalent(Levels([0, 1]), Levels([1, 0]), inputs=examples)
