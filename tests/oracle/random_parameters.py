"""The parameters, types and functions of the random specs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameter:
    declaration: object
    # Values to try. The first is the emptiest: no rounds, no items or None.
    values: list


SIZE = Parameter({"default": 3, "ge": 1}, [1, 2, 4])
ROUNDS = Parameter(2, [0, 1, 3])
NO_ROUNDS = Parameter(0, [0, 1, 2])
ON = Parameter(True, [False, True])
OFF = Parameter(False, [True, False])
CHOICE = Parameter({"choices": ["a", "b", None], "default": "a"}, [None, "b"])
ACTIVATION = Parameter({"choices": ["tanh", None], "default": "tanh"}, [None])
SOME_SIZE = Parameter({"type": "int | None", "default": 2}, [None, 3])
NO_SIZE = Parameter({"type": "int | None", "default": None}, [None, 2, 3])
SIZES = Parameter([3, 2], [[], [1], [2, 4, 2]])
STAGES = Parameter(
    {"type": "Stages", "default": [{"units": 2}, {"units": 3, "wide": True}]},
    [[], [{"units": 1, "wide": True}]],
)
SIZE_OR_PAIR = Parameter({"type": "Size", "default": 2}, [1, [3, 1]])
NAMED_SIZES = Parameter(
    {"type": "dict[str, int]", "default": {"a": 2, "b": 1}}, [{}, {"b": 3}]
)

TYPES = {
    "Stage": {"units": "int", "wide": False},
    "Stages": "list[Stage]",
    "Size": "int | tuple[int, int]",
}
FUNCTIONS = {
    "first_of": {
        "params": {"size": "Size"},
        "value": "size if isinstance(size, int) else size[0]",
    },
    "rounded_up": {
        "params": {"size": "Size", "to": 2},
        "value": "ceil(first_of(size) / to) * to",
    },
    "widest": {
        "params": {"stages": "Stages"},
        "value": "max([stage.units for stage in stages], default=2)",
    },
}
