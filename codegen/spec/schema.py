"""The JSON Schema of a spec, for editors. Its structure is that of the models."""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic.fields import FieldInfo

from codegen.catalog import lookup
from codegen.catalog.rules.weights import ADD_WEIGHT
from codegen.catalog.schema import NOT_REALLY_TEXT, Schema, SchemaDefinitions
from codegen.spec import models, steps
from codegen.spec.field_types import listed
from codegen.spec.sections import Section, Unchecked, Written

_SCALARS = {str: "string", bool: "boolean", int: "integer", float: "number"}
_CONSTRAINTS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "min_length": "minItems",
    "max_length": "maxItems",
    "pattern": "pattern",
}
# What an editor shows on hover.
_HINTS = {
    "Spec": {
        "name": "The model's and the package's name. Default: the file's stem.",
        "extends": "The spec that this one is a variant of.",
        "imports": "Other specs, by relative path, whose types, functions and blocks this one uses.",
        "styles": "Which styles to generate.",
        "types": "Records and aliases, for parameters.",
        "functions": "Named formulas over plain values.",
        "entry_points": "Other graphs over the model's layers, such as `decode`.",
        "params": "The model's parameters and their defaults.",
        "inputs": "Each input's shape, without the batch axis; null is any length.",
        "dtype": "The dtype policy of every layer that states none.",
        "blocks": "Reusable pieces, named in CamelCase.",
        "layers": "The steps. A file without them is a library.",
        "outputs": "The labels to return. Default: the last step's result.",
        "structure": "How several inputs or outputs are passed.",
        "compile": "The optimizer, losses and metrics.",
        "budget": "Upper limits on the model's size and cost.",
        "rebind": "Rules that change the steps of the spec that this one extends.",
    },
    "Block": {
        "dtype": "The dtype policy of the calls that state none.",
        "optional": "Inputs that a call may leave out. Test them with `is None`.",
        "states": "The size of each state. They make the block a cell for `RNN`.",
    },
    "Step": steps.HINTS,
}


def spec_schema() -> Schema:
    """Return a draft 7 schema, the newest that editors support in full."""
    builder = _Builder()
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "keras-codegen spec",
        **builder.section(models.Spec),
        **builder.layer_arguments(),
        "definitions": dict(sorted(builder.parts.items())),
    }


class _Builder(SchemaDefinitions):
    def section(self, model: type[Section]) -> Schema:
        annotations = get_type_hints(model, include_extras=True)
        hints = _HINTS.get(
            "Step" if issubclass(model, steps.Step) else model.__name__, {}
        )
        properties = {}
        for key, field in model.fields_by_key().items():
            forms = [self._with_keras(model, key) or self._type(annotations[field])]
            if key not in model.needs:
                forms.append({"type": "null"})
            hint = {"description": hints[key]} if key in hints else {}
            properties[key] = hint | {"anyOf": forms}
        return {
            "type": "object",
            "properties": properties,
            "required": list(model.needs),
            "additionalProperties": False,
        }

    def layer_arguments(self) -> Schema:
        """Return keywords that check the arguments of each layer that a step names.

        They do not apply to a spec that gives a block the name of a Keras layer.
        """
        inside = {"properties": self._bodies(models.Block, models.Rule)}
        shadowing = {"propertyNames": {"not": {"enum": list(lookup.names("layer"))}}}
        return {
            "if": {"properties": {"blocks": shadowing}},
            "then": {
                "properties": self._bodies(models.Spec)
                | {
                    "blocks": {"additionalProperties": inside},
                    "entry_points": {"additionalProperties": inside},
                    "rebind": {"items": inside},
                }
            },
        }

    def _bodies(self, *holders: type[Section]) -> Schema:
        """Return, for each of their keys that holds steps, the check of those steps' layers."""

        def check() -> Schema:
            layers = self.refer("layers", lambda: self.members("layer"))
            nested = self._bodies(*steps.KINDS.values())
            return {"items": {"allOf": [layers], "properties": nested}}

        return {
            key: self.refer("checked-steps", check)
            for model in holders
            for key, field in model.fields_by_key().items()
            if _holds_steps(get_type_hints(model)[field])
        }

    def _with_keras(self, model: type[Section], key: str) -> Schema | None:
        """Return the schema of a value that the models leave free and the catalog knows."""
        if (model, key) == (models.Block, "weights"):
            return {
                "type": "object",
                "additionalProperties": self.arguments(ADD_WEIGHT),
            }
        if model is not models.Compile or key == "loss_weights":
            return None
        if key == "optimizer":
            return self.family("optimizer")
        one = self.family("loss" if key == "loss" else "metric")
        some = {"anyOf": [one, {"type": "array", "items": one}]}
        by_place = {"type": "array", "items": some}
        by_label = {"type": "object", "additionalProperties": some}
        return {"anyOf": [one, by_place, by_label]}

    def _type(self, annotation: Any) -> Schema:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return self._annotated(*arguments)
        if origin in (Union, UnionType):
            forms = [self._type(each) for each in arguments if each is not NoneType]
            return forms[0] if len(forms) == 1 else {"anyOf": forms}
        if origin is Literal:
            return {"enum": list(arguments)}
        if origin is list:
            return {"type": "array", "items": self._type(arguments[0])}
        if origin is dict:
            return {"type": "object", "additionalProperties": self._type(arguments[1])}
        if annotation in (int, float):
            return {
                "type": [_SCALARS[annotation], "string"],
                "pattern": NOT_REALLY_TEXT,
            }
        if annotation in _SCALARS:
            return {"type": _SCALARS[annotation]}
        if annotation is steps.Step:
            return self.refer("Step", self._step)
        return self.refer(
            annotation.__name__, lambda: self._with_short_form(annotation)
        )

    def _annotated(self, source: Any, *notes: Any) -> Schema:
        if any(isinstance(note, Unchecked) for note in notes):
            return {}
        written = next((note for note in notes if isinstance(note, Written)), None)
        schema = self._type((written and written.located) or source)
        for note in notes:
            for constraint in note.metadata if isinstance(note, FieldInfo) else ():
                for name, keyword in _CONSTRAINTS.items():
                    if hasattr(constraint, name):
                        if schema.get("type") == "object":
                            keyword = keyword.replace("Items", "Properties")
                        schema[keyword] = getattr(constraint, name)
        if written and written.prepare is models.in_bytes:
            return {"anyOf": [schema, {"type": "string", "pattern": models.SIZE}]}
        if written and written.prepare is listed:
            return {"anyOf": [schema, schema["items"]]}
        return schema

    def _with_short_form(self, model: type[Section]) -> Schema:
        """Return the schema of a section, and of what its `expand` takes."""
        if model is models.Record:  # It is only ever written as its fields.
            return self._type(models.Parameters)
        if model is models.Alias:
            return {"type": "string"}
        schema = self.section(model)
        short_forms = {
            models.Parameter: {"not": {"type": "object"}},
            models.Input: schema["properties"].get("shape"),
            models.Selector: {"type": "string"},
        }
        return (
            {"anyOf": [schema, short_forms[model]]} if model in short_forms else schema
        )

    def _step(self) -> Schema:
        layer = self.section(steps.LayerStep)
        usable = [each.name for each in lookup.signatures("layer") if not each.refusal]
        lower_case = sorted({name.lower() for name in lookup.names("layer")})
        # Any other key is a block, a dotted path or a layer in some letter case.
        layer["patternProperties"] = {f"[A-Z.]|^({'|'.join(lower_case)})$": {}}
        kinds = map(self._type, steps.KINDS.values())
        return {"anyOf": [{"type": "string", "examples": usable}, layer, *kinds]}


def _holds_steps(annotation: Any) -> bool:
    return list[steps.Step] in (annotation, *get_args(annotation))
