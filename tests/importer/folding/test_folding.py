"""Folding shortens a spec, and changes neither the model nor its authors' names."""

import itertools
import json
import random

import pytest

from tests.importer.checks import imported_spec, spec_of, trace_of
from tests.importer.saved import functional, given, layer, write_json

DEFAULTS = {"use_bias": True, "activation": "linear", "strides": 1, "padding": "valid"}


class Builder:
    """Writes a config. With `is_named` off, layers get the names that Keras makes up."""

    def __init__(self, is_named):
        self.layers = [given("x", 4, 8), given("context", 4, 8)]
        self.is_named, self.numbers, self.chosen = is_named, itertools.count(1), set()

    def add(self, kind, name, *reads, **config):
        if self.is_named:
            self.chosen.add(name)
        else:
            name = f"{kind.lower()}_{next(self.numbers)}"
        self.layers.append(layer(kind, name, *reads, **config))
        return name

    def chain(self, x, name, units, activation):
        x = self.add("Dense", f"{name}_dense", x, units=units, activation=activation)
        return self.add("Dropout", f"{name}_drop", x, rate=units / 100)

    def residual(self, x, name, units, activation):
        y = self.chain(x, f"{name}_inner", units * 2, activation)
        y = self.add("Dense", f"{name}_out", y, units=units)
        x = self.add("Dense", f"{name}_skip", x, units=units, use_bias=units > 4)
        return self.add("Add", f"{name}_add", x, y)

    def growing(self, x, name, units, activation):
        y = self.add("Conv1D", f"conv_{name}", x, filters=units, kernel_size=[1])
        return self.add(
            "Concatenate", f"join_{name}", *((x, y) if activation else (y, x))
        )

    def attending(self, x, name, units, activation):
        x = self.add("Concatenate", f"{name}_join", x, "context")
        return self.add("Dense", f"{name}_mix", x, units=units, trainable=units != 6)

    def gated(self, x, name, units, activation):
        gate = self.add("Activation", f"{name}_gate", x, activation="tanh")
        product = layer(
            "TFOpLambda", f"tf.op_{next(self.numbers)}", function="multiply"
        )
        self.layers.append(
            product | {"inbound_nodes": [[x, 0, 0, {"y": [gate, 0, 0]}]]}
        )
        return product["name"]

    def recurrent(self, x, name, units, activation):
        config = {"units": units, "return_sequences": True}
        x = self.add("GRU", f"{name}_low", x, return_state=True, **config)
        return self.add("GRU", f"{name}_high", x, [x, 0, 1], **config)

    def single(self, x, name, units, activation):
        return self.add("Dense", name, x, units=units)


def random_model(seed):
    draw = random.Random(seed)
    builder, x, taps = Builder(is_named=seed % 2), "x", []
    kinds = [
        "chain",
        "residual",
        "growing",
        "attending",
        "gated",
        "recurrent",
        "single",
    ]
    pattern = draw.choices(kinds, k=draw.randint(1, 3))
    for stage in range(draw.randint(2, 4)):
        for part, kind in enumerate(pattern):
            units, activation = draw.choice([4, 6, 8]), draw.choice(
                ["relu", "relu", None]
            )
            for number in range(draw.randint(1, 4)):
                units += 2 * (draw.random() < 0.2)
                name = f"stage{stage}{'abc'[part]}_unit{number + 1}"
                x = getattr(builder, kind)(x, name, units, activation)
                taps += [x] * (draw.random() < 0.06)
    last = builder.add("Concatenate", "last", x, "context", *taps[1:])
    return functional(*builder.layers, outputs=[*taps[:1], last]), builder.chosen


def meaning(spec, chosen):
    """Return each output as a number that stands for all that leads to it."""
    trace, numbers = trace_of(spec), {}
    for node in trace.nodes:
        read = tuple(numbers[flow.node] for flow in node.inputs)
        if node.role == "op" and node.name.isidentifier():
            (numbers[node],) = read
            continue
        stated = sorted(x for x in node.arguments.items() if x not in DEFAULTS.items())
        name = node.name if node.name in chosen or node.role == "input" else None
        numbers[node] = hash((node.type, name, json.dumps(stated), node.cost, read))
    assert chosen <= {node.name for node in trace.nodes}
    return [numbers[flow.node] for flows in trace.outputs.values() for flow in flows]


@pytest.mark.parametrize("seed", range(80))
def test_folding_never_changes_the_model(tmp_path, seed):
    model, chosen = random_model(seed)
    path = write_json(tmp_path, model)
    folded, flat = (imported_spec(tmp_path, path, flat=flag) for flag in (False, True))
    assert meaning(folded, chosen) == meaning(flat, chosen)
    assert "blocks:" not in flat.read_text()
    assert "do:" not in flat.read_text()


def test_a_block_in_a_loop_keeps_the_names(tmp_path):
    builder, x = Builder(is_named=True), "x"
    del builder.layers[1]
    for number, units in enumerate([8, 16, 32], 1):
        x = builder.residual(x, f"block{number}", units, "relu")
    spec = spec_of(tmp_path, functional(*builder.layers))
    call = {"ProjectedResidual": {"units": "=units", "rate": "=rate"}}
    assert spec["layers"] == [
        {
            "for": "i, (units, rate) in enumerate([(8, 0.16), (16, 0.32), (32, 0.64)])",
            "do": [call | {"name": '=f"block{i + 1}"'}],
        }
    ]
    assert spec["blocks"]["ProjectedResidual"]["layers"] == [
        {"Dense": "=units", "name": "skip", "as": "skip"},
        {
            "Dense": {"units": "=units * 2", "activation": "relu"},
            "name": "inner_dense",
            "from": "inputs",
        },
        {"Dropout": "=rate", "name": "inner_drop"},
        {"Dense": "=units", "name": "out"},
        {"Add": None, "name": "add", "from": ["skip", "_"]},
    ]


def test_a_long_chain_is_one_loop(tmp_path):
    builder, x = Builder(is_named=False), "x"
    del builder.layers[1]
    for _ in range(600):
        x = builder.chain(x, "", 10, None)
    spec = spec_of(tmp_path, functional(*builder.layers))
    assert spec["layers"] == [{"repeat": 600, "do": [{"Dense": 10}, {"Dropout": 0.1}]}]


def test_any_name_stays_text(tmp_path):
    names = [f"={{x}}\"é' {n}" for n in (1, 2, 3)] + ["=1", "ops", "a/b"]
    reads = ["x", *names]
    layers = [layer("Dense", n, r, units=2) for n, r in zip(names, reads, strict=False)]
    spec_of(tmp_path, functional(given("x", 2), *layers, outputs=names[-2:]))
    found = [node.name for node in trace_of(tmp_path / "net.yaml").nodes]
    assert found == ["x", *names[:-1], "a_b"]
