"""The stand-ins that traced code computes with. Each holds the real value as well."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import keras
import numpy as np
from keras.src.backend import Variable

from codegen.importer.tracing import call_sites
from codegen.importer.tracing.trace import UntraceableError

if TYPE_CHECKING:
    from codegen.importer.tracing.recorder import Recorder

_ARITHMETIC = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
}
_LOGIC = {"matmul": "@", "and": "&", "or": "|", "xor": "^"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNARY = {"neg": "-{}", "pos": "{}", "invert": "~{}", "abs": "abs({})"}
# Methods of the arrays of NumPy, JAX and PyTorch that mean the same as an op.
_METHODS = ("max", "mean", "min", "prod", "squeeze", "sum", "swapaxes")

READS_VALUES = "takes a tensor's values out of `keras.ops`"

Operator = tuple[Callable[..., Any], str]


def _operators(binary: dict[str, str]) -> Iterator[tuple[str, Operator]]:
    for name, sign in binary.items():
        function = getattr(operator, f"__{name}__")
        yield f"__{name}__", (function, f"{{0}} {sign} {{1}}")
        if name not in _COMPARISONS:
            yield f"__r{name}__", (_reflected(function), f"{{1}} {sign} {{0}}")


def _reflected(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda right, left: function(left, right)


# Each special method's function, and its expression.
OPERATORS: dict[str, Operator] = {
    **dict(_operators(_ARITHMETIC | _LOGIC | _COMPARISONS)),
    **{f"__{name}__": (getattr(operator, name), form) for name, form in _UNARY.items()},
    "__getitem__": (operator.getitem, "{}[{}]"),
}


class Proxy:
    recorder: Recorder
    actual: Any
    # A `Value`, a `WeightRead`, or the number that a constant scalar holds.
    operand: Any


class Tensor(Proxy):
    """A tensor, or a size that is known only at run time."""

    __array_ufunc__ = None  # So that NumPy leaves `array * tensor` to this class.
    __hash__ = object.__hash__

    def __init__(self, recorder: Recorder, real: Any, operand: Any) -> None:
        self.recorder, self.actual, self.operand = recorder, real, operand
        self.had_mask = recorder.mask_on(real) is not None
        # Whether attention has read it, which takes off any mask.
        self.was_attended = False
        # Its items, if it was put together from sizes.
        self.listed_sizes: tuple[Any, ...] | None = None

    @property
    def is_size(self) -> bool:
        return isinstance(self.actual, int | float)

    @property
    def shape(self) -> Shape:
        return self.recorder.shape(self, is_op=False)

    @property
    def ndim(self) -> int:
        return 0 if self.is_size else len(self.actual.shape)

    @property
    def dtype(self) -> Any:
        self.recorder.compares_dtypes |= call_sites.is_compared_by_user()
        return self.actual.dtype

    @property
    def T(self) -> Any:
        return keras.ops.transpose(self)

    @property
    def _keras_mask(self) -> Tensor | None:
        return self.recorder.mask_of(self)

    @_keras_mask.setter
    def _keras_mask(self, mask: Tensor | None) -> None:
        self.recorder.set_mask(self, mask)

    @_keras_mask.deleter
    def _keras_mask(self) -> None:
        self.recorder.set_mask(self, None)

    def __getitem__(self, key: Any) -> Any:
        return self.recorder.operate("__getitem__", self, key)

    def get_shape(self) -> Shape:
        return self.shape

    def astype(self, dtype: Any) -> Any:
        return keras.ops.cast(self, dtype)

    def reshape(self, first: Any, *rest: Any) -> Any:
        is_whole = isinstance(first, list | tuple)
        return keras.ops.reshape(self, first if is_whole else (first, *rest))

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS and hasattr(self.actual, name):
            return lambda *args, **kwargs: getattr(keras.ops, name)(
                self, *args, **kwargs
            )
        if name == "numpy":
            self._refuse()
        raise AttributeError(f"a traced tensor has no `{name}`")

    def __len__(self) -> int:
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        if not self.is_size:
            self.recorder.refuse("branches on a tensor's values")
        if not self.recorder.is_asserting(bool(self.actual)):
            raise UntraceableError("branches on a size that is known only at run time")
        return bool(self.actual)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        if self.is_size:
            raise UntraceableError("needs a Python number for a size that varies")
        self.recorder.refuse(READS_VALUES)

    __array__ = __float__ = __index__ = __int__ = __tf_tensor__ = _refuse


class FixedInt(int, Proxy):
    """A size that is known once the model is built, or a number made of such sizes."""


class FixedFloat(float, Proxy):
    """As `FixedInt`."""


def fixed(recorder: Recorder, real: float, operand: Any) -> Proxy:
    number = FixedInt(real) if isinstance(real, int) else FixedFloat(real)
    number.recorder, number.actual, number.operand = recorder, real, operand
    return number


class Table(np.ndarray[Any, Any]):
    """A NumPy array that a layer holds. It becomes a tensor once a tensor indexes it."""

    # The attribute that holds it.
    label: str
    as_tensor: Callable[[Any], Tensor]

    def __getitem__(self, key: Any) -> Any:
        parts: list[Any] = []
        mapped(parts.append, key)
        array = np.asarray(self)
        if any(isinstance(part, Tensor) for part in parts) and hasattr(
            self, "as_tensor"
        ):
            return self.as_tensor(array)[key]
        return array[key]


class Shape(tuple[Any, ...]):
    """The sizes of a tensor. Passed on whole, it is written whole."""

    of: Tensor
    template: str

    def __getitem__(self, key: Any) -> Any:
        size = super().__getitem__(key)
        if isinstance(size, Proxy):
            size.recorder.name(size)
        return size

    @property
    def rank(self) -> int:
        return len(self)

    def as_list(self) -> list[Any]:
        return list(self)


def _tensor_method(name: str) -> Callable[..., Any]:
    def method(self: Tensor, *others: Any) -> Any:
        if name in ("__eq__", "__ne__") and isinstance(others[0], str | None):
            return NotImplemented
        return self.recorder.operate(name, self, *others)

    return method


def _number_method(name: str) -> Callable[..., Any]:
    def method(self: Proxy, *others: Any) -> Any:
        if self.recorder.is_recording and all(
            isinstance(x, int | float) for x in others
        ):
            return self.recorder.operate(name, self, *others)
        if any(isinstance(x, Tensor) for x in others):
            return NotImplemented
        return OPERATORS[name][0](self.actual, *others)

    return method


for _name in OPERATORS:
    setattr(Tensor, _name, _tensor_method(_name))
for _name in [*dict(_operators(_ARITHMETIC)), "__neg__"]:
    setattr(FixedInt, _name, _number_method(_name))
    setattr(FixedFloat, _name, _number_method(_name))


def _extreme(builtin: Callable[..., Any], op: str) -> Callable[..., Any]:
    def extreme(*values: Any, **options: Any) -> Any:
        if len(values) > 1 and any(isinstance(x, Tensor) and x.is_size for x in values):
            recorder = next(x.recorder for x in values if isinstance(x, Tensor))
            template = recorder.template()
            text = f"{op}({', '.join(map(template.text, values))})"
            return recorder.step(text, template, builtin(real(values)))
        return builtin(*values, **options)

    return extreme


# These compare their arguments, which for a size that varies would be a branch.
BUILTINS = {"max": _extreme(max, "max"), "min": _extreme(min, "min")}


def is_tensor(value: Any) -> bool:
    """Whether a layer would take it for a tensor."""
    if isinstance(value, Tensor | Variable | np.ndarray):
        return True
    return not isinstance(value, int | float | str | None) and keras.ops.is_tensor(
        value
    )


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield what nested lists and mappings hold, each after its path, as in `[0]`."""
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}[{key}]")
    else:
        yield path, value


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Return the same nesting, with `function` applied to the leaves and to slices' ends."""
    if isinstance(value, dict):
        return {key: mapped(function, item) for key, item in value.items()}
    if isinstance(value, list):
        return [mapped(function, item) for item in value]
    if isinstance(value, tuple):
        items = (mapped(function, item) for item in value)
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if isinstance(value, slice):
        return slice(*mapped(function, [value.start, value.stop, value.step]))
    return function(value)


def real(value: Any) -> Any:
    return mapped(lambda x: x.actual if isinstance(x, Proxy) else x, value)
