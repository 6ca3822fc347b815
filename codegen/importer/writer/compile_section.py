"""Writes what a saved model was compiled with as a spec's `compile`."""

from collections.abc import Callable
from typing import Any

from codegen.catalog.signature import Family
from codegen.importer.config.upgrade import InexpressibleError, keras_object, plain
from codegen.importer.readers.source import Source


def compile_section(
    source: Source, labels: list[str], names: list[str], warn: Callable[[str], None]
) -> dict[str, Any]:
    """`labels` are the outputs' in the spec, and `names` what the file calls them."""
    saved, section = source.training, {}
    by_name = dict(zip(names, labels, strict=False))

    def read(family: Family | None, value: Any) -> Any:
        return keras_object(family, value, source.version) if family else plain(value)

    def per_output(family: Family | None, value: Any) -> Any:
        if isinstance(value, dict) and "class_name" not in value:
            if len(labels) <= 1:
                return per_output(family, list(value.values()))
            if not value.keys() <= by_name.keys():
                raise InexpressibleError(
                    "it names an output that the model does not have"
                )
            return {
                by_name[k]: read(family, v) for k, v in value.items() if v is not None
            }
        if not isinstance(value, list):
            return read(family, value)
        if family == "metric" and not all(isinstance(item, list) for item in value):
            return read(family, value)
        if len(value) == 1:
            return read(family, value[0])
        if len(value) != len(labels):
            raise InexpressibleError("it does not have one entry per output")
        pairs = zip(labels, value, strict=True)
        return {label: read(family, v) for label, v in pairs if v not in (None, [])}

    if not saved.get("loss"):
        return {}
    parts: dict[str, Callable[[], Any]] = {
        "optimizer": lambda: read("optimizer", _optimizer(saved)),
        "loss": lambda: per_output("loss", saved["loss"]),
        "loss_weights": lambda: per_output(None, saved.get("loss_weights")),
        "metrics": lambda: per_output("metric", saved.get("metrics") or None),
    }
    for key, part in parts.items():
        try:
            if value := part():
                section[key] = value
        except (InexpressibleError, AttributeError, TypeError, ValueError) as reason:
            warn(f"the `{key}` that the model was compiled with is left out: {reason}")
    if saved.get("weighted_metrics"):
        warn("the `weighted_metrics` that the model was compiled with are left out")
    if "loss" not in section:
        return {}
    if len(labels) > 1 and isinstance(section.get("metrics"), list):
        section["metrics"] = dict.fromkeys(labels, section["metrics"])
    return section


def _optimizer(saved: dict[str, Any]) -> Any:
    optimizer = saved.get("optimizer") or saved.get("optimizer_config")
    if (
        isinstance(optimizer, dict)
        and optimizer.get("class_name") == "LossScaleOptimizer"
    ):
        return optimizer["config"].get("inner_optimizer")  # `compile` wraps it again.
    return optimizer.lower() if isinstance(optimizer, str) else optimizer
