"""The functions that an expression may call. `FUNCTIONS` holds all that is known of each."""

import ast
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from codegen.expr.meter import Cost, Meter, check_bits, constant_cost


class Returns(Enum):
    """What a function returns."""

    NUMBER = auto()  # Given a tensor, a tensor.
    LENGTH = auto()  # A plain number, even for a list of tensors.
    TRUTH = auto()  # True or false.
    ITEM = auto()  # Something of the same type as the items that it is given.
    SAME_ITEMS = auto()  # A sequence of its argument's items.
    TUPLES = auto()  # A sequence of tuples, which hold its arguments' items.
    INTEGERS = auto()  # A sequence of whole numbers.


class Elementwise(NamedTuple):
    """The call becomes one of `ops.<op>`. `keywords` has the names that Keras changes."""

    op: str
    keywords: Mapping[str, str] = {}


class Pairwise(NamedTuple):
    """The arguments are combined two at a time with `ops.<op>`."""

    op: str


class Accumulated(NamedTuple):
    """The call stays Python, and joins a list's tensors with this operator."""

    operator: type[ast.operator]
    # The result for an empty list.
    start: int


class Unchanged(NamedTuple):
    """The call stays Python: it counts or moves a list's items without looking at them."""


class Refused(NamedTuple):
    """A tensor is an error, which comes with this help."""

    help: str


class Builtin(NamedTuple):
    compute: Callable[..., Any]
    # As in a `def`. One named `iterable` or `*iterables` is read once, from the start.
    parameters: str
    result: Returns
    on_tensors: Elementwise | Pairwise | Accumulated | Unchanged | Refused
    # What generated code calls, if that is not the built-in of the same name.
    python: str | None = None
    # The keywords that generated code spells out where the spec leaves them out.
    explicit_defaults: Mapping[str, Any] = {}
    cost: Cost = Meter.read
    # Whether it returns an iterator, which can be read only once.
    is_lazy: bool = False

    @property
    def takes_iterators(self) -> bool:
        return self.parameters.lstrip("*").startswith("iterable")

    @property
    def is_variadic(self) -> bool:
        return "*" in self.parameters


def _round_cost(meter: Meter, arguments: Sequence[Any]) -> None:
    match arguments:
        case int(), int(digits):  # Python computes `10 ** -digits`.
            check_bits(-digits)


def _product_cost(meter: Meter, arguments: Sequence[Any]) -> None:
    meter.read(arguments)
    if isinstance(factors := arguments[0], Iterable):
        check_bits(sum(n.bit_length() - 1 for n in factors if type(n) is int and n))


CONSTANTS = {"inf": math.inf, "pi": math.pi}
# What `isinstance` can test for.
TYPES = {each.__name__: each for each in (bool, dict, float, int, list, str, tuple)}
# A mapping's methods, with their parameters.
METHODS = {"get": "key, default=None, /", "items": ""}

_EXTREME = "iterable, /, *others, default=None, key=None"

FUNCTIONS: dict[str, Builtin] = {
    "abs": Builtin(abs, "x, /", Returns.NUMBER, Elementwise("abs")),
    "all": Builtin(all, "iterable, /", Returns.TRUTH, Refused("write `ops.all(x)`")),
    "any": Builtin(any, "iterable, /", Returns.TRUTH, Refused("write `ops.any(x)`")),
    "ceil": Builtin(
        math.ceil, "x, /", Returns.NUMBER, Elementwise("ceil"), python="math.ceil"
    ),
    "enumerate": Builtin(
        enumerate, "iterable, start=0", Returns.TUPLES, Unchanged(), is_lazy=True
    ),
    "exp": Builtin(
        math.exp, "x, /", Returns.NUMBER, Elementwise("exp"), python="math.exp"
    ),
    "float": Builtin(
        float, "x=0, /", Returns.NUMBER, Refused('write `ops.cast(x, "float32")`')
    ),
    "floor": Builtin(
        math.floor, "x, /", Returns.NUMBER, Elementwise("floor"), python="math.floor"
    ),
    "int": Builtin(
        int, "x=0, /, base=10", Returns.NUMBER, Refused('write `ops.cast(x, "int32")`')
    ),
    "isinstance": Builtin(
        isinstance,
        "value, types, /",
        Returns.TRUTH,
        Refused("test an optional input with `is None`"),
        cost=constant_cost,
    ),
    "len": Builtin(len, "items, /", Returns.LENGTH, Unchanged(), cost=constant_cost),
    "list": Builtin(list, "iterable=(), /", Returns.SAME_ITEMS, Unchanged()),
    "log": Builtin(
        math.log,
        "x, base=None, /",
        Returns.NUMBER,
        Elementwise("log"),
        python="math.log",
    ),
    "log10": Builtin(
        math.log10, "x, /", Returns.NUMBER, Elementwise("log10"), python="math.log10"
    ),
    "log2": Builtin(
        math.log2, "x, /", Returns.NUMBER, Elementwise("log2"), python="math.log2"
    ),
    "max": Builtin(max, _EXTREME, Returns.ITEM, Pairwise("maximum")),
    "min": Builtin(min, _EXTREME, Returns.ITEM, Pairwise("minimum")),
    "prod": Builtin(
        math.prod,
        "iterable, /, *, start=1",
        Returns.ITEM,
        Accumulated(ast.Mult, 1),
        python="math.prod",
        cost=_product_cost,
    ),
    "range": Builtin(
        range,
        "start, stop=None, step=1, /",
        Returns.INTEGERS,
        Refused("read a fixed size with `.shape`, or make a tensor with `ops.arange`"),
    ),
    "reversed": Builtin(
        reversed, "items, /", Returns.SAME_ITEMS, Unchanged(), is_lazy=True
    ),
    "round": Builtin(
        round,
        "number, ndigits=None",
        Returns.NUMBER,
        Elementwise("round", {"ndigits": "decimals"}),
        cost=_round_cost,
    ),
    "sorted": Builtin(
        sorted,
        "iterable, /, *, reverse=False",
        Returns.SAME_ITEMS,
        Refused("write `ops.sort(x)`"),
    ),
    "sqrt": Builtin(
        math.sqrt, "x, /", Returns.NUMBER, Elementwise("sqrt"), python="math.sqrt"
    ),
    "sum": Builtin(sum, "iterable, /, start=0", Returns.ITEM, Accumulated(ast.Add, 0)),
    "tuple": Builtin(tuple, "iterable=(), /", Returns.SAME_ITEMS, Unchanged()),
    "zip": Builtin(
        zip,
        "*iterables, strict=False",
        Returns.TUPLES,
        Unchanged(),
        explicit_defaults={"strict": False},
        is_lazy=True,
    ),
}


def function_of(node: ast.AST) -> Builtin | None:
    """Return the function that the node calls, if it is a call of one of `FUNCTIONS`."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return FUNCTIONS.get(node.func.id)
    return None


def tested_types(node: ast.AST) -> ast.expr | None:
    """Return the second argument of `isinstance`, whose names are types and no variables."""
    match node:
        case ast.Call(ast.Name("isinstance"), [_, types]):
            return types
    return None


def method_of(node: ast.AST) -> ast.Attribute | None:
    """Return `rates.get` for a call of one of a mapping's `METHODS`."""
    match node:
        case ast.Call(ast.Attribute(attr=name) as method) if name in METHODS:
            return method
    return None


def result_of(node: ast.AST) -> Returns | None:
    function = function_of(node)
    return function.result if function else None
