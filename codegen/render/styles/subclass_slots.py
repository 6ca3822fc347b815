"""The attributes in which a class keeps what `build` makes: layers, shapes and tables.

What a loop makes goes into a flat list. Keras 3.10 neither tracks nor saves the layers
of a list inside a list.
"""

import ast
import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from codegen.expr.names import free_names
from codegen.namespace import Namespace, identifier
from codegen.program.nodes import Block, Call, For, If, Let, Step, all_steps
from codegen.program.passes.dataflow import nested_steps
from codegen.program.passes.reads import appended_lists, counter_of
from codegen.render.constants import Constant
from codegen.render.identifiers import CELL_ATTRIBUTES, RESERVED_ATTRIBUTES
from codegen.render.layer_names import ending_in, kind_word
from codegen.render.python import syntax as py
from codegen.render.traits import Traits, arm_conditions, assigned_within


class Access(Enum):
    """How `call` gets at a slot's value."""

    DIRECT = auto()
    # A list with an item for each round of one loop.
    BY_ROUND = auto()
    # A list that nested loops or only some rounds fill, read with an iterator.
    IN_ORDER = auto()
    # A dict, where a call may skip some of its values or choose among them.
    BY_KEY = auto()


@dataclass(eq=False)
class Slot:
    # What a variable for one value is called, and what if that is taken.
    stem: str
    long_stem: str
    attribute: str
    access: Access

    @property
    def holds_many(self) -> bool:
        return self.access is not Access.DIRECT

    @property
    def whole(self) -> ast.expr:
        return py.attribute("self", self.attribute)

    @property
    def empty(self) -> ast.stmt:
        is_dict = self.access is Access.BY_KEY
        return py.assign(self.whole, py.dict_of({}) if is_dict else py.list_of([]))

    def newest(self, key: ast.expr) -> ast.expr:
        if self.access is Access.BY_KEY:
            return py.item(self.whole, key)
        return py.item(self.whole, py.constant(-1)) if self.holds_many else self.whole

    def store(self, value: ast.expr, key: ast.expr) -> ast.stmt:
        if self.access is Access.BY_KEY:
            return py.assign(self.newest(key), value)
        return (py.append if self.holds_many else py.assign)(self.whole, value)


class Slots:
    """The attributes of one block's class."""

    def __init__(
        self,
        traits: Traits,
        parameters: dict[str, str],
        constants: Sequence[Constant],
        methods: Iterable[str],
    ) -> None:
        block, self._looked_up = traits.block, traits.looked_up
        of_cell = CELL_ATTRIBUTES if block.states else ()
        self._names = Namespace([*RESERVED_ATTRIBUTES, *of_cell, *methods])
        # Parameters and weights, by their names in the spec.
        self.attributes = self._names.claim_all(
            [*parameters, *(weight.label for weight in block.weights)]
        )
        self._enclosing = _enclosing_steps(block)
        self.layers: dict[Call, Slot] = {}
        # The two arms of an `if` may give their layers one name, and then share a slot.
        namesakes: dict[object, list[Call]] = {}
        for call in sorted(traits.calls, key=lambda call: call.has_default_name):
            namesakes.setdefault((call.name, self._loops(call)), []).append(call)
        for calls in namesakes.values():
            slot = self._slot(calls, traits.stems[calls[0]], kind_word(calls[0]))
            self.layers |= dict.fromkeys(calls, slot)
        self.maker_counts = Counter(self.layers.values())
        # The tensors whose shapes a step reads in `call`. A block's inputs go by None.
        self.shapes: dict[Step | None, dict[str, tuple[ast.expr, Slot]]] = {}
        self.constants = {
            each.tree: self._slot([], identifier(each.stem, "table_"), "table")
            for each in constants
        }
        self.constant_variables = {
            each.variable: self.constants[each.tree]
            for each in constants
            if each.variable
        }
        self.constants_of: dict[Step, list[ast.expr]] = {}
        for each in constants:
            self.constants_of.setdefault(each.step, []).append(each.tree)
        # The outermost loops that `call` replaces by a loop over their layers.
        self.over_layers = self._loops_over_layers()

    def for_entry_point(self, body: Block, is_cut: bool) -> "Slots":
        """Return the model's slots, as the steps of one of its entry points see them."""
        slots = copy.copy(self)
        slots._names, slots.shapes = copy.deepcopy(self._names), {}
        slots._enclosing = self._enclosing | _enclosing_steps(body)
        slots.over_layers = slots._loops_over_layers()
        slots.constant_variables = self.constant_variables if is_cut else {}
        return slots

    def is_always_made(self, step: Call) -> bool:
        return not self._enclosing[step] and not self.layers[step].holds_many

    def share_loop(self, one: Step, other: Step) -> bool:
        return not set(self._loops(one)).isdisjoint(self._loops(other))

    def _loops_over_layers(self) -> dict[For, list[For]]:
        return {
            step: nest
            for step in self._enclosing
            if isinstance(step, For)
            and not self._loops(step)
            and (nest := _perfect_nest(step))
        }

    def drop_unread_shapes(self, read: set[str]) -> None:
        """`read` are the attributes that the finished `call` reads."""
        for step, known in self.shapes.items():
            self.shapes[step] = {
                k: v for k, v in known.items() if v[1].attribute in read
            }

    def shape(self, step: Step | None, tensor: ast.expr, stem: str) -> Slot:
        known = self.shapes.setdefault(step, {})
        key = ast.dump(tensor)
        if key not in known:
            slot = self._slot([step] if step else [], f"{stem}_shape", "shape")
            known[key] = tensor, slot
        return known[key][1]

    def optional_layer(self, branch: If) -> tuple[Slot, bool] | None:
        """Return the branch's slot if it makes just one layer, and whether `then` does."""
        match [step for step in all_steps([branch]) if isinstance(step, Call)]:
            case [call] if self._enclosing[call][-1] is branch:
                slot = self.layers[call]
                if not slot.holds_many and self.maker_counts[slot] == 1:
                    return slot, call in branch.then
        return None

    def _loops(self, step: Step) -> tuple[For, ...]:
        return tuple(each for each in self._enclosing[step] if isinstance(each, For))

    def _slot(self, steps: Sequence[Step], stem: str, kind: str) -> Slot:
        loops = self._loops(steps[0]) if steps else ()
        described = ending_in(stem, kind)
        if not loops and self._looked_up.isdisjoint(steps):
            return Slot(
                stem, described, self._names.claim(stem, described), Access.DIRECT
            )
        if not loops or any(map(self._is_skipped_by_mode, steps)):
            access = Access.BY_KEY
        elif len(loops) == 1 and _skips_no_round(loops[0], steps):
            access = Access.BY_ROUND
        else:
            access = Access.IN_ORDER
        return Slot(stem, described, self._names.claim(f"{described}s"), access)

    def _is_skipped_by_mode(self, step: Step) -> bool:
        """Whether each mode may run the step, but in other rounds of its loops."""
        path = [*self._enclosing[step], step]
        return any(
            isinstance(outer, If)
            and outer.reads_mode
            and self._loops(outer)
            and len(arm_conditions(outer, inner in outer.then)) > 1
            for outer, inner in pairwise(path)
        )


def _enclosing_steps(block: Block) -> dict[Step, list[If | For]]:
    """Return the conditions and loops around each step, outermost first."""
    nested = nested_steps(block.steps)
    return {step: [each.step for each in nesting] for step, nesting in nested}


def _skips_no_round(loop: For, makers: Sequence[Step]) -> bool:
    """Whether a round that runs one of `makers` comes only after rounds that did too."""
    changing = assigned_within(loop).union(appended_lists([loop]))
    counter = counter_of(loop)

    def is_fixed(tree: ast.expr) -> bool:
        return changing.isdisjoint(name.id for name in free_names(tree))

    def always(steps: list[Step]) -> bool:
        branches = (step for step in steps if isinstance(step, If))
        return any(step in makers for step in steps) or any(
            always(branch.then) and always(branch.otherwise) for branch in branches
        )

    def never(steps: list[Step]) -> bool:
        return not any(step in makers for step in all_steps(steps))

    def has_no_gaps(steps: list[Step]) -> bool:
        if always(steps) or never(steps):
            return True
        match [step for step in steps if not never([step])]:
            case [If(condition, then, otherwise)] if is_fixed(condition.tree):
                return has_no_gaps(then) and has_no_gaps(otherwise)
            case [If(condition, then, otherwise)] if always(then) and never(otherwise):
                match condition.tree:  # As in `i < depth - 1`.
                    case ast.Compare(ast.Name(name), [ast.Lt() | ast.LtE()], [limit]):
                        return name == counter and is_fixed(limit)
        return False

    return has_no_gaps(loop.body)


def _perfect_nest(loop: For) -> list[For] | None:
    """Return nested loops in which every innermost round makes the same layers."""
    match [s for s in loop.body if not isinstance(s, Let) and s.phase != "build"]:
        case [For() as inner]:
            nest = _perfect_nest(inner)
            return [loop, *nest] if nest else None
        case steps if not any(isinstance(step, If | For) for step in steps):
            return [loop] if any(isinstance(step, Call) for step in steps) else None
    return None
