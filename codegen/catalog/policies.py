"""What the dtype policy of a block does to the layers and tensors inside it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from codegen.catalog import lookup
from codegen.catalog.rules.dtypes import of_policy
from codegen.catalog.tensor import Instance, Tensor

T = TypeVar("T", bound=Tensor)


def under_policy(
    name: str, arguments: Mapping[str, Any], policy: Any
) -> Mapping[str, Any]:
    """Give a layer, and the layers among its arguments, the policy unless they have one."""
    signature = lookup.find("layer", name)
    if policy is None or (signature and "ignores_policy" in signature.flags):
        return arguments
    changed = {key: _part(value, policy) for key, value in arguments.items()}
    return changed | ({"dtype": policy} if changed.get("dtype") is None else {})


def cast_to_policy(tensor: T, policy: Any) -> T:
    """Return the tensor as a layer of that policy gets it, which casts only floats."""
    is_float = tensor.dtype is not None and "float" in tensor.dtype
    return replace(tensor, dtype=of_policy(policy)[0]) if is_float else tensor


def _part(value: Any, policy: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_part(item, policy) for item in value)
    if isinstance(value, Instance) and lookup.find("layer", value.name):
        return Instance(
            value.name, dict(under_policy(value.name, value.arguments, policy))
        )
    return value
