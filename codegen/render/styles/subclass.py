"""The subclass style, and the custom layers of every style: a block is a class."""

import ast
from itertools import takewhile
from typing import NamedTuple, TypeGuard

from codegen.expr.names import dotted_name, names_in, tested_for_none
from codegen.program.nodes import Block
from codegen.program.passes.sharing import reads_own_shapes
from codegen.render.constants import Constant, constants_in
from codegen.render.inputs import argument_name, parts_of
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.python.idioms import polished
from codegen.render.signatures import Definition, define, has_records
from codegen.render.styles.subclass_build import BuildWriter
from codegen.render.styles.subclass_methods import CallWriter
from codegen.render.styles.subclass_slots import Slots
from codegen.render.values import ValueWriter


class Stored(NamedTuple):
    """A constructor argument that the class keeps, for its methods and its config."""

    argument: str
    attribute: str
    has_records: bool


class Class(NamedTuple):
    definition: Definition
    stored: list[Stored]
    # The statements that make the layers are in one of these two.
    constructor: list[ast.stmt]
    build: list[ast.stmt]
    # The arguments of `build` and of `call`.
    shapes: list[str]
    inputs: list[str]
    call: list[ast.stmt]
    takes_training: bool
    is_seeded: bool
    is_wrapped: bool
    reads_each_shape: bool
    handles_masks: bool
    # Only for a recurrent cell.
    state_size: ast.expr | None

    @property
    def constructor_reads_params(self) -> bool:
        return "params" in names_in(*self.constructor)


class ClassWriter:
    def __init__(self, plan: Plan, block: Block) -> None:
        self._plan, self._block = plan, block
        self._use_constants(constants_in(block, plan.dtypes.arrays))

    def _use_constants(self, constants: list[Constant]) -> None:
        plan, block = self._plan, self._block
        self._constants = constants
        entry_points = plan.program.entry_points if block is plan.program.model else []
        self.slots = Slots(
            plan.traits[block],
            plan.locals[block].parameters,
            constants,
            methods=[each.name for each in entry_points],
        )

    def write(self) -> Class:
        plan, block = self._plan, self._block
        caller, call = self._call()
        shapes = [f"{name}_shape" for name in caller.inputs]
        if caller.is_model or len(shapes) == 1:
            shapes = ["input_shape"]
        constructor, build = self._constructor_and_build(caller, shapes)
        return Class(
            define(plan, block),
            [
                Stored(name, self.slots.attributes[p.name], has_records(plan, p))
                for p in block.parameters
                if (name := caller.locals.parameters.get(p.name))
            ],
            constructor,
            with_local_params(build),
            shapes,
            [argument_name(caller)] if caller.is_model else caller.inputs,
            with_local_params(call),
            caller.traits.takes_training,
            caller.traits.is_seeded,
            block in plan.wrapped and not block.states,
            self._differs_by_call(build, shapes),
            block.is_layer and (caller.traits.handles_masks or block in plan.remasked),
            self._state_size(),
        )

    def _differs_by_call(self, build: list[ast.stmt], shapes: list[str]) -> bool:
        """Whether the block is shared, and `build` may do something else for each call."""
        block = self._block
        reads_inputs = not set(shapes).isdisjoint(names_in(*build))
        is_shared = block in self._plan.shared and not block.states
        return is_shared and reads_inputs and reads_own_shapes(block)

    def _state_size(self) -> ast.expr | None:
        writer = ValueWriter(self._plan, self._block)
        with writer.before_steps():
            sizes = [writer.value(state.size) for state in self._block.states]
        return py.list_of(sizes) if sizes[1:] else next(iter(sizes), None)

    def _call(self) -> tuple[CallWriter, list[ast.stmt]]:
        """Write `call`, and keep only the tables that it reads."""
        while True:
            slots = self.slots
            writer, body = method_body(self._plan, self._block, slots, CallWriter)
            read = _attributes_read(body)
            constants = [
                each
                for each in self._constants
                if slots.constants[each.tree].attribute in read
            ]
            if len(constants) == len(self._constants):
                return writer, body
            self._use_constants(constants)

    def _constructor_and_build(
        self, caller: CallWriter, shapes: list[str]
    ) -> tuple[list[ast.stmt], list[ast.stmt]]:
        """Make the layers in the constructor, unless they need the inputs' shapes."""
        arguments = self._plan, self._block, self.slots, caller.optional_layers
        block = self._block
        if not (block.is_layer and (block.weights or caller.traits.calls)):
            writer = BuildWriter(*arguments, in_constructor=True)
            body, free = polished(writer.body(), indent=12)
            if free.isdisjoint(writer.inputs):
                return _in_scopes(body, writer), []
        writer = BuildWriter(*arguments, in_constructor=False)
        body, free = polished(writer.body(), writer.kept, indent=12)
        tensors = self._symbolic(writer, shapes)
        start: list[ast.stmt] = []
        for position, name in enumerate(writer.inputs):
            is_given = py.source(tensors[position]) == name
            if name not in free or is_given:
                continue
            if writer.is_model or not _use_shape(body, name, shapes[position]):
                start.append(py.assign(name, tensors[position]))
        return [], [*start, *_in_scopes(body, writer)]

    def _symbolic(self, writer: BuildWriter, shapes: list[str]) -> list[ast.expr]:
        if writer.is_model:
            return parts_of(writer)
        dtypes = [
            self._plan.dtypes.input_dtype(self._block, n) for n in self._block.inputs
        ]
        tensors: list[ast.expr] = [
            py.call("KerasTensor", shape, *([py.constant(dtype)] if dtype else []))
            for shape, dtype in zip(shapes, dtypes, strict=True)
        ]
        for n in range(len(self._block.required), len(tensors)):
            tensors[n] = ast.IfExp(py.is_none(shapes[n]), py.constant(None), tensors[n])
        return tensors


def method_body(
    plan: Plan, block: Block, slots: Slots, kind: type[CallWriter]
) -> tuple[CallWriter, list[ast.stmt]]:
    """Write a method that runs the steps, with loops over layers where that is enough."""
    while True:
        writer = kind(plan, block, slots)
        body = [*writer.start(), *writer.body(), ast.Return(writer.result())]
        body, _ = polished(body, writer.kept)
        placeholders = writer.placeholders
        needed = {placeholders[n] for n in py.walk(body) if n in placeholders}
        if not needed:
            slots.drop_unread_shapes(_attributes_read(body))
            return writer, body
        for loop in needed:
            del slots.over_layers[loop]


def _attributes_read(body: list[ast.stmt]) -> set[str]:
    return {node.attr for node in py.walk(body) if _is_own_attribute(node)}


def _is_own_attribute(node: ast.AST) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and dotted_name(node.value) == "self"


def with_local_params(body: list[ast.stmt]) -> list[ast.stmt]:
    """Start a method with `params = self.params`, if it reads that three times."""
    reads = [n for n in py.walk(body) if _is_own_attribute(n) and n.attr == "params"]
    if len(reads) < 3:
        return body
    local = dict.fromkeys(reads, py.name("params"))
    return [py.assign("params", "self.params"), *(py.replaced(s, local) for s in body)]


def _in_scopes(body: list[ast.stmt], writer: BuildWriter) -> list[ast.stmt]:
    """Give layers their owner's dtype and `trainable`, and keep tables out of graphs."""
    scopes = [py.call("defaults_from", "self")] if writer.traits.calls else []
    arrays = writer.plan.dtypes.arrays
    if any(
        t in arrays or not isinstance(t, ast.ListComp) for t in writer.slots.constants
    ):
        scopes.append(py.call("eagerly"))
    if not scopes:
        return body
    first = list(takewhile(lambda s: s in writer.preamble or _is_check(s), body))
    if len(first) == len(body):
        return body
    items = list(map(ast.withitem, scopes))
    return [*first, ast.With(items, body[len(first) :], lineno=0)]


def _is_check(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(_, [ast.Raise()], []):
            return True
    return False


def _use_shape(body: list[ast.stmt], tensor: str, shape: str) -> bool:
    """Read the argument `shape` instead, if its shape is all that is read of `tensor`."""
    nodes = list(py.walk(body))
    mentions = sum(isinstance(node, ast.Name) and node.id == tensor for node in nodes)
    # A saved model gives the shape back as a list.
    reads: dict[ast.AST, ast.expr] = {
        node: py.call("tuple", shape)
        for node in nodes
        if isinstance(node, ast.Attribute) and dotted_name(node) == f"{tensor}.shape"
    }
    for tested in filter(None, map(tested_for_none, nodes)):
        if dotted_name(tested) == tensor:
            reads[tested] = py.name(shape)
    if len(reads) != mentions:
        return False
    for node in nodes:
        match node:
            case ast.Call(ast.Name("len"), [read]) | ast.Subscript(
                read, ast.Constant() | ast.UnaryOp()
            ) if (read in reads):
                reads[read] = py.name(shape)
    body[:] = (py.replaced(statement, reads) for statement in body)
    return True
