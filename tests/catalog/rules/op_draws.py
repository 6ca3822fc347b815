"""Draws arguments for every function that has a rule."""

from codegen.catalog import lookup
from codegen.catalog.tensor import Tensor
from tests.catalog.rules.draws import Draw

DTYPES = ["float32"] * 6 + ["float16", "int32", "int32", "uint8", "bool"]
EQUATIONS = [
    ("bij,bjk->bik", 3, 3),
    ("bqd,bkd->bqk", 3, 3),
    ("...d,de->...e", 3, 2),
    ("b...,b...->b...", 3, 3),
    ("bi,bj", 2, 2),
    ("bij->bji", 3),
    ("bij->bk", 3),
]


def op_case(family, name, seed):
    """Return positional and keyword arguments."""
    draw = Draw(f"{name} {seed}")
    x = draw.tensor(4 if "image" in name else None, draw.choice(DTYPES))
    if name == "einsum":
        equation, *ranks = draw.choice(EQUATIONS)
        shapes = ((None, *draw.choices([3, 3, 3, 4], k=rank - 1)) for rank in ranks)
        if "de" in equation:
            shapes = [(None, 5, 3), (draw.one(3, 4), 2)]
        return [equation, *(Tensor(shape, "float32") for shape in shapes)], {}
    if name in _WHOLE_CASES:
        return _WHOLE_CASES[name](draw)
    declared = lookup.find(family, name).arguments
    values = _values(draw, name, x)
    arguments = {
        argument: values[argument]
        for argument, each in declared.items()
        if each.required
        or (argument in values and (name == "where" or draw.random() < 0.7))
    }
    first = arguments.pop(next(iter(declared)))
    return [first], arguments


def _values(draw, name, x):
    rank = len(x.shape)
    axis = draw.axis(rank)
    axes = draw.sample(range(rank), draw.randint(1, rank))
    order = draw.rarely(axes, draw.sample(range(rank), rank))
    other = Tensor(draw.near(x).shape, draw.one(x.dtype, x.dtype, draw.choice(DTYPES)))
    alike = [x, Tensor(other.shape, x.dtype)]
    lengths = [draw.one(1, 2, 3, 4, 6) for _ in range(draw.randint(1, 3))]
    indices = Tensor(draw.near(x).shape, "int32")
    takes_axes = name in ("mean", "sum", "max", "any", "var", "expand_dims", "flip")
    values = {
        **dict.fromkeys(["x", "x1", "inputs", "images", "variable"], x),
        **dict.fromkeys(["N", "M", "k", "num_classes", "num_samples"], draw.count()),
        **dict.fromkeys(["x_min", "minval", "shift", "threshold", "default_value"], 0),
        **dict.fromkeys(["x_max", "maxval", "fill_value", "counts"], 1),
        **dict.fromkeys(["alpha", "rate", "probabilities"], 0.5),
        "axis": draw.one(axis, axis, axes) if takes_axes else axis,
        **{key: draw.axis(rank) for key in ["axis1", "axis2", "source", "destination"]},
        "axes": order,
        "beta": 0.5 if name == "beta" else None,
        "condition": Tensor(draw.near(x).shape, "bool"),
        "dtype": draw.one("float16", "float32", draw.rarely("flaot", "float32")),
        "indices": indices,
        "indices_or_sections": draw.one(2, 3, [1], [1, 3]),
        "keepdims": draw.one(True, False),
        "key": _index(draw),
        "logits": draw.tensor(2),
        "newshape": draw.one([-1, *lengths], [*lengths, -1], lengths),
        "pad_width": [[draw.count(2) + 1, 1] for _ in range(draw.rarely(5, rank))],
        "repeats": draw.one(2, lengths),
        "shape": tuple(lengths),
        "size": [draw.count(), 3],
        "start": draw.one(0, 2, 7),
        "step": draw.one(1, 2, -1, 0),
        "stop": draw.one(5, 8),
        "x2": draw.one(other, other, other, 2, 0.5),
        "xs": alike,
    }
    stats = Tensor((x.shape[-1] or 1,), "float32")
    heads = Tensor((None, 3, 2, 4), "float32")
    keys = Tensor((None, 5, 2, draw.one(4, 4, 3)), "float32")
    special = {
        "broadcast_to": {"x": Tensor(draw.one((1,), (1, 3), (2, 1)), x.dtype)},
        "matmul": {
            "x2": Tensor(draw.one((4,), (4, 2), (None, 6, 3), x.shape[::-1]), x.dtype)
        },
        "randint": {"dtype": "int32"},
        "categorical": {"dtype": "int32"},
        "squeeze": {"x": Tensor((*x.shape, 1), x.dtype), "axis": draw.one(-1, axis)},
        "stack": {"x": alike},
        "linspace": {"num": draw.count(), "axis": 0},
        "batch_normalization": {"mean": stats, "variance": stats, "axis": -1},
        "dot_product_attention": {"query": heads, "key": keys, "value": keys},
        "tensordot": {
            "x2": Tensor((draw.one(3, 4, 6), 2), x.dtype),
            "axes": draw.one(1, 1, 2),
        },
    }
    if name.endswith(("_pool", "patches")) or (
        "_to_" in name and "convert" not in name
    ):
        image = draw.tensor(4)
        values |= {"x": image, "inputs": image, "images": image}
        values |= {key: draw.sizes(2) for key in ("pool_size", "size", "strides")}
        values |= {"padding": draw.one("valid", "same"), "block_size": 2}
    return values | special.get(name, {})


def _floats(*shape):
    return Tensor(shape, "float32")


def _part(draw):
    """Return a tensor, the start of a part of it, and the part's shape."""
    part = draw.rarely((2, 7, 3), (2, draw.one(1, 2), 3))
    return _floats(2, 5, 3), (0, draw.one(0, 2), 0), draw.rarely(part[1:], part)


def _slice_update(draw):
    whole, start, part = _part(draw)
    return [whole, start, _floats(*part)], {}


def _segments(draw):
    data = _floats(4, *draw.one((), (3,), (3, 2)))
    return [data, Tensor((4,), "int32")], {"num_segments": draw.one(3, 5)}


def _rearrange(draw):
    pattern, lengths = draw.one(
        ("b h w c -> b (h w) c", {}),
        ("b h w c -> b c h w", {}),
        ("b (h p) w c -> (b h) p w c", {"h": draw.one(2, 3, 4), "p": 2}),
        ("b h w (n d) -> b n (h w) d", {"n": draw.one(2, 3)}),
        ("b t c -> b c t", {}),
    )
    return [_floats(2, draw.one(4, 6), 3, 4), pattern], lengths


_WHOLE_CASES = {
    "meshgrid": lambda draw: (
        [_floats(draw.one(2, 3, 4)) for _ in range(draw.one(2, 3))],
        {"indexing": draw.one("xy", "ij")},
    ),
    "moments": lambda draw: (
        [_floats(None, 3, 4), draw.one([0], [-1], [1, 2])],
        {"keepdims": draw.one(True, False)},
    ),
    "rearrange": _rearrange,
    "scatter": lambda draw: ([[[0], [2]], _floats(2, 3), (draw.one(3, 5), 3)], {}),
    "scatter_update": lambda draw: (
        [_floats(draw.one(3, 5), 3), [[0], [2]], _floats(2, 3)],
        {},
    ),
    "segment_max": _segments,
    "segment_sum": _segments,
    "slice": lambda draw: ([*_part(draw)], {}),
    "slice_update": _slice_update,
}


def _index(draw):
    def part():
        ends = (draw.one(None, None, 1, 2, -1, -3, 20) for _ in range(2))
        window = slice(*ends, draw.one(None, None, 2, -1))
        return draw.one(window, window, slice(None), draw.randint(-4, 4), None, ...)

    parts = tuple(part() for _ in range(draw.randint(1, 3)))
    return draw.one(parts, parts, parts[0])
