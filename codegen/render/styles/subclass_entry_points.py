"""An entry point as a method of the subclass."""

import ast
from typing import NamedTuple

from codegen.program.nodes import EntryPoint, If, Step, Use
from codegen.render.inputs import argument_name, unpacking
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.styles.entry_points import has_own_inputs, input_keys
from codegen.render.styles.subclass import method_body, with_local_params
from codegen.render.styles.subclass_methods import CallWriter
from codegen.render.styles.subclass_slots import Access, Slots
from codegen.render.values import ValueWriter


class EntryMethod(NamedTuple):
    name: str
    description: str | None
    # What conforms its inputs, if the body does not.
    decorator: ast.expr | None
    argument: str
    inputs: int
    outputs: int
    body: list[ast.stmt]


def entry_method(plan: Plan, entry: EntryPoint, slots: Slots) -> EntryMethod:
    block = entry.body
    argument, decorator = argument_name(ValueWriter(plan, block)), None
    if body := _over_attributes(plan, entry, slots):
        decorator = _decorator(plan, entry)
    else:
        model = py.call("entry_model", "self", f"{entry.name}_model")
        body = [ast.Return(py.call(model, argument, training="training"))]
    counts = len(block.inputs), len(block.outputs)
    return EntryMethod(
        entry.name, block.description, decorator, argument, *counts, body
    )


def _over_attributes(
    plan: Plan, entry: EntryPoint, slots: Slots
) -> list[ast.stmt] | None:
    """Return the body, unless it needs layers or shapes that the model does not keep."""
    for call in plan.traits[entry.body].calls:
        slot = slots.layers.get(call)
        if not slot or (
            slot.access is Access.IN_ORDER and slots.maker_counts[slot] > 1
        ):
            return None
    slots = slots.for_entry_point(entry.body, entry.is_cut)
    _, body = method_body(plan, entry.body, slots, _EntryWriter)
    return None if any(slots.shapes.values()) else with_local_params(body)


def _decorator(plan: Plan, entry: EntryPoint) -> ast.expr:
    if has_own_inputs(plan, entry):
        return py.call("entry_point", plan.names.entry_inputs[entry.name])
    keys = input_keys(plan, entry.body.inputs)
    return py.call("entry_point", **({"keys": py.list_of(keys)} if keys else {}))


class _EntryWriter(CallWriter):
    def start(self) -> list[ast.stmt]:
        return unpacking(self)

    def runs(self, step: Step) -> bool:
        """An entry point's own checks run here, since it has no `build`."""
        model = self.plan.traits[self.plan.program.model]
        return step not in model.steps or super().runs(step)

    def condition(self, step: If) -> ast.expr:
        return self.test(step.condition)

    def use(self, step: Use) -> list[ast.stmt]:
        origin = step.origin
        if origin in self.traits.calls:
            return super().use(step)
        slot = self.slots.layers[origin]
        is_last_of_list = slot.access in (Access.BY_ROUND, Access.IN_ORDER)
        if step.name is None and (is_last_of_list or self.slots.is_always_made(origin)):
            return self.invoke(slot.newest(self.key(origin)), step)
        name = self.value(step.name) if step.name else py.constant(origin.name)
        return self.invoke(py.call("self.get_layer", name), step)
