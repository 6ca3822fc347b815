"""Walks the steps that make a layer or a block, or look one up, and then call it."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from codegen.catalog.backend_limits import tensorflow_limits
from codegen.catalog.signature import Signature
from codegen.catalog.tensor import UNKNOWN
from codegen.findings import Finding, Place, format_value, listing, quote
from codegen.program.argument_checks import BLOCK_CALL
from codegen.program.interpret.frames import Constructed, Frame, line_of
from codegen.program.interpret.layer_calls import LayerCalls
from codegen.program.interpret.shared_weights import conflict
from codegen.program.interpret.tensor_evaluator import UnknownResult
from codegen.program.interpret.trace import UNKNOWN_COST, Flow, TraceNode, flows_in
from codegen.program.name_checks import check_layer_name
from codegen.program.nodes import (
    Block,
    Call,
    EntryPoint,
    Expression,
    Input,
    Object,
    Program,
    Use,
    all_steps,
)


class Calls:
    def __init__(self, program: Program, run: Callable[[Frame], list[Any]]) -> None:
        self._layers = LayerCalls(program, run)
        self.values = self._layers.values
        self.warnings: dict[Place, Finding] = {}
        self._shared = cache(_shared_names)
        self._calls_of = cache(_calls_of)
        # Set once the model is walked, and its entry points follow.
        self._model: Frame | None = None
        self._is_cut = False
        self._start_graph(program.inputs)

    def start_entry_point(self, entry_point: EntryPoint, model: Frame) -> None:
        self._model, self._is_cut = model, entry_point.is_cut
        self._start_graph(entry_point.inputs)

    def _start_graph(self, inputs: Iterable[Input]) -> None:
        # Where each flat name is given, and in which of the walks for the modes.
        self._names: dict[object, tuple[Place, object]] = {
            each.name: (each.place, None) for each in inputs
        }
        # The model's layers that the entry point has called so far.
        self._borrowed: set[str] = set()

    def call(self, step: Call, frame: Frame) -> Any:
        model = None if frame.caller else self._model
        if model and self._is_cut:
            made = frame.made[step.name] = model.layers.get(self._name(step, frame))
            return self._again(made, step, frame, model)
        made = self._construct(step, frame)
        is_unique = frame.has_own_names and self._claim(made, frame.block, frame)
        inputs = self._inputs(step, frame)
        made.inputs = [*flows_in(inputs)]
        result, made.weights = self._layers.apply(
            made,
            step,
            inputs,
            frame,
            is_shared=frame.is_shared,
            has_own_names=is_unique,
        )
        if model and any(need.params for need in made.weights.values()):
            self.values.report(
                f"{quote(made.name)} has weights, but an entry point makes none of its own",
                step.place,
                frame,
                "make it one of the model's steps, give it a `name`, and call it here with `use`",
            )
        return result

    def use(self, step: Use, frame: Frame) -> Any:
        model, owner = None if frame.caller else self._model, frame
        if model and step.origin in self._calls_of(model.block):
            is_in_cut = (
                self._is_cut and not step.name and step.origin.name in frame.made
            )
            owner = frame if is_in_cut else model
        else:
            model = None
        return self._again(self._find(step, owner, frame), step, frame, model)

    def _claim(self, made: Constructed, owner: Block, frame: Frame) -> bool:
        """Take the layer's flat name, or report that another has it."""
        # An inlined block is no layer in the functional style, so only its parts can
        # clash. They surely do with those of another call of that block.
        step, place = made.call, made.call.place
        is_inlined = step.is_inlined and step.name not in self._shared(owner)
        key = (made.name, step.layer.maker) if is_inlined else made.name
        earlier, repeats = self._names.get(key, (None, None))
        self._names[key] = place, frame.repeats
        if earlier is None or (earlier == place and repeats != frame.repeats):
            return True
        help = f"the other is on {line_of(earlier, place)}; give one of them another `name`"
        if earlier == place:
            help = 'loops add nothing to a computed name, so make it differ in each round, as in `=f"conv{i}"`'
        message = f"two layers would be named {quote(made.name)}"
        self.values.report(message, place, frame, help)
        return False

    def _construct(self, step: Call, frame: Frame) -> Constructed:
        arguments = self.values.arguments(step.layer, frame)
        name = self._name(step, frame)
        made = frame.made[step.name] = frame.layers[name] = Constructed(
            step,
            frame.flat_name(name),
            arguments,
            self._trainable(step, frame),
            self._dtype(step, frame),
            self._taps(step, frame),
        )
        self._warn_of_limits(step.layer, arguments)
        return made

    def _inputs(self, step: Call | Use, frame: Frame) -> dict[str, Any]:
        maker = step.origin.layer.maker
        required = [*step.inputs][:1]
        if isinstance(maker, Block):
            required = maker.required
        elif isinstance(maker, Signature):
            required = [name for name, each in maker.call.items() if each.required]
        return {
            name: self.values.tensors(value, frame, name not in required)
            for name, value in step.inputs.items()
        }

    def _find(self, step: Use, owner: Frame, frame: Frame) -> Constructed | None:
        """Return the layer that `owner` has made for a `use`; None if that is unknown."""
        origin, report = step.origin, self.values.report
        made_on = line_of(origin.place, step.place)
        if step.name is None:
            if origin.name not in owner.made:
                message = f"the step {quote(str(origin.name))} has not run, so there is no layer to use"
                help = f"it is on {made_on}; put the `use` under the same condition"
                report(message, step.place, frame, help)
            return owner.made.get(origin.name)
        name = self.values.value(step.name, frame)
        made = owner.layers.get(name) if isinstance(name, str) else None
        if made and made.call.name == origin.name:
            return made
        if name is not UNKNOWN and owner.made.get(origin.name, True):
            known = [
                n for n, each in owner.layers.items() if each.call.name == origin.name
            ]
            shown = quote(name) if isinstance(name, str) else format_value(name)
            message = f"the step on {made_on} has made no layer named {shown}"
            help = f"it has made {listing(known)}" if known else "it has not run"
            report(message, step.name.place, frame, help)
        return None

    def _again(
        self,
        made: Constructed | None,
        step: Call | Use,
        frame: Frame,
        model: Frame | None,
    ) -> Any:
        """Call a layer that exists. With `model`, an entry point borrows it from there."""
        inputs = self._inputs(step, frame)
        flows = [*flows_in(inputs)]
        if made is None:
            name = step.origin.name if isinstance(step.origin.name, str) else "?"
            node = TraceNode(
                "unknown", name, "use", frame.group, step.place, flows, [], UNKNOWN_COST
            )
            return self.values.record(node, UNKNOWN, frame)
        # The other arm of an `if` may have made a layer that names its input otherwise.
        first = dict(zip(inputs, [*made.call.inputs][:1], strict=False))
        inputs = {first.get(key, key): value for key, value in inputs.items()}
        is_new = is_unique = False
        if model and made.name not in self._borrowed:
            self._borrowed.add(made.name)
            is_new, is_unique = True, self._claim(made, model.block, frame)
        result, weights = self._layers.apply(
            made, step, inputs, frame, is_shared=not is_new, has_own_names=is_unique
        )
        is_computed = isinstance(step, Use) and step.name
        written = made.call.name
        name = written if isinstance(written, str) and not is_computed else made.name
        shapes = _shapes(made.inputs), _shapes(flows)
        if problem := conflict(name, made.weights, weights, shapes):
            help = f"it is first called on {line_of(made.call.place, step.place)}"
            self.values.report(problem, step.place, frame, help)
            return UnknownResult()
        return result

    def _name(self, step: Call, frame: Frame) -> str:
        """Return the layer's name within its block."""
        if isinstance(step.name, str):
            return frame.with_rounds(step.name)
        name = self.values.value(step.name, frame)
        if name is not UNKNOWN:
            findings = check_layer_name(name, step.name.place)
            if not findings:
                return str(name)
            self.values.report(
                findings[0].message, step.name.place, frame, findings[0].help
            )
        return f"?{len(self._names)}"

    def _warn_of_limits(self, layer: Object, arguments: dict[str, Any]) -> None:
        if not isinstance(layer.maker, Signature):
            return
        for argument, message in tensorflow_limits(layer.maker.name, arguments):
            place = layer.arguments[argument].place
            help = "change the argument, or use another backend"
            self.warnings[place] = Finding(message, place, help, severity="warning")

    def _trainable(self, step: Call, frame: Frame) -> Any:
        if step.trainable is None:
            return frame.trainable
        own = self.values.value(step.trainable, frame)
        if own is not UNKNOWN and not isinstance(own, bool):
            message = f"`trainable` must be true or false, got {format_value(own)}"
            self.values.report(message, step.trainable.place, frame)
        return own if frame.trainable is True or own is False else frame.trainable

    def _dtype(self, step: Call, frame: Frame) -> Any:
        if step.dtype is None:
            return None
        dtype = self.values.value(step.dtype, frame)
        return self.values.checked(BLOCK_CALL, "dtype", dtype, step.dtype.place, frame)

    def _taps(self, step: Call, frame: Frame) -> Any:
        if step.taps is None:
            return None
        taps = self.values.value(step.taps, frame)
        names = [*taps] if isinstance(taps, list | tuple) else [taps]
        if UNKNOWN in names:
            return UNKNOWN
        if not (names and all(isinstance(name, str) for name in names)):
            message = (
                f"`taps` is a layer's name or a list of them, got {format_value(taps)}"
            )
        elif len(set(names)) < len(names):
            message = f"`taps` lists a name twice: {format_value(taps)}"
        else:
            return taps if isinstance(taps, str) else names
        self.values.report(message, step.taps.place, frame)
        return UNKNOWN


def _shared_names(block: Block) -> set[str | Expression]:
    return {s.origin.name for s in all_steps(block.steps) if isinstance(s, Use)}


def _calls_of(block: Block) -> set[Call]:
    return {step for step in all_steps(block.steps) if isinstance(step, Call)}


def _shapes(flows: list[Flow]) -> str:
    return " and ".join(dict.fromkeys(str(flow.shape) for flow in flows))
