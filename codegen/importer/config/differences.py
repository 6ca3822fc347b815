"""How older Keras differs from the Keras that specs are written for. Data only."""

from collections.abc import Mapping
from typing import Any, NamedTuple

Version = tuple[int, int]

KERAS_1, KERAS_2, ANY = (1, 99), (2, 99), (99, 99)


class UpgradeRule(NamedTuple):
    """What to do with a saved layer. The rows that match it apply in order."""

    # Globs over class names, separated by spaces.
    classes: str
    # The last version that the rule applies to.
    until: Version
    becomes: str | None = None
    renamed: Mapping[str, str] = {}
    # Arguments that became the items of one.
    joined: Mapping[str, tuple[str, ...]] = {}
    # Values that are spelled otherwise now, by the argument's new name.
    respelled: Mapping[str, Mapping[Any, Any]] = {}
    # What was meant where the file has no such argument.
    absent: Mapping[str, Any] = {}
    # Arguments that have no effect on results.
    dropped: tuple[str, ...] = ()
    # Arguments that have no effect at this value, and no equivalent at any other.
    only: Mapping[str, Any] = {}
    # Arguments that are now given to the call, under another name.
    to_call: Mapping[str, str] = {}
    # An argument, the value at which it is harmless, and what to know otherwise.
    caution: tuple[str, Any, str] | None = None


_RECURRENT = "SimpleRNN GRU LSTM ConvLSTM2D"
_KERNEL = ("kernel_initializer", "kernel_regularizer", "kernel_constraint")

LAYER_CHANGES = (
    # The first layer's input shape is read before these apply.
    UpgradeRule(
        "*",
        ANY,
        dropped=("batch_input_shape", "input_dtype", "input_shape", "input_length"),
        only={"quantization_config": None},
    ),
    UpgradeRule(
        "*",
        KERAS_1,
        renamed={
            "b_constraint": "bias_constraint",
            "b_regularizer": "bias_regularizer",
            "bias": "use_bias",
            "border_mode": "padding",
            "dim_ordering": "data_format",
            "init": "kernel_initializer",
            "nb_filter": "filters",
            "subsample": "strides",
            "W_constraint": "kernel_constraint",
            "W_regularizer": "kernel_regularizer",
        },
        respelled={"data_format": {"th": "channels_first", "tf": "channels_last"}},
    ),
    UpgradeRule("TimeDistributedDense", KERAS_1, becomes="Dense"),
    UpgradeRule(
        "Dense SimpleRNN GRU LSTM",
        KERAS_1,
        renamed={"output_dim": "units"},
        dropped=("input_dim",),
    ),
    UpgradeRule(
        _RECURRENT,
        KERAS_1,
        renamed={
            "dropout_U": "recurrent_dropout",
            "dropout_W": "dropout",
            "forget_bias_init": "unit_forget_bias",
            "inner_activation": "recurrent_activation",
            "inner_init": "recurrent_initializer",
            "U_regularizer": "recurrent_regularizer",
        },
        respelled={"unit_forget_bias": {"one": True, "zero": False}},
        dropped=("consume_less",),
    ),
    UpgradeRule(
        "Embedding",
        KERAS_1,
        renamed={name: name.replace("kernel", "embeddings") for name in _KERNEL},
        caution=("dropout", 0, "dropped whole words in training, which Keras cannot"),
        dropped=("dropout",),
    ),
    UpgradeRule(
        "*Convolution1D",
        KERAS_1,
        becomes="Conv1D",
        renamed={
            "atrous_rate": "dilation_rate",
            "filter_length": "kernel_size",
            "subsample_length": "strides",
        },
        dropped=("input_dim",),
    ),
    UpgradeRule(
        "*onvolution2D ConvLSTM2D",
        KERAS_1,
        renamed={"atrous_rate": "dilation_rate"},
        joined={"kernel_size": ("nb_row", "nb_col")},
    ),
    UpgradeRule("AtrousConvolution2D", KERAS_1, becomes="Conv2D"),
    UpgradeRule(
        "Deconvolution2D",
        KERAS_1,
        becomes="Conv2DTranspose",
        caution=("output_shape", None, "is computed now; compare it in `summary`"),
        dropped=("output_shape",),
    ),
    UpgradeRule(
        "SeparableConvolution2D",
        KERAS_1,
        renamed={"kernel_initializer": "depthwise_initializer"},
    ),
    UpgradeRule(
        "Convolution3D",
        KERAS_1,
        joined={"kernel_size": ("kernel_dim1", "kernel_dim2", "kernel_dim3")},
    ),
    UpgradeRule(
        "*Pooling1D", KERAS_1, renamed={"pool_length": "pool_size", "stride": "strides"}
    ),
    UpgradeRule("UpSampling1D", KERAS_1, renamed={"length": "size"}),
    UpgradeRule("*Dropout*", KERAS_1, renamed={"p": "rate"}),
    UpgradeRule("GaussianNoise", KERAS_1, renamed={"sigma": "stddev"}),
    UpgradeRule("PReLU", KERAS_1, renamed={"kernel_initializer": "alpha_initializer"}),
    UpgradeRule("BatchNormalization", KERAS_1, only={"mode": 0}),
    UpgradeRule(
        "Concatenate Dot Add Average Maximum Multiply",  # See MERGE_MODES.
        KERAS_2,
        dropped=(
            "arguments",
            "layers",
            "mode_type",
            "output_mask_type",
            "output_shape",
            "output_shape_type",
        ),
        only={"output_mask": None},
    ),
    UpgradeRule("Concatenate", KERAS_2, renamed={"concat_axis": "axis"}),
    UpgradeRule("Dot", KERAS_2, renamed={"dot_axes": "axes"}),
    UpgradeRule("*", KERAS_2, dropped=("concat_axis", "dot_axes")),
    UpgradeRule("CuDNNLSTM", KERAS_2, becomes="LSTM"),
    UpgradeRule("CuDNNGRU", KERAS_2, becomes="GRU", absent={"reset_after": True}),
    UpgradeRule("GRU GRUCell", KERAS_2, absent={"reset_after": False}),
    UpgradeRule(
        "*RNN *GRU* *LSTM* Bidirectional",
        KERAS_2,
        dropped=("implementation", "enable_caching_device"),
        only={"time_major": False, "num_constants": 0},
    ),
    UpgradeRule("LeakyReLU", KERAS_2, renamed={"alpha": "negative_slope"}),
    UpgradeRule(
        "ThresholdedReLU", KERAS_2, becomes="ReLU", renamed={"theta": "threshold"}
    ),
    UpgradeRule("Separable* Depthwise*", KERAS_2, dropped=_KERNEL),
    UpgradeRule("Separable* Depthwise* *Transpose", ANY, only={"groups": 1}),
    UpgradeRule(
        "SyncBatchNormalization",
        KERAS_2,
        becomes="BatchNormalization",
        absent={"synchronized": True},
    ),
    UpgradeRule(
        "BatchNormalization",
        KERAS_2,
        dropped=("fused",),
        only={"virtual_batch_size": None, "adjustment": None},
    ),
    UpgradeRule("SpatialDropout*", ANY, only={"noise_shape": None}),
    UpgradeRule("Embedding", KERAS_2, only={"sparse": False}),
    UpgradeRule("*Attention", KERAS_2, to_call={"causal": "use_causal_mask"}),
    UpgradeRule(
        "MultiHeadAttention",
        KERAS_2,
        dropped=("query_shape", "key_shape", "value_shape"),
        only={"softmax_robust_masking": False},
    ),
    UpgradeRule("Softmax", KERAS_2, only={"robust_masking": False}),
    UpgradeRule(
        "UpSampling2D",
        (2, 3),
        caution=(
            "interpolation",
            "nearest",
            "did not align pixel centres on TensorFlow 1, and does now",
        ),
    ),
    UpgradeRule(
        "*Lookup TextVectorization",
        ANY,
        dropped=("has_input_vocabulary", "vocabulary_size"),
    ),
    UpgradeRule(
        "UnitNormalization", KERAS_2, "OldUnitNormalization", absent={"axis": -1}
    ),
    UpgradeRule("Random*", KERAS_2, dropped=("rng_type", "force_generator")),
    UpgradeRule("StringLookup", ANY, dropped=("vocabulary_dtype",)),
)

# The class that each `mode` of the old `Merge` layer became.
MERGE_MODES = {
    "ave": "Average",
    "concat": "Concatenate",
    "dot": "Dot",
    "max": "Maximum",
    "mul": "Multiply",
    "sum": "Add",
}

# Layers that leave a mask on their result in every version, as a regular expression.
KEEP_MASKS = (
    r"Activation|ActivityRegularization|Dense|ELU|GaussianNoise|Softmax"
    r"|\w*(Dropout\w*|ReLU)|(Batch|Group|Layer|Unit)Normalization"
)
KEEP_MASKS_IN_KERAS_3 = (
    "GroupQueryAttention",
    "Identity",
    "Normalization",
    "Rescaling",
)
# Layers whose result's mask is made of those of all their inputs.
MERGE_MASKS = ("Add", "Average", "Maximum", "Minimum", "Multiply", "Subtract")
# Layers that take one `mask`, apart from recurrent ones.
READ_MASKS = (
    "BatchNormalization",
    "GlobalAveragePooling1D",
    "Softmax",
    "TimeDistributed",
)
FIRST_TO_READ_MASK = {
    "BatchNormalization": (2, 12),
    "MultiHeadAttention": (2, 10),
    "Softmax": (2, 4),
}
# Later versions merge masks with "or", and replace masked values in a product.
LAST_TO_AND_MASKS = (3, 3)
# In later versions MultiHeadAttention deletes the masks of its inputs.
LAST_TO_KEEP_ATTENDED_MASKS = (3, 7)
# With dropout, later versions' attention gives a padded step zeros, not the mean value.
LAST_TO_AVERAGE_PADDED_STEPS = (3, 9)
DROPS_RECURRENT_MASKS = "3.16.0"
LAST_TO_RESIZE_CROPS = (3, 7)

# Changes to initializers, regularizers, constraints, optimizers and losses.
OBJECT_CHANGES = (
    UpgradeRule(
        "WeightRegularizer ActivityRegularizer L1L2Regularizer", KERAS_1, "L1L2"
    ),
    UpgradeRule("MaxNorm", KERAS_1, renamed={"m": "max_value"}),
    UpgradeRule(
        "MinMaxNorm", KERAS_1, renamed={"low": "min_value", "high": "max_value"}
    ),
    UpgradeRule(
        "VarianceScaling",
        ANY,
        respelled={"distribution": {"normal": "truncated_normal"}},
    ),
    UpgradeRule("Constant", KERAS_2, dropped=("verify_shape",)),
    UpgradeRule(
        "*",
        ANY,
        renamed={"lr": "learning_rate"},
        respelled={"reduction": {"auto": "sum_over_batch_size"}},
        dropped=("dtype", "fn", "name", "is_legacy_optimizer", "jit_compile"),
        only={"decay": 0},
    ),
)


def _untruncated(scale: float, mode: str) -> dict[str, Any]:
    arguments = {"scale": scale, "mode": mode, "distribution": "untruncated_normal"}
    return {"VarianceScaling": arguments}


# Names whose meaning changed. Each family and name has the last version with the old
# meaning, and today's way to write it. A key of BLOCKS stands for that block.
OLD_MEANINGS: dict[tuple[str, str], tuple[Version, Any]] = {
    ("activation", "hard_sigmoid"): (KERAS_2, "OldHardSigmoid"),
    ("initializer", "glorot_normal"): (KERAS_1, _untruncated(1.0, "fan_avg")),
    ("initializer", "he_normal"): (KERAS_1, _untruncated(2.0, "fan_in")),
    ("initializer", "orthogonal"): (KERAS_1, {"Orthogonal": {"gain": 1.1}}),
}

# The `scale`, `mode` and `distribution` of VarianceScaling that have a name.
NAMED_SCALINGS = {
    (1, "fan_avg", "uniform"): "glorot_uniform",
    (1, "fan_avg", "truncated_normal"): "glorot_normal",
    (1, "fan_in", "uniform"): "lecun_uniform",
    (1, "fan_in", "truncated_normal"): "lecun_normal",
    (2, "fan_in", "uniform"): "he_uniform",
    (2, "fan_in", "truncated_normal"): "he_normal",
}
INITIALIZER_ALIASES = {
    "normal": "random_normal",
    "one": "ones",
    "uniform": "random_uniform",
    "zero": "zeros",
    "Zeros": "zeros",
}

# The private layers of `keras.applications`. A file that does not name their module
# shows them by how the application starts their names.
PRIVATE_LAYERS = {
    "CustomScaleLayer": (("custom_scale_layer",), UpgradeRule("*", ANY, "ScaledSum")),
    "LayerScale": (("convnext_",), UpgradeRule("*", ANY)),
    "StochasticDepth": (
        ("convnext_",),
        UpgradeRule(
            "*",
            ANY,
            "Dropout",
            renamed={"drop_path_rate": "rate"},
            absent={"noise_shape": [None, 1, 1, 1]},
        ),
    ),
}

# What Keras has no layer for, as blocks of a spec.
BLOCKS: dict[str, dict[str, Any]] = {
    "LayerScale": {
        "description": "Multiplies each channel by a learned factor.",
        "params": {"init_values": "float", "projection_dim": "int"},
        "weights": {
            "gamma": {
                "shape": ["=projection_dim"],
                "initializer": {"Constant": "=init_values"},
            }
        },
        "layers": [{"op": "inputs * gamma"}],
    },
    "OldHardSigmoid": {
        "description": "The hard_sigmoid of Keras 1 and 2, steeper than today's.",
        "layers": [{"op": "ops.clip(0.2 * inputs + 0.5, 0.0, 1.0)"}],
    },
    "OldUnitNormalization": {
        "description": "The UnitNormalization of Keras 2, which divides by at least 1e-6.",
        "params": {"axis": {"type": "int | list[int]"}},
        "layers": [{"op": "ops.normalize(inputs, axis=axis, epsilon=1e-6)"}],
    },
    "ScaledSum": {
        "description": "Adds a scaled residual to a shortcut.",
        "params": {"scale": "float"},
        "inputs": ["shortcut", "residual"],
        "layers": [{"op": "shortcut + residual * scale"}],
    },
}


class Function(NamedTuple):
    """A TensorFlow function that a `TFOpLambda` calls, as one of `keras.ops`."""

    name: str
    # The arguments after the first that go by position, in order.
    positional: tuple[str, ...] = ()
    # Those that go by keyword, with their name in Keras.
    keywords: Mapping[str, str] = {}
    # TensorFlow's defaults, where those of Keras differ.
    absent: Mapping[str, Any] = {}


# Stands for the name of a function that returns its argument.
UNCHANGED = "unchanged"
_AXIS = {"axis": "axis"}
_UNARY = (
    "abs ceil cos cosh erf exp expm1 floor log log1p logical_not negative reciprocal "
    "round rsqrt sigmoid sign sin sinh softplus sqrt square tan tanh relu relu6 elu "
    "selu silu softsign log_sigmoid ones_like zeros_like"
)
_BINARY = (
    "add subtract multiply divide divide_no_nan maximum minimum equal not_equal "
    "greater greater_equal less less_equal logical_and logical_or"
)

# By the last part of the function's name: `math.abs` is under "abs".
TF_FUNCTIONS = {
    **{name: Function(name) for name in _UNARY.split()},
    **{name: Function(name, ("y",)) for name in _BINARY.split()},
    **{
        f"reduce_{old}": Function(new, (), _AXIS | {"keepdims": "keepdims"})
        for old, new in {
            **{
                n: n for n in ("all", "any", "max", "mean", "min", "prod", "std", "sum")
            },
            "logsumexp": "logsumexp",
            "variance": "var",
        }.items()
    },
    **{
        name: Function(name, (), _AXIS)
        for name in ("expand_dims", "log_softmax", "softmax", "squeeze", "stack")
    },
    "argmax": Function("argmax", (), _AXIS, {"axis": 0}),
    "argmin": Function("argmin", (), _AXIS, {"axis": 0}),
    "bias_add": Function("add", ("bias",)),
    "broadcast_to": Function("broadcast_to", ("shape",)),
    **{name: Function(name, (), {"dtype": "dtype"}) for name in ("ones", "zeros")},
    "cast": Function("cast", ("dtype",)),
    "clip_by_value": Function("clip", ("clip_value_min", "clip_value_max")),
    "concat": Function("concatenate", (), _AXIS),
    "convert_to_tensor": Function(UNCHANGED),
    "cumsum": Function("cumsum", (), _AXIS, {"axis": 0}),
    "depth_to_space": Function("depth_to_space", ("block_size",)),
    "eq": Function("equal", ("other",)),
    "fill": Function("full", ("value",)),
    "floor_div": Function("floor_divide", ("y",)),
    "floordiv": Function("floor_divide", ("y",)),
    "floormod": Function("mod", ("y",)),
    "gather": Function("take", ("indices",), _AXIS, {"axis": 0}),
    "gelu": Function(
        "gelu", (), {"approximate": "approximate"}, {"approximate": False}
    ),
    "identity": Function(UNCHANGED),
    "l2_normalize": Function("normalize", ("axis",), {}, {"epsilon": 1e-6}),
    "leaky_relu": Function("leaky_relu", (), {"alpha": "negative_slope"}),
    "matmul": Function("matmul", ("b",)),
    "ne": Function("not_equal", ("other",)),
    "one_hot": Function("one_hot", ("depth",), _AXIS),
    "pad": Function("pad", ("paddings",), {"constant_values": "constant_values"}),
    "pow": Function("power", ("y",)),
    "range": Function(
        "arange", (), {"limit": "stop", "delta": "step", "dtype": "dtype"}
    ),
    "repeat": Function("repeat", ("repeats",), _AXIS),
    "resize": Function(
        "image.resize", ("size",), {"method": "interpolation", "antialias": "antialias"}
    ),
    "reshape": Function("reshape", ("shape",)),
    "reverse": Function("flip", (), _AXIS),
    "roll": Function("roll", ("shift",), _AXIS),
    "shape": Function("shape"),
    "space_to_depth": Function("space_to_depth", ("block_size",)),
    "split": Function("split", ("num_or_size_splits",), _AXIS),
    "stop_gradient": Function("stop_gradient"),
    "swish": Function("silu"),
    "tile": Function("tile", ("multiples",)),
    "transpose": Function("transpose", (), {"perm": "axes"}),
    "truediv": Function("divide", ("y",)),
    "unstack": Function("unstack", (), _AXIS | {"num": "num"}),
    "where": Function("where", ("x", "y")),
}

# Where those names are. `tf.strings.split` and `tf.sparse.add` are other functions.
TF_NAMESPACES = ("", "__operators__", "image", "linalg", "math", "nn")
# Arguments that change nothing at these values.
TF_DEFAULTS = {"data_format": ("NHWC", "NWC", "N...C"), "out_type": ("int32", "int64")}

# A `TensorFlowOpLayer` holds a kernel: its function above, and its inputs after the
# first. One that is not listed has the function's name in CamelCase, and its order.
TF_KERNELS = {
    "AddV2": ("add", ("y",)),
    "BatchMatMulV2": ("matmul", ("b",)),
    "ConcatV2": ("concat", ()),
    "ExpandDims": ("expand_dims", ("axis",)),
    "MatMul": ("matmul", ("b",)),
    "Mul": ("multiply", ("y",)),
    "Neg": ("negative", ()),
    "Pack": ("stack", ()),
    "RealDiv": ("divide", ("y",)),
    "SelectV2": ("where", ("x", "y")),
    "StridedSlice": ("__operators__.getitem", ()),
    "Sub": ("subtract", ("y",)),
    "Transpose": ("transpose", ("perm",)),
    **{
        name: (f"reduce_{name.lower()}", ("axis",))
        for name in ("All", "Any", "Max", "Mean", "Min", "Prod", "Sum")
    },
}
TF_ATTRIBUTES = {
    "adj_x": "transpose_a",
    "adj_y": "transpose_b",
    "DstT": "dtype",
    "keep_dims": "keepdims",
    "squeeze_dims": "axis",
}

# The classes of Keras 3 operations that are not their function's name in CamelCase.
OPERATION_NAMES = {
    "Absolute": "abs",
    "BatchNorm": "batch_normalization",
    "LayerNorm": "layer_normalization",
    "RMSNorm": "rms_normalization",
}

# Until this version Keras 3 saved the default of `training` in each layer's call, and
# then ignored it.
LAST_TO_SAVE_DEFAULT_TRAINING = (3, 15)
