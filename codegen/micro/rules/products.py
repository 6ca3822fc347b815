"""Dense layers, matrix products, attention and embeddings."""

from math import prod

from codegen.catalog.rules.call import NotKnownError
from codegen.micro.graph import Shape, Value
from codegen.micro.rules.activations import activated
from codegen.micro.rules.call import Call


def dense(call: Call) -> Value:
    y = projected(call, call.x, call["units"], "MatMul", call["use_bias"])
    return activated(call, y, call["activation"])


def einsum_dense(call: Call) -> Value:
    """Covers the equations that multiply the input's last axes with the kernel's first."""
    x = call.x
    first, kernel, result = _terms(call["equation"], 2)
    summed = "".join(letter for letter in first if letter in kernel)
    kept, made = first.removesuffix(summed), kernel.removeprefix(summed)
    if not made or result != kept + made or call["bias_axes"] not in (None, made):
        raise NotKnownError
    # Its `output_shape` may leave the kept axes open.
    sizes = call["output_shape"]
    rows = x.shape[: len(kept)]
    units = tuple([sizes] if isinstance(sizes, int) else sizes)[-len(made) :]
    x = call.reshape(x, (*rows, x.size // prod(rows)))
    y = call.reshape(
        projected(call, x, prod(units), "einsum/Einsum", False), rows + units
    )
    if call["bias_axes"]:
        y = call.binary("ADD", y, call.weight("add/ReadVariableOp", units))
    return activated(call, y, call["activation"])


def matmul(call: Call) -> Value:
    a, b = call.tensor(call["x1"]), call.tensor(call["x2"])
    if min(len(a.shape), len(b.shape)) < 2 or a.is_constant:
        raise NotKnownError
    if b.is_constant and len(b.shape) == 2:
        b.scales = b.shape[-1]
        return call.emit("FULLY_CONNECTED", [a, b], call.result_shape)
    return call.emit("BATCH_MATMUL", [a, b], call.result_shape)


def einsum(call: Call) -> Value:
    operands = [call.tensor(operand) for operand in call["*operands"]]
    return _contracted(call, call["subscripts"], operands)


def multi_head_attention(call: Call) -> Value:
    """Covers attention over one axis, without a mask."""
    given = {name: value for name, value in call.inputs.items() if value}
    query, value = given.pop("query"), given.pop("value")
    key = given.pop("key", value)
    is_plain = all(len(x.shape) == 3 for x in (query, key, value)) and not given
    if (
        not is_plain
        or call["use_gate"]
        or call["sliding_window"]
        or call["output_shape"]
    ):
        raise NotKnownError

    def heads(x: Value, name: str, size: int) -> Value:
        units = call["num_heads"] * size
        y = projected(call, x, units, f"{name}/Einsum", call["use_bias"])
        return call.reshape(y, (*x.shape[:2], call["num_heads"], size))

    key = heads(key, "key", call["key_dim"])
    scores = _contracted(
        call, "aqhd,akhd->ahqk", [heads(query, "query", call["key_dim"]), key]
    )
    scores = call.emit("SOFTMAX", [call.binary("MUL", scores, call["key_dim"] ** -0.5)])
    value = heads(value, "value", call["value_dim"] or call["key_dim"])
    y = _contracted(call, "ahqk,akhd->aqhd", [scores, value])
    y = call.reshape(y, (*y.shape[:2], prod(y.shape[2:])))
    node = "attention_output/Einsum"
    return projected(call, y, query.shape[-1], node, call["use_bias"])


def embedding(call: Call) -> Value:
    """Keras first wraps negative ids around, which takes three operators."""
    ids = call.x
    is_negative = call.emit("LESS", [ids, call.indices([0])])
    wrapped = call.emit("ADD", [ids, call.indices([call["input_dim"]])])
    ids = call.emit("SELECT", [is_negative, wrapped, ids])
    table = call.weight("GatherV2", (call["input_dim"], call["output_dim"]))
    return call.emit("GATHER", [table, ids], call.result_shape)


def projected(call: Call, x: Value, units: int, node: str, has_bias: bool) -> Value:
    inputs = [x, call.weight(node, (units, x.shape[-1]), units)]
    if has_bias:
        inputs.append(call.bias(units, "BiasAdd/ReadVariableOp"))
    nodes = f"{node} BiasAdd" if has_bias else node
    return call.emit("FULLY_CONNECTED", inputs, (*x.shape[:-1], units), nodes)


def _terms(equation: str, operands: int) -> list[str]:
    """Return the letters of each operand, and of the result."""
    terms = equation.replace(" ", "").replace("->", ",").split(",")
    is_plain = all(term.isalpha() and len(set(term)) == len(term) for term in terms)
    if not is_plain or operands != 2 or len(terms) != 3:
        raise NotKnownError
    return terms


def _contracted(call: Call, equation: str, operands: list[Value]) -> Value:
    """Arrange two tensors as stacks of matrices, multiply them, and arrange the result."""
    left, right, result = _terms(equation, len(operands))
    a, b = operands
    sizes = dict(zip(left + right, a.shape + b.shape, strict=True))
    stack = [letter for letter in left if letter in right and letter in result]
    summed = [letter for letter in left if letter in right and letter not in result]
    rows = [letter for letter in left if letter not in right]
    columns = [letter for letter in right if letter not in left]
    made = stack + rows + columns
    if sorted(made) != sorted(result) or not stack:
        raise NotKnownError

    def shape(*groups: list[str]) -> Shape:
        merged = (prod(sizes[letter] for letter in group) for group in groups)
        return (*(sizes[letter] for letter in stack), *merged)

    def matrices(x: Value, letters: str, first: list[str], second: list[str]) -> Value:
        order = [letters.index(letter) for letter in stack + first + second]
        return call.reshape(call.transpose(x, order), shape(first, second))

    inputs = [matrices(a, left, rows, summed), matrices(b, right, summed, columns)]
    y = call.emit("BATCH_MATMUL", inputs, shape(rows, columns), "einsum/Einsum")
    y = call.reshape(y, tuple(sizes[letter] for letter in made))
    return call.transpose(y, [made.index(letter) for letter in result])
