"""JSON: `json` decides what the file means, and its tokens give the places."""

import json
import re
from contextlib import suppress
from typing import Any

from codegen.findings import Finding, FindingsError
from codegen.spec.text.tree import Node
from codegen.spec.text.tree_builder import SourceText, TreeBuilder

# Enough for text that is known to be valid.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s\[\]{},:]+')
# Keyed by the text at the position of the error.
_ADVICE = {
    r"//|/\*|#": "JSON has no comments; remove it, or write the spec in YAML",
    r"None|True|False": "JSON writes `null`, `true` and `false`",
    r"['\u201c\u201d]": 'JSON puts text in straight double quotes: "',
    r",\s*[\]}]": "remove the comma after the last item",
    r"[A-Za-z_=]": "put keys and text in double quotes",
}


def read_json(document: SourceText, findings: list[Finding]) -> Node[Any] | None:
    """Return the tree, or `None` for an empty file. Raises `FindingsError`."""
    if not document.text.strip():
        return None
    try:
        with suppress(RecursionError):  # The builder says where it nests too deep.
            json.loads(document.text, parse_int=str)
    except json.JSONDecodeError as error:
        raise FindingsError(_explain(document, error)) from None
    builder = TreeBuilder()
    starts = []
    for token in _TOKEN.finditer(document.text):
        if token[0] in "[{":
            starts.append(token.start())
            builder.open([] if token[0] == "[" else {}, document.place(*token.span()))
        elif token[0] in "]}":
            builder.close(document.place(starts.pop(), token.end()))
        else:
            _add_scalar(builder, document, token)
    findings += builder.findings
    return builder.root


def _add_scalar(
    builder: TreeBuilder, document: SourceText, token: re.Match[str]
) -> None:
    quotes = token[0].startswith('"')
    place = document.place(token.start() + quotes, token.end() - quotes)
    is_integer = token[0].lstrip("-").isdecimal()
    value: Any = (
        builder.integer(token[0], place) if is_integer else json.loads(token[0])
    )
    if quotes and re.search("[\ud800-\udfff]", value):
        builder.refuse("the text contains half of a surrogate pair", place)
    if builder.wants_key:
        builder.add_key(value, place)
    else:
        builder.add_scalar(value, place)


def _explain(document: SourceText, error: json.JSONDecodeError) -> Finding:
    text, index = document.text, error.pos
    cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(
        " starting"
    )
    before = text[:index].rstrip()
    # Python 3.13 points at a trailing comma, and earlier versions past it.
    if before.endswith(",") and text.startswith(("]", "}"), index):
        index = len(before) - 1
    if re.compile(r",\s*[\]}]").match(text, index):
        cause = "there is a comma after the last item"
    advice = (help for at, help in _ADVICE.items() if re.compile(at).match(text, index))
    place = document.place(index, index + 1)
    return Finding(f"this is not valid JSON: {cause}", place, next(advice, None))
