"""Seeded random specs that mix the whole language, with parameters that steer them.

Every tensor is a sequence, (batch, length, channels). Each kind of step reads the
result before it and keeps the length, so any steps fit together. To add a feature,
write a method of `_Scope` that returns its steps, and list it in `_Scope.kinds`.
"""

from dataclasses import dataclass
from random import Random

from tests.oracle.awkward_text import (
    BLOCKS,
    DESCRIPTIONS,
    FIELDS,
    LAYER_NAMES,
    MODELS,
    VARIABLES,
)
from tests.oracle.random_blocks import (
    reading_mask,
    with_cell,
    with_dtype,
    with_modes,
    with_moving_mean,
    with_optional_input,
)
from tests.oracle.random_parameters import (
    ACTIVATION,
    CHOICE,
    FUNCTIONS,
    NAMED_SIZES,
    NO_ROUNDS,
    NO_SIZE,
    OFF,
    ON,
    ROUNDS,
    SIZE,
    SIZE_OR_PAIR,
    SIZES,
    SOME_SIZE,
    STAGES,
    TYPES,
)


@dataclass(frozen=True)
class Case:
    spec: dict
    # The first is the defaults, which build. The others are valid, but may not build.
    parameter_sets: list
    # Whether a step that adds a loss may go unread, which the compiler may refuse.
    may_be_refused: bool = False


def random_case(seed):
    """Return a spec and up to three sets of parameters; the same for the same seed."""
    return _SpecWriter(seed).case()


# A fault needs several features at once, which an even mix seldom brings together.
# So each spec has a theme, and takes most of its steps from these methods of `_Scope`.
THEMES = {
    "anything": set(),
    "forks": {"fork", "attention", "cross_attention"},
    "masks": {"attention", "recurrent", "unchanged", "residual", "fan_out", "block"},
    "sharing": {"shared", "shared_on_any_size", "shape_read"},
    "losses": {"side_branch", "loss", "layer"},
    "keywords": {"keyword_op", "branch"},
    "own masks": {"with_mask", "attention", "pooled", "with_cell", "reading_mask"},
    "modes": {"with_modes", "with_moving_mean", "block"},
    "calls": {"with_optional_input", "with_dtype", "used_by_name"},
}


class _SpecWriter:
    def __init__(self, seed):
        self.random = Random(seed)
        self.blocks = {}
        self.is_chain = self.chance(8)
        self.theme = self.pick(*THEMES)
        self.may_be_refused = False

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, one_in):
        return self.random.randrange(one_in) == 0

    def unused(self, options, taken):
        free = [option for option in options if option not in taken]
        return self.pick(*free) if free else f"{options[-1]}{len(taken)}"

    def described(self, definition):
        if self.chance(3):
            definition["description"] = self.pick(*DESCRIPTIONS)
        return definition

    def case(self):
        scope = _Scope(self, depth=2)
        spec = self.spec(scope)
        parameters = scope.parameters.items()
        emptier = {key: p.values[0] for key, p in parameters if not self.chance(4)}
        mixed = {key: self.pick(*p.values) for key, p in parameters}
        sets = [{}, emptier, mixed]
        distinct = [each for i, each in enumerate(sets) if each not in sets[:i]]
        return Case(spec, distinct, self.may_be_refused)

    def spec(self, scope):
        length = self.pick(5, 5, None)
        inputs, steps = self.inputs(scope, length)
        entry_points = {}
        if self.chance(3):
            steps += self.entry_points(scope, entry_points, length)
        spec = {
            "name": self.pick(*MODELS),
            "types": TYPES,
            "functions": FUNCTIONS,
            "inputs": inputs,
            "blocks": self.blocks,
            "layers": [*steps, *scope.steps(self.pick(1, 2, 3)), {"Dense": 2}],
        }
        if entry_points:
            spec["entry_points"] = entry_points
        if self.is_chain:
            spec["styles"] = ["functional", "subclass", "sequential"]
        elif self.chance(3):
            spec["outputs"] = outputs = [scope.variable(), scope.variable()]
            spec["layers"][-1]["as"] = outputs[0]
            pooling = {"GlobalAveragePooling1D": None, "as": outputs[1]}
            spec["layers"] += [*scope.steps(1), pooling]
            spec["compile"] = {
                "optimizer": "sgd",
                "loss": dict.fromkeys(outputs, "mse"),
            }
        if self.chance(3):
            spec["structure"] = "list"
        return self.described({"params": scope.declarations(), **spec})

    def inputs(self, scope, length):
        """Return the model's inputs, and the steps that make one sequence of them."""
        first = scope.variable()
        inputs = {first: [length, self.pick(1, 3)]}
        is_masked = self.theme in ("forks", "masks", "own masks") or self.chance(2)
        steps = [{"Masking": None}] if is_masked else [{"Dense": 3}]
        if self.chance(2):
            inputs[first] = {"shape": [length], "dtype": "int32"}
            mask_zero = f"={scope.parameter(ON)}" if self.chance(4) else is_masked
            embedding = {"input_dim": 9, "output_dim": 3, "mask_zero": mask_zero}
            steps = [{"Embedding": embedding}]
        if not (self.is_chain or is_masked) and self.chance(2):
            second = scope.variable()
            dtype = self.pick("float32", "int32", "uint8")
            inputs[second] = {"shape": [length, 2], "dtype": dtype}
            steps[0]["from"] = first
            steps += [{"Dense": 2}, {"op": f"_ + {second} * 0.25"}]
        return inputs, steps

    def entry_points(self, scope, entry_points, length):
        """Add a cut and a new graph to `entry_points`; return the steps that they need."""
        label, z = scope.variable(), scope.variable()
        cut = [*scope.steps(self.pick(0, 1)), {"Dense": 3, "as": label}]
        entry_points["encode"] = {"outputs": [label]}
        if self.chance(3):
            made, again = scope.layers_by_round()
        else:
            step, after = scope.shareable()
            made, again = [step, *after], [scope.use_of(step), *after]
        start = self.pick([], [{"Masking": None}], [{"op": f"{z} / 2"}])
        end = self.pick({"Dropout": 0.25}, {"op": f"_ + {z}[..., :1]"}, {"op": "_"})
        layers = [*start, *again, end]
        entry_points["decode"] = {"inputs": {z: [length, 3]}, "layers": layers}
        return [*cut, *made]

    def define(self, scope, block):
        """Add a block, with the parameters that `scope` drew; return its name."""
        name = self.unused(BLOCKS, self.blocks)
        self.blocks[name] = self.described({"params": scope.declarations(), **block})
        return name

    def block(self, scope):
        """Return a new block with the steps that `scope` writes."""
        count = 1 if self.is_chain else self.pick(1, 1, 2)
        inputs = [scope.variable() for _ in range(count)]
        steps = [{"Concatenate": None, "from": inputs}] if count > 1 else []
        steps += scope.steps(self.pick(1, 2))
        block = {"inputs": inputs, "layers": steps}
        if scope.is_custom and self.chance(2):
            steps += scope.loss()
        elif scope.is_custom:
            label = scope.variable()
            weight = {"shape": [], "initializer": "ones"}
            if scope.has_weights:
                weight["shape"] = [f"={inputs[0]}.shape[-1]"]
                steps.append({"Dense": weight["shape"][0]})
            if self.chance(4):
                weight["regularizer"] = {"L1": 0.1}
            block["weights"] = {label: weight}
            steps.append({"op": f"_ * {label}"})
        elif scope.has_weights and not self.is_chain and self.chance(4):
            block["outputs"] = outputs = [scope.variable(), scope.variable()]
            steps.append({"Dense": 2, "as": outputs[0]})
            steps.append({"Activation": "tanh", "as": outputs[1]})
        return block


class _Scope:
    """Writes the steps of the model or of one block."""

    with_cell, with_dtype, with_modes = with_cell, with_dtype, with_modes
    reading_mask = reading_mask
    with_moving_mean, with_optional_input = with_moving_mean, with_optional_input

    def __init__(self, writer, depth, is_custom=False, has_weights=True):
        self.writer, self.pick, self.chance = writer, writer.pick, writer.chance
        self.depth, self.is_custom, self.has_weights = depth, is_custom, has_weights
        self.parameters = {}
        # `sum` is either a function or a variable throughout a block.
        self.may_sum = not self.chance(4)
        self.taken = {"sum"} if self.may_sum else set()
        # The expressions in reach that give a small positive int, or a bool.
        self.sizes, self.flags = [], []
        self.is_nested = False

    def steps(self, count):
        return [step for _ in range(count) for step in self.kind()()]

    def kind(self):
        kinds = self.kinds()
        favourites = [k for k in kinds if k.__name__ in THEMES[self.writer.theme]]
        return self.pick(*(favourites if favourites and not self.chance(4) else kinds))

    def kinds(self):
        """Return the methods that may write the next steps, the likelier ones twice."""
        kinds = [self.shape_read]
        if self.depth:
            kinds += [self.branch, self.branch, self.loop, self.loop]
        if not self.writer.is_chain:
            kinds += [self.op, self.keyword_op]
        if self.is_custom:
            kinds += [self.loss, self.run_time]
        if self.has_weights:
            kinds += [self.layer, self.layer, self.recurrent]
            kinds += [self.named_value, self.growing, self.asserted]
            kinds += [self.with_modes, self.with_moving_mean]
            kinds += [self.with_dtype, self.with_cell, self.reading_mask]
            kinds += [self.block, self.block] if self.depth else []
        if self.has_weights and not self.writer.is_chain:
            kinds += [self.attention, self.attention, self.cross_attention]
            kinds += [self.with_state]
            kinds += [self.masked, self.pooled, self.unchanged]
            kinds += [self.shared, self.fragile, self.carried]
            kinds += [self.with_mask, self.with_optional_input, self.used_by_name]
            if self.depth:
                kinds += [self.fork, self.fork, self.residual, self.fan_out]
                kinds += [self.side_branch, self.shared_on_any_size]
        return kinds

    def inner(self, sizes=(), flags=()):
        """Return steps to nest in another, which may read more `sizes` and `flags`."""
        outer = self.depth, self.sizes, self.flags, self.is_nested
        self.sizes, self.flags = [*self.sizes, *sizes], [*self.flags, *flags]
        self.depth, self.is_nested = max(self.depth - 1, 0), True
        steps = self.steps(self.pick(1, 1, 2))
        self.depth, self.sizes, self.flags, self.is_nested = outer
        return steps

    # Names and plain values

    def variable(self, options=VARIABLES):
        name = self.writer.unused(options, self.taken)
        self.taken.add(name)
        return name

    def parameter(self, *options):
        name = self.variable(FIELDS)
        self.parameters[name] = self.pick(*options)
        return name

    def size_parameter(self):
        return self.parameter(SIZE)

    def layer_name(self):
        return self.variable(LAYER_NAMES)

    def declarations(self):
        return {name: p.declaration for name, p in self.parameters.items()}

    def size(self):
        match self.pick("literal", "parameter", "known", "known", "shape", "computed"):
            case "parameter":
                return self.parameter(SIZE)
            case "known" if self.sizes:
                return self.pick(*self.sizes)
            case "shape":
                return self.pick("min(_.shape[-1], 4)", "ceil(_.shape[-1] / 2)")
            case "computed":
                form, parameter = self.pick(
                    ("({} or 2)", NO_SIZE),
                    ("max({}, default=2)", SIZES),
                    ("(len([n for n in {} if n > 2]) + 1)", SIZES),
                    ("int(round({} / 3, ndigits=1) * 2 + 1)", SIZE),
                    ("rounded_up({})", SIZE_OR_PAIR),
                    ("rounded_up(to=3, size={})", SIZE),
                    ("widest({})", STAGES),
                    ("{}.get('a', 3)", NAMED_SIZES),
                    ("max([n for key, n in {}.items()], default=2)", NAMED_SIZES),
                    ("(prod({}) % 3 + 1)", SIZES),
                    ("sorted([*{}, 3], reverse=True)[0]", SIZES),
                    ("ceil(log(exp({})) / pi + log10(10))", SIZE),
                    ("int(min({}, inf))", SIZE),
                )
                return form.format(self.parameter(parameter))
        return self.pick("2", "3")

    def flag(self):
        match self.pick("parameter", "parameter", "value", "known", "known", "shape"):
            case "value":
                form, parameter = self.pick(
                    ("{} == 'a'", CHOICE),
                    ("not {} is None", CHOICE),
                    ("{} is None", SOME_SIZE),
                    ("len({}) > 1", SIZES),
                    ("any(n > 3 for n in {})", SIZES),
                    ("all(n > 1 for n in {})", SIZES),
                    ("isinstance({}, int)", SIZE_OR_PAIR),
                )
                return form.format(self.parameter(parameter))
            case "known" if self.flags:
                return self.pick(*self.flags)
            case "shape" if self.has_weights:
                return self.pick("_.shape[-1] > 2", "_.shape[1] is None")
            case "shape":
                return self.pick("_.shape[-1] > 3", "(_.shape[1] or 0) > 5")
        return self.parameter(ON, OFF)

    def options(self, step):
        if self.chance(4):
            step["name"] = self.layer_name()
        if self.chance(8):
            step["trainable"] = False if self.chance(2) else f"={self.flag()}"
        return step

    # Single layers and operations

    def layer(self):
        before = []
        match self.pick("Dense", "Dense", "Conv1D", "normal", "random", "plain"):
            case "Dense":
                step = {"Dense": self.dense_arguments()}
            case "Conv1D":
                arguments = {"kernel_size": [3], "padding": self.pick("same", "causal")}
                step = {"Conv1D": {"filters": f"={self.size()}", **arguments}}
            case "normal":
                before = [{"Dense": 2}]  # Keras cannot train it on one masked channel.
                step = self.pinned({"BatchNormalization": {"momentum": 0.5}})
            case "random":
                step = self.pinned({self.pick("Dropout", "GaussianNoise"): 0.25})
            case _:
                step = {self.pick("LeakyReLU", "ELU"): None}
        if self.chance(4):
            step["as"] = self.variable()
        return [*before, self.options(step)]

    def dense_arguments(self):
        arguments = {"units": f"={self.size()}", "activation": "tanh"}
        if self.chance(4):
            arguments["activation"] = f"={self.parameter(ACTIVATION)}"
        if self.chance(4):
            arguments["use_bias"] = f"={self.flag()}"
        if self.chance(2):
            arguments |= self.regularizer()
        return arguments

    def regularizer(self):
        return {self.pick("kernel_regularizer", "activity_regularizer"): {"L2": 0.1}}

    def pinned(self, step):
        if self.chance(3):
            step["from"] = {"inputs": "_", "training": False}
        return step

    def recurrent(self):
        arguments = {"units": f"={self.size()}", "return_sequences": True}
        step = {self.pick("GRU", "LSTM", "SimpleRNN"): arguments}
        match self.pick("plain", "plain", "Bidirectional", "TimeDistributed"):
            case "Bidirectional":
                step = {"Bidirectional": {"layer": step, "merge_mode": "sum"}}
            case "TimeDistributed":
                step = {"TimeDistributed": {"layer": {"Dense": arguments["units"]}}}
        return [self.options(step)]

    def with_state(self):
        """Hand one recurrent layer's state to the next, with a mask or without."""
        sequence, state = self.variable(), self.variable()
        arguments = {"units": 2, "return_sequences": True}
        inputs = {"sequences": sequence, "initial_state": state}
        if self.chance(2):
            inputs["mask"] = f"ops.cumsum(ops.ones_like({sequence}[..., 0]), 1) != 2"
        return [
            {"GRU": arguments | {"return_state": True}, "as": [sequence, state]},
            {"SimpleRNN": arguments, "from": inputs},
        ]

    def attention(self):
        step = {"MultiHeadAttention": {"num_heads": 2, "key_dim": f"={self.size()}"}}
        inputs = {"query": "_", "value": "_"}
        step["from"] = self.pick(
            ["_", "_"],
            inputs,
            inputs | {"key": "_ * 2"},
            inputs | {"use_causal_mask": True},
        )
        return [self.options(step)]

    def cross_attention(self):
        """Attend to one tensor in every round, as a decoder does to its memory."""
        memory, rounds = self.variable(), self.parameter(ROUNDS)
        attention = {"MultiHeadAttention": {"num_heads": 1, "key_dim": 2}}
        body = [attention | {"from": ["_", memory]}]
        start = [{"Dense": 3, "as": memory}, {"Dense": 2}]
        return [*start, {"repeat": f"={rounds}", "do": body}]

    def masked(self):
        """Mask the last position, wherever earlier steps have dropped the mask."""
        zeroed = "ops.concatenate([_[:, :-1], 0 * _[:, -1:]], axis=1)"
        return [{"Dense": 3}, {"op": zeroed}, {"Masking": None}]

    def with_mask(self):
        """A step that would drop the mask, and keeps it or is given another."""
        label, convolution = self.variable(), {"filters": 2, "kernel_size": 1}
        start = [*(self.masked() if self.chance(2) else []), {"Dense": 3, "as": label}]
        steps = self.pick(
            [{"op": "_ * 2"}],
            [{"Conv1D": convolution}],
            [{"op": "-_", "as": label}],
            [{"Conv1D": convolution}, {"op": f"{label}[..., :2] + _"}],
            [*self.attention(), {"op": f"{label} + _"}],
        )
        given = f"ops.cumsum(ops.ones_like({label}[..., 0]), 1) != 2"
        steps[-1]["mask"] = self.pick("keep", "keep", given)
        return [*start, *steps, *self.pooled()]

    def unchanged(self):
        """A step for which a backend may return the very tensor that it was given."""
        return self.pick(
            [{"Identity": None}],
            [{"Dropout": 0.25}],
            [{"Activation": "linear"}],
            [{"op": "_"}],
            [{"op": "ops.cast(_, 'float32')"}],
        )

    def pooled(self):
        """Add the mean over the positions that are not masked."""
        label = self.variable()
        return [
            {"op": "_", "as": label},
            {"GlobalAveragePooling1D": {"keepdims": True}},
            {"op": f"{label} + _"},
        ]

    def named_value(self):
        size, name = self.size(), self.variable()
        self.sizes = [*self.sizes, name]
        return [{"let": {name: f"={size} + 1"}}, {"Dense": f"={name}"}]

    def asserted(self):
        """A condition that the defaults meet, and other parameters may not."""
        size = self.parameter(SIZE)
        step = {"assert": self.pick(f"{size} > 1", f"{size} + _.shape[-1] % 1 < 4")}
        if self.chance(2):
            step["message"] = self.pick(*DESCRIPTIONS)
        return [step, {"Dense": f"={size}"}]

    def op(self):
        form = self.pick(
            "_ / ({size})",
            "ops.tanh(_) + _",
            "_ * (_ > 0) + 0.1",
            "_ * (_ > 0.5 or not _ > 0) + 0.1",
            "-ops.tanh(_[..., :1]) ** 2 + _",
            "max(_, 0.1 * _)",
            "log(1 + exp(-abs(_))) * pi - log10(2 + _ * _)",
            "prod([_, ops.sigmoid(_)], start=2)",
            "_ if {flag} else -_",
        )
        return [{"op": self.filled(form)}]

    def keyword_op(self):
        forms = [
            "round(_, ndigits={size})",
            "_ + round(number=_ / 3, ndigits=1)",
            "_ * round(0.456, ndigits={size})",
            "ops.round(_, decimals={size})",
            "ops.roll(_, shift={size}, axis=1)",
            "ops.clip(_, x_max={size}, x_min=-0.2)",
            "ops.leaky_relu(_, negative_slope=1 / ({size}))",
            "_ + ops.mean(_, axis=1 if {flag} else -1, keepdims=True)",
        ]
        if self.may_sum:
            forms.append("sum([_ / n for n in range(2, {size} + 1)], start=-_)")
        return [{"op": self.filled(self.pick(*forms))}]

    def filled(self, form):
        draws = {"size": self.size, "flag": self.flag}
        return form.format(**{k: draw() for k, draw in draws.items() if k in form})

    def shape_read(self):
        """Read the length, which differs between the calls of a shared block."""
        length, name = "(_.shape[1] or 2)", self.variable()
        options = [
            [{"Rescaling": f"=4 / {length}"}],
            [{"let": {name: f"={length}"}}, {"Rescaling": f"=4 / {name}"}],
            [{"Reshape": ["=_.shape[1] or -1", "=_.shape[2]"]}],
        ]
        if not self.writer.is_chain:
            flat = "ops.reshape(_, (-1, _.shape[1] * _.shape[2]))"
            back = f"ops.reshape(ops.flip({flat}, 1), (-1, *_.shape[1:]))"
            options += [
                [{"op": f"_ + ops.sum(_, axis=1, keepdims=True) / {length}"}],
                [{"op": "_ / sqrt(_.shape[-1])"}],
                [{"if": "_.shape[1] is not None", "then": [{"op": back}]}],
            ]
        return self.pick(*options)

    def loss(self):
        loss = self.pick("ops.mean(_ ** 2)", "ops.sum(abs(_)) / (_.shape[1] or 2)")
        return [{"loss": f"0.1 * {loss}"}, {"op": "ops.tanh(_)"}]

    def run_time(self):
        noise = "0.1 * random.normal(ops.shape(_))"
        ones = "ops.ones((ops.shape(_)[0], 1, 1))"
        return [{"op": f"_ + {self.pick(noise, ones)}"}]

    # Conditions and loops

    def branch(self):
        if self.chance(5):
            size = self.parameter(SOME_SIZE, NO_SIZE)
            return [{"if": f"{size} is not None", "then": self.inner(sizes=[size])}]
        steps = [{"if": self.flag(), "then": self.inner()}]
        if self.chance(4):
            steps.append({"elif": self.flag(), "then": self.inner()})
        last = steps[-1]
        if not self.chance(3):
            last["else"] = self.inner()
            if self.has_weights and self.chance(3):
                name = self.layer_name()
                last["then"].append({"Dense": 2, "name": name})
                last["else"].append({"Dense": 3, "name": name})
        return steps

    def loop(self):
        index, item = self.variable(), self.variable()
        match self.pick("repeat", "range", "list", "zip", "enumerate", "records"):
            case "repeat":
                count = self.parameter(ROUNDS, NO_ROUNDS)
                count = self.pick(count, count, f"min({count}, _.shape[-1])")
                return [{"repeat": f"={count}", "do": self.inner()}]
            case "range":
                header = f"{index} in range({self.parameter(ROUNDS)})"
                known = [f"{index} + 2"], [f"{index} > 0"]
            case "list":
                header = f"{item} in reversed({self.parameter(SIZES)})"
                known = [item], []
            case "zip":
                lists = f"{self.parameter(SIZES)}, [True, False]"
                header = f"{item}, {index} in zip({lists}, strict=False)"
                known = [item], [index]
            case "enumerate":
                items = self.parameter(SIZES)
                header = f"{index}, {item} in enumerate({items}, start=1)"
                known = [index, item], [f"{index} == 1"]
            case _:
                header = f"{index}, {item} in enumerate({self.parameter(STAGES)})"
                known = [f"{item}.units"], [f"{item}.wide", f"{index} == 0"]
        return [{"for": header, "do": self.inner(*known)}]

    def growing(self):
        """A value that each round changes, and that outlives the loop."""
        width, rounds = self.variable(), self.parameter(ROUNDS)
        body = [{"let": {width: f"={width} + _.shape[-1] % 2"}}, {"Dense": f"={width}"}]
        return [
            {"let": {width: f"={self.size()}"}},
            {"repeat": f"={rounds}", "do": body},
            {"Rescaling": f"=2 / {width}"},
        ]

    def carried(self):
        """A label that each round reads and then assigns again, in another shape."""
        label = self.variable()
        body = [
            *self.pick(self.attention, self.layer)(),
            {"Concatenate": None, "from": ["_", label]},
            {"Dense": f"={label}.shape[-1] % 3 + 2", "as": label},
        ]
        rounds = {"repeat": f"={self.parameter(ROUNDS)}", "do": body}
        return [{"Dense": 2, "as": label}, rounds]

    def fragile(self):
        """Steps that cannot be built with no rounds, an empty list or None."""
        label = self.variable()
        match self.pick("label", "last", "joined", "value", "none"):
            case "label":
                step, after = {"Dense": 2, "as": label}, {"op": f"_ + {label}"}
            case "last":
                step, after = {"Dense": 2, "append": label}, {"op": f"_ * {label}[-1]"}
            case "joined":
                step = {"Dense": 2, "append": label}
                after = {"Concatenate": None, "from": f"[_, *{label}]"}
            case "value":
                form = self.pick("={}[0]", "=max({})", "=4 // len({})")
                return [{"Dense": form.format(self.parameter(SIZES))}]
            case _:
                return [{"Dense": f"={self.parameter(SOME_SIZE)}"}]
        return [{"repeat": f"={self.parameter(ROUNDS)}", "do": [step]}, after]

    # Blocks and sharing

    def call_of_block(self, has_weights=True):
        """Return a call of a new block, and the steps that join its results."""
        scope = self.of_block(self.chance(2), has_weights)
        block = self.writer.block(scope)
        step, after = self.call(scope, block), []
        if self.chance(8):
            step["from"] = dict.fromkeys(block["inputs"], "_") | {"training": False}
        elif len(block["inputs"]) > 1:
            step["from"] = ["_", "_"]
        if "outputs" in block:
            step["as"] = [self.variable(), self.variable()]
            after = [{"Add": None, "from": step["as"]}]
        return step, after

    def of_block(self, is_custom=False, has_weights=True):
        return _Scope(self.writer, max(self.depth - 1, 0), is_custom, has_weights)

    def called(self, scope, block):
        """Define a block that `scope` wrote, and return its name with arguments."""
        arguments = {
            key: f"={self.argument(parameter)}"
            for key, parameter in scope.parameters.items()
            if not self.chance(4)
        }
        if list(arguments) == list(scope.parameters)[:1] and arguments:
            [arguments] = arguments.values()  # The short form.
        return {self.writer.define(scope, block): arguments}

    def call(self, scope, block):
        return self.options(self.called(scope, block))

    def argument(self, parameter):
        return self.size() if parameter is SIZE else self.parameter(parameter)

    def block(self):
        step, after = self.call_of_block()
        return [step, *after]

    def shareable(self):
        if self.depth and not self.chance(3):
            return self.call_of_block()
        return self.pick(self.attention, self.recurrent, self.layer)()[-1], []

    def shared(self):
        return self.used_again(*self.shareable(), channels=3)

    def use_of(self, step):
        if "name" not in step:
            step["name"] = self.layer_name()
        keys = {key: step[key] for key in ("from", "as") if key in step}
        return {"use": step["name"], **keys}

    def layers_by_round(self):
        """Return a loop that makes layers on 3 channels, and steps that use them by name."""
        name, rounds = self.layer_name(), self.parameter(ROUNDS)
        step = {"Dense": {"units": 3, "activation": "tanh"}}
        if self.chance(2):
            step = self.called(self.of_block(), {"layers": [step]})
        made = {"repeat": f"={rounds} + 1", "do": [step | {"name": name}]}
        index = self.variable()
        use = {"use": f'=f"{name}_{{{index}}}"'}
        again = self.pick(
            {"for": f"{index} in reversed(range({rounds} + 1))", "do": [use]},
            {"use": f"{name}_0"},
        )
        return [made], [again]

    def used_by_name(self):
        """Only outside a loop do the layers' names end in one round's number."""
        if self.is_nested:
            return self.layer()
        made, again = self.layers_by_round()
        return [{"Dense": 3}, *made, *again]

    def shared_on_any_size(self):
        return self.used_again(*self.call_of_block(has_weights=False), channels=4)

    def used_again(self, step, after, channels):
        """Call a step on 3 channels; then on `channels`, and often on more positions."""
        again = [self.use_of(step), *after]
        if not self.chance(3):
            again = [{"ZeroPadding1D": 1}, *again, {"Cropping1D": 1}]
        again = [{"Dense": channels}, *again]
        match self.pick("plain", "plain", "loop", "branch"):
            case "loop":
                again = [{"repeat": f"={self.parameter(ROUNDS)}", "do": again}]
            case "branch":
                again = [{"if": self.parameter(ON, OFF), "then": again}]
        return [{"Dense": 3}, step, *after, *again]

    # Tensors with several readers

    def residual(self):
        label = self.variable()
        start, body = {"Dense": 3, "as": label}, self.inner()
        join = self.pick(
            {"Add": None, "from": [label, "_"]},
            {"Multiply": None, "from": [label, "_"]},
            {"op": f"{label} + _"},
        )
        return [start, *body, {"Dense": f"={label}.shape[-1]"}, join]

    def fork(self):
        """Two branches, which the styles may run in either order; one needs the mask."""
        source, first = self.variable(), self.variable()
        start = [*(self.masked() if self.chance(3) else []), {"Dense": 3, "as": source}]
        reader = self.pick(self.pooled, self.attention, self.recurrent)
        branches = [self.pick(self.inner, self.branch)(), reader()]
        branches[1] += [{"Dense": 2} for _ in range(self.pick(0, 1, 3))]
        self.writer.random.shuffle(branches)
        return [
            *start,
            *branches[0],
            {"op": "_", "as": first},
            {"op": source},
            *branches[1],
            {"Concatenate": None, "from": [first, "_"]},
        ]

    def fan_out(self):
        source, results, item = self.variable(), self.variable(), self.variable()
        body = [{"op": source}, *self.inner(), {"Dense": 2, "append": results}]
        steps = [
            {"Dense": 2, "as": source},
            {"let": {results: []}},
            {"repeat": f"={self.parameter(ROUNDS)}", "do": body},
        ]
        match self.pick("Concatenate", "sum", "loop"):
            case "Concatenate":
                return [*steps, {"Concatenate": None, "from": results}]
            case "sum" if self.may_sum:
                return [*steps, {"op": f"{source} + sum({results})"}]
        merge = [{"Concatenate": None, "from": ["_", item]}, {"Dense": 2}]
        return [*steps, {"for": f"{item} in {results}", "do": merge}]

    def side_branch(self):
        """A branch that is written always and read sometimes."""
        source, side = self.variable(), self.variable()
        branch = [{"Dense": 2}, {"op": "ops.tanh(_)"}, {"Dense": 2, "as": side}]
        if self.chance(2):
            self.writer.may_be_refused = True
            branch[0] = self.adding_a_loss()
        join = [{"Concatenate": None, "from": ["_", side]}]
        if self.chance(3):
            reader = {"repeat": f"={self.parameter(ROUNDS)}", "do": join}
        else:
            reader = {"if": self.parameter(ON, OFF), "then": join}
        main = [{"Dense": 2, "from": source}, *self.inner()]
        return [{"Dense": 3, "as": source}, *branch, *main, reader]

    def adding_a_loss(self):
        if self.chance(2):
            return {"Dense": {"units": 2, **self.regularizer()}}
        return {self.writer.define(self.of_block(), {"layers": self.loss()}): None}
