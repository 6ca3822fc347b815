"""YAML 1.2 over libyaml's events, which carry places and quoting.

PyYAML's own loader reads `1e-4` as text and `no` as false, and accepts duplicate keys.
"""

import re
from typing import Any

import yaml

from codegen import limits
from codegen.findings import Finding, FindingsError, Place, quote
from codegen.spec.text.scalars import NUMBER, TIGHT_COLON, WORDS
from codegen.spec.text.tree import Node
from codegen.spec.text.tree_builder import SourceText, TreeBuilder
from codegen.spec.text.yaml_errors import explain, explain_cut, find_cut, intended_end

_TAG = "tag:yaml.org,2002:"
_TAGS = {f"{_TAG}{kind.__name__}": kind for kind in (str, int, float, bool)}
_COLLECTION_TAGS = (None, f"{_TAG}seq", f"{_TAG}map")
# Each repair reads the file again.
_MAX_REPAIRS = 20


class _CutError(Exception):
    """The parser would cut an unquoted expression at one of its commas or brackets."""


def read_yaml(document: SourceText, findings: list[Finding]) -> Node[Any] | None:
    """Return the tree, or `None` for an empty file. Raises `FindingsError`.

    An expression that lacks its quotes is reported and then read as if it had them, so
    that it does not hide the file's other mistakes.
    """
    text = document.text
    repairs = min(_MAX_REPAIRS, limits.MAX_VALUES // (len(text) + 1))
    while True:
        reader = _EventReader(document, text)
        try:
            reader.read()
        except _CutError as cut:
            start, end = cut.args
            finding = explain_cut(document, start, end)
            if not repairs:
                raise FindingsError(finding) from None
            findings.append(finding)
            repairs -= 1
            text = text[:start] + "=" * (end - start) + text[end:]
        else:
            findings += reader.builder.findings
            return reader.builder.root


class _EventReader:
    def __init__(self, document: SourceText, text: str) -> None:
        self.document = document
        # The document's text, with the repaired expressions blanked out.
        self.text = text
        self.builder = TreeBuilder()
        # Where each open collection starts, and whether it is in brackets.
        self.open: list[tuple[int, bool]] = []

    def read(self) -> None:
        event: Any
        try:
            for event in yaml.parse(self.text, yaml.CBaseLoader):
                if isinstance(event, yaml.ScalarEvent):
                    self._scalar(event)
                elif isinstance(event, yaml.CollectionStartEvent):
                    self._start(event)
                elif isinstance(event, yaml.CollectionEndEvent):
                    self._end(event)
                elif isinstance(event, yaml.AliasEvent):
                    self.builder.add_alias(event.anchor or "", self._place(event))
        except yaml.YAMLError as error:
            if cut := find_cut(self.text, error):
                raise _CutError(*cut) from None
            finding = explain(self.document, error)
            raise FindingsError(*self.builder.findings, finding) from None

    @property
    def _in_brackets(self) -> bool:
        return bool(self.open) and self.open[-1][1]

    def _place(self, event: Any) -> Place:
        return self.document.place(event.start_mark.index, event.end_mark.index)

    def _start(self, event: Any) -> None:
        place = self.document.place(event.start_mark.index)
        self._check_first_document(place)
        if event.tag not in _COLLECTION_TAGS:
            self._refuse_tag(event)
        self.open.append((event.start_mark.index, bool(event.flow_style)))
        is_list = isinstance(event, yaml.SequenceStartEvent)
        self.builder.open([] if is_list else {}, place, event.anchor)

    def _end(self, event: Any) -> None:
        start, is_flow = self.open.pop()
        end = event.end_mark.index
        self.builder.close(self.document.place(start, end) if is_flow else None)

    def _scalar(self, event: Any) -> None:
        start, end, text = event.start_mark.index, event.end_mark.index, event.value
        is_plain = not event.style
        if is_plain and self.text.startswith(text, end - len(text)):
            start = end - len(text)  # After any anchor or tag.
            self._check_not_cut(text, start)
            text = self._original_text(text, start)
        elif is_plain and not self._in_brackets:
            self._check_folded(start, end)
        elif event.style in ("'", '"') and not event.anchor and not event.tag:
            start, end = start + 1, end - 1
        place = self.document.place(start, end)
        if self.builder.wants_key:
            if is_plain and TIGHT_COLON.match(text) and self.text[end : end + 1] != ":":
                help = "put a space after the colon"
                self.builder.refuse(f"{quote(text)} is read as one key", place, help)
            self.builder.add_key(
                text, place, event.anchor, is_merge=is_plain and text == "<<"
            )
            return
        if is_plain and not text:
            if not self.open:
                return  # A document with nothing in it, as after a closing `---`.
            place = self.builder.key.place if self.builder.key else place
        self._check_first_document(place)
        value = self._resolve(text, place) if is_plain else text
        if event.tag:
            value = self._tagged(event, place)
        self.builder.add_scalar(value, place, event.anchor)

    def _original_text(self, text: str, start: int) -> str:
        """Return the text that a repair blanked out. A tuple is read as an expression."""
        written = self.document.text[start : start + len(text)]
        return f"={written}" if written != text and written[0] == "(" else written

    def _resolve(self, text: str, place: Place) -> Any:
        if text in WORDS:
            return WORDS[text]
        number = NUMBER.fullmatch(text)
        if not number:
            return text
        if number.lastgroup == "float":
            return float(text)
        base = 10 if number.lastgroup == "decimal" else 0
        return self.builder.integer(text, place, base)

    def _tagged(self, event: Any, place: Place) -> Any:
        kind = _TAGS.get(event.tag)
        value = event.value if kind is str else self._resolve(event.value, place)
        if kind is float and type(value) is int:
            return float(event.value) if event.value.isdecimal() else value
        if type(value) is not kind:
            self._refuse_tag(event)
        return value

    def _refuse_tag(self, event: Any) -> None:
        message = f"the tag {quote(event.tag.replace(_TAG, '!!'))} is not supported"
        help = "write the plain value, and put text that starts with `!` in quotes"
        if "python/" in event.tag:
            help = (
                "remove the tag; `keras-codegen import` reads a model that Keras saved"
            )
        self.builder.refuse(message, self._place(event), help)

    def _check_first_document(self, place: Place) -> None:
        if self.builder.root:
            help = (
                "remove the `---` above, or move what follows it to a file of its own"
            )
            self.builder.refuse("a spec is one YAML document", place, help)

    def _check_not_cut(self, text: str, start: int) -> None:
        """Catch `{units: =max(a, b)}`, which YAML reads as two entries without an error."""
        if self._in_brackets and text.count("(") > text.count(")"):
            end = intended_end(self.text, start)
            if end and end > start + len(text):
                raise _CutError(start, end)

    def _check_folded(self, start: int, end: int) -> None:
        """Catch a step indented too far, which YAML joins to the line above it."""
        key = self.builder.key
        if key and key.value == "description":
            return
        # After a key, `- b` may continue a subtraction.
        step = re.compile(r"\n *(- +[A-Z].*)" if key else r"\n *(- .*)")
        if match := step.search(self.text, start, end):
            self.builder.refuse(
                "wrong indent: this step is read as part of the line above",
                self.document.place(*match.span(1)),
                "line its `-` up with the `-` of the step above",
            )
