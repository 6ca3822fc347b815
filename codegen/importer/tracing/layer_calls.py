"""Records the call of a layer as one step of its caller."""

from __future__ import annotations

import inspect
import sys
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

import keras

from codegen.importer.config import operations
from codegen.importer.config.upgrade import InexpressibleError
from codegen.importer.graph import GraphTensor, InputRef
from codegen.importer.readers.json_values import with_lists
from codegen.importer.tracing import hooks
from codegen.importer.tracing.expressions import Slot, Template
from codegen.importer.tracing.frames import Frames, Running, tensors_in
from codegen.importer.tracing.layer_kinds import (
    by_name,
    extended_class,
    first_step,
    is_split_activation,
    reads_mode,
    stock_class,
    wrapped_code,
)
from codegen.importer.tracing.proxies import (
    Proxy,
    Tensor,
    is_tensor,
    leaves,
    mapped,
    real,
)
from codegen.importer.tracing.trace import Frame, Node, UntraceableError, Value

if TYPE_CHECKING:
    from codegen.importer.tracing.recorder import Recorder


_MASK_PASSERS = (
    keras.layers.Bidirectional,
    keras.layers.RNN,
    keras.layers.TimeDistributed,
)


class LayerCalls:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.frames = Frames(recorder)

    def call(self, original: Any, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        recorder, running = self.recorder, self.recorder.running
        path = (*running.frame.path, (id(layer), running.calls[id(layer)]))
        running.calls[id(layer)] += 1
        node = Node("layer", "", [], [], layer=layer, path=path)
        given = by_name(layer, args, kwargs)
        mode = given.pop("training", kwargs.get("training"))
        if isinstance(mode, Proxy):
            raise UntraceableError("computes `training` from a tensor")
        given = self._without_evident_masks(given)
        tensors = dict(tensors_in(given))
        template = recorder.template()
        template.operands += [recorder.argument(tensor) for tensor in tensors.values()]
        node.operands, node.tensor_count = template.operands, len(tensors)
        is_named = stock_class(layer) or id(layer) in recorder.applications
        if is_named and id(layer) not in recorder.opened:
            node.call = _call_templates(type(layer), given, template)
            return self._stock(original, node, given, args, kwargs)
        with suppress(UntraceableError):
            node.named_call = _call_templates(type(layer), given, template)
        node.frame = Frame(layer, path, running.frame.mode if mode is None else mode)
        with self.frames.following(node.frame, tensors):
            results = recorder.compute(original, layer, *args, **kwargs)
        node.mode = node.frame.mode
        proxies = self._wrapped(results, node)
        recorder.add(node)
        return proxies

    def base_call(self, original: Any, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Record `super().call(...)` in a subclass of one of Keras' layers as that layer."""
        recorder, running = self.recorder, self.recorder.running
        base = extended_class(layer)
        if layer is not running.frame.layer or not base or id(layer) in recorder.opened:
            return original(layer, *args, **kwargs)
        running.calls[0] += 1
        node = Node(
            "layer",
            "",
            [],
            [],
            layer=layer,
            path=(*running.frame.path, (0, running.calls[0])),
        )
        given = by_name(layer, args, kwargs, base)
        mode = given.pop("training", None)
        if default := inspect.signature(base.call).parameters.get("training"):
            node.mode = (
                bool(default.default if mode is None else mode)
                if reads_mode(layer, base)
                else None
            )
        given = self._without_evident_masks(given)
        template = recorder.template()
        template.operands += [recorder.argument(x) for _, x in tensors_in(given)]
        node.operands, node.tensor_count = template.operands, len(template.operands)
        node.rank = getattr(next(iter(given.values())), "ndim", 0)
        node.call = _call_templates(base, given, template)
        return self._outputs(recorder.compute(original, layer, *args, **kwargs), node)

    def activation(
        self, original: Any, function: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        """Record `self.activation(x)` as a layer, whose argument can then be a parameter."""
        layer = self.recorder.running.frame.layer
        x = args[0] if len(args) == 1 and not kwargs else None
        is_held = any(value is function for value in vars(layer).values())
        if (
            not is_held
            or not isinstance(x, Tensor)
            or keras.backend.standardize_dtype(x.dtype) != layer.compute_dtype
        ):
            return original(*args, **kwargs)
        result = keras.layers.Activation(
            function, dtype=layer.dtype_policy, name="activation"
        )(x)
        if function is keras.activations.linear:
            self.recorder.running.frame.nodes[-1].is_idle = True
        elif result.had_mask:  # The function drops it.
            result.actual = self.recorder.compute(keras.ops.copy, result)
            self.recorder.drop_mask(result)
        return result

    def _wrapped(self, results: Any, node: Node) -> Any:
        """Plain values that a layer returns beside its tensors stay as they are."""
        tensors = [x for _, x in leaves(results) if is_tensor(x)]
        node.results = [
            (self.recorder.sizes(x), keras.backend.standardize_dtype(x.dtype))
            for x in tensors
        ]
        return mapped(
            lambda x: self.recorder.wrap(x, node) if is_tensor(x) else x, results
        )

    def _outputs(self, results: Any, node: Node) -> Any:
        """Add the node of one of Keras' layers. A cell's list of states is one result."""
        recorder = self.recorder
        parts = results if isinstance(results, list | tuple) else ()
        if not any(isinstance(part, list | tuple) for part in parts):
            proxies = self._wrapped(results, node)
            recorder.add(node)
            return proxies
        self._wrapped(results, node)
        node.outputs = [Value() for _ in parts]
        recorder.add(node)

        def items(part: Any, whole: Value) -> Any:
            if not isinstance(part, list | tuple):
                return Tensor(recorder, part, whole)
            whole.name = whole.name or "states"
            picks = [
                Node("op", f"_0[{n}]", [whole], [Value()]) for n in range(len(part))
            ]
            recorder.add(*picks, is_named=False)
            return [
                Tensor(recorder, x, pick.outputs[0])
                for x, pick in zip(part, picks, strict=True)
            ]

        return tuple(map(items, parts, node.outputs))

    def _without_evident_masks(self, given: dict[str, Any]) -> dict[str, Any]:
        """Leave out a `mask` that Keras would pass by itself."""
        if "mask" in given:
            rest = {key: value for key, value in given.items() if key != "mask"}
            holders = [
                value for value in rest.values() if list(tensors_in({"": value}))
            ]
            own = [self.recorder.mask_on(x) for _, x in leaves(real(holders[:1]))]
            passed = [x for _, x in leaves(real(given["mask"]))]
            if all(x is None for x in passed) or (
                len(holders) == 1 and list(map(id, own)) == list(map(id, passed))
            ):
                return rest
        return given

    def _stock(
        self, original: Any, node: Node, given: dict[str, Any], args: Any, kwargs: Any
    ) -> Any:
        recorder, layer = self.recorder, node.layer
        parameters = inspect.signature(type(layer).call).parameters
        first = next(iter(given.values()))
        node.rank = getattr(first, "ndim", 0)
        had_mask = (
            isinstance(first, Tensor) and recorder.mask_on(first.actual) is not None
        )
        call = layer.call

        def observed(*args: Any, **kwargs: Any) -> Any:
            if "training" in parameters and reads_mode(layer):
                node.mode = bool(kwargs.get("training", parameters["training"].default))
            masks.append(kwargs.get("mask"))
            return call(*args, **kwargs)

        masks: list[Any] = []
        is_split = is_split_activation(layer)
        with ExitStack() as stack:
            stack.enter_context(hooks.replaced(layer, "call", observed))
            if is_split:
                stack.enter_context(
                    hooks.replaced(layer, "activation", keras.activations.linear)
                )
            results = recorder.compute(original, layer, *args, **kwargs)
        for _, tensor in (
            tensors_in(given)
            if isinstance(layer, keras.layers.MultiHeadAttention)
            else ()
        ):
            if isinstance(tensor, Tensor):
                tensor.was_attended = True
        node.wrapped = [
            self._wrapped_call(original, *place, first) for place in wrapped_code(layer)
        ]
        is_recurrent = had_mask and isinstance(layer, _MASK_PASSERS)
        if is_recurrent and masks[-1] is None:
            # Beside an initial state Keras passes no mask, and a spec would.
            unmasked = Tensor(recorder, first.actual, node.operands[0])
            recorder.drop_mask(unmasked)
            node.operands[0] = unmasked.operand
        proxies = self._outputs(results, node)
        if is_recurrent and masks[-1] is not None:
            output = next(leaves(proxies))[1]
            # Keras 3.16.0 drops the mask here, and a spec would pass it on.
            if output.ndim > 2 and recorder.mask_on(output.actual) is None:
                recorder.drop_mask(output)
                recorder.running.frame.nodes[-1].warning = (
                    f"in Keras {keras.version()} {type(layer).__name__} drops its mask, so the spec does too, with `ops.copy`; "
                    "to keep the mask, and the code that reads it, import on another release"
                )
        if is_split:
            mask = recorder.mask_on(results)
            linear, proxies = proxies, layer.activation(proxies)
            if mask is not None:
                recorder.set_mask(proxies, recorder.mask_of(linear))
        return proxies

    def _wrapped_call(
        self, original: Any, holder: Any, name: str, sequence: Any
    ) -> Node:
        """Trace the layer in a wrapper by itself, on one step of the sequence."""
        recorder, outer = self.recorder, self.recorder.running
        args = recorder.compute(first_step, holder, name, sequence)
        apart = Running(replace(outer.frame, nodes=[]), sys._getframe(), outer.calls)
        with recorder.inside(apart):
            proxies = mapped(lambda x: Tensor(recorder, x, Value()), args)
            self.call(original, getattr(holder, name), *proxies)
        node = apart.frame.nodes[-1]
        if node.frame:
            node.frame.is_cell = name == "cell"
        return node

    def operation(self, original: Any, op: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Record an op that a functional model holds as an object."""
        recorder = self.recorder
        if not type(op).__module__.startswith("keras."):
            return op.call(*args, **kwargs)
        if type(op).__name__ == "GetItem":
            return recorder.operate("__getitem__", *args, *kwargs.values())
        template = recorder.template()

        def slotted(value: Any) -> Any:
            if not is_tensor(value):
                return value
            template.text(value)
            return InputRef(len(template.operands) - 1)

        entry = {"class_name": type(op).__name__, "config": with_lists(op.get_config())}
        saved_args, saved_kwargs = with_lists(mapped(slotted, [args, kwargs]))
        inputs = [GraphTensor() for _ in template.operands]
        try:
            text, _ = operations.expression(entry, saved_args, saved_kwargs, inputs)
        except InexpressibleError as reason:
            raise UntraceableError(f"holds `{op.name}`, and {reason}") from reason
        return recorder.step(
            text, template, recorder.compute(original, op, *args, **kwargs)
        )


def _call_templates(
    kind: Any, given: dict[str, Any], template: Template
) -> dict[str, str]:
    """Return the arguments that are not at their default. The tensors are the first operands."""
    parameters, numbers = inspect.signature(kind.call).parameters, count()
    texts = {}
    for key, value in given.items():
        default = parameters[key].default if key in parameters else None
        if value is not default and any(x is not None for _, x in leaves(value)):
            texts[key] = template.text(
                mapped(lambda x: Slot(next(numbers)) if is_tensor(x) else x, value)
            )
    return texts
