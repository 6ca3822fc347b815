"""The program: a spec with its names resolved and its loops and conditions kept.

Nodes compare by identity, so later stages can key tables by them.
"""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Iterator, MutableMapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from codegen.catalog.signature import Flag, Signature
from codegen.expr.kinds import Kind
from codegen.expr.names import names_in
from codegen.findings import Place
from codegen.namespace import Namespace

# The variable that holds the previous step's result.
PREVIOUS = "_"
# The variable that holds Keras' mode, in a custom layer that reads it.
TRAINING = "training"
# The placeholder for an expression with a mistake. Such a program is never rendered.
BROKEN = "<broken>"


@dataclass(eq=False, slots=True)
class Expression:
    """Checked Python. A literal scalar is an `ast.Constant`.

    Its names are the block's variables, comprehension variables, the language's and the
    spec's functions, `ops` and `random`. A function of the user's own is called by one
    `ast.Name` that holds its dotted path. Tensor comparisons are already `ops.equal` and
    the like, and `pi` and `inf` are constants.
    """

    tree: ast.expr
    place: Place


@dataclass(eq=False, slots=True)
class Items:
    """A list as written; `is_tuple` where a declared type makes it a tuple."""

    items: list[Value]
    place: Place
    is_tuple: bool = False


@dataclass(eq=False, slots=True)
class Entries:
    """A mapping as written."""

    entries: dict[str, Value]
    place: Place


@dataclass(frozen=True, slots=True)
class Foreign:
    """A class, a class method or a function of the user's own, by its dotted path."""

    path: str


@dataclass(eq=False, slots=True)
class Object:
    """Something constructed: a layer, another Keras object, a block or a record.

    `arguments` are those written, by name and in written order. Only a `Foreign`
    can have a `first` argument, whose name we do not know.
    """

    maker: Signature | Block | Record | Foreign
    arguments: dict[str, Value]
    place: Place
    first: Value | None = None
    # Whether a `Foreign` function is passed as it is, and not called.
    is_reference: bool = False

    @property
    def flags(self) -> tuple[Flag, ...]:
        """What the catalog knows of its behaviour."""
        return self.maker.flags if isinstance(self.maker, Signature) else ()


Value = Expression | Items | Entries | Object


@dataclass(eq=False, slots=True)
class Parameter:
    name: str
    # A type as Python writes it, `Literal[...]` for choices; a record is written by name.
    annotation: ast.expr
    # Constant, and already of that type. Absent if the parameter is required.
    default: Value | None
    # Keyword arguments of Pydantic's `Field`: `ge`, `min_length` and the like.
    constraints: dict[str, int | float]
    description: str | None
    place: Place


@dataclass(eq=False, slots=True)
class Record:
    name: str
    description: str | None
    fields: list[Parameter]
    place: Place


@dataclass(eq=False, slots=True)
class Function:
    """Computes a plain value from plain values, which it takes unconverted."""

    name: str
    description: str | None
    parameters: list[Parameter]
    value: Expression
    place: Place


@dataclass(eq=False, slots=True)
class Target:
    """Where a result goes, beside `_`.

    With several `labels` the result is unpacked, and `_` is the first of them.
    """

    labels: tuple[str, ...] = ()
    append: str | None = None


class Step(ABC):
    """One step of a block. The passes learn what it reads and assigns from here."""

    __slots__ = ()
    # Set where it runs only while the model is built, or only when it is called.
    phase: ClassVar[Literal["build", "call"] | None] = None
    place: Place

    @property
    @abstractmethod
    def values(self) -> Sequence[Value | None]:
        """What it evaluates, without the values of the steps inside it."""

    @property
    def assigns(self) -> Sequence[str]:
        """The names that it overwrites. `append` overwrites nothing."""
        return ()


class Producer(Step):
    """A step that gives a result."""

    __slots__ = ()
    target: Target

    @property
    def assigns(self) -> Sequence[str]:
        return PREVIOUS, *self.target.labels


@dataclass(eq=False, slots=True)
class Call(Producer):
    """Constructs a layer or block and calls it."""

    layer: Object
    # A string is unique in its block (but for the two arms of an `if`), and gets the
    # round of each enclosing loop added. An expression is the complete name.
    name: str | Expression
    trainable: Expression | None
    # By the name of the `call` argument or block input, in declared order.
    # The input of a `Foreign` or of an application has the key "inputs".
    inputs: dict[str, Value]
    target: Target
    place: Place
    # Whether the spec gives the step no `name`.
    has_default_name: bool = False
    # Only for a block: the dtype policy of its layers, to which its inputs are cast too.
    dtype: Expression | None = None
    # Only for a model: the names of the inner layers whose outputs are the result. That
    # is one tensor for a name, and a list for a list of names.
    taps: Value | None = None

    @property
    def origin(self) -> Call:
        """The step that makes the layer, as for a `Use`: this one."""
        return self

    @property
    def is_inlined(self) -> bool:
        """Whether it calls a block that needs no object of its own, unless it is shared."""
        block = self.layer.maker
        is_whole = self.trainable or "training" in self.inputs
        return isinstance(block, Block) and not (block.is_layer or is_whole)

    @property
    def values(self) -> Sequence[Value | None]:
        name = None if isinstance(self.name, str) else self.name
        options = self.trainable, self.dtype, self.taps
        return self.layer, name, *options, *self.inputs.values()


@dataclass(eq=False, slots=True)
class Use(Producer):
    """Calls a layer that `origin` made: the one called `name`, or else the last.

    Where both arms of an `if` have a step of that name, `origin` is the first. In an
    entry point, `origin` may be one of the model's own steps.
    """

    origin: Call
    inputs: dict[str, Value]
    target: Target
    place: Place
    # The layer's name in its block, with the rounds of its loops.
    name: Expression | None = None

    @property
    def values(self) -> Sequence[Value | None]:
        return [self.name, *self.inputs.values()]


@dataclass(eq=False, slots=True)
class Mask(Producer):
    """Gives `_` a mask. It follows the step that has the `mask` key."""

    # Always `_`.
    tensor: Expression
    # The mask itself or, if `is_kept`, the tensor whose mask to take.
    source: Expression
    is_kept: bool
    target: Target
    place: Place

    @property
    def values(self) -> Sequence[Value | None]:
        return [self.tensor, self.source]


@dataclass(eq=False, slots=True)
class Op(Producer):
    value: Expression
    target: Target
    place: Place

    @property
    def values(self) -> Sequence[Value | None]:
        return [self.value]


@dataclass(eq=False, slots=True)
class Let(Step):
    name: str
    value: Value
    place: Place

    @property
    def values(self) -> Sequence[Value | None]:
        return [self.value]

    @property
    def assigns(self) -> Sequence[str]:
        return [self.name]


@dataclass(eq=False, slots=True)
class Loss(Step):
    phase = "call"

    value: Expression
    place: Place

    @property
    def values(self) -> Sequence[Value | None]:
        return [self.value]


@dataclass(eq=False, slots=True)
class Assign(Step):
    """Gives a weight that is not trainable a new value, unless its layer is frozen."""

    phase = "call"

    weight: str
    value: Expression
    place: Place

    @property
    def values(self) -> Sequence[Value | None]:
        return [self.value]


@dataclass(eq=False, slots=True)
class Check(Step):
    """Raises `ValueError(message)` while the model is built, if `failure` holds."""

    phase = "build"

    failure: Expression
    message: str
    place: Place
    # For the finding, when the check fails in a walk.
    help: str | None = None
    # Whether the spec wrote it as an `assert`.
    is_assert: bool = False
    # Gives the text to raise in place of `message`.
    computed_message: Expression | None = None

    @property
    def values(self) -> Sequence[Value | None]:
        return [self.failure, self.computed_message]


@dataclass(eq=False, slots=True)
class If(Step):
    condition: Expression
    then: list[Step]
    otherwise: list[Step]
    place: Place

    @property
    def reads_mode(self) -> bool:
        """Whether it is decided on each call. The layers of both modes are built."""
        return TRAINING in names_in(self.condition.tree)

    @property
    def values(self) -> Sequence[Value | None]:
        return [self.condition]


@dataclass(eq=False, slots=True)
class For(Step):
    """A loop. `repeat: n` has no `variables` and runs over `range(n)`."""

    variables: ast.expr | None
    over: Expression
    body: list[Step]
    place: Place

    @property
    def values(self) -> Sequence[Value | None]:
        return [self.over]

    @property
    def assigns(self) -> Sequence[str]:
        nodes = ast.walk(self.variables) if self.variables else ()
        return [node.id for node in nodes if isinstance(node, ast.Name)]


@dataclass(eq=False, slots=True)
class Weight:
    label: str
    # Keyword arguments of `add_weight`.
    arguments: dict[str, Value]
    place: Place


@dataclass(eq=False, slots=True)
class State:
    """A tensor that a recurrent cell carries from one time step to the next."""

    label: str
    # The length of its one axis after the batch. It reads parameters only.
    size: Expression
    place: Place


@dataclass(eq=False, slots=True)
class Block:
    """A reusable piece, or the body of the model or of an entry point."""

    name: str
    description: str | None
    parameters: list[Parameter]
    inputs: list[str]
    weights: list[Weight]
    steps: list[Step]
    # Labels, or `[PREVIOUS]`.
    outputs: list[str]
    # Every name in scope, `_` too. A `let` or a loop may assign a parameter again.
    # A list that `append` fills is empty at the start.
    variables: dict[str, Kind]
    # Whether it is one `keras.Layer` class in every style: it uses `weights`, `loss`,
    # `training`, `states`, `.mask`, `ops.shape` or `random`, a step of it reads no tensor,
    # a wrapper layer takes it, or such a block calls it.
    is_layer: bool
    place: Place
    # The last of `inputs`, which are None where a call leaves them out.
    optional: list[str] = field(default_factory=list)
    # With any, it is a cell for `RNN`. Each label is a variable that starts as the old
    # state and ends as the new one.
    states: list[State] = field(default_factory=list)
    # The dtype policy of the layers that state none. A block's is also on its `Call`s.
    dtype: str | None = None

    @property
    def required(self) -> list[str]:
        """The inputs that every call gives. If there is only one, `_` starts as it."""
        return [label for label in self.inputs if label not in self.optional]

    def add_variable(self, stem: str, kind: Kind) -> str:
        return add_variable(self.variables, stem, kind)


@dataclass(eq=False, slots=True)
class Input:
    label: str
    # Without the batch axis.
    shape: Value
    dtype: str
    # The name of the `keras.Input`; the label unless written.
    name: str
    batch_size: Expression | None
    place: Place


@dataclass(eq=False, slots=True)
class EntryPoint:
    """Another graph over the model's layers. It makes no weights."""

    name: str
    inputs: list[Input]
    # It has the model's parameters.
    body: Block
    # Whether it is the model's own graph, up to `body.outputs`. Its steps are then those
    # of the model that lead there, with the same `Call`s, and its inputs those they read.
    is_cut: bool
    place: Place


@dataclass(eq=False, slots=True)
class Program:
    # A Python identifier that is no keyword.
    name: str
    path: Path
    # The spec's own `styles`, if it has them.
    styles: tuple[str, ...] | None
    # The records and blocks in use, each after those that it uses.
    records: list[Record]
    blocks: list[Block]
    model: Block
    inputs: list[Input]
    structure: Literal["dict", "list"]
    # Keyword arguments of `Model.compile`; an `Entries` among them is by output label.
    compile: dict[str, Value]
    # Ceilings on "params", "macs", "weight_bytes", "flash_bytes" and "arena_bytes".
    budget: dict[str, tuple[int, Place]]
    # The runtime that the budget is for, which the last two need.
    target: tuple[str, Place] | None = None
    # The functions in use, each after those that it calls.
    functions: list[Function] = field(default_factory=list)
    entry_points: list[EntryPoint] = field(default_factory=list)
    # Whether some parameters may leave a result unread in a way that no guard covers.
    may_leave_layers_unread: bool = False


def all_steps(steps: Sequence[Step]) -> Iterator[Step]:
    """Yield the steps and those inside them, in written order."""
    for step in steps:
        yield step
        if isinstance(step, If):
            yield from all_steps(step.then)
            yield from all_steps(step.otherwise)
        elif isinstance(step, For):
            yield from all_steps(step.body)


def all_values(*values: Value | None) -> Iterator[Value]:
    """Yield the values and those inside them, in written order."""
    for value in values:
        if value is not None:
            yield value
        if isinstance(value, Items):
            yield from all_values(*value.items)
        elif isinstance(value, Entries):
            yield from all_values(*value.entries.values())
        elif isinstance(value, Object):
            yield from all_values(value.first, *value.arguments.values())


def nodes_of(*values: Value | None) -> Iterator[ast.AST]:
    for value in all_values(*values):
        if isinstance(value, Expression):
            yield from ast.walk(value.tree)


def add_variable(variables: MutableMapping[str, Kind], stem: str, kind: Kind) -> str:
    """Declare a variable that the spec does not have, and return its name."""
    name = Namespace(variables).claim(stem)
    variables[name] = kind
    return name


def variable(name: str, place: Place) -> Expression:
    return Expression(ast.Name(name, ast.Load()), place)


def makes_mask(step: Step) -> bool:
    return any(
        isinstance(value, Object)
        and ("makes_mask" in value.flags or "mask_zero" in value.arguments)
        for value in all_values(*step.values)
    )


def broken(place: Place) -> Expression:
    """Return the placeholder for a reported mistake, so that checking can go on."""
    return variable(BROKEN, place)


def is_broken(tree: ast.expr) -> bool:
    return isinstance(tree, ast.Name) and tree.id == BROKEN
