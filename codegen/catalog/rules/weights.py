"""Weights: a kernel with its bias and adapters, and a block's own."""

from collections.abc import Sequence

from codegen.catalog.rules import dtypes
from codegen.catalog.rules.call import RuleCall
from codegen.catalog.signature import Argument, Signature
from codegen.catalog.tensor import Tensor, Variable

ADD_WEIGHT = Signature(
    "layer",
    "add_weight",
    "Layer.add_weight",
    {
        "shape": Argument(False, types=("array", "null")),
        "initializer": Argument(False, family="initializer"),
        "dtype": Argument(False, types=("string", "null")),
        "trainable": Argument(False, True, types=("boolean",)),
        "autocast": Argument(False, True, types=("boolean",)),
        "regularizer": Argument(False, family="regularizer"),
        "constraint": Argument(False, family="constraint"),
        "aggregation": Argument(
            False,
            "none",
            choices=("none", "mean", "sum", "only_first_replica"),
            types=("string", "null"),
        ),
        "overwrite_with_gradient": Argument(False, False, types=("boolean",)),
    },
    {},
)


def own_weight(call: RuleCall) -> Tensor:
    call.macs = 0
    shape = () if call["shape"] is None else tuple(call["shape"])
    if any(type(length) is not int or length < 0 for length in shape):
        raise call.bad("shape", "a list of fixed lengths")
    call.weigh(Variable("weight", shape))
    return call.output(shape)


def weigh_kernel(
    call: RuleCall,
    kernel: Sequence[int],
    *others: Variable | None,
    name: str = "kernel",
) -> None:
    """Record a kernel and the other weights. Low-rank adapters freeze the kernel."""
    call.kernel = kernel
    rank = call["lora_rank"]
    if not rank:
        call.weigh(Variable(name, (*kernel,)), *others)
        return
    if rank < 0:
        raise call.bad("lora_rank", "at least 1")
    for constraint in ("kernel_constraint", "embeddings_constraint"):
        if call[constraint]:
            raise call.refusal(f"cannot have both `lora_rank` and `{constraint}`")
    call.weigh(
        Variable(name, (*kernel,), trainable=False),
        *others,
        Variable(f"lora_{name}_a", (*kernel[:-1], rank), dtype=dtypes.FLOAT),
        Variable(f"lora_{name}_b", (rank, kernel[-1]), dtype=dtypes.FLOAT),
    )


def bias(call: RuleCall, *shape: int) -> Variable | None:
    return Variable("bias", shape) if call["use_bias"] else None
