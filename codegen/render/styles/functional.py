"""The functional style: a block is a closure that makes its layers as it calls them."""

import ast
from typing import NamedTuple

from codegen.program.nodes import Block, Call, Use
from codegen.render.inputs import unpacking
from codegen.render.layer_names import kind_word
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.python.idioms import polished
from codegen.render.python.long_calls import with_named_callees
from codegen.render.signatures import Definition, define
from codegen.render.styles.body import BodyWriter
from codegen.render.traits import Traits, has_sublayers, takes_trainable


class Closure(NamedTuple):
    definition: Definition
    # The name of the outer function, and whether its layers need the caller's `name`.
    function: str
    takes_name: bool
    # The arguments and body of the inner function.
    inputs: list[str]
    body: list[ast.stmt]


def closure(plan: Plan, block: Block) -> Closure:
    writer = FunctionalWriter(plan, block)
    inputs, start = writer.inputs, []
    if writer.is_model and len(inputs) > 1:
        start = unpacking(plan.program, inputs)
        inputs = ["inputs"]
    body, result = [*start, *writer.body()], writer.result()
    if writer.is_model and plan.renames_ops:
        result = py.call("rename_ops", result)
    body, _ = polished([*body, ast.Return(result)])
    return Closure(
        define(plan, block),
        plan.names.functions[block],
        bool(plan.traits[block].calls),
        inputs,
        with_named_callees(body, writer.variable_holding, indent=8),
    )


def is_nested(traits: Traits, step: Call) -> bool:
    """Whether the step calls a block that has to be one object: a nested model."""
    maker = step.layer.maker
    is_closure = isinstance(maker, Block) and not maker.is_layer
    is_whole = step in traits.uses or step.trainable or traits.is_pinned(step)
    return is_closure and bool(is_whole)


def _is_frozen_later(step: Call) -> bool:
    """Whether `trainable` is assigned after the call, not passed to the constructor."""
    return has_sublayers(step.layer.maker) or not takes_trainable(step.layer.maker)


class FunctionalWriter(BodyWriter):
    def __init__(self, plan: Plan, block: Block) -> None:
        super().__init__(plan, block)
        self._variables: dict[object, str] = {}
        self._steps: dict[ast.expr, Call] = {}

    def variable_holding(self, layer: ast.expr) -> str:
        """Return a variable for a layer that was written without one."""
        return self._variable_for(self._steps[layer])

    def call(self, step: Call) -> list[ast.stmt]:
        layer = self.layer(step)
        self._steps[layer] = step
        trainable = step.trainable if _is_frozen_later(step) else None
        if not trainable and step not in self.traits.uses:
            return self.invoke(layer, step)
        variable = self._variable_for(step)
        freezing = self.freezing(variable, trainable) if trainable else []
        return [py.assign(variable, layer), *self.invoke(variable, step), *freezing]

    def use(self, step: Use) -> list[ast.stmt]:
        return self.invoke(self._variable_for(step.origin), step)

    def invoke(self, layer: py.Code, step: Call | Use) -> list[ast.stmt]:
        extra = {}
        if "training" in step.inputs and step.origin in self.traits.uses:
            extra["mode"] = self.value(step.inputs["training"])
        call = self.apply(layer, step, **extra)
        if is_nested(self.traits, step.origin) and call.args[1:]:
            call.args = [py.list_of(call.args)]
        return self.bind(step.target, call)

    def layer(self, step: Call) -> ast.expr:
        """Return what makes the step's layer, or its closure."""
        maker = step.layer.maker
        name = self.layer_name(step, None if self.is_model else "name")
        if isinstance(maker, Block) and not maker.is_layer:
            layer = self.construct(step.layer, self.plan.names.functions[maker])
            if self.plan.traits[maker].calls:
                layer.keywords.append(ast.keyword("name", name))
            if step in self.traits.uses:
                options = {
                    "reads_shapes": maker in self.plan.shape_readers,
                    "pinned": self.traits.is_pinned(step),
                }
                chosen = {key: py.constant(True) for key in options if options[key]}
                shared = self.plan.names.support["SharedBlock"]
                return py.call(shared, layer, name=name, **chosen)
            if is_nested(self.traits, step):
                inputs = [self.tensor(step.inputs[label]) for label in maker.inputs]
                layer = py.call("as_model", layer, *inputs, name=name)
        else:
            layer = self.construct(step.layer)
            layer.keywords.append(ast.keyword("name", name))
            if step.trainable and not _is_frozen_later(step):
                layer.keywords.append(
                    ast.keyword("trainable", self.value(step.trainable))
                )
        if not self.traits.is_pinned(step):
            return layer
        if step in self.traits.uses or "training" not in step.inputs:
            return py.call("Pinned", layer)
        return py.call("Pinned", layer, mode=self.value(step.inputs["training"]))

    def _variable_for(self, step: Call) -> str:
        if step.name not in self._variables:
            stem = self.traits.stems[step]
            kind = "model" if is_nested(self.traits, step) else kind_word(step)
            self._variables[step.name] = self.new_variable(stem, f"{stem}_{kind}")
        return self._variables[step.name]
