"""Finds the reads that some parameters reach before any step has assigned the name."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from codegen.expr.kinds import Kind, arguments_of
from codegen.program.nodes import (
    Block,
    Call,
    Expression,
    For,
    Items,
    Let,
    Producer,
    Step,
    Use,
    all_steps,
    all_values,
)
from codegen.program.passes.bodies import given_names
from codegen.program.passes.conditional import (
    ConditionalAnalysis,
    keys_given,
    layer_key,
)
from codegen.program.passes.conditions import (
    ALWAYS,
    NEVER,
    Path,
    Test,
    When,
    any_of,
    parsed,
)
from codegen.program.passes.reads import appended_lists, counter_of, reads
from codegen.program.passes.samples import Samples


class Missing(NamedTuple):
    """A variable, a layer or the items of a list, which a step needs and may lack."""

    # What the analysis keeps its fact under.
    key: str
    name: str
    problem: str
    # When the step reads it, and when it is missing then.
    path: Path
    when: When


def items_key(name: str) -> str:
    return f"<items of {name}>"


class Unassigned(ConditionalAnalysis):
    """Finds when each variable is unassigned, each layer unmade and each list empty."""

    def __init__(self, block: Block, samples: Samples) -> None:
        super().__init__(block, samples)
        self._needs: dict[Step, list[Missing]] = defaultdict(list)
        lists = appended_lists(block.steps)
        given = {*lists, *given_names(block)}
        keys = {key for step in all_steps(block.steps) for key in keys_given(step)}
        for key in [*keys - given, *map(items_key, lists)]:
            self[key] = ALWAYS
        self.run(block.steps)

    def missing(self, step: Step) -> Iterator[Missing]:
        """Yield what the step lacks for some parameters."""
        for need in self._needs[step]:
            paths = [
                path
                for path in need.when.under(need.path).paths
                if self.samples.can_hold(path, self.block, step) is not False
            ]
            if paths:
                yield need._replace(when=any_of(paths, need.when.is_exact))

    def transfer(self, step: Step) -> None:
        needs = [
            (name, name, f"no step has assigned `{name}`", path)
            for name, path in self.variables_read(step)
        ]
        needs += [
            (items_key(name), name, f"`{name}` is empty", path)
            for name, path in self._lists_needed(step)
        ]
        # Which layer a computed name stands for is checked where it is looked up.
        if isinstance(step, Use) and not step.name:
            name = str(step.origin.name)
            problem = f"no step has made the layer `{name}`"
            needs.append((layer_key(step.origin), name, problem, ()))
        known = self.conditions.known(self.nesting)
        self._needs[step] = [
            Missing(*need, self[need[0]].given(known))
            for need in dict.fromkeys(needs)
            if self[need[0]] != NEVER
        ]
        if not isinstance(step, For):
            self._assign(step)

    def bind(self, loop: For) -> None:
        self._assign(loop)

    def join_rounds(self, loop: For, outside: When, carried: When) -> When:
        outside, carried = (each.without(loop.assigns) for each in (outside, carried))
        return self.choice(self._is_first_round(loop), outside, carried)

    def has_rounds(self, loop: For) -> bool:
        over = loop.over.tree
        while isinstance(over, ast.Call) and len(over.args) == 1:
            over = over.args[0]  # As in `reversed(skips)`.
        if isinstance(over, ast.Name) and self._is_list(over.id):
            return self[items_key(over.id)] == NEVER
        return super().has_rounds(loop)

    def _assign(self, step: Step) -> None:
        self.forget(step.assigns)
        for key in keys_given(step):
            self[key] = NEVER
        match step:
            case Let(name, Items([])):
                self[items_key(name)] = ALWAYS if self._is_list(name) else NEVER
            case Let(name, Expression(ast.Name(other))):
                self[items_key(name)] = self[items_key(other)]
            case Let(name):
                self[items_key(name)] = NEVER
            case Producer(target=target) if target.append:
                self[items_key(target.append)] = NEVER

    def _is_list(self, name: str) -> bool:
        return self.block.variables.get(name) is Kind.TENSORS

    def _lists_needed(self, step: Step) -> Iterator[tuple[str, Path]]:
        """Yield the lists of tensors that must have an item for the step to work."""
        given = step.inputs.values() if isinstance(step, Call | Use) else ()
        trees = [
            each.tree for each in all_values(*given) if isinstance(each, Expression)
        ]
        kinds = self.block.variables
        names = {read.name.id for read in reads(*step.values) if read.is_data}
        tensors = [name for name in names if kinds.get(name) not in (None, Kind.VALUE)]
        for part, path in self.conditions.parts(*step.values):
            needed: list[ast.expr] = []
            match part:
                case ast.Name() if part in trees:
                    needed = [part]
                case ast.Subscript(items, index) if not isinstance(index, ast.Slice):
                    needed = [items]
                case ast.Call(ast.Attribute()):
                    needed = arguments_of(part)
                # The sum of no tensors is 0, which will do beside another tensor.
                case ast.Call(ast.Name("sum"), [items]) if len(tensors) == 1:
                    needed = [items]
            for each in needed:
                if isinstance(each, ast.Name) and self._is_list(each.id):
                    yield each.id, path

    def _is_first_round(self, loop: For) -> Test | None:
        counter = counter_of(loop)
        return self.conditions.test(parsed(f"{counter} == 0")) if counter else None
