"""Finds the steps that do more than give a result."""

import ast
from collections.abc import Iterator, Mapping

from codegen.program.nodes import (
    Assign,
    Block,
    Call,
    Expression,
    Loss,
    Mask,
    Object,
    Program,
    Step,
    Use,
    Value,
    all_steps,
    all_values,
    makes_mask,
)

_ADDS_LOSS = "adds a loss"
_UPDATES_STATE = "updates state"


class Effects:
    def __init__(self, program: Program) -> None:
        self._of_blocks: dict[Block, str | None] = {}
        for block in program.blocks:
            effects = [_of_arguments(weight.arguments) for weight in block.weights]
            effects += map(self.of, all_steps(block.steps))
            self._of_blocks[block] = next(filter(None, effects), None)

    def of(self, step: Step) -> str | None:
        """Return what else the step does, as words for a message."""
        if isinstance(step, Call | Use):
            return next(filter(None, self._of_layer(step.origin.layer)), None)
        if isinstance(step, Assign):
            return _UPDATES_STATE
        return _ADDS_LOSS if isinstance(step, Loss) else None

    def _of_layer(self, layer: Object) -> Iterator[str | None]:
        for part in all_values(layer):
            if not isinstance(part, Object):
                continue
            if isinstance(part.maker, Block):
                yield self._of_blocks[part.maker]
            elif "adds_loss" in part.flags:
                yield _ADDS_LOSS
            elif "updates_state" in part.flags:
                yield _UPDATES_STATE
            else:
                yield _of_arguments(part.arguments)


def gives_mask(step: Step) -> bool:
    """Whether the step may make a mask, and does not merely pass one on."""
    return not step.is_kept if isinstance(step, Mask) else makes_mask(step)


def _of_arguments(arguments: Mapping[str, Value]) -> str | None:
    for name, value in arguments.items():
        match value:
            case Expression(ast.Constant(None | False)):
                pass
            case _ if name.endswith("regularizer"):
                return _ADDS_LOSS
            case _ if name == "stateful":
                return _UPDATES_STATE
    return None
