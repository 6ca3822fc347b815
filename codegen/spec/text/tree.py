"""A spec's text as data in which every value knows where it was written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

from codegen.findings import Place, format_value

T = TypeVar("T")


class Node(Generic[T]):
    """A scalar, a `list[Node]` or a `dict[str, Node]`. Never changed once made.

    A scalar's `place` is its text without the quotes, a collection's is its first line,
    and an empty value's is its key. Aliases and variants share nodes.
    """

    __slots__ = ("key_place", "place", "value")

    def __init__(self, value: T, place: Place, key_place: Place | None = None) -> None:
        self.value = value
        self.place = place
        # Its key if it is in a mapping, else its own place.
        self.key_place = key_place or place

    def __repr__(self) -> str:
        return f"Node({self.value!r})"

    def __str__(self) -> str:
        return format_value(self.value)

    def holding(self, value: Any) -> Node[Any]:
        """Return a node with another value at the same place."""
        return Node(value, self.place, self.key_place)

    def plain(self) -> Any:
        """Return the data without its places."""
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return self.value

    def children(self) -> Iterable[Node[Any]]:
        """Return a list's items or a mapping's values."""
        if isinstance(self.value, dict):
            return self.value.values()
        return self.value if isinstance(self.value, list) else ()

    def scalars(self) -> Iterator[Node[Any]]:
        """Yield the scalars in it, in written order."""
        if not isinstance(self.value, list | dict):
            yield self
        for child in self.children():
            yield from child.scalars()


def locate(data: Any, place: Place) -> Node[Any]:
    """Return plain data as a tree whose nodes all have one place."""
    if isinstance(data, list | tuple):
        return Node([locate(item, place) for item in data], place)
    if isinstance(data, dict):
        return Node({key: locate(item, place) for key, item in data.items()}, place)
    return Node(data, place)
