"""Added to the `_support.py` of packages that give a block a dtype, from the first comment on."""

import functools
from collections.abc import Callable
from typing import Any

import keras
from keras import tree

from ._masks import with_mask_of
from ._support import Tensor, default_policy

# ---- A block with a dtype of its own


def with_dtype(block: Callable[..., Any], dtype: str | None) -> Callable[..., Any]:
    """Give a block's layers this dtype policy, and cast its float inputs as a layer does."""
    if dtype is None:
        return block
    policy = keras.dtype_policies.get(dtype)

    def cast(x: Tensor) -> Tensor:
        converted = policy.convert_input(x, True, policy.compute_dtype)
        return x if converted is x else with_mask_of(converted, x)

    @functools.wraps(block)
    def apply(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = tree.map_structure(cast, (args, kwargs))
        with default_policy(policy):
            return block(*args, **kwargs)

    return apply
