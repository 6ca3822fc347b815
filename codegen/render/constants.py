"""Finds the tables in a block that are the same in every call, so `build` can make them."""

import ast
from collections import Counter
from collections.abc import Container, Iterator
from typing import NamedTuple

from codegen.expr.kinds import Kind, kind_of
from codegen.expr.names import free_names, keras_function, own_function
from codegen.program.nodes import (
    PREVIOUS,
    TRAINING,
    Block,
    Call,
    Check,
    Expression,
    For,
    If,
    Let,
    Object,
    Op,
    Step,
    Value,
    all_steps,
    all_values,
    nodes_of,
)
from codegen.program.passes.reads import appended_lists
from codegen.render.traits import assigned_within, is_random, needs_real_tensors

# Filling a tensor with one number is as cheap as reading it from memory.
_FILLS = {("op", name) for name in ("empty", "full", "ones", "zeros")}
# Their parts may be skipped, and may then be invalid.
_LAZY = (ast.IfExp, ast.BoolOp, ast.ListComp, ast.GeneratorExp)


class Constant(NamedTuple):
    step: Step
    tree: ast.expr
    # What to call it.
    stem: str
    # The variable that holds it and never anything else, if there is one.
    variable: str | None


def constants_in(block: Block, arrays: Container[ast.expr]) -> list[Constant]:
    """`arrays` are the Python lists that the generated code converts to tensors."""
    return list(_Finder(block, arrays).steps(block.steps))


class _Finder:
    def __init__(self, block: Block, arrays: Container[ast.expr]) -> None:
        self._kinds, self._arrays = block.variables, arrays
        steps = all_steps(block.steps)
        self._assignments = Counter(name for step in steps for name in step.assigns)
        self._assignments.update([*block.inputs, *(p.name for p in block.parameters)])
        self._lists = set(appended_lists(block.steps))
        # The variables whose values `build` knows here, the same in every round.
        self._known = {parameter.name for parameter in block.parameters}
        # Those that the loops around the present step change.
        self._changing: set[str] = set()

    def steps(self, steps: list[Step]) -> Iterator[Constant]:
        for step in steps:
            if isinstance(step, If):
                yield from self._branch(step)
            elif isinstance(step, For):
                yield from self._loop(step)
            elif step.phase != "build":
                yield from self._simple(step)

    def _branch(self, step: If) -> Iterator[Constant]:
        before = set(self._known)
        is_fixed = self._is_known(step.condition)
        yield from self.steps(step.then)
        after_then, self._known = self._known, before
        yield from self.steps(step.otherwise)
        self._known &= after_then
        if not is_fixed:
            self._known -= assigned_within(step)

    def _loop(self, step: For) -> Iterator[Constant]:
        assigned, outside = assigned_within(step), self._changing
        self._changing = outside | assigned | self._lists
        self._known -= assigned
        yield from self.steps(step.body)
        self._known -= assigned
        self._changing = outside

    def _simple(self, step: Step) -> Iterator[Constant]:
        is_known = _only_computes(step) and all(map(self._is_known, step.values))
        whole = step.value if isinstance(step, Let | Op) else None
        # Only `build` evaluates a layer's own arguments anyway.
        values = step.inputs.values() if isinstance(step, Call) else step.values
        for value in all_values(*values):
            if not isinstance(value, Expression):
                continue
            labels = [name for name in step.assigns if name != PREVIOUS]
            label = labels[0] if value is whole and len(labels) == 1 else None
            is_list = label and is_known and self._is_computed_list(value.tree)
            for tree in [value.tree] if is_list else self._tables(value.tree):
                if label and tree is value.tree:
                    is_only = self._assignments[label] == 1
                    yield Constant(step, tree, label, label if is_only else None)
                else:
                    yield Constant(step, tree, _stem(tree), None)
        self._known -= {*step.assigns}
        if is_known:
            self._known |= {*step.assigns} - self._lists

    def _is_computed_list(self, tree: ast.expr) -> bool:
        is_plain = kind_of(tree, self._kinds) is Kind.VALUE
        return is_plain and isinstance(tree, ast.ListComp)

    def _tables(self, tree: ast.expr) -> Iterator[ast.expr]:
        """Yield the largest parts that make a tensor of what `build` knows."""
        if isinstance(tree, ast.Name | ast.Constant) and tree not in self._arrays:
            return
        kind = kind_of(tree, self._kinds)
        is_tensor = tree in self._arrays or kind is Kind.TENSOR
        if is_tensor and not isinstance(tree, ast.Starred) and self._is_constant(tree):
            if not (isinstance(tree, ast.Call) and keras_function(tree.func) in _FILLS):
                yield tree
        elif not isinstance(tree, _LAZY) and kind is not Kind.VALUE:
            for part in ast.iter_child_nodes(tree):
                inner = part.value if isinstance(part, ast.keyword) else part
                if isinstance(inner, ast.expr):
                    yield from self._tables(inner)

    def _is_known(self, value: Value | None) -> bool:
        trees = (
            each.tree for each in all_values(value) if isinstance(each, Expression)
        )
        return all(map(self._is_constant, trees))

    def _is_constant(self, tree: ast.expr) -> bool:
        return all(
            name.id in self._known or not (name.is_data or name.id in self._changing)
            for name in free_names(tree)
        ) and not any(map(needs_real_tensors, ast.walk(tree)))


def _only_computes(step: Step) -> bool:
    """Whether its result follows from its values alone: no layer, weight, mode or draw."""
    match step:
        case Call(Object(Block(weights=[]) as block)) if (
            TRAINING not in block.variables
        ):
            steps = list(all_steps(block.steps))
            nodes = nodes_of(*(value for each in steps for value in each.values))
            return not any(is_random(n) or own_function(n) for n in nodes) and all(
                isinstance(each, Check | For | If) or _only_computes(each)
                for each in steps
            )
    return isinstance(step, Let | Op)


def _stem(tree: ast.expr) -> str:
    match tree:
        case ast.Name(name) | ast.Attribute(_, name):
            return f"{name}_tensor"
        case ast.Call(
            callee, [ast.Name() | ast.Attribute() as data, *_]
        ) if keras_function(callee) in (("op", "array"), ("op", "convert_to_tensor")):
            return _stem(data)
    return "table"
