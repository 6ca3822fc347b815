"""Finds all that keeps a model from being a chain, as the Sequential style needs."""

import ast

from codegen.findings import Finding, Place
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Call,
    Expression,
    For,
    Items,
    Mask,
    Op,
    Producer,
    Program,
    Step,
    Use,
    Value,
    all_steps,
    is_broken,
)
from codegen.program.passes.dataflow import Analysis

_HELP = "leave `sequential` out of this spec's styles"


def chain_mistakes(program: Program) -> list[Finding]:
    findings = [
        _not_a_chain("this is a second input", each.place)
        for each in program.inputs[1:]
    ]
    chains = {program.model}
    for block in [program.model, *reversed(program.blocks)]:
        if block in chains:
            findings += _Chain(block).findings()
            for step in all_steps(block.steps):
                if isinstance(step, Call) and step.is_inlined:
                    assert isinstance(step.layer.maker, Block)
                    chains.add(step.layer.maker)
    return findings


class _Chain(Analysis[frozenset[str]]):
    """Its one fact is the set of names that surely hold the last step's result."""

    def __init__(self, block: Block) -> None:
        super().__init__(default=frozenset(), worst=frozenset({PREVIOUS}))
        self._block = block
        self._mistakes: dict[Step, Finding | None] = {}
        self[PREVIOUS] = frozenset({PREVIOUS, *block.inputs[:1]})
        self.run(block.steps)

    def findings(self) -> list[Finding]:
        block, findings = self._block, [*filter(None, self._mistakes.values())]
        if block.outputs[1:] or block.outputs[0] not in self[PREVIOUS]:
            reason = f"`{block.name}` has an output other than its last step's result"
            findings.append(_not_a_chain(reason, block.place))
        return findings

    def transfer(self, step: Step) -> None:
        if isinstance(step, Producer):
            self._mistakes[step] = self._mistake(step)
            is_renaming = isinstance(step, Op) and self._is_last(step.value)
            kept = self[PREVIOUS] if is_renaming else frozenset()
            self[PREVIOUS] = kept.union(step.assigns)
        elif not isinstance(step, For):
            self[PREVIOUS] = self[PREVIOUS].difference(step.assigns)

    def bind(self, loop: For) -> None:
        self[PREVIOUS] = self[PREVIOUS].difference(loop.assigns)

    def join(self, one: frozenset[str], other: frozenset[str]) -> frozenset[str]:
        return one & other

    def _mistake(self, step: Producer) -> Finding | None:
        if isinstance(step, Op) and is_broken(step.value.tree):
            return None
        if isinstance(step, Use):
            return _not_a_chain("this step calls a layer a second time", step.place)
        if isinstance(step, Mask):
            return _not_a_chain("`mask` reads a second tensor", step.source.place)
        if isinstance(step, Call):
            first, *others = (v for key, v in step.inputs.items() if key != "training")
        elif isinstance(step, Op) and isinstance(step.value.tree, ast.Name):
            first, others = step.value, []
        else:
            help = f"use a layer here, or {_HELP}"
            return _not_a_chain("an `op` is no layer", step.place, help)
        if not self._is_last(first):
            reason = "it forks here: this step does not read just the previous result"
            return _not_a_chain(reason, first.place)
        if others:
            return _not_a_chain("this step takes a second argument", others[0].place)
        has_taps = isinstance(step, Call) and isinstance(step.taps, Items)
        if has_taps or len(step.target.labels) > 1:
            return _not_a_chain("this step has several results", step.place)
        return None

    def _is_last(self, value: Value) -> bool:
        match value:
            case Expression(ast.Name(name)):
                return name in self[PREVIOUS]
        return False


def _not_a_chain(reason: str, place: Place, help: str = _HELP) -> Finding:
    return Finding(
        f"a Sequential model is a chain of layers, but {reason}", place, help
    )
