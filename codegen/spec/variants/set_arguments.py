"""A rule's `set`: new arguments for a step, which may be computed from the `old` ones."""

import ast
from collections.abc import Iterable
from typing import Any

from codegen import limits
from codegen.expr.evaluator import Evaluator
from codegen.expr.functions import function_of
from codegen.expr.names import free_names
from codegen.expr.parser import (
    Composed,
    as_written,
    is_expression,
    parse_expression,
    pin,
    place_of,
    unescape,
)
from codegen.findings import Finding, FindingsError, did_you_mean, quote
from codegen.limits import weight_of
from codegen.spec.callees import defaults_of, named_arguments
from codegen.spec.models import Spec
from codegen.spec.sections import Entries
from codegen.spec.steps import KEYS_OR_ARGUMENTS, LayerStep, Step
from codegen.spec.text.tree import Node, locate

_OLD = "old"
# Their expressions need no `=`.
_UNSIGNED_KEYS = ("if", "op", "loss", "repeat", "assert")


def work_for(node: Node[Any]) -> int:
    """Return what a copy of a value costs; an expression is parsed for each."""
    return 2 * len(node.value) if is_expression(node.value) else weight_of(node.value)


class Setter:
    """Applies `set`, under one limit on the work of all of a spec's rules."""

    def __init__(self) -> None:
        self._evaluator = Evaluator()
        self._values = 0

    def apply(self, step: Step, changes: Entries, spec: Spec) -> Step:
        """Return the step with these values. Raises `FindingsError`."""
        if isinstance(step, LayerStep):
            own = {k: changes[k] for k in changes if _is_step_key(k, step, spec)}
            rest = {key: changes[key] for key in changes if key not in own}
            step = self._set_arguments(step, rest, spec) if rest else step
            changes = own
        for key, node in changes.items():
            step = self._set_key(step, key, node)
        return step

    def _set_key(self, step: Step, key: str, node: Node[Any]) -> Step:
        """Change one of the step's own keys, such as `trainable` or `repeat`."""
        field = step.fields_by_key().get(key)
        if field is None:
            help = did_you_mean(key, step.fields_by_key()) or step.advise(key)
            message = f"{step.title} has no {quote(key)} to set"
            raise FindingsError(Finding(message, node.key_place, help))
        old = getattr(step, field)
        if old is None and key == "trainable":
            old = Node(True, step.place)
        elif isinstance(old, Node) and key in _UNSIGNED_KEYS:
            old = _with_sign(old)
            node = _with_sign(node)
        new = self._substitute(node, old if isinstance(old, Node) else None, key, step)
        findings: list[Finding] = []
        value = step.read_key(key, new, findings)
        if findings:
            raise FindingsError(*findings)
        return step.changed(**{field: value})

    def _set_arguments(self, step: LayerStep, changes: Entries, spec: Spec) -> Step:
        arguments, defaults = named_arguments(step, spec), defaults_of(step, spec)
        if arguments is None:
            message = f"the name of the first argument of {quote(step.layer)} is unknown, so `set` cannot add to it"
            help = "write the step's arguments as a mapping"
            raise FindingsError(Finding(message, step.place, help))
        for key, node in changes.items():
            old = arguments.get(key) or defaults.get(key)
            arguments[key] = self._substitute(node, old, key, step, defaults)
        place = step.arguments.place if step.arguments else step.place
        return step.changed(arguments=Node(arguments, place))

    def _substitute(
        self,
        node: Node[Any],
        old: Node[Any] | None,
        key: str,
        step: Step,
        known: Iterable[str] = (),
    ) -> Node[Any]:
        if isinstance(node.value, list):
            items = [
                self._substitute(each, old, key, step, known) for each in node.value
            ]
            return node.holding(items)
        if isinstance(node.value, dict):
            return node.holding(
                {
                    name: self._substitute(each, old, key, step, known)
                    for name, each in node.value.items()
                }
            )
        if not is_expression(node.value):
            return node
        tree = _as_tree(node)
        uses = [name.node for name in free_names(tree) if name.id == _OLD]
        if not uses:
            return node
        if old is None:
            message = f"`old` has no value: the step has no {quote(key)}"
            place = place_of(uses[0], node.place)
            raise FindingsError(Finding(message, place, did_you_mean(key, known)))
        self._weigh(old, len(uses), node)
        if tree is uses[0]:
            return old
        return self._computed(_Splice(uses, _as_tree(old)).visit(tree), node)

    def _weigh(self, old: Node[Any], copies: int, at: Node[Any]) -> None:
        """Refuse rules that make a value grow without end, as `[=old, =old]` would."""
        level, depth = [old], 0
        while level:
            self._values += copies * sum(map(work_for, level))
            depth += 1
            if self._values > limits.MAX_OLD_WORK or depth > limits.MAX_OLD_DEPTH:
                message = "the value of `old` grows too large over these rules"
                raise FindingsError(Finding(message, at.place))
            level = [child for node in level for child in node.children()]

    def _computed(self, tree: ast.expr, node: Node[Any]) -> Node[Any]:
        """Return an expression's value if it has one already, else its text."""
        text = Composed(f"={ast.unparse(tree)}")
        text.origins = [place_of(each, node.place) for each in ast.walk(tree)]
        tree = parse_expression(text, node.place, any_call=True)
        if any(free_names(tree)) or any(map(_is_beyond_data, ast.walk(tree))):
            return node.holding(text)
        value = as_written(self._evaluator.evaluate(tree, {}, node.place))
        return node.holding(locate(value, node.place).value)


class _Splice(ast.NodeTransformer):
    def __init__(self, names: list[ast.Name], tree: ast.expr) -> None:
        self.names = names
        self.tree = tree

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.tree if node in self.names else node


def _is_step_key(key: str, step: LayerStep, spec: Spec) -> bool:
    """Tell a key of the step from an argument of its layer."""
    if key in KEYS_OR_ARGUMENTS and getattr(step, key) is None:
        return key not in {
            *defaults_of(step, spec),
            *(named_arguments(step, spec) or ()),
        }
    return key in step.fields_by_key()


def _is_beyond_data(node: ast.AST) -> bool:
    """Whether it needs the program, as a spec's function does, or has no written form."""
    if isinstance(node, ast.Call) and not function_of(node):
        return True
    return isinstance(node, ast.Attribute) or getattr(node, "value", None) is Ellipsis


def _with_sign(node: Node[Any]) -> Node[Any]:
    """Give the `=` to an expression under a key that needs none."""
    is_bare = isinstance(node.value, str) and not is_expression(node.value)
    return node.holding(f"={node.value}") if is_bare else node


def _as_tree(node: Node[Any]) -> ast.expr:
    value = node.value
    if isinstance(value, list):
        return ast.List([_as_tree(item) for item in value], ast.Load())
    if isinstance(value, dict):
        keys: list[ast.expr | None] = [ast.Constant(key) for key in value]
        return ast.Dict(keys, [_as_tree(item) for item in value.values()])
    if is_expression(value):
        tree = parse_expression(value, node.place, any_call=True)
        for each in ast.walk(tree):
            if isinstance(each, ast.expr):
                pin(each, place_of(each, node.place))
        return tree
    if isinstance(value, int | float) and value < 0:
        # Written as a constant, `(-1) ** 2` would lose its parentheses.
        return ast.UnaryOp(ast.USub(), ast.Constant(-value))
    return ast.Constant(unescape(value))
