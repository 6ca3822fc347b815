"""Reads an .h5 file: a whole model, or what `save_weights` of Keras 1 and 2 wrote."""

from pathlib import Path
from typing import Any, NamedTuple

from codegen.findings import Finding, FindingsError, Place
from codegen.importer.readers.hdf5 import as_text, open_checked
from codegen.importer.readers.source import (
    FORMS_HELP,
    SAVE_WHOLE_HELP,
    Source,
    StoredWeight,
    as_source,
    parse_json,
    refusal,
)


class H5Weights(NamedTuple):
    # By the name of each layer of the outermost model that has weights.
    layers: dict[str, list[StoredWeight]]
    is_keras_1: bool
    backend: str | None


class WeightsOnlyError(FindingsError):
    """The file has weights, and no model."""


def read_config(path: Path) -> Source:
    try:
        import h5py
    except ImportError:
        help = "install it with `pip install h5py`"
        raise refusal(path, "reading an .h5 file needs h5py", help) from None
    names = ("model_config", "training_config", "keras_version")
    try:
        with h5py.File(path, "r") as file:
            found = {name: file.attrs[name] for name in names if name in file.attrs}
            groups, backend = {*file.attrs, *file}, _backend(file)
    except (OSError, KeyError, RuntimeError) as error:
        raise refusal(path, f"the file is damaged or cut short ({error})") from None
    texts = {name: as_text(value) for name, value in found.items()}
    if "model_config" not in texts:
        if not groups & {"layer_names", "layer_names0", "layers", "vars"}:
            raise refusal(path, "this HDF5 file is not a Keras model", FORMS_HELP)
        message = "this file holds weights only, and no model"
        help = f"import the model's JSON file or the code that builds it, or {SAVE_WHOLE_HELP}"
        raise WeightsOnlyError(Finding(message, Place(path), help))
    config = parse_json(path, texts.pop("model_config"))
    training = parse_json(path, texts.pop("training_config", "null"))
    about = texts | {"training_config": training, "backend": backend}
    return as_source(path, "h5", config, about)


def read_weights(path: Path) -> H5Weights | None:
    """Return None if the file has a model and no weights."""
    with open_checked(path) as file:
        if "model_config" in file.attrs and "model_weights" not in file:
            return None
        root = file.get("model_weights", file)
        layers = {
            layer: [StoredWeight(name, root[layer][name][()]) for name in names]
            for layer in _names(root, "layer_names")
            if (names := _names(root[layer], "weight_names"))
        }
        return H5Weights(layers, _is_keras_1(file), _backend(file))


def _is_keras_1(file: Any) -> bool:
    return as_text(file.attrs.get("keras_version", "1")).startswith("1")


def _backend(file: Any) -> str | None:
    """Keras 1 did not save its backend, but TensorFlow's weights have names in `:0`."""
    if "backend" in file.attrs:
        return as_text(file.attrs["backend"])
    link = file.get("model_weights", getlink=True)
    if not _is_keras_1(file) or not _is_local(link):
        return None
    root = file["model_weights"] if link else file
    for layer in root:
        if _is_local(root.get(layer, getlink=True)):
            for name in _names(root[layer], "weight_names"):
                return "tensorflow" if name.endswith(":0") else "theano"
    return None


def _is_local(link: Any) -> bool:
    """Whether following an HDF5 link, if there is one, opens no other file."""
    import h5py

    return link is None or isinstance(link, h5py.HardLink)


def _names(group: Any, key: str) -> list[str]:
    """Keras splits a long list of names over the attributes `key0`, `key1`..."""
    chunks = (
        [key] if key in group.attrs else [f"{key}{n}" for n in range(len(group.attrs))]
    )
    return [as_text(name) for chunk in chunks for name in group.attrs.get(chunk, ())]
