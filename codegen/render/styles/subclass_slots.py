"""Where a class keeps what `build` makes for `call`: its layers, and shapes."""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from codegen.namespace import Namespace, identifier
from codegen.program.nodes import Block, Call, For, If, Let, Step
from codegen.render.identifiers import RESERVED_ATTRIBUTES
from codegen.render.python import syntax as py
from codegen.render.traits import Traits, stem_of


class Holds(Enum):
    ONE = auto()
    # One for each round, in order.
    LIST = auto()
    # One for some rounds, by the rounds' numbers. TensorFlow saves only text keys.
    DICT = auto()


@dataclass(eq=False)
class Slot:
    stem: str
    attribute: str
    loops: tuple[For, ...]
    holds: Holds

    @property
    def whole(self) -> ast.expr:
        return py.attribute("self", self.attribute)

    def at(self, rounds: Sequence[str]) -> ast.expr:
        if self.holds is Holds.ONE:
            return self.whole
        if self.holds is Holds.LIST:
            return py.item(self.whole, py.name(rounds[0]))
        return py.item(self.whole, key_of(rounds))

    def store(self, value: ast.expr, rounds: Sequence[str]) -> ast.stmt:
        if self.holds is Holds.LIST:
            return py.append(self.whole, value)
        return py.assign(self.at(rounds), value)

    def newest(self, rounds: Sequence[str]) -> ast.expr:
        if self.holds is Holds.LIST:
            return py.item(self.whole, py.constant(-1))
        return self.at(rounds)

    def emptied(self) -> ast.stmt:
        empty = py.list_of([]) if self.holds is Holds.LIST else py.dict_of({})
        return py.assign(self.whole, empty)


def key_of(rounds: Sequence[str]) -> ast.expr:
    if len(rounds) == 1:
        return py.call("str", rounds[0])
    return py.text([part for index in rounds for part in ("_", py.name(index))][1:])


class Slots:
    """The attributes of one block's class."""

    def __init__(self, traits: Traits, parameters: dict[str, str]) -> None:
        block = traits.block
        self._names = Namespace(RESERVED_ATTRIBUTES)
        # Parameters and weights, by their names in the spec.
        self.attributes = self._names.claim_all(
            [*parameters, *(weight.label for weight in block.weights)]
        )
        self._places = {
            step: (loops, always) for step, loops, always in _placed(block.steps)
        }
        self.layers: dict[Call, Slot] = {}
        # The tensors whose shapes a step reads in `call`. A block's inputs go by None.
        self.shapes: dict[Step | None, dict[str, tuple[ast.expr, Slot]]] = {}
        by_name: dict[object, Slot] = {}
        for call in traits.calls:
            key = call.name, self._places[call][0]
            if key not in by_name:
                kind = "block" if isinstance(call.layer.maker, Block) else "layer"
                by_name[key] = self._slot(
                    call, identifier(stem_of(call), f"{kind}_"), kind
                )
            self.layers[call] = by_name[key]
        self._makers = Counter(self.layers.values())
        # The outermost loops that `call` replaces by a walk over their layers.
        self.walked = {
            step: nest
            for step, (loops, _) in self._places.items()
            if isinstance(step, For) and not loops and (nest := _perfect_nest(step))
        }

    def settle(self, read: set[str]) -> None:
        """Fit the slots to the finished `call`, which reads the attributes `read`."""
        for step, known in self.shapes.items():
            self.shapes[step] = {
                k: v for k, v in known.items() if v[1].attribute in read
            }
        for nest in self.walked.values():
            for step in nest[-1].body:
                if isinstance(step, Call):
                    self.layers[step].holds = Holds.LIST

    def shape(self, step: Step | None, tensor: ast.expr, stem: str) -> Slot:
        known = self.shapes.setdefault(step, {})
        key = ast.dump(tensor)
        if key not in known:
            known[key] = tensor, self._slot(step, f"{stem}_shape", "shape")
        return known[key][1]

    def witness(self, branch: If) -> tuple[Slot, bool] | None:
        """Return a slot that is filled in just one arm, and whether that is `then`."""
        then, otherwise = (
            [self.layers[step] for step in arm if isinstance(step, Call)]
            for arm in (branch.then, branch.otherwise)
        )
        for arm in (then, otherwise):
            for slot in arm:
                if self._makers[slot] == 1:
                    return slot, arm is then
        return None

    def _slot(self, step: Step | None, stem: str, kind: str) -> Slot:
        loops, always = self._places[step] if step else ((), True)
        described = stem if stem.endswith(kind) else f"{stem}_{kind}"
        if not loops:
            return Slot(stem, self._names.claim(stem, described), loops, Holds.ONE)
        holds = Holds.LIST if always and len(loops) == 1 else Holds.DICT
        return Slot(stem, self._names.claim(f"{described}s"), loops, holds)


def _placed(
    steps: list[Step], loops: tuple[For, ...] = (), always: bool = True
) -> Iterator[tuple[Step, tuple[For, ...], bool]]:
    """Yield each step with its loops, and whether each round of the innermost runs it."""
    for step in steps:
        yield step, loops, always
        if isinstance(step, If):
            yield from _placed([*step.then, *step.otherwise], loops, False)
        elif isinstance(step, For):
            yield from _placed(step.body, (*loops, step))


def _perfect_nest(loop: For) -> list[For] | None:
    """Return the loops of a nest in which every innermost round makes the same layers."""
    match [s for s in loop.body if not isinstance(s, Let) and s.phase != "build"]:
        case [For() as inner]:
            nest = _perfect_nest(inner)
            return [loop, *nest] if nest else None
        case steps if not any(isinstance(step, If | For) for step in steps):
            return [loop] if any(isinstance(step, Call) for step in steps) else None
    return None
