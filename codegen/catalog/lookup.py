"""Looks up signatures and names in the catalog's data."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from codegen.catalog.signature import Argument, Family, Signature

DATA = Path(__file__).with_name("data")
INNER_LAYERS = DATA / "inner_layers.json.gz"

# These are written in expressions, which are Python.
_EXACT_FAMILIES = ("op", "random")
# `compile` picks a metric or loss for these by the output's shape, in any letter case.
_CHOSEN_BY_COMPILE = {"metric": ("acc", "accuracy"), "loss": ("ce", "crossentropy")}


class InnerLayer(NamedTuple):
    """One layer of an application, as measured."""

    # It ends in `_#` where Keras numbers the layer anew in each model.
    name: str
    # How many layers back each of its inputs is made.
    inputs: Sequence[int]
    # Its height or width is `a * n + b` for an image's of `32 * n`. It is empty for a
    # layer without those axes, and None if unknown.
    growth: Sequence[int] | None
    channels: int
    params: int
    trainable_params: int
    weight_bytes: int
    macs_per_place: int


def find(family: Family, name: str) -> Signature | None:
    """Return the signature of `name`, which may be an alias or in another letter case."""
    canonical = _read("index")["names"][family].get(name)
    if canonical is None and family not in _EXACT_FAMILIES:
        canonical = _by_lower_case(family).get(name.lower())
    return None if canonical is None else _signature(family, canonical)


def names(family: Family) -> Sequence[str]:
    """Return every name in the family, aliases and refused ones included."""
    return list(_read("index")["names"][family])


def signatures(family: Family) -> list[Signature]:
    """Return each member of the family once."""
    canonical = sorted(set(_read("index")["names"][family].values()))
    return [_signature(family, name) for name in canonical]


def string_names(family: Family) -> Sequence[str]:
    """Return the strings that Keras takes in place of an object, such as "relu"."""
    return [*strings_of_get(family), *_CHOSEN_BY_COMPILE.get(family, ())]


def strings_of_get(family: Family) -> Sequence[str]:
    """Return the `string_names` that the family's `get` resolves, and not `compile`."""
    return list(_read("index")["strings"].get(family, ()))


def is_string_name(family: Family, text: str) -> bool:
    listed = _read("index")["strings"].get(family, ())
    return text in listed or text.lower() in _CHOSEN_BY_COMPILE.get(family, ())


def dtypes() -> Sequence[str]:
    """Return the dtypes that a tensor may have."""
    return list(_read("index")["dtypes"])


def backbone(application: str, alpha: object) -> dict[str, int] | None:
    """Return what was measured of an application without its classifier."""
    measured = _read("backbones")
    found: dict[str, int] | None = measured.get(backbone_key(application, alpha))
    return found


def inner_layers(
    application: str, alpha: object
) -> tuple[list[InnerLayer], list[str]] | None:
    """Return an application's layers without its classifier, and the names in that."""
    found = _inner_layers().get(backbone_key(application, alpha))
    return found and (
        [InnerLayer(*row) for row in found["layers"]],
        found["classifier"],
    )


def backbone_key(application: str, alpha: object) -> str:
    return application if alpha is None or alpha == 1 else f"{application} {alpha}"


def keras_version() -> str:
    """Return the version of Keras that the catalog was written from."""
    return str(_read("index")["keras"])


def additions() -> dict[str, dict[str, str]]:
    """Return the release that added each thing which the oldest supported one lacks."""
    added: dict[str, dict[str, str]] = _read("added")
    return added


@cache
def _read(stem: str) -> Any:
    return json.loads((DATA / f"{stem}.json").read_text(encoding="utf-8"))


@cache
def _inner_layers() -> Any:
    import gzip  # Imported late, as only `taps` need it.

    return json.loads(gzip.decompress(INNER_LAYERS.read_bytes()))


@cache
def _by_lower_case(family: Family) -> dict[str, str]:
    return {
        alias.lower(): name for alias, name in _read("index")["names"][family].items()
    }


@cache
def _signature(family: Family, name: str) -> Signature:
    entry = dict(_read(family)[name])
    tables = {
        part: {
            argument: Argument(**{"required": "default" not in row} | _frozen(row))
            for argument, row in entry.pop(part, {}).items()
        }
        for part in ("arguments", "call")
    }
    return Signature(family, name, **_frozen(entry) | tables)


def _frozen(value: Any) -> Any:
    """Return parsed JSON with its lists as tuples."""
    if isinstance(value, dict):
        return {key: _frozen(item) for key, item in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
