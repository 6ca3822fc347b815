"""A Hypothesis strategy for valid specs that mix the whole language.

Every tensor is a sequence, (batch, length, channels), and every step reads the one
before it. So any steps fit together, and none is left unread at any parameters.
"""

from hypothesis import strategies as st

# Each is something that the generated code, Keras or a linter has its own use for.
VARIABLES = [
    "x",
    "y",
    "i",
    "j",
    "l",
    "name",
    "self",
    "layers",
    "keras",
    "params",
    "train",
    "mask",
    "inputs",
    "dtype",
    "model",
    "apply",
    "kwargs",
    "inherited",
    "input_shape",
    "math",
    "conform",
    "output",
    "weights",
    "loss",
    "call",
    "residual",
    "sum",
    "str",
    "größe",
    "_hidden",
    "a",
    "b",
    "c",
    "hidden",
    "left",
    "skip",
]
FIELDS = [
    "layers",
    "input",
    "output",
    "loss",
    "dtype",
    "params",
    "self",
    "keras",
    "math",
    "x",
    "depth",
    "größe",
]
LAYER_NAMES = [
    *[
        "layers",
        "input",
        "output",
        "metrics",
        "loss",
        "optimizer",
        "history",
        "params",
        "call",
        "build",
    ],
    *[
        "add",
        "multiply_1",
        "class",
        "1st",
        "my-layer",
        "a.b",
        "stem",
        "Head",
        "x",
        "self",
        "kernel",
    ],
]
BLOCKS = [
    "Block",
    "Residual",
    "Layers",
    "Sum",
    "If",
    "Tensor",
    "Shape",
    "Model",
    "Input",
    "Conform",
    "MLP",
    "Unit2",
]
MODELS = [
    "net",
    "model",
    "shape",
    "tensor",
    "layers",
    "my_net",
    "Net2",
    "functional",
    "params",
]
DESCRIPTIONS = [
    "Plain.",
    'Ends in a "quote"',
    'Holds """three""" and a \\ and {{ braces }} # fmt: off',
    "Zwei Zeilen,\n  die zweite eingerückt.\u2028\x0c",
    "Long " * 40,
]


@st.composite
def random_specs(draw):
    return _SpecWriter(draw).spec()


class _SpecWriter:
    def __init__(self, draw):
        self.draw = draw
        self.blocks = {}
        self.is_chain = self.chance(5)

    def pick(self, options):
        return self.draw(st.sampled_from(list(options)))

    def chance(self, one_in):
        return self.pick(range(one_in)) == one_in - 1

    def unused(self, options, taken):
        free = [option for option in options if option not in taken]
        return self.pick(free) if free else f"{options[-1]}{len(taken)}"

    def described(self, definition):
        if self.chance(3):
            definition["description"] = self.pick(DESCRIPTIONS)
        return definition

    def spec(self):
        scope = _Scope(self, depth=2)
        length = self.pick([5, None])
        first = scope.variable()
        inputs, steps = {first: [length, self.pick([1, 3])]}, []
        if self.chance(3):
            inputs[first] = {"shape": [length], "dtype": "int32"}
            embedding = {"input_dim": 9, "output_dim": 3, "mask_zero": self.chance(2)}
            steps.append({"Embedding": embedding})
        if not self.is_chain and self.chance(3):
            second = scope.variable()
            dtype = self.pick(["float32", "int32", "uint8"])
            inputs[second] = {"shape": [length, 2], "dtype": dtype}
            steps.append({"Dense": 2})
            steps[0]["from"] = first
            steps.append({"op": f"_ + {second} * 0.25"})
        steps += scope.steps(self.pick([2, 3, 4]))
        spec = {
            "name": self.pick(MODELS),
            "types": {"Stage": {"units": "int", "wide": False}},
            "params": scope.parameters,
            "inputs": inputs,
            "blocks": self.blocks,
            "layers": [*steps, {"Dense": 2}],
        }
        if self.is_chain:
            spec["styles"] = ["functional", "subclass", "sequential"]
        elif self.chance(3):
            spec["outputs"] = outputs = [scope.variable(), scope.variable()]
            spec["layers"][-1]["as"] = outputs[0]
            spec["layers"].append({"GlobalAveragePooling1D": None, "as": outputs[1]})
            spec["compile"] = {
                "optimizer": "sgd",
                "loss": dict.fromkeys(outputs, "mse"),
            }
        if self.chance(3):
            spec["structure"] = "list"
        return self.described(spec)

    def block(self, depth, is_custom):
        """Define a new block, and return its name and its inputs and outputs."""
        scope = _Scope(self, depth, is_block=True, is_custom=is_custom)
        count = 1 if self.is_chain else self.pick([1, 1, 2])
        inputs = [scope.variable() for _ in range(count)]
        steps = [{"Concatenate": None, "from": inputs}] if count > 1 else []
        steps += scope.steps(self.pick([1, 2]))
        block = {"params": scope.parameters, "inputs": inputs, "layers": steps}
        if is_custom:
            weight = scope.variable()
            shape = [f"={inputs[0]}.shape[-1]"]
            block["weights"] = {weight: {"shape": shape, "initializer": "ones"}}
            steps.append({"Dense": shape[0]})
            steps.append({"op": f"_ * {weight}"})
        elif not self.is_chain and self.chance(4):
            block["outputs"] = outputs = [scope.variable(), scope.variable()]
            steps.append({"Dense": 2, "as": outputs[0]})
            steps.append({"Activation": "tanh", "as": outputs[1]})
        name = self.unused(BLOCKS, self.blocks)
        self.blocks[name] = self.described(block)
        return name, block


class _Scope:
    def __init__(self, writer, depth, is_block=False, is_custom=False):
        self.writer, self.pick, self.chance = writer, writer.pick, writer.chance
        self.depth, self.is_block, self.is_custom = depth, is_block, is_custom
        self.parameters = {}
        self.taken, self.layer_names = set(), set()
        # The expressions in reach that give a small positive int, or a bool.
        self.sizes, self.flags = [], []
        self.loops = 0

    def variable(self, options=VARIABLES):
        name = self.writer.unused(options, self.taken)
        self.taken.add(name)
        return name

    def parameter(self, declaration):
        name = self.variable(FIELDS)
        self.parameters[name] = declaration
        return name

    def layer_name(self):
        name = self.writer.unused(LAYER_NAMES, self.layer_names | self.taken)
        self.layer_names.add(name)
        self.taken.add(name)
        return name

    def size(self):
        match self.pick(["literal", "parameter", "known", "known", "shape"]):
            case "parameter":
                return self.parameter(self.pick([2, {"default": 3, "ge": 1}]))
            case "known" if self.sizes:
                return self.pick(self.sizes)
            case "shape":
                return self.pick(["min(_.shape[-1], 4)", "ceil(_.shape[-1] / 2)"])
        return self.pick(["2", "3"])

    def flag(self):
        match self.pick(["parameter", "choice", "known", "known", "shape"]):
            case "choice":
                name = self.parameter({"choices": ["a", "b", None], "default": "a"})
                return self.pick([f"{name} == 'a'", f"not {name} is None"])
            case "known" if self.flags:
                return self.pick(self.flags)
            case "shape":
                return self.pick(["_.shape[-1] > 2", "_.shape[1] is None"])
        return self.parameter(self.chance(2))

    def steps(self, count):
        kinds = [self.layer, self.layer, self.named_value]
        if self.depth:
            kinds += [self.branch, self.loop, self.loop, self.block]
        if not self.writer.is_chain:
            kinds += [self.op, self.residual, self.shared, self.attention]
            kinds += [self.parallel, self.optional_branch] if self.depth else []
        if self.is_custom:
            kinds += [self.run_time]
        return [step for _ in range(count) for step in self.pick(kinds)()]

    def inner(self, sizes=(), flags=()):
        outer = self.sizes, self.flags
        self.sizes, self.flags = [*self.sizes, *sizes], [*self.flags, *flags]
        self.depth -= 1
        steps = self.steps(self.pick([1, 2]))
        self.depth += 1
        self.sizes, self.flags = outer
        return steps

    def options(self, step):
        if self.chance(4):
            step["name"] = self.layer_name()
        if self.chance(8):
            step["trainable"] = False if self.chance(2) else f"={self.flag()}"
        return step

    def layer(self):
        match self.pick(["Dense", "Conv1D", "GRU", "normal", "Dropout", "plain"]):
            case "Dense":
                step = {"Dense": {"units": f"={self.size()}", "activation": "tanh"}}
                if self.chance(4):
                    step["Dense"]["kernel_regularizer"] = {"L2": 0.01}
            case "Conv1D":
                arguments = {"kernel_size": [3], "padding": "same"}
                step = {"Conv1D": {"filters": f"={self.size()}", **arguments}}
            case "GRU" if self.chance(3):
                step = {"GRU": {"units": f"={self.size()}", "return_sequences": True}}
            case "normal":
                step = {"BatchNormalization": None}
            case "Dropout":
                step = {self.pick(["Dropout", "GaussianNoise"]): 0.25}
                if self.chance(3):
                    step["from"] = {"inputs": "_", "training": False}
            case _:
                step = {self.pick(["LeakyReLU", "ELU"]): None}
        if self.chance(4):
            step["as"] = self.variable()
        return [self.options(step)]

    def named_value(self):
        size, name = self.size(), self.variable()
        self.sizes = [*self.sizes, name]
        return [{"let": {name: f"={size} + 1"}}, {"Dense": f"={name}"}]

    def op(self):
        size = self.size()
        forms = [
            f"_ / ({size})",
            "ops.tanh(_) + _",
            "_ * (_ > 0)",
            "-_[..., :1] ** 2 + _",
        ]
        return [{"op": self.pick(forms)}]

    def run_time(self):
        return self.pick(
            [
                [{"loss": "0.01 * ops.mean(_ ** 2)"}, {"op": "ops.tanh(_)"}],
                [{"op": "_ + 0.1 * random.normal(ops.shape(_))"}],
                [{"op": "_ + ops.ones((ops.shape(_)[0], 1, 1))"}],
            ]
        )

    def branch(self):
        step = {"if": self.flag(), "then": self.inner()}
        if self.chance(2):
            step["else"] = self.inner()
            if self.chance(2):
                name = self.layer_name()
                step["then"].append({"Dense": 2, "name": name})
                step["else"].append(
                    {"Conv1D": {"filters": 2, "kernel_size": 1}, "name": name}
                )
        return [step]

    def loop(self):
        match self.pick(["repeat", "range", "list", "records", "zip"]):
            case "repeat":
                return [{"repeat": f"=min({self.size()}, 2)", "do": self.inner()}]
            case "range":
                index = self.variable()
                header, known = f"{index} in range(2)", (
                    [f"{index} + 2"],
                    [f"{index} > 0"],
                )
            case "list":
                item, items = self.variable(), self.parameter([3, 2])
                header, known = f"{item} in reversed({items})", ([item], [])
            case "zip":
                one, other, items = (
                    self.variable(),
                    self.variable(),
                    self.parameter([3, 2]),
                )
                header = f"{one}, {other} in zip({items}, [True, False, True])"
                known = [one], [other]
            case _:
                default = [{"units": 2}, {"units": 3, "wide": True}]
                stages = self.parameter({"type": "list[Stage]", "default": default})
                index, stage = self.variable(), self.variable()
                header = f"{index}, {stage} in enumerate({stages})"
                known = [f"{stage}.units"], [f"{stage}.wide", f"{index} == 0"]
        return [{"for": header, "do": self.inner(*known)}]

    def call_of_block(self):
        name, block = self.writer.block(self.depth - 1, self.chance(4))
        arguments = {
            key: f"={self.size()}"
            for key, default in block["params"].items()
            if default == 2 and self.chance(2)
        }
        step, after = {name: arguments, "from": ["_"] * len(block["inputs"])}, []
        if len(block["inputs"]) == 1:
            del step["from"]
        if "outputs" in block:
            step["as"] = [self.variable(), self.variable()]
            after = [{"Add": None, "from": step["as"]}]
        return self.options(step), after

    def block(self):
        step, after = self.call_of_block()
        return [step, *after]

    def residual(self):
        label = self.variable()
        body = self.inner() if self.depth else self.layer()
        join = (
            {"Add": None, "from": [label, "_"]}
            if self.chance(2)
            else {"op": f"{label} + _"}
        )
        return [
            {"Dense": 3, "as": label},
            *body,
            {"Dense": f"={label}.shape[-1]"},
            join,
        ]

    def optional_branch(self):
        """A branch that is written always and read sometimes."""
        source, side = self.variable(), self.variable()
        flag = self.pick(self.flags) if self.flags else self.parameter(self.chance(2))
        join = {"if": flag, "then": [{"Concatenate": None, "from": ["_", side]}]}
        branch = [{"Dense": 2}, {"op": "ops.tanh(_)"}, {"Dense": 2, "as": side}]
        main = [{"Dense": 2, "from": source}, *self.inner()]
        return [{"Dense": 3, "as": source}, *branch, *main, join]

    def shared(self):
        step, after = (
            self.call_of_block()
            if self.depth and self.chance(2)
            else ({"Dense": 2}, [])
        )
        step.setdefault("name", self.layer_name())
        again = {"use": step["name"]} | {
            k: step[k] for k in ("from", "as") if k in step
        }
        reuse = [{"Dense": 3}, again, *after]
        if self.chance(3):
            reuse = [{"repeat": 2, "do": reuse}]
        return [{"Dense": 3}, step, *after, *reuse]

    def attention(self):
        step = {"MultiHeadAttention": {"num_heads": 2, "key_dim": f"={self.size()}"}}
        return [self.options(step | {"from": {"query": "_", "value": "_"}})]

    def parallel(self):
        source, branches, branch = self.variable(), self.variable(), self.variable()
        fan_out = [
            {"Dense": 2, "from": source},
            *self.inner(),
            {"ELU": None, "append": branches},
        ]
        steps = [
            {"Dense": 3, "as": source},
            {"let": {branches: []}},
            {"repeat": 2, "do": fan_out},
        ]
        if self.chance(2):
            return [*steps, {"Concatenate": None, "from": branches}]
        merge = [{"Concatenate": None, "from": ["_", branch]}, {"Dense": 2}]
        return [*steps, {"for": f"{branch} in {branches}", "do": merge}]
