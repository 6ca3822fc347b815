"""Validates a tree of `Node`s with Pydantic. A mistake becomes a finding, and checking goes on."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    GetCoreSchemaHandler,
    ValidationError,
)
from pydantic_core import (
    ErrorDetails,
    PydanticCustomError,
    core_schema,
)

from codegen.findings import (
    Finding,
    Place,
    did_you_mean,
    format_value,
    nearest_spelling,
    quote,
)
from codegen.limits import check_count
from codegen.spec.text.scalars import TIGHT_COLON
from codegen.spec.text.tree import Node

Entries = dict[str, Node[Any]]

_REPORTED = "reported"


class _Context(NamedTuple):
    findings: list[Finding]
    # Results so far, so that the second validation, without the wrong keys, reuses them.
    done: dict[tuple["ReadWith", Node[Any]], Any]


class Written:
    """Annotates a field with the form that its node's value must have.

    `expected` says that form in words. The field holds the bare value, or the node if
    `located` gives the value's type. `prepare` rewrites a short form as the long one.
    """

    def __init__(
        self,
        expected: str,
        *,
        located: Any = None,
        prepare: Callable[[Node[Any]], Node[Any]] | None = None,
    ) -> None:
        self.expected = expected
        self.located = located
        self.prepare = prepare

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        inner = (
            handler.generate_schema(self.located) if self.located else handler(source)
        )
        choices = inner["expected"] if inner["type"] == "literal" else []
        validate = partial(
            self._validate, [each for each in choices if isinstance(each, str)]
        )
        return core_schema.with_info_wrap_validator_function(validate, inner)

    def _validate(
        self, choices: list[str], node: Node[Any], handler: Any, info: Any
    ) -> Any:
        if self.prepare:
            node = self.prepare(node)
        try:
            value = handler(node.value)
        except ValidationError as error:
            details = [each for each in error.errors() if each["type"] != _REPORTED]
            if details:
                info.context.findings.append(self._explain(node, details[0], choices))
                check_count(info.context.findings)
            raise PydanticCustomError(_REPORTED, "") from None
        return node.holding(value) if self.located else value

    def _explain(
        self, node: Node[Any], details: ErrorDetails, choices: list[str]
    ) -> Finding:
        help = None
        if details["type"] == "value_error":
            help = str(details["ctx"]["error"])
        elif choices and isinstance(node.value, str):
            help = did_you_mean(node.value, choices)
        elif isinstance(node.value, str) and TIGHT_COLON.match(node.value):
            help = "put a space after the colon"
        message = f"expected {self.expected}, got {format_value(node.value)}"
        return Finding(message, node.place, help)


class ReadWith:
    """Annotates a field whose node is read by a function that adds its own findings.

    Its models are then built only when a spec has that field.
    """

    def __init__(self, read: Callable[[Node[Any], list[Finding]], Any]) -> None:
        self.read = read

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(self._validate)

    def _validate(self, node: Node[Any], info: Any) -> Any:
        findings, done = info.context
        if (self, node) not in done:
            done[self, node] = self.read(node, findings)
        return done[self, node]


class Unchecked:
    """Annotates a field that holds what it is given, such as a free-form node."""

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        return core_schema.any_schema()


Free = Annotated[Node[Any], Unchecked()]


class Section(BaseModel):
    """A mapping with known keys. A key whose value is wrong keeps its default."""

    model_config = ConfigDict(
        defer_build=True,
        extra="forbid",
        frozen=True,
        strict=True,
    )

    # What messages call it.
    title: ClassVar[str]
    # Keys that must be written, though their fields have a default so that checking can go on.
    needs: ClassVar[tuple[str, ...]] = ()
    # Keys for which `null` is a value. Elsewhere it is the same as leaving the key out.
    nullable: ClassVar[tuple[str, ...]] = ()
    # The key to suggest for a word that users write in its place.
    synonyms: ClassVar[dict[str, str]] = {}

    # Its key, or where a step names its layer or its kind.
    place: Annotated[Place, Unchecked()]
    # Whether part of it was wrong and left out. That has been reported.
    damaged: bool = False

    @classmethod
    @cache
    def fields_by_key(cls) -> dict[str, str]:
        """Return the field for each key that a spec may write."""
        return {
            field.alias or name: name
            for name, field in cls.model_fields.items()
            if name not in Section.model_fields and not field.exclude
        }

    @classmethod
    def expand(cls, node: Node[Any]) -> Node[Any]:
        """Return the mapping that a short form stands for."""
        return node

    @classmethod
    def advise(cls, key: str) -> str:
        """Return help for a key that resembles none of the known ones."""
        return "the keys are " + ", ".join(map(quote, cls.fields_by_key()))

    @classmethod
    def read(cls, node: Node[Any], findings: list[Finding]) -> Self:
        """Check a node, add its mistakes to `findings`, and return the valid part."""
        entries = cls.expand(node).value
        if isinstance(entries, dict):
            return cls.read_entries(entries, node.key_place, findings)
        message = (
            f"expected {cls.title} to be a mapping, got {format_value(node.value)}"
        )
        findings.append(Finding(message, node.place, cls.advise("")))
        return cls.model_construct(place=node.key_place, damaged=True)

    @classmethod
    def read_entries(
        cls, entries: Entries, place: Place, findings: list[Finding], **given: Any
    ) -> Self:
        known = cls._known_entries(entries, findings)
        damaged = len(known) < len(entries)
        known = {
            key: node
            for key, node in known.items()
            if node.value is not None or key in cls.nullable
        }
        for key in cls.needs:
            if key not in known:
                damaged = True
                message, at = f"{cls.title} needs `{key}`", place
                if key in entries:
                    message, at = f"`{key}` has no value", entries[key].key_place
                findings.append(Finding(message, at))
        data = {**known, **given, "place": place, "damaged": damaged}
        check_count(findings)
        return cls._validate_rest(data, findings)

    @classmethod
    def _validate_rest(cls, data: dict[str, Any], findings: list[Finding]) -> Self:
        """Validate, and leave out the keys that fail; their annotations report them."""
        context = _Context(findings, {})
        try:
            return cls.model_validate(data, context=context)
        except ValidationError as error:
            failed = {details["loc"][0] for details in error.errors()}
        valid = {key: node for key, node in data.items() if key not in failed}
        return cls.model_validate(valid | {"damaged": True}, context=context)

    @classmethod
    def read_key(cls, key: str, node: Node[Any], findings: list[Finding]) -> Any:
        """Return what the field for `key` would hold if `node` were written there."""
        if node.value is None and key not in cls.needs:
            return cls.model_fields[cls.fields_by_key()[key]].default
        section = cls._validate_rest({key: node, "place": node.place}, findings)
        return getattr(section, cls.fields_by_key()[key])

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def scalars(self) -> Iterator[Node[Any]]:
        """Yield the located scalars in it, and in the sections inside it."""
        for _, value in self:
            yield from _scalars(value)

    def words(self) -> set[str]:
        """Return every word in it that could be the name of a variable."""
        texts = (node.value for node in self.scalars() if isinstance(node.value, str))
        return {word for text in texts for word in re.findall(r"(?<![\w.])\w+", text)}

    @classmethod
    def _known_entries(cls, entries: Entries, findings: list[Finding]) -> Entries:
        """Report unknown keys. A misspelt one is read as the right one, to avoid more errors."""
        keys, known, empty = cls.fields_by_key(), {}, None
        for key, node in entries.items():
            if key in keys:
                known[key] = node
                empty = key if node.value is None else None
                continue
            unwritten = [each for each in keys if each not in entries]
            word = key
            if key in cls.synonyms:
                word = cls.synonyms[key]
                unwritten = [each for each in unwritten if each == word]
            help = did_you_mean(word, unwritten)
            if empty:
                help = f"if it belongs under the empty `{empty}` above, indent it"
            elif meant := nearest_spelling(word, unwritten):
                known[meant] = node
            message = f"{cls.title} has no key {quote(key)}"
            findings.append(Finding(message, node.key_place, help or cls.advise(key)))
            check_count(findings)
        return known


def _scalars(value: Any) -> Iterator[Node[Any]]:
    if isinstance(value, Section | Node):
        yield from value.scalars()
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item)
