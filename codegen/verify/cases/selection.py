"""The sets of parameter values at which a model is compared."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from codegen.catalog.lookup import is_string_name
from codegen.findings import FindingsError
from codegen.program.interpret.trace import Trace
from codegen.program.interpret.walk import walk
from codegen.program.nodes import Program
from codegen.program.overrides import Editor
from codegen.program.param_types import RecordValue, Steps, choices
from codegen.verify.cases.coverage import Missed, mistakes, parameter_cases
from codegen.verify.cases.shrinking import Shrinker

_MAX_MOVES = 24
# A case that takes more effort than this is worth making smaller.
HEAVY = 40


class Case(NamedTuple):
    params: dict[str, Any]
    trace: Trace
    # "main" is the one asked for. "moved" changes values that no branch depends on.
    # "refused" has values that an `assert` rules out, so nothing is compared there.
    kind: Literal["main", "branch", "moved", "edge", "refused"] = "main"
    # If values were changed that the case is not about, the same without that.
    unmoved: "Case | None" = None

    @property
    def effort(self) -> float:
        """A guess at the work of comparing, in layers' worth."""
        return sum(
            len(graph.nodes)
            + graph.total("macs").known / 2e7
            + graph.total("params").known / 1e5
            for graph in (self.trace, *self.trace.entry_points.values())
        )


def choose_cases(
    program: Program, base: dict[str, Any], *, merge: bool = True
) -> tuple[list[Case], list[Missed]]:
    """Return cases, `base` first, and the branches that none of them can run.

    They take every branch and edge, and move the parameters that no branch depends on:
    a default that is written into the code, or lost on saving, shows only at another
    value. With `merge`, a case may also change values that it is not about: to move
    them, or to have fewer layers.
    """
    first = Case(base, walk(program, base))
    if errors := mistakes(first.trace):
        raise FindingsError(*errors)
    coverage = parameter_cases(program, base)
    cases = [first]
    cases += [Case(one, walk(program, one), "branch") for one in coverage.cases[1:]]
    editor = Editor(program)
    seen = [
        dict(_scalars({**editor.defaults, **editor.conformed(case.params)}))
        for case in cases
    ]
    unmoved = [
        (path, value)
        for path, value in seen[0].items()
        if path[0] not in base
        and all(other.get(path, value) == value for other in seen)
    ]
    # Where the shape rules cover every layer, the moved values will most likely build.
    if merge and len(cases) > 1 and cases[-1].trace.total("macs").is_complete:
        if (both := _moved(program, editor, cases[-1], unmoved)) is not cases[-1]:
            cases[-1] = both._replace(kind="branch", unmoved=cases[-1])
    elif (moved := _moved(program, editor, first, unmoved)) is not first:
        cases.append(moved)
    cases += [Case(one, walk(program, one), "edge") for one in coverage.edges]
    if merge:
        cases[1:] = (_lighter(program, editor, case, base) for case in cases[1:])
    cases += [Case(one, walk(program, one), "refused") for one in coverage.refused]
    return cases, coverage.missed


def _lighter(
    program: Program, editor: Editor, case: Case, base: dict[str, Any]
) -> Case:
    """Return a case that shows the same on a smaller model."""
    if case.effort < HEAVY or mistakes(case.trace):
        return case
    best, shrinker = case, Shrinker(program, editor, case.params, base)
    chosen = {} if case.kind == "moved" else (case.unmoved or case).params
    for params in shrinker.proposals(chosen):
        trace = walk(program, params)
        other = Case(editor.as_data(params), trace, case.kind, case.unmoved or case)
        if other.effort < 0.97 * best.effort and _can_replace(other, case):
            best = other
            shrinker.accept(params)
        if best.effort < HEAVY:
            break
    return best


def _scalars(value: Any, path: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """Yield the parts of a value; a list's first item stands for the rest."""
    if isinstance(value, RecordValue | Mapping):
        for name, part in (
            value if isinstance(value, Mapping) else vars(value)
        ).items():
            yield from _scalars(part, (*path, name))
    elif isinstance(value, list | tuple):
        for item in value[:1]:
            yield from _scalars(item, (*path, 0))
    else:
        yield path, value


def _neighbours(program: Program, path: Steps, value: Any) -> list[Any]:
    """Return other values to try, those that make a model smaller first."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        smaller = [size for size in (value // 2, value - 1) if size > 1]
        return [*smaller, value + 1, value * 2, value + 2] if value > 0 else []
    if isinstance(value, float):
        return [value / 2, value * 1.5] if value else [0.25]
    if not isinstance(value, str):
        return []
    fields = [field for record in program.records for field in record.fields]
    named = (
        one for one in [*program.model.parameters, *fields] if one.name == path[-1]
    )
    if offered := [
        choice for one in named for choice in choices(one.annotation) if choice
    ]:
        return offered
    if is_string_name("activation", value):
        return ["softplus", "tanh"]
    # Text in a list is taken for a vocabulary. Other text may be a name that Keras knows.
    return [f"{value}2"] if isinstance(path[-1], int) else []


def _moved(
    program: Program, editor: Editor, case: Case, unmoved: list[tuple[Steps, Any]]
) -> Case:
    """Change each value that can change while the model builds and keeps its branches."""
    start = case
    for path, value in unmoved[:_MAX_MOVES]:
        for new in _neighbours(program, path, value):
            try:
                changed = editor.changed(editor.conformed(case.params), path, new)
            except FindingsError:
                continue
            other = Case(editor.as_data(changed), walk(program, changed), "moved")
            if new != value and _can_replace(other, start):
                case = other
                break
    return case


def _can_replace(case: Case, start: Case) -> bool:
    ours, theirs = case.trace, start.trace
    return (
        {*ours.findings} - {*ours.overruns} <= {*theirs.findings}
        and case.effort <= 1.5 * start.effort + 20
        and all(
            ways <= ours.branches.get(step, set())
            for step, ways in theirs.branches.items()
        )
        and all(
            ours.rounds.get(loop, 0) >= min(rounds, 2)
            for loop, rounds in theirs.rounds.items()
        )
    )
