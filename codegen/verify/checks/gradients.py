"""Compares gradients, and what one step of `fit` leaves behind."""

from collections.abc import Callable, Collection, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from codegen.verify.checks.arrays import Array, compare, is_float, largest
from codegen.verify.results import MismatchError
from codegen.verify.subject import Subject, each, to_array, to_tensors

_RATE = 0.01


class _Step(NamedTuple):
    loss: Array
    gradients: dict[str, Array]
    weights: dict[str, Array]
    # The layers that were told that they are training.
    told: dict[str, None]


class _KeepingGradients(keras.optimizers.Optimizer):  # type: ignore[misc]
    """Gradient descent that keeps the gradients, on any backend."""

    def __init__(self) -> None:
        super().__init__(learning_rate=_RATE)

    def build(self, variables: list[Any]) -> None:
        super().build(variables)
        self.kept = [self.add_variable_from_reference(one, "kept") for one in variables]

    def apply(self, grads: Sequence[Any], trainable_variables: Any = None) -> None:
        variables = trainable_variables or self._trainable_variables
        dense = [_dense(*pair) for pair in zip(grads, variables, strict=True)]
        super().apply(dense, trainable_variables)

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        gradient = ops.cast(gradient, variable.dtype)
        self.assign(self.kept[self._get_variable_index(variable)], gradient)
        self.assign_sub(variable, gradient * _RATE)

    def gradient(self, variable: Any) -> Array:
        return to_array(self.kept[self._get_variable_index(variable)])


def _pull(y_true: Any, y_pred: Any) -> Any:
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


def _fit_once(model: Any, batch: Any, targets: Any) -> dict[str, list[float]]:
    """Run `fit` on one batch as it stands, where arrays would be cut by rows."""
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
    reordered: Collection[str] = (),
    trainer: Callable[[Any], Any] = lambda model: model,
) -> str | None:
    """Fit each model's `trainer` for a step and compare; say if that proved little.

    The statistics of `reordered` layers are left out: they depend on the order.
    """
    outputs = each(subjects, "in training", lambda one: _outputs(one, batch))[0]
    flat = keras.tree.flatten(outputs)
    # Among several outputs, Keras takes no loss on one without a batch axis.
    losses = [
        _pull if is_float(output.dtype) and (output.ndim or len(flat) == 1) else None
        for output in flat
    ]
    if not any(losses):
        return (
            "no output can take a loss" if subjects[0].model.trainable_weights else None
        )
    rng = np.random.default_rng(0)
    targets = [rng.standard_normal(output.shape, np.float32) for output in flat]

    def step(subject: Subject) -> _Step:
        model, optimizer = trainer(subject.model), _KeepingGradients()
        model.compile(
            optimizer,
            keras.tree.pack_sequence_as(outputs, losses),
            run_eagerly=True,
            auto_scale_loss=False,
        )
        told: dict[str, None] = {}

        def listen(name: str, call: Any, /, *args: Any, **kwargs: Any) -> Any:
            told.update({name: None} if kwargs.get("training") else {})
            return call(*args, **kwargs)

        with subject.aligned(), subject.watched(listen):
            logs = _fit_once(
                model, batch, keras.tree.pack_sequence_as(outputs, targets)
            )
        trained = set(map(id, model.trainable_weights))
        gradients = {
            key: optimizer.gradient(weight)
            for key, weight in subject.weights.items()
            if id(weight) in trained
        }
        return _Step(
            np.asarray(logs["loss"][0], np.float32), gradients, subject.values(), told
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
            _check_step(who, one, first, second, reordered)
        except MismatchError as error:
            untold = (name for name in first.told if name not in second.told)
            if layer := next(filter(other.layers.__contains__, untold), None):
                message = f"{who} differ at layer `{layer}` in `fit`"
                cause = f"{other.name} does not tell it that it is training"
                raise MismatchError(message, cause, *error.notes, layer=layer) from None
            raise
        gap = compare(first.loss, second.loss, one.rtol, one.rtol * terms)
        if gap.problem:
            raise MismatchError(f"{who} differ in `fit`", f"the loss: {gap.problem}")
    gradients = steps[0].gradients.values()
    if gradients and not any(map(largest, gradients)):
        return "they are all zero or NaN"
    return None


def _outputs(subject: Subject, batch: Any) -> Any:
    with subject.aligned():
        outputs = subject.model(to_tensors(batch), training=True)
    return keras.tree.map_structure(to_array, outputs)


def _check_step(
    who: str, subject: Subject, first: _Step, second: _Step, reordered: Collection[str]
) -> None:
    # A gradient is a long sum in an order that the styles need not share, and one that
    # is truly zero comes out as the rounding of its neighbours' size.
    rtol = subject.rtol**0.75
    sizes: dict[str | None, float] = {}
    for key, gradient in first.gradients.items():
        owner = subject.owner(key)
        sizes[owner] = max(sizes.get(owner, 0), largest(gradient))
    floor = 0.03 * max(sizes.values(), default=0)
    # Statistics go wrong going forward and gradients going back, so look in that order.
    keys = [key for key in first.weights if key not in first.gradients]
    for key in [*keys, *reversed(first.gradients)]:
        owner = subject.owner(key)
        before, after = first.weights[key], second.weights[key]
        if key in first.gradients:
            atol = rtol * max(sizes[owner], floor)
            gap = compare(first.gradients[key], second.gradients[key], rtol, atol)
            what = f"the gradient of `{key}`"
            if not gap.problem:
                gap = compare(before, after, subject.rtol, 3 * _RATE * atol)
                what = f"`{key}` after the step"
        elif owner in reordered:
            continue
        else:
            gap, what = compare(before, after, subject.rtol), f"`{key}` after the step"
        if gap.problem:
            message = f"{who} differ at layer `{owner}` in `fit`"
            raise MismatchError(message, f"{what}: {gap.problem}", layer=owner)
