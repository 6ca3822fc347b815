"""Writes the method that makes a class's layers."""

import ast
from collections.abc import Iterable

from codegen.expr.kinds import Kind
from codegen.expr.names import free_names, names_in
from codegen.program.nodes import (
    TRAINING,
    Block,
    Call,
    Expression,
    For,
    If,
    Let,
    Op,
    State,
    Step,
    Target,
    Use,
    Value,
    Weight,
    nodes_of,
)
from codegen.program.passes.modes import in_mode
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.run_time_sizes import Sizes, is_size
from codegen.render.styles.body import BodyWriter
from codegen.render.styles.subclass_methods import MethodWriter
from codegen.render.styles.subclass_slots import Slot, Slots
from codegen.render.traits import (
    arm_conditions,
    assigned_within,
    inline_block,
    needs_real_tensors,
    takes_trainable,
)

# The modes in which a step may run, each with the condition under which it does.
_Modes = dict[bool, ast.expr]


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
        self._sizes = Sizes()
        # The variables that hold what those sizes are taken from.
        self._measured: set[str] = set()
        self._modes: _Modes = dict.fromkeys([True, False], py.constant(True))
        # The statements that come before any layer is made.
        self.preamble: list[ast.stmt] = []

    def parameter(self, name: str) -> ast.expr:
        if self._in_constructor:
            return BodyWriter.parameter(self, name)
        return super().parameter(name)

    def body(self) -> list[ast.stmt]:
        with self.before_steps():
            weights = list(map(self._add_weight, self.block.weights))
            states = list(map(self._symbolic_state, self.block.states))
        # A `use` may search these where no step has filled them.
        searched = dict.fromkeys(map(self.slots.layers.__getitem__, self._looked_up))
        self.preamble = [*self._stored_for_call(None), *weights, *states]
        self.preamble += [slot.empty for slot in searched]
        mode = py.assign(TRAINING, py.constant(False))
        return [*self.preamble, mode, *super().body()]

    @property
    def _looked_up(self) -> list[Call]:
        return [call for call in self.traits.calls if call in self.traits.looked_up]

    def _add_weight(self, weight: Weight) -> ast.stmt:
        arguments = {"name": py.constant(weight.label)} | self.keywords(
            weight.arguments
        )
        if weight.label in self.traits.updated:  # Read as float16, it would be rounded.
            arguments.setdefault("autocast", py.constant(False))
        made = py.call("self.add_weight", **arguments)
        return py.assign(self.weight(weight.label), made)

    def _symbolic_state(self, state: State) -> ast.stmt:
        batch = py.item(py.attribute(self.inputs[0], "shape"), py.constant(0))
        shape = py.tuple_of([batch, self.value(state.size)])
        return py.assign(self.variable(state.label), py.call("KerasTensor", shape))

    def branch(self, step: If) -> list[ast.stmt]:
        """Where each call chooses the arm by its mode, go through both."""
        if not step.reads_mode:
            return super().branch(step)
        before, outside = self.previous, self._modes
        after = self._variable_after([step], before)
        start: list[ast.stmt] = []
        arms, tests = [], []
        for steps, is_then in ((step.then, True), (step.otherwise, False)):
            self.previous = before
            reached = self._reached(step, is_then, outside)
            tests.append(_simplified(ast.Or(), reached.values()))
            self._modes = self._remembered(reached, start)
            body = self.steps(steps)
            arms.append((body, self._move_previous(after) if steps else []))
        self._modes, self.previous = outside, after
        (then, then_end), (otherwise, other_end) = arms
        saving, restoring = self._set_aside([*then, *then_end], otherwise)
        if after == self._unlabelled:
            start.append(py.assign(after, before))
        return [
            *start,
            *saving,
            *_under(tests[0], [*then, *then_end]),
            *_under(tests[1], [*restoring, *otherwise, *other_end]),
        ]

    def _reached(self, step: If, is_then: bool, outside: _Modes) -> _Modes:
        reached = {}
        for mode, tree in arm_conditions(step, is_then).items():
            if mode in outside:
                test = self.test(Expression(tree, step.place))
                reached[mode] = _simplified(ast.And(), [outside[mode], test])
        return reached

    def _remembered(self, reached: _Modes, statements: list[ast.stmt]) -> _Modes:
        """Return the modes as an arm sees them, and add the assignments that this needs."""
        inside = dict.fromkeys(reached, py.constant(True))
        if len(set(map(ast.dump, reached.values()))) > 1:
            for mode, test in reached.items():
                if not isinstance(test, ast.Constant):
                    name = self.new_variable("in_training" if mode else "in_inference")
                    statements.append(py.assign(name, test))
                    inside[mode] = py.name(name)
        return inside

    def _set_aside(
        self, first: list[ast.stmt], second: list[ast.stmt]
    ) -> tuple[list[ast.stmt], list[ast.stmt]]:
        """Return statements that keep, and bring back, what one arm changes for the other."""
        saving: list[ast.stmt] = []
        restoring: list[ast.stmt] = []
        changed = set(names_in(*second)) & _changed_variables(first)
        for label, name in self.locals.variables.items():
            kind = self.block.variables.get(label)
            if name in changed and kind in (Kind.TENSOR, Kind.TENSORS):
                old = self.new_variable(f"old_{name}")
                value = py.call("list", name) if kind is Kind.TENSORS else name
                saving.append(py.assign(old, value))
                restoring.append(py.assign(name, old))
        return saving, restoring

    def steps(self, steps: list[Step]) -> list[ast.stmt]:
        before = self._sizes
        statements = super().steps(steps)
        self._sizes = before.without(_changed_variables(statements))
        return statements

    def loop(self, step: For) -> list[ast.stmt]:
        names = assigned_within(step)
        self._sizes = self._sizes.without({self.locals.variables[n] for n in names})
        return super().loop(step)

    def bind(self, target: Target, value: ast.expr) -> list[ast.stmt]:
        self._sizes = self._sizes.without(self.result_variables(target))
        return super().bind(target, value)

    def op(self, step: Op) -> list[ast.stmt]:
        size = self._sizes.inlined(self.value(step.value))
        statements = super().op(step)
        return [*self._note_size(self.result_variables(step.target), size), *statements]

    def let(self, step: Let) -> list[ast.stmt]:
        size = self._sizes.inlined(self.value(step.value))
        variable = self.locals.variables[step.name]
        self._sizes = self._sizes.without([variable])
        return [*self._note_size([variable], size), *super().let(step)]

    def _note_size(self, variables: list[str], value: ast.expr) -> list[ast.stmt]:
        """If the value is a size, keep what it reads from later steps that assign that."""
        own = {name: label for label, name in self.locals.variables.items()}
        kinds = self.block.variables
        tensors = [name for name in own if kinds.get(own[name]) is not Kind.VALUE]
        if not is_size(value, tensors):
            return []
        copies: dict[str, str] = {}
        for name in list(free_names(value)):
            if name.id in own and name.id not in self.inputs:
                if name.id not in copies:
                    copies[name.id] = self.new_variable(f"measured_{name.id}")
                name.node.id = copies[name.id]
        self._measured.update(copies.values())
        self._sizes = self._sizes.assigned(variables, value)
        return [py.assign(copy, name) for name, copy in copies.items()]

    def use(self, step: Use) -> list[ast.stmt]:
        statements = super().use(step)
        # `call` would also find a layer of a later round, which no other style does.
        if step.name and self.slots.share_loop(step, step.origin):
            self.kept.append(statements[0])
        return statements

    def step(self, step: Step) -> list[ast.stmt]:
        statements = self._stored_for_call(step)
        if isinstance(step, If) and step in self._optional_layers:
            statements.append(
                py.assign(self._optional_layers[step].whole, py.constant(None))
            )
        statements += [] if step.phase == "call" else super().step(step)
        if isinstance(step, For) and not self.rounds:
            statements[:0] = (slot.empty for slot in self._filled)
            self._filled.clear()
        return statements

    def _stored_for_call(self, step: Step | None) -> list[ast.stmt]:
        """Return the statements that keep the tables and shapes which the step reads."""
        trees = self.slots.constants_of.get(step, ()) if step else ()
        tables = [
            py.assign(
                self.slots.constants[tree].whole, BodyWriter.expression(self, tree)
            )
            for tree in trees
        ]
        shapes = self.slots.shapes.get(step, {}).values()
        return [*tables, *(self._store(s, self._shape_of(x), None) for x, s in shapes)]

    def _shape_of(self, tensor: ast.expr) -> ast.expr:
        if isinstance(tensor, ast.Name) and tensor.id in self.block.optional:
            name = self.locals.variables[tensor.id]
            return ast.IfExp(py.is_none(name), py.tuple_of([]), self.shape(tensor))
        return self.shape(tensor)

    def _store(self, slot: Slot, value: ast.expr, maker: Call | None) -> ast.stmt:
        if slot.holds_many and maker not in self.traits.looked_up:
            self._filled[slot] = None
        return slot.store(value, self.key(maker))

    def call(self, step: Call) -> list[ast.stmt]:
        layer = self.new_layer(step, self.layer_name(step))
        if step.dtype and inline_block(step):
            layer.keywords.append(ast.keyword("autocast", self._casts(step.dtype)))
        slot = self.slots.layers[step]
        freezing = []
        if step.trainable and takes_trainable(step.layer.maker):
            layer.keywords.append(ast.keyword("trainable", self.value(step.trainable)))
        elif step.trainable:
            freezing = self.freezing(slot.newest(self.key(step)), step.trainable)
        made = self._store(slot, layer, step)
        called = self.invoke_new(slot.newest(self.key(step)), step)
        # A shared layer must be built by its first call, as in the functional style.
        is_shared = step in self.traits.uses
        is_untraced = self.block.is_layer and self.traits.must_build_untraced(
            step.layer
        )
        if is_shared or is_untraced or step in self.traits.by_mode:
            self.kept += called
        return [made, *freezing, *called]

    def _casts(self, dtype: Expression) -> ast.expr:
        """Return whether a block casts its inputs. A `dtype` of None is no `dtype`."""
        if isinstance(dtype.tree, ast.Constant):
            return py.constant(dtype.tree.value is not None)
        return py.is_not(self.value(dtype), None)

    def tensor(self, value: Value) -> ast.expr:
        written = self._sizes.inlined(super().tensor(value))
        if not any(map(needs_real_tensors, [*nodes_of(value), *ast.walk(written)])):
            return written
        read = {name.id for name in free_names(written)}
        names = sorted(read & {*self.locals.variables.values(), *self._measured})
        arguments = ast.arguments(
            [], [ast.arg(n) for n in names], None, [], [], None, []
        )
        return py.call("infer", ast.Lambda(arguments, written), *names)


def _simplified(operator: ast.boolop, tests: Iterable[ast.expr]) -> ast.expr:
    """Join tests that no longer read the mode, without their constants and repeats."""
    return in_mode(ast.BoolOp(operator, list(tests)), False)


def _under(test: ast.expr, body: list[ast.stmt]) -> list[ast.stmt]:
    if isinstance(test, ast.Constant):
        return body if test.value else []
    return [ast.If(test, body, [])]


def _changed_variables(body: list[ast.stmt]) -> set[str]:
    changed = set()
    for node in py.walk(body):
        match node:
            case ast.Assign([ast.Name() | ast.Tuple() as target]) | ast.For(target):
                changed.update(names_in(target))
            case ast.Attribute(ast.Name(items), "append"):
                changed.add(items)
    return changed
