"""The default names of a spec's package, classes and layers."""

import keyword
import os
import re
from pathlib import Path

from codegen.namespace import identifier


def default_name(path: Path) -> str:
    # File names are UTF-8, as specs are, whatever the locale.
    return package_name(os.fsencode(path.stem).decode(errors="replace"))


def package_name(text: str) -> str:
    """Return the nearest name that Python can import."""
    name = identifier(text, "model_")
    return f"{name}_model" if keyword.iskeyword(name) else name


def camel_case(name: str) -> str:
    """Return the name of a spec's model as a class, or as a block."""
    camel = "".join(part[:1].upper() + part[1:] for part in name.split("_"))
    is_free = camel.isidentifier() and not keyword.iskeyword(camel)
    return camel if is_free else f"Model{camel}"


def snake_case(name: str) -> str:
    """Return `conv2d_transpose` for `Conv2DTranspose`, and `relu` for `ReLU`."""
    name = name.replace("PReLU", "Prelu").replace("ReLU", "Relu")
    return re.sub(r"(?<=[^_])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()
