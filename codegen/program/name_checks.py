"""Checks the names that a spec chooses."""

import keyword
import re
import unicodedata
from collections.abc import Iterable

from pydantic import BaseModel

from codegen.catalog.reserved_names import MODEL_ATTRIBUTES
from codegen.expr.functions import CONSTANTS, FUNCTIONS, TYPES
from codegen.expr.names import NAMESPACES
from codegen.findings import Finding, Place, format_value, quote
from codegen.program.nodes import PREVIOUS, TRAINING
from codegen.spec.default_names import camel_case, snake_case

# A field would hide these from the annotations and defaults that follow it.
_IN_CLASS_BODY = ("bool", "float", "int", "list", "str", "tuple", "Field", "Literal")
# What the generated subclass adds to `keras.Model`.
GENERATED_MODEL_ATTRIBUTES = (
    "build_from_inputs",
    "conform",
    "make_inputs",
    "make_layers",
    "params",
)
# The interpreter writes `?` for a part of a name that it cannot know.
_SCOPE_NAME = re.compile(r"[A-Za-z0-9_.>?\\-]+")


def check_variable(name: str, place: Place) -> list[Finding]:
    """Check the name of a label, a parameter, a weight, a `let` or a loop variable."""
    if name == TRAINING:
        message = "`training` is reserved for the mode that Keras sets on each call"
        help = "choose another name; a value of your own is the same in training and in inference"
        return [Finding(message, place, help)]
    return _check_identifier(name, place)


def _check_identifier(name: str, place: Place) -> list[Finding]:
    help = f"choose another name, such as `{name.strip('_') or 'x'}_`"
    if not name.isidentifier():
        reason = "is not a valid name"
        help = "use letters, digits and `_`, and do not start with a digit"
    elif (normal := unicodedata.normalize("NFKC", name)) != name:
        reason, help = (
            "is changed by Python's Unicode normalization",
            f"write `{normal}`",
        )
    elif keyword.iskeyword(name):
        reason = "is a Python keyword"
    elif name.startswith("__"):
        reason = "starts with `__`, which Python reserves"
    elif name == PREVIOUS:
        reason = "always stands for the previous step's result"
        help = "choose another name; a loop without a variable is `repeat: n`"
    elif name in NAMESPACES:
        reason = f"would hide `keras.{name}`"
    else:
        return []
    return [Finding(f"{quote(name)} {reason}", place, help)]


def check_field(name: str, place: Place, records: Iterable[str]) -> list[Finding]:
    """Check a name that becomes a field of a Pydantic class."""
    if findings := _check_identifier(name, place):
        return findings
    if name.startswith("_"):
        reason, better = "starts with `_`", name.lstrip("_")
    elif name.startswith(("model_validate", "model_dump")):
        reason, better = "starts like a method of its class", f"my_{name}"
    elif name in {"Config", *dir(BaseModel), *dir(type(BaseModel))}:
        reason, better = "is an attribute of every Pydantic class", f"{name}_"
    elif name in _IN_CLASS_BODY or name in records:
        reason, better = "is the name of a type", f"{snake_case(name)}_"
    else:
        return []
    message = f"`{name}` cannot be a field of a Pydantic class: it {reason}"
    return [Finding(message, place, f"choose another name, such as `{better}`")]


def check_function(name: str, place: Place) -> list[Finding]:
    if name in (*FUNCTIONS, *CONSTANTS, *TYPES):
        message = f"the language already has `{name}`"
        return [Finding(message, place, "choose another name")]
    return check_variable(name, place) or _check_lower_case(name, place, "a function")


def check_entry_point(name: str, place: Place) -> list[Finding]:
    """Check a name that becomes a method of the subclass, and `<name>_model`."""
    if name in MODEL_ATTRIBUTES or name in GENERATED_MODEL_ATTRIBUTES:
        message = f"`{name}` is an attribute of every model, which the entry point's method would hide"
        return [Finding(message, place, f"choose another name, such as `run_{name}`")]
    return _check_identifier(name, place) or _check_lower_case(
        name, place, "an entry point"
    )


def _check_lower_case(name: str, place: Place, what: str) -> list[Finding]:
    if name[0].isupper() or name[0] == "_":
        message = f"{what} is named in snake_case, got `{name}`"
        return [Finding(message, place, f"write `{snake_case(name).lstrip('_')}`")]
    return []


def check_class(name: str, place: Place, what: str) -> list[Finding]:
    """Check the name of a block or a type."""
    if findings := _check_identifier(name, place):
        return findings
    if name[0].islower() or name[0] == "_":
        message = f"a {what} is named in CamelCase, got `{name}`"
        return [Finding(message, place, f"write `{camel_case(name)}`")]
    if name == "Literal":
        return [
            Finding(
                "`Literal` is reserved for a type that lists choices",
                place,
                "choose another name",
            )
        ]
    return []


def check_layer_name(name: object, place: Place) -> list[Finding]:
    if isinstance(name, str) and name and "/" not in name and "\0" not in name:
        return []
    message = f"a layer's name is text without `/`, got {format_value(name)}"
    return [Finding(message, place, "Keras builds its weights' paths with `/`")]


def untraceable(layers: Iterable[tuple[str, Place]]) -> list[Finding]:
    """Warn of the layer names that TensorFlow accepts eagerly, but not in a graph."""
    odd = {place: name for name, place in layers if not _SCOPE_NAME.fullmatch(name)}
    return [
        Finding(
            f"TensorFlow cannot `fit` or `predict` with a layer named {quote(name)}",
            place,
            "it takes ASCII letters, digits, `_`, `.` and `-`",
            severity="warning",
        )
        for place, name in odd.items()
    ]
