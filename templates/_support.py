"""The base classes of a generated model, and every use of Keras' private names.

They close the gaps through which Keras lets styles differ, or loads weights into the
wrong layers, without an error. The model itself is in the other files.
"""

import functools
import inspect
import json
import re
import sys
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from copy import copy as shallow_copy
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

import keras

if (_RELEASE := tuple(map(int, keras.__version__.split(".")[:2]))) < (3, 10):
    raise ImportError(
        f"{__package__} needs Keras 3.10 or later, but {keras.__version__} is "
        "installed. Run `pip install --upgrade keras`."
    )

import h5py
from keras import KerasTensor, tree
from keras.src.backend import device_scope
from keras.src.backend.common import global_state
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask
from keras.src.models.functional import Functional
from keras.src.saving import saving_lib
from keras.src.saving.object_registration import GLOBAL_CUSTOM_NAMES
from keras.src.utils.naming import to_snake_case

Shape = tuple[Any, ...]  # Each axis is a length, or None for any length.
Tensor = Any  # Symbolic while building, the backend's own type afterwards.


# ---- Making layers


@contextmanager
def default_policy(policy: keras.DTypePolicy | str) -> Iterator[None]:
    """Give this dtype policy to the layers that are made here without one."""
    global_policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(global_policy)


@contextmanager
def defaults_from(owner: keras.Layer) -> Iterator[None]:
    """Give the layers that `owner` gains here its dtype policy and `trainable`."""
    known = len(owner._layers)
    with default_policy(owner.dtype_policy):
        yield
    for layer in owner._layers[known:]:
        layer._is_from_spec = True
        if not owner.trainable:
            layer.trainable = False


@contextmanager
def eagerly() -> Iterator[None]:
    """Compute tensors at once, even if `build` runs inside a graph or a trace."""
    scope: Any = nullcontext()
    if keras.backend.backend() == "tensorflow":
        scope = sys.modules["tensorflow"].init_scope()
    elif keras.backend.backend() == "jax":
        scope = sys.modules["jax"].core.eval_context()
    elif keras.backend.backend() == "torch":
        core = sys.modules[device_scope.__module__]  # Releases keep it in other places.
        if str(core.get_device()) == "meta":  # Where Keras works out shapes.
            scope = keras.device(core.DEFAULT_DEVICE)
    with scope:
        yield


def as_int(value: Any, name: str) -> Any:
    """Return a whole number, such as 8.0, as an int."""
    with suppress(TypeError, ValueError, OverflowError):
        if isinstance(value, str) or int(value) == value:
            return int(value)
    raise ValueError(f"`{name}` must be a whole number, got {value!r}")


def as_ints(values: Any, name: str, length: int) -> Any:
    """Return `length` whole numbers as a tuple of ints."""
    if isinstance(values, Iterable) and not isinstance(values, str | dict):
        numbers = tuple(as_int(value, name) for value in values)
        if len(numbers) == length:
            return numbers
    raise ValueError(f"`{name}` must be {length} whole numbers, got {values!r}")


def finish_freezing(model: keras.Layer) -> None:
    """Freeze the sublayers that frozen layers made while they were being built."""
    for layer in model._flatten_layers():
        if not layer.trainable:
            # On TensorFlow, assigning False to the layer again would do nothing.
            for sublayer in _sublayers(layer):
                sublayer.trainable = False


def infer(function: Callable[..., Any], *args: Any) -> Any:
    """Return the symbolic result of a function that only real tensors can go through."""
    operation = keras.Operation(name="infer")
    operation.call = function
    return _output_spec(operation.compute_output_spec, *args)


def _dense(x: Any) -> Any:
    """Before Keras 3.16, a tensor times a number is declared sparse."""
    is_sparse = isinstance(x, KerasTensor) and x.sparse
    return KerasTensor(x.shape, x.dtype) if is_sparse else x


def _output_spec(find: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call `find`, also where JAX cannot tell that an axis of any length divides."""

    def at(length: int) -> Any:
        def filled(x: Any) -> Any:
            if not isinstance(x, KerasTensor):
                return x
            return KerasTensor([length if n is None else n for n in x.shape], x.dtype)

        return find(*tree.map_structure(filled, args), **kwargs)

    def merged(one: KerasTensor, other: KerasTensor) -> KerasTensor:
        pairs = zip(one.shape, other.shape, strict=True)
        return KerasTensor([n if n == m else None for n, m in pairs], one.dtype)

    try:
        return find(*args, **kwargs)
    except Exception:
        if keras.backend.backend() == "jax":
            length = 2**8 * 3**2 * 5**2 * 7**2 * 11 * 13  # JAX allocates nothing here.
            with suppress(Exception):
                return tree.map_structure(merged, at(length), at(2 * length))
        raise


def rename_ops(outputs: Any) -> Any:
    """Keep the names that Keras gives ops, such as `add`, from those of the layers."""
    pending, seen = tree.flatten(outputs), set()
    while pending:
        history = getattr(pending.pop(), "_keras_history", None)
        if history and (source := history[:2]) not in seen:
            seen.add(source)
            operation, index = source
            if not isinstance(operation, keras.Layer):
                operation.name = operation.name.removesuffix(".op") + ".op"
            pending += operation._inbound_nodes[index].input_tensors
    return outputs


def as_model(block: Callable[..., Any], *like: Any, name: str) -> keras.Model:
    """Make a block one object, which can be shared or frozen as a whole."""
    given = {
        position: keras.Input(
            batch_shape=x.shape, dtype=x.dtype, name=f"{name}.{position}"
        )
        for position, x in enumerate(like)
        if x is not None  # An optional input that is left out.
    }
    outputs = rename_ops(block(*map(given.get, range(len(like)))))
    inputs = list(given.values())
    return GeneratedFunctional(inputs if inputs[1:] else inputs[0], outputs, name=name)


def _require_model(model: Any) -> None:
    if not isinstance(model, keras.Model):
        raise TypeError(
            f"Expected a model, as `build_model` returns it, got {model!r}."
        )


def params_of(model: keras.Model) -> dict[str, Any]:
    """Return the parameters that the model was built with."""
    _require_model(model)
    if getattr(model, "params", None) is None:
        raise ValueError(
            f"The model {model.name!r} does not know its parameters: `build_model` "
            "did not make it, or the spec no longer takes them. Pass them as `params`."
        )
    return dict(model.params.model_dump())


# ---- Names that every style shares


def named_layers(
    model: keras.Layer, prefix: str = ""
) -> Iterator[tuple[str, keras.Layer]]:
    """Yield the layers, those in blocks too, under names that every style shares."""
    for layer in _sublayers(model):
        name = _attribute_for(model, layer) or layer.name
        if _is_a(layer, "Pinned"):
            layer = layer.layer
        if _is_a(layer, "InlineLayer") and not _own_weights(layer):
            yield from named_layers(layer, f"{prefix}{name}_")
        elif _is_nested_block(name, _sublayers(layer)):
            yield from named_layers(layer)
        elif not isinstance(layer, keras.layers.InputLayer):
            yield prefix + name, layer


def named_weights(model: keras.Layer) -> dict[str, keras.Variable]:
    """Return the weights under keys that every style shares."""
    weights = [(_unnumbered(weight.name), weight) for weight in _own_weights(model)]
    for name, layer in named_layers(model):
        weights += [(f"{name}/{_unnumbered(w.name)}", w) for w in layer.weights]
    return _numbered(weights, "_skipped_keys")


def _sublayers(layer: keras.Layer) -> list[keras.Layer]:
    return list(layer._flatten_layers(include_self=False, recursive=False))


def _own_weights(layer: keras.Layer) -> list[keras.Variable]:
    return [*layer._trainable_variables, *layer._non_trainable_variables]


def _is_a(layer: keras.Layer, base: str) -> bool:
    """Like `isinstance`, for a class of which each generated package has its own."""
    return any(kind.__name__ == base for kind in type(layer).__mro__)


def _is_nested_block(name: str, sublayers: Iterable[Any]) -> bool:
    """Whether `as_model` made it, so that its layers already carry its name."""
    return any(layer.name == f"{name}.0" for layer in sublayers)


def _unnumbered(name: str) -> str:
    """Drop the number that Keras adds to a default name, which differs by process."""
    return re.sub(r"_\d+$", "", name)


def _numbered(items: Iterable[tuple[str, Any]], skips: str = "") -> dict[str, Any]:
    """Return a dict in which a key that repeats is numbered: `kernel`, `kernel_1`.

    An item's attribute `skips` counts those before it that were cut from its model.
    """
    result, counts = {}, Counter[str]()
    for key, value in items:
        counts[key] += getattr(value, skips, 0)
        result[f"{key}_{counts[key]}" if counts[key] else key] = value
        counts[key] += 1
    return result


def _has_chosen_name(layer: keras.Layer) -> bool:
    return _unnumbered(layer.name) != _unnumbered(to_snake_case(type(layer).__name__))


def _attribute_for(model: keras.Layer, layer: keras.Layer) -> str | None:
    """Return the attribute that names a layer of a user's subclass, if its name cannot."""
    is_ours = _is_a(model, "GeneratedModel") or _is_a(model, "GeneratedLayer")
    if hasattr(layer, "_is_from_spec") or not is_ours:
        return None
    is_named = (
        _has_chosen_name(layer)
        and not isinstance(layer, keras.Model)
        and sum(other.name == layer.name for other in _sublayers(model)) == 1
    )
    return None if is_named else _attribute_of(model, layer)


def _attributes(layer: keras.Layer) -> dict[str, Any]:
    return {**vars(layer), **vars(layer).get("_modules", {})}  # PyTorch's own place.


def _attribute_of(owner: keras.Layer, layer: keras.Layer) -> str | None:
    paths = (path for path, held in _nested(_attributes(owner)) if held is layer)
    public = (path for path in paths if not path[0].startswith(_BOOKKEEPING))
    return next(map("_".join, public), None)


# The attributes in which Keras and the backends list every sublayer.
_BOOKKEEPING = ("_layers", "_modules", "_self_")


def _nested(value: Any, *path: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _nested(item, *path, str(key))
    else:
        yield path, value


class _Key(NamedTuple):
    # What weights are matched by. Inside a custom layer it names the step too, where
    # `name` only counts the kernels.
    address: str
    # As `named_weights` has it.
    name: str
    # Inside a backbone or one of Keras' layers, the address only counts. This has the
    # names of the inner layers instead, if they have any.
    path: str = ""

    @property
    def shown(self) -> str:
        """What a message calls it. Only the address of a known weight has a colon."""
        is_known = ":" in self.address
        return (self.path or self.address).replace(":", "") if is_known else self.name


class _Scope(NamedTuple):
    """A layer, and how the addresses and the paths of its own weights start."""

    layer: keras.Layer
    address: str
    path: str | None

    def walk(self) -> Iterator["_Scope"]:
        yield self
        for sublayer in _sublayers(self.layer):
            yield from self._of(sublayer).walk()

    def _of(self, sublayer: keras.Layer) -> "_Scope":
        layer, address, path = self
        is_graph = isinstance(layer, keras.Function | keras.Sequential)
        step = None
        if _is_a(layer, "_LoadsByName"):
            step = _attribute_for(layer, sublayer) or sublayer.name
        elif not is_graph and not hasattr(keras.layers, type(layer).__name__):
            step = _attribute_of(layer, sublayer)
        is_wrapper = isinstance(
            layer, keras.layers.Wrapper | keras.layers.Bidirectional
        )
        if step:
            return _Scope(sublayer, f"{address}{step}/", path and f"{path}{step}/")
        if _has_chosen_name(sublayer) and not is_wrapper:
            return _Scope(sublayer, address, path and f"{path}{sublayer.name}/")
        # Only an address counts the layers that `taps` has cut from a backbone.
        return _Scope(sublayer, address, None if is_graph and path == address else path)


class _Index:
    """A model's layers and weights, under names that outlast an edit of the spec."""

    def __init__(self, model: keras.Layer) -> None:
        scopes = {id(model): _Scope(model, "", "")}
        for name, layer in named_layers(model):
            for scope in _Scope(layer, f"{name}/", f"{name}/").walk():
                scopes.setdefault(id(scope.layer), scope)
        _, *inner = scopes.values()
        self.layers: dict[str, keras.Layer] = {"": model} | _numbered(
            (address + type(layer).__name__, layer) for layer, address, _ in inner
        )
        by_address, by_path = [], []
        for layer, address, path in scopes.values():
            for weight in _own_weights(layer):
                name = self._weight_name(layer, weight)
                by_address.append((f"{address}{name}:", weight))
                if path not in (None, address):  # Two colons, so that it is no address.
                    by_path.append((f"{path}{name}::", weight))
        paths = {id(weight): path for path, weight in _numbered(by_path).items()}
        names = {id(weight): name for name, weight in named_weights(model).items()}
        self.keys = {
            id(weight): _Key(address, names[id(weight)], paths.get(id(weight), ""))
            for address, weight in _numbered(by_address, "_skipped_addresses").items()
        }

    def _weight_name(self, layer: keras.Layer, weight: keras.Variable) -> str:
        stem = _unnumbered(weight.name)
        is_chosen = _is_a(layer, "_LoadsByName") and stem != "variable"
        return str(weight.name) if is_chosen else stem

    def entries(self, layer: keras.Layer) -> dict[str, tuple[_Key, Any]]:
        """Return the key and the value of each weight that a layer writes to a file."""
        weights, values = _own_weights(layer), dict[str, Any]()
        if weights:
            layer.save_own_variables(values)
        others = [w for w in weights if id(w) not in map(id, values.values())]
        entries = {}
        for entry, value in values.items():
            # LoRA writes a merged kernel in place of the weight itself.
            shape = tuple(getattr(value, "shape", ()))
            alike = [i for i, w in enumerate(others) if tuple(w.shape) == shape]
            if id(value) in self.keys:
                entries[entry] = self.keys[id(value)], value
            elif alike:
                entries[entry] = self.keys[id(others.pop(alike[0]))], value
        return entries

    def addresses(self, weights: Iterable[keras.Variable]) -> list[str]:
        return [
            self.keys[id(weight)].address if id(weight) in self.keys else weight.path
            for weight in weights
        ]


# ---- Matching weights


class CopyReport(NamedTuple):
    """The keys of what was copied, left as it was, and of no use to the target."""

    copied: list[str]
    fresh: list[str]
    unused: list[str]


class _Match(NamedTuple):
    # The source's values that fit, by address.
    values: dict[str, Any]
    report: CopyReport
    problems: list[str]


def _flat(name: str) -> str:
    return name.replace("/", "_", name.count("/") - 1)


def _regrouped(given: dict[str, Any], wanted: Collection[str]) -> dict[str, Any]:
    """Rename `k_dense/...` to `k/dense/...`, or back, where only that is wanted.

    A block's layers move like this when an edit makes it a custom layer.
    """

    def by_flat_name(names: Iterable[str]) -> dict[str, str]:
        flat = {name: _flat(name) for name in names}
        counts = Counter(flat.values())
        return {flat[name]: name for name in flat if counts[flat[name]] == 1}

    old, new = by_flat_name(given), by_flat_name(wanted)
    renames = {old[flat]: new[flat] for flat in old.keys() & new.keys()}
    return {renames.get(name, name): value for name, value in given.items()}


def _holder(key: _Key) -> str:
    return _flat(key.address).rpartition("/")[0]


def _edited_holders(source: Iterable[_Key], target: Iterable[_Key]) -> set[str]:
    """Return the layers whose named inner layers no longer have the same positions.

    Elsewhere positions decide, since such names may differ by style or by process.
    """

    def by_holder(keys: Iterable[_Key]) -> dict[str, dict[str, str]]:
        paths: dict[str, dict[str, str]] = {}
        for key in keys:
            paths.setdefault(_holder(key), {})[_flat(key.address)] = _flat(key.path)
        return {name: paths[name] for name in paths if any(paths[name].values())}

    old, new = by_holder(source), by_holder(target)
    return {
        name
        for name in old.keys() & new.keys()
        if old[name].keys() != new[name].keys() or _has_moved(old[name], new[name])
    }


def _has_moved(old: dict[str, str], new: dict[str, str]) -> bool:
    """Whether a path stands at another address in `new` than in `old`."""
    addresses = {path: address for address, path in new.items() if path}
    return any(addresses.get(path, address) != address for address, path in old.items())


def _match(
    source: Iterable[tuple[_Key, Any]], target: Iterable[tuple[_Key, Any]]
) -> _Match:
    source, target = list(source), list(target)
    edited = _edited_holders((key for key, _ in source), (key for key, _ in target))

    def by_place(items: Iterable[tuple[_Key, Any]]) -> dict[str, tuple[_Key, Any]]:
        return {
            key.path if key.path and _holder(key) in edited else key.address: (key, x)
            for key, x in items
        }

    wanted = by_place(target)
    given = _regrouped(by_place(source), wanted)
    values, missing, unequal = {}, [], []
    copied: list[str] = []
    fresh: list[str] = []
    extra = [key for place, (key, _) in given.items() if place not in wanted]
    for place, (key, own) in wanted.items():
        if place not in given:
            missing.append(key)
        elif _form(value := given[place][1]) != _form(own):
            unequal.append(f"{key.shown} is {_form(value)}, not {_form(own)}")
        else:
            values[key.address] = given.pop(place)[1]
        (copied if key.address in values else fresh).append(key.name)
    lists = {
        "Not in the source": [key.shown for key in missing],
        "Not in the model": [key.shown for key in extra],
        "Of another shape in the source": unequal,
    }
    problems = [f"{what}: {_listed(keys)}." for what, keys in lists.items() if keys]
    report = CopyReport(copied, fresh, [key.name for key, _ in given.values()])
    return _Match(values, report, problems)


def _form(value: Any) -> str:
    """A quantized kernel has the shape of a float one, and another meaning."""
    return f"{tuple(value.shape)}" + " of integers" * ("int" in str(value.dtype))


def _listed(items: Sequence[str], most: int = 30) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def _mismatch(model: keras.Layer, *lines: str) -> ValueError:
    first = f"The weights do not fit {model.name!r}, so none were loaded."
    return ValueError("\n  ".join([first, *lines]))


_SKIP_MISMATCH = "To load what fits, pass `skip_mismatch=True`."
_BRING_IN = (
    "If a hand-written model saved this file, save that model whole, and run "
    "`keras-codegen verify SPEC --against MODEL.keras --save-weights NEW.weights.h5`."
)


def copy_from_model(
    source: keras.Model, target: keras.Model, skip_mismatch: bool
) -> CopyReport:
    """Copy weights by name, and what `adapt` has learned."""
    if unbuilt := [model.name for model in (source, target) if not model.built]:
        raise ValueError(f"{unbuilt[0]!r} has no weights yet. Use `build_model`.")
    old, new = _Index(source), _Index(target)
    wanted = [(new.keys[id(weight)], weight) for weight in target.weights]
    given = {old.keys[id(weight)]: weight for weight in source.weights}
    old_layers = _regrouped(old.layers, new.layers)
    for name, layer in old_layers.items():
        if _has_lora(layer) and not _has_lora(new.layers.get(name)):
            for weight in _own_weights(layer):
                del given[old.keys[id(weight)]]
            given |= dict(old.entries(layer).values())  # Merged, as in a file.
    match = _match(given.items(), wanted)
    if match.problems and not skip_mismatch:
        raise _mismatch(target, *match.problems, _SKIP_MISMATCH)
    for name in new.layers.keys() & old_layers.keys():
        _copy_adapted(old_layers[name], new.layers[name])
    for key, weight in wanted:
        if key.address in match.values:
            # On JAX, `fit` would delete an array that both models held.
            weight.assign(keras.ops.convert_to_numpy(match.values[key.address]))
    for layer in new.layers.values():
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()  # Until then it ignores its new weights.
    return match.report


def _has_lora(layer: keras.Layer | None) -> bool:
    return bool(getattr(layer, "lora_enabled", False))


def _copy_adapted(source: keras.Layer, target: keras.Layer) -> None:
    _set_bins(target, _bins(source))
    if hasattr(source, "get_vocabulary") and source.get_vocabulary(False):
        values: dict[str, Any] = {}
        source.save_own_variables(values)
        with TemporaryDirectory() as folder:
            source.save_assets(folder)
            # A vocabulary that the spec gives is not among the assets.
            if any(Path(folder).iterdir()):
                target.load_own_variables(values)
                target.load_assets(folder)


def _bins(layer: keras.Layer) -> list[float] | None:
    """Return the bins that `adapt` has found, which are no weights."""
    if isinstance(layer, keras.layers.Discretization) and layer.num_bins:
        return [float(edge) for edge in layer.bin_boundaries or ()] or None
    return None


def _set_bins(layer: keras.Layer, bins: list[float] | None) -> None:
    if bins and getattr(layer, "num_bins", None) == len(bins) + 1:
        layer.bin_boundaries = bins


# ---- Weight files
#
# Files keep Keras' own layout, which goes by position. Each layer and optimizer in one
# also gets a label, an HDF5 attribute that Keras ignores, and is loaded by that.

_LABEL = "keras_codegen"


def _layer_label(index: _Index, name: str) -> dict[str, Any]:
    layer = index.layers[name]
    keys = {entry: key for entry, (key, _) in index.entries(layer).items()}
    return {"layer": name, "weights": keys, "bins": _bins(layer)}


def _label_while_saving(model: keras.Layer, store: Any) -> None:
    """Label the model's group, and have the store label each that it makes next."""
    # Keras misspells the key of this cache, and so makes a new layer for each it saves.
    skipped = saving_lib.get_attr_skipset("Layer")
    global_state.set_global_attribute("saving_attr_skiplist_Layer", skipped)
    index = _Index(model)
    names = {id(layer): name for name, layer in index.layers.items()}
    prefix = store._h5_entry_path and f"{store._h5_entry_path}/"

    def make_labelled(path: str, metadata: dict[str, str] | None = None) -> Any:
        saveable = _variables_of(saving_lib._save_state)["saveable"]
        label = None
        if id(saveable) in names and path.startswith(prefix):
            label = _layer_label(index, names[id(saveable)])
        elif isinstance(saveable, keras.Optimizer) and path.startswith(prefix):
            label = _optimizer_label(saveable, index)
        labels = {_LABEL: json.dumps(label)} if label else {}
        return type(store).make(store, path, (metadata or {}) | labels)

    label = _layer_label(index, "")
    if prefix and isinstance(model, keras.Model):
        label["outer"] = _outer_optimizer_labels()
    store._h5_entry_group.attrs[_LABEL] = json.dumps(label)
    store.make, store.labelled = make_labelled, set(map(id, model._flatten_layers()))


def _variables_of(function: Any, outermost: bool = False) -> dict[str, Any]:
    """Return the variables of the running call of a library's function, if any.

    Keras tells a layer too little of the file that it is being saved to or loaded from.
    """
    frame, found = inspect.currentframe(), None
    while frame and (outermost or not found):
        found = frame if frame.f_code is function.__code__ else found
        frame = frame.f_back
    return dict(found.f_locals) if found else {}


@dataclass(eq=False)
class _Group:
    """A layer or an optimizer in a file."""

    path: str
    name: str = ""
    label: dict[str, Any] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    # By their paths from here.
    children: dict[str, "_Group"] = field(default_factory=dict)

    def walk(self) -> Iterator["_Group"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


def _read_groups(files: Iterable[h5py.File], root: str) -> _Group:
    """Return the tree of groups at `root`, put together from all shards of a file."""
    groups = {root: _Group(root)}

    def visit(prefix: str, name: str, item: Any) -> None:
        folder, _, entry = (path := prefix + name).rpartition("/")
        if isinstance(item, h5py.Dataset):
            if item.external or item.is_virtual:
                raise ValueError(f"The weight at {path} refers to another file.")
            groups[folder.rpartition("/")[0]].values[entry] = item
        elif entry == "vars":
            group = groups.setdefault(folder, _Group(folder))
            group.name = item.attrs.get("name", group.name)
            group.label |= json.loads(item.attrs.get(_LABEL, "{}"))

    for file in files:
        if (top := file.get(root or "/")) is not None:
            top.visititems(functools.partial(visit, root and f"{root}/"))
    for path in groups.keys() - {root}:
        parent = path.rpartition("/")[0]
        while parent not in groups:
            parent = parent.rpartition("/")[0]
        groups[parent].children[path.removeprefix(f"{parent}/")] = groups[path]
    for group in groups.values():
        group.children = dict(sorted(group.children.items(), key=_in_saved_order))
    return groups[root]


def _in_saved_order(child: tuple[str, _Group]) -> tuple[bool, str, int]:
    """Keras saves the layers of a list under their class, counted: `dense_1`."""
    path, stem = child[0], _unnumbered(child[0])
    return path.startswith("layers/"), stem, int(path[len(stem) + 1 :] or 0)


def _shards(store: Any, stack: ExitStack) -> Iterator[h5py.File]:
    if not isinstance(store, saving_lib.ShardedH5IOStore):
        yield store.h5_file
        return
    named = set(tree.flatten(store.sharding_config["weight_map"]))
    # Keras 3.10 names no shard that only continues a layer, so bytes are counted too.
    unread = store.sharding_config["metadata"]["total_size"]
    sizes: list[int] = []
    for number in range(sys.maxsize):
        name = f"{store.base_name}_{number:05}.weights.h5"
        yield (file := stack.enter_context(h5py.File(store.path.with_name(name))))
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
        named.discard(name)
        if not named and sum(sizes) >= unread:
            return


def _read(dataset: h5py.Dataset) -> Any:
    array = dataset[()]
    return array.view("bfloat16") if dataset.dtype.kind == "V" else array


def _saveables(layer: keras.Layer) -> Iterator[tuple[str, Any]]:
    """Yield the layers and optimizers that Keras saves for a layer, by their paths."""

    def inside(path: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, keras.Layer | keras.Optimizer):
            yield path, value
        elif isinstance(value, list | tuple | dict):
            items = value.values() if isinstance(value, dict) else value
            for name, item in _numbered((_class_path(x), x) for x in items).items():
                yield from inside(f"{path}/{name}", item)

    seen = set()
    for attribute, value in saving_lib._walk_saveable(layer):
        for path, saveable in inside(attribute, value):
            if id(saveable) not in seen:
                seen.add(id(saveable))
                yield path, saveable


def _class_path(item: Any) -> str:
    is_container = isinstance(item, list | tuple | dict)
    return "container" if is_container else str(to_snake_case(type(item).__name__))


def _label_by_names(root: _Group, index: _Index) -> None:
    """Label a file that has only its layers' names, as release 0.1.0 wrote them."""
    model = index.layers[""]
    names = {id(layer): name for name, layer in index.layers.items()}
    unpaired = dict(named_layers(model))

    def pair(layer: keras.Layer, group: _Group) -> None:
        label = _layer_label(index, names[id(layer)])
        if group.values.keys() == label["weights"].keys() or not label["weights"]:
            group.label = label
        if layer is model or not _sublayers(layer):
            return
        if _is_a(layer, "_LoadsByName"):
            children = {child.name: child for child in group.children.values()}
            sublayers = [(sublayer.name, sublayer) for sublayer in _sublayers(layer)]
        else:
            children, sublayers = group.children, list(_saveables(layer))
        for place, sublayer in sublayers:
            if place in children and id(sublayer) in names:
                pair(sublayer, children[place])

    def search(parent: _Group, prefix: str) -> None:
        for group in parent.children.values():
            if group.children.keys() == {"layer", "restore_mode"}:  # A `Pinned`.
                group = group.children["layer"]
            name = prefix + group.name
            if _is_nested_block(group.name, group.children.values()):
                search(group, "")
            elif name in unpaired:
                pair(unpaired.pop(name), group)
            else:
                search(group, f"{name}_")
            group.name = name

    for group in root.walk():
        group.label = {}
    bins = {e: root.values.pop(e) for e in list(root.values) if e.startswith("bins of")}
    pair(model, root)
    search(root, "")
    # What a user's subclass adds without a name is where Keras would look for it.
    for path, layer in _saveables(model):
        group = root.children.get(path, root)
        if id(layer) in names and _attribute_for(model, layer) and not group.label:
            pair(layer, group)
    for group in root.walk():
        if (entry := f"bins of {group.name}") in bins and group.label:
            group.label["bins"] = _read(bins[entry]).tolist()
        first = group.values.get("0")
        is_optimizer = first is not None and _form(first) == "() of integers"
        keyed = group.label.get("weights") or is_optimizer
        if not keyed and (strays := [e for e in group.values if e.isdigit()]):
            keys = {
                entry: [f"{group.path}/{entry}", f"{group.name}/{entry}"]
                for entry in strays
            }
            group.label = {"layer": None, "weights": keys, "bins": None}


def _is_hand_written(root: _Group, model: keras.Layer) -> bool:
    """Whether a file without labels is one whose names may match only by chance."""
    if root.path or root.name == model.name:
        return False
    paths = {
        path: group.name
        for path, group in root.children.items()
        if not path.endswith("optimizer") and any(x.values for x in group.walk())
    }
    is_subclass = not all(path.startswith("layers/") for path in paths)
    has_default_names = _unnumbered(root.name) in ("functional", "sequential") and any(
        _unnumbered(path) == f"layers/{_unnumbered(name)}"
        for path, name in paths.items()
    )
    return is_subclass or has_default_names


class _Options(NamedTuple):
    skip_mismatch: bool = False
    # The ids of the layers and optimizers to leave alone.
    skipped: Collection[int] = ()
    with_optimizers: bool = True
    # Whether the model was made from the file's own config.
    is_reload: bool = False


def _load(
    model: keras.Layer, root: _Group, assets: str | None, options: _Options
) -> _Match:
    """Check everything, then load. With `skip_mismatch`, problems are only returned."""
    index = _Index(model)
    is_from_subclass = "subclass" in root.values
    for group in root.walk():
        group.values.pop("subclass", None)
    is_labelled = root.label.get("layer") == ""
    if not is_labelled:
        if not is_from_subclass and _is_hand_written(root, model):
            raise _mismatch(model, "No generated model saved this file.", _BRING_IN)
        _label_by_names(root, index)
    skipped = {
        id(part)
        for layer in model._flatten_layers()
        if id(layer) in options.skipped
        for part in layer._flatten_layers()
    }
    layers = {name: x for name, x in index.layers.items() if id(x) not in skipped}
    groups = [
        group
        for group in root.walk()
        if "layer" in group.label
        and id(index.layers.get(group.label["layer"])) not in skipped
    ]
    entries = {name: index.entries(layer) for name, layer in layers.items()}
    match = _match(
        (
            (_Key(*key), group.values[entry])
            for group in groups
            for entry, key in group.label["weights"].items()
            if entry in group.values
        ),
        (entry for of_layer in entries.values() for entry in of_layer.values()),
    )
    is_foreign = not is_labelled and not match.values
    # A subclass of release 0.1.0 also made and saved layers that nothing reads.
    may_skip = options.skip_mismatch or (
        options.is_reload and not is_labelled and not match.report.fresh
    )
    if match.problems and (is_foreign or not may_skip):
        advice = [_SKIP_MISMATCH] * (not is_foreign) + [_BRING_IN] * (not is_labelled)
        raise _mismatch(model, *match.problems, *advice)
    saved = _regrouped(
        {x.label["layer"]: x for x in groups if x.label["layer"] is not None}, layers
    )
    # Layers without weights come first: a lookup may yet refuse its vocabulary.
    for name in sorted(layers, key=lambda name: bool(entries[name])):
        _load_layer(layers[name], entries[name], match.values, saved.get(name), assets)
    for name, layer in layers.items() if options.with_optimizers else ():
        if isinstance(layer, keras.Model) and name in saved:
            loader = _OptimizerLoader(index, layer, saved[name], is_from_subclass)
            match.problems.extend(loader.load(options.skipped))
    return match


def _load_layer(
    layer: keras.Layer,
    entries: dict[str, tuple[_Key, Any]],
    matched: dict[str, Any],
    group: _Group | None,
    assets: str | None,
) -> None:
    values = {}
    if group:
        _set_bins(layer, group.label["bins"])
        others = group.values.keys() - group.label["weights"].keys()
        values = {entry: _read(group.values[entry]) for entry in others}
    if values or any(key.address in matched for key, _ in entries.values()):
        for entry, (key, value) in entries.items():
            is_given = key.address in matched
            values[entry] = _read(matched[key.address]) if is_given else value
        # Keras zeroes both factors of LoRA, and then neither gets a gradient.
        factors = [w for w in _own_weights(layer) if re.fullmatch("lora_.*_a", w.name)]
        kept = [factor.numpy() for factor in factors]
        layer.load_own_variables(values)
        for factor, value in zip(factors, kept, strict=True):
            factor.assign(value)
    if group and assets and hasattr(layer, "load_assets"):
        folder = Path(assets, group.path)
        if any(folder.glob("*")):
            layer.load_assets(str(folder))


def _load_file(model: keras.Model, path: Any, options: _Options) -> _Match:
    """Have Keras open the file, wherever it is, and load from it by name."""
    if not model.built:
        raise ValueError(f"{model.name!r} has no weights yet. Use `build_model`.")
    outcome: list[_Match | Exception] = []

    def load(store: Any) -> None:
        try:
            with ExitStack() as stack:
                files, assets = _shards(store, stack), None
                if store.archive:  # Seeking in a zip file is very slow.
                    folder = stack.enter_context(TemporaryDirectory())
                    store.archive.extractall(folder)
                    weights = h5py.File(Path(folder, store.path_or_io))
                    files = iter([stack.enter_context(weights)])
                    assets = f"{folder}/assets"
                outcome.append(_load(model, _read_groups(files, ""), assets, options))
        except Exception as error:  # Keras would bury it in a message of its own.
            outcome.append(error)

    reader = keras.Layer(name="reader")
    reader.built, reader.load_own_variables = True, load
    keras.saving.load_weights(reader, path)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def copy_from_file(path: Any, target: keras.Model, skip_mismatch: bool) -> CopyReport:
    """Load weights by name into any model, and leave its optimizer as it is."""
    if not str(path).endswith(_SUFFIXES):
        raise ValueError(f"Expected a model or a file in {_SUFFIXES}, got {path!r}.")
    options = _Options(skip_mismatch, with_optimizers=False)
    return _load_file(target, path, options).report


_SUFFIXES = (".keras", ".weights.h5", ".weights.json")


def _warn_of(model: keras.Layer, problems: list[str]) -> None:
    if problems:
        first = f"Not everything was loaded into {model.name!r}."
        warnings.warn("\n  ".join([first, *problems]), stacklevel=3)


def _check_legacy_file(model: keras.Model, path: Any) -> None:
    """Raise unless each layer in an `.h5` file has exactly the weights of its namesake."""

    def tail(weight_path: str) -> list[str]:
        return weight_path.split("/")[-2:]

    wanted = {
        layer.name: [(tail(weight.path), tuple(weight.shape)) for weight in weights]
        for layer in model.layers
        if (weights := layer.trainable_weights + layer.non_trainable_weights)
    }
    with h5py.File(path) as file:
        saved = {
            name: [(tail(weight), group[weight].shape) for weight in weights]
            for name, group in file.get("model_weights", file).items()
            if (weights := list(group.attrs.get("weight_names", ())))
        }
    if differing := [n for n in wanted | saved if wanted.get(n) != saved.get(n)]:
        raise _mismatch(
            model,
            f"These layers differ in the legacy `.h5` file: {_listed(differing)}.",
            "Load it into the model that saved it, and pass that to `copy_weights`.",
            _BRING_IN,
        )


# ---- Optimizer state


def _inner(optimizer: keras.Optimizer) -> keras.Optimizer:
    """Under mixed precision, Keras wraps the optimizer in one that scales the loss."""
    return getattr(optimizer, "inner_optimizer", optimizer)


def _optimizer_label(optimizer: keras.Optimizer, index: _Index) -> dict[str, Any]:
    inner = _inner(optimizer)
    weights = list(inner._trainable_variables)
    addresses = index.addresses(weights)
    # An optimizer keeps each kind of state in a list or a dict, one item per weight.
    owners = {}
    for attribute, held in vars(inner).items():
        if isinstance(held, dict):
            held = [held.get(weight.path) for weight in weights]
        is_state = isinstance(held, list) and attribute != "_variables"
        if is_state and len(held) == len(weights):
            for slot, weight, address in zip(held, weights, addresses, strict=True):
                owners[id(slot)] = address, weight.path.replace("/", "_")
    # State of unknown ownership fits only where the weights come in the same order.
    order = str(zlib.crc32(json.dumps(addresses).encode()))
    keys = []
    for variable in optimizer.variables:
        owner, prefix = owners.get(id(variable), (order if variable.ndim else "", ""))
        keys.append((owner + _unnumbered(variable.name.removeprefix(prefix)), None))
    return {
        "trains": sorted(addresses),
        "paths": {key.address: key.path for key in index.keys.values() if key.path},
        "variables": list(_numbered(keys)),
        "learning_rate": _learning_rate(optimizer),
    }


def _learning_rate(optimizer: keras.Optimizer) -> float | str:
    rate = _inner(optimizer)._learning_rate
    if isinstance(rate, keras.Variable):
        return float(rate.numpy())
    return str(getattr(rate, "__dict__", rate))


class _OptimizerLoader(NamedTuple):
    """Restores each of a model's optimizers whole, or leaves it as it is."""

    names: _Index
    model: keras.Model
    group: _Group
    is_from_subclass: bool

    def load(self, skipped: Collection[int]) -> Iterator[str]:
        """Yield a reason for each optimizer whose saved state does not fit."""
        for path, optimizer in _saveables(self.model):
            if not isinstance(optimizer, keras.Optimizer) or id(optimizer) in skipped:
                continue
            # Release 0.1.0 saved a subclass's weights through a functional model.
            saved = self.group.children.get(f"subclass_{path}")
            saved = saved or self.group.children.get(path)
            if saved and (reason := self._restore(optimizer, saved)):
                yield f"The state of `{path}` was not restored: {reason}."

    def _restore(self, optimizer: keras.Optimizer, saved: _Group) -> str | None:
        trained = self.model.trainable_variables
        label = saved.label or self._label_by_position(saved)
        if not label:
            return (
                "release 0.1.0 saved it by position. Load the file with the style and "
                "the order of steps that saved it, and save it again"
            )
        if label["trains"] == []:
            return None  # It was saved before its first step.
        if not optimizer.built:
            if label["trains"] != sorted(self.names.addresses(trained)):
                return "it was saved for other weights"
            if label["learning_rate"] != _learning_rate(optimizer):
                return (
                    "this new optimizer has another learning rate. To resume all the "
                    "same, first call `optimizer.build(model.trainable_variables)`"
                )
            strategy = getattr(self.model, "distribute_strategy", None)
            with strategy.scope() if strategy else nullcontext():
                optimizer.build(trained)
        own = _optimizer_label(optimizer, self.names)
        is_reordered = _has_moved(label.get("paths", {}), own["paths"])
        if label["trains"] != own["trains"] or is_reordered:
            return "it was saved for other weights"
        keys = label.get("variables", own["variables"])
        values: dict[str, Any] = {
            k: saved.values.get(str(i)) for i, k in enumerate(keys)
        }
        variables = dict(zip(own["variables"], optimizer.variables, strict=True))
        if len(saved.values) != len(variables) or any(
            values.get(key) is None or values[key].shape != tuple(variable.shape)
            for key, variable in variables.items()
        ):
            return "it has other variables"
        for key, variable in variables.items():
            variable.assign(_read(values[key]))
        return None

    def _label_by_position(self, saved: _Group) -> dict[str, Any]:
        """Trust state without a label only if the file shows the same order of layers."""
        is_twin = saved.path.endswith("subclass_optimizer")
        is_subclass = _is_a(self.names.layers[""], "GeneratedModel")
        if (is_twin or self.is_from_subclass) != is_subclass:
            return {}
        positions = {name: i for i, name in enumerate(self.names.layers)}
        for parent in () if is_twin else self.group.walk():
            last: dict[str, int] = {}
            for path, child in parent.children.items():
                found = [positions.get(x.label.get("layer", "")) for x in child.walk()]
                if "/" in path and (position := max(filter(None, found), default=0)):
                    if position < last.get(_unnumbered(path), 0):
                        return {}
                    last[_unnumbered(path)] = position
        rate = saved.children.get("inner_optimizer", saved).values.get("1")
        return {
            "trains": sorted(self.names.addresses(self.model.trainable_variables)),
            "learning_rate": rate is not None and not rate.shape and float(rate[()]),
        }


class _OuterIndex(_Index):
    """The weights of a user's own model, by name where a generated model holds them."""

    def __init__(self, model: keras.Layer) -> None:
        members = [x for x in model._flatten_layers() if _is_a(x, "_AnyStyle")]
        self.layers, self.keys = {"": model}, {}
        # Outer members come first. Only those count: a block is nested in one style.
        for member in members:
            if not any(id(weight) in self.keys for weight in member.weights):
                prefix = len(self.keys)
                for held, key in _Index(member).keys.items():
                    path = key.path and f"{prefix}/{key.path}"
                    self.keys[held] = _Key(f"{prefix}/{key.address}", key.name, path)
        others = (weight for weight in model.weights if id(weight) not in self.keys)
        self.keys |= {id(w): _Key(f"{i}:", w.name) for i, w in enumerate(others)}


def _outer_optimizer_labels() -> dict[str, Any]:
    """Label the optimizers of the user's own model that is being saved around ours."""
    outer = _variables_of(saving_lib._save_state, outermost=True)["saveable"]
    return {
        path: _optimizer_label(optimizer, _OuterIndex(outer))
        for path, optimizer in _saveables(outer)
        if isinstance(optimizer, keras.Optimizer)
    }


def _load_outer_optimizers(
    labels: dict[str, Any], loading: dict[str, Any], stack: ExitStack
) -> Iterator[str]:
    """Restore them by name. Keras goes by position, and may have done so already."""
    outer = _variables_of(saving_lib._load_state, outermost=True)["saveable"]
    root = _Group("")
    for path, optimizer in _saveables(outer):
        if path in labels and isinstance(optimizer, keras.Optimizer):
            files = _shards(loading["weights_store"], stack)
            root.children[path] = _read_groups(files, path)
            root.children[path].label = labels[path]
            loading["visited_saveables"].add(id(optimizer))
            loading["failed_saveables"].discard(id(optimizer))
            loading["error_msgs"].pop(id(optimizer), None)
    return _OptimizerLoader(_OuterIndex(outer), outer, root, False).load(())


# ---- Base classes


class _LoadsByName(keras.Layer):
    """Takes over the loading of all that it holds, whoever starts that."""

    def save_own_variables(self, store: Any) -> None:
        saving = _variables_of(saving_lib._save_state)
        is_file = saving.get("saveable") is self and saving["weights_store"] is store
        if is_file and id(self) not in getattr(store, "labelled", ()):
            _label_while_saving(self, store)
        super().save_own_variables(store)
        if is_file and isinstance(self, GeneratedModel):
            store["subclass"] = 1  # A stock model then refuses the file.

    def load_own_variables(self, store: Any) -> None:
        loading = _variables_of(saving_lib._load_state)
        if loading.get("saveable") is not self or loading["weights_store"] is not store:
            super().load_own_variables(store)
            return
        visited, assets = loading["visited_saveables"], loading["assets_store"]
        is_reload = bool(_variables_of(saving_lib.load_model))
        options = _Options(loading["skip_mismatch"], set(visited), is_reload=is_reload)
        # Keras skips what it has visited, and would else load it again by position.
        visited.update(map(id, self._flatten_layers()))
        if isinstance(self, keras.Model):
            visited.update(id(saveable) for _, saveable in _saveables(self))
        with ExitStack() as stack:
            root = _read_groups(_shards(store, stack), loading["inner_path"])
            match = _load(self, root, assets and assets.working_dir, options)
            if outer := root.label.get("outer"):
                match.problems.extend(_load_outer_optimizers(outer, loading, stack))
        _warn_of(self, match.problems)

    def reset_state(self) -> None:
        """Reset the stateful recurrent layers inside."""
        for layer in self._flatten_layers(include_self=False):
            if getattr(layer, "stateful", False):
                layer.reset_state()

    reset_states = reset_state


def _class_that_saved(kind: type) -> Any:
    """Of the classes that packages of one name have registered, return the right one."""
    name = keras.saving.get_registered_name(kind)
    saved = _variables_of(keras.saving.deserialize_keras_object).get("config")
    rivals = {
        other.__module__: other
        for other, registered in GLOBAL_CUSTOM_NAMES.items()
        if registered == name and other.__module__ in sys.modules
    }
    if len(rivals) < 2 or not saved or saved.get("registered_name") != name:
        return kind
    if saved.get("module") not in rivals:
        raise ValueError(
            f"{_listed(sorted(rivals))} all have a class {name!r}, and the file was "
            f"saved from {saved.get('module')}. Build the model from the package that "
            "you mean, and call its `load_weights`."
        )
    return rivals[saved["module"]]


@contextmanager
def _from_saved_arguments(kind: type) -> Iterator[None]:
    """Say how to open a file that a class no longer fits."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if not _variables_of(saving_lib.load_model):
            raise
        raise ValueError(
            f"`{kind.__name__}` does not take the arguments in this file. If the spec's "
            "parameters have changed since, call `build_model`, and pass the file to "
            f"that model's `load_weights`.\n\n{error}"
        ) from error


def _trace(call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Find the outputs as a functional model would: symbolically, layer by layer."""

    def fresh(traced: KerasTensor) -> KerasTensor:
        result = KerasTensor(traced.shape, traced.dtype)
        result._traced = traced
        return result

    try:
        return tree.map_structure(fresh, call(*args, **kwargs))
    except Exception as error:
        # Keras then leaves the message as a functional model would give it.
        vars(error)["_keras_call_info_injected"] = True
        raise


class GeneratedLayer(_LoadsByName):
    """The base of a custom layer."""

    def _maybe_build(self, call_spec: Any) -> None:
        """Older releases of Keras give `build` no shape for an input named `*_mask`."""
        given = call_spec.tensor_arguments_dict
        has_mask = not self.built and any(key.endswith("_mask") for key in given)
        if has_mask and len(inspect.signature(self.build).parameters) > 1:
            self.build(**{f"{key}_shape": tuple(_lengths(given[key])) for key in given})
        super()._maybe_build(call_spec)

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = tree.map_structure(_dense, (args, kwargs))
        outputs = _output_spec(super().compute_output_spec, *args, **kwargs)
        finish_freezing(self)
        return outputs

    def get_config(self) -> dict[str, Any]:
        return dict(super().get_config())  # The automatic one cannot hold a policy.

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        if (saver := _class_that_saved(cls)) is not cls:
            return saver.from_config(config)
        with _from_saved_arguments(cls):
            return super().from_config(config)


class InlineLayer(GeneratedLayer):
    """Groups layers, and leaves dtypes, shapes and masks as if they stood inline."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"autocast": False, **kwargs})

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | ({"autocast": True} if self.autocast else {})

    def build(self, *args: Any, **kwargs: Any) -> None:
        """Leave the sublayers to `compute_output_spec`, which knows the dtypes."""

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        return _trace(self.call, *args, **kwargs)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        """Keep whatever mask the last sublayer gave its output."""


def _first_set(*modes: bool | None) -> bool | None:
    return next((mode for mode in modes if mode is not None), None)


class Pinned(keras.layers.Wrapper):
    """Calls a layer with `training=mode`, and that layer only.

    In a functional model, Keras would keep that mode for every layer after it.
    """

    def __init__(
        self, layer: keras.Layer, mode: bool | None = None, **kwargs: Any
    ) -> None:
        super().__init__(layer, **{"name": layer.name, "autocast": False, **kwargs})
        self.mode = mode
        self.restore_mode = keras.layers.Identity(autocast=False)

    def build(self, *args: Any, **kwargs: Any) -> None:
        """Leave the layer to its first call."""

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        return _trace(self.call, *args, **kwargs)

    def call(
        self,
        *args: Any,
        mode: bool | None = None,
        training: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        mode = _first_set(mode, self.mode, training)
        outputs = self.layer(*args, training=mode, **kwargs)
        return self.restore_mode(outputs, training=training)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        """Keep whatever mask the layer gave its output."""

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode}

    reset_state = reset_states = _LoadsByName.reset_state


class _AnyStyle(_LoadsByName):
    """What the models of all styles have in common."""

    params: Any
    # A checksum of the spec's steps that made it. Saved files hold it too.
    _fingerprint: str | None = None

    def _post_build(self) -> None:
        """Before Keras 3.14, a layer that casts its input loses the input's mask."""
        super()._post_build()
        if _RELEASE >= (3, 14):
            return

        def convert_input(policy: Any, x: Any, *args: Any) -> Any:
            converted = type(policy).convert_input(policy, x, *args)
            if (mask := get_keras_mask(x)) is not None:
                set_keras_mask(converted, mask)
            return converted

        for layer in self._flatten_layers():
            # Other models' layers have the same policy object.
            policy = layer._dtype_policy = shallow_copy(layer._dtype_policy)
            policy.convert_input = functools.partial(convert_input, policy)

    def load_weights(
        self, filepath: Any, skip_mismatch: bool = False, **kwargs: Any
    ) -> None:
        """Load by name. Raises `ValueError`, and changes nothing, if weights differ.

        With `skip_mismatch`, loads what fits and warns of the rest.
        """
        if str(filepath).endswith(_SUFFIXES):
            skipped = set(map(id, kwargs.pop("objects_to_skip", None) or ()))
            if kwargs.keys() - {"by_name"}:
                raise ValueError(f"Unknown arguments: {_listed(list(kwargs))}.")
            match = _load_file(self, filepath, _Options(skip_mismatch, skipped))
            _warn_of(self, match.problems)
            return
        if str(filepath).endswith((".h5", ".hdf5")):
            _check_legacy_file(self, filepath)
            kwargs["by_name"] = True
        super().load_weights(filepath, skip_mismatch, **kwargs)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        outputs = getattr(self, "output", None)
        if self.loss and isinstance(outputs, dict) and list(outputs) != sorted(outputs):
            given = {"y": y, "sample_weight": sample_weight}
            for name, value in (given | self._compile_config.config).items():
                if isinstance(value, list | tuple) and len(value) > 1:
                    raise ValueError(
                        f"`{name}` is a list, which Keras would pair with the outputs "
                        f"in alphabetical order. Pass a dict with the keys {[*outputs]}."
                    )
        return super().compute_loss(x, y, y_pred, sample_weight, training)

    def _get_save_spec(self, dynamic_batch: bool = True) -> Any:
        """Tell LiteRT's converter the inputs' structure, where Keras gives a list."""
        import tensorflow as tf

        inputs = (getattr(self, "_functional", None) or self).input
        return tree.map_structure(
            lambda x: tf.TensorSpec(x.shape, x.dtype, x.name), inputs
        )


def _saved_as(stock: type) -> Callable[[Any], Any]:
    """Have a class reload as itself, and as `stock` where this package is missing."""

    def decorate(kind: Any) -> Any:
        # Keras looks up the registered name first, and then the module and class.
        kind.__module__, kind.__name__ = stock.__module__, stock.__name__
        kind._unpickle_model = keras.Model._unpickle_model
        return _registered(kind)

    return decorate


_SAVED_CLASSES: list[type] = []


def _registered(kind: Any) -> Any:
    """Have `_register_classes` register a class of this file with Keras."""
    _SAVED_CLASSES.append(kind)
    return kind


def _register_classes(spec: str) -> None:
    """Have saved files name the spec, and not this package, which a user may rename."""
    for kind in _SAVED_CLASSES:
        # In lower case, which no block's name is.
        keras.saving.register_keras_serializable(spec, kind.__name__.lower())(kind)


class _GraphStyle(_AnyStyle):
    """Keeps the parameters beside a model's config, which stays a stock one."""

    def __init__(
        self,
        *args: Any,
        params: Any = None,
        fingerprint: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.params, self._fingerprint = params, fingerprint

    def get_build_config(self) -> dict[str, Any]:
        config = dict(super().get_build_config() or {})
        if self.params is not None:
            config["params_module"] = type(self.params).__module__
            config["params_class"] = type(self.params).__name__
            # Pydantic's own JSON would have null for an infinity.
            config["params"] = json.dumps(self.params.model_dump())
        # A reloaded model has lost its parameters if the spec no longer takes them.
        if self.params is not None or self._fingerprint:
            config["fingerprint"] = self._fingerprint
            config["policy"] = self.dtype_policy.name  # Keras saves only the layers'.
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Any:
        model = super().from_config(config, custom_objects)
        saved = _variables_of(keras.saving.deserialize_keras_object).get("config")
        if saved and saved.get("config") is config:
            built = saved.get("build_config") or {}
            model._fingerprint = built.get("fingerprint")
            model.dtype_policy = built.get("policy", model.dtype_policy)
            # Several versions of a package may be imported, as `api.load` does.
            modules = built.get("params_module", ""), f"{__package__}.params"
            module = next(filter(None, map(sys.modules.get, modules)), None)
            # The model opens even if the spec's parameters have changed since.
            with suppress(AttributeError, KeyError, ValueError):
                params_class = getattr(module, built["params_class"])
                model.params = params_class.model_validate_json(built["params"])
        return model


@_saved_as(Functional)
class GeneratedFunctional(_GraphStyle, Functional):
    """A functional model that loads weights by name and knows its parameters."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if isinstance(self.output, dict):
            # Older releases of Keras would look a metric's key up among layer names.
            self.output_names = sorted(self.output)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        """Keep the masks that the last layers gave. Keras would warn that they are lost."""

    def _standardize_inputs(self, inputs: Any) -> Any:
        if isinstance(inputs, dict) and isinstance(self.input, dict):
            # In older releases of Keras, an extra key moves the inputs after it.
            inputs = {key: inputs[key] for key in self.input if key in inputs}
        return super()._standardize_inputs(inputs)


@_saved_as(keras.Sequential)
class GeneratedSequential(_GraphStyle, keras.Sequential):
    """A Sequential model that loads weights by name and knows its parameters."""

    _functional: Any

    def add(self, layer: keras.Layer, rebuild: bool = True) -> None:
        """Extend the graph. Keras makes a new one, and leaves `output`s in the old."""
        graph = self._functional
        super().add(layer, rebuild and graph is None)
        if rebuild and graph is not None:
            with self._open_name_scope():
                self._functional = Functional(graph.input, layer(graph.output))
            self.built = True
            self._post_build()

    def _assert_input_compatibility(self, inputs: Any) -> None:
        if self._functional is not None:  # Keras would ignore a second input.
            self._functional._assert_input_compatibility(inputs)

    output_names = property(lambda self: self._functional.output_names)


@dataclass(eq=False)
class _Graph:
    """What a subclass knows of its symbolic call, in an object that Keras ignores."""

    # The inputs of the generated `call`, and a model that only coerces them.
    declared: Any = None
    coercion: Any = None
    # Those of the model, which differ where a user's subclass has its own `call`.
    inputs: Any = None
    outputs: Any = None
    # The ids of the layers that the spec freezes.
    frozen: Collection[int] = ()
    # What each entry point's method needs, from its first call on.
    entry_points: dict[str, keras.Model] = field(default_factory=dict)


def _coercion(inputs: Any, name: str) -> keras.Model:
    """Return a model that only checks and coerces what is given for these inputs."""
    same = tree.map_structure(keras.layers.Identity(name="inputs.same"), inputs)
    return GeneratedFunctional(inputs, same, name=name)


def _coerced(coercion: keras.Model, inputs: Any) -> Any:
    coercion._assert_input_compatibility(inputs)
    return tree.pack_sequence_as(coercion.input, coercion._standardize_inputs(inputs))


class GeneratedModel(_AnyStyle, keras.Model):
    """The base of the subclass style. It takes and tells what a functional model does."""

    _build_shapes_dict: Any

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"autocast": False, **kwargs})
        self._graph = _Graph()

    def make_inputs(self) -> Any:
        """Return the `keras.Input`s that the spec declares."""
        raise NotImplementedError

    def make_layers(self, inputs: Any) -> None:
        """Make the layers that depend on shapes, from the symbolic inputs."""

    def build_from_inputs(self, inputs: Any = None) -> Self:
        """Build the model on these `keras.Input`s, or else on the spec's."""
        self._graph.declared = self.make_inputs() if inputs is None else inputs
        self.build(tree.map_structure(lambda x: x.shape, self._graph.declared))
        # Keras refuses this only in the other styles.
        names = Counter(n for n, x in named_layers(self) if hasattr(x, "_is_from_spec"))
        if repeated := [f"`{name}`" for name in names if names[name] > 1]:
            raise ValueError(f"Several layers are named {_listed(repeated)}.")
        return self

    def conform(self, inputs: Any) -> Any:
        """Check and coerce inputs as a functional model does: structure, dtype, rank."""
        graph = self._graph
        if graph.coercion is None:
            self._build_generated(inputs)
        return inputs if inputs is graph.declared else _coerced(graph.coercion, inputs)

    def build(self, input_shape: Any) -> None:
        # A user's own `call` may change the inputs, so then `conform` builds.
        if not self._has_own_call or type(self).build is not GeneratedModel.build:
            self._build_generated(tree.map_shape_structure(KerasTensor, input_shape))

    @property
    def _generated_call(self) -> Any:
        classes: Sequence[Any] = type(self).__mro__
        return next(kind.call for kind in classes if GeneratedModel in kind.__bases__)

    @property
    def _has_own_call(self) -> bool:
        return type(self).call is not self._generated_call

    def _declared(self) -> Any:
        declared = self._graph.declared
        return self.make_inputs() if declared is None else declared

    def _build_generated(self, given: Any) -> None:
        graph, declared = self._graph, self._declared()
        if graph.coercion is not None:
            return
        if (inputs := _resized(declared, given)) is None:
            names = [x.name for x in tree.flatten(declared)]
            raise ValueError(f"{self.name!r} takes the inputs {names}, got {given}.")
        graph.coercion = _coercion(inputs, self.name)
        graph.declared = inputs = graph.coercion.input
        known, was_locked = len(self._layers), self._tracker.locked
        self._tracker.locked = False
        self.make_layers(inputs)
        self._tracker.locked = was_locked
        for layer in self._layers[known:]:
            layer._inbound_nodes.clear()  # Its `output` is to be that of the next call.
        outputs = self._generated_call(self, inputs)
        finish_freezing(self)
        graph.frozen = {id(x) for x in self._flatten_layers() if not x.trainable}
        if not self._has_own_call:
            graph.inputs, graph.outputs = inputs, outputs
            if not isinstance(outputs, dict):
                self.output_names = [x._keras_history[0].name for x in self.outputs]

    def _maybe_build(self, call_spec: Any) -> None:
        if not self.built and self._has_own_call:
            self._graph.inputs = self._own_inputs(call_spec.first_arg)
        super()._maybe_build(call_spec)

    def _own_inputs(self, given: Any) -> Any:
        """Return inputs for a user's own `call`: the spec's, if `given` are like them."""

        def kinds(tensors: Any) -> list[str]:
            dtypes = map(keras.backend.standardize_dtype, tree.flatten(tensors))
            return sorted(re.sub(r"^[bu](?=float|int)|\d+", "", x) for x in dtypes)

        inputs = _resized(self._declared(), given)
        dtypes = (tree.map_structure(lambda x: x.dtype, x) for x in (inputs, given))
        if inputs is not None and kinds(next(dtypes)) == kinds(next(dtypes)):
            return inputs
        return tree.map_structure(
            lambda x: keras.Input(_lengths(x)[1:], dtype=x.dtype), given
        )

    def _post_build(self) -> None:
        """Build what a user's own `build` or `call` has left unbuilt."""
        graph = self._graph
        if graph.outputs is None and not self._tracker.locked:
            shapes = next(iter(self._build_shapes_dict.values()))
            given = tree.map_shape_structure(KerasTensor, shapes)
            if not self._has_own_call:
                self._build_generated(given)
            else:
                if graph.inputs is None:
                    inputs = _resized(self._declared(), given)
                    graph.inputs = given if inputs is None else inputs
                # Such a `call` may need real data, or more arguments.
                with suppress(Exception):
                    graph.outputs = self._trace_own_call()
        shapes = tree.map_structure(lambda x: x.shape, graph.inputs)
        self._build_shapes_dict = {"input_shape": shapes}
        super()._post_build()

    def _trace_own_call(self) -> Any:
        with suppress(AttributeError):
            return infer(self.call, self._graph.inputs)
        # It uses layers that are not yet made.
        self._build_generated(self._graph.inputs)
        return infer(self.call, self._graph.inputs)

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        if self._has_own_call:
            return keras.Operation.compute_output_spec(self, *args, **kwargs)
        return _trace(self.call, *args, **kwargs)

    def compute_output_shape(self, input_shape: Any) -> Any:
        if not self.built:
            self.build(input_shape)
        shapes = tree.flatten(tree.map_shape_structure(KerasTensor, input_shape))
        pairs = zip(shapes, self.inputs, strict=True)
        inputs = [KerasTensor(given.shape, own.dtype) for given, own in pairs]
        outputs = self.compute_output_spec(tree.pack_sequence_as(self.input, inputs))
        return tree.map_structure(lambda x: x.shape, outputs)

    def _known(self, tensors: Any) -> Any:
        if tensors is None:
            raise AttributeError(f"{self.name!r} is not built yet. Use `build_model`.")
        return tensors

    input = property(lambda self: self._known(self._graph.inputs))
    output = property(lambda self: self._known(self._graph.outputs))
    inputs = property(lambda self: tree.flatten(self.input))
    outputs = property(lambda self: tree.flatten(self.output))
    input_shape = Functional.input_shape
    output_shape = Functional.output_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "params": self.params.model_dump(mode="json")}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Any:
        if (saver := _class_that_saved(cls)) is not cls:
            return saver.from_config(config, custom_objects)
        with _from_saved_arguments(cls):
            try:
                return super().from_config(config, custom_objects)
            except TypeError as error:
                if not re.search("multiple values for .*'params'", str(error)):
                    raise
        # A user's subclass makes the parameters from arguments of its own.
        return cls(**{key: config[key] for key in config if key != "params"})

    def get_build_config(self) -> dict[str, Any] | None:
        """Add what a functional model saves with its layers, and a subclass would lose."""
        graph, layers = self._graph, _Index(self).layers
        if not self.built:
            return None
        return {
            **super().get_build_config(),
            "fingerprint": self._fingerprint,
            "declared": _describe_inputs(graph.declared),
            "inputs": _describe_inputs(graph.inputs),
            "trainable": {
                name: layer.trainable
                for name, layer in layers.items()
                if name and layer.trainable == (id(layer) in graph.frozen)
            },
            "quantized": {
                name: [
                    layer.quantization_mode,
                    getattr(layer, "quantization_config", None),
                ]
                for name, layer in layers.items()
                if getattr(layer, "_is_quantized", False)
            },
        }

    def build_from_config(self, config: dict[str, Any]) -> None:
        if config.get("fingerprint") not in (None, self._fingerprint):
            warnings.warn(
                f"{self.name!r} was saved before the spec's steps were changed. A "
                "subclass runs the present steps, so its outputs may differ.",
                stacklevel=2,
            )
        graph, shapes = self._graph, config["input_shape"]
        if "declared" in config:
            graph.declared = _revive_inputs(config["declared"])
            graph.inputs = _revive_inputs(config["inputs"])
            self.build(shapes)
            if config["declared"]:
                self._build_generated(graph.declared)
        else:  # Release 0.1.0 saved only shapes, and checked no input's.
            given = tree.map_shape_structure(KerasTensor, shapes)
            is_symbolic = tree.flatten(given)[0].shape[0] is None
            graph.declared = _resized(self.make_inputs(), given, is_symbolic)
            self.build(shapes)
            if graph.coercion is not None:
                graph.coercion.input_spec = None
        layers = _Index(self).layers
        for name, (mode, options) in config.get("quantized", {}).items():
            if name in layers and not getattr(layers[name], "_is_quantized", False):
                options = keras.saving.deserialize_keras_object(options)
                layers[name].quantize(mode, **{"config": options} if options else {})
        for name, trainable in config.get("trainable", {}).items():
            if name in layers:
                layers[name].trainable = trainable

    # Keras and TensorFlow would take every input of a subclass for a float.

    def export(
        self,
        filepath: Any,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        **kwargs: Any,
    ) -> None:
        signature = input_signature or [self.input]
        super().export(filepath, format, verbose, signature, **kwargs)

    if keras.backend.backend() == "tensorflow":

        @property
        def input_dtype(self) -> str:
            """LiteRT's converter asks once for each input, without saying for which."""
            converter = sys.modules.get("tensorflow.lite.python.tflite_keras_util")
            asking = _variables_of(converter.get_save_spec) if converter else {}
            if asking.get("model") is not self:
                return str(super().input_dtype)
            if "key" in asking:
                return str(self.input[asking["key"]].dtype)
            return str(self.inputs[len(asking.get("specs", ()))].dtype)

        @property
        def _default_save_signature(self) -> Any:
            import tensorflow as tf

            specs = tree.map_structure(
                lambda x: tf.TensorSpec(x.shape, x.dtype), self.input
            )
            return tf.function(lambda inputs: self(inputs), input_signature=[specs])


def _lengths(tensor: Any) -> list[int | None]:
    return [length if isinstance(length, int) else None for length in tensor.shape]


def _resized(declared: Any, given: Any, keep_lengths: bool = False) -> Any:
    """Return the declared inputs at the sizes given, or None if they are other inputs.

    An axis that is declared to take any length keeps doing so.
    """

    def resize(own: KerasTensor, tensor: Any) -> KerasTensor:
        shape, rank = _lengths(tensor), len(own.shape)
        if len(shape) == rank + 1 and shape[-1] == 1:
            shape.pop()
        elif len(shape) == rank - 1 and own.shape[-1] == 1:
            shape.append(1)
        if len(shape) == rank and not keep_lengths:
            shape = [wanted and n for n, wanted in zip(shape, own.shape, strict=True)]
        shape[0] = own.shape[0] and (shape[0] or own.shape[0])
        if tuple(shape) == own.shape:
            return own
        return keras.Input(batch_shape=shape, dtype=own.dtype, name=own.name)

    inputs = tree.flatten(declared)
    if isinstance(given, dict):
        names = [x.name for x in inputs]
        keys = sorted(declared) if isinstance(declared, dict) else names
        given = [given[key] for key in keys if key in given]
    if len(tensors := tree.flatten(given)) != len(inputs):
        return None
    resized = dict(zip(map(id, inputs), map(resize, inputs, tensors), strict=True))
    return tree.map_structure(lambda x: resized[id(x)], declared)


def _describe_inputs(inputs: Any) -> Any:
    def describe(x: KerasTensor) -> str:
        options = {"dtype": x.dtype, "sparse": x.sparse, "name": x.name}
        return json.dumps({"batch_shape": x.shape, **options})

    return None if inputs is None else tree.map_structure(describe, inputs)


def _revive_inputs(described: Any) -> Any:
    def revive(text: str) -> KerasTensor:
        return keras.Input(**json.loads(text))

    return described and tree.map_structure(revive, described)
