"""Finds the steps that cannot work in a block which runs once per time step.

A backend runs such a block inside a loop of its own, which no update or loss can leave.
"""

from collections.abc import Iterator

from codegen.catalog.signature import Signature
from codegen.findings import Finding
from codegen.program.nodes import (
    TRAINING,
    Assign,
    Block,
    Call,
    Loss,
    Object,
    Program,
    all_steps,
    all_values,
)
from codegen.program.param_types import constant
from codegen.program.passes.bodies import blocks_in, callers_first, values_of


def time_step_mistakes(program: Program) -> Iterator[Finding]:
    in_cell: set[Block] = set()
    distributed: set[Block] = set()
    for block in callers_first(program):
        values = [*values_of(block)]
        if block.states or block in in_cell:
            in_cell.update([block, *blocks_in(values)])
        if block in distributed:
            distributed.update(blocks_in(values))
        for value in all_values(*values):
            match value:
                case Object(Signature(name="TimeDistributed")):
                    distributed.update(blocks_in([value]))
        owner = "in a recurrent cell" if block in in_cell else "under `TimeDistributed`"
        refused = (
            (Assign, Loss) if block in in_cell else (Assign,) * (block in distributed)
        )
        for step in all_steps(block.steps):
            if isinstance(step, refused):
                yield Finding(
                    f"`{'loss' if isinstance(step, Loss) else 'assign'}` cannot run {owner}, once per time step",
                    step.place,
                    "move it to a block that is called on the whole sequence",
                )
            elif block in in_cell and isinstance(step, Call) and _updates_state(step):
                yield Finding(
                    "this layer updates its weights in training, which it cannot do in a recurrent cell",
                    step.place,
                    "use `LayerNormalization`, or freeze it with `trainable: false`",
                )


def _updates_state(step: Call) -> bool:
    is_off = (step.trainable, step.inputs.get(TRAINING))
    return "updates_state" in step.layer.flags and not any(
        each and constant(each) is False for each in is_off
    )
