"""Turns saved `keras.ops` nodes and TensorFlow op layers into tensor expressions."""

import math
import re
from functools import cache
from typing import Any

from codegen.catalog import lookup
from codegen.importer.config import differences
from codegen.importer.config.upgrade import InexpressibleError
from codegen.importer.graph import GraphTensor, InputRef
from codegen.importer.readers.config_objects import (
    Entry,
)
from codegen.importer.readers.json_values import Array
from codegen.limits import MAX_EXPRESSION_LENGTH

_TF_CLASSES = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer", "InstanceMethod")
_OPERATORS = {
    "add": "+",
    "divide": "/",
    "multiply": "*",
    "power": "**",
    "subtract": "-",
    "true_divide": "/",
}
_TF_DTYPES = {"float": "float32", "double": "float64", "half": "float16"}
_TYPE_ATTRIBUTE = re.compile(r"T[a-z]*|TI|N|SrcT|Index|_\w+")


def is_operation(entry: Entry, *, has_modules: bool) -> bool:
    name, config = entry["class_name"], entry["config"]
    if name in _TF_CLASSES:
        return True
    if has_modules:
        return str(entry.get("module")).startswith(("keras.src.ops", "keras.src.activ"))
    # Keras 3 names no modules in an .h5 file. Only layers are `trainable` or not.
    is_layer = not isinstance(config, dict) or {"trainable", "layers"} & set(config)
    is_keras_3 = all(isinstance(node, dict) for node in entry.get("inbound_nodes", ()))
    return is_keras_3 and not is_layer and _function_of(name) is not None


def expression(
    entry: Entry, args: list[Any], kwargs: dict[str, Any], inputs: list[GraphTensor]
) -> tuple[str, int | None]:
    """Return the source of a call, and how many results it has; None if unknown."""
    kind, config = entry["class_name"], entry["config"]
    if kind == "TensorFlowOpLayer":
        name, args, kwargs = _from_kernel(config, args)
    elif kind in _TF_CLASSES:
        function = config.get("function") or config.get("method_name")
        name, args, kwargs = _from_function(str(function), args, kwargs)
    else:
        name, args, kwargs = _from_keras(kind, config, args, kwargs)
    source = _call(name, args, kwargs, inputs)
    if len(source) > MAX_EXPRESSION_LENGTH // 2:
        raise InexpressibleError(
            "it holds a large constant; make that a weight of a block"
        )
    return source, _results(name, args, kwargs)


def _results(name: str, args: list[Any], kwargs: dict[str, Any]) -> int | None:
    if name in ("split", "array_split"):
        parts = args[1]
        return len(parts) + 1 if isinstance(parts, list) else int(parts)
    if name in ("top_k", "moments"):
        return 2
    return kwargs.get("num") if name in ("unstack", "meshgrid") else 1


@cache
def _functions() -> dict[str, str]:
    longest_first = sorted(lookup.names("op"), key=lambda name: -name.count("."))
    return {name.rpartition(".")[2].replace("_", ""): name for name in longest_first}


def _function_of(class_name: str) -> str | None:
    if class_name == "GetItem":
        return "get_item"
    known = differences.OPERATION_NAMES.get(class_name)
    return known or _functions().get(class_name.lower())


def _from_keras(
    kind: str, config: Entry, args: list[Any], kwargs: dict[str, Any]
) -> tuple[str, list[Any], dict[str, Any]]:
    name = _function_of(kind)
    if name == "get_item":
        return name, args, kwargs
    given = {key: value for key, value in config.items() if key != "name"} | kwargs
    if kind == "ReLU":
        return _relu(args[0], **given)
    signature = lookup.find("op", name or "")
    if signature is None or signature.refusal:
        raise InexpressibleError("`keras.ops` has no such function")
    positional: list[Any] = []
    keywords: dict[str, Any] = {}
    rest = list(args)
    for key, argument in signature.arguments.items():
        if key.startswith("*"):
            positional, rest = positional + rest, []
        elif key in given or rest:
            value = given.pop(key) if key in given else rest.pop(0)
            default = argument.default
            is_default = value == (
                list(default) if isinstance(default, tuple) else default
            )
            if (
                not keywords
                and argument.positional
                and (argument.required or (key[0] == "x" and value is not None))
            ):
                positional.append(value)
            elif argument.required or not is_default:
                keywords[key] = value
    if rest or any(value is not None for value in given.values()):
        raise InexpressibleError(f"`ops.{name}` does not take its arguments any more")
    return signature.name, positional, keywords


def _relu(
    x: InputRef, negative_slope: float = 0, max_value: Any = None, threshold: float = 0
) -> tuple[str, list[Any], dict[str, Any]]:
    """`keras.activations.relu` does more than `ops.relu`."""
    if threshold or (negative_slope and max_value is not None):
        raise InexpressibleError("write it as a ReLU layer")
    if max_value is not None:
        return "clip", [x, 0.0, max_value], {}
    return (
        ("leaky_relu", [x, negative_slope], {}) if negative_slope else ("relu", [x], {})
    )


def tf_namespace(path: str) -> str:
    """Return `math` for `compat.v1.math.add`."""
    return path.removeprefix("compat.v1.").rpartition(".")[0]


def kernel_function(kernel: str) -> str:
    """Return the name of the function that a `TensorFlowOpLayer`'s kernel computes."""
    name = re.sub("(?<=.)(?=[A-Z])", "_", kernel).lower()
    return differences.TF_KERNELS.get(kernel, (name,))[0]


def _from_function(
    path: str, args: list[Any], kwargs: dict[str, Any]
) -> tuple[str, list[Any], dict[str, Any]]:
    name = path.rpartition(".")[2]
    given = {k: v for k, v in kwargs.items() if k != "name" and v is not None}
    for key, harmless in differences.TF_DEFAULTS.items():
        if given.get(key) in harmless:
            del given[key]
    if name == "getitem" and given.keys() <= {"slice_spec"}:
        return "get_item", [args[0], _index(given.get("slice_spec"))], {}
    function = differences.TF_FUNCTIONS.get(name)
    # The functions of TensorFlow 1 have the same names, and other results.
    if (
        function is None
        or tf_namespace(path) not in differences.TF_NAMESPACES
        or path.startswith("compat.v1.image")
    ):
        raise InexpressibleError(f"`tf.{path}` has no known equivalent")
    missing = [key for key in function.positional if key not in given]
    positional = [given.pop(key, None) for key in function.positional]
    keywords = dict(function.absent)
    for old, new in function.keywords.items():
        if old in given:
            keywords[new] = given.pop(old)
    if name in ("concat", "stack") and not isinstance(args[0], list):
        args = [args[:1]]
    if name == "matmul":
        args = [_swapped(args[0], given.pop("transpose_a", False))]
        positional = [_swapped(positional[0], given.pop("transpose_b", False))]
    if name == "split" and isinstance(sizes := positional[0], list):
        if min(sizes[:-1], default=0) < 0:
            raise InexpressibleError("`ops.split` takes positions, and one size is -1")
        positional = [[sum(sizes[:end]) for end in range(1, len(sizes))]]
    if name == "pad" and (mode := given.pop("mode", "constant").lower()) != "constant":
        keywords = {"mode": mode}
    if lost := missing + [key for key, value in given.items() if value]:
        raise InexpressibleError(
            f"`tf.{path}` has no known equivalent for its `{lost[0]}`"
        )
    if keywords.get("keepdims") is False:
        del keywords["keepdims"]
    return function.name, [args[0], *positional], keywords


class _Source(str):
    """An argument that is an expression already."""


def _swapped(operand: Any, is_transposed: bool) -> Any:
    return (
        _Source(f"ops.swapaxes({_text(operand)}, -1, -2)") if is_transposed else operand
    )


def _index(saved: Any) -> Any:
    if isinstance(saved, dict):
        return slice(saved["start"], saved["stop"], saved["step"])
    return [_index(item) for item in saved] if isinstance(saved, list) else saved


def _from_kernel(
    config: Entry, args: list[Any]
) -> tuple[str, list[Any], dict[str, Any]]:
    kernel = config["node_def"]["op"]
    operands = list(args[0]) if isinstance(args[0], list) else [args[0]]
    constants = {
        int(at): value for at, value in (config.get("constants") or {}).items()
    }
    for position in sorted(constants):
        operands.insert(position, constants[position])
    attributes = {
        differences.TF_ATTRIBUTES.get(key, key): _attribute(value)
        for key, value in config["node_def"].get("attr", {}).items()
        if not _TYPE_ATTRIBUTE.fullmatch(key)
    }
    if kernel == "StridedSlice":
        return "get_item", [operands[0], _strided(operands[1:], attributes)], {}
    if kernel == "ConcatV2":
        return _from_function("concat", [operands[:-1]], {"axis": operands[-1]})
    if kernel == "Pack":
        return _from_function("stack", [operands], attributes)
    name = kernel_function(kernel)
    function = differences.TF_FUNCTIONS.get(name, differences.Function(name))
    _, rest = differences.TF_KERNELS.get(kernel, (name, function.positional))
    if len(operands) > len(rest) + 1:
        raise InexpressibleError(f"the kernel `{kernel}` has no known equivalent")
    given = attributes | dict(zip(rest, operands[1:], strict=False))
    return _from_function(name, operands[:1], given)


def _attribute(saved: Entry) -> Any:
    match saved:
        case {"type": str(name)}:
            dtype = name.removeprefix("DT_").lower()
            return _TF_DTYPES.get(dtype, dtype)
        case {"i": number}:
            return int(number)
        case {"list": items}:
            return [int(number) for number in items.get("i", [])] or None
    return next(iter(saved.values()), None)


def _strided(bounds: list[Any], masks: dict[str, int]) -> list[Any]:
    index: list[Any] = []
    for axis, (start, stop, step) in enumerate(zip(*bounds, strict=True)):
        marked = {key for key, mask in masks.items() if mask >> axis & 1}
        if "ellipsis_mask" in marked:
            index.append(...)
        elif "new_axis_mask" in marked:
            index.append(None)
        elif "shrink_axis_mask" in marked:
            index.append(start)
        else:
            start = None if "begin_mask" in marked else start
            stop = None if "end_mask" in marked else stop
            index.append(slice(start, stop, None if step == 1 else step))
    return index


def _call(
    name: str, args: list[Any], kwargs: dict[str, Any], inputs: list[GraphTensor]
) -> str:
    if name == "get_item":
        parts = args[1] if isinstance(args[1], list) else [args[1]]
        return f"{_text(args[0])}[{', '.join(map(_text, parts))}]"
    if name == differences.UNCHANGED:
        return _text(args[0])
    if name in _OPERATORS:
        args = [Array(a, "float32") if isinstance(a, list) else a for a in args]
        # On TensorFlow only the function promotes integers, as the original did.
        dtypes = {tensor.dtype or "float32" for tensor in inputs}
        if len(dtypes) == 1 and "float" in dtypes.pop() and not kwargs:
            return f"({_text(args[0])}) {_OPERATORS[name]} ({_text(args[1])})"
    written = [*map(_text, args), *(f"{k}={_text(v)}" for k, v in kwargs.items())]
    return f"ops.{name}({', '.join(written)})"


def _text(value: Any) -> str:
    match value:
        case InputRef(index):
            return f"_{index}"
        case _Source():
            return value
        case Array(list(items), dtype):
            said = "" if dtype in ("float32", "float64") else f", dtype={dtype!r}"
            return f"ops.array({_text(items)}{said})"
        case Array(number):
            return _text(number)
        case list():
            return f"[{', '.join(map(_text, value))}]"
        case slice():
            parts = (value.start, value.stop, value.step)
            bounds = ["" if part is None else _text(part) for part in parts]
            return ":".join(bounds if bounds[2] else bounds[:2])
        case float() if not math.isfinite(value):
            return f"float('{value}')"
        case None | bool() | int() | float() | str():
            return repr(value)
    if value is ...:
        return "..."
    raise InexpressibleError("one of its arguments is an object")
