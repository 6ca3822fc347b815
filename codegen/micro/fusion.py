"""The converter's optimisations: it folds, fuses and drops operators."""

from collections.abc import Callable
from dataclasses import replace
from itertools import permutations

from codegen.micro.graph import Graph, Operator, Shape, Value, new_operator

_CONVOLUTIONS = {"CONV_2D", "DEPTHWISE_CONV_2D"}
_WEIGHTED = {*_CONVOLUTIONS, "FULLY_CONNECTED", "TRANSPOSE_CONV"}
_ARITHMETIC = {"ADD", "DIV", "MUL", "SUB"}
_TAKES_ACTIVATION = {*_WEIGHTED, *_ARITHMETIC, "AVERAGE_POOL_2D", "MAX_POOL_2D"}


def fuse(graph: Graph) -> None:
    """Rewrite the graph until nothing changes."""
    if any(operator.code == "BATCH_TO_SPACE_ND" for operator in graph.operators):
        _Fusion(graph, {"BATCH_TO_SPACE_ND": (_Fusion.fold_dilation,)}).sweep()
    # This fold comes first, which matters where it leaves a result with more readers.
    if any(
        op.code == "FULLY_CONNECTED" and op.inputs[0].uses > 1 for op in graph.operators
    ):
        _split_off_biases(graph)
        _Fusion(graph, {"FULLY_CONNECTED": (_Fusion.fold_into_later_weights,)}).sweep()
    fusion = _Fusion(graph, _REWRITES)
    while fusion.sweep():
        pass


def _split_off_biases(graph: Graph) -> None:
    """Make an addition of a bias that both a dense layer and something else read."""
    read = {
        operator.inputs[0]
        for operator in graph.operators
        if operator.code == "FULLY_CONNECTED" and len(operator.inputs) == 3
    }
    operators = []
    for operator in graph.operators:
        operators.append(operator)
        y = operator.outputs[0]
        has_bias = operator.code == "FULLY_CONNECTED" and len(operator.inputs) == 3
        if has_bias and y in read and y.uses > 1:
            bias = operator.inputs.pop()
            offset = Value(bias.shape, origins=bias.origins, is_constant=True, uses=1)
            product = Value(y.shape, origins=y.origins[:1], producer=operator, uses=1)
            operator.outputs = [product]
            operators.append(new_operator("ADD", [product, offset], [y], operator.step))
    graph.operators = operators


class _Fusion:
    """A rewrite returns the value that takes the place of an operator's result, or None."""

    def __init__(self, graph: Graph, rewrites: "_Rewrites") -> None:
        self._graph = graph
        self._rewrites = rewrites
        self._has_changed = False

    def sweep(self) -> bool:
        graph, self._has_changed = self._graph, False
        operators, graph.operators = graph.operators, []
        replaced: dict[Value, Value] = {}
        for operator in operators:
            if replaced:
                operator.inputs = [replaced.get(v, v) for v in operator.inputs]
            result = self._add(operator)
            if result is not operator.outputs[0]:
                replaced[operator.outputs[0]] = result
        graph.outputs = [replaced.get(value, value) for value in graph.outputs]
        if self._has_changed:
            graph.drop_unread()
        return self._has_changed

    def _add(self, operator: Operator) -> Value:
        output = operator.outputs[0]
        for rewrite in self._rewrites.get(operator.code, ()):
            if result := rewrite(self, operator):
                self._has_changed = True
                result.uses += output.uses
                for value in operator.inputs:
                    _release(value)
                return result
        self._graph.operators.append(operator)
        return output

    def _copy(
        self,
        operator: Operator,
        inputs: list[Value],
        shape: Shape,
        origins: tuple[str, ...] = (),
        code: str | None = None,
    ) -> Value:
        """Add an operator like this one, on other inputs."""
        output = Value(shape, origins=_joined(operator.outputs[0].origins, origins))
        made = new_operator(
            code or operator.code, inputs, [output], operator.step, operator.options
        )
        made.activation = operator.activation
        for value in inputs:
            value.uses += 1
        return self._add(made)

    def _reshape(self, x: Value, shape: Shape, like: Operator) -> Value:
        sizes = self._graph.indices(shape, like.outputs[0].origins)
        return self._copy(like, [x, sizes], shape)

    def fold_dilation(self, to_space: Operator) -> Value | None:
        """A convolution dilates by itself, unless it shares its batches with another."""
        y, shape = to_space.inputs[0], to_space.outputs[0].shape
        squeeze = _sole_producer(y, "RESHAPE")
        convolution = (squeeze.inputs[0] if squeeze else y).producer
        assert convolution
        x, *weights = convolution.inputs
        expand = _sole_producer(x, "RESHAPE")
        to_batch = _sole_producer(
            expand.inputs[0] if expand else x, "SPACE_TO_BATCH_ND"
        )
        if not to_batch:
            return None
        x = to_batch.inputs[0]
        if not (squeeze and expand):
            return self._copy(convolution, [x, *weights], shape)
        x = self._reshape(x, (x.shape[0], 1, *x.shape[1:]), expand)
        y = self._copy(convolution, [x, *weights], (shape[0], 1, *shape[1:]))
        return self._reshape(y, shape, squeeze)

    def merge_reshapes(self, reshape: Operator) -> Value | None:
        x, sizes = reshape.inputs
        shape = reshape.outputs[0].shape
        if x.shape == shape:
            return x
        if source := _reshaped(x):
            return self._copy(reshape, [source, sizes], shape)
        # A dense layer between two reshapes that undo each other needs neither.
        dense = _sole_producer(x, "FULLY_CONNECTED")
        source = _reshaped(dense.inputs[0]) if dense else None
        if dense and source and source.shape[:-1] == shape[:-1]:
            return self._copy(dense, [source, *dense.inputs[1:]], shape)
        return None

    def move_before_reshape(self, operator: Operator) -> Value | None:
        """Work by element on the tensor before its reshape or transpose, where more may fuse."""
        x, *others = operator.inputs
        reshape, shape = _sole_producer(x, "RESHAPE"), operator.outputs[0].shape
        if not others:
            reshape = reshape or _sole_producer(x, "TRANSPOSE")
        if not reshape or x.shape != shape:
            return None
        source, sizes = reshape.inputs
        inputs, origins = [source], x.origins
        for other in others:
            tail = other.shape
            if other.is_constant and (not tail or source.shape[-len(tail) :] == tail):
                inputs.append(other)
            elif (twin := _sole_producer(other, "RESHAPE")) and (
                twin.inputs[0].shape == source.shape and other.shape == shape
            ):
                inputs.append(twin.inputs[0])
                origins += other.origins
            else:
                return None
        for value in inputs:
            value.uses -= not value.is_constant  # The reshape no longer reads it.
        moved = self._copy(operator, inputs, source.shape, origins)
        for value in inputs:
            value.uses += not value.is_constant
        return self._copy(
            reshape,
            [moved, sizes],
            shape,
            _joined(operator.outputs[0].origins, origins),
        )

    def skip_broadcast_reshape(self, operator: Operator) -> Value | None:
        """Broadcasting adds leading axes of 1 by itself."""
        shape = operator.outputs[0].shape
        for index, value in enumerate(operator.inputs):
            source, other = _reshaped(value), operator.inputs[1 - index]
            if source and other.shape == shape and value.shape != shape:
                added = len(value.shape) - len(source.shape)
                if value.shape == (1,) * added + source.shape:
                    inputs = [source, other] if index == 0 else [other, source]
                    return self._copy(operator, inputs, shape, value.origins)
        return None

    def fuse_activation(self, activation: Operator) -> Value | None:
        [x] = activation.inputs
        host = x.producer
        if not host or x.uses > 1 or host.code not in _TAKES_ACTIVATION:
            return None
        is_unbiased_transpose = host.code == "TRANSPOSE_CONV" and len(host.inputs) < 4
        if is_unbiased_transpose or (host.activation and activation.code != "RELU"):
            return None
        host.activation = host.activation or activation.code
        x.origins = _joined(x.origins, activation.outputs[0].origins)
        return x

    def fold_into_earlier_weights(self, operator: Operator) -> Value | None:
        """A constant factor or offset per channel goes into the kernel and bias before it."""
        x, constant = operator.inputs
        host = x.producer
        if not host or host.code not in _WEIGHTED or host.activation or x.uses > 1:
            return None
        if not _is_per_channel(constant) or operator.outputs[0].shape != x.shape:
            return None
        origins = operator.outputs[0].origins
        if host.code == "FULLY_CONNECTED":
            if operator.code == "SUB":
                return None  # Only a convolution takes a subtraction.
            x.origins = _joined(x.origins, origins)
        else:
            x.origins = origins = _joined(x.origins, origins, constant.origins)
        host.activation = operator.activation
        if operator.code == "MUL":
            _rewrite_kernel(host, origins)
        else:
            _rewrite_bias(host, origins)
        return x

    def fold_into_later_weights(self, host: Operator) -> Value | None:
        """A constant factor or offset goes into the kernel or bias after it."""
        x = host.inputs[0]
        earlier = x.producer
        if (
            not earlier
            or earlier.code not in ("ADD", "MUL", "SUB")
            or earlier.activation
        ):
            return None
        source, constant = earlier.inputs
        if source.shape != x.shape or not _takes_constant(host, earlier.code, constant):
            return None
        _rewrite_kernel(host, host.inputs[1].origins)
        if earlier.code != "MUL" and len(host.inputs) < 3:
            _rewrite_bias(host, host.outputs[0].origins)
        return self._copy(
            host, [source, *host.inputs[1:]], host.outputs[0].shape, x.origins
        )

    def skip_flattening(self, dense: Operator) -> Value | None:
        x, *weights = dense.inputs
        source = _reshaped(x)
        if source and len(x.shape) == 2 and source.shape[-1] == x.shape[-1]:
            return self._copy(dense, [source, *weights], dense.outputs[0].shape)
        return None

    def fuse_padding(self, convolution: Operator) -> Value | None:
        """Zeros just like those of `padding="same"` become that option."""
        x, *weights = convolution.inputs
        pad = x.producer
        if not pad or pad.code != "PAD" or not convolution.options:
            return None
        source = pad.inputs[0]
        same = map(_same_padding, source.shape[1:3], *convolution.options)
        if pad.options != ((0, 0), *same, (0, 0)):
            return None
        convolution.options = None
        shape = convolution.outputs[0].shape
        return self._copy(convolution, [source, *weights], shape, x.origins)

    def divide_by_root(self, division: Operator) -> Value | None:
        a, b = division.inputs
        root = b.producer
        if not root or root.code != "SQRT":
            return None
        inverse = self._copy(root, root.inputs, b.shape, code="RSQRT")
        return self._copy(division, [a, inverse], division.outputs[0].shape, code="MUL")

    def square_a_difference(self, square: Operator) -> Value | None:
        difference = square.inputs[0].producer
        if not difference or difference.code != "SUB" or difference.activation:
            return None
        shape = square.outputs[0].shape
        return self._copy(square, difference.inputs, shape, code="SQUARED_DIFFERENCE")

    def find_hard_swish(self, product: Operator) -> Value | None:
        """It is the product of `x`, `relu6(x + 3)` and `1 / 6`, in any order."""
        for outer, inner in permutations(product.inputs):
            partial = _sole_producer(inner, "MUL")
            for x, gate, sixth in (
                permutations([outer, *partial.inputs]) if partial else ()
            ):
                shift = gate.producer
                if (
                    self._graph.is_number(sixth, 1 / 6)
                    and shift
                    and (shift.code, shift.activation) == ("ADD", "RELU6")
                    and shift.inputs[0] is x
                    and self._graph.is_number(shift.inputs[1], 3)
                    and not product.activation
                ):
                    return self._copy(product, [x], x.shape, code="HARD_SWISH")
        return None

    def cancel_transposes(self, transpose: Operator) -> Value | None:
        earlier = transpose.inputs[0].producer
        if not earlier or earlier.code != "TRANSPOSE":
            return None
        axes = [earlier.options[axis] for axis in transpose.options]
        return earlier.inputs[0] if axes == sorted(axes) else None


_Rewrites = dict[str, tuple[Callable[[_Fusion, Operator], Value | None], ...]]

_FOLD = (_Fusion.fold_into_earlier_weights,)
_MOVE = (_Fusion.move_before_reshape,)
_BINARY = (*_MOVE, _Fusion.skip_broadcast_reshape)
_REWRITES: _Rewrites = {
    **dict.fromkeys(["ADD", "SUB"], (*_FOLD, *_BINARY)),
    **dict.fromkeys(["MAXIMUM", "MINIMUM"], _MOVE),
    **dict.fromkeys(["ABS", "LOGISTIC", "NEG", "SQRT", "TANH"], _MOVE),
    **dict.fromkeys(["RELU", "RELU6"], (_Fusion.fuse_activation, *_MOVE)),
    **dict.fromkeys(
        _CONVOLUTIONS, (_Fusion.fuse_padding, _Fusion.fold_into_later_weights)
    ),
    "DIV": (_Fusion.divide_by_root, *_BINARY),
    "FULLY_CONNECTED": (_Fusion.fold_into_later_weights, _Fusion.skip_flattening),
    "MUL": (*_FOLD, *_BINARY, _Fusion.find_hard_swish),
    "SQUARE": (_Fusion.square_a_difference, *_MOVE),
    "RESHAPE": (_Fusion.merge_reshapes,),
    "TRANSPOSE": (_Fusion.cancel_transposes,),
}


def _release(value: Value) -> None:
    """Count one use less, and the same for the inputs of a reshape that nothing reads."""
    value.uses -= 1
    if not value.uses and (source := _reshaped(value)):
        _release(source)


def _sole_producer(value: Value, code: str) -> Operator | None:
    """Return the operator of that kind that makes a value with one use."""
    producer = value.producer
    return producer if producer and producer.code == code and value.uses == 1 else None


def _reshaped(value: Value) -> Value | None:
    producer = value.producer
    return producer.inputs[0] if producer and producer.code == "RESHAPE" else None


def _is_per_channel(value: Value) -> bool:
    return value.is_constant and (len(value.shape) < 2 or value.size == value.shape[-1])


def _takes_constant(host: Operator, code: str, constant: Value) -> bool:
    """Whether a dense layer or a convolution can absorb that arithmetic on its input."""
    if not constant.is_constant:
        return False
    is_dense = host.code == "FULLY_CONNECTED"
    if constant.size == 1:
        # An offset would also shift the zeros that a convolution pads with.
        return is_dense or code == "MUL" or host.options is not None
    fits = code == "MUL" or (code == "ADD" and len(host.inputs) == 3)
    return is_dense and len(constant.shape) == 1 and fits


def _rewrite_kernel(host: Operator, origins: tuple[str, ...]) -> None:
    """Other calls of a shared layer keep the old kernel."""
    old = host.inputs[1]
    host.inputs[1] = replace(old, origins=origins, uses=1)


def _rewrite_bias(host: Operator, origins: tuple[str, ...]) -> None:
    channels = host.outputs[0].shape[-1]
    bias = Value(
        (channels,), "int32", origins, is_constant=True, scales=channels, uses=1
    )
    host.inputs[3 if host.code == "TRANSPOSE_CONV" else 2 :] = [bias]


def _same_padding(length: int, span: int, stride: int) -> tuple[int, int]:
    total = max((-(-length // stride) - 1) * stride + span - length, 0)
    return total // 2, total - total // 2


def _joined(first: tuple[str, ...], *others: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(sum(others, first)))
