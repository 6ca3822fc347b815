"""A mask that a step gives its result."""

from codegen.catalog.rules.call import RuleCall
from codegen.catalog.rules.shapes import differ
from codegen.catalog.signature import Argument, Signature
from codegen.catalog.tensor import Shape, Tensor

WITH_MASK = Signature("layer", "`mask`", "Layer", {}, {"inputs": Argument(True)})


def with_mask(call: RuleCall) -> Tensor:
    call.costs_nothing()
    tensor = call.input
    for name in ("mask", "like"):
        if isinstance(call.inputs.get(name), list | tuple):
            raise call.refusal("takes one tensor, got a list", name)
    mask = call.one_tensor(call.inputs.get("mask"))
    if tensor.shape and mask.shape is not None and not fits(mask.shape, tensor.shape):
        raise call.refusal(
            f"has the shape {mask.shape}, which does not fit a result of shape {tensor.shape}",
            "mask",
            "a mask has the first axes of its tensor, as `tokens != 0` has for their embeddings",
        )
    return Tensor(tensor.shape, tensor.dtype)


def fits(mask: Shape, tensor: Shape) -> bool:
    """Whether a mask of that shape can go with the tensor."""
    return 0 < len(mask) <= len(tensor) and not any(map(differ, mask, tensor))
