"""Holds the weights that a model assigns to the spec's `assign` steps.

All styles share their custom layers, so comparing the styles would show no fault there.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from codegen.verify.checks.summary_figures import STALE, with_inner_layers
from codegen.verify.results import MismatchError
from codegen.verify.spec_facts import StateFacts
from codegen.verify.subject import Subject, all_layers, intercepted, own_weights


def check_state(subject: Subject, batch: Any, facts: StateFacts) -> None:
    """Check what a call assigns in inference, in training, and while frozen."""
    owners = {
        f"{name}_{weight.name}": (name, layer, weight)
        for name, layer in with_inner_layers(subject.layers)
        for weight in own_weights(layer)
        if f"{name}_{weight.name}" in facts.weights
    }
    weights = {key: weight for key, (*_, weight) in owners.items()}
    live = {key for key, (_, layer, _) in owners.items() if layer.trainable}

    def check(doing: str, training: bool, least: set[str], most: set[str]) -> None:
        assigned = _assigned(subject, weights, batch, training)
        for key in sorted((assigned - most) | (least - assigned)):
            layer, _, weight = owners[key]
            does = "assigns" if key in assigned else "does not assign"
            message = (
                f"{subject.name} {does} `{weight.name}` of layer `{layer}` {doing}"
            )
            raise MismatchError(message, layer=layer, help=STALE)

    if facts.in_inference is not None:
        inference, training = facts.in_inference & live, facts.only_in_training & live
        check("in inference", False, inference, inference)
        check("in training", True, training, inference | training)
    with _frozen(subject.model):
        check("while it is frozen", True, set(), set())


def _assigned(
    subject: Subject, weights: Mapping[str, Any], batch: Any, training: bool
) -> set[str]:
    """Return the weights that a call assigns, even if to the value that they have."""
    assigned = set()

    def note(key: str, assign: Any, /, *args: Any, **kwargs: Any) -> Any:
        assigned.add(key)
        return assign(*args, **kwargs)

    def listen(call: Any, /, *args: Any, **kwargs: Any) -> Any:
        with ExitStack() as stack:
            for key, weight in weights.items():
                stack.enter_context(intercepted(weight, partial(note, key), "assign"))
            return call(*args, **kwargs)

    with intercepted(subject.model, listen):
        subject.run(batch, training=training)
    return assigned


@contextmanager
def _frozen(model: Any) -> Iterator[None]:
    # Outer layers come first, since setting one sets those inside it.
    flags = [(layer, layer.trainable) for layer in all_layers(model)]
    model.trainable = False
    try:
        yield
    finally:
        for layer, flag in flags:
            layer.trainable = flag
