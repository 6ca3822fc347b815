"""Names the layers and weights of a live model after the attributes that hold them."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

import keras
from keras.src.backend import Variable

from codegen.importer.labels import authors_name
from codegen.importer.tracing.layer_kinds import (
    is_container,
    is_support,
    own_weights,
    stock_class,
    sublayers,
)
from codegen.importer.tracing.proxies import leaves
from codegen.importer.tracing.trace import Name

# The attributes in which Keras and the backends list what a layer holds.
_BOOKKEEPING = re.compile(
    r"_(layers|modules|functional|operations.*|self_.*|(non_)?trainable_variables|torch_params)"
)


def in_pieces(text: str) -> Name:
    """Return ("block_", 2) for "block_2"."""
    pieces = re.split(r"(?<!\d)(0|[1-9]\d*)(?!\d)", text)
    return tuple(int(p) if i % 2 else p for i, p in enumerate(pieces) if p)


def _held(layer: Any) -> Iterator[tuple[str | None, Any]]:
    """Yield a layer's sublayers and weights, each after its name if it has one."""
    if type(layer).__name__ == "Pinned" and is_support(layer):
        yield "", layer.layer
    if is_container(layer):
        is_sequence = isinstance(layer, keras.Sequential)
        for index, inner in enumerate(layer.layers):
            name = authors_name(inner.name, type(inner).__name__)
            yield name or (str(index) if is_sequence else None), inner
        return
    # Generated code has the names of its spec.
    yield from ((x.name, x) for x in sublayers(layer) if hasattr(x, "_is_from_spec"))
    attributes = vars(layer) | vars(layer).get("_modules", {})  # PyTorch's own place.
    for key, value in attributes.items():
        for path, item in leaves(value, key):
            if isinstance(item, keras.Layer | Variable) and not _BOOKKEEPING.fullmatch(
                key
            ):
                yield re.sub(r"\W+", "_", path).strip("_"), item
    for inner in sublayers(layer):
        yield authors_name(inner.name, type(inner).__name__), inner
    for weight in own_weights(layer):
        yield re.sub(r"^variable_\d+$", "variable", weight.name), weight


def paths_from(owner: Any) -> dict[int, tuple[str, ...] | None]:
    """Return the shortest path to all that a layer holds, by id; None if a part is unnamed."""
    paths: dict[int, tuple[str, ...] | None] = {id(owner): ()}
    pending = deque([owner])
    while pending:
        layer = pending.popleft()
        start = paths[id(layer)]
        for name, item in _held(layer):
            if id(item) not in paths:
                paths[id(item)] = (
                    None
                    if name is None or start is None
                    else (*start, *filter(None, [name]))
                )
                pending += [item] * isinstance(item, keras.Layer)
    return paths


def layer_paths(model: Any) -> dict[str, Any]:
    """Return the layers under the names that their steps have, joined from the model down."""
    paths = paths_from(model)
    layers = model._flatten_layers(include_self=False)
    return {"_".join(path): x for x in layers if (path := paths.get(id(x)))}


def weight_paths(model: Any) -> dict[str, Any]:
    """Return the weights under such names. Those in Keras' own layers are numbered."""
    paths = paths_from(model)
    found = {id(w): "_".join(paths.get(id(w)) or ()) for w in model.weights}
    outermost_last = sorted(layer_paths(model).items(), key=lambda pair: -len(pair[0]))
    for path, layer in outermost_last:
        if stock_class(layer):
            found |= {id(w): f"{path}_{n}" for n, w in enumerate(layer.weights)}
    return {found[id(w)]: w for w in model.weights if found[id(w)]}
