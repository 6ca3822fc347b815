"""Adds the operators that the converter puts between int8 and float, and between scales."""

from collections import defaultdict

from codegen.micro.graph import Graph, Operator, Value, new_operator
from codegen.micro.kernels import FLOAT_OPERATORS

# Their results have one scale in every model.
_FIXED_SCALE = {"L2_NORMALIZATION", "LOGISTIC", "LOG_SOFTMAX", "SOFTMAX", "TANH"}
# Their inputs and their result have one scale.
_JOINS = {"CONCATENATION", "MAXIMUM", "MINIMUM", "PACK"}
# Their results have the scale of their first input.
_KEEP_SCALE = {
    "AVERAGE_POOL_2D",
    "BATCH_TO_SPACE_ND",
    "MAX_POOL_2D",
    "PAD",
    "REDUCE_MAX",
    "RESHAPE",
    "RESIZE_BILINEAR",
    "RESIZE_NEAREST_NEIGHBOR",
    "SPACE_TO_BATCH_ND",
    "SPLIT",
    "STRIDED_SLICE",
    "TRANSPOSE",
    "UNPACK",
}


def quantize(graph: Graph) -> None:
    count = len(graph.operators)
    _surround_floats(graph)
    if any(operator.code in _JOINS for operator in graph.operators):
        _rescale_joined_again(graph)
        _rescale_joined(graph)
    if len(graph.operators) > count:
        graph.drop_unread()


def _rescale_joined_again(graph: Graph) -> None:
    """A tensor has the scale of its last concatenation, so each other one needs a copy.

    The converter saves the copy where the weights happen to give both the same range.
    """
    claims: dict[Value, Operator] = {}
    copies: dict[Operator | None, list[Operator]] = defaultdict(list)
    for join in reversed(graph.operators):
        for index, x in enumerate(join.inputs if join.code == "CONCATENATION" else ()):
            source = x
            while source.producer and source.producer.code in _KEEP_SCALE:
                source = source.producer.inputs[0]
            if claims.setdefault(source, join) is not join and not x.is_constant:
                join.inputs[index] = copy = Value(x.shape, origins=("quantize",))
                copies[x.producer].append(
                    new_operator("QUANTIZE", [x], [copy], join.step)
                )
    graph.operators = copies[None] + [
        each for operator in graph.operators for each in (operator, *copies[operator])
    ]


def _rescale_joined(graph: Graph) -> None:
    """Tensors that are joined need one scale, so those of a fixed scale are rescaled."""
    # For each value, the operators whose scale it keeps; None stands for an input.
    sources: dict[Value, set[Operator | None]] = {}
    rescaled: set[Operator | None] = set()
    for operator in graph.operators:
        if operator.code in _JOINS or operator.code in _KEEP_SCALE:
            joined = set[Operator | None]().union(
                *(sources.get(x, [x.producer]) for x in operator.inputs if x.scales)
            )
            sources |= dict.fromkeys(operator.outputs, joined)
            if len(joined) > 1:
                rescaled |= {op for op in joined if op and op.code in _FIXED_SCALE}
    operators = []
    for operator in graph.operators:
        if operator in rescaled:
            [y], step = operator.outputs, operator.step
            fixed = Value(y.shape, origins=y.origins)
            operators.append(
                new_operator(operator.code, operator.inputs, [fixed], step)
            )
            operator = new_operator("QUANTIZE", [fixed], [y], step)
        operators.append(operator)
    graph.operators = operators


def _surround_floats(graph: Graph) -> None:
    operators: list[Operator] = []
    floats: dict[Value, Value] = {}
    for operator in graph.operators:
        if operator.code not in FLOAT_OPERATORS:
            operators.append(operator)
            continue
        [x], [y], step = operator.inputs, operator.outputs, operator.step
        if x not in floats:
            floats[x] = Value(x.shape, "float32", ("dequantize",), scales=0)
            operators.append(new_operator("DEQUANTIZE", [x], [floats[x]], step))
        floats[y] = Value(y.shape, "float32", y.origins, scales=0)
        y.origins = ("quantize",)
        operators.append(new_operator(operator.code, [floats[x]], [floats[y]], step))
        operators.append(new_operator("QUANTIZE", [floats[y]], [y], step))
    graph.operators = operators
