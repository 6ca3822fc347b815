"""Evaluates values for the interpreter, and records its trace nodes and findings."""

import ast
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from codegen import limits
from codegen.catalog.signature import Signature
from codegen.catalog.tensor import (
    UNKNOWN,
    Applied,
    Cost,
    Instance,
    InvalidCallError,
    Tensor,
)
from codegen.expr.kinds import Kind, kind_of
from codegen.findings import Finding, FindingsError, Place
from codegen.program.argument_checks import complaint
from codegen.program.interpret.absent_inputs import needed_tensors
from codegen.program.interpret.frames import Frame
from codegen.program.interpret.mismatch_causes import likely_cause
from codegen.program.interpret.tensor_evaluator import TensorEvaluator, made_by
from codegen.program.interpret.trace import (
    UNKNOWN_COST,
    Flow,
    Trace,
    TraceNode,
    flows_in,
)
from codegen.program.nodes import (
    Block,
    Entries,
    Expression,
    Items,
    Object,
    Program,
    Record,
    Value,
    is_broken,
)
from codegen.program.param_types import TypeChecker
from codegen.program.passes.reads import reads

Wrap = Callable[[Object, dict[str, Any], Frame], Callable[[Tensor], Applied]]


class StopWalkError(Exception):
    """Ends a walk at an error that has been reported."""


class Values:
    def __init__(self, program: Program, wrap: Wrap) -> None:
        """`wrap` turns a block among a layer's arguments into what the rules call."""
        self.trace = Trace(program.name)
        # Those of the graph that is being walked: the model's, or an entry point's.
        self.nodes = self.trace.nodes
        self.evaluator = TensorEvaluator()
        self.checker = TypeChecker({each.name: each for each in program.records})
        self.stop_at_error = False
        self._wrap = wrap
        self._work = 0
        self._texts: dict[ast.expr, str] = {}
        self._reported: set[Place] = set()
        # What has failed is not tried again, since the search for a cause is slow.
        self._failed: set[Value | Place] = set()

    def report(
        self, message: str, place: Place, frame: Frame, help: str | None = None
    ) -> None:
        """Add a finding, unless another round or call has given one at that place."""
        if place not in self._reported:
            self._reported.add(place)
            notes = tuple(frame.chain(place))
            self.trace.findings.append(Finding(message, place, help, notes))
            if self.stop_at_error:
                raise StopWalkError

    def spend(self, items: int, place: Place, frame: Frame) -> None:
        self._work += items
        if (
            self._work + self.checker.work
            > limits.MAX_STEPS_RUN * limits.ITEMS_PER_STEP
        ):
            message = f"the model takes over {limits.MAX_STEPS_RUN:,} steps, counting every loop round and block call"
            self.stop(message, place, frame)

    def stop(self, message: str, place: Place, frame: Frame) -> None:
        self._reported.discard(place)
        self.report(message, place, frame)
        raise StopWalkError

    def attempt(self, compute: Callable[[], Any], frame: Frame, value: Value) -> Any:
        """Return what the evaluator computes for `value`, or report why it cannot."""
        if value in self._failed:
            return UNKNOWN
        try:
            return compute()
        except FindingsError as error:
            self._failed.add(value)
            [finding] = error.findings
            place = finding.place or value.place
            if self.evaluator.is_spent(place):
                self.stop(finding.message, place, frame)
            help = finding.help or likely_cause(self.labelled(value, frame), place)
            self.report(finding.message, place, frame, help)
            return UNKNOWN

    def labelled(self, value: Value, frame: Frame) -> dict[str, Flow]:
        """Return the tensors that `value` reads, by how it names them."""
        found: dict[str, Flow] = {}
        for name in (read.name.id for read in reads(value) if read.is_data):
            held = frame.variables.get(name)
            for index, flow in enumerate(flows_in(held)):
                found[name if flow is held else f"{name}[{index}]"] = flow
        return found

    def value(self, value: Value, frame: Frame) -> Any:
        """Evaluate a value that has no tensors, to plain data."""
        if isinstance(value, Expression):
            if frame.block.optional:
                self._start(value.tree, frame, may_be_none=False)
            return self._evaluate(value, frame)
        if isinstance(value, Object):
            return self._object(value, frame)
        return self._collection(value, frame, self.value)

    def _start(self, tree: ast.expr, frame: Frame, may_be_none: bool) -> None:
        block = frame.block
        needed = needed_tensors(tree, block.variables, may_be_none)
        self.evaluator.start(frame.policy, set(needed) if block.optional else ())

    def _evaluate(self, value: Expression, frame: Frame) -> Any:
        tree, evaluate = value.tree, self.evaluator.evaluate
        if isinstance(tree, ast.Constant):
            return tree.value
        if is_broken(tree):
            return UNKNOWN
        return self.attempt(
            lambda: evaluate(tree, frame.variables, value.place), frame, value
        )

    def _collection(
        self, value: Items | Entries, frame: Frame, part: Callable[[Value, Frame], Any]
    ) -> Any:
        if isinstance(value, Entries):
            self.spend(len(value.entries), value.place, frame)
            return {key: part(item, frame) for key, item in value.entries.items()}
        self.spend(len(value.items), value.place, frame)
        items = [part(item, frame) for item in value.items]
        return tuple(items) if value.is_tuple else items

    def _object(self, value: Object, frame: Frame) -> Any:
        maker, arguments = value.maker, self.arguments(value, frame)
        if isinstance(maker, Signature):
            return Instance(maker.name, arguments)
        if isinstance(maker, Record):
            return self.checker.record(maker, arguments)
        if isinstance(maker, Block):
            return self._wrap(value, arguments, frame)
        return UNKNOWN

    def arguments(self, made: Object, frame: Frame) -> dict[str, Any]:
        """Return an object's arguments, with `UNKNOWN` for those that it refuses."""
        maker = made.maker
        if made.first:
            self.value(made.first, frame)
        arguments = {}
        for name, written in made.arguments.items():
            value = self.value(written, frame)
            if isinstance(written, Expression) and isinstance(
                written.tree, ast.Constant
            ):
                pass  # Lowering has checked it.
            elif isinstance(maker, Signature):
                value = self.checked(maker, name, value, written.place, frame)
            elif isinstance(maker, Block | Record):
                value = self._conformed(maker, name, value, written.place, frame)
            arguments[name] = value
        return arguments

    def checked(
        self, owner: Signature, name: str, value: Any, place: Place, frame: Frame
    ) -> Any:
        if place in self._reported:
            return UNKNOWN
        if error := complaint(owner, name, value):
            self.report(error.message, place, frame, error.help)
            return UNKNOWN
        return value

    def _conformed(
        self, maker: Block | Record, name: str, value: Any, place: Place, frame: Frame
    ) -> Any:
        # Only a record converts what it is given; a block is plain Python.
        is_record = isinstance(maker, Record)
        parameters = maker.fields if isinstance(maker, Record) else maker.parameters
        parameter = next(each for each in parameters if each.name == name)
        self.checker.converts = is_record
        converted = self.checker.conform(value, parameter, (name,))
        self.checker.converts = True
        for problem in self.checker.take_problems():
            self.report(f"{maker.name}'s {problem.message}", place, frame, problem.help)
            return UNKNOWN
        return converted if is_record else value

    def tensors(self, value: Value, frame: Frame, may_be_none: bool = False) -> Any:
        """Evaluate a value that may have tensors. An expression that computes one becomes a node.

        With `may_be_none`, the result may be an optional input that is left out.
        """
        if isinstance(value, Items | Entries):
            part = partial(self.tensors, may_be_none=may_be_none)
            return self._collection(value, frame, part)
        assert isinstance(value, Expression)
        tree, evaluator = value.tree, self.evaluator
        if isinstance(tree, ast.Name) and frame.variables.get(tree.id) is not None:
            return frame.read(tree.id)
        self._start(tree, frame, may_be_none)
        result = self._evaluate(value, frame)
        is_lost = result is UNKNOWN and (
            is_broken(tree) or kind_of(tree, frame.block.variables) is not Kind.VALUE
        )
        if not (evaluator.operations or is_lost):
            return result
        self.spend(
            max(evaluator.operations - 1, 0) * limits.ITEMS_PER_STEP // 2,
            value.place,
            frame,
        )
        names = (
            [read.name.id for read in reads(value) if read.is_data]
            if frame.unknown_results
            else []
        )
        unknown = [
            frame.unknown_results[name]
            for name in names
            if name in frame.unknown_results
        ]
        cost = Cost(macs=None if unknown else evaluator.macs)
        inputs = [flow for flow in (*evaluator.taken, *unknown) if flow.node]
        if tree not in self._texts:
            self._texts[tree] = ast.unparse(tree)
        node = TraceNode(
            "op", self._texts[tree], "op", frame.group, value.place, inputs, [], cost
        )
        node.operations = evaluator.calls
        if is_broken(tree):
            node.cost = UNKNOWN_COST
        return self.record(node, result, frame)

    def record(self, node: TraceNode, result: Any, frame: Frame) -> Any:
        """Add a node to the trace, and return its result."""
        self.nodes.append(node)
        flows = made_by(node, result)
        self.spend(len(node.inputs) + len(node.outputs), node.place, frame)
        return flows

    def applied(
        self,
        apply: Callable[[], Applied],
        written: Mapping[str, Value],
        inputs: Mapping[str, Value],
        place: Place,
        frame: Frame,
    ) -> Applied:
        """Return what a rule gives, or report its refusal at the argument at fault."""
        if place in self._failed:
            return Applied(UNKNOWN, UNKNOWN_COST)
        try:
            return apply()
        except InvalidCallError as error:
            self._failed.add(place)
            fault = {**inputs, **written}.get(error.argument or "")
            tensors = self.labelled(Entries(dict(inputs), place), frame)
            help = likely_cause(tensors, place) or error.help
            self.report(error.message, fault.place if fault else place, frame, help)
            return Applied(UNKNOWN, UNKNOWN_COST)
