"""Writes a graph as steps, with `from` and `as` only where it is not a chain."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

from codegen.importer.graph import (
    Branch,
    Formula,
    Graph,
    GraphNode,
    GraphTensor,
    InputRef,
    Layer,
    Loop,
    Operation,
    readers,
)
from codegen.importer.labels import label_for
from codegen.importer.passes.join_operations import filled
from codegen.importer.writer.arguments import ArgumentWriter
from codegen.importer.writer.conventions import (
    COUNTERS,
)
from codegen.importer.writer.label_words import role_for, word_for
from codegen.importer.writer.lifetimes import lifetimes
from codegen.importer.writer.numbers import number_text, with_short_numbers
from codegen.namespace import Namespace

Step = dict[str, Any]

# Stands after an `if`, to take a label for its result. Without one it is left out.
_PASS = {"op": "_"}
# A longer table of a loop's values gets lines of its own.
_LONGEST_HEADING = 84
_STATES = {2: ("output", "state"), 3: ("output", "state_h", "state_c")}
_BOTH_WAYS = {
    3: ("output", "forward_state", "backward_state"),
    5: ("output", "forward_h", "forward_c", "backward_h", "backward_c"),
}


class Steps:
    """Writes one block, or the model. A result is labelled when a later step needs it."""

    def __init__(self, graph: Graph, type_of: Callable[[Layer], str]) -> None:
        self.graph, self.type_of = graph, type_of
        self.names = Namespace(graph.parameters, first_number=2)
        self.lifetimes = lifetimes(graph)
        # The words that several labels need. Those are numbered from 1.
        self.repeated: set[str] = set()

    def _start(self) -> None:
        parameters = {name: name for name in self.graph.parameters}
        self.speller = ArgumentWriter(parameters, self.type_of)
        # By word: each label made of it, and when its last value is last read.
        self.holders: dict[str, dict[str, int]] = defaultdict(dict)
        # Variables of loops that have ended, which later loops may use again.
        self.spare: set[str] = set()
        self.labels: dict[GraphTensor, str] = {}
        self.wanted: dict[GraphTensor, str] = {}
        self.makers: dict[GraphTensor, tuple[Step, GraphNode]] = {}
        self.constructed: set[Layer] = set()
        self.previous: GraphTensor | None = None
        self.depth = 0

    def new_label(self, text: str) -> str:
        return self.names.claim(label_for(text))

    def write(self, inputs: list[str], outputs: list[str]) -> list[Step | str]:
        """The labels come from `new_label`. `outputs` is empty if the last step gives the only one."""
        taken = set(self.names.taken)
        self._write(inputs, outputs)
        self.repeated = {word for word, some in self.holders.items() if len(some) > 1}
        self.names = Namespace(taken, first_number=2)
        return _shortened(self._write(inputs, outputs))

    def _write(self, inputs: list[str], outputs: list[str]) -> list[Step]:
        self._start()
        graph = self.graph
        self.labels = dict(zip(graph.inputs, inputs, strict=True))
        self.previous = graph.inputs[0] if len(inputs) == 1 else None
        for tensor, label in zip(graph.outputs, outputs, strict=False):
            self.wanted.setdefault(tensor, label)
        steps = self._steps(graph)
        for tensor, label in zip(graph.outputs, outputs, strict=False):
            if self.labels[tensor] != label:
                steps.append({"op": self.labels[tensor], "as": label})
        return steps

    def _steps(self, graph: Graph) -> list[Step]:
        steps: list[Step] = []
        read = readers(graph)
        for node in graph.nodes:
            if isinstance(node.action, Branch):
                self._branch(node, node.action, steps)
            elif isinstance(node.action, Loop):
                start = node.inputs[node.action.carry]
                is_spent = len(read[start]) == 1 and start not in graph.inputs
                self._loop(node, node.action, steps, is_spent)
            else:
                steps.append(self._step(node))
                self.makers |= dict.fromkeys(node.outputs, (steps[-1], node))
            self.previous = node.outputs[0]
            if len(node.outputs) > 1:
                steps[-1]["as"] = self._unpacked(node)
            elif graph is self.graph and self.previous in self.wanted:
                self._assign(self.previous, self.wanted[self.previous], steps)
        return steps

    def _assign(self, tensor: GraphTensor, label: str, steps: list[Step]) -> None:
        step, node = self.makers[tensor]
        if "as" in step:
            steps.append({"op": "_", "as": label})
            self.makers[tensor] = steps[-1], node
        else:
            step["as"] = label
        self.labels[tensor] = label

    def _unpacked(self, node: GraphNode) -> list[str]:
        layer, size = node.action, len(node.outputs)
        words: Iterable[str] = (f"{word_for(node)}_{n + 1}" for n in range(size))
        if isinstance(layer, Layer) and layer.arguments.get("return_state"):
            words = _STATES.get(size, words)
        elif isinstance(layer, Layer) and layer.type == "Bidirectional":
            words = (
                _BOTH_WAYS.get(size, words) if layer.arguments["merge_mode"] else words
            )
        for tensor, word in zip(node.outputs, words, strict=True):
            self.labels[tensor] = self.wanted.get(tensor) or self.new_label(word)
        return [self.labels[tensor] for tensor in node.outputs]

    def _label(self, tensor: GraphTensor, reader: GraphNode | None = None) -> str:
        if tensor not in self.labels:
            step, node = self.makers[tensor]
            life = self.lifetimes[tensor]
            goes_on = life.start + 1 in life.reads
            role = role_for(reader, goes_on=goes_on) if reader else None
            step["as"] = self.labels[tensor] = self._free_label(
                tensor, word_for(node, role)
            )
        return self.labels[tensor]

    def _free_label(self, tensor: GraphTensor, word: str) -> str:
        """Use a label again once nothing reads its last value any more."""
        life, holders = self.lifetimes[tensor], self.holders[word]
        label = next((x for x, end in holders.items() if end <= life.start), None)
        if label is None:
            numbered = (f"{label_for(word)}_{number}" for number in count(1))
            unused = (x for x in numbered if x not in self.names.taken)
            label = self.new_label(next(unused) if word in self.repeated else word)
        holders[label] = life.end
        return label

    def _reference(self, tensor: GraphTensor, reader: GraphNode | None = None) -> str:
        return "_" if tensor is self.previous else self._label(tensor, reader)

    def _branch(self, node: GraphNode, branch: Branch, steps: list[Step]) -> None:
        self.previous = node.inputs[0]
        body = self._steps(branch.body)
        is_else = steps[-2:-1] and steps[-1] == _PASS and "else" not in steps[-2]
        if is_else and branch.condition == f"not ({steps[-2].get('if')})":
            steps.pop()
            steps[-1]["else"] = body
        else:
            steps.append({"if": branch.condition, "then": body})
        steps.append(dict(_PASS))
        self.makers[node.outputs[0]] = steps[-1], node

    def _step(self, node: GraphNode) -> Step:
        layer = node.action
        inputs = [self._reference(tensor, node) for tensor in node.inputs]
        if isinstance(layer, Operation):
            return {"op": with_short_numbers(filled(layer, inputs))}
        assert isinstance(layer, Layer)
        step: Step
        if layer in self.constructed:
            step = {"use": layer.name}
        else:
            self.constructed.add(layer)
            if layer.todo:
                step = {"TODO": self.speller.value(layer.todo)}
            else:
                value = self.speller.call(layer)
                step = {self.speller.type_of(layer): value}
            step |= {"name": self.speller.name(layer.name)} if layer.name else {}
            step |= {} if layer.trainable else {"trainable": False}
        source = self._source(node, layer, inputs)
        return step if source == "_" else step | {"from": source}

    def _source(self, node: GraphNode, layer: Layer, inputs: list[str]) -> Any:
        def spelled(value: Any) -> Any:
            if isinstance(value, InputRef):
                return inputs[value.index]
            if isinstance(value, list):
                return [spelled(item) for item in value]
            if isinstance(value, dict):
                return {key: spelled(item) for key, item in value.items()}
            # In `from`, text is an expression.
            return repr(value) if isinstance(value, str) else value

        call = spelled(node.call)
        if layer.graph and call:
            return dict(zip(block_inputs(layer.graph), inputs, strict=True)) | call
        if layer.graph or layer.todo:
            return inputs[0] if len(inputs) == 1 else inputs
        first = next(iter(call.values()))
        return first if len(call) == 1 and not isinstance(first, dict) else call

    def _loop(
        self, node: GraphNode, loop: Loop, steps: list[Step], is_spent: bool
    ) -> None:
        start, (result,) = node.inputs[loop.carry], loop.body.outputs
        for tensor in node.inputs:
            if tensor is not start:
                self._label(tensor)
        outer, carried = self.labels.get(start), None
        if not _reads_later(loop):
            if start is not self.previous:
                steps.append({"op": (outer := self._label(start))})
        elif (
            is_spent
            and start is self.previous
            and len(self.makers[start][1].outputs) == 1
        ):
            if (carried := self.labels.get(start)) is None:
                carried = self._free_label(node.outputs[0], "x")
            else:
                self._keep(carried, node.outputs[0])
            self.makers[start][0].setdefault("as", carried)
            self.labels[start] = carried
        else:
            source, carried = self._reference(start), self._free_label(
                node.outputs[0], "x"
            )
            steps.append({"op": source, "as": carried})
            outer, self.labels[start] = self.labels.get(start), carried
        keys = [loop.counter, *loop.columns]
        words = [
            COUNTERS[self.depth],
            *(key.partition("#")[0] for key in loop.columns),
        ]
        variables = dict(zip(keys, map(self._new_variable, words), strict=True))
        self.speller.variables |= variables
        self.speller.used.discard(loop.counter)
        self.previous, self.depth = start, self.depth + 1
        body = self._steps(loop.body)
        self.depth -= 1
        if carried:
            self._assign(result, carried, body)
            self.labels[node.outputs[0]] = carried
            del self.labels[start]
        if outer:
            self.labels[start] = outer
        self.makers[node.outputs[0]] = self.makers[result]
        if result in self.labels:
            self.labels[node.outputs[0]] = self.labels[result]
        steps += self._heading(loop, list(variables.values()))
        steps[-1]["do"] = body
        self.spare.update(variables.values())

    def _keep(self, label: str, tensor: GraphTensor) -> None:
        """Give the label to no other result while this one has it."""
        for holders in self.holders.values():
            if label in holders:
                holders[label] = max(holders[label], self.lifetimes[tensor].end)

    def _new_variable(self, word: str) -> str:
        if word not in self.spare:
            return self.new_label(word)
        self.spare.remove(word)
        return word

    def _heading(self, loop: Loop, variables: list[str]) -> list[Step]:
        counter, *names = variables
        is_counted = loop.counter in self.speller.used
        if not names:
            rounds = self.speller.value(loop.rounds)
            if not is_counted:
                return [{"repeat": rounds}]
            return [{"for": f"{counter} in range({str(rounds).lstrip('=')})"}]
        rows = list(zip(*loop.columns.values(), strict=True))
        target = ", ".join(names)
        texts = [", ".join(map(self._expression, row)) for row in rows]
        table = f"[{', '.join(f'({text})' if names[1:] else text for text in texts)}]"
        steps: list[Step] = []
        if (
            len(target) + len(table) + 16 * is_counted + 4 * self.depth
            > _LONGEST_HEADING
        ):
            table = self.new_label("rounds")
            values = [list(row) if names[1:] else row[0] for row in rows]
            steps.append({"let": {table: self.speller.value(values)}})
        if is_counted:
            target = f"{counter}, ({target})" if names[1:] else f"{counter}, {target}"
            table = f"enumerate({table})"
        return [*steps, {"for": f"{target} in {table}"}]

    def _expression(self, value: Any) -> str:
        if isinstance(value, Formula):
            return self.speller.formula(value)
        return number_text(value) if isinstance(value, float) else repr(value)


def _reads_later(loop: Loop) -> bool:
    """Whether a round needs the last round's result after its first step."""
    first = loop.body.nodes[0].action
    return any(
        position > 0 or (isinstance(first, Loop) and number != first.carry)
        for position, number in readers(loop.body)[loop.body.inputs[loop.carry]]
    )


def block_inputs(graph: Graph) -> list[str]:
    """Return the labels of a block's inputs."""
    if len(graph.inputs) == 1:
        return ["inputs"]
    labels = [label_for(graph.labels.get(tensor, "")) for tensor in graph.inputs]
    if len({*labels, *graph.parameters}) == len(labels) + len(graph.parameters):
        return labels
    return [f"input_{number + 1}" for number in range(len(labels))]


def _shortened(steps: list[Step]) -> list[Step | str]:
    """Write `- Flatten` for a step that says nothing else."""
    return [
        (
            next(iter(step))
            if list(step.values()) == [None]
            else step
            | {k: _shortened(step[k]) for k in ("do", "then", "else") if k in step}
        )
        for step in steps
        if step != _PASS
    ]
