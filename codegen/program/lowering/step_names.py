"""The names of one block's steps: written or default, unique, and found by `use`."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy

from codegen.catalog import lookup
from codegen.expr.parser import is_expression, unescape
from codegen.findings import Place, nearest_or_all, quote
from codegen.program.layer_names import DefaultNames
from codegen.program.lowering.expressions import value_formula
from codegen.program.lowering.name_patterns import NamedStep, steps_named
from codegen.program.lowering.scope import Scope
from codegen.program.name_checks import check_layer_name
from codegen.program.nodes import Call, Expression
from codegen.spec import steps as written
from codegen.spec.default_names import snake_case
from codegen.spec.text.tree import Node


class StepNames:
    def __init__(
        self,
        steps: Sequence[written.Step],
        inputs: Iterable[str],
        scope: Scope,
        model: "StepNames | None" = None,
    ) -> None:
        """`inputs` are the names of the `keras.Input`s, which are layers too.

        The steps of an entry point also see those of the `model`.
        """
        self._scope = scope
        self._inputs = set(inputs)
        self._defaults = DefaultNames()
        self._written: dict[str, Place] = {}
        # The names on the path to the present step, in the order that they were given.
        self._visible: dict[str, Place] = {}
        # The first step of each name; None if it has a mistake.
        self._origins: dict[str, Call | None] = {}
        self._steps: list[NamedStep] = []
        # The model's steps that are in a loop, of whose layers none is the obvious one.
        self._repeated: set[str] = set()
        if model:
            self._inherit(model)
        for name in self._inputs:
            self._defaults.reserve(name, 0)
        for step, depth in _layer_steps(steps, 0):
            if step.name is None:
                self._defaults.expect(self._stem(step), depth)
            elif not is_expression(step.name.value):
                self._defaults.reserve(unescape(step.name.value), depth)
                self._written.setdefault(unescape(step.name.value), step.place)

    def _inherit(self, model: "StepNames") -> None:
        self._defaults = deepcopy(model._defaults)
        self._written, self._visible = dict(model._written), dict(model._visible)
        self._origins, self._steps = dict(model._origins), list(model._steps)
        self._repeated = {str(step.call.name) for step in self._steps if step.depth}

    def _stem(self, step: written.LayerStep) -> str:
        short = step.layer.rpartition(".")[2]
        if step.layer not in self._scope.definitions.blocks and (
            step.layer == short or step.layer.startswith("keras.")
        ):
            found = lookup.find("layer", short) or lookup.find("application", short)
            short = found.name if found else short
        return snake_case(short)

    def choose(self, step: written.LayerStep, depth: int) -> str | Expression:
        scope, node = self._scope, step.name
        if node is None:
            name = self._defaults.choose(self._stem(step), depth)
        elif is_expression(node.value):
            return value_formula(node, scope, "a name")
        else:
            name = unescape(node.value)
            scope.definitions.findings += check_layer_name(name, node.place)
            if name in self._visible:
                message = f"the step on line {self._visible[name].line} is already named {quote(name)}"
                help = f"choose another name; to call that layer again, write `use: {name}`"
                scope.report(message, node.place, help)
            elif name in self._inputs and not depth:
                message = f"an input is already named {quote(name)}"
                scope.report(message, node.place, "choose another name")
        self._visible.setdefault(name, step.place)
        self._origins.setdefault(name, None)
        return name

    def remember(self, call: Call, depth: int) -> None:
        if not isinstance(call.name, str):
            self._steps.append(NamedStep(call, depth))
        elif self._origins[call.name] is None:
            self._steps.append(NamedStep(call, depth))
            self._origins[call.name] = call

    def is_step(self, name: str) -> bool:
        return name in self._origins or name in self._written

    def may_be_named(self, name: Expression) -> list[NamedStep]:
        """Return the earlier steps that make layers which could have this name."""
        return steps_named(name, self._steps)

    def origin(self, node: Node[str], depth: int) -> Call | None:
        """Return the step that a `use` names. In a loop it may be in the other arm."""
        name = node.value
        if name in self._repeated:
            message = f"the step {quote(name)} is in a loop, so it makes several layers"
            help = f'add the round, as in `use: =f"{name}_{{i}}"`'
            self._scope.report(message, node.place, help)
            return None
        if name in self._visible or (depth and name in self._origins):
            return self._origins[name]
        if name.startswith(("f'", 'f"')):
            help = f"an expression starts with `=`: write `={name}`"
        elif name in self._origins:
            help = "it is in the other arm of the `if`, so it is never made when this step runs"
        elif name in self._written:
            help = f"it is named on line {self._written[name].line}; `use` calls an earlier step"
        else:
            help = nearest_or_all(name, self._written, "steps are named") or (
                "give the step to share a `name`"
            )
        self._scope.report(f"no earlier step is named {quote(name)}", node.place, help)
        return None

    def mark(self) -> int:
        return len(self._visible)

    def hide_since(self, mark: int) -> dict[str, Place]:
        """Hide the names of an `if`'s first arm, since the second may reuse them."""
        return dict(self._visible.popitem() for _ in range(len(self._visible) - mark))

    def restore(self, hidden: dict[str, Place]) -> None:
        self._visible.update(hidden)


def _layer_steps(
    steps: Sequence[written.Step], depth: int
) -> Iterator[tuple[written.LayerStep, int]]:
    """Yield each layer step and the number of loops around it."""
    for step in steps:
        if isinstance(step, written.LayerStep):
            yield step, depth
        for body in step.bodies().values():
            yield from _layer_steps(body, depth + isinstance(step, written.LoopStep))
