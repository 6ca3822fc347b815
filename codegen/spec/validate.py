"""The checks that need the whole resolved spec."""

from collections.abc import Iterator

from codegen import limits
from codegen.findings import Finding, quote
from codegen.spec.models import EntryPoint, Spec
from codegen.spec.steps import Step, all_steps, nesting


def check_whole(spec: Spec, findings: list[Finding]) -> None:
    for name, block in spec.blocks.items():
        if not block.layers and not block.damaged:
            findings.append(
                Finding(f"the block {quote(name)} has no steps", block.place)
            )
    findings += check_nesting(spec)
    if sum(1 for _ in all_steps(_top_steps(spec))) > limits.MAX_WRITTEN_STEPS:
        message = f"the spec has over {limits.MAX_WRITTEN_STEPS:,} written steps"
        findings.append(
            Finding(message, spec.place, "use a loop for the parts that repeat")
        )
    if spec.layers is None:
        _check_library(spec, findings)
        return
    if not spec.layers:
        findings.append(Finding("`layers` has no steps", spec.place))
    if not spec.inputs and not spec.damaged:
        help = "give each input's shape without the batch axis: `inputs: {image: [28, 28, 1]}`"
        findings.append(
            Finding("a spec with `layers` needs `inputs`", spec.place, help)
        )
    for name, entry_point in spec.entry_points.items():
        if not entry_point.damaged:
            findings += _check_entry_point(name, entry_point)
    if (budget := spec.budget) and not budget.target and not budget.damaged:
        for size in filter(None, (budget.flash_bytes, budget.arena_bytes)):
            message = "this size depends on the runtime, so the budget needs a `target`"
            findings.append(Finding(message, size.place, "add `target: litert-micro`"))
    for name, parameter in spec.params.items():
        if parameter.default is None and not parameter.damaged:
            message = f"the model's parameter {quote(name)} needs a default"
            help = "write `{type: ..., default: ...}`; only the parameters of blocks and records can be required"
            findings.append(Finding(message, parameter.place, help))


def _check_entry_point(name: str, entry_point: EntryPoint) -> Iterator[Finding]:
    if entry_point.layers:
        return
    if entry_point.inputs or entry_point.layers is not None:
        help = "call the model's layers with `use`; to cut the model's own graph, give only `outputs`"
        message = f"the entry point {quote(name)} has no steps"
        yield Finding(message, entry_point.place, help)
    elif not entry_point.outputs:
        message = f"the entry point {quote(name)} needs `outputs` or `layers`"
        yield Finding(message, entry_point.place)


def check_nesting(spec: Spec) -> Iterator[Finding]:
    help = "move the inner steps into a block"
    for step in _top_steps(spec):
        if step.bodies() and nesting([step]) > limits.MAX_STEP_DEPTH:
            message = f"steps nest more than {limits.MAX_STEP_DEPTH} deep"
            yield Finding(message, step.place, help)


def _top_steps(spec: Spec) -> list[Step]:
    return [step for steps in spec.bodies().values() for step in steps]


def _check_library(spec: Spec, findings: list[Finding]) -> None:
    """Catch a model that is read as a library because its `layers` is indented."""
    for key, sections in (("inputs", spec.inputs), ("params", spec.params)):
        if "layers" in sections and spec.inputs:
            message = f"wrong indent: `layers` is read as one of `{key}`"
            help = "start `layers:` at the beginning of its line"
            findings.append(Finding(message, sections["layers"].place, help))
    for entry_point in spec.entry_points.values():
        message = "an entry point needs a model, and this spec has no `layers`"
        findings.append(Finding(message, entry_point.place))
