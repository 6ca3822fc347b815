"""Keeps attention from taking a mask away from a parallel branch.

`MultiHeadAttention` deletes the masks of the tensors that it is given. Whether another
reader of such a tensor still sees its mask would depend on which runs first, and the
styles order parallel branches differently. So there, attention gets a copy. It also
gets one where a later step asks for the mask, as `mask: keep` does, or is a layer that
uses it, as the next cross-attention of a decoder is.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from codegen.catalog.flags import MASK_ARGUMENTS
from codegen.expr.kinds import Kind, function_flags, kind_of
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Call,
    Expression,
    For,
    If,
    Let,
    Mask,
    Op,
    Producer,
    Program,
    Step,
    Use,
    Value,
    all_steps,
    all_values,
    nodes_of,
)
from codegen.program.passes.bodies import blocks_of_model, callees_first, roots
from codegen.program.passes.dataflow import Analysis, Nesting
from codegen.program.passes.effects import gives_mask
from codegen.program.passes.mask_copies import insert_copies
from codegen.program.passes.reads import reads

# Where a tensor was made: a step, or the label of an input.
_Source = Step | str
# The arguments whose masks attention deletes.
_ATTENDED = frozenset({"query", "value", "key"})
# A tensor of more possible sources than this is taken to be any tensor.
_MAX_SOURCES = 32
_ANY = "<any>"


class _Summary(NamedTuple):
    """What a call of a block may do with its inputs, by label."""

    unmasked: frozenset[str]
    returned: frozenset[str]
    # Those whose masks it asks for, and those whose masks a layer of it uses.
    asked: frozenset[str]
    used: frozenset[str]


class _Tensor(NamedTuple):
    """What a variable holds. Sets of calls are bit masks, which stay small."""

    sources: frozenset[_Source] = frozenset()
    # The calls that it is computed from if they ran: in this round, and in earlier ones.
    ancestors: int = 0
    earlier: int = 0


class _Readers(NamedTuple):
    """The steps that read each tensor: in any call, for its mask, or as a layer that uses it."""

    calls: dict[_Source, list[Step]]
    asking: dict[_Source, list[Step]]
    using: dict[frozenset[_Source], list[Step]]


def protect_masks(program: Program) -> None:
    blocks = callees_first(program)
    makers = {block for block in blocks if any(map(gives_mask, all_steps(block.steps)))}
    if not makers:
        return
    # A mask that only an entry point makes must not change the model's own graph.
    of_model = blocks_of_model(program)
    unchanged = of_model if makers.isdisjoint(of_model) else set()
    summaries: dict[Block, _Summary] = {}
    for block in blocks:
        analysis = _Ancestry(block, summaries)
        contested, summaries[block] = analysis.contested()
        if block not in unchanged:
            insert_copies(
                block, contested, [program.model] if block in roots(program)[1:] else []
            )


class _Ancestry(Analysis[_Tensor]):
    """Finds which tensors each call reads, and which calls must run before it."""

    def __init__(self, block: Block, summaries: dict[Block, _Summary]) -> None:
        # With all bits set, an unassigned variable leaves a join to the other side.
        unassigned = _Tensor(frozenset(), -1, -1)
        super().__init__(default=unassigned, worst=_Tensor(frozenset({_ANY})))
        self._block, self._summaries = block, summaries
        calls = (s for s in all_steps(block.steps) if isinstance(s, Call | Use | Mask))
        self._bits: dict[Step, int] = {s: 1 << n for n, s in enumerate(calls)}
        self._inside: dict[tuple[Step, bool], int] = {}
        self._nestings: dict[_Source, Nesting] = {}
        # For each call, its arguments taken together, and the sources of each.
        self._given: dict[Step, _Tensor] = {}
        self._arguments: dict[Call | Use, dict[str, frozenset[_Source]]] = {}
        # For each step that asks for masks, the sources of their tensors.
        self._asked: dict[Step, frozenset[_Source]] = {}
        # For each call, the sources of each tensor whose mask it would use.
        self._using: dict[Step, list[frozenset[_Source]]] = {}
        for label in [*block.inputs, *(state.label for state in block.states)]:
            self[label] = _Tensor(frozenset({label}))
        self[PREVIOUS] = self[block.inputs[0]]
        self.run(block.steps)

    def contested(self) -> tuple[dict[Step, list[str]], _Summary]:
        """Return the arguments that need a copy, and what callers have to know."""
        readers = _Readers(defaultdict(list), defaultdict(list), defaultdict(list))
        for step, arguments in self._arguments.items():
            for source in frozenset().union(*arguments.values()):
                readers.calls[source].append(step)
            for sources in self._using[step]:
                readers.using[sources].append(step)
        for asker, sources in self._asked.items():
            for source in sources:
                readers.asking[source].append(asker)
        contested: dict[Step, list[str]] = defaultdict(list)
        unmasked: set[_Source] = set()
        outputs = [self[label] for label in self._block.outputs]
        for step, arguments in self._arguments.items():
            # The loss or the caller reads the mask of an output on a parallel branch.
            parallel = (x for x in outputs if not x.ancestors & self._bits[step])
            kept = {_ANY}.union(*(x.sources for x in parallel))
            for key in sorted(self._unmasked(step).intersection(arguments)):
                sources = arguments[key]
                if sources & kept or self._is_needed(sources, step, readers):
                    contested[step].append(key)
                else:
                    unmasked |= sources
        inputs = frozenset(self._block.inputs)
        returned = {source for x in outputs for source in x.sources}
        asked = {source for sources in self._asked.values() for source in sources}
        return contested, _Summary(
            inputs & unmasked,
            inputs if _ANY in returned else inputs & returned,
            inputs if _ANY in asked else inputs & asked,
            inputs.intersection(
                source for sources in readers.using for source in sources
            ),
        )

    def transfer(self, step: Step) -> None:
        self._nestings[step] = self.nesting
        if isinstance(step, For):
            return
        tensor = self._read(step.values)
        if asked := self._read(self._masks_asked(step)).sources:
            self._asked[step] = asked
        if isinstance(step, Mask):
            ancestors = tensor.ancestors | self._bits[step]
            tensor = tensor._replace(sources=frozenset({step}), ancestors=ancestors)
        elif isinstance(step, Call | Use):
            self._given[step] = tensor
            arguments = {k: self._read([v]).sources for k, v in step.inputs.items()}
            self._arguments[step] = arguments
            used = all_values(*(step.inputs[key] for key in self._used(step)))
            self._using[step] = [self._read([each]).sources for each in used]
            returned = (arguments.get(key, ()) for key in self._returned(step))
            tensor = tensor._replace(
                sources=frozenset({step}).union(*returned),
                ancestors=tensor.ancestors | self._bits[step],
            )
        elif isinstance(step, Op | Let) and not tensor.sources:
            tensor = tensor._replace(sources=frozenset({step}))
        for name in step.assigns:
            self[name] = tensor._replace(sources=_limited(tensor.sources))
        if isinstance(step, Producer) and (items := step.target.append):
            self[items] = _Tensor(_limited(self[items].sources | tensor.sources))

    def bind(self, loop: For) -> None:
        for name in loop.assigns:
            self[name] = _Tensor(self._read([loop.over]).sources)

    def join(self, one: _Tensor, other: _Tensor) -> _Tensor:
        return _Tensor(
            _limited(one.sources | other.sources),
            one.ancestors & other.ancestors,
            one.earlier & other.earlier,
        )

    def join_arms(self, branch: If, then: _Tensor, otherwise: _Tensor) -> _Tensor:
        return self.join(
            _without(self._calls_in(branch, False), then),
            _without(self._calls_in(branch, True), otherwise),
        )

    def join_rounds(self, loop: For, outside: _Tensor, carried: _Tensor) -> _Tensor:
        body = self._calls_in(loop, True)
        earlier = carried.earlier & ~body | carried.ancestors & body
        return self.join(
            outside._replace(earlier=outside.earlier | body),
            _Tensor(carried.sources, carried.ancestors & ~body, earlier),
        )

    def join_loop(self, loop: For, ran: _Tensor, skipped: _Tensor) -> _Tensor:
        return self.join(ran, _without(self._calls_in(loop, True), skipped))

    def _calls_in(self, step: If | For, holds: bool) -> int:
        if (step, holds) not in self._inside:
            if isinstance(step, For):
                steps = step.body
            else:
                steps = step.then if holds else step.otherwise
            bits = (self._bits.get(each, 0) for each in all_steps(steps))
            self._inside[step, holds] = reduce(or_, bits, 0)
        return self._inside[step, holds]

    def _read(self, values: Iterable[Value | None]) -> _Tensor:
        """Return the tensors that the values hand on unchanged, and their ancestors."""
        sources: set[_Source] = set()
        ancestors = earlier = 0
        for value in all_values(*values):
            if isinstance(value, Expression):
                for name in _handed_on(value.tree, self._block):
                    sources |= self[name].sources
        for read in reads(*values):
            if read.is_data and (tensor := self[read.name.id]).sources:
                ancestors |= tensor.ancestors
                earlier |= tensor.earlier
        return _Tensor(frozenset(sources), ancestors, earlier)

    def _is_needed(
        self, sources: frozenset[_Source], step: Step, readers: _Readers
    ) -> bool:
        """Whether another step may miss the mask that `step` would delete."""
        users = reversed(readers.using.get(sources, []))  # The last is the likeliest.
        return any(self._uses_later(user, step, sources) for user in users) or any(
            any(
                self._may_follow(other, step)
                for other in reversed(readers.asking[each])
            )
            or not all(self._are_ordered(step, s, source) for s in readers.calls[each])
            for source in sources
            for each in (source, _ANY)
        )

    def _masks_asked(self, step: Step) -> Iterator[Value]:
        """Yield the tensors whose masks the spec names in this step, or in its block."""
        if isinstance(step, Mask) and step.is_kept:
            yield step.source
        for node in nodes_of(*step.values):
            if isinstance(node, ast.Attribute) and node.attr == "mask":
                yield Expression(node.value, step.place)
        if isinstance(step, Call | Use):
            maker = step.origin.layer.maker
            labels = self._summaries[maker].asked if isinstance(maker, Block) else ()
            yield from (value for key, value in step.inputs.items() if key in labels)

    def _may_follow(self, other: Step, step: Step) -> bool:
        """Whether `other` may run after the call `step`, in some style."""
        is_before = self._given[step].ancestors & self._bits.get(other, 0)
        return other is not step and not is_before

    def _uses_later(self, user: Step, step: Step, sources: frozenset[_Source]) -> bool:
        """Whether `user` gets the very tensor that the call `step` has had before."""
        loops = self._loops(step)
        remaking = loops & {loop for source in sources for loop in self._loops(source)}
        if not remaking <= self._loops(user):
            return False  # It gets what the last round has made.
        is_reread = not (loops - remaking).isdisjoint(self._loops(user))
        return is_reread or self._may_follow(user, step)

    def _loops(self, at: _Source) -> set[Step]:
        nesting = self._nestings.get(at, ())
        return {each.step for each in nesting if isinstance(each.step, For)}

    def _used(self, step: Call | Use) -> Iterable[str]:
        """Return the arguments whose masks the call would use, if they have any."""
        layer = step.origin.layer
        if isinstance(layer.maker, Block):
            return self._summaries[layer.maker].used.intersection(step.inputs)
        if "uses_mask" not in layer.flags or not MASK_ARGUMENTS.isdisjoint(step.inputs):
            return ()
        return {*[*step.inputs][:1], *_ATTENDED.intersection(step.inputs)}

    def _unmasked(self, step: Call | Use) -> frozenset[str]:
        layer = step.origin.layer
        if isinstance(layer.maker, Block):
            return self._summaries[layer.maker].unmasked
        return _ATTENDED if "deletes_masks" in layer.flags else frozenset()

    def _returned(self, step: Call | Use) -> Iterable[str]:
        layer = step.origin.layer
        if isinstance(layer.maker, Block):
            return self._summaries[layer.maker].returned
        return [*step.inputs][:1] if "may_return_input" in layer.flags else []

    def _are_ordered(self, step: Step, other: Step, source: _Source) -> bool:
        """Whether every style runs the two readers of `source` in the same order."""
        bit, given = self._bits[step], self._given[other]
        # A tensor from outside a loop is read again in the next round.
        is_reread = (self._loops(step) - self._loops(source)) & self._loops(other)
        if is_reread and not given.earlier & bit:
            return False
        is_before = self._given[step].ancestors & self._bits[other]
        return other is step or bool(is_before or given.ancestors & bit)


def _without(calls: int, tensor: _Tensor) -> _Tensor:
    """Return the tensor on a path where `calls` do not run, so that they count as met."""
    return tensor._replace(ancestors=tensor.ancestors | calls)


def _limited(sources: frozenset[_Source]) -> frozenset[_Source]:
    is_any = _ANY in sources or len(sources) > _MAX_SOURCES
    return frozenset({_ANY}) if is_any else sources


def _handed_on(tree: ast.expr, block: Block) -> Iterator[str]:
    """Yield the variables whose very tensors the expression may give."""
    match tree:
        case ast.Name(name) if block.variables.get(name, Kind.VALUE) is not Kind.VALUE:
            yield name
        case ast.Subscript(whole) if kind_of(whole, block.variables) is Kind.TENSORS:
            yield from _handed_on(whole, block)
        case ast.IfExp(_, one, other):
            yield from _handed_on(one, block)
            yield from _handed_on(other, block)
        case ast.Call(ast.Attribute(), arguments):
            if "may_return_input" in function_flags(tree) and arguments:
                yield from _handed_on(arguments[0], block)
        case _ if kind_of(tree, block.variables) is Kind.TENSORS or isinstance(
            tree, ast.Starred
        ):
            for part in ast.iter_child_nodes(tree):
                if isinstance(part, ast.expr):
                    yield from _handed_on(part, block)
