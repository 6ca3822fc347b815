"""Builds the tree of `Node`s for both readers, and enforces the limits on its size."""

import re
from bisect import bisect_right
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from codegen import limits
from codegen.findings import (
    Finding,
    FindingsError,
    Place,
    did_you_mean,
    format_value,
    quote,
)
from codegen.limits import weight_of
from codegen.spec.text.tree import Node

TOO_DEEP = f"the file nests more than {limits.MAX_VALUE_DEPTH} levels deep"


class SourceText:
    """A file's text, and the places of its characters."""

    def __init__(self, text: str, path: Path) -> None:
        self.text = re.sub(r"\r\n?", "\n", text)
        self.path = path
        self._ends = [match.end() for match in re.finditer("\n", self.text)]

    def line_at(self, index: int) -> tuple[int, int]:
        """Return where the line that holds a character starts and ends."""
        end = self.text.find("\n", index)
        return self.text.rfind("\n", 0, index) + 1, len(self.text) if end < 0 else end

    def place(self, start: int, end: int | None = None) -> Place:
        """Return the place of a part of the text, cut at its first line's end."""
        line = bisect_right(self._ends, start)
        stop = self._ends[line] - 1 if line < len(self._ends) else len(self.text)
        column = start - (self._ends[line - 1] if line else 0)
        length = (stop if end is None else min(end, stop)) - start
        return Place(self.path, line + 1, column + 1, max(length, 1))


class _Built(NamedTuple):
    node: Node[Any]
    # With aliases expanded.
    size: int
    height: int


class _Open:
    """A list or a mapping that is still being read."""

    def __init__(self, node: Node[Any], anchor: str | None, size_before: int) -> None:
        self.node = node
        self.anchor = anchor
        self.size_before = size_before
        self.height = 0
        self.key: Node[str] | None = None
        self.is_merge = False
        self.merged: dict[str, Node[Any]] = {}


class TreeBuilder:
    """Takes a document's values in order. Keys are always text, as they are in JSON."""

    def __init__(self) -> None:
        self.root: Node[Any] | None = None
        self.findings: list[Finding] = []
        self._open: list[_Open] = []
        self._anchors: dict[str, _Built] = {}
        self._size = 0

    @property
    def wants_key(self) -> bool:
        if not self._open:
            return False
        return self._open[-1].key is None and type(self._open[-1].node.value) is dict

    @property
    def key(self) -> Node[str] | None:
        """The key whose value comes next."""
        return self._open[-1].key if self._open else None

    def add_key(
        self,
        text: str,
        place: Place,
        anchor: str | None = None,
        *,
        is_merge: bool = False,
    ) -> None:
        self._open[-1].key = self._scalar(text, place, anchor)
        self._open[-1].is_merge = is_merge

    def add_scalar(self, value: Any, place: Place, anchor: str | None = None) -> None:
        self._attach(self._scalar(value, place, anchor), 0)

    def add_alias(self, anchor: str, place: Place) -> None:
        if any(parent.anchor == anchor for parent in self._open):
            self.refuse(
                f"the alias {quote('*' + anchor)} is inside its own anchor", place
            )
        if anchor not in self._anchors:
            help = did_you_mean(anchor, self._anchors)
            help = help or "put text that starts with `*` in quotes"
            self.refuse(
                f"no anchor {quote('&' + anchor)} comes before this", place, help
            )
        node, size, height = self._anchors[anchor]
        self._grow(size, height, place)
        if not self.wants_key:
            self._attach(node, height)
        elif isinstance(node.value, str):
            self.add_key(node.value, place)
        else:
            self.refuse(f"a key must be text, got {format_value(node.value)}", place)

    def open(self, empty: Any, place: Place, anchor: str | None = None) -> None:
        """Start a list or a mapping."""
        if self.wants_key:
            help = (
                "write one pair of braces; a value is computed with `=`, as in `=width`"
            )
            self.refuse("a key must be text, not a list or a mapping", place, help)
        self._open.append(_Open(Node(empty, place), anchor, self._size))
        self._grow(1, 0, place)

    def close(self, place: Place | None = None) -> None:
        """End a list or a mapping, whose whole `place` is known only now."""
        closed = self._open.pop()
        value = closed.node.value
        if closed.merged:
            value = closed.merged | value
        node = Node(value, place or closed.node.place)
        if closed.anchor:
            size = self._size - closed.size_before
            self._anchors[closed.anchor] = _Built(node, size, closed.height + 1)
        self._attach(node, closed.height + 1)

    def integer(self, digits: str, place: Place, base: int = 10) -> int:
        if len(digits) > limits.MAX_NUMBER_DIGITS:
            self.refuse(f"the number has over {limits.MAX_NUMBER_DIGITS} digits", place)
        return int(digits, base)

    def refuse(self, message: str, place: Place, help: str | None = None) -> NoReturn:
        raise FindingsError(*self.findings, Finding(message, place, help)) from None

    def _scalar(self, value: Any, place: Place, anchor: str | None) -> Node[Any]:
        node, size = Node(value, place), weight_of(value)
        if anchor:
            self._anchors[anchor] = _Built(node, size, 0)
        self._grow(size, 0, place)
        return node

    def _grow(self, size: int, height: int, place: Place) -> None:
        self._size += size
        if self._size > limits.MAX_VALUES:
            message = f"the file has over {limits.MAX_VALUES:,} keys and values, with its aliases expanded"
            self.refuse(
                message, place, "use a block or a loop for the parts that repeat"
            )
        if len(self._open) + height > limits.MAX_VALUE_DEPTH:
            self.refuse(TOO_DEEP, place, "move the inner steps into a block")

    def _attach(self, node: Node[Any], height: int) -> None:
        if not self._open:
            self.root = node
            return
        parent = self._open[-1]
        parent.height = max(parent.height, height)
        key, parent.key = parent.key, None
        values = parent.node.value
        if key is None:
            values.append(node)
        elif parent.is_merge:
            self._merge(parent, node, key.place)
        elif key.value in values:
            first = values[key.value].key_place.line
            message = f"duplicate key {quote(key.value)}, first written on line {first}"
            help = "remove or rename one of the two"
            if len(self._open) > 1 and type(self._open[-2].node.value) is list:
                help += "; if this starts a new item, put `- ` before it"
            if len(self.findings) < limits.MAX_STRUCTURE_MISTAKES:
                self.findings.append(Finding(message, key.place, help))
        else:
            values[key.value] = Node(node.value, node.place, key.place)

    def _merge(self, parent: _Open, node: Node[Any], place: Place) -> None:
        for source in node.value if isinstance(node.value, list) else [node]:
            if not isinstance(source.value, dict):
                self.refuse(
                    f"`<<` merges mappings, got {format_value(source.value)}", place
                )
            for key, value in source.value.items():
                parent.merged.setdefault(key, value)
