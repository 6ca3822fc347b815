"""The functional style: a block is a closure that makes its layers as it calls them."""

import ast
from collections.abc import Iterable
from typing import NamedTuple

from codegen.program.nodes import Block, Call, Use
from codegen.render.inputs import argument_name, unpacking
from codegen.render.layer_names import ending_in, kind_word
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.python.idioms import polished
from codegen.render.python.long_calls import with_named_callees
from codegen.render.signatures import Definition, define
from codegen.render.styles.body import BodyWriter
from codegen.render.traits import has_sublayers, inline_block, takes_trainable


class Closure(NamedTuple):
    definition: Definition
    # The name of the outer function, and whether its layers need the caller's `name`.
    function: str
    takes_name: bool
    # The arguments and body of the inner function.
    inputs: list[str]
    body: list[ast.stmt]


def closures_reached(plan: Plan, steps: Iterable[Call]) -> list[Closure]:
    """Return the functions of the blocks that these steps call, and of those inside."""
    reached = set(map(inline_block, steps))
    for block in reversed(plan.program.blocks):
        if block in reached:
            reached.update(map(inline_block, plan.traits[block].calls))
    return [closure(plan, block) for block in plan.program.blocks if block in reached]


def closure(plan: Plan, block: Block) -> Closure:
    writer = FunctionalWriter(plan, block)
    inputs, start = writer.inputs, []
    if writer.is_model:
        inputs, start = [argument_name(writer)], unpacking(writer)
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


class FunctionalWriter(BodyWriter):
    def __init__(self, plan: Plan, block: Block) -> None:
        super().__init__(plan, block)
        # By the name of a step, the variable for its layer, and for its layers by name.
        self.layer_variables: dict[object, str] = {}
        self.tables: dict[object, str] = {}
        # The step that each layer comes from, and whether it is one that a `use` finds.
        self.origins: dict[ast.expr, tuple[Call, bool]] = {}

    def variable_holding(self, layer: ast.expr) -> str:
        """Return a variable for a layer that was written without one."""
        return self.variable_for(*self.origins[layer])

    def body(self) -> list[ast.stmt]:
        body = super().body()
        return [*(py.assign(x, py.dict_of({})) for x in self.tables.values()), *body]

    def call(self, step: Call) -> list[ast.stmt]:
        layer = self.layer(step)
        self.origins[layer] = step, False
        freezes = self.is_frozen_later(step)
        if not freezes and step not in self.traits.uses:
            return self.invoke(layer, step)
        variable = self.variable_for(step)
        statements: list[ast.stmt] = [py.assign(variable, layer)]
        if step in self.traits.looked_up:
            place = py.item(self.table_for(step), self.layer_name(step))
            statements.append(py.assign(place, variable))
        trainable = step.trainable if freezes else None
        freezing = self.freezing(variable, trainable) if trainable else []
        return [*statements, *self.invoke(variable, step), *freezing]

    def is_frozen_later(self, step: Call) -> bool:
        """Whether `trainable` is assigned after the call, not passed to the constructor."""
        maker = step.layer.maker
        is_late = has_sublayers(maker) or not takes_trainable(maker)
        return is_late and step.trainable is not None

    def use(self, step: Use) -> list[ast.stmt]:
        if step.name is None:
            return self.invoke(self.variable_for(step.origin), step)
        layer = py.call(
            "find_layer", self.table_for(step.origin), self.value(step.name)
        )
        self.origins[layer] = step.origin, True
        return self.invoke(layer, step)

    def invoke(self, layer: py.Code, step: Call | Use) -> list[ast.stmt]:
        extra, is_shared = {}, self.is_shared(step.origin)
        if "training" in step.inputs and is_shared:
            extra["mode"] = self.value(step.inputs["training"])
        call = self.apply(layer, step, **extra)
        if self.is_nested(step.origin) and not is_shared and call.args[1:]:
            call.args = [py.list_of(call.args)]
        return self.bind(step.target, call)

    def is_nested(self, step: Call) -> bool:
        """Whether the step calls a block that has to be one object: a nested model."""
        traits = self.traits
        is_whole = step in traits.uses or step.trainable or traits.is_pinned(step)
        return bool(inline_block(step) and is_whole)

    def is_shared(self, step: Call) -> bool:
        """Whether its layer takes the mode, and a block's inputs, anew on each call."""
        block = inline_block(step)
        has_optional = block and not set(block.optional).isdisjoint(step.inputs)
        return step in self.traits.uses or bool(has_optional and self.is_nested(step))

    def layer(self, step: Call) -> ast.expr:
        """Return what makes the step's layer, or its closure."""
        name = self.layer_name(step, None if self.is_model else "name")
        if block := inline_block(step):
            layer = self.closure_call(step, block, name)
            if self.is_shared(step):
                shared = self.plan.names.support["SharedBlock"]
                options = self.sharing_options(step, self.traits.is_pinned(step))
                return py.call(shared, layer, name=name, **options)
            if self.is_nested(step):
                inputs = [self.tensor(step.inputs[label]) for label in block.required]
                layer = py.call("as_model", layer, *inputs, name=name)
        else:
            layer = self.new_layer(step, name)
            if step.trainable and not self.is_frozen_later(step):
                layer.keywords.append(
                    ast.keyword("trainable", self.value(step.trainable))
                )
        if not self.traits.is_pinned(step):
            return layer
        if step in self.traits.uses or "training" not in step.inputs:
            return py.call("Pinned", layer)
        return py.call("Pinned", layer, mode=self.value(step.inputs["training"]))

    def closure_call(self, step: Call, block: Block, name: ast.expr) -> ast.Call:
        """Return the call of a block's outer function."""
        made = self.construct(step.layer, self.plan.names.functions[block])
        if self.plan.traits[block].calls:
            made.keywords.append(ast.keyword("name", name))
        return (
            py.call("with_dtype", made, self.value(step.dtype)) if step.dtype else made
        )

    def sharing_options(self, step: Call, is_pinned: bool) -> dict[str, ast.expr]:
        reads_shapes = step.layer.maker in self.plan.shape_readers
        options = {"reads_shapes": reads_shapes, "pinned": is_pinned}
        return {key: py.constant(True) for key in options if options[key]}

    def variable_for(self, step: Call, is_found: bool = False) -> str:
        if (key := (step.name, is_found)) not in self.layer_variables:
            stem = self.stem(step)
            kind = "model" if self.is_nested(step) else kind_word(step)
            self.layer_variables[key] = self.new_variable(stem, f"{stem}_{kind}")
        return self.layer_variables[key]

    def table_for(self, step: Call) -> str:
        if step.name not in self.tables:
            described = ending_in(self.stem(step), kind_word(step))
            self.tables[step.name] = self.new_variable(f"{described}s")
        return self.tables[step.name]

    def stem(self, step: Call) -> str:
        return self.traits.stems[step]
