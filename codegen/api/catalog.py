"""What a spec may say: the `layers` and `schema` operations."""

from typing import Any

from codegen.catalog import lookup
from codegen.catalog.signature import Family, Signature
from codegen.findings import Finding, FindingsError, did_you_mean

# Where a name is looked for, in this order.
_FAMILIES: tuple[Family, ...] = (
    "layer",
    "application",
    "optimizer",
    "schedule",
    "loss",
    "metric",
    "regularizer",
    "initializer",
    "constraint",
    "op",
    "random",
)


def layers(name: str | None = None) -> list[Signature]:
    """Return the layers that a spec may name, or only what goes by `name`.

    That may also be another Keras object or function, such as `Adam` or `ops.sum`.
    """
    if name is None:
        return [each for each in lookup.signatures("layer") if not each.refusal]
    path = name.removeprefix("keras.")
    module, _, short = path.rpartition(".")
    for family in _FAMILIES:
        signature = lookup.find(family, short) or lookup.find(
            family, path.partition(".")[2]
        )
        if signature and signature.path.startswith(module.partition(".")[0]):
            return [signature]
    known = [each for family in _FAMILIES[:-2] for each in lookup.names(family)]
    help = (
        did_you_mean(short, reversed(known))
        or "`keras-codegen layers` lists the layers"
    )
    raise FindingsError(Finding(f"Keras has no layer named `{name}`", help=help))


def schema() -> dict[str, Any]:
    """Return the JSON Schema of a spec."""
    from codegen.spec.schema import spec_schema

    return spec_schema()
