"""Dtype policies, sizes and promotion."""

from typing import Any

from codegen.catalog.tensor import Tensor

FLOAT = "float32"
POLICIES = {"mixed_float16": "float16", "mixed_bfloat16": "bfloat16"}
BYTES: dict[str | None, int] = {
    "bool": 1,
    "bfloat16": 2,
    **{f"float{bits}": bits // 8 for bits in (16, 32, 64)},
    **{f"{u}int{bits}": bits // 8 for u in ("", "u") for bits in (8, 16, 32, 64)},
}
# Backends differ on what arithmetic gives for the wider dtypes.
_PORTABLE = frozenset(name for name, size in BYTES.items() if size < 8)


def of_policy(policy: Any) -> tuple[str | None, str | None]:
    """Return the dtypes of a layer's results and of its weights."""
    if policy is None:
        return FLOAT, FLOAT
    if not isinstance(policy, str) or is_quantized(policy) or policy == "int":
        return None, None
    return (POLICIES[policy], FLOAT) if policy in POLICIES else (policy, policy)


def is_quantized(policy: Any) -> bool:
    return isinstance(policy, str) and "_from_" in policy


def named(dtype: Any, default: str | None) -> str | None:
    """Return what a function's `dtype` argument asks for."""
    if dtype is None:
        return default
    return dtype if isinstance(dtype, str) and dtype != "int" else None


def promoted(*operands: Any) -> str | None:
    """Return the dtype of arithmetic on tensors and Python numbers."""
    if not all(isinstance(each, Tensor | int | float) for each in operands):
        return None
    dtypes = {each.dtype for each in operands if isinstance(each, Tensor)}
    if not dtypes <= _PORTABLE:
        return None
    floats = {dtype for dtype in dtypes if dtype and "float" in dtype}
    if floats:
        return floats.pop() if len(floats) == 1 else FLOAT
    if any(isinstance(each, float) for each in operands):
        return FLOAT
    if any(type(each) is int for each in operands):
        dtypes = dtypes - {"bool"} or {"int32"}
    dtypes = dtypes - {"bool"} or {"bool"}
    return dtypes.pop() if len(dtypes) == 1 else None


def floating(dtype: str | None) -> str | None:
    """Return the dtype of a function, such as `exp`, that makes floats of integers."""
    if dtype is None or dtype not in _PORTABLE:
        return None
    return dtype if "float" in dtype else FLOAT


def if_float(dtype: str | None) -> str | None:
    """Floats keep their dtype; for other dtypes the result depends on the backend."""
    return dtype if floating(dtype) == dtype else None
