"""Random classes, with branches, loops, lists and sharing, import with no TODO.

The import's own check is the judge: a spec that differs from its model has a TODO.
"""

import importlib.util
import random
import textwrap

import pytest

from codegen import api

CONDITIONS = [
    "self.flag",
    "not self.flag",
    "self.depth > 1",
    "self.rate > 0",
    "self.kind == 'a'",
]
HEAD = """\
import keras
from keras import layers, ops
"""
CLASS = """

class {name}(keras.{base}):
    def __init__(self, width, depth, flag, rate, kind):
        super().__init__()
        self.width, self.depth, self.flag, self.rate, self.kind = width, depth, flag, rate, kind
{made}

    def call(self, inputs, training=None):
        x = y = inputs
{steps}
        return x + y
"""


class Drawn:
    """The body of one class. Every tensor has the shape of the input."""

    def __init__(self, draw, classes):
        self.draw, self.classes, self.made, self.shared = draw, classes, [], []

    def layer(self, index="0"):
        draw = self.draw
        choices = [
            "layers.Dense(4)",
            "layers.LayerNormalization()",
            "layers.Dropout(rate)",
        ]
        choices += [
            "keras.Sequential([layers.Dense(2 * width, 'tanh'), layers.Dense(4)])"
        ]
        choices += [f"{name}({arguments(draw, index)})" for name in self.classes] * 2
        return draw.choice(choices)

    def attribute(self, value):
        name = f"self.{'abcdefghijklmnopqrstuvwxyz'[len(self.made) % 26] * (2 + len(self.made) // 26)}"
        self.made.append(f"{name} = {value}")
        return name

    def steps(self, level):
        return [
            line for _ in range(self.draw.randint(1, 3)) for line in self.step(level)
        ]

    def step(self, level):
        draw = self.draw
        target, one, other = (draw.choice("xy") for _ in range(3))
        kind = draw.choice(
            ["layer", "layer", "op", "weight", "again"]
            + ["if", "if", "for", "list"] * (level < 2)
        )
        if kind == "again" and self.shared:
            return [f"{target} = {draw.choice(self.shared)}({one})"]
        if kind in ("again", "layer"):
            self.shared.append(self.attribute(self.layer()))
            return [f"{target} = {self.shared[-1]}({one})"]
        if kind == "op":
            forms = [
                "{} + {}",
                "ops.tanh({}) * {}",
                "{} * self.rate - {}",
                "{} / self.width + inputs",
                "ops.reshape({}, ops.shape({}))",
            ]
            return [f"{target} = {draw.choice(forms).format(one, other)}"]
        if kind == "weight":
            return [
                f"{target} = {one} * {self.attribute('self.add_weight(shape=(4,))')}"
            ]
        if kind == "if":
            lines = [
                f"if {draw.choice([*CONDITIONS, 'training'])}:",
                *self.inner(level),
            ]
            return lines + (
                ["else:", *self.inner(level)] if draw.random() < 0.5 else []
            )
        items = self.attribute(f"[{self.layer('i')} for i in range(depth)]")
        if kind == "list":
            return [
                f"{target} = ops.mean(ops.stack([each({one}) for each in {items}]), axis=0)"
            ]
        return [
            f"for each in {items}:",
            f"    {target} = each({one})",
            *self.inner(level + 1),
        ]

    def inner(self, level):
        return [f"    {line}" for line in self.steps(level + 1)]


def arguments(draw, index):
    values = [
        ["2", "3", f"2 + {index}"],
        ["1", "2", "3"],
        ["True", "False", f"{index} > 0"],
        ["0.0", "0.25"],
        ["'a'", "'b'"],
    ]
    return ", ".join(map(draw.choice, values))


def random_code(seed):
    draw, code, classes = random.Random(seed), HEAD, []
    for name, base in (("Unit", "Layer"), ("Net", "Model")):
        body = Drawn(draw, list(classes))
        steps = body.steps(0) + body.steps(0)
        made, steps = (
            textwrap.indent("\n".join(x), " " * 8) for x in (body.made, steps)
        )
        code += CLASS.format(name=name, base=base, made=made, steps=steps)
        classes.append(name)
    return code + f"\n\nMODEL = Net({arguments(draw, '1')})\n"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "seed",
    [pytest.param(n, marks=pytest.mark.sweep if n > 2 else ()) for n in range(300)],
)
def test_random_classes(seed, tmp_path):
    (path := tmp_path / "drawn.py").write_text(code := random_code(seed))
    module_spec = importlib.util.spec_from_file_location(f"drawn_{seed}", path)
    module = importlib.util.module_from_spec(module_spec)
    module_spec.loader.exec_module(module)
    imported = api.import_model(module.MODEL, inputs={"inputs": [4]})
    assert imported.ok, f"{code}\n{imported.text}"
