"""What lowering knows at a place: definitions, variables, and the records they hold."""

from __future__ import annotations

import ast
from collections import ChainMap
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace

from codegen import limits
from codegen.expr.annotations import alternatives
from codegen.expr.functions import Returns, result_of
from codegen.expr.kinds import Kind, kind_of, loop_kinds, loop_sources
from codegen.expr.names import names_in
from codegen.findings import Finding, Place
from codegen.program.function_calls import Callee
from codegen.program.nodes import Block, Record


class TooManyMistakesError(Exception):
    """Stops lowering: finding the nearest spellings of more would take too long."""


@dataclass(slots=True)
class Definitions:
    """The definitions and findings of a whole spec."""

    modules: Sequence[str] = ()
    records: dict[str, Record] = field(default_factory=dict)
    # Both hold None for a definition that has a mistake.
    aliases: dict[str, ast.expr | None] = field(default_factory=dict)
    functions: dict[str, Callee | None] = field(default_factory=dict)
    blocks: dict[str, Block] = field(default_factory=dict)
    # Blocks with a structural mistake, whose calls are therefore not checked.
    damaged: set[Block] = field(default_factory=set)
    model_parameters: frozenset[str] = frozenset()
    findings: list[Finding] = field(default_factory=list)

    def is_own(self, path: str) -> bool:
        """Whether a dotted path leads into one of the user's `modules`."""
        return any(path.startswith(f"{module}.") for module in self.modules)


@dataclass(slots=True)
class Scope:
    definitions: Definitions
    # None at the model's top level.
    block: Block | None = None
    variables: ChainMap[str, Kind] = field(default_factory=ChainMap)
    # The declared type of a variable, or None where there is no one type.
    types: ChainMap[str, ast.expr | None] = field(default_factory=ChainMap)

    # Variables assigned by a step with a mistake, whose kind is unknown.
    unsure: set[str] = field(default_factory=set)
    # In an entry point, the model's variables, which it cannot read.
    model_variables: Container[str] = ()
    # Whether what is being lowered is computed on each call, and so may read `training`.
    is_per_call: bool = False

    def report(self, message: str, place: Place, help: str | None = None) -> None:
        findings = self.definitions.findings
        if len(findings) >= limits.MAX_MEANING_MISTAKES:
            findings.append(
                Finding(f"stopped here, after {len(findings):,} errors", place)
            )
            raise TooManyMistakesError
        findings.append(Finding(message, place, help))

    def mistakes(self) -> int:
        """Count the findings so far, to tell later whether a part had any."""
        return len(self.definitions.findings)

    def require_layer(self, what: str, place: Place) -> None:
        """Note the use of something that only a custom layer may use."""
        if self.block:
            self.block.is_layer = True
        else:
            help = "move this step into a block, which then becomes a custom layer"
            self.report(f"{what} can only be used inside a block", place, help)

    def per_call(self) -> Scope:
        return replace(self, is_per_call=True)

    def give_type(self, name: str, annotation: ast.expr | None) -> None:
        before = self.types.setdefault(name, annotation)
        if not (before and annotation and ast.dump(before) == ast.dump(annotation)):
            self.types[name] = None

    def kind(self, tree: ast.expr) -> Kind:
        return kind_of(tree, self.variables)

    def inside(self, clause: ast.comprehension) -> Scope:
        """Return the scope that follows a comprehension's `for`."""
        kinds = loop_kinds(clause.target, clause.iter, self.variables)
        types = dict(self.loop_types(clause.target, clause.iter))
        return replace(
            self,
            variables=self.variables.new_child(kinds),
            types=self.types.new_child(types),
        )

    def type_of(self, tree: ast.expr) -> ast.expr | None:
        """Return the declared type of a parameter or of a part of one, if it has one."""
        match tree:
            case ast.Name(name):
                return self.types.get(name)
            case ast.Subscript(whole, ast.Slice()):
                return self.type_of(whole)
            case ast.Subscript(whole, _):
                return _item_type(self.type_of(whole))
            case ast.Call(_, [whole]) if result_of(tree) is Returns.SAME_ITEMS:
                return self.type_of(whole)
            case ast.Attribute(whole, name) if record := self.record_of(whole):
                fields = (each for each in record.fields if each.name == name)
                return next((each.annotation for each in fields), None)
        return None

    def record_of(self, tree: ast.expr) -> Record | None:
        annotation = without_none(self.type_of(tree))
        name = annotation.id if isinstance(annotation, ast.Name) else ""
        return self.definitions.records.get(name)

    def loop_types(
        self, target: ast.expr, over: ast.expr
    ) -> Iterator[tuple[str, ast.expr | None]]:
        for part, source in loop_sources(target, over):
            if source and isinstance(part, ast.Name):
                yield part.id, _item_type(self.type_of(source))
            else:
                yield from ((name, None) for name in names_in(part))


def modules_help(package: str) -> str:
    return f'add `modules = ["{package}"]` under [tool.keras-codegen] in pyproject.toml'


def without_none(annotation: ast.expr | None) -> ast.expr | None:
    """Return `T` of `T | None`, and None for any other union."""
    members = alternatives(annotation) if annotation else []
    others = [member for member in members if not isinstance(member, ast.Constant)]
    return others[0] if len(others) == 1 else None


def _item_type(annotation: ast.expr | None) -> ast.expr | None:
    match without_none(annotation):
        case ast.Subscript(ast.Name("list"), item):
            return item
        case ast.Subscript(ast.Name("tuple"), ast.Tuple([item, ast.Constant(rest)])):
            return item if rest is ... else None
    return None
