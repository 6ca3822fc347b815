"""The fixed text of a package's `_support.py`, from the Python files in `templates/`.

Those files are already formatted, so they are copied as they are.
"""

import re
from collections.abc import Set
from functools import cache
from importlib.resources import files

# The sections that only some packages get, each after those that it imports from, and
# the names that call for each.
_OPTIONAL = {
    "_shared_blocks": {"SharedBlock", "reads_each_shape"},
    "_unread_layers": {"reads_every_layer"},
    "_masks": {"mask_of", "with_mask", "with_mask_of"},
    "_block_dtypes": {"with_dtype"},
    "_cells": {"GeneratedCell"},
    "_applications": {"renamed"},
    "_taps": {"tapped"},
    "_own_functions": {"register_functions"},
    "_find_layer": {"find_layer"},
    "_entry_points": {"entry_model", "entry_point", "inputs_of", "layers_of"},
    "_reused_blocks": {"reuse_block"},
}
# An optional section starts here. Above, it imports only what the core and other
# sections have.
_START = "# ---- "

# The functions that generated code may import from `_support.py`.
SUPPORT_FUNCTIONS = frozenset(
    {"as_int", "as_ints", "as_model", "defaults_from", "eagerly", "infer"}
    | {"default_policy", "params_of", "rename_ops"}
    | {name for names in _OPTIONAL.values() for name in names if name.islower()}
)


def support_sections(needed: Set[str]) -> list[str]:
    """Return the core, and the sections that define any of the `needed` names."""
    chosen = {module for module, names in _OPTIONAL.items() if names & needed}
    for module in reversed(_OPTIONAL):
        if module in chosen:
            chosen.update(re.findall(r"^from \.(\w+)", _text(module), re.MULTILINE))
    texts = (_text(module) for module in _OPTIONAL if module in chosen)
    return [_text("_support"), *(text[text.index(_START) :] for text in texts)]


@cache
def _text(module: str) -> str:
    return files("codegen.templates").joinpath(f"{module}.py").read_text("utf-8")
