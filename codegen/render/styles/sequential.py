"""The Sequential style: a block is a function that adds its layers to the model."""

import ast
from typing import NamedTuple

from codegen.findings import Finding, FindingsError, Place
from codegen.program.nodes import Block, Call, Op, Target, Use, Value
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.python.idioms import polished
from codegen.render.signatures import Definition, define
from codegen.render.styles.functional import (
    Closure,
    FunctionalWriter,
    closure,
    is_nested,
)

_HELP = "leave `sequential` out of this spec's styles"


class Adder(NamedTuple):
    definition: Definition
    function: str
    takes_name: bool
    # The tensor that the model ends in, if the block reads its shape.
    input: str | None
    body: list[ast.stmt]


class Chain:
    """The model as a run of `model.add` calls."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        program = plan.program
        if len(program.inputs) > 1:
            raise _not_a_chain("this is a second input", program.inputs[1].place)
        self._adders: dict[Block, Adder] = {}
        self._nested: set[Block] = set()
        self.model = self.adder(program.model)
        self.adders = [self._adders[b] for b in program.blocks if b in self._adders]
        # A frozen block is a nested model, as in the functional style.
        self.closures: list[Closure] = [
            closure(plan, block) for block in program.blocks if block in self._nested
        ]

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

    def adder(self, block: Block) -> Adder:
        if block not in self._adders:
            writer = _SequentialWriter(self, block)
            body, free = polished(writer.chain())
            self._adders[block] = Adder(
                define(self.plan, block),
                self.plan.names.adders.get(block, ""),
                "name" in free,
                writer.inputs[0] if writer.inputs[0] in free else None,
                body,
            )
        return self._adders[block]

    def nest(self, block: Block) -> None:
        if not block.is_layer and block not in self._nested:
            self._nested.add(block)
            for call in self.plan.traits[block].calls:
                if isinstance(call.layer.maker, Block):
                    self.nest(call.layer.maker)


class _SequentialWriter(FunctionalWriter):
    def __init__(self, chain: Chain, block: Block) -> None:
        super().__init__(chain.plan, block)
        self._chain = chain

    def chain(self) -> list[ast.stmt]:
        start = [py.assign(self.inputs[0], "inputs")] if self.is_model else []
        body = [*start, *self.body()]
        outputs = [py.source(self.variable(label)) for label in self.block.outputs]
        if outputs != [self.previous]:
            reason = f"`{self.block.name}` gives more than its last step's result"
            raise _not_a_chain(reason, self.block.place)
        return body

    def call(self, step: Call) -> list[ast.stmt]:
        first, *others = (v for key, v in step.inputs.items() if key != "training")
        self._require_previous(first)
        if others:
            raise _not_a_chain("this step takes a second argument", others[0].place)
        if len(step.target.labels) > 1:
            raise _not_a_chain("this step has several results", step.place)
        maker = step.layer.maker
        if not isinstance(maker, Block) or maker.is_layer:
            return super().call(step)
        if is_nested(self.traits, step):
            self._chain.nest(maker)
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

    def use(self, step: Use) -> list[ast.stmt]:
        raise _not_a_chain("this step calls a layer a second time", step.place)

    def op(self, step: Op) -> list[ast.stmt]:
        if not isinstance(step.value.tree, ast.Name):
            help = f"use a layer here, or {_HELP}"
            raise _not_a_chain("an `op` is no layer", step.place, help)
        self._require_previous(step.value)
        return super().op(step)

    def _after(self, addition: ast.expr, target: Target) -> list[ast.stmt]:
        end = py.item("model.outputs", py.constant(0))
        return [ast.Expr(addition), *self.bind(target, end)]

    def _require_previous(self, source: Value) -> None:
        if py.source(self.value(source)) != self.previous:
            reason = "it forks here: this step reads more than the last one's result"
            raise _not_a_chain(reason, source.place)


def _not_a_chain(reason: str, place: Place, help: str = _HELP) -> FindingsError:
    message = f"a Sequential model is a chain of layers, but {reason}"
    return FindingsError(Finding(message, place, help))
