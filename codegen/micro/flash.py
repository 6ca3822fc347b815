"""The size of the converted file: weights, scales, names and FlatBuffer tables."""

from collections import Counter

from codegen.micro.graph import Graph, Step, Value

# The tables' sizes with their padding, as averages over converted files.
_FILE_BYTES = 650
_BYTES_PER_CODE = 37
_BYTES_PER_OPERATOR = 32
_BYTES_PER_RESULT = 44
_BYTES_PER_CONSTANT = 68
_BYTES_PER_QUANTIZED_TENSOR = 23
# A float32 scale and an int64 zero point.
_BYTES_PER_SCALE = 12
# Of the names that the converter gives to the inputs and outputs.
_BYTES_PER_INPUT_OR_OUTPUT = 25


def file_shares(graph: Graph) -> tuple[Counter[Step | None], int]:
    """Return the bytes that each step adds, None standing for the rest, and the number of tensors."""
    codes = {operator.code for operator in graph.operators}
    seen = {*graph.inputs, *graph.outputs}
    shares: Counter[Step | None] = Counter()
    shares[None] = _FILE_BYTES + _BYTES_PER_CODE * len(codes)
    shares[None] += sum(_BYTES_PER_INPUT_OR_OUTPUT + _tensor_bytes(v) for v in seen)
    prefix = len(graph.name) + 2
    for operator in graph.operators:
        values = operator.inputs + operator.outputs
        size = _BYTES_PER_OPERATOR + 4 * len(values)
        size += _BYTES_PER_RESULT * len(operator.outputs)
        for value in values:
            if value not in seen:
                seen.add(value)
                size += _tensor_bytes(value)
                size += prefix * len(value.origins) + sum(map(len, value.origins))
        shares[operator.step] += size
    return shares, len(seen)


def _tensor_bytes(value: Value) -> int:
    size = 4 * len(value.shape)
    if value.scales:
        size += _BYTES_PER_QUANTIZED_TENSOR + _BYTES_PER_SCALE * value.scales
    if value.is_constant:
        size += _BYTES_PER_CONSTANT + value.bytes
    return size
