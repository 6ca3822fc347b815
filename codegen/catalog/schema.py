"""The JSON Schema of Keras objects as a spec writes them."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from codegen.catalog import lookup
from codegen.catalog.rules.dtypes import POLICIES
from codegen.catalog.signature import Argument, Family, Signature

Schema = dict[str, Any]

# Some editors read `None`, `1e-4` and `10_000` as text.
NOT_REALLY_TEXT = r"^(None|[-+.0-9][-+.0-9_eE]*)$"
_EXPRESSION = f"^=|{NOT_REALLY_TEXT}"
# A step's own keys that may stand among its layer's arguments.
_LIFTED = {
    "name": Argument(False, types=("string", "null")),
    "trainable": Argument(False, True, types=("boolean",)),
}


class SchemaDefinitions:
    """The named parts of a schema, each made when it is first referred to."""

    def __init__(self) -> None:
        self.parts: dict[str, Schema] = {}
        self._kinds: dict[str, str] = {}

    def refer(self, name: str, make: Callable[[], Schema]) -> Schema:
        if name not in self.parts:
            self.parts[name] = {}  # It may refer to itself.
            self.parts[name] = make()
        return {"$ref": f"#/definitions/{name}"}

    def expression(self) -> Schema:
        return self.refer(
            "expression", lambda: {"type": "string", "pattern": _EXPRESSION}
        )

    def members(self, family: Family) -> Schema:
        """Return the keywords that give each member's name its arguments."""
        by_name: Schema = {}
        by_pattern: Schema = {}
        for signature in lookup.signatures(family):
            names = [signature.name, *signature.aliases]
            others = sorted({name.lower() for name in names} - set(names))
            others.append(f"keras.{signature.path}")
            schema = self.arguments(signature)
            by_name |= dict.fromkeys(names, schema)
            by_pattern[_one_of(map(re.escape, others))] = schema
        if family == "layer":
            for signature in lookup.signatures("application"):
                if not signature.refusal:
                    by_name[f"keras.{signature.path}"] = self.arguments(signature)
        return {"properties": by_name, "patternProperties": by_pattern}

    def arguments(self, signature: Signature) -> Schema:
        """Return the schema of what follows the name: arguments, or the first alone."""
        return self.refer(signature.path, lambda: self._arguments(signature))

    def family(self, family: Family) -> Schema:
        """Return the schema of a string name or an object, such as a regularizer."""
        return self.refer(family, lambda: self._family(family))

    def _arguments(self, signature: Signature) -> Schema:
        if signature.refusal:
            return {"description": f"Cannot be used: {signature.refusal}.", "not": {}}
        arguments = signature.arguments
        if signature.call:
            arguments = arguments | {
                k: v for k, v in _LIFTED.items() if k not in arguments
            }
        properties = {
            name: self._argument(name, each) for name, each in arguments.items()
        }
        required = [name for name, each in arguments.items() if each.required]
        forms: list[Schema] = [{"type": "object" if required else ["object", "null"]}]
        if len(required) < 2:
            forms += [
                properties[n] for n, each in arguments.items() if each.positional
            ][:1]
        return {
            "description": f"keras.{signature.path}",
            "anyOf": forms,
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        }

    def _argument(self, name: str, argument: Argument) -> Schema:
        """Most arguments are like many others, so each kind is defined once."""
        schema = self._value(name, argument)
        if not argument.required:
            schema["default"] = _listed(argument.default)
        kind = self._kinds.setdefault(repr(schema), f"argument{len(self._kinds)}")
        return self.refer(kind, lambda: schema)

    def _value(self, name: str, argument: Argument) -> Schema:
        if argument.family:
            return {"allOf": [self.family(argument.family)]}
        if name == "dtype":
            return {"examples": [*lookup.dtypes(), *POLICIES]}
        others = [kind for kind in argument.types if kind != "string"]
        if argument.choices:
            forms = [*_any_case(argument.choices), self.expression()]
            return {"anyOf": [*forms, *({"type": kind} for kind in others)]}
        if not argument.types:
            return {}
        schema: Schema = {"type": [*others, "string"]}
        if "string" not in argument.types:
            schema["pattern"] = _EXPRESSION
        ends = {"minimum": argument.minimum, "maximum": argument.maximum}
        return schema | {end: value for end, value in ends.items() if value is not None}

    def _family(self, family: Family) -> Schema:
        # An activation that has arguments is written as a layer.
        objects: Family = "layer" if family == "activation" else family
        forms = [
            *_any_case(lookup.string_names(family)),
            self.refer(f"{objects}.object", lambda: self._object(objects)),
            {"type": "null"},
            self.expression(),
            {"type": "string", "pattern": r"^\w+(\.\w+)+$"},  # The user's own.
        ]
        if family == "schedule":
            forms.append({"type": "number"})
        if family == "layer":
            forms += [
                {"type": "string"},
                {"type": "array", "items": self.family(family)},
            ]
        return {"anyOf": forms}

    def _object(self, family: Family) -> Schema:
        schema: Schema = {"type": "object", "minProperties": 1, "maxProperties": 1}
        if family == "layer":  # It may be a block, whose name we cannot know.
            return schema | {
                "allOf": [self.refer("layers", lambda: self.members(family))]
            }
        names = [*_any_case(lookup.names(family)), {"pattern": r"\."}]
        return schema | self.members(family) | {"propertyNames": {"anyOf": names}}


def _any_case(words: Sequence[str]) -> list[Schema]:
    """Return forms that offer the words to an editor, and take them in any case."""
    spellings = (
        "".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word)
        for word in sorted({word.lower() for word in words})
    )
    forms: list[Schema] = [
        {"enum": list(words)},
        {"type": "string", "pattern": _one_of(spellings)},
    ]
    return forms if words else []


def _one_of(patterns: Iterable[str]) -> str:
    return f"^({'|'.join(patterns)})$"


def _listed(value: Any) -> Any:
    return list(map(_listed, value)) if isinstance(value, tuple) else value
