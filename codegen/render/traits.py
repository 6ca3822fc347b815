"""What the generated code must know of a layer or block, beyond its signature."""

import ast
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import pairwise

from codegen.catalog.signature import Signature
from codegen.expr.kinds import Kind, kind_of
from codegen.expr.names import (
    dotted_name,
    keras_function,
    own_function,
    tested_for_none,
)
from codegen.program.nodes import (
    TRAINING,
    Block,
    Call,
    For,
    Foreign,
    If,
    Let,
    Mask,
    Object,
    Program,
    Record,
    Step,
    Use,
    all_steps,
    all_values,
    nodes_of,
)
from codegen.program.passes.conditions import negated
from codegen.program.passes.modes import in_mode
from codegen.program.passes.reads import assigned_weights
from codegen.render.layer_names import layer_stems

Maker = Signature | Block | Record | Foreign


def takes_trainable(maker: Maker) -> bool:
    """Whether its constructor has the argument `trainable`."""
    if isinstance(maker, Signature):
        return maker.family == "layer" and "trainable" in maker.arguments
    return isinstance(maker, Block)


def has_sublayers(maker: Maker) -> bool:
    """Whether it may have sublayers, so that it can be frozen only once it is built."""
    if isinstance(maker, Signature) and maker.family == "layer":
        return any(argument.family == "layer" for argument in maker.arguments.values())
    return True


def inline_block(step: Call) -> Block | None:
    """Return the block that the step calls, unless it is a custom layer."""
    maker = step.layer.maker
    return maker if isinstance(maker, Block) and not maker.is_layer else None


def is_named(layer: Object, *names: str) -> bool:
    return isinstance(layer.maker, Signature) and layer.maker.name in names


def trains_by_default(layer: Object) -> bool:
    """Whether it augments images unless it is told that it is not training."""
    if not isinstance(layer.maker, Signature) or "trains_sublayers" in layer.flags:
        return False
    return (
        "training" in layer.maker.call and layer.maker.call["training"].default is True
    )


def arm_conditions(branch: If, is_then: bool) -> dict[bool, ast.expr]:
    """Return the modes in which an arm may run, each with what is then left to test."""
    tree = branch.condition.tree if is_then else negated(branch.condition.tree)
    tests = {mode: in_mode(tree, mode) for mode in (True, False)}
    return {
        m: t for m, t in tests.items() if not isinstance(t, ast.Constant) or t.value
    }


def reads_mask(node: ast.AST, variables: Mapping[str, Kind]) -> bool:
    """Whether it is `x.mask` of a tensor, and no field of a record."""
    match node:
        case ast.Attribute(_, "mask"):
            return kind_of(node, variables) is Kind.TENSOR
    return False


def is_random(node: ast.AST) -> bool:
    function = keras_function(node.func) if isinstance(node, ast.Call) else None
    return function is not None and function[0] == "random"


def needs_real_tensors(node: ast.AST) -> bool:
    """Whether it is a call that symbolic tensors may not go through."""
    if isinstance(node, ast.Call) and keras_function(node.func) == ("op", "shape"):
        return True
    return is_random(node) or own_function(node) is not None


def _is_static_shape(node: ast.AST) -> bool:
    if not isinstance(node, ast.Attribute):
        return False
    return node.attr == "shape" and dotted_name(node) != "ops.shape"


def _may_read_any_length(nodes: list[ast.AST]) -> bool:
    """Whether a shape is read for more than its rank, or the size of its last axis."""
    shapes = set(filter(_is_static_shape, nodes))
    tested = set(map(tested_for_none, nodes))
    for node in nodes:
        match node:
            case ast.Call(ast.Name("len"), [shape]) | ast.Subscript(
                shape, ast.UnaryOp(ast.USub(), ast.Constant(1))
            ) if (node not in tested):
                shapes.discard(shape)
    return bool(shapes)


class Traits:
    """Facts about one block. `known` holds those of the blocks that it uses."""

    def __init__(self, block: Block, known: "dict[Block, Traits]") -> None:
        self.block = block
        self._known = known
        self.steps = list(all_steps(block.steps))
        self.calls = [step for step in self.steps if isinstance(step, Call)]
        self.values = [value for step in self.steps for value in step.values]
        self.values += [
            v for weight in block.weights for v in weight.arguments.values()
        ]
        self.values += [state.size for state in block.states]
        self.objects = [v for v in all_values(*self.values) if isinstance(v, Object)]
        self.uses: dict[Call, list[Use]] = {}
        for step in self.steps:
            if isinstance(step, Use):
                self.uses.setdefault(step.origin, []).append(step)
        # The two arms of an `if` may make what one `use` calls.
        shared = {origin.name: uses for origin, uses in self.uses.items()}
        self.uses |= {c: shared[c.name] for c in self.calls if c.name in shared}
        computed = {
            o.name for o, uses in self.uses.items() if any(u.name for u in uses)
        }
        # The steps among whose layers a `use` chooses by name.
        self.looked_up = {call for call in self.calls if call.name in computed}
        # The steps whose layer's result is given a mask.
        self.remasked = {
            step.origin
            for step, following in pairwise(self.steps)
            if isinstance(step, Call | Use) and isinstance(following, Mask)
        }
        self.updated = assigned_weights(block)
        choices = [s for s in self.steps if isinstance(s, If) and s.reads_mode]
        # The layers that the first call may skip. One that may return its input, as
        # `Dropout` does, has no weights to make.
        self.by_mode = {
            step
            for step in all_steps(choices)
            if isinstance(step, Call) and "may_return_input" not in step.layer.flags
        }
        self.takes_training = TRAINING in block.variables or any(
            self.uses_training(call.layer)
            and any("training" not in each.inputs for each in self.callers(call))
            for call in self.calls
        )
        self.sets_mode = any(
            self.is_pinned(call) or trains_by_default(call.layer) for call in self.calls
        )
        # `L1` keeps its factor as a tensor, and a trace may put a number for None.
        self.needs_untraced_build = (
            any(map(self.must_build_untraced, self.objects))
            or self._has_regularizer()
            or bool(self.by_mode)
            or _may_read_any_length(list(nodes_of(*self.values)))
        )

    def _has_regularizer(self) -> bool:
        names = [name for weight in self.block.weights for name in weight.arguments]
        names += [name for each in self.objects for name in each.arguments]
        return any(name.endswith("regularizer") for name in names)

    def is_per_call(self, step: Step) -> bool:
        """Whether it is an `if` that reads the mode, or tests an optional input."""
        return isinstance(step, If) and (
            step.reads_mode or any(map(self.tests_presence, nodes_of(step.condition)))
        )

    def tests_presence(self, node: ast.AST) -> bool:
        tested = tested_for_none(node)
        return isinstance(tested, ast.Name) and tested.id in self.block.optional

    def callers(self, call: Call) -> list[Call | Use]:
        return [call, *self.uses.get(call, ())]

    def is_pinned(self, call: Call) -> bool:
        """Whether the call fixes `training`, which must not reach later layers."""
        is_fixed = any("training" in each.inputs for each in self.callers(call))
        return is_fixed or any(
            "trains_sublayers" in layer.flags
            or (
                isinstance(inner := layer.maker, Block)
                and inner.is_layer
                and self._known[inner].sets_mode
            )
            for layer in all_values(call.layer)
            if isinstance(layer, Object)
        )

    def uses_training(self, layer: Object) -> bool:
        maker = layer.maker
        if isinstance(maker, Block):
            return self._known[maker].takes_training
        if isinstance(maker, Signature) and maker.family == "layer":
            return "training" in maker.call and "ignores_training" not in maker.flags
        return True

    def must_build_untraced(self, layer: Object) -> bool:
        """Whether its `build` would go wrong while Keras traces a custom layer's `call`."""
        if isinstance(layer.maker, Block):
            return self._known[layer.maker].needs_untraced_build
        return "builds_constants" in layer.flags

    @cached_property
    def stems(self) -> dict[Call, str]:
        """What the variable or attribute for each step's layer is named after."""
        return layer_stems(self.block)

    @cached_property
    def handles_masks(self) -> bool:
        """Whether it sets or reads a mask, itself or in a block that it calls."""
        makers = (call.layer.maker for call in self.calls)
        return (
            any(isinstance(step, Mask) for step in self.steps)
            or any(reads_mask(n, self.block.variables) for n in nodes_of(*self.values))
            or any(self._known[m].handles_masks for m in makers if isinstance(m, Block))
        )

    @cached_property
    def is_seeded(self) -> bool:
        return any(map(is_random, nodes_of(*self.values)))

    @cached_property
    def reassigned(self) -> set[str]:
        return bound_by(self.steps)


def bound_by(steps: list[Step]) -> set[str]:
    """Return the names that these steps, not those inside them, assign by `let` or `for`."""
    return {n for step in steps if isinstance(step, Let | For) for n in step.assigns}


def assigned_within(step: Step) -> set[str]:
    """Return all names that a step assigns, or a step inside it."""
    return {name for each in all_steps([step]) for name in each.assigns}


def traits_of(program: Program, functions: Iterable[Block]) -> dict[Block, Traits]:
    known: dict[Block, Traits] = {}
    entry_points = [each.body for each in program.entry_points]
    for block in [*functions, *program.blocks, program.model, *entry_points]:
        known[block] = Traits(block, known)
    return known
