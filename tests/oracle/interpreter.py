"""Runs a spec's steps directly on eager Keras layers.

It follows docs/spec.md and shares no code with the compiler, so the two are unlikely
to share a mistake. It takes a valid spec as plain data, and checks nothing. It leaves
out imports, variants, applications, users' own code, and blocks inside wrappers other
than cells.
"""

import inspect
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import keras
import numpy as np
from keras import layers, ops

from tests.oracle.expressions import (
    evaluate,
    first_tensor,
    random_functions,
    rounds,
    value_of,
)
from tests.oracle.outline import (
    custom_layers,
    inputs_of,
    kind_of,
    setting,
    walk,
    with_names,
)
from tests.oracle.parallel_readers import copied_arguments
from tests.oracle.recurrence import run_cell, zero_states
from tests.oracle.tensors import (
    Tensor,
    apply_layer,
    apply_op,
    autocast,
    mask_of,
    penalties,
    sources_of,
    with_mask,
)

# Keras 3.16.0 has these drop their mask; other releases pass it on.
PASS_MASKS_ON = (layers.RNN, layers.Bidirectional, layers.TimeDistributed)


@dataclass(frozen=True)
class Scope:
    """The place where a step runs. Each call of a block has its own variables."""

    variables: dict
    training: bool
    trainable: bool = True
    dtype: str | None = None
    # What the enclosing blocks and loops add to a layer's name.
    prefix: str = ""
    suffix: str = ""
    # The outermost custom layer, under whose name all weights inside it go.
    owner: str | None = None
    # For `use`: the function that calls each earlier step again.
    callables: dict = field(default_factory=dict)
    # For `assign`: the custom layer's own weights, by label.
    weights: dict = field(default_factory=dict)
    # The values of `training` at which the step is reached, of those being tried.
    modes: frozenset = frozenset({False})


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
        self.functions = {
            name: self._function(function)
            for name, function in spec.get("functions", {}).items()
        }
        self.params = self._parameters(spec.get("params", {}), params)
        # Each layer, in the order of first calls, with the name in its weights' keys.
        self.layers = {}
        self._made = {}
        # For entry points: the function that calls each of the model's steps again.
        self._callables = {}
        # While it is built, a custom layer takes the branches of both modes.
        self._is_building, self._effects = True, []
        outputs = self.run(self.sample(batch=1, length=4)).outputs
        self._is_building = False
        # The layers whose results reach no output, and those that no loss needs either.
        self.idle = self.layers.keys() - sources_of([outputs, self._effects])
        self.needless = {
            layer
            for layer in self.idle - sources_of(self._losses)
            if not penalties(layer.weights)
        }

    def inputs(self, entry_point=None):
        """Return the shape and dtype of each input of the model or an entry point."""
        own = self.spec["entry_points"][entry_point] if entry_point else {}
        written = own.get("inputs", self.spec["inputs"])
        return {
            label: {"dtype": "float32"} | (x if isinstance(x, dict) else {"shape": x})
            for label, x in value_of(written, self.params).items()
        }

    def sample(self, batch, length, entry_point=None):
        """Return inputs by label. Each row but the first ends in zeros, as padding."""
        random, inputs = np.random.default_rng(length), {}
        for label, declared in self.inputs(entry_point).items():
            shape = [batch, *(size or length for size in declared["shape"])]
            is_float = declared["dtype"].startswith("float")
            x = random.normal(size=shape) if is_float else random.integers(1, 5, shape)
            x[1:, shape[1] // 2 + 1 :] = 0
            inputs[label] = x.astype(declared["dtype"])
        return inputs

    def run(self, inputs, training=False, entry_point=None):
        """Run the model or an entry point. For a cut, all of the model runs."""
        self._losses, declared = [], self.inputs(entry_point)
        tensors = {label: _input(declared[label], x) for label, x in inputs.items()}
        scope = Scope(self.params | tensors, training, callables=self._callables)
        body = self.spec["entry_points"][entry_point] if entry_point else {}
        if "layers" in body:
            body = body | {"layers": with_names(body["layers"], declared)}
            scope = replace(scope, prefix=f"{entry_point}.")
            scope = replace(scope, callables=dict(self._callables))
        else:
            body = self.spec | body
        outputs = self._body(body, list(declared), scope)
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

    def _function(self, function):
        declarations = function.get("params", {})

        def call(*args, **kwargs):
            given = dict(zip(declarations, args, strict=False)) | kwargs
            return evaluate(function["value"], self._parameters(declarations, given))

        return call

    def _parameters(self, declarations, given):
        """Return the variables with which a block, a function or the model starts."""
        return self.functions | self._fields(declarations, given)

    def _fields(self, declarations, given):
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
        if record and isinstance(types[record], str):
            return self._with_records(value, types[record])
        if record and isinstance(value, list):
            return [self._with_records(item, type_) for item in value]
        if record and isinstance(value, dict):
            return SimpleNamespace(**self._fields(types[record], value))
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
        variables, undecided = scope.variables, frozenset()
        for step in steps:
            kind = kind_of(step)
            written = step[kind]
            match kind:
                case "if":
                    undecided = self._branch(step, scope.modes, scope)
                case "elif":
                    undecided = self._branch(step, undecided, scope)
                case "assert":
                    if not evaluate(written, variables):
                        raise ValueError(step.get("message", written))
                case "assign":
                    for label, value in written.items():
                        self._assign(label, evaluate(value, variables), scope)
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
                    result = evaluate(written, variables)
                    _keep(_masked(result, step, written, variables), step, variables)
                case "use":
                    name = value_of(written, variables)
                    self._call(scope.callables[name], step, scope)
                case _:
                    function = self._callable(step, scope)
                    scope.callables[setting(step, "name")] = function
                    scope.callables[_name(step, scope)] = function
                    self._call(function, step, scope)

    def _branch(self, step, modes, scope):
        """Run the arms that `modes` take, and return the modes that go on to an `elif`."""
        condition = step[kind_of(step)]
        true = {
            mode
            for mode in modes
            if evaluate(condition, scope.variables | {"training": mode})
        }
        before = dict(scope.variables)
        for arm, reaching in ("then", true), ("else", modes - true):
            if reaching and arm in step:
                is_real = len(scope.modes) == 1 or scope.training in reaching
                variables = scope.variables if is_real else dict(before)
                inner = replace(scope, variables=variables, modes=frozenset(reaching))
                self._steps(step[arm], inner)
                if not is_real:
                    self._effects.append(variables["_"])
        return modes - true

    def _assign(self, label, value, scope):
        if self._is_building:
            self._effects.append(value)
        elif scope.trainable:
            scope.weights[label].assign(value.value)
            scope.variables[label] = replace(value, longer=value.value, mask=None)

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
        result = function(given, scope.training)
        first = str(step.get("from", "_"))
        _keep(_masked(result, step, first, scope.variables), step, scope.variables)

    def _callable(self, step, scope):
        """Return a layer or a block as a function of its inputs and the mode."""
        kind, name = kind_of(step), scope.prefix + _name(step, scope)
        trainable = value_of(setting(step, "trainable", True), scope.variables)
        arguments = value_of(step[kind], scope.variables)
        if isinstance(arguments, dict):
            arguments.pop("name", None)
            arguments.pop("trainable", None)
        elif step[kind] is None:
            arguments = {}
        scope = replace(scope, trainable=scope.trainable and trainable)
        if "dtype" in step:
            scope = replace(scope, dtype=value_of(step["dtype"], scope.variables))
        make = self._block if kind in self.blocks else self._layer
        if self.blocks.keys() & _cell_of(kind, arguments).keys():
            make = self._recurrent
        return make(kind, arguments, name, scope)

    def _layer(self, kind, arguments, name, scope):
        # A shared block may give a layer other arguments on its next call.
        key = name, kind, repr(arguments)
        layer = self._once(key, lambda: _construct(kind, arguments, scope.dtype))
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
            # Keras itself forgets the mask of a sequence that comes with a state.
            if "initial_state" in given and first.mask is not None:
                given.setdefault("mask", mask_of(first))
            result, losses = apply_layer(layer, first, **given)
            self._losses += losses
            if not scope.trainable:
                layer.trainable = False  # Only now do all its parts exist.
            return result

        return call

    def _block(self, kind, arguments, name, scope):
        required, optional = inputs_of(self.blocks[kind])
        labels = [*required, *optional]

        def call(given, training):
            is_several = len(labels) > 1 and isinstance(given, list)
            given = dict.fromkeys(optional) | _by_name(given, labels, is_several)
            training = given.pop("training", training)
            inner = self._enter(kind, arguments, name, scope, given, training)
            outputs = list(self._body(self.blocks[kind], required, inner).values())
            return outputs if len(outputs) > 1 else outputs[0]

        return call

    def _recurrent(self, kind, arguments, name, scope):
        """Return `RNN` around a block, or `Bidirectional` with whole sequences."""
        [(cell, given_to_cell)] = _cell_of(kind, arguments).items()
        block, scope = self.blocks[cell], replace(scope, owner=scope.owner or name)
        sizes = value_of(block["states"], self._arguments(cell, given_to_cell))
        [label], _ = inputs_of(block)

        def one_way(name, sequence, states, training, **options):
            def step(x, states):
                given = {label: x} | dict(zip(sizes, states, strict=True))
                inner = self._enter(cell, given_to_cell, name, scope, given, training)
                [output] = self._body(block, [label], inner).values()
                return output, [inner.variables[state] for state in sizes]

            states = states or zero_states(sequence, sizes.values())
            return run_cell(step, sequence, states, **options)

        def call(given, training):
            given = _by_name(given, ["sequences"], takes_several=False)
            sequence = autocast(given["sequences"], "float32")
            common = sequence, given.get("initial_state"), training
            if kind == "RNN":
                outputs, states = one_way(name, *common)
                if not arguments.get("return_sequences"):
                    outputs = outputs[:, -1]
                return [outputs, *states] if arguments.get("return_state") else outputs
            both = [
                one_way(f"{name}.{way}", *common, backwards=way, zeroes_padding=True)[0]
                for way in (False, True)
            ]
            return replace(apply_op(ops.concatenate, both, -1), mask=sequence.mask)

        return call

    def _arguments(self, kind, arguments):
        declarations = self.blocks[kind].get("params", {})
        if not isinstance(arguments, dict):
            arguments = {next(iter(declarations)): arguments}
        return self._parameters(declarations, arguments)

    def _enter(self, kind, arguments, name, scope, inputs, training):
        """Return the scope of one call of a block."""
        if scope.dtype:
            inputs = {label: autocast(x, scope.dtype) for label, x in inputs.items()}
        variables = self._arguments(kind, arguments) | inputs | {"training": training}
        owner = scope.owner or (name if kind in self.custom_layers else None)
        modes = frozenset({False, True} if self._is_building else {training})
        inner = Scope(variables, training, scope.trainable, scope.dtype, f"{name}_")
        inner = replace(inner, owner=owner, modes=modes)
        if owner:
            self._add_state(self.blocks[kind], name, inner)
        return inner

    def _add_state(self, block, name, scope):
        """Give a custom layer's steps its weights and its random numbers."""

        def make():
            holder = keras.Layer(dtype=scope.dtype)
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
            scope.weights[weight.name] = weight
            value = ops.cast(ops.copy(weight.value), holder.compute_dtype)
            scope.variables[weight.name] = Tensor(value, value, None, {holder})

    def _once(self, key, make):
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]


def _input(declared, x):
    shape = [None, *declared["shape"]]
    longer = np.pad(x, [(0, int(size is None)) for size in shape], "edge")
    return Tensor(ops.convert_to_tensor(x), ops.convert_to_tensor(longer))


def _name(step, scope):
    """Return the name of a step's layer within its block."""
    written = setting(step, "name")
    suffix = "" if written.startswith("=") else scope.suffix
    return value_of(written, scope.variables) + suffix


def _cell_of(kind, arguments):
    if kind == "Bidirectional":
        [(kind, arguments)] = arguments["layer"].items()
    return arguments["cell"] if kind == "RNN" else {}


def _masked(result, step, read, variables):
    """Give a result the step's `mask`. `read` is the text of what the step reads."""
    match step.get("mask"):
        case None:
            return result
        case "keep":
            source = first_tensor(read, variables)
            return with_mask(result, source.mask, source)
    source = evaluate(step["mask"], variables)
    return with_mask(result, source.value, source)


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


def _construct(kind, arguments, dtype=None):
    modules = layers, keras.regularizers, keras.initializers, keras.constraints
    class_ = next(getattr(m, kind) for m in modules if hasattr(m, kind))
    inherited = {"dtype": dtype} if dtype else {}
    if isinstance(arguments, dict):
        return class_(**inherited | _objects(arguments))
    return class_(arguments, **inherited)


def _objects(arguments):
    """Turn each argument that is a mapping with one key into that Keras object."""
    return {
        key: _construct(*value.copy().popitem()) if isinstance(value, dict) else value
        for key, value in arguments.items()
    }
