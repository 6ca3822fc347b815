"""A variant: its base with the variant's own keys and rules applied."""

from collections.abc import Collection
from typing import Any

from codegen.findings import Finding, did_you_mean, quote
from codegen.spec.models import Parameter, Spec
from codegen.spec.text.tree import Node
from codegen.spec.variants.rebind import rebind

# These are the variant's own, or the loader has merged them already.
_NEVER_INHERITED = ("name", "types", "functions", "blocks", "rebind")


def apply_variant(
    base: Spec | None,
    variant: Spec,
    written: Collection[str],
    imported: frozenset[str],
    findings: list[Finding],
) -> Spec:
    """Return the resolved variant. `written` are the top-level keys in its file."""
    spec = variant
    if base:
        inherited = {
            field: getattr(base, field)
            for key, field in Spec.fields_by_key().items()
            if key not in written and key not in _NEVER_INHERITED
        }
        inherited["params"] = base.params | {
            name: _changed(base.params[name], each) if name in base.params else each
            for name, each in variant.params.items()
        }
        spec = variant.changed(**inherited, damaged=base.damaged or variant.damaged)
    spec = rebind(spec, variant.rebind, imported, findings)
    if base:
        _check_new_parameters(spec, base, findings)
    return spec


def _changed(parameter: Parameter, change: Parameter) -> Parameter:
    """Keep the type, bounds and description that the variant does not write again."""
    fields: dict[str, Any] = {
        name: value for name, value in change if value is not None and name != "place"
    }
    fields["damaged"] = parameter.damaged or change.damaged
    merged = parameter.changed(**fields)
    old, new = parameter.default, change.default
    if old and new and not merged.type and not merged.choices:
        # The type follows from the default, and `dropout: 0` must leave it a float.
        return merged.changed(default=_keep_floats(old, new))
    return merged


def _keep_floats(old: Node[Any], new: Node[Any]) -> Node[Any]:
    if isinstance(new.value, list) and isinstance(old.value, list) and old.value:
        floats = (item for item in old.value if isinstance(item.value, float))
        model = next(floats, old.value[0])
        return new.holding([_keep_floats(model, item) for item in new.value])
    is_widened = type(old.value) is float and type(new.value) is int
    return (
        new.holding(float(new.value)) if is_widened and abs(new.value) < 2**53 else new
    )


def _check_new_parameters(spec: Spec, base: Spec, findings: list[Finding]) -> None:
    """Report a new parameter that nothing reads: it is probably a misspelt old one."""
    new = [name for name in spec.params if name not in base.params]
    if not new or spec.layers is None:
        return
    words = spec.changed(
        blocks={}, types={}, functions={}, params={}, rebind=[]
    ).words()
    for name in new:
        if name not in words:
            message = f"the base has no parameter {quote(name)}, and no step reads it"
            help = did_you_mean(name, base.params)
            findings.append(Finding(message, spec.params[name].place, help))
