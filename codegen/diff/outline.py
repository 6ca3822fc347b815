"""What a spec says, after its imports and rules: its settings, and its lists of steps."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from codegen.diff.versions import Version
from codegen.expr.parser import unescape
from codegen.findings import Place
from codegen.program.nodes import Block, Call, all_steps
from codegen.spec.models import Alias
from codegen.spec.plain_data import step_as_data
from codegen.spec.sections import Section
from codegen.spec.steps import LayerStep, LoopStep, Step
from codegen.spec.text.tree import Node
from codegen.spec.text.yaml_writer import dump_inline

# The keys that lead to a value, such as ("compile", "loss").
Keys = tuple[str, ...]

_NO_PART_OF_THE_MODEL = {("name",), ("styles",), ("$schema",)}
# The mappings whose order matters: to a call's arguments, or to seeded initial values.
_ORDERED = ("inputs", "states", "weights")


class Setting(NamedTuple):
    text: str
    place: Place


@dataclass(eq=False, slots=True)
class WrittenStep:
    """A step, without the steps inside it."""

    # The layer's type, or the class of any other step.
    kind: str
    text: str
    # As the spec writes it, without its `name`.
    data: dict[str, Any]
    name: str | None
    place: Place
    # The `if` or loop around it, and which of its bodies.
    parent: WrittenStep | None
    arm: str
    is_loop: bool
    call: Call | None = None

    @property
    def loop_depth(self) -> int:
        return self.parent.loop_depth + self.parent.is_loop if self.parent else 0


class Outline:
    def __init__(self, version: Version) -> None:
        self.settings: dict[Keys, Setting] = {}
        # The labels of each of the `_ORDERED` mappings.
        self.orders: dict[Keys, tuple[list[str], Place]] = {}
        self.bodies: dict[Keys, list[WrittenStep]] = {}
        self.entry_points: dict[str, Place] = {}
        self._spec, program = version.spec, version.program
        self._used = {
            "blocks": {block.name for block in program.blocks},
            "functions": {function.name for function in program.functions},
            "types": {record.name for record in program.records}.union(
                name
                for name, each in self._spec.types.items()
                if isinstance(each, Alias)
            ),
        }
        self._add(self._spec, (), self._spec.place)
        _link(self.bodies["layers",], program.model)
        for block in program.blocks:
            _link(self.bodies.get(("blocks", block.name, "layers"), []), block)

    def _add(self, value: Any, keys: Keys, place: Place) -> None:
        if value is None or keys in _NO_PART_OF_THE_MODEL:
            return
        if isinstance(value, Section):
            for key, field in value.fields_by_key().items():
                if key != "description":
                    self._add(getattr(value, field), (*keys, key), value.place)
        elif isinstance(value, dict):
            used = self._used.get(keys[0], value) if len(keys) == 1 else value
            if keys[-1] in _ORDERED:
                self.orders[keys] = [*value], place
            for key in value:
                if keys == ("entry_points",):
                    self.entry_points[key] = value[key].place
                if key in used:
                    self._add(value[key], (*keys, key), place)
        elif isinstance(value, list) and keys[-1] == "layers":
            self.bodies[keys] = [*self._steps(value, None, "")]
        elif value != []:
            first = value[0] if isinstance(value, list) else value
            place = first.place if isinstance(first, Node) else place
            self.settings[keys] = Setting(inline(value), place)

    def _steps(
        self, steps: Sequence[Step], parent: WrittenStep | None, arm: str
    ) -> Iterator[WrittenStep]:
        for step in steps:
            bodies = step.bodies()
            data = step_as_data(step.changed(**{key: [] for key in bodies}), self._spec)
            kind = step.layer if isinstance(step, LayerStep) else type(step).__name__
            unnamed = dict(data) if isinstance(data, dict) else {data: None}
            name = unescape(unnamed.pop("name", None))
            written = WrittenStep(
                kind,
                dump_inline(data),
                unnamed,
                name,
                step.place,
                parent,
                arm,
                isinstance(step, LoopStep),
            )
            yield written
            for key, body in bodies.items():
                yield from self._steps(body, written, key)


def inline(value: Any) -> str:
    """Write a value as YAML, on one line."""
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    return dump_inline([value.plain() if isinstance(value, Node) else value])[1:-1]


def _link(steps: list[WrittenStep], block: Block) -> None:
    """Give each layer step its `Call`. Aliases and rules put several at one place."""
    calls: dict[Place, deque[Call]] = defaultdict(deque)
    names = {step.name for step in steps}
    for call in all_steps(block.steps):
        # The compiler adds layers of its own, such as a copy before attention.
        if isinstance(call, Call) and (
            call.has_default_name
            or call.name in names
            or not isinstance(call.name, str)
        ):
            calls[call.place].append(call)
    for step in steps:
        if calls[step.place]:
            step.call = calls[step.place].popleft()
