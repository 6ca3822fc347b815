"""Turns one saved layer into a Keras 3 layer, or into a step for the user to fill in."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from codegen.catalog import lookup
from codegen.catalog.signature import Argument, Signature
from codegen.findings import Finding, Place, shortened
from codegen.importer.config import differences
from codegen.importer.config.differences import KERAS_1
from codegen.importer.config.generated_helpers import without_helper
from codegen.importer.config.upgrade import (
    InexpressibleError,
    Upgraded,
    find_exactly,
    is_foreign,
    keras_object,
    plain,
    upgrade,
)
from codegen.importer.graph import Graph, GraphNode, GraphTensor, InputRef, Layer
from codegen.importer.labels import authors_name
from codegen.importer.readers.config_objects import (
    Entry,
)
from codegen.importer.readers.source import Source

_MODELS = ("Sequential", "Functional", "Model")
_FLOAT_POLICY = re.compile(r"(mixed_)?b?float(16|32|64)")
_SIDES_OF_KERAS_1 = ("top_pad", "bottom_pad", "left_pad", "right_pad")


def is_model(entry: Entry) -> bool:
    """Whether the entry is a Sequential or functional model, and no subclass."""
    config = entry["config"]
    has_layers = isinstance(config, list) or "layers" in config
    return entry["class_name"] in _MODELS and has_layers


@dataclass(slots=True)
class Translator:
    source: Source
    # The user's own classes, by the name of the saved class or layer.
    custom: Mapping[str, str]
    read_model: Callable[[Entry], Graph]
    findings: list[Finding] = field(default_factory=list)
    used_custom: set[str] = field(default_factory=set)
    # What the file has as a layer's arguments, and a spec gives to its call.
    call_arguments: dict[Layer, dict[str, Any]] = field(default_factory=dict)
    # Keras 1 did not save it for padding, cropping and upsampling.
    data_format: str | None = None

    def warn(self, message: str, help: str | None = None) -> None:
        finding = Finding(message, Place(self.source.path), help, severity="warning")
        if finding not in self.findings:
            self.findings.append(finding)

    def layer(self, entry: Entry) -> Layer:
        model = self.source.entry["config"]
        inner, call = without_helper(
            entry, isinstance(model, dict) and model.get("name")
        )
        layer = self._layer(inner)
        layer.passes_mask = str(entry.get("module")).endswith("._support")
        if call:
            # The file stores its weights under the helper's class.
            layer.saved_class = entry["class_name"]
            self.call_arguments[layer] = call
        return layer

    def _layer(self, entry: Entry) -> Layer:
        saved_class, config = str(entry["class_name"]), entry["config"]
        config = dict(config) if isinstance(config, dict) else {}
        saved_name = str(entry.get("name") or config.get("name") or "")
        config.pop("name", None)
        layer = Layer(
            saved_class.rpartition(">")[2],
            name=authors_name(saved_name, saved_class),
            trainable=config.pop("trainable", True) is not False,
            saved_name=saved_name,
            saved_class=saved_class,
            saved_policy=float_policy(config.get("dtype")),
        )
        try:
            if target := self._mapped(layer):
                self._read_custom(layer, target, config)
            elif is_model(entry):
                layer.graph, layer.trainable = self.read_model(entry), True
            else:
                self._read_builtin(layer, entry, config)
        except InexpressibleError as reason:
            named = f" `{saved_name}`" if saved_name else ""
            layer.todo = f"{layer.saved_class}{named}: {reason}"
        return layer

    def _mapped(self, layer: Layer) -> str | None:
        for key in (layer.saved_name, layer.saved_class, layer.type):
            if key in self.custom:
                self.used_custom.add(key)
                return self.custom[key]
        return None

    def _read_custom(self, layer: Layer, target: str, config: Entry) -> None:
        is_lambda, layer.type = layer.type == "Lambda", target
        self._read_dtype(layer, config.pop("dtype", None))
        config.pop("batch_input_shape", None)
        config.pop("input_dtype", None)
        layer.arguments |= plain(config.get("arguments") or {} if is_lambda else config)

    def _read_dtype(self, layer: Layer, dtype: Any) -> None:
        name = _policy_name(dtype)
        if "_from_" in name or name.endswith("Map"):
            raise InexpressibleError(
                "it is quantized; import the model from before that"
            )
        if (policy := float_policy(dtype)) not in (None, "float32"):
            layer.arguments["dtype"] = policy

    def _read_builtin(self, layer: Layer, entry: Entry, config: Entry) -> None:
        dtype = config.pop("dtype", None)
        upgraded = self._upgraded(layer, entry, config)
        layer.type = upgraded.name
        if upgraded.name in differences.BLOCKS:
            layer.arguments = plain(upgraded.arguments)
            self._read_dtype(layer, dtype)
            return
        signature = find_exactly("layer", upgraded.name)
        if signature is None or signature.refusal:
            raise InexpressibleError(_advice(layer, config))
        layer.type = signature.name
        for caution in upgraded.cautions:
            self.warn(f"{layer.saved_class} `{layer.saved_name}`: {caution}")
        self.call_arguments[layer] = upgraded.call
        layer.trainable |= not _can_learn(signature)
        self._read_arguments(layer, signature, upgraded)
        if "dtype" in signature.arguments:
            self._read_dtype(layer, dtype)
        if config.get("vocabulary_size") and not layer.arguments.get("vocabulary"):
            is_weighted = config.get("output_mode") == "tf_idf"
            keys = "`vocabulary` and `idf_weights`" if is_weighted else "`vocabulary`"
            self.warn(
                f"{layer.type} `{layer.saved_name}`: its vocabulary cannot be read from this file",
                f"write it as {keys} in the spec, or call `adapt` on the layer",
            )
        if layer.type == "Discretization" and layer.arguments["bin_boundaries"] is None:
            self.warn(
                f"Discretization `{layer.saved_name}`: its boundaries are not in the config",
                "write them as `bin_boundaries` in the spec, or call `adapt` on the layer",
            )

    def _upgraded(self, layer: Layer, entry: Entry, config: Entry) -> Upgraded:
        name, version, changes = (
            layer.type,
            self.source.version,
            differences.LAYER_CHANGES,
        )
        if name in differences.PRIVATE_LAYERS:
            prefixes, change = differences.PRIVATE_LAYERS[name]
            is_private = ".applications." in str(entry.get("module"))
            if not is_private and not layer.saved_name.startswith(prefixes):
                raise InexpressibleError(_advice(layer, config))
            return upgrade(name, config, [change], version)
        if is_foreign(entry) or ">" in layer.saved_class or name in differences.BLOCKS:
            raise InexpressibleError(_advice(layer, config))
        if name == "Merge":
            mode = str(config.pop("mode", None))
            if mode not in differences.MERGE_MODES:
                shown = "`cos`" if mode == "cos" else "Python code"
                raise InexpressibleError(
                    f"its mode is {shown}; write it as an `op` step"
                )
            name, version = differences.MERGE_MODES[mode], KERAS_1
        return upgrade(name, config, changes, version)

    def _read_arguments(
        self, layer: Layer, signature: Signature, upgraded: Upgraded
    ) -> None:
        saved = upgraded.arguments
        if self.source.version <= KERAS_1 and "data_format" in signature.arguments:
            self._as_in_keras_1(signature.name, saved)
        troubles = []
        for key, argument in signature.arguments.items():
            if key in ("name", "trainable", "dtype"):
                continue
            try:
                if key in saved:
                    layer.arguments[key] = self._value(argument, saved[key])
                elif argument.required:
                    raise InexpressibleError(
                        f"it has no `{key}`, so it is not Keras' own"
                    )
                if key not in saved or layer.arguments[key] is None:
                    layer.arguments[key] = _unstated(key, argument, stated=key in saved)
            except InexpressibleError as reason:
                troubles.append(str(reason))
        lost = upgraded.lost + [
            f"{key}={value!r}"
            for key, value in saved.items()
            if key not in signature.arguments and value is not None
        ]
        if lost:
            troubles.insert(0, f"Keras 3's {layer.type} has no `{shortened(lost[0])}`")
        if troubles:
            raise InexpressibleError(f"{troubles[0]}; write steps that do the same")
        _tidy(layer)

    def _as_in_keras_1(self, name: str, saved: Entry) -> None:
        if saved.get("data_format") in ("channels_first", "channels_last"):
            self.data_format = saved["data_format"]
        elif name.endswith(("2D", "3D")):
            saved["data_format"] = self.data_format
        if name == "ZeroPadding2D":
            sides = saved["padding"]
            if isinstance(sides, dict):
                sides = [sides.get(side, 0) for side in _SIDES_OF_KERAS_1]
            saved["padding"] = [sides[:2], sides[2:]] if len(sides) == 4 else sides

    def _value(self, argument: Argument, saved: Any) -> Any:
        if argument.family is None:
            if isinstance(saved, str) and not argument.takes_string(saved):
                raise InexpressibleError(
                    f"Keras 3 does not take `{shortened(saved)}` here"
                )
            return plain(saved)
        if argument.family == "layer" and isinstance(saved, list):
            return [self._value(argument, item) for item in saved]
        is_object = isinstance(saved, dict) and isinstance(saved.get("config"), dict)
        if saved and (
            argument.family == "layer"
            or (argument.family == "activation" and is_object)
        ):
            inner = self.layer(saved)
            if inner.todo:
                raise InexpressibleError(f"it wraps {inner.todo.partition(';')[0]}")
            return inner
        return keras_object(argument.family, saved, self.source.version)


def _policy_name(dtype: Any) -> str:
    if isinstance(dtype, dict) and "class_name" in dtype:
        dtype = dtype["config"].get("name") or dtype["class_name"]
    return str(dtype)


def float_policy(dtype: Any) -> str | None:
    """Return the policy that a `dtype` names. Any other is that of an input or output."""
    name = _policy_name(dtype)
    return name if _FLOAT_POLICY.fullmatch(name) else None


def _can_learn(signature: Signature) -> bool:
    families = {argument.family for argument in signature.arguments.values()}
    return bool(families & {"initializer", "layer"}) or signature.name.endswith(
        ("Attention", "Normalization")
    )


def may_have_weights(layer: Layer) -> bool:
    """Only one of Keras' own layers is known to have none."""
    signature = None if layer.graph else lookup.find("layer", layer.type)
    return signature is None or _can_learn(signature)


def with_defaults(kind: str, **arguments: Any) -> Layer:
    """Return a layer of Keras that the file did not have."""
    signature = find_exactly("layer", kind)
    assert signature
    defaults = {
        key: default_of(key, argument)
        for key, argument in signature.arguments.items()
        if key not in ("name", "trainable", "dtype")
    }
    return Layer(kind, defaults | arguments)


def mask_attached(tensor: GraphTensor, mask: GraphTensor) -> GraphNode:
    """No layer only attaches a mask, but this one passes on any that it is given."""
    layer = with_defaults("TimeDistributed", layer=with_defaults("Identity"))
    layer.passes_mask = True
    call = {"inputs": InputRef(0), "mask": InputRef(1)}
    return GraphNode(
        layer, [tensor, mask], [GraphTensor(tensor.rank, tensor.dtype)], call
    )


def default_of(key: str, argument: Argument) -> Any:
    """Return an argument's default, spelled as a saved value of it would be."""
    if argument.family == "initializer":
        return differences.INITIALIZER_ALIASES.get(argument.default, argument.default)
    if argument.default is None:
        return _unstated(key, argument, stated=True)
    return plain(argument.default)


def _unstated(key: str, argument: Argument, *, stated: bool) -> Any:
    """Return what an argument is if the file leaves it out, or states `None`."""
    if not stated:
        return default_of(key, argument)
    if argument.family == "activation":
        return "linear"
    return "channels_last" if key == "data_format" else None


def _tidy(layer: Layer) -> None:
    """Undo what Keras filled in when it built the layer."""
    arguments = layer.arguments
    if layer.type == "BatchNormalization" and isinstance(arguments["axis"], list):
        if len(arguments["axis"]) > 1:
            raise InexpressibleError("Keras 3 normalises along one axis only")
        arguments["axis"] = arguments["axis"][0]
    if layer.type == "Discretization" and arguments["bin_boundaries"] is not None:
        arguments["num_bins"] = None
    if layer.type == "Bidirectional":
        sides = [
            arguments[key] for key in ("layer", "backward_layer") if arguments[key]
        ]
        for side in sides:
            name = re.sub("^(forward_|backward_)+", "", side.saved_name)
            side.name = authors_name(name, side.saved_class)
            side.arguments["zero_output_for_mask"] = False
        mirrored = sides[0].arguments | {
            "go_backwards": not sides[0].arguments.get("go_backwards")
        }
        if not mirrored["go_backwards"]:  # Keras 3 mirrors only a forward layer itself.
            arguments["backward_layer"] = arguments["backward_layer"] or replace(
                sides[0], arguments=mirrored, name=None
            )
        elif _comparable(sides[-1].arguments) == _comparable(mirrored):
            arguments["backward_layer"] = None


def _comparable(value: Any) -> Any:
    if isinstance(value, Layer):
        return value.type, value.trainable, _comparable(value.arguments)
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    return list(map(_comparable, value)) if isinstance(value, list) else value


def _advice(layer: Layer, config: Entry) -> str:
    if layer.type == "Lambda":
        return "its Python code is never read; write what it did as an `op` step"
    listed = ", ".join(f"{key}={value!r}" for key, value in config.items())
    settings = f" ({shortened(listed)})" if listed else ""
    return (
        f"not a layer of Keras 3{settings}; write it as a block, or import again "
        f"with --custom {layer.type}=my_package.{layer.type}"
    )
