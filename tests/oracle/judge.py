"""Holds every style of a generated package to the interpreter."""

import json
import re
import tempfile
import warnings
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from keras import ops
from keras.src.backend.common.masking import get_keras_mask

from codegen.findings import FindingsError
from tests.oracle.interpreter import Interpreter
from tests.support import generated

# Two sizes, so that a length which is wrongly fixed at build time shows.
RUNS = {
    "inference": {"batch": 3, "length": 6},
    "training": {"batch": 2, "length": 3},
}


class Fault(AssertionError):
    """The compiler, or the code that it wrote, does not do what the spec says."""

    def __init__(self, kind, details):
        super().__init__(kind, details)
        self.kind, self.details = kind, details

    def __str__(self):
        return f"{self.kind}: {self.details}"


def judge(case):
    """Raise a `Fault` unless the case's package does what the interpreter does."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "net.json")
        path.write_text(json.dumps(case.spec), encoding="utf-8")
        try:
            package = stack.enter_context(generated(path, path.parent))
        except FindingsError as error:
            if case.may_be_refused:
                return
            raise Fault("refused", str(error)) from error
        for params in case.parameter_sets:
            with _located(f"at {params}"):
                judge_package(package, case.spec, params)


def judge_package(package, spec, params):
    styles = spec.get("styles", ["functional", "subclass"])
    builders = {style: getattr(package, style).build_model for style in styles}
    models = _build(builders, params)
    errors = {s: error for s, error in models.items() if isinstance(error, Exception)}
    interpreter = _attempt(Interpreter, spec, params)
    if isinstance(interpreter, Exception):
        with _located(f"where the interpreter raises {interpreter!r}"):
            return _require_one_value_error(builders, params, models)
    # Parameters that leave a layer unread may be refused; the defaults must build.
    if errors and params and interpreter.idle:
        return _require_one_value_error(builders, params, models)
    if errors:
        raise Fault("cannot be built", _outcomes(models))

    weights = _expected_weights(package, models[styles[0]], interpreter)
    start = _random_values(weights)
    for name in spec.get("entry_points", {}):
        with _located(f"in the entry point {name}"):
            _judge_entry_point(package, models, interpreter, name, weights, start)
    for mode, sizes in RUNS.items():
        inputs, training = interpreter.sample(**sizes), mode == "training"
        _reset(weights, start, interpreter.variables)
        expected = interpreter.run(inputs, training)
        for style, model in models.items():
            with _located(f"in the {style} style, in {mode}"):
                theirs = package.named_weights(model)
                _require_equal("weights", _describe(theirs), _describe(weights))
                _reset(theirs, start, model.variables)
                _compare_outputs(_call(model, spec, inputs, training), expected)
                _compare_losses(model.losses, expected)
                _compare_state(theirs, weights)
    return None


def _judge_entry_point(package, models, interpreter, name, weights, start):
    """Hold `NAME_model` of each style, and the subclass's method, to the interpreter."""
    spec = interpreter.spec
    written = spec["entry_points"][name]
    structure = {"structure": spec.get("structure")} | written
    callables = {}
    for style, model in models.items():
        entry = _attempt(getattr(package, f"{name}_model"), model)
        if isinstance(entry, Exception):
            raise Fault("cannot be built", _outcomes({style: entry})) from entry
        new = {id(w) for w in entry.weights} - {id(w) for w in model.weights}
        _require_equal("weights of its own", new, set())
        callables[f"the {style} style"] = entry, model, entry.variables
    # The seeds of an entry point's own layers cannot be reached through its method.
    has_own_seeds = any("Dropout" in step for step in written.get("layers", []))
    if (subclass := models.get("subclass")) and not has_own_seeds:
        callables["the method"] = getattr(subclass, name), subclass, subclass.variables
    for mode, sizes in RUNS.items():
        inputs = interpreter.sample(**sizes, entry_point=name)
        interpreter.run(inputs, entry_point=name)  # It makes the layers of its own.
        _reset(weights, start, interpreter.variables)
        expected = interpreter.run(inputs, mode == "training", name)
        for place, (function, model, variables) in callables.items():
            with _located(f"in {place}, in {mode}"):
                theirs = package.named_weights(model)
                _require_equal("weights", _describe(theirs), _describe(weights))
                _reset(theirs, start, variables)
                outputs = _call(function, structure, inputs, mode == "training")
                _compare_outputs(outputs, expected)
                if "layers" in written:
                    _compare_state(theirs, weights)


def _expected_weights(package, model, interpreter):
    """A model drops the layers that nothing needs, or else keeps them all."""
    weights = interpreter.named_weights()
    if package.named_weights(model).keys() == weights.keys():
        return weights
    return interpreter.named_weights(without=interpreter.needless)


def _describe(weights):
    return {(key, tuple(w.shape), w.dtype, w.trainable) for key, w in weights.items()}


def _random_values(weights):
    """Fresh biases are 0 and fresh scales are 1, which would hide mistakes."""
    random = np.random.default_rng(0)
    return {
        key: random.uniform(-0.8, 0.8, weight.shape) + ("variance" in key)
        for key, weight in weights.items()
    }


def _reset(weights, values, variables):
    for key, weight in weights.items():
        weight.assign(values[key].astype(weight.dtype))
    # With one seed everywhere, random layers agree without being matched by name.
    for variable in variables:
        if variable.name == "seed_generator_state":
            variable.assign(np.array([7, 0], variable.dtype))


def _call(model, spec, inputs, training):
    """Call a model, and return its outputs by label."""
    tensors = {label: ops.convert_to_tensor(x) for label, x in inputs.items()}
    if len(tensors) == 1:
        [tensors] = tensors.values()
    elif spec.get("structure") == "list":
        tensors = list(tensors.values())
    try:
        outputs = model(tensors, training=training)
    except Exception as error:
        raise Fault("cannot be called", f"it raises {error!r}") from error
    labels = spec.get("outputs", ["_"])
    if len(labels) == 1:
        outputs = {labels[0]: outputs}
    elif spec.get("structure") == "list":
        outputs = dict(zip(labels, outputs, strict=True))
    return outputs


def _compare_outputs(outputs, expected):
    _require_equal("output labels", set(outputs), set(expected.outputs))
    for label, tensor in expected.outputs.items():
        _require_close("outputs", outputs[label], tensor.value)
        _require_close("masks", get_keras_mask(outputs[label]), tensor.mask)


def _compare_state(theirs, weights):
    for key, weight in weights.items():
        _require_close("state", theirs[key], weight)


def _compare_losses(losses, expected):
    # Their order means nothing.
    got, right = (sorted(map(float, each)) for each in (losses, expected.losses))
    _require_close("losses", np.array(got), np.array(right))


def _require_equal(kind, got, right):
    if got != right:
        raise Fault(kind, f"got {sorted(got - right)}, not {sorted(right - got)}")


def _require_close(kind, got, right):
    got, right = (x if x is None else ops.convert_to_numpy(x) for x in (got, right))
    if got is None or right is None:
        is_close = got is right
    else:
        is_alike = (got.shape, got.dtype) == (right.shape, right.dtype)
        is_close = is_alike and np.allclose(got, right, 1e-4, 1e-5, equal_nan=True)
    if not is_close:
        raise Fault(kind, f"got\n{got!r}\nnot\n{right!r}")


def _require_one_value_error(builders, params, models):
    """With two causes the styles may name either, but must agree on each alone."""
    if not all(isinstance(x, ValueError) for x in models.values()):
        raise Fault("not one ValueError", _outcomes(models))
    if len(set(map(_text, models.values()))) == 1:
        return
    for style, error in models.items():
        alone = _build(builders, _cause(error, builders[style], params))
        if set(map(_text, alone.values())) != {_text(error)}:
            raise Fault("not one ValueError", _outcomes(alone))


def _cause(error, builder, params):
    """Return the parameters without those that the error does not need."""
    for name in list(params):
        fewer = {key: value for key, value in params.items() if key != name}
        if _text(_attempt(builder, fewer)) == _text(error):
            params = fewer
    return params


def _text(outcome):
    """Keras numbers each new tensor, and some of its messages name one."""
    return re.sub(r"keras_tensor_\d+", "keras_tensor", repr(outcome))


def _build(builders, params):
    return {style: _attempt(builder, params) for style, builder in builders.items()}


def _outcomes(models):
    return "; ".join(
        f"{style} raises {x!r}" if isinstance(x, Exception) else f"{style} builds"
        for style, x in models.items()
    )


def _attempt(function, *args, **kwargs):
    """Return the function's result, or the exception that it raises."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        return error


@contextmanager
def _located(place):
    try:
        yield
    except Fault as fault:
        raise Fault(fault.kind, f"{place}, {fault.details}") from fault.__cause__
