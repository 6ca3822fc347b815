"""The forms that values take in more than one part of a spec."""

from typing import Annotated, Any

from pydantic import AfterValidator

from codegen.spec.sections import Free, Written
from codegen.spec.text.tree import Node


def _check_label(text: str) -> str:
    if not text.isidentifier():
        raise ValueError("use letters, digits and `_`, and do not start with a digit")
    return text


def listed(node: Node[Any]) -> Node[Any]:
    """Read a lone item as a list of one."""
    return node if isinstance(node.value, list) else node.holding([node])


Text = Annotated[Node[str], Written("text", located=str)]
Description = Annotated[str, Written("text")]
Label = Annotated[
    Node[str],
    Written("a label", located=Annotated[str, AfterValidator(_check_label)]),
]
Labels = Annotated[list[Label], Written("a list of labels", prepare=listed)]
# Text that is an expression with or without its `=`, or a literal scalar.
Formula = Annotated[
    Node[str | bool | int | float],
    Written("an expression", located=str | bool | int | float),
]
Mapping = Annotated[dict[str, Free], Written("a mapping")]
