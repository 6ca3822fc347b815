"""The subclass style, and the custom layers of every style: a block is a class."""

import ast
from itertools import takewhile
from typing import NamedTuple, TypeGuard

from codegen.expr.names import dotted_name, names_in
from codegen.program.nodes import Block
from codegen.program.passes.sharing import reads_own_shapes
from codegen.render.constants import Constant, constants_in
from codegen.render.inputs import parts_of, unpacking
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.python.idioms import polished
from codegen.render.signatures import Definition, define, has_records
from codegen.render.styles.subclass_methods import BuildWriter, CallWriter
from codegen.render.styles.subclass_slots import Slots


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
        self._slots = Slots(
            plan.traits[block], plan.locals[block].parameters, constants
        )

    def write(self) -> Class:
        plan, block = self._plan, self._block
        caller, call = self._call()
        takes_structure = caller.is_model and len(block.inputs) > 1
        shapes = [f"{name}_shape" for name in caller.inputs]
        if caller.is_model or len(shapes) == 1:
            shapes = ["input_shape"]
        constructor, build = self._constructor_and_build(caller, shapes)
        return Class(
            define(plan, block),
            [
                Stored(name, self._slots.attributes[p.name], has_records(plan, p))
                for p in block.parameters
                if (name := caller.locals.parameters.get(p.name))
            ],
            constructor,
            with_local_params(build),
            shapes,
            ["inputs"] if takes_structure else caller.inputs,
            with_local_params(call),
            caller.traits.takes_training,
            caller.traits.is_seeded,
            block in plan.wrapped,
            bool(build) and block in plan.shared and reads_own_shapes(block),
        )

    def _call(self) -> tuple[CallWriter, list[ast.stmt]]:
        """Write `call`, with loops over the layers wherever that is enough."""
        while True:
            slots = self._slots
            writer = CallWriter(self._plan, self._block, slots)
            body = [*self._conforming(writer), *writer.body()]
            body, _ = polished([*body, ast.Return(writer.result())], writer.kept)
            nodes = [node for statement in body for node in ast.walk(statement)]
            read = {node.attr for node in nodes if _is_own_attribute(node)}
            needed = {writer.placeholders[n] for n in nodes if n in writer.placeholders}
            constants = [
                each
                for each in self._constants
                if slots.constants[each.tree].attribute in read
            ]
            if len(constants) < len(self._constants):
                self._use_constants(constants)
            elif needed:
                for loop in needed:
                    del slots.over_layers[loop]
            else:
                slots.drop_unread_shapes(read)
                return writer, body

    def _conforming(self, writer: CallWriter) -> list[ast.stmt]:
        """Return the statements with which a model's `call` starts."""
        if not writer.is_model:
            return []
        first, *others = writer.inputs
        whole = "inputs" if others else first
        parts = unpacking(self._plan.program, writer.inputs) if others else []
        return [py.assign(whole, py.call("self.conform", whole)), *parts]

    def _constructor_and_build(
        self, caller: CallWriter, shapes: list[str]
    ) -> tuple[list[ast.stmt], list[ast.stmt]]:
        """Make the layers in the constructor, unless they need the inputs' shapes."""
        arguments = self._plan, self._block, self._slots, caller.optional_layers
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
            whole = "inputs" if writer.inputs[1:] else writer.inputs[0]
            return parts_of(self._plan.program, whole)
        dtypes = [
            self._plan.dtypes.input_dtype(self._block, n) for n in self._block.inputs
        ]
        return [
            py.call("KerasTensor", shape, *([py.constant(dtype)] if dtype else []))
            for shape, dtype in zip(shapes, dtypes, strict=True)
        ]


def _is_own_attribute(node: ast.AST) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and dotted_name(node.value) == "self"


def with_local_params(body: list[ast.stmt]) -> list[ast.stmt]:
    """Start a method with `params = self.params`, if it reads that three times."""
    reads = [
        node
        for statement in body
        for node in ast.walk(statement)
        if _is_own_attribute(node) and node.attr == "params"
    ]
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
    first = list(takewhile(writer.preamble.__contains__, body))
    items = list(map(ast.withitem, scopes))
    return [*first, ast.With(items, body[len(first) :], lineno=0)]


def _use_shape(body: list[ast.stmt], tensor: str, shape: str) -> bool:
    """Read the argument `shape` instead, if its shape is all that is read of `tensor`."""
    nodes = [node for statement in body for node in ast.walk(statement)]
    mentions = sum(isinstance(node, ast.Name) and node.id == tensor for node in nodes)
    # A saved model gives the shape back as a list.
    reads: dict[ast.AST, ast.expr] = {
        node: py.call("tuple", shape)
        for node in nodes
        if isinstance(node, ast.Attribute) and dotted_name(node) == f"{tensor}.shape"
    }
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
