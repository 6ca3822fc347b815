"""Decides whether Keras can load a file's config without running code from the file."""

import re
import sys
from collections.abc import Container
from typing import Any

import numpy as np

from codegen.catalog import lookup
from codegen.catalog.signature import Family
from codegen.importer.config import differences
from codegen.importer.config.operations import kernel_function, tf_namespace
from codegen.importer.config.upgrade import is_foreign
from codegen.importer.readers.config_objects import (
    UNSAFE,
    Entry,
    class_of,
    names_vocabulary_file,
    objects_in,
)
from codegen.importer.readers.json_values import Array
from codegen.importer.readers.source import Source
from codegen.verify.against.cannot_run import CannotRunError

_UNSAFE = (*UNSAFE, "Lambda")
_FAMILIES: tuple[Family, ...] = ("layer", "initializer", "regularizer", "constraint")
# The other classes that tf-keras may load.
_KERAS_2_CLASSES = (
    "AddLoss",
    "AddMetric",
    "function",
    "Functional",
    "InputLayer",
    "LocallyConnected1D",
    "LocallyConnected2D",
    "Model",
    "Policy",
    "Sequential",
    "SyncBatchNormalization",
    "ThresholdedReLU",
)
# The modules that a file of Keras 3 may name. Others hold functions such as `get_file`.
_KERAS_3_MODULES = re.compile(
    r"builtins|keras|keras(\.src)?\.(activations|applications|constraints|dtype_policies"
    r"|initializers|layers|models|ops|regularizers)(\.\w+)*"
)
# Every function in these only computes on tensors.
_PURE_NAMESPACES = ("__operators__", "linalg", "math", "nn", "signal")


def check_keras_3(source: Source, classes: Container[str]) -> None:
    """`classes` are the user's own, which the spec has imported already."""
    for entry in objects_in(source.entry):
        _check_any(entry)
        module = str(entry.get("module") or "builtins")
        is_loaded = _KERAS_3_MODULES.fullmatch(module) and module in sys.modules
        if not is_loaded and class_of(entry) not in classes:
            raise CannotRunError(
                f"it names the module `{module}`, which is not imported"
            )


def keras_2_config(source: Source) -> Entry:
    """Return the config for tf-keras: only classes of its own, and no module's name."""
    for entry in objects_in(source.entry):
        _check_any(entry)
        name, config = entry["class_name"], entry.get("config")
        config = config if isinstance(config, dict) else {}
        if name in ("TFOpLambda", "SlicingOpLambda"):
            _check_function(str(config.get("function")))
        elif name == "TensorFlowOpLayer":
            _check_function(kernel_function(config["node_def"]["op"]))
        elif name.startswith("GRU") and "reset_after" not in config:
            raise CannotRunError("tf-keras would give its GRU other gates")
        elif is_foreign(entry) and entry.get("module"):
            raise CannotRunError(
                f"it names the module `{entry['module']}`, which is not imported"
            )
        elif is_foreign(entry) or not _is_keras_2_class(name):
            raise CannotRunError(
                f"its `{name}` is not a class that tf-keras can run here"
            )
    model: Entry = _without_modules(source.entry)
    return {"class_name": model["class_name"], "config": model["config"]}


def _check_any(entry: Entry) -> None:
    name = class_of(entry)
    if name in _UNSAFE:
        raise CannotRunError(f"loading its {name} would run code from the file")
    if names_vocabulary_file(entry):
        raise CannotRunError(f"its {name} would read a vocabulary from another file")


def _is_keras_2_class(name: str) -> bool:
    return name in _KERAS_2_CLASSES or any(
        lookup.find(family, name) for family in _FAMILIES
    )


def _check_function(path: str) -> None:
    namespace, name = tf_namespace(path), path.rpartition(".")[2]
    is_known = (
        namespace in differences.TF_NAMESPACES and name in differences.TF_FUNCTIONS
    )
    if not is_known and namespace not in _PURE_NAMESPACES:
        raise CannotRunError(f"it calls `tf.{path}`, which may do more than compute")


def _without_modules(value: Any) -> Any:
    if isinstance(value, Array):
        return np.array(value.value, value.dtype)
    if isinstance(value, list):
        return [_without_modules(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("class_name") == "function":
        return str(value.get("config"))
    dropped = ("module", "registered_name", "build_config", "compile_config")
    return {k: _without_modules(v) for k, v in value.items() if k not in dropped}
