"""Writes the method that calls a class's layers, and what it shares with `build`."""

import ast
from itertools import groupby

from codegen.expr.kinds import Kind, kind_of
from codegen.program.nodes import (
    Assign,
    Block,
    Call,
    For,
    If,
    Let,
    Step,
    Use,
    all_steps,
    nodes_of,
)
from codegen.program.passes.reads import reads
from codegen.render.inputs import argument_name, unpacking
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.styles.body import BodyWriter
from codegen.render.styles.subclass_slots import Access, Slot, Slots
from codegen.render.traits import bound_by, trains_by_default


class MethodWriter(BodyWriter):
    """What both methods share: parameters, weights and layers are attributes."""

    def __init__(self, plan: Plan, block: Block, slots: Slots) -> None:
        super().__init__(plan, block)
        self.slots = slots
        self._variables: dict[Slot, str] = {}
        # The calls that must stay even if nothing reads their results.
        self.kept: list[ast.stmt] = []
        # The functional style's function names are free in a module of classes.
        self.names.taken -= set(plan.names.functions.values()) - set(
            self.locals.variables.values()
        )

    def parameter(self, name: str) -> ast.expr:
        if self.is_model:
            return py.attribute("self.params", name)
        return py.attribute("self", self.slots.attributes[name])

    def variable(self, name: str) -> ast.expr:
        if self.block.variables.get(name) is Kind.WEIGHT:
            return self.weight(name)
        if name in self.slots.constant_variables:
            return self.slots.constant_variables[name].whole
        return super().variable(name)

    def weight(self, label: str) -> ast.expr:
        return py.attribute("self", self.slots.attributes[label])

    def expression(self, tree: ast.expr) -> ast.expr:
        slot = self.slots.constants.get(tree)
        return slot.whole if slot else super().expression(tree)

    def let(self, step: Let) -> list[ast.stmt]:
        return [] if step.name in self.slots.constant_variables else super().let(step)

    def variable_for(self, slot: Slot) -> str:
        if slot not in self._variables:
            self._variables[slot] = self.new_variable(slot.stem, slot.long_stem)
        return self._variables[slot]

    def key(self, step: Step | None) -> ast.expr:
        """Return where a dict has the present round's layer, or else its shape."""
        if isinstance(step, Call):
            return self.layer_name(step)
        return py.text(self.round_suffix()[1:])

    def use(self, step: Use) -> list[ast.stmt]:
        slot = self.slots.layers[step.origin]
        if step.name:
            found = py.call("find_layer", slot.whole, self.value(step.name))
            return self.invoke(found, step)
        return self.invoke(
            self.variable_for(slot) if slot.holds_many else slot.whole, step
        )

    def invoke_new(self, layer: ast.expr, step: Call) -> list[ast.stmt]:
        """Call a step's layer; in a loop, keep it in a variable if a `use` needs it."""
        slot = self.slots.layers[step]
        if not (slot.holds_many and step in self.traits.uses):
            return self.invoke(layer, step)
        variable = self.variable_for(slot)
        return [py.assign(variable, layer), *self.invoke(variable, step)]

    def invoke(self, layer: py.Code, step: Call | Use) -> list[ast.stmt]:
        return self.bind(step.target, self.apply(layer, step))


class CallWriter(MethodWriter):
    def __init__(self, plan: Plan, block: Block, slots: Slots) -> None:
        super().__init__(plan, block, slots)
        self._step: Step | None = None
        self._loops_over_layers = False
        # A loop over layers does not bind the spec's loop variables, so a placeholder
        # does. If the pruner keeps one, `call` needs that loop as the spec wrote it.
        self.placeholders: dict[ast.stmt, For] = {}
        # The conditions that are written as "if this layer exists".
        self.optional_layers: dict[If, Slot] = {}
        # The iterators of the present outermost loop.
        self._iterators: dict[Slot, str] = {}
        # What the present step takes from iterators before it runs.
        self._taken: dict[Slot, ast.stmt] = {}
        # The assigned weights whose present value a variable holds.
        self._copied: set[str] = set()

    def variable(self, name: str) -> ast.expr:
        if name in self._copied and not isinstance(self._step, Assign):
            return BodyWriter.variable(self, name)
        return super().variable(name)

    def start(self) -> list[ast.stmt]:
        """Return the statements that take the inputs from the method's arguments."""
        if self.is_model:
            whole = argument_name(self)
            return [py.assign(whole, py.call("self.conform", whole)), *unpacking(self)]
        states = [self.variable(state.label) for state in self.block.states]
        if len(states) == 1:
            return [py.assign(states[0], py.item("states", py.constant(0)))]
        return [py.assign(py.tuple_of(states), "states")] if states else []

    def result(self) -> ast.expr:
        output = super().result()
        states = [self.variable(state.label) for state in self.block.states]
        return py.tuple_of([output, py.list_of(states)]) if states else output

    def steps(self, steps: list[Step]) -> list[ast.stmt]:
        """Assignments that follow each other share their condition."""
        before = set(self._copied)
        statements: list[ast.stmt] = []
        for is_assignment, run in groupby(steps, lambda s: isinstance(s, Assign)):
            written = super().steps(list(run))
            guarded = [ast.If(py.name("self.trainable"), written, [])]
            statements += guarded if is_assignment else written
        self._copied = before - _updated(steps)
        return statements

    def _copies(self, step: Step) -> list[ast.stmt]:
        """Copy the weights that the step reads, if `assign` changes them in place.

        PyTorch needs the old values for the gradients, and a label must keep them.
        """
        if isinstance(step, Assign | If):
            return []
        if isinstance(step, For):
            self._copied -= _updated([step])
        read = (each.name.id for each in reads(*step.values) if each.is_data)
        names = [
            n for n in dict.fromkeys(read) if n in self.traits.updated - self._copied
        ]
        self._copied.update(names)
        return [
            py.assign(self.variable(n), py.call("ops.copy", self.weight(n)))
            for n in names
        ]

    def assign(self, step: Assign) -> list[ast.stmt]:
        value, start = self.tensor(step.value), []
        self._copied.discard(step.weight)
        weight = self.weight(step.weight)
        if kind_of(step.value.tree, self.block.variables) is Kind.VALUE:
            shape, dtype = (py.attribute(weight, key) for key in ("shape", "dtype"))
            value = py.call("ops.full", shape, value, dtype)
        else:
            if not isinstance(value, ast.Name | ast.Attribute):
                name = self.new_variable(f"new_{self.locals.variables[step.weight]}")
                start, value = [py.assign(name, value)], py.name(name)
            # On JAX, later reads of the weight would pass gradients on to this value.
            value = py.call("ops.stop_gradient", value)
        return [*start, ast.Expr(py.call(py.attribute(weight, "assign"), value))]

    def runs(self, step: Step) -> bool:
        return step.phase != "build"

    def step(self, step: Step) -> list[ast.stmt]:
        if not self.runs(step):
            return []
        outer = self._step, self._taken
        self._step, self._taken = step, {}
        statements = [*self._copies(step), *super().step(step)]
        statements[:0] = self._taken.values()
        self._step, self._taken = outer
        if isinstance(step, For) and not self.rounds:
            iterators, self._iterators = self._iterators.items(), {}
            statements[:0] = (
                py.assign(name, py.call("iter", slot.whole)) for slot, name in iterators
            )
        return statements

    def _read(self, slot: Slot, maker: Call | None = None) -> ast.expr:
        """Return the slot's value for the present round. Evaluate it exactly once."""
        if slot.access is Access.DIRECT:
            return slot.whole
        if slot.access is Access.BY_KEY:
            return slot.newest(self.key(maker))
        if slot.access is Access.BY_ROUND:
            return py.item(slot.whole, py.name(self.rounds[0]))
        if slot not in self._iterators:
            self._iterators[slot] = self.new_variable(slot.attribute)
        return py.call("next", self._iterators[slot])

    def shape(self, tensor: ast.expr) -> ast.expr:
        written = self.expression(tensor)
        stem = written.id if isinstance(written, ast.Name) else "tensor"
        if stem in self.inputs:
            label = self.block.inputs[self.inputs.index(stem)]
            return self.slots.shape(None, py.name(label), stem).whole
        if self._loops_over_layers:
            return py.name(_ROUNDS)
        slot = self.slots.shape(self._step, tensor, stem)
        if slot.access is not Access.IN_ORDER:
            return self._read(slot)
        self._taken[slot] = py.assign(self.variable_for(slot), self._read(slot))
        return py.name(self.variable_for(slot))

    def call(self, step: Call) -> list[ast.stmt]:
        slot = self.slots.layers[step]
        if self._loops_over_layers:
            return self.invoke(self.variable_for(slot), step)
        statements = self.invoke_new(self._read(slot, step), step)
        # Where two arms share an iterator, skipping one call would shift the other's.
        if slot.access is Access.IN_ORDER and self.slots.maker_counts[slot] > 1:
            self.kept.append(statements[0])
        return statements

    def invoke(self, layer: py.Code, step: Call | Use) -> list[ast.stmt]:
        extra = {}
        if "training" in step.inputs:
            extra["training"] = self.value(step.inputs["training"])
        elif trains_by_default(step.origin.layer):
            extra["training"] = py.is_not("training", False)
        elif self.traits.uses_training(step.origin.layer):
            extra["training"] = py.name("training")
        return self.bind(step.target, self.apply(layer, step, **extra))

    def condition(self, step: If) -> ast.expr:
        is_fixed = not self.traits.is_per_call(step)
        optional = self.slots.optional_layer(step) if is_fixed else None
        reads_shape = any(
            isinstance(node, ast.Attribute) and node.attr == "shape"
            for node in nodes_of(step.condition)
        )
        if not optional or not (reads_shape or len(step.then + step.otherwise) == 1):
            return super().condition(step)
        slot, is_then = optional
        self.optional_layers[step] = slot
        exists = py.is_not(slot.whole, None)
        return exists if is_then else py.negated(exists)

    def header(self, step: For) -> tuple[ast.expr, ast.expr, str]:
        if step not in self.slots.over_layers:
            return super().header(step)
        body = self.slots.over_layers[step][-1].body
        slots = [self.slots.layers[each] for each in body if isinstance(each, Call)]
        target = py.one_or_tuple([self.variable_for(slot) for slot in slots])
        lists = [slot.whole for slot in slots]
        over = (
            py.call("zip", *lists, strict=py.constant(True)) if lists[1:] else lists[0]
        )
        self._loops_over_layers = True
        return target, over, self.names.claim(_ROUNDS)

    def loop(self, step: For) -> list[ast.stmt]:
        if self._loops_over_layers:
            return self.steps(step.body)
        *start, loop = super().loop(step)
        if self._loops_over_layers:
            assert isinstance(loop, ast.For)
            nest = self.slots.over_layers[step]
            lets = [s for outer in nest[:-1] for s in outer.body]
            unbound = [self.locals.variables[name] for name in bound_by([*nest, *lets])]
            placeholder = py.assign(py.tuple_of([_ROUNDS, *unbound]), py.constant(None))
            self.placeholders[placeholder] = step
            loop.body = [placeholder, *loop.body, placeholder]
            self._loops_over_layers = False
        return [*start, loop]


def _updated(steps: list[Step]) -> set[str]:
    return {step.weight for step in all_steps(steps) if isinstance(step, Assign)}


# Stands for the round numbers in a loop over layers. No spec can have this name.
_ROUNDS = "<rounds>"
