"""Calls a constructed layer or block on tensors, and records the result and the cost."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from codegen.catalog import apply
from codegen.catalog.policies import cast_to_policy, under_policy
from codegen.catalog.signature import Signature
from codegen.catalog.tensor import UNKNOWN, Applied, Cost, Tensor, WrappedBlock
from codegen.findings import Place, format_value
from codegen.program.interpret.frames import Constructed, Frame
from codegen.program.interpret.modes import are_alike, described
from codegen.program.interpret.shared_weights import Need, Weights, count_params
from codegen.program.interpret.tensor_evaluator import for_rules, mapped
from codegen.program.interpret.trace import (
    MEASURES,
    UNKNOWN_COST,
    Group,
    InnerBlock,
    TraceNode,
    flows_in,
    total,
)
from codegen.program.interpret.values import Values
from codegen.program.nodes import (
    TRAINING,
    Block,
    Call,
    Foreign,
    Object,
    Program,
    State,
    Use,
)


class LayerCalls:
    def __init__(self, program: Program, run: Callable[[Frame], list[Any]]) -> None:
        """`run` walks a frame's block, and returns its outputs and then its states."""
        self.values = Values(program, self._wrap)
        self._run = run
        # Of the blocks that the layer being applied wraps.
        self._wrapped_weights: Weights = {}

    def apply(
        self,
        made: Constructed,
        step: Call | Use,
        inputs: dict[str, Any],
        frame: Frame,
        *,
        is_shared: bool,
        has_own_names: bool,
    ) -> tuple[Any, Weights]:
        """Return the result, and the weights that this call needs."""
        block = made.call.layer.maker
        if not isinstance(block, Block):
            return self._layer(made, step, inputs, frame, is_shared)
        group = Group(made.name, block.name, frame.group, step.place, is_shared)
        group.origin, group.arguments, group.dtype = (
            made.call,
            made.arguments,
            made.dtype,
        )
        inner = self._frame(
            block, made.arguments, inputs, step.place, frame, made.dtype
        )
        inner.group, inner.trainable = group, made.trainable
        inner.is_shared, inner.has_own_names = is_shared, has_own_names
        outputs = self._run(inner)
        group.outputs = [*flows_in(outputs)]
        frame.weights |= inner.weights
        if block.is_layer:
            arguments = self._with_defaults(block, made.arguments)
            arguments["trainable"] = made.trainable
            count = count_params(inner.weights)
            frame.weights[made.name] = Need(block.name, count, arguments)
        return (outputs[0] if len(outputs) == 1 else outputs), inner.weights

    def _layer(
        self,
        made: Constructed,
        step: Call | Use,
        inputs: dict[str, Any],
        frame: Frame,
        is_shared: bool,
    ) -> tuple[Any, Weights]:
        maker = made.call.layer.maker
        applied = Applied(UNKNOWN, UNKNOWN_COST)
        outer, self._wrapped_weights = self._wrapped_weights, {}
        kind = maker.path if isinstance(maker, Foreign) else maker.name
        given = under_policy(kind, made.arguments, frame.policy)
        if isinstance(maker, Signature):
            rule = partial(apply.apply_layer, maker.name, given)
            if maker.family == "application":
                rule = partial(
                    apply.apply_application, maker.name, given, taps=made.taps
                )
            taps = {"taps": made.call.taps} if made.call.taps else {}
            applied = self.values.applied(
                lambda: rule(for_rules(inputs)),
                made.call.layer.arguments | taps,
                step.inputs,
                step.place,
                frame,
            )
        if applied.result is UNKNOWN and isinstance(made.taps, list):
            applied = replace(applied, result=[Tensor() for _ in made.taps])
        wrapped, self._wrapped_weights = self._wrapped_weights, outer
        node = TraceNode(
            "layer",
            made.name,
            kind,
            frame.group,
            step.place,
            [*flows_in(inputs)],
            [],
            share(applied.cost, made.trainable, is_shared),
            is_shared,
            made.arguments,
            made.call,
            applied.variables,
            call_arguments=inputs,
        )
        arguments = {**given, "trainable": made.trainable, "taps": made.taps}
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
        dtype: Any = None,
    ) -> Frame:
        variables = self._with_defaults(block, arguments)
        frame = Frame(block, variables, caller, place, arguments)
        frame.policy, frame.repeats = dtype or caller.policy, caller.repeats
        pinned = inputs.get(TRAINING)
        is_free = pinned is None or pinned is UNKNOWN
        frame.is_training = caller.is_training if is_free else bool(pinned)

        def cast(item: Any) -> Any:
            is_cast = isinstance(item, Tensor) and (block.is_layer or dtype)
            return cast_to_policy(item, frame.policy) if is_cast else item

        for label in block.inputs:
            absent = None if label in block.optional else UNKNOWN
            frame.assign(label, mapped(inputs.get(label, absent), cast))
        return frame

    def _with_defaults(self, block: Block, arguments: dict[str, Any]) -> dict[str, Any]:
        default = self.values.checker.default
        return {each.name: default(each) for each in block.parameters} | arguments

    def _wrap(
        self, written: Object, arguments: dict[str, Any], caller: Frame
    ) -> WrappedBlock:
        block = written.maker
        assert isinstance(block, Block)

        def call(tensor: Tensor) -> Applied:
            nodes = self.values.nodes
            start = len(nodes)
            inputs = {block.inputs[0]: tensor}
            frame = self._frame(block, arguments, inputs, written.place, caller)
            frame.has_own_names = False
            if block.states:
                outputs = self._time_step(frame, tensor)
            else:
                outputs = self._run(frame)
            self._wrapped_weights |= frame.weights
            totals = [total(nodes[start:], measure) for measure in MEASURES]
            inner = InnerBlock(nodes[start:])
            del nodes[start:]
            cost = Cost(
                *(known if is_complete else None for known, is_complete in totals)
            )
            result = for_rules(outputs[0] if len(outputs) == 1 else outputs)
            return Applied(result, cost, (inner,))

        return WrappedBlock(block.name, arguments, call, bool(block.states))

    def _time_step(self, frame: Frame, tensor: Tensor) -> list[Any]:
        """Run a cell once. Return its output, and the list of its states."""
        states = frame.block.states
        batch = tensor.shape[0] if tensor.shape else None
        old = [self._state(state, batch, frame) for state in states]
        for state, value in zip(states, old, strict=True):
            frame.assign(state.label, value)
        results = for_rules(self._run(frame))
        for state, before, after in zip(states, old, results[-len(old) :], strict=True):
            if not are_alike(before, after):
                help = "a state keeps its size and dtype; the cell's output may have others"
                if are_alike(
                    Tensor(before.shape, getattr(after, "dtype", None)), after
                ):
                    help = f'a state has the dtype that its cell computes in: cast the new value, as in `ops.cast(..., "{before.dtype}")`'
                message = f"the state `{state.label}` starts a step as {described(before)}, but ends it as {described(after)}"
                self.values.report(message, state.place, frame, help)
        return [results[0] if isinstance(results[0], Tensor) else Tensor(), old]

    def _state(self, state: State, batch: int | None, frame: Frame) -> Tensor:
        size = self.values.value(state.size, frame)
        if type(size) is int and size > 0:
            return cast_to_policy(Tensor((batch, size), "float32"), frame.policy)
        if size is not UNKNOWN:
            message = (
                f"a state's size is a whole number above 0, got {format_value(size)}"
            )
            self.values.report(message, state.size.place, frame)
        return Tensor()


def share(cost: Cost, trainable: Any, is_shared: bool) -> Cost:
    """Return what a call adds to the model's totals."""
    if is_shared:
        return Cost(macs=cost.macs)
    if trainable is True or cost.trainable_params == 0:
        return cost
    return replace(cost, trainable_params=None if trainable is UNKNOWN else 0)
