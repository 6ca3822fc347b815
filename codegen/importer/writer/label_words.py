"""Chooses the word for a result's label: what it is used as, or else what made it."""

from codegen.importer.graph import Branch, GraphNode, Layer
from codegen.spec.default_names import snake_case

_ROLES = {"Add": "shortcut", "Concatenate": "branch", "Multiply": "gate"}
# By a part of the layer's class; the first that fits counts.
_RESULTS = {
    "Attention": "attended",
    "Embedding": "embedded",
    "Lookup": "ids",
    "Vectorization": "ids",
    "Pooling": "pooled",
    "Normalization": "normalized",
    "Concatenate": "joined",
    "Add": "total",
    "Multiply": "product",
    "Flatten": "flat",
    "Conv": "maps",
    "Dense": "hidden",
    **dict.fromkeys(("LSTM", "GRU", "RNN", "Bidirectional"), "encoded"),
}
# A longer name makes a worse label than the result's role does.
_LONGEST_NAME = 12


def role_for(reader: GraphNode, *, goes_on: bool) -> str | None:
    """`goes_on` says that the step after the result's maker reads it too."""
    role = _ROLES.get(reader.action.type) if isinstance(reader.action, Layer) else None
    if goes_on and role in ("branch", "gate"):
        return "skip" if role == "branch" else "ungated"
    return role


def word_for(maker: GraphNode, role: str | None = None) -> str:
    layer = maker.action
    if isinstance(layer, Branch):
        return "x"
    if not isinstance(layer, Layer):
        return role or ("mask" if maker.outputs[0].dtype == "bool" else "value")
    name = layer.name if isinstance(layer.name, str) else ""
    if name[:1].isalpha() and (len(name) <= _LONGEST_NAME or not role):
        return name
    if len(maker.outputs) > 1:
        return snake_case(layer.type)
    words = (word for part, word in _RESULTS.items() if part in layer.type)
    return role or ("x" if layer.graph else next(words, "x"))
