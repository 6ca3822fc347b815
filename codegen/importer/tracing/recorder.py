"""Runs a model on real tensors, and records the steps of each layer that has its own code.

Keras still does all that it does around a call: building, casting, passing on masks and
`training`. Only inside `call` are the tensors proxies.
"""

import inspect
import warnings
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple, NoReturn

import keras
import numpy as np
from keras.src.backend import Variable
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask
from keras.src.layers.input_spec import assert_input_compatibility
from keras.src.random.seed_generator import make_default_seed

from codegen.catalog import lookup
from codegen.catalog.signature import Signature
from codegen.importer.tracing import call_sites, hooks, random_sources
from codegen.importer.tracing.constants import constant_source
from codegen.importer.tracing.expressions import Template
from codegen.importer.tracing.frames import Running
from codegen.importer.tracing.layer_calls import LayerCalls
from codegen.importer.tracing.layer_kinds import extended_class
from codegen.importer.tracing.proxies import (
    OPERATORS,
    READS_VALUES,
    Proxy,
    Shape,
    Tensor,
    fixed,
    leaves,
    mapped,
    real,
)
from codegen.importer.tracing.size_lists import sizes_made, with_plain_sizes
from codegen.importer.tracing.trace import (
    Frame,
    Node,
    UntraceableError,
    Value,
    WeightRead,
)

# The shapes and constants that a run read, in order, by the call and the place in its code.
Observations = dict[Any, list[Any]]

# Ops that answer a question about a tensor's type, and compute nothing.
_QUESTIONS = ("dtype", "is_tensor", "ndim")
_NEUTRAL = {"__add__": 0, "__mul__": 1, "__sub__": 0, "__truediv__": 1}
_CONVERSIONS = ("array", "cast", "convert_to_tensor")


class Plan(NamedTuple):
    """What all runs of one import have in common."""

    # The ids of Keras' own layers that are to be followed too, and of models that are not.
    opened: Container[int]
    applications: Container[int]
    # The random generators that a `call` must not draw from.
    generators: list[Any]


class Recorder:
    """Records one run. `survey` is a run on other sizes, and shows which sizes vary."""

    def __init__(self, survey: Observations | None, plan: Plan) -> None:
        self.survey = survey
        self.opened, self.applications, self.generators = plan
        self.observations: Observations = defaultdict(list)
        self.notes: list[str] = []
        # Whether the user's code tests a tensor's dtype, and so may branch on it.
        self.compares_dtypes = False
        self._running: Running | None = None
        self._events = 0
        self._layers = LayerCalls(self)

    def run(self, model: Any, args: Any, kwargs: Any, mode: bool) -> Frame:
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings(action="ignore"))
            stack.enter_context(hooks.without_side_effects())
            for hook in self._hooks(model):
                stack.enter_context(hook)
            return self._layers.frames.run_model(model, args, kwargs, mode)

    def _hooks(self, model: Any) -> Iterator[Any]:
        def method(owner: type, name: str, handler: hooks.Handler) -> Any:
            return hooks.diverted_method(owner, name, self._if_recording(handler))

        for function, signature in hooks.spec_functions().items():
            handler = self._if_recording(partial(self._op, signature))
            yield hooks.diverted_function(function, handler)
        for function in {
            x for x in vars(keras.activations).values() if _is_activation(x)
        }:
            yield hooks.diverted_function(
                function, self._if_recording(partial(self._activation, function))
            )
        bases = {extended_class(layer) for layer in model._flatten_layers()} - {None}
        for kind in {
            next(k for k in base.__mro__ if "call" in vars(k)) for base in bases
        }:
            yield method(kind, "call", self._layers.base_call)
        # A layer that `call` makes would draw its seed from Python's generator.
        yield hooks.diverted_function(make_default_seed, lambda _: 1)
        unrecorded = self._if_recording(self.compute)
        yield hooks.diverted_function(assert_input_compatibility, unrecorded)
        for module, name in random_sources.functions():
            yield hooks.diverted_attribute(
                module, name, self._if_recording(random_sources.refuse)
            )
        yield method(keras.Layer, "__call__", self._layers.call)
        yield method(keras.Operation, "__call__", self._layers.operation)
        yield method(keras.Layer, "add_loss", self._add_loss)
        yield method(keras.Metric, "__call__", self._update_metric)
        for kind in _subclasses(keras.Metric):
            if "update_state" in vars(kind):
                yield method(kind, "update_state", self._update_metric)
        yield method(Variable, "value", lambda _, weight: self.tensor(weight))
        yield method(Variable, "assign", self._assign)
        for name in OPERATORS:
            if hasattr(Variable, name):
                yield method(Variable, name, partial(self._weight_operator, name))

    def _if_recording(self, handler: hooks.Handler) -> hooks.Handler:
        def handle(original: Any, /, *args: Any, **kwargs: Any) -> Any:
            if self._running is None:
                return original(*args, **kwargs)
            return handler(original, *args, **kwargs)

        return handle

    # ---- The call that is running

    @property
    def is_recording(self) -> bool:
        return self._running is not None

    @property
    def running(self) -> Running:
        if self._running is None:
            raise UntraceableError("hands a tensor to code that cannot be followed")
        return self._running

    @contextmanager
    def inside(self, running: Running | None) -> Iterator[None]:
        """Record into `running`, or nothing."""
        outer, self._running = self._running, running
        try:
            yield
        finally:
            self._running = outer

    def compute(
        self, function: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """Call a function on the real values, unrecorded."""
        with self.inside(None):
            return function(*real(args), **real(kwargs))

    def observe(self, seen: Any) -> Any:
        """Note something that the running call read. Return what the survey read there."""
        running = self.running
        frames = call_sites.callers(running.caller)
        site = (
            running.frame.path,
            type(seen),
            tuple((f.f_code, f.f_lasti) for f in frames),
        )
        self.observations[site].append(seen)
        surveyed = (self.survey or {}).get(site, [])
        position = len(self.observations[site]) - 1
        return surveyed[position] if position < len(surveyed) else seen

    def refuse(self, reason: str) -> NoReturn:
        """Stop following the call, even if the user's code catches the error."""
        error = UntraceableError(reason)
        if self._running and call_sites.is_users(next(call_sites.callers(None))):
            self._running.refusal = error
        raise error

    def is_asserting(self, outcome: bool) -> bool:
        frame = next(call_sites.callers(None))
        # Keras' own code, such as a loss, only checks sizes.
        return not call_sites.is_users(frame) or call_sites.is_assertion(frame, outcome)

    # ---- Adding nodes

    def template(self) -> Template:
        return Template(self._constant)

    def add(self, *nodes: Node, is_named: bool = True) -> None:
        """Append the nodes that the running instruction made."""
        running = self.running
        frames = list(call_sites.callers(running.caller))
        if any(map(call_sites.is_custom_gradient, frames)):
            raise UntraceableError(call_sites.CUSTOM_GRADIENT)
        self._events += 1
        origin = call_sites.origin_of(frames)
        for node in nodes:
            node.origin, node.event = origin, self._events
        running.frame.nodes += nodes
        outputs = [value for node in nodes for value in node.outputs]
        if is_named:
            names = call_sites.assigned_names(frames, len(outputs))
            for value, name in zip(outputs, names, strict=True):
                value.name = name
        if running.unnamed and frames:
            held = {id(x): name for name, x in frames[-1].f_locals.items()}
            named = [tensor for tensor in running.unnamed if id(tensor) in held]
            is_in_loop = call_sites.loops_around(frames[-1].f_code, frames[-1].f_lasti)
            # The variable of a loop over them is no name for the first.
            for tensor in named if named[1:] or not is_in_loop else ():
                tensor.operand.name = held[id(tensor)]
            running.unnamed.clear()

    def name(self, proxy: Proxy) -> None:
        """Name a value after the variable that it is about to be put in."""
        if self.is_recording and isinstance(proxy.operand, Value):
            frames = list(call_sites.callers(self.running.caller))
            proxy.operand.name = (
                proxy.operand.name or call_sites.assigned_names(frames, 1)[0]
            )

    def wrap(self, results: Any, node: Node) -> Any:
        """Return proxies for the real results of a node, which become its outputs."""

        def wrapped(result: Any) -> Any:
            if result is None or isinstance(result, str):
                return result
            node.outputs.append(Value(is_plain=node.kind == "let"))
            make = fixed if node.kind == "let" else Tensor
            return make(self, result, node.outputs[-1])

        with self.inside(None):
            return mapped(wrapped, results)

    def step(
        self, text: str, template: Template, results: Any, *, is_named: bool = True
    ) -> Any:
        """Record an expression with the real results that it gave."""
        is_plain = isinstance(results, int | float) and all(
            getattr(operand, "is_plain", True) for operand in template.operands
        )
        numbers = [x for x in template.operands if isinstance(x, int | float)]
        if numbers and not is_plain and repr(self.observe(numbers)) != repr(numbers):
            raise UntraceableError("uses a Python number that changes between calls")
        if isinstance(results, list | tuple) and len(results) == 1:
            text += "[0]"
        node = Node("let" if is_plain else "op", text, template.operands, [])
        proxies = self.wrap(results, node)
        self.add(node, is_named=is_named)
        return proxies

    def _constant(self, array: Any, name: str = "constant") -> Value:
        source, values = constant_source(array)
        if self.observe(source + values) != source + values:
            raise UntraceableError(
                "uses an array that changes between calls, and not through `keras.ops`"
            )
        listed = (
            [Node("let", values, [], [Value(f"{name}_values", is_plain=True)])]
            if values
            else []
        )
        node = Node("op", source, [each.outputs[0] for each in listed], [Value(name)])
        self.add(*listed, node, is_named=False)
        return node.outputs[0]

    def attribute(self, name: str, tensor: Any) -> Tensor:
        """Return a proxy for a constant tensor that a layer holds."""
        array = np.asarray(self.compute(keras.ops.convert_to_numpy, tensor))
        return Tensor(self, tensor, self._constant(array, name.strip("_")))

    def tensor(self, value: Any) -> Tensor:
        """Return a proxy with a value of its own for a weight, a constant or a size."""
        if isinstance(value, Variable):
            return Tensor(self, self.compute(lambda: value.value), WeightRead(value))
        if isinstance(value, Tensor):
            return value
        template = self.template()
        template.text(value)
        return Tensor(self, real(value), template.operands[0])

    def value_of(self, tensor: Any) -> Value:
        """Return the value that a layer can take or give for a tensor of any origin."""
        tensor = self.tensor(tensor)
        operand = tensor.operand
        if isinstance(operand, Value) and not operand.is_plain:
            return operand
        text = "_0" if isinstance(operand, WeightRead) else "ops.convert_to_tensor(_0)"
        node = Node("op", text, [operand], [Value()])
        self.add(node, is_named=False)
        return node.outputs[0]

    def argument(self, tensor: Any) -> Value:
        """As `value_of`, but without a mask that attention has taken off the tensor."""
        may_have_lost = isinstance(tensor, Tensor) and (
            tensor.had_mask or tensor.was_attended
        )
        if (
            may_have_lost
            and isinstance(tensor.operand, Value)
            and self.mask_on(tensor.actual) is None
        ):
            self.drop_mask(tensor, is_idle=not tensor.had_mask)
        return self.value_of(tensor)

    def drop_mask(self, tensor: Tensor, *, is_idle: bool = False) -> None:
        node = Node(
            "op",
            "ops.copy(_0)",
            [tensor.operand],
            [Value(tensor.operand.name)],
            is_idle=is_idle,
        )
        self.add(node, is_named=False)
        tensor.operand = node.outputs[0]
        tensor.had_mask = tensor.was_attended = False

    # ---- What traced code does

    def operate(self, name: str, *operands: Any) -> Any:
        function, form = OPERATORS[name]
        is_sum_start = (
            name == "__radd__" and type(operands[1]) is int and operands[1] == 0
        )
        if (
            is_sum_start
            and isinstance(operands[0], Tensor)
            and "float" in str(getattr(operands[0].actual, "dtype", ""))
            and not operands[0].had_mask
        ):
            return operands[0]
        if name in _NEUTRAL and _is_neutral(operands[0], operands[1], _NEUTRAL[name]):
            return operands[0]
        template = self.template()
        is_index = name == "__getitem__"
        text = form.format(*(template.text(x, is_index=is_index) for x in operands))
        return self.step(text, template, self.compute(function, *operands))

    def _activation(
        self, function: Any, original: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        original = _relu if function is keras.activations.relu else original
        return self._layers.activation(original, function, *args, **kwargs)

    def _weight_operator(self, name: str, _: Any, weight: Any, *others: Any) -> Any:
        if name in ("__eq__", "__ne__") and isinstance(others[0], str | None):
            return NotImplemented
        return self.operate(name, weight, *others)

    def _op(
        self, signature: Signature, original: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        name = signature.name
        first: Any = next(iter([*args, *kwargs.values()]), None)
        if name in _QUESTIONS:
            return self.compute(original, *args, **kwargs)
        if name == "shape":
            if isinstance(first, Tensor):
                return self.shape(first, is_op=True)
            return self.compute(original, first)
        if name == "convert_to_numpy" and isinstance(first, Tensor | Variable):
            self.refuse(READS_VALUES)
        if name == "convert_to_numpy":
            return self.compute(original, first)
        if name in _CONVERSIONS:
            result = self.compute(original, *args, **kwargs)
            if (same := self._unconverted(first, result)) is not None:
                return same
        template, args = self.template(), with_plain_sizes(name, args)
        text = template.call(signature, args, kwargs)
        result = self.step(text, template, self.compute(original, *args, **kwargs))
        if sizes := sizes_made(name, first, result):
            result.listed_sizes = sizes
        return result

    def _unconverted(self, given: Any, result: Any) -> Tensor | None:
        """Return a proxy that needs no step, if a conversion changes nothing."""
        dtype = keras.backend.standardize_dtype(result.dtype)
        if type(given) in (int, float) and dtype == "float32":
            return Tensor(self, result, float(given))
        if isinstance(given, Variable):
            given = self.tensor(given)
        if not isinstance(given, Tensor) or given.is_size:
            return None
        return given if keras.backend.standardize_dtype(given.dtype) == dtype else None

    def sizes(self, tensor: Any) -> tuple[int | None, ...]:
        """Return the shape of a real tensor, with None where the survey saw another size."""
        shape = tuple(int(n) for n in getattr(tensor, "shape", ()))
        other = self.observe(shape)
        if len(other) != len(shape):
            return (None,) * len(shape)
        return tuple(n if n == m else None for n, m in zip(shape, other, strict=True))

    def shape(self, tensor: Tensor, *, is_op: bool) -> Shape:
        if not self.is_recording or not isinstance(tensor.operand, Value):
            return tuple(tensor.actual.shape)  # type: ignore[return-value]
        sizes, nodes, proxies = self.sizes(tensor.actual), [], []
        for axis, size in enumerate(sizes):
            is_last = axis == len(sizes) - 1 and axis > 1
            # A length that is fixed now stays an op, so that the input can be changed.
            is_plain = size is not None and (not is_op or is_last)
            source = "_0.shape" if is_plain else "ops.shape(_0)"
            text = f"{source}[{-1 if is_last or (is_plain and axis == len(sizes) - 1) else axis}]"
            value = Value(is_plain=is_plain)
            nodes.append(
                Node("let" if is_plain else "op", text, [tensor.operand], [value])
            )
            make = Tensor if size is None else fixed
            proxies.append(make(self, int(tensor.actual.shape[axis]), value))
        self.add(*nodes, is_named=len(nodes) > 1)
        shape = Shape(proxies)
        shape.of, shape.template = tensor, "ops.shape({})"
        return shape

    @staticmethod
    def mask_on(tensor: Any) -> Any:
        return None if isinstance(tensor, int | float) else get_keras_mask(tensor)

    def mask_of(self, tensor: Tensor) -> Tensor | None:
        if (mask := self.mask_on(tensor.actual)) is None:
            return None
        node = Node("op", "_0.mask", [tensor.operand], [Value("mask")])
        self.add(node, is_named=False)
        return Tensor(self, mask, node.outputs[0])

    def set_mask(self, tensor: Tensor, mask: Tensor | None) -> None:
        if real(mask) is self.mask_on(tensor.actual):
            return
        node = Node("op", "ops.copy(_0)", [tensor.operand], [Value()])
        if mask is not None:
            node.template, node.mask = "_0", "_1"
            node.operands.append(self.value_of(mask))
        self.add(node, is_named=False)
        set_keras_mask(tensor.actual, real(mask))
        tensor.operand, tensor.had_mask = node.outputs[0], mask is not None

    def _add_loss(self, original: Any, layer: Any, loss: Any) -> None:
        for _, part in leaves(loss):
            self.add(Node("loss", "_0", [self.value_of(part)], []), is_named=False)
        self.compute(original, layer, loss)

    def _assign(self, original: Any, weight: Any, value: Any) -> Any:
        operands = [WeightRead(weight), self.value_of(value)]
        self.add(Node("assign", "_1", operands, []), is_named=False)
        self.compute(original, weight, value)
        return value

    def _update_metric(self, _: Any, metric: Any, *args: Any, **kwargs: Any) -> None:
        self.notes.append(
            f"the metric `{metric.name}`, which a layer updates, is left out"
        )


def _is_activation(thing: Any) -> bool:
    return inspect.isfunction(thing) and lookup.is_string_name(
        "activation", thing.__name__
    )


def _is_neutral(tensor: Any, other: Any, number: int) -> bool:
    """Whether it is like `x + ops.cast(0, x.dtype)`, which general code often comes down to."""
    is_constant = isinstance(other, Tensor) and isinstance(other.operand, float)
    if (
        not (is_constant and isinstance(tensor, Tensor))
        or tensor.is_size
        or tensor.had_mask
    ):
        return False
    return bool(other.operand == number and tensor.dtype == other.dtype)


def _relu(
    x: Any,
    negative_slope: float = 0,
    max_value: Any = None,
    threshold: float = 0,
) -> Any:
    """Keras computes this activation with the backend's functions, not with its ops."""
    if threshold or (negative_slope and max_value is not None):
        return keras.layers.ReLU(max_value, negative_slope, threshold)(x)
    if max_value is not None:
        return keras.ops.clip(x, 0.0, max_value)
    return (
        keras.ops.leaky_relu(x, negative_slope) if negative_slope else keras.ops.relu(x)
    )


def _subclasses(kind: type) -> set[type]:
    return {kind}.union(*map(_subclasses, kind.__subclasses__()))
