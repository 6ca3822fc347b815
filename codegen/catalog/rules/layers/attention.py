"""Attention layers."""

from math import prod
from typing import Any

from codegen.catalog.rules.call import RuleCall, known, product, total
from codegen.catalog.rules.layers.merge import input_shapes
from codegen.catalog.rules.shapes import both, differ, replaced
from codegen.catalog.rules.weights import bias
from codegen.catalog.tensor import UNKNOWN, Shape, Tensor, Variable


def attention(call: RuleCall) -> Any:
    """`Attention` and `AdditiveAttention`, which take `[query, value, key]`."""
    wants_scores = _wants_scores(call)
    is_additive = call.name == "AdditiveAttention"
    is_concat = call["score_mode"] == "concat"
    if not is_additive:
        call.weigh(
            Variable("scale", ()) if call["use_scale"] else None,
            Variable("concat_score_weight", ()) if is_concat else None,
        )
    query, value, *others = shapes = input_shapes(call, 2, 3)
    key = others[0] if others else value
    if min(map(len, shapes)) < 2:
        raise call.refusal(f"needs inputs with at least 2 axes, got {both(shapes)}")
    if is_additive:
        call.weigh(
            Variable("scale", (call.fixed(query, -1),)) if call["use_scale"] else None
        )
    widths = query[-1], key[-1]
    if differ(*widths) and not ((is_additive or is_concat) and 1 in widths):
        raise call.refusal(
            f"needs a query and key of the same width, got {both((query, key))}"
        )
    if differ(key[-2], value[-2]):
        raise call.refusal(
            f"needs a key and value of the same length, got {both((key, value))}"
        )
    call.macs = product((*query[1:-1], key[-2], total((key[-1], value[-1]))))
    output = call.output(replaced(query, -1, value[-1]))
    scores = call.output(replaced(query, -1, key[-2]))
    return [output, scores] if wants_scores else output


def multi_head(call: RuleCall) -> Any:
    wants_scores = _wants_scores(call)
    heads, key_width = call["num_heads"], call["key_dim"]
    value_width = call["value_dim"] or key_width
    written = call.integers("output_shape") if call["output_shape"] else None
    if written and min(written) < 1:
        raise call.bad("output_shape", "lengths of at least 1")
    query, value, key = _query_value_key(call)
    rank = len(query)
    attended: Any = range(1, rank - 1)
    if call["attention_axes"] is not None:
        attended = call.axes("attention_axes", rank)
    features = written or (call.fixed(query, -1),)
    keys, values = (heads, key_width), (heads, value_width)
    _weigh_heads(
        call,
        [(query, keys), (key, keys), (value, values)],
        (values, features),
        product((*(value[axis] for axis in attended), prod(keys) + prod(values))),
    )
    output = call.output((*query[:-1], *features))
    # Keras declares the scores of self-attention, whatever it computes.
    is_plain = rank == 3 and query[1] == value[1] and tuple(attended) == (1,)
    scores = call.output((query[0], heads, query[1], value[1]) if is_plain else None)
    return [output, scores] if wants_scores else output


def grouped_query(call: RuleCall) -> Any:
    wants_scores = _wants_scores(call)
    heads, groups = call["num_query_heads"], call["num_key_value_heads"]
    if heads % groups:
        raise call.bad("num_key_value_heads", f"a divisor of the {heads} query heads")
    query, value, key = _query_value_key(call, rank=3)
    if query[-1] != value[-1]:
        raise call.refusal(
            f"needs a query and value of the same width, got {both((query, value))}"
        )
    wide, narrow = (heads, call["head_dim"]), (groups, call["head_dim"])
    _weigh_heads(
        call,
        [(query, wide), (key, narrow), (value, narrow)],
        (wide, (call.fixed(query, -1),)),
        product((value[1], 2, *wide)),
    )
    scores = call.output((query[0], heads, query[1], value[1]))
    return [call.output(query), scores] if wants_scores else call.output(query)


def _wants_scores(call: RuleCall) -> bool:
    wanted = call.inputs.get("return_attention_scores", False)
    if wanted:
        call.result = UNKNOWN if wanted is UNKNOWN else [Tensor(), Tensor()]
    return bool(known(wanted))


def _query_value_key(call: RuleCall, rank: int | None = None) -> list[Shape]:
    if call["flash_attention"] and call["dropout"]:
        raise call.refusal(
            "cannot have both `flash_attention` and `dropout`", "dropout"
        )
    query, value, key = (call.inputs.get(name) for name in ("query", "value", "key"))
    shapes = [
        call.shape_of(call.one_tensor(each), rank, min_rank=2)
        for each in (query, value, value if key is None else key)
    ]
    if len(shapes[0]) != len(shapes[1]):
        raise call.refusal(
            f"needs a query and value with the same number of axes, got {both(shapes[:2])}"
        )
    if shapes[1][1:-1] != shapes[2][1:-1]:
        raise call.refusal(
            f"needs a value and key of the same length, got {both(shapes[1:])}"
        )
    return shapes


def _weigh_heads(
    call: RuleCall,
    projections: list[tuple[Shape, tuple[int, ...]]],
    last: tuple[tuple[int, ...], tuple[int, ...]],
    macs_per_query: int | None,
) -> None:
    """Record the projections of the query, key and value, the gate and the `last` one."""
    query, (heads, features) = projections[0][0], last
    parts = ["", "", ""]
    if call["use_gate"]:
        projections.insert(2, (query, heads))
        parts.insert(2, "gate")
    variables: list[Variable] = []
    for (shape, axes), part in zip(projections, parts, strict=True):
        pair = Variable("kernel", (call.fixed(shape, -1), *axes)), bias(call, *axes)
        variables += (each._replace(part=part) for each in pair if each)
    kernel = Variable("kernel", (*heads, *features))
    call.weigh(*variables, kernel, bias(call, *features))
    call.macs = total(
        [
            *(product((*shape[1:], *axes)) for shape, axes in projections),
            product((*query[1:-1], *kernel.shape)),
            product((*query[1:-1], macs_per_query)),
        ]
    )
