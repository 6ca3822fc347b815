"""Layers that multiply by a matrix, or look up its rows."""

import re

from codegen.catalog.rules.call import NotKnownError, RuleCall, product
from codegen.catalog.rules.shapes import replaced
from codegen.catalog.rules.weights import bias, weigh_kernel
from codegen.catalog.tensor import Shape, Tensor, Variable

_EQUATIONS = (
    r"([a-zA-Z]+),([a-zA-Z]+)->([a-zA-Z]+)",
    r"\.{3}([a-zA-Z]+),([a-zA-Z]+)->\.{3}([a-zA-Z]+)",
    r"([a-zA-Z]{2,})\.{3},([a-zA-Z]+)->([a-zA-Z]+)\.{3}",
)


def dense(call: RuleCall) -> Tensor:
    shape, units = call.shape(min_rank=2), call["units"]
    weigh_kernel(call, (call.fixed(shape, -1), units), bias(call, units))
    call.macs = product((*shape[1:], units))
    return call.output(replaced(shape, -1, units))


def embedding(call: RuleCall) -> Tensor:
    tokens, width = call["input_dim"], call["output_dim"]
    is_untied = call.name == "ReversibleEmbedding" and not call["tie_weights"]
    if is_untied and call["lora_rank"]:
        raise call.refusal("takes `lora_rank` only with `tie_weights`", "lora_rank")
    untied = Variable("reverse_embeddings", (width, tokens)) if is_untied else None
    weigh_kernel(call, (tokens, width), untied, name="embeddings")
    reverse = call.inputs.get("reverse", False)
    if not reverse:
        call.macs = 0
        return call.output((*call.shape(), width))
    if not isinstance(reverse, int):
        raise NotKnownError
    shape = call.shape(min_rank=1)
    if shape[-1] not in (None, width):
        raise call.refusal(f"in reverse needs a last axis of {width}, got {shape}")
    call.macs = product((*shape[1:-1], width, tokens))
    return call.output(replaced(shape, -1, tokens))


def einsum_dense(call: RuleCall) -> Tensor:
    equation = call["equation"]
    match = next(filter(None, (re.fullmatch(e, equation) for e in _EQUATIONS)), None)
    if match is None:
        raise call.bad("equation", 'of the form "ab,bc->ac" or "...b,bc->...c"')
    source, kernel, target = match.groups()
    if "..." in equation:
        shape = call.shape(min_rank=len(source))
    else:
        shape = call.shape(len(source))
    elided = len(shape) - len(source)
    start = elided if equation.startswith("...") else 0
    output = _einsum_output(call, shape, elided, start, len(target))
    given = dict(zip(source, shape[start:], strict=False))
    wanted = dict(zip(target, output[start:], strict=False))
    for letter, length in wanted.items():
        if letter in given and length not in (None, given[letter]):
            raise call.refusal(
                f"needs axis `{letter}` to match in the input {shape}"
                f" and the output {output}",
                "output_shape",
            )
        if letter not in given and letter not in kernel:
            raise call.bad("equation", f"one whose input or kernel has `{letter}`")
    lengths = given | wanted
    biased = call["bias_axes"]
    if biased is not None and not (biased and set(biased) <= set(target)):
        raise call.bad("bias_axes", f"letters of the output `{target}`")

    def fixed(letter: str) -> int:
        if (length := lengths.get(letter)) is None:
            problem = f"needs a fixed length for axis `{letter}` of its weights"
            raise call.refusal(problem, "equation")
        return length

    offset = None
    if biased:
        axes = target[min(map(target.index, biased)) :]
        sizes = [fixed(letter) if letter in biased else 1 for letter in axes]
        offset = Variable("bias", (*sizes, *[1] * (elided - start)))
    weigh_kernel(call, [fixed(letter) for letter in kernel], offset)
    new = (fixed(letter) for letter in set(kernel) - set(source))
    call.macs = product((*shape[1:], *new))
    return call.output(output)


def _einsum_output(
    call: RuleCall, shape: Shape, elided: int, start: int, named: int
) -> Shape:
    """Return `output_shape` with the batch axis and the elided axes put in."""
    written = call["output_shape"]
    written = (written,) if isinstance(written, int) else tuple(written)
    if any(n is not None and (type(n) is not int or n < 0) for n in written):
        raise call.bad("output_shape", "a list of lengths")
    if start:
        output = (shape[0], *reversed(shape[1:start]), *written)
        if output[:start] != shape[:start]:
            raise NotKnownError  # Keras declares these axes in reverse.
    else:
        output = (shape[0], *written, *shape[len(shape) - elided :])
    if len(output) < named + start:
        raise call.bad("output_shape", "a length for each output axis after the batch")
    if len(output) != named + elided:
        raise NotKnownError  # Keras declares one shape and computes another.
    return output
