"""Layers that turn categories, numbers and text into indices or counts."""

from typing import Any

from codegen.catalog.rules import dtypes
from codegen.catalog.rules.call import NotKnownError, RuleCall, known
from codegen.catalog.rules.layers.merge import input_shapes
from codegen.catalog.rules.shapes import check_alike
from codegen.catalog.tensor import UNKNOWN, Shape, Tensor


def category_encoding(call: RuleCall) -> Tensor:
    call.costs_nothing()
    if call["num_tokens"] is None:
        raise call.refusal("needs the argument `num_tokens`")
    return call.output(_encoded(call, call.shape(), call["num_tokens"]))


def discretization(call: RuleCall) -> Tensor:
    call.costs_nothing()
    boundaries, bins = call["bin_boundaries"], call["num_bins"]
    if (boundaries is None) == (bins is None):
        raise call.refusal("needs either `bin_boundaries` or `num_bins`")
    if _gives_indices(call):
        return Tensor(call.shape(), "int32")
    depth = bins if boundaries is None else len(boundaries) + 1
    return call.output(_encoded(call, call.shape(), depth))


def hashing(call: RuleCall) -> Tensor:
    call.costs_nothing()
    if _gives_indices(call):
        if call["dtype"] not in (None, "int32", "int64"):
            raise call.bad("dtype", "int32 or int64 when `output_mode` is int")
        return Tensor(call.shape(), call["dtype"] or "int64")
    shape = call.shape()
    encoded = _encoded(call, shape, call["num_bins"])
    # Keras declares the last axis gone even where one-hot encoding keeps it.
    is_as_declared = len(encoded) == max(len(shape), 1)
    _, dtype = dtypes.of_policy(call["dtype"])
    return Tensor(encoded if is_as_declared else None, dtype)


def hashed_crossing(call: RuleCall) -> Tensor:
    call.costs_nothing()
    shapes = input_shapes(call, 2)
    check_alike(call, shapes)
    shape = shapes[0]
    if shape[1:] not in ((), (1,), (None,)):
        raise call.refusal(f"needs inputs of shape (batch,) or (batch, 1), got {shape}")
    if call["output_mode"] == "int":
        return Tensor(shape, call["dtype"] or "int64")
    return call.output(_encoded(call, shape, call["num_bins"]))


def index_lookup(call: RuleCall) -> Tensor:
    call.costs_nothing()
    depth = _depth(call, call["mask_token"], call["oov_token"], call["num_oov_indices"])
    if _gives_indices(call):
        # Keras declares int64 even where it returns strings.
        is_text = call["invert"] and call.name == "StringLookup"
        return Tensor(call.shape(), None if is_text else "int64")
    if call["invert"]:
        raise call.bad("output_mode", "int when `invert` is true")
    return Tensor(_encoded(call, call.shape(), known(depth)), dtypes.FLOAT)


def text_vectorization(call: RuleCall) -> Tensor:
    call.costs_nothing()
    depth = _depth(call, "", "[UNK]", 1)
    gives_indices = _gives_indices(call)
    for name in ("output_sequence_length", "ragged"):
        if call[name] and not gives_indices:
            raise call.refusal(f"takes `{name}` only when `output_mode` is int", name)
    shape = call.shape(min_rank=1)
    is_split = call["split"] is not None
    if is_split and shape[1:] and shape[-1] not in (None, 1):
        raise call.refusal(f"needs one string for each example, got {shape}")
    if gives_indices:
        return Tensor((shape[0], call["output_sequence_length"]), "int64")
    if is_split and len(shape) > 1:
        raise NotKnownError  # Keras declares an axis that it then squeezes out.
    if is_split or len(shape) == 1:
        shape = (*shape, None if is_split else 1)
    return Tensor(_encoded(call, shape, known(depth)), dtypes.FLOAT)


def _gives_indices(call: RuleCall) -> bool:
    if call["output_mode"] == "int" and call["sparse"]:
        raise call.refusal("cannot be `sparse` when `output_mode` is int", "sparse")
    return bool(call["output_mode"] == "int")


def _encoded(call: RuleCall, shape: Shape, depth: int | None) -> Shape:
    """One-hot encoding adds an axis, or fills a last axis of 1; the others sum it up."""
    if len(shape) > 2 and call["output_mode"] != "one_hot":
        raise NotKnownError  # Keras may declare one axis gone and sum over another.
    keeps_last = call["output_mode"] == "one_hot" and shape[1:][-1:] != (1,)
    return (*(shape if keeps_last else shape[:-1]), depth)


def _depth(call: RuleCall, mask: object, unseen: object, unseen_count: int) -> Any:
    """Check the vocabulary, and return the length of an encoding."""
    vocabulary, most = call["vocabulary"], call["max_tokens"]
    if call["pad_to_max_tokens"] and most is None:
        raise call.refusal("needs `max_tokens` to pad to", "pad_to_max_tokens")
    is_weighted = call["output_mode"] in ("tf_idf", "tf-idf")
    if call["idf_weights"] is not None and not is_weighted:
        raise call.bad("output_mode", "tf_idf when there are `idf_weights`")
    if is_weighted and vocabulary is not None and call["idf_weights"] is None:
        raise call.refusal("needs `idf_weights` for its `vocabulary`", "vocabulary")
    size: Any = UNKNOWN  # It is in a file, or `adapt` will find it.
    if isinstance(vocabulary, list | tuple):
        kind = int if call.name == "IntegerLookup" else str
        if not vocabulary or any(type(token) is not kind for token in vocabulary):
            wanted = "whole numbers" if kind is int else "strings"
            raise call.bad("vocabulary", f"a list of 1 or more {wanted}")
        # A vocabulary may start with the tokens that Keras would put before it.
        tokens = [token for token in vocabulary if token not in (mask, unseen)]
        if len(set(tokens)) < len(tokens):
            raise call.bad("vocabulary", "free of repeats")
        has_mask = mask is not None and call["output_mode"] == "int"
        size = has_mask + unseen_count + len(tokens)
        if len(tokens) < len(vocabulary) != size:
            return UNKNOWN
        if size > (most or size):
            raise call.bad("max_tokens", f"at least the {size} tokens that it has")
    return most if call["pad_to_max_tokens"] else size
