"""How every imported spec names and declares things, whether read from a file or traced."""

from collections.abc import Sequence
from typing import Any

from codegen.catalog import lookup

# The counters of loops, outermost first.
COUNTERS = "ijk"
# By the number of axes without the batch.
_INPUT_WORDS = {2: "sequence", 3: "image", 4: "volume"}
_NOT_FOR_BLOCKS = ("INPUT", "LITERAL", "TODO")


def input_word(axes: int) -> str:
    """Return the label for an input that has no name. `axes` do not count the batch."""
    return _INPUT_WORDS.get(axes, "features")


def input_entry(
    shape: Sequence[int | None],
    dtype: str | None,
    name: str | None,
    batch_size: int | None,
) -> Any:
    """Return an entry of `inputs`: the shape alone, if all else is at its default."""
    details = {
        "dtype": dtype if dtype != "float32" else None,
        "name": name,
        "batch_size": batch_size,
    }
    stated = {key: value for key, value in details.items() if value is not None}
    return {"shape": list(shape), **stated} if stated else list(shape)


def renamed_keys(keys: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Return a warning for each key of a model's inputs or outputs that its label changes."""
    return [
        f"the key `{key}` cannot be a label here, and is `{label}` now"
        for key, label in zip(keys, labels, strict=True)
        if key != label and len(keys) > 1
    ]


def block_name(word: str) -> str:
    """Add `Block` to a word that means something else as a step."""
    is_taken = lookup.find("layer", word) or word.upper() in _NOT_FOR_BLOCKS
    return f"{word}Block" if is_taken else word


def step_value(arguments: dict[str, Any], obvious: str | None) -> Any:
    """Return nothing, the `obvious` argument alone, or all of them."""
    if len(arguments) != 1:
        return arguments or None
    ((key, value),) = arguments.items()
    is_plain = value is not None and not isinstance(value, dict)
    return value if is_plain and key == obvious else arguments
