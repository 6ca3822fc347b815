"""Applies `--set stages.0.filters=8`, `--params FILE` or a dict to a model's parameters."""

import re
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from codegen import limits
from codegen.findings import Finding, FindingsError, Place, format_value, quote
from codegen.program.nodes import Program
from codegen.program.override_sources import (
    Override,
    Overrides,
    ParamsFile,
    as_overrides,
)
from codegen.program.param_types import RecordValue, Steps, TypeChecker, dotted
from codegen.spec.text.reader import read_tree, read_value
from codegen.spec.text.tree import Node


def parse_overrides(
    program: Program, overrides: Overrides, *, skip_unknown: bool = False
) -> dict[str, Any]:
    """Return what `build_model` takes: each changed parameter whole, as plain data.

    `skip_unknown` is for overrides that are meant for several models.
    """
    editor, given = Editor(program), as_overrides(overrides)
    skipped = overridden_names(given) - editor.defaults.keys() if skip_unknown else ()
    params = apply_overrides(editor, {}, given, skipped)
    return editor.as_data(params)  # type: ignore[no-any-return]


def overridden_names(overrides: Iterable[Override]) -> set[str]:
    """Return the parameters that the overrides name. Raises `FindingsError`."""
    names: set[str] = set()
    for override in overrides:
        if isinstance(override, str):
            names.add(str(path_of(override.partition("=")[0].strip())[0]))
        elif isinstance(override, ParamsFile):
            names.update(_read_mapping(override, []).value)
        else:
            names.update(override)
    return names


def apply_overrides(
    editor: "Editor",
    params: dict[str, Any],
    overrides: Iterable[Override],
    skipped: Container[str] = (),
) -> dict[str, Any]:
    """Return `params` after each override in turn. Raises `FindingsError`."""
    findings: list[Finding] = []
    for override in overrides:
        try:
            if isinstance(override, str):
                if not any(name in skipped for name in overridden_names([override])):
                    params = _with_setting(editor, params, override)
            elif isinstance(override, ParamsFile):
                params = params | _from_file(editor, override, skipped)
            else:
                params = params | editor.conformed(_without(override, skipped))
        except FindingsError as error:
            findings += error.findings
    if findings:
        raise FindingsError(*findings)
    return params


def path_of(name: str) -> Steps:
    """Split `stages.0.filters` or `stages[0].filters` into its steps."""
    return tuple(name.replace("[", ".").replace("]", "").split("."))


class Editor:
    """Makes changed copies of parameter values, and checks their types."""

    def __init__(self, program: Program) -> None:
        self.parameters = program.model.parameters
        self.checker = TypeChecker({each.name: each for each in program.records})
        self.defaults = {p.name: self.checker.default(p) for p in self.parameters}

    def conformed(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values with their records as `RecordValue`s. Raises `FindingsError`."""
        values = self.checker.fields(self.parameters, params, ())
        if problems := self.checker.take_problems():
            raise FindingsError(*(Finding(p.message, help=p.help) for p in problems))
        return values

    def changed(
        self, params: Mapping[str, Any], path: Steps, new: Any
    ) -> dict[str, Any]:
        """Return `params` with one part replaced. Raises `FindingsError`."""
        name = str(path[0])
        whole = params.get(name, self.defaults.get(name))
        return {**params, **self.conformed({name: _replaced(whole, path, 1, new)})}

    def as_data(self, value: Any) -> Any:
        """Return records as mappings, without the fields that have their defaults."""
        if isinstance(value, RecordValue):
            value = {
                field.name: held
                for field in value._record.fields
                if (held := getattr(value, field.name))
                is not self.checker.default(field)
            }
        if isinstance(value, dict):
            return {key: self.as_data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.as_data, value))
        return value


def _without(values: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def _read_mapping(file: ParamsFile, findings: list[Finding]) -> Node[Any]:
    tree = read_tree(file.content, file.path, findings)
    help = 'it holds what `build_model` takes, such as {"dropout": 0.1}'
    if tree is None and file.content.strip():
        raise FindingsError(
            *(
                each if each.place and each.place.line else each._replace(help=help)
                for each in findings
            )
        )
    if tree is None or not isinstance(tree.value, dict):
        message = "expected a mapping from parameter names to values"
        raise FindingsError(Finding(message, Place(file.path), help))
    return tree


def _from_file(
    editor: Editor, file: ParamsFile, skipped: Container[str]
) -> dict[str, Any]:
    findings: list[Finding] = []
    tree = _read_mapping(file, findings)
    values = editor.checker.fields(
        editor.parameters, _without(tree.plain(), skipped), ()
    )
    findings += [
        Finding(problem.message, problem.place_in(tree), problem.help)
        for problem in editor.checker.take_problems()
    ]
    if findings:
        raise FindingsError(*findings)
    return values


def _with_setting(editor: Editor, params: dict[str, Any], text: str) -> dict[str, Any]:
    try:
        return _with_assignment(editor, params, text)
    except FindingsError as error:
        raise FindingsError(
            *(
                Finding(f"--set {quote(text)}: {each.message}", help=each.help)
                for each in error.findings
            )
        ) from None


def _with_assignment(
    editor: Editor, params: dict[str, Any], text: str
) -> dict[str, Any]:
    name, equals, written = (part.strip() for part in text.partition("="))
    if not (name and equals):
        help = "for example: `--set dropout=0.1` or `--set stages.0.filters=8`"
        raise FindingsError(Finding("expected NAME=VALUE", help=help))
    path, place = path_of(name), Place(Path())
    try:
        return editor.changed(params, path, read_value(written, place).plain())
    except FindingsError as error:
        # A shell drops the quotes that tell the text "1" from the number.
        if written[:1] not in ("[", "{") and written not in ("null", "None"):
            with suppress(FindingsError):
                return editor.changed(params, path, written)
        raise error


def _replaced(whole: Any, path: Steps, depth: int, new: Any) -> Any:
    if depth == len(path):
        return new
    step, owner = str(path[depth]), dotted(path[:depth])
    if isinstance(whole, list | tuple):
        count = len(whole)
        if not re.fullmatch(r"-?[0-9]{1,9}", step) or not -count <= int(step) <= count:
            help = f"they count from 0, and `{owner}.{count}` adds one"
            message = f"`{owner}` has no item {quote(step)}; its length is {count}"
            raise FindingsError(Finding(message, help=help))
        items = [*whole, None] if int(step) == count else [*whole]
        items[int(step)] = _replaced(items[int(step)], path, depth + 1, new)
        return items
    if depth > limits.MAX_VALUE_DEPTH or not isinstance(
        whole, RecordValue | dict | None
    ):
        message = f"`{owner}` is {format_value(whole)}, which has no part {quote(step)}"
        raise FindingsError(Finding(message))
    entries = vars(whole) if isinstance(whole, RecordValue) else whole or {}
    return {**entries, step: _replaced(entries.get(step), path, depth + 1, new)}
