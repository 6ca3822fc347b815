"""Tells whether Keras may give an op the name of one of the model's layers.

In a functional model `a + b` is an operation named `add`, and names must be unique.
"""

import ast
from collections.abc import Iterator, Mapping

from codegen.catalog import lookup
from codegen.expr.functions import Accumulated, function_of
from codegen.expr.kinds import Kind, kind_of
from codegen.expr.names import keras_function, own_function
from codegen.expr.tensor_forms import op_for
from codegen.program.nodes import Block, Call, Expression, Program, nodes_of
from codegen.render.patched_layers import may_make_mask
from codegen.render.traits import Traits

# The functions of `keras.ops` whose operation has, or may have, another name.
OPERATION_NAMES = {
    "abs": "absolute",
    "allclose": "all_close",
    "amax": "max",
    "amin": "min",
    "batch_normalization": "batch_norm",
    "cdist": "c_dist",
    "conj": "conjugate",
    "divide": "true_divide",
    "extract_patches_3d": "extract_patches",
    "hard_swish": "hard_silu",
    "isin": "is_in",
    "layer_normalization": "layer_norm",
    "rms_normalization": "rms_norm",
    "searchsorted": "search_sorted",
    "swish": "silu",
}


def may_clash(program: Program, traits: Mapping[Block, Traits]) -> bool:
    functions = set(_functions(traits))
    functions.update([OPERATION_NAMES.get(name, name) for name in functions])
    operations = set(map(_stem, functions))
    whole_names = [each.name for each in program.inputs]
    starts = []
    for call in traits[program.model].calls:
        maker = call.layer.maker
        # The layers in a block add to its name, as `log` makes `log_softmax`.
        adds = isinstance(maker, Block) and not maker.is_layer
        if isinstance(call.name, str) and not adds:
            whole_names.append(call.name)
        else:
            starts.append(_stem(_start_of_name(call)))
    return not operations.isdisjoint(map(_stem, whole_names)) or any(
        operation.startswith(tuple(starts)) for operation in operations
    )


def _stem(name: str) -> str:
    return name.rstrip("_0123456789")


def _start_of_name(call: Call) -> str:
    match call.name:
        case str(start) | Expression(ast.JoinedStr([ast.Constant(str(start)), *_])):
            return start
    return ""


def _functions(traits: Mapping[Block, Traits]) -> Iterator[str]:
    """Yield the functions of `keras.ops` that may be called outside of any layer."""
    nodes = nodes_of(*(value for each in traits.values() for value in each.values))
    if may_make_mask(traits) or any(map(own_function, nodes)):
        # Layers compute their masks with ops, and the user's own function may call any.
        yield from (name.rpartition(".")[2] for name in lookup.names("op"))
        yield from ("get_item", "with_mask", "with_mask_of")
    if any(call.dtype for each in traits.values() for call in each.calls):
        yield from ("cast", "with_mask_of")
    for block, each in traits.items():
        for node in () if block.is_layer else nodes_of(*each.values):
            yield from filter(None, [_function(node, block.variables)])


def _function(node: ast.AST, variables: Mapping[str, Kind]) -> str | None:
    """A comprehension's variables are not in `variables`, and may be tensors."""

    def may_be_tensor(tree: ast.expr) -> bool:
        match tree:
            case ast.Name(name) if name not in variables:
                return True
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                return may_be_tensor(left) or may_be_tensor(right)
            case ast.UnaryOp(_, inner) | ast.Subscript(inner) if may_be_tensor(inner):
                return True
        return kind_of(tree, variables) in (Kind.TENSOR, Kind.WEIGHT)

    match node:
        case ast.Call(callee) if function := keras_function(callee):
            return function[1].rpartition(".")[2]
        case ast.Call() if (builtin := function_of(node)) and may_be_tensor(node):
            form = builtin.on_tensors
            return op_for(form.operator()) if isinstance(form, Accumulated) else None
        case ast.BinOp(op=operator) | ast.UnaryOp(op=operator) if may_be_tensor(node):
            return op_for(operator)
        case ast.Subscript(whole) if may_be_tensor(whole):
            return "get_item"
    return None
