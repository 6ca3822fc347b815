"""Keeps what a layer is built from independent of `training`."""

from collections import Counter
from collections.abc import Iterator

from codegen.expr.kinds import Kind
from codegen.findings import Finding
from codegen.program.nodes import Block, If, Let, all_steps


def values_that_follow_mode(block: Block) -> Iterator[Finding]:
    """Report the plain values that would differ between training and inference."""
    steps = list(all_steps(block.steps))
    assignments = Counter(name for step in steps for name in step.assigns)
    assignments.update(parameter.name for parameter in block.parameters)
    choices = [step for step in steps if isinstance(step, If) and step.reads_mode]
    reported = set()
    for step in all_steps(choices):
        if (
            isinstance(step, Let)
            and block.variables[step.name] is Kind.VALUE
            and assignments[step.name] > 1
            and step.name not in reported
        ):
            reported.add(step.name)
            yield Finding(
                f"`{step.name}` would depend on `training`, but plain values are fixed when the layer is built",
                step.place,
                "give this value a name of its own, or write `a if training else b` in the step that computes with it",
            )
