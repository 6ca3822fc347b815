"""Runs a program on symbolic tensors, for its shapes, its costs and its mistakes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from codegen import limits
from codegen.catalog.tensor import UNKNOWN, Cost
from codegen.expr.kinds import Kind
from codegen.findings import Finding, Place, has_errors
from codegen.program.argument_checks import COMPILE
from codegen.program.interpret.budget import overruns
from codegen.program.interpret.calls import Calls
from codegen.program.interpret.dropped_layers import dropped_layers
from codegen.program.interpret.dropped_masks import mask_findings
from codegen.program.interpret.frames import Frame, Round
from codegen.program.interpret.layer_calls import share
from codegen.program.interpret.modes import (
    difference,
    first_read_of_mode,
    merged,
)
from codegen.program.interpret.shared_weights import Need
from codegen.program.interpret.single_steps import SingleSteps
from codegen.program.interpret.tensor_evaluator import UnknownResult
from codegen.program.interpret.trace import (
    UNKNOWN_COST,
    Flow,
    Trace,
    TraceNode,
    flows_in,
)
from codegen.program.interpret.values import StopWalkError
from codegen.program.name_checks import untraceable
from codegen.program.nodes import (
    PREVIOUS,
    TRAINING,
    Assign,
    Block,
    Call,
    Check,
    Entries,
    For,
    If,
    Input,
    Let,
    Loss,
    Mask,
    Op,
    Producer,
    Program,
    Step,
    Use,
    all_steps,
)
from codegen.program.passes.bodies import result_labels
from codegen.program.passes.reads import (
    appended_lists,
    output_labels,
    reads,
)


def walk(
    program: Program, params: Mapping[str, Any], *, stop_at_error: bool = False
) -> Trace:
    """Walk the program with `params` in place of their defaults. Never raises."""
    walker = _Walker(program, stop_at_error)
    trace = walker.trace
    with suppress(StopWalkError):
        walker.run_model(params)
    if not has_errors(trace.findings):
        trace.overruns = list(overruns(program, trace))
        trace.dropped = dropped_layers(trace, program)
        trace.findings += [*trace.overruns, *trace.dropped]
        trace.findings += walker.warnings.values()
        graphs = [trace, *trace.entry_points.values()]
        trace.findings += _of_masks(program, trace)
        layers = (n for each in graphs for n in each.nodes if n.role == "layer")
        trace.findings += untraceable((node.name, node.place) for node in layers)
    return trace


def _of_masks(program: Program, trace: Trace) -> list[Finding]:
    loss = program.compile.get("loss")
    findings = mask_findings(
        trace, loss.entries if isinstance(loss, Entries) else trace.outputs
    )
    for entry_point in trace.entry_points.values():
        findings += mask_findings(entry_point, ())
    return [*{finding.place: finding for finding in reversed(findings)}.values()]


class _Walker:
    def __init__(self, program: Program, stop_at_error: bool) -> None:
        self._program = program
        self._calls = Calls(program, self._run)
        self._values = self._calls.values
        self._values.stop_at_error = stop_at_error
        self._lists: dict[Block, list[str]] = {}
        self._single = SingleSteps(self._values)
        self._depth = 0
        self.trace = self._values.trace
        self.warnings = self._calls.warnings

    def run_model(self, params: Mapping[str, Any]) -> None:
        program, values = self._program, self._values
        checker, model = values.checker, program.model
        settings = {each.name: checker.default(each) for each in model.parameters}
        settings |= checker.fields(model.parameters, params, ())
        self.trace.findings += [
            Finding(problem.message, Place(program.path), problem.help)
            for problem in checker.take_problems()
        ]
        frame = Frame(model, dict(settings))
        for key, option in program.compile.items():
            for part in (
                option.entries.values() if isinstance(option, Entries) else [option]
            ):
                values.checked(
                    COMPILE, key, values.value(part, frame), part.place, frame
                )
        self._graph(program.inputs, frame, self.trace)
        for entry_point in program.entry_points:
            trace = self.trace.entry_points[entry_point.name] = Trace(entry_point.name)
            self._calls.start_entry_point(entry_point, frame)
            self._graph(
                entry_point.inputs,
                Frame(entry_point.body, dict(settings), entry_point=entry_point.name),
                trace,
            )

    def _graph(self, inputs: Sequence[Input], frame: Frame, trace: Trace) -> None:
        self._values.nodes, frame.policy = trace.nodes, frame.block.dtype
        if not inputs:  # The loader has reported that.
            frame.assign(PREVIOUS, UNKNOWN)
        for each in inputs:
            frame.assign(each.label, self._single.input(each, frame))
        labels = output_labels(frame.block)
        for label, result in zip(labels, self._run(frame), strict=True):
            trace.outputs["output" if label == PREVIOUS else label] = [
                *flows_in(result)
            ]

    def _run(self, frame: Frame) -> list[Any]:
        block = frame.block
        if len(block.required) == 1:
            frame.assign(PREVIOUS, frame.read(block.inputs[0]))
        for weight in block.weights:
            self._single.weight(weight, frame)
        if TRAINING not in block.variables:
            return self._body(frame)
        nodes, other = self._values.nodes, frame.in_other_mode()
        start, results = len(nodes), self._body(frame)
        middle, other_results = len(nodes), self._body(other)
        nodes[start:], results = merged(
            nodes[start:middle], nodes[middle:], results, other_results
        )
        if problem := difference(frame, results, other, other_results):
            message, help = problem
            self._values.report(message, first_read_of_mode(block), frame, help)
        frame.weights = other.weights | frame.weights
        return results

    def _body(self, frame: Frame) -> list[Any]:
        """Run the block's steps in the frame's mode. Return its outputs and states."""
        block = frame.block
        if block not in self._lists:
            self._lists[block] = appended_lists(block.steps)
        frame.variables.update({name: [] for name in self._lists[block]})
        if TRAINING in block.variables:
            frame.assign(TRAINING, frame.is_training)
        self._steps(block.steps, block.place, frame)
        return [self._result(label, frame) for label in result_labels(block)]

    def _result(self, label: str, frame: Frame) -> Any:
        if frame.variables.get(label) is not None:
            return frame.read(label)
        block = frame.block
        if label in block.variables:
            message = f"no step assigns the output `{label}` with these parameters"
            help = "assign it in both arms of the `if`, or before the loop"
            if label in frame.variables:
                message = f"the output `{label}` is None here, since the call leaves out an optional input"
                help = "give it a tensor in that case too"
            self._values.report(message, _assigned_at(label, block), frame, help)
        return UnknownResult()

    def _steps(self, steps: Sequence[Step], place: Place, frame: Frame) -> None:
        values = self._values
        self._depth += 1
        if self._depth > limits.MAX_RUN_DEPTH:
            message = f"blocks, loops and conditions nest more than {limits.MAX_RUN_DEPTH} deep"
            values.stop(message, place, frame)
        values.spend(limits.ITEMS_PER_STEP * max(len(steps), 1), place, frame)
        for step in steps:
            match step:
                case Call():
                    self._deliver(step, self._calls.call(step, frame), frame)
                case Use():
                    self._deliver(step, self._calls.use(step, frame), frame)
                case Op():
                    self._deliver(step, values.tensors(step.value, frame), frame)
                case Mask():
                    self._deliver(step, self._single.mask(step, frame), frame)
                case Assign():
                    self._single.assign(step, frame)
                case Let():
                    self._let(step, frame)
                case Loss():
                    self._single.loss(step, frame)
                case Check():
                    self._single.check(step, frame)
                case If():
                    self._if(step, frame)
                case For():
                    self._for(step, frame)
        self._depth -= 1

    def _deliver(self, step: Producer, result: Any, frame: Frame) -> None:
        labels = step.target.labels
        results = [result]
        if len(labels) > 1:
            if isinstance(result, list | tuple) and len(result) == len(labels):
                results = [*result]
            else:
                if not isinstance(result, UnknownResult) and result is not UNKNOWN:
                    count = (
                        f"{len(result)} results"
                        if isinstance(result, list | tuple)
                        else "one result"
                    )
                    message = f"this step gives {count}, but has {len(labels)} labels"
                    self._values.report(message, step.place, frame)
                results = [UnknownResult(node=getattr(result, "node", None))] * len(
                    labels
                )
        frame.assign(PREVIOUS, results[0])
        for label, each in zip(labels, results, strict=False):
            frame.assign(label, each)
        if name := step.target.append:
            first = results[0]
            item = Flow(node=first.node) if isinstance(first, UnknownResult) else first
            if _holds(item, items := frame.variables[name]):
                self._values.report(f"`{name}` would contain itself", step.place, frame)
            elif isinstance(items, list):
                items.append(item)

    def _let(self, step: Let, frame: Frame) -> None:
        if frame.block.variables[step.name] is Kind.VALUE:
            value = self._values.value(step.value, frame)
        elif isinstance(
            value := self._values.tensors(step.value, frame, True), list | tuple
        ):
            self._values.spend(len(value), step.place, frame)
            value = [*value]  # `append` to one name leaves the other alone.
        frame.assign(step.name, value)

    def _if(self, step: If, frame: Frame) -> None:
        condition = self._values.value(step.condition, frame)
        if condition is UNKNOWN:
            self._skip(step, frame)
            return
        if isinstance(condition, str) and condition.lower() in ("no", "off", "false"):
            message = f"this condition is the text {condition!r}, and any text is true"
            help = "write `false`, without quotes, or compare the text with `==`"
            self._values.report(message, step.condition.place, frame, help)
        self.trace.branches.setdefault(step, set()).add(bool(condition))
        self._steps(step.then if condition else step.otherwise, step.place, frame)

    def _for(self, step: For, frame: Frame) -> None:
        values, place = self._values, step.over.place
        evaluator, target = values.evaluator, step.variables
        over = items = values.tensors(step.over, frame, may_be_none=True)
        if over is not UNKNOWN and not isinstance(over, UnknownResult):
            items = values.attempt(
                lambda: evaluator.rounds(over, place), frame, step.over
            )
        if not isinstance(items, list):
            self._skip(step, frame)
            return
        self.trace.rounds[step] = max(self.trace.rounds.get(step, 0), len(items))
        for index, item in enumerate(items):
            variables: Any = {}
            if target:
                variables = values.attempt(
                    partial(evaluator.unpack, target, item, place), frame, step.over
                )
            if variables is UNKNOWN:
                self._skip(step, frame)
                return
            for name, value in variables.items():
                frame.assign(name, value)
            frame.rounds.append(Round(step, index, variables))
            self._steps(step.body, step.place, frame)
            frame.rounds.pop()

    def _skip(self, step: If | For, frame: Frame) -> None:
        """Skip steps that may or may not run, and mark what they assign as unknown."""
        steps, block = list(all_steps([step])), frame.block
        self._values.spend(limits.ITEMS_PER_STEP * len(steps), step.place, frame)
        self.trace.skipped.update(steps)
        names = {r.name.id for s in steps for r in reads(*s.values) if r.is_data}
        held = [frame.read(name) for name in sorted(names) if name in frame.variables]
        cost = Cost(macs=None)
        if any(isinstance(each, Call) for each in steps):
            cost = share(UNKNOWN_COST, frame.trainable, frame.is_shared)
            frame.weights[f"line {step.place.line}"] = Need("unknown", None, {})
        word = "if" if isinstance(step, If) else "for"
        name = f"line {step.place.line}"
        node = TraceNode(
            "unknown", name, word, frame.group, step.place, [*flows_in(held)], [], cost
        )
        result = self._values.record(node, UNKNOWN, frame)
        for name in [*appended_lists([step]), *(n for s in steps for n in s.assigns)]:
            is_value = block.variables.get(name) is Kind.VALUE
            frame.assign(name, UNKNOWN if is_value else result)
        for each in steps:
            if isinstance(each, Call):
                frame.made[each.name] = None


def _holds(value: Any, items: Any) -> bool:
    """Whether a value is that very list, or has it somewhere inside."""
    if not isinstance(value, list | tuple):
        return False
    return value is items or any(_holds(each, items) for each in value)


def _assigned_at(label: str, block: Block) -> Place:
    steps = (step for step in all_steps(block.steps) if label in step.assigns)
    return next((step.place for step in steps), block.place)
