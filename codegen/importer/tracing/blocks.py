"""Writes all the calls of one class as a block."""

import ast
from collections.abc import Hashable
from typing import Any, NamedTuple

from codegen.importer.labels import label_for
from codegen.importer.tracing.expressions import names_in, source_of, substituted
from codegen.importer.tracing.joining import join_operations
from codegen.importer.tracing.labels import IrregularLoopError, Labels, Result
from codegen.importer.tracing.loops import Item, folded
from codegen.importer.tracing.merging import (
    Choice,
    Loop,
    Merged,
    Step,
    merged,
)
from codegen.importer.tracing.parameters import Hint, Parameters, Run, negated, symbol
from codegen.importer.tracing.tensor_loops import loop_over_tensors
from codegen.importer.tracing.trace import NEEDS_LABELS, Frame, Node
from codegen.importer.writer.arguments import ArgumentWriter
from codegen.importer.writer.conventions import (
    COUNTERS,
    step_value,
)
from codegen.namespace import Namespace

Data = dict[str, Any]


class Ends(NamedTuple):
    """The labels that a block's inputs and outputs are to have."""

    inputs: list[str]
    # Empty if they may have any.
    outputs: list[str]


class Block(NamedTuple):
    data: Data
    inputs: list[str]
    # The arguments that each instance is called with.
    arguments: dict[Hashable, dict[str, Any]]


def write_block(
    calls: list[Frame], weights: list[dict[str, Data]], ends: Ends, *, flat: bool
) -> Block:
    """`weights` has the arguments of each weight, for each call."""
    if not flat:
        try:
            items = folded(
                [call.nodes for call in calls], [call.outputs for call in calls]
            )
            return _Writer(calls, items, ends).block(weights)
        except IrregularLoopError:
            pass
    return _Writer(calls, [list(call.nodes) for call in calls], ends).block(weights)


class _Writer:
    def __init__(self, calls: list[Frame], items: list[list[Item]], ends: Ends) -> None:
        self.calls, self.ends = calls, ends
        self.parameters = Parameters(calls)
        runs: dict[Run, Frame] = {(number,): call for number, call in enumerate(calls)}
        self.start = Step(
            {
                run: Node("inputs", "", [], [*call.inputs.values()])
                for run, call in runs.items()
            },
            [],
        )
        body = merged(dict(zip(runs, items, strict=True)), [], self.parameters)
        self.steps: list[Merged] = [self.start, *body]
        self.end = self._end(runs)
        join_operations(self.steps)
        loop_over_tensors(self.steps)
        # The name for each symbol, and those that have been written.
        self.names: dict[str, str] = {}
        self.used: set[str] = set()
        self.namespace = Namespace(
            ["ops", "random", "training", "pi", "inf"], first_number=2
        )

    def _end(self, runs: dict[Run, Frame]) -> Step:
        """Add the step that reads the outputs. A single one may be left as `_`."""
        count = len(self.calls[0].outputs)
        template = NEEDS_LABELS if count > 1 or self.ends.outputs else ""
        end = Step({run: Node("return", template, [], []) for run in runs}, [])
        for index in range(count):
            end.read({run: call.outputs[index] for run, call in runs.items()})
        self.steps.append(end)
        return end

    def block(self, weights: list[dict[str, Data]]) -> Block:
        declared = {
            label: {
                key: self.parameters.argument(
                    {(n,): each[label][key] for n, each in enumerate(weights)},
                    [],
                    Hint(key, label, roles=(key, "0")),
                )
                for key in arguments
            }
            for label, arguments in weights[0].items()
        }
        sizes = [
            self.parameters.argument(
                {(n,): call.shapes[index][-1] for n, call in enumerate(self.calls)},
                [],
                Hint("units"),
            )
            for index in range(1, len(self.calls[0].inputs) * self.calls[0].is_cell)
        ]
        self.labels = Labels(self.steps, self.parameters)
        for index, read in (
            enumerate(self.end.reads.values()) if self.calls[0].is_cell else ()
        ):
            if 0 < index < len(self.calls[0].inputs):
                self.labels.reassigns(index, read)
        self.namespace.taken |= {*declared, *self.ends.outputs}
        self.names = {symbol("weight", label).id: label for label in declared}
        inputs = [self.namespace.claim(label) for label in self.ends.inputs]
        for path, label in zip(self.calls[0].inputs, inputs, strict=True):
            self.names[symbol("input", path).id] = label
        params, arguments = self._parameters()
        given = {(self.start, index): label for index, label in enumerate(inputs)}
        given |= self._named_outputs()
        self.names |= self.labels.names(self.namespace, given)
        layers = self._steps(self.steps[1:-1], 0)
        outputs = self._outputs(layers, inputs)
        states = (
            self._states(layers, inputs, outputs) if self.calls[0].is_cell else None
        )
        written_states = states and self._value(dict(zip(states, sizes, strict=True)))
        written_weights = self._value(declared)
        arguments = {
            k: {name: v for name, v in own.items() if name in self.used}
            for k, own in arguments.items()
        }
        absent = {path for call in self.calls for path in call.absent}
        sections = {
            "params": {
                name: kind for name, kind in params.items() if name in self.used
            },
            "inputs": inputs if inputs != ["inputs"] and not states else None,
            "optional": [
                label
                for label, path in zip(inputs, self.calls[0].inputs, strict=True)
                if path in absent
            ],
            "states": written_states,
            "weights": written_weights,
            "layers": layers,
            "outputs": outputs[:1] if states else outputs,
        }
        return Block(
            {key: part for key, part in sections.items() if part}, inputs, arguments
        )

    def _parameters(self) -> tuple[Data, dict[Hashable, Data]]:
        order = [f"param:{name}" for name in self.parameters.given[0]]
        tables = self.parameters.values
        params: Data = {}
        arguments: dict[Hashable, Data] = {
            Parameters.instance(call): {} for call in self.calls
        }
        for key in sorted(
            tables, key=lambda key: order.index(key) if key in order else len(order)
        ):
            word = _word(key)
            name = self.names[key] = self.namespace.claim(
                f"layer_{word}" if word in ("dtype", "name", "trainable") else word
            )
            filler = next(iter(tables[key].values()))
            params[name] = _declaration(list(tables[key].values()))
            for instance, own in arguments.items():
                own[name] = tables[key].get(instance, filler)
        return params, arguments

    def _named_outputs(self) -> dict[Result, str]:
        """Give the label of an output to the step that makes it, where it has no other."""
        given: dict[Result, str] = {}
        taken = set()
        for label, read in zip(
            self.ends.outputs, self.end.reads.values(), strict=False
        ):
            result, _ = self.labels.made[next(iter(read.values.values()))]
            own = self.labels.labels.get(result)
            if (
                isinstance(read.source, ast.Name)
                and result[0] is not self.start
                and own not in taken
            ):
                given[result] = label
                taken.add(own)
        return given

    def _outputs(self, layers: list[Any], inputs: list[str]) -> list[str]:
        sources = [self._text(self.end, ast.Name(key)) for key in self.end.reads]
        if not self.end.node.template:
            if sources != ["_"] or not layers:
                layers.append({"op": sources[0]})
            return []
        outputs: list[str] = []
        for index, source in enumerate(sources):
            label = self.ends.outputs[index] if self.ends.outputs else source
            is_repeated = label in outputs and not self.calls[0].is_cell
            is_input = label in (inputs[:1] if self.calls[0].is_cell else inputs)
            if is_input or is_repeated or not label.isidentifier():
                label = self.namespace.claim("output")
            if label != source:
                layers.append({"op": f"{label} = {source}"})
            outputs.append(label)
        return outputs

    @staticmethod
    def _states(layers: list[Any], inputs: list[str], outputs: list[str]) -> list[str]:
        """Assign a cell's new states to the labels of the old ones, and return those."""
        for state, new in zip(inputs[1:], outputs[1:], strict=False):
            if new != state:
                layers.append({"op": f"{state} = {new}"})
        return inputs[1:]

    # ---- Expressions

    def _tree(self, step: Step | None, tree: ast.expr) -> ast.expr:
        if step:
            tree = substituted(
                tree,
                lambda name: step.reads[name].source if name in step.reads else None,
            )
            tree = _WholeLists(self.labels, step).visit(tree)
        return substituted(tree, lambda name: ast.Name(self._name(name)))

    def _name(self, name: str) -> str:
        if ":" in name and name not in self.names:
            depth = int(name.partition(":")[2]) if name.startswith("round") else None
            word = _word(name) if depth is None else COUNTERS[depth % len(COUNTERS)]
            self.names[name] = self.namespace.claim(word)
        self.used.add(self.names.get(name, name))
        return self.names.get(name, name)

    def _text(self, step: Step | None, tree: ast.expr) -> str:
        return source_of(self._tree(step, tree))

    def _value(self, value: Any) -> Any:
        if isinstance(value, ast.Constant):
            value = value.value
        if isinstance(value, ast.expr):
            return f"={self._text(None, value)}"
        if isinstance(value, dict):
            return {key: self._value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(item) for item in value]
        return ArgumentWriter({}, lambda layer: layer.type).value(value)

    # ---- Steps

    def _steps(self, steps: list[Merged], depth: int) -> list[Any]:
        written: list[Any] = []
        for step in steps:
            if isinstance(step, Choice):
                written += self._choice(step, depth)
            elif isinstance(step, Loop):
                written += self._loop(step, depth)
            elif step.node.kind != "for":
                data = self._step(step)
                last = written[-1] if written and isinstance(written[-1], dict) else {}
                if (
                    "let" in data
                    and "let" in last
                    and not last["let"].keys() & data["let"]
                ):
                    last["let"] |= data["let"]
                    continue
                written.append(next(iter(data)) if [*data.values()] == [None] else data)
        return written

    def _choice(self, choice: Choice, depth: int) -> list[Data]:
        test, then, otherwise = choice.test, choice.then, choice.otherwise
        is_negative = isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)
        if not then or (otherwise and is_negative):
            test, then, otherwise = negated(test), otherwise, then
        first, rest = self._steps(then, depth), self._steps(otherwise, depth)
        if first == rest:  # They differed only in the length of a list.
            return first
        data = {"if": self._text(None, test), "then": first}
        if len(otherwise) == 1 and isinstance(otherwise[0], Choice) and "if" in rest[0]:
            rest[0] = {"elif": rest[0].pop("if"), **rest[0]}
            return [data, *rest]
        return [data | {"else": rest} if rest else data] if then else []

    def _loop(self, loop: Loop, depth: int) -> list[Data]:
        variables, key = loop.variables, symbol("round", depth).id
        outer = self.names.pop(key, None)
        self.namespace.taken.discard(outer)
        body = self._steps(loop.body, depth + 1)
        counter = self.names.get(key)
        assert variables.count
        if not body:
            return []
        used = {k: v for k, v in variables.columns.items() if k in self.names}
        if not used:
            if counter is None:
                return [{"repeat": self._value(variables.count), "do": body}]
            return [
                {
                    "for": f"{counter} in range({self._text(None, variables.count)})",
                    "do": body,
                }
            ]
        columns = list(used.values())
        names = [self._name(key) for key in used]
        self.namespace.taken -= set(names)  # A later loop may have the same variables.
        items: ast.expr = columns[0]
        # A row cannot hold both tensors and plain values.
        is_table = not loop.head and all(isinstance(x, ast.List) for x in columns)
        if columns[1:] and is_table:
            rows = zip(*map(_items, columns), strict=True)
            items = ast.List([ast.Tuple(list(row)) for row in rows])
        elif columns[1:]:
            items = ast.Call(ast.Name("zip"), columns, [])
        target, source = ", ".join(names), self._text(loop.head, items)
        if counter:
            target = f"{counter}, ({target})" if names[1:] else f"{counter}, {target}"
            source = f"enumerate({source})"
        return [{"for": f"{target} in {source}", "do": body}]

    def _step(self, step: Step) -> Data:
        node = step.node
        data: Data
        if node.layer is not None:
            data = self._layer(step)
        else:
            text = self._text(step, step.parts["value"])
            if node.kind == "let":
                tree = step.parts["value"]
                is_table = isinstance(tree, ast.List) and not names_in(tree)
                return {
                    "let": {
                        step.labels[0]: (
                            ast.literal_eval(tree) if is_table else f"={text}"
                        )
                    }
                }
            if node.kind == "assign":
                return {"assign": {node.operands[0].label: text}}
            data = {node.kind: text}
        if node.mask:
            data["mask"] = (
                "keep" if node.mask == "keep" else self._text(step, step.parts["mask"])
            )
        if labels := [label for _, label in sorted(step.labels.items())]:
            if "op" in data:
                data["op"] = f"{', '.join(labels)} = {data['op']}"
            else:
                data["as"] = labels if node.outputs[1:] else labels[0]
        if step.appends:
            data["append"] = self.names[step.appends]
        return data

    def _layer(self, step: Step) -> Data:
        node, name = step.node, self._layer_name(step)
        if node.kind == "use":
            data: Data = {"use": name}
        else:
            arguments = self._value(step.arguments)
            keys = (
                {"trainable": arguments.pop("trainable")}
                if "trainable" in arguments
                else {}
            )
            data = {
                node.type: self._value(node.todo) or step_value(arguments, node.obvious)
            }
            data |= {"name": name} if name else {}
            data |= keys
        call = {
            key.removeprefix("from:"): self._from(step, tree)
            for key, tree in step.parts.items()
            if key.startswith("from:")
        }
        source: Any = call
        is_whole = node.frame and "." not in node.type and not node.frame.absent
        if "training" not in call and (is_whole or len(call) == 1):
            values = list(call.values())
            source = (
                values
                if values[1:]
                else call if isinstance(values[0], dict) else values[0]
            )
        return data if source == "_" else data | {"from": source}

    def _from(self, step: Step, tree: ast.expr) -> Any:
        """In `from`, text is an expression, and all else a literal."""

        def written(tree: ast.expr) -> Any:
            items = _items(tree)
            if items and not any(isinstance(item, ast.Starred) for item in items):
                return [written(item) for item in items]
            if isinstance(tree, ast.Constant) and not isinstance(tree.value, str):
                return tree.value
            return source_of(tree)

        return written(self._tree(step, tree))

    def _layer_name(self, step: Step) -> str | None:
        if "name" not in step.parts:
            return None
        pieces = _items(step.parts["name"])

        def text(piece: ast.expr) -> str:
            return (
                str(piece.value)
                if isinstance(piece, ast.Constant)
                else f"{{{ast.unparse(piece)}}}"
            )

        # A loop adds its round to a plain name.
        rounds = "".join(f"_{{round:{depth}}}" for depth in range(len(step.loops)))
        whole = "".join(map(text, pieces))
        if step.node.kind == "use":
            rounds = ""
        if whole.endswith(rounds) and "{" not in (stem := whole.removesuffix(rounds)):
            return str(self._value(stem))
        named = "".join(text(self._tree(None, piece)) for piece in pieces)
        return f'=f"{named}"'


class _WholeLists(ast.NodeTransformer):
    """Writes `items` for `[items[0], items[1]]`, where those are all of them."""

    def __init__(self, labels: Labels, step: Step) -> None:
        self.labels, self.step = labels, step

    def visit_List(self, node: ast.List | ast.Tuple) -> ast.AST:
        self.generic_visit(node)
        name = next((x for x in names_in(node) if x.startswith("list:")), None)
        length = self.labels.list_length(name, self.step) if name else None
        if not name or not length:
            return node
        wanted = [f"{name}[{index}]" for index in range(length)]
        texts = [ast.unparse(item) for item in node.elts]
        for start in range(len(texts)):
            if texts[start : start + length] == wanted:
                rest = node.elts[:start], node.elts[start + length :]
                whole = ast.Name(name)
                return (
                    ast.List([*rest[0], ast.Starred(whole), *rest[1]])
                    if any(rest)
                    else whole
                )
        return node

    visit_Tuple = visit_List


def _items(tree: ast.expr) -> list[ast.expr]:
    return tree.elts if isinstance(tree, ast.List | ast.Tuple) else []


def _word(key: str) -> str:
    return label_for(key.partition(":")[2].partition("#")[0])


def _declaration(values: list[Any]) -> Any:
    text = _type_of(values)
    return text if text.isidentifier() else {"type": text}


def _type_of(values: list[Any]) -> str:
    kinds = {type(value) for value in values}
    kinds -= {int} if float in kinds else set()
    items = [item for value in values if isinstance(value, list) for item in value]
    names = {list: f"list[{_type_of(items) if items else 'int'}]", type(None): "None"}
    return " | ".join(
        sorted((names.get(kind, kind.__name__) for kind in kinds), reverse=True)
    )
