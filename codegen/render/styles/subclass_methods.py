"""Writes a class's two halves: the one that makes layers, and the one that calls them."""

import ast

from codegen.expr.kinds import Kind
from codegen.expr.names import free_names
from codegen.program.nodes import (
    Block,
    Call,
    For,
    If,
    Step,
    Use,
    Value,
)
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.styles.body import BodyWriter
from codegen.render.styles.subclass_slots import Holds, Slot, Slots, key_of
from codegen.render.traits import (
    assigned_in,
    needs_real_tensors,
    nodes_of,
    takes_trainable,
    trains_by_default,
)


class MethodWriter(BodyWriter):
    """What both halves share: parameters, weights and layers are attributes."""

    def __init__(self, plan: Plan, block: Block, slots: Slots) -> None:
        super().__init__(plan, block)
        self.slots = slots
        self._variables: dict[Slot, str] = {}
        # A module of classes has no closures to hide.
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
        return super().variable(name)

    def variable_for(self, slot: Slot) -> str:
        if slot not in self._variables:
            self._variables[slot] = self.new_variable(slot.stem, f"{slot.stem}_layer")
        return self._variables[slot]

    def use(self, step: Use) -> list[ast.stmt]:
        slot = self.slots.layers[step.origin]
        return self.invoke(self.variable_for(slot) if slot.loops else slot.whole, step)

    def invoke_new(self, layer: ast.expr, step: Call) -> list[ast.stmt]:
        """Call a step's layer; one that a `use` needs after its round gets a variable."""
        slot = self.slots.layers[step]
        if not (slot.loops and step in self.traits.uses):
            return self.invoke(layer, step)
        variable = self.variable_for(slot)
        return [py.assign(variable, layer), *self.invoke(variable, step)]

    def invoke(self, layer: py.Code, step: Call | Use) -> list[ast.stmt]:
        return self.bind(step.target, self.apply(layer, step))


class CallWriter(MethodWriter):
    def __init__(self, plan: Plan, block: Block, slots: Slots) -> None:
        super().__init__(plan, block, slots)
        self._step: Step | None = None
        self._walking = False
        # Stand-ins for what a walked loop no longer binds. One that the pruner keeps
        # shows that `call` does need that loop as it was written.
        self.stand_ins: dict[ast.stmt, For] = {}
        self.witnesses: dict[If, Slot] = {}

    def step(self, step: Step) -> list[ast.stmt]:
        self._step = step
        return [] if step.phase == "build" else super().step(step)

    def shape(self, tensor: ast.expr) -> ast.expr:
        written = self.expression(tensor)
        stem = written.id if isinstance(written, ast.Name) else "tensor"
        if stem in self.inputs:
            label = self.block.inputs[self.inputs.index(stem)]
            return self.slots.shape(None, py.name(label), stem).whole
        if self._walking:
            return py.name(_ROUNDS)
        return self.slots.shape(self._step, tensor, stem).at(self.rounds)

    def call(self, step: Call) -> list[ast.stmt]:
        slot = self.slots.layers[step]
        if self._walking:
            return self.invoke(self.variable_for(slot), step)
        return self.invoke_new(slot.at(self.rounds), step)

    def invoke(self, layer: py.Code, step: Call | Use) -> list[ast.stmt]:
        extra = {}
        if "training" in step.inputs:
            extra["training"] = self.value(step.inputs["training"])
        elif trains_by_default(step.origin.layer):
            extra["training"] = py.is_not("training", False)
        elif self.traits.heeds_training(step.origin.layer):
            extra["training"] = py.name("training")
        return self.bind(step.target, self.apply(layer, step, **extra))

    def condition(self, step: If) -> ast.expr:
        witness = self.slots.witness(step)
        reads_shape = any(
            isinstance(node, ast.Attribute) and node.attr == "shape"
            for node in nodes_of(step.condition)
        )
        # One optional layer speaks for itself; a run of them reads better by its cause.
        is_one_layer = not self.rounds and len(step.then) + len(step.otherwise) == 1
        if witness is None or not (reads_shape or is_one_layer):
            return super().condition(step)
        slot, is_then = witness
        test: ast.expr
        if slot.loops:
            test = ast.Compare(key_of(self.rounds), [ast.In()], [slot.whole])
        else:
            self.witnesses[step] = slot
            test = py.is_not(slot.whole, None)
        return test if is_then else py.negated(test)

    def header(self, step: For) -> tuple[ast.expr, ast.expr, str]:
        if step not in self.slots.walked:
            return super().header(step)
        calls = [s for s in self.slots.walked[step][-1].body if isinstance(s, Call)]
        slots = [self.slots.layers[call] for call in calls]
        target = py.one_or_tuple([self.variable_for(slot) for slot in slots])
        lists = [slot.whole for slot in slots]
        over = (
            py.call("zip", *lists, strict=py.constant(True)) if lists[1:] else lists[0]
        )
        self._walking = True
        return target, over, self.names.claim("round")

    def loop(self, step: For) -> list[ast.stmt]:
        if self._walking:
            return self.steps(step.body)
        *start, loop = super().loop(step)
        if self._walking:
            assert isinstance(loop, ast.For)
            nest = self.slots.walked[step]
            lets = [s for outer in nest[:-1] for s in outer.body]
            unbound = [
                self.locals.variables[name] for name in assigned_in([*nest, *lets])
            ]
            stand_in = py.assign(py.tuple_of([_ROUNDS, *unbound]), py.constant(None))
            self.stand_ins[stand_in] = step
            loop.body = [stand_in, *loop.body, stand_in]
            self._walking = False
        return [*start, loop]


# No spec can have this name; it stands for the numbers of a walked loop's rounds.
_ROUNDS = "<rounds>"


class BuildWriter(MethodWriter):
    """Makes the layers, and calls on symbolic tensors those whose shapes decide others."""

    def __init__(
        self,
        plan: Plan,
        block: Block,
        slots: Slots,
        witnesses: dict[If, Slot],
        *,
        in_constructor: bool,
    ) -> None:
        super().__init__(plan, block, slots)
        self._witnesses = witnesses
        self._in_constructor = in_constructor
        self._filled: dict[Slot, None] = {}
        # Calls to make here although no shape depends on them.
        self.kept: list[ast.stmt] = []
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
        self.preamble = [*self._remembered(None), *weights]
        return [*self.preamble, *super().body()]

    def step(self, step: Step) -> list[ast.stmt]:
        statements = self._remembered(step)
        if isinstance(step, If) and step in self._witnesses:
            statements.append(py.assign(self._witnesses[step].whole, py.constant(None)))
        statements += [] if step.phase == "call" else super().step(step)
        if isinstance(step, For) and not self.rounds:
            statements[:0] = [slot.emptied() for slot in self._filled]
            self._filled.clear()
        return statements

    def _remembered(self, step: Step | None) -> list[ast.stmt]:
        return [
            self._store(slot, self.shape(tensor))
            for tensor, slot in self.slots.shapes.get(step, {}).values()
        ]

    def _store(self, slot: Slot, value: ast.expr) -> ast.stmt:
        if slot.holds is not Holds.ONE:
            self._filled[slot] = None
        return slot.store(value, self.rounds)

    def call(self, step: Call) -> list[ast.stmt]:
        layer = self.construct(step.layer)
        layer.keywords.append(ast.keyword("name", self.layer_name(step)))
        slot = self.slots.layers[step]
        freezing = []
        if step.trainable and takes_trainable(step.layer.maker):
            layer.keywords.append(ast.keyword("trainable", self.value(step.trainable)))
        elif step.trainable:
            freezing = self.freezing(slot.newest(self.rounds), step.trainable)
        made = self._store(slot, layer)
        called = self.invoke_new(slot.newest(self.rounds), step)
        # A shared layer is built by its first call, whichever one's shape is wanted.
        is_shared = step in self.traits.uses
        if is_shared or (
            self.block.is_layer and self.traits.is_normalizing(step.layer)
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
