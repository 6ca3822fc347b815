"""The Sequential style: a block is a function that adds its layers to the model."""

import ast
from typing import NamedTuple

from codegen.program.nodes import Block, Call, Target, Use
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.python.idioms import polished
from codegen.render.signatures import Definition, define
from codegen.render.styles.functional import (
    Closure,
    FunctionalWriter,
    closures_reached,
)
from codegen.render.traits import inline_block


class Adder(NamedTuple):
    definition: Definition
    function: str
    takes_name: bool
    # The tensor that the model ends in, if the block reads its shape.
    input: str | None
    body: list[ast.stmt]


class Chain:
    """The model as a run of `model.add` calls. The compiler has checked that it is one."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        program = plan.program
        self._adders: dict[Block, Adder] = {}
        self._nested: list[Call] = []
        self.model = self.adder(program.model)
        self.adders = [self._adders[b] for b in program.blocks if b in self._adders]
        # A frozen block is a nested model, as in the functional style.
        self.closures: list[Closure] = closures_reached(plan, self._nested)

    @property
    def layers(self) -> list[ast.expr] | None:
        """The model's layers, if they are a plain list."""
        layers = []
        for statement in self.model.body:
            match statement:
                case ast.Expr(ast.Call(ast.Attribute(_, "add"), [layer])):
                    layers.append(layer)
                case _:
                    return None
        return layers

    def nest(self, step: Call) -> None:
        self._nested.append(step)

    def adder(self, block: Block) -> Adder:
        if block not in self._adders:
            writer = _SequentialWriter(self, block)
            body, free = polished(writer.chain(), indent=4)
            self._adders[block] = Adder(
                define(self.plan, block),
                self.plan.names.adders.get(block, ""),
                "name" in free,
                writer.inputs[0] if writer.inputs[0] in free else None,
                body,
            )
        return self._adders[block]


class _SequentialWriter(FunctionalWriter):
    def __init__(self, chain: Chain, block: Block) -> None:
        super().__init__(chain.plan, block)
        self._chain = chain

    def chain(self) -> list[ast.stmt]:
        start = [py.assign(self.inputs[0], "inputs")] if self.is_model else []
        start += [py.assign(x, py.constant(None)) for x in self.inputs[1:]]
        return [*start, *self.body()]

    def is_nested(self, step: Call) -> bool:
        """A block with a `dtype` casts its input, which no list of layers can say."""
        return super().is_nested(step) or bool(step.dtype and inline_block(step))

    def call(self, step: Call) -> list[ast.stmt]:
        maker = inline_block(step)
        if maker is None:
            return super().call(step)
        if self.is_nested(step):
            self._chain.nest(step)
            return super().call(step)
        adder = self._chain.adder(maker)
        add = self.construct(step.layer, adder.function)
        add.args[:0] = map(
            py.name, ["model", self.previous] if adder.input else ["model"]
        )
        if adder.takes_name:
            name = self.layer_name(step, None if self.is_model else "name")
            add.keywords.append(ast.keyword("name", name))
        return self._after(add, step.target)

    def invoke(self, layer: py.Code, step: Call | Use) -> list[ast.stmt]:
        return self._after(py.call("model.add", layer), step.target)

    def _after(self, addition: ast.expr, target: Target) -> list[ast.stmt]:
        end = py.item("model.outputs", py.constant(0))
        return [ast.Expr(addition), *self.bind(target, end)]
