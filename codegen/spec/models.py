"""The structure of a spec. What its names and values mean is checked by `program`."""

# ruff: noqa: RUF012 (Pydantic copies mutable defaults.)

import re
from collections.abc import Container
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from codegen import limits
from codegen.expr.annotations import is_type
from codegen.findings import Finding
from codegen.spec.field_types import Description, Labels, Mapping, Text, listed
from codegen.spec.sections import Free, ReadWith, Section, Written
from codegen.spec.steps import Step, Steps
from codegen.spec.text.tree import Node

CONSTRAINTS = ("ge", "gt", "le", "lt", "multiple_of", "min_length", "max_length")

Number = Annotated[int | float, Written("a number")]
Count = Annotated[int, Field(ge=0), Written("a whole number, 0 or more")]


class Parameter(Section):
    """A parameter or a record's field. Without a `default` it is required."""

    title = "a parameter"
    nullable = ("default",)

    type: Text | None = None
    default: Free | None = None
    choices: (
        Annotated[list[Free], Field(min_length=1), Written("a list of choices")] | None
    ) = None
    description: Description | None = None
    ge: Number | None = None
    gt: Number | None = None
    le: Number | None = None
    lt: Number | None = None
    multiple_of: (
        Annotated[Annotated[int | float, Field(gt=0)], Written("a number above 0")]
        | None
    ) = None
    min_length: Count | None = None
    max_length: Count | None = None
    # Whether it is written as one value, without `type` or `default`.
    is_short: bool = Field(False, exclude=True)

    @property
    def constraints(self) -> dict[str, int | float]:
        bounds = {name: getattr(self, name) for name in CONSTRAINTS}
        return {name: bound for name, bound in bounds.items() if bound is not None}

    @classmethod
    def expand(cls, node: Node[Any]) -> Node[Any]:
        if isinstance(node.value, dict):
            return node
        return node.holding({"type" if is_type(node.value) else "default": node})

    @classmethod
    def read(cls, node: Node[Any], findings: list[Finding]) -> Self:
        parameter = super().read(node, findings)
        return parameter.changed(is_short=not isinstance(node.value, dict))

    def with_named_type(self, types: Container[str]) -> Self:
        """Read a short form that names `types` as a type. Imports decide which there are."""
        if self.is_short and self.default and is_type(self.default.value, types):
            return self.changed(type=self.default, default=None)
        return self

    @classmethod
    def advise(cls, key: str) -> str:
        return "a default that is itself a mapping is written `{default: {...}}`"


Parameters = Annotated[
    dict[str, Annotated[Parameter, ReadWith(Parameter.read)]],
    Written("a mapping of names to parameters"),
]


class Record(Section):
    """One of `types` that is a mapping. Its keys are its fields, except a `description` that is plain text."""

    title = "a type"
    needs = ("fields",)

    description: Description | None = None
    fields: Parameters = {}

    @classmethod
    def expand(cls, node: Node[Any]) -> Node[Any]:
        if not isinstance(node.value, dict):
            return node
        fields, entries = dict(node.value), {}
        text = fields.get("description")
        if text and isinstance(text.value, str) and not is_type(text.value):
            entries["description"] = fields.pop("description")
        return node.holding({**entries, "fields": node.holding(fields)})

    @classmethod
    def advise(cls, key: str) -> str:
        return "list its fields, as in `Stage: {filters: int, depth: 2}`"


class Alias(Section):
    """One of `types` that is written as text: another name for that type."""

    title = "an alias"

    type: Text = Field(None)  # type: ignore[arg-type]


def _read_type(node: Node[Any], findings: list[Finding]) -> Record | Alias:
    if isinstance(node.value, str):
        return Alias.read(node.holding({"type": node}), findings)
    return Record.read(node, findings)


class Function(Section):
    title = "a function"
    needs = ("value",)

    description: Description | None = None
    params: Parameters = {}
    # Absent only if damaged.
    value: Free | None = None

    def called(self) -> set[str]:
        """Return the names that its value calls."""
        texts = (str(node.value) for node in self.value.scalars()) if self.value else ()
        return set(re.findall(r"(?<![\w.])(\w+)\s*\(", " ".join(texts)))


class Input(Section):
    title = "an input"
    needs = ("shape",)

    # A list of sizes, or an expression that gives one. Absent only if damaged.
    shape: (
        Annotated[
            Node[Any],
            Written(
                "a shape such as `[28, 28, 1]`",
                located=list[Free] | Annotated[str, Field(pattern="^=")],
            ),
        ]
        | None
    ) = None
    dtype: Text | None = None
    name: Text | None = None
    batch_size: Free | None = None

    @classmethod
    def expand(cls, node: Node[Any]) -> Node[Any]:
        return node if isinstance(node.value, dict) else node.holding({"shape": node})


Inputs = Annotated[
    dict[str, Annotated[Input, ReadWith(Input.read)]],
    Written("a mapping of labels to shapes, such as `image: [28, 28, 1]`"),
]


class Block(Section):
    title = "a block"
    needs = ("layers",)

    description: Description | None = None
    # Empty if not written.
    inputs: Labels = []
    optional: Labels = []
    dtype: Text | None = None
    params: Parameters = {}
    states: Annotated[
        dict[str, Free], Written("a mapping of labels to sizes, such as `h: =units`")
    ] = {}
    # By label, a node whose value is the mapping of `add_weight`'s arguments.
    weights: Annotated[
        dict[
            str,
            Annotated[
                Node[dict[str, Free]],
                Written("the arguments of `add_weight`", located=dict[str, Free]),
            ],
        ],
        Written("a mapping of labels to weights"),
    ] = {}
    layers: Steps = []
    outputs: Labels = []


class EntryPoint(Section):
    title = "an entry point"

    description: Description | None = None
    # Empty if they are the model's.
    inputs: Inputs = {}
    # Absent if it is the model's own graph, up to the `outputs`.
    layers: Steps | None = None
    outputs: Labels = []


class Compile(Section):
    title = "`compile`"

    optimizer: Free | None = None
    loss: Free | None = None
    loss_weights: Free | None = None
    metrics: Free | None = None


def _whole(node: Node[Any]) -> Node[Any]:
    """Read `1e6` as the whole number that it is."""
    is_whole = isinstance(node.value, float) and node.value.is_integer()
    return node.holding(int(node.value)) if is_whole else node


Ceiling = Annotated[
    Node[int],
    Written(
        "a whole number, 0 or more", located=Annotated[int, Field(ge=0)], prepare=_whole
    ),
]


_BYTES = {"B": 1, "kB": 10**3, "MB": 10**6, "GB": 10**9}
_BYTES |= {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
SIZE = rf"^(\d{{1,15}}(?:\.\d{{1,15}})?) ?({'|'.join(_BYTES)})$"


def in_bytes(node: Node[Any]) -> Node[Any]:
    """Read `256KiB` as its number of bytes."""
    if isinstance(node.value, str) and (size := re.match(SIZE, node.value)):
        return node.holding(round(float(size[1]) * _BYTES[size[2]]))
    return _whole(node)


Size = Annotated[
    Node[int],
    Written(
        "a number of bytes, or a size such as `256KiB` (1,024 each) or `256kB` (1,000 each)",
        located=Annotated[int, Field(ge=0)],
        prepare=in_bytes,
    ),
]


class Budget(Section):
    title = "`budget`"
    synonyms = dict.fromkeys(["ram", "ram_bytes", "sram", "sram_bytes"], "arena_bytes")

    target: (
        Annotated[Node[str], Written("`litert-micro`", located=Literal["litert-micro"])]
        | None
    ) = None
    params: Ceiling | None = None
    macs: Ceiling | None = None
    weight_bytes: Size | None = None
    flash_bytes: Size | None = None
    arena_bytes: Size | None = None


class Selector(Section):
    """Which steps a rule applies to."""

    title = "`where`"

    type: Text | None = None
    name: Text | None = None
    block: Text | None = None
    index: Annotated[Node[int], Written("a whole number", located=int)] | None = None

    @classmethod
    def expand(cls, node: Node[Any]) -> Node[Any]:
        return node.holding({"type": node}) if isinstance(node.value, str) else node


class Rule(Section):
    """One item of `rebind`."""

    title = "a rule"
    needs = ("where",)

    where: Annotated[Selector, ReadWith(Selector.read)] | None = None
    set: Mapping | None = None
    remove: Annotated[Literal[True], Written("`true`")] | None = None
    replace: Steps | None = None
    before: Steps | None = None
    after: Steps | None = None


Style = Annotated[
    Literal["functional", "subclass", "sequential"],
    Written("`functional`, `subclass` or `sequential`"),
]


class Spec(Section):
    """A whole file. Once loaded it has no `extends`, `imports` or `rebind` left."""

    title = "a spec"
    nullable = ("layers",)

    schema_url: Free | None = Field(None, alias="$schema")
    name: Text | None = None
    description: Description | None = None
    extends: Text | None = None
    imports: Annotated[
        list[Text],
        Field(max_length=limits.MAX_IMPORTS),
        Written(f"a list of at most {limits.MAX_IMPORTS} paths", prepare=listed),
    ] = []
    styles: (
        Annotated[
            list[Style],
            Field(min_length=1),
            Written("a list of styles", prepare=listed),
        ]
        | None
    ) = None
    types: Annotated[
        dict[str, Annotated[Record | Alias, ReadWith(_read_type)]],
        Written("a mapping of names to types"),
    ] = {}
    functions: Annotated[
        dict[str, Annotated[Function, ReadWith(Function.read)]],
        Written("a mapping of names to functions"),
    ] = {}
    params: Parameters = {}
    inputs: Inputs = {}
    dtype: Text | None = None
    blocks: Annotated[
        dict[str, Annotated[Block, ReadWith(Block.read)]],
        Written("a mapping of names to blocks"),
    ] = {}
    # Absent from a library.
    layers: Steps | None = None
    outputs: Labels = []
    entry_points: Annotated[
        dict[str, Annotated[EntryPoint, ReadWith(EntryPoint.read)]],
        Field(max_length=limits.MAX_ENTRY_POINTS),
        Written(
            f"a mapping of names to at most {limits.MAX_ENTRY_POINTS} entry points"
        ),
    ] = {}
    structure: Annotated[Literal["dict", "list"], Written("`dict` or `list`")] = "dict"
    compile: Annotated[Compile, ReadWith(Compile.read)] | None = None
    budget: Annotated[Budget, ReadWith(Budget.read)] | None = None
    rebind: Annotated[
        list[Annotated[Rule, ReadWith(Rule.read)]], Written("a list of rules")
    ] = []

    def bodies(self) -> dict[str | None, list[Step]]:
        """Return the steps of each block and entry point, then the model's under None."""
        named: dict[str, Block | EntryPoint] = {**self.blocks, **self.entry_points}
        bodies: dict[str | None, list[Step]] = {
            name: each.layers or [] for name, each in named.items()
        }
        return bodies | {None: self.layers or []}
