"""The steps of a model or a block, as written."""

# ruff: noqa: RUF012 (Pydantic copies mutable defaults.)

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import Field

from codegen.catalog import lookup
from codegen.findings import Finding, Place, did_you_mean, format_value, quote
from codegen.limits import MAX_STEP_DEPTH, check_count
from codegen.spec.field_types import Formula, Label, Labels, Mapping, Text
from codegen.spec.sections import Entries, Free, ReadWith, Section, Unchecked, Written
from codegen.spec.text.scalars import TIGHT_COLON
from codegen.spec.text.tree import Node


class Step(Section):
    """One item of `layers`. Each kind of step is a subclass."""

    def bodies(self) -> dict[str, list["Step"]]:
        """Return the steps inside it, by the field that holds them."""
        return {}


def read_steps(node: Node[Any], findings: list[Finding]) -> list[Step]:
    if isinstance(node.value, list):
        return _chained([_read_step(item, findings) for item in node.value], findings)
    message = f"expected a list of steps, got {format_value(node.value)}"
    findings.append(Finding(message, node.place, "start each step's line with `- `"))
    return [_bad_step({}, node.place)]


Steps = Annotated[list[Step], ReadWith(read_steps)]


class ResultStep(Step):
    """A step that gives a result."""

    nullable = ("from", "as", "append", "mask")

    labels: Labels = Field([], alias="as")
    append: Label | None = None


class BadStep(ResultStep):
    """A placeholder for a step that could not be read. It keeps the step's labels."""

    title = "a step"


class MaskedStep(ResultStep):
    """A step whose result can be given a mask."""

    mask: (
        Annotated[Node[Any], Written("`keep`, or an expression", located=str | None)]
        | None
    ) = None


class CallStep(MaskedStep):
    """A step that calls something on its `source`."""

    source: Free | None = Field(None, alias="from")


class LayerStep(CallStep):
    """A layer or a block. `name` and `trainable` have been taken out of `arguments`."""

    title = "a step"

    layer: Annotated[str, Unchecked()] = Field("", exclude=True)
    # A mapping, or the first argument; absent if nothing or `null` is written.
    arguments: Free | None = Field(None, exclude=True)
    name: Text | None = None
    trainable: (
        Annotated[
            Node[bool | str],
            Written("`true`, `false` or an expression", located=bool | str),
        ]
        | None
    ) = None
    dtype: Text | None = None
    taps: (
        Annotated[
            Node[Any],
            Written(
                "a list of layer names",
                located=Annotated[list[Text], Field(min_length=1)] | str,
            ),
        ]
        | None
    ) = None

    @classmethod
    def advise(cls, key: str) -> str:
        if key[:1].isupper():
            return "a step names one layer; start the next step's line with `- `"
        if key in KINDS:
            return f"`{key}` is a step of its own; start its line with `- `"
        return "arguments are a mapping under the layer's name: indent them further, or write `Layer: {key: value}`"


# A `use`, `op` or `loss` step that lacks its own key is replaced by a `BadStep`.
class UseStep(CallStep):
    title = "a `use` step"
    needs = ("use",)

    use: Text = Field(None)  # type: ignore[arg-type]


class OpStep(MaskedStep):
    title = "an `op` step"
    needs = ("op",)

    op: Text = Field(None)  # type: ignore[arg-type]


class LetStep(Step):
    title = "a `let` step"
    needs = ("let",)

    let: Mapping = {}


class LossStep(Step):
    title = "a `loss` step"
    needs = ("loss",)

    loss: Formula = Field(None)  # type: ignore[arg-type]


class AssignStep(Step):
    title = "an `assign` step"
    needs = ("assign",)

    assign: Annotated[
        dict[str, Formula], Written("a mapping of weights to their new values")
    ] = {}


class AssertStep(Step):
    title = "an `assert` step"
    needs = ("assert",)

    condition: Formula | None = Field(None, alias="assert")
    message: Text | None = None


class IfStep(Step):
    title = "an `if` step"
    needs = ("if", "then")

    # Absent only from a damaged step, as are a loop's `header` and `count`.
    condition: Formula | None = Field(None, alias="if")
    then: Steps = []
    otherwise: Steps = Field([], alias="else")

    def bodies(self) -> dict[str, list[Step]]:
        return {"then": self.then, "otherwise": self.otherwise}


class ElifStep(IfStep):
    """Exists only while reading: it becomes an `if` in the `else` of the step above."""

    title = "an `elif` step"
    needs = ("elif", "then")

    condition: Formula | None = Field(None, alias="elif")


class LoopStep(Step):
    body: Steps = Field([], alias="do")

    def bodies(self) -> dict[str, list[Step]]:
        return {"body": self.body}


class ForStep(LoopStep):
    title = "a `for` step"
    needs = ("for", "do")

    header: Text | None = Field(None, alias="for")


class RepeatStep(LoopStep):
    title = "a `repeat` step"
    needs = ("repeat", "do")

    count: Formula | None = Field(None, alias="repeat")


# By the key that marks them. Any other step names a layer.
KINDS: dict[str, type[Step]] = {
    "if": IfStep,
    "elif": ElifStep,
    "for": ForStep,
    "repeat": RepeatStep,
    "let": LetStep,
    "use": UseStep,
    "op": OpStep,
    "loss": LossStep,
    "assign": AssignStep,
    "assert": AssertStep,
}
# What an editor shows for each key of a step.
HINTS = {
    "from": "What it is called on. Default: `_`, the previous result.",
    "as": "A label for the result, or one for each of several.",
    "append": "The list to add the result to.",
    "name": "The layer's name in Keras.",
    "trainable": "False freezes the layer, or everything in the block.",
    "dtype": "The dtype policy of the layer, or of everything in the block.",
    "mask": "`keep` gives the result its input's mask; an expression gives it that mask.",
    "taps": "The inner layers of a model whose outputs are the results.",
    "assign": "Gives new values to weights that are not trainable.",
    "assert": "A condition that the parameters must meet.",
    "message": "What to say if the `assert` fails.",
    "op": "A tensor expression, such as `ops.gelu(_) * gate` or `y = x * 2`.",
    "use": "Calls the earlier step of this name again, with the same weights.",
    "let": "Gives names to values.",
    "loss": "A scalar to add to the training loss.",
    "if": "Runs `then` if this is true, and otherwise `else`.",
    "elif": "Runs `then` if this is true and the conditions above were false.",
    "for": "A loop's header, such as `i, stage in enumerate(stages)`.",
    "repeat": "How many times to run `do`.",
}
_ASSIGNMENT = re.compile(r"\w+(?: *, *\w+)* *=(?!=)\s*")
_PARTS = {"then": "if", "else": "if", "do": "for"}
_STEP_ONLY_KEYS = ("from", "as", "append", "name", "trainable")
# Among the arguments these are left alone: a block or a layer may have such a parameter.
KEYS_OR_ARGUMENTS = ("dtype", "mask", "taps")
_LAYER_KEYS = (*_STEP_ONLY_KEYS, *KEYS_OR_ARGUMENTS)


def all_steps(steps: Sequence[Step]) -> Iterator[Step]:
    """Yield the steps and those inside them, in written order."""
    for step in steps:
        yield step
        for body in step.bodies().values():
            yield from all_steps(body)


def nesting(steps: Sequence[Step]) -> int:
    """Return the greatest depth of loops and conditions."""
    bodies = (body for step in steps for body in step.bodies().values())
    return max((1 + nesting(body) for body in bodies), default=0)


def _chained(steps: list[Step], findings: list[Finding]) -> list[Step]:
    """Move each `elif` into the `else` of the step above it."""
    chained: list[Step] = []
    while steps:
        step = steps.pop()
        if isinstance(step, ElifStep):
            above = steps[-1] if steps else None
            step = IfStep.model_construct(**dict(step))
            if not isinstance(above, IfStep) or above.otherwise:
                message = "an `elif` must follow an `if` or `elif` that has no `else`"
                findings.append(Finding(message, step.place))
            elif nesting([step]) < MAX_STEP_DEPTH:
                steps[-1] = above.changed(otherwise=[step])
                continue
            else:
                message = f"with each `elif` as a level, steps nest more than {MAX_STEP_DEPTH} deep"
                findings.append(Finding(message, step.place))
        chained.append(step)
    return chained[::-1]


def _read_step(node: Node[Any], findings: list[Finding]) -> Step:
    check_count(findings)
    entries = node.value
    if isinstance(entries, str):
        entries = {entries: Node(None, node.place)}
    if isinstance(node.value, str) and TIGHT_COLON.match(node.value):
        help = "put a space after the colon"
        findings.append(
            Finding(f"{quote(node.value)} is read as one name", node.place, help)
        )
        return _bad_step({}, node.place)
    if not isinstance(entries, dict) or not entries:
        message = f"expected a step, got {format_value(entries)}"
        help = "a step names a layer, as `- Flatten` and `- Dense: 64` do"
        findings.append(Finding(message, node.place, help))
        return _bad_step({}, node.place)
    key = _leading_key(entries)
    if key is None or key in _PARTS:
        return _read_incomplete(entries, findings)
    if key not in KINDS:
        return _read_layer(key, entries, findings)
    place = entries[key].key_place
    if key == "op":
        entries = _with_assignment_as_labels(entries, findings)
    step = KINDS[key].read_entries(entries, place, findings)
    if isinstance(step, UseStep | OpStep | LossStep) and getattr(step, key) is None:
        return _bad_step(entries, place)
    return step


def _with_assignment_as_labels(entries: Entries, findings: list[Finding]) -> Entries:
    """Read `op: a, b = f(x)` as `op: f(x)` with `as: [a, b]`."""
    node = entries["op"]
    assignment = isinstance(node.value, str) and _ASSIGNMENT.match(node.value)
    if not assignment:
        return entries
    if "as" in entries:
        message = "this step's result is already labelled, before the `=`"
        findings.append(Finding(message, entries["as"].key_place, "remove the `as`"))

    def part(start: int, end: int) -> Node[Any]:
        place = node.place
        if place.length == len(node.value):  # It is one line, without escapes.
            place = place._replace(column=place.column + start, length=end - start)
        return Node(node.value[start:end], place, node.key_place)

    labels = [part(*word.span()) for word in re.finditer(r"\w+", assignment[0])]
    value = part(assignment.end(), len(node.value))
    return {**entries, "op": value, "as": node.holding(labels)}


def _leading_key(entries: Entries) -> str | None:
    """Return the key that says what the step is; keys may come in any order."""
    others = [key for key in entries if key not in _LAYER_KEYS]
    if not others:
        return None
    # Layers are capitalised, which tells a layer from a misplaced argument such as `loss`.
    if others[0][:1].isupper() and not _PARTS.keys() & others:
        return others[0]
    marks = [key for key in others if key in KINDS]
    parts = [key for key in others if key in _PARTS]
    capitalised = [key for key in others if key[:1].isupper() or "." in key]
    return (marks or parts or capitalised or others)[0]


def _read_incomplete(entries: Entries, findings: list[Finding]) -> Step:
    """Report a step that has keys such as `then` or `as`, but no layer or kind."""
    for key, node in entries.items():
        if help := key not in _LAYER_KEYS and did_you_mean(
            key, ("if", "for", "repeat")
        ):
            message = f"a step has no key {quote(key)}"
            findings.append(Finding(message, node.key_place, help))
            return _bad_step(entries, node.key_place)
    key = _leading_key(entries) or next(iter(entries))
    owner = f"`{_PARTS[key]}`" if key in _PARTS else "layer"
    help = f"if it belongs to the step above, drop the `- ` and line it up with that step's {owner}"
    place = entries[key].key_place
    findings.append(Finding(f"this step has `{key}` but no {owner}", place, help))
    return _bad_step(entries, place)


def _bad_step(entries: Entries, place: Place) -> Step:
    targets = {key: entries[key] for key in entries.keys() & BadStep.fields_by_key()}
    return BadStep.read_entries(targets, place, []).changed(damaged=True)


def _read_layer(layer: str, entries: Entries, findings: list[Finding]) -> Step:
    entries = dict(entries)
    written = entries.pop(layer)
    if misplaced := _misplaced_arguments(layer, written, entries):
        key = next(iter(misplaced))
        message = f"wrong indent: {quote(key)} is lined up with {quote(layer)}, so it is not read as its argument"
        findings.append(
            Finding(message, misplaced[key].key_place, LayerStep.advise(key))
        )
        entries = {key: node for key, node in entries.items() if key not in misplaced}
        written = written.holding({**(written.value or {}), **misplaced})
    arguments = None if written.value is None else written
    if isinstance(written.value, dict):
        arguments = written.holding(
            _move_step_keys(dict(written.value), entries, findings)
        )
    return LayerStep.read_entries(
        entries, written.key_place, findings, layer=layer, arguments=arguments
    )


def _misplaced_arguments(layer: str, written: Node[Any], entries: Entries) -> Entries:
    """Return the step's keys that were meant as its layer's arguments."""
    unknown = [key for key in entries if key not in _LAYER_KEYS]
    if not unknown or not isinstance(written.value, dict | None):
        return {}
    signature = lookup.find("layer", layer)
    return {
        key: entries[key]
        for key in unknown
        if (
            key in signature.arguments
            if signature
            else key.islower()
            and key not in KINDS
            and not did_you_mean(key, _LAYER_KEYS)
        )
    }


def _move_step_keys(
    arguments: Entries, entries: Entries, findings: list[Finding]
) -> Entries:
    """Move the step's own keys from among its arguments to its `entries`."""
    for key in _STEP_ONLY_KEYS:
        if key not in arguments:
            continue
        node = arguments.pop(key)
        if key in entries:
            message = f"`{key}` is given twice, among the arguments and beside them"
            findings.append(Finding(message, node.key_place, "remove one of the two"))
        elif key not in ("name", "trainable"):
            message = f"`{key}` is a key of the step, not an argument of its layer"
            help = "put it on a line of its own, lined up with the layer's name"
            findings.append(Finding(message, node.key_place, help))
        entries.setdefault(key, node)
    return arguments
