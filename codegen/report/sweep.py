"""The costs of a model at each combination of some parameters."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import islice, product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from codegen import limits
from codegen.expr.evaluator import evaluate
from codegen.expr.names import free_names
from codegen.expr.parser import parse_expression
from codegen.findings import (
    Finding,
    FindingsError,
    Place,
    format_value,
    nearest_or_all,
    quote,
)
from codegen.program.interpret.walk import walk
from codegen.program.nodes import Program
from codegen.program.override_sources import Override, ParamsFile, plain_data
from codegen.program.overrides import Editor, apply_overrides, path_of
from codegen.report.totals import (
    TITLES,
    Totals,
    check_target,
    figure_name,
    figure_names,
    model_errors,
    totals_of,
)
from codegen.spec.text.reader import read_value

# Takes how many candidates are done, and how many there are.
Progress = Callable[[int, int], None]


class Candidate(NamedTuple):
    # What `build_model` takes.
    params: dict[str, Any]
    # The value of each varied name, and the file of parameters that it started from.
    varied: dict[str, Any]
    file: Path | None
    # None if these parameters give no model. The errors then say why.
    totals: Totals | None
    errors: tuple[Finding, ...] = ()

    @property
    def fits(self) -> bool:
        return self.totals is not None and self.totals.fits

    def figure(self, name: str) -> int | None:
        return self.totals.figures[name] if self.totals else None


class Sweep(NamedTuple):
    name: str
    candidates: tuple[Candidate, ...]
    # The names of each candidate's figures.
    figures: tuple[str, ...]
    # Whether there is a budget or a target to fit.
    has_limits: bool
    # Whether the candidates start from files or dicts of parameters.
    has_starts: bool

    def __str__(self) -> str:
        from codegen.report.sweep_formats import as_text  # It imports this module.

        return as_text(self)


def sweep(
    program: Program,
    vary: Mapping[str, Any],
    starts: Sequence[Override],
    overrides: Sequence[Override],
    *,
    target: str | None,
    sort: Sequence[str],
    progress: Progress,
) -> Sweep:
    """Apply one of `starts`, then `overrides`, then one value of each name in `vary`."""
    check_target(target)
    editor = Editor(program)
    axes = {name: _values(name, given, editor) for name, given in vary.items()}
    count = prod(map(len, axes.values())) * max(len(starts), 1)
    if count > limits.MAX_CANDIDATES:
        message = f"there are {count:,} combinations, and the limit is {limits.MAX_CANDIDATES:,}"
        raise FindingsError(
            Finding(message, help="vary fewer parameters or values at once")
        )
    figures = figure_names(program, target)
    keys = [_sort_key(word, figures, axes) for word in sort]
    if not starts:  # A mistake here is in every row, so it stops the run.
        apply_overrides(editor, {}, overrides)
    candidates = []
    for start in starts or [{}]:
        file = start.path if isinstance(start, ParamsFile) else None
        base, errors = {}, tuple[Finding, ...]()
        try:
            base = apply_overrides(editor, {}, [start, *overrides])
        except FindingsError as error:
            errors = error.findings
        for values in product(*axes.values()):
            varied = dict(zip(axes, values, strict=True))
            params, refused = _varied(editor, base, varied)
            varied = varied if refused else _as_used(varied, params)
            candidate = Candidate(params, varied, file, None, (*errors, *refused))
            candidates.append(_with_totals(candidate, program, target))
            progress(len(candidates), count)
    for value_of, is_descending in reversed(keys):
        candidates = _sorted(candidates, value_of, is_descending)
    has_limits = bool(program.budget or program.target or target)
    return Sweep(program.name, tuple(candidates), figures, has_limits, bool(starts))


def _values(name: str, given: Any, editor: Editor) -> list[Any]:
    """Return what a name runs over. Text is an expression, or else a YAML list."""
    try:
        if (parameter := str(path_of(name)[0])) not in editor.defaults:
            help = nearest_or_all(parameter, editor.defaults, "there are")
            raise FindingsError(
                Finding(f"there is no parameter {quote(parameter)}", help=help)
            )
        values = _computed(given) if isinstance(given, str) else given
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            help = f"for example: `{name}=[16, 32]` or `{name}=range(1, 5)`"
            raise FindingsError(
                Finding(f"expected a list, got {format_value(values)}", help=help)
            )
        if not (listed := [*islice(values, limits.MAX_ITEMS + 1)]):
            raise FindingsError(Finding("the list is empty"))
        return [*map(plain_data, listed)]
    except FindingsError as error:
        raise FindingsError(
            *(
                Finding(f"--vary {quote(name)}: {f.message}", help=f.help)
                for f in error.findings
            )
        ) from None


def _computed(text: str) -> Any:
    place = Place(Path())
    try:
        tree = parse_expression(text, place)
        if unknown := [each.node.id for each in free_names(tree)]:
            help = "an expression here reads no parameter; text needs quotes, or a plain list such as [relu, gelu]"
            raise FindingsError(Finding(f"unknown name {quote(unknown[0])}", help=help))
        return evaluate(tree, {}, place)
    except FindingsError:
        with suppress(FindingsError):  # `[relu, gelu]`, `[true, null]`, `relu,gelu`
            is_bare = re.fullmatch(r"[\w.+ -]+(,[\w.+ -]+)+", text)
            written = read_value(f"[{text}]" if is_bare else text, place)
            if isinstance(values := written.plain(), list):
                return values
        raise


def _varied(
    editor: Editor, params: dict[str, Any], varied: dict[str, Any]
) -> tuple[dict[str, Any], list[Finding]]:
    """Return the parameters as plain data, with any wrong value as it was given."""
    errors: list[Finding] = []
    wrong = {}
    # A list comes before its items, whichever was named first.
    for name in sorted(varied, key=lambda name: len(path_of(name))):
        try:
            params = editor.changed(params, path_of(name), varied[name])
        except FindingsError as error:
            errors += error.findings
            wrong[name] = varied[name]
    return editor.as_data(params) | wrong, errors


def _as_used(varied: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """Where a part of a varied value is varied too, return the value with that part."""

    def part(whole: Any, step: str | int) -> Any:
        return whole[step] if isinstance(whole, dict) else whole[int(step)]

    paths = {name: path_of(name) for name in varied}
    holders = {path[:end] for path in paths.values() for end in range(len(path))}
    return {
        name: reduce(part, paths[name], params) if paths[name] in holders else value
        for name, value in varied.items()
    }


def _with_totals(
    candidate: Candidate, program: Program, target: str | None
) -> Candidate:
    if candidate.errors:
        return candidate
    trace = walk(program, candidate.params, stop_at_error=True)
    if errors := model_errors(trace):
        return candidate._replace(errors=tuple(errors))
    return candidate._replace(totals=totals_of(program, trace, target))


def _sort_key(
    word: str, figures: Sequence[str], varied: Mapping[str, Any]
) -> tuple[Callable[[Candidate], Any], bool]:
    name, is_descending = word.removeprefix("-"), word.startswith("-")
    if name in varied:
        return lambda candidate: candidate.varied[name], is_descending
    if name == "fits":
        return lambda candidate: not candidate.fits, is_descending
    if (figure := figure_name(name)) in figures:
        return lambda candidate: candidate.figure(figure), is_descending
    help = nearest_or_all(name, [*figures, "fits", *varied], "there are")
    if figure in TITLES:
        help = "add `--target litert-micro`"
    raise FindingsError(
        Finding(f"there is no column {quote(name)} to sort by", help=help)
    )


def _sorted(
    candidates: list[Candidate], value_of: Callable[[Candidate], Any], reverse: bool
) -> list[Candidate]:
    """Sort stably, with unknown values last in either direction."""

    def comparable(value: Any) -> tuple[int, Any]:
        if isinstance(value, list | tuple):
            return 2, [*map(comparable, value)]
        return (0, value) if isinstance(value, int | float) else (1, str(value))

    known = [each for each in candidates if value_of(each) is not None]
    known.sort(key=lambda each: comparable(value_of(each)), reverse=reverse)
    return known + [each for each in candidates if value_of(each) is None]
