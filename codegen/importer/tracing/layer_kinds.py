"""Tells Keras' own layers, which a spec names, from those whose code has to be followed."""

import dis
import inspect
from collections.abc import Container
from functools import cache
from types import CodeType
from typing import Any

import keras

from codegen.catalog import lookup


def _is_keras(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("keras.")


def is_support(layer: Any) -> bool:
    """Whether its class is part of the support code of a generated package."""
    return type(layer).__module__.endswith("._support")


def stock_class(layer: Any) -> Any:
    """Return the class of `keras.layers` that does what the layer does, if there is one."""
    return _stock_base(layer.__class__)


@cache
def _stock_base(kind: type) -> type | None:
    for index, base in enumerate(kind.__mro__):
        if _is_keras(base):
            signature = lookup.find("layer", base.__name__)
            if signature is None or signature.refusal:
                return None
            # A generated package has mended copies of some classes, under their names.
            own = kind.__mro__[:index]
            if any(k.__name__ == base.__name__ for k in own):
                own = tuple(k for k in own if not k.__module__.endswith("._support"))
            changed = {name for k in own for name in vars(k) if name[:2] != "__"}
            overridden = {name for name in changed if hasattr(base, name)}
            return None if overridden - {"from_config", "get_config"} else base
    return None


def extended_class(layer: Any) -> Any:
    """Return the class of `keras.layers` whose `call`, and nothing else, the layer wraps."""
    kinds = type(layer).__mro__
    base = next(kind for kind in kinds if _is_keras(kind))
    changed = {name for kind in kinds[: kinds.index(base)] for name in vars(kind)}
    overridden = {name for name in changed if hasattr(base, name) and name[:2] != "__"}
    # Weights in sublayers could be the subclass's own.
    has_parts = any(x.weights for x in sublayers(layer)) and not base.__name__.endswith(
        "Attention"
    )
    is_thin = overridden <= {
        "call",
        "compute_mask",
        "compute_output_shape",
        "from_config",
        "get_config",
    }
    return (
        _stock_base(base)
        if overridden and is_thin and not has_parts and not stock_class(layer)
        else None
    )


def is_container(layer: Any) -> bool:
    """Whether it is a Sequential or functional model that runs its layers as Keras does."""
    is_graph = isinstance(layer, keras.Sequential | keras.Function)
    return is_graph and _is_keras(type(layer).call)


def has_own_activation(layer: Any) -> bool:
    activation = vars(layer).get(
        "activation", vars(layer).get("_modules", {}).get("activation")
    )
    if isinstance(activation, keras.Layer):
        return not stock_class(activation)
    known = getattr(keras.activations, getattr(activation, "__name__", ""), None)
    return callable(activation) and activation is not known


def is_split_activation(layer: Any) -> bool:
    """Whether its activation is the user's own and comes last, so that it can be a step."""
    is_recurrent = isinstance(layer, keras.layers.RNN) or hasattr(layer, "state_size")
    return bool(stock_class(layer)) and has_own_activation(layer) and not is_recurrent


def reads_mode(layer: Any, kind: Any = None) -> bool:
    """`Dense` takes `training`, for one, and has no use for it."""
    return _reads_mode(kind or layer.__class__) or bool(sublayers(layer))


@cache
def _reads_mode(kind: Any) -> bool:
    instructions = dis.get_instructions(inspect.unwrap(kind.call))
    return any(
        "training" in str(x.argval) for x in instructions if x.opname.startswith("LOAD")
    )


def differs_in_training(layer: Any) -> bool:
    """Whether it is one of Keras' layers that draw numbers or keep statistics in training."""
    if isinstance(layer, keras.layers.BatchNormalization):
        return bool(layer.trainable)
    rates = ("rate", "stddev", "dropout", "recurrent_dropout")
    return bool(stock_class(layer)) and any(getattr(layer, x, 0) for x in rates)


def trains_by_default(layer: Any) -> bool:
    """Whether the user's `call` has `training=True` in its signature, and a use for it."""
    if stock_class(layer) or not code_of(layer):
        return False
    parameter = inspect.signature(type(layer).call).parameters.get("training")
    return bool(parameter and parameter.default is True) and _reads_mode(
        layer.__class__
    )


def sublayers(layer: Any) -> list[Any]:
    inner = layer._flatten_layers(include_self=False, recursive=False)
    return [each for each in inner if not isinstance(each, keras.layers.InputLayer)]


def own_weights(layer: Any) -> list[Any]:
    return [*layer._trainable_variables, *layer._non_trainable_variables]


def needs_tracing(layer: Any, kept: Container[str] = ()) -> bool:
    """Whether the layer, or one inside it, runs code that no config holds.

    `kept` has the names of the classes and layers that a spec is to name as they are.
    """
    kind = type(layer)
    if layer.name in kept or kind.__name__ in kept:
        return False
    is_known = is_support(layer) or kind.__module__.startswith("keras.src.applications")
    if not (is_known or is_container(layer) or stock_class(layer)):
        return True
    return has_own_activation(layer) or any(
        needs_tracing(x, kept) for x in sublayers(layer)
    )


def code_of(layer: Any) -> CodeType | None:
    """Return the user's function that a layer runs."""
    is_lambda = isinstance(layer, keras.layers.Lambda)
    function = inspect.unwrap(layer.function if is_lambda else type(layer).call)
    return None if _is_keras(function) else getattr(function, "__code__", None)


def wrapped_code(layer: Any) -> list[tuple[Any, str]]:
    """Return where one of Keras' wrappers holds a layer that is not: the holder and attribute."""
    if isinstance(layer, keras.layers.Bidirectional):
        return wrapped_code(layer.forward_layer) + wrapped_code(layer.backward_layer)
    name = {keras.layers.RNN: "cell", keras.layers.TimeDistributed: "layer"}.get(
        stock_class(layer)
    )
    return [(layer, name)] if name and not stock_class(getattr(layer, name)) else []


def first_step(holder: Any, name: str, sequence: Any) -> tuple[Any, ...]:
    """Return what a wrapped layer gets for the first step of a sequence."""
    step = keras.ops.convert_to_tensor(sequence)[:, 0]
    if name == "layer":
        return (step,)
    states = holder.get_initial_state(int(step.shape[0]))
    return step, [state + 0.1 * (n + 1) for n, state in enumerate(states)]


def by_name(
    layer: Any, args: Any, kwargs: dict[str, Any], kind: Any = None
) -> dict[str, Any]:
    """Return the arguments of a layer's call, in the order of its parameters."""
    signature = inspect.signature((kind or type(layer)).call)
    named = {
        k: v for k, v in kwargs.items() if k != "training" or k in signature.parameters
    }
    arguments = dict(signature.bind(None, *args, **named).arguments)
    del arguments[next(iter(arguments))]
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            arguments |= arguments.pop(name, {})
    return arguments
