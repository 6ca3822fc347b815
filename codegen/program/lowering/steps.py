"""Lowers the steps of one block, and gives its variables their kinds."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any

from codegen import limits
from codegen.expr.kinds import Kind, loop_kinds
from codegen.expr.names import names_in
from codegen.expr.parser import is_expression, parse_loop, place_of, unescape
from codegen.findings import FindingsError, Place, nearest_or_all, quote
from codegen.program.lowering.calls import lower_call
from codegen.program.lowering.expressions import (
    condition,
    formula,
    resolved,
    value_formula,
)
from codegen.program.lowering.mask_key import mask_source, masked
from codegen.program.lowering.parameters import plain_value
from codegen.program.lowering.scope import Scope, without_none
from codegen.program.lowering.step_names import StepNames
from codegen.program.lowering.uses import choosing, lower_use
from codegen.program.name_checks import check_variable
from codegen.program.nodes import (
    PREVIOUS,
    Assign,
    Block,
    Call,
    Check,
    Expression,
    For,
    If,
    Items,
    Let,
    Loss,
    Op,
    Step,
    Target,
    Use,
    Value,
    add_variable,
    all_values,
    broken,
    is_broken,
    variable,
)
from codegen.program.param_types import choices, constant
from codegen.program.passes.reads import appended_lists, reads
from codegen.spec import steps as written
from codegen.spec.text.tree import Node

_KIND_WORDS = {
    Kind.VALUE: "a plain value",
    Kind.TENSOR: "a tensor",
    Kind.TENSORS: "a list of tensors",
    Kind.WEIGHT: "a weight",
}


class StepLowering:
    """A step with a mistake becomes one that gives unknown values."""

    def __init__(
        self,
        steps: Sequence[written.Step],
        inputs: Sequence[str],
        names: StepNames,
        scope: Scope,
    ) -> None:
        self._scope = scope
        self._inputs = inputs
        self._names = names
        self._depth = 0
        # The variables whose kind is settled. The rest are assigned by later steps.
        self._defined = set(scope.variables)
        self._appended: set[str] = set()
        # The variables that have held only `[]`, and may still become lists of tensors.
        self._empty: set[str] = set()
        for step in written.all_steps(steps):
            self._announce(step)

    def _announce(self, step: written.Step) -> None:
        variables = self._scope.variables
        if isinstance(step, written.ResultStep):
            for label in step.labels:
                variables.setdefault(label.value, Kind.TENSOR)
            if step.append and step.append.value not in self._defined:
                self._appended.add(step.append.value)
                variables[step.append.value] = Kind.TENSORS
        elif isinstance(step, written.LetStep):
            for name in step.let:
                variables.setdefault(name, Kind.VALUE)
        elif isinstance(step, written.ForStep) and step.header:
            for name in _header_names(step.header.value):
                variables.setdefault(name, Kind.VALUE)

    def lower(self, steps: Sequence[written.Step]) -> list[Step]:
        return [lowered for step in steps for lowered in self._lower(step)]

    def _lower(self, step: written.Step) -> Iterator[Step]:
        scope = self._scope
        match step:
            case written.ResultStep():
                yield from self._result_step(step)
            case written.LetStep():
                yield from (self._let(name, node) for name, node in step.let.items())
            case written.LossStep():
                scope.require_layer("`loss`", step.place)
                yield Loss(self._tensor(step.loss, "`loss`"), step.place)
            case written.AssignStep():
                yield from (self._assignment(*each) for each in step.assign.items())
            case written.AssertStep():
                yield self._assertion(step)
            case written.IfStep():
                yield self._if(step)
            case written.ForStep():
                yield self._loop(step, *self._header(step))
            case written.RepeatStep():
                yield self._loop(step, None, self._rounds(step))

    def _deciding_first(self, step: Call) -> Iterator[Step]:
        """Compute a `trainable` that reads what its step overwrites before that step."""
        if (trainable := step.trainable) and any(
            read.name.id in step.assigns for read in reads(trainable)
        ):
            name = add_variable(self._scope.variables, "is_trainable", Kind.VALUE)
            yield Let(name, trainable, trainable.place)
            step.trainable = variable(name, trainable.place)
        yield step

    def _result_step(self, step: written.ResultStep) -> list[Step]:
        scope, before = self._scope, self._scope.mistakes()
        labels = tuple(label.value for label in step.labels)
        target = Target(labels, step.append.value if step.append else None)
        first, steps = self._producer(step, target)
        kind = self._result_kind(first, step) if first else Kind.TENSOR
        key = step.mask if isinstance(step, written.MaskedStep) else None
        source = mask_source(key, first, scope.per_call()) if key and first else None
        if key and kind is Kind.TENSORS and len(labels) < 2:
            message = "this step gives several results, and a mask goes to the first"
            scope.report(message, key.key_place, "label each of them with `as`")
        if first is None or step.damaged or scope.mistakes() > before:
            steps = [Op(broken(step.place), target, step.place)]
        elif key and source:
            steps = masked(steps, target, source, key, scope)
        self._assign(step, kind)
        return steps

    def _producer(
        self, step: written.ResultStep, target: Target
    ) -> tuple[Call | Use | Op | None, list[Step]]:
        """Return what gives the result, and all the steps that this takes."""
        context = self._names, self._depth, self._scope
        match step:
            case written.LayerStep() if call := lower_call(step, target, *context):
                return call, [*self._deciding_first(call)]
            case written.UseStep() if uses := lower_use(step, target, *context):
                return uses[0], choosing(uses)
            case written.OpStep():
                op = Op(self._tensor(step.op, "`op`"), target, step.place)
                return op, [op]
        return None, []

    def _assignment(self, label: str, node: Node[Any]) -> Assign:
        scope, place = self._scope, node.key_place
        value = formula(node, scope.per_call())
        block = scope.block
        weights = {each.label: each for each in block.weights} if block else {}
        if block is None:
            scope.require_layer("`assign`", place)
        elif label not in weights:
            help = nearest_or_all(label, weights, "its weights are") or (
                "declare it under `weights`; to label a tensor, use `as`"
            )
            scope.report(f"{block.name} has no weight {quote(label)}", place, help)
        elif not (
            (trainable := weights[label].arguments.get("trainable"))
            and constant(trainable) is False
        ):
            message = f"`{label}` is trainable, so only the optimizer may change it"
            scope.report(message, place, "give the weight `trainable: false`")
        elif scope.kind(value.tree) is Kind.TENSORS:
            scope.report("a weight takes one tensor, not a list", node.place)
        else:
            return Assign(label, value, place)
        return Assign(label, broken(place), place)

    def _assertion(self, step: written.AssertStep) -> Check:
        node, said = step.condition, step.message
        holds = condition(node, self._scope) if node else broken(step.place)
        if node is None or is_broken(holds.tree):
            return Check(holds, "", step.place)
        text = " ".join(str(node.value).removeprefix("=").split())
        failure = Expression(ast.UnaryOp(ast.Not(), holds.tree), holds.place)
        check = Check(failure, f"expected `{text}`", holds.place, is_assert=True)
        if said and is_expression(said.value):
            check.computed_message = value_formula(said, self._scope, "a message")
        elif said:
            check.message = unescape(said.value)
        return check

    def _tensor(self, node: Node[Any], key: str) -> Expression:
        expression = formula(node, self._scope.per_call())
        tree = expression.tree
        if is_broken(tree) or self._scope.kind(tree) is not Kind.VALUE:
            return expression
        message = f"{key} must give a tensor, and this is a plain value"
        self._scope.report(message, node.place, "name a plain value with `let`")
        return broken(node.place)

    def _result_kind(self, lowered: Call | Use | Op, step: written.ResultStep) -> Kind:
        if isinstance(lowered, Op):
            tree = lowered.value.tree
            is_list = self._scope.kind(tree) is Kind.TENSORS
            return Kind.TENSORS if is_list else Kind.TENSOR
        maker, taps = lowered.origin.layer.maker, lowered.origin.taps
        if isinstance(taps, Expression) and self._is_list(taps):
            return Kind.TENSORS
        count = len(maker.outputs) if isinstance(maker, Block) else 1
        count = len(taps.items) if isinstance(taps, Items) else count
        if count > 1 and len(step.labels) not in (0, 1, count):
            message = (
                f"this step gives {count} results, but has {len(step.labels)} labels"
            )
            self._scope.report(message, step.labels[0].place)
        return Kind.TENSORS if count > 1 else Kind.TENSOR

    def _is_list(self, value: Expression) -> bool:
        tree = value.tree
        if declared := without_none(self._scope.type_of(tree)):
            return isinstance(declared, ast.Subscript) and not choices(declared)
        return isinstance(tree, ast.List | ast.ListComp | ast.Tuple)

    def _assign(self, step: written.ResultStep, kind: Kind) -> None:
        if len(step.labels) > 1:
            kind = Kind.TENSOR
        self._scope.variables[PREVIOUS] = kind
        for index, label in enumerate(step.labels):
            if any(other.value == label.value for other in step.labels[:index]):
                self._scope.report(f"`{label.value}` labels two results", label.place)
            self._define(label.value, kind, label.place)
        if step.append:
            self._define(step.append.value, Kind.TENSORS, step.append.place)

    def _define(self, name: str, kind: Kind, place: Place) -> None:
        scope = self._scope
        present = scope.variables.get(name, kind)
        if findings := check_variable(name, place):
            scope.definitions.findings += findings
        elif name in self._inputs:
            message = f"`{name}` is an input, which cannot be assigned again"
            scope.report(message, place, "choose another name")
        elif name not in self._defined and name not in self._appended:
            scope.variables[name] = kind
        elif {present, kind} == {
            Kind.TENSOR,
            Kind.TENSORS,
        } and name not in self._appended:
            scope.variables[name] = Kind.TENSOR
        elif present is not kind:
            message = f"`{name}` is {_KIND_WORDS[present]} elsewhere, so it cannot be {_KIND_WORDS[kind]} here"
            scope.report(message, place, "choose another name")
        self._defined.add(name)

    def _let(self, name: str, node: Node[Any]) -> Let:
        scope = self._scope
        value = self._let_value(node)
        trees = [
            each.tree for each in all_values(value) if isinstance(each, Expression)
        ]
        if isinstance(value, Expression):
            kind = scope.kind(value.tree)
            scope.give_type(name, scope.type_of(value.tree))
        else:
            kind = scope.kind(ast.List(trees, ast.Load()))
            scope.give_type(name, None)
        if node.value in ([], "=[]") and scope.variables[name] is Kind.TENSORS:
            value, kind = Items([], node.place), Kind.TENSORS
        elif kind is Kind.TENSORS and name in self._empty:
            scope.variables[name] = kind
        if node.value in ([], "=[]") and name not in self._defined:
            self._empty.add(name)
        else:
            self._empty.discard(name)
        if any(map(is_broken, trees)):
            scope.unsure.add(name)
        else:
            self._define(
                name, Kind.TENSOR if kind is Kind.WEIGHT else kind, node.key_place
            )
        return Let(name, value, node.key_place)

    def _let_value(self, node: Node[Any]) -> Value:
        if isinstance(node.value, list):
            return Items([self._let_value(item) for item in node.value], node.place)
        lower = formula if is_expression(node.value) else plain_value
        return lower(node, self._scope)

    def _if(self, step: written.IfStep) -> If:
        scope = self._scope
        test = broken(step.place)
        if step.condition:
            test = condition(step.condition, scope.per_call())
        previous = scope.variables[PREVIOUS]
        mark = self._names.mark()
        then = self.lower(step.then)
        hidden = self._names.hide_since(mark)
        scope.variables[PREVIOUS] = previous
        otherwise = self.lower(step.otherwise)
        if step.damaged:
            test = broken(step.place)
        self._names.restore(hidden)
        return If(test, then, otherwise, step.place)

    def _header(self, step: written.ForStep) -> tuple[ast.expr | None, Expression]:
        scope, header = self._scope, step.header
        if header is None:
            return None, broken(step.place)
        try:
            variables, tree = parse_loop(header.value, header.place)
        except FindingsError as error:
            scope.definitions.findings += error.findings
            names = [
                ast.Name(name, ast.Store()) for name in _header_names(header.value)
            ]
            scope.unsure.update(name.id for name in names)
            return ast.Tuple([*names], ast.Store()), broken(step.place)
        over = resolved(tree, header.place, scope)
        if is_broken(over.tree):
            scope.unsure.update(names_in(variables))
        kinds = loop_kinds(variables, tree, scope.variables)
        types = dict(scope.loop_types(variables, tree))
        for node in ast.walk(variables):
            if isinstance(node, ast.Name):
                kind = kinds.get(node.id, Kind.VALUE)
                self._define(node.id, kind, place_of(node, header.place))
                scope.give_type(node.id, types.get(node.id))
        return variables, over

    def _rounds(self, step: written.RepeatStep) -> Expression:
        if step.count is None:
            return broken(step.place)
        count = value_formula(step.count, self._scope, "the number of rounds")
        if is_broken(count.tree):
            return count
        return Expression(
            ast.Call(ast.Name("range", ast.Load()), [count.tree], []), count.place
        )

    def _loop(
        self, step: written.LoopStep, variables: ast.expr | None, over: Expression
    ) -> For:
        self._depth += 1
        if self._depth == limits.MAX_LOOP_DEPTH + 1:
            message = f"loops nest more than {limits.MAX_LOOP_DEPTH} deep"
            self._scope.report(message, step.place, "move the inner ones into a block")
        body = self.lower(step.body)
        self._depth -= 1
        for name in set(_lists_read_lazily(over.tree)).intersection(
            appended_lists(body)
        ):
            message = (
                f"the loop runs over `{name}` and appends to it, so it would never end"
            )
            self._scope.report(message, over.place, f"run over a copy: `list({name})`")
        return For(
            variables, broken(step.place) if step.damaged else over, body, step.place
        )


def _lists_read_lazily(over: ast.expr) -> Iterator[str]:
    match over:
        case ast.Name(name):
            yield name
        case ast.Call(ast.Name("enumerate" | "zip"), arguments):
            for argument in arguments:
                yield from _lists_read_lazily(argument)


def _header_names(header: str) -> list[str]:
    """Return the variables of a loop, even of one whose header is not valid."""
    return re.findall(r"[^\W\d]\w*", re.split(r"\bin\b", header)[0])
