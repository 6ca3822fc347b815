"""An entry point as a function that wires a new functional model over a model's layers."""

import ast
from typing import NamedTuple

from codegen.expr.names import names_in
from codegen.program.nodes import (
    Block,
    Call,
    Check,
    EntryPoint,
    For,
    Step,
    Use,
    all_steps,
)
from codegen.program.passes.reads import reads
from codegen.render.inputs import argument_name, declared_inputs, unpacking
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.python.idioms import polished
from codegen.render.python.long_calls import with_named_callees
from codegen.render.styles.functional import FunctionalWriter
from codegen.render.traits import inline_block
from codegen.render.values import ValueWriter


class EntryFunction(NamedTuple):
    name: str
    description: str | None
    # The function that makes its `keras.Input`s and its value, unless they are the model's.
    inputs_function: str | None
    inputs: ast.expr | None
    input_count: int
    # The variable that holds the model's layers, and the code that reads it.
    layers: str
    body: list[ast.stmt]
    # The steps whose blocks' functions it calls.
    block_calls: list[Call]

    @property
    def inputs_read_params(self) -> bool:
        return self.inputs is not None and "params" in names_in(self.inputs)

    @property
    def reads_params(self) -> bool:
        return "params" in names_in(*self.body)


def has_own_inputs(plan: Plan, entry: EntryPoint) -> bool:
    return entry.inputs[0].place not in [each.place for each in plan.program.inputs]


def input_keys(plan: Plan, labels: list[str]) -> list[ast.expr]:
    """Return where the model has these inputs; nothing if they are all of them."""
    program = plan.program
    if labels == program.model.inputs:
        return []
    is_dict = program.structure == "dict"
    return [
        py.constant(x if is_dict else program.model.inputs.index(x)) for x in labels
    ]


def entry_function(plan: Plan, entry: EntryPoint, has_closures: bool) -> EntryFunction:
    """`has_closures` tells whether any style has a block's layers without its object."""
    writer = _EntryWriter(plan, entry.body, has_closures)
    replay = writer.replay()
    function, declared = None, None
    if has_own_inputs(plan, entry):
        function = plan.names.entry_inputs[entry.name]
        declared = declared_inputs(ValueWriter(plan, entry.body), entry.inputs)
        inputs = py.call(
            function, *(["params"] if "params" in names_in(declared) else [])
        )
    else:
        inputs = py.call("inputs_of", "model", *input_keys(plan, entry.body.inputs))
    whole = argument_name(writer)
    body = [*replay, py.assign(whole, inputs), *unpacking(writer), *writer.body()]
    outputs = writer.result()
    if not isinstance(outputs, ast.Name):
        body.append(py.assign(name := writer.new_variable("outputs"), outputs))
        outputs = py.name(name)
    name_of_model = py.constant(f"{plan.program.name}_{entry.name}")
    result = py.call(f"{writer.shared}.as_model", whole, outputs, name=name_of_model)
    body, _ = polished([*body, ast.Return(result)])
    return EntryFunction(
        entry.name,
        entry.body.description,
        function,
        declared,
        len(entry.inputs),
        writer.shared,
        with_named_callees(body, writer.variable_holding, indent=8),
        writer.block_calls,
    )


class _ReusingWriter(FunctionalWriter):
    """Looks up the layer of each of the model's steps, where that style would make it."""

    def __init__(self, plan: Plan, block: Block, has_closures: bool) -> None:
        super().__init__(plan, block)
        self.model = plan.traits[plan.program.model]
        self.model_calls = set(self.model.calls)
        self.has_closures = has_closures
        self.block_calls: list[Call] = []
        # What the present step assigns before it calls its layer.
        self._before: list[ast.stmt] = []
        self.names.taken |= plan.locals[plan.program.model].taken
        self.shared = self.new_variable("shared", "model_layers")

    def step(self, step: Step) -> list[ast.stmt]:
        statements = super().step(step)
        before, self._before = self._before, []
        return [*before, *statements]

    def is_pinned(self, step: Call) -> bool:
        return self.traits.is_pinned(step)

    def layer(self, step: Call) -> ast.expr:
        if step in self.model_calls:
            return self.reused(step, self.layer_name(step))
        self.block_calls.append(step)
        return super().layer(step)

    def reused(self, step: Call, name: ast.expr) -> ast.expr:
        if self.has_closures and (block := inline_block(step)):
            self.block_calls.append(step)
            variable = self.variable_for(step, is_found=step not in self.traits.calls)
            options = self.sharing_options(step, self.is_pinned(step))
            if self.has_models_inputs(step):
                options.pop("reads_shapes", None)
            closure = self.closure_call(step, block, name)
            reuse = py.call("reuse_block", self.shared, closure, **options)
            if not py.fits(py.assign(variable, reuse), 8 + 4 * len(self.rounds)):
                self._before.append(py.assign(variable, closure))
                reuse.args[1] = py.name(variable)
            self._before.append(py.assign(variable, reuse))
            return py.name(variable)
        if self.is_pinned(step):
            return py.call(f"{self.shared}.pinned", name)
        return py.item(self.shared, name)

    def has_models_inputs(self, step: Call) -> bool:
        """Whether its layer is called only on what the model calls it on."""
        is_cut = self.block is not self.plan.program.model and step in self.traits.calls
        return is_cut and step not in self.traits.uses

    def is_frozen_later(self, step: Call) -> bool:
        return step not in self.model_calls and super().is_frozen_later(step)

    def is_shared(self, step: Call) -> bool:
        return step in self.model_calls or super().is_shared(step)

    def is_nested(self, step: Call) -> bool:
        return step not in self.model_calls and super().is_nested(step)

    def stem(self, step: Call) -> str:
        return (
            self.model.stems[step] if step in self.model_calls else super().stem(step)
        )


class _EntryWriter(_ReusingWriter):
    def __init__(self, plan: Plan, block: Block, has_closures: bool) -> None:
        super().__init__(plan, block, has_closures)
        own = set(self.traits.calls)
        self._borrowed = {call for call in self.traits.uses if call not in own}
        # The blocks whose arguments are known only where the model's steps make them.
        self.replayed = {
            call.name for call in self._borrowed if not self._is_known_anywhere(call)
        }
        self._replay: _ReplayWriter | None = None

    def _is_last_of_loop(self, step: Call) -> bool:
        """Whether a `use` of a cut means the last layer that a loop makes."""
        loops = [each for each in self.model.steps if isinstance(each, For)]
        is_unnamed = any(use.name is None for use in self.traits.uses[step])
        return is_unnamed and step in all_steps(loops)

    def _is_known_anywhere(self, step: Call) -> bool:
        if self._is_last_of_loop(step):
            return False
        namesakes = [call for call in self.model.calls if call.name == step.name]
        if not (self.has_closures and any(map(inline_block, namesakes))):
            return True
        parameters = {parameter.name for parameter in self.block.parameters}
        fixed = parameters - self.model.reassigned - self.traits.reassigned
        read = {each.name.id for each in reads(step.layer, step.dtype)}
        return len(namesakes) == 1 and read <= fixed

    def replay(self) -> list[ast.stmt]:
        """Return the model's steps, of which the pruner keeps what those arguments need."""
        if not self.replayed:
            return []
        writer = self._replay = _ReplayWriter(self)
        model = self.plan.program.model
        inputs = (
            py.call("inputs_of", "model", *input_keys(self.plan, [label]))
            for label in model.inputs
        )
        return [*map(py.assign, writer.inputs, inputs), *writer.body()]

    def use(self, step: Use) -> list[ast.stmt]:
        origin = step.origin
        if origin not in self._borrowed:
            return super().use(step)
        name = self.value(step.name) if step.name else py.constant(origin.name)
        if self._replay and origin.name in self.replayed:
            if step.name is None and self._is_last_of_loop(origin):
                return self.invoke(self._replay.variable_for(origin), step)
            layer: ast.expr = py.call(
                "find_layer", self._replay.table_for(origin), name
            )
        else:
            layer = self.reused(origin, name)
        self.origins[layer] = origin, True
        return self.invoke(layer, step)


class _ReplayWriter(_ReusingWriter):
    """Runs the model's steps again, and keeps the blocks that an entry point calls."""

    def __init__(self, entry: _EntryWriter) -> None:
        super().__init__(entry.plan, entry.plan.program.model, entry.has_closures)
        self._entry = entry
        self.names, self.shared = entry.names, entry.shared
        self.block_calls, self.origins = entry.block_calls, entry.origins

    def is_pinned(self, step: Call) -> bool:
        uses = self._entry.traits.uses
        others = (call for call in uses if call.name == step.name)
        return super().is_pinned(step) or any(map(self._entry.is_pinned, others))

    def check(self, step: Check) -> list[ast.stmt]:
        return []

    def call(self, step: Call) -> list[ast.stmt]:
        if step.name not in self._entry.replayed or step in self.traits.looked_up:
            return super().call(step)
        variable = self.variable_for(step)
        place = py.item(self.table_for(step), self.layer_name(step))
        made = py.assign(variable, self.layer(step)), py.assign(place, variable)
        return [*made, *self.invoke(variable, step)]
