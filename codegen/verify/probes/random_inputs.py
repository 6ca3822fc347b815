"""Makes inputs that are valid for a model."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, islice, product
from math import prod
from typing import Any, NamedTuple

import keras
import numpy as np

from codegen.findings import Finding, FindingsError, did_you_mean
from codegen.verify.checks.arrays import Array, is_float
from codegen.verify.subject import all_layers

_WORDS = ("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta")
# Short first; then with the divisors and minimum sizes that pools and frames need.
_LENGTHS = (
    6,
    17,
    9,
    16,
    32,
    4,
    3,
    2,
    1,
    60,
    64,
    96,
    128,
    210,
    224,
    256,
    512,
    1024,
    16000,
)
_MOST_VALUES = 2**20
_MOST_RELATED_AXES = 4
_LOOKUPS = (
    keras.layers.StringLookup,
    keras.layers.IntegerLookup,
    keras.layers.TextVectorization,
)
_READERS = (
    *_LOOKUPS,
    keras.layers.Embedding,
    keras.layers.CategoryEncoding,
    keras.layers.Masking,
)
_ENCODERS = (
    keras.layers.Discretization,
    keras.layers.Hashing,
    keras.layers.HashedCrossing,
)


class ValueRange(NamedTuple):
    """The range of values for inputs whose layers do not fix one."""

    low: float = -2.0
    high: float = 2.0
    # Integers are below this.
    ids: int | None = None
    # Whether integers that no layer limits are 0, as a position in a cache may need.
    from_start: bool = False


@dataclass
class ModelInput:
    """One input of a model, and what the layers that read it accept."""

    label: str
    shape: tuple[int | None, ...]
    dtype: str
    ids: int | None = None
    vocabulary: list[Any] = field(default_factory=list)
    sentences: bool = False
    padding: float | None = None

    def learn(self, layer: Any) -> None:
        if isinstance(layer, keras.layers.Masking):
            self.padding = layer.mask_value
        elif isinstance(layer, _LOOKUPS):
            self.sentences |= isinstance(layer, keras.layers.TextVectorization)
            if getattr(layer, "invert", False):
                self._limit(layer.vocabulary_size())
                return
            known = list(layer.get_vocabulary(include_special_tokens=False)[:64])
            if known and vars(layer).get("num_oov_indices", 1):
                known.append("unheard" if isinstance(known[0], str) else max(known) + 1)
            shared = [word for word in self.vocabulary if word in known]
            self.vocabulary = shared or known
        elif isinstance(layer, keras.layers.Embedding):
            self._limit(layer.input_dim)
            self.padding = 0 if layer.mask_zero else self.padding
        else:
            self._limit(layer.num_tokens)

    def _limit(self, ids: int) -> None:
        self.ids = min(ids, self.ids or ids)

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], spread: ValueRange
    ) -> Array:
        values: Array
        if self.dtype == "string":
            words = [str(word) for word in self.vocabulary] or _WORDS
            picks = rng.choice(words, (prod(shape), 4 if self.sentences else 1))
            return np.array([" ".join(row) for row in picks], object).reshape(shape)
        if self.dtype == "bool":
            values = rng.random(shape) < 0.7
            if len(shape) > 1:  # Masks are True first, and never all False.
                values = np.sort(values, axis=1)[:, ::-1]
                values[:, 0] |= shape[1] > 1
        elif self.vocabulary:
            values = rng.choice(self.vocabulary, shape)
        elif self.ids or "int" in self.dtype:
            most = np.iinfo(self.dtype).max + 1 if "int" in self.dtype else 2**11
            usual = 1 if spread.from_start else 256 if self.dtype == "uint8" else 8
            ids = min(self.ids or usual, spread.ids or most, most)
            values = rng.integers(int(self.padding == 0 and ids > 1), ids, shape)
        else:
            # Each example gets its own offset, so that pooling does not make them alike.
            whole = rng.random((*shape[:1], *[1] * (len(shape) - 1)))
            share = 0.7 * rng.random(shape) + 0.3 * whole
            values = spread.low + (spread.high - spread.low) * share
        # A spec can make its own mask from ids, where 0 is padding by custom.
        padding = 0 if self.padding is None and self.ids else self.padding
        if padding is not None and len(shape) > 1 and shape[1] > 2:
            values[0, -(shape[1] // 3) :] = padding
        return values.astype(self.dtype)


class Inputs:
    """A model's inputs: drawn at random, or taken from `data`, by label."""

    def __init__(
        self,
        model: Any,
        data: Mapping[str, Array] | None = None,
        structure: Any = None,
    ) -> None:
        self.declared = symbolic_inputs(model) if structure is None else structure
        if self.declared is None:
            raise ValueError(f"{model.name} was not built on a `keras.Input`")
        self.slots = [
            ModelInput(_label(path, tensor), tuple(tensor.shape), tensor.dtype)
            for path, tensor in keras.tree.flatten_with_path(self.declared)
        ]
        for index, layer in _readers(model, len(self.slots)) if model else ():
            self.slots[index].learn(layer)
        self.rows = None if data is None else self._match(data)
        # Set for the models that take one batch size only.
        self.batch_size = next(filter(None, (slot.shape[0] for slot in self.slots)), 0)

    def pack(self, values: list[Any]) -> Any:
        """Arrange a value for each slot as the model takes them."""
        return keras.tree.pack_sequence_as(self.declared, values)

    def shapes(self) -> Iterator[list[tuple[int, ...]]]:
        """Yield shapes to try for one example, with the likeliest first."""
        if self.rows is not None:
            yield [rows.shape[1:] for rows in self.rows]
            return
        axes = [size for slot in self.slots for size in slot.shape[1:]]
        unknown = axes.count(None)
        lengths = dict.fromkeys([*_LENGTHS[:2], *filter(None, axes), *_LENGTHS[2:]])
        # Unequal lengths reveal swapped axes, where the model allows them.
        steps = [(5, 2), (17, 1)] * (unknown > 1) + [(length, 0) for length in lengths]
        tries: list[Iterable[int]] = [count(start, step) for start, step in steps]
        if 1 < unknown <= _MOST_RELATED_AXES:
            # One length may have to be another's, less, or the sum of two, as for a cache.
            tries += product((2, 3, 5), repeat=unknown)
        for one in tries if unknown else [()]:
            first = [*islice(one, unknown)]
            sizes = iter(first)
            shapes = [
                tuple(next(sizes) if size is None else size for size in slot.shape[1:])
                for slot in self.slots
            ]
            if min(first, default=0) < 10 or max(map(prod, shapes)) <= _MOST_VALUES:
                yield shapes

    def draw(
        self,
        shapes: list[tuple[int, ...]],
        batch_size: int,
        seed: int,
        spread: ValueRange = ValueRange(),  # noqa: B008
    ) -> Any:
        """Return a batch of examples of these shapes, as arrays."""
        size = self.batch_size or batch_size
        if self.rows is not None:
            # Each seed starts one row later, so that short files give new batches too.
            picks = np.arange(seed, seed + size)
            return self.pack([rows[picks % len(rows)] for rows in self.rows])
        rng = np.random.default_rng(seed)
        pairs = zip(self.slots, shapes, strict=True)
        return self.pack([slot.draw(rng, (size, *one), spread) for slot, one in pairs])

    def loosened(self, batch: Any) -> Any:
        """Return a batch like raw data: other dtypes, and no last axis of 1."""
        arrays = []
        for slot, array in zip(self.slots, keras.tree.flatten(batch), strict=True):
            if len(slot.shape) > 1 and slot.shape[-1] == 1:
                array = array[..., 0]
            if is_float(slot.dtype):
                array = np.ceil(np.abs(array) * (1 if slot.ids else 50)).astype("uint8")
            elif "int" in slot.dtype:
                array = array.astype("float32") + 0.25
            arrays.append(array)
        return self.pack(arrays)

    def _match(self, data: Mapping[str, Array]) -> list[Array]:
        if len(data) == len(self.slots) == 1:
            data = {self.slots[0].label: next(iter(data.values()))}
        rows = [_fit_rows(slot, data) for slot in self.slots]
        if len(counts := {len(array) for array in rows}) > 1:
            message = (
                f"the data's arrays have unequal numbers of rows: {sorted(counts)}"
            )
            raise FindingsError(Finding(message))
        return rows


def _fit_rows(slot: ModelInput, data: Mapping[str, Array]) -> Array:
    if slot.label not in data:
        message = f"the data has no array `{slot.label}`, only: {', '.join(data)}"
        help = did_you_mean(slot.label, data) and "name each array after its input"
        raise FindingsError(Finding(message, help=help))
    array = given = np.asarray(data[slot.label])
    if array.ndim == len(slot.shape) - 1 and slot.shape[-1] == 1:
        array = array[..., None]
    sizes = zip(slot.shape[1:], array.shape[1:], strict=False)
    if (
        array.ndim != len(slot.shape)
        or not array.size
        or any(wanted not in (None, size) for wanted, size in sizes)
        or (array.dtype.kind in "OSU") != (slot.dtype == "string")
    ):
        message = (
            f"input `{slot.label}` takes {slot.dtype} of shape {slot.shape}, "
            f"but the data has {given.dtype} of shape {given.shape}"
        )
        raise FindingsError(Finding(message))
    return array.astype(object if slot.dtype == "string" else slot.dtype)


def _label(path: tuple[Any, ...], tensor: Any) -> str:
    return path[-1] if path and isinstance(path[-1], str) else str(tensor.name)


def symbolic_inputs(model: Any) -> Any:
    """Return the `keras.Input`s that a model was built on, arranged as it takes them."""
    graph = getattr(model, "_functional", None) or model
    if isinstance(graph, keras.Function) or hasattr(graph, "inputs"):
        inputs = graph.input
        return inputs[0] if isinstance(inputs, list) and len(inputs) == 1 else inputs
    return model._inbound_nodes[0].arguments.args[0] if model._inbound_nodes else None


def _readers(model: Any, inputs: int) -> Iterator[tuple[int, Any]]:
    """Yield each input's index with the layers that read its values directly."""
    graph = getattr(model, "_functional", None) or model
    if not isinstance(graph, keras.Function):
        found = _first_readers(model)
        yield from ((index, layer) for index in range(inputs) for layer in found)
        return
    sources = {id(tensor): {index} for index, tensor in enumerate(graph.inputs)}
    for _, nodes in sorted(graph._nodes_by_depth.items(), reverse=True):
        for node in nodes:
            layer = node.operation
            reaching = {i for x in node.input_tensors for i in sources.get(id(x), ())}
            found = _first_readers(layer) if isinstance(layer, keras.Layer) else []
            yield from ((index, reader) for index in reaching for reader in found)
            if not (found or getattr(layer, "weights", None)) and not isinstance(
                layer, _ENCODERS
            ):
                for tensor in node.outputs:
                    sources.setdefault(id(tensor), reaching)


def _first_readers(layer: Any) -> list[Any]:
    """Return the readers inside a layer; an embedding after a lookup is not one."""
    found = [part for part in all_layers(layer) if isinstance(part, _READERS)]
    return [part for part in found if isinstance(part, _LOOKUPS)] or found


def require_tensors(model: Any) -> None:
    """Raise if the model takes strings, on a backend that has none."""
    backend = keras.backend.backend()
    inputs = keras.tree.flatten(symbolic_inputs(model))
    takes_strings = any(getattr(x, "dtype", None) == "string" for x in inputs)
    if takes_strings and backend != "tensorflow":
        raise NotImplementedError(f"{backend} has no string tensors")


def adapt_unadapted(model: Any) -> None:
    """Give a made-up vocabulary or bins to the layers that cannot run without."""
    for layer in all_layers(model):
        if isinstance(layer, keras.layers.Discretization):
            if layer.bin_boundaries is None:
                layer.adapt(np.linspace(-2, 2, 1000, dtype="float32"))
        elif isinstance(layer, _LOOKUPS) and not len(
            layer.get_vocabulary(include_special_tokens=False)
        ):
            numbers = isinstance(layer, keras.layers.IntegerLookup)
            layer.adapt(np.arange(1, 9) if numbers else np.array(_WORDS))
