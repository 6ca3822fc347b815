"""A checksum of the steps that a saved functional or Sequential model holds as a graph.

An entry point wires such a model's layers by the present steps, so they must be the same.
Saved files hold the checksum, so a spec must keep its value from release to release.
"""

import ast
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

from codegen.catalog.signature import Signature
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Call,
    Check,
    For,
    If,
    Let,
    Mask,
    Object,
    Producer,
    Program,
    Record,
    Step,
    Use,
    all_steps,
)
from codegen.program.passes.dataflow import Analysis
from codegen.program.passes.reads import reads

# Fields of nodes and of syntax trees that say nothing of the graph.
_IGNORED = {"ctx", "kind", "place"}


def graph_fingerprint(program: Program) -> str:
    """Labels are left out, and so are custom layers, whose present code a model runs."""
    describer = _Describer(program)
    # Several inputs are looked up by their labels.
    labels = program.model.inputs if program.model.inputs[1:] else []
    return _checksum([labels, describer.block(program.model)])


def _checksum(description: Any) -> str:
    return f"{zlib.crc32(ascii(description).encode()):08x}"


class _Definition(NamedTuple):
    """A value that a step assigns, or one that the block is given."""

    step: Step | None
    # Which of the step's results, or which input or parameter.
    which: int | str


_Definitions = frozenset[_Definition]


class _ReachingDefinitions(Analysis[_Definitions]):
    """Finds where the value of each read may come from, which no label changes."""

    def __init__(self, block: Block) -> None:
        super().__init__(frozenset(), frozenset())
        self.read_by: dict[Step, dict[str, _Definitions]] = {}
        for parameter in block.parameters:
            self[parameter.name] = frozenset([_Definition(None, parameter.name)])
        self._define(None, block.inputs)
        self.run(block.steps)

    def transfer(self, step: Step) -> None:
        if not isinstance(step, Check):
            self.read_by[step] = {
                x.name.id: self[x.name.id] for x in reads(*step.values)
            }
        if isinstance(step, Producer):
            self._define(step, step.target.labels)
            if step.target.append:
                self[step.target.append] |= self[PREVIOUS]
        elif isinstance(step, Let):
            self[step.name] = frozenset([_Definition(step, 0)])

    def bind(self, loop: For) -> None:
        for position, name in enumerate(loop.assigns):
            self[name] = frozenset([_Definition(loop, position)])

    def join(self, one: _Definitions, other: _Definitions) -> _Definitions:
        return one | other

    def _define(self, step: Step | None, labels: Sequence[str]) -> None:
        for position, label in [(0, PREVIOUS), *enumerate(labels)]:
            self[label] = frozenset([_Definition(step, position)])


class _Steps:
    """A block's steps, numbered, without those that only serve checks."""

    def __init__(self, block: Block) -> None:
        self._reaching = _ReachingDefinitions(block)
        self._read = {
            definition.step
            for of_step in self._reaching.read_by.values()
            for definitions in of_step.values()
            for definition in definitions
        } | {each.step for label in block.outputs for each in self._reaching[label]}
        kept = filter(self._is_in_graph, all_steps(block.steps))
        self.numbers: dict[Step | None, int] = {
            step: number for number, step in enumerate([None, *kept])
        }
        self.outputs = [self._numbered(self._reaching[x]) for x in block.outputs]

    def variables(self, step: Step) -> dict[str, Any]:
        """Return what stands for each variable that the step reads."""
        read = self._reaching.read_by[step]
        return {name: self._numbered(read[name]) for name in read}

    def _numbered(self, definitions: _Definitions) -> list[str]:
        return sorted(f"{self.numbers[step]}.{which}" for step, which in definitions)

    def _is_in_graph(self, step: Step) -> bool:
        match step:
            case If(_, then, otherwise):
                return any(map(self._is_in_graph, [*then, *otherwise]))
            case For(_, _, body):
                return step in self._read or any(map(self._is_in_graph, body))
            case Let():
                return step in self._read
        return not isinstance(step, Check)


class _Describer:
    """Turns nodes into plain lists. A block or a function stands as its own checksum."""

    def __init__(self, program: Program) -> None:
        self._functions: dict[str, str] = {}
        self._blocks: dict[Block, str] = {}
        for function in program.functions:
            parameters = [(each.name, each.default) for each in function.parameters]
            description = self._value([parameters, function.value], {})
            self._functions[function.name] = _checksum(description)
        for block in program.blocks:
            self._blocks[block] = block.name if block.is_layer else self.block(block)

    def block(self, block: Block) -> str:
        steps = _Steps(block)
        return _checksum([self._steps(block.steps, steps), steps.outputs])

    def _steps(self, some: list[Step], steps: _Steps) -> list[Any]:
        return [self._step(step, steps) for step in some if step in steps.numbers]

    def _step(self, step: Step, steps: _Steps) -> Any:
        parts: list[Any] = [type(step).__name__, *step.values]
        inner: list[list[Step]] = []
        match step:
            case If(_, then, otherwise):
                inner = [then, otherwise]
            case For(_, _, body):
                inner = [body]
                parts.append(len(step.assigns))
            case Call():
                parts += [step.name, *_input_keys(step)]
            case Use():
                parts += [steps.numbers[step.origin], *_input_keys(step)]
            case Mask():
                parts.append(step.is_kept)
        if isinstance(step, Producer):
            parts.append(len(step.target.labels) > 1)
        own = self._value(parts, steps.variables(step))
        return [own, *(self._steps(each, steps) for each in inner)]

    def _value(self, value: Any, variables: Mapping[str, Any]) -> Any:
        match value:
            case ast.Constant(constant):
                return ["constant", constant]
            case ast.Call(ast.Name(name), arguments, keywords):
                callee = self._functions.get(name, name)
                return [callee, self._value([arguments, keywords], variables)]
            case ast.Name(name):
                return variables.get(name, name)
            case Block():
                return self._blocks[value]
            case Signature(name=name) | Record(name=name):
                return name
            case list() | tuple():
                return [self._value(each, variables) for each in value]
            case dict():
                return self._value(list(value.items()), variables)
            case _ if isinstance(value, ast.AST) or is_dataclass(value):
                return self._value([type(value).__name__, *_fields(value)], variables)
        return value


def _input_keys(step: Call | Use) -> list[str | int]:
    """A block's inputs go by position, since their labels are its own."""
    maker = step.origin.layer.maker
    labels = maker.inputs if isinstance(maker, Block) else []
    return [labels.index(key) if key in labels else key for key in step.inputs]


def _fields(node: Any) -> Iterator[tuple[str, Any]]:
    """Yield those that are set, so that a node may gain one."""
    is_tree = isinstance(node, ast.AST)
    for name in node._fields if is_tree else [field.name for field in fields(node)]:
        value = getattr(node, name, None)
        if isinstance(node, Object) and name == "arguments":
            value = sorted((_defaults(node) | node.arguments).items())
        if value and name not in _IGNORED:
            yield name, value


def _defaults(made: Object) -> dict[str, Any]:
    match made.maker:
        case Block(is_layer=False, parameters=declared) | Record(fields=declared):
            return {each.name: each.default for each in declared if each.default}
    return {}
