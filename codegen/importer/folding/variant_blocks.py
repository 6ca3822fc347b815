"""Writes the block of a design, with its conditions and parameters, and calls it."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from typing import Any

from codegen.importer.folding.block_names import describe, describe_part, is_sum
from codegen.importer.folding.formulas import (
    Column,
    columns_of,
    merged,
    parameter_for,
    quantity_of,
    related,
    variable_names,
)
from codegen.importer.folding.repeats import Stretch, replace_stretches
from codegen.importer.folding.variant_names import Names, split_names
from codegen.importer.folding.variants import Slot, find_designs
from codegen.importer.graph import (
    Branch,
    Expression,
    Formula,
    Graph,
    GraphNode,
    GraphParameter,
    GraphTensor,
    Layer,
    all_graphs,
    layers_of,
)
from codegen.importer.passes.shared_settings import is_frozen
from codegen.namespace import Namespace

# Which units have a step.
_Presence = tuple[bool, ...]


def fold_variants(root: Graph) -> dict[str, str]:
    """Return the old and the new name of each layer that had to be renamed."""
    changed: dict[str, str] = {}
    for graph in all_graphs(root):
        taken = {str(layer.name) for layer in layers_of(graph.nodes) if layer.name}
        calls = []
        for design in find_designs(graph):
            names = split_names(design, taken)
            if names.design.conditions and names.design.is_writable:
                calls += _Block(names).calls()
                changed |= names.changed
                taken.update(filter(None, names.calls))
        replace_stretches(calls)
    return changed


class _Block:
    def __init__(self, names: Names) -> None:
        self.names, self.design = names, names.design
        self.parts = [
            (presence, list(slots))
            for presence, slots in groupby(self.design.slots, self.design.presence)
        ]
        # The value of each parameter in each unit.
        self.values: dict[str, tuple[Any, ...]] = {}
        self.parameters: dict[str, GraphParameter] = {}
        # Which units have the steps that read each parameter.
        self.users: dict[str, set[_Presence]] = defaultdict(set)
        self.conditions: dict[tuple[_Presence, str], str] = {}
        # The parameter for the strides, and its values.
        self.strides: tuple[str, Column] | None = None
        self.formulas: dict[tuple[_Presence, Column], Formula | Expression] = {}

    def _runs(self, presence: _Presence, slots: list[Slot]) -> list[list[GraphNode]]:
        def step(slot: Slot, node: GraphNode) -> GraphNode:
            if not isinstance(node.action, Layer):
                return node
            name = self.names.steps[slot]
            return replace(node, action=replace(node.action, name=name, trainable=True))

        units = (x for x, has in zip(self.design.units, presence, strict=True) if has)
        return [[step(slot, unit.nodes[slot]) for slot in slots] for unit in units]

    def _find_parameters(self) -> None:
        partial = [
            (presence, column)
            for presence, slots in self.parts
            for column in columns_of(self._runs(presence, slots), in_loop=False)
        ]
        whole = {pair: _completed(*pair, partial) for pair in partial}
        strides = next((x for x in whole.values() if x.key == "strides"), None)
        # Padding, as a setting or as a layer, goes with the strides.
        following = {
            pair: choice
            for pair, column in whole.items()
            if strides
            and column.key == "padding"
            and (choice := _choice(column, strides))
        }
        found = related([x for pair, x in whole.items() if pair not in following])
        names = variable_names(list(dict.fromkeys(base for base, _ in found.values())))
        for pair, column in whole.items():
            if pair not in following:
                base, factor = found[column]
                self.formulas[pair] = Formula(names[base], base.types, factor)
                self.users[names[base]].add(pair[0])
        for column, name in names.items():
            users = self.users[name]
            is_optional = not all(map(any, zip(*users, strict=True)))
            self.values[name] = column.values
            self.parameters[name] = parameter_for(column, needs_default=is_optional)
        variable = names[found[strides][0]] if strides else ""
        for pair, (value, then, otherwise) in following.items():
            source = f"{then!r} if {variable} == {value!r} else {otherwise!r}"
            self.formulas[pair] = Expression(source)
        self.strides = (variable, strides) if strides else None

    def _condition(self, part: int) -> str:
        """Return when some optional steps run, and add the flag that says so."""
        presence, slots = self.parts[part]
        word = describe_part(self._runs(presence, slots)[0])
        if part and self.parts[part - 1][0] == tuple(not has for has in presence):
            return f"not ({self._condition(part - 1)})"
        if (presence, word) not in self.conditions:
            self.conditions[presence, word] = self._new_condition(presence, word)
        return self.conditions[presence, word]

    def _new_condition(self, presence: _Presence, word: str) -> str:
        if word == "pad" and self.strides:
            variable, strides = self.strides
            if choice := _choice(Column(presence, word), strides):
                return f"{variable} {'==' if choice[1] else '!='} {choice[0]!r}"
        for name, users in self.users.items():
            # A width that only these steps have can turn them off itself.
            if users == {presence} and quantity_of(name) == "width":
                pairs = zip(self.values[name], presence, strict=True)
                self.values[name] = tuple(x if has else None for x, has in pairs)
                types = self.parameters[name].types | {type(None)}
                self.parameters[name] = GraphParameter(types, (None,))
                return f"{name} is not None"
        name = Namespace(self.parameters, first_number=2).claim(word)
        self.values[name] = presence
        self.parameters[name] = parameter_for(
            Column(presence, name), needs_default=True
        )
        return name

    def _vary(self, presence: _Presence) -> Callable[[Column], Formula | Expression]:
        return lambda column: self.formulas[presence, column]

    def _body(self) -> Graph:
        self._find_parameters()
        given = current = GraphTensor()
        before: dict[Slot | None, GraphTensor] = {None: given}
        nodes: list[GraphNode] = []
        for part, (presence, slots) in enumerate(self.parts):
            start, steps = current, []
            runs = self._runs(presence, slots)
            for slot, node in zip(
                slots, merged(runs, self._vary(presence), in_loop=False), strict=True
            ):
                before[slot], current = current, GraphTensor()
                inputs = [before[read] for read in slot.reads]
                steps.append(replace(node, inputs=inputs, outputs=[current]))
            if all(presence):
                nodes += steps
                continue
            made = {node.outputs[0] for node in steps}
            read = (x for node in steps for x in node.inputs if x not in made)
            inputs = list(dict.fromkeys([start, *read]))
            branch = Branch(self._condition(part), Graph(inputs, steps, [current]))
            nodes.append(GraphNode(branch, inputs, [current := GraphTensor()]))
        return Graph([given], nodes, [current], parameters=self.parameters)

    def calls(self) -> list[tuple[Stretch, list[GraphNode]]]:
        body, units = self._body(), self.design.units
        residuals = (unit.stretch for unit in units if is_sum(unit.stretch.nodes[-1]))
        longest = max(
            residuals, key=lambda x: x.stop - x.start, default=units[0].stretch
        )
        kind = describe(Graph(longest.inputs()[0], longest.nodes, []))
        calls = []
        for number, (stretch, _) in enumerate(units):
            arguments = {name: values[number] for name, values in self.values.items()}
            trainable = not is_frozen(stretch.nodes)
            layer = Layer(kind, arguments, self.names.calls[number], trainable, body)
            node = GraphNode(layer, stretch.inputs()[0], stretch.nodes[-1].outputs)
            calls.append((stretch, [node]))
        return calls


def _completed(
    presence: _Presence, column: Column, others: list[tuple[_Presence, Column]]
) -> Column:
    """Give it a value in the units that lack its step: that of a twin, or its usual one."""

    def by_unit(presence: _Presence, column: Column) -> dict[int, Any]:
        units = (number for number, has in enumerate(presence) if has)
        return dict(zip(units, column.values, strict=True))

    values = by_unit(presence, column)
    for pair in others:
        twin = by_unit(*pair)
        shared = values.keys() & twin.keys()
        is_equal = all(values[number] == twin[number] for number in shared)
        varies = len({values[number] for number in shared}) > 1
        if pair[1].quantity == column.quantity and is_equal and varies:
            values = twin | values
    ((usual, _),) = Counter(values.values()).most_common(1)
    return column._replace(
        values=tuple(values.get(n, usual) for n in range(len(presence)))
    )


def _choice(column: Column, cause: Column) -> tuple[Any, Any, Any] | None:
    """Return (v, a, b) if the column is `a` where its cause is `v`, and else `b`."""
    pairs = sorted(set(zip(cause.values, column.values, strict=True)), key=repr)
    is_plain = all(isinstance(value, str | bool) for _, value in pairs)
    if len(pairs) != 2 or not is_plain or pairs[0][0] == pairs[1][0]:
        return None
    (_, otherwise), (value, then) = pairs
    return value, then, otherwise
