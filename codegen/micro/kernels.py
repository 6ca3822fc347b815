"""What LiteRT Micro's reference kernels run, and the memory that each asks for."""

from codegen.micro.graph import Operator

ALIGNMENT = 16

# The bytes that stay in the arena for each operator: its node, its options and its
# kernel's data. They were measured on a 64-bit host. Other operators have no int8 kernel.
_RECORD_BYTES = {
    "ABS": 96,
    "ADD": 134,
    "AVERAGE_POOL_2D": 137,
    "BATCH_MATMUL": 215,
    "BATCH_TO_SPACE_ND": 70,
    "CONCATENATION": 150,
    "CONV_2D": 173,
    "COS": 64,
    "DEPTHWISE_CONV_2D": 173,
    "DEQUANTIZE": 96,
    "DIV": 112,
    "ELU": 320,
    "FULLY_CONNECTED": 177,
    "GATHER": 80,
    "HARD_SWISH": 96,
    "L2_NORMALIZATION": 80,
    "LEAKY_RELU": 102,
    "LESS": 96,
    "LOGISTIC": 80,
    "LOG_SOFTMAX": 108,
    "MAXIMUM": 64,
    "MAX_POOL_2D": 138,
    "MEAN": 137,
    "MINIMUM": 64,
    "MUL": 120,
    "NEG": 64,
    "PACK": 86,
    "PAD": 126,
    "PRELU": 96,
    "QUANTIZE": 96,
    "REDUCE_MAX": 133,
    "REDUCE_MIN": 133,
    "RELU": 98,
    "RELU6": 72,
    "RESHAPE": 100,
    "RESIZE_BILINEAR": 72,
    "RESIZE_NEAREST_NEIGHBOR": 72,
    "RSQRT": 103,
    "SIN": 64,
    "SOFTMAX": 149,
    "SPACE_TO_BATCH_ND": 70,
    "SPLIT": 72,
    "SQUARE": 64,
    "SQUARED_DIFFERENCE": 168,
    "STRIDED_SLICE": 182,
    "SUB": 137,
    "SUM": 133,
    "TANH": 80,
    "TRANSPOSE": 89,
    "TRANSPOSE_CONV": 188,
    "UNPACK": 72,
}

# The converter leaves these in float.
FLOAT_OPERATORS = {"COS", "ELU", "NEG", "SIN", "SQUARE"}
# The converter quantizes these, but their kernels take only floats.
_FLOAT_KERNELS = {"EXP", "LOG", "SQRT"}
_PER_CHANNEL = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"}
_MAX_CONCATENATED = 10
# The most axes that a kernel takes, the batch included.
_MAX_AXES = {
    "BATCH_MATMUL": 5,
    "CONCATENATION": 6,
    "L2_NORMALIZATION": 4,
    "PAD": 5,
    "PRELU": 4,
    "STRIDED_SLICE": 4,
    "TRANSPOSE": 5,
}
# Past these, and past 5 for the rest, the converter may choose other operators.
_KNOWN_AXES = {"MAXIMUM": 4, "MINIMUM": 4, "SQUARED_DIFFERENCE": 4, "RESHAPE": 8}


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def lack(operator: Operator) -> str | None:
    """Return what LiteRT Micro lacks to run the operator, if anything."""
    code = operator.code
    if code in _FLOAT_KERNELS:
        return f"an int8 {code}"
    if code == "CONCATENATION" and len(operator.inputs) > _MAX_CONCATENATED:
        return f"a {code} of more than {_MAX_CONCATENATED} tensors"
    if code in _MAX_AXES and _axes(operator) > _MAX_AXES[code]:
        return f"a {code} of more than {_MAX_AXES[code]} axes"
    return None if code in _RECORD_BYTES else code


def has_too_many_axes(operator: Operator) -> bool:
    """Whether its tensors have more axes than the rules were checked for."""
    return _axes(operator) > _KNOWN_AXES.get(operator.code, 5)


def _axes(operator: Operator) -> int:
    return max(len(operator.inputs[0].shape), len(operator.outputs[0].shape))


def persistent_bytes(operator: Operator) -> int:
    size = _RECORD_BYTES[operator.code]
    if operator.code in _PER_CHANNEL:
        channels = operator.outputs[0].shape[-1]
        if channels > 1 or operator.code != "FULLY_CONNECTED":
            size += 2 * aligned(4 * channels)  # A multiplier and a shift for each.
    elif operator.code == "BATCH_MATMUL":
        size += aligned(operator.inputs[1].bytes)  # It keeps a transposed copy.
    return size


def preparing_bytes(operator: Operator) -> int:
    """Return what a kernel takes for a moment at the start, to unpack its tensors."""
    if operator.code not in _PER_CHANNEL:
        return 0
    channels = operator.outputs[0].shape[-1]
    return (
        240 + 4 * channels
        if operator.code == "FULLY_CONNECTED"
        else 640 + 12 * channels
    )


def scratch_buffers(operator: Operator) -> list[int]:
    """Return the sizes of the buffers that the kernel needs only while it runs."""
    code = operator.code
    if code == "TRANSPOSE_CONV":
        return [4 * operator.outputs[0].size]
    if code not in ("MEAN", "REDUCE_MAX", "REDUCE_MIN", "SUM"):
        return []
    x, axes = operator.inputs
    sums = [4 * operator.outputs[0].size] if code in ("MEAN", "SUM") else []
    return [*sums, 4 * len(x.shape), axes.bytes]
