"""Runs a spec's steps directly on eager Keras layers.

It follows docs/spec.md and shares no code with the compiler, so the two are unlikely
to share a mistake. It takes a valid spec as plain data, and checks nothing. It leaves
out imports, variants, applications, users' own layers and blocks inside wrappers.
"""

import inspect
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import keras
import numpy as np
from keras import layers, ops

from tests.oracle.expressions import evaluate, random_functions, rounds, value_of
from tests.oracle.outline import custom_layers, kind_of, setting, walk, with_names
from tests.oracle.parallel_readers import copied_arguments
from tests.oracle.tensors import Tensor, apply_layer, penalties, sources_of

# Keras 3.16.0 has these drop their mask; other releases pass it on.
PASS_MASKS_ON = (layers.RNN, layers.Bidirectional, layers.TimeDistributed)


@dataclass(frozen=True)
class Scope:
    """The place where a step runs. Each call of a block has its own variables."""

    variables: dict
    training: bool
    trainable: bool = True
    # What the enclosing blocks and loops add to a layer's name.
    prefix: str = ""
    suffix: str = ""
    # The outermost custom layer, under whose name all weights inside it go.
    owner: str | None = None
    # For `use`: the function that calls each earlier step again.
    callables: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    outputs: dict  # A `Tensor` by label.
    losses: list


class Interpreter:
    """A spec at one set of parameters. Raises if the model cannot be built."""

    def __init__(self, spec, params):
        self.spec = spec | {"layers": with_names(spec["layers"], spec["inputs"])}
        self.blocks = {
            name: block | {"layers": with_names(block["layers"])}
            for name, block in spec.get("blocks", {}).items()
        }
        self.custom_layers = custom_layers(self.blocks)
        self.copied = copied_arguments(self.spec, self.blocks)
        self.params = self._parameters(spec.get("params", {}), params)
        self.inputs = {
            label: {"dtype": "float32"} | (x if isinstance(x, dict) else {"shape": x})
            for label, x in value_of(spec["inputs"], self.params).items()
        }
        # Each layer, in the order of first calls, with the name in its weights' keys.
        self.layers = {}
        self._made = {}
        outputs = self.run(self.sample(batch=1, length=4)).outputs
        # The layers whose results reach no output, and those that no loss needs either.
        self.idle = self.layers.keys() - sources_of(outputs)
        self.needless = {
            layer
            for layer in self.idle - sources_of(self._losses)
            if not penalties(layer.weights)
        }

    def sample(self, batch, length):
        """Return inputs by label. Each row but the first ends in zeros, as padding."""
        random, inputs = np.random.default_rng(length), {}
        for label, declared in self.inputs.items():
            shape = [batch, *(size or length for size in declared["shape"])]
            is_float = declared["dtype"].startswith("float")
            x = random.normal(size=shape) if is_float else random.integers(1, 5, shape)
            x[1:, shape[1] // 2 + 1 :] = 0
            inputs[label] = x.astype(declared["dtype"])
        return inputs

    def run(self, inputs, training=False):
        self._losses = []
        tensors = {label: self._input(label, x) for label, x in inputs.items()}
        scope = Scope(self.params | tensors, training)
        outputs = self._body(self.spec, list(self.inputs), scope)
        losses = [loss.value for loss in self._losses]
        return Result(outputs, losses + penalties(self.named_weights().values()))

    def named_weights(self, without=()):
        weights, seen = {}, Counter()
        for layer, name in self.layers.items():
            for weight in layer.weights if layer not in without else ():
                key = f"{name}/{weight.name}"
                weights[f"{key}_{seen[key]}" if seen[key] else key] = weight
                seen[key] += 1
        return weights

    @property
    def variables(self):
        """The weights, and the states of the random number generators."""
        return [variable for x in self._made.values() for variable in x.variables]

    def _input(self, label, x):
        shape = [None, *self.inputs[label]["shape"]]
        longer = np.pad(x, [(0, int(size is None)) for size in shape], "edge")
        return Tensor(ops.convert_to_tensor(x), ops.convert_to_tensor(longer))

    def _parameters(self, declarations, given):
        values = {}
        for name, declared in declarations.items():
            if not isinstance(declared, dict):
                declared = {"default": declared}
            value = given.get(name, value_of(declared.get("default"), {}))
            values[name] = self._with_records(value, declared.get("type", ""))
        return values

    def _with_records(self, value, type_):
        types = self.spec.get("types", {})
        record = next((t for t in re.findall(r"\w+", type_) if t in types), None)
        if record and isinstance(value, list):
            return [self._with_records(item, type_) for item in value]
        if record and isinstance(value, dict):
            return SimpleNamespace(**self._parameters(types[record], value))
        return value

    def _body(self, block, inputs, scope):
        """Run the steps of a block or of the model, and return its outputs by label."""
        variables = scope.variables
        for step, _ in walk(block["layers"]):
            if "append" in step:
                variables[step["append"]] = []
        if len(inputs) == 1:
            variables["_"] = variables[inputs[0]]
        self._steps(block["layers"], scope)
        return {label: variables[label] for label in block.get("outputs", ["_"])}

    def _steps(self, steps, scope):
        variables, is_decided = scope.variables, False
        for step in steps:
            kind = kind_of(step)
            written = step[kind]
            match kind:
                case "elif" if is_decided:
                    pass
                case "if" | "elif":
                    is_decided = bool(evaluate(written, variables))
                    self._steps(step.get("then" if is_decided else "else", []), scope)
                case "for":
                    self._loop(step["do"], rounds(written, variables), scope)
                case "repeat":
                    self._loop(step["do"], [{}] * value_of(written, variables), scope)
                case "let":
                    for name, value in written.items():
                        variables[name] = value_of(value, variables)
                case "loss":
                    self._losses.append(evaluate(written, variables))
                case "op":
                    _keep(evaluate(written, variables), step, variables)
                case "use":
                    self._call(scope.callables[written], step, scope)
                case _:
                    function = self._callable(step, scope)
                    scope.callables[setting(step, "name")] = function
                    self._call(function, step, scope)

    def _loop(self, steps, assignments, scope):
        for number, assigned in enumerate(assignments):
            scope.variables.update(assigned)
            self._steps(steps, replace(scope, suffix=f"{scope.suffix}_{number}"))

    def _call(self, function, step, scope):
        def argument(written):
            value = evaluate(written, scope.variables)
            is_copied = (id(step), written) in self.copied
            return replace(value, identity=object()) if is_copied else value

        given = keras.tree.map_structure(argument, step.get("from", "_"))
        _keep(function(given, scope.training), step, scope.variables)

    def _callable(self, step, scope):
        """Return a layer or a block as a function of its inputs and the mode."""
        kind, written = kind_of(step), setting(step, "name")
        suffix = "" if written.startswith("=") else scope.suffix
        name = scope.prefix + value_of(written, scope.variables) + suffix
        trainable = value_of(setting(step, "trainable", True), scope.variables)
        arguments = value_of(step[kind], scope.variables)
        if isinstance(arguments, dict):
            arguments.pop("name", None)
            arguments.pop("trainable", None)
        elif step[kind] is None:
            arguments = {}
        scope = replace(scope, trainable=scope.trainable and trainable)
        make = self._block if kind in self.blocks else self._layer
        return make(kind, arguments, name, scope)

    def _layer(self, kind, arguments, name, scope):
        # A shared block may give a layer other arguments on its next call.
        key = name, kind, repr(arguments)
        layer = self._once(key, lambda: _construct(kind, arguments))
        self.layers[layer] = scope.owner or name
        if isinstance(layer, PASS_MASKS_ON):
            layer.supports_masking = True
        signature = inspect.signature(layer.call).parameters
        required = [p for p in signature.values() if p.default is p.empty]

        def call(given, training):
            given = _by_name(given, list(signature), takes_several=len(required) > 1)
            if "training" in signature:
                given.setdefault("training", training)
            first = given.pop(next(iter(signature)))
            result, losses = apply_layer(layer, first, **given)
            self._losses += losses
            if not scope.trainable:
                layer.trainable = False  # Only now do all its parts exist.
            return result

        return call

    def _block(self, kind, arguments, name, scope):
        block = self.blocks[kind]
        declarations, inputs = block.get("params", {}), block.get("inputs", ["inputs"])
        if not isinstance(arguments, dict):
            arguments = {next(iter(declarations)): arguments}
        owner = scope.owner or (name if kind in self.custom_layers else None)

        def call(given, training):
            given = _by_name(given, inputs, takes_several=len(inputs) > 1)
            training = given.pop("training", training)
            variables = self._parameters(declarations, arguments) | given
            inner = Scope(variables, training, scope.trainable, f"{name}_", "", owner)
            if owner:
                self._add_state(block, name, inner)
            outputs = list(self._body(block, inputs, inner).values())
            return outputs if len(outputs) > 1 else outputs[0]

        return call

    def _add_state(self, block, name, scope):
        """Give a custom layer's steps its weights and its random numbers."""

        def make():
            holder = keras.Layer()
            holder.seeds = keras.random.SeedGenerator()
            for label, arguments in block.get("weights", {}).items():
                arguments = _objects(value_of(arguments, scope.variables))
                holder.add_weight(name=label, **arguments)
            if not scope.trainable:
                holder.trainable = False
            return holder

        holder = self._once(name, make)
        scope.variables["random"] = random_functions(holder.seeds)
        for weight in holder.weights:
            self.layers[holder] = scope.owner
            value = ops.copy(weight.value)
            scope.variables[weight.name] = Tensor(value, value, None, {holder})

    def _once(self, key, make):
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]


def _by_name(given, names, takes_several):
    """Return what `from` gave as a mapping of arguments."""
    if isinstance(given, dict):
        return dict(given)
    return dict(zip(names, given if takes_several else [given], strict=False))


def _keep(result, step, variables):
    variables["_"] = result
    match step.get("as"):
        case str(label):
            variables[label] = result
        case list(labels):
            variables.update(zip(labels, result, strict=True))
    if label := step.get("append"):
        variables[label] = [*variables[label], result]


def _construct(kind, arguments):
    modules = layers, keras.regularizers, keras.initializers, keras.constraints
    class_ = next(getattr(m, kind) for m in modules if hasattr(m, kind))
    if isinstance(arguments, dict):
        return class_(**_objects(arguments))
    return class_(arguments)


def _objects(arguments):
    """Turn each argument that is a mapping with one key into that Keras object."""
    return {
        key: _construct(*value.copy().popitem()) if isinstance(value, dict) else value
        for key, value in arguments.items()
    }
