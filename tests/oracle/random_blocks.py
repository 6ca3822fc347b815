"""Random blocks of a set form: with modes, state, optional inputs or a dtype, and cells.

Each function takes the scope that calls the block, and returns the calling steps.
"""


def with_modes(scope):
    """A custom layer whose steps, some with weights, depend on `training`."""
    inner = scope.of_block(is_custom=True)
    x, flag = inner.variable(), inner.flag()
    width = f"={x}.shape[-1]"

    def arm():
        return scope.pick(
            [{"op": "_ * 2"}],
            [{"Dense": 2}, {"Dense": width}],
            [{"Dropout": 0.25}],
            [{"op": "_ + 0.1 * random.normal(ops.shape(_))"}],
            inner.loss(),
        )

    conditions = "training", "not training", f"training and ({flag})"
    steps = [{"if": scope.pick(*conditions), "then": arm()}]
    if scope.chance(4):
        steps.append({"elif": scope.pick("training", flag), "then": arm()})
    if scope.chance(2):
        steps[-1]["else"] = arm()
    last = scope.pick({"Dense": 2}, {"op": "_ + (0.5 if training else 0.25)"})
    step = scope.call(inner, {"inputs": [x], "layers": [*steps, last]})
    if scope.chance(4):
        step["from"] = {x: "_", "training": scope.pick(False, True)}
    return _once_or_twice(scope, step)


def with_moving_mean(scope):
    """A custom layer that assigns its weights, and reads them before and after."""
    inner = scope.of_block(is_custom=True)
    x, mean, count, before = (inner.variable() for _ in range(4))
    weights = {
        mean: {"shape": [f"={x}.shape[-1]"], "trainable": False},
        count: {"shape": [], "initializer": "zeros", "trainable": False},
    }
    values = {
        count: f"{count} + 1",
        mean: f"0.5 * {mean} + 0.1 * {count} * ops.mean({x}, axis=(0, 1))",
    }
    update = {"assign": values}
    if not scope.chance(4):
        update = {"if": "training", "then": [update]}
    steps = [{"op": mean, "as": before}, update, {"op": f"{x} - {mean} + {before} / 2"}]
    block = {"inputs": [x], "weights": weights, "layers": steps}
    return _once_or_twice(scope, scope.call(inner, block))


def _once_or_twice(scope, step):
    if scope.writer.is_chain or scope.chance(2):
        return [step]
    return scope.used_again(step, [], channels=3)


def reading_mask(scope):
    """A custom layer that computes with its input's mask."""
    inner = scope.of_block(is_custom=True)
    x = inner.variable()
    steps = scope.pick(
        [{"op": f"ops.where({x}.mask[..., None], {x}, 0.5)"}],
        [{"Dense": 2}, {"op": "_ * ops.cast(_.mask[..., None], ops.dtype(_))"}],
        [{"Conv1D": {"filters": 2, "kernel_size": 1}, "mask": f"{x}.mask"}],
    )
    return [scope.call(inner, {"inputs": [x], "layers": steps})]


def with_optional_input(scope):
    """One block, called with its optional input and without, in either order."""
    inner = scope.of_block(is_custom=scope.chance(2))
    x, extra = inner.variable(), inner.variable()
    steps = [{"Dense": 3}]
    steps += scope.pick(
        [{"op": f"_ if {extra} is None else _ * {extra}"}],
        [{"if": f"{extra} is not None", "then": [{"op": f"_ - {extra}"}]}],
        [
            {
                "if": f"{extra} is None",
                "then": [{"Activation": "tanh"}],
                "else": [{"Add": None, "from": ["_", extra]}],
            }
        ],
    )
    steps += inner.loss() if inner.is_custom else []
    block = {
        "inputs": scope.pick([x], [x, extra]),
        "optional": [extra],
        "layers": steps,
    }
    if scope.chance(3):  # Another block hands its own optional input on.
        outer = scope.of_block()
        handing_on = outer.call(inner, block) | {"from": [x, extra]}
        inner, block = outer, block | {"layers": [handing_on]}
    step = scope.call(inner, block)
    step.setdefault("name", scope.layer_name())
    forms = ["_", {x: "_"}, ["_", "_ / 2"], {x: "_", extra: "-_"}]
    first, second = ({"from": scope.pick(*forms)} for _ in range(2))
    again = [{"use": step["name"]} | second] if scope.chance(2) else []
    return [{"Dense": 3}, step | first, *again]


def with_dtype(scope):
    """A block in half precision, which the next layer casts back."""
    inner = scope.of_block(is_custom=scope.chance(2))
    x, gain = inner.variable(), inner.variable()
    block = {"inputs": [x], "layers": [{"Dense": 3}]}
    if not scope.writer.is_chain:
        block["layers"].append({"op": f"_ * {x}"})
    if inner.is_custom:
        block["weights"] = {gain: {"shape": [3]}}
        block["layers"].append({"op": f"_ * {gain}"})
    if scope.chance(3):
        outer = scope.of_block()
        inner, block = outer, {"layers": [outer.call(inner, block)]}
    step = scope.call(inner, block) | {"dtype": scope.pick("float16", "mixed_float16")}
    return [{"Dense": {"units": 3, "activation": "tanh"}}, step, {"Dense": 2}]


def with_cell(scope):
    """A cell with one state or two, whose output may be neither of them."""
    inner = scope.of_block(is_custom=True)
    x, state, other = (inner.variable() for _ in range(3))
    states = {state: f"={inner.size_parameter()}"}
    steps = [
        {"Dense": states[state], "from": f"ops.concatenate([{x}, {state}], axis=-1)"},
        {"op": f"0.5 * {state} + ops.tanh(_)", "as": state},
    ]
    if scope.chance(2):
        states[other] = 2
        steps += [{"Dense": 2}, {"op": f"_ - 0.5 * {other}", "as": other}]
    if scope.chance(3):
        steps.append({"Dense": 4})
    cell = scope.called(inner, {"inputs": [x], "states": states, "layers": steps})
    arguments = {"cell": cell, "return_sequences": True}
    match scope.pick("plain", "Bidirectional", "handed on", "last"):
        case "last" if not scope.writer.is_chain:
            label = scope.variable()
            first, last = {"Dense": 1, "as": label}, {"RNN": {"cell": cell}}
            return [first, last, {"op": f"{label} + _[:, None]"}]
        case "Bidirectional":
            return [scope.options({"Bidirectional": {"layer": {"RNN": arguments}}})]
        case "handed on" if not scope.writer.is_chain:
            sequence, *last = (scope.variable() for _ in range(len(states) + 1))
            first = {"RNN": arguments | {"return_state": True}, "as": [sequence, *last]}
            given = {"sequences": sequence, "initial_state": last}
            return [first, {"RNN": arguments, "from": given}]
    return [scope.options({"RNN": arguments})]
