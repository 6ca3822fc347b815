"""Reads a file's bytes, or an option's text, into a tree of `Node`s."""

from pathlib import Path
from typing import Any

from codegen import limits
from codegen.findings import Finding, FindingsError, Place
from codegen.spec.text.tree import Node, locate
from codegen.spec.text.tree_builder import SourceText
from codegen.spec.text.yaml_reader import read_yaml

SUFFIXES = (".yaml", ".yml", ".json")


def read_tree(data: bytes, path: Path, findings: list[Finding]) -> Node[Any] | None:
    """Return a file's tree, or `None` if it cannot be read. Mistakes go to `findings`."""
    try:
        document = _decode(data, path)
        if document.text.startswith("```"):
            message = "the file starts with a Markdown code fence"
            help = "remove its first and last lines"
            raise FindingsError(Finding(message, document.place(0), help))
        if path.suffix.lower() == ".json":
            from codegen.spec.text.json_reader import read_json

            tree = read_json(document, findings)
        else:
            tree = read_yaml(document, findings)
    except FindingsError as error:
        findings += error.findings
        return None
    if tree is None:
        help = "a spec needs `inputs` and `layers`, or `blocks` for a library"
        findings.append(Finding("the file is empty", Place(path), help))
    return tree


def read_value(text: str, place: Place) -> Node[Any]:
    """Read one YAML value, as `--set` takes it, at `place`. Raises `FindingsError`."""
    findings: list[Finding] = []
    try:
        data = text.encode(errors="surrogatepass")
        tree = read_yaml(_decode(data, place.path), findings)
    except FindingsError as error:
        findings += error.findings
    if findings:
        raise FindingsError(*(each._replace(place=place) for each in findings))
    return locate(tree.plain() if tree else None, place)


def _decode(data: bytes, path: Path) -> SourceText:
    if len(data) > limits.MAX_FILE_BYTES:
        message = f"the file is larger than {limits.MAX_FILE_BYTES:,} bytes"
        help = "use a block or a loop for the parts that repeat"
        raise FindingsError(Finding(message, Place(path), help))
    try:
        return SourceText(data.decode("utf-8-sig"), path)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode()
        place = SourceText(before, path).place(len(before.replace("\r\n", "\n")))
        help = "save it with the encoding UTF-8"
        raise FindingsError(
            Finding("the file is not UTF-8 text", place, help)
        ) from None
