"""Reads how a layer was called, in the node formats of Keras 1, 2 and 3."""

from collections.abc import Callable, Container
from typing import Any, NamedTuple

from codegen.catalog import lookup
from codegen.importer.graph import Layer

_CONSTANT = "_CONSTANT_VALUE"


class Reference(NamedTuple):
    """One result of one call of a layer."""

    layer: str
    call: int
    result: int
    rank: int | None = None
    dtype: str | None = None


def read_call(node: Any, names: Container[str]) -> tuple[list[Any], dict[str, Any]]:
    """Return the arguments, with a `Reference` for each tensor."""
    if (
        isinstance(node, dict)
        and isinstance(node.get("args"), list)
        and "kwargs" in node
    ):
        return _replaced(node["args"], _keras_3), _replaced(node["kwargs"], _keras_3)
    kwargs: dict[str, Any] = {}

    def first(value: Any) -> Any:
        """Keras 2 gives each tensor of the first argument a copy of the keywords."""
        match value:
            case [str(name), int(call), result, *more]:
                kwargs.update(*more)
                return result if name == _CONSTANT else Reference(name, call, result)
            case {**entries}:
                return {key: first(item) for key, item in entries.items()}
        return [first(item) for item in _as_list(value)]

    def keyword(value: Any) -> Reference | None:
        match value:
            case [str(name), int(call), int(result)] if name in names:
                return Reference(name, call, result)
        return None

    inputs = first(node)
    if isinstance(inputs, list) and len(inputs) == 1:
        inputs = inputs[0]
    return [inputs], _replaced(kwargs, keyword)


def read_ends(saved: Any) -> list[tuple[str | None, Reference]]:
    """Return a model's inputs or outputs in Keras' order, with their keys if any."""
    match saved:
        case [str(name), int(call), int(result)]:
            return [(None, Reference(name, call, result))]
        case dict(entries):
            return [
                (f"{key}_{inner}" if inner else key, reference)
                for key in sorted(entries)
                for inner, reference in read_ends(entries[key])
            ]
    return [end for item in _as_list(saved) for end in read_ends(item)]


def _as_list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError(f"a `{type(value).__name__}` stands where a tensor should")
    return value


def _keras_3(value: Any) -> Reference | None:
    match value:
        case {"class_name": "__keras_tensor__", "config": dict(tensor)}:
            name, call, result = tensor["keras_history"]
            rank = None if tensor["shape"] is None else len(tensor["shape"])
            return Reference(name, call, result, rank, tensor["dtype"])
    return None


def _replaced(value: Any, replacement: Callable[[Any], Any]) -> Any:
    if (new := replacement(value)) is not None:
        return new
    if isinstance(value, dict):
        return {key: _replaced(item, replacement) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, replacement) for item in value]
    return value


def with_references(value: Any, replacement: Callable[[Reference], Any]) -> Any:
    """Return the value with each `Reference` in it replaced."""
    return _replaced(
        value, lambda v: replacement(v) if isinstance(v, Reference) else None
    )


def flattened(value: Any) -> list[Any]:
    """Return the leaves of a structure, in Keras' order."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list):
        return [leaf for item in value for leaf in flattened(item)]
    return [value]


def by_name(layer: Layer, args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return a call's arguments under the names that Keras 3 has for them."""
    signature = None if layer.graph else lookup.find("layer", layer.type)
    names = list(signature.call) if signature and signature.call else ["inputs"]
    names += [f"argument_{number}" for number in range(len(names), len(args))]
    call = dict(zip(names, args, strict=False)) | kwargs
    if "initial_state" in names and isinstance(given := call.get(names[0]), list):
        call[names[0]], call["initial_state"] = given[0], given[1:]
    return {
        key: value
        for key, value in call.items()
        if any(v is not None for v in flattened(value))
    }


def count_results(layer: Layer, call: dict[str, Any]) -> int:
    """Return how many tensors a call gives, as far as its arguments tell."""
    if layer.graph:
        return len(layer.graph.outputs)
    arguments = layer.arguments
    if layer.type == "Bidirectional" and "layer" in arguments:
        states = count_results(arguments["layer"], {}) - 1
        return (1 if arguments["merge_mode"] else 2) + 2 * states
    if arguments.get("return_state"):
        return 1 + _count_states(layer)
    return 2 if call.get("return_attention_scores") else 1


def _count_states(layer: Layer) -> int:
    if cells := layer.arguments.get("cell") or layer.arguments.get("cells"):
        return sum(map(_count_states, flattened(cells)))
    return 2 if "LSTM" in layer.type else 1
