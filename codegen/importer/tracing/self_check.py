"""Runs a model and the code generated from its spec side by side, on other weights.

Calls are paired in their order, so the first one that differs shows which layer is at fault.
"""

import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask

from codegen.importer.tracing import hooks, stand_ins
from codegen.importer.tracing.layer_kinds import (
    first_step,
    is_container,
    is_split_activation,
    own_weights,
    stock_class,
    wrapped_code,
)
from codegen.importer.tracing.proxies import is_tensor, leaves
from codegen.importer.tracing.stand_ins import StandIn, bare
from codegen.importer.tracing.trace import CallPath, Frame, Node

# Both run the same ops, so only the order of a few sums can differ.
_TOLERANCE = {"bfloat16": 3e-2, "float16": 4e-3}
_USUAL_TOLERANCE = 1e-4
# Keras' layers that keep a copy of their weights, or need them to be in a range.
_NOT_DISTURBED = (keras.layers.Normalization, keras.layers.STFTSpectrogram)


class Difference(Exception):
    def __init__(self, layer: Any, what: str) -> None:
        self.layer, self.what = layer, what


class Outcome(NamedTuple):
    """What one call gave."""

    outputs: list[Any]
    masks: list[Any]
    # The sum of the losses that were added during it.
    loss: Any


def other_weights(model: Any) -> list[tuple[Any, Any]]:
    """Return new values for the weights. Fresh zeros and ones would hide mistakes."""
    layers = model._flatten_layers()
    kept = {id(w) for x in layers if isinstance(x, _NOT_DISTURBED) for w in x.weights}
    # One table serves all weights, from different starts: drawing would take longer than the check.
    table = np.random.default_rng(0).normal(size=10_007).astype("float32")
    pairs = []
    for number, weight in enumerate(model.weights):
        if "float" in weight.dtype and id(weight) not in kept:
            value = np.asarray(keras.ops.convert_to_numpy(weight))
            noise = np.resize(np.roll(table, 101 * number), value.shape)
            noise *= 0.5 * (float(value.flat[:1000].std()) or 0.3) if value.size else 0
            is_positive = not weight.trainable or bool((value.flat[:1000] > 0).all())
            pairs.append(
                (
                    weight,
                    (value + (np.abs(noise) if is_positive else noise)).astype(
                        value.dtype
                    ),
                )
            )
    return [
        (weight, keras.ops.convert_to_tensor(value, weight.dtype))
        for weight, value in pairs
    ]


def _array(tensor: Any) -> Any:
    return None if tensor is None else np.asarray(keras.ops.convert_to_numpy(tensor))


def _tensors(value: Any) -> list[Any]:
    return [x for _, x in leaves(value) if is_tensor(x)]


def _outcome(results: Any, losses: list[Any]) -> Outcome:
    tensors = _tensors(results)
    loss = np.float32(sum(float(_array(x).sum()) for x in losses))
    return Outcome(
        [_array(x) for x in tensors], [_array(get_keras_mask(x)) for x in tensors], loss
    )


def _agree(one: Any, other: Any) -> bool:
    if one is None or other is None:
        return one is other
    if one.shape != other.shape or one.dtype != other.dtype:
        return False
    if "float" not in one.dtype.name:
        return bool(np.array_equal(one, other))
    tolerance = _TOLERANCE.get(one.dtype.name, _USUAL_TOLERANCE)
    one, other = one.astype("float32"), other.astype("float32")
    # Masked scores of -1e9 must not set the scale.
    scale = np.abs(one, where=np.abs(one) < 1e8, out=np.zeros_like(one)).max(initial=0)
    return bool(np.allclose(one, other, tolerance, tolerance * scale, equal_nan=True))


def _difference(one: Outcome, other: Outcome) -> str | None:
    if len(one.outputs) != len(other.outputs) or not all(
        map(_agree, one.outputs, other.outputs)
    ):
        return "other outputs"
    if not _agree(one.loss, other.loss):
        return "another loss"
    return None if all(map(_agree, one.masks, other.masks)) else "another mask"


def _is_paired(node: Node) -> bool:
    return node.layer is not None and bool(
        node.frame or node.wrapped or node.layer.weights or "." in node.type
    )


def _expected(frame: Frame) -> Iterator[tuple[Node, Any]]:
    """Yield the calls that generated code makes, in order, each with the layer that makes it."""
    for node in filter(_is_paired, frame.nodes):
        for call in (node, *([] if "." in node.type else node.wrapped)):
            yield call, frame.layer
            if call.frame and not call.frame.cause:
                yield from _expected(call.frame)


class Comparison:
    """One run of both models. `weight_labels` has each block's weights, by its layer's id.

    `twins` collects the generated weight for each original's id, over both modes.
    """

    def __init__(
        self,
        root: Frame,
        weights: list[tuple[Any, Any]],
        weight_labels: dict[int, dict[str, Any]],
        twins: dict[int, Any],
    ) -> None:
        self.root, self.weight_labels, self.twins = root, weight_labels, twins
        self.weights = {id(weight): value for weight, value in weights}
        self.expected = list(_expected(root))
        self.outcomes: dict[CallPath, Outcome] = {}
        self.pairs: list[tuple[Any, Any, Any]] = []
        # For the calls that a stand-in replaces: the tensors given, the results and the losses.
        self.replays: dict[CallPath, tuple[list[Any], list[Any], list[Any]]] = {}
        self.first: Difference | None = None

    def run_original(self, args: Any, kwargs: dict[str, Any]) -> bool:
        """Return whether its outputs are finite, without which a comparison shows little."""
        wanted = {node.path for node, _ in self.expected}
        replaced = {
            node.path for node, _ in self.expected if node.type == stand_ins.PATH
        }
        stack: list[tuple[CallPath, Counter[int]] | None] = []

        def call(original: Any, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
            if stack and stack[-1] is None:
                return original(layer, *args, **kwargs)
            path: CallPath = ()
            if stack and (outer := stack[-1]):
                path = (*outer[0], (id(layer), outer[1][id(layer)]))
                outer[1][id(layer)] += 1
            for holder, name in wrapped_code(layer):
                getattr(holder, name)(*first_step(holder, name, _first(args, kwargs)))
            is_followed = not wrapped_code(layer)
            stack.append((path, Counter()) if is_followed else None)
            start = len(scope.losses)
            try:
                results = original(layer, *args, **kwargs)
            finally:
                stack.pop()
            if path in replaced:
                given = [_array(x) for x in _tensors([args, kwargs])]
                self.replays[path] = given, _tensors(results), scope.losses[start:]
            if path in wanted:
                self.outcomes[path] = _outcome(results, scope.losses[start:])
            return results

        with (
            warnings.catch_warnings(action="ignore"),
            hooks.without_side_effects() as scope,
            hooks.diverted_method(keras.Layer, "__call__", call),
        ):
            scope.state_mapping |= self.weights
            results = self.root.layer(*args, **kwargs, training=self.root.mode)
        self.outcomes[()] = _outcome(results, scope.losses)
        self.updated = scope.state_mapping
        floats = (x for x in self.outcomes[()].outputs if "float" in x.dtype.name)
        return all(np.isfinite(x.astype("float32")).all() for x in floats)

    def run_generated(self, model: Any, inputs: Any, output_keys: list[str]) -> None:
        """Raise a `Difference` for the innermost layer whose steps do something else."""
        pending = iter(self.expected)
        running: list[Any] = [self.root.layer]

        def call(original: Any, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
            is_block = type(layer).__module__.endswith((".subclass", ".custom_layers"))
            is_stock = stock_class(layer) or isinstance(layer, StandIn | keras.Function)
            if running[-1] is None or layer is model or not (is_block or is_stock):
                return original(layer, *args, **kwargs)
            node, caller = None, None
            if (
                is_block
                or layer.weights
                or wrapped_code(layer)
                or isinstance(layer, StandIn)
            ):
                node, caller = next(pending, (None, running[-1]))
                if node is None or not (
                    node.type.rpartition(".")[2] in type(layer).__name__
                    or is_container(layer)
                ):
                    raise self._found(caller, "other layers")
                if isinstance(layer, StandIn):
                    return self._replayed(node, args[0], caller, scope)
                self._pair(node, layer, caller, scope)
            for holder, name in wrapped_code(layer):
                getattr(holder, name)(*first_step(holder, name, _first(args, kwargs)))
            running.append(node.layer if node and is_block else None)
            start = len(scope.losses)
            try:
                results = original(layer, *args, **kwargs)
            except Difference:
                raise
            except Exception as error:
                raise self._found(
                    running[-1] or running[-2], f"an error ({type(error).__name__})"
                ) from error
            finally:
                running.pop()
            if (
                node
                and node.path in self.outcomes
                and not is_split_activation(node.layer)
            ):
                what = _difference(
                    self.outcomes[node.path], _outcome(results, scope.losses[start:])
                )
                if what:
                    found = self._found(node.layer if is_block else caller, what)
                    if what != "another mask":
                        raise found
            return results

        with (
            warnings.catch_warnings(action="ignore"),
            hooks.without_side_effects() as scope,
            hooks.diverted_method(keras.Layer, "__call__", call),
        ):
            scope.state_mapping |= self.weights
            try:
                results = model(inputs, training=self.root.mode)
            except Difference:
                raise
            except Exception as error:  # Keras wraps what a call raises.
                raise self._found(
                    self.root.layer, f"an error ({type(error).__name__})"
                ) from error
        if isinstance(results, dict):
            results = [results[key] for key in output_keys]
        if what := _difference(self.outcomes[()], _outcome(results, scope.losses)):
            raise self._found(self.root.layer, what)
        for layer, weight, twin in self.pairs:
            old, new = self.updated.get(id(weight)), scope.state_mapping[id(twin)]
            if (
                old is not None
                and old is not new
                and not _agree(_array(old), _array(new))
            ):
                raise Difference(layer, "other values to its weights")

    def _replayed(self, node: Node, inputs: list[Any], caller: Any, scope: Any) -> Any:
        """Return what the original layer gave, if it got the same."""
        given, results, losses = self.replays[node.path]
        for array in map(_array, inputs):
            if not any(_agree(other.astype(array.dtype), array) for other in given):
                raise self._found(caller, "other outputs")
        scope.losses += losses
        for result, mask in zip(results, self.outcomes[node.path].masks, strict=True):
            if mask is not None:  # A later layer of the original may have taken it off.
                set_keras_mask(result, keras.ops.convert_to_tensor(mask))
        return bare(results)

    def _found(self, layer: Any, what: str) -> Difference:
        """Return the first difference, of which later ones are only the effects."""
        self.first = self.first or Difference(layer, what)
        return self.first

    def _pair(self, node: Node, layer: Any, caller: Any, scope: Any) -> None:
        """Give a generated layer the weights of the original."""
        if node.frame:
            labelled = self.weight_labels[id(node.layer)]
            own = {weight.name: weight for weight in own_weights(layer)}
            originals = [labelled[name] for name in own if name in labelled]
            twins, owner = list(own.values()), node.layer
        else:
            originals, twins, owner = _weights(node.layer), _weights(layer), caller
            if node.wrapped:
                return
        if [(w.shape, w.dtype) for w in originals] != [
            (w.shape, w.dtype) for w in twins
        ]:
            raise self._found(owner, "other weights")
        for weight, twin in zip(originals, twins, strict=True):
            if self.twins.setdefault(id(weight), twin) is not twin:
                raise self._found(
                    owner,
                    f"two copies of the weight `{weight.path}`, which a wrapper layer shares with another step,",
                )
            if id(twin) not in scope.state_mapping:
                scope.state_mapping[id(twin)] = self.weights.get(
                    id(weight), weight._value
                )
                self.pairs.append((owner, weight, twin))
        for inner in layer._flatten_layers() if not node.frame else ():
            if isinstance(inner, keras.layers.Normalization):
                inner.finalize_state()


def _weights(layer: Any) -> list[Any]:
    """Return the weights and the states of a stateful layer."""
    if is_split_activation(layer):
        return own_weights(layer)
    layers = layer._flatten_layers()
    states = [
        state
        for x in layers
        if getattr(x, "stateful", False)
        for _, state in leaves(getattr(x, "states", []))
    ]
    return [w for each in layers for w in own_weights(each)] + states


def _first(args: Any, kwargs: dict[str, Any]) -> Any:
    return next(iter([*args, *kwargs.values()]))
