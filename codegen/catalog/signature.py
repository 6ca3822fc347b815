"""The form in which the catalog describes a Keras class or function."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

Family = Literal[
    "activation",
    "application",
    "constraint",
    "initializer",
    "layer",
    "loss",
    "metric",
    "op",
    "optimizer",
    "random",
    "regularizer",
    "schedule",
]

Flag = Literal[
    # The layer's result has its policy's compute dtype, whatever it is called on.
    "gives_compute_dtype",
    # Given floats of one dtype, it returns that dtype. A layer first casts them.
    "keeps_dtype",
    # Given int32 tensors, the function returns int32.
    "keeps_integers",
    # The function's last result holds int32 indices, and any other has its input's dtype.
    "gives_indices",
    # Without a `dtype`, the function gives Keras' default floats.
    "gives_default_floats",
    # The function returns items of its first argument, at the indices in its second.
    "picks_items",
    # The function takes tensors, numbers or lists, and promotes them to one dtype.
    "promotes",
    # The function takes tensors, numbers or lists, and returns booleans.
    "compares",
    # The function returns a list or a tuple.
    "returns_list",
    # The random function gives floats, of the dtype in its `dtype` argument.
    "draws_floats",
    # The layer gives its result a mask, with its default arguments.
    "makes_mask",
    # The layer hands its input's mask on, if its result still has the mask's axes.
    "passes_mask",
    # The layer leaves masked positions out of what it computes for the others.
    "uses_mask",
    # The layer removes the masks from the tensors that it is called on.
    "deletes_masks",
    # Its result may be the very tensor that it is called on.
    "may_return_input",
    # A call of the layer adds a loss, without any regularizer among its arguments.
    "adds_loss",
    # A call of the layer in training changes its weights.
    "updates_state",
    # Without a `dtype`, the layer does not take Keras' global policy.
    "ignores_policy",
    # The layer's `call` takes `training`, and never reads it.
    "ignores_training",
    # Unless it is given a mode, the layer tells the layers inside it to train.
    "trains_sublayers",
    # The layer's `build` makes tensors that are no weights, and keeps them.
    "builds_constants",
    # The layer makes sublayers, which the constructor's `trainable` does not reach.
    "misses_sublayers",
    # The application chooses its layers, their names or its trained weights by `name`.
    "reads_its_name",
]

_JSON_TYPES = {
    bool: "boolean",
    dict: "object",
    float: "number",
    int: "integer",
    list: "array",
    range: "array",
    str: "string",
    tuple: "array",
    type(None): "null",
}


class Argument(NamedTuple):
    required: bool
    default: Any = None
    positional: bool = True
    # The family whose objects and string names it takes, as `kernel_initializer` does.
    family: Family | None = None
    # The only strings that it takes, as `padding` does.
    choices: tuple[str, ...] = ()
    # The JSON Schema types of the values that it takes; empty if any may do.
    types: tuple[str, ...] = ()
    # Whether Keras reads the `choices` in any letter case.
    any_case: bool = False
    # The range of a number, ends included.
    minimum: float | None = None
    maximum: float | None = None

    def takes_string(self, text: str) -> bool:
        """Whether `text` is among the `choices`, if there are any."""
        spelling = text.lower() if self.any_case else text
        return not self.choices or spelling in self.choices

    def takes_type_of(self, value: object) -> bool:
        """Whether a plain Python value is of one of the `types`, if there are any."""
        kind = _JSON_TYPES.get(type(value))
        if not self.types:
            return True
        return kind in self.types or (kind == "integer" and "number" in self.types)


class Signature(NamedTuple):
    family: Family
    name: str
    # Where it lives under `keras`: "layers.Conv2D", "optimizers.schedules.CosineDecay".
    path: str
    # In declared order, then what `**kwargs` passes to a base class (not positional).
    # One that takes any number of values starts with a star: "*operands".
    arguments: dict[str, Argument]
    # A layer's `call` arguments, in declared order.
    call: dict[str, Argument]
    # Why a spec may not name it, and the way to go instead.
    refusal: str | None = None
    # The backends that run it; empty if all do.
    backends: tuple[str, ...] = ()
    # Its other names.
    aliases: tuple[str, ...] = ()
    # Whether a function takes `**kwargs`, as `ops.rearrange` does for the axes' lengths.
    takes_any_keyword: bool = False
    flags: tuple[Flag, ...] = ()
    # For a layer that `misses_sublayers`, the arguments of its `build`.
    build: tuple[str, ...] = ()

    def by_name(self, args: Sequence[Any]) -> dict[str, Any]:
        """Name a call's positional arguments. A starred name gets a list of the rest."""
        named: dict[str, Any] = {}
        left = list(args)
        for name, declared in self.arguments.items():
            if name.startswith("*"):
                named[name], left = left, []
            elif left and declared.positional:
                named[name] = left.pop(0)
        return named
