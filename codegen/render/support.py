"""The fixed text of a package's `_support.py`, from the Python files in `templates/`.

Those files are already formatted, so they are copied as they are.
"""

from collections.abc import Set
from functools import cache
from importlib.resources import files

# The sections that only some packages get, and the names that call for each.
_OPTIONAL = {
    "_shared_blocks.py": {"SharedBlock", "reads_each_shape"},
    "_unread_layers.py": {"reads_every_layer"},
}
# An optional section starts here. Its imports, above, are those that the core has too.
_START = "# ---- "


def support_sections(needed: Set[str]) -> list[str]:
    """Return the core, and the sections that define any of the `needed` names."""
    texts = (_text(file) for file, names in _OPTIONAL.items() if names & needed)
    return [_text("_support.py"), *(text[text.index(_START) :] for text in texts)]


@cache
def _text(file: str) -> str:
    return files("codegen.templates").joinpath(file).read_text("utf-8")
