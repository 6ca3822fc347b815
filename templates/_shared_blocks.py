"""Added to the `_support.py` of packages that share a block, from the first comment on."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import keras
from keras import KerasTensor, tree

from ._support import (
    InlineLayer,
    Pinned,
    Shape,
    _attributes,
    _first_set,
    _is_nested_block,
    _lengths,
    _sublayers,
    as_model,
    eagerly,
    named_layers,
)

# ---- Sharing a block between inputs of different shapes
#
# The block is made afresh for each new shape, so that it reads that shape. Then each
# of its layers and weights is replaced by the first one of that name. One with
# weights must therefore come out the same for each shape.


class _Originals:
    """The layers of a shared block, by name."""

    def __init__(self, layers: Iterable[keras.Layer]) -> None:
        self._by_name = {layer.name: [layer] for layer in layers}

    def replacing(self, fresh: keras.Layer) -> keras.Layer:
        """Return the layer to call in its place. One with other arguments is new."""
        known = self._by_name.setdefault(fresh.name, [])
        if fresh.weights or (known and hasattr(fresh, "adapt")):
            first, is_block = known[0], isinstance(fresh, InlineLayer)
            if is_block and _settings(fresh) != _settings(first):
                return _adopt(fresh, first)
            return first
        for layer in known:
            if _settings(layer) == _settings(fresh):
                return layer
        while known and fresh.name in self._by_name:
            fresh.name += f".{len(known)}"
        self._by_name.setdefault(fresh.name, [fresh])  # The new name is taken too.
        known.append(fresh)
        return fresh


def _settings(layer: keras.Layer) -> Any:
    return type(layer), {**_arguments(layer), "trainable": None}


def _arguments(made: Any) -> dict[str, Any]:
    try:
        config = made.get_config()
    except NotImplementedError:  # An imported layer need not have a config.
        names = inspect.signature(type(made).__init__).parameters
        config = {
            name: getattr(made, name, None)
            for name in (*names, "trainable", "dtype_policy")
        }
    return _without_names(config)


def _without_names(config: dict[str, Any]) -> dict[str, Any]:
    """Leave out the names of layers, which Keras numbers anew for each one."""
    ends = ("input_layers", "output_layers", "places") if "layers" in config else ()
    names = ("name", *ends)
    return {key: _plain(value) for key, value in config.items() if key not in names}


def _plain(value: Any) -> Any:
    """Return an argument as data that compares by value."""
    if isinstance(value, dict):
        if "class_name" in value and isinstance(value.get("config"), dict):
            if value["class_name"].endswith("DTypePolicy"):
                return value["config"].get("name")
            return {"class": value["class_name"], **_without_names(value["config"])}
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, keras.DTypePolicy):
        return value.name
    if hasattr(value, "get_config") and not isinstance(value, type):
        return {"class": type(value).__name__, **_arguments(value)}
    return value.tolist() if hasattr(value, "tolist") else value


def _differences(old: Any, new: Any, *path: str) -> Iterator[tuple[str, Any, Any]]:
    if all(isinstance(x, list) and x and isinstance(x[0], dict) for x in (old, new)):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), *path, str(key))
    elif old is not new and old != new:
        yield ".".join(path), old, new


class _Need(NamedTuple):
    """A layer, or a block's own weight, as one call would make it."""

    arguments: dict[str, Any]
    shapes: list[Shape]


def _needs(block: keras.Layer, prefix: str = "") -> dict[str, _Need]:
    return {
        name: _Need(_plain(layer), [tuple(weight.shape) for weight in layer.weights])
        for name, layer in named_layers(block, prefix)
    }


def _require_same_weights(
    block: str, first: dict[str, _Need], later: dict[str, _Need]
) -> None:
    """Refuse a later call that the layers and weights of the first cannot serve."""
    start = f"A later call of the shared block `{block}` needs"
    for name, need in later.items():
        made = first.get(name)
        if made is None:
            if need.shapes:
                raise ValueError(
                    f"{start} the layer `{name}`, which has weights and which its "
                    "first call does not make."
                )
        elif made.shapes or need.shapes:
            for argument, old, new in _differences(made.arguments, need.arguments):
                raise ValueError(
                    f"{start} `{name}` with `{argument}` set to {new!r}, but its first "
                    f"call sets {old!r}. A layer with weights has one set of arguments."
                )
            if made.shapes != need.shapes:
                raise ValueError(
                    f"{start} `{name}` with weights of the shapes {need.shapes}, but "
                    f"its first call makes {made.shapes}."
                )


class SharedBlock:
    """Calls a block's function several times, with one set of weights.

    While the calls have one shape, the block is a nested model. Otherwise its layers
    join the outer model, since Keras cannot reload a layer that two models share.
    """

    def __init__(
        self,
        block: Callable[..., Any],
        name: str,
        *,
        reads_shapes: bool = False,
        pinned: bool = False,
    ) -> None:
        self._block, self._name = block, name
        # What the first call was given, with None for an optional input left out.
        self._first: list[Any] = []
        self._reads_shapes, self._pinned = reads_shapes, pinned
        self._model: Any = None
        self._nested_calls: list[tuple[Any, bool | None, Any]] = []
        self._originals: _Originals | None = None
        self._pins: dict[int, Pinned] = {}

    @property
    def trainable(self) -> bool:
        return bool(self._model.trainable)

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self._model.trainable = value

    def __call__(self, *args: Any, mode: bool | None = None, **kwargs: Any) -> Any:
        given = _in_order(self._block, *args, **kwargs)
        tensors = [x for x in given if x is not None]
        if self._model is None:
            self._first = given
            self._model = as_model(self._block, *given, name=self._name)
        if self._originals is None and all(map(self._fits, self._first, given)):
            inputs = tensors if tensors[1:] else tensors[0]
            outputs = self._call(self._model, self._pinned, mode, inputs)
            self._nested_calls.append((tensors, mode, outputs))
            return outputs
        # The first model may have been frozen since, so it is made again to compare.
        first = _needs(as_model(self._block, *self._first, name=self._name))
        fresh = as_model(self._block, *given, name=self._name)
        _require_same_weights(self._name, first, _needs(fresh))
        if self._originals is None:
            self._originals = _Originals(x for _, x in named_layers(self._model))
            for earlier in self._nested_calls:
                self._unnest(self._model, self._pinned, *earlier)
        return self._unnest(fresh, self._pinned, tensors, mode)

    def _fits(self, first: KerasTensor | None, later: KerasTensor | None) -> bool:
        if first is None or later is None:
            return first is later
        if self._reads_shapes:
            return bool(first.shape == later.shape)
        return _covers(first.shape, later.shape)

    def _original_of(self, fresh: keras.Layer) -> keras.Layer:
        assert self._originals
        return self._originals.replacing(fresh)

    def _call(
        self, layer: Any, pinned: bool, mode: bool | None, /, *args: Any, **kwargs: Any
    ) -> Any:
        if not (pinned and layer._call_has_training_arg):
            return layer(*args, **kwargs)
        if id(layer) not in self._pins:
            self._pins[id(layer)] = Pinned(layer)
        kwargs |= {} if mode is None else {"mode": mode}
        return self._pins[id(layer)](*args, **kwargs)

    def _unnest(
        self,
        model: Any,
        pinned: bool,
        inputs: Any,
        mode: bool | None,
        outputs: Any = (),
    ) -> Any:
        """Call a model's layers one by one. `outputs` become their results."""
        given = tree.flatten(inputs)
        tensors = dict(zip(map(id, model.inputs), given, strict=True))
        kept = list(zip(model.outputs, tree.flatten(outputs), strict=False))
        for _, nodes in sorted(model._nodes_by_depth.items(), reverse=True):
            for node in (node for node in nodes if not node.is_input):
                layer, is_pinned, own_mode = node.operation, pinned, mode
                args, kwargs = node.arguments.fill_in(tensors)
                if isinstance(layer, Pinned):
                    own_mode = _first_set(kwargs.pop("mode", None), layer.mode, mode)
                    layer, is_pinned = layer.layer, True
                if not isinstance(layer, keras.Layer):
                    results = layer(*args, **kwargs)
                elif _is_nested_block(layer.name, _sublayers(layer)):
                    results = self._unnest(layer, is_pinned, args, own_mode)
                else:
                    layer = self._original_of(layer)
                    results = self._call(layer, is_pinned, own_mode, *args, **kwargs)
                for own, result in zip(
                    node.outputs, tree.flatten(results), strict=True
                ):
                    tensors[id(own)] = result
                    for _, old in (pair for pair in kept if pair[0] is own):
                        tensors[id(own)] = _take_over(old, tensors[id(own)], given)
        for own, old in kept:
            if tensors[id(own)] is not old:
                _take_over(old, tensors[id(own)], [tensors[id(own)]])
        return tree.map_structure(lambda x: tensors[id(x)], model.output)


def _in_order(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> list[Any]:
    """Return a value for each of a block's inputs: None for one that is left out."""
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return [value for key, value in bound.arguments.items() if key != "training"]


def _take_over(old: KerasTensor, new: KerasTensor, in_use: list[KerasTensor]) -> Any:
    """Have the call that gave `new` give `old`, which later layers already read."""
    operation, node, position = new._keras_history
    if any(new is x for x in in_use):
        new = keras.layers.Identity(autocast=False)(new)
        operation, node, position = new._keras_history
    operation._inbound_nodes[node].outputs[position] = old
    old._keras_history = new._keras_history
    return old


def _covers(general: Sequence[int | None], shape: Sequence[int | None]) -> bool:
    pairs = zip(general, shape, strict=False)
    return len(general) == len(shape) and all(a in (None, b) for a, b in pairs)


def reads_each_shape(kind: Any) -> Any:
    """Have a shared block's class read the shapes of each call, and not of the first."""
    call, compute_output_spec = kind.call, kind.compute_output_spec

    def copy_for(layer: keras.Layer, args: Any, kwargs: Any) -> keras.Layer:
        _, *inputs = _in_order(call, layer, *args, **kwargs)
        copy = _Copies.of(layer).find(inputs)
        vars(copy)["_trainable"] = layer.trainable
        return copy

    @functools.wraps(call)
    def call_for_shape(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return call(copy_for(self, args, kwargs), *args, **kwargs)

    def output_spec_for_shape(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return compute_output_spec(copy_for(self, args, kwargs), *args, **kwargs)

    kind.call, kind.compute_output_spec = call_for_shape, output_spec_for_shape
    return kind


# The shape of each input, or None for an optional one that is left out.
_Shapes = tuple[Any, ...]


class _Copies:
    """A layer and its copies for other shapes, in an object that Keras ignores."""

    def __init__(self, layer: keras.Layer) -> None:
        self._layer = layer
        self.originals = _Originals(_sublayers(layer))
        self._by_shapes: dict[_Shapes, keras.Layer] = {}

    @staticmethod
    def of(layer: keras.Layer) -> "_Copies":
        if "_copies" not in vars(layer):
            vars(layer)["_copies"] = _Copies(layer)
        copies: _Copies = vars(layer)["_copies"]
        return copies

    def find(self, inputs: Sequence[Any]) -> keras.Layer:
        layer, tensors = self._layer, tree.flatten(inputs)
        if not self._by_shapes:
            built = [
                None if shape is None else tree.map_shape_structure(KerasTensor, shape)
                for shape in _in_order(layer.build, **layer._build_shapes_dict)
            ]
            self._by_shapes[_shapes_of(tree.flatten(built))] = layer
        shapes = _shapes_of(tensors)
        if shapes not in self._by_shapes:
            if not isinstance(tensors[0], KerasTensor):
                shapes = self._as_built(shapes)
            if shapes not in self._by_shapes:
                # The layer may have been frozen or quantized since its first call.
                as_first = _symbolic(next(iter(self._by_shapes)), inputs)
                with eagerly():
                    if not all(x.built for x in layer._flatten_layers()):
                        layer.compute_output_spec(*as_first)  # It is being reloaded.
                    _, first = self._copy_for(as_first)
                    copy, later = self._copy_for(_symbolic(shapes, inputs))
                _require_same_weights(layer.name, first, later)
                self._by_shapes[shapes] = _adopt(copy, layer)
        return self._by_shapes.get(shapes, layer)

    def _copy_for(self, inputs: Sequence[Any]) -> tuple[keras.Layer, dict[str, _Need]]:
        """Return the layer as a first call on these inputs would build it."""
        copy = type(self._layer).from_config(self._layer.get_config())
        prefix, add_weight, own = f"{copy.name}_", copy.add_weight, {}

        def add_and_record(*, name: str, **arguments: Any) -> Any:
            weight = add_weight(name=name, **arguments)
            own[prefix + name] = _Need(_plain(arguments), [tuple(weight.shape)])
            return weight

        vars(copy)["add_weight"] = add_and_record  # A weight forgets its initializer.
        copy(*inputs)
        del vars(copy)["add_weight"]
        return copy, own | _needs(copy, prefix)

    def share_with(self, original: keras.Layer) -> None:
        """Have all copies, later ones too, use the weights of another layer."""
        self.originals = _Copies.of(original).originals
        for copy in self._by_shapes.values():
            if copy is not self._layer:
                _adopt(copy, original)

    def _as_built(self, shapes: _Shapes) -> _Shapes:
        """Return the shapes that real tensors had when the model was built."""

        def fits(built: Shape | None, shape: Shape | None) -> bool:
            if built is None or shape is None:
                return built is shape
            pairs = zip(built, shape, strict=False)
            return len(built) == len(shape) and all(
                None in pair or pair[0] == pair[1] for pair in pairs
            )

        def like(built: Shape | None, shape: Shape | None) -> Shape | None:
            if shape and built and len(shape) == len(built):
                return tuple(m and n for n, m in zip(shape, built, strict=True))
            return shape and (None, *shape[1:])

        fitting = [each for each in self._by_shapes if all(map(fits, each, shapes))]
        if fitting:
            return min(fitting, key=lambda each: tree.flatten(each).count(None))
        return tuple(map(like, next(iter(self._by_shapes)), shapes))


def _symbolic(shapes: _Shapes, like: Sequence[Any]) -> Any:
    """Return inputs of these shapes, with the dtypes and the structure of `like`."""
    tensors = [
        None if shape is None else KerasTensor(shape, getattr(x, "dtype", None))
        for shape, x in zip(shapes, tree.flatten(like), strict=True)
    ]
    return tree.pack_sequence_as(like, tensors)


def _shapes_of(tensors: Iterable[Any]) -> _Shapes:
    return tuple(None if x is None else tuple(_lengths(x)) for x in tensors)


def _adopt(copy: keras.Layer, original: keras.Layer) -> keras.Layer:
    """Give a block's copy the weights, layers and losses of the original."""
    originals = _Copies.of(original).originals

    def shared(name: str, value: Any) -> Any:
        if isinstance(value, keras.Layer):
            layer = originals.replacing(value)
            if layer is value and not layer.weights and layer not in original._layers:
                original._layers.append(layer)
            return layer
        if isinstance(value, keras.Variable | keras.random.SeedGenerator):
            return getattr(original, name)
        if isinstance(value, dict):
            return {key: shared(name, item) for key, item in value.items()}
        return [shared(name, x) for x in value] if isinstance(value, list) else value

    for name, value in _attributes(copy).items():
        if not name.startswith("_"):
            vars(copy)[name] = shared(name, value)
    vars(copy)["add_loss"] = original.add_loss
    _Copies.of(copy).share_with(original)
    return copy
