"""Compares gradients, and what one step of `fit` leaves behind."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from codegen.findings import Finding
from codegen.verify.checks.arrays import Array, compare, is_float, largest
from codegen.verify.results import MismatchError
from codegen.verify.subject import Subject, each, intercepted, to_array, to_tensors

_RATE = 0.01


class _Step(NamedTuple):
    loss: Array
    gradients: dict[str, Array]
    weights: dict[str, Array]
    # The layers that were called with `training=True`.
    training: dict[str, None]


class _RecordingSGD(keras.optimizers.Optimizer):  # type: ignore[misc]
    """Gradient descent that keeps the gradients, on any backend. It runs eagerly."""

    def __init__(self) -> None:
        super().__init__(learning_rate=_RATE)
        self._kept: dict[int, Array] = {}

    def apply(self, grads: Sequence[Any], trainable_variables: Any = None) -> None:
        variables = trainable_variables or self._trainable_variables
        dense = [_dense(*pair) for pair in zip(grads, variables, strict=True)]
        super().apply(dense, trainable_variables)

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        gradient = ops.cast(gradient, variable.dtype)
        self._kept[self._get_variable_index(variable)] = to_array(gradient)
        self.assign_sub(variable, gradient * _RATE)

    def gradient(self, variable: Any) -> Array:
        return self._kept[self._get_variable_index(variable)]


def _dot_loss(y_true: Any, y_pred: Any) -> Any:
    """A loss whose gradient is `y_true`, for outputs of any shape and size."""
    products = ops.cast(y_true, y_pred.dtype) * y_pred
    products = ops.where(ops.isfinite(products), products, 0)
    return ops.sum(products, axis=-1) if len(products.shape) > 1 else products


def _dense(gradient: Any, variable: Any) -> Any:
    """Keras refuses a missing gradient, and TensorFlow gives an embedding's by rows."""
    if gradient is None:
        return ops.zeros_like(variable)
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return tf.convert_to_tensor(gradient)
    return gradient


def fit_once(model: Any, batch: Any, targets: Any) -> dict[str, list[float]]:
    """Run `fit` on exactly this batch. Given arrays, it would make its own batches."""
    data: Any = (item for item in [(batch, targets)])
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        # A dataset would take a list for one tensor.
        data = tf.data.Dataset.from_tensors(
            keras.tree.lists_to_tuples((batch, targets))
        )
    history: dict[str, list[float]] = model.fit(
        data, verbose=0, shuffle=False, steps_per_epoch=1
    ).history
    return history


def check_fit(
    subjects: Sequence[Subject],
    batch: Any,
    outputs: Any,
    reordered: Collection[str] = (),
    trainer: Callable[[Any], Any] = lambda model: model,
    restoring: bool = False,
) -> Finding | None:
    """Fit each model's `trainer` for a step, and compare. Return what that left open.

    `outputs` are those of a training call on `batch`. `reordered` are the shared layers
    whose calls come in another order in each model. With `restoring`, each model gets
    its weights back after its step, as models that share them need.
    """
    outputs = keras.tree.map_structure(to_array, outputs)
    flat, losses = keras.tree.flatten(outputs), _losses(outputs)
    if not any(losses):
        return None
    rng = np.random.default_rng(0)
    targets = [rng.standard_normal(output.shape, np.float32) for output in flat]

    def step(subject: Subject) -> _Step:
        model, optimizer = trainer(subject.model), _RecordingSGD()
        model.compile(
            optimizer,
            keras.tree.pack_sequence_as(outputs, losses),
            run_eagerly=True,
            auto_scale_loss=False,
        )
        before = subject.values() if restoring else {}
        training: dict[str, None] = {}

        def listen(name: str, call: Any, /, *args: Any, **kwargs: Any) -> Any:
            training.update({name: None} if kwargs.get("training") else {})
            return call(*args, **kwargs)

        with (
            subject.aligned(),
            subject.watched(listen),
            _in_any_order(subject, reordered),
        ):
            logs = fit_once(model, batch, keras.tree.pack_sequence_as(outputs, targets))
        trained = set(map(id, model.trainable_weights))
        gradients = {
            key: optimizer.gradient(weight)
            for key, weight in subject.weights.items()
            if id(weight) in trained
        }
        after = subject.values()
        for key, value in before.items():
            subject.weights[key].assign(value)
        return _Step(
            np.asarray(logs["loss"][0], np.float32), gradients, after, training
        )

    steps = each(subjects, "in `fit`", step)
    terms = sum(
        largest(output) * output.shape[-1] ** 0.5 if output.ndim else largest(output)
        for output in flat
        if is_float(output.dtype)
    )
    for (one, first), (other, second) in combinations(
        zip(subjects, steps, strict=True), 2
    ):
        who = f"{one.name} and {other.name}"
        try:
            _check_step(who, one, first, second)
        except MismatchError as error:
            in_inference = (
                name for name in first.training if name not in second.training
            )
            if layer := next(filter(other.layers.__contains__, in_inference), None):
                message = f"{who} differ at layer `{layer}` in `fit`"
                cause = f"{other.name} does not call it with `training=True`"
                raise MismatchError(message, cause, *error.notes, layer=layer) from None
            raise
        gap = compare(first.loss, second.loss, one.rtol, one.rtol * terms)
        if gap.problem:
            raise MismatchError(f"{who} differ in `fit`", f"the loss: {gap.problem}")
    gradients = steps[0].gradients.values()
    if not gradients or any(map(largest, gradients)):
        return None
    if all(np.isfinite(gradient).all() for gradient in gradients):
        message = "all gradients are zero, so `fit` changes no weight"
        return Finding(message, severity="warning")
    help = "if real inputs avoid that, give some with `--data FILE.npz`"
    return Finding("the gradients are NaN, so they were not compared", help=help)


def fit_traced(model: Any, batch: Any) -> None:
    """Run `predict` and `fit` with Keras' defaults, under which it traces the model."""
    model.compile()
    outputs = model.predict_on_batch(to_tensors(batch))
    if any(losses := _losses(outputs)):
        model.compile("sgd", keras.tree.pack_sequence_as(outputs, losses))
        ones = keras.tree.map_structure(lambda x: np.ones(x.shape, "float32"), outputs)
        fit_once(model, batch, ones)


def _losses(outputs: Any) -> list[Any]:
    """Return a loss for each float output, and None for the others."""
    flat = keras.tree.flatten(outputs)
    # Among several outputs, Keras takes no loss on one without a batch axis.
    return [
        _dot_loss if is_float(one.dtype) and (one.ndim or len(flat) == 1) else None
        for one in flat
    ]


@contextmanager
def _in_any_order(subject: Subject, names: Collection[str]) -> Iterator[None]:
    """Make the moving statistics of these layers independent of their calls' order.

    Every call starts from the same statistics, and the calls' updates are summed.
    """

    def add_update(
        starts: list[tuple[Any, Array]], call: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        earlier = [ops.subtract(weight.value, start) for weight, start in starts]
        for weight, start in starts:
            weight.assign(start)
        outputs = call(*args, **kwargs)
        for (weight, _), update in zip(starts, earlier, strict=True):
            weight.assign(ops.add(weight.value, update))
        return outputs

    with ExitStack() as stack:
        for layer in (subject.layers[name] for name in names if name in subject.layers):
            state = [one for one in layer.non_trainable_weights if is_float(one.dtype)]
            if layer.trainable and state:
                starts = [(weight, to_array(weight).copy()) for weight in state]
                stack.enter_context(intercepted(layer, partial(add_update, starts)))
        yield


def _check_step(who: str, subject: Subject, first: _Step, second: _Step) -> None:
    # A gradient is a long sum, whose order may differ by style. One that should be zero
    # comes out as a rounding error, in proportion to the layer's other gradients.
    rtol = subject.rtol**0.75
    sizes: dict[str | None, float] = {}
    for key, gradient in first.gradients.items():
        owner = subject.owner(key)
        sizes[owner] = max(sizes.get(owner, 0), largest(gradient))
    floor = 0.03 * max(sizes.values(), default=0)
    # Find the origin: a wrong statistic spreads forward, and a wrong gradient backward.
    keys = [key for key in first.weights if key not in first.gradients]
    for key in filter(second.weights.__contains__, [*keys, *reversed(first.gradients)]):
        owner = subject.owner(key)
        before, after = first.weights[key], second.weights[key]
        if key in first.gradients:
            atol = rtol * max(sizes[owner], floor)
            gap = compare(first.gradients[key], second.gradients[key], rtol, atol)
            what = f"the gradient of `{key}`"
            if not gap.problem:
                gap = compare(before, after, subject.rtol, 3 * _RATE * atol)
                what = f"`{key}` after the step"
        else:
            gap, what = compare(before, after, subject.rtol), f"`{key}` after the step"
        if gap.problem:
            message = f"{who} differ at layer `{owner}` in `fit`"
            raise MismatchError(message, f"{what}: {gap.problem}", layer=owner)
