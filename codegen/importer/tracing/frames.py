"""Follows the `call` of a layer that has code of its own, by giving it proxies."""

from __future__ import annotations

import inspect
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from codegen.importer.tracing import call_sites, hooks, random_sources
from codegen.importer.tracing.expressions import is_variable
from codegen.importer.tracing.layer_kinds import (
    by_name,
    code_of,
)
from codegen.importer.tracing.proxies import (
    BUILTINS,
    Proxy,
    Table,
    Tensor,
    is_tensor,
    leaves,
    mapped,
    real,
)
from codegen.importer.tracing.trace import Frame, Node, UntraceableError, Value

if TYPE_CHECKING:
    from codegen.importer.tracing.recorder import Recorder


@dataclass(slots=True)
class Running:
    """A `call` that is being followed."""

    frame: Frame
    # The tracer's Python frame that made the call.
    caller: FrameType | None = None
    calls: Counter[int] = field(default_factory=Counter)
    # The inputs that came in a list, until a variable is seen to hold them.
    unnamed: list[Tensor] = field(default_factory=list)
    # An error of the tracer's that the code may have caught.
    refusal: UntraceableError | None = None


class Frames:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        # Attributes that hold proxies, with what they held before.
        self._stored: list[tuple[Any, str, Any]] = []

    def run_model(self, model: Any, args: Any, kwargs: Any, mode: bool) -> Frame:
        frame = Frame(model, (), mode)
        given = by_name(model, args, kwargs)
        try:
            with self.following(frame, dict(tensors_in(given))):
                model(*args, **kwargs, training=mode)
        finally:
            self._restore(0)
        return frame

    def _restore(self, start: int) -> None:
        """Take the proxies off the layers, from that entry of `_stored` on."""
        while len(self._stored) > start:
            layer, key, value = self._stored.pop()
            vars(layer)[key] = real(value)

    @contextmanager
    def following(self, frame: Frame, tensors: dict[str, Any]) -> Iterator[None]:
        """Record into `frame` when Keras gets to the layer's `call` and `compute_mask`."""
        recorder, layer, running = self.recorder, frame.layer, Running(frame)
        call, compute_mask = layer.call, layer.compute_mask
        given: dict[str, Any] = {}
        outputs: list[Tensor] = []
        frame.inputs = {path: Value(_input_name(path)) for path in tensors}

        def watched_call(*args: Any, **kwargs: Any) -> Any:
            with random_sources.rewound(recorder.generators) as moved:
                results = traced_call(*args, **kwargs)
            if moved and not frame.cause:
                frame.cause = (
                    f"it {random_sources.REASON}{call_sites.defined_at(code_of(layer))}"
                )
            return results

        def traced_call(*args: Any, **kwargs: Any) -> Any:
            if (
                any(isinstance(x, keras.KerasTensor) for _, x in leaves([args, kwargs]))
                or not layer.built
            ):
                return call(*args, **kwargs)  # Keras is building the layer.
            frame.nodes.clear()
            stored = len(self._stored)
            if kwargs.get("training") is not None:
                frame.mode = bool(kwargs["training"])
            try:
                with recorder.inside(running):
                    running.caller = sys._getframe()
                    args_in, kwargs_in = self._proxies(running, tensors, args, kwargs)
                    given.update(by_name(layer, args_in, kwargs_in))
                    namespace = getattr(
                        inspect.unwrap(type(layer).call), "__globals__", {}
                    )
                    with (
                        self._constants_as_proxies(layer),
                        _attributes_kept(layer, self._stored),
                        hooks.added_globals(namespace, BUILTINS),
                    ):
                        results = call(*args_in, **kwargs_in)
                    if running.refusal:
                        raise running.refusal
                    outputs[:] = [
                        recorder.tensor(x) for _, x in leaves(results) if is_tensor(x)
                    ]
                    frame.outputs = [recorder.argument(x) for x in outputs]
                    self._regularize(frame)
                    if not outputs:
                        raise UntraceableError("returns no tensor")
            except Exception as error:
                frame.cause = call_sites.cause_of(error, code_of(layer))
                frame.nodes.clear()
                self._restore(stored)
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
            hooks.replaced(layer, "call", watched_call),
            hooks.replaced(layer, "compute_mask", traced_compute_mask),
        ):
            yield

    def _regularize(self, frame: Frame) -> None:
        """Add the loss that Keras adds for a layer's `activity_regularizer`."""
        if (regularizer := frame.layer.activity_regularizer) is None:
            return
        kinds = keras.regularizers.L1, keras.regularizers.L2, keras.regularizers.L1L2
        if type(regularizer) not in kinds:
            raise UntraceableError("has an `activity_regularizer` other than L1 and L2")
        with self.recorder.inside(None):
            step = keras.layers.ActivityRegularization(
                **regularizer.get_config(),
                dtype=frame.layer.dtype_policy,
                name="activity_regularization",
            )
        for number, output in enumerate(frame.outputs):
            node = Node(
                "layer",
                "",
                [output],
                [Value(output.name)],
                layer=step,
                call={"inputs": "_0"},
            )
            self.recorder.add(node, is_named=False)
            frame.outputs[number] = node.outputs[0]

    @contextmanager
    def _constants_as_proxies(self, layer: Any) -> Iterator[None]:
        """Let `self.table[:length]` be recorded, though the table is not a proxy's result."""
        with ExitStack() as stack:
            for key, value in list(vars(layer).items()):
                if isinstance(value, np.ndarray):
                    view = value.view(Table)
                    view.label = key.strip("_")
                    view.as_tensor = partial(self.recorder.attribute, key)
                    stack.enter_context(hooks.replaced(layer, key, view))
                elif (
                    is_tensor(value)
                    and not is_variable(value)
                    and not isinstance(value, Tensor)
                    and value.shape
                ):
                    # `call` may not read it, and it may be left from Keras' own trace.
                    with suppress(
                        UntraceableError, NotImplementedError, TypeError, RuntimeError
                    ):
                        vars(layer)[key] = self.recorder.attribute(key, value)
                        stack.callback(_take_off, layer, key, vars(layer)[key])
            yield

    def _proxies(
        self, running: Running, tensors: dict[str, Any], args: Any, kwargs: Any
    ) -> Any:
        """Return the arguments of `call`, with a proxy for each tensor."""
        recorder, frame = self.recorder, running.frame
        arguments = by_name(frame.layer, args, kwargs)
        parameters = inspect.signature(type(frame.layer).call).parameters
        defaults = {key: parameter.default for key, parameter in parameters.items()}
        frame.options = {
            k: v
            for k, v in (defaults | arguments).items()
            if isinstance(v, bool | int | float | str)
        }
        # One tensor may be given twice, so they are told apart by their order.
        proxies: dict[int, list[Tensor]] = {}
        found = dict(tensors_in(arguments))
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


def _take_off(layer: Any, key: str, proxy: Tensor) -> None:
    """A new value that `call` has put there stays, since its caller may read it."""
    if vars(layer).get(key) is proxy:
        vars(layer)[key] = proxy.actual


def tensors_in(arguments: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the tensors among a call's arguments, after paths such as `inputs[0]`."""
    for key, argument in arguments.items():
        yield from ((path, x) for path, x in leaves(argument, key) if is_tensor(x))


def _input_name(path: str) -> str:
    *outer, last = path.replace("]", "").split("[")
    return (
        f"{outer[-1].removesuffix('s')}_{int(last) + 1}" if last.isdecimal() else last
    )


@contextmanager
def _attributes_kept(layer: Any, restore: list[tuple[Any, str, Any]]) -> Iterator[None]:
    """Refuse a call that keeps state in an attribute, and list those that it left proxies in."""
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
                counted += [key] * call_sites.reads_before_writing(code_of(layer), key)
    if counted:
        raise UntraceableError(f"changes `self.{counted[0]}`, which is no weight")
