"""Walks the steps that call a layer or a block."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from codegen.catalog import apply
from codegen.catalog.backend_limits import tensorflow_limits
from codegen.catalog.signature import Signature
from codegen.catalog.tensor import UNKNOWN, Applied, Cost, Tensor
from codegen.findings import Finding, Place, format_value, quote
from codegen.program.interpret.frames import Constructed, Frame, line_of
from codegen.program.interpret.shared_weights import (
    Need,
    Weights,
    WrappedBlock,
    conflict,
    count_params,
)
from codegen.program.interpret.tensor_evaluator import UnknownResult, for_rules
from codegen.program.interpret.trace import (
    MEASURES,
    UNKNOWN_COST,
    Flow,
    Group,
    InnerBlock,
    TraceNode,
    flows_in,
    total,
)
from codegen.program.interpret.values import Values
from codegen.program.name_checks import check_layer_name
from codegen.program.nodes import Block, Call, Foreign, Object, Program, Use, all_steps


class Calls:
    def __init__(self, program: Program, run: Callable[[Frame], list[Any]]) -> None:
        """`run` walks a frame's block and returns its outputs."""
        self.values = Values(program, self._wrap)
        self._run = run
        self._names: dict[object, Place] = {i.name: i.place for i in program.inputs}
        self._shared = cache(_shared_names)
        # Of the blocks that the layer being applied wraps.
        self._wrapped_weights: Weights = {}
        self.warnings: dict[Place, Finding] = {}

    def call(self, step: Call, frame: Frame) -> Any:
        values = self.values
        arguments = values.arguments(step.layer, frame)
        made = Constructed(
            step, self._name(step, frame), arguments, self._trainable(step, frame)
        )
        if isinstance(step.name, str):
            frame.made[step.name] = made
        is_unique = frame.has_own_names and self._claim(made.name, step, frame)
        self._warn_of_limits(step.layer, arguments)
        inputs = {
            name: values.tensors(value, frame) for name, value in step.inputs.items()
        }
        made.inputs = [*flows_in(inputs)]
        result, made.weights = self._apply(made, step, inputs, frame, is_unique)
        return result

    def use(self, step: Use, frame: Frame) -> Any:
        values, name = self.values, str(step.origin.name)
        inputs = {
            key: values.tensors(value, frame) for key, value in step.inputs.items()
        }
        made = frame.made.get(name)
        if made is None:
            if name not in frame.made:
                message = (
                    f"the step {quote(name)} has not run, so there is no layer to use"
                )
                help = f"it is on {line_of(step.origin.place, step.place)}; put the `use` under the same condition"
                values.report(message, step.place, frame, help)
            node = TraceNode(
                "unknown",
                name,
                "use",
                frame.group,
                step.place,
                [*flows_in(inputs)],
                [],
                UNKNOWN_COST,
            )
            return values.record(node, UNKNOWN, frame)
        # The other arm of an `if` may have made a layer that names its input otherwise.
        first = dict(zip(inputs, [*made.call.inputs][:1], strict=False))
        inputs = {first.get(key, key): value for key, value in inputs.items()}
        result, weights = self._apply(made, step, inputs, frame, False)
        shapes = _shapes(made.inputs), _shapes([*flows_in(inputs)])
        if problem := conflict(name, made.weights, weights, shapes):
            help = f"it is first called on {line_of(made.call.place, step.place)}"
            values.report(problem, step.place, frame, help)
            return UnknownResult()
        return result

    def _name(self, step: Call, frame: Frame) -> str:
        if isinstance(step.name, str):
            return frame.flat_name(step.name)
        name = self.values.value(step.name, frame)
        if name is not UNKNOWN:
            findings = check_layer_name(name, step.name.place)
            if not findings:
                return frame.flat_name(name, with_rounds=False)
            self.values.report(
                findings[0].message, step.name.place, frame, findings[0].help
            )
        return frame.flat_name(f"?{len(self._names)}")

    def _warn_of_limits(self, layer: Object, arguments: dict[str, Any]) -> None:
        if not isinstance(layer.maker, Signature):
            return
        for argument, message in tensorflow_limits(layer.maker.name, arguments):
            place = layer.arguments[argument].place
            help = "change the argument, or use another backend"
            self.warnings[place] = Finding(message, place, help, severity="warning")

    def _claim(self, name: str, step: Call, frame: Frame) -> bool:
        # An inlined block is no layer in the functional style, so only its parts can
        # clash. They surely do with those of another call of that block.
        is_inlined = step.is_inlined and step.name not in self._shared(frame.block)
        key, place = (name, step.layer.maker) if is_inlined else name, step.place
        earlier = self._names.get(key)
        self._names[key] = place
        if earlier:
            help = f"the other is on {line_of(earlier, place)}; give one of them another `name`"
            if earlier == place:
                help = 'loops add nothing to a computed name, so make it differ in each round, as in `=f"conv{i}"`'
            self.values.report(
                f"two layers would be named {quote(name)}", place, frame, help
            )
        return earlier is None

    def _trainable(self, step: Call, frame: Frame) -> Any:
        if step.trainable is None:
            return frame.trainable
        own = self.values.value(step.trainable, frame)
        if own is not UNKNOWN and not isinstance(own, bool):
            message = f"`trainable` must be true or false, got {format_value(own)}"
            self.values.report(message, step.trainable.place, frame)
        return own if frame.trainable is True or own is False else frame.trainable

    def _apply(
        self,
        made: Constructed,
        step: Call | Use,
        inputs: dict[str, Any],
        frame: Frame,
        is_unique: bool,
    ) -> tuple[Any, Weights]:
        """Return the result, and the weights that this call needs."""
        maker = made.call.layer.maker
        is_shared = frame.is_shared or isinstance(step, Use)
        if isinstance(maker, Block):
            group = Group(made.name, maker.name, frame.group, step.place, is_shared)
            group.origin, group.arguments = made.call, made.arguments
            inner = self._frame(maker, made.arguments, inputs, step.place, frame)
            inner.group, inner.trainable = group, made.trainable
            inner.is_shared, inner.has_own_names = is_shared, is_unique
            outputs = self._run(inner)
            group.outputs = [*flows_in(outputs)]
            frame.weights |= inner.weights
            if maker.is_layer:
                arguments = self._with_defaults(maker, made.arguments)
                arguments["trainable"] = made.trainable
                count = count_params(inner.weights)
                frame.weights[made.name] = Need(maker.name, count, arguments)
            return (outputs[0] if len(outputs) == 1 else outputs), inner.weights
        applied = Applied(UNKNOWN, UNKNOWN_COST)
        outer, self._wrapped_weights = self._wrapped_weights, {}
        if isinstance(maker, Signature):
            rule = (
                apply.apply_layer
                if maker.family == "layer"
                else apply.apply_application
            )
            applied = self.values.applied(
                lambda: rule(maker.name, made.arguments, for_rules(inputs)),
                made.call.layer.arguments,
                step.inputs,
                step.place,
                frame,
            )
        wrapped, self._wrapped_weights = self._wrapped_weights, outer
        kind = maker.path if isinstance(maker, Foreign) else maker.name
        cost = share(applied.cost, made.trainable, is_shared)
        flows = [*flows_in(inputs)]
        node = TraceNode(
            "layer",
            made.name,
            kind,
            frame.group,
            step.place,
            flows,
            [],
            cost,
            is_shared,
            made.arguments,
            made.call,
            applied.variables,
        )
        arguments = {**made.arguments, "trainable": made.trainable}
        weights = {made.name: Need(kind, applied.cost.params, arguments)}
        weights |= {f"{made.name}_{name}": need for name, need in wrapped.items()}
        frame.weights |= weights
        return self.values.record(node, applied.result, frame), weights

    def _frame(
        self,
        block: Block,
        arguments: dict[str, Any],
        inputs: dict[str, Any],
        place: Place,
        caller: Frame,
    ) -> Frame:
        variables = self._with_defaults(block, arguments)
        frame = Frame(block, variables, caller, place, arguments)
        for label in block.inputs:
            frame.assign(label, inputs.get(label, UNKNOWN))
        return frame

    def _with_defaults(self, block: Block, arguments: dict[str, Any]) -> dict[str, Any]:
        default = self.values.conformer.default
        return {each.name: default(each) for each in block.parameters} | arguments

    def _wrap(
        self, written: Object, arguments: dict[str, Any], caller: Frame
    ) -> WrappedBlock:
        block = written.maker
        assert isinstance(block, Block)

        def call(tensor: Tensor) -> Applied:
            nodes = self.values.trace.nodes
            start = len(nodes)
            inputs = {block.inputs[0]: tensor}
            frame = self._frame(block, arguments, inputs, written.place, caller)
            frame.has_own_names = False
            outputs = self._run(frame)
            self._wrapped_weights |= frame.weights
            totals = [total(nodes[start:], measure) for measure in MEASURES]
            inner = InnerBlock(nodes[start:])
            del nodes[start:]
            cost = Cost(
                *(known if is_complete else None for known, is_complete in totals)
            )
            return Applied(
                for_rules(outputs[0] if len(outputs) == 1 else outputs), cost, (inner,)
            )

        return WrappedBlock(block.name, arguments, call)


def _shared_names(block: Block) -> set[object]:
    return {s.origin.name for s in all_steps(block.steps) if isinstance(s, Use)}


def share(cost: Cost, trainable: Any, is_shared: bool) -> Cost:
    """Return what a call adds to the model's totals."""
    if is_shared:
        return Cost(macs=cost.macs)
    if trainable is True or cost.trainable_params == 0:
        return cost
    return replace(cost, trainable_params=None if trainable is UNKNOWN else 0)


def _shapes(flows: list[Flow]) -> str:
    return " and ".join(dict.fromkeys(str(flow.shape) for flow in flows))
