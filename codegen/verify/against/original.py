"""Has Keras open an original, where that is safe and gives the model that was saved."""

import sys
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

import keras
from keras.src.legacy.saving.saving_utils import model_from_config

from codegen.importer.config.differences import KERAS_1, KERAS_2
from codegen.importer.config.upgrade import idle_arguments, is_foreign
from codegen.importer.graph import GraphInput
from codegen.importer.readers.model_file import Source
from codegen.verify.subject import all_layers

# Loading one of these runs code from the file, or opens another file.
_UNSAFE = {
    "__lambda__",
    "FlaxLayer",
    "JaxLayer",
    "Lambda",
    "TFSMLayer",
    "TorchModuleWrapper",
}


class UnopenedError(Exception):
    """The message says why the original cannot run."""


def open_original(
    source: Source, inputs: list[GraphInput], classes: Mapping[str, type]
) -> tuple[Any, bool]:
    """Return the model, and whether Keras loaded the file's weights into it.

    `classes` are the user's own, which the spec has imported already.
    """
    if source.version <= KERAS_1:
        raise UnopenedError("Keras 3 cannot run a model of Keras 1")
    custom, strangers = dict(classes), set()
    for entry in _objects(source.entry):
        name, module = entry["class_name"].rpartition(">")[2], entry.get("module")
        if name in _UNSAFE:
            raise UnopenedError(f"loading its {name} would run code from the file")
        if name.startswith("GRU") and "reset_after" not in entry["config"]:
            raise UnopenedError("Keras 3 would give its GRU other gates")
        if name in classes:
            custom[entry.get("registered_name") or entry["class_name"]] = classes[name]
        elif module and not _is_loaded_keras(str(module)):
            if is_foreign(entry) or source.version > KERAS_2:
                message = f"it names the module `{module}`, which is not imported"
                raise UnopenedError(message)
            strangers.add(module)
    loaders = [_from_config]
    if source.form in ("h5", "keras") and not strangers and source.backend != "theano":
        loaders.insert(0, _from_file)
    reasons = []
    for load in loaders:
        try:
            with keras.saving.custom_object_scope(custom):
                model = load(source)
            if [list(x.shape) for x in model.inputs] != [x.shape for x in inputs]:
                raise ValueError("it misreads the shape of an input")
        except Exception as error:
            reasons.append(_root_cause(error))
            continue
        if source.version <= KERAS_2:
            _restore_hard_sigmoid(model)
        return model, load is _from_file
    raise UnopenedError(f"Keras {keras.version()} cannot open it ({reasons[-1]})")


def _from_file(source: Source) -> Any:
    return keras.saving.load_model(source.path.resolve(), compile=False, safe_mode=True)


def _from_config(source: Source) -> Any:
    entry = deepcopy(source.encoded)
    entry.pop("compile_config", None)
    if source.version > KERAS_2 and "module" in entry:
        return keras.saving.deserialize_keras_object(entry, safe_mode=True)
    for part in list(_objects(entry)):
        for key in ("module", "registered_name", "build_config"):
            part.pop(key, None)
        if part["class_name"] == "Sequential":
            part["config"] = _with_input_layer(part["config"])
        elif isinstance(config := part.get("config"), dict):
            for key in idle_arguments(part["class_name"], config, source.version):
                config.pop(key, None)
            if part["class_name"] != "InputLayer":
                config.pop("batch_input_shape", None)
    return model_from_config(entry)


def _with_input_layer(config: Any) -> dict[str, Any]:
    """An old Sequential has its input's shape in its first layer, which Keras misreads."""
    config = (
        {"name": "sequential", "layers": config} if isinstance(config, list) else config
    )
    first = config["layers"][0]
    if first["class_name"] != "InputLayer" and "batch_input_shape" in first["config"]:
        given = {
            key: first["config"].get(key) for key in ("batch_input_shape", "dtype")
        }
        config["layers"].insert(0, {"class_name": "InputLayer", "config": given})
    return dict(config)


def _root_cause(error: BaseException) -> str:
    while error.__context__:
        error = error.__context__
    return (
        str(error).strip().partition("\n")[0].partition(". ")[0][:200]
        or type(error).__name__
    )


def _is_loaded_keras(module: str) -> bool:
    return module.partition(".")[0] in ("builtins", "keras") and module in sys.modules


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        if isinstance(value.get("class_name"), str):
            yield value
        value = [item for key, item in value.items() if key != "compile_config"]
    for item in value if isinstance(value, list) else ():
        yield from _objects(item)


def _restore_hard_sigmoid(model: Any) -> None:
    """Keras 3 opens an old file with today's function of that name."""
    for layer in all_layers(model):
        for name in ("activation", "recurrent_activation"):
            if vars(layer).get(name) is keras.activations.hard_sigmoid:
                setattr(layer, name, lambda x: keras.ops.clip(x / 5 + 0.5, 0, 1))
