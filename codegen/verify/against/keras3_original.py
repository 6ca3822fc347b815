"""An original of Keras 3, which runs in this process."""

import inspect
import sys
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import keras

from codegen.importer.config.differences import (
    DROPS_RECURRENT_MASKS,
    LAST_TO_SAVE_DEFAULT_TRAINING,
)
from codegen.importer.config.layers import is_model
from codegen.importer.config.operations import is_operation
from codegen.importer.graph import Graph, Layer, inner_graph
from codegen.importer.layer_weights import Weights
from codegen.importer.passes.mask_rules import is_recurrent
from codegen.importer.readers.config_objects import class_of, objects_in
from codegen.importer.readers.keras_errors import root_cause
from codegen.importer.readers.source import Source, StoredWeight
from codegen.importer.readers.vocabularies import lacks_vocabulary
from codegen.verify.against.cannot_run import CannotRunError
from codegen.verify.against.ends import Ends
from codegen.verify.against.original import Original, layer_paths
from codegen.verify.against.safe_config import check_keras_3
from codegen.verify.checks.arrays import Array
from codegen.verify.checks.inference import assign_weights
from codegen.verify.subject import Subject, all_layers, to_array


class Keras3Original(Original):
    shares_seeds = True

    def __init__(
        self, source: Source, graph: Graph, model: Any, classes: Mapping[str, type]
    ) -> None:
        """`model` is None unless code built it. `classes` are the user's own layers."""
        self._model, self.has_own_weights = (
            _open(source, classes) if model is None else (model, True)
        )
        if model is None and source.version <= LAST_TO_SAVE_DEFAULT_TRAINING:
            _forget_default_training(self._model)
        self._layers = {
            layer: _layer_at(self._model, path)
            for layer, path in layer_paths(graph).items()
        }
        for saved, layer in self._layers.items() if model is None else ():
            if is_recurrent(saved) or saved.type == "TimeDistributed":
                is_dropping = source.release == DROPS_RECURRENT_MASKS
                layer.supports_masking = saved.passes_mask or not is_dropping

    def weights(self) -> Weights:
        return {
            saved: [
                StoredWeight(one.path, to_array(one), is_live=True)
                for one in layer.weights
            ]
            for saved, layer in self._layers.items()
            if layer.weights and not inner_graph(saved)
        }

    def assign(self, values: Mapping[Layer, list[Array]]) -> None:
        for saved, some in values.items():
            assign_weights(self._layers[saved], self._layers[saved].weights, some)

    def as_subject(
        self, names: Mapping[Layer, str], ends: Ends, rtol: float
    ) -> Subject:
        inputs = ends.pack_inputs(self._model.inputs)
        model = keras.Model(inputs, ends.pack_outputs(self._model.outputs))
        layers = {
            name: self._layers[x] for x, name in names.items() if x in self._layers
        }
        return Subject(self.NAME, model, layers, {})


def _layer_at(layer: Any, path: tuple[str, ...]) -> Any:
    for name in path:
        model = next(x for x in all_layers(layer) if isinstance(x, keras.Model))
        layer = model.get_layer(name)
    return layer


def _open(source: Source, classes: Mapping[str, type]) -> tuple[Any, bool]:
    """Return the model, and whether Keras loaded the file's weights into it."""
    check_keras_3(source, classes)
    custom = dict(classes)
    for entry in objects_in(source.entry):
        if (name := class_of(entry)) in classes:
            custom[entry.get("registered_name") or entry["class_name"]] = classes[name]
    loaders = [_from_file] if source.form == "keras" else []
    reason = "its config lacks a vocabulary"
    if not any(map(lacks_vocabulary, objects_in(source.encoded))):
        loaders.append(_from_config)
    for load in loaders:
        try:
            with keras.saving.custom_object_scope(custom):
                model = load(source)
            if model.inputs:  # A Sequential that was never built has none, and raises.
                return model, load is _from_file
            reason = "it has no inputs"
        except Exception as error:
            reason = _first_sentence(root_cause(error))
    raise CannotRunError(f"Keras {keras.version()} cannot open it ({reason})")


def _from_file(source: Source) -> Any:
    return keras.saving.load_model(source.path.resolve(), compile=False, safe_mode=True)


def _from_config(source: Source) -> Any:
    entry = deepcopy(source.encoded)
    entry.pop("compile_config", None)
    if "module" not in entry:
        _add_modules(entry)
    return keras.saving.deserialize_keras_object(entry, safe_mode=True)


def _add_modules(entry: dict[str, Any]) -> None:
    """An .h5 file names none. Keras' loader for it knows no operations, and loses axes."""
    name = entry["class_name"]
    if is_model(entry):
        entry["module"] = (
            "keras" if name == "Sequential" else "keras.src.models.functional"
        )
        if shape := entry["config"].get("build_input_shape"):
            entry["build_config"] = {"input_shape": shape}
        for inner in entry["config"]["layers"]:
            _add_modules(inner)
    elif is_operation(entry, has_modules=False):
        homes = (
            f"keras.src.ops.{home}"
            for home in ("numpy", "nn", "core", "math", "linalg", "image")
        )
        entry["module"] = next(
            (x for x in homes if hasattr(sys.modules[x], name)), None
        )
    else:
        entry["module"] = "keras.layers"


def _forget_default_training(model: Any) -> None:
    """Keras saved and ignored these until 3.15. Today they would pin the layer's mode."""
    for layer in all_layers(model):
        parameter = inspect.signature(layer.call).parameters.get("training")
        for node in layer._inbound_nodes if parameter else ():
            args, kwargs = node.arguments.args, dict(node.arguments.kwargs)
            if parameter and kwargs.pop("training", None) is parameter.default:
                node.arguments = type(node.arguments)(*args, **kwargs)


def _first_sentence(error: BaseException) -> str:
    sentence = str(error).strip().partition("\n")[0].partition(". ")[0]
    return sentence[:200] or type(error).__name__
