"""Writes the method that makes a class's layers, and the one that calls them."""

import ast

from codegen.expr.kinds import Kind
from codegen.expr.names import free_names
from codegen.program.nodes import (
    Block,
    Call,
    For,
    If,
    Let,
    Step,
    Use,
    Value,
    nodes_of,
)
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.styles.body import BodyWriter
from codegen.render.styles.subclass_slots import Access, Slot, Slots
from codegen.render.traits import (
    assigned_in,
    needs_real_tensors,
    takes_trainable,
    trains_by_default,
)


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
            return py.attribute("self", self.slots.attributes[name])
        if name in self.slots.constant_variables:
            return self.slots.constant_variables[name].whole
        return super().variable(name)

    def expression(self, tree: ast.expr) -> ast.expr:
        slot = self.slots.constants.get(tree)
        return slot.whole if slot else super().expression(tree)

    def let(self, step: Let) -> list[ast.stmt]:
        return [] if step.name in self.slots.constant_variables else super().let(step)

    def variable_for(self, slot: Slot) -> str:
        if slot not in self._variables:
            self._variables[slot] = self.new_variable(slot.stem, slot.long_stem)
        return self._variables[slot]

    def use(self, step: Use) -> list[ast.stmt]:
        slot = self.slots.layers[step.origin]
        return self.invoke(
            self.variable_for(slot) if slot.is_list else slot.whole, step
        )

    def invoke_new(self, layer: ast.expr, step: Call) -> list[ast.stmt]:
        """Call a step's layer; in a loop, keep it in a variable if a `use` needs it."""
        slot = self.slots.layers[step]
        if not (slot.is_list and step in self.traits.uses):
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

    def step(self, step: Step) -> list[ast.stmt]:
        if step.phase == "build":
            return []
        outer = self._step, self._taken
        self._step, self._taken = step, {}
        statements = super().step(step)
        statements[:0] = self._taken.values()
        self._step, self._taken = outer
        if isinstance(step, For) and not self.rounds:
            iterators, self._iterators = self._iterators.items(), {}
            statements[:0] = (
                py.assign(name, py.call("iter", slot.whole)) for slot, name in iterators
            )
        return statements

    def _read(self, slot: Slot) -> ast.expr:
        """Return the slot's value for the present round. Evaluate it exactly once."""
        if slot.access is Access.DIRECT:
            return slot.whole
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
        statements = self.invoke_new(self._read(slot), step)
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
        optional = self.slots.optional_layer(step)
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
            unbound = [
                self.locals.variables[name] for name in assigned_in([*nest, *lets])
            ]
            placeholder = py.assign(py.tuple_of([_ROUNDS, *unbound]), py.constant(None))
            self.placeholders[placeholder] = step
            loop.body = [placeholder, *loop.body, placeholder]
            self._loops_over_layers = False
        return [*start, loop]


# Stands for the round numbers in a loop over layers. No spec can have this name.
_ROUNDS = "<rounds>"


class BuildWriter(MethodWriter):
    """Makes the layers. Where a later layer needs a shape, it calls them symbolically."""

    def __init__(
        self,
        plan: Plan,
        block: Block,
        slots: Slots,
        optional_layers: dict[If, Slot],
        *,
        in_constructor: bool,
    ) -> None:
        super().__init__(plan, block, slots)
        self._optional_layers = optional_layers
        self._in_constructor = in_constructor
        self._filled: dict[Slot, None] = {}
        # The statements that come before any layer is made.
        self.preamble: list[ast.stmt] = []

    def parameter(self, name: str) -> ast.expr:
        if self._in_constructor:
            return BodyWriter.parameter(self, name)
        return super().parameter(name)

    def body(self) -> list[ast.stmt]:
        weights = [
            py.assign(
                self.variable(weight.label),
                py.call(
                    "self.add_weight",
                    **{"name": py.constant(weight.label)}
                    | self.keywords(weight.arguments),
                ),
            )
            for weight in self.block.weights
        ]
        self.preamble = [*self._stored_for_call(None), *weights]
        return [*self.preamble, *super().body()]

    def step(self, step: Step) -> list[ast.stmt]:
        statements = self._stored_for_call(step)
        if isinstance(step, If) and step in self._optional_layers:
            statements.append(
                py.assign(self._optional_layers[step].whole, py.constant(None))
            )
        statements += [] if step.phase == "call" else super().step(step)
        if isinstance(step, For) and not self.rounds:
            statements[:0] = (py.assign(s.whole, py.list_of([])) for s in self._filled)
            self._filled.clear()
        return statements

    def _stored_for_call(self, step: Step | None) -> list[ast.stmt]:
        """Return the statements that keep the tables and shapes which the step reads."""
        trees = self.slots.constants_of.get(step, ()) if step else ()
        tables = [
            self.slots.constants[tree].store(BodyWriter.expression(self, tree))
            for tree in trees
        ]
        return tables + [
            self._store(slot, self.shape(tensor))
            for tensor, slot in self.slots.shapes.get(step, {}).values()
        ]

    def _store(self, slot: Slot, value: ast.expr) -> ast.stmt:
        if slot.is_list:
            self._filled[slot] = None
        return slot.store(value)

    def call(self, step: Call) -> list[ast.stmt]:
        layer = self.construct(step.layer)
        layer.keywords.append(ast.keyword("name", self.layer_name(step)))
        slot = self.slots.layers[step]
        freezing = []
        if step.trainable and takes_trainable(step.layer.maker):
            layer.keywords.append(ast.keyword("trainable", self.value(step.trainable)))
        elif step.trainable:
            freezing = self.freezing(slot.newest, step.trainable)
        made = self._store(slot, layer)
        called = self.invoke_new(slot.newest, step)
        # A shared layer must be built by its first call, as in the functional style.
        is_shared = step in self.traits.uses
        if is_shared or (
            self.block.is_layer and self.traits.must_build_untraced(step.layer)
        ):
            self.kept += called
        return [made, *freezing, *called]

    def tensor(self, value: Value) -> ast.expr:
        written = super().tensor(value)
        if not any(map(needs_real_tensors, nodes_of(value))):
            return written
        read = {name.id for name in free_names(written)}
        names = sorted(read & set(self.locals.variables.values()))
        arguments = ast.arguments(
            [], [ast.arg(n) for n in names], None, [], [], None, []
        )
        return py.call("infer", ast.Lambda(arguments, written), *names)
