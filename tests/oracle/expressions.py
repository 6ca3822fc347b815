"""Evaluates a spec's expressions with Python's own `eval`."""

import ast
import math
import re
from functools import cache, partial, reduce

import keras
from keras import ops

from tests.oracle.tensors import Tensor, apply_op, mask_of, tensors_in

BINARY_OPERATORS = {
    "add": ops.add,
    "sub": ops.subtract,
    "mul": ops.multiply,
    "truediv": ops.divide,
    "floordiv": ops.floor_divide,
    "mod": ops.mod,
    "pow": ops.power,
    "matmul": ops.matmul,
    "and": ops.logical_and,
    "or": ops.logical_or,
    "xor": ops.logical_xor,
}
OTHER_OPERATORS = {
    "eq": ops.equal,
    "ne": ops.not_equal,
    "lt": ops.less,
    "le": ops.less_equal,
    "gt": ops.greater,
    "ge": ops.greater_equal,
    "neg": ops.negative,
    "invert": ops.logical_not,
}

for _name, _op in (BINARY_OPERATORS | OTHER_OPERATORS).items():
    setattr(Tensor, f"__{_name}__", lambda *xs, op=_op: apply_op(op, *xs))
for _name, _op in BINARY_OPERATORS.items():
    setattr(Tensor, f"__r{_name}__", lambda x, y, op=_op: apply_op(op, y, x))


def _either(on_values, on_tensors):
    def function(*args, **kwargs):
        if tensors_in([args, kwargs]):
            return apply_op(on_tensors, *args, **kwargs)
        return on_values(*args, **kwargs)

    return function


def _listed(function):
    return lambda *args, **kwargs: list(function(*args, **kwargs))


FUNCTIONS = {
    "abs": _either(abs, ops.abs),
    "all": all,
    "any": any,
    "ceil": _either(math.ceil, ops.ceil),
    "enumerate": _listed(enumerate),
    "exp": _either(math.exp, ops.exp),
    "float": float,
    "floor": _either(math.floor, ops.floor),
    "int": int,
    "isinstance": isinstance,
    "len": len,
    "list": list,
    "log": _either(math.log, ops.log),
    "log10": _either(math.log10, ops.log10),
    "log2": _either(math.log2, ops.log2),
    "max": _either(max, lambda *xs: reduce(ops.maximum, xs)),
    "min": _either(min, lambda *xs: reduce(ops.minimum, xs)),
    "prod": math.prod,
    "range": range,
    "reversed": _listed(reversed),
    "round": _either(round, lambda number, ndigits=0: ops.round(number, ndigits)),
    "sorted": sorted,
    "sqrt": _either(math.sqrt, ops.sqrt),
    "sum": sum,
    "tuple": tuple,
    "zip": _listed(zip),
}


class _OnTensors:
    """A module of Keras whose functions take the interpreter's tensors."""

    def __init__(self, module, **extra_arguments):
        self.module, self.extra_arguments = module, extra_arguments

    def __getattr__(self, name):
        member = getattr(self.module, name)
        if callable(member):
            return partial(apply_op, member, **self.extra_arguments)
        return _OnTensors(member)


def random_functions(seed_generator):
    """Return what `random` stands for in one custom layer."""
    return _OnTensors(keras.random, seed=seed_generator)


def _and(left, right):
    return left & right() if isinstance(left, Tensor) else left and right()


def _or(left, right):
    return left | right() if isinstance(left, Tensor) else left or right()


def _not(operand):
    return ~operand if isinstance(operand, Tensor) else not operand


class _Rewriter(ast.NodeTransformer):
    """Rewrites the forms that mean more in a spec than in Python."""

    def visit_BoolOp(self, node):
        operands = map(ast.unparse, self.generic_visit(node).values)
        function = f"__{type(node.op).__name__}"
        text = reduce(lambda a, b: f"{function}({a}, lambda: {b})", operands)
        return ast.parse(text, mode="eval").body

    def visit_UnaryOp(self, node):
        self.generic_visit(node)
        if isinstance(node.op, ast.Not):
            return ast.Call(ast.Name("__Not"), [node.operand], [])
        return node

    def visit_Attribute(self, node):
        self.generic_visit(node)
        if node.attr == "mask":
            return ast.Call(ast.Name("__Mask"), [node.value], [])
        return node

    def visit_GeneratorExp(self, node):
        self.generic_visit(node)
        return ast.ListComp(node.elt, node.generators)


_BUILTINS = FUNCTIONS | {
    "ops": _OnTensors(ops),
    "pi": math.pi,
    "inf": math.inf,
    **{each.__name__: each for each in (bool, dict, str)},
    "__And": _and,
    "__Or": _or,
    "__Not": _not,
    "__Mask": mask_of,
}


@cache
def _compiled(text):
    rewritten = _Rewriter().visit(ast.parse(text, mode="eval"))
    return compile(ast.unparse(rewritten), text, "eval")


def evaluate(expression, variables):
    """Evaluate text as an expression, with or without `=`. All else is a literal."""
    if not isinstance(expression, str):
        return expression
    code = _compiled(expression.removeprefix("=").strip())
    return eval(code, {"__builtins__": _BUILTINS, **variables})


def first_tensor(expression, variables):
    """Return the first tensor in an expression's text whose data it reads."""
    names = re.findall(r"(?<![\w.])\w+\b(?!\.shape)", expression)
    return tensors_in([variables.get(name) for name in names])[0]


def value_of(written, variables):
    """Return a written value, in which only text after `=` is an expression."""
    match written:
        case list():
            return [value_of(item, variables) for item in written]
        case dict():
            return {key: value_of(item, variables) for key, item in written.items()}
        case str() if written.startswith("=="):
            return written[1:]
        case str() if written.startswith("="):
            return evaluate(written, variables)
    return written


def rounds(header, variables):
    """Return the variables that each round of `for HEADER` assigns."""
    target = ast.parse(f"for {header}: pass").body[0].target
    names = [node.id for node in ast.walk(target) if isinstance(node, ast.Name)]
    fields = ", ".join(f"{name!r}: {name}" for name in names)
    return evaluate(f"[{{{fields}}} for {header}]", variables)
