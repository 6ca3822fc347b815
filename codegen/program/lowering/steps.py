"""Lowers the steps of one block, and gives its variables their kinds."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any

from codegen import limits
from codegen.catalog.signature import Signature
from codegen.expr.kinds import Kind, loop_kinds
from codegen.expr.names import names_in
from codegen.expr.parser import is_expression, parse_loop, place_of
from codegen.expr.tensor_forms import CONDITION_HELP
from codegen.findings import FindingsError, Place
from codegen.namespace import Namespace
from codegen.program.lowering.call_inputs import call_inputs
from codegen.program.lowering.expressions import formula, resolved, value_formula
from codegen.program.lowering.objects import Maker, construct, find_maker
from codegen.program.lowering.parameters import plain_value
from codegen.program.lowering.scope import Scope
from codegen.program.lowering.step_names import StepNames
from codegen.program.name_checks import check_variable
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Call,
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
    all_values,
    broken,
    is_broken,
    variable,
)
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
                yield from self._deciding_first(self._result_step(step))
            case written.LetStep():
                yield from (self._let(name, node) for name, node in step.let.items())
            case written.LossStep():
                scope.require_layer("`loss`", step.place)
                yield Loss(self._tensor(step.loss, "`loss`"), step.place)
            case written.IfStep():
                yield self._if(step)
            case written.ForStep():
                yield self._loop(step, *self._header(step))
            case written.RepeatStep():
                yield self._loop(step, None, self._rounds(step))

    def _deciding_first(self, step: Step) -> Iterator[Step]:
        """Compute a `trainable` that reads what its step overwrites before that step."""
        if (
            isinstance(step, Call)
            and (trainable := step.trainable)
            and any(read.name.id in step.assigns for read in reads(trainable))
        ):
            name = Namespace(self._scope.variables).claim("is_trainable")
            self._scope.variables[name] = Kind.VALUE
            yield Let(name, trainable, trainable.place)
            step.trainable = variable(name, trainable.place)
        yield step

    def _result_step(self, step: written.ResultStep) -> Call | Use | Op:
        scope, before = self._scope, self._scope.mistakes()
        labels = tuple(label.value for label in step.labels)
        target = Target(labels, step.append.value if step.append else None)
        lowered: Call | Use | Op | None = None
        match step:
            case written.LayerStep():
                lowered = self._call(step, target)
            case written.UseStep():
                lowered = self._use(step, target)
            case written.OpStep():
                lowered = Op(self._tensor(step.op, "`op`"), target, step.place)
        kind = self._result_kind(lowered, step) if lowered else Kind.TENSOR
        if lowered is None or step.damaged or scope.mistakes() > before:
            lowered = Op(broken(step.place), target, step.place)
        self._assign(step, kind)
        return lowered

    def _call(self, step: written.LayerStep, target: Target) -> Call | None:
        scope, maker = self._scope, None
        if step.layer == "TODO":
            why = step.arguments.value if step.arguments else None
            message = (
                why if isinstance(why, str) else "this step has not been written yet"
            )
            scope.report(
                message, step.place, "replace the `TODO` step with what it stands for"
            )
        else:
            maker = find_maker(step.layer, "layer", step.place, scope)
        name = self._names.choose(step, self._depth)
        if maker is None:
            return None
        layer = construct(maker, step.arguments, step.place, scope)
        inputs = call_inputs(maker, step.source, step.place, scope)
        trainable = self._trainable(step.trainable, maker) if step.trainable else None
        call = Call(layer, name, trainable, inputs, target, step.place)
        call.has_default_name = step.name is None
        self._names.remember(call)
        return call

    def _trainable(self, node: Node[bool | str], maker: Maker) -> Expression:
        scope = self._scope
        if (
            isinstance(maker, Signature)
            and maker.family == "layer"
            and "trainable" not in maker.arguments
        ):
            scope.report(
                f"{maker.name} takes no `trainable`", node.key_place, "remove it"
            )
        elif isinstance(node.value, str) and not is_expression(node.value):
            message = f"`trainable` is true, false or an expression, got {node.value!r}"
            scope.report(message, node.place, "an expression starts with `=`")
            return broken(node.place)
        return value_formula(node, scope, "`trainable`")

    def _use(self, step: written.UseStep, target: Target) -> Use | None:
        origin = self._names.origin(step.use, self._depth)
        if origin is None:
            return None
        maker = origin.layer.maker
        assert isinstance(maker, Maker)
        inputs = call_inputs(maker, step.source, step.place, self._scope)
        return Use(origin, inputs, target, step.place)

    def _tensor(self, node: Node[Any], key: str) -> Expression:
        expression = formula(node, self._scope)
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
        maker = (lowered.origin if isinstance(lowered, Use) else lowered).layer.maker
        count = len(maker.outputs) if isinstance(maker, Block) else 1
        if count > 1 and len(step.labels) not in (0, 1, count):
            message = (
                f"this step gives {count} results, but has {len(step.labels)} labels"
            )
            self._scope.report(message, step.labels[0].place)
        return Kind.TENSORS if count > 1 else Kind.TENSOR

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
        condition = broken(step.place)
        if step.condition:
            condition = value_formula(
                step.condition, scope, "a condition", CONDITION_HELP
            )
        previous = scope.variables[PREVIOUS]
        mark = self._names.mark()
        then = self.lower(step.then)
        hidden = self._names.hide_since(mark)
        scope.variables[PREVIOUS] = previous
        otherwise = self.lower(step.otherwise)
        if step.damaged:
            condition = broken(step.place)
        self._names.restore(hidden)
        return If(condition, then, otherwise, step.place)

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
