"""Draws arguments and inputs for every layer; most are valid, and some nearly so."""

import random
from fnmatch import fnmatchcase

from codegen.catalog import lookup
from codegen.catalog.tensor import Instance, Tensor

WORDS = ["red", "green", "blue", "gold"]


class Draw(random.Random):
    def one(self, *options):
        return self.choice(options)

    def rarely(self, odd, usual):
        return odd if self.random() < 0.06 else usual

    def count(self, most=4):
        return self.rarely(self.one(0, -1), self.randint(1, most))

    def sizes(self, rank, least=1, most=3):
        items = [self.randint(least, most) for _ in range(self.rarely(4, rank))]
        return self.rarely(self.one(least - 1, "a"), self.one(items[0], items))

    def axis(self, rank):
        return self.rarely(self.one(rank, -rank - 1), self.randrange(-rank, rank))

    def shape(self, rank, free=0.15):
        """Return a shape of `rank` axes, the batch axis included."""
        lengths = [
            None if self.random() < free else self.one(1, 2, 3, 4, 4, 6, 6, 9)
            for _ in range(rank - 1)
        ]
        return (self.one(None, None, None, 2), *lengths)[:rank]

    def tensor(self, rank=None, dtype="float32", free=0.15):
        rank = self.randint(2, 4) if rank is None else rank
        return Tensor(
            self.shape(self.rarely(rank + self.one(-1, 1), rank), free), dtype
        )

    def near(self, tensor):
        """Return `tensor`, sometimes with one axis changed, added or taken away."""
        shape = list(tensor.shape)
        if shape and self.random() < 0.4:
            axis = self.randrange(len(shape))
            shape[axis : axis + 1] = self.one([1], [1], [None], [5], [5], [], [2, 2])
        return Tensor(tuple(shape), tensor.dtype)


def layer_case(name, seed):
    """Return arguments and inputs, drawn by each argument's name unless below."""
    draw = Draw(f"{name} {seed}")
    signature = lookup.find("layer", name)
    rank = next((int(letter) for letter in name if letter.isdigit()), None)
    arguments = _by_name(draw, signature, rank)
    special = next(each for key, each in _SPECIAL.items() if _matches(name, key))
    inputs = special(draw, name, arguments, rank)
    if not isinstance(inputs, dict):
        inputs = {next(iter(signature.call)): inputs}
    return arguments, inputs


def _matches(name, patterns):
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


_FLAGS = """use_bias keepdims center scale renorm rms_scaling return_sequences
    return_state go_backwards reset_after use_scale use_gate tie_weights normalize
    expand_dims trainable"""
_COUNTS = """units depth_multiplier num_heads key_dim value_dim head_dim n height width
    num_key_value_heads input_dim output_dim num_tokens num_bins max_number"""
_FRACTIONS = "rate stddev momentum negative_slope *_factor factor"


def _by_name(draw, signature, rank):
    arguments = {}
    for name, argument in signature.arguments.items():
        if not argument.required and draw.random() < 0.5:
            continue
        if argument.choices and name != "interpolation":
            choice = draw.choice(argument.choices)
            arguments[name] = draw.rarely(draw.one(choice.upper(), "other"), choice)
        elif argument.types == ("boolean",) and _matches(name, _FLAGS):
            arguments[name] = draw.one(True, False)
        elif _matches(name, _COUNTS):
            arguments[name] = draw.count()
        elif _matches(name, _FRACTIONS):
            odd = draw.one(9, -2, None, [9, 9], [0.5])
            arguments[name] = draw.rarely(odd, draw.one(0.5, 1))
        elif rank and _matches(name, "kernel_size pool_size output_size"):
            arguments[name] = draw.sizes(rank)
        elif rank and _matches(name, "strides dilation_rate size"):
            arguments[name] = draw.sizes(rank, most=2)
        elif name == "output_padding":
            arguments[name] = draw.sizes(rank, least=0, most=1)
        elif name in ("filters", "num_query_heads"):
            arguments[name] = draw.count() * 2
        elif name == "activation":
            arguments[name] = draw.rarely("reul", "relu")
        elif name == "scale" and signature.name == "Rescaling":
            arguments[name] = 0.5
        elif name in ("groups", "lora_rank"):
            arguments[name] = draw.one(1, 2, 2, 3)
        elif name == "dtype" and not _matches(signature.name, "Hash* *Lookup"):
            arguments[name] = draw.one("float32", "float16", "mixed_float16")
    return arguments


def _any_tensor(draw, name, arguments, rank):
    return draw.tensor(rank and rank + 2, draw.one("float32", "float32", "int32"))


def _with_axis(draw, name, arguments, rank):
    tensor = draw.tensor()
    axes = [draw.axis(len(tensor.shape)) for _ in range(2)]
    if name == "PReLU":
        arguments["shared_axes"] = draw.one(None, axes[0], axes)
    elif name == "Normalization" and draw.random() < 0.5:
        width = draw.near(tensor).shape[-1:] or (1,)
        arguments["mean"] = arguments["variance"] = draw.one(
            1.0, [1.0] * (width[0] or 1)
        )
    else:
        arguments["axis"] = draw.one(-1, axes[0], axes[0], axes)
    if name == "GroupNormalization":
        arguments["groups"] = draw.one(1, 1, 2, -1, 0)
    return tensor


def _margins(draw, name, arguments, rank):
    pairs = [draw.sizes(2, least=0, most=2) for _ in range(draw.rarely(4, rank))]
    argument = "padding" if "Padding" in name else "cropping"
    arguments[argument] = pairs[0] if rank == 1 else draw.one(1, pairs, pairs)
    return draw.tensor(rank + 2)


def _rearranging(draw, name, arguments, rank):
    if name == "Reshape":
        arguments["target_shape"] = [
            draw.one(-1, -1, 2, 2, 3, 4, draw.count())
            for _ in range(draw.randint(1, 2))
        ]
        return draw.tensor(dtype="int32")
    if name == "Permute":
        count = draw.randint(1, 3)
        arguments["dims"] = draw.sample(range(draw.rarely(0, 1), count + 1), count)
        return draw.tensor(count + 1, "int32")
    return draw.tensor(2)


def _merging(draw, name, arguments, rank):
    first = draw.tensor()
    axes = [draw.axis(len(first.shape)) for _ in range(2)]
    if name == "Concatenate":
        arguments["axis"] = axes[0]
    if name == "Dot":
        arguments["axes"] = draw.one(-1, axes[0], axes)
    others = [draw.near(first) for _ in range(draw.one(1, 1, 1, 1, 2, 0))]
    return draw.rarely(first, [first, *others])


def _attention(draw, name, arguments, rank):
    query = draw.tensor(draw.one(3, 3, 4), free=0.1)
    value = draw.near(query)
    keys = draw.one([], [], [draw.near(value)])
    scores = {"return_attention_scores": draw.one(True, False, False)}
    if "num_heads" in arguments:
        arguments["output_shape"] = draw.one(None, None, 3, [2, 3])
        arguments["attention_axes"] = draw.one(None, None, 1, -2, [1, 2])
    if name in ("Attention", "AdditiveAttention"):
        return {"inputs": [query, value, *keys], **scores}
    return {
        "query": query,
        "value": value,
        **dict(zip(["key"], keys, strict=False)),
        **scores,
    }


def _einsum(draw, name, arguments, rank):
    equation, rank, output_shape, bias_axes = draw.one(
        ("ab,bc->ac", 2, 3, "c"),
        ("abc,cd->abd", 3, [draw.one(None, 4), 3], draw.one("d", "bd", "c")),
        ("abc,cde->abde", 3, [None, 2, 3], "de"),
        ("abcd,cde->abe", 4, [None, 5], "e"),
        ("...x,xy->...y", draw.randint(2, 4), [3], "y"),
        ("ab...,bc->ac...", draw.randint(2, 4), 3, "c"),
        (draw.one("ab,bc", "ab,bc->ad", "ab,cd->ad"), 2, 3, "c"),
    )
    arguments |= {"equation": equation, "output_shape": output_shape}
    arguments["bias_axes"] = draw.one(None, bias_axes)
    return draw.tensor(rank)


def _embedding(draw, name, arguments, rank):
    if name == "Embedding" or draw.one(True, False):
        return draw.tensor(dtype="int32")
    hidden = Tensor((None, 3, max(1, arguments["output_dim"])), "float32")
    return {"inputs": draw.near(hidden), "reverse": True}


def _instance(draw, *names):
    name = draw.choice(names)
    return Instance(name, layer_case(name, draw.random())[0])


def _cell(draw):
    return _instance(draw, "LSTMCell", "GRUCell", "SimpleRNNCell")


def _state(draw, layer):
    state = Tensor((None, max(1, layer.arguments["units"])), "float32")
    state = draw.rarely(Tensor((None, 7), "float32"), state)
    return [state, state] if "LSTM" in layer.name else draw.one(state, [state])


def _recurrent(draw, name, arguments, rank):
    inputs = {"sequences": draw.tensor(3 + (rank or 0), free=0.05 if rank else 0.2)}
    arguments["stateful"] = draw.random() < 0.2
    if name == "RNN":
        cells = [_cell(draw) for _ in range(draw.randint(1, 2))]
        stack = Instance("StackedRNNCells", {"cells": cells})
        arguments["cell"] = draw.one(cells[0], cells, stack)
    elif not rank and draw.random() < 0.3:
        inputs["initial_state"] = _state(draw, Instance(name, arguments))
    return inputs


def _one_step(draw, name, arguments, rank):
    arguments.pop("dtype", None)
    if name == "StackedRNNCells":
        arguments["cells"] = [_cell(draw) for _ in range(draw.randint(1, 2))]
        for cell in arguments["cells"]:
            cell.arguments.pop("dtype", None)
        states = [_state(draw, cell) for cell in arguments["cells"]]
    else:
        states = _state(draw, Instance(name, arguments))
    step = Tensor((None, draw.rarely(None, 3)), "float32")
    return {"sequence" if "Simple" in name else "inputs": step, "states": states}


def _wrapper(draw, name, arguments, rank):
    if name == "Bidirectional":
        layer = _instance(draw, "LSTM", "GRU", "SimpleRNN", draw.rarely("Dense", "GRU"))
        arguments["merge_mode"] = draw.one(None, "concat", "sum")
        if draw.random() < 0.3:
            changes = {"go_backwards": True, "units": draw.count(2)}
            arguments["backward_layer"] = Instance(
                layer.name, layer.arguments | changes
            )
    else:
        names = ["Dense", "Conv1D", "Conv1DTranspose", "DepthwiseConv1D", "Flatten"]
        layer = _instance(draw, *names)
        layer.arguments.pop("lora_rank", None)
    if name == "Pipeline":
        arguments["layers"] = [
            Instance("Rescaling", {"scale": 2.0}),
            _instance(draw, "Dense"),
        ]
    else:
        arguments["layer"] = layer
    return draw.tensor(4 if name == "TimeDistributed" else 3, free=0.05)


def _encoding(draw, name, arguments, rank):
    dtype = "string" if name in ("StringLookup", "TextVectorization") else "int32"
    shape = draw.one((None,), (None, 1), (None, 1), (None, 3), (None, 2, 3))
    if name == "Discretization" and draw.random() < 0.8:
        arguments["bin_boundaries"], dtype = [0.0, 1.0], "float32"
    if name == "HashedCrossing":
        return [
            Tensor(shape, dtype),
            draw.rarely(Tensor((None, 2), dtype), Tensor(shape, dtype)),
        ]
    if _matches(name, "*Lookup TextVectorization"):
        tokens, unknown = (WORDS, "[UNK]") if dtype == "string" else ([7, 8, 9], -1)
        arguments["vocabulary"] = draw.rarely(tokens * 2, tokens)
        arguments["max_tokens"] = draw.one(None, None, 8, 8, 3)
        arguments["pad_to_max_tokens"] = draw.random() < 0.2
        if "idf" in arguments.get("output_mode", ""):
            arguments["idf_weights"] = draw.rarely(None, [1.0] * len(tokens))
        elif name == "TextVectorization":
            arguments["output_sequence_length"] = draw.one(None, 5)
        elif draw.random() < 0.2 and "hot" in arguments.get("output_mode", ""):
            arguments["vocabulary"] = [unknown, *tokens]
        else:
            arguments["num_oov_indices"] = draw.one(0, 1, 2)
    return Tensor(shape, dtype)


def _sound(draw, name, arguments, rank):
    samples = draw.one(None, 10, 40, 64)
    arguments["fft_length"] = draw.one(8, 16, 16)
    if name == "MelSpectrogram":
        arguments |= {"sequence_stride": draw.count(8), "num_mel_bins": 4}
        arguments["sequence_length"] = draw.one(None, 8, 12)
        return Tensor((None, samples), "float32")
    arguments |= {
        "frame_length": draw.one(6, 8, 12),
        "frame_step": draw.one(None, 3, 7),
    }
    if draw.one(True, False):
        del arguments["fft_length"]
    return Tensor(draw.one((None, samples, 2), (None, 2, samples)), "float32")


def _image(draw, name, arguments, rank):
    shape = draw.one((None, 8, 8, 3), (None, 3, 8, 3), (None, None, None, 3), (8, 8, 3))
    return Tensor(draw.rarely((None, 8), shape), draw.one("float32", "uint8"))


_SPECIAL = {
    "Bidirectional Pipeline SpectralNormalization TimeDistributed": _wrapper,
    "*Normalization Softmax PReLU": _with_axis,
    "ZeroPadding* Cropping*": _margins,
    "Reshape Permute RepeatVector": _rearranging,
    "Add Average Maximum Minimum Multiply Subtract Concatenate Dot": _merging,
    "*Attention": _attention,
    "EinsumDense": _einsum,
    "*Embedding": _embedding,
    "*Cell *Cells": _one_step,
    "*LSTM* GRU *RNN": _recurrent,
    "*Encoding Discretization Hash* *Lookup TextVectorization": _encoding,
    "*Spectrogram": _sound,
    "Rand* *Boxes *Mix* *Crop Resizing *Equalization AutoContrast Mosaic Solarization": _image,
    "*": _any_tensor,
}
