"""Records the call of a layer: as one step, and for a layer with its own code, its frame."""

from __future__ import annotations

import inspect
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from types import FrameType
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
from keras.src.backend import Variable

from codegen.importer.config import operations
from codegen.importer.config.upgrade import InexpressibleError
from codegen.importer.graph import GraphTensor, InputRef
from codegen.importer.tracing import call_sites, hooks
from codegen.importer.tracing.expressions import Slot, Template, is_variable
from codegen.importer.tracing.layer_kinds import (
    code_of,
    first_step,
    is_split_activation,
    reads_mode,
    stock_class,
    wrapped_code,
)
from codegen.importer.tracing.proxies import Proxy, Table, Tensor, leaves, mapped, real
from codegen.importer.tracing.trace import Frame, Node, UntraceableError, Value

if TYPE_CHECKING:
    from codegen.importer.tracing.recorder import Recorder

_TENSOR = object()


@dataclass(slots=True)
class Running:
    """A `call` that is being followed."""

    frame: Frame
    # The tracer's Python frame that made the call.
    caller: FrameType | None = None
    calls: Counter[int] = field(default_factory=Counter)
    # The inputs that came in a list, until a variable is seen to hold them.
    unnamed: list[Tensor] = field(default_factory=list)


def is_tensor(value: Any) -> bool:
    """Whether a layer would take it for a tensor."""
    if isinstance(value, Tensor | Variable | np.ndarray):
        return True
    return not isinstance(value, int | float | str | None) and keras.ops.is_tensor(
        value
    )


def by_name(layer: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of a layer's call, in the order of its parameters."""
    signature = inspect.signature(type(layer).call)
    named = {
        k: v for k, v in kwargs.items() if k != "training" or k in signature.parameters
    }
    arguments = dict(signature.bind(None, *args, **named).arguments)
    del arguments[next(iter(arguments))]
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            arguments |= arguments.pop(name, {})
    return arguments


class LayerCalls:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        # Attributes that hold proxies, with what they held before.
        self._stored: list[tuple[Any, str, Any]] = []

    def run_model(self, model: Any, args: Any, kwargs: Any, mode: bool) -> Frame:
        frame = Frame(model, (), mode)
        given = by_name(model, args, kwargs)
        try:
            with self._following(frame, dict(_paths(given))):
                model(*args, **kwargs, training=mode)
        finally:
            for layer, key, value in reversed(self._stored):
                vars(layer)[key] = value
        return frame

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
        tensors = dict(_paths(given))
        template = recorder.template()
        template.operands += [self._argument(tensor) for tensor in tensors.values()]
        node.operands, node.tensor_count = template.operands, len(tensors)
        node.repack = partial(
            _repacked, mapped(lambda x: _TENSOR if is_tensor(x) else real(x), given)
        )
        if stock_class(layer) and id(layer) not in recorder.opened:
            node.call = _call_templates(layer, given, template)
            return self._stock(original, node, given, args, kwargs)
        with suppress(UntraceableError):
            node.named_call = _call_templates(layer, given, template)
        node.frame = Frame(layer, path, running.frame.mode if mode is None else mode)
        with self._following(node.frame, tensors):
            results = recorder.compute(original, layer, *args, **kwargs)
        node.mode = node.frame.mode
        proxies = self._wrapped(results, node)
        recorder.add(node)
        return proxies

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

    def _without_evident_masks(self, given: dict[str, Any]) -> dict[str, Any]:
        """Leave out a `mask` that Keras would pass by itself."""
        if "mask" in given:
            rest = {key: value for key, value in given.items() if key != "mask"}
            holders = [value for value in rest.values() if list(_paths({"": value}))]
            own = [self.recorder.mask_on(x) for _, x in leaves(real(holders[:1]))]
            passed = [x for _, x in leaves(real(given["mask"]))]
            if all(x is None for x in passed) or (
                len(holders) == 1 and list(map(id, own)) == list(map(id, passed))
            ):
                return rest
        return given

    def _argument(self, tensor: Any) -> Value:
        recorder = self.recorder
        had_mask = isinstance(tensor, Tensor) and tensor.had_mask
        if had_mask and recorder.mask_on(tensor.actual) is None:  # Attention took it.
            _without_mask(recorder, tensor)
        return recorder.value_of(tensor)

    # ---- Keras' own layers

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
        call, activation = layer.call, vars(layer).get("activation")

        def observed(*args: Any, **kwargs: Any) -> Any:
            if "training" in parameters and reads_mode(layer):
                node.mode = bool(kwargs.get("training", parameters["training"].default))
            return call(*args, **kwargs)

        is_split = is_split_activation(layer)
        with ExitStack() as stack:
            stack.enter_context(hooks.replaced(layer, "call", observed))
            if is_split:
                stack.enter_context(
                    hooks.replaced(layer, "activation", keras.activations.linear)
                )
            results = recorder.compute(original, layer, *args, **kwargs)
        node.wrapped = [
            self._wrapped_call(original, *place, first) for place in wrapped_code(layer)
        ]
        proxies = self._wrapped(results, node)
        recorder.add(node)
        if had_mask and isinstance(
            layer, keras.layers.RNN | keras.layers.Wrapper | keras.layers.Bidirectional
        ):
            output = next(leaves(proxies))[1]
            # Keras 3.16.0 drops the mask here, and a spec would pass it on.
            if output.ndim > 2 and recorder.mask_on(output.actual) is None:
                _without_mask(recorder, output)
        if is_split:
            mask = recorder.mask_on(results)
            linear, proxies = proxies, activation(proxies)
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

        entry = {"class_name": type(op).__name__, "config": _listed(op.get_config())}
        saved_args, saved_kwargs = _listed(mapped(slotted, [args, kwargs]))
        inputs = [GraphTensor() for _ in template.operands]
        try:
            text, _ = operations.expression(entry, saved_args, saved_kwargs, inputs)
        except InexpressibleError as reason:
            raise UntraceableError(f"holds `{op.name}`, and {reason}") from reason
        return recorder.step(
            text, template, recorder.compute(original, op, *args, **kwargs)
        )

    # ---- Layers with their own code

    @contextmanager
    def _following(self, frame: Frame, tensors: dict[str, Any]) -> Iterator[None]:
        """Record into `frame` when Keras gets to the layer's `call` and `compute_mask`."""
        recorder, layer, running = self.recorder, frame.layer, Running(frame)
        call, compute_mask = layer.call, layer.compute_mask
        given: dict[str, Any] = {}
        outputs: list[Tensor] = []
        frame.inputs = {path: Value(_input_name(path)) for path in tensors}

        def traced_call(*args: Any, **kwargs: Any) -> Any:
            if (
                any(isinstance(x, keras.KerasTensor) for _, x in leaves([args, kwargs]))
                or not layer.built
            ):
                return call(*args, **kwargs)  # Keras is building the layer.
            frame.nodes.clear()
            if kwargs.get("training") is not None:
                frame.mode = bool(kwargs["training"])
            try:
                with _attributes_kept(layer, self._stored), recorder.inside(running):
                    running.caller = sys._getframe()
                    args_in, kwargs_in = self._proxies(running, tensors, args, kwargs)
                    given.update(by_name(layer, args_in, kwargs_in))
                    with self._constants_as_proxies(layer):
                        results = call(*args_in, **kwargs_in)
                    outputs[:] = [
                        recorder.tensor(x) for _, x in leaves(results) if is_tensor(x)
                    ]
                    frame.outputs = [self._argument(x) for x in outputs]
                    if not outputs:
                        raise UntraceableError("returns no tensor")
            except Exception as error:
                frame.cause = call_sites.cause_of(error, code_of(layer))
                frame.nodes.clear()
                results = call(*args, **kwargs)
            frame.structure = mapped(is_tensor, results)
            return real(results)

        def traced_compute_mask(inputs: Any, mask: Any) -> Any:
            if frame.cause or not outputs:
                return compute_mask(inputs, mask)
            try:
                with recorder.inside(running):
                    running.caller = sys._getframe()
                    return self._masks(frame, compute_mask, given, outputs, mask)
            except Exception as error:
                frame.cause = call_sites.cause_of(error, code_of(layer))
                return compute_mask(inputs, mask)

        with (
            hooks.replaced(layer, "call", traced_call),
            hooks.replaced(layer, "compute_mask", traced_compute_mask),
        ):
            yield

    @contextmanager
    def _constants_as_proxies(self, layer: Any) -> Iterator[None]:
        """Let `self.table[:length]` be recorded, though the table is not a proxy's result."""
        with ExitStack() as stack:
            for key, value in list(vars(layer).items()):
                if isinstance(value, np.ndarray):
                    view = value.view(Table)
                    view.as_tensor = partial(self.recorder.attribute, key)
                    stack.enter_context(hooks.replaced(layer, key, view))
                elif (
                    is_tensor(value)
                    and not is_variable(value)
                    and not isinstance(value, Tensor)
                    and value.shape
                ):
                    with suppress(UntraceableError):  # `call` may not read it.
                        proxy = self.recorder.attribute(key, value)
                        stack.enter_context(hooks.replaced(layer, key, proxy))
            yield

    def _proxies(
        self, running: Running, tensors: dict[str, Any], args: Any, kwargs: Any
    ) -> Any:
        """Return the arguments of `call`, with a proxy for each tensor."""
        recorder, frame = self.recorder, running.frame
        arguments = by_name(frame.layer, args, kwargs)
        frame.options = {
            k: v
            for k, v in arguments.items()
            if isinstance(v, bool | int | float | str)
        }
        # One tensor may be given twice, so they are told apart by their order.
        proxies: dict[int, list[Tensor]] = {}
        found = dict(_paths(arguments))
        for path in tensors:
            proxy = Tensor(recorder, found[path], frame.inputs[path])
            frame.shapes.append(recorder.sizes(proxy.actual))
            running.unnamed += [proxy] * ("[" in path)
            dtype = (
                keras.backend.standardize_dtype(proxy.dtype)
                if not proxy.is_size
                else None
            )
            outer = getattr(real(tensors[path]), "dtype", None)
            if outer is not None and dtype != keras.backend.standardize_dtype(outer):
                cast = Node("op", "ops.cast(_0, _1)", [proxy.operand, dtype], [Value()])
                cast.mask = "keep" if proxy.had_mask else None
                recorder.add(cast, is_named=False)
                proxy.operand = cast.outputs[0]
            proxies.setdefault(id(found[path]), []).append(proxy)
        for proxy in [proxy for same in proxies.values() for proxy in same]:
            if (mask := recorder.mask_of(proxy)) is not None:
                proxies.setdefault(id(mask.actual), [mask])

        def proxy_for(value: Any) -> Any:
            same = proxies.get(id(value), [value])
            return same.pop(0) if len(same) > 1 else same[0]

        return mapped(proxy_for, args), mapped(proxy_for, kwargs)

    def _masks(
        self,
        frame: Frame,
        compute_mask: Any,
        given: dict[str, Any],
        outputs: list[Tensor],
        mask: Any,
    ) -> Any:
        """Record the masks that `compute_mask` gives to outputs that have none."""
        recorder, first = self.recorder, next(iter(given.values()))
        known = {id(x.actual): x for _, x in leaves(given) if isinstance(x, Tensor)}
        read = {
            id(n.operands[0]): n.outputs[0]
            for n in reversed(frame.nodes)
            if n.template == "_0.mask"
        }
        for (_, tensor), (_, own) in zip(leaves(first), leaves(mask), strict=False):
            if own is not None and id(own) not in known and id(tensor.operand) in read:
                known[id(own)] = Tensor(recorder, own, read[id(tensor.operand)])
        masks = compute_mask(first, mapped(lambda x: known.get(id(x), x), mask))
        for number, (output, (_, new)) in enumerate(
            zip(outputs, leaves(masks), strict=False)
        ):
            if new is not None and recorder.mask_on(output.actual) is None:
                operands = [frame.outputs[number], recorder.value_of(new)]
                node = Node("op", "_0", operands, [Value()], mask="_1")
                recorder.add(node, is_named=False)
                node.origin, frame.outputs[number] = (), node.outputs[0]
        return real(masks)


def _call_templates(
    layer: Any, given: dict[str, Any], template: Template
) -> dict[str, str]:
    """Return the arguments that are not at their default. The tensors are the first operands."""
    parameters, numbers = inspect.signature(type(layer).call).parameters, count()
    texts = {}
    for key, value in given.items():
        default = parameters[key].default if key in parameters else None
        if value is not default and any(x is not None for _, x in leaves(value)):
            texts[key] = template.text(
                mapped(lambda x: Slot(next(numbers)) if is_tensor(x) else x, value)
            )
    return texts


def _repacked(
    arguments: dict[str, Any], tensors: list[Any]
) -> tuple[Any, dict[str, Any]]:
    rest = iter(tensors)
    named = mapped(lambda x: next(rest) if x is _TENSOR else x, arguments)
    return (named.pop(next(iter(named))),), named


def _without_mask(recorder: Recorder, tensor: Tensor) -> None:
    node = Node("op", "ops.copy(_0)", [tensor.operand], [Value(tensor.operand.name)])
    recorder.add(node, is_named=False)
    tensor.operand, tensor.had_mask = node.outputs[0], False


def _paths(arguments: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the tensors among a call's arguments, after paths such as `inputs[0]`."""
    for key, argument in arguments.items():
        yield from ((path, x) for path, x in leaves(argument, key) if is_tensor(x))


def _input_name(path: str) -> str:
    *outer, last = path.replace("]", "").split("[")
    return (
        f"{outer[-1].removesuffix('s')}_{int(last) + 1}" if last.isdecimal() else last
    )


def _listed(value: Any) -> Any:
    """Return lists for tuples, as a saved config has."""
    if isinstance(value, dict):
        return {key: _listed(item) for key, item in value.items()}
    return (
        [_listed(item) for item in value] if isinstance(value, list | tuple) else value
    )


@contextmanager
def _attributes_kept(layer: Any, restore: list[tuple[Any, str, Any]]) -> Iterator[None]:
    """Refuse a call that counts in an attribute, and list those that it left proxies in."""
    before = dict(vars(layer))
    try:
        yield
    finally:
        changed = {k: v for k, v in vars(layer).items() if v is not before.get(k)}
        counted = [
            key
            for key, value in changed.items()
            if type(value) in (int, float)
            and type(before.get(key)) in (int, float)
            and value != before[key]
        ]
        for key, value in changed.items():
            if key in counted:
                vars(layer)[key] = before[key]
            elif any(isinstance(x, Proxy) for _, x in leaves(value)):
                restore.append((layer, key, before.get(key)))
    if counted:
        raise UntraceableError(f"changes `self.{counted[0]}`, which is no weight")
