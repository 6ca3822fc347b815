"""Keeps attention from taking a mask away from a parallel branch.

`MultiHeadAttention` deletes the masks of the tensors that it is given. Whether another
reader of such a tensor still sees its mask would depend on which runs first, and the
styles order parallel branches differently. So there, attention gets a copy.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from itertools import count

from codegen.catalog import lookup
from codegen.catalog.signature import Signature
from codegen.expr.kinds import Kind
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Call,
    Expression,
    For,
    If,
    Object,
    Op,
    Program,
    Step,
    Target,
    Use,
    Value,
    all_steps,
    all_values,
)
from codegen.program.passes.reads import assigned, reads, step_values

# Where a tensor came from: a step, or the name of an input.
_Source = Step | str


def protect_masks(program: Program) -> None:
    blocks = [*program.blocks, program.model]
    if not any(map(_makes_mask, (s for b in blocks for s in all_steps(b.steps)))):
        return
    # The inputs whose masks a call of each block deletes.
    deleted: dict[Block, set[str]] = {}
    for block in blocks:
        contested, deleted[block] = _contested(block, deleted)
        block.steps = list(_with_copies(block.steps, contested, block))


def _makes_mask(step: Step) -> bool:
    match step:
        case Call(Object(Signature(name=name), arguments)):
            return name == "Masking" or "mask_zero" in arguments
    return False


def _variable(value: Value | None) -> str | None:
    match value:
        case Expression(ast.Name(name)):
            return name
    return None


class _DataFlow:
    """Who reads what in one block, taking its steps in written order."""

    def __init__(self, block: Block) -> None:
        # For each call, the sources of the arguments that are plain variables.
        self.arguments: dict[Call | Use, dict[str, _Source]] = {}
        self._upstream: dict[_Source, set[_Source]] = defaultdict(set)
        self._readers: dict[_Source, list[Step]] = defaultdict(list)
        self._sources: dict[str, _Source] = {name: name for name in block.inputs}
        self._sources[PREVIOUS] = block.inputs[0]
        for step in all_steps(block.steps):
            self._follow(step)

    def has_rival(self, step: Step, source: _Source) -> bool:
        """Whether a layer that may run before or after the step reads `source` too."""
        return any(
            other is not step
            and step not in self._upstream[other]
            and other not in self._upstream[step]
            for other in self._readers[source]
        )

    def _follow(self, step: Step) -> None:
        for read in reads(*step_values(step)):
            if read.is_data and (source := self._sources.get(read.name.id)):
                self._upstream[step] |= {source, *self._upstream[source]}
        if isinstance(step, Call | Use):
            for source in filter(
                None, map(self._source, all_values(*step.inputs.values()))
            ):
                self._readers[source].append(step)
            given = {key: self._source(value) for key, value in step.inputs.items()}
            self.arguments[step] = {
                key: source for key, source in given.items() if source
            }
        renamed = self._source(step.value) if isinstance(step, Op) else None
        self._sources |= dict.fromkeys(assigned(step), renamed or step)

    def _source(self, value: Value) -> _Source | None:
        return self._sources.get(_variable(value) or "")


def _contested(
    block: Block, deleted: dict[Block, set[str]]
) -> tuple[dict[Step, list[str]], set[str]]:
    """Return the arguments that need a copy, and the inputs that lose their masks."""
    flow = _DataFlow(block)
    contested: dict[Step, list[str]] = defaultdict(list)
    lost = set()
    for step, arguments in flow.arguments.items():
        match step.origin.layer.maker:
            case Block() as inner:
                unmasked = deleted[inner]
            case Signature(name="MultiHeadAttention"):
                unmasked = {"query", "value", "key"}
            case _:
                continue
        for key in unmasked.intersection(arguments):
            if flow.has_rival(step, source := arguments[key]):
                contested[step].append(key)
            elif isinstance(source, str):
                lost.add(source)
    return contested, lost


def _with_copies(
    steps: list[Step], contested: dict[Step, list[str]], block: Block
) -> Iterator[Step]:
    for step in steps:
        if isinstance(step, If):
            step.then = list(_with_copies(step.then, contested, block))
            step.otherwise = list(_with_copies(step.otherwise, contested, block))
        elif isinstance(step, For):
            step.body = list(_with_copies(step.body, contested, block))
        elif isinstance(step, Call | Use) and step in contested:
            yield from _copies(step, contested[step], block)
        yield step


def _copies(step: Call | Use, keys: list[str], block: Block) -> list[Step]:
    """Give the step copies for the arguments `keys`; return the steps that make them."""

    def read(name: str) -> Expression:
        return Expression(ast.Name(name, ast.Load()), step.place)

    def label(stem: str) -> str:
        names = (f"{stem}_{number}" if number else stem for number in count())
        name = next(name for name in names if name not in block.variables)
        block.variables[name] = Kind.TENSOR
        return name

    # Multiplying by 1 is the plainest layer that gives a new tensor the same mask.
    rescaling = lookup.find("layer", "Rescaling")
    assert rescaling
    one = Expression(ast.Constant(1.0), step.place)
    originals = {key: _variable(step.inputs[key]) or PREVIOUS for key in keys}
    # `_` goes first, while it is still the step's own.
    ordered = sorted(set(originals.values()), key=lambda name: (name != PREVIOUS, name))
    labels = {name: label("masked_copy") for name in ordered}
    step.inputs |= {key: read(labels[name]) for key, name in originals.items()}
    copies: list[Step] = [
        Call(
            Object(rescaling, {"scale": one}, step.place),
            copy,
            None,
            {"inputs": read(name)},
            Target((copy,)),
            step.place,
        )
        for name, copy in labels.items()
    ]
    if all(each.name.id != PREVIOUS for each in reads(*step_values(step))):
        return copies
    previous = label("previous")
    keep = Op(read(PREVIOUS), Target((previous,)), step.place)
    return [keep, *copies, Op(read(previous), Target(), step.place)]
