"""Reads `to_yaml()` files. Their `!!python/` tags give plain data and run nothing."""

import struct
from typing import Any

import yaml

from codegen import limits

_NUMBER_FORMATS = {"f4": "<f", "f8": "<d", "i4": "<i", "i8": "<q"}


class _Loader(yaml.CSafeLoader):
    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Leave merge keys unknown: Keras wrote none, and they can grow without bound."""


def load_yaml(content: bytes | str) -> Any:
    """Raises `ValueError` with the cause."""
    try:
        depth = 0
        # The C loader has no limit of its own, and overflows the stack.
        for event in yaml.parse(content, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.MAX_CONFIG_DEPTH:
                raise ValueError(
                    f"its config is nested over {limits.MAX_CONFIG_DEPTH} levels deep"
                )
        return yaml.load(content, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        reason = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise ValueError(f"this is neither JSON nor valid YAML ({reason})") from None


def _plain(loader: _Loader, tag: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.ScalarNode):
        if tag in ("str", "unicode"):
            return node.value
        if tag in ("int", "long"):
            return int(node.value.rstrip("L"))
        content: Any = node.value
    elif isinstance(node, yaml.SequenceNode):
        content = loader.construct_sequence(node, deep=True)
    else:
        assert isinstance(node, yaml.MappingNode)
        content = loader.construct_mapping(node, deep=True)
    match tag.rpartition(".")[2], content:
        case ("tuple" | "list" | "dict", _):
            return content
        case ("dtype", {"args": [str(code), *_]}):
            return code
        case ("scalar", [str(code), raw]) | (
            "_reconstruct",
            {"state": [_, [], str(code), _, raw]},
        ) if code in _NUMBER_FORMATS and isinstance(raw, bytes | str):
            packed = raw.encode() if isinstance(raw, str) else raw
            if len(packed) == struct.calcsize(_NUMBER_FORMATS[code]):
                return struct.unpack(_NUMBER_FORMATS[code], packed)[0]
        case (_, {"listitems": items} | {"dictitems": items}):
            return items
    # It reads as a custom object, which is reported wherever it matters.
    return {"class_name": f"!!python/{tag}", "config": {}}


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _plain)
